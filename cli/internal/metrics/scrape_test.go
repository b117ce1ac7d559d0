package metrics

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/diagnose"
)

// produceMetrics spells six percentiles with format, which takes the MBean's name and the value.
func produceMetrics(format string) string {
	var b strings.Builder
	for i, stage := range []string{"Total", "RequestQueue", "Local", "Remote", "ResponseQueue", "ResponseSend"} {
		fmt.Fprintf(&b, format+"\n", stage+"TimeMs", []float64{48, 31, 4, 11, 1, 2}[i])
	}
	return b.String()
}

func sampleRules() string {
	return strings.ReplaceAll(strings.ToLower(produceMetrics(
		"# TYPE kafka_network_requestmetrics_%[1]s gauge\n"+
			`kafka_network_requestmetrics_%[1]s{request="Produce",quantile="0.99",} %[2]g`+"\n"+
			`kafka_network_requestmetrics_%[1]s{request="Produce",quantile="0.999",} 900`+"\n"+
			`kafka_network_requestmetrics_%[1]s{request="Vote",quantile="0.99",} 0.0`)), "produce", "Produce")
}

func TestParseKnowsEachSpelling(t *testing.T) {
	sample := sampleRules() + `kafka_network_requestmetrics_totaltimems_count{request="Produce",} 1000.0
kafka_server_kafkarequesthandlerpool_requesthandleravgidle_percent 0.08
kafka_network_socketserver_networkprocessoravgidlepercent 0.7
`
	for name, body := range map[string]string{
		"sample rules": "jvm_threads 12\n" + sample,
		"CRLF":         strings.ReplaceAll(sample, "\n", "\r\n"),
		"Strimzi": strings.NewReplacer("avgidlepercent", "avgidle_percent", "_count{", "_count_total{").
			Replace(sample),
		"no rules": produceMetrics(`kafka_network_RequestMetrics_99thPercentile{name=%q,request="Produce"} %g`) +
			`kafka_network_RequestMetrics_Count{name="TotalTimeMs",request="Produce"} 1000
kafka_server_KafkaRequestHandlerPool_MeanRate{name="RequestHandlerAvgIdlePercent"} 0.9
kafka_server_KafkaRequestHandlerPool_OneMinuteRate{name="RequestHandlerAvgIdlePercent"} 0.08
kafka_network_SocketServer_Value{name="NetworkProcessorAvgIdlePercent"} 0.7`,
	} {
		got, err := parse(strings.NewReader(body), "b1:9404")
		want := []diagnose.BrokerLatency{{
			Broker: "b1:9404", HandlerIdle: new(0.08), NetworkIdle: new(0.7),
			Requests: []diagnose.RequestTimes{{
				Request: "Produce", Count: new(int64(1000)),
				Total: 48, RequestQueue: 31, Local: 4, Remote: 11, ResponseQueue: 1, Send: 2,
			}},
		}}
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestParseSplitsBrokersAndDropsWhatIsNotANumber(t *testing.T) {
	body := produceMetrics(`kafka_network_requestmetrics_%s{broker="10",request="Produce",quantile="0.99"} %g`) +
		produceMetrics(`kafka_network_requestmetrics_%[1]s{broker="2",request="Produce",quantile="0.99"} NaN`) +
		`kafka_server_kafkarequesthandlerpool_requesthandleravgidle_percent{broker="2"} 1.98
kafka_server_kafkarequesthandlerpool_requesthandleravgidlepercent_meanrate{broker="2"} 0.9`
	got, err := parse(strings.NewReader(body), "host")
	if err != nil || len(got) != 2 {
		t.Fatalf("got %+v, %v", got, err)
	}
	if got[0].Broker != "2" || len(got[0].Requests) != 0 || got[0].HandlerIdle != nil || len(got[1].Requests) != 1 {
		t.Errorf("got %+v, %v", got, err)
	}
}

// endless yields the same line for ever.
type endless struct{ line string }

func (e endless) Read(p []byte) (int, error) {
	return copy(p, strings.Repeat(e.line, max(1, len(p)/len(e.line)))), nil
}

// replies answers each request from memory.
type replies func() (status int, body io.Reader)

func (r replies) RoundTrip(*http.Request) (*http.Response, error) {
	status, body := r()
	return &http.Response{StatusCode: status, Body: io.NopCloser(body), ContentLength: -1}, nil
}

func TestSampleNamesWhatIsWrong(t *testing.T) {
	endpoint, _ := ParseEndpoint("broker.invalid:9404")
	for _, tc := range []struct {
		name   string
		status int
		body   io.Reader
		want   error
		says   string
	}{
		{"a web page", 200, strings.NewReader("<!doctype html>\n<html>"), errNotPrometheus, "<!doctype"},
		{"JSON", 200, strings.NewReader(`{"status": "ok"}`), errNotPrometheus, "status"},
		{"a word", 200, strings.NewReader("OK"), errNotPrometheus, "OK"},
		{"nothing", 200, strings.NewReader(""), errNotPrometheus, "no metrics"},
		{"a wrong path", 404, strings.NewReader(""), errNotPrometheus, "path"},
		{"one endless line", 200, endless{"x"}, errNotPrometheus, "too large"},
		{"endless lines", 200, endless{"# " + strings.Repeat("x", 1021) + "\n"}, errTooLarge, "128 MiB"},
		{"another program", 200, strings.NewReader("go_goroutines 7\n"), errNoRequestMetrics, exporterRule},
		{"only the total", 200, strings.NewReader(strings.ReplaceAll(sampleRules(), "localtimems", "other")),
			errNoRequestMetrics, "localtimems"},
	} {
		client := &http.Client{Transport: replies(func() (int, io.Reader) { return tc.status, tc.body })}
		_, err := Sample(t.Context(), client, endpoint, 0)
		if !errors.Is(err, tc.want) || !strings.Contains(err.Error(), tc.says) {
			t.Errorf("%s: got %v, want %v with %q", tc.name, err, tc.want, tc.says)
		}
	}
}

func TestSampleKeepsSecretsOutOfErrors(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		panic(http.ErrAbortHandler)
	}))
	defer server.Close()
	endpoint, err := ParseEndpoint(strings.Replace(server.URL, "//", "//ops:hunter2@", 1) + "?token=hunter2")
	if err != nil {
		t.Fatal(err)
	}
	_, err = Sample(t.Context(), server.Client(), endpoint, 0)
	if !errors.Is(err, resolver.ErrUnreachable) || strings.Contains(fmt.Sprint(endpoint, err), "hunter2") {
		t.Errorf("%v: %v", endpoint, err)
	}
	for _, bad := range []string{"", "ftp://host", "http://", "http://ops:hunter2@ho st"} {
		if _, err := ParseEndpoint(bad); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v", bad, err)
		}
	}
}

func TestSampleMeasuresRates(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		endpoint, _ := ParseEndpoint("broker.invalid:9404")
		count := 0
		client := &http.Client{Transport: replies(func() (int, io.Reader) {
			count += 500
			line := fmt.Sprintf(`%stotaltimems_count{request="Produce"} %d`, requestPrefix, count)
			return 200, strings.NewReader(sampleRules() + line)
		})}
		got, err := Sample(t.Context(), client, endpoint, 2*time.Second)
		if err != nil || *got[0].Requests[0].Rate != 250 {
			t.Errorf("got %+v, %v", got, err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := Sample(ctx, client, endpoint, time.Hour); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("past the deadline: %v", err)
		}
	})
}

func TestNoRateWithoutAFirstCount(t *testing.T) {
	requests := []diagnose.RequestTimes{{Request: "Produce", Count: new(int64(1e9))}}
	now := []diagnose.BrokerLatency{{Broker: "1", Requests: requests}}
	addRates(now, []diagnose.BrokerLatency{{Broker: "1"}}, time.Second)
	if rate := now[0].Requests[0].Rate; rate != nil {
		t.Errorf("the whole count became a rate of %v", *rate)
	}
}

func TestCountsWithNoSuffix(t *testing.T) {
	const idle = handlerPrefix + "requesthandleravgidlepercent"
	endpoint, _ := ParseEndpoint("broker.invalid:9404")
	for _, tc := range []struct {
		count    string
		findings int
		err      error
	}{{"5000.0", 1, nil}, {"1.0", 0, nil}, {"", 0, errNoCounts}} {
		body := sampleRules() + idle + " 3.2E12\n" + idle + "_total 0.06\n"
		if tc.count != "" {
			body += requestPrefix + `totaltimems{request="Produce",} ` + tc.count
		}
		client := &http.Client{Transport: replies(func() (int, io.Reader) { return 200, strings.NewReader(body) })}
		got, err := SampleAll(t.Context(), client, []Endpoint{endpoint}, 0)
		if !errors.Is(err, tc.err) || len(got) != 1 || !cmp.Equal(got[0].HandlerIdle, new(0.06)) {
			t.Fatalf("with the count %q: %+v, %v", tc.count, got, err)
		}
		if findings := diagnose.Latency(got[0].BrokerLatency, 0); len(findings) != tc.findings {
			t.Errorf("with the count %q: %v", tc.count, findings)
		}
	}
}

package conformance

import (
	"bufio"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labtest"
)

// TestPromtoolAcceptsTheMetrics scrapes the real binary, on a lab that makes it write every family.
func TestPromtoolAcceptsTheMetrics(t *testing.T) {
	lab := labtest.Start(t, brokerlab.Config{})
	fillForMetrics(t, lab)
	text := scrapeKroute(t, lab.Addr(1))
	const families = 24
	if got := strings.Count(text, "# TYPE "); got != families {
		t.Errorf("there are %d families, want %d:\n%s", got, families, text)
	}

	promtool := exec.CommandContext(patientContext(t), "promtool", "check", "metrics")
	promtool.Stdin = strings.NewReader(text)
	out, err := promtool.CombinedOutput()
	if _, ran := errors.AsType[*exec.ExitError](err); !ran {
		t.Fatalf("promtool gives %v, and should object to two of kafka_exporter's names", err)
	}
	var objections []string
	for line := range strings.Lines(string(out)) {
		name, _, _ := strings.Cut(line, " ")
		objections = append(objections, name)
	}
	if !slices.Equal(objections, []string{"kafka_consumergroup_current_offset_sum", "kafka_consumergroup_lag_sum"}) {
		t.Errorf("promtool says:\n%s", out)
	}
}

// fillForMetrics makes a group that is behind, one with an odd name that skips a partition, and a broker that is down.
func fillForMetrics(t *testing.T, lab *brokerlab.Lab) {
	ctx := patientContext(t)
	client, err := kgo.NewClient(kgo.SeedBrokers(lab.Addrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	var both, first kadm.Offsets
	first.AddOffset("orders", 0, 0, -1)
	both.AddOffset("orders", 0, 0, -1)
	both.AddOffset("orders", 1, 0, -1)
	err = errors.Join(
		lab.CreateTopic("orders", 2, 3, nil),
		client.ProduceSync(ctx, &kgo.Record{Topic: "orders"}, &kgo.Record{Topic: "orders", Partition: 1}).FirstErr(),
		kadm.NewClient(client).CommitAllOffsets(ctx, "billing", both),
		kadm.NewClient(client).CommitAllOffsets(ctx, "odd \"name\"\\\n\x1b[31m", first),
		lab.StopBroker(3),
	)
	if err != nil {
		t.Fatal(err)
	}
	lab.Settle()
}

// scrapeKroute starts the exporter with no host in its address, scrapes it once, and ends it as Ctrl-C does.
func scrapeKroute(t *testing.T, seed string) string {
	binary := krouteBinary(t)
	cmd := exec.CommandContext(patientContext(t), binary, "export-metrics", "-b", seed, "--listen", ":0")
	stderr, err := cmd.StderrPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() {
		if err := errors.Join(cmd.Process.Signal(os.Interrupt), cmd.Wait()); err != nil {
			t.Errorf("the exporter ends with %v", err)
		}
	}()
	announced, err := bufio.NewReader(stderr).ReadString('\n')
	url := strings.TrimSpace(strings.TrimPrefix(announced, "Serving metrics at "))
	if err != nil || !strings.HasPrefix(url, "http://127.0.0.1:") {
		t.Fatalf("the exporter says %q, %v", announced, err)
	}
	resp, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

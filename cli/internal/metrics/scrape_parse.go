package metrics

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/kroute/kroute/resolver/diagnose"
)

const (
	requestPrefix = "kafka_network_requestmetrics_"
	handlerPrefix = "kafka_server_kafkarequesthandlerpool_"
	networkPrefix = "kafka_network_socketserver_"
)

// stageNames are the histograms behind diagnose.RequestTimes, in the order of its fields.
func stageNames() [6]string {
	return [...]string{
		"totaltimems", "requestqueuetimems", "localtimems", "remotetimems",
		"responsequeuetimems", "responsesendtimems",
	}
}

// A sample is one line of metrics. Its name is in lower case, and has the MBean's name in it, whether
// the exporter put that in the name or in a label.
type sample struct {
	name   string
	labels map[string]string
	value  float64
}

// parse reads the text format. host names the broker unless the samples do.
func parse(body io.Reader, host string) ([]diagnose.BrokerLatency, error) {
	samples, err := readSamples(body)
	if err != nil {
		return nil, err
	}
	brokers := map[string]*broker{}
	for _, s := range samples {
		name := cmp.Or(s.labels["broker"], s.labels["broker_id"], s.labels["instance"], host)
		if brokers[name] == nil {
			brokers[name] = &broker{
				p99:    map[string]map[string]float64{},
				counts: map[string]*int64{},
				gauges: map[string]float64{},
			}
		}
		brokers[name].add(s)
	}
	var all []diagnose.BrokerLatency
	for _, name := range slices.SortedFunc(maps.Keys(brokers), compareNames) {
		if len(brokers[name].p99) == 0 {
			continue
		}
		b, err := brokers[name].latency(name)
		if err != nil {
			return nil, err
		}
		all = append(all, b)
	}
	if all == nil {
		return nil, lacking(requestPrefix + "totaltimems")
	}
	return all, nil
}

// compareNames orders brokers' names so that 2 comes before 10.
func compareNames(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }

func lacking(name string) error {
	return fmt.Errorf("%w (no 99th percentile of %s); add this to the JMX exporter's rules: %s",
		errNoRequestMetrics, name, exporterRule)
}

// readSamples parses the first sample, which shows the format, and the few families that matter: most
// of a broker's metrics are per partition. Comments are dropped, because exporters disagree on whether
// these families are summaries, gauges or counters.
func readSamples(body io.Reader) ([]sample, error) {
	wanted := regexp.MustCompile(`^(?i:` + requestPrefix + `|` + handlerPrefix + `|` + networkPrefix + `)`)
	parser := expfmt.NewTextParser(model.UTF8Validation)
	var kept bytes.Buffer
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, 1<<20)
	for lines.Scan() && lines.Err() == nil { // after an error, the last line is cut short
		line := bytes.TrimSpace(lines.Bytes())
		if len(line) == 0 || line[0] == '#' || kept.Len() > 0 && !wanted.Match(line) {
			continue
		}
		first := kept.Len() == 0
		kept.Write(line)
		kept.WriteByte('\n')
		if first {
			if _, err := parser.TextToMetricFamilies(bytes.NewReader(kept.Bytes())); err != nil {
				return nil, fmt.Errorf("%w: the reply begins %.40q", errNotPrometheus, line)
			}
		}
	}
	_, tooLarge := errors.AsType[*http.MaxBytesError](lines.Err())
	switch err := lines.Err(); {
	case tooLarge:
		return nil, errTooLarge
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("%w: the reply has a line too large for a metric (over 1 MiB)", errNotPrometheus)
	case err != nil:
		return nil, fmt.Errorf("the reply broke off: %w", err)
	case kept.Len() == 0:
		return nil, fmt.Errorf("%w: the reply holds no metrics", errNotPrometheus)
	}
	families, err := parser.TextToMetricFamilies(&kept)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNotPrometheus, err)
	}
	var samples []sample
	for name, family := range families {
		for _, m := range family.GetMetric() {
			s := sample{name: strings.ToLower(name), labels: map[string]string{}, value: m.GetUntyped().GetValue()}
			for _, label := range m.GetLabel() {
				s.labels[label.GetName()] = label.GetValue()
			}
			if bean := s.labels["name"]; bean != "" {
				attribute := strings.LastIndexByte(strings.TrimSuffix(s.name, "_total"), '_') + 1
				s.name = s.name[:attribute] + strings.ToLower(bean) + "_" + s.name[attribute:]
			}
			samples = append(samples, s)
		}
	}
	return samples, nil
}

// broker gathers one broker's samples.
type broker struct {
	p99    map[string]map[string]float64 // by request, then stage
	counts map[string]*int64             // by request
	gauges map[string]float64            // by name
}

func (b *broker) add(s sample) {
	name, ofRequest := strings.CutPrefix(s.name, requestPrefix)
	if !ofRequest {
		b.gauges[s.name] = s.value
		return
	}
	stage, attribute, _ := strings.Cut(name, "_")
	request := s.labels["request"]
	quantile, _ := strconv.ParseFloat(s.labels["quantile"], 64)
	switch {
	case request == "" || !strings.HasSuffix(stage, "timems"):
	case attribute == "99thpercentile" || attribute == "" && quantile == 0.99:
		if b.p99[request] == nil {
			b.p99[request] = map[string]float64{}
		}
		b.p99[request][stage] = s.value
	case stage == "totaltimems" && (attribute == "count" || attribute == "count_total") && s.value >= 0:
		b.counts[request] = new(int64(s.value))
	case stage == "totaltimems" && attribute == "" && s.labels["quantile"] == "" && s.value >= 0:
		// Some vendors' rules give the count no suffix. One that has a suffix is surer, and wins.
		b.counts[request] = cmp.Or(b.counts[request], new(int64(s.value)))
	}
}

func (b *broker) latency(name string) (diagnose.BrokerLatency, error) {
	const handlers, network = handlerPrefix + "requesthandleravgidle", networkPrefix + "networkprocessoravgidle"
	result := diagnose.BrokerLatency{
		Broker: name,
		HandlerIdle: b.ratio(handlers+"percent_oneminuterate", handlers+"_percent",
			handlers+"percent", handlers+"percent_total", handlers+"percent_meanrate"),
		NetworkIdle: b.ratio(network+"percent", network+"_percent", network+"percent_value"),
		Requests:    []diagnose.RequestTimes{},
	}
	for _, request := range slices.Sorted(maps.Keys(b.p99)) {
		var ms [6]float64
		usable := true
		for i, stage := range stageNames() {
			var ok bool
			if ms[i], ok = b.p99[request][stage]; !ok {
				return result, lacking(requestPrefix + stage)
			}
			usable = usable && ms[i] >= 0 && !math.IsInf(ms[i], 0) // an empty window gives NaN
		}
		count := b.counts[request]
		if !usable || count == nil && ms[0] == 0 || count != nil && *count == 0 {
			continue
		}
		result.Requests = append(result.Requests, diagnose.RequestTimes{
			Request: request, Count: count,
			Total: ms[0], RequestQueue: ms[1], Local: ms[2], Remote: ms[3], ResponseQueue: ms[4], Send: ms[5],
		})
	}
	// Kafka records each Fetch a second time, by who sent it.
	if slices.ContainsFunc(result.Requests, func(r diagnose.RequestTimes) bool {
		return r.Request == "FetchConsumer" || r.Request == "FetchFollower"
	}) {
		result.Requests = slices.DeleteFunc(result.Requests, func(r diagnose.RequestTimes) bool {
			return r.Request == "Fetch"
		})
	}
	return result, nil
}

// ratio returns the first of the gauges that is there. Before Kafka 4.2, a node that is both broker
// and controller adds two pools' idleness together; a value well above 1 is therefore unknown.
// Some rules give one of these names to the count of idle nanoseconds, which is passed over.
func (b *broker) ratio(names ...string) *float64 {
	for _, name := range names {
		switch v, ok := b.gauges[name]; {
		case v > 1000:
		case v > 1.05:
			return nil
		case ok && v >= 0:
			return new(min(v, 1))
		}
	}
	return nil
}

package conformance

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kroute/kroute/brokerlab/conformance/kafka"
)

const jmxExporter = "io.prometheus.jmx:jmx_prometheus_javaagent:1.0.1"

// exporters puts the JMX exporter in three brokers, each configured in its own way.
type exporters struct {
	args  map[int32][]string
	addrs map[int32]string
}

func newExporters(t *testing.T) exporters {
	jar, err := kafka.Jar(patientContext(t), jmxExporter)
	if err != nil {
		t.Fatal(err)
	}
	const beans = "includeObjectNames: ['kafka.network:*', 'kafka.server:type=KafkaRequestHandlerPool,*']\n"
	e := exporters{args: map[int32][]string{}, addrs: map[int32]string{}}
	exporters := map[int32]string{1: beans + "rules:\n" + suggestedRule(t), 2: beans, 4: documentedRules(t)}
	for id, config := range exporters {
		port, err := kafka.ReservePort()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(port.Release)
		file := filepath.Join(t.TempDir(), "exporter.yaml")
		if err := os.WriteFile(file, []byte(config), 0o600); err != nil {
			t.Fatal(err)
		}
		e.addrs[id] = port.Addr
		e.args[id] = []string{fmt.Sprintf("-javaagent:%s=%s:%s", jar, port.Addr, file)}
	}
	return e
}

func (e exporters) jvmArgs(id int32) []string { return e.args[id] }

// suggestedRule returns the rule that kroute asks for when an endpoint lacks the request metrics.
func suggestedRule(t *testing.T) string {
	bare := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "up 1")
	}))
	defer bare.Close()
	run := runKroute(t, "diagnose-latency", bare.URL)
	_, rule, found := strings.Cut(run.Stderr, "rules: ")
	if !found {
		t.Fatalf("no rule in %+v", run)
	}
	return rule
}

// documentedRules returns the exporter's configuration as the manual gives it.
func documentedRules(t *testing.T) string {
	page, err := os.ReadFile("../../docs/diagnosis.md")
	if err != nil {
		t.Fatal(err)
	}
	_, rest, _ := strings.Cut(string(page), "```yaml\n")
	rules, _, found := strings.Cut(rest, "```")
	if !found {
		t.Fatal("docs/diagnosis.md has no exporter configuration")
	}
	return rules
}

type latencyAnswer struct {
	Broker      string
	HandlerIdle *float64 `json:"handler_idle"`
	NetworkIdle *float64 `json:"network_idle"`
	Requests    []latencyRow
}

type latencyRow struct {
	Request string
	Count   int64
	Total   float64 `json:"total_ms"`
	Remote  float64 `json:"remote_ms"`
}

func (e exporters) check(t *testing.T, c *kafka.Cluster, topic string) {
	producer := newKgo(t, c.Addrs(), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
	for range 60 {
		var records []*kgo.Record
		for p := range int32(4) {
			records = append(records, &kgo.Record{Topic: topic, Partition: p})
		}
		if err := producer.ProduceSync(patientContext(t), records...).FirstErr(); err != nil {
			t.Fatal(err)
		}
	}
	for id := range e.addrs {
		eventually(t, fmt.Sprint("the metrics of broker ", id), func() error { return e.read(t, id) })
	}
}

func (e exporters) read(t *testing.T, id int32) error {
	run := runKroute(t, "diagnose-latency", e.addrs[id], "--sample", "0", "--timeout", "60s", "-o", "json")
	if run.Exit != 0 {
		return errors.New(run.Stderr)
	}
	answer := decodeReport[latencyAnswer](t, run).Results[0]
	has := func(request string, good func(latencyRow) bool) bool {
		return slices.ContainsFunc(answer.Requests, func(r latencyRow) bool { return r.Request == request && good(r) })
	}
	// Broker 1 has only the suggested rule. Broker 4 is no controller, so the idleness of its
	// handlers is right in every release.
	switch {
	case !has("Produce", func(r latencyRow) bool { return r.Total > 0 && r.Count >= 60 }),
		!has("FetchFollower", func(r latencyRow) bool { return r.Remote > 0 }):
		return fmt.Errorf("no times of Produce or of long polls in %s", run.Stdout)
	case id != 1 && answer.NetworkIdle == nil, id == 4 && answer.HandlerIdle == nil:
		return fmt.Errorf("an idle ratio is missing from %s", run.Stdout)
	}
	return nil
}

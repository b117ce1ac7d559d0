// Package metrics publishes a broker's state under the names that the JMX
// exporter's Kafka rules give the metrics of a real broker.
//
// Only request times are recorded as they happen. The rest is read when a
// scrape asks for it, so a lab that nobody scrapes pays nothing for it.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/kroute/kroute/brokerlab/internal/network"
	"github.com/kroute/kroute/brokerlab/internal/replica"
)

// Unchecked is a collector whose set of metrics changes as the broker runs.
type Unchecked func(chan<- prometheus.Metric)

// Describe describes nothing, which is how a collector declares itself unchecked.
func (Unchecked) Describe(chan<- *prometheus.Desc) {}

// Collect calls u.
func (u Unchecked) Collect(out chan<- prometheus.Metric) { u(out) }

// Collect sends all metrics of one broker.
func Collect(out chan<- prometheus.Metric, requests *Requests, server *network.Server, replicas *replica.Manager) {
	requests.collect(out)
	collectPipeline(out, server.Stats())
	collectPurgatories(out, replicas)
	collectReplicas(out, replicas)
}

func collectPipeline(out sink, s network.Stats) {
	out.gauge("kafka_network_requestchannel_requestqueuesize",
		"Requests waiting for a handler.", float64(s.RequestQueue))
	out.gauge("kafka_network_requestchannel_responsequeuesize",
		"Responses waiting for a network thread.", float64(s.ResponseQueue))
	const handlers = "kafka_server_kafkarequesthandlerpool_requesthandleravgidle"
	out.gauge(handlers+"_percent",
		"Share of time that handlers have been idle since the start, from 0 to 1.", s.HandlerIdle)
	out.untyped(handlers+"percent_count",
		"Nanoseconds that the mean handler has been idle.", float64(s.HandlerIdleTime))
	// The exporter's sample rules and Strimzi's spell this one differently.
	for _, suffix := range []string{"percent", "_percent"} {
		out.gauge("kafka_network_socketserver_networkprocessoravgidle"+suffix,
			"Share of recent time that network threads were idle, from 0 to 1.", s.ProcessorIdle)
	}
}

func collectPurgatories(out sink, m *replica.Manager) {
	purgatories := map[string]func() (int, int){
		"Produce": m.Produces.Size, "Fetch": m.ParkedFetches, "DeleteRecords": m.Deletes.Size,
	}
	for name, size := range purgatories {
		const prefix = "kafka_server_delayedoperationpurgatory_"
		operations, watches := size()
		out.gauge(prefix+"numdelayedoperations", "Parked operations.", float64(operations), "delayedOperation", name)
		out.gauge(prefix+"purgatorysize", "Watches of parked operations.", float64(watches), "delayedOperation", name)
	}
}

func collectReplicas(out sink, m *replica.Manager) {
	const prefix = "kafka_server_replicamanager_"
	s := m.Stats()
	out.gauge(prefix+"partitioncount", "Replicas on the broker.", float64(s.Partitions))
	out.gauge(prefix+"leadercount", "Partitions that the broker leads.", float64(s.Leaders))
	out.gauge(prefix+"underreplicatedpartitions",
		"Led partitions with a replica out of sync.", float64(s.UnderReplicated))
	out.gauge(prefix+"underminisrpartitioncount", "Led partitions below min.insync.replicas.", float64(s.UnderMinISR))
	out.counter(prefix+"isrshrinks_total", "ISRs that the broker shrank.", s.ISRShrinks)
	out.counter(prefix+"isrexpands_total", "ISRs that the broker grew.", s.ISRExpands)

	// As with Kafka, the series without a topic is the broker's total.
	traffic := func(t replica.Traffic, labels ...string) {
		const prefix = "kafka_server_brokertopicmetrics_"
		out.counter(prefix+"bytesin_total", "Bytes appended as the leader.", t.BytesIn, labels...)
		out.counter(prefix+"bytesout_total", "Bytes sent to consumers.", t.BytesOut, labels...)
		out.counter(prefix+"messagesin_total", "Records appended as the leader.", t.MessagesIn, labels...)
	}
	byTopic, total := m.Traffic()
	for topic, t := range byTopic {
		if t != (replica.Traffic{}) {
			traffic(t, "topic", topic)
		}
	}
	traffic(total)
}

// sink takes metrics whose labels are given as name, value, name, value.
type sink chan<- prometheus.Metric

func (s sink) gauge(name, help string, value float64, labels ...string) {
	s.send(prometheus.GaugeValue, name, help, value, labels)
}

func (s sink) untyped(name, help string, value float64, labels ...string) {
	s.send(prometheus.UntypedValue, name, help, value, labels)
}

func (s sink) counter(name, help string, value int64, labels ...string) {
	s.send(prometheus.CounterValue, name, help, float64(value), labels)
}

func (s sink) send(kind prometheus.ValueType, name, help string, value float64, labels []string) {
	fixed := prometheus.Labels{}
	for i := 0; i < len(labels); i += 2 {
		fixed[labels[i]] = labels[i+1]
	}
	s <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, fixed), kind, value)
}

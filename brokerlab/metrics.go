package brokerlab

import (
	"net/http"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/kroute/kroute/brokerlab/internal/metrics"
)

// MetricsHandler serves the metrics of all running brokers in Prometheus's
// format, each with a broker label. The names are those that the JMX exporter
// gives Kafka's metrics.
func (l *Lab) MetricsHandler() http.Handler {
	return promhttp.HandlerFor(l.Gatherer(), promhttp.HandlerOpts{})
}

// BrokerMetricsHandler serves one broker's metrics without a broker label, as
// its own exporter would. It answers 503 while the broker is stopped.
func (l *Lab) BrokerMetricsHandler(id int32) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n, err := l.node(id)
		if err != nil {
			http.Error(w, err.Error(), http.StatusNotFound)
			return
		}
		b, err := n.broker()
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		promhttp.HandlerFor(gatherer(b.collect), promhttp.HandlerOpts{}).ServeHTTP(w, r)
	})
}

// Gatherer returns what [Lab.MetricsHandler] serves.
func (l *Lab) Gatherer() prometheus.Gatherer {
	return gatherer(func(out chan<- prometheus.Metric) {
		for _, b := range l.running() {
			label := prometheus.Labels{"broker": strconv.Itoa(int(b.id))}
			prometheus.WrapCollectorWith(label, metrics.Unchecked(b.collect)).Collect(out)
		}
	})
}

func gatherer(collect metrics.Unchecked) prometheus.Gatherer {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collect)
	return registry
}

func (b *broker) collect(out chan<- prometheus.Metric) {
	metrics.Collect(out, b.requests, b.server, b.replicas)
	for _, c := range b.collectors {
		c.Collect(out)
	}
}

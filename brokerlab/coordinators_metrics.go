package brokerlab

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kroute/kroute/brokerlab/coordinator"
)

// A coordinatorCollector exports one runtime's statistics. The names follow
// Kafka's group-coordinator-metrics, which its sample JMX exporter rules leave out.
type coordinatorCollector struct {
	prefix  string
	runtime shardRuntime
}

func newCoordinatorCollector(kind string, rt shardRuntime) coordinatorCollector {
	return coordinatorCollector{"kafka_server_" + kind + "_coordinator_metrics_", rt}
}

func (c coordinatorCollector) Describe(out chan<- *prometheus.Desc) {
	prometheus.DescribeByCollect(c, out)
}

func (c coordinatorCollector) Collect(out chan<- prometheus.Metric) {
	stats := c.runtime.Stats()
	desc := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc(c.prefix+name, help, labels, nil)
	}
	value := func(kind prometheus.ValueType, name, help string, v float64) {
		out <- prometheus.MustNewConstMetric(desc(name, help), kind, v)
	}
	inMillis := func(d time.Duration) float64 { return d.Seconds() * 1000 }
	timing := func(name, help string, t coordinator.Timing) {
		out <- prometheus.MustNewConstSummary(desc(name, help), uint64(t.Count), inMillis(t.Total), nil)
	}

	shards := map[coordinator.State]float64{coordinator.Loading: 0, coordinator.Active: 0, coordinator.Failed: 0}
	for _, s := range stats.Shards {
		shards[s.State]++
	}
	for state, n := range shards {
		out <- prometheus.MustNewConstMetric(desc("num_partitions", "Shards by state.", "state"),
			prometheus.GaugeValue, n, state.String())
	}
	value(prometheus.GaugeValue, "event_queue_size", "Events that wait to run.", float64(stats.QueueSize))
	timing("event_queue_time_ms", "Time that events waited to run.", stats.EventQueue)
	timing("event_processing_time_ms", "Time that events ran.", stats.EventProcessing)
	timing("event_purgatory_time_ms", "Time from a write to its commit.", stats.EventPurgatory)
	timing("batch_flush_time_ms", "Time spent appending batches.", stats.BatchFlush)
	value(prometheus.GaugeValue, "partition_load_time_avg",
		"Mean milliseconds to load a partition.", inMillis(stats.Load.Mean()))
	value(prometheus.GaugeValue, "partition_load_time_max",
		"Longest load of a partition, in milliseconds.", inMillis(stats.Load.Max))
	value(prometheus.CounterValue, "partition_loads_total", "Partitions loaded.", float64(stats.Load.Count))
	value(prometheus.CounterValue, "loaded_records_total", "Records replayed by loads.", float64(stats.LoadedRecords))
	value(prometheus.CounterValue, "loaded_bytes_total", "Bytes replayed by loads.", float64(stats.LoadedBytes))
}

package metrics

import (
	"math"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/diagnose"
	"github.com/kroute/kroute/resolver/inspect"
)

// The names that begin with kafka_ are kafka_exporter's, with its labels, so that dashboards made for it work.

// A family is the series of one name. All are gauges.
type family struct {
	name, help string
	labels     []string
	series     func(emit emitter)
}

// labelValues follow the order of a family's labels. An array costs no allocation for each series.
type labelValues [3]string

type emitter func(value float64, labels labelValues)

// unknown is the value of a series that is left out. Every figure is zero or more, and the library gives -1
// for one that it does not know.
const unknown = diagnose.Unknown

func (emit emitter) ifKnown(value float64, labels labelValues) {
	if value >= 0 {
		emit(value, labels)
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func families(m *inspect.Metrics) []family {
	return slices.Concat(scrapeFamilies(m), findingFamilies(m), clusterFamilies(m), partitionFamilies(m),
		groupFamilies(m), groupTopicFamilies(m), groupPartitionFamilies(m))
}

func scrapeFamilies(m *inspect.Metrics) []family {
	isGap := func(part inspect.Check) bool { return part.Status == inspect.Incomplete }
	return []family{{
		name:   "kroute_scrape_complete",
		help:   "1 if everything was read. Otherwise some series are missing.",
		series: func(emit emitter) { emit(oneIf(!slices.ContainsFunc(m.Parts, isGap)), labelValues{}) },
	}, {
		name:   "kroute_scrape_part_complete",
		help:   "1 if this part of the scrape was read in full.",
		labels: []string{"part"},
		series: func(emit emitter) {
			for _, part := range m.Parts {
				emit(oneIf(!isGap(part)), labelValues{part.Name})
			}
		},
	}, {
		name:   "kroute_scrape_duration_seconds",
		help:   "How long reading the cluster took.",
		series: func(emit emitter) { emit(seconds(m.Took), labelValues{}) },
	}}
}

func findingFamilies(m *inspect.Metrics) []family {
	return []family{{
		name:   "kroute_health_findings",
		help:   "How many findings of this severity the cluster has. It is 0 only if every check was made.",
		labels: []string{"severity"},
		series: func(emit emitter) {
			counts := map[diagnose.Severity]float64{}
			for _, f := range m.Findings {
				counts[f.Severity]++
			}
			for _, severity := range []diagnose.Severity{diagnose.Critical, diagnose.Warning} {
				if counts[severity] > 0 || (m.Has(inspect.PartHealth) && m.Has(inspect.PartGroups)) {
					emit(counts[severity], labelValues{string(severity)})
				}
			}
		},
	}, {
		name:   "kroute_health_finding",
		help:   "1 for each finding of kroute health.",
		labels: []string{"cause", "severity", "subject"},
		series: func(emit emitter) {
			emitFindings(emit, m.Findings, func(f diagnose.Finding) string { return f.Subject.String() })
		},
	}, {
		name:   "kroute_consumergroup_finding",
		help:   "1 for each cause of the group's lag, as kroute lag names it.",
		labels: []string{"cause", "severity", "consumergroup"},
		series: func(emit emitter) {
			for _, g := range m.Groups {
				emitFindings(emit, g.Findings, func(diagnose.Finding) string { return g.Group })
			}
		},
	}}
}

// emitFindings gives findings with the same labels one series, as the format demands.
func emitFindings(emit emitter, findings []diagnose.Finding, subject func(diagnose.Finding) string) {
	seen := map[labelValues]bool{}
	for _, f := range findings {
		labels := labelValues{string(f.Cause), string(f.Severity), subject(f)}
		if !seen[labels] {
			seen[labels] = true
			emit(1, labels)
		}
	}
}

func clusterFamilies(m *inspect.Metrics) []family {
	return []family{{
		name: "kafka_brokers",
		help: "How many brokers are alive.",
		series: func(emit emitter) {
			if len(m.Brokers) > 0 {
				emit(float64(len(m.Brokers)), labelValues{})
			}
		},
	}, {
		name:   "kafka_broker_info",
		help:   "1 for each broker that is alive.",
		labels: []string{"address", "id"},
		series: func(emit emitter) {
			for _, b := range m.Brokers {
				emit(1, labelValues{net.JoinHostPort(b.Host, decimal(b.Port)), decimal(b.NodeID)})
			}
		},
	}, {
		name:   "kafka_topic_partitions",
		help:   "How many partitions the topic has.",
		labels: []string{"topic"},
		series: func(emit emitter) {
			for _, t := range m.Topics {
				emit(float64(t.PartitionCount), labelValues{t.Topic})
			}
		},
	}}
}

func partitionFamilies(m *inspect.Metrics) []family {
	type partition = *inspect.PartitionMetrics
	each := func(name, help string, value func(partition) float64) family {
		return family{name: name, help: help, labels: []string{"partition", "topic"}, series: func(emit emitter) {
			for _, t := range m.Topics {
				for i := range t.Partitions {
					p := &t.Partitions[i]
					emit.ifKnown(value(p), labelValues{decimal(p.Partition), t.Topic})
				}
			}
		}}
	}
	return []family{
		each("kafka_topic_partition_current_offset", "The partition's high watermark.",
			func(p partition) float64 { return float64(p.End) }),
		each("kafka_topic_partition_oldest_offset", "The first offset that the partition holds.",
			func(p partition) float64 { return float64(p.Start) }),
		each("kafka_topic_partition_leader", "The id of the broker that leads the partition.",
			func(p partition) float64 { return float64(p.Leader) }),
		each("kafka_topic_partition_replicas", "How many replicas the partition has.",
			func(p partition) float64 { return float64(len(p.Replicas)) }),
		each("kafka_topic_partition_in_sync_replica", "How many of the partition's replicas are in sync.",
			func(p partition) float64 { return float64(len(p.ISR)) }),
		each("kafka_topic_partition_leader_is_preferred", "1 if the partition's first replica leads it.",
			func(p partition) float64 { return oneIf(slices.Index(p.Replicas, p.Leader) == 0) }),
		each("kafka_topic_partition_under_replicated_partition", "1 if a replica of the partition is out of sync.",
			func(p partition) float64 { return oneIf(len(p.ISR) < len(p.Replicas)) }),
	}
}

func groupFamilies(m *inspect.Metrics) []family {
	return []family{{
		name:   "kafka_consumergroup_members",
		help:   "How many members the group has.",
		labels: []string{"consumergroup"},
		series: func(emit emitter) {
			for _, g := range m.Groups {
				emit.ifKnown(float64(g.Members), labelValues{g.Group})
			}
		},
	}}
}

func groupTopicFamilies(m *inspect.Metrics) []family {
	each := func(name, help string, value func(*inspect.GroupTopicMetrics) float64) family {
		return family{name: name, help: help, labels: []string{"consumergroup", "topic"}, series: func(emit emitter) {
			for _, g := range m.Groups {
				for i := range g.Topics {
					emit.ifKnown(value(&g.Topics[i]), labelValues{g.Group, g.Topics[i].Topic})
				}
			}
		}}
	}
	return []family{
		each("kafka_consumergroup_current_offset_sum", "The sum of the group's commits in the topic.",
			func(t *inspect.GroupTopicMetrics) float64 { return float64(t.Committed) }),
		each("kafka_consumergroup_lag_sum", "The group's lag in the topic, in offsets, if all of it is known.",
			func(t *inspect.GroupTopicMetrics) float64 { return valueIf(t.LagComplete, float64(t.Lag)) }),
		each("kroute_consumergroup_lag_lower_bound", "The known part of the group's lag, if the sum is not known.",
			func(t *inspect.GroupTopicMetrics) float64 {
				return valueIf(!t.LagComplete && t.Lag > 0, float64(t.Lag))
			}),
		each("kroute_consumergroup_behind_seconds", "The age of the oldest record that the group has not read.",
			behindSeconds),
		each("kroute_consumergroup_expires_in_seconds", "How soon retention.ms may delete a record that is unread.",
			expiresInSeconds),
	}
}

func valueIf(known bool, value float64) float64 {
	if !known {
		return unknown
	}
	return value
}

func behindSeconds(t *inspect.GroupTopicMetrics) float64 {
	if t.Backlog == nil {
		return unknown
	}
	age, known := t.Backlog.Age.Estimate()
	return valueIf(known, seconds(age))
}

func expiresInSeconds(t *inspect.GroupTopicMetrics) float64 {
	if t.Backlog == nil {
		return unknown
	}
	left, known := t.Backlog.ExpiresIn()
	return valueIf(known, seconds(left))
}

func groupPartitionFamilies(m *inspect.Metrics) []family {
	labels := []string{"consumergroup", "partition", "topic"}
	each := func(name, help string, value func(admin.PartitionLag) int64) family {
		return family{name: name, help: help, labels: labels, series: func(emit emitter) {
			for _, g := range m.Groups {
				for _, t := range g.Topics {
					for _, p := range t.Partitions {
						emit.ifKnown(float64(value(p)), labelValues{g.Group, decimal(p.Log().Partition), t.Topic})
					}
				}
			}
		}}
	}
	return []family{
		each("kafka_consumergroup_current_offset", "The group's commit in the partition.",
			func(p admin.PartitionLag) int64 { return p.Committed }),
		each("kafka_consumergroup_lag", "The group's lag in the partition, in offsets.",
			func(p admin.PartitionLag) int64 { return p.Lag }),
	}
}

func decimal(n int32) string { return strconv.Itoa(int(n)) }

func seconds(d time.Duration) float64 {
	if d == admin.Forever {
		return math.Inf(1)
	}
	return float64(d.Milliseconds()) / 1000
}

package inspect

import (
	"context"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/diagnose"
)

// A NameFilter keeps the names that hold a match of Include and none of Exclude. Either may be nil.
type NameFilter struct{ Include, Exclude *regexp.Regexp }

func (f NameFilter) keeps(name string) bool {
	return (f.Include == nil || f.Include.MatchString(name)) && (f.Exclude == nil || !f.Exclude.MatchString(name))
}

// MetricsQuery says what a [MetricsCollector] reads. The zero value is everything.
type MetricsQuery struct {
	// Topics also applies to what groups read. The filters do not narrow the checks of brokers and partitions.
	Topics, Groups NameFilter

	// SkipPartitions leaves out each partition's own figures, and keeps the sums of topics.
	SkipPartitions bool
	// SkipBehind leaves out lag as time, whose search makes brokers read old segments.
	SkipBehind bool
	// SkipHealth leaves out the findings of [Health], which needs rights on the cluster.
	SkipHealth bool
}

// Metrics are the figures of a cluster that a monitoring system wants, at one moment.
type Metrics struct {
	// Brokers are those that are alive. It is empty if the metadata could not be read.
	Brokers kadm.BrokerDetails
	// Topics and Groups are sorted by name.
	Topics []TopicMetrics
	Groups []GroupMetrics
	// Findings are those of [Health]. Those about expiring records come from Groups, and need lag as time.
	Findings []diagnose.Finding

	// Parts says how far each of [PartTopics], [PartGroups] and [PartHealth] was read. One that the query
	// skips is not listed.
	Parts []Check
	Took  time.Duration
}

// The names of the parts of [Metrics].
const (
	PartTopics = "topics"
	PartGroups = "groups"
	PartHealth = "health"
)

// Has reports whether a part was read in full.
func (m *Metrics) Has(part string) bool {
	return slices.ContainsFunc(m.Parts, func(c Check) bool { return c.Name == part && c.Status == Checked })
}

// TopicMetrics are the figures of one topic.
type TopicMetrics struct {
	Topic          string
	PartitionCount int
	// Partitions is sorted, and is empty under [MetricsQuery.SkipPartitions].
	Partitions []PartitionMetrics
}

// PartitionMetrics is a partition with the ends of its log, which are [diagnose.Unknown] if they were not read.
type PartitionMetrics struct {
	kadm.PartitionDetail
	Start, End int64
}

// A MetricsCollector reads [Metrics] again and again. Between calls it sends nothing and keeps no figures, since
// rates and history are the monitoring system's job. It is safe for concurrent use.
type MetricsCollector struct {
	client *admin.Client
	query  MetricsQuery
	lag    *LagSampler
}

// NewMetricsCollector returns a collector. It does no I/O.
func NewMetricsCollector(client *admin.Client, query MetricsQuery) *MetricsCollector {
	lag := NewLagSampler(client, LagQuery{Pattern: query.Groups.Include, Behind: !query.SkipBehind})
	lag.forgetful, lag.topics = true, query.Topics
	return &MetricsCollector{client: client, query: query, lag: lag}
}

// Collect reads the cluster now. The parts are read side by side, so a broker that is silent until the deadline
// costs only its own figures. The result is never nil, and the error lists what is missing from it.
func (c *MetricsCollector) Collect(ctx context.Context) (*Metrics, error) {
	ctx, cancel := c.client.Resolver().WithDeadline(ctx)
	defer cancel()
	start := time.Now()
	m := new(Metrics)
	var topicsErr, groupsErr, healthErr error
	var reading sync.WaitGroup
	reading.Go(func() { m.Brokers, m.Topics, topicsErr = c.readTopics(ctx) })
	reading.Go(func() { m.Groups, groupsErr = c.readGroups(ctx) })
	reading.Go(func() { m.Findings, healthErr = c.readHealth(ctx) })
	reading.Wait()

	m.Parts = []Check{c.partResult(PartTopics, topicsErr), c.partResult(PartGroups, groupsErr)}
	if !c.query.SkipHealth {
		healthErr = resolver.Join(healthErr, resolver.Wrap(unreadRetention(m.Groups), "checking retention"))
		m.Parts = append(m.Parts, wholeOrNot(PartHealth, healthErr))
		m.Findings = append(m.Findings, expiringIn(m.Groups)...)
		diagnose.SortBySeverity(m.Findings)
	}
	m.Took = time.Since(start)
	return m, gapsIn(m.Parts)
}

// partResult puts up with failures that concern only what the filters leave out, or what has just been deleted.
func (c *MetricsCollector) partResult(part string, err error) Check {
	failed := resolver.Failures(ignoreDeleted(err))
	failed = slices.DeleteFunc(failed, func(f *resolver.ItemError) bool {
		switch f.Item.Kind {
		case resolver.KindGroup:
			return !c.query.Groups.keeps(f.Item.Name)
		case resolver.KindTopic, resolver.KindPartition:
			return !c.query.Topics.keeps(f.Item.Name)
		default:
			return false
		}
	})
	return wholeOrNot(part, resolver.Partial(failed))
}

func wholeOrNot(part string, err error) Check {
	if err != nil {
		return Check{Name: part, Status: Incomplete, Err: err}
	}
	return Check{Name: part, Status: Checked}
}

func (c *MetricsCollector) readTopics(ctx context.Context) (kadm.BrokerDetails, []TopicMetrics, error) {
	metadata, metadataErr := fresh(c.client).Metadata(ctx)
	var topics []TopicMetrics
	var logs kadm.TopicsSet
	for _, topic := range metadata.Topics.Sorted() {
		if topic.Err != nil || !c.query.Topics.keeps(topic.Topic) {
			continue
		}
		figures := TopicMetrics{Topic: topic.Topic, PartitionCount: len(topic.Partitions)}
		if !c.query.SkipPartitions {
			for _, p := range topic.Partitions.Sorted() {
				figures.Partitions = append(figures.Partitions, PartitionMetrics{PartitionDetail: p})
				logs.Add(p.Topic, p.Partition)
			}
		}
		topics = append(topics, figures)
	}
	if len(logs) == 0 {
		return metadata.Brokers, topics, metadataErr
	}

	ranges, rangesErr := c.client.ListLogRanges(ctx, logs)
	for _, topic := range topics {
		for i := range topic.Partitions {
			p := &topic.Partitions[i]
			p.Start, p.End = ranges.Of(p.Topic, p.Partition)
		}
	}
	return metadata.Brokers, topics, resolver.Join(metadataErr, rangesErr)
}

// readHealth leaves out the check for expiring records, which would read every group a second time. The groups'
// own findings supply that cause.
func (c *MetricsCollector) readHealth(ctx context.Context) ([]diagnose.Finding, error) {
	if c.query.SkipHealth {
		return nil, nil
	}
	report, err := Health(ctx, c.client, HealthOptions{SkipGroups: true})
	if report == nil {
		return nil, err
	}
	return report.Findings, err
}

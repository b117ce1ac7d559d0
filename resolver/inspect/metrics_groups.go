package inspect

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/diagnose"
)

// GroupMetrics are the figures of one group.
type GroupMetrics struct {
	Group string
	// Members is [diagnose.Unknown] if the group could not be described.
	Members int
	// Topics is sorted by name.
	Topics []GroupTopicMetrics
	// Findings are the causes of the group's lag.
	Findings []diagnose.Finding
}

// GroupTopicMetrics are the figures of one group in one topic.
type GroupTopicMetrics struct {
	Topic string
	// Partitions is sorted, and is empty under [MetricsQuery.SkipPartitions]. Do not modify it.
	Partitions []admin.PartitionLag

	// Lag sums the partitions whose lag is known. It is a lower bound unless LagComplete.
	Lag         int64
	LagComplete bool
	// Committed sums the commits. It is [diagnose.Unknown] if there is none, or if one could not be read.
	Committed int64
	// Backlog is the lag as time, or nil if that was not read.
	Backlog *admin.TopicBacklog
}

func (c *MetricsCollector) readGroups(ctx context.Context) ([]GroupMetrics, error) {
	sample, err := c.lag.Sample(ctx)
	groups := make([]GroupMetrics, 0, len(sample.Reports))
	for _, report := range sample.Reports {
		if c.query.Groups.keeps(report.Group.Group) {
			groups = append(groups, c.groupMetrics(report))
		}
	}
	slices.SortFunc(groups, func(a, b GroupMetrics) int { return cmp.Compare(a.Group, b.Group) })
	return groups, resolver.Join(err, sample.Doubt)
}

func (c *MetricsCollector) groupMetrics(report diagnose.LagReport) GroupMetrics {
	group := report.Group
	figures := GroupMetrics{Group: group.Group, Members: len(group.Members), Findings: report.Findings}
	if group.State == "" {
		figures.Members = diagnose.Unknown
	}
	for topic, partitions := range group.Topics() {
		inTopic := GroupTopicMetrics{
			Topic:     topic,
			Committed: sumOfCommits(partitions),
			Backlog:   backlogIn(report.Backlog, topic),
		}
		narrowed := admin.GroupLag{DescribedGroup: group.DescribedGroup, Partitions: partitions}
		inTopic.Lag, inTopic.LagComplete = narrowed.Total()
		if !c.query.SkipPartitions {
			inTopic.Partitions = partitions
		}
		figures.Topics = append(figures.Topics, inTopic)
	}
	return figures
}

func sumOfCommits(partitions []admin.PartitionLag) int64 {
	sum := int64(diagnose.Unknown)
	for _, p := range partitions {
		if p.Committed >= 0 {
			sum = max(sum, 0) + p.Committed
		} else if p.Log().Err != nil {
			return diagnose.Unknown
		}
	}
	return sum
}

func backlogIn(backlog *admin.Backlog, topic string) *admin.TopicBacklog {
	if backlog == nil {
		return nil
	}
	i, found := slices.BinarySearchFunc(backlog.Topics, topic, func(b admin.TopicBacklog, topic string) int {
		return cmp.Compare(b.Topic, topic)
	})
	if !found {
		return nil
	}
	return &backlog.Topics[i]
}

func expiringIn(groups []GroupMetrics) []diagnose.Finding {
	var expiring []diagnose.Finding
	for _, group := range groups {
		for _, finding := range group.Findings {
			if finding.Cause == diagnose.CauseExpiring || isLoss(finding) {
				expiring = append(expiring, finding)
			}
		}
	}
	return expiring
}

var errRetentionUnread = errors.New("its retention.ms was not read, which takes DescribeConfigs on the topic")

// unreadRetention names the topics in which a group lags and nothing can be said of expiry. A sample of
// lag puts up with that, but a count of no findings must not.
func unreadRetention(groups []GroupMetrics) error {
	var failed []*resolver.ItemError
	named := map[string]bool{}
	for _, group := range groups {
		for _, t := range group.Topics {
			if t.Lag > 0 && t.Backlog != nil && t.Backlog.Retention < 0 && !named[t.Topic] {
				named[t.Topic] = true
				failed = append(failed, resolver.TopicItem(t.Topic).Failed(errRetentionUnread))
			}
		}
	}
	return resolver.Partial(failed)
}

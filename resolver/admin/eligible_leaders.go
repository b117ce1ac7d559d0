package admin

import (
	"context"
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

// EligibleLeaders are the replicas of one partition that are out of the ISR and can still lead it.
// Kafka keeps them from 4.0 on, if the feature eligible.leader.replicas.version is on, and only while
// the ISR is below min.insync.replicas. Both lists are empty otherwise.
type EligibleLeaders struct {
	// Replicas is the ELR. Each has every committed record, so electing it loses nothing.
	Replicas []int32
	// LastKnown has the last leader of a partition that went offline, which may since have crashed.
	// Kafka waits for it if the ELR is empty.
	LastKnown []int32
}

// DescribeEligibleLeaders returns the eligible leaders of each partition of the named topics, or of
// all topics if none is named, by topic and partition. Brokers send 2,000 partitions a round trip, so
// name only the topics that are under min ISR. A cluster that lacks the API has no eligible leaders,
// and the call fails with [resolver.ErrUnsupported].
func (c *Client) DescribeEligibleLeaders(
	ctx context.Context, topics ...string,
) (map[string]map[int32]EligibleLeaders, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	req := kmsg.NewPtrDescribeTopicPartitionsRequest()
	req.ResponsePartitionLimit = math.MaxInt32 // The broker lowers this to its own limit.
	for _, topic := range sortedSet(topics) {
		req.Topics = append(req.Topics, kmsg.DescribeTopicPartitionsRequestTopic{Topic: topic})
	}
	eligible := map[string]map[int32]EligibleLeaders{}
	var failed []*resolver.ItemError
	for {
		var next *kmsg.DescribeTopicPartitionsResponseNextCursor
		l := exchange(ctx, c, req, nil, func(l *outcomes, resp *kmsg.DescribeTopicPartitionsResponse) {
			next = resp.NextCursor
			for _, t := range resp.Topics {
				topic := orZero(t.Topic)
				l.record(resolver.TopicItem(topic), t.ErrorCode, nil)
				for _, p := range t.Partitions {
					store(eligible, topic, p.Partition, EligibleLeaders{p.EligibleLeaderReplicas, p.LastKnownELR})
				}
			}
		})
		failed = append(failed, l.failures()...)
		if next == nil {
			return eligible, resolver.Partial(failed)
		}
		req.Cursor = &kmsg.DescribeTopicPartitionsRequestCursor{Topic: next.Topic, Partition: next.Partition}
	}
}

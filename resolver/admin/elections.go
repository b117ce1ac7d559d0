package admin

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

// ElectLeaders elects a leader for each partition in s, and waits until the
// brokers show it. Unlike kadm's, it does nothing for an empty set.
//
// A partition that already has the right leader has [kerr.ElectionNotNeeded] as
// its Err, which is not a failure of the call.
func (c *Client) ElectLeaders(ctx context.Context, how kadm.ElectLeadersHow, s kadm.TopicsSet) (kadm.ElectLeadersResults, error) {
	results := kadm.ElectLeadersResults{}
	if whole := s.EmptyTopics(); len(whole) > 0 {
		return nil, fmt.Errorf("no partition of %s is named: a write never covers a whole topic unasked", whole[0])
	}
	items := partitionItems(s)
	if len(items) == 0 {
		return results, nil
	}
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	req := kmsg.NewPtrElectLeadersRequest()
	req.ElectionType, req.TimeoutMillis = int8(how), brokerTimeout(ctx)
	for _, t := range byTopic(items) {
		req.Topics = append(req.Topics, kmsg.ElectLeadersRequestTopic{Topic: t.Topic, Partitions: t.Partitions})
	}
	l := exchange(ctx, c, req, items, func(l *outcomes, resp *kmsg.ElectLeadersResponse) {
		if !l.recordAll(resp.ErrorCode, nil) {
			return
		}
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				l.record(resolver.PartitionItem(t.Topic, p.Partition), p.ErrorCode, p.ErrorMessage)
			}
		}
	})
	c.settle(ctx, l, c.topicProbe(func(item resolver.Item, t kadm.TopicDetail) bool {
		p, found := t.Partitions[item.Partition]
		return found && p.Leader >= 0 && (how != kadm.ElectPreferredReplica || len(p.Replicas) > 0 && p.Leader == p.Replicas[0])
	}))
	for _, item := range items {
		err := l.errOf(item)
		store(results, item.Name, item.Partition, kadm.ElectLeadersResult{Topic: item.Name, Partition: item.Partition, How: how, Err: err, ErrMessage: messageOf(err)})
		if errors.Is(err, kerr.ElectionNotNeeded) {
			l.set(item, nil)
		}
	}
	return results, l.err()
}

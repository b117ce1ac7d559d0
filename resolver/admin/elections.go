package admin

import (
	"context"
	"errors"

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
func (c *Client) ElectLeaders(
	ctx context.Context, how kadm.ElectLeadersHow, s kadm.TopicsSet,
) (kadm.ElectLeadersResults, error) {
	results := kadm.ElectLeadersResults{}
	items, err := namedPartitions(s)
	if len(items) == 0 {
		return results, err
	}
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	req := kmsg.NewPtrElectLeadersRequest()
	req.ElectionType = int8(how)
	req.TimeoutMillis = brokerTimeout(ctx)
	for _, t := range byTopic(items) {
		req.Topics = append(req.Topics, kmsg.ElectLeadersRequestTopic{Topic: t.Topic, Partitions: t.Partitions})
	}
	out := exchange(ctx, c, req, items, func(out *outcomes, resp *kmsg.ElectLeadersResponse) {
		if !out.recordAll(resp.ErrorCode, nil) {
			return
		}
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				out.record(resolver.PartitionItem(t.Topic, p.Partition), p.ErrorCode, p.ErrorMessage)
			}
		}
	})
	c.confirm(ctx, out, c.topicReadBack(func(item resolver.Item, topic kadm.TopicDetail) bool {
		partition, found := topic.Partitions[item.Partition]
		return found && isElected(partition, how)
	}))
	for _, item := range items {
		err := out.errOf(item)
		store(results, item.Name, item.Partition, kadm.ElectLeadersResult{
			Topic: item.Name, Partition: item.Partition, How: how, Err: err, ErrMessage: messageOf(err),
		})
		if errors.Is(err, kerr.ElectionNotNeeded) {
			out.set(item, nil)
		}
	}
	return results, out.err()
}

// isElected reports whether p has the leader that an election gives it.
func isElected(p kadm.PartitionDetail, how kadm.ElectLeadersHow) bool {
	if how == kadm.ElectPreferredReplica {
		return len(p.Replicas) > 0 && p.Leader == p.Replicas[0]
	}
	return p.Leader >= 0
}

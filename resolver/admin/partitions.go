package admin

import (
	"context"
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

// CreatePartitions adds partitions to each topic, and waits until every broker
// shows them with leaders.
func (c *Client) CreatePartitions(ctx context.Context, add int, topics ...string) (kadm.CreatePartitionsResponses, error) {
	return c.growTopics(ctx, topics, func(now int) int { return now + add }, nil, false)
}

// UpdatePartitions is [Client.CreatePartitions] with the total to reach.
func (c *Client) UpdatePartitions(ctx context.Context, set int, topics ...string) (kadm.CreatePartitionsResponses, error) {
	return c.growTopics(ctx, topics, func(int) int { return set }, nil, false)
}

// UpdatePartitionsWith is [Client.UpdatePartitions] that places the new
// partitions: replicas lists the brokers of each.
func (c *Client) UpdatePartitionsWith(ctx context.Context, set int, replicas [][]int32, topics ...string) (kadm.CreatePartitionsResponses, error) {
	return c.growTopics(ctx, topics, func(int) int { return set }, replicas, false)
}

// ValidateUpdatePartitions asks whether [Client.UpdatePartitions] would be accepted.
func (c *Client) ValidateUpdatePartitions(ctx context.Context, set int, topics ...string) (kadm.CreatePartitionsResponses, error) {
	return c.growTopics(ctx, topics, func(int) int { return set }, nil, true)
}

func (c *Client) growTopics(ctx context.Context, topics []string, total func(now int) int, replicas [][]int32, validate bool) (kadm.CreatePartitionsResponses, error) {
	results := kadm.CreatePartitionsResponses{}
	if len(topics) == 0 {
		return results, nil
	}
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	before, err := c.ListTopics(ctx, topics...)
	failed := resolver.Failures(err)
	req := kmsg.NewPtrCreatePartitionsRequest()
	req.TimeoutMillis, req.ValidateOnly = brokerTimeout(ctx), validate
	var items []resolver.Item
	for _, name := range before.Names() {
		count := total(len(before[name].Partitions))
		if count < 1 || count > math.MaxInt32 {
			return nil, fmt.Errorf("%s cannot have %d partitions", name, count)
		}
		if results[name] = (kadm.CreatePartitionsResponse{Topic: name, Err: before[name].Err}); before[name].Err != nil {
			continue
		}
		topic := kmsg.CreatePartitionsRequestTopic{Topic: name, Count: int32(count)}
		for _, brokers := range replicas {
			topic.Assignment = append(topic.Assignment, kmsg.CreatePartitionsRequestTopicAssignment{Replicas: brokers})
		}
		items, req.Topics = append(items, resolver.TopicItem(name)), append(req.Topics, topic)
	}
	if len(items) == 0 {
		return results, err
	}
	l := exchange(ctx, c, req, items, func(l *outcomes, resp *kmsg.CreatePartitionsResponse) {
		for _, t := range resp.Topics {
			l.record(resolver.TopicItem(t.Topic), t.ErrorCode, t.ErrorMessage)
		}
	})
	if !validate {
		c.settle(ctx, l, c.topicProbe(func(item resolver.Item, now kadm.TopicDetail) bool {
			had := len(before[item.Name].Partitions)
			return had < total(had) && len(now.Partitions) >= total(had) && hasLeaders(now, int32(had))
		}))
	}
	for _, item := range items {
		err := l.errOf(item)
		results[item.Name] = kadm.CreatePartitionsResponse{Topic: item.Name, Err: err, ErrMessage: messageOf(err)}
	}
	return results, resolver.Partial(append(failed, l.failures()...))
}

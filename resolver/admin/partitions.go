package admin

import (
	"context"
	"math"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

// CreatePartitions adds partitions to each topic, and waits until every broker
// shows them with leaders.
func (c *Client) CreatePartitions(
	ctx context.Context, add int, topics ...string,
) (kadm.CreatePartitionsResponses, error) {
	return c.growTopics(ctx, topics, growth{total: func(now int) int { return now + add }})
}

// UpdatePartitions is [Client.CreatePartitions] with the total to reach.
func (c *Client) UpdatePartitions(
	ctx context.Context, set int, topics ...string,
) (kadm.CreatePartitionsResponses, error) {
	return c.UpdatePartitionsWith(ctx, set, nil, topics...)
}

// UpdatePartitionsWith is [Client.UpdatePartitions] that places the new
// partitions: replicas lists the brokers of each.
func (c *Client) UpdatePartitionsWith(
	ctx context.Context, set int, replicas [][]int32, topics ...string,
) (kadm.CreatePartitionsResponses, error) {
	return c.growTopics(ctx, topics, growth{total: func(int) int { return set }, replicas: replicas})
}

// ValidateUpdatePartitions asks whether [Client.UpdatePartitions] would be accepted.
func (c *Client) ValidateUpdatePartitions(
	ctx context.Context, set int, topics ...string,
) (kadm.CreatePartitionsResponses, error) {
	return c.With(ValidateOnly()).UpdatePartitions(ctx, set, topics...)
}

// A growth says how topics are to grow.
type growth struct {
	// total gives the number of partitions to reach, from the number now.
	total    func(now int) int
	replicas [][]int32
}

func (g growth) request(topic kadm.TopicDetail) (kmsg.CreatePartitionsRequestTopic, error) {
	total := g.total(len(topic.Partitions))
	req := kmsg.CreatePartitionsRequestTopic{Topic: topic.Topic, Count: int32(total)}
	if total < 1 || total > math.MaxInt32 {
		return req, resolver.Invalidf("%s cannot have %d partitions", topic.Topic, total)
	}
	for _, brokers := range g.replicas {
		req.Assignment = append(req.Assignment, kmsg.CreatePartitionsRequestTopicAssignment{Replicas: brokers})
	}
	return req, nil
}

func (c *Client) growTopics(ctx context.Context, topics []string, g growth) (kadm.CreatePartitionsResponses, error) {
	results := kadm.CreatePartitionsResponses{}
	if len(topics) == 0 {
		return results, nil
	}
	if err := c.refuseInternal("grow", topics...); err != nil {
		return nil, err
	}
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	before, readErr := c.metadata(ctx, topicItems(topics))
	req := kmsg.NewPtrCreatePartitionsRequest()
	req.TimeoutMillis = brokerTimeout(ctx)
	var items []resolver.Item
	for _, topic := range before.Topics.Sorted() {
		if topic.Err != nil {
			results[topic.Topic] = kadm.CreatePartitionsResponse{Topic: topic.Topic, Err: topic.Err}
			continue
		}
		grown, err := g.request(topic)
		if err != nil {
			return nil, err
		}
		req.Topics = append(req.Topics, grown)
		items = append(items, resolver.TopicItem(topic.Topic))
	}
	if len(items) == 0 {
		return results, readErr
	}
	out := exchange(ctx, c, req, items, func(out *outcomes, resp *kmsg.CreatePartitionsResponse) {
		for _, t := range resp.Topics {
			out.record(resolver.TopicItem(t.Topic), t.ErrorCode, t.ErrorMessage)
		}
	})
	c.confirm(ctx, out, c.topicReadBack(func(item resolver.Item, now kadm.TopicDetail) bool {
		had := len(before.Topics[item.Name].Partitions)
		total := g.total(had)
		return had < total && len(now.Partitions) >= total && hasLeaders(now, int32(had))
	}))
	for _, item := range items {
		err := out.errOf(item)
		results[item.Name] = kadm.CreatePartitionsResponse{Topic: item.Name, Err: err, ErrMessage: messageOf(err)}
	}
	return results, resolver.Join(readErr, out.err())
}

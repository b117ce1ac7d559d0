package admin

import (
	"context"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

// DeleteTopic is [Client.DeleteTopics] for one topic.
func (c *Client) DeleteTopic(ctx context.Context, topic string) (kadm.DeleteTopicResponse, error) {
	results, err := c.DeleteTopics(ctx, topic)
	return results[topic], err
}

// DeleteTopics deletes topics and waits until no broker shows them.
//
// If the reply is lost, the request is not repeated, so a topic that someone
// has created again survives. A topic that was there before, and is then gone
// or has a new id, is a success; any other ends as [resolver.ErrOutcomeUnknown].
func (c *Client) DeleteTopics(ctx context.Context, topics ...string) (kadm.DeleteTopicResponses, error) {
	if len(topics) == 0 {
		return kadm.DeleteTopicResponses{}, nil
	}
	if err := c.refuseInternal("delete", topics...); err != nil {
		return nil, err
	}
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	items := topicItems(topics)
	before, _ := c.metadata(ctx, items) // The controller says what is wrong with a name.

	req := kmsg.NewPtrDeleteTopicsRequest()
	req.TimeoutMillis = brokerTimeout(ctx)
	req.TopicNames = namesOf(items)
	for i := range items {
		req.Topics = append(req.Topics, kmsg.DeleteTopicsRequestTopic{Topic: &items[i].Name})
	}
	out := exchange(ctx, c, req, items, func(out *outcomes, resp *kmsg.DeleteTopicsResponse) {
		for _, t := range resp.Topics {
			out.record(resolver.TopicItem(orZero(t.Topic)), t.ErrorCode, t.ErrorMessage)
		}
	})
	return c.confirmDeleted(ctx, out, before.Topics)
}

// DeleteTopicsByID is [Client.DeleteTopics] for topics that must still have the
// given ids, so that it cannot delete one that was made again since the caller
// looked. Such a topic fails with kerr.UnknownTopicID. It needs Kafka 2.8.
func (c *Client) DeleteTopicsByID(ctx context.Context, ids map[string]kadm.TopicID) (kadm.DeleteTopicResponses, error) {
	items := keyItems(resolver.KindTopic, ids)
	if len(items) == 0 {
		return kadm.DeleteTopicResponses{}, nil
	}
	for _, item := range items {
		if ids[item.Name] == (kadm.TopicID{}) {
			return nil, resolver.Invalidf("nothing was deleted: the id of %s is not known", item)
		}
	}
	if err := c.refuseInternal("delete", namesOf(items)...); err != nil {
		return nil, err
	}
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	// Kafka goes by the id alone, so first make sure that each belongs to its name.
	before, _ := c.metadata(ctx, items) // Each topic has its error.
	out := &outcomes{write: true, items: items, byItem: make(map[resolver.Item]outcome, len(items))}
	var current []kadm.TopicID
	for _, item := range items {
		topic := before.Topics[item.Name]
		if topic.Err == nil && topic.ID != ids[item.Name] {
			topic.Err = &explainedError{kerr.UnknownTopicID, "the topic of this name has another id"}
		}
		out.byItem[item] = outcome{resolver.NoBroker, topic.Err}
		if topic.Err == nil {
			current = append(current, topic.ID)
		}
	}
	sent := c.deleteByID(ctx, current)
	for _, item := range out.succeeded() {
		out.byItem[item] = sent.byItem[topicIDItem(ids[item.Name])]
	}
	return c.confirmDeleted(ctx, out, before.Topics)
}

func (c *Client) deleteByID(ctx context.Context, ids []kadm.TopicID) *outcomes {
	if len(ids) == 0 {
		return &outcomes{}
	}
	req := kmsg.NewPtrDeleteTopicsRequest()
	req.TimeoutMillis = brokerTimeout(ctx)
	var items []resolver.Item
	for _, id := range ids {
		req.Topics = append(req.Topics, kmsg.DeleteTopicsRequestTopic{TopicID: id})
		items = append(items, topicIDItem(id))
	}
	return exchange(ctx, c, req, items, func(out *outcomes, resp *kmsg.DeleteTopicsResponse) {
		for _, t := range resp.Topics {
			out.record(topicIDItem(t.TopicID), t.ErrorCode, t.ErrorMessage)
		}
	})
}

// confirmDeleted waits until no broker shows the topics as they were before.
func (c *Client) confirmDeleted(
	ctx context.Context, out *outcomes, before kadm.TopicDetails,
) (kadm.DeleteTopicResponses, error) {
	acknowledged := make(map[resolver.Item]bool)
	for _, item := range out.succeeded() {
		acknowledged[item] = true
	}
	c.confirm(ctx, out, c.topicReadBack(func(item resolver.Item, now kadm.TopicDetail) bool {
		was := before[item.Name]
		existed := acknowledged[item] || was.Err == nil
		return existed && (isAbsent(now) || differs(now.ID, was.ID))
	}))
	results := make(kadm.DeleteTopicResponses, len(out.items))
	for _, item := range out.items {
		err := out.errOf(item)
		results[item.Name] = kadm.DeleteTopicResponse{
			Topic: item.Name, ID: before[item.Name].ID, Err: err, ErrMessage: messageOf(err),
		}
	}
	return results, out.err()
}

package admin

import (
	"context"

	"github.com/twmb/franz-go/pkg/kadm"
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
	results := kadm.DeleteTopicResponses{}
	if len(topics) == 0 {
		return results, nil
	}
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	items := nameItems(resolver.KindTopic, topics)
	before, _ := c.metadata(ctx, items) // The controller says what is wrong with a name.

	req := kmsg.NewPtrDeleteTopicsRequest()
	req.TimeoutMillis, req.TopicNames = brokerTimeout(ctx), namesOf(items)
	for i := range items {
		req.Topics = append(req.Topics, kmsg.DeleteTopicsRequestTopic{Topic: &items[i].Name})
	}
	acknowledged := make(map[string]bool)
	l := exchange(ctx, c, req, items, func(l *outcomes, resp *kmsg.DeleteTopicsResponse) {
		for _, t := range resp.Topics {
			acknowledged[orZero(t.Topic)] = l.record(resolver.TopicItem(orZero(t.Topic)), t.ErrorCode, t.ErrorMessage)
		}
	})
	c.settle(ctx, l, c.topicProbe(func(item resolver.Item, now kadm.TopicDetail) bool {
		was := before.Topics[item.Name]
		return (acknowledged[item.Name] || was.Err == nil) && (isAbsent(now) || differs(now.ID, was.ID))
	}))
	for _, item := range items {
		err := l.errOf(item)
		results[item.Name] = kadm.DeleteTopicResponse{Topic: item.Name, ID: before.Topics[item.Name].ID, Err: err, ErrMessage: messageOf(err)}
	}
	return results, l.err()
}

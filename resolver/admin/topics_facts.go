package admin

import (
	"context"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

// TopicIDText spells a topic's id as Kafka does, which is not as kadm does. It
// gives "" for the zero id of a cluster before Kafka 2.8.
func TopicIDText(id kadm.TopicID) string {
	if id == (kadm.TopicID{}) {
		return ""
	}
	return topicIDItem(id).Name
}

// ReplicationFactor is the fewest replicas of any partition of a topic, since
// one that is being reassigned has more for a while.
func ReplicationFactor(topic kadm.TopicDetail) int {
	factor := len(topic.Partitions[0].Replicas)
	for _, p := range topic.Partitions {
		factor = min(factor, len(p.Replicas))
	}
	return factor
}

// TopicOperations returns what the client's user may do to each named topic, or
// to every topic if none is named. A topic about which the cluster does not tell
// is left out. Asking leaves no denial in a broker's log, and needs Kafka 2.3.
func (c *Client) TopicOperations(ctx context.Context, topics ...string) (map[string][]kadm.ACLOperation, error) {
	items := topicItems(topics)
	req := kmsg.NewPtrMetadataRequest()
	req.IncludeTopicAuthorizedOperations = true
	for i := range items {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &items[i].Name})
	}
	allowed := make(map[string][]kadm.ACLOperation, len(items))
	out := exchange(ctx, c, req, items, func(out *outcomes, resp *kmsg.MetadataResponse) {
		for _, t := range resp.Topics {
			described := out.record(resolver.TopicItem(orZero(t.Topic)), t.ErrorCode, nil)
			// Whoever sees a topic may describe it, so an empty list is no answer.
			if operations := kadm.DecodeACLOperations(t.AuthorizedOperations); described && len(operations) > 0 {
				allowed[orZero(t.Topic)] = operations
			}
		}
	})
	return allowed, out.err()
}

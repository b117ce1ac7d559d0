package admin

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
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
	req := metadataRequest(namesOf(items))
	req.IncludeTopicAuthorizedOperations = true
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

// MayHideTopics reports whether the user is denied some names of topics. Kafka leaves such
// topics out of a listing without a word. Each denied name is a line in a broker's audit log.
//
// It asks about a made-up name, and about one name for each rule that denies a topic. A user
// who may not read the rules has only the first to go by.
func (c *Client) MayHideTopics(ctx context.Context) (bool, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	rules, err := c.DescribeACLs(ctx, ACLFilter{
		Type: kmsg.ACLResourceTypeTopic, Permission: kmsg.ACLPermissionTypeDeny,
	})
	if errors.Is(err, kerr.SecurityDisabled) {
		return false, nil
	}
	rulesErr := resolver.Ignore(err, kerr.ClusterAuthorizationFailed, resolver.ErrUnsupported)
	_, err = c.metadata(ctx, topicItems(append(convertEach(rules, sampleOf), probeStem)))
	if errors.Is(err, kerr.TopicAuthorizationFailed) {
		return true, nil
	}
	err = resolver.Ignore(err, kerr.UnknownTopicOrPartition, kerr.InvalidTopicException, kerr.LeaderNotAvailable)
	return false, resolver.Join(rulesErr, err)
}

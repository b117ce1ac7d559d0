package admin

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/internal/steps"
)

// These errors refuse a whole call for what no one does on purpose, before
// anything is written. Both also match [resolver.ErrInvalidArgument].
var (
	// ErrInternalTopic refuses to grow, delete or truncate one of Kafka's own
	// topics, or to change its cleanup.policy. Each of those loses offsets or
	// transactions of every client. [AllowInternalTopics] overrides it.
	ErrInternalTopic = resolver.Invalidf("one of Kafka's own topics")
	// ErrFewerReplicas refuses a reassignment that takes replicas away.
	// [AllowFewerReplicas] overrides it.
	ErrFewerReplicas = resolver.Invalidf("fewer replicas")
)

// The topics in which the coordinators keep their state.
const (
	offsetsTopic     = "__consumer_offsets"
	transactionTopic = "__transaction_state"
	shareStateTopic  = "__share_group_state"
)

// IsInternalTopic reports whether a topic is one of Kafka's own.
func IsInternalTopic(topic string) bool {
	return topic == offsetsTopic || topic == transactionTopic || topic == shareStateTopic
}

// refuseInternal refuses to do something, such as "grow", to an internal topic.
func (c *Client) refuseInternal(action string, topics ...string) error {
	i := slices.IndexFunc(topics, IsInternalTopic)
	if i < 0 || c.opts.allowInternalTopics {
		return nil
	}
	return fmt.Errorf("nothing was sent: %s is %w, and only a client with AllowInternalTopics may %s it",
		topics[i], ErrInternalTopic, action)
}

// refuseFewerReplicas compares a plan with the partitions as they are. If one
// cannot be read, the plan may take its replicas away, and so is refused too.
func (c *Client) refuseFewerReplicas(ctx context.Context, plan kadm.AlterPartitionAssignmentsReq) error {
	if c.opts.allowFewerReplicas {
		return nil
	}
	var (
		m      kadm.Metadata
		moving kadm.ListPartitionReassignmentsResponses
	)
	err := steps.Parallel(ctx,
		func(ctx context.Context) (err error) {
			m, err = c.metadata(ctx, keyItems(resolver.KindTopic, plan))
			return err
		},
		func(ctx context.Context) (err error) {
			moving, err = c.ListPartitionReassignments(ctx, nil)
			return err
		})
	if err != nil {
		return refusedFor(err, "nothing was moved")
	}
	for _, item := range partitionItems(plan) {
		partition, err := findPartition(m.Topics, item)
		if err != nil {
			return refusedFor(item.Failed(err), "nothing was moved")
		}
		have := len(partition.Replicas)
		if move, found := moving[item.Name][item.Partition]; found {
			// A moving partition lists its old and its new replicas. Either count is as someone meant it.
			have = len(move.Replicas) - max(len(move.AddingReplicas), len(move.RemovingReplicas))
		}
		if want := len(plan[item.Name][item.Partition]); want < have {
			return fmt.Errorf("nothing was moved: %s would have %w, %d for %d, which needs AllowFewerReplicas",
				item, ErrFewerReplicas, want, have)
		}
	}
	return nil
}

// refuseUnknownBroker refuses -1, which is how a read says "no leader". To the
// resolver it would mean that the caller has no preference.
func refuseUnknownBroker(brokers ...int32) error {
	if slices.ContainsFunc(brokers, func(id int32) bool { return id < 0 }) {
		return resolver.Invalidf("nothing was sent: a negative id names no broker")
	}
	return nil
}

// checkEdits refuses a config that is set to no value, which is how a read hides a
// sensitive one, and a change of how an internal topic is cleaned up.
func (c *Client) checkEdits(kind kadm.ConfigResourceType, edits ConfigEdits) error {
	for name, configs := range edits {
		for _, edit := range configs {
			if edit.Value == nil && edit.Op != kadm.DeleteConfig {
				return resolver.Invalidf("nothing was sent: %s of %s has no value; kadm.DeleteConfig removes a config",
					edit.Name, resolver.ConfigItem(kind, name))
			}
			if kind != kadm.ConfigResourceTopic || edit.Name != "cleanup.policy" {
				continue
			}
			if err := c.refuseInternal("change the cleanup of", name); err != nil {
				return err
			}
		}
	}
	return nil
}

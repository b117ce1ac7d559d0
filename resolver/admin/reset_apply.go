package admin

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/internal/steps"
)

// ErrStalePlan says that an item is no longer as a plan found it, so that
// neither the plan nor its undo would do what was shown.
var ErrStalePlan = errors.New("it has changed since the plan was made")

// ErrOverwritten says that a reset was accepted, and then another offset was
// read back. A consumer that assigns its own partitions commits without joining.
var ErrOverwritten = errors.New("something else commits for this group")

// ApplyReset writes a plan, reads the offsets back, and returns the changes
// that took effect. It writes nothing if the group has meanwhile gained members,
// been deleted, or committed in one of the plan's partitions, or if one of its
// topics has been created again.
func (c *Client) ApplyReset(ctx context.Context, plan *ResetPlan) ([]OffsetChange, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	if err := c.checkPlan(ctx, plan); err != nil {
		return nil, resolver.Wrap(err, "nothing was written")
	}
	refusals := c.writePlan(ctx, plan)
	now, readErr := c.groupToReset(ctx, plan.Group, true)

	var applied []OffsetChange
	var failed []*resolver.ItemError
	for _, change := range plan.Changes {
		item := resolver.PartitionItem(change.New.Topic, change.New.Partition)
		found, err := now.offsetOf(item), refusals[item.Name][item.Partition]
		switch {
		case err != nil && !errors.Is(err, resolver.ErrOutcomeUnknown):
		case readErr == nil && found.At == change.New.At && found.Metadata == change.New.Metadata:
			err = nil
		case err != nil:
		case readErr != nil:
			applied = append(applied, change)
			err = fmt.Errorf("%w: it could not be read back: %w", ErrNotVisible, now.Err)
		default:
			err = fmt.Errorf("%d was written, but %d was read back: %w", change.New.At, found.At, ErrOverwritten)
		}
		if err == nil {
			applied = append(applied, change)
		} else {
			failed = append(failed, &resolver.ItemError{Item: item, Broker: now.Coordinator, Err: err})
		}
	}
	return applied, resolver.Partial(failed)
}

func (c *Client) checkPlan(ctx context.Context, plan *ResetPlan) error {
	var g *GroupOffsets
	var topics kadm.TopicDetails
	err := steps.Parallel(ctx,
		func(ctx context.Context) (err error) {
			g, err = c.groupToReset(ctx, plan.Group, plan.Creates)
			return err
		},
		func(ctx context.Context) (err error) {
			topics, err = c.fresh().ListTopics(ctx, plan.Before().TopicsSet().Topics()...)
			return err
		})
	if err != nil {
		return err
	}
	if here := c.r.Snapshot().ClusterID(); plan.ClusterID != "" && plan.ClusterID != here {
		return g.Failure(fmt.Errorf("the plan is for the cluster %s, and this is %s", plan.ClusterID, here))
	}
	if err := plan.forbidden(g); err != nil {
		return err
	}
	failed := plan.impossible(g)
	for _, change := range plan.Changes {
		item := resolver.PartitionItem(change.Old.Topic, change.Old.Partition)
		if g.offsetOf(item) != change.Old || differs(topics[item.Name].ID, change.TopicID) {
			failed = append(failed, item.Failed(ErrStalePlan))
		}
	}
	return resolver.Partial(failed)
}

// writePlan returns each partition's error. The calls' own errors say no more.
func (c *Client) writePlan(ctx context.Context, plan *ResetPlan) map[string]map[int32]error {
	commits, deletes := plan.writes()
	var committed kadm.OffsetResponses
	refusals := kadm.DeleteOffsetsResponses{}
	if plan.Type == ShareGroup {
		committed, _ = c.AlterShareGroupOffsets(ctx, plan.Group, commits)
		topics, _ := c.DeleteShareGroupOffsets(ctx, plan.Group, deletes.Topics()...)
		deletes.Each(func(topic string, partition int32) { store(refusals, topic, partition, topics[topic]) })
	} else {
		committed, _ = c.CommitOffsets(ctx, plan.Group, commits)
		refusals, _ = c.DeleteOffsets(ctx, plan.Group, deletes)
	}
	committed.Each(func(o kadm.OffsetResponse) { store(refusals, o.Topic, o.Partition, o.Err) })
	return refusals
}

package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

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
	applied := c.ApplyResets(ctx, plan)[0]
	return applied.Changes, applied.Err
}

// AppliedReset is what [Client.ApplyReset] returns.
type AppliedReset struct {
	Changes []OffsetChange
	Err     error
}

// ApplyResets is [Client.ApplyReset] for each of the plans, in their order. The groups are
// looked at and read back together, and each plan succeeds or fails by itself. A second plan
// for a group is refused, as it would race the first.
func (c *Client) ApplyResets(ctx context.Context, plans ...*ResetPlan) []AppliedReset {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	groups, topics := c.readForPlans(ctx, plans)

	results := make([]AppliedReset, len(plans))
	refusals := make([]map[string]map[int32]error, len(plans))
	write := ctx
	if len(plans) > 1 { // One silent coordinator must leave time to read the other groups back.
		write, cancel = steps.Share(ctx, 0.8)
		defer cancel()
	}
	written := map[string]bool{}
	var writing sync.WaitGroup
	for i, plan := range plans {
		err := c.checkPlan(plan, groups, topics)
		if written[plan.Group] {
			err = resolver.GroupItem(plan.Group).Failed(resolver.Invalidf("an earlier plan is for the same group"))
		}
		if err != nil {
			results[i].Err = resolver.Wrap(err, "nothing was written")
			continue
		}
		written[plan.Group] = true
		writing.Go(func() { refusals[i] = c.writePlan(write, plan) })
	}
	writing.Wait()

	groups = c.readResetGroups(ctx, slices.Collect(maps.Keys(written)), false)
	for i, plan := range plans {
		if results[i].Err == nil {
			results[i].Changes, results[i].Err = plan.outcome(refusals[i], groups)
		}
	}
	return results
}

func (c *Client) readForPlans(ctx context.Context, plans []*ResetPlan) (groups resetGroups, topics resetTopics) {
	var groupNames, topicNames []string
	for _, plan := range plans {
		groupNames = append(groupNames, plan.Group)
		topicNames = append(topicNames, plan.topics()...)
	}
	var reading sync.WaitGroup
	reading.Go(func() { topics = c.readResetTopics(ctx, topicNames) })
	groups = c.readResetGroups(ctx, groupNames, len(plans) > 1)
	reading.Wait()
	return groups, topics
}

func (p *ResetPlan) topics() []string {
	return sortedSet(convertEach(p.Changes, func(c *OffsetChange) string { return c.Old.Topic }))
}

// outcome compares the plan with what was read back, and returns the changes that took effect.
func (p *ResetPlan) outcome(refusals map[string]map[int32]error, groups resetGroups) ([]OffsetChange, error) {
	now, readErr := groups.get(p.Group, true)
	var applied []OffsetChange
	var failed []*resolver.ItemError
	for _, change := range p.Changes {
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

func (c *Client) checkPlan(plan *ResetPlan, groups resetGroups, topics resetTopics) error {
	g, err := groups.get(plan.Group, plan.Creates)
	if err := resolver.Join(err, topics.errorFor(plan.topics())); err != nil {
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
		if g.offsetOf(item) != change.Old || differs(topics.details[item.Name].ID, change.TopicID) {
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

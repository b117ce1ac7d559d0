package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
)

// Reset describes a change to one group's offsets.
type Reset struct {
	Group string
	To    ResetTarget

	// Topics are the partitions to change. A topic without partitions stands
	// for all of its partitions. If the target names partitions itself, Topics
	// may be empty, and otherwise picks from those.
	Topics kadm.TopicsSet
	// AllTopics, in place of Topics, is every partition in which the group has
	// an offset, or that the target names.
	AllTopics bool

	// Create lets the reset create the group, as a classic one, if it is missing.
	Create bool
}

// ResetPlan is a [Reset] with every offset worked out.
type ResetPlan struct {
	ClusterID string
	Group     string
	Type      GroupType
	Creates   bool // the group does not exist yet

	// Changes is sorted by topic, then partition.
	Changes []OffsetChange
}

// Before returns the offsets as they were when the plan was made, with -1 where
// there was no commit. A reset to [Restore] of them undoes the plan.
func (p *ResetPlan) Before() kadm.Offsets {
	before := kadm.Offsets{}
	for _, c := range p.Changes {
		store(before, c.Old.Topic, c.Old.Partition, c.Old)
	}
	return before
}

// PlanReset works out a reset. It only reads, and never joins the group.
//
// The plan is all or nothing: it is nil if any partition cannot be resolved. If
// the group's members forbid it, the plan is returned as a preview, beside an
// error that matches kerr.NonEmptyGroup or kerr.GroupSubscribedToTopic.
func (c *Client) PlanReset(ctx context.Context, r Reset) (*ResetPlan, error) {
	switch {
	case r.To.kind == 0:
		return nil, resolver.Invalidf("a reset needs a target")
	case r.AllTopics && len(r.Topics) > 0, !r.AllTopics && len(r.Topics) == 0 && !r.To.namesPartitions():
		return nil, resolver.Invalidf("a reset needs one of Topics and AllTopics")
	}
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	g, err := c.groupToReset(ctx, r.Group, r.Create)
	if err != nil {
		return nil, err
	}
	if r.To.kind == resetGroup {
		source, err := c.groupToReset(ctx, r.To.group, false)
		if err != nil {
			return nil, err
		}
		r.To.offsets = source.Offsets
	}
	scope, err := r.scope(g)
	if err != nil {
		return nil, err
	}
	plan := &ResetPlan{ClusterID: c.r.Snapshot().ClusterID(), Group: r.Group, Type: g.Type, Creates: g.Err != nil}
	if plan.Changes, err = c.offsetChanges(ctx, g, r.To, scope); err == nil {
		err = resolver.Partial(plan.impossible(g))
	}
	if err != nil {
		return nil, resolver.Wrap(err, "nothing was written")
	}
	return plan, plan.forbidden(g)
}

// offsetChanges works out the new offset of each partition in scope.
func (c *Client) offsetChanges(
	ctx context.Context, g *GroupOffsets, to ResetTarget, scope kadm.TopicsSet,
) ([]OffsetChange, error) {
	partitions, err := c.fresh().ListPartitions(ctx, scope)
	if err != nil {
		return nil, err
	}
	logs, err := c.readResetLogs(ctx, to, partitions)
	if err != nil {
		return nil, err
	}
	changes := make([]OffsetChange, len(partitions))
	var failed []*resolver.ItemError
	for i, p := range partitions {
		if changes[i], err = to.change(g.offsetOf(p.Item()), logs[i]); err != nil {
			failed = append(failed, p.Item().Failed(err))
		}
		changes[i].TopicID = p.TopicID
	}
	return changes, resolver.Partial(failed)
}

// groupToReset reads one group. A missing one that may be created has Err set.
func (c *Client) groupToReset(ctx context.Context, name string, mayCreate bool) (*GroupOffsets, error) {
	groups, err := c.DescribeGroupOffsets(ctx, name)
	g := &groups[0]
	if mayCreate && errors.Is(g.Err, kerr.GroupIDNotFound) {
		g.Type = ClassicGroup
		return g, nil
	}
	return g, err
}

func (g *GroupOffsets) offsetOf(item resolver.Item) kadm.Offset {
	if o, ok := g.Offsets.Lookup(item.Name, item.Partition); ok {
		return o
	}
	return noCommit(item.Name, item.Partition)
}

// Failure gives err as a failure of the group at its coordinator.
func (g *DescribedGroup) Failure(err error) error {
	return resolver.Join(&resolver.ItemError{Item: resolver.GroupItem(g.Group), Broker: g.Coordinator, Err: err})
}

// scope returns the partitions to change, which is never none.
func (r Reset) scope(g *GroupOffsets) (kadm.TopicsSet, error) {
	from, lacking := g.Offsets, "the group has no offset"
	if r.To.namesPartitions() {
		from, lacking = r.To.offsets, "the target has no offset"
	} else if !r.AllTopics && r.To.kind != resetNone {
		return r.Topics, nil
	}

	scope := kadm.TopicsSet{}
	for _, item := range partitionItems(from) {
		picked, named := r.Topics[item.Name]
		if len(r.Topics) == 0 || named && len(picked) == 0 || r.Topics.Lookup(item.Name, item.Partition) {
			scope.Add(item.Name, item.Partition)
		}
	}
	var failed []*resolver.ItemError
	named := slices.Concat(nameItems(resolver.KindTopic, r.Topics.EmptyTopics()), partitionItems(r.Topics))
	for _, item := range named {
		lacksPartition := item.Kind == resolver.KindPartition && !scope.Lookup(item.Name, item.Partition)
		if len(scope[item.Name]) == 0 || lacksPartition {
			failed = append(failed, item.Failed(fmt.Errorf("nothing was written: %s there", lacking)))
		}
	}
	if len(failed) == 0 && len(scope) == 0 {
		return nil, g.Failure(fmt.Errorf("%s in any topic, so there is nothing to reset", lacking))
	}
	return scope, resolver.Partial(failed)
}

// impossible finds the topics in which a share group would lose only some of
// its offsets. Kafka deletes those by the topic.
func (p *ResetPlan) impossible(g *GroupOffsets) []*resolver.ItemError {
	if p.Type != ShareGroup {
		return nil
	}
	commits, deletes := p.writes()
	var failed []*resolver.ItemError
	for topic, partitions := range deletes {
		if len(commits[topic]) > 0 || len(partitions) < len(g.Offsets[topic]) {
			err := fmt.Errorf("deleting only some of a share group's offsets in a topic is %w by Kafka",
				resolver.ErrUnsupported)
			failed = append(failed, resolver.TopicItem(topic).Failed(err))
		}
	}
	return failed
}

// forbidden says why the group's members stand in the way of the plan, if they do.
func (p *ResetPlan) forbidden(g *GroupOffsets) error {
	if !g.Active() {
		return nil
	}
	if p.Type == ShareGroup || slices.ContainsFunc(p.Changes, func(c OffsetChange) bool { return c.New.At >= 0 }) {
		return g.Failure(g.CheckIdle())
	}
	for _, m := range g.Members {
		for _, c := range p.Changes {
			if _, reads := slices.BinarySearch(m.Subscribed, c.Old.Topic); reads {
				return g.Failure(resolver.Refusef(kerr.GroupSubscribedToTopic,
					"the group is active and reads %s; stop its consumers first", c.Old.Topic))
			}
		}
	}
	return nil
}

// writes divides the plan into offsets to commit and commits to delete.
func (p *ResetPlan) writes() (commits kadm.Offsets, deletes kadm.TopicsSet) {
	commits = kadm.Offsets{}
	for _, c := range p.Changes {
		if c.New.At >= 0 {
			store(commits, c.New.Topic, c.New.Partition, c.New)
		} else if c.Old.At >= 0 {
			deletes.Add(c.New.Topic, c.New.Partition)
		}
	}
	return commits, deletes
}

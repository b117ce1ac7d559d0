package admin

import (
	"context"
	"fmt"
	"slices"
	"sync"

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
	planned := c.PlanResets(ctx, r)[0]
	return planned.Plan, planned.Err
}

// PlannedReset is what [Client.PlanReset] returns.
type PlannedReset struct {
	Plan *ResetPlan
	Err  error
}

// PlanResets is [Client.PlanReset] for each of the resets, in their order. The groups and
// their topics are read together, and each reset succeeds or fails by itself.
func (c *Client) PlanResets(ctx context.Context, resets ...Reset) []PlannedReset {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	planned := make([]PlannedReset, len(resets))
	var names []string
	for i, r := range resets {
		if planned[i].Err = r.check(); planned[i].Err != nil {
			continue
		}
		names = append(names, r.Group)
		if r.To.kind == resetGroup {
			names = append(names, r.To.group)
		}
	}
	groups := c.readResetGroups(ctx, names, len(resets) > 1)

	scoped := make([]*scopedReset, len(resets))
	var topicNames []string
	for i, r := range resets {
		if planned[i].Err == nil {
			scoped[i], planned[i].Err = groups.scoped(r)
		}
		if scoped[i] != nil {
			topicNames = append(topicNames, scoped[i].scope.Topics()...)
		}
	}
	topics := c.readResetTopics(ctx, topicNames)

	var planning sync.WaitGroup
	for i, r := range scoped {
		if r != nil {
			planning.Go(func() { planned[i].Plan, planned[i].Err = c.planScoped(ctx, r, topics) })
		}
	}
	planning.Wait()
	return planned
}

func (r Reset) check() error {
	switch {
	case r.To.kind == 0:
		return resolver.Invalidf("a reset needs a target")
	case r.AllTopics && len(r.Topics) > 0, !r.AllTopics && len(r.Topics) == 0 && !r.To.namesPartitions():
		return resolver.Invalidf("a reset needs one of Topics and AllTopics")
	}
	return nil
}

// A scopedReset is a reset whose group has been read.
type scopedReset struct {
	group *GroupOffsets
	to    ResetTarget
	scope kadm.TopicsSet
}

func (groups resetGroups) scoped(r Reset) (*scopedReset, error) {
	g, err := groups.get(r.Group, r.Create)
	if err != nil {
		return nil, err
	}
	if r.To.kind == resetGroup {
		source, err := groups.get(r.To.group, false)
		if err != nil {
			return nil, err
		}
		r.To.offsets = source.Offsets
	}
	scope, err := r.scope(g)
	if err != nil {
		return nil, err
	}
	return &scopedReset{group: g, to: r.To, scope: scope}, nil
}

func (c *Client) planScoped(ctx context.Context, r *scopedReset, topics resetTopics) (*ResetPlan, error) {
	g := r.group
	plan := &ResetPlan{ClusterID: c.r.Snapshot().ClusterID(), Group: g.Group, Type: g.Type, Creates: g.Err != nil}
	var err error
	if plan.Changes, err = c.offsetChanges(ctx, r, topics); err == nil {
		err = resolver.Partial(plan.impossible(g))
	}
	if err != nil {
		return nil, resolver.Wrap(err, "nothing was written")
	}
	return plan, plan.forbidden(g)
}

// offsetChanges works out the new offset of each partition in scope.
func (c *Client) offsetChanges(ctx context.Context, r *scopedReset, topics resetTopics) ([]OffsetChange, error) {
	names := sortedSet(r.scope.Topics())
	partitions, missing := partitionsIn(topics.details, names, r.scope)
	if err := resolver.Join(topics.errorFor(names), missing); err != nil {
		return nil, err
	}
	logs, err := c.readResetLogs(ctx, r.to, partitions)
	if err != nil {
		return nil, err
	}
	changes := make([]OffsetChange, len(partitions))
	var failed []*resolver.ItemError
	for i, p := range partitions {
		if changes[i], err = r.to.change(r.group.offsetOf(p.Item()), logs[i]); err != nil {
			failed = append(failed, p.Item().Failed(err))
		}
		changes[i].TopicID = p.TopicID
	}
	return changes, resolver.Partial(failed)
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

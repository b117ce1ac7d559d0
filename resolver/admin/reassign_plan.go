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

// Move is one partition of a reassignment, beside the cluster's state.
type Move struct {
	Topic     string
	Partition int32
	Leader    int32
	// From is where the partition is, without the replicas that a move in
	// progress is adding. Assigning From again rolls the move back.
	From []int32
	// To is where the plan wants it.
	To []int32
	// Heading is where a move in progress takes it, or nil.
	Heading []int32
}

// Adding returns the brokers that must copy the partition.
func (m Move) Adding() []int32 { return exceptBrokers(m.To, m.From) }

// Done reports whether the partition rests where the plan wants it.
func (m Move) Done() bool { return m.Heading == nil && slices.Equal(m.From, m.To) }

// Underway reports whether the partition is moving to where the plan wants it.
func (m Move) Underway() bool { return m.Heading != nil && sameBrokers(m.Heading, m.To) }

// PlanReassignment compares plan with the cluster, and changes nothing. Moves
// are sorted. A partition fails if it does not exist, or if it would gain a
// replica on a broker that is not live, where the move could not finish.
func (c *Client) PlanReassignment(ctx context.Context, plan kadm.AlterPartitionAssignmentsReq) ([]Move, error) {
	moves, brokers, err := c.moves(ctx, plan)
	failed := resolver.Failures(err)
	for _, m := range moves {
		if absent := exceptBrokers(m.Adding(), brokers); len(absent) > 0 {
			cause := &explainedError{kerr.InvalidReplicaAssignment, fmt.Sprintf("broker %d is not a live broker of this cluster", absent[0])}
			failed = append(failed, resolver.PartitionItem(m.Topic, m.Partition).Failed(cause))
		}
	}
	return moves, resolver.Partial(failed)
}

// moves also returns the live brokers.
func (c *Client) moves(ctx context.Context, plan kadm.AlterPartitionAssignmentsReq) ([]Move, []int32, error) {
	items := partitionItems(plan)
	if len(items) == 0 {
		return nil, nil, nil
	}
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	moving, err := c.ListPartitionReassignments(ctx, nil)
	if err != nil {
		return nil, nil, err
	}
	m, _ := c.Metadata(ctx, namesOf(items)...)
	var moves []Move
	var failed []*resolver.ItemError
	for _, item := range items {
		p, err := findPartition(m.Topics, item)
		if err != nil {
			failed = append(failed, item.Failed(err))
			continue
		}
		move := Move{Topic: item.Name, Partition: item.Partition, Leader: p.Leader, From: p.Replicas, To: plan[item.Name][item.Partition]}
		if r, ok := moving[item.Name][item.Partition]; ok {
			move.From, move.Heading = exceptBrokers(r.Replicas, r.AddingReplicas), exceptBrokers(r.Replicas, r.RemovingReplicas)
		}
		moves = append(moves, move)
	}
	return moves, m.Brokers.NodeIDs(), resolver.Partial(failed)
}

// MoveProgress is how far a [Move] has come.
type MoveProgress struct {
	Move
	// Copied and Total count the bytes of all the replicas being added. They are
	// -1 unless the move is under way and its brokers told their sizes.
	Copied, Total int64
}

// ReassignmentProgress compares plan with the cluster, as
// [Client.PlanReassignment] does, and measures the moves that are under way.
// A move that is Done is shown by every broker that answers.
func (c *Client) ReassignmentProgress(ctx context.Context, plan kadm.AlterPartitionAssignmentsReq) ([]MoveProgress, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	moves, brokers, err := c.moves(ctx, plan)
	progress := make([]MoveProgress, len(moves))
	var resting []resolver.Item
	var underway kadm.TopicsSet
	for i, m := range moves {
		progress[i] = MoveProgress{Move: m, Copied: -1, Total: -1}
		if m.Underway() {
			underway.Add(m.Topic, m.Partition)
		} else if m.Heading == nil {
			resting = append(resting, resolver.PartitionItem(m.Topic, m.Partition))
		}
	}
	short, cancel := context.WithTimeout(ctx, readBackBudget)
	defer cancel()
	var sizes kadm.DescribedAllLogDirs
	var wg sync.WaitGroup
	if len(underway) > 0 {
		wg.Go(func() { sizes, _ = c.DescribeLogDirs(short, underway, brokers...) })
	}
	// The controller ends a move before the brokers hear of it.
	arrived := make(map[resolver.Item]bool)
	for _, poll := range pollBrokers(short, brokers, resting, c.topicReadBack(func(item resolver.Item, t kadm.TopicDetail) bool {
		return slices.Equal(t.Partitions[item.Partition].Replicas, plan[item.Name][item.Partition])
	})) {
		for item, seen := range poll.seen {
			arrived[item] = arrived[item] || seen == written
		}
	}
	wg.Wait()
	for i := range progress {
		if p := &progress[i]; arrived[resolver.PartitionItem(p.Topic, p.Partition)] {
			p.From = p.To
		} else if p.Underway() {
			p.measure(sizes)
		}
	}
	return progress, err
}

func (p *MoveProgress) measure(sizes kadm.DescribedAllLogDirs) {
	source, found := sizes[p.Leader].LookupPartition(p.Topic, p.Partition)
	if !found {
		return
	}
	var copied, total int64
	for _, broker := range p.Adding() {
		if sizes[broker] == nil {
			return
		}
		replica, _ := sizes[broker].LookupPartition(p.Topic, p.Partition)
		copied, total = copied+min(replica.Size, source.Size), total+source.Size
	}
	p.Copied, p.Total = copied, total
}

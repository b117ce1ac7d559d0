package admin

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/internal/steps"
)

// Move is one partition of a reassignment, beside the cluster's state.
type Move struct {
	Topic     string
	Partition int32
	TopicID   kadm.TopicID
	Leader    int32
	ISR       []int32
	// From is where the partition is, without the replicas that a move in
	// progress is adding. Assigning From again rolls the move back.
	From []int32
	// To is where the plan wants it.
	To []int32
	// Heading is where a move in progress takes it, or nil.
	Heading []int32
	// Bytes is what the new replicas have yet to copy, or -1 if that is not known.
	// Only [Client.PlanReassignment] measures it.
	Bytes int64
}

// Adding returns the brokers that must copy the partition.
func (m Move) Adding() []int32 { return exceptBrokers(m.To, m.From) }

// Done reports whether the partition rests where the plan wants it.
func (m Move) Done() bool { return m.Heading == nil && slices.Equal(m.From, m.To) }

// Underway reports whether the partition is moving to where the plan wants it.
func (m Move) Underway() bool { return m.Heading != nil && sameBrokers(m.Heading, m.To) }

// PlanReassignment compares plan with the cluster, and changes nothing. Moves
// are sorted. A partition fails if it does not exist, if it would gain a replica
// on a broker where the move could not finish, or if Kafka would refuse it for
// naming a broker that is cordoned.
func (c *Client) PlanReassignment(ctx context.Context, plan kadm.AlterPartitionAssignmentsReq) ([]Move, error) {
	planned, err := c.PlanMoves(ctx, plan)
	return planned.Moves, err
}

// PlannedMoves is a plan beside the cluster as it was found.
type PlannedMoves struct {
	Moves []Move
	// InProgress holds every reassignment of the cluster, in the plan or not. An empty plan reads none.
	InProgress kadm.ListPartitionReassignmentsResponses

	live []int32
}

// PlanMoves is [Client.PlanReassignment] for a caller who must also know what else is moving.
func (c *Client) PlanMoves(ctx context.Context, plan kadm.AlterPartitionAssignmentsReq) (PlannedMoves, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	planned, err := c.moves(ctx, plan)
	moves, live := planned.Moves, planned.live
	failed := resolver.Failures(err)
	dirs, dirsErr := c.logDirsOfMoves(ctx, filter(moves, func(m Move) bool { return !m.Done() }), live)
	silent := map[int32]error{}
	for _, f := range resolver.Failures(dirsErr) {
		if isSilence(f.Err) {
			silent[f.Broker] = f.Err
		}
	}
	for i, m := range moves {
		if copied, total := m.measure(dirs); total >= 0 {
			if m.Heading != nil && !m.Underway() {
				copied = 0 // The move in progress is cancelled first, which deletes its copies.
			}
			moves[i].Bytes = total - copied
		}
		if err := m.obstacle(live, dirs, silent); err != nil {
			failed = append(failed, resolver.PartitionItem(m.Topic, m.Partition).Failed(err))
		}
	}
	return planned, resolver.Partial(failed)
}

// obstacle says why the move could not start or finish.
func (m Move) obstacle(live []int32, dirs kadm.DescribedAllLogDirs, silent map[int32]error) error {
	if m.Done() || slices.Equal(m.Heading, m.To) {
		return nil
	}
	refuse := func(format string, broker int32) error {
		return &explainedError{kerr.InvalidReplicaAssignment, fmt.Sprintf(format, broker)}
	}
	for _, broker := range m.Adding() {
		if !slices.Contains(live, broker) {
			return refuse("broker %d is not a live broker of this cluster", broker)
		}
		if err := silent[broker]; err != nil {
			return fmt.Errorf("broker %d would gain a replica, and does not answer: %w", broker, err)
		}
	}
	// Kafka also refuses a cordoned broker that holds the replica already.
	for _, broker := range m.To {
		open := func(dir kadm.DescribedLogDir) bool { return dir.Err == nil && !dir.IsCordoned }
		if len(dirs[broker]) > 0 && !slices.ContainsFunc(dirs[broker].Sorted(), open) {
			return refuse("broker %d is cordoned, and no assignment may name it", broker)
		}
	}
	return nil
}

// logDirsOfMoves asks the live brokers that lead the moves, or are their targets, for those partitions.
func (c *Client) logDirsOfMoves(ctx context.Context, moves []Move, live []int32) (kadm.DescribedAllLogDirs, error) {
	var partitions kadm.TopicsSet
	involved := map[int32]bool{}
	for _, m := range moves {
		partitions.Add(m.Topic, m.Partition)
		involved[m.Leader] = true
		addBrokers(involved, m.To)
	}
	brokers := filter(live, func(broker int32) bool { return involved[broker] })
	if len(brokers) == 0 {
		return nil, nil
	}
	ctx, cancel := steps.Share(ctx, 0.25)
	defer cancel()
	return c.DescribeLogDirs(ctx, partitions, brokers...)
}

func (c *Client) moves(ctx context.Context, plan kadm.AlterPartitionAssignmentsReq) (PlannedMoves, error) {
	items := partitionItems(plan)
	if len(items) == 0 {
		return PlannedMoves{}, nil
	}
	var moving kadm.ListPartitionReassignmentsResponses
	var m kadm.Metadata
	err := steps.Parallel(ctx,
		func(ctx context.Context) (err error) {
			moving, err = c.ListPartitionReassignments(ctx, nil)
			return err
		},
		func(ctx context.Context) error {
			m, _ = c.fresh().Metadata(ctx, namesOf(items)...) // Each topic has its error.
			return nil
		})
	if err != nil {
		return PlannedMoves{}, err
	}
	var moves []Move
	var failed []*resolver.ItemError
	for _, item := range items {
		p, err := findPartition(m.Topics, item)
		if err != nil {
			failed = append(failed, item.Failed(err))
			continue
		}
		move := Move{
			Topic: item.Name, Partition: item.Partition, TopicID: m.Topics[item.Name].ID, Leader: p.Leader, ISR: p.ISR,
			From: p.Replicas, To: plan[item.Name][item.Partition], Bytes: -1,
		}
		if r, ok := moving[item.Name][item.Partition]; ok {
			move.From = exceptBrokers(r.Replicas, r.AddingReplicas)
			move.Heading = exceptBrokers(r.Replicas, r.RemovingReplicas)
		}
		moves = append(moves, move)
	}
	return PlannedMoves{Moves: moves, InProgress: moving, live: m.Brokers.NodeIDs()}, resolver.Partial(failed)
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
func (c *Client) ReassignmentProgress(
	ctx context.Context, plan kadm.AlterPartitionAssignmentsReq,
) ([]MoveProgress, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	planned, err := c.moves(ctx, plan)
	moves, live := planned.Moves, planned.live
	var sizes kadm.DescribedAllLogDirs
	var measuring sync.WaitGroup
	measuring.Go(func() { sizes, _ = c.logDirsOfMoves(ctx, filter(moves, Move.Underway), live) })
	arrived := c.awaitArrivals(ctx, filter(moves, func(m Move) bool { return m.Heading == nil }), live)
	measuring.Wait()

	progress := make([]MoveProgress, len(moves))
	for i, m := range moves {
		progress[i] = MoveProgress{Move: m, Copied: -1, Total: -1}
		if arrived[resolver.PartitionItem(m.Topic, m.Partition)] {
			progress[i].From = m.To
		} else if m.Underway() {
			progress[i].Copied, progress[i].Total = m.measure(sizes)
		}
	}
	return progress, err
}

// awaitArrivals gives the brokers a moment to show the resting partitions where the
// plan wants them, since the controller ends a move before the brokers hear of it.
func (c *Client) awaitArrivals(ctx context.Context, resting []Move, live []int32) map[resolver.Item]bool {
	ctx, cancel := context.WithTimeout(ctx, readBackBudget)
	defer cancel()
	var items []resolver.Item
	targets := map[resolver.Item][]int32{}
	for _, m := range resting {
		item := resolver.PartitionItem(m.Topic, m.Partition)
		items = append(items, item)
		targets[item] = m.To
	}
	read := c.topicReadBack(func(item resolver.Item, t kadm.TopicDetail) bool {
		return slices.Equal(t.Partitions[item.Partition].Replicas, targets[item])
	})
	arrived := make(map[resolver.Item]bool)
	for _, poll := range pollBrokers(ctx, live, items, read) {
		for item, seen := range poll.seen {
			arrived[item] = arrived[item] || seen == written
		}
	}
	return arrived
}

// measure counts the bytes of the replicas being added. It gives -1 twice if a size is not known.
func (m Move) measure(sizes kadm.DescribedAllLogDirs) (copied, total int64) {
	source, found := sizes[m.Leader].LookupPartition(m.Topic, m.Partition)
	for _, broker := range m.Adding() {
		if !found || sizes[broker] == nil {
			return -1, -1
		}
		replica, _ := sizes[broker].LookupPartition(m.Topic, m.Partition)
		copied += min(replica.Size, source.Size)
		total += source.Size
	}
	return copied, total
}

// ListedMove is a reassignment in progress, with how far it has come.
type ListedMove struct {
	kadm.ListPartitionReassignmentsResponse
	// Copied and Total are as in [MoveProgress].
	Copied, Total int64
}

// ListMoves is [Client.ListPartitionReassignments], sorted and with the bytes that
// are copied. A topic or partition that is named and does not exist is a failure,
// so that a mistyped one does not look finished.
func (c *Client) ListMoves(ctx context.Context, s kadm.TopicsSet) ([]ListedMove, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	var moving kadm.ListPartitionReassignmentsResponses
	err := steps.Parallel(ctx,
		func(ctx context.Context) (err error) {
			moving, err = c.ListPartitionReassignments(ctx, s)
			return err
		},
		func(ctx context.Context) (err error) {
			if len(s) > 0 {
				_, err = c.fresh().ListPartitions(ctx, s)
			}
			return err
		})
	if len(moving) == 0 {
		return nil, err
	}

	m, _ := c.fresh().Metadata(ctx, slices.Collect(maps.Keys(moving))...) // Without it the sizes are not known.
	listed := moving.Sorted()
	moves := convertEach(listed, func(r *reassignment) Move {
		move := Move{Topic: r.Topic, Partition: r.Partition, Leader: -1, To: r.AddingReplicas}
		if p, found := m.Topics[r.Topic].Partitions[r.Partition]; found {
			move.Leader = p.Leader
		}
		return move
	})
	sizes, _ := c.logDirsOfMoves(ctx, moves, m.Brokers.NodeIDs())
	results := make([]ListedMove, len(listed))
	for i, r := range listed {
		copied, total := moves[i].measure(sizes)
		results[i] = ListedMove{r, copied, total}
	}
	return results, err
}

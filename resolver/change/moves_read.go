package change

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/human"
	"github.com/kroute/kroute/resolver/internal/steps"
)

// A purpose is why partitions are read.
type purpose int

const (
	planning  purpose = iota // to learn whether they can move
	following                // to learn how far they have come
)

// read compares want with the cluster, and returns a planned change for each
// partition that exists, sorted. One whose directory could not be read is Unread.
func (m *mover) read(ctx context.Context, want Reassignment, why purpose) ([]*MoveChange, error) {
	var staying kadm.TopicsSet
	unreadDirs := map[resolver.Item]int{}
	for _, d := range want.Dirs {
		unreadDirs[resolver.PartitionItem(d.Topic, d.Partition)]++
		if want.Targets[d.Topic][d.Partition] == nil {
			staying.Add(d.Topic, d.Partition)
		}
	}
	var moving, inPlace []*MoveChange
	var dirs []admin.DirMove
	err := steps.Parallel(ctx,
		func(ctx context.Context) (err error) {
			moving, err = m.readTargets(ctx, want, why)
			return err
		},
		func(ctx context.Context) (err error) {
			inPlace, err = m.readStaying(ctx, staying)
			return err
		},
		func(ctx context.Context) (err error) {
			dirs, err = m.admin.PlanDirMoves(ctx, want.Dirs)
			return err
		})

	changes := slices.Concat(moving, inPlace)
	slices.SortFunc(changes, func(a, b *MoveChange) int { return a.Item.Compare(b.Item) })
	byItem := movesByItem(changes)
	for _, d := range dirs {
		if c := byItem[resolver.PartitionItem(d.Topic, d.Partition)]; c != nil {
			c.Dirs = append(c.Dirs, d)
			unreadDirs[c.Item]--
			if c.Bytes >= 0 {
				c.Bytes += dirBytes(d)
			}
		}
	}
	for _, c := range changes {
		if unreadDirs[c.Item] > 0 {
			c.Stage = Unread
		}
	}
	return changes, err
}

// readWithBrokers is the first read of a plan. It also keeps the live brokers, for their
// racks, and whether the topics are throttled.
func (m *mover) readWithBrokers(ctx context.Context) (changes []*MoveChange, err error) {
	err = steps.Parallel(ctx,
		func(ctx context.Context) (err error) {
			changes, err = m.read(ctx, m.want, planning)
			return err
		},
		func(ctx context.Context) (err error) {
			m.live, err = m.admin.ListBrokers(ctx)
			return err
		},
		func(ctx context.Context) error {
			m.foundNoThrottle = m.findsNoThrottle(ctx)
			return nil
		})
	return changes, err
}

func newMoveChange(found admin.Move) *MoveChange {
	return &MoveChange{
		Entry: planned(resolver.PartitionItem(found.Topic, found.Partition)),
		Topic: found.Topic, Partition: found.Partition, Old: found.From, New: found.To,
		Bytes: found.Bytes, found: found,
	}
}

func movesByItem(changes []*MoveChange) map[resolver.Item]*MoveChange {
	byItem := make(map[resolver.Item]*MoveChange, len(changes))
	for _, c := range changes {
		byItem[c.Item] = c
	}
	return byItem
}

func (m *mover) readTargets(ctx context.Context, want Reassignment, why purpose) (changes []*MoveChange, err error) {
	if why == planning {
		found, err := m.admin.PlanMoves(ctx, want.Targets)
		for _, move := range found.Moves {
			changes = append(changes, newMoveChange(move))
		}
		if !want.Additional {
			err = resolver.Join(err, m.refuseOtherMoves(found.InProgress))
		}
		return changes, err
	}
	progress, err := m.admin.ReassignmentProgress(ctx, want.Targets)
	for _, p := range progress {
		if p.Total >= 0 {
			p.Bytes = p.Total - p.Copied
		} else if p.Heading == nil {
			p.Bytes = 0
		}
		changes = append(changes, newMoveChange(p.Move))
	}
	return changes, err
}

// readStaying reads the partitions of which only directories change.
func (m *mover) readStaying(ctx context.Context, set kadm.TopicsSet) (changes []*MoveChange, err error) {
	if len(set) == 0 {
		return nil, nil
	}
	partitions, err := m.admin.ListPartitions(ctx, set)
	for _, p := range partitions {
		c := newMoveChange(admin.Move{
			Topic: p.Topic, Partition: p.Partition, TopicID: p.TopicID, From: p.Replicas, To: p.Replicas,
		})
		c.dirsOnly = true
		changes = append(changes, c)
	}
	return changes, err
}

// wantOf returns the reassignment that consists of changes.
func wantOf(changes []*MoveChange) Reassignment {
	var want Reassignment
	for _, c := range changes {
		if !c.dirsOnly {
			want.Targets.Assign(c.Topic, c.Partition, c.New)
		}
		want.Dirs = append(want.Dirs, c.Dirs...)
	}
	return want
}

// ErrOtherMoves refuses a reassignment that is not Additional.
var ErrOtherMoves = resolver.Refusef(kerr.ReassignmentInProgress, "other reassignments are in progress")

func (m *mover) refuseOtherMoves(moving kadm.ListPartitionReassignmentsResponses) error {
	others := slices.DeleteFunc(moving.Sorted(), func(r kadm.ListPartitionReassignmentsResponse) bool {
		return sameBrokers(without(r.Replicas, r.RemovingReplicas), m.want.Targets[r.Topic][r.Partition])
	})
	if len(others) == 0 {
		return nil
	}
	return fmt.Errorf("%w (%s, such as %s/%d)",
		ErrOtherMoves, human.Count(len(others), "partition"), others[0].Topic, others[0].Partition)
}

// without returns the brokers that are not in drop.
func without(brokers, drop []int32) []int32 {
	return slices.DeleteFunc(slices.Clone(brokers), func(id int32) bool { return slices.Contains(drop, id) })
}

func sameBrokers(a, b []int32) bool { return len(a) == len(b) && len(without(a, b)) == 0 }

// judge marks the changes that are made already or cannot be, and finds the risks of the others.
func (m *mover) judge(ctx context.Context, changes []*MoveChange) {
	var replaced []*MoveChange
	for _, c := range changes {
		if c.Status != Planned {
			continue
		}
		if c.stage() == Moved {
			c.Status = Unchanged
		} else if err := c.obstacle(); err != nil {
			c.fail(err)
		} else if len(without(c.Old, c.New)) > 0 {
			replaced = append(replaced, c)
		}
	}

	racks := m.readRacks(ctx, replaced)
	shrinking := map[string]bool{}
	for _, c := range replaced {
		if len(c.New) < len(c.Old) {
			shrinking[c.Topic] = true
			c.riskf(LosesRedundancy, "%s → %d", human.Count(len(c.Old), "replica"), len(c.New))
		}
		if before, after := countRacks(c.Old, racks), countRacks(c.New, racks); after < before {
			c.riskf(LosesRedundancy, "%s → %d", human.Count(before, "rack"), after)
		}
	}
	if len(shrinking) == 0 {
		return
	}
	// A minimum that cannot be read hides no kind of risk, since these have lost replicas already.
	minimums, _ := m.admin.MinISR(ctx, slices.Collect(maps.Keys(shrinking))...)
	for _, c := range replaced {
		if least := minimums[c.Topic]; len(c.New) < min(least, len(c.Old)) {
			c.riskf(LosesRedundancy, "fewer replicas than min.insync.replicas, which is %d", least)
		}
	}
}

// obstacle finds what [admin.Client.PlanReassignment] leaves to the plan as a whole.
func (c *MoveChange) obstacle() error {
	if c.mustCancelFirst() {
		if err := refuseUncleanCancel(c.found); err != nil {
			return err
		}
	}
	for _, d := range c.Dirs {
		switch {
		case !slices.Contains(c.New, d.Broker):
			return resolver.Refusef(kerr.ReplicaNotAvailable, "broker %d holds no replica of it", d.Broker)
		case d.Cordoned && !d.Done() && d.Heading != d.To:
			return resolver.Refusef(kerr.InvalidReplicaAssignment, "%s is cordoned on broker %d", d.To, d.Broker)
		}
	}
	return nil
}

// mustCancelFirst reports whether the change gives a move in progress other brokers to go to. A KRaft
// controller would mix the two moves: it goes on waiting for a replica that is no longer wanted, takes one
// that is half copied for a whole one, or still drops one that is now to stay.
func (c *MoveChange) mustCancelFirst() bool { return c.found.Heading != nil && !c.found.Underway() }

// refuseUncleanCancel is for a move none of whose old replicas is in sync.
// Kafka refuses to cancel it or, if unclean elections are on, loses records.
func refuseUncleanCancel(move admin.Move) error {
	if len(move.ISR) == 0 {
		return resolver.Refusef(kerr.InvalidReplicaAssignment,
			"no replica is in sync, so going back could lose records; first start %s", brokersText(move.From))
	}
	if len(without(move.ISR, move.From)) < len(move.ISR) {
		return nil
	}
	return resolver.Refusef(kerr.InvalidReplicaAssignment,
		"only its new replicas are in sync, so going back would lose records; first let %s catch up",
		brokersText(move.From))
}

// readRacks returns the rack of each broker that is known to have one.
func (m *mover) readRacks(ctx context.Context, changes []*MoveChange) map[int32]string {
	racks := map[int32]string{}
	for _, b := range m.live {
		if b.Rack != nil {
			racks[b.NodeID] = *b.Rack
		}
	}
	ids := m.live.NodeIDs()
	onABrokerThatIsDown := func(c *MoveChange) bool { return len(without(c.Old, ids)) > 0 }
	if len(racks) > 0 && slices.ContainsFunc(changes, onABrokerThatIsDown) {
		ctx, cancel := steps.Share(ctx, 0.25)
		defer cancel()
		cluster, _ := m.admin.DescribeCluster(ctx) // Only from Kafka 4.0 does it know the brokers that are down.
		for _, b := range cluster.Brokers {
			racks[b.ID] = b.Rack
		}
	}
	return racks
}

// countRacks takes the brokers with no known rack to share one.
func countRacks(brokers []int32, racks map[int32]string) int {
	distinct := map[string]bool{}
	for _, id := range brokers {
		distinct[racks[id]] = true
	}
	return len(distinct)
}

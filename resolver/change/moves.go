package change

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// Reassignment says where replicas should be, and how to get them there.
type Reassignment struct {
	// Targets has the brokers of each partition, the preferred leader first.
	Targets kadm.AlterPartitionAssignmentsReq
	// Dirs has the log directories that replicas should be in. A partition that is
	// not in Targets keeps its brokers.
	Dirs []admin.DirMove
	// Throttle limits each broker's traffic for the moves, and DirThrottle its
	// copying between directories, in bytes a second. 0 sets no limit.
	Throttle, DirThrottle int64
	// MaxMoves, if above 0, is how many partitions move at a time. Apply starts the
	// first of them, and [Moves.Poll] the others as those end.
	MaxMoves int
	// Additional lets the moves start while other reassignments are in progress.
	Additional bool
	// Store keeps the record of the throttle.
	Store Store
}

// Stage says where a partition was when it was last looked at.
type Stage string

// The stages. A change that was not written has none.
const (
	Queued  Stage = "queued" // it waits for its place among MaxMoves
	Moving  Stage = "moving"
	Moved   Stage = "moved"
	Differs Stage = "differs" // it is neither where it should be nor on its way
	Unread  Stage = "unknown" // it could not be looked at
)

// MoveChange is the brokers and log directories of one partition. The status Done
// means that the move was accepted. Stage says how far the copying has come.
type MoveChange struct {
	Entry
	Topic     string
	Partition int32
	// Old leaves out the replicas that a move in progress is adding.
	Old, New []int32
	Dirs     []admin.DirMove
	// Bytes is what had to be copied when the plan was made, or -1 if that is not known.
	Bytes int64
	Stage Stage
	// Throttled is set once a throttle holds the move back, which must later be released.
	Throttled bool
	// ThrottleLeft is what is still set after an undo, which releases the throttle by itself. It is
	// the same in all of the undo's moves.
	ThrottleLeft []admin.ThrottleLeft

	// found is the partition as it was last read. Its To is New.
	found admin.Move
	// dirsOnly is set if the partition's brokers are no part of the change.
	dirsOnly bool
	// doubted is set if the last poll found the partition astray.
	doubted bool
}

// Summary implements [Change].
func (c *MoveChange) Summary() Summary {
	from, to := []string{brokersText(c.before())}, []string{brokersText(c.New)}
	for _, d := range c.Dirs {
		if before := dirBefore(d); before != "" {
			from = append(from, fmt.Sprintf("%d in %s", d.Broker, before))
		}
		to = append(to, fmt.Sprintf("%d in %s", d.Broker, d.To))
	}
	return Summary{What: c.Item.String(), Old: strings.Join(from, "; "), New: strings.Join(to, "; ")}
}

// before is where the partition would come to rest without the change.
func (c *MoveChange) before() []int32 {
	if heading := c.Replaces(); heading != nil {
		return heading
	}
	return c.Old
}

func dirBefore(d admin.DirMove) string {
	if d.Heading != d.To {
		return cmp.Or(d.Heading, d.From)
	}
	return d.From
}

// Begun reports whether the partition was already on its way when it was last read.
func (c *MoveChange) Begun() bool { return c.stage() == Moving }

// Replaces returns where a move in progress is heading that the change would cancel, or nil.
func (c *MoveChange) Replaces() []int32 {
	if c.mustCancelFirst() {
		return c.found.Heading
	}
	return nil
}

// Holdup says what the move would wait for that no copying brings about, or is "".
func (c *MoveChange) Holdup() string {
	behind := without(without(c.New, c.found.Adding()), c.found.ISR)
	switch {
	case c.found.Leader < 0 && len(c.found.Adding()) > 0:
		return "it has no leader, so nothing is copied until it has one"
	case len(c.New) < len(c.Old) && len(behind) > 0:
		return "it is not in sync on " + brokersText(behind) + ", and Kafka may wait for that before it drops a replica"
	}
	return ""
}

// stage compares the partition as it was found with where it should be.
func (c *MoveChange) stage() Stage {
	arrived := c.found.Done()
	onCourse := arrived || c.found.Underway()
	for _, d := range c.Dirs {
		arrived = arrived && d.Done()
		onCourse = onCourse && (c.found.Underway() || d.Done() || d.Heading == d.To)
	}
	switch {
	case arrived:
		return Moved
	case onCourse:
		return Moving
	}
	return Differs
}

// Moves is a plan that moves replicas. The copying goes on after Apply: follow it
// with [Moves.Poll], and then call [Moves.ReleaseThrottle].
type Moves struct {
	*Plan[*MoveChange]
	*mover
}

// A mover writes and follows the changes of one plan.
type mover struct {
	admin *admin.Client
	want  Reassignment
	// verifying is set if nothing was written, and the cluster is only compared with want.
	verifying bool
	// undoing is set for an undo, which has no caller to release its throttle.
	undoing  bool
	live     kadm.BrokerDetails
	throttle admin.Throttle
	// leftEarlier is what a release before the write has left. The record no longer knows its standing rates.
	leftEarlier []admin.ThrottleLeft
	// foundNoThrottle is set if the plan saw that none of its topics lists a throttled replica.
	foundNoThrottle bool
	// mostBytes is the most that any poll found left. A move that ends leaves the count.
	mostBytes int64
}

func newMover(client *admin.Client, want Reassignment) *mover {
	return &mover{admin: fresh(client), want: want}
}

// Reassign plans a reassignment. Nothing moves unless all of it can. A partition
// that is already on its way is planned again, which is how a throttle is changed
// and how a run that was cut short carries on.
func Reassign(ctx context.Context, client *admin.Client, want Reassignment) (*Moves, error) {
	if err := want.check(); err != nil {
		return nil, err
	}
	ctx, cancel := client.Resolver().WithDeadline(ctx)
	defer cancel()
	m := newMover(client, want)
	changes, err := m.readWithBrokers(ctx)
	if err != nil {
		return nil, err
	}
	m.judge(ctx, changes)
	plan, err := newPlan(ctx, client, m.operation(), changes)
	if plan == nil {
		return nil, err
	}
	return &Moves{plan, m}, err
}

func (r Reassignment) check() error {
	if r.Throttle < 0 || r.DirThrottle < 0 || r.MaxMoves < 0 {
		return resolver.Invalidf("a throttle and the number of moves at a time cannot be negative")
	}
	for topic, partitions := range r.Targets {
		for partition, replicas := range partitions {
			distinct := slices.Compact(slices.Sorted(slices.Values(replicas)))
			if len(replicas) == 0 || len(distinct) < len(replicas) {
				item := resolver.PartitionItem(topic, partition)
				return item.Failed(resolver.Invalidf("it needs at least one broker, and none twice"))
			}
		}
	}
	return nil
}

// LogDirs plans to move the replicas that a broker has of set to one of its
// directories. A topic without partitions stands for those that the broker holds.
func LogDirs(ctx context.Context, client *admin.Client, broker int32, dir string, set kadm.TopicsSet) (*Moves, error) {
	if len(set) == 0 {
		return nil, resolver.Invalidf("no topic is named")
	}
	ctx, cancel := client.Resolver().WithDeadline(ctx)
	defer cancel()
	partitions, err := fresh(client).ListPartitions(ctx, set)
	if err != nil {
		return nil, err
	}
	var want Reassignment
	for _, p := range partitions {
		if slices.Contains(p.Replicas, broker) || set.Lookup(p.Topic, p.Partition) {
			move := admin.DirMove{Broker: broker, Topic: p.Topic, Partition: p.Partition, To: dir}
			want.Dirs = append(want.Dirs, move)
		}
	}
	if len(want.Dirs) == 0 {
		return nil, resolver.Refusef(kerr.ReplicaNotAvailable, "broker %d holds no replica of those topics", broker)
	}
	return Reassign(ctx, client, want)
}

// Estimate returns the bytes that the planned moves must copy, and the least time
// that their throttles allow for that. Either is -1 if it is not known.
func (m *Moves) Estimate() (bytes int64, least time.Duration) {
	sent, fetched, copied := map[int32]int64{}, map[int32]int64{}, map[int32]int64{}
	for _, c := range m.Changes {
		if c.Status != Planned {
			continue
		}
		if c.Bytes < 0 {
			return -1, -1
		}
		bytes += c.Bytes
		sent[c.found.Leader] += c.found.Bytes
		for _, broker := range c.found.Adding() {
			fetched[broker] += c.found.Bytes / int64(len(c.found.Adding()))
		}
		for _, d := range c.Dirs {
			copied[d.Broker] += dirBytes(d)
		}
	}

	// Each broker has the whole rate to itself, so the busiest one sets the time.
	least = -1
	busiest := func(loads map[int32]int64, rate int64) {
		for _, load := range loads {
			if rate > 0 && load > 0 {
				const longest = 100 * 365 * 24 * time.Hour
				seconds := min(float64(load)/float64(rate), longest.Seconds())
				least = max(least, time.Duration(seconds*float64(time.Second)))
			}
		}
	}
	busiest(sent, m.want.Throttle)
	busiest(fetched, m.want.Throttle)
	busiest(copied, m.want.DirThrottle)
	return bytes, least
}

// dirBytes is what is left to copy between two directories.
func dirBytes(d admin.DirMove) int64 {
	switch {
	case d.From == d.To:
		return 0
	case d.Heading == d.To:
		return max(0, d.Size-d.Copied)
	}
	return d.Size
}

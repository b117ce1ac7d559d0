package chaos

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
)

// A move is one machine's throttled reassignment of a topic of its own.
type move struct {
	*machine
	topic    string
	want     change.Reassignment
	from, to facts
	// pending is set while the machine has reason to release the throttle again.
	pending bool
	// said is what its releases left, and why. Without an answer, the last one excuses any throttle.
	said       []admin.ThrottleLeft
	unanswered bool
	// blind is set if the user may not read the other machine's topic, and so cannot trace its rates.
	blind bool
}

func movedTopic(machine int) string { return fmt.Sprint("moved-", machine) }

// setStandingRate may give one broker a rate that must outlast the moves.
func (o *office) setStandingRate(rng *rand.Rand) facts {
	if rng.IntN(2) == 0 {
		return nil
	}
	broker, rate := 1+rng.Int32N(brokers), "7777"
	standing := facts{}
	for _, side := range []string{"follower", "leader"}[:1+rng.IntN(2)] {
		edit := kadm.AlterConfig{Name: side + ".replication.throttled.rate", Value: &rate}
		_, err := o.referee.AlterBrokerConfigs(o.Context(), []kadm.AlterConfig{edit}, broker)
		o.must(err)
		standing[configFact(fmt.Sprint(broker), edit.Name)] = rate
	}
	return standing
}

// newMove fills a topic so that moving a replica of each partition takes a few seconds.
func (o *office) newMove(m *machine, number int, rng *rand.Rand) *move {
	mv := &move{machine: m, topic: movedTopic(number), from: facts{}, to: facts{}}
	mv.want = change.Reassignment{Throttle: int64(1000 + 100*number*rng.IntN(2)), Additional: true, Store: m.store}
	o.must(o.lab.CreateTopic(mv.topic, 2, 2, nil))
	for _, p := range o.history.now().topic(mv.topic).Partitions {
		for range 2 + rng.IntN(4) {
			record := brokerlab.Record{Partition: p.Partition, Value: make([]byte, 900)}
			o.must(o.lab.Produce(o.Context(), mv.topic, record))
		}
		target := []int32{p.Replicas[rng.IntN(2)], without([]int32{1, 2, 3, 4}, p.Replicas...)[rng.IntN(2)]}
		mv.want.Targets.Assign(mv.topic, p.Partition, target)
		mv.from[replicasFact(mv.topic, p.Partition)] = brokerSet(p.Replicas)
		mv.to[replicasFact(mv.topic, p.Partition)] = brokerSet(target)
	}
	return mv
}

// The ways in which a move goes on once it has begun.
const (
	awaited = iota
	awaitedOneByOne
	verifiedElsewhere
	cancelled
	undone
	endings
)

type movePlanner func(context.Context, *admin.Client, change.Reassignment) (*change.Moves, error)

// operation keeps the plan in moves, since following it takes more than any other plan offers.
func (mv *move) operation(name string, want facts, planner movePlanner, moves **change.Moves) operation {
	planMoves := func(ctx context.Context, c *admin.Client) (*plan, error) {
		var err error
		if *moves, err = planner(ctx, c, mv.want); *moves == nil {
			return nil, err
		}
		return anyPlan((*moves).Plan, err)
	}
	return operation{name: name + mv.topic, want: want, plan: planMoves}
}

func (o *office) runMove(mv *move, rng *rand.Rand) {
	ending := rng.IntN(endings)
	if ending == awaitedOneByOne {
		mv.want.MaxMoves = 1
	}
	var moves *change.Moves
	op := mv.operation("the move of ", mv.to, change.Reassign, &moves)
	p := o.plan(mv.machine, op)
	if p == nil {
		return
	}
	idle(rng, time.Second)
	mv.pending = true
	last := o.apply(mv.machine, op, p)
	if rng.IntN(3) == 0 || last.err != nil {
		o.release(mv, moves) // If that is too early, it must do no harm.
	}
	if ending <= awaitedOneByOne && last.err == nil {
		last = o.follow(mv, moves)
		o.release(mv, moves)
	}
	undo := o.report(mv.machine, op, p, last)

	idle(rng, 4*time.Second)
	switch ending {
	case verifiedElsewhere:
		elsewhere := *mv
		elsewhere.want.Store = change.Store{Dir: o.TempDir()}
		o.verify(&elsewhere)
	case cancelled:
		// Where a cancel leaves a partition depends on how far it has come, so nothing is wanted of it.
		cancel := mv.operation("the cancel of ", nil, change.CancelReassignment, &moves)
		if o.write(mv.machine, cancel, func() {}) != nil {
			o.release(mv, moves)
		}
	case undone:
		for fact := range undo.want {
			undo.want[fact] = mv.from[fact]
		}
		o.write(mv.machine, undo, func() { idle(rng, time.Second) })
		mv.pending = true
	}
}

// follow polls until the moves have ended, and returns the last poll.
func (o *office) follow(mv *move, moves *change.Moves) (poll *call) {
	for progress := (change.Progress{}); !progress.Ended && (poll == nil || poll.err == nil); {
		time.Sleep(time.Second)
		poll = o.call(mv.machine, "poll "+mv.topic, func(ctx context.Context) (err error) {
			progress, err = moves.Poll(ctx)
			return err
		})
		for _, c := range moves.Changes {
			p := o.history.now().topic(c.Topic).Partitions[c.Partition]
			if c.Stage == change.Moved && !slices.Equal(p.Replicas, c.New) {
				poll.fault(untrue, "%v is said to have moved to %v, and is on %v", c.Item, c.New, p.Replicas)
			}
		}
	}
	return poll
}

func (o *office) verify(mv *move) {
	var moves *change.Moves
	o.call(mv.machine, "verify "+mv.topic, func(ctx context.Context) (err error) {
		moves, err = change.VerifyReassignment(ctx, mv.client, mv.want)
		return err
	})
	mv.unanswered = moves == nil
	if moves != nil && o.follow(mv, moves).err == nil {
		o.release(mv, moves)
	}
}

func (o *office) release(mv *move, moves *change.Moves) {
	o.call(mv.machine, "release "+mv.topic, func(ctx context.Context) error {
		outcome, err := moves.ReleaseThrottle(ctx)
		o.trace("%+v", outcome)
		mv.said = append(mv.said, outcome.Left...)
		mv.pending = outcome.Pending || err != nil
		mv.unanswered = outcome.Unchecked || err != nil
		return err
	})
}

// tidyUp does what a machine was told to do later, once the storm is over and all moves have ended.
func (o *office) tidyUp(mv *move) {
	if mv.pending {
		o.verify(mv)
	}
}

// throttleOf returns the parts of the throttle that slow a partition's move. It is whole if each new
// replica is held back.
func throttleOf(m moment, topic string, p brokerlab.PartitionState) (parts []string, whole bool) {
	whole = true
	for _, broker := range p.Replicas {
		side := "leader"
		if slices.Contains(p.Adding, broker) {
			side = "follower"
		}
		entries := strings.Split(m.topic(topic).Configs[side+".replication.throttled.replicas"], ",")
		listed := slices.Contains(entries, fmt.Sprintf("%d:%d", p.Partition, broker))
		if listed && m.BrokerConfigs[broker][side+".replication.throttled.rate"] != "" {
			parts = append(parts, fmt.Sprint(side, " ", broker))
		} else if side == "follower" {
			whole = false
		}
	}
	return parts, whole
}

// judgeRunningMoves checks that each move begins under its throttle, and keeps all of it to the end.
func (o *office) judgeRunningMoves(moves []*move, cluster *call) {
	for i, mv := range moves {
		for number := range 2 {
			var adding []int32
			var began []string
			excused := false
			for _, m := range o.history.since(cluster.start) {
				p := m.topic(mv.topic).Partitions[number]
				parts, whole := throttleOf(m, mv.topic, p)
				if !slices.Equal(p.Adding, adding) {
					adding, began, excused = p.Adding, parts, mv.racedAt(m.at, moves[1-i])
				}
				lost := slices.ContainsFunc(began, func(part string) bool { return !slices.Contains(parts, part) })
				if len(adding) > 0 && !excused && (lost || !whole) {
					cluster.fault(unthrottled, "at %s %s/%d has %q, and began with %q",
						m.at.Format(traceTime), mv.topic, number, parts, began)
					break
				}
			}
		}
	}
}

// racedAt reports whether a move that began at a time may have met a release, which Kafka offers no lock
// against. That is so if another machine's release overlaps the call that began it, or if no call did.
func (mv *move) racedAt(began time.Time, other *move) bool {
	own := slices.IndexFunc(mv.calls, func(c *call) bool {
		return !c.start.After(began) && !c.end.Before(began) && mayWriteThrottles(c)
	})
	return own < 0 || slices.ContainsFunc(other.calls, func(c *call) bool {
		end := c.end
		if errors.Is(c.err, resolver.ErrOutcomeUnknown) {
			end = end.Add(longestOutage) // A frozen broker may still hold its write.
		}
		return mayWriteThrottles(c) && !c.start.After(mv.calls[own].end) && !end.Before(mv.calls[own].start)
	})
}

func mayWriteThrottles(c *call) bool {
	verb, _, _ := strings.Cut(c.name, " ")
	return strings.Contains(c.name, "moved-") && verb != "plan" && verb != "verify"
}

// judgeThrottlesLeft checks that the throttles end as they began, but for what a release has named.
// To call one in use does not count, since that move has ended, and nor does a false "standing".
func judgeThrottlesLeft(moves []*move, standing, after facts, cluster *call) {
	differing := facts{}
	maps.Copy(differing, standing)
	maps.Copy(differing, after)
	maps.DeleteFunc(differing, func(fact, _ string) bool { return !isThrottle(fact) || after[fact] == standing[fact] })
	for i, mv := range moves {
		if mv.unanswered {
			return
		}
		// A write that failed halfway can leave a rate with no list, which looks like a standing one.
		misled := mv.blind || slices.ContainsFunc(moves[1-i].calls, func(c *call) bool {
			return mayWriteThrottles(c) && c.err != nil
		})
		for _, left := range mv.said {
			if left.Reason != admin.ThrottleInUse && (left.Reason != admin.ThrottleStanding || misled) {
				delete(differing, configFact(left.Item.Name, left.Key))
			}
		}
	}
	for fact := range differing {
		if standing[fact] != "" && moves[1].blind {
			continue // It was restored without a sight of the other move, whose release then took it.
		}
		cluster.fault(throttleLeft, "%s ends as %q, and began as %q", fact, after[fact], standing[fact])
	}
}

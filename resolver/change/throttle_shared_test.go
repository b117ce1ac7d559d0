package change_test

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/lockedfile"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labtest"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
)

// twoMoves has two machines want a partition each moved from broker 1, which has a standing rate, to broker 2.
func (r *moveRig) twoMoves() (first, second change.Reassignment) {
	r.place("a", on(1))
	r.place("b", on(1))
	r.configure(kadm.ConfigResourceBroker, "1", leaderRate, "777")
	r.must(r.lab.PauseReplication(2))
	return moveOf(r.here, 100, "a", on(2)), moveOf(r.there, 200, "b", on(2))
}

// onTwoMoves starts both of [moveRig.twoMoves].
func onTwoMoves(t *testing.T, test func(r *moveRig, first, second change.Reassignment)) {
	onMoveRig(t, brokerlab.Config{}, func(r *moveRig) {
		first, second := r.twoMoves()
		r.start(first)
		r.start(second)
		test(r, first, second)
	})
}

func TestCancellingTheLaterMoveGivesTheEarlierItsRateBack(t *testing.T) {
	onTwoMoves(t, func(r *moveRig, first, second change.Reassignment) {
		wantSame(r.cluster, true, r.cancel(second).Pending)
		r.wantThrottles("1 follower=100 leader=100", "2 follower=100 leader=100", "a follower=0:2 leader=0:1")
		r.cancel(first)
		r.wantThrottles("1 leader=777")
		wantSame(r.cluster, false, r.cancel(second).Pending)
		r.wantThrottles("1 leader=777")
	})
}

// A machine that starts at the same moment as another sees its lists, and still the standing rate.
func TestAStandingRateThatWasTakenForAnotherMovesIsNotRemoved(t *testing.T) {
	onMoveRig(t, brokerlab.Config{}, func(r *moveRig) {
		first, _ := r.twoMoves()
		r.start(first)
		mistaken := admin.ThrottledRate{Broker: 1, Key: leaderRate, Value: "100", Shared: "777"}
		release, err := r.client.PlanThrottleRelease(r.ctx, admin.Throttle{Rates: []admin.ThrottledRate{mistaken}}, nil)
		r.must(err)
		r.must(r.client.EditThrottles(r.ctx, release.Edits))

		r.cancel(first)
		r.must(r.client.RemoveThrottle(r.ctx, release.Rest))
		r.wantThrottles("1 leader=777")
	})
}

func TestCancellingTheEarlierMoveLeavesTheLaterThrottled(t *testing.T) {
	onTwoMoves(t, func(r *moveRig, first, second change.Reassignment) {
		wantSame(r.cluster, true, r.cancel(first).Pending)
		r.wantThrottles("1 follower=200 leader=200", "2 follower=200 leader=200", "b follower=0:2 leader=0:1")
		r.cancel(second)
		r.wantThrottles()
		wantSame(r.cluster, false, r.cancel(first).Pending)
		r.wantThrottles("1 leader=777")
	})
}

func TestTheRateOfAMoveThatHasEndedIsNoStandingOne(t *testing.T) {
	onMoveRig(t, brokerlab.Config{}, func(r *moveRig) {
		r.place("a", on(1))
		r.place("b", on(1))
		first, second := moveOf(r.here, 5e6, "a", on(2)), moveOf(r.there, 6e6, "b", on(2))
		r.must(r.follow(r.start(first)))
		r.must(r.lab.PauseReplication(2))
		r.start(second)
		r.finish(first)
		r.cancel(second)
		r.wantThrottles()
	})
}

func TestAMoveThatBeginsBetweenAnotherMachinesReadsKeepsTheStandingRate(t *testing.T) {
	onMoveRig(t, brokerlab.Config{}, func(r *moveRig) {
		first, second := r.twoMoves()
		slow, err := admin.Open(resolver.Config{Seeds: r.lab.Addrs(), Dial: r.lab.Dial, ClientID: "slow"})
		r.must(err)
		defer slow.Close()
		moves, err := change.Reassign(r.ctx, slow, second)
		r.must(err)

		// After its second look, the slow machine reads the rates at 400 ms and the moves at 800 ms.
		r.lab.Inject(brokerlab.Fault{
			ClientID: "slow", Keys: []kmsg.Key{kmsg.ListPartitionReassignments}, Delay: 400 * time.Millisecond,
		})
		applied := make(chan error)
		go func() { applied <- moves.Apply(r.ctx) }()
		time.Sleep(500 * time.Millisecond)
		r.start(first)
		r.must(<-applied)

		r.cancel(second)
		r.wantThrottles("1 follower=100 leader=100", "2 follower=100 leader=100", "a follower=0:2 leader=0:1")
		r.cancel(first)
		r.cancel(second)
		r.wantThrottles("1 leader=777")
	})
}

// This runs in real time, since waiting for a file lock would stop a bubble's clock.
func TestMovesThatShareAStoreStartAtOnce(t *testing.T) {
	r := startMoveRig(t, brokerlab.Config{})
	r.configure(kadm.ConfigResourceBroker, "1", leaderRate, "777")
	var wants []change.Reassignment
	var plans []*change.Moves
	for i := range 4 {
		r.place(fmt.Sprint("t", i), on(1))
		wants = append(wants, moveOf(r.here, int64(100+i), fmt.Sprint("t", i), on(2)))
		plans = append(plans, r.plan(wants[i]))
	}
	r.must(r.lab.PauseReplication(2))
	var running sync.WaitGroup
	for _, plan := range plans {
		running.Go(func() {
			if err := plan.Apply(r.ctx); err != nil {
				t.Error(err)
			}
		})
	}
	running.Wait()
	for i, want := range wants {
		wantSame(r.cluster, i < len(wants)-1, r.cancel(want).Pending)
	}
	r.wantThrottles("1 leader=777")
}

func TestALockedRecordMovesNothing(t *testing.T) {
	r := startMoveRig(t, brokerlab.Config{})
	r.place("t", on(1))
	moves := r.plan(moveOf(r.here, 100, "t", on(2)))
	unlock, err := lockedfile.MutexAt(filepath.Join(r.here.Dir, "throttle-"+moves.ClusterID+".json.lock")).Lock()
	r.must(err)
	defer unlock()
	ctx, cancel := context.WithTimeout(r.ctx, time.Second)
	defer cancel()
	r.refuses(moves.Apply(ctx), context.DeadlineExceeded, "nothing was")
	wantStatuses(r.cluster, moves.Plan, "failed")
	r.wantReplicas("t", on(1))
	r.wantThrottles()
}

func TestTheRateOfAMoveAndItsReverseIsNoStandingOne(t *testing.T) {
	onMoveRig(t, brokerlab.Config{}, func(r *moveRig) {
		r.place("a", on(1))
		r.place("b", on(1))
		back, other := moveOf(r.here, 5e6, "a", on(1)), moveOf(r.there, 6e6, "b", on(2))
		r.must(r.follow(r.start(moveOf(r.here, 5e6, "a", on(2)))))
		r.must(r.follow(r.start(back)))
		r.start(other)
		r.finish(back)
		r.finish(other)
		r.wantThrottles()
	})
}

// TestAStandingRateOutlastsAReleaseAtAnyMomentOfAStart has one machine end its move while the other, whose
// round trips take 100 ms, starts one.
func TestAStandingRateOutlastsAReleaseAtAnyMomentOfAStart(t *testing.T) {
	for moment := 50 * time.Millisecond; moment < 2*time.Second; moment += 100 * time.Millisecond {
		onMoveRig(t, brokerlab.Config{}, func(r *moveRig) {
			first, second := r.twoMoves()
			r.start(first)
			far, err := admin.Open(
				resolver.Config{Seeds: r.lab.Addrs(), Dial: labtest.DialFar(r.lab, 100*time.Millisecond)})
			r.must(err)
			defer far.Close()
			moves, err := change.Reassign(r.ctx, far, second)
			r.must(err)

			applied := make(chan error)
			go func() { applied <- moves.Apply(r.ctx) }()
			time.Sleep(moment)
			pending := r.cancel(first).Pending
			r.must(<-applied)
			r.cancel(second)
			if pending {
				r.cancel(first)
			}
			r.Logf("the release came after %v", moment)
			r.wantThrottles("1 leader=777")
		})
	}
}

func TestARateGoesBackToAMoveThatHasOnlyItsEntriesYet(t *testing.T) {
	onMoveRig(t, brokerlab.Config{}, func(r *moveRig) {
		r.place("a", on(1))
		r.place("b", on(1))
		r.configure(kadm.ConfigResourceBroker, "1", leaderRate, "777")
		r.configure(kadm.ConfigResourceTopic, "a", leaderList, "0:1")
		r.configure(kadm.ConfigResourceTopic, "a", followerList, "0:2")
		second := moveOf(r.there, 6e6, "b", on(2))
		r.start(second)
		r.finish(second)
		r.wantThrottles("1 leader=777", "a follower=0:2 leader=0:1")
	})
}

package change_test

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
)

func TestTheRisksOfAMove(t *testing.T) {
	onMoveRig(t, brokerlab.Config{Racks: []string{"a", "b", "c", "a"}}, func(r *moveRig) {
		r.place("t", on(1, 2, 3), on(1, 2, 3), on(1, 2, 3), on(1, 2, 4), on(1, 2, 3))
		r.configure(kadm.ConfigResourceTopic, "t", "min.insync.replicas", "2")
		moves := r.plan(moveOf(r.here, 0, "t", on(4, 2, 3), on(1, 2, 4), on(1), on(1, 2), on(1, 2, 3, 4)))
		var got []string
		for _, c := range moves.Changes {
			var messages []string
			for _, risk := range c.Risks {
				messages = append(messages, risk.Message)
			}
			got = append(got, strings.Join(messages, "; "))
		}
		wantSame(r.cluster, []string{
			"", "3 racks → 2", "3 replicas → 1; 3 racks → 1; fewer replicas than min.insync.replicas, which is 2",
			"3 replicas → 2", "",
		}, got)
		r.refuses(moves.Apply(r.ctx), change.ErrRiskNotAccepted, "loses-redundancy")

		_, err := change.Reassign(r.ctx, r.client, moveOf(r.here, 0, "t", nil))
		r.refuses(err, resolver.ErrInvalidArgument, "at least one broker")
	})
}

func TestAMoveLooksAgain(t *testing.T) {
	for cause, meanwhile := range map[string]func(r *moveRig){
		"it is now on broker 3": func(r *moveRig) { r.must(r.follow(r.start(moveOf(r.there, 0, "t", on(3))))) },
		"moving to broker 4": func(r *moveRig) {
			r.must(r.lab.PauseReplication(4))
			r.start(moveOf(r.there, 0, "t", on(4)))
		},
		"made again": func(r *moveRig) {
			_, err := r.client.DeleteTopic(r.ctx, "t")
			r.must(err)
			r.place("t", on(1), on(1))
		},
	} {
		onMoveRig(t, brokerlab.Config{}, func(r *moveRig) {
			r.place("t", on(1), on(1))
			moves := r.plan(moveOf(r.here, 100, "t", on(2), on(2)))
			meanwhile(r)
			r.refuses(moves.Apply(r.ctx), admin.ErrStalePlan, cause)
			wantStatuses(r.cluster, moves.Plan, "failed failed")
			r.wantThrottles()
		})
	}
}

// undo plans and applies an undo as it comes back from its file.
func (r *moveRig) undo(undo *change.Undo) (*change.Plan[change.Change], error) {
	r.Helper()
	time.Sleep(time.Second) // Files sort by the time in their names.
	_, err := r.here.Save(undo)
	r.must(err)
	undo, _, err = r.here.NewestUndo(r.ctx, r.client)
	r.must(err)
	plan, err := undo.Plan(r.ctx, r.client)
	if plan != nil {
		applyAll(plan, nil)(r.cluster)
	}
	return plan, err
}

func TestUndoOfAMoveThatIsRunning(t *testing.T) {
	onMoveRig(t, brokerlab.Config{KRaft: true}, func(r *moveRig) {
		r.place("t", on(1, 2))
		r.must(r.lab.PauseReplication(3))
		back, err := r.undo(r.start(moveOf(r.here, 100, "t", on(2, 3))).Undo())
		r.must(err)
		r.wantReplicas("t", on(1, 2))
		r.wantThrottles()

		_, err = r.undo(back.Undo())
		r.must(err)
		r.wantReplicas("t", on(2, 3, 1))
		r.wantThrottles("1 follower=100 leader=100", "2 follower=100 leader=100", "3 follower=100 leader=100",
			"t follower=0:3 leader=0:1,0:2")
	})
}

func TestUndoOfAMoveThatHasEnded(t *testing.T) {
	onMoveRig(t, brokerlab.Config{}, func(r *moveRig) {
		r.place("t", on(1), on(1))
		moves := r.start(moveOf(r.here, 5e6, "t", on(2), on(2)))
		r.must(r.follow(moves))
		r.release(moves)
		r.must(r.follow(r.start(moveOf(r.there, 0, "t", on(2), on(4)))))

		r.must(r.lab.PauseReplication(1))
		back, err := r.undo(moves.Undo())
		r.refuses(err, admin.ErrStalePlan, "it is now on broker 4")
		wantStatuses(r.cluster, back, "done failed")
		r.wantThrottles(
			"1 follower=5000000 leader=5000000", "2 follower=5000000 leader=5000000", "t follower=0:1 leader=0:2")
		r.must(r.lab.ResumeReplication(1))
		r.finish(moveOf(r.here, 0, "t", on(1), on(4)))
		r.wantThrottles()
	})
}

func TestUndoOfADirectoryMove(t *testing.T) {
	onMoveRig(t, twoDirs(), func(r *moveRig) {
		r.place("t", on(1))
		set := kadm.TopicsSet{"t": nil}
		moves, err := change.LogDirs(r.ctx, r.client, 1, "/b", set)
		r.must(err)
		applyAll(moves.Plan, nil)(r.cluster)
		r.must(r.follow(moves))
		wantSame(r.cluster, change.Moved, moves.Changes[0].Stage)

		_, err = r.undo(moves.Undo())
		r.must(err)
		time.Sleep(time.Minute)
		again, err := change.LogDirs(r.ctx, r.client, 1, "/a", set)
		r.must(err)
		wantStatuses(r.cluster, again.Plan, "unchanged")
	})
}

func (r *moveRig) wantMoving(want int) {
	r.Helper()
	moving, err := r.client.ListMoves(r.ctx, nil)
	r.must(err)
	wantSame(r.cluster, want, len(moving))
}

func TestBatchesCarryOnFromAnotherMachine(t *testing.T) {
	onMoveRig(t, brokerlab.Config{}, func(r *moveRig) {
		r.place("t", on(1), on(1), on(1), on(1), on(1))
		want := moveOf(r.here, 5e6, "t", on(2), on(3), on(3), on(3), on(4))
		want.MaxMoves, want.Additional = 2, false
		r.must(r.lab.PauseReplication(3))
		first := r.start(want)
		for range 5 {
			time.Sleep(time.Second)
			_, err := first.Poll(r.ctx)
			r.must(err)
			r.wantMoving(2)
		}
		r.wantReplicas("t", on(2), on(3, 1), on(3, 1), on(1), on(1))

		want.Store = r.there
		second := r.start(want)
		wantStatuses(r.cluster, second.Plan, "unchanged done done done done")
		r.wantMoving(2)
		r.must(r.lab.ResumeReplication(3))
		r.must(r.follow(second))
		r.release(second)
		r.wantReplicas("t", on(2), on(3), on(3), on(3), on(4))
		r.wantThrottles()
	})
}

func TestACancelStopsTheBatches(t *testing.T) {
	onMoveRig(t, brokerlab.Config{}, func(r *moveRig) {
		r.place("t", on(1), on(1))
		want := moveOf(r.here, 0, "t", on(2), on(3))
		want.MaxMoves = 1
		r.must(r.lab.PauseReplication(2))
		moves := r.start(want)
		r.cancel(want)
		r.refuses(r.follow(moves), kerr.NoReassignmentInProgress, "t/0")
		wantStatuses(r.cluster, moves.Plan, "failed failed")
		r.wantReplicas("t", on(1), on(1))
	})
}

func TestTheEstimateGoesByTheBusiestBroker(t *testing.T) {
	onMoveRig(t, brokerlab.Config{}, func(r *moveRig) {
		r.place("t", on(1), on(1), on(2))
		dirs, err := r.client.DescribeBrokerLogDirs(r.ctx, 2, nil)
		r.must(err)
		size := dirs.Size()
		// Broker 1 sends three copies, and no broker fetches more than two.
		bytes, least := r.plan(moveOf(r.here, size, "t", on(1, 3, 4), on(3), on(4))).Estimate()
		wantSame(r.cluster, 4*size, bytes)
		wantSame(r.cluster, 3*time.Second, least)
	})
}

func TestAnUncleanElectionNamesTheELRFirst(t *testing.T) {
	onMoveRig(t, brokerlab.Config{KRaft: true}, func(r *moveRig) {
		r.place("t", on(4, 3))
		r.must(r.lab.StopBroker(3))
		r.must(r.lab.StopBroker(4))
		r.must(r.lab.StartBroker(3))
		plan, err := change.AllElections(r.ctx, r.client, kadm.ElectLiveReplica)
		r.must(err)
		r.refuses(plan.Apply(r.ctx), change.ErrRiskNotAccepted, "deletes-records: the ELR, broker 4, has every")

		r.must(r.lab.StartBroker(4))
		r.refuses(plan.Apply(r.ctx, change.Accept(change.DeletesRecords)), admin.ErrStalePlan, "broker 4 now leads it")
	})
}

func TestAFeatureUpgradeIsIrreversible(t *testing.T) {
	onMoveRig(t, brokerlab.Config{KRaft: true}, func(r *moveRig) {
		off, up := map[string]int16{"group.version": 0}, map[string]int16{"group.version": 1}
		_, err := change.Features(r.ctx, r.client, off, change.NoDowngrade)
		r.refuses(err, change.ErrDowngrade, "it is at 1")
		stale, err := change.Features(r.ctx, r.client, off, change.SafeDowngrade)
		r.must(err)
		applyAll(change.Features(r.ctx, r.client, off, change.SafeDowngrade))(r.cluster)
		r.refuses(stale.Apply(r.ctx), change.ErrRiskNotAccepted, "turned off")
		r.refuses(stale.Apply(r.ctx, change.Accept(change.LocksOut)), admin.ErrStalePlan, "it is now at 0")

		plan, err := change.Features(r.ctx, r.client, up, change.NoDowngrade)
		r.must(err)
		wantSame(r.cluster, []change.RiskKind{change.Irreversible}, plan.Risks())
	})
}

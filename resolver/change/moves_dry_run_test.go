package change_test

import (
	"context"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver/change"
)

func twoDirs() brokerlab.Config {
	return brokerlab.Config{KRaft: true, Settings: map[string]string{"log.dirs": "/a,/b"}}
}

func (r *moveRig) cordon(broker, dirs string) {
	r.configure(kadm.ConfigResourceBroker, broker, "cordoned.log.dirs", dirs)
}

func TestACordonedBrokerMovesNothing(t *testing.T) {
	for name, targets := range map[string][][]int32{
		"new": {on(2, 4), on(3, 1)}, "held already": {on(2, 4), on(1, 2), on(3, 4)},
	} {
		t.Run(name, func(t *testing.T) {
			onMoveRig(t, twoDirs(), func(r *moveRig) {
				r.place("t", on(1, 4), on(1, 2), on(3, 1))
				want := moveOf(r.here, 0, "t", targets...)
				early := r.plan(want)
				r.cordon("3", "*")

				_, err := change.Reassign(r.ctx, r.client, want)
				r.refuses(err, kerr.InvalidReplicaAssignment, "broker 3 is cordoned")
				r.refuses(early.Apply(r.ctx), kerr.InvalidReplicaAssignment, "nothing was written")
				r.wantReplicas("t", on(1, 4), on(1, 2), on(3, 1))
			})
		})
	}
}

func TestACordonedDirectoryIsRefused(t *testing.T) {
	onMoveRig(t, twoDirs(), func(r *moveRig) {
		r.place("t", on(1))
		r.cordon("1", "/b")
		_, err := change.LogDirs(r.ctx, r.client, 1, "/b", kadm.TopicsSet{"t": nil})
		r.refuses(err, kerr.InvalidReplicaAssignment, "/b is cordoned")
		r.start(moveOf(r.here, 0, "t", on(1, 2))) // The broker still has an open directory.
	})
}

func TestASilentTargetMovesNothing(t *testing.T) {
	onMoveRig(t, brokerlab.Config{}, func(r *moveRig) {
		r.place("t", on(1), on(1))
		r.must(r.lab.HangBroker(3))
		_, err := change.Reassign(r.ctx, r.client, moveOf(r.here, 0, "t", on(2), on(3)))
		r.refuses(err, context.DeadlineExceeded, "broker 3 would gain a replica")
	})
}

func TestAnElectionThatCannotBeWonFailsInThePlan(t *testing.T) {
	onMoveRig(t, brokerlab.Config{}, func(r *moveRig) {
		r.place("t", on(3, 1))
		r.place("alone", on(3))
		r.must(r.lab.StopBroker(3))
		plan, err := change.Elections(r.ctx, r.client, kadm.ElectPreferredReplica, kadm.TopicsSet{"t": {0: {}}})
		r.refuses(err, kerr.PreferredLeaderNotAvailable, "broker 3")
		wantStatuses(r.cluster, plan, "failed")

		// A move that is running is no failure of an election that does not name it.
		r.place("moving", on(1))
		r.must(r.lab.PauseReplication(2))
		r.start(moveOf(r.here, 0, "moving", on(2)))
		plan, _ = change.AllElections(r.ctx, r.client, kadm.ElectPreferredReplica)
		wantStatuses(r.cluster, plan, "failed failed")

		plan, err = change.AllElections(r.ctx, r.client, kadm.ElectLiveReplica)
		r.refuses(err, kerr.EligibleLeadersNotAvailable, "start broker 3")
		wantStatuses(r.cluster, plan, "failed")
	})
}

func TestACancelThatWouldLoseRecordsIsRefused(t *testing.T) {
	onMoveRig(t, brokerlab.Config{}, func(r *moveRig) {
		r.place("t", on(4))
		r.must(r.lab.PauseReplication(3))
		want := moveOf(r.here, 0, "t", on(2, 3))
		r.start(want)
		time.Sleep(5 * time.Second)
		r.must(r.lab.StopBroker(4))
		_, err := change.CancelReassignment(r.ctx, r.client, want)
		r.refuses(err, kerr.InvalidReplicaAssignment, "only its new replicas are in sync")
	})
}

package change_test

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver/change"
)

// Told only to keep all three replicas, Kafka would still drop one as soon as the others are in sync.
func TestUndoOfAMoveThatWaitsToDropAReplica(t *testing.T) {
	onMoveRig(t, brokerlab.Config{KRaft: true}, func(r *moveRig) {
		r.place("t", on(1, 2, 4))
		r.must(r.lab.StopBroker(4))
		moves := r.plan(moveOf(r.here, 0, "t", on(1, 4)))
		if holdup := moves.Changes[0].Holdup(); !strings.Contains(holdup, "not in sync on broker 4") {
			t.Errorf("the holdup is %q", holdup)
		}
		_, err := r.undo(applyAll(moves.Plan, nil)(r.cluster).Undo())
		r.must(err)
		r.must(r.lab.StartBroker(4))
		time.Sleep(5 * time.Second)
		r.wantReplicas("t", on(1, 2, 4))
	})
}

func TestAMoveInProgressCanKeepItsSource(t *testing.T) {
	onMoveRig(t, brokerlab.Config{KRaft: true}, func(r *moveRig) {
		r.place("t", on(1))
		r.must(r.lab.PauseReplication(2))
		r.start(moveOf(r.here, 0, "t", on(2)))
		moves := r.start(moveOf(r.here, 0, "t", on(1, 2)))
		wantSame(r.cluster, "", moves.Changes[0].Holdup())
		r.must(r.lab.ResumeReplication(2))
		r.must(r.follow(moves))
		r.wantReplicas("t", on(1, 2))
	})
}

// With eligible leader replicas, the ISR of an offline partition is empty.
func TestAMoveWithNoReplicaInSync(t *testing.T) {
	onMoveRig(t, brokerlab.Config{KRaft: true}, func(r *moveRig) {
		r.place("t", on(4))
		r.must(r.lab.StopBroker(4))
		want := moveOf(r.here, 0, "t", on(2))
		if holdup := r.start(want).Changes[0].Holdup(); !strings.Contains(holdup, "no leader") {
			t.Errorf("the holdup is %q", holdup)
		}
		_, err := change.CancelReassignment(r.ctx, r.client, want)
		r.refuses(err, kerr.InvalidReplicaAssignment, "first start broker 4")
	})
}

func TestATopicDoesNotGrowWhileItMoves(t *testing.T) {
	onMoveRig(t, brokerlab.Config{KRaft: true}, func(r *moveRig) {
		r.place("t", on(1, 2))
		growth := change.Growth{Topic: "t", Total: 2}
		earlier, err := change.Partitions(r.ctx, r.client, growth)
		r.must(err)
		r.must(r.lab.PauseReplication(3))
		want := moveOf(r.here, 0, "t", on(1, 3))
		r.start(want)

		_, err = change.Partitions(r.ctx, r.client, growth)
		r.refuses(err, kerr.ReassignmentInProgress, "too many replicas")
		r.refuses(earlier.Apply(r.ctx), kerr.ReassignmentInProgress, "too many replicas")

		// A replica that is merely out of sync is no move.
		r.cancel(want)
		r.must(r.lab.StopBroker(2))
		applyAll(change.Partitions(r.ctx, r.client, growth))(r.cluster)
	})
}

func TestASpecSeesOnePartitionWithTooManyReplicas(t *testing.T) {
	onMoveRig(t, brokerlab.Config{}, func(r *moveRig) {
		r.place("t", on(1), on(1))
		want := change.Spec{Topics: []change.TopicSpec{{Name: "t", ReplicationFactor: 1}}}
		r.must(r.lab.PauseReplication(2))
		moves := r.start(moveOf(r.here, 0, "t", on(1), on(1, 2)))
		r.wantNoDrift(want)
		r.must(r.lab.ResumeReplication(2))
		r.must(r.follow(moves))
		r.lab.Settle()
		_, err := change.FromSpec(r.ctx, r.client, want)
		r.refuses(err, change.ErrNotBySpec, "it has 2 replicas and the spec has 1")
		wantSame(r.cluster, 2, r.parseSpec(r.exportSpec()).Topics[0].ReplicationFactor)
	})
}

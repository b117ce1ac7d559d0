package change_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/brokerlab"
)

func TestTheUndoOfAMoveUsesItsStore(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	onMoveRig(t, brokerlab.Config{}, func(r *moveRig) {
		r.place("t", on(1))
		r.configure(kadm.ConfigResourceBroker, "1", leaderRate, "777")
		r.must(r.lab.PauseReplication(2))
		moves := r.start(moveOf(r.here, 5, "t", on(1, 2)))

		applyAll(moves.Undo().Plan(r.ctx, r.client))(r.cluster)
		r.wantReplicas("t", on(1))
		r.wantThrottles("1 leader=777")
	})
}

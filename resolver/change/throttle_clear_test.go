package change_test

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
	"github.com/kroute/kroute/resolver/diagnose"
	"github.com/kroute/kroute/resolver/inspect"
)

func (r *moveRig) healthFindsAThrottleLeft() bool {
	r.Helper()
	report, err := inspect.Health(r.ctx, r.client, inspect.HealthOptions{})
	r.must(err)
	return slices.ContainsFunc(report.Findings, func(f diagnose.Finding) bool {
		return f.Cause == diagnose.CauseThrottleLeft
	})
}

func TestClearingRemovesWhatHealthFindsAndSparesAMove(t *testing.T) {
	onMoveRig(t, brokerlab.Config{}, func(r *moveRig) {
		r.place("ended", on(1))
		r.place("moving", on(3))
		r.configure(kadm.ConfigResourceBroker, "1", leaderRate, "9000000")
		r.must(r.follow(r.start(moveOf(r.here, 5e6, "ended", on(2)))))
		r.configure(kadm.ConfigResourceTopic, "ended", leaderList, "*")
		r.must(r.lab.PauseReplication(4))
		r.start(moveOf(r.there, 7e6, "moving", on(4)))
		wantSame(r.cluster, true, r.healthFindsAThrottleLeft())
		needed := []string{
			"3 follower=7000000 leader=7000000", "4 follower=7000000 leader=7000000", "moving follower=0:4 leader=0:3",
		}

		applyAll(change.ClearThrottles(r.ctx, r.client, r.here))(r.cluster)
		r.wantThrottles(append([]string{"1 leader=9000000"}, needed...)...)
		wantSame(r.cluster, false, r.healthFindsAThrottleLeft())

		// The standing rate goes the second time, and the record does not bring it back.
		second := applyAll(change.ClearThrottles(r.ctx, r.client, r.here))(r.cluster)
		r.finish(moveOf(r.here, 0, "ended", on(2)))
		r.wantThrottles(needed...)
		_, err := r.undo(second.Undo())
		r.must(err)
		r.wantThrottles(append([]string{"1 leader=9000000"}, needed...)...)
	})
}

func TestClearingSparesAMoveThatBeginsAtThePrompt(t *testing.T) {
	onMoveRig(t, brokerlab.Config{}, func(r *moveRig) {
		r.place("a", on(1))
		r.place("b", on(1))
		r.must(r.follow(r.start(moveOf(r.there, 5e6, "a", on(2)))))
		plan, err := change.ClearThrottles(r.ctx, r.client, r.here)
		r.must(err)
		r.must(r.lab.PauseReplication(2))
		r.start(moveOf(r.there, 5e6, "b", on(2)))
		r.refuses(plan.Apply(r.ctx), admin.ErrStalePlan, "a move needs")
		r.wantThrottles(
			"1 follower=5000000 leader=5000000", "2 follower=5000000 leader=5000000", "b follower=0:2 leader=0:1")
	})
}

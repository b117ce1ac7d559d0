package change_test

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labtest"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
)

func TestABrokerOfTheRecordGoesDown(t *testing.T) {
	onMoveRig(t, brokerlab.Config{}, func(r *moveRig) {
		r.place("t", on(1, 3))
		r.must(r.lab.PauseReplication(2))
		r.start(moveOf(r.here, 100, "t", on(1, 2)))
		r.must(r.lab.StopBroker(3))

		moves := r.start(moveOf(r.here, 9e6, "t", on(1, 2)))
		r.wantThrottles(
			"1 follower=9000000 leader=9000000", "2 follower=9000000 leader=9000000", "t follower=0:2 leader=0:1,0:3")
		r.must(r.lab.ResumeReplication(2))
		r.must(r.follow(moves))
		outcome, err := moves.ReleaseThrottle(r.ctx)
		r.refuses(err, resolver.ErrUnreachable, "broker 3")
		wantSame(r.cluster, true, outcome.Pending)
		r.wantThrottles()

		r.must(r.lab.StartBroker(3))
		r.wantThrottles("3 follower=100 leader=100")
		r.release(moves)
		r.wantThrottles()
	})
}

func TestARateStaysOnRecordIfItsBrokerAnswersOnlyTheSecondLook(t *testing.T) {
	onMoveRig(t, brokerlab.Config{}, func(r *moveRig) {
		r.place("t", on(1))
		r.configure(kadm.ConfigResourceBroker, "1", followerRate, "7777")
		moves := r.start(moveOf(r.here, 5e6, "t", on(2)))
		r.must(r.follow(moves))

		r.lab.Inject(brokerlab.Fault{Broker: 2, Count: 1, Code: kerr.UnknownServerError.Code,
			Match: func(req kmsg.Request) bool {
				describe, ok := req.(*kmsg.DescribeConfigsRequest)
				return ok && describe.Resources[0].ResourceType == kmsg.ConfigResourceTypeBroker
			}})
		_, err := moves.ReleaseThrottle(r.ctx)
		r.refuses(err, kerr.UnknownServerError, "broker 2")
		r.release(moves)
		r.wantThrottles("1 follower=7777")
	})
}

func TestBatchesLeaveTheRateOfADownBrokerTraceable(t *testing.T) {
	onMoveRig(t, brokerlab.Config{}, func(r *moveRig) {
		r.place("t", on(1, 4), on(1, 2))
		want := moveOf(r.here, 5e6, "t", on(1, 2), on(1, 3))
		want.MaxMoves = 1
		moves := r.start(want)
		time.Sleep(5 * time.Second)
		r.must(r.lab.StopBroker(4))
		r.must(r.follow(moves))

		r.must(r.lab.StartBroker(4))
		want.Store = r.there
		r.finish(want)
		r.wantThrottles()
	})
}

func TestARateThatOnlyALaggingBrokerShowsIsNotRestored(t *testing.T) {
	onMoveRig(t, brokerlab.Config{}, func(r *moveRig) {
		r.place("t", on(1))
		r.configure(kadm.ConfigResourceBroker, "2", followerRate, "100")
		r.must(r.lab.DelayMetadata(2, time.Second))
		removal := []kadm.AlterConfig{{Op: kadm.DeleteConfig, Name: followerRate}}
		_, err := r.client.With(admin.NoWait()).AlterBrokerConfigs(r.ctx, removal, 2)
		r.must(err)

		want := moveOf(r.here, 5e6, "t", on(2))
		r.start(want)
		r.finish(want)
		r.wantThrottles()
	})
}

func TestARateIsNotTakenForAStandingOneFromALaggingBrokersLists(t *testing.T) {
	onMoveRig(t, brokerlab.Config{}, func(r *moveRig) {
		r.place("a", on(1))
		r.place("b", on(1))
		r.must(r.lab.DelayMetadata(3, time.Second))
		hasty := r.client.With(admin.NoWait())
		move := func(topic string) []admin.Move { return []admin.Move{{Topic: topic, From: on(1), To: on(2)}} }
		limits := admin.ThrottleLimits{Replication: 100}
		first, err := hasty.PlanThrottle(r.ctx, move("a"), limits, admin.Throttle{})
		r.must(err)
		r.must(hasty.SetThrottle(r.ctx, first))
		time.Sleep(10 * time.Millisecond)

		behind, err := admin.Open(resolver.Config{Seeds: []string{r.lab.Addr(3)}, Dial: r.lab.Dial})
		r.must(err)
		defer behind.Close()
		second, err := behind.PlanThrottle(r.ctx, move("b"), limits, admin.Throttle{})
		r.must(err)
		shared := admin.ThrottledRate{Broker: 1, Key: followerRate, Value: "100", Shared: "100"}
		wantSame(r.cluster, shared, second.Rates[0])
	})
}

func TestAMoveTooLargeToList(t *testing.T) {
	const partitions = 1800
	onMoveRig(t, brokerlab.Config{}, func(r *moveRig) {
		r.place("t", slices.Repeat([][]int32{on(1, 2, 3)}, partitions+1)...)
		r.configure(kadm.ConfigResourceTopic, "t", leaderList, "1800:1")
		r.must(r.lab.PauseReplication(4))
		want := moveOf(r.here, 5e6, "t", slices.Repeat([][]int32{on(1, 2, 4)}, partitions)...)
		moves := r.start(want)
		wantSame(r.cluster, partitions, moves.CountStage(change.Moving))
		lists := moves.Throttle().Replicas
		wantSame(r.cluster, partitions, len(lists[0].Added))
		wantSame(r.cluster, []string{"*"}, lists[1].Added)

		wantSame(r.cluster, true, r.release(moves).Pending)
		r.must(r.lab.ResumeReplication(4))
		r.finish(want)
		r.wantThrottles("t leader=1800:1")
	})
}

func TestNothingMovesIfTheThrottleMayNotBeSet(t *testing.T) {
	for _, code := range []*kerr.Error{kerr.ClusterAuthorizationFailed, kerr.RequestTimedOut} {
		onMoveRig(t, brokerlab.Config{}, func(r *moveRig) {
			r.place("t", on(1))
			r.lab.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.IncrementalAlterConfigs}, Code: code.Code})
			want := moveOf(r.here, 100, "t", on(2))
			if err := r.plan(want).Validate(r.ctx); err == nil {
				r.Error("the dry run passes")
			}
			moves := r.plan(want)
			r.refuses(moves.Apply(r.ctx), code, "nothing was moved")
			wantStatuses(r.cluster, moves.Plan, "failed")
			r.wantReplicas("t", on(1))
		})
	}
}

func TestRoundTripsOfAThrottledMove(t *testing.T) {
	const roundTrip = 40 * time.Millisecond
	onMoveRig(t, brokerlab.Config{KRaft: true}, func(r *moveRig) {
		r.place("t", on(1, 2), on(2, 3))
		far, err := admin.Open(resolver.Config{Seeds: r.lab.Addrs(), Dial: labtest.DialFar(r.lab, roundTrip)})
		r.must(err)
		defer far.Close()
		r.client = far
		warmUp := r.start(moveOf(r.here, 5e6, "t", on(1, 4), on(2, 1)))
		r.must(r.follow(warmUp))
		r.release(warmUp)

		start := time.Now()
		moves := r.start(moveOf(r.here, 5e6, "t", on(1, 2), on(2, 3)))
		started := time.Since(start) / roundTrip
		r.must(r.follow(moves))
		r.release(moves)
		all := time.Since(start) / roundTrip
		r.Logf("round trips of a throttled reassignment, with its clean-up: %d, at most 25", all)
		if all > 25 {
			r.Errorf("%d of them were to start", started)
		}
	})
}

func TestAThrottleIsSetOnABrokerThatCannotAppend(t *testing.T) {
	onMoveRig(t, brokerlab.Config{}, func(r *moveRig) {
		r.place("t", on(1))
		r.must(r.lab.PauseReplication(2))
		r.lab.Inject(brokerlab.Fault{Code: kerr.UnknownServerError.Code, Match: func(req kmsg.Request) bool {
			alter, ok := req.(*kmsg.IncrementalAlterConfigsRequest)
			return ok && alter.Resources[0].Configs[0].Op == kmsg.IncrementalAlterConfigOpAppend
		}})
		r.start(moveOf(r.here, 100, "t", on(2)))
		r.wantThrottles("1 follower=100 leader=100", "2 follower=100 leader=100", "t follower=0:2 leader=0:1")
	})
}

func TestAThrottleIsPendingAfterACancelWhoseOutcomeIsUnknown(t *testing.T) {
	onMoveRig(t, brokerlab.Config{}, func(r *moveRig) {
		r.place("t", on(1))
		r.must(r.lab.PauseReplication(2))
		want := moveOf(r.here, 100, "t", on(2))
		r.start(want)
		cancel, err := change.CancelReassignment(r.ctx, r.client, want)
		r.must(err)
		r.lab.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.AlterPartitionAssignments}, Drop: true})
		r.refuses(cancel.Apply(r.ctx, change.Accept(cancel.Risks()...)), resolver.ErrOutcomeUnknown, "t/0")

		outcome := r.release(cancel)
		if !outcome.Pending || outcome.Record == "" || len(outcome.Edits) > 0 {
			r.Errorf("the release gives %+v", outcome)
		}
	})
}

func TestAQueuedMoveWhoseThrottleDoesNotShowIsAnError(t *testing.T) {
	onMoveRig(t, brokerlab.Config{}, func(r *moveRig) {
		r.place("t", on(1), on(1))
		want := moveOf(r.here, 5e6, "t", on(2), on(3))
		want.MaxMoves = 1
		moves := r.start(want)
		r.must(r.lab.DelayMetadata(3, time.Hour))

		r.refuses(r.follow(moves), admin.ErrNotVisible, "nothing was moved")
		wantStatuses(r.cluster, moves.Plan, "done failed")
	})
}

func TestNothingMovesToABrokerThatStopsBeforeItIsThrottled(t *testing.T) {
	onMoveRig(t, brokerlab.Config{}, func(r *moveRig) {
		r.place("t", on(1))
		moves, err := r.client.PlanReassignment(r.ctx, moveOf(r.here, 100, "t", on(2)).Targets)
		r.must(err)
		r.must(r.lab.StopBroker(2))
		_, err = r.client.PlanThrottle(r.ctx, moves, admin.ThrottleLimits{Replication: 100}, admin.Throttle{})
		r.refuses(err, resolver.ErrUnreachable, "broker 2")
	})
}

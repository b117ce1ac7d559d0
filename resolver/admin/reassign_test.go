package admin_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver/admin"
)

func assignment(topic string, partition int32, replicas ...int32) (plan kadm.AlterPartitionAssignmentsReq) {
	plan.Assign(topic, partition, replicas)
	return plan
}

func (r *rig) progress(plan kadm.AlterPartitionAssignmentsReq) admin.MoveProgress {
	r.Helper()
	progress, err := r.ReassignmentProgress(r.ctx, plan)
	r.must(err)
	return progress[0]
}

func TestAReassignmentFromPlanToEnd(t *testing.T) {
	onRig(t, brokerlab.Config{KRaft: true}, func(r *rig) {
		r.topic("t1", []int32{1, 2})
		r.produce("t1", 0, 10)
		r.failures(errOnly(r.PlanReassignment(r.ctx, kadm.AlterPartitionAssignmentsReq{"t1": {0: {9}, 1: {1}}})),
			"t1/0 INVALID_REPLICA_ASSIGNMENT", "t1/1 UNKNOWN_TOPIC_OR_PARTITION")

		plan := assignment("t1", 0, 3, 2)
		r.must(r.lab.PauseReplication(3))
		r.must(errOnly(r.AlterPartitionAssignments(r.ctx, plan)))
		if p := r.progress(plan); !p.Underway() || p.Done() || p.Copied != 0 || p.Total <= 0 {
			r.Fatalf("while paused: %+v", p)
		}
		same(r, "adding", r.progress(plan).Adding(), []int32{3})

		// The controller ends the move a second before any broker hears of it.
		for id := range int32(3) {
			r.must(r.lab.DelayMetadata(id+1, time.Second))
		}
		r.must(r.lab.ResumeReplication(3))
		for r.progress(plan).Underway() {
			time.Sleep(100 * time.Millisecond)
		}
		same(r, "done", r.progress(plan).Done(), true)
	})
}

func TestAReassignmentWhoseReplyIsLost(t *testing.T) {
	onRig(t, brokerlab.Config{}, func(r *rig) {
		r.topic("t1", []int32{1, 2})
		r.produce("t1", 0, 10)
		r.must(r.lab.PauseReplication(3))
		cancel := func() error { return errOnly(r.CancelPartitionReassignments(r.ctx, partitionSet("t1", 0))) }
		moveTo := func(replicas ...int32) func() error {
			client := r.With(admin.AllowFewerReplicas())
			return func() error {
				return errOnly(client.AlterPartitionAssignments(r.ctx, assignment("t1", 0, replicas...)))
			}
		}
		for _, step := range []struct {
			name  string
			write func() error
		}{{"start", moveTo(3, 2)}, {"cancel", cancel}, {"shrink", moveTo(1)}} {
			r.Log(step.name)
			r.lab.ResetJournal()
			r.lose(kmsg.AlterPartitionAssignments, false)
			r.failures(step.write(), "t1/0 OUTCOME_UNKNOWN")
			r.lose(kmsg.AlterPartitionAssignments, true)
			r.must(step.write())
			same(r, "requests", len(r.sent(kmsg.AlterPartitionAssignments)), 2)
		}
		r.failures(cancel(), "t1/0 NO_REASSIGNMENT_IN_PROGRESS")
	})
}

func TestAThrottleSkipsABrokerThatIsDown(t *testing.T) {
	onRig(t, brokerlab.Config{}, func(r *rig) {
		r.topic("t1", []int32{1, 3})
		r.must(r.lab.StopBroker(3))
		moves, err := r.PlanReassignment(r.ctx, assignment("t1", 0, 1, 2))
		r.must(err)
		throttle, err := r.PlanThrottle(r.ctx, moves, admin.ThrottleLimits{Replication: 100}, admin.Throttle{})
		r.must(err)
		r.must(r.SetThrottle(r.ctx, throttle))
		same(r, "rates, two for each live broker", len(throttle.Rates), 4)
	})
}

func TestAThrottleTakesBackOnlyItsOwn(t *testing.T) {
	const (
		leaderRate, followerRate = "leader.replication.throttled.rate", "follower.replication.throttled.rate"
		leaders, followers       = "leader.replication.throttled.replicas", "follower.replication.throttled.replicas"
	)
	type configs = map[string]string
	onRig(t, brokerlab.Config{}, func(r *rig) {
		r.topic("t1", []int32{1}, []int32{1})
		r.topic("all", []int32{1})
		r.topic("doomed", []int32{1})
		r.must(errOnly(r.AlterTopicConfigs(r.ctx, setting(leaders, "0:1,5:5"), "t1")))
		r.must(errOnly(r.AlterTopicConfigs(r.ctx, setting(leaders, "*"), "all")))
		r.must(errOnly(r.AlterBrokerConfigs(r.ctx, setting(leaderRate, "777"), 1)))
		r.must(errOnly(r.AlterConfigs(r.ctx, kadm.ConfigResourceBroker, setting(followerRate, "888"), "")))

		// Two reassignments overlap, at different rates.
		var throttle admin.Throttle
		for i, plan := range []kadm.AlterPartitionAssignmentsReq{
			{"t1": {0: {2}}, "all": {0: {2}}, "doomed": {0: {2}}}, {"t1": {1: {3}}},
		} {
			moves, err := r.PlanReassignment(r.ctx, plan)
			r.must(err)
			throttle, err = r.PlanThrottle(r.ctx, moves, admin.ThrottleLimits{Replication: int64(100 + i)}, throttle)
			r.must(err)
			r.must(r.SetThrottle(r.ctx, throttle))
		}
		same(r, "t1", r.ownConfigs(kadm.ConfigResourceTopic, "t1"), configs{
			leaders: "0:1,5:5,1:1", followers: "0:2,1:3",
		})
		same(r, "all", r.ownConfigs(kadm.ConfigResourceTopic, "all"), configs{leaders: "*", followers: "0:2"})
		same(r, "broker 1", r.ownConfigs(kadm.ConfigResourceBroker, "1"), configs{
			leaderRate: "101", followerRate: "101",
		})

		// Others go on working meanwhile.
		r.must(errOnly(r.AlterBrokerConfigs(r.ctx, setting(leaderRate, "555"), 2)))
		r.must(errOnly(r.AlterTopicConfigs(r.ctx, []kadm.AlterConfig{
			{Op: kadm.AppendConfig, Name: followers, Value: new("7:7")},
		}, "t1")))
		r.must(errOnly(r.DeleteTopic(r.ctx, "doomed")))

		// A broker that is down keeps its rates until a second call.
		r.must(r.lab.StopBroker(3))
		r.failures(r.RemoveThrottle(r.ctx, throttle), "broker 3 UNREACHABLE")
		r.must(r.lab.StartBroker(3))
		r.must(r.RemoveThrottle(r.ctx, throttle))

		same(r, "t1", r.ownConfigs(kadm.ConfigResourceTopic, "t1"), configs{leaders: "0:1,5:5", followers: "7:7"})
		same(r, "all", r.ownConfigs(kadm.ConfigResourceTopic, "all"), configs{leaders: "*"})
		for broker, want := range map[string]configs{
			"": {followerRate: "888"}, "1": {leaderRate: "777"}, "2": {leaderRate: "555"}, "3": {},
		} {
			same(r, "broker "+broker, r.ownConfigs(kadm.ConfigResourceBroker, broker), want)
		}
	})
}

func TestAThrottleIsRemovedAfterAFailedChangeOfRate(t *testing.T) {
	for _, rates := range [][]int64{{100, 200}, {100, 200, 300}} {
		onRig(t, brokerlab.Config{}, func(r *rig) {
			r.topic("t1", []int32{1})
			moves, err := r.PlanReassignment(r.ctx, kadm.AlterPartitionAssignmentsReq{"t1": {0: {2}}})
			r.must(err)
			var throttle admin.Throttle
			for i, rate := range rates {
				throttle, err = r.PlanThrottle(r.ctx, moves, admin.ThrottleLimits{Replication: rate}, throttle)
				if r.must(err); i == 0 { // The later ones are recorded, and never set.
					r.must(r.SetThrottle(r.ctx, throttle))
				}
			}
			r.must(r.RemoveThrottle(r.ctx, throttle))
			same(r, "broker 1", r.ownConfigs(kadm.ConfigResourceBroker, "1"), map[string]string{})
		})
	}
}

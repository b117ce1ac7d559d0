package change_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver/change"
)

func TestAThrottleGoesFromAnotherMachine(t *testing.T) {
	for name, finish := range map[string]func(r *moveRig) change.ThrottleOutcome{
		"verified": func(r *moveRig) change.ThrottleOutcome {
			r.must(r.lab.ResumeReplication(2))
			return r.finish(moveOf(r.there, 0, "t", on(2)))
		},
		"cancelled": func(r *moveRig) change.ThrottleOutcome { return r.cancel(moveOf(r.there, 0, "t", on(2))) },
		"sped up": func(r *moveRig) change.ThrottleOutcome {
			moves := r.start(moveOf(r.there, 9e6, "t", on(2)))
			r.must(r.lab.ResumeReplication(2))
			r.must(r.follow(moves))
			return r.release(moves)
		},
	} {
		t.Run(name, func(t *testing.T) {
			onMoveRig(t, brokerlab.Config{}, func(r *moveRig) {
				r.place("t", on(1), on(1))
				r.configure(kadm.ConfigResourceTopic, "t", leaderList, "1:1")
				r.configure(kadm.ConfigResourceBroker, "1", leaderRate, "777")
				r.must(r.lab.PauseReplication(2))
				first := r.start(moveOf(r.here, 5e6, "t", on(2)))

				outcome := finish(r)
				wantSame(r.cluster, []string{"topic t foreign"}, leftOf(outcome))
				wantSame(r.cluster, false, outcome.Pending)
				r.wantThrottles("t leader=1:1")

				// Only the first machine knows of the standing rate.
				wantSame(r.cluster, "", r.release(first).Record)
				r.wantThrottles("1 leader=777", "t leader=1:1")
			})
		})
	}
}

func TestStandingEntriesOfAMovedPartitionStay(t *testing.T) {
	onMoveRig(t, brokerlab.Config{}, func(r *moveRig) {
		r.place("t", on(1, 2))
		r.configure(kadm.ConfigResourceTopic, "t", leaderList, "0:1,0:2")
		r.configure(kadm.ConfigResourceTopic, "t", followerList, "0:1,0:2")
		r.configure(kadm.ConfigResourceBroker, "1", leaderRate, "777")
		want := moveOf(r.here, 5e6, "t", on(1, 3))
		r.start(want)
		for _, reason := range []string{"standing", "foreign"} { // The second time there is no record.
			wantSame(r.cluster, []string{"topic t foreign", "broker 1 " + reason}, leftOf(r.finish(want)))
			r.wantThrottles("1 leader=777", "t follower=0:1,0:2 leader=0:1,0:2")
		}
	})
}

func TestARateThatWasChangedSinceIsNamed(t *testing.T) {
	onMoveRig(t, brokerlab.Config{}, func(r *moveRig) {
		r.place("t", on(1))
		want := moveOf(r.here, 5e6, "t", on(2))
		r.start(want)
		r.configure(kadm.ConfigResourceBroker, "2", followerRate, "6000000")
		wantSame(r.cluster, []string{"broker 2 changed"}, leftOf(r.finish(want)))
		r.wantThrottles("2 follower=6000000")
	})
}

func TestTheThrottleOfADeletedTopicGoes(t *testing.T) {
	onMoveRig(t, brokerlab.Config{}, func(r *moveRig) {
		r.place("t", on(1))
		want := moveOf(r.here, 5e6, "t", on(2))
		r.start(want)
		_, err := r.client.DeleteTopic(r.ctx, "t")
		r.must(err)
		moves, _ := change.VerifyReassignment(r.ctx, r.client, want)
		r.release(moves)
		r.wantThrottles()
	})
}

const throttleRecordV1 = `{
  "version": 1,
  "partitions": {"t": [0]},
  "log_dir_brokers": [1],
  "rates": [
    {"broker": 1, "key": "leader.replication.throttled.rate", "before": "777", "value": "200", "replaces": "100"},
    {"broker": 2, "key": "follower.replication.throttled.rate", "before": null, "value": "200", "replaces": "100"},
    {"broker": 1, "key": "replica.alter.log.dirs.io.max.bytes.per.second", "before": null, "value": "50"}
  ],
  "replicas": [
    {"topic": "t", "key": "follower.replication.throttled.replicas", "added": ["0:2"]},
    {"topic": "t", "key": "leader.replication.throttled.replicas", "added": ["0:1"]}
  ]
}`

func TestAThrottleRecordOfVersion1(t *testing.T) {
	onMoveRig(t, brokerlab.Config{}, func(r *moveRig) {
		r.place("t", on(2))
		r.configure(kadm.ConfigResourceTopic, "t", leaderList, "0:4,0:1")
		r.configure(kadm.ConfigResourceTopic, "t", followerList, "0:2")
		r.configure(kadm.ConfigResourceBroker, "1", leaderRate, "200")
		r.configure(kadm.ConfigResourceBroker, "1", "replica.alter.log.dirs.io.max.bytes.per.second", "50")
		r.configure(kadm.ConfigResourceBroker, "2", followerRate, "100")
		moves, err := change.VerifyReassignment(r.ctx, r.client, moveOf(r.here, 0, "t", on(2)))
		r.must(err)
		path := filepath.Join(r.here.Dir, "throttle-"+moves.ClusterID+".json")

		later := strings.Replace(throttleRecordV1, `"version": 1`, `"version": 3`, 1)
		for content, cause := range map[string]string{later: "it has version 3", "{": "unexpected end"} {
			r.must(os.WriteFile(path, []byte(content), 0o600))
			if _, err := moves.ReleaseThrottle(r.ctx); err == nil || !strings.Contains(err.Error(), cause) {
				r.Errorf("got %v, want %q", err, cause)
			}
		}

		r.must(os.WriteFile(path, []byte(throttleRecordV1), 0o600))
		wantSame(r.cluster, 5, len(r.release(moves).Edits))
		r.wantThrottles("1 leader=777", "t leader=0:4")
		if _, err := os.Stat(path); err == nil {
			r.Error("the record is still there")
		}
	})
}

func TestABrokerThatWasDownKeepsItsStandingRates(t *testing.T) {
	onMoveRig(t, brokerlab.Config{}, func(r *moveRig) {
		r.place("t", on(1, 2))
		r.configure(kadm.ConfigResourceBroker, "2", leaderRate, "777")
		r.configure(kadm.ConfigResourceBroker, "2", followerRate, "777")
		r.must(r.lab.StopBroker(2))
		r.start(moveOf(r.here, 100, "t", on(1, 3)))
		r.must(r.lab.StartBroker(2))
		r.finish(moveOf(r.there, 0, "t", on(1, 3)))
		r.wantThrottles("2 follower=777 leader=777")
	})
}

func TestAStandingRateComesBackOnceOtherMovesAreReleased(t *testing.T) {
	onMoveRig(t, brokerlab.Config{}, func(r *moveRig) {
		r.place("a", on(1))
		r.place("b", on(1))
		r.configure(kadm.ConfigResourceBroker, "2", followerRate, "777")
		first := r.start(moveOf(r.here, 100, "a", on(2)))
		r.must(r.follow(r.start(moveOf(r.there, 100, "b", on(2)))))
		r.must(r.follow(first))
		wantSame(r.cluster, true, r.release(first).Pending)
		r.finish(moveOf(change.Store{Dir: r.TempDir()}, 0, "b", on(2)))
		wantSame(r.cluster, false, r.release(first).Pending)
		r.wantThrottles("2 follower=777")
	})
}

package change_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labtest"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
)

const (
	leaderRate   = "leader.replication.throttled.rate"
	followerRate = "follower.replication.throttled.rate"
	leaderList   = "leader.replication.throttled.replicas"
	followerList = "follower.replication.throttled.replicas"
)

// A moveRig is a cluster of four brokers, and the state directories of two machines.
type moveRig struct {
	*cluster
	here, there change.Store
}

func onMoveRig(t *testing.T, cfg brokerlab.Config, test func(r *moveRig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(startMoveRig(t, cfg)) })
}

func startMoveRig(t *testing.T, cfg brokerlab.Config) *moveRig {
	cfg.InMemory, cfg.Brokers = true, 4
	c := &cluster{T: t, ctx: t.Context(), lab: labtest.Start(t, cfg)}
	client, err := admin.Open(resolver.Config{Seeds: c.lab.Addrs(), Dial: c.lab.Dial})
	c.must(err)
	t.Cleanup(client.Close)
	c.client = client
	return &moveRig{c, change.Store{Dir: t.TempDir()}, change.Store{Dir: t.TempDir()}}
}

func on(brokers ...int32) []int32 { return brokers }

// place creates a topic with a record in each of its first partitions, so that a move has something to copy.
func (r *moveRig) place(topic string, replicas ...[]int32) {
	r.Helper()
	_, err := r.client.CreateTopicsEach(r.ctx, map[string]admin.TopicSpec{topic: {Replicas: replicas}})
	r.must(err)
	producer, err := kgo.NewClient(
		kgo.SeedBrokers(r.lab.Addrs()...), kgo.Dialer(r.lab.Dial), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	r.must(err)
	defer producer.Close()
	for p := range int32(min(len(replicas), 8)) {
		r.must(producer.ProduceSync(r.ctx, &kgo.Record{Topic: topic, Partition: p, Value: []byte("v")}).FirstErr())
	}
}

// moveOf puts the partitions of a topic, from 0 up, on replicas.
func moveOf(store change.Store, rate int64, topic string, replicas ...[]int32) change.Reassignment {
	want := change.Reassignment{Throttle: rate, Additional: true, Store: store}
	for p, brokers := range replicas {
		want.Targets.Assign(topic, int32(p), brokers)
	}
	return want
}

func (r *moveRig) plan(want change.Reassignment) *change.Moves {
	r.Helper()
	moves, err := change.Reassign(r.ctx, r.client, want)
	r.must(err)
	return moves
}

func (r *moveRig) start(want change.Reassignment) *change.Moves {
	r.Helper()
	moves := r.plan(want)
	applyAll(moves.Plan, nil)(r.cluster)
	return moves
}

func (r *moveRig) follow(moves *change.Moves) error {
	r.Helper()
	for range 100 {
		if progress, err := moves.Poll(r.ctx); progress.Ended || err != nil {
			return err
		}
		time.Sleep(500 * time.Millisecond)
	}
	return fmt.Errorf("the moves do not end")
}

func (r *moveRig) release(moves *change.Moves) change.ThrottleOutcome {
	r.Helper()
	outcome, err := moves.ReleaseThrottle(r.ctx)
	r.must(err)
	return outcome
}

// finish waits for a move and releases its throttle, as another run on the machine of want.Store would.
func (r *moveRig) finish(want change.Reassignment) change.ThrottleOutcome {
	r.Helper()
	moves, err := change.VerifyReassignment(r.ctx, r.client, want)
	r.must(err)
	r.must(r.follow(moves))
	wantSame(r.cluster, len(moves.Changes), moves.CountStage(change.Moved))
	return r.release(moves)
}

func (r *moveRig) cancel(want change.Reassignment) change.ThrottleOutcome {
	r.Helper()
	moves, err := change.CancelReassignment(r.ctx, r.client, want)
	r.must(err)
	applyAll(moves.Plan, nil)(r.cluster)
	return r.release(moves)
}

func (r *moveRig) configure(kind kadm.ConfigResourceType, name, key, value string) {
	r.Helper()
	_, err := r.client.AlterConfigs(r.ctx, kind, []kadm.AlterConfig{{Name: key, Value: &value}}, name)
	r.must(err)
}

// wantThrottles checks all throttle configs of the live brokers and the topics, as in "1 leader=5".
func (r *moveRig) wantThrottles(want ...string) {
	r.Helper()
	brokers, err := r.client.ListBrokers(r.ctx)
	r.must(err)
	rates, err := r.client.DescribeBrokerConfigs(r.ctx, brokers.NodeIDs()...)
	r.must(err)
	lists, err := r.client.DescribeTopicConfigs(r.ctx)
	r.must(err)
	var got []string
	for _, resource := range slices.Concat(rates, lists) {
		var own []string
		for _, config := range resource.Configs {
			isOwn := config.Source == admin.OwnSource(kadm.ConfigResourceBroker, "1") ||
				config.Source == admin.OwnSource(kadm.ConfigResourceTopic, "")
			if side, _, found := strings.Cut(config.Key, ".replication.throttled."); found && isOwn {
				own = append(own, side+"="+config.MaybeValue())
			}
		}
		if slices.Sort(own); len(own) > 0 {
			got = append(got, resource.Name+" "+strings.Join(own, " "))
		}
	}
	wantSame(r.cluster, want, got)
}

func (r *moveRig) wantReplicas(topic string, want ...[]int32) {
	r.Helper()
	partitions, err := r.client.ListPartitions(r.ctx, kadm.TopicsSet{topic: nil})
	r.must(err)
	var got [][]int32
	for _, p := range partitions {
		got = append(got, p.Replicas)
	}
	wantSame(r.cluster, want, got)
}

// leftOf describes what a release has left, as in "broker 1 foreign".
func leftOf(outcome change.ThrottleOutcome) (left []string) {
	for _, l := range outcome.Left {
		left = append(left, fmt.Sprint(l.Item, " ", l.Reason))
	}
	return slices.Compact(left)
}

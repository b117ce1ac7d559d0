package brokerlab_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/coordinator"
	"github.com/kroute/kroute/brokerlab/labtest"
)

// A groupLab is a lab in a synctest bubble, with topics in and out.
type groupLab struct {
	*brokerlab.Lab
	t *testing.T
}

func inGroupLab(t *testing.T, test func(groupLab)) { inGroupLabWith(t, nil, test) }

func inGroupLabWith(t *testing.T, features map[string]int16, test func(groupLab)) {
	synctest.Test(t, func(t *testing.T) {
		l := groupLab{labtest.Start(t, brokerlab.Config{InMemory: true, Features: features, Settings: map[string]string{
			"offsets.topic.num.partitions": "3", "transaction.state.log.num.partitions": "3",
		}}), t}
		l.must(l.CreateTopic("in", 2, 3, nil))
		l.must(l.CreateTopic("out", 1, 3, nil))
		test(l)
	})
}

func (l groupLab) must(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

func (l groupLab) client(opts ...kgo.Opt) *kgo.Client {
	cl, err := kgo.NewClient(append(opts, kgo.SeedBrokers(l.Addrs()...),
		kgo.Dialer(l.Dial), kgo.MetadataMinAge(100*time.Millisecond))...)
	l.must(err)
	l.t.Cleanup(cl.Close)
	return cl
}

// direct returns a way to one broker, with no routing or retry.
func (l groupLab) direct(broker int32) kmsg.Requestor {
	return l.client(kgo.RequestRetries(0), kgo.MaxVersions(kversion.V4_0_0())).Broker(int(broker))
}

func (l groupLab) coordinator() int32 {
	id, err := l.Coordinator("g")
	l.must(err)
	return id
}

func (l groupLab) commit(via kmsg.Requestor, offset int64) error {
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Group = "g"
	req.Topics = []kmsg.OffsetCommitRequestTopic{{
		Topic: "in", Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset}},
	}}
	resp, err := req.RequestWith(l.t.Context(), via)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
}

func (l groupLab) committed(via kmsg.Requestor, stable bool) (int64, error) {
	req := &kmsg.OffsetFetchRequest{RequireStable: stable, Groups: []kmsg.OffsetFetchRequestGroup{
		{
			Group: "g", MemberEpoch: -1,
			Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: "in", Partitions: []int32{0}}},
		},
	}}
	resp, err := req.RequestWith(l.t.Context(), via)
	if err != nil {
		return 0, err
	}
	if err := kerr.ErrorForCode(resp.Groups[0].ErrorCode); err != nil {
		return 0, err
	}
	p := resp.Groups[0].Topics[0].Partitions[0]
	return p.Offset, kerr.ErrorForCode(p.ErrorCode)
}

func (l groupLab) wantCommitted(via kmsg.Requestor, want int64, wantErr error) {
	l.t.Helper()
	if got, err := l.committed(via, false); got != want || !errors.Is(err, wantErr) {
		l.t.Fatalf("committed offset is %d, %v; want %d, %v", got, err, want, wantErr)
	}
}

// disturb moves coordinators and stops or crashes one broker at a time.
func (l groupLab) disturb(seed uint64, rounds int) {
	random := rand.New(rand.NewPCG(seed, 0))
	pause := func(most time.Duration) { time.Sleep(time.Duration(random.Int64N(int64(most)))) }
	for range rounds {
		pause(2 * time.Second)
		switch broker := 1 + random.Int32N(3); random.IntN(4) {
		case 0:
			l.must(l.MoveCoordinator("g", broker))
		case 1:
			l.must(l.MoveTransactionCoordinator("etl", broker))
		default:
			l.must([]func(int32) error{l.StopBroker, l.KillBroker}[random.IntN(2)](broker))
			pause(12 * time.Second)
			l.must(l.StartBroker(broker))
			l.must(l.AwaitReplication(l.t.Context()))
		}
	}
}

func TestCoordinatorMoves(t *testing.T) {
	inGroupLab(t, func(l groupLab) {
		from := l.coordinator()
		to := from%3 + 1
		old, next := l.direct(from), l.direct(to)
		l.must(l.commit(old, 7))
		if misroutes := l.Misroutes(); len(misroutes) != 0 {
			l.t.Fatalf("misroutes on a quiet cluster: %v", misroutes)
		}

		release := l.HoldLoad()
		l.must(l.MoveCoordinator("g", to))
		l.wantCommitted(old, 0, kerr.NotCoordinator)
		l.wantCommitted(next, 0, kerr.CoordinatorLoadInProgress)
		listed, err := new(kmsg.ListGroupsRequest).RequestWith(l.t.Context(), next)
		l.must(err)
		beat, err := (&kmsg.HeartbeatRequest{Group: "g"}).RequestWith(l.t.Context(), next)
		l.must(err)
		if listed.ErrorCode != kerr.CoordinatorLoadInProgress.Code || beat.ErrorCode != 0 || len(l.Misroutes()) != 1 {
			l.t.Fatalf("during a load: listing %d, heartbeat %d, misroutes %v",
				listed.ErrorCode, beat.ErrorCode, l.Misroutes())
		}
		l.wantMetric(to, "num_partitions", "loading", 1)

		l.SlowLoads(time.Second)
		release()
		time.Sleep(time.Second - 1)
		l.wantCommitted(next, 0, kerr.CoordinatorLoadInProgress)
		time.Sleep(time.Second)
		l.wantCommitted(next, 7, nil)
		l.wantMetric(to, "num_partitions", "loading", 0)
		l.wantMetric(to, "partition_load_time_max", "", 1000)
		if !slices.ContainsFunc(l.CoordinatorShards(), func(s brokerlab.CoordinatorShard) bool {
			return s.Broker == to && s.Partition == coordinator.PartitionFor("g", 3) && s.Load.Records == 1
		}) || !slices.Equal(l.Groups()[to], []string{"g"}) {
			l.t.Fatalf("shards %+v, groups %v", l.CoordinatorShards(), l.Groups())
		}
	})
}

// wantMetric checks a gauge of a broker's group coordinator.
func (l groupLab) wantMetric(broker int32, name, state string, want float64) {
	l.t.Helper()
	families, err := l.Gatherer().Gather()
	l.must(err)
	for _, family := range families {
		for _, m := range family.Metric {
			labels := map[string]string{}
			for _, pair := range m.Label {
				labels[pair.GetName()] = pair.GetValue()
			}
			if family.GetName() == "kafka_server_group_coordinator_metrics_"+name &&
				labels["broker"] == fmt.Sprint(broker) &&
				labels["state"] == state && m.GetGauge().GetValue() == want {
				return
			}
		}
	}
	l.t.Fatalf("broker %d has no %s %s of %v", broker, name, state, want)
}

func TestCommitWaitsForReplication(t *testing.T) {
	inGroupLab(t, func(l groupLab) {
		leader := l.coordinator()
		writer, reader, follower := l.direct(leader), l.direct(leader), leader%3+1
		l.must(l.commit(writer, 1))
		l.must(l.PauseReplication(follower))
		acknowledged := make(chan error, 1)
		go func() { acknowledged <- l.commit(writer, 2) }()
		time.Sleep(4 * time.Second)
		if len(acknowledged) != 0 {
			l.t.Fatalf("answered while replication was paused: %v", <-acknowledged)
		}
		l.wantCommitted(reader, 1, nil)
		l.must(l.ResumeReplication(follower))
		l.must(<-acknowledged)
		l.wantCommitted(reader, 2, nil)
	})
}

func TestDeposedCoordinatorDoesNotAcknowledge(t *testing.T) {
	inGroupLab(t, func(l groupLab) {
		from := l.coordinator()
		to := from%3 + 1
		old, next := l.direct(from), l.direct(to)
		l.must(l.DelayMetadata(from, time.Second))
		l.must(l.MoveCoordinator("g", to))
		if err := l.commit(old, 1); !errors.Is(err, kerr.NotCoordinator) {
			l.t.Fatalf("a commit at the old coordinator gave %v", err)
		}
		l.wantCommitted(next, -1, nil)
	})
}

func TestNoAcknowledgedCommitIsLost(t *testing.T) {
	for seed := range uint64(4) {
		inGroupLab(t, func(l groupLab) {
			var (
				clients      sync.WaitGroup
				acknowledged atomic.Int64
				reads        int
			)
			ctx, stop := context.WithCancel(l.t.Context())
			defer clients.Wait()
			defer stop()
			writer, reader := l.client(), l.client()
			l.must(l.commit(writer, 0))
			clients.Go(func() {
				for offset := int64(1); ctx.Err() == nil; offset++ {
					if l.commit(writer, offset) == nil {
						acknowledged.Store(offset)
					}
					time.Sleep(300 * time.Millisecond)
				}
			})
			clients.Go(func() {
				for ; ctx.Err() == nil; time.Sleep(130 * time.Millisecond) {
					floor := acknowledged.Load()
					if got, err := l.committed(reader, false); err == nil && got < floor {
						l.t.Errorf("seed %d: read %d after %d was acknowledged", seed, got, floor)
					} else if err == nil {
						reads++
					}
				}
			})
			l.disturb(seed, 12)
			stop()
			clients.Wait()
			got, err := l.committed(reader, false)
			if err != nil || got < acknowledged.Load() || got < 10 || reads < 10 {
				l.t.Errorf("seed %d: ended at %d, %v after %d reads, with %d acknowledged",
					seed, got, err, reads, acknowledged.Load())
			}
		})
	}
}

func TestStableGroupSurvivesMoves(t *testing.T) {
	protocols := map[kmsg.Key][]kgo.Opt{kmsg.Heartbeat: nil, kmsg.ConsumerGroupHeartbeat: {kgo.ServerSideBalancer()}}
	for protocol, opts := range protocols {
		inGroupLab(t, func(l groupLab) {
			var rebalances atomic.Int32
			count := func(context.Context, *kgo.Client, map[string][]int32) { rebalances.Add(1) }
			member := slices.Clip(append(opts,
				kgo.ConsumerGroup("g"), kgo.ConsumeTopics("in"),
				kgo.OnPartitionsRevoked(count), kgo.OnPartitionsLost(count),
				kgo.DisableAutoCommit(), // its loop waits on a mutex, which would stop the bubble's clock
			))
			a, b := l.client(member...), l.client(member...)
			time.Sleep(time.Minute)
			identity := func() string {
				idA, epochA := a.GroupMetadata()
				idB, epochB := b.GroupMetadata()
				if epochA < 1 || epochA != epochB {
					l.t.Fatalf("the members are at epochs %d and %d", epochA, epochB)
				}
				return fmt.Sprint(idA, " ", idB, " ", epochA, " ", rebalances.Load())
			}
			before := identity()
			l.disturb(1, 12)
			l.ResetJournal()
			time.Sleep(time.Minute) // a member that the coordinator forgot has noticed by now
			if after := identity(); after != before {
				l.t.Errorf("members, epoch and rebalances went from %s to %s", before, after)
			}
			if !slices.ContainsFunc(l.Journal(), func(e brokerlab.Entry) bool {
				return e.Key == protocol &&
					e.Code == 0
			}) {
				l.t.Errorf("no %s was accepted afterwards", protocol.Name())
			}
		})
	}
}

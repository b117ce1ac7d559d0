package replica_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/internal/network"
	"github.com/kroute/kroute/brokerlab/internal/record"
	wt "github.com/kroute/kroute/brokerlab/internal/wiretest"
)

func batch(values ...string) record.Batch { return wt.Batch(record.NoProducer(), values...) }

func wantISR(t *testing.T, lab wt.Lab, want ...int32) {
	t.Helper()
	wt.Want(t, "ISR", fmt.Sprint(slices.Sorted(slices.Values(lab.Partition().ISR))), fmt.Sprint(want))
}

// wantEverywhere checks the committed values of every replica.
func wantEverywhere(t *testing.T, lab wt.Lab, offset int64, want ...string) {
	t.Helper()
	lab.Sync()
	time.Sleep(time.Second) // followers learn the high watermark when their poll ends
	for _, id := range lab.Partition().Replicas {
		wt.Want(t, fmt.Sprint("log of broker ", id), fmt.Sprint(lab.Connect(id).Values(offset)), fmt.Sprint(want))
	}
}

func TestLaggardLeavesAndRejoinsTheISR(t *testing.T) {
	wt.Run(t, brokerlab.Config{}, func(t *testing.T, lab wt.Lab) {
		lab.Create(3)
		lab.Must(lab.PauseReplication(3))
		time.Sleep(time.Hour)
		wantISR(t, lab, 1, 2, 3) // it lacks nothing yet

		c := lab.Connect(1)
		wt.WantCode(t, c.Produce(-1, batch("a")).ErrorCode, kerr.RequestTimedOut)
		p := lab.Partition()
		wt.Want(t, "high watermark and end", [2]int64{p.HighWatermark, p.End}, [2]int64{0, 1})
		time.Sleep(19 * time.Second)
		wantISR(t, lab, 1, 2, 3)
		time.Sleep(17 * time.Second)
		wantISR(t, lab, 1, 2)
		wt.Want(t, "high watermark without the laggard", lab.Partition().HighWatermark, 1)

		c.Store(-1, "b")
		lab.Must(lab.ResumeReplication(3))
		wantISR(t, lab, 1, 2, 3)
		wantEverywhere(t, lab, 0, "a", "b")
	})
}

func TestTooFewInSyncReplicas(t *testing.T) {
	wt.Run(t, brokerlab.Config{}, func(t *testing.T, lab wt.Lab) {
		lab.Create(3, "min.insync.replicas", "2")
		c := lab.Connect(1)
		lab.Must(lab.StopBroker(2))
		c.Store(-1, "a")
		lab.Must(lab.StopBroker(3))
		wt.WantCode(t, c.Produce(-1, batch("refused")).ErrorCode, kerr.NotEnoughReplicas)
		c.Store(1, "b")
		wt.Want(t, "high watermark below min ISR", lab.Partition().HighWatermark, 1)

		lab.Must(lab.StartBroker(2))
		lab.Must(lab.StartBroker(3))
		wantEverywhere(t, lab, 0, "a", "b")
	})
}

func TestFormerLeaderTruncatesWhatNobodyCopied(t *testing.T) {
	wt.Run(t, brokerlab.Config{}, func(t *testing.T, lab wt.Lab) {
		lab.Create(3)
		stale := lab.Connect(1)
		stale.Store(-1, "a")
		lab.Must(lab.DelayMetadata(1, time.Hour))
		lab.Must(lab.MoveLeader(wt.Topic, 0, 2))
		synctest.Wait()
		stale.Store(1, "lost", "lost too")
		parked := wt.ProduceRequest(-1, batch("never acknowledged"))
		stale.Post(parked)
		lab.Connect(2).Store(1, "b")
		synctest.Wait()

		lab.Must(lab.DelayMetadata(1, 0))
		wt.WantCode(t, wt.Await[*kmsg.ProduceResponse](stale, parked).Topics[0].Partitions[0].ErrorCode,
			kerr.NotLeaderForPartition)
		wantEverywhere(t, lab, 0, "a", "b")
	})
}

func TestNewLeaderWithholdsOffsetsUntilItsLogIsCommitted(t *testing.T) {
	wt.Run(t, brokerlab.Config{}, func(t *testing.T, lab wt.Lab) {
		lab.Create(3)
		lab.Must(lab.PauseReplication(3))
		lab.Connect(1).Store(1, "a")
		synctest.Wait()
		lab.Must(lab.MoveLeader(wt.Topic, 0, 2))
		c := lab.Connect(2)
		wt.WantCode(t, c.ListOffset(-1).ErrorCode, kerr.OffsetNotAvailable)
		wt.WantCode(t, c.ListOffset(-2).ErrorCode, nil)
		lab.Must(lab.ResumeReplication(3))
		synctest.Wait()
		wt.Want(t, "end offset", c.ListOffset(-1).Offset, 1)
	})
}

func TestFollowerBehindTheLeadersStartBeginsAgainThere(t *testing.T) {
	wt.Run(t, brokerlab.Config{}, func(t *testing.T, lab wt.Lab) {
		lab.Create(3, "retention.ms", "60000")
		lab.Must(lab.StopBroker(3))
		lab.Connect(1).Store(-1, "expired", "expired")
		time.Sleep(6 * time.Minute)
		lab.Connect(1).Store(-1, "kept")
		lab.Must(lab.StartBroker(3))
		wantEverywhere(t, lab, 2, "kept")
		wt.WantCode(t, lab.Connect(3).Fetch(wt.FetchRequest(0)).ErrorCode, kerr.OffsetOutOfRange)
	})
}

func TestNewLeaderRecognisesARetriedBatch(t *testing.T) {
	wt.Run(t, brokerlab.Config{}, func(t *testing.T, lab wt.Lab) {
		lab.Create(3)
		once := wt.Batch(record.Producer{ID: 7}, "once")
		wt.WantCode(t, lab.Connect(1).Produce(-1, once).ErrorCode, nil)
		lab.Must(lab.MoveLeader(wt.Topic, 0, 2))
		again := lab.Connect(2).Produce(-1, once)
		wt.WantCode(t, again.ErrorCode, nil)
		wt.Want(t, "offset of the retry", again.BaseOffset, 0)
		wantEverywhere(t, lab, 0, "once")
	})
}

func TestThrottleSlowsOnlyReplicasOutOfSync(t *testing.T) {
	wt.Run(t, brokerlab.Config{Settings: map[string]string{"leader.replication.throttled.rate": "10000"}},
		func(t *testing.T, lab wt.Lab) {
			lab.Create(3, "leader.replication.throttled.replicas", "0:1")
			lab.Must(lab.StopBroker(3))
			c, start := lab.Connect(1), time.Now()
			for range 100 {
				c.Store(-1, strings.Repeat("x", 900))
			}
			wt.Want(t, "virtual time for writes in sync", time.Since(start), 0)
			lab.Must(lab.StartBroker(3))
			lab.Sync()
			if took := time.Since(start); took < 8*time.Second || took > 12*time.Second {
				t.Errorf("copying 97 kB at 10 kB/s took %v of virtual time", took)
			}
		})
}

// followerFetches returns how many fetches of followers the brokers have answered.
func followerFetches(lab wt.Lab) (total float64) {
	synctest.Wait()
	families, err := lab.Gatherer().Gather()
	lab.Must(err)
	for _, family := range families {
		for _, m := range family.Metric {
			if family.GetName() == "kafka_network_requestmetrics_requests_total" &&
				strings.Contains(m.String(), "FetchFollower") {
				total += m.Counter.GetValue()
			}
		}
	}
	return total
}

func TestIdleFollowersStopPolling(t *testing.T) {
	wt.Run(t, brokerlab.Config{}, func(t *testing.T, lab wt.Lab) {
		lab.Must(lab.CreateTopic(wt.Topic, 300, 3, nil))
		lab.Connect(1).Store(-1, "a")
		time.Sleep(5 * time.Second)
		before := followerFetches(lab)
		if before == 0 {
			t.Fatal("no follower fetched through the pipeline")
		}
		time.Sleep(24 * time.Hour)
		wt.Want(t, "fetches after an idle day", followerFetches(lab), before)

		start := time.Now()
		lab.Connect(1).Store(-1, "b")
		wt.Want(t, "virtual time for the next write", time.Since(start), 0)
	})
}

// brokers is one more than the replicas, so that the partition can be reassigned.
const brokers = 4

func TestAcknowledgedRecordsSurviveSeededFailures(t *testing.T) {
	for seed := range uint64(25) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			wt.Run(t, brokerlab.Config{Brokers: brokers}, func(t *testing.T, lab wt.Lab) {
				lab.Create(3, "min.insync.replicas", "2")
				acked := writeWhile(t, lab, func() { breakBrokers(lab, rand.New(rand.NewPCG(seed, 0))) })
				time.Sleep(time.Minute)
				lab.Sync()
				log := lab.Connect(lab.Partition().Leader).Values(0)
				if len(acked) == 0 {
					t.Fatal("no write was acknowledged")
				}
				for value, offset := range acked {
					if offset >= int64(len(log)) || log[offset] != value {
						t.Fatalf("%s was acknowledged at offset %d, and is not there", value, offset)
					}
				}
				wantEverywhere(t, lab, 0, log...)
			})
		})
	}
}

// breakBrokers applies random controls, some of which the state forbids, and then heals all.
func breakBrokers(lab wt.Lab, rng *rand.Rand) {
	lag := func(id int32) error { return lab.DelayMetadata(id, time.Duration(rng.IntN(3))*time.Second) }
	slow := func(id int32) error { return lab.DelayReplication(id, time.Duration(rng.IntN(3))*200*time.Millisecond) }
	lead := func(id int32) error { return lab.MoveLeader(wt.Topic, 0, id) }
	drain := func(id int32) error {
		conn, err := lab.Dial(context.Background(), "tcp", lab.Addr(lab.Controller()))
		if err != nil {
			return err
		}
		defer conn.Close()
		others := slices.DeleteFunc([]int32{1, 2, 3, 4}, func(other int32) bool { return other == id })
		return network.NewClient(conn,
			"admin").Send(&kmsg.AlterPartitionAssignmentsRequest{Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{
			{Topic: wt.Topic, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Replicas: others}}},
		}})
	}
	controls := []func(int32) error{
		lab.StopBroker, lab.KillBroker, lab.HangBroker, lag, slow, lead, lead, drain,
		lab.StartBroker, lab.StartBroker, lab.StartBroker, lab.StartBroker, lab.ResumeBroker, lab.ResumeBroker,
	}
	for range 40 {
		time.Sleep(time.Duration(1+rng.IntN(8)) * 500 * time.Millisecond)
		_ = controls[rng.IntN(len(controls))](1 + rng.Int32N(brokers))
	}
	for id := int32(1); id <= brokers; id++ {
		lab.Must(lab.DelayMetadata(id, 0))
		lab.Must(lab.DelayReplication(id, 0))
		lab.Must(lab.StartBroker(id))
		lab.Must(lab.ResumeBroker(id))
	}
}

// writeWhile keeps writing to every broker, stale leaders included, and returns
// the offsets of the writes that were acknowledged with acks=all.
func writeWhile(t *testing.T, lab wt.Lab, run func()) map[string]int64 {
	var mu sync.Mutex
	var writers sync.WaitGroup
	acked, done := map[string]int64{}, make(chan struct{})
	for id := int32(1); id <= brokers; id++ {
		writers.Go(func() {
			for n := 0; ; n++ {
				value, acks := fmt.Sprint(id, "/", n), []int16{-1, -1, 1}[n%3]
				if offset, ok := tryWrite(t, lab, id, acks, value); ok && acks == -1 {
					mu.Lock()
					acked[value] = offset
					mu.Unlock()
				}
				select {
				case <-done:
					return
				case <-time.After(500 * time.Millisecond):
				}
			}
		})
	}
	run()
	close(done)
	writers.Wait()
	return acked
}

func tryWrite(t *testing.T, lab wt.Lab, id int32, acks int16, value string) (offset int64, ok bool) {
	conn, err := lab.Dial(t.Context(), "tcp", lab.Addr(id))
	if err != nil {
		return 0, false
	}
	defer conn.Close()
	resp, err := network.NewClient(conn, "writer").Request(wt.ProduceRequest(acks, batch(value)))
	if err != nil {
		return 0, false
	}
	p := resp.(*kmsg.ProduceResponse).Topics[0].Partitions[0]
	return p.BaseOffset, p.ErrorCode == 0
}

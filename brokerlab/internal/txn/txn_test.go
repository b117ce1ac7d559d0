package txn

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

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/coordinator"
	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/coordtest"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

const (
	timeout    = time.Minute
	sweepEvery = 10 * time.Second
	expiration = time.Hour
)

// A rig is a service with one shard. Its broker leads orders/0 and orders/1,
// and writes down the markers that it gets.
type rig struct {
	*Service
	*coordtest.Leadership
	t   *testing.T
	log *coordtest.Log
	mux api.Mux

	leader      sync.Mutex
	unreachable bool
	markers     []string
}

func inRig(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) { test(newRig(t, coordtest.NewLog())) })
}

func newRig(t *testing.T, log *coordtest.Log) *rig {
	r := &rig{t: t, log: log}
	image := &metadata.Image{Brokers: []metadata.Broker{{ID: 1}}}
	image.Topics = image.Topics.With(map[string]*metadata.Topic{
		"orders": {Name: "orders", Partitions: []*metadata.Partition{{Leader: 1}, {Leader: 1}}},
	})
	loader := coordinator.NewLoader(coordinator.LoaderConfig[Record]{Reader: log, Codec: Codec{}})
	t.Cleanup(loader.Close)
	r.Service = NewService(
		Config{
			MaxTimeout: timeout, TimeoutCheckInterval: sweepEvery,
			Expiration: expiration, ExpiryCheckInterval: expiration,
		},
		Broker{
			Authorize: coordtest.AllowAll, Image: func() *metadata.Image { return image }, Request: r.writeMarkers,
			Partitions: func() int32 { return 1 }, AllocateProducerIDs: func() (int64, int32) { return 0, 1000 },
		},
		coordinator.Config[*Shard, Record]{Codec: Codec{}, Writer: log, Loader: loader})
	t.Cleanup(r.Close)
	r.Register(&r.mux)
	r.Leadership = coordtest.Lead(r.Runtime)
	return r
}

func (r *rig) writeMarkers(_ context.Context, _ int32, req kmsg.Request) (kmsg.Response, error) {
	r.leader.Lock()
	defer r.leader.Unlock()
	if r.unreachable {
		return nil, kerr.NetworkException
	}
	m := req.(*kmsg.WriteTxnMarkersRequest).Markers[0]
	r.markers = append(r.markers, fmt.Sprintf("commit=%t epoch=%d coordinator=%d %v",
		m.Committed, m.ProducerEpoch, m.CoordinatorEpoch, m.Topics[0].Partitions))
	topic := kmsg.WriteTxnMarkersResponseMarkerTopic{Topic: "orders"}
	for _, p := range m.Topics[0].Partitions {
		topic.Partitions = append(topic.Partitions, kmsg.WriteTxnMarkersResponseMarkerTopicPartition{Partition: p})
	}
	marker := kmsg.WriteTxnMarkersResponseMarker{Topics: []kmsg.WriteTxnMarkersResponseMarkerTopic{topic}}
	return &kmsg.WriteTxnMarkersResponse{Markers: []kmsg.WriteTxnMarkersResponseMarker{marker}}, nil
}

func (r *rig) setUnreachable(unreachable bool) {
	r.leader.Lock()
	defer r.leader.Unlock()
	r.unreachable = unreachable
}

// want checks id t's state and all the markers since the last check.
func (r *rig) want(state string, markers ...string) {
	r.t.Helper()
	synctest.Wait()
	req := &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{"t"}}
	got := coordtest.Send[*kmsg.DescribeTransactionsResponse](r.t, &r.mux, req).Response().TransactionStates[0].State
	r.leader.Lock()
	defer r.leader.Unlock()
	if got != state || !slices.Equal(r.markers, markers) {
		r.t.Fatalf("got %q with markers %q, want %q with %q", got, r.markers, state, markers)
	}
	r.markers = nil
}

func initRequest(id string, has coordinator.Producer) *kmsg.InitProducerIDRequest {
	return &kmsg.InitProducerIDRequest{
		Version: 5, TransactionalID: &id, TransactionTimeoutMillis: int32(timeout.Milliseconds()),
		ProducerID: has.ID, ProducerEpoch: has.Epoch,
	}
}

func addRequest(id string, p coordinator.Producer, partitions ...int32) *kmsg.AddPartitionsToTxnRequest {
	return &kmsg.AddPartitionsToTxnRequest{
		Version: 3, TransactionalID: id, ProducerID: p.ID, ProducerEpoch: p.Epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: "orders", Partitions: partitions}},
	}
}

func endRequest(id string, p coordinator.Producer, commit bool) *kmsg.EndTxnRequest {
	return &kmsg.EndTxnRequest{
		Version: 4, TransactionalID: id, ProducerID: p.ID, ProducerEpoch: p.Epoch, Commit: commit,
	}
}

func (r *rig) init(has coordinator.Producer, want error) coordinator.Producer {
	r.t.Helper()
	resp := coordtest.Send[*kmsg.InitProducerIDResponse](r.t, &r.mux, initRequest("t", has)).Response()
	coordtest.WantCode(r.t, "init", resp.ErrorCode, want)
	return coordinator.Producer{ID: resp.ProducerID, Epoch: resp.ProducerEpoch}
}

func (r *rig) add(p coordinator.Producer, want error, partitions ...int32) {
	r.t.Helper()
	resp := coordtest.Send[*kmsg.AddPartitionsToTxnResponse](r.t, &r.mux, addRequest("t", p, partitions...)).Response()
	coordtest.WantCode(r.t, "add", resp.Topics[0].Partitions[0].ErrorCode, want)
}

func (r *rig) end(p coordinator.Producer, commit bool, want error) {
	r.t.Helper()
	coordtest.WantCode(r.t, "end",
		coordtest.Send[*kmsg.EndTxnResponse](r.t, &r.mux, endRequest("t", p, commit)).Response().ErrorCode, want)
}

// begin opens a transaction on orders/0.
func (r *rig) begin() coordinator.Producer {
	r.t.Helper()
	p := r.init(coordinator.NoProducer(), nil)
	r.add(p, nil, 0)
	return p
}

func TestCommitAndAbort(t *testing.T) {
	inRig(t, func(r *rig) {
		p := r.init(coordinator.NoProducer(), nil)
		r.end(p, true, kerr.InvalidTxnState)
		r.add(p, kerr.OperationNotAttempted, 0, 2)
		r.add(coordinator.Producer{ID: 5}, kerr.InvalidProducerIDMapping, 0)
		r.want("Empty")
		r.add(p, nil, 1)
		r.add(p, nil, 0, 1)
		r.want("Ongoing")
		r.end(p, true, nil)
		r.end(p, true, nil)
		r.end(p, false, kerr.InvalidTxnState)
		r.want("CompleteCommit", "commit=true epoch=0 coordinator=2 [0 1]")
		r.add(p, nil, 1)
		r.end(p, false, nil)
		r.want("CompleteAbort", "commit=false epoch=0 coordinator=2 [1]")
	})
}

func TestFencing(t *testing.T) {
	inRig(t, func(r *rig) {
		old := r.begin()
		r.init(coordinator.NoProducer(), kerr.ConcurrentTransactions)
		r.want("CompleteAbort", "commit=false epoch=1 coordinator=2 [0]")
		p := r.init(coordinator.NoProducer(), nil)
		r.add(old, kerr.ProducerFenced, 0)
		r.end(old, true, kerr.ProducerFenced)
		r.init(old, kerr.ProducerFenced)
		r.Failover(func() {})
		r.init(old, kerr.ProducerFenced)
		bumped, again := r.init(p, nil), r.init(p, nil)
		if bumped != again || bumped != (coordinator.Producer{ID: old.ID, Epoch: 3}) {
			r.t.Fatalf("bumping %v gave %v, and then %v", p, bumped, again)
		}
	})
}

func TestALostBumpCanBeRepeatedAfterAnotherFailedToAppend(t *testing.T) {
	inRig(t, func(r *rig) {
		first := r.init(coordinator.NoProducer(), nil)
		bumped := r.init(first, nil)
		r.log.FailNext(kerr.NotEnoughReplicas)
		r.init(coordinator.NoProducer(), kerr.CoordinatorNotAvailable)
		if again := r.init(first, nil); again != bumped {
			t.Errorf("the repeated bump gave %v, want %v", again, bumped)
		}
	})
}

func TestExhaustedEpochGetsANewProducerID(t *testing.T) {
	inRig(t, func(r *rig) {
		worn := newTransaction()
		worn.ProducerID, worn.ProducerEpoch = 7, lastEpoch
		scheduleWrite(r.Service, "test", 0, func(s *Shard) (write, int, error) {
			return s.step(Record{"t", &worn}), 0, nil
		})
		synctest.Wait()
		p, again := r.init(producerOf(&worn), nil), r.init(producerOf(&worn), nil)
		if p != again || p != (coordinator.Producer{ID: 0}) {
			r.t.Fatalf("got %v, and then %v", p, again)
		}
	})
}

func TestMarkersWaitForThePrepareToCommit(t *testing.T) {
	inRig(t, func(r *rig) {
		p := r.begin()
		r.log.FailNext(kerr.NotEnoughReplicas)
		r.end(p, false, kerr.CoordinatorNotAvailable)
		r.log.Pause()
		call := coordtest.Send[*kmsg.EndTxnResponse](r.t, &r.mux, endRequest("t", p, true))
		r.add(p, kerr.ConcurrentTransactions, 1)
		time.Sleep(2 * timeout)
		coordtest.WantCode(r.t, "end", call.Response().ErrorCode, kerr.CoordinatorNotAvailable)
		r.want("Ongoing")
		r.log.Resume()
		time.Sleep(time.Minute)
		r.want("CompleteCommit", "commit=true epoch=0 coordinator=2 [0]")
	})
}

func TestNewCoordinatorFinishesAPreparedTransaction(t *testing.T) {
	inRig(t, func(r *rig) {
		p := r.begin()
		r.setUnreachable(true)
		r.end(p, true, nil)
		r.add(p, kerr.ConcurrentTransactions, 0)
		r.want("PrepareCommit")
		r.Failover(func() { r.setUnreachable(false) })
		time.Sleep(time.Minute)
		r.want("CompleteCommit", "commit=true epoch=0 coordinator=4 [0]")
	})
}

func TestReelectedCoordinatorSendsMarkersAtItsNewEpoch(t *testing.T) {
	inRig(t, func(r *rig) {
		p := r.begin()
		r.setUnreachable(true)
		r.end(p, true, nil)
		r.Reelect() // partitions refuse epoch 2 if the coordinator in between has reached them
		r.setUnreachable(false)
		time.Sleep(time.Minute)
		r.want("CompleteCommit", "commit=true epoch=0 coordinator=4 [0]")
	})
}

func TestUncommittedStepFencesNobody(t *testing.T) {
	inRig(t, func(r *rig) {
		p := r.begin()
		r.log.Pause()
		coordtest.Send[kmsg.Response](r.t, &r.mux, initRequest("t", coordinator.NoProducer()))
		r.add(p, kerr.ConcurrentTransactions, 1)
		r.end(p, true, kerr.ConcurrentTransactions)
		r.Failover(r.log.Truncate)
		r.log.Resume()
		r.end(p, true, nil)
		r.want("CompleteCommit", "commit=true epoch=0 coordinator=4 [0]")
	})
}

func TestTimeoutAndExpiry(t *testing.T) {
	inRig(t, func(r *rig) {
		p := r.begin()
		r.Failover(func() {})
		time.Sleep(timeout)
		r.want("Ongoing")
		time.Sleep(sweepEvery)
		r.want("CompleteAbort", "commit=false epoch=1 coordinator=4 [0]")
		r.end(p, true, kerr.ProducerFenced)
		time.Sleep(2 * expiration)
		r.want("")
	})
}

func (r *rig) durable() []Record {
	records, _ := coordinator.ScheduleReadAllOperation(r.Runtime, (*Shard).list).Wait(r.t.Context())
	slices.SortFunc(records, func(a, b Record) int { return strings.Compare(a.id, b.id) })
	return records
}

func TestReplayingTheLogGivesTheCommittedState(t *testing.T) {
	seen := map[kmsg.TransactionState]bool{}
	for seed := range uint64(10) {
		inRig(t, func(r *rig) {
			random, producers := rand.New(rand.NewPCG(seed, 0)), map[string]coordinator.Producer{}
			for step := range 100 {
				id := fmt.Sprint("t", random.IntN(2))
				send := func(req kmsg.Request) { coordtest.Send[kmsg.Response](r.t, &r.mux, req) }
				actions := []func(){
					func() { send(initRequest(id, coordinator.NoProducer())) },
					func() { send(addRequest(id, producers[id], 0)) },
					func() { send(addRequest(id, producers[id], 1)) },
					func() { send(endRequest(id, producers[id], random.IntN(3) > 0)) },
					func() { r.setUnreachable(random.IntN(3) == 0); time.Sleep(sweepEvery) },
					func() { r.log.FailNext(kerr.KafkaStorageError) },
					func() { r.Failover(r.log.Truncate) },
					r.log.Pause, r.log.Step, r.log.Resume, r.log.Resume, r.log.Compact,
				}
				actions[random.IntN(len(actions))]()
				synctest.Wait()

				log := r.log.CommittedCopy()
				log.Pause() // so that the second coordinator's own steps stay out of its view
				replayed, live := newRig(r.t, log), r.durable()
				diff := cmp.Diff(live, replayed.durable(),
					cmp.AllowUnexported(Record{}, kmsg.Tags{}),
					cmpopts.IgnoreUnexported(transaction{}), cmpopts.EquateEmpty())
				if diff != "" {
					r.t.Fatalf("seed %d, step %d (-live +replayed):\n%s", seed, step, diff)
				}
				replayed.Close()
				for _, record := range live {
					producers[record.id], seen[record.value.State] = producerOf(record.value), true
				}
			}
		})
	}
	if len(seen) != 6 {
		t.Errorf("the runs reached only %v", seen)
	}
}

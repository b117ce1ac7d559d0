package admin_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
)

// unverified lets a producer write to a partition that it never added to its
// transaction, which is how transactions come to hang.
func unverified() brokerlab.Config {
	return brokerlab.Config{
		Settings: map[string]string{
			"transaction.partition.verification.enable": "false", "transaction.state.log.num.partitions": "6",
		},
	}
}

func (r *rig) initProducer(id string) producer {
	r.Helper()
	given := ask[*kmsg.InitProducerIDResponse](r, &kmsg.InitProducerIDRequest{
		TransactionalID: &id, TransactionTimeoutMillis: 600_000, ProducerID: -1, ProducerEpoch: -1,
	})
	r.must(kerr.ErrorForCode(given.ErrorCode))
	return producer{&id, given.ProducerID, given.ProducerEpoch}
}

// begin leaves a transaction open, with a record in t1/0.
func (r *rig) begin(id string) producer {
	r.Helper()
	p := r.initProducer(id)
	added := ask[*kmsg.AddPartitionsToTxnResponse](r, &kmsg.AddPartitionsToTxnRequest{
		TransactionalID: id, ProducerID: p.id, ProducerEpoch: p.epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: "t1", Partitions: []int32{0}}},
	}, resolver.MaxVersion(3))
	r.must(kerr.ErrorForCode(added.Topics[0].Partitions[0].ErrorCode))
	r.write("t1", 0, 1, p)
	return p
}

func (r *rig) hanging(minAge time.Duration) (found []string) {
	r.Helper()
	hanging, err := r.FindHangingTransactions(r.ctx, nil, minAge)
	r.must(err)
	for _, t := range hanging {
		found = append(found, fmt.Sprintf("%s/%d@%d %s", t.Topic, t.Partition, t.CurrentTxnStartOffset, t.TxnID))
	}
	return found
}

func TestHangingTransactionsAreFoundAndAborted(t *testing.T) {
	onRig(t, unverified(), func(r *rig) {
		r.topic("t1", []int32{1, 2}, []int32{2, 3})
		x1 := r.begin("x1")
		r.write("t1", 1, 1, x1)
		time.Sleep(time.Minute)
		r.write("t1", 1, 1, producer{txnID: new("forgotten"), id: x1.id + 500})
		same(r, "all", r.hanging(0), []string{"t1/1@0 x1", "t1/1@1 "})
		same(r, "old ones", r.hanging(30*time.Second), []string{"t1/1@0 x1"})

		hanging, err := r.FindHangingTransactions(r.ctx, partitionSet("t1"), 0)
		r.must(err)
		r.must(r.AbortTransaction(r.ctx, hanging[0].DescribedProducer))
		r.lose(kmsg.WriteTxnMarkers, false)
		r.failures(r.AbortTransaction(r.ctx, hanging[1].DescribedProducer), "t1/1 OUTCOME_UNKNOWN")
		r.lose(kmsg.WriteTxnMarkers, true)
		r.must(r.AbortTransaction(r.ctx, hanging[1].DescribedProducer))
		same(r, "after aborting", r.hanging(0), nil)
		topic, _ := r.lab.Topic("t1")
		same(r, "last stable offsets", []int64{
			topic.Partitions[0].LastStable, topic.Partitions[1].LastStable,
		}, []int64{0, 4})
	})
}

func TestATransactionIsNotCalledHangingOnSilence(t *testing.T) {
	for _, key := range []kmsg.Key{kmsg.ListTransactions, kmsg.DescribeTransactions} {
		onRig(t, unverified(), func(r *rig) {
			r.topic("t1", []int32{1})
			r.begin("x1")
			coordinator, err := r.lab.TransactionCoordinator("x1")
			r.must(err)
			r.lab.Inject(brokerlab.Fault{
				Keys: []kmsg.Key{key}, Broker: coordinator, Code: kerr.CoordinatorLoadInProgress.Code,
			})
			hanging, err := r.FindHangingTransactions(r.ctx, partitionSet("t1"), 0)
			r.failures(err, "t1/0 COORDINATOR_LOAD_IN_PROGRESS")
			same(r, "hanging", len(hanging), 0)
		})
	}
}

func TestATransactionThatEndsBetweenTheLooksIsNotHanging(t *testing.T) {
	onRig(t, unverified(), func(r *rig) {
		r.topic("t1", []int32{1})
		x1 := r.begin("x1")
		r.lab.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.ListTransactions}, Delay: time.Second})
		ended := make(chan error, 1)
		time.AfterFunc(time.Second/2, func() {
			ended <- errOnly(r.Resolver().Request(r.ctx, &kmsg.EndTxnRequest{
				TransactionalID: "x1", ProducerID: x1.id, ProducerEpoch: x1.epoch, Commit: true,
			}))
		})
		same(r, "hanging", r.hanging(0), nil)
		r.must(<-ended)
		topic, _ := r.lab.Topic("t1")
		same(r, "last stable offset", topic.Partitions[0].LastStable, 2)
	})
}

func TestAListingOfTransactionsIsWholeDuringAFailover(t *testing.T) {
	onRig(t, unverified(), func(r *rig) {
		r.topic("t1", []int32{1})
		r.begin("x1")
		from, err := r.lab.TransactionCoordinator("x1")
		r.must(err)
		// The old owner lets go at once, and the new one hears of it late.
		to := from%3 + 1
		r.must(r.lab.DelayMetadata(to, 2*time.Second))
		r.must(r.lab.MoveLeader("__transaction_state", 1, to)) // x1 hashes to 3769, and so to partition 1
		result, err := r.Resolver().Do(r.ctx, kmsg.NewPtrListTransactionsRequest())
		r.must(err)
		same(r, "ids in a plain listing", len(result.Response.(*kmsg.ListTransactionsResponse).TransactionStates), 0)

		_, err = r.ListTransactions(r.within(time.Second), nil, nil)
		if err == nil || !strings.Contains(err.Error(), "__transaction_state/1") {
			r.Fatalf("a short listing ended with %v", err)
		}
		listed, err := r.ListTransactions(r.ctx, nil, nil)
		r.must(err)
		same(r, "coordinator", listed["x1"].Coordinator, to)
	})
}

func TestStaleRoute_TransactionsOutliveTheirCoordinator(t *testing.T) {
	onRig(t, unverified(), func(r *rig) {
		r.topic("t1", []int32{1, 2})
		r.begin("x1")
		r.must(r.lab.MoveTransactionCoordinator("x1", 3))
		described, err := r.DescribeTransactions(r.ctx, "x1")
		r.must(err)
		same(r, "coordinator", described["x1"].Coordinator, 3)

		r.must(r.lab.KillBroker(3))
		listed, err := r.ListTransactions(r.within(time.Minute), nil, []string{"Ongoing"})
		r.must(err)
		same(r, "ids", listed.TransactionalIDs(), []string{"x1"})
		described, err = r.DescribeTransactions(r.ctx, "x1")
		r.must(err)
		if t := described["x1"]; t.Coordinator == 3 || !t.Topics.Lookup("t1", 0) {
			r.Errorf("after the failover: %+v", t)
		}
	})
}

func TestAnOfflineShareOfTheTransactionsIsNamedPromptly(t *testing.T) {
	cfg := unverified()
	cfg.Settings["transaction.state.log.replication.factor"], cfg.Settings["transaction.state.log.min.isr"] = "1", "1"
	onRig(t, cfg, func(r *rig) {
		r.topic("t1", []int32{1, 2, 3})
		r.begin("x1")
		coordinator, err := r.lab.TransactionCoordinator("x1")
		r.must(err)
		r.must(r.lab.StopBroker(coordinator%3 + 1))
		start := time.Now()
		listed, err := r.ListTransactions(r.ctx, nil, nil)
		same(r, "ids", listed.TransactionalIDs(), []string{"x1"})
		if !errors.Is(err, kerr.LeaderNotAvailable) || time.Since(start) > 2*time.Second {
			r.Errorf("after %v: %v", time.Since(start), err)
		}
	})
}

func TestReadingTransactionsCreatesNoTopic(t *testing.T) {
	onRig(t, brokerlab.Config{}, func(r *rig) {
		r.must(errOnly(r.DescribeTransactions(r.ctx)))
		r.failures(errOnly(r.DescribeTransactions(r.ctx, "x1")), "x1 TRANSACTIONAL_ID_NOT_FOUND")
		same(r, "topics", len(r.lab.State().Topics), 0)
		if _, err := r.ListTransactions(r.ctx, nil, []string{"Open"}); !errors.Is(err, kerr.InvalidRequest) {
			r.Errorf("a mistyped state gave %v", err)
		}
	})
}

func TestFencingAbortsTheOpenTransaction(t *testing.T) {
	onRig(t, unverified(), func(r *rig) {
		r.topic("t1", []int32{1})
		x1 := r.begin("x1")
		fenced, err := r.FenceProducers(r.ctx, "x1", "typo")
		r.failures(err, "typo TRANSACTIONAL_ID_NOT_FOUND")
		if f := fenced[1]; f.TxnID != "x1" || f.ProducerID != x1.id || f.ProducerEpoch <= x1.epoch {
			r.Errorf("got %+v", fenced)
		}
		same(r, "last stable offset", r.partition("t1", 0).LastStable, 2)
		described, err := r.DescribeTransactions(r.ctx)
		r.must(err)
		same(r, "ids", described.TransactionalIDs(), []string{"x1"})
		same(r, "timeout", described["x1"].TimeoutMillis, 600_000)
	})
}

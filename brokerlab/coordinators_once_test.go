package brokerlab_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/record"
)

// A copier copies in/0 to out/0 in transactions, and keeps its place in group g.
// It sends the requests itself, because franz-go's transactions hold mutexes
// while they wait, which stops a bubble's clock.
type copier struct {
	groupLab
	ctx      context.Context
	cl       *kgo.Client
	random   *rand.Rand
	producer record.Producer
	// version2 has it speak transactions version 2: it adds no partitions, and each end raises its epoch.
	version2 bool
}

const copierID = "etl"

// succeeds sends req and reports whether the code that it gets is zero.
func succeeds[R kmsg.Response](c *copier, via kmsg.Requestor, req kmsg.Request, code func(R) int16) bool {
	resp, err := via.Request(c.ctx, req)
	return err == nil && code(resp.(R)) == 0
}

func (c *copier) leader(topic string) (broker *kgo.Broker, ok bool) {
	return broker, succeeds(c, c.cl, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}},
		func(r *kmsg.MetadataResponse) int16 {
			broker = c.cl.Broker(int(r.Topics[0].Partitions[0].Leader))
			return 0
		})
}

// run copies until something fails. Starting again fences the old epoch, which
// ends the transaction that it left one way or the other.
func (c *copier) run() {
	start := kmsg.NewPtrInitProducerIDRequest()
	start.TransactionalID, start.TransactionTimeoutMillis = new(copierID), 60_000
	ok := succeeds(c, c.cl, start, func(r *kmsg.InitProducerIDResponse) int16 {
		c.producer = record.Producer{ID: r.ProducerID, Epoch: r.ProducerEpoch, Transactional: true}
		return r.ErrorCode
	})
	for ok {
		time.Sleep(200 * time.Millisecond)
		offset, err := c.committed(c.cl, true)
		ok = errors.Is(err, kerr.UnstableOffsetCommit) || err == nil && c.copy(max(offset, 0))
	}
}

func (c *copier) read(offset int64) (records []record.Record) {
	p := kmsg.NewFetchRequestTopicPartition()
	p.FetchOffset, p.PartitionMaxBytes = offset, 200
	req := kmsg.NewPtrFetchRequest()
	req.ReplicaID = -1
	req.Topics = []kmsg.FetchRequestTopic{{Topic: "in", Partitions: []kmsg.FetchRequestTopicPartition{p}}}
	if leader, ok := c.leader("in"); ok {
		succeeds(c, leader, req, func(r *kmsg.FetchResponse) int16 {
			for batch := range record.Split(r.Topics[0].Partitions[0].RecordBatches) {
				held, err := batch.Records()
				if err != nil {
					c.t.Error(err)
				}
				records = append(records, held...)
			}
			return 0
		})
	}
	return records
}

// copy runs one transaction. One in five is aborted on purpose.
func (c *copier) copy(offset int64) bool {
	records, id, epoch := c.read(offset), c.producer.ID, c.producer.Epoch
	leader, ok := c.leader("out")
	if !ok || len(records) == 0 {
		return false
	}
	batch := record.Build(c.producer, records...)
	c.producer.Sequence += int32(len(records))
	linger := func() bool { time.Sleep(time.Duration(c.random.Int64N(int64(time.Second)))); return true }

	return (c.version2 || succeeds(c, c.cl, &kmsg.AddPartitionsToTxnRequest{
		TransactionalID: copierID, ProducerID: id, ProducerEpoch: epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: "out", Partitions: []int32{0}}},
	}, func(r *kmsg.AddPartitionsToTxnResponse) int16 { return r.Topics[0].Partitions[0].ErrorCode })) &&

		succeeds(c, leader, &kmsg.ProduceRequest{
			TransactionID: new(copierID), Acks: -1, TimeoutMillis: 10_000,
			Topics: []kmsg.ProduceRequestTopic{{
				Topic: "out", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch}},
			}},
		}, func(r *kmsg.ProduceResponse) int16 { return r.Topics[0].Partitions[0].ErrorCode }) && linger() &&

		(c.version2 || succeeds(c, c.cl, &kmsg.AddOffsetsToTxnRequest{
			TransactionalID: copierID, ProducerID: id, ProducerEpoch: epoch, Group: "g",
		},
			func(r *kmsg.AddOffsetsToTxnResponse) int16 { return r.ErrorCode })) &&

		succeeds(c, c.cl, &kmsg.TxnOffsetCommitRequest{
			TransactionalID: copierID, ProducerID: id, ProducerEpoch: epoch, Group: "g", Generation: -1,
			Topics: []kmsg.TxnOffsetCommitRequestTopic{{
				Topic:      "in",
				Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset + int64(len(records))}},
			}},
		}, func(r *kmsg.TxnOffsetCommitResponse) int16 { return r.Topics[0].Partitions[0].ErrorCode }) && linger() &&

		succeeds(c, c.cl, &kmsg.EndTxnRequest{
			TransactionalID: copierID, ProducerID: id, ProducerEpoch: epoch, Commit: c.random.IntN(5) > 0,
		}, func(r *kmsg.EndTxnResponse) int16 {
			if c.version2 && r.ErrorCode == 0 {
				if r.ProducerEpoch != epoch+1 {
					c.t.Errorf("the end of epoch %d gave epoch %d", epoch, r.ProducerEpoch)
				}
				c.producer.Epoch, c.producer.Sequence = r.ProducerEpoch, 0
			}
			return r.ErrorCode
		})
}

// values reads out/0 to its end.
func (l groupLab) values(isolation kgo.IsolationLevel) (values []string) {
	ctx, cancel := context.WithTimeout(l.t.Context(), 10*time.Second)
	defer cancel()
	for cl := l.client(kgo.ConsumeTopics("out"), kgo.FetchIsolationLevel(isolation)); ctx.Err() == nil; {
		cl.PollFetches(ctx).EachRecord(func(r *kgo.Record) { values = append(values, string(r.Value)) })
	}
	return values
}

func TestTransactionsDeliverExactlyOnce(t *testing.T) {
	t.Run("version 1", func(t *testing.T) { testExactlyOnce(t, 1, kversion.V3_0_0()) })
	versions := kversion.V3_0_0()
	versions.SetMaxKeyVersion(kmsg.Produce.Int16(), api.ProduceV2)
	versions.SetMaxKeyVersion(kmsg.TxnOffsetCommit.Int16(), api.TxnOffsetCommitV2)
	versions.SetMaxKeyVersion(kmsg.EndTxn.Int16(), api.EndTxnV2)
	t.Run("version 2", func(t *testing.T) { testExactlyOnce(t, 2, versions) })
}

func testExactlyOnce(t *testing.T, level int16, versions *kversion.Versions) {
	for seed := range uint64(3) {
		inGroupLabWith(t, map[string]int16{"transaction.version": level}, func(l groupLab) {
			var want []string
			producer := l.client(kgo.RecordPartitioner(kgo.ManualPartitioner()))
			for i := range 100 {
				want = append(want, strconv.Itoa(i))
				l.must(producer.ProduceSync(l.t.Context(), &kgo.Record{Topic: "in", Value: []byte(want[i])}).FirstErr())
			}
			l.must(l.commit(producer, 0))

			var running sync.WaitGroup
			ctx, stop := context.WithCancel(l.t.Context())
			defer running.Wait()
			defer stop()
			c := &copier{
				groupLab: l, ctx: ctx, cl: l.client(kgo.MaxVersions(versions)), version2: level == 2,
				random: rand.New(rand.NewPCG(seed, 1)),
			}
			running.Go(func() {
				for ; ctx.Err() == nil; time.Sleep(500 * time.Millisecond) {
					c.run()
				}
			})
			l.disturb(seed, 14)
			for deadline := time.Now().Add(10 * time.Minute); ; time.Sleep(5 * time.Second) {
				if copied, err := l.committed(producer, true); err == nil && copied == int64(len(want)) {
					break
				} else if time.Now().After(deadline) {
					l.t.Fatalf("seed %d: only %d records were copied: %v", seed, copied, err)
				}
			}
			if got := l.values(kgo.ReadCommitted()); !slices.Equal(got, want) {
				l.t.Errorf("seed %d: delivered %v", seed, got)
			}
			if written := len(l.values(kgo.ReadUncommitted())); written <= len(want) {
				l.t.Errorf("seed %d: %d records were written, so none was aborted", seed, written)
			}
		})
	}
}

package admin_test

import (
	"context"
	"errors"
	"hash/crc32"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labtest"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

const rigClientID = "under-test"

// A rig is a lab in fake time, and the client under test.
type rig struct {
	*testing.T
	*admin.Client
	ctx context.Context
	lab *brokerlab.Lab
	// secured says that clients must log in.
	secured bool
}

func onRig(t *testing.T, cfg brokerlab.Config, test func(r *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		cfg.InMemory = true
		r := &rig{T: t, ctx: t.Context(), lab: labtest.Start(t, cfg), secured: cfg.Users != nil}
		r.Client = r.client(resolver.Config{ClientID: rigClientID})
		test(r)
	})
}

// client returns another client, which shares no cache with the first.
func (r *rig) client(cfg resolver.Config) *admin.Client {
	cfg.Seeds, cfg.Dial = r.lab.Addrs(), r.lab.Dial
	if r.secured && cfg.SASL == nil {
		cfg.SASL = loginAs("root")
	}
	res, err := resolver.New(cfg)
	r.must(err)
	r.Cleanup(res.Close)
	return admin.New(res)
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) within(d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(r.ctx, d)
	r.Cleanup(cancel)
	return ctx
}

// topic creates a topic with a list of replicas for each partition.
func (r *rig) topic(name string, replicas ...[]int32) {
	r.Helper()
	_, err := r.client(resolver.Config{}).CreateTopicsWith(r.ctx, admin.TopicSpec{Replicas: replicas}, name)
	r.must(err)
}

func (r *rig) produce(topic string, partition int32, count int) {
	r.Helper()
	r.write(topic, partition, count, producer{id: -1, epoch: -1})
}

// A producer with a transactional id writes transactional batches.
type producer struct {
	txnID *string
	id    int64
	epoch int16
}

// write makes its own batch: kgo's producer holds locks across requests, which
// would stop the fake clock.
func (r *rig) write(topic string, partition int32, count int, p producer) {
	r.Helper()
	now := time.Now().UnixMilli()
	batch := kmsg.RecordBatch{
		Magic: 2, FirstTimestamp: now, MaxTimestamp: now, ProducerID: p.id, ProducerEpoch: p.epoch, FirstSequence: -1,
		NumRecords: int32(count), LastOffsetDelta: int32(count - 1),
	}
	if p.txnID != nil {
		batch.Attributes, batch.FirstSequence = 0x10, 0
	}
	for i := range int32(count) {
		record := kmsg.Record{OffsetDelta: i}
		record.Length = int32(len(record.AppendTo(nil)) - 1)
		batch.Records = record.AppendTo(batch.Records)
	}
	raw := batch.AppendTo(nil)
	batch.Length, batch.CRC = int32(len(raw)-12), int32(crc32.Checksum(raw[21:], crc32.MakeTable(crc32.Castagnoli)))
	resp := ask[*kmsg.ProduceResponse](r,
		&kmsg.ProduceRequest{TransactionID: p.txnID, Acks: -1, TimeoutMillis: 5000, Topics: []kmsg.ProduceRequestTopic{
			{
				Topic:      topic,
				Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: batch.AppendTo(nil)}},
			},
		}}, resolver.MaxVersion(11))
	r.must(kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode))
}

// ask sends a request from a client that is not the one under test.
func ask[R kmsg.Response](r *rig, req kmsg.Request, opts ...resolver.Option) R {
	r.Helper()
	result, err := r.client(resolver.Config{}).Resolver().Do(r.ctx, req, opts...)
	r.must(err)
	return result.Response.(R)
}

// sent returns the requests of one kind that the client under test has made.
func (r *rig) sent(key kmsg.Key) []brokerlab.Entry {
	return slices.DeleteFunc(r.lab.Journal(), func(e brokerlab.Entry) bool {
		return e.Key != key || e.ClientID != rigClientID
	})
}

// lose drops the next request of one kind, or its reply.
func (r *rig) lose(key kmsg.Key, afterApply bool) {
	r.lab.Inject(brokerlab.Fault{
		Keys: []kmsg.Key{key}, ClientID: rigClientID, Count: 1, Drop: true, AfterApply: afterApply,
	})
}

// failures checks that err names just these items, each with its code.
func (r *rig) failures(err error, want ...string) {
	r.Helper()
	var got []string
	if partial, ok := errors.AsType[*resolver.PartialError](err); ok {
		for _, f := range partial.Errors {
			got = append(got, f.Item.String()+" "+resolver.Code(f.Err))
		}
	}
	if !slices.Equal(got, want) || (err == nil) != (len(want) == 0) {
		r.Fatalf("failures are %q, want %q: %v", got, want, err)
	}
}

func same[T any](r *rig, what string, got, want T) {
	r.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		r.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func partitionSet(topic string, partitions ...int32) (s kadm.TopicsSet) {
	s.Add(topic, partitions...)
	return s
}

func setting(key, value string) []kadm.AlterConfig {
	return []kadm.AlterConfig{{Name: key, Value: &value}}
}

package brokerlab

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/record"
	"github.com/kroute/kroute/brokerlab/internal/replica"
)

// batchBytes is the size at which Produce starts a new batch, as Java's producer does.
const batchBytes = 16 << 10

// Record is one record of a topic. A nil Key or Value is null.
type Record struct {
	Partition int32
	// Offset is set by the broker.
	Offset int64
	// Time is the present in a record that is produced without one.
	Time       time.Time
	Key, Value []byte
	Headers    []kmsg.Header
}

// Values returns one record for partition 0 with each value.
func Values(values ...string) []Record {
	records := make([]Record, len(values))
	for i, value := range values {
		records[i].Value = []byte(value)
	}
	return records
}

// Produce appends each record to its partition, in order, and returns once the
// replicas in sync have them. Like the lab's other calls it needs no login, and
// no fault, ACL or journal sees it. If it fails, earlier records stay.
func (l *Lab) Produce(ctx context.Context, topic string, records ...Record) error {
	byPartition := map[int32][]record.Record{}
	for _, r := range records {
		at := cmp.Or(r.Time, time.Now()).UnixMilli()
		stored := record.Record{Timestamp: at, Key: r.Key, Value: r.Value, Headers: r.Headers}
		byPartition[r.Partition] = append(byPartition[r.Partition], stored)
	}
	for _, partition := range slices.Sorted(maps.Keys(byPartition)) {
		for left := byPartition[partition]; len(left) > 0; {
			count := batchLength(left)
			batch := record.Build(record.NoProducer(), left[:count]...)
			if err := l.produceBatch(ctx, topic, partition, batch); err != nil {
				return fmt.Errorf("producing to %s/%d: %w", topic, partition, err)
			}
			left = left[count:]
		}
	}
	return nil
}

// batchLength returns how many of the first records go into one batch, which is at least one.
func batchLength(records []record.Record) int {
	const framing = 16
	size := 0
	for i, r := range records {
		size += framing + len(r.Key) + len(r.Value)
		for _, h := range r.Headers {
			size += framing + len(h.Key) + len(h.Value)
		}
		if size > batchBytes {
			return max(i, 1)
		}
	}
	return len(records)
}

func (l *Lab) produceBatch(ctx context.Context, topic string, partition int32, batch record.Batch) error {
	leader, err := l.leader(topic, partition)
	if err != nil {
		return err
	}
	partitions := []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: batch}}
	resp, err := peers{l}.Request(ctx, leader.id, &kmsg.ProduceRequest{
		Version: 12, Acks: -1, TimeoutMillis: math.MaxInt32,
		Topics: []kmsg.ProduceRequestTopic{{Topic: topic, Partitions: partitions}},
	})
	if err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	return kerr.ErrorForCode(resp.(*kmsg.ProduceResponse).Topics[0].Partitions[0].ErrorCode)
}

// leader returns the running broker that leads a partition.
func (l *Lab) leader(topic string, partition int32) (*broker, error) {
	switch p := l.ctl.Image().Partition(topic, partition); {
	case p == nil:
		return nil, kerr.UnknownTopicOrPartition
	case p.Leader < 0:
		return nil, kerr.LeaderNotAvailable
	default:
		return l.broker(p.Leader)
	}
}

// Records returns what a consumer that reads committed data would find in a topic,
// by partition and offset.
func (l *Lab) Records(topic string) ([]Record, error) {
	t := l.ctl.Image().Topics.ByName(topic)
	if t == nil {
		return nil, fmt.Errorf("reading %s: %w", topic, kerr.UnknownTopicOrPartition)
	}
	var all []Record
	for partition := range int32(len(t.Partitions)) {
		records, err := l.partitionRecords(topic, partition)
		if err != nil {
			return nil, fmt.Errorf("reading %s/%d: %w", topic, partition, err)
		}
		all = append(all, records...)
	}
	return all, nil
}

// AwaitRecords waits until [Lab.Records] finds at least count, and returns them all.
func (l *Lab) AwaitRecords(ctx context.Context, topic string, count int) (records []Record, err error) {
	err = await(ctx, func() (err error) {
		if records, err = l.Records(topic); err == nil && len(records) < count {
			return fmt.Errorf("%s has %d of %d records", topic, len(records), count)
		}
		return err
	})
	return records, err
}

func (l *Lab) partitionRecords(topic string, partition int32) ([]Record, error) {
	leader, err := l.leader(topic, partition)
	if err != nil {
		return nil, err
	}
	start, batches, code := leader.replicas.Partition(replica.ID{Topic: topic, Partition: partition}).Committed()
	if code != 0 {
		return nil, kerr.ErrorForCode(code)
	}
	var records []Record
	for _, batch := range batches {
		// The copy keeps a caller that changes a record away from the log.
		stored, err := record.Batch(bytes.Clone(batch)).Records()
		if err != nil {
			return nil, err
		}
		for _, r := range stored {
			headers, err := r.ReadHeaders()
			if err != nil {
				return nil, err
			}
			if r.Offset >= start {
				records = append(records, Record{
					Partition: partition, Offset: r.Offset, Time: time.UnixMilli(r.Timestamp),
					Key: r.Key, Value: r.Value, Headers: headers,
				})
			}
		}
	}
	return records, nil
}

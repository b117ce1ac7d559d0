package admin

import (
	"context"
	"encoding/binary"
	"errors"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

// The largest batch that is decoded. The size holds before and after decompression.
const (
	maxBatchBytes   = 64 << 20
	maxBatchRecords = 500_000
)

// ErrBatchTooLarge marks a batch of records that is not decoded, to keep memory bounded.
var ErrBatchTooLarge = errors.New("the batch has over 64 MiB or 500,000 records")

// Where the fields that are needed before decoding lie in a batch.
const (
	batchLengthAt = 8
	batchBodyAt   = 12
	batchMagicAt  = 16
	batchCountAt  = 57 // with magic 2
)

// A batchDecoder decodes one batch at a time, so that one batch bounds its memory.
type batchDecoder struct{ decompressor kgo.Decompressor }

// newBatchDecoder borrows the decompressor of a kgo client that can never connect,
// because kgo offers no other way to get one with a limit.
func newBatchDecoder() (batchDecoder, error) {
	neverDial := func(context.Context, string, string) (net.Conn, error) { return nil, resolver.ErrClosed }
	client, err := kgo.NewClient(
		kgo.MaxDecompressBatchBytes(maxBatchBytes), kgo.Dialer(neverDial), kgo.DisableClientMetrics(),
	)
	if err != nil {
		return batchDecoder{}, err
	}
	defer client.Close()
	return batchDecoder{client.OptValue(kgo.WithDecompressor).(kgo.Decompressor)}, nil
}

// walk shows a cursor the records of a reply, until it has had enough. It moves
// the cursor past each batch that it has finished.
func (d batchDecoder) walk(cursor *logCursor, fetched *kmsg.FetchResponseTopicPartition) error {
	aborted := abortedIn(fetched)
	for rest := fetched.RecordBatches; len(rest) > batchMagicAt && cursor.Offset < cursor.end; {
		size := batchBodyAt + int64(binary.BigEndian.Uint32(rest[batchLengthAt:]))
		if size > maxBatchBytes {
			return ErrBatchTooLarge
		}
		if size > int64(len(rest)) {
			return nil // Kafka cuts the last batch off at the size that was asked for.
		}
		records, next, err := d.decode(rest[:size], cursor.Position)
		if err != nil {
			return err
		}
		for _, decoded := range records {
			record := recordOf(decoded)
			if decoded.Attrs.IsTransactional() {
				record.Transaction = aborted.outcomeOf(&record, cursor.pastStable)
			}
			if record.Offset >= cursor.end || !cursor.visit(&record) {
				cursor.Offset = cursor.end
				return nil
			}
		}
		cursor.Offset = next
		rest = rest[size:]
	}
	return nil
}

// decode returns the records of one batch from a position on, and the offset after the batch.
func (d batchDecoder) decode(batch []byte, from Position) ([]*kgo.Record, int64, error) {
	if len(batch) <= batchMagicAt {
		return nil, 0, resolver.Refusef(kerr.CorruptMessage, "the batch is corrupt: it has only %d bytes", len(batch))
	}
	hasCount := batch[batchMagicAt] == 2 && len(batch) >= batchCountAt+4
	if hasCount && binary.BigEndian.Uint32(batch[batchCountAt:]) > maxBatchRecords {
		return nil, 0, ErrBatchTooLarge
	}
	decoded, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{
		KeepControlRecords: true, Topic: from.Topic, Partition: from.Partition, Offset: from.Offset,
	}, &kmsg.FetchResponseTopicPartition{Partition: from.Partition, RecordBatches: batch}, d.decompressor, nil)
	_, tooLarge := errors.AsType[*kgo.ErrDecompressTooLarge](decoded.Err)
	switch {
	case tooLarge:
		return nil, 0, ErrBatchTooLarge
	case decoded.Err != nil:
		return nil, 0, resolver.Refusef(kerr.CorruptMessage, "the batch is corrupt: %w", decoded.Err)
	case hasCount && next <= lastOffsetOf(batch):
		// kgo stops without an error at a record that it cannot read.
		return nil, 0, resolver.Refusef(kerr.CorruptMessage, "the batch is corrupt: it lacks some of its records")
	}
	return decoded.Records, next, nil
}

func lastOffsetOf(batch []byte) int64 {
	const lastOffsetDeltaAt = 23
	return int64(binary.BigEndian.Uint64(batch)) + int64(binary.BigEndian.Uint32(batch[lastOffsetDeltaAt:]))
}

func recordOf(r *kgo.Record) Record {
	record := Record{
		Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Timestamp: r.Timestamp,
		Key: r.Key, Value: r.Value, Headers: r.Headers, ProducerID: max(r.ProducerID, -1), marker: r.Attrs.IsControl(),
	}
	if r.Timestamp.UnixMilli() < 0 {
		record.Timestamp = time.Time{}
	}
	return record
}

// abortedTransactions holds, for each producer, the first offsets of its aborted
// transactions whose markers have not been passed yet.
type abortedTransactions map[int64][]int64

func abortedIn(fetched *kmsg.FetchResponseTopicPartition) abortedTransactions {
	aborted := abortedTransactions{}
	for _, t := range fetched.AbortedTransactions {
		aborted[t.ProducerID] = append(aborted[t.ProducerID], t.FirstOffset)
	}
	for _, firstOffsets := range aborted {
		slices.Sort(firstOffsets)
	}
	return aborted
}

// outcomeOf must see every transactional record and marker, in order.
func (a abortedTransactions) outcomeOf(r *Record, pastStable bool) RecordOutcome {
	firstOffsets := a[r.ProducerID]
	switch {
	case pastStable:
		return RecordUndecided
	case len(firstOffsets) == 0 || r.Offset < firstOffsets[0]:
		return RecordCommitted
	case r.marker:
		a[r.ProducerID] = firstOffsets[1:]
	}
	return RecordAborted
}

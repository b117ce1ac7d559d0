package admin

import (
	"bytes"
	"errors"
	"hash/crc32"
	"runtime"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// batchAt returns a batch of one record, changed by edit and then given a valid checksum.
func batchAt(offset int64, edit func(*kmsg.RecordBatch)) []byte {
	record := kmsg.Record{Value: []byte("v")}
	record.Length = int32(len(record.AppendTo(nil)) - 1)
	batch := kmsg.RecordBatch{FirstOffset: offset, Magic: 2, NumRecords: 1, Records: record.AppendTo(nil)}
	edit(&batch)
	raw := batch.AppendTo(nil)
	batch.Length = int32(len(raw) - batchBodyAt)
	batch.CRC = int32(crc32.Checksum(raw[21:], crc32.MakeTable(crc32.Castagnoli)))
	return batch.AppendTo(nil)
}

func TestABadBatchFailsAfterTheGoodOnes(t *testing.T) {
	compressor, err := kgo.DefaultCompressor(kgo.ZstdCompression())
	decoder, decoderErr := newBatchDecoder()
	if err := errors.Join(err, decoderErr); err != nil {
		t.Fatal(err)
	}
	good := func(offset int64) []byte { return batchAt(offset, func(*kmsg.RecordBatch) {}) }
	flipped := good(1)
	flipped[len(flipped)-2] ^= 1
	for name, tc := range map[string]struct {
		batch []byte
		want  error
	}{
		"a flipped bit": {flipped, kerr.CorruptMessage},
		"no length":     {make([]byte, 40), kerr.CorruptMessage},
		"a missing record": {batchAt(1, func(b *kmsg.RecordBatch) {
			b.NumRecords, b.LastOffsetDelta = 2, 1
		}), kerr.CorruptMessage},
		"not gzip":         {batchAt(1, func(b *kmsg.RecordBatch) { b.Attributes = 1 }), kerr.CorruptMessage},
		"too many records": {batchAt(1, func(b *kmsg.RecordBatch) { b.NumRecords = 1 << 30 }), ErrBatchTooLarge},
		"too large once decompressed": {batchAt(1, func(b *kmsg.RecordBatch) {
			b.Records, _ = compressor.Compress(new(bytes.Buffer), make([]byte, maxBatchBytes+1))
			b.Attributes = 4
		}), ErrBatchTooLarge},
		"cut off by the fetch size": {good(1)[:30], nil},
	} {
		seen := 0
		cursor := newLogCursor(Position{}, 10, func(*Record) bool {
			seen++
			return true
		})
		fetched := &kmsg.FetchResponseTopicPartition{RecordBatches: slices.Concat(good(0), tc.batch)}
		if err := decoder.walk(cursor, fetched); !errors.Is(err, tc.want) || seen != 1 || cursor.Offset != 1 {
			t.Errorf("%s: %d records up to %d, and %v", name, seen, cursor.Offset, err)
		}
	}
}

// FuzzRecordBatches gives any batch a valid checksum, and lets any bytes follow it. A cursor must see
// each offset at most once and in order, never go back, and need bounded memory.
func FuzzRecordBatches(f *testing.F) {
	one := batchAt(1, func(*kmsg.RecordBatch) {})
	plain := one[batchCountAt+4:]
	f.Add(int64(0), int16(0), int32(1), int32(0), plain, one)
	for codec, option := range []kgo.CompressionCodec{
		kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression(),
	} {
		compressor, _ := kgo.DefaultCompressor(option)
		packed, _ := compressor.Compress(new(bytes.Buffer), plain)
		f.Add(int64(0), int16(codec+1), int32(1), int32(0), packed, []byte{})
	}
	decoder, err := newBatchDecoder()
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, offset int64, attributes int16, count, lastDelta int32, records, rest []byte) {
		batch := batchAt(offset, func(b *kmsg.RecordBatch) {
			b.Attributes, b.NumRecords, b.LastOffsetDelta, b.Records = attributes, count, lastDelta, records
		})
		last := int64(-1)
		cursor := newLogCursor(Position{}, 1000, func(r *Record) bool {
			if r.Offset <= last || r.Offset >= 1000 {
				t.Errorf("offset %d comes after %d", r.Offset, last)
			}
			last = r.Offset
			return true
		})
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := decoder.walk(cursor, &kmsg.FetchResponseTopicPartition{RecordBatches: slices.Concat(batch, rest)})
		runtime.ReadMemStats(&after)
		if err != nil && !errors.Is(err, kerr.CorruptMessage) && !errors.Is(err, ErrBatchTooLarge) {
			t.Errorf("it fails with %v", err)
		}
		if used := after.TotalAlloc - before.TotalAlloc; cursor.Offset <= last || used > 4*maxBatchBytes {
			t.Errorf("the cursor is at %d after offset %d, and took %d bytes", cursor.Offset, last, used)
		}
	})
}

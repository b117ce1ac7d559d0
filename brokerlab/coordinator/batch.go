package coordinator

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The layout of a record batch, magic 2.
const (
	lengthAt     = 8
	lengthEnd    = 12
	crcAt        = 17
	attributesAt = 21
	headerSize   = 61

	compressionBits  = 0x07
	transactionalBit = 0x10
	controlBit       = 0x20
)

// appendRecord adds a record with the batch's own timestamp and no headers.
// An empty value is written as null.
func appendRecord(dst []byte, offsetDelta int32, key, value []byte) []byte {
	var scratch [2 + 3*binary.MaxVarintLen32]byte
	head := append(scratch[:0], 0, 0) // attributes, timestamp delta
	head = binary.AppendVarint(head, int64(offsetDelta))
	head = binary.AppendVarint(head, int64(len(key)))
	valueSize := int64(len(value))
	if valueSize == 0 {
		valueSize = -1
	}
	middle := binary.AppendVarint(head[len(head):], valueSize)
	size := len(head) + len(key) + len(middle) + len(value) + 1
	dst = binary.AppendVarint(slices.Grow(dst, binary.MaxVarintLen32+size), int64(size))
	dst = append(append(append(append(dst, head...), key...), middle...), value...)
	return append(dst, 0) // header count
}

func appendMarker(dst []byte, m Marker) []byte {
	key := kmsg.ControlRecordKey{Type: kmsg.ControlRecordKeyTypeAbort}
	if m.Commit {
		key.Type = kmsg.ControlRecordKeyTypeCommit
	}
	value := kmsg.EndTxnMarker{CoordinatorEpoch: m.CoordinatorEpoch}
	return appendRecord(dst, 0, key.AppendTo(nil), value.AppendTo(nil))
}

// sealBatch puts a header before count encoded records.
func sealBatch(records []byte, count int32, at time.Time, producer Producer, control bool) []byte {
	batch := kmsg.RecordBatch{
		Length:               int32(headerSize - lengthEnd + len(records)),
		PartitionLeaderEpoch: -1,
		Magic:                2,
		LastOffsetDelta:      count - 1,
		FirstTimestamp:       at.UnixMilli(),
		MaxTimestamp:         at.UnixMilli(),
		ProducerID:           producer.ID,
		ProducerEpoch:        producer.Epoch,
		FirstSequence:        -1,
		NumRecords:           count,
		Records:              records,
	}
	if producer != NoProducer() {
		batch.Attributes |= transactionalBit
	}
	if control {
		batch.Attributes |= controlBit
	}
	raw := batch.AppendTo(make([]byte, 0, headerSize+len(records)))
	binary.BigEndian.PutUint32(raw[crcAt:], checksum(raw))
	return raw
}

func checksum(batch []byte) uint32 {
	return crc32.Checksum(batch[attributesAt:], crc32.MakeTable(crc32.Castagnoli))
}

// cutBatch decodes the first batch of raw and returns its size, which is 0 if
// raw does not hold all of it.
func cutBatch(raw []byte) (batch kmsg.RecordBatch, size int, err error) {
	if len(raw) < headerSize {
		return batch, 0, nil
	}
	size = lengthEnd + int(binary.BigEndian.Uint32(raw[lengthAt:]))
	if size > len(raw) {
		return batch, 0, nil
	}
	if err := batch.ReadFrom(raw[:size]); err != nil || uint32(batch.CRC) != checksum(raw[:size]) {
		return batch, 0, kerr.CorruptMessage
	}
	if batch.Attributes&compressionBits != 0 {
		return batch, 0, kerr.UnsupportedCompressionType
	}
	return batch, size, nil
}

// cutRecord decodes the first record of raw and returns what follows it.
func cutRecord(raw []byte) (record kmsg.Record, rest []byte, err error) {
	length, n := binary.Varint(raw)
	if n <= 0 || length < 0 || length > int64(len(raw)-n) {
		return record, nil, kerr.CorruptMessage
	}
	end := n + int(length)
	if err := record.ReadFrom(raw[:end]); err != nil {
		return record, nil, fmt.Errorf("%w: %w", kerr.CorruptMessage, err)
	}
	return record, raw[end:], nil
}

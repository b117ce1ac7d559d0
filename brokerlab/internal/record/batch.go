// Package record reads, checks and builds Kafka's record batches, format 2.
//
// A batch stays in its wire form from the producer to the consumer. Only the
// base offset and the leader epoch, which the checksum does not cover, are
// patched when it is appended.
package record

import (
	"encoding/binary"
	"hash/crc32"
	"iter"
)

// Positions of the header's fields.
const (
	atLength         = 8
	atLeaderEpoch    = 12
	atMagic          = 16
	atCRC            = 17
	atAttributes     = 21
	atLastDelta      = 23
	atFirstTimestamp = 27
	atMaxTimestamp   = 35
	atProducerID     = 43
	atProducerEpoch  = 51
	atSequence       = 53
	atCount          = 57
	headerSize       = 61
)

// Bits of the attributes.
const (
	codecMask     = 0x07
	logAppendTime = 0x08
	transactional = 0x10
	control       = 0x20
)

// Batch is one whole batch in wire form.
type Batch []byte

// Split yields the whole batches at the front of data, without copying.
func Split(data []byte) iter.Seq[Batch] {
	return func(yield func(Batch) bool) {
		for rest := data; ; {
			b := first(rest)
			if b == nil || !yield(b) {
				return
			}
			rest = rest[len(b):]
		}
	}
}

// first returns the batch at the front of data, or nil if there is no whole one.
func first(data []byte) Batch {
	if len(data) < headerSize {
		return nil
	}
	size := int64(Batch(data).int32(atLength)) + atLeaderEpoch
	if size < headerSize || size > int64(len(data)) {
		return nil
	}
	return data[:size:size]
}

func (b Batch) int16(at int) int16 { return int16(binary.BigEndian.Uint16(b[at:])) }
func (b Batch) int32(at int) int32 { return int32(binary.BigEndian.Uint32(b[at:])) }
func (b Batch) int64(at int) int64 { return int64(binary.BigEndian.Uint64(b[at:])) }
func (b Batch) has(bit byte) bool  { return b[atAttributes+1]&bit != 0 }

// BaseOffset is the offset of the first record that the batch ever held.
func (b Batch) BaseOffset() int64 { return b.int64(0) }

// LastOffset is the offset of the last record that the batch ever held.
func (b Batch) LastOffset() int64 { return b.BaseOffset() + int64(b.int32(atLastDelta)) }

// LeaderEpoch is the epoch of the leader that appended the batch.
func (b Batch) LeaderEpoch() int32 { return b.int32(atLeaderEpoch) }

// MaxTimestamp is the latest timestamp of any record, in milliseconds.
func (b Batch) MaxTimestamp() int64 { return b.int64(atMaxTimestamp) }

// ProducerID is negative unless the producer is idempotent.
func (b Batch) ProducerID() int64 { return b.int64(atProducerID) }

// ProducerEpoch fences older instances of the producer.
func (b Batch) ProducerEpoch() int16 { return b.int16(atProducerEpoch) }

// FirstSequence is negative in batches that a coordinator wrote.
func (b Batch) FirstSequence() int32 { return b.int32(atSequence) }

// LastSequence is the sequence number of the last record. It wraps to zero.
func (b Batch) LastSequence() int32 { return (b.FirstSequence() + b.int32(atLastDelta)) & 0x7fffffff }

// Count is the number of records.
func (b Batch) Count() int32 { return b.int32(atCount) }

// Codec is how the records are compressed.
func (b Batch) Codec() Codec { return Codec(b[atAttributes+1] & codecMask) }

// Transactional reports whether the batch belongs to a transaction.
func (b Batch) Transactional() bool { return b.has(transactional) }

// Control reports whether the batch holds a marker and no data.
func (b Batch) Control() bool { return b.has(control) }

// Place gives the batch its position in a log.
func (b Batch) Place(offset int64, leaderEpoch int32) {
	binary.BigEndian.PutUint64(b, uint64(offset))
	binary.BigEndian.PutUint32(b[atLeaderEpoch:], uint32(leaderEpoch))
}

func (b Batch) checksum() uint32 {
	return crc32.Checksum(b[atAttributes:], crc32.MakeTable(crc32.Castagnoli))
}

// seal makes the length and the checksum match the content.
func (b Batch) seal() Batch {
	binary.BigEndian.PutUint32(b[atLength:], uint32(len(b)-atLeaderEpoch))
	binary.BigEndian.PutUint32(b[atCRC:], b.checksum())
	return b
}

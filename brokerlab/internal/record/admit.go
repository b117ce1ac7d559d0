package record

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Policy is what a topic demands of the batches that clients produce.
type Policy struct {
	MaxBytes      int   // max.message.bytes
	NeedsKeys     bool  // the topic is compacted
	LogAppendTime bool  // message.timestamp.type
	MaxBeforeMs   int64 // message.timestamp.before.max.ms
	MaxAfterMs    int64 // message.timestamp.after.max.ms
	Recompress    bool  // compression.type is not "producer"
	Codec         Codec
}

// Refusal says why a batch was not admitted.
type Refusal struct {
	Code   int16
	Reason string
	// Record is the index of the record at fault, or -1.
	Record int32
}

func refuse(code *kerr.Error, format string, args ...any) *Refusal {
	return &Refusal{Code: code.Code, Reason: fmt.Sprintf(format, args...), Record: -1}
}

// Admit checks the bytes that a client produced to one partition, at a time in
// milliseconds, and returns the batch to append. It may change data.
func (p Policy) Admit(data []byte, now int64) (Batch, *Refusal) {
	b, refusal := p.checkHeader(data)
	if refusal != nil {
		return nil, refusal
	}
	latest, refusal := p.checkRecords(b, now)
	if refusal != nil {
		return nil, refusal
	}
	if p.LogAppendTime {
		b[atAttributes+1] |= logAppendTime
		latest = now
	}
	if p.LogAppendTime || latest != b.MaxTimestamp() {
		binary.BigEndian.PutUint64(b[atMaxTimestamp:], uint64(latest))
		b.seal()
	}
	if !p.Recompress || p.Codec == b.Codec() {
		return b, nil
	}
	b, err := b.Rewrite(p.Codec, func(Record) bool { return true })
	if err != nil || len(b) > p.MaxBytes {
		return nil, refuse(kerr.MessageTooLarge,
			"the batch exceeds max.message.bytes (%d) in the topic's compression.type", p.MaxBytes)
	}
	return b, nil
}

func (p Policy) checkHeader(data []byte) (Batch, *Refusal) {
	b := first(data)
	switch {
	case len(data) > atMagic && data[atMagic] > 2:
		return nil, refuse(kerr.CorruptMessage, "unknown record format %d", data[atMagic])
	case len(data) > atMagic && data[atMagic] < 2:
		return nil, refuse(kerr.InvalidRecord, "record format %d is too old: only format 2 is accepted", data[atMagic])
	case len(data) == 0:
		return nil, refuse(kerr.InvalidRecord, "a partition must get one record batch, and got none")
	case b == nil:
		return nil, refuse(kerr.InvalidRecord, "the batch's length does not match its %d bytes", len(data))
	case len(b) < len(data):
		return nil, refuse(kerr.InvalidRecord, "a partition must get exactly one record batch")
	case b.BaseOffset() != 0:
		return nil, refuse(kerr.InvalidRecord, "the base offset must be 0, not %d", b.BaseOffset())
	case len(b) > p.MaxBytes:
		return nil, refuse(kerr.MessageTooLarge, "the batch of %d bytes exceeds max.message.bytes (%d)",
			len(b), p.MaxBytes)
	case b.checksum() != uint32(b.int32(atCRC)):
		return nil, refuse(kerr.CorruptMessage, "the batch does not match its checksum")
	case b.Count() <= 0 || b.int32(atLastDelta) != b.Count()-1:
		return nil, refuse(kerr.InvalidRecord, "the record count %d does not match the offset range", b.Count())
	case b.Control():
		return nil, refuse(kerr.InvalidRecord, "clients may not write control batches")
	case b.ProducerID() >= 0 && b.FirstSequence() < 0, b.ProducerID() < 0 && b.Transactional():
		return nil, refuse(kerr.InvalidRecord, "the batch lacks a producer id or a sequence number")
	case b.has(logAppendTime):
		return nil, refuse(kerr.InvalidTimestamp, "only the broker may set LogAppendTime")
	}
	return b, nil
}

// checkRecords returns the latest timestamp in b.
func (p Policy) checkRecords(b Batch, now int64) (latest int64, refusal *Refusal) {
	latest = -1
	var index int32
	err := b.Each(func(r Record) bool {
		timed := !p.LogAppendTime && r.Timestamp != -1
		switch {
		case r.Offset != int64(index):
			refusal = refuse(kerr.InvalidRecord, "record %d has offset delta %d", index, r.Offset)
		case p.NeedsKeys && r.Key == nil:
			refusal = refuse(kerr.InvalidRecord, "record %d has no key, and the topic is compacted", index)
		case timed && (now-r.Timestamp > p.MaxBeforeMs || r.Timestamp-now > p.MaxAfterMs):
			refusal = refuse(kerr.InvalidTimestamp, "the timestamp %d of record %d is too far from the broker's %d",
				r.Timestamp, index, now)
		default:
			latest = max(latest, r.Timestamp)
			index++
			return true
		}
		refusal.Record = index
		return false
	})
	switch {
	case errors.Is(err, errExpandsTooFar):
		refusal = refuse(kerr.MessageTooLarge, "%v", err)
	case errors.Is(err, errMalformed):
		refusal = refuse(kerr.InvalidRecord, "%v", err)
	case err != nil:
		refusal = refuse(kerr.CorruptMessage, "the records do not decompress: %v", err)
	}
	return latest, refusal
}

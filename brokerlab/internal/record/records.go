package record

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var errMalformed = errors.New("the records do not match their lengths and count")

// Record is a view of one record. A nil Key or Value is null.
type Record struct {
	Offset     int64
	Timestamp  int64
	Key, Value []byte
	// Headers go into [Build]. Those of a stored record come from [Record.ReadHeaders].
	Headers []kmsg.Header

	wire []byte
}

// ReadHeaders decodes the headers of a stored record, which most readers do not need.
func (r Record) ReadHeaders() ([]kmsg.Header, error) {
	var wire kmsg.Record
	err := wire.ReadFrom(r.wire)
	return wire.Headers, err
}

// Each calls visit for each record in order, until visit returns false.
func (b Batch) Each(visit func(Record) bool) error {
	data, err := b.Codec().expand(b[headerSize:])
	if err != nil {
		return err
	}
	base, firstTime := b.BaseOffset(), b.int64(atFirstTimestamp)
	for range b.Count() {
		outer := cursor{rest: data}
		in := cursor{rest: outer.bytes()}
		in.take(1) // attributes
		r := Record{Timestamp: firstTime + in.varint(), Offset: base + in.varint(), Key: in.bytes(), Value: in.bytes()}
		headers := in.varint()
		for ; headers > 0 && !in.bad; headers-- {
			if in.bytes() == nil {
				return errMalformed
			}
			in.bytes()
		}
		if in.bad || headers < 0 || len(in.rest) > 0 {
			return errMalformed
		}
		if b.has(logAppendTime) {
			r.Timestamp = b.MaxTimestamp()
		}
		r.wire, data = data[:len(data)-len(outer.rest)], outer.rest
		if !visit(r) {
			return nil
		}
	}
	if len(data) > 0 {
		return errMalformed
	}
	return nil
}

// Records returns all records.
func (b Batch) Records() ([]Record, error) {
	var all []Record
	err := b.Each(func(r Record) bool {
		all = append(all, r)
		return true
	})
	return all, err
}

// Rewrite returns a batch with the same header and offsets that holds the
// records that keep accepts, in the given codec. It does not change b.
func (b Batch) Rewrite(codec Codec, keep func(Record) bool) (Batch, error) {
	var kept []byte
	var count uint32
	err := b.Each(func(r Record) bool {
		if keep(r) {
			kept = append(kept, r.wire...)
			count++
		}
		return true
	})
	if err != nil {
		return nil, err
	}
	if int32(count) == b.Count() && codec == b.Codec() {
		return b, nil
	}
	if count == 0 {
		codec = None
	}
	out := Batch(codec.appendCompressed(slices.Clone(b[:headerSize]), kept))
	out[atAttributes+1] = out[atAttributes+1]&^codecMask | byte(codec)
	binary.BigEndian.PutUint32(out[atCount:], count)
	return out.seal(), nil
}

// Producer is who wrote a batch.
type Producer struct {
	ID            int64
	Epoch         int16
	Sequence      int32
	Transactional bool
}

// NoProducer is a producer that is not idempotent.
func NoProducer() Producer { return Producer{ID: -1, Epoch: -1, Sequence: -1} }

// Build returns an uncompressed batch of at least one record. It numbers the
// records from zero, whatever their Offset.
func Build(p Producer, records ...Record) Batch {
	batch := kmsg.RecordBatch{
		PartitionLeaderEpoch: -1,
		Magic:                2,
		LastOffsetDelta:      int32(len(records) - 1),
		FirstTimestamp:       records[0].Timestamp,
		MaxTimestamp:         records[0].Timestamp,
		ProducerID:           p.ID,
		ProducerEpoch:        p.Epoch,
		FirstSequence:        p.Sequence,
		NumRecords:           int32(len(records)),
	}
	if p.Transactional {
		batch.Attributes = transactional
	}
	for i, r := range records {
		batch.MaxTimestamp = max(batch.MaxTimestamp, r.Timestamp)
		wire := kmsg.Record{
			TimestampDelta64: r.Timestamp - batch.FirstTimestamp, OffsetDelta: int32(i),
			Key: r.Key, Value: r.Value, Headers: r.Headers,
		}
		body := wire.AppendTo(nil)[1:] // without the length, which is still zero
		batch.Records = append(binary.AppendVarint(batch.Records, int64(len(body))), body...)
	}
	return Batch(batch.AppendTo(nil)).seal()
}

// cursor reads varint-framed fields. After an error it is bad and reads nothing.
type cursor struct {
	rest []byte
	bad  bool
}

func (c *cursor) varint() int64 {
	v, n := binary.Varint(c.rest)
	if n <= 0 {
		c.rest, c.bad = nil, true
		return 0
	}
	c.rest = c.rest[n:]
	return v
}

func (c *cursor) take(n int64) []byte {
	if n > int64(len(c.rest)) {
		c.rest, c.bad = nil, true
		return nil
	}
	taken := c.rest[:n:n]
	c.rest = c.rest[n:]
	return taken
}

func (c *cursor) bytes() []byte {
	if n := c.varint(); n >= 0 {
		return c.take(n)
	}
	return nil
}

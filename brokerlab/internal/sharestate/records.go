package sharestate

import (
	"cmp"
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/kroute/kroute/brokerlab/coordinator"
)

const (
	snapshotType = 0
	valueVersion = 0
	noTags       = 0
	// completeTag is the tagged field that holds [State.Complete].
	completeTag = 0
)

// A Record is one entry of __share_group_state, in the format of Kafka's
// ShareSnapshot. The lab stores the whole state each time, so that compaction
// can clean the topic. A record with no value is a tombstone.
type Record struct {
	key   Key
	value *snapshot
}

type snapshot struct {
	State
	sequence  int32 // counts the key's snapshots
	writtenAt int64 // Unix milliseconds
}

// Codec reads and writes records.
type Codec struct{}

// AppendKey implements [coordinator.Codec].
func (Codec) AppendKey(dst []byte, r Record) []byte {
	dst = kbin.AppendInt16(dst, snapshotType)
	dst = kbin.AppendString(dst, r.key.Group)
	dst = kbin.AppendUuid(dst, r.key.Topic)
	return kbin.AppendInt32(dst, r.key.Partition)
}

// AppendValue implements [coordinator.Codec].
func (Codec) AppendValue(dst []byte, r Record) []byte {
	v := r.value
	if v == nil {
		return dst
	}
	dst = kbin.AppendInt16(dst, valueVersion)
	dst = kbin.AppendInt32(dst, v.sequence)
	dst = kbin.AppendInt32(dst, v.StateEpoch)
	dst = kbin.AppendInt32(dst, v.LeaderEpoch)
	dst = kbin.AppendInt64(dst, v.Start)
	dst = kbin.AppendInt64(dst, v.writtenAt) // when it was made
	dst = kbin.AppendInt64(dst, v.writtenAt) // and when it was last copied
	dst = kbin.AppendCompactArrayLen(dst, len(v.Batches))
	for _, b := range v.Batches {
		dst = kbin.AppendInt64(kbin.AppendInt64(dst, b.First), b.Last)
		dst = kbin.AppendInt16(kbin.AppendInt8(dst, b.State), b.Deliveries)
		dst = append(dst, noTags)
	}
	dst = append(dst, 1, completeTag, 4) // one tagged field of four bytes
	return kbin.AppendInt32(dst, v.Complete)
}

// Decode implements [coordinator.Codec].
func (Codec) Decode(key, value []byte) (Record, error) {
	k, v := kbin.Reader{Src: key}, kbin.Reader{Src: value}
	if kind := k.Int16(); kind != snapshotType {
		return Record{}, fmt.Errorf("%w %d", coordinator.ErrUnknownRecordType, kind)
	}
	r := Record{key: Key{k.String(), k.Uuid(), k.Int32()}}
	if value == nil {
		return r, k.Complete()
	}
	v.Int16() // the version
	r.value = &snapshot{sequence: v.Int32()}
	r.value.State = State{StateEpoch: v.Int32(), LeaderEpoch: v.Int32(), Start: v.Int64()}
	v.Int64()
	r.value.writtenAt = v.Int64()
	for range v.CompactArrayLen() {
		r.value.Batches = append(r.value.Batches, Batch{v.Int64(), v.Int64(), v.Int8(), v.Int16()})
		v.Uvarint() // no tags
	}
	v.Span(3) // the header of the tagged field
	r.value.Complete = v.Int32()
	return r, cmp.Or(k.Complete(), v.Complete())
}

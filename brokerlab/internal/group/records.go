package group

import (
	"cmp"
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/coordinator"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// The record types, which Kafka puts at the start of each key.
const (
	legacyOffsetType = 0
	offsetType       = 1
	classicType      = 2
	groupEpochType   = 3
	subscriptionType = 5
	targetEpochType  = 6
	targetType       = 7
	progressType     = 8
)

// A Record is one entry of __consumer_offsets. One with no value is a tombstone.
type Record interface {
	appendKey(dst []byte) []byte
	appendValue(dst []byte) []byte
	replay(s *Shard, at coordinator.Origin)
}

// Codec reads and writes records in Kafka's own formats.
type Codec struct{}

// AppendKey implements [coordinator.Codec].
func (Codec) AppendKey(dst []byte, r Record) []byte { return r.appendKey(dst) }

// AppendValue implements [coordinator.Codec].
func (Codec) AppendValue(dst []byte, r Record) []byte { return r.appendValue(dst) }

// Decode implements [coordinator.Codec].
func (Codec) Decode(key, value []byte) (Record, error) {
	k := kbin.Reader{Src: key}
	switch kind := k.Int16(); {
	case !k.Ok():
		return nil, k.Complete()
	case kind == legacyOffsetType || kind == offsetType:
		return decodeOffset(key, value)
	case kind == classicType:
		r := classicRecord{group: k.String()}
		if value == nil || !k.Ok() {
			return r, k.Complete()
		}
		r.value = new(kmsg.NewGroupMetadataValue())
		return r, r.value.ReadFrom(value)
	default:
		return decodeFlexible(kind, &k, value)
	}
}

// decodeFlexible reads a record of a consumer group or a share group. k has been read up to its type.
func decodeFlexible(kind int16, k *kbin.Reader, value []byte) (Record, error) {
	v, present := &kbin.Reader{Src: value}, value != nil
	if present {
		v.Int16() // The version does not matter, since later ones only add tagged fields.
	}
	read := readConsumerRecord
	if kind >= shareMemberType {
		read = readShareRecord
	}
	record := read(kind, k, v, present)
	if record == nil {
		return nil, fmt.Errorf("%w %d", coordinator.ErrUnknownRecordType, kind)
	}
	if err := cmp.Or(k.Complete(), v.Complete()); err != nil {
		return nil, fmt.Errorf("record of type %d: %w", kind, err)
	}
	return record, nil
}

type topicPartition struct {
	topic     string
	partition int32
}

// An offset is one committed position. Times are Unix milliseconds.
type offset struct {
	topicID     metadata.TopicID // zero in a record of an older version
	offset      int64
	leaderEpoch int32
	metadata    string
	committedAt int64
	expiresAt   int64 // -1, unless an old client chose its own retention
	logOffset   int64 // where its record is; set by replay
}

// belongsTo reports whether the offset may be one of the topic with this id. A zero id matches any.
func (o offset) belongsTo(id metadata.TopicID) bool {
	return o.topicID == id || o.topicID == metadata.TopicID{} || id == metadata.TopicID{}
}

type offsetRecord struct {
	group string
	topicPartition
	value   offset
	deleted bool
}

func (r *offsetRecord) appendKey(dst []byte) []byte {
	key := kmsg.OffsetCommitKey{Version: offsetType, Group: r.group, Topic: r.topic, Partition: r.partition}
	return key.AppendTo(dst)
}

func (r *offsetRecord) appendValue(dst []byte) []byte {
	if r.deleted {
		return dst
	}
	value := kmsg.OffsetCommitValue{
		Version: 4, TopicID: r.value.topicID,
		Offset: r.value.offset, LeaderEpoch: r.value.leaderEpoch, Metadata: r.value.metadata,
		CommitTimestamp: r.value.committedAt, ExpireTimestamp: r.value.expiresAt,
	}
	if r.value.expiresAt >= 0 {
		value.Version = 1 // the only version with that field
	}
	return value.AppendTo(dst)
}

func decodeOffset(rawKey, rawValue []byte) (Record, error) {
	var key kmsg.OffsetCommitKey
	if err := key.ReadFrom(rawKey); err != nil {
		return nil, fmt.Errorf("offset key: %w", err)
	}
	r := &offsetRecord{
		group: key.Group, topicPartition: topicPartition{key.Topic, key.Partition}, deleted: rawValue == nil,
	}
	if r.deleted {
		return r, nil
	}
	v := kmsg.NewOffsetCommitValue()
	if err := v.ReadFrom(rawValue); err != nil {
		return nil, fmt.Errorf("offset of group %q: %w", key.Group, err)
	}
	r.value = offset{
		topicID: v.TopicID, offset: v.Offset, leaderEpoch: v.LeaderEpoch, metadata: v.Metadata,
		committedAt: v.CommitTimestamp, expiresAt: v.ExpireTimestamp,
	}
	return r, nil
}

func (r *offsetRecord) replay(s *Shard, at coordinator.Origin) {
	if r.deleted {
		if g := s.group(latest, r.group); g != nil {
			g.offsets.Delete(r.topicPartition)
			for key := range g.pending.All(latest) {
				if key.topicPartition == r.topicPartition {
					g.pending.Delete(key)
				}
			}
		}
		return
	}
	g, value := s.ensure(r.group), r.value
	value.logOffset = at.Offset
	if at.Producer == coordinator.NoProducer() {
		g.offsets.Set(r.topicPartition, value)
		return
	}
	g.pending.Set(pendingKey{at.Producer.ID, r.topicPartition}, value)
	s.transactions.Set(transactionKey{at.Producer.ID, r.group}, struct{}{})
}

// A classicRecord stores one generation of a classic group.
type classicRecord struct {
	group string
	value *kmsg.GroupMetadataValue
}

func (r classicRecord) appendKey(dst []byte) []byte {
	key := kmsg.GroupMetadataKey{Version: classicType, Group: r.group}
	return key.AppendTo(dst)
}

func (r classicRecord) appendValue(dst []byte) []byte {
	if r.value == nil {
		return dst
	}
	return r.value.AppendTo(dst)
}

func (r classicRecord) replay(s *Shard, _ coordinator.Origin) {
	if r.value != nil {
		s.ensure(r.group).stored.Set(r.value)
	} else if g := s.group(latest, r.group); g != nil {
		g.stored.Set(nil)
		s.dropIfBare(g)
	}
}

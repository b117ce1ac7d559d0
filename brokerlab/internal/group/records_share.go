package group

import (
	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/kroute/kroute/brokerlab/coordinator"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// A share group is stored as four of Kafka's six kinds of record. It needs no
// target assignment, because that follows from the members and the partitions.
const (
	shareMemberType     = 10
	shareEpochType      = 11
	sharePlaceType      = 14
	sharePartitionsType = 15
)

// replayShare changes a share group. A tombstone never makes one, and may be its last record.
func (s *Shard) replayShare(id string, tombstone bool, change func(*shareGroup)) {
	if tombstone && s.group(latest, id) == nil {
		return
	}
	change(s.ensureShare(id))
	if tombstone {
		s.dropIfBare(s.group(latest, id))
	}
}

func setOrDelete[V any](m *coordinator.Map[string, V], key string, value *V) {
	if value == nil {
		m.Delete(key)
	} else {
		m.Set(key, *value)
	}
}

type shareEpochRecord struct {
	group string
	value *shareEpoch
}

func (r shareEpochRecord) appendKey(dst []byte) []byte {
	return appendGroupKey(dst, shareEpochType, r.group)
}

func (r shareEpochRecord) appendValue(dst []byte) []byte {
	if r.value == nil {
		return dst
	}
	dst = kbin.AppendInt32(kbin.AppendInt16(dst, valueVersion), r.value.epoch)
	return append(kbin.AppendInt64(dst, r.value.hash), noTags)
}

func (r shareEpochRecord) replay(s *Shard, _ coordinator.Origin) {
	s.replayShare(r.group, r.value == nil, func(g *shareGroup) { g.epoch.Set(r.value) })
}

type shareMemberRecord struct {
	memberKey
	value *shareMember
}

func (r shareMemberRecord) appendKey(dst []byte) []byte { return r.appendTo(dst, shareMemberType) }

func (r shareMemberRecord) appendValue(dst []byte) []byte {
	v := r.value
	if v == nil {
		return dst
	}
	dst = kbin.AppendInt16(dst, valueVersion)
	dst = kbin.AppendCompactNullableString(dst, nullable(v.rack))
	dst = kbin.AppendCompactString(dst, v.clientID)
	dst = kbin.AppendCompactString(dst, v.clientHost)
	dst = appendStrings(dst, v.topics)
	return append(dst, noTags)
}

func readShareMember(b *kbin.Reader) *shareMember {
	v := &shareMember{rack: text(b.CompactNullableString()), clientID: b.CompactString(), clientHost: b.CompactString()}
	v.topics = readStrings(b)
	return v
}

func (r shareMemberRecord) replay(s *Shard, _ coordinator.Origin) {
	s.replayShare(r.group, r.value == nil, func(g *shareGroup) { setOrDelete(g.members, r.member, r.value) })
}

type sharePlaceRecord struct {
	memberKey
	value *sharePlace
}

func (r sharePlaceRecord) appendKey(dst []byte) []byte { return r.appendTo(dst, sharePlaceType) }

func (r sharePlaceRecord) appendValue(dst []byte) []byte {
	v := r.value
	if v == nil {
		return dst
	}
	dst = kbin.AppendInt32(kbin.AppendInt32(kbin.AppendInt16(dst, valueVersion), v.epoch), v.previousEpoch)
	dst = kbin.AppendInt8(dst, int8(settled))
	return append(appendAssignment(dst, v.assigned), noTags)
}

func readSharePlace(b *kbin.Reader) *sharePlace {
	v := &sharePlace{epoch: b.Int32(), previousEpoch: b.Int32()}
	b.Int8() // the member's state, which is always settled
	v.assigned = readAssignment(b)
	return v
}

func (r sharePlaceRecord) replay(s *Shard, _ coordinator.Origin) {
	s.replayShare(r.group, r.value == nil, func(g *shareGroup) { setOrDelete(g.places, r.member, r.value) })
}

type sharePartitionsRecord struct {
	group string
	value *sharePartitions
	names *metadata.Topics // only for writing the record
}

func (r sharePartitionsRecord) appendKey(dst []byte) []byte {
	return appendGroupKey(dst, sharePartitionsType, r.group)
}

// appendValue lists all unsettled partitions as initializing, and none as deleting.
func (r sharePartitionsRecord) appendValue(dst []byte) []byte {
	if r.value == nil {
		return dst
	}
	dst = kbin.AppendInt16(dst, valueVersion)
	for _, a := range []assignment{r.value.unsettled, r.value.ready, nil} {
		topics := a.named(r.names).TopicPartitions
		dst = kbin.AppendCompactArrayLen(dst, len(topics))
		for _, t := range topics {
			dst = kbin.AppendCompactString(kbin.AppendUuid(dst, t.TopicID), t.Topic)
			dst = kbin.AppendCompactArrayLen(dst, len(t.Partitions))
			for _, index := range t.Partitions {
				dst = kbin.AppendInt32(dst, index)
			}
			dst = append(dst, noTags)
		}
	}
	return append(dst, noTags)
}

func readNamedPartitions(b *kbin.Reader) (a assignment) {
	for range b.CompactArrayLen() {
		topic, _ := b.Uuid(), b.CompactString()
		for range b.CompactArrayLen() {
			a = append(a, partition{topic, b.Int32()})
		}
		readTags(b)
	}
	return a.sorted()
}

func (r sharePartitionsRecord) replay(s *Shard, _ coordinator.Origin) {
	s.replayShare(r.group, r.value == nil, func(g *shareGroup) { g.partitions.Set(r.value) })
}

// readShareRecord returns nil for a type that it does not know. A tombstone has no value present.
func readShareRecord(kind int16, k, v *kbin.Reader, present bool) Record {
	switch kind {
	case shareEpochType:
		r := shareEpochRecord{group: k.String()}
		if present {
			r.value = &shareEpoch{v.Int32(), v.Int64()}
		}
		return r
	case shareMemberType:
		r := shareMemberRecord{memberKey: memberKey{k.String(), k.String()}}
		if present {
			r.value = readShareMember(v)
		}
		return r
	case sharePlaceType:
		r := sharePlaceRecord{memberKey: memberKey{k.String(), k.String()}}
		if present {
			r.value = readSharePlace(v)
		}
		return r
	case sharePartitionsType:
		r := sharePartitionsRecord{group: k.String()}
		if present {
			r.value = &sharePartitions{unsettled: readNamedPartitions(v), ready: readNamedPartitions(v)}
		}
		return r
	}
	return nil
}

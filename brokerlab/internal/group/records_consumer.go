package group

import (
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/coordinator"
)

// A consumer group is stored as five kinds of record. Each value is at version
// 0, in the flexible encoding. Replay does not depend on the order of records
// with different keys, which compaction changes.

type memberKey struct{ group, member string }

func appendGroupKey(dst []byte, kind int16, group string) []byte {
	return kbin.AppendString(kbin.AppendInt16(dst, kind), group)
}

func (k memberKey) appendTo(dst []byte, kind int16) []byte {
	return kbin.AppendString(appendGroupKey(dst, kind, k.group), k.member)
}

const (
	valueVersion = 0
	noTags       = 0
	// onlyTag numbers the one tagged field of a structure that has any.
	onlyTag = 0
)

func appendOnlyTag(dst, field []byte) []byte {
	return append(kbin.AppendUvarint(append(dst, 1, onlyTag), uint32(len(field))), field...)
}

type groupEpochRecord struct {
	group string
	value *groupEpoch
}

func (r groupEpochRecord) appendKey(dst []byte) []byte {
	return appendGroupKey(dst, groupEpochType, r.group)
}

func (r groupEpochRecord) appendValue(dst []byte) []byte {
	if r.value == nil {
		return dst
	}
	dst = kbin.AppendInt32(kbin.AppendInt16(dst, valueVersion), r.value.epoch)
	return appendOnlyTag(dst, kbin.AppendInt64(nil, r.value.topicsHash))
}

func (r groupEpochRecord) replay(s *Shard, _ coordinator.Origin) {
	if r.value != nil {
		s.ensureConsumer(r.group).epoch.Set(r.value)
	} else if g := s.group(latest, r.group); g != nil {
		s.ensureConsumer(r.group).epoch.Set(nil)
		s.dropIfBare(g)
	}
}

// A targetEpochRecord with epoch 0 is a tombstone.
type targetEpochRecord struct {
	group string
	epoch int32
}

func (r targetEpochRecord) appendKey(dst []byte) []byte {
	return appendGroupKey(dst, targetEpochType, r.group)
}

func (r targetEpochRecord) appendValue(dst []byte) []byte {
	if r.epoch == 0 {
		return dst
	}
	return append(kbin.AppendInt32(kbin.AppendInt16(dst, valueVersion), r.epoch), noTags)
}

func (r targetEpochRecord) replay(s *Shard, _ coordinator.Origin) {
	s.replayConsumer(r.group, r.epoch == 0, func(c *consumerGroup) { c.targetEpoch.Set(r.epoch) })
}

// replayConsumer changes a consumer group. A tombstone never makes one.
func (s *Shard) replayConsumer(id string, tombstone bool, change func(*consumerGroup)) {
	if !tombstone || s.group(latest, id) != nil {
		change(s.ensureConsumer(id))
	}
}

type subscriptionRecord struct {
	memberKey
	value *subscription
}

func (r subscriptionRecord) appendKey(dst []byte) []byte { return r.appendTo(dst, subscriptionType) }

func (r subscriptionRecord) appendValue(dst []byte) []byte {
	v := r.value
	if v == nil {
		return dst
	}
	dst = kbin.AppendInt16(dst, valueVersion)
	dst = kbin.AppendCompactNullableString(dst, nullable(v.instanceID))
	dst = kbin.AppendCompactNullableString(dst, nullable(v.rack))
	dst = kbin.AppendCompactString(dst, v.clientID)
	dst = kbin.AppendCompactString(dst, v.clientHost)
	dst = appendStrings(dst, v.topics)
	dst = kbin.AppendCompactString(dst, v.regex)
	dst = kbin.AppendInt32(dst, v.rebalanceTimeoutMillis)
	dst = kbin.AppendCompactNullableString(dst, nullable(v.assignor))
	if !v.isClassic() {
		return append(dst, noTags)
	}
	return appendOnlyTag(dst, appendClassicTerms(nil, v.classic))
}

// notNull stands before a nullable structure.
const notNull = 1

func appendClassicTerms(dst []byte, terms classicTerms) []byte {
	dst = kbin.AppendInt32(append(dst, notNull), terms.sessionTimeoutMillis)
	dst = kbin.AppendCompactArrayLen(dst, len(terms.protocols))
	for _, p := range terms.protocols {
		dst = append(kbin.AppendCompactBytes(kbin.AppendCompactString(dst, p.Name), p.Metadata), noTags)
	}
	return append(dst, noTags)
}

func readClassicTerms(b *kbin.Reader) (terms classicTerms) {
	if b.Int8() != notNull {
		return terms
	}
	terms.sessionTimeoutMillis = b.Int32()
	for range b.CompactArrayLen() {
		terms.protocols = append(terms.protocols,
			kmsg.JoinGroupRequestProtocol{Name: b.CompactString(), Metadata: b.CompactBytes()})
		readTags(b)
	}
	return terms
}

func readSubscription(b *kbin.Reader) *subscription {
	v := &subscription{
		instanceID: text(b.CompactNullableString()), rack: text(b.CompactNullableString()),
		clientID: b.CompactString(), clientHost: b.CompactString(),
	}
	v.topics = readStrings(b)
	v.regex = text(b.CompactNullableString())
	v.rebalanceTimeoutMillis = b.Int32()
	v.assignor = text(b.CompactNullableString())
	v.classic = readClassicTerms(&kbin.Reader{Src: readTags(b)[onlyTag]})
	return v
}

func (r subscriptionRecord) replay(s *Shard, _ coordinator.Origin) {
	s.replayConsumer(r.group, r.value == nil, func(c *consumerGroup) { setOrDelete(c.members, r.member, r.value) })
}

type targetRecord struct {
	memberKey
	value *assignment
}

func (r targetRecord) appendKey(dst []byte) []byte { return r.appendTo(dst, targetType) }

func (r targetRecord) appendValue(dst []byte) []byte {
	if r.value == nil {
		return dst
	}
	return append(appendAssignment(kbin.AppendInt16(dst, valueVersion), *r.value), noTags)
}

func (r targetRecord) replay(s *Shard, _ coordinator.Origin) {
	s.replayConsumer(r.group, r.value == nil, func(c *consumerGroup) { setOrDelete(c.targets, r.member, r.value) })
}

type progressRecord struct {
	memberKey
	value *progress
}

func (r progressRecord) appendKey(dst []byte) []byte { return r.appendTo(dst, progressType) }

func (r progressRecord) appendValue(dst []byte) []byte {
	v := r.value
	if v == nil {
		return dst
	}
	dst = kbin.AppendInt32(kbin.AppendInt32(kbin.AppendInt16(dst, valueVersion), v.epoch), v.previousEpoch)
	dst = kbin.AppendInt8(dst, int8(v.state))
	return append(appendDated(appendDated(dst, v.assigned, v.since), v.revoking, v.since), noTags)
}

func (r progressRecord) replay(s *Shard, _ coordinator.Origin) {
	s.replayConsumer(r.group, r.value == nil, func(c *consumerGroup) { setOrDelete(c.progress, r.member, r.value) })
}

func appendAssignment(dst []byte, a assignment) []byte { return appendDated(dst, a, nil) }

// appendDated also writes the epoch at which each partition was assigned, unless since is nil.
func appendDated(dst []byte, a assignment, since map[partition]int32) []byte {
	topics := a.byTopic()
	dst = kbin.AppendCompactArrayLen(dst, len(topics))
	for _, t := range topics {
		dst = kbin.AppendCompactArrayLen(kbin.AppendUuid(dst, t.TopicID), len(t.Partitions))
		for _, p := range t.Partitions {
			dst = kbin.AppendInt32(dst, p)
		}
		if since == nil {
			dst = append(dst, noTags)
			continue
		}
		epochs := kbin.AppendCompactArrayLen(nil, len(t.Partitions))
		for _, p := range t.Partitions {
			epochs = kbin.AppendInt32(epochs, since[partition{t.TopicID, p}])
		}
		dst = appendOnlyTag(dst, epochs)
	}
	return dst
}

func readAssignment(b *kbin.Reader) assignment { return readDated(b, nil) }

// readDated puts the partitions' epochs into since, unless that is nil.
func readDated(b *kbin.Reader, since map[partition]int32) assignment {
	var a assignment
	for range b.CompactArrayLen() {
		topic, first := b.Uuid(), len(a)
		for range b.CompactArrayLen() {
			a = append(a, partition{topic, b.Int32()})
		}
		epochs := kbin.Reader{Src: readTags(b)[onlyTag]}
		if since != nil && int(epochs.CompactArrayLen()) == len(a)-first {
			for _, p := range a[first:] {
				since[p] = epochs.Int32()
			}
		}
	}
	return a.sorted()
}

func readTags(b *kbin.Reader) map[uint32][]byte {
	tags := map[uint32][]byte{}
	for n := b.Uvarint(); n > 0 && b.Ok(); n-- {
		tag := b.Uvarint()
		tags[tag] = b.Span(int(b.Uvarint()))
	}
	return tags
}

// readConsumerRecord returns nil for a type that it does not know. A tombstone has no value present.
func readConsumerRecord(kind int16, k, v *kbin.Reader, present bool) Record {
	switch kind {
	case groupEpochType:
		r := groupEpochRecord{group: k.String()}
		if present {
			r.value = &groupEpoch{epoch: v.Int32()}
			r.value.topicsHash = (&kbin.Reader{Src: readTags(v)[onlyTag]}).Int64()
		}
		return r
	case targetEpochType:
		r := targetEpochRecord{group: k.String()}
		if present {
			r.epoch = v.Int32()
		}
		return r
	case subscriptionType:
		r := subscriptionRecord{memberKey: memberKey{k.String(), k.String()}}
		if present {
			r.value = readSubscription(v)
		}
		return r
	case targetType:
		r := targetRecord{memberKey: memberKey{k.String(), k.String()}}
		if present {
			r.value = new(readAssignment(v))
		}
		return r
	case progressType:
		r := progressRecord{memberKey: memberKey{k.String(), k.String()}}
		if present {
			since := map[partition]int32{}
			r.value = &progress{
				epoch: v.Int32(), previousEpoch: v.Int32(), state: memberState(v.Int8()),
				assigned: readDated(v, since), revoking: readDated(v, since), since: since,
			}
		}
		return r
	}
	return nil
}

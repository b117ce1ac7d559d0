package group

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// A commit is an OffsetCommit or TxnOffsetCommit whose partitions have been checked.
type commit struct {
	group, member string
	instance      *string
	generation    int32 // or member epoch; negative from outside the group
	version       int16
	transactional bool
	retention     int64 // milliseconds, or -1 for the broker's setting
	offsets       []offsetRecord
}

func (s *Shard) commitOffsets(c *commit) (write, error) {
	if err := s.checkCommit(c); err != nil {
		return write{}, err
	}
	now, expiresAt := s.now(), int64(-1)
	if c.retention >= 0 {
		expiresAt = max(now+c.retention, -1)
	}
	records := make([]Record, len(c.offsets))
	for i := range c.offsets {
		r := &c.offsets[i]
		r.group, r.value.committedAt, r.value.expiresAt = c.group, now, expiresAt
		if expiresAt >= 0 {
			r.value.topicID = metadata.TopicID{} // the record that has an expiry has no room for it
		}
		records[i] = r
	}
	return write{Records: records}, nil
}

func (s *Shard) checkCommit(c *commit) error {
	g := s.group(latest, c.group)
	switch {
	case g == nil && c.generation < 0:
		return nil
	case g == nil && c.knowsMemberEpochs():
		return kerr.GroupIDNotFound
	case g == nil:
		return kerr.IllegalGeneration
	}
	return s.kindOf(latest, g).checkCommit(c)
}

// knowsMemberEpochs reports whether the request's version has the error codes of KIP-848.
func (c *commit) knowsMemberEpochs() bool {
	return c.version >= 9 || c.transactional && c.version >= 6
}

// needsNoMember reports whether the commit may come from outside the group: any
// commit while the group is empty, and a transaction's that names nobody.
func (c *commit) needsNoMember(k kind) bool {
	return c.generation < 0 && (k.isEmpty() || c.transactional && c.member == "" && c.instance == nil)
}

type (
	fetchedTopic     = kmsg.OffsetFetchResponseGroupTopic
	fetchedPartition = kmsg.OffsetFetchResponseGroupTopicPartition
)

// fetchOffsets reads the named partitions, or all if Topics is nil. On the
// latest view, which is how stable offsets are asked for, a partition with a
// pending offset gets UNSTABLE_OFFSET_COMMIT.
func (s *Shard) fetchOffsets(v view, req *kmsg.OffsetFetchRequestGroup) ([]fetchedTopic, error) {
	g := s.group(v, req.Group)
	if g != nil {
		if err := s.kindOf(v, g).checkFetch(v, req); err != nil {
			return nil, err
		}
	}
	var topics []fetchedTopic
	switch {
	case req.Topics != nil:
		topics = g.namedOffsets(v, req.Topics)
	case g != nil:
		topics = g.allOffsets(v)
	}
	if v == latest && g != nil && g.pending.Len(latest) > 0 {
		g.hideUnstable(topics)
	}
	return topics, nil
}

func noOffset(partition int32, code int16) fetchedPartition {
	return fetchedPartition{Partition: partition, Offset: -1, LeaderEpoch: -1, Metadata: new(""), ErrorCode: code}
}

// namedOffsets works on a nil group too.
func (g *group) namedOffsets(v view, wanted []kmsg.OffsetFetchRequestGroupTopic) []fetchedTopic {
	topics := make([]fetchedTopic, len(wanted))
	for i, t := range wanted {
		topics[i] = fetchedTopic{
			Topic: t.Topic, TopicID: t.TopicID, Partitions: make([]fetchedPartition, len(t.Partitions)),
		}
		for j, index := range t.Partitions {
			p := noOffset(index, 0)
			if g != nil {
				if o, ok := g.offsets.Get(v, topicPartition{t.Topic, index}); ok && o.belongsTo(t.TopicID) {
					p.Offset, p.LeaderEpoch, *p.Metadata = o.offset, o.leaderEpoch, o.metadata
				}
			}
			topics[i].Partitions[j] = p
		}
	}
	return topics
}

// allOffsets returns the offsets by topic and partition.
func (g *group) allOffsets(v view) []fetchedTopic {
	type row struct {
		topicPartition
		leaderEpoch int32
		offset      int64
		metadata    string
	}
	rows := make([]row, 0, g.offsets.Len(v))
	for tp, o := range g.offsets.All(v) {
		rows = append(rows, row{tp, o.leaderEpoch, o.offset, o.metadata})
	}
	slices.SortFunc(rows, func(a, b row) int { return a.compare(b.topicPartition) })
	var topics []fetchedTopic
	partitions, first := make([]fetchedPartition, len(rows)), 0
	for i := range rows {
		r := &rows[i]
		partitions[i] = fetchedPartition{
			Partition: r.partition, Offset: r.offset, LeaderEpoch: r.leaderEpoch, Metadata: &r.metadata,
		}
		if i+1 == len(rows) || rows[i+1].topic != r.topic {
			topics, first = append(topics, fetchedTopic{Topic: r.topic, Partitions: partitions[first : i+1]}), i+1
		}
	}
	return topics
}

func (a topicPartition) compare(b topicPartition) int {
	if a.topic != b.topic {
		return cmp.Compare(a.topic, b.topic)
	}
	return cmp.Compare(a.partition, b.partition)
}

func (g *group) hideUnstable(topics []fetchedTopic) {
	unstable := g.unstable()
	for _, t := range topics {
		for i, p := range t.Partitions {
			if unstable[topicPartition{t.Topic, p.Partition}] {
				t.Partitions[i] = noOffset(p.Partition, kerr.UnstableOffsetCommit.Code)
			}
		}
	}
}

// unstable returns the partitions that have an offset in an open transaction.
func (g *group) unstable() map[topicPartition]bool {
	set := map[topicPartition]bool{}
	for key := range g.pending.All(latest) {
		set[key.topicPartition] = true
	}
	return set
}

// offsetTombstones deletes the committed and pending offsets that match.
func (g *group) offsetTombstones(match func(topicPartition, offset) bool) []Record {
	var doomed []topicPartition
	for tp, o := range g.offsets.All(latest) {
		if match(tp, o) {
			doomed = append(doomed, tp)
		}
	}
	for key, o := range g.pending.All(latest) {
		if match(key.topicPartition, o) {
			doomed = append(doomed, key.topicPartition)
		}
	}
	slices.SortFunc(doomed, topicPartition.compare)
	doomed = slices.Compact(doomed)
	records := make([]Record, len(doomed))
	for i, tp := range doomed {
		records[i] = &offsetRecord{group: g.id, topicPartition: tp, deleted: true}
	}
	return records
}

// deleteOffsets deletes the offsets of partitions, but not of topics that the
// group reads: the predicate that it returns tells which those are.
func (s *Shard) deleteOffsets(
	id string, partitions map[topicPartition]bool,
) (w write, subscribed func(topic string) bool, err error) {
	g := s.group(latest, id)
	if g == nil {
		return w, nil, kerr.GroupIDNotFound
	}
	k := s.kindOf(latest, g)
	if err := k.checkOffsetDelete(); err != nil {
		return w, nil, err
	}
	subscribed = k.subscribed()
	w.Records = g.offsetTombstones(func(tp topicPartition, _ offset) bool {
		return partitions[tp] && !subscribed(tp.topic)
	})
	return w, subscribed, nil
}

// forgetTopics deletes every group's offsets for topics that no longer exist, and
// spares those of a new topic with the same name.
func (s *Shard) forgetTopics(deleted map[string]metadata.TopicID) write {
	w := write{Splittable: true}
	match := func(tp topicPartition, o offset) bool {
		id, ok := deleted[tp.topic]
		return ok && o.belongsTo(id)
	}
	for _, g := range s.groups.All(latest) {
		w.Records = append(w.Records, g.offsetTombstones(match)...)
	}
	return w
}

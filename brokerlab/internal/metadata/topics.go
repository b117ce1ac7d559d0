package metadata

import (
	"iter"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Topics is an immutable set of topics. The zero value is empty.
type Topics struct {
	// byName is keyed by name, byID by id, and byMetricName by the name with
	// dots as underscores.
	byName, byMetricName table[string]
	byID                 table[TopicID]
	topics, partitions   int
	sorted               *atomic.Pointer[[]*Topic]
}

// ByName returns a topic, or nil.
func (s *Topics) ByName(name string) *Topic { return s.byName.get(name) }

// ByID returns a topic, or nil.
func (s *Topics) ByID(id TopicID) *Topic { return s.byID.get(id) }

// Colliding returns the topic whose name differs from name at most in its
// choice of '.' or '_', or nil. Kafka's metrics cannot tell the two apart.
func (s *Topics) Colliding(name string) *Topic { return s.byMetricName.get(MetricName(name)) }

// MetricName is a topic's name with its dots as underscores.
func MetricName(topic string) string { return strings.ReplaceAll(topic, ".", "_") }

// Len returns the number of topics.
func (s *Topics) Len() int { return s.topics }

// PartitionCount returns the number of partitions of all topics.
func (s *Topics) PartitionCount() int { return s.partitions }

// All returns the topics sorted by name. The caller must not change the slice.
func (s *Topics) All() []*Topic {
	if s.sorted == nil {
		return nil
	}
	if all := s.sorted.Load(); all != nil {
		return *all
	}
	all := slices.AppendSeq(make([]*Topic, 0, s.topics), s.byName.all())
	slices.SortFunc(all, func(a, b *Topic) int { return strings.Compare(a.Name, b.Name) })
	s.sorted.Store(&all)
	return all
}

// With returns the set after changes, which maps a name to its new topic, or
// to nil to delete it.
func (s *Topics) With(changes map[string]*Topic) Topics {
	next := *s
	if len(changes) == 0 {
		return next
	}
	next.sorted = new(atomic.Pointer[[]*Topic])
	index := func(t, value *Topic, sign int) {
		next.byName.set(&s.byName, t.Name, value)
		next.byMetricName.set(&s.byMetricName, MetricName(t.Name), value)
		next.byID.set(&s.byID, t.ID, value)
		next.topics += sign
		next.partitions += sign * len(t.Partitions)
	}
	for name := range changes {
		if old := s.ByName(name); old != nil {
			index(old, nil, -1)
		}
	}
	for _, t := range changes {
		if t != nil {
			index(t, t, +1)
		}
	}
	return next
}

// Since yields each topic that differs from older, as (before, after). After is
// nil for a deleted topic and before is nil for a new one. Deletions come
// first, so a name that was used again appears twice. The cost follows the
// size of the change, however many images lie between the two.
func (s *Topics) Since(older *Topics) iter.Seq2[*Topic, *Topic] {
	return func(yield func(before, after *Topic) bool) {
		for before := range older.byID.missingFrom(&s.byID) {
			if s.ByID(before.ID) == nil && !yield(before, nil) {
				return
			}
		}
		for after := range s.byID.missingFrom(&older.byID) {
			if !yield(older.ByID(after.ID), after) {
				return
			}
		}
	}
}

const maxTopicName = 249

// CheckTopicName refuses a name that Kafka would refuse.
func CheckTopicName(name string) error {
	illegal := func(r rune) bool {
		return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-", r)
	}
	switch {
	case name == "" || name == "." || name == "..":
		return Refuse(kerr.InvalidTopicException, "a topic cannot be named %q", name)
	case len(name) > maxTopicName:
		return Refuse(kerr.InvalidTopicException, "a topic name has at most %d characters, not %d",
			maxTopicName, len(name))
	case strings.ContainsFunc(name, illegal):
		return Refuse(kerr.InvalidTopicException, "topic name %q may hold only ASCII letters, digits, '.', '_' and '-'",
			name)
	}
	return nil
}

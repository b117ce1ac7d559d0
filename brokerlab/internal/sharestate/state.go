package sharestate

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// A Key names a share partition: one partition as one share group consumes it.
type Key struct {
	Group     string
	Topic     metadata.TopicID
	Partition int32
}

// String returns the key as FindCoordinator takes it. Its hash picks the shard.
func (k Key) String() string {
	return fmt.Sprintf("%s:%s:%d", k.Group, base64.RawURLEncoding.EncodeToString(k.Topic[:]), k.Partition)
}

// ParseKey is the inverse of [Key.String]. A group's id may hold colons.
func ParseKey(text string) (key Key, ok bool) {
	parts := strings.Split(text, ":")
	last := len(parts) - 1
	if last < 2 {
		return key, false
	}
	group := strings.Join(parts[:last-1], ":")
	topic, topicErr := base64.RawURLEncoding.DecodeString(strings.TrimSuffix(parts[last-1], "=="))
	partition, partitionErr := strconv.ParseInt(parts[last], 10, 32)
	if strings.TrimSpace(group) == "" || topicErr != nil || len(topic) != len(key.Topic) || partitionErr != nil {
		return key, false
	}
	return Key{group, metadata.TopicID(topic), int32(partition)}, true
}

// The states of a record's delivery, as they are numbered on the wire.
const (
	Available    int8 = 0
	Acquired     int8 = 1 // never stored: a lock does not outlive its leader
	Acknowledged int8 = 2
	Archiving    int8 = 3 // on its way to the dead-letter topic
	Archived     int8 = 4 // rejected, or out of deliveries
)

// Unknown stands for a start offset or a count that no leader has written yet.
const Unknown = -1

// A Batch is a range of offsets with the same state and delivery count.
type Batch struct {
	First, Last int64
	State       int8
	Deliveries  int16
}

// A State is what is stored of a share partition. A leader writes one with only
// the batches that have changed.
type State struct {
	StateEpoch, LeaderEpoch int32
	// Start is the offset before which every record is done with.
	Start int64
	// Complete counts the records from Start on that are done with too.
	Complete int32
	Batches  []Batch
}

// updated returns the state after a leader's write. Writes may arrive twice and
// in any order, so nothing in the state ever goes back.
func (s State) updated(write State) State {
	switch {
	case write.Start > s.Start:
		s.Start, s.Complete = write.Start, write.Complete
	case write.Start == s.Start:
		s.Complete = max(s.Complete, write.Complete)
	}
	s.Batches = combine(slices.Concat(s.Batches, write.Batches), s.Start)
	return s
}

// combine returns batches in order, without overlaps or offsets before start.
// Where two overlap, the later delivery wins, and then the later state.
func combine(batches []Batch, start int64) (combined []Batch) {
	slices.SortFunc(batches, func(a, b Batch) int { return cmp.Compare(a.First, b.First) })
	var covering []Batch // those that hold the offset at
	for at := start; len(batches)+len(covering) > 0; {
		if len(covering) == 0 {
			at = max(at, batches[0].First)
		}
		for len(batches) > 0 && batches[0].First <= at {
			covering, batches = append(covering, batches[0]), batches[1:]
		}
		covering = slices.DeleteFunc(covering, func(b Batch) bool { return b.Last < at })
		if len(covering) == 0 {
			continue
		}
		piece := slices.MaxFunc(covering, func(a, b Batch) int {
			return cmp.Or(cmp.Compare(a.Deliveries, b.Deliveries), cmp.Compare(a.State, b.State))
		})
		piece.First = at
		if len(batches) > 0 {
			piece.Last = min(piece.Last, batches[0].First-1)
		}
		combined = Append(combined, piece)
		covering = slices.DeleteFunc(covering, func(b Batch) bool { return b.Last <= piece.Last })
		at = piece.Last + 1
	}
	return combined
}

// Append adds b to batches, as part of the last one if it carries that one on.
func Append(batches []Batch, b Batch) []Batch {
	if len(batches) > 0 {
		last := &batches[len(batches)-1]
		if last.Last+1 == b.First && last.State == b.State && last.Deliveries == b.Deliveries {
			last.Last = b.Last
			return batches
		}
	}
	return append(batches, b)
}

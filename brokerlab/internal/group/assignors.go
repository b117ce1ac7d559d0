package group

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// The server-side assignors.
const (
	uniformAssignor = "uniform"
	rangeAssignor   = "range"
)

// A candidate is a member as an assignor sees it.
type candidate struct {
	id, instance string
	topics       []*metadata.Topic // those it subscribes to that exist
	previous     assignment
	next         map[metadata.TopicID][]int32
	load         int
}

func (c *candidate) take(topic metadata.TopicID, index int32) {
	c.next[topic], c.load = append(c.next[topic], index), c.load+1
}

type subscribedTopic struct {
	*metadata.Topic
	readers []*candidate
}

// assign gives each partition of the subscribed topics to one of its
// subscribers. The result depends only on its input.
func assign(assignor string, members []*candidate) map[string]assignment {
	// A static member keeps its place, and so its range, when its member id changes.
	slices.SortFunc(members, func(a, b *candidate) int {
		return cmp.Or(cmp.Compare(cmp.Or(a.instance, a.id), cmp.Or(b.instance, b.id)), cmp.Compare(a.id, b.id))
	})
	byID := map[metadata.TopicID]*subscribedTopic{}
	for _, m := range members {
		m.next = map[metadata.TopicID][]int32{}
		for _, t := range m.topics {
			if byID[t.ID] == nil {
				byID[t.ID] = &subscribedTopic{Topic: t}
			}
			byID[t.ID].readers = append(byID[t.ID].readers, m)
		}
	}
	topics := slices.SortedFunc(maps.Values(byID), func(a, b *subscribedTopic) int {
		return cmp.Or(len(a.readers)-len(b.readers), cmp.Compare(a.Name, b.Name))
	})
	if assignor == rangeAssignor {
		assignRanges(topics)
	} else {
		assignUniformly(topics, members)
	}
	result := make(map[string]assignment, len(members))
	for _, m := range members {
		var a assignment
		for topic, indexes := range m.next {
			for _, index := range indexes {
				a = append(a, partition{topic, index})
			}
		}
		result[m.id] = a.sorted()
	}
	return result
}

// assignRanges cuts each topic into consecutive ranges, so that topics with the
// same subscribers and partition count are split alike.
func assignRanges(topics []*subscribedTopic) {
	for _, t := range topics {
		var index int32
		for i, m := range t.readers {
			left := int32(len(t.readers) - i)
			for range (int32(len(t.Partitions)) - index + left - 1) / left {
				m.take(t.ID, index)
				index++
			}
		}
	}
}

// assignUniformly leaves partitions where they are, hands out the rest, and
// then moves as few as it takes to even out the members' counts.
func assignUniformly(topics []*subscribedTopic, members []*candidate) {
	taken := map[partition]bool{}
	for _, m := range members {
		sizes := map[metadata.TopicID]int32{}
		for _, t := range m.topics {
			sizes[t.ID] = int32(len(t.Partitions))
		}
		for _, p := range m.previous {
			if p.index < sizes[p.topic] && !taken[p] {
				taken[p] = true
				m.take(p.topic, p.index)
			}
		}
	}
	for _, t := range topics {
		for index := range int32(len(t.Partitions)) {
			if !taken[partition{t.ID, index}] {
				slices.MinFunc(t.readers, byLoad).take(t.ID, index)
			}
		}
	}
	for moveOne(topics, members) {
	}
}

func byLoad(a, b *candidate) int { return a.load - b.load }

// moveOne moves a partition from the busiest member that can give one to a
// member with at least two fewer, and reports whether there was such a move.
func moveOne(topics []*subscribedTopic, members []*candidate) bool {
	slices.SortStableFunc(members, byLoad)
	for _, from := range slices.Backward(members) {
		if from.load < members[0].load+2 {
			break
		}
		for _, t := range topics {
			held := from.next[t.ID]
			if len(held) == 0 {
				continue
			}
			if to := slices.MinFunc(t.readers, byLoad); to.load+2 <= from.load {
				to.take(t.ID, held[len(held)-1])
				from.next[t.ID], from.load = held[:len(held)-1], from.load-1
				return true
			}
		}
	}
	return false
}

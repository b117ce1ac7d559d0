package admin

import (
	"encoding/base64"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/resolver"
)

// nameItems returns an item for each distinct name, sorted.
func nameItems(kind resolver.ItemKind, names []string) []resolver.Item {
	items := make([]resolver.Item, 0, len(names))
	for _, name := range sortedSet(names) {
		items = append(items, resolver.NamedItem(kind, name))
	}
	return items
}

// keyItems returns an item for each key of m, sorted.
func keyItems[M ~map[string]V, V any](kind resolver.ItemKind, m M) []resolver.Item {
	return nameItems(kind, slices.Collect(maps.Keys(m)))
}

// partitionItems returns an item for each partition in m, sorted.
func partitionItems[M ~map[string]map[int32]V, V any](m M) []resolver.Item {
	var items []resolver.Item
	for _, topic := range slices.Sorted(maps.Keys(m)) {
		for _, partition := range slices.Sorted(maps.Keys(m[topic])) {
			items = append(items, resolver.PartitionItem(topic, partition))
		}
	}
	return items
}

// namesOf returns the distinct names of sorted items.
func namesOf(items []resolver.Item) []string {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = item.Name
	}
	return slices.Compact(names)
}

// byTopic groups sorted partition items as requests want them.
func byTopic(items []resolver.Item) kadm.TopicsList {
	var list kadm.TopicsList
	for _, item := range items {
		if len(list) == 0 || list[len(list)-1].Topic != item.Name {
			list = append(list, kadm.TopicPartitions{Topic: item.Name})
		}
		last := &list[len(list)-1]
		last.Partitions = append(last.Partitions, item.Partition)
	}
	return list
}

// topicItems returns an item for each distinct topic, sorted.
func topicItems(topics []string) []resolver.Item { return nameItems(resolver.KindTopic, topics) }

// sortedItems returns the keys of m, sorted.
func sortedItems[M ~map[resolver.Item]V, V any](m M) []resolver.Item {
	return slices.SortedFunc(maps.Keys(m), resolver.Item.Compare)
}

// namedPartitions returns the partitions of a write, sorted. It refuses a topic
// that is given without any, which a read would take for all of them.
func namedPartitions(s kadm.TopicsSet) ([]resolver.Item, error) {
	if whole := s.EmptyTopics(); len(whole) > 0 {
		return nil, resolver.Invalidf("no partition of %s is named: a write never covers a whole topic unasked",
			whole[0])
	}
	return partitionItems(s), nil
}

// topicIDItem gives the item by which the resolver knows a topic that has no name.
func topicIDItem(id kadm.TopicID) resolver.Item {
	item := resolver.TopicItem(base64.RawURLEncoding.EncodeToString(id[:]))
	item.ByID = true
	return item
}

package apis

import (
	"encoding/base64"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/routing"
)

// Kind says what an [Item] is. Only these kinds decide a route.
type Kind uint8

// The kinds of item.
const (
	Request Kind = iota
	Topic
	Partition
	Group
	Transaction
	Config
)

// NoPartition is the Partition of an item that is not a partition.
const NoPartition int32 = -1

// Item is the part of a request that has one owner. It has the same meaning as
// resolver.Item, which is what callers see.
type Item struct {
	Name      string
	Partition int32
	Kind      Kind
	Resource  kmsg.ConfigResourceType
	// ByID is set if Name is a topic id, in Kafka's base64.
	ByID bool
}

func named(kind Kind, name string) Item { return Item{Kind: kind, Name: name, Partition: NoPartition} }

func group(name string) Item     { return named(Group, name) }
func transaction(id string) Item { return named(Transaction, id) }
func topic(name string) Item     { return named(Topic, name) }

// Coordinated gives the item for an id that has a coordinator of the given kind.
func Coordinated(kind routing.CoordinatorKind, id string) Item {
	if kind == routing.Transaction {
		return transaction(id)
	}
	return group(id)
}

// TopicByID gives the item for a topic that is known by its id.
func TopicByID(id [16]byte) Item {
	item := topic(base64.RawURLEncoding.EncodeToString(id[:]))
	item.ByID = true
	return item
}

func topicByNameOrID(byID bool, name string, id [16]byte) Item {
	if byID {
		return TopicByID(id)
	}
	return topic(name)
}

func resource(kind kmsg.ConfigResourceType, name string) Item {
	item := named(Config, name)
	item.Resource = kind
	return item
}

// partition gives a partition of the item's topic.
func (i Item) partition(number int32) Item {
	i.Kind, i.Partition = Partition, number
	return i
}

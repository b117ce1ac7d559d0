package resolver

import (
	"cmp"
	"encoding/base64"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// NoPartition is the Partition of an item that is not a partition.
const NoPartition int32 = -1

// ItemKind says what an [Item] is. A group and a topic may have the same name.
type ItemKind uint8

// The kinds of item.
const (
	KindRequest ItemKind = iota // a request or a call as a whole
	KindTopic
	KindPartition
	KindGroup
	KindMember
	KindTransaction
	KindConfig
	KindBroker
	KindLogDir
	KindRule
	KindQuota
	KindUser
	KindFeature
	KindToken
	KindAddress
)

func (k ItemKind) String() string {
	return [...]string{
		KindRequest: "request", KindTopic: "topic", KindPartition: "partition", KindGroup: "group",
		KindMember: "member", KindTransaction: "transaction", KindConfig: "config", KindBroker: "broker",
		KindLogDir: "log-dir", KindRule: "rule", KindQuota: "quota", KindUser: "user", KindFeature: "feature",
		KindToken: "token", KindAddress: "address",
	}[k]
}

// Item is the unit of routing, retrying and failing. A request that does not
// divide is one item: its group or transactional id if it has one, and
// otherwise [WholeRequest].
type Item struct {
	// Name is what Kafka calls the item. A partition has the name of its topic.
	Name      string
	Partition int32
	Kind      ItemKind
	// Resource is the type of a config resource.
	Resource kmsg.ConfigResourceType
	// ByID is set if Name is a topic id, in Kafka's base64.
	ByID bool
}

// NamedItem gives the item of a kind that needs only a name.
func NamedItem(kind ItemKind, name string) Item {
	return Item{Kind: kind, Name: name, Partition: NoPartition}
}

// WholeRequest is the item of a failure that concerns no item in particular.
func WholeRequest() Item { return NamedItem(KindRequest, "") }

// GroupItem gives the item for a group.
func GroupItem(group string) Item { return NamedItem(KindGroup, group) }

// TransactionItem gives the item for a transactional id.
func TransactionItem(id string) Item { return NamedItem(KindTransaction, id) }

// TopicItem gives the item for a whole topic.
func TopicItem(topic string) Item { return NamedItem(KindTopic, topic) }

// PartitionItem gives the item for one partition.
func PartitionItem(topic string, partition int32) Item { return TopicItem(topic).in(partition) }

// ConfigItem gives the item for the configs of one resource.
func ConfigItem(resource kmsg.ConfigResourceType, name string) Item {
	return Item{Kind: KindConfig, Name: name, Partition: NoPartition, Resource: resource}
}

// String gives "billing" for a group, "orders/1" for a partition, and
// "topic orders" for a config resource.
func (i Item) String() string {
	switch i.Kind {
	case KindConfig:
		if i.Resource == kmsg.ConfigResourceTypeBroker && i.Name == "" {
			return "broker defaults"
		}
		return strings.TrimSpace(strings.ToLower(i.Resource.String()) + " " + i.Name)
	case KindPartition:
		return i.Name + "/" + strconv.Itoa(int(i.Partition))
	default:
		return i.Name
	}
}

// Compare orders items by name, then partition.
func (i Item) Compare(o Item) int {
	if byName := strings.Compare(i.Name, o.Name); byName != 0 {
		return byName
	}
	return cmp.Or(
		cmp.Compare(i.Partition, o.Partition), cmp.Compare(i.Kind, o.Kind), cmp.Compare(i.Resource, o.Resource),
	)
}

// topicID gives the id of an item that is ByID.
func (i Item) topicID() (id [16]byte) {
	raw, _ := base64.RawURLEncoding.DecodeString(i.Name) // The resolver wrote it.
	copy(id[:], raw)
	return id
}

// in gives a partition of the item's topic, or for NoPartition the topic itself.
func (i Item) in(partition int32) Item {
	i.Kind = KindPartition
	if partition == NoPartition {
		i.Kind = KindTopic
	}
	i.Partition = partition
	return i
}

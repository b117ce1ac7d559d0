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

// Item is the unit of routing, retrying and failing. A request that does not
// divide is one item, named after its group or transactional id if it has one.
type Item struct {
	// Name is a group, transactional id, topic or config resource.
	Name      string
	Partition int32
	// Resource is the type of a config resource.
	Resource kmsg.ConfigResourceType
	// ByID is set if Name is a topic id, in Kafka's base64.
	ByID bool
}

// Named gives the item for a group, a transactional id or a whole topic.
func Named(name string) Item { return Item{Name: name, Partition: NoPartition} }

// String gives "billing" for a group, "orders/1" for a partition, and
// "topic orders" for a config resource.
func (i Item) String() string {
	switch {
	case i.Resource != 0:
		return strings.TrimSpace(strings.ToLower(i.Resource.String()) + " " + i.Name)
	case i.Partition != NoPartition && i.Name != "":
		return i.Name + "/" + strconv.Itoa(int(i.Partition))
	default:
		return i.Name
	}
}

// Compare orders items by name, then partition.
func (i Item) Compare(o Item) int {
	return cmp.Or(strings.Compare(i.Name, o.Name), cmp.Compare(i.Partition, o.Partition), cmp.Compare(i.Resource, o.Resource))
}

func topicByID(id [16]byte) Item {
	return Item{Name: base64.RawURLEncoding.EncodeToString(id[:]), Partition: NoPartition, ByID: true}
}

// topicID is the inverse of topicByID.
func (i Item) topicID() (id [16]byte) {
	raw, _ := base64.RawURLEncoding.DecodeString(i.Name) // topicByID wrote it
	copy(id[:], raw)
	return id
}

func (i Item) in(partition int32) Item {
	i.Partition = partition
	return i
}

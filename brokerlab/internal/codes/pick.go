package codes

import (
	"reflect"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Pick selects the items of a request or a response that belong to a group, a
// topic or some of its partitions. An empty field selects any.
type Pick struct {
	Group, Topic string
	// TopicID finds the topic in versions that name it by id. It is zero for an unknown topic.
	TopicID    [16]byte
	Partitions []int32
}

// subject is a set of the things that a Pick can ask for, or that an item can name.
type subject uint8

const (
	aGroup subject = 1 << iota
	aTopic
	aPartition
)

func (p Pick) subjects() (wanted subject) {
	if p.Group != "" {
		wanted |= aGroup
	}
	if p.Topic != "" {
		wanted |= aTopic
	}
	if len(p.Partitions) > 0 {
		wanted |= aPartition
	}
	return wanted
}

// itemList reports whether a field lists items, and what they are if they are bare names or numbers.
func itemList(field string) (bare subject, ok bool) {
	switch field {
	case "Groups", "GroupIDs", "CoordinatorKeys", "Coordinators":
		return aGroup, true
	case "Topics", "TopicNames", "Resources":
		return aTopic, true
	case "Partitions":
		return aPartition, true
	}
	return 0, false
}

// Split returns copies of message with the picked items and with the others. Either
// is nil if it would have none. A message of one item is picked or not as a whole.
func Split[M any](p Pick, message M) (picked, others M) {
	in, out := p.split(reflect.ValueOf(message).Elem(), 0, p.subjects())
	if in.IsValid() {
		picked = in.Addr().Interface().(M)
	}
	if out.IsValid() {
		others = out.Addr().Interface().(M)
	}
	return picked, others
}

// split divides one item, of which the subjects in open are still to be matched.
// If the item is a bare name or number, bare says what it names.
func (p Pick) split(item reflect.Value, bare, open subject) (picked, others reflect.Value) {
	named, matched := p.examine(item, bare)
	switch {
	case named&open != matched&open:
		return reflect.Value{}, item
	case open&^matched == 0:
		return item, reflect.Value{}
	case item.Kind() != reflect.Struct || !answersEachItem(item):
		return reflect.Value{}, item
	}
	picked, others = clone(item), clone(item)
	anyPicked, anyOther := false, false
	for field, list := range item.Fields() {
		kind, ok := itemList(field.Name)
		if !ok || list.Kind() != reflect.Slice || list.Len() == 0 {
			continue
		}
		in, out := p.splitList(list, kind, open&^matched)
		picked.FieldByIndex(field.Index).Set(in)
		others.FieldByIndex(field.Index).Set(out)
		anyPicked, anyOther = anyPicked || in.Len() > 0, anyOther || out.Len() > 0
	}
	switch {
	case !anyPicked:
		return reflect.Value{}, item
	case !anyOther:
		return item, reflect.Value{}
	}
	return picked, others
}

func (p Pick) splitList(list reflect.Value, bare, open subject) (picked, others reflect.Value) {
	picked, others = reflect.MakeSlice(list.Type(), 0, 0), reflect.MakeSlice(list.Type(), 0, 0)
	for _, item := range list.Seq2() {
		in, out := p.split(item, bare, open)
		if in.IsValid() {
			picked = reflect.Append(picked, in)
		}
		if out.IsValid() {
			others = reflect.Append(others, out)
		}
	}
	return picked, others
}

// answersEachItem is false for the one request whose topics only report what its sender holds.
func answersEachItem(item reflect.Value) bool {
	return item.Type() != reflect.TypeFor[kmsg.ConsumerGroupHeartbeatRequest]()
}

func clone(item reflect.Value) reflect.Value {
	copied := reflect.New(item.Type()).Elem()
	copied.Set(item)
	return copied
}

// examine returns what an item names by itself, and which of that the pick asks for.
func (p Pick) examine(item reflect.Value, bare subject) (named, matched subject) {
	note := func(s subject, present, equal bool) {
		if present {
			named |= s
		}
		if present && equal {
			matched |= s
		}
	}
	id := identify(item, bare)
	note(aGroup, id.group != "", id.group == p.Group)
	note(aTopic, id.topic != "", id.topic == p.Topic)
	note(aTopic, id.topicID != [16]byte{}, id.topicID == p.TopicID)
	note(aPartition, id.hasPartition, slices.Contains(p.Partitions, id.partition))
	return named, matched
}

// identity is what an item names by itself, not counting the items inside it.
type identity struct {
	group, topic string
	topicID      [16]byte
	partition    int32
	hasPartition bool
}

func identify(item reflect.Value, bare subject) (id identity) {
	switch {
	case item.Kind() == reflect.Int32:
		return identity{partition: int32(item.Int()), hasPartition: true}
	case item.Kind() == reflect.String && bare == aGroup:
		return identity{group: item.String()}
	case item.Kind() == reflect.String:
		return identity{topic: item.String()}
	}
	for field, value := range item.Fields() {
		if value = reflect.Indirect(value); !value.IsValid() {
			continue
		}
		switch field.Name {
		case "Group", "GroupID", "CoordinatorKey", "Key":
			id.group = value.String()
		case "Topic":
			id.topic = value.String()
		case "TopicID":
			id.topicID = value.Interface().([16]byte)
		case "Partition":
			id.partition, id.hasPartition = int32(value.Int()), true
		case "ResourceName":
			if item.FieldByName("ResourceType").Interface() == kmsg.ConfigResourceTypeTopic {
				id.topic = value.String()
			}
		}
	}
	return id
}

// Merge returns a copy of served with the items of refused added, under the groups
// and topics that they share.
func Merge(served, refused kmsg.Response) kmsg.Response {
	merged := merge(reflect.ValueOf(served).Elem(), reflect.ValueOf(refused).Elem())
	return merged.Addr().Interface().(kmsg.Response)
}

func merge(served, refused reflect.Value) reflect.Value {
	merged := clone(served)
	for field, more := range refused.Fields() {
		if _, ok := itemList(field.Name); !ok || !isStructList(field.Type) {
			continue
		}
		list := reflect.AppendSlice(reflect.Zero(field.Type), served.FieldByIndex(field.Index))
		for _, item := range more.Seq2() {
			if i := indexOfOwner(list, identify(item, 0)); i >= 0 {
				list.Index(i).Set(merge(list.Index(i), item))
			} else {
				list = reflect.Append(list, item)
			}
		}
		merged.FieldByIndex(field.Index).Set(list)
	}
	return merged
}

// indexOfOwner finds the group or topic in list that has this identity, or returns -1.
func indexOfOwner(list reflect.Value, id identity) int {
	for i := range list.Len() {
		other := identify(list.Index(i), 0)
		if id.group != "" && id.group == other.group || id.topic != "" && id.topic == other.topic ||
			id.topicID != [16]byte{} && id.topicID == other.topicID {
			return i
		}
	}
	return -1
}

package apis

import (
	"reflect"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// TopicRef points at the name and the id of a topic in a message.
type TopicRef struct {
	Name *string
	ID   *[16]byte
}

// CopyWithTopics copies a request deeply enough for its topics' names and ids to
// be changed, and points at them.
func CopyWithTopics(req kmsg.Request) (kmsg.Request, []TopicRef) {
	req = ShallowCopy(req)
	return req, appendTopics(nil, reflect.ValueOf(req).Elem(), true)
}

// Topics points at the topics of a reply that have both a name and an id.
func Topics(resp kmsg.Response) []TopicRef {
	return appendTopics(nil, reflect.ValueOf(resp).Elem(), false)
}

func appendTopics(refs []TopicRef, entry reflect.Value, copyLists bool) []TopicRef {
	name, id := entry.FieldByName("Topic"), entry.FieldByName("TopicID")
	if name.Kind() == reflect.String && id.IsValid() {
		return append(refs, TopicRef{name.Addr().Interface().(*string), id.Addr().Interface().(*[16]byte)})
	}
	for _, field := range []string{"Groups", "Topics"} {
		list := entry.FieldByName(field)
		if !list.IsValid() || list.Len() == 0 {
			continue
		}
		if copyLists {
			list.Set(reflect.AppendSlice(reflect.Zero(list.Type()), list))
		}
		for i := range list.Len() {
			refs = appendTopics(refs, list.Index(i), copyLists)
		}
	}
	return refs
}

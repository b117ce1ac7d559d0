package resolver

import (
	"reflect"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/routing"
)

// shape is how one request divides into items, and how its replies join. There
// are three: whole, flat list, and topics with partitions.
type shape struct {
	items []Item
	// build gives the request for some of the items, by ascending index.
	build func(picked []int) kmsg.Request
	// sift shows keep each entry of a reply with its error code, and removes
	// the entries that it refuses.
	sift func(sent kmsg.Request, resp kmsg.Response, keep func(Item, int16) bool)
	// merge gives into the entries of all of from, without writing to their arrays.
	merge func(into kmsg.Response, from []kmsg.Response)
	// sparse is set if an item that a reply leaves out is finished all the same.
	sparse bool
	// session is set if a reply uses up the request's session epoch, so that a
	// repeat could only fail and hide the first error.
	session bool
	// behind, if set, spots a reply from a broker that lags.
	behind func(kmsg.Response) bool
}

// whole is a request that does not divide. codes walks the error codes below
// the top level of a reply, and may be nil.
func whole[R kmsg.Response](req kmsg.Request, name string, codes func(resp R, each func(int16))) shape {
	item := WholeRequest()
	if route := routing.Of(kmsg.Key(req.Key())); route.Class == routing.Coordinator {
		item = keyItem(route.Coordinator, name)
	}
	return shape{
		items: []Item{item},
		build: func([]int) kmsg.Request { return req },
		sift: func(_ kmsg.Request, resp kmsg.Response, keep func(Item, int16) bool) {
			gravest := worst{key: kmsg.Key(req.Key())}
			if codes != nil {
				codes(resp.(R), gravest.see)
			}
			keep(item, gravest.code)
		},
	}
}

// gathered is a request that goes whole to every broker.
func gathered[R kmsg.Response, E any](req kmsg.Request, entries func(R) *[]E) shape {
	s := whole[R](req, "", nil)
	s.merge = concat(entries)
	return s
}

func concat[R kmsg.Response, E any](entries func(R) *[]E) func(kmsg.Response, []kmsg.Response) {
	return func(into kmsg.Response, from []kmsg.Response) {
		lists := make([][]E, len(from))
		for i, resp := range from {
			lists[i] = *entries(resp.(R))
		}
		*entries(into.(R)) = slices.Concat(lists...)
	}
}

// flat is a request with a list of A, answered by a list of B.
func flat[Q kmsg.Request, R kmsg.Response, A, B any](
	req Q, asked func(Q) *[]A, name func(*A) Item, answered func(R) *[]B, read func(*B) (Item, int16),
) shape {
	all := *asked(req)
	items := make([]Item, len(all))
	for i := range all {
		items[i] = name(&all[i])
	}
	return shape{
		items: items,
		build: func(picked []int) kmsg.Request {
			part := shallowCopy(req)
			*asked(part) = pick(all, picked)
			return part
		},
		sift: func(_ kmsg.Request, resp kmsg.Response, keep func(Item, int16) bool) {
			retain(answered(resp.(R)), func(b *B) bool { return keep(read(b)) })
		},
		merge: concat(answered),
	}
}

// tree describes a list of topics T, each with a list of partitions P.
type tree[T, P any] struct {
	topic func(*T) (Item, *[]P)
	// partition gives the number, and in a reply the error code.
	partition func(*P) (number int32, code int16)
}

func (t tree[T, P]) items(topics []T, into []Item) []Item {
	for i := range topics {
		topic, partitions := t.topic(&topics[i])
		for j := range *partitions {
			number, _ := t.partition(&(*partitions)[j])
			into = append(into, topic.in(number))
		}
	}
	return into
}

// cursor walks a request's items in order, and says which are picked.
type cursor struct {
	at     int
	picked []int
}

func (c *cursor) next() bool {
	hit := len(c.picked) > 0 && c.picked[0] == c.at
	if c.at++; hit {
		c.picked = c.picked[1:]
	}
	return hit
}

func (t tree[T, P]) pick(topics []T, c *cursor) []T {
	var kept []T
	all := make([]P, 0, len(c.picked))
	for i := range topics {
		_, partitions := t.topic(&topics[i])
		start := len(all)
		for _, p := range *partitions {
			if c.next() {
				all = append(all, p)
			}
		}
		if len(all) > start {
			kept = append(kept, topics[i])
			_, partitions = t.topic(&kept[len(kept)-1])
			*partitions = slices.Clip(all[start:])
		}
	}
	return kept
}

func (t tree[T, P]) sift(topics *[]T, keep func(Item, int16) bool) {
	retain(topics, func(entry *T) bool {
		topic, partitions := t.topic(entry)
		retain(partitions, func(p *P) bool {
			number, code := t.partition(p)
			return keep(topic.in(number), code)
		})
		return len(*partitions) > 0
	})
}

// coalesce joins the entries that name one topic.
func (t tree[T, P]) coalesce(topics *[]T) {
	first := make(map[Item]int)
	joined := (*topics)[:0]
	for i := range *topics {
		topic, partitions := t.topic(&(*topics)[i])
		if at, seen := first[topic]; seen {
			_, into := t.topic(&joined[at])
			*into = append(*into, *partitions...)
			continue
		}
		*partitions = slices.Clip(*partitions)
		first[topic] = len(joined)
		joined = append(joined, (*topics)[i])
	}
	*topics = joined
}

// nested is a request with topics and partitions, answered likewise.
func nested[Q kmsg.Request, R kmsg.Response, T, P, U, V any](
	req Q, asked func(Q) *[]T, in tree[T, P], answered func(R) *[]U, out tree[U, V],
) shape {
	return shape{
		items: in.items(*asked(req), nil),
		build: func(picked []int) kmsg.Request {
			part := shallowCopy(req)
			*asked(part) = in.pick(*asked(req), &cursor{picked: picked})
			return part
		},
		sift: func(_ kmsg.Request, resp kmsg.Response, keep func(Item, int16) bool) {
			out.sift(answered(resp.(R)), keep)
		},
		merge: func(into kmsg.Response, from []kmsg.Response) {
			concat(answered)(into, from)
			out.coalesce(answered(into.(R)))
		},
	}
}

func pick[E any](all []E, picked []int) []E {
	if len(picked) == len(all) {
		return all
	}
	some := make([]E, len(picked))
	for i, at := range picked {
		some[i] = all[at]
	}
	return some
}

// retain filters a list in place.
func retain[E any](list *[]E, keep func(*E) bool) {
	kept := (*list)[:0]
	for i := range *list {
		if keep(&(*list)[i]) {
			kept = append(kept, (*list)[i])
		}
	}
	*list = kept
}

// topCode gives a reply's top-level error code, which kmsg has no method for.
func topCode(resp kmsg.Response) int16 {
	if v := reflect.Indirect(reflect.ValueOf(resp)); v.Kind() == reflect.Struct {
		if code := v.FieldByName("ErrorCode"); code.CanInt() {
			return int16(code.Int())
		}
	}
	return 0
}

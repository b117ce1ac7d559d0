package apis

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// tree describes a list of topics T, each with a list of partitions P.
type tree[T, P any] struct {
	topic func(*T) (Item, *[]P)
	// partition gives the number, and in a reply the error code.
	partition func(*P) (number int32, code int16)
}

// bareNumber is tree.partition for a list of plain partition numbers.
func bareNumber(p *int32) (int32, int16) { return *p, 0 }

// nested is a request with topics and partitions, answered likewise.
func nested[Q kmsg.Request, R kmsg.Response, T, P, U, V any](
	req Q, asked func(Q) *[]T, in tree[T, P], answered func(R) *[]U, out tree[U, V],
) Shape {
	return Shape{
		Items: in.appendItems(nil, *asked(req)),
		Build: func(picked []int) kmsg.Request {
			share := ShallowCopy(req)
			*asked(share) = in.pick(*asked(req), &cursor{picked: picked})
			return share
		},
		Sift: func(_ kmsg.Request, resp kmsg.Response, keep func(Item, int16) bool) {
			out.sift(answered(resp.(R)), keep)
		},
		Merge: func(into kmsg.Response, from []kmsg.Response) {
			concat(answered)(into, from)
			out.joinTopics(answered(into.(R)))
		},
	}
}

func (t tree[T, P]) appendItems(items []Item, topics []T) []Item {
	count := 0
	for i := range topics {
		_, partitions := t.topic(&topics[i])
		count += len(*partitions)
	}
	items = slices.Grow(items, count)
	for i := range topics {
		topic, partitions := t.topic(&topics[i])
		for j := range *partitions {
			number, _ := t.partition(&(*partitions)[j])
			items = append(items, topic.partition(number))
		}
	}
	return items
}

// cursor walks a request's items in order.
type cursor struct {
	at     int
	picked []int
}

// next moves past one item, and reports whether it is picked.
func (c *cursor) next() bool {
	isPicked := len(c.picked) > 0 && c.picked[0] == c.at
	if isPicked {
		c.picked = c.picked[1:]
	}
	c.at++
	return isPicked
}

// pick copies the picked partitions, and the topics that have any.
func (t tree[T, P]) pick(topics []T, c *cursor) []T {
	var kept []T
	all := make([]P, 0, len(c.picked)) // One array serves every topic.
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
			return keep(topic.partition(number), code)
		})
		return len(*partitions) > 0
	})
}

// joinTopics joins the entries that name one topic.
func (t tree[T, P]) joinTopics(topics *[]T) {
	first := make(map[Item]int)
	joined := (*topics)[:0]
	for i := range *topics {
		topic, partitions := t.topic(&(*topics)[i])
		if at, seen := first[topic]; seen {
			_, into := t.topic(&joined[at])
			*into = append(*into, *partitions...)
			continue
		}
		// Without spare capacity, an append cannot write into a reply's array.
		*partitions = slices.Clip(*partitions)
		first[topic] = len(joined)
		joined = append(joined, (*topics)[i])
	}
	*topics = joined
}

package apis

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/routing"
)

// Shape is how one request divides into items, and how its replies join. There
// are three: whole, flat list, and topics with partitions.
type Shape struct {
	Items []Item
	// Build gives the request for some of the items, by ascending index.
	Build func(picked []int) kmsg.Request
	// Sift shows keep each entry of a reply with its error code, and removes the
	// entries that keep refuses.
	Sift func(sent kmsg.Request, resp kmsg.Response, keep func(Item, int16) bool)
	// Merge sets the entries of into to those of all of from. It leaves the
	// replies in from as they were.
	Merge func(into kmsg.Response, from []kmsg.Response)
}

// whole is a request that does not divide. codes shows see each error code below
// the top level of a reply, and may be nil.
func whole[R kmsg.Response](req kmsg.Request, id string, codes func(resp R, see func(int16))) Shape {
	key := kmsg.Key(req.Key())
	item := named(Request, "")
	if route := routing.Of(key); route.Class == routing.Coordinator {
		item = Coordinated(route.Coordinator, id)
	}
	return Shape{
		Items: []Item{item},
		Build: func([]int) kmsg.Request { return req },
		Sift: func(_ kmsg.Request, resp kmsg.Response, keep func(Item, int16) bool) {
			worst := worstCode{key: key}
			if codes != nil {
				codes(resp.(R), worst.see)
			}
			keep(item, worst.code)
		},
	}
}

// worstCode finds, among the codes inside one item, the one that most needs
// acting on. It stays 0 if all of them are final.
type worstCode struct {
	key    kmsg.Key
	code   int16
	action routing.Action
}

func (w *worstCode) see(code int16) {
	if code == 0 {
		return
	}
	if action := routing.OnError(w.key, code); action > w.action {
		w.code, w.action = code, action
	}
}

// gathered is a request that goes whole to every broker.
func gathered[R kmsg.Response, E any](req kmsg.Request, entries func(R) *[]E) Shape {
	shape := whole[R](req, "", nil)
	shape.Merge = concat(entries)
	return shape
}

// distinct is gathered with each id once, because two brokers list an id that
// is moving from one to the other.
func distinct[R kmsg.Response, E any](req kmsg.Request, entries func(R) *[]E, id func(*E) string) Shape {
	shape := gathered(req, entries)
	shape.Merge = func(into kmsg.Response, from []kmsg.Response) {
		concat(entries)(into, from)
		list := entries(into.(R))
		seen := make(map[string]bool, len(*list))
		retain(list, func(entry *E) bool {
			repeated := seen[id(entry)]
			seen[id(entry)] = true
			return !repeated
		})
	}
	return shape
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
) Shape {
	all := *asked(req)
	return Shape{
		Items: each(all, name),
		Build: func(picked []int) kmsg.Request {
			share := ShallowCopy(req)
			*asked(share) = Pick(all, picked)
			return share
		},
		Sift: func(_ kmsg.Request, resp kmsg.Response, keep func(Item, int16) bool) {
			retain(answered(resp.(R)), func(entry *B) bool { return keep(read(entry)) })
		},
		Merge: concat(answered),
	}
}

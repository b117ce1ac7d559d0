package resolver

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// offsetFetchShape bridges the API's two forms: one group at the top level up to
// v7, and a list of groups from v8. A request for one group is sent with both
// filled in, and so is its reply where the caller or the broker uses the old one.
func offsetFetchShape(q *kmsg.OffsetFetchRequest) shape {
	oldForm := len(q.Groups) == 0 && (q.Group != "" || q.Topics != nil)
	if oldForm {
		group := kmsg.NewOffsetFetchRequestGroup()
		group.Group = q.Group
		group.Topics = convert(q.Topics, func(t kmsg.OffsetFetchRequestTopic) kmsg.OffsetFetchRequestGroupTopic {
			return kmsg.OffsetFetchRequestGroupTopic{Topic: t.Topic, Partitions: t.Partitions}
		})
		q = shallowCopy(q)
		q.Groups = []kmsg.OffsetFetchRequestGroup{group}
	}
	list := flat(q, func(q *kmsg.OffsetFetchRequest) *[]kmsg.OffsetFetchRequestGroup { return &q.Groups },
		func(g *kmsg.OffsetFetchRequestGroup) Item { return GroupItem(g.Group) },
		func(r *kmsg.OffsetFetchResponse) *[]kmsg.OffsetFetchResponseGroup { return &r.Groups },
		readFetchedGroup)

	s := list
	s.build = func(picked []int) kmsg.Request {
		part := list.build(picked).(*kmsg.OffsetFetchRequest)
		part.Group = part.Groups[0].Group
		part.Topics = convert(part.Groups[0].Topics, func(t kmsg.OffsetFetchRequestGroupTopic) kmsg.OffsetFetchRequestTopic {
			return kmsg.OffsetFetchRequestTopic{Topic: t.Topic, Partitions: t.Partitions}
		})
		return part
	}
	s.sift = func(sent kmsg.Request, reply kmsg.Response, keep func(Item, int16) bool) {
		resp := reply.(*kmsg.OffsetFetchResponse)
		if resp.Version < 8 {
			liftFetchedGroup(resp, sent.(*kmsg.OffsetFetchRequest).Group)
		}
		list.sift(sent, resp, keep)
		if resp.ErrorCode, resp.Topics = 0, nil; oldForm && len(resp.Groups) == 1 {
			lowerFetchedGroup(resp)
		}
	}
	return s
}

func readFetchedGroup(g *kmsg.OffsetFetchResponseGroup) (Item, int16) {
	gravest := worst{key: kmsg.OffsetFetch}
	for i := range g.Topics {
		partitions := g.Topics[i].Partitions
		for j := range partitions {
			gravest.see(partitions[j].ErrorCode)
		}
	}
	return GroupItem(g.Group), cmp.Or(g.ErrorCode, gravest.code)
}

func liftFetchedGroup(resp *kmsg.OffsetFetchResponse, name string) {
	type partition = kmsg.OffsetFetchResponseGroupTopicPartition
	topics := convert(resp.Topics, func(t kmsg.OffsetFetchResponseTopic) kmsg.OffsetFetchResponseGroupTopic {
		partitions := convert(t.Partitions, func(p kmsg.OffsetFetchResponseTopicPartition) partition { return partition(p) })
		return kmsg.OffsetFetchResponseGroupTopic{Topic: t.Topic, Partitions: partitions}
	})
	resp.Groups = []kmsg.OffsetFetchResponseGroup{{Group: name, Topics: topics, ErrorCode: resp.ErrorCode}}
}

func lowerFetchedGroup(resp *kmsg.OffsetFetchResponse) {
	type partition = kmsg.OffsetFetchResponseTopicPartition
	resp.ErrorCode = resp.Groups[0].ErrorCode
	resp.Topics = convert(resp.Groups[0].Topics, func(t kmsg.OffsetFetchResponseGroupTopic) kmsg.OffsetFetchResponseTopic {
		partitions := convert(t.Partitions, func(p kmsg.OffsetFetchResponseGroupTopicPartition) partition { return partition(p) })
		return kmsg.OffsetFetchResponseTopic{Topic: t.Topic, Partitions: partitions}
	})
}

// convert maps a list, keeping nil apart from empty: on the wire nil means "all".
func convert[A, B any](from []A, fn func(A) B) []B {
	if from == nil {
		return nil
	}
	to := make([]B, len(from))
	for i, a := range from {
		to[i] = fn(a)
	}
	return to
}

package apis

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// offsetFetch bridges the API's two forms: one group at the top level up to v7,
// and a list of groups from v8. A request for one group is sent with both filled
// in, and so is its reply where the caller or the broker uses the old one.
func offsetFetch(q *kmsg.OffsetFetchRequest) *Spec {
	oldForm := len(q.Groups) == 0 && (q.Group != "" || q.Topics != nil)
	if oldForm {
		q = withGroupList(q)
	}
	list := flat(q,
		func(q *kmsg.OffsetFetchRequest) *[]kmsg.OffsetFetchRequestGroup { return &q.Groups },
		func(g *kmsg.OffsetFetchRequestGroup) Item { return group(g.Group) },
		func(r *kmsg.OffsetFetchResponse) *[]kmsg.OffsetFetchResponseGroup { return &r.Groups },
		readFetchedGroup,
	)
	spec := newSpec(q, list)
	spec.BatchFrom = 8
	spec.CopiesTopCode = true
	spec.Build = func(picked []int) kmsg.Request {
		share := list.Build(picked).(*kmsg.OffsetFetchRequest)
		copyFirstGroupToTop(share)
		return share
	}
	spec.Sift = func(sent kmsg.Request, reply kmsg.Response, keep func(Item, int16) bool) {
		resp := reply.(*kmsg.OffsetFetchResponse)
		if resp.Version < spec.BatchFrom {
			copyReplyToGroupList(resp, sent.(*kmsg.OffsetFetchRequest).Group)
		}
		list.Sift(sent, resp, keep)
		resp.ErrorCode, resp.Topics = 0, nil
		if oldForm && len(resp.Groups) == 1 {
			copyReplyToTop(resp)
		}
	}
	byID := false
	for i := range q.Groups {
		spec.need(q.Groups[i].Topics == nil, 2)
		for _, t := range q.Groups[i].Topics {
			byID = byID || onlyID(t.Topic, t.TopicID)
		}
	}
	// RequireStable may be dropped: a broker before version 7 has no other answer to give.
	return spec.topicIDsFrom(10, byID)
}

func readFetchedGroup(g *kmsg.OffsetFetchResponseGroup) (Item, int16) {
	worst := worstCode{key: kmsg.OffsetFetch}
	for i := range g.Topics {
		partitions := g.Topics[i].Partitions
		for j := range partitions {
			worst.see(partitions[j].ErrorCode)
		}
	}
	return group(g.Group), cmp.Or(g.ErrorCode, worst.code)
}

func withGroupList(q *kmsg.OffsetFetchRequest) *kmsg.OffsetFetchRequest {
	only := kmsg.NewOffsetFetchRequestGroup()
	only.Group = q.Group
	only.Topics = each(q.Topics, func(t *kmsg.OffsetFetchRequestTopic) kmsg.OffsetFetchRequestGroupTopic {
		return kmsg.OffsetFetchRequestGroupTopic{Topic: t.Topic, Partitions: t.Partitions}
	})
	q = ShallowCopy(q)
	q.Groups = []kmsg.OffsetFetchRequestGroup{only}
	return q
}

func copyFirstGroupToTop(q *kmsg.OffsetFetchRequest) {
	q.Group = q.Groups[0].Group
	q.Topics = each(q.Groups[0].Topics, func(t *kmsg.OffsetFetchRequestGroupTopic) kmsg.OffsetFetchRequestTopic {
		return kmsg.OffsetFetchRequestTopic{Topic: t.Topic, Partitions: t.Partitions}
	})
}

type (
	topPartition   = kmsg.OffsetFetchResponseTopicPartition
	groupPartition = kmsg.OffsetFetchResponseGroupTopicPartition
)

func copyReplyToGroupList(resp *kmsg.OffsetFetchResponse, name string) {
	topics := each(resp.Topics, func(t *kmsg.OffsetFetchResponseTopic) kmsg.OffsetFetchResponseGroupTopic {
		partitions := each(t.Partitions, func(p *topPartition) groupPartition { return groupPartition(*p) })
		return kmsg.OffsetFetchResponseGroupTopic{Topic: t.Topic, Partitions: partitions}
	})
	resp.Groups = []kmsg.OffsetFetchResponseGroup{{Group: name, Topics: topics, ErrorCode: resp.ErrorCode}}
}

func copyReplyToTop(resp *kmsg.OffsetFetchResponse) {
	resp.ErrorCode = resp.Groups[0].ErrorCode
	topics := resp.Groups[0].Topics
	resp.Topics = each(topics, func(t *kmsg.OffsetFetchResponseGroupTopic) kmsg.OffsetFetchResponseTopic {
		partitions := each(t.Partitions, func(p *groupPartition) topPartition { return topPartition(*p) })
		return kmsg.OffsetFetchResponseTopic{Topic: t.Topic, Partitions: partitions}
	})
}

package apis

import (
	"github.com/twmb/franz-go/pkg/kmsg"
)

func groupSpec(req kmsg.Request) *Spec {
	switch q := req.(type) {
	case *kmsg.ListGroupsRequest:
		return listGroups(q)
	case *kmsg.DescribeGroupsRequest:
		return describeGroups(q)
	case *kmsg.ConsumerGroupDescribeRequest:
		return consumerGroupDescribe(q)
	case *kmsg.ShareGroupDescribeRequest:
		return shareGroupDescribe(q)
	case *kmsg.StreamsGroupDescribeRequest:
		return streamsGroupDescribe(q)
	case *kmsg.DeleteGroupsRequest:
		return deleteGroups(q)
	}
	return nil
}

func memberSpec(req kmsg.Request) *Spec {
	switch q := req.(type) {
	case *kmsg.JoinGroupRequest:
		return keyed(q, q.Group)
	case *kmsg.SyncGroupRequest:
		return keyed(q, q.Group)
	case *kmsg.HeartbeatRequest:
		return keyed(q, q.Group)
	case *kmsg.LeaveGroupRequest:
		return keyed(q, q.Group).switchAt(3, len(q.Members) > 0)
	case *kmsg.ConsumerGroupHeartbeatRequest:
		return keyed(q, q.Group)
	case *kmsg.ShareGroupHeartbeatRequest:
		return keyed(q, q.GroupID)
	case *kmsg.StreamsGroupHeartbeatRequest:
		return keyed(q, q.Group)
	case *kmsg.StreamsGroupTopologyDescriptionUpdateRequest:
		return keyed(q, q.Group)
	}
	return nil
}

func listGroups(q *kmsg.ListGroupsRequest) *Spec {
	type listed = kmsg.ListGroupsResponseGroup
	name := func(g *listed) string { return g.Group }
	spec := newSpec(q, distinct(q, func(r *kmsg.ListGroupsResponse) *[]listed { return &r.Groups }, name))
	spec.Local = true
	spec.Teaches = func(resp kmsg.Response) Lesson {
		return Lesson{Groups: each(resp.(*kmsg.ListGroupsResponse).Groups, name)}
	}
	return spec.need(len(q.StatesFilter) > 0, 4).need(len(q.TypesFilter) > 0, 5)
}

func describeGroups(q *kmsg.DescribeGroupsRequest) *Spec {
	type answered = kmsg.DescribeGroupsResponseGroup
	return newSpec(q, flat(q,
		func(q *kmsg.DescribeGroupsRequest) *[]string { return &q.Groups },
		func(a *string) Item { return group(*a) },
		func(r *kmsg.DescribeGroupsResponse) *[]answered { return &r.Groups },
		func(a *answered) (Item, int16) { return group(a.Group), a.ErrorCode },
	))
}

func consumerGroupDescribe(q *kmsg.ConsumerGroupDescribeRequest) *Spec {
	type answered = kmsg.ConsumerGroupDescribeResponseGroup
	return newSpec(q, flat(q,
		func(q *kmsg.ConsumerGroupDescribeRequest) *[]string { return &q.Groups },
		func(a *string) Item { return group(*a) },
		func(r *kmsg.ConsumerGroupDescribeResponse) *[]answered { return &r.Groups },
		func(a *answered) (Item, int16) { return group(a.Group), a.ErrorCode },
	))
}

func shareGroupDescribe(q *kmsg.ShareGroupDescribeRequest) *Spec {
	type answered = kmsg.ShareGroupDescribeResponseGroup
	return newSpec(q, flat(q,
		func(q *kmsg.ShareGroupDescribeRequest) *[]string { return &q.GroupIDs },
		func(a *string) Item { return group(*a) },
		func(r *kmsg.ShareGroupDescribeResponse) *[]answered { return &r.Groups },
		func(a *answered) (Item, int16) { return group(a.GroupID), a.ErrorCode },
	))
}

func streamsGroupDescribe(q *kmsg.StreamsGroupDescribeRequest) *Spec {
	type answered = kmsg.StreamsGroupDescribeResponseGroup
	return newSpec(q, flat(q,
		func(q *kmsg.StreamsGroupDescribeRequest) *[]string { return &q.Groups },
		func(a *string) Item { return group(*a) },
		func(r *kmsg.StreamsGroupDescribeResponse) *[]answered { return &r.Groups },
		func(a *answered) (Item, int16) { return group(a.Group), a.ErrorCode },
	))
}

func deleteGroups(q *kmsg.DeleteGroupsRequest) *Spec {
	type answered = kmsg.DeleteGroupsResponseGroup
	return newSpec(q, flat(q,
		func(q *kmsg.DeleteGroupsRequest) *[]string { return &q.Groups },
		func(a *string) Item { return group(*a) },
		func(r *kmsg.DeleteGroupsResponse) *[]answered { return &r.Groups },
		func(a *answered) (Item, int16) { return group(a.Group), a.ErrorCode },
	))
}

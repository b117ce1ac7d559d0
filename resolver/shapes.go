package resolver

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/routing"
)

// shapeOf gives a request's shape.
func (r *Resolver) shapeOf(req kmsg.Request) shape {
	for _, family := range []func(kmsg.Request) (shape, bool){groupShape, transactionShape, partitionShape, r.clusterShape} {
		if s, ok := family(req); ok {
			return s
		}
	}
	return whole[kmsg.Response](req, "", nil)
}

// worst finds, among the codes inside one item, the one that most needs acting on.
type worst struct {
	key    kmsg.Key
	code   int16
	action routing.Action
}

func (w *worst) see(code int16) {
	if code != 0 {
		if action := routing.OnError(w.key, code); action > w.action {
			w.code, w.action = code, action
		}
	}
}

func groupOf(name *string) Item     { return GroupItem(*name) }
func transactionOf(id *string) Item { return TransactionItem(*id) }

func keyed(req kmsg.Request, id string) (shape, bool) {
	return whole[kmsg.Response](req, id, nil), true
}

func groupShape(req kmsg.Request) (shape, bool) {
	switch q := req.(type) {
	case *kmsg.ListGroupsRequest:
		return distinct(q, func(r *kmsg.ListGroupsResponse) *[]kmsg.ListGroupsResponseGroup { return &r.Groups },
			func(g *kmsg.ListGroupsResponseGroup) string { return g.Group }), true
	case *kmsg.DescribeGroupsRequest:
		return flat(q, func(q *kmsg.DescribeGroupsRequest) *[]string { return &q.Groups }, groupOf,
			func(r *kmsg.DescribeGroupsResponse) *[]kmsg.DescribeGroupsResponseGroup { return &r.Groups },
			func(g *kmsg.DescribeGroupsResponseGroup) (Item, int16) { return GroupItem(g.Group), g.ErrorCode }), true
	case *kmsg.ConsumerGroupDescribeRequest:
		return flat(q, func(q *kmsg.ConsumerGroupDescribeRequest) *[]string { return &q.Groups }, groupOf,
			func(r *kmsg.ConsumerGroupDescribeResponse) *[]kmsg.ConsumerGroupDescribeResponseGroup {
				return &r.Groups
			},
			func(g *kmsg.ConsumerGroupDescribeResponseGroup) (Item, int16) { return GroupItem(g.Group), g.ErrorCode }), true
	case *kmsg.ShareGroupDescribeRequest:
		return flat(q, func(q *kmsg.ShareGroupDescribeRequest) *[]string { return &q.GroupIDs }, groupOf,
			func(r *kmsg.ShareGroupDescribeResponse) *[]kmsg.ShareGroupDescribeResponseGroup { return &r.Groups },
			func(g *kmsg.ShareGroupDescribeResponseGroup) (Item, int16) { return GroupItem(g.GroupID), g.ErrorCode }), true
	case *kmsg.StreamsGroupDescribeRequest:
		return flat(q, func(q *kmsg.StreamsGroupDescribeRequest) *[]string { return &q.Groups }, groupOf,
			func(r *kmsg.StreamsGroupDescribeResponse) *[]kmsg.StreamsGroupDescribeResponseGroup { return &r.Groups },
			func(g *kmsg.StreamsGroupDescribeResponseGroup) (Item, int16) { return GroupItem(g.Group), g.ErrorCode }), true
	case *kmsg.DeleteGroupsRequest:
		return flat(q, func(q *kmsg.DeleteGroupsRequest) *[]string { return &q.Groups }, groupOf,
			func(r *kmsg.DeleteGroupsResponse) *[]kmsg.DeleteGroupsResponseGroup { return &r.Groups },
			func(g *kmsg.DeleteGroupsResponseGroup) (Item, int16) { return GroupItem(g.Group), g.ErrorCode }), true
	case *kmsg.OffsetFetchRequest:
		return offsetFetchShape(q), true
	case *kmsg.OffsetCommitRequest:
		return whole(q, q.Group, func(r *kmsg.OffsetCommitResponse, each func(int16)) {
			for _, t := range r.Topics {
				for _, p := range t.Partitions {
					// A member that meets a rebalance must rejoin, not wait.
					if p.ErrorCode != kerr.RebalanceInProgress.Code || q.MemberID == "" {
						each(p.ErrorCode)
					}
				}
			}
		}), true
	case *kmsg.TxnOffsetCommitRequest:
		return whole(q, q.Group, func(r *kmsg.TxnOffsetCommitResponse, each func(int16)) {
			for _, t := range r.Topics {
				for _, p := range t.Partitions {
					each(p.ErrorCode)
				}
			}
		}), true
	case *kmsg.OffsetDeleteRequest:
		return whole(q, q.Group, func(r *kmsg.OffsetDeleteResponse, each func(int16)) {
			for _, t := range r.Topics {
				for _, p := range t.Partitions {
					each(p.ErrorCode)
				}
			}
		}), true
	case *kmsg.JoinGroupRequest:
		return keyed(q, q.Group)
	case *kmsg.SyncGroupRequest:
		return keyed(q, q.Group)
	case *kmsg.HeartbeatRequest:
		return keyed(q, q.Group)
	case *kmsg.LeaveGroupRequest:
		return keyed(q, q.Group)
	case *kmsg.ConsumerGroupHeartbeatRequest:
		return keyed(q, q.Group)
	case *kmsg.ShareGroupHeartbeatRequest:
		return keyed(q, q.GroupID)
	case *kmsg.StreamsGroupHeartbeatRequest:
		return keyed(q, q.Group)
	case *kmsg.StreamsGroupTopologyDescriptionUpdateRequest:
		return keyed(q, q.Group)
	}
	return shareOffsetsShape(req)
}

func shareOffsetsShape(req kmsg.Request) (shape, bool) {
	switch q := req.(type) {
	case *kmsg.DescribeShareGroupOffsetsRequest:
		type asked = kmsg.DescribeShareGroupOffsetsRequestGroup
		type answered = kmsg.DescribeShareGroupOffsetsResponseGroup
		return flat(q, func(q *kmsg.DescribeShareGroupOffsetsRequest) *[]asked { return &q.Groups },
			func(g *asked) Item { return GroupItem(g.GroupID) },
			func(r *kmsg.DescribeShareGroupOffsetsResponse) *[]answered { return &r.Groups },
			func(g *answered) (Item, int16) {
				gravest := worst{key: kmsg.DescribeShareGroupOffsets}
				for _, t := range g.Topics {
					for _, p := range t.Partitions {
						gravest.see(p.ErrorCode)
					}
				}
				return GroupItem(g.GroupID), cmp.Or(g.ErrorCode, gravest.code)
			}), true
	case *kmsg.AlterShareGroupOffsetsRequest:
		return whole(q, q.GroupID, func(r *kmsg.AlterShareGroupOffsetsResponse, each func(int16)) {
			for _, t := range r.Topics {
				for _, p := range t.Partitions {
					each(p.ErrorCode)
				}
			}
		}), true
	case *kmsg.DeleteShareGroupOffsetsRequest:
		return whole(q, q.GroupID, func(r *kmsg.DeleteShareGroupOffsetsResponse, each func(int16)) {
			for _, t := range r.Topics {
				each(t.ErrorCode)
			}
		}), true
	}
	return shape{}, false
}

func transactionShape(req kmsg.Request) (shape, bool) {
	switch q := req.(type) {
	case *kmsg.ListTransactionsRequest:
		type listed = kmsg.ListTransactionsResponseTransactionState
		return distinct(q, func(r *kmsg.ListTransactionsResponse) *[]listed { return &r.TransactionStates },
			func(t *listed) string { return t.TransactionalID }), true
	case *kmsg.DescribeTransactionsRequest:
		type answered = kmsg.DescribeTransactionsResponseTransactionState
		return flat(q, func(q *kmsg.DescribeTransactionsRequest) *[]string { return &q.TransactionalIDs }, transactionOf,
			func(r *kmsg.DescribeTransactionsResponse) *[]answered { return &r.TransactionStates },
			func(t *answered) (Item, int16) { return TransactionItem(t.TransactionalID), t.ErrorCode }), true
	case *kmsg.AddPartitionsToTxnRequest:
		id := q.TransactionalID
		if len(q.Transactions) > 0 {
			id = q.Transactions[0].TransactionalID
		}
		return whole(q, id, func(r *kmsg.AddPartitionsToTxnResponse, each func(int16)) {
			for _, t := range r.Topics {
				for _, p := range t.Partitions {
					each(p.ErrorCode)
				}
			}
		}), true
	case *kmsg.InitProducerIDRequest:
		if q.TransactionalID != nil {
			return keyed(q, *q.TransactionalID)
		}
	case *kmsg.AddOffsetsToTxnRequest:
		return keyed(q, q.TransactionalID)
	case *kmsg.EndTxnRequest:
		return keyed(q, q.TransactionalID)
	}
	return shape{}, false
}

// distinct is gathered, with each id once: two brokers list one that is moving.
func distinct[R kmsg.Response, E any](req kmsg.Request, entries func(R) *[]E, id func(*E) string) shape {
	s := gathered(req, entries)
	s.merge = func(into kmsg.Response, from []kmsg.Response) {
		concat(entries)(into, from)
		list := entries(into.(R))
		seen := make(map[string]struct{}, len(*list))
		retain(list, func(e *E) bool {
			before := len(seen)
			seen[id(e)] = struct{}{}
			return len(seen) > before
		})
	}
	return s
}

package apis

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/routing"
)

func transactionSpec(req kmsg.Request) *Spec {
	switch q := req.(type) {
	case *kmsg.ListTransactionsRequest:
		return listTransactions(q)
	case *kmsg.DescribeTransactionsRequest:
		return describeTransactions(q)
	case *kmsg.InitProducerIDRequest:
		return initProducerID(q)
	case *kmsg.AddPartitionsToTxnRequest:
		return addPartitionsToTxn(q)
	case *kmsg.AddOffsetsToTxnRequest:
		return keyed(q, q.TransactionalID)
	case *kmsg.EndTxnRequest:
		return keyed(q, q.TransactionalID)
	case *kmsg.WriteTxnMarkersRequest:
		return writeTxnMarkers(q)
	}
	return nil
}

func listTransactions(q *kmsg.ListTransactionsRequest) *Spec {
	type listed = kmsg.ListTransactionsResponseTransactionState
	id := func(t *listed) string { return t.TransactionalID }
	entries := func(r *kmsg.ListTransactionsResponse) *[]listed { return &r.TransactionStates }
	spec := newSpec(q, distinct(q, entries, id))
	spec.Local = true
	spec.Teaches = func(resp kmsg.Response) Lesson {
		return Lesson{Transactions: each(resp.(*kmsg.ListTransactionsResponse).TransactionStates, id)}
	}
	return spec.need(q.DurationFilterMillis > 0, 1).need(q.TransactionalIDPattern != nil, 2)
}

func describeTransactions(q *kmsg.DescribeTransactionsRequest) *Spec {
	type answered = kmsg.DescribeTransactionsResponseTransactionState
	return newSpec(q, flat(q,
		func(q *kmsg.DescribeTransactionsRequest) *[]string { return &q.TransactionalIDs },
		func(a *string) Item { return transaction(*a) },
		func(r *kmsg.DescribeTransactionsResponse) *[]answered { return &r.TransactionStates },
		func(a *answered) (Item, int16) { return transaction(a.TransactionalID), a.ErrorCode },
	))
}

func initProducerID(q *kmsg.InitProducerIDRequest) *Spec {
	spec := plain(q)
	if q.TransactionalID != nil {
		spec = keyed(q, *q.TransactionalID)
	} else {
		// An idempotent producer has no coordinator.
		spec.Route = routing.Route{Class: routing.Any, Mutates: true}
	}
	// Without its producer id, a fenced producer would fence its successor.
	return spec.need(q.ProducerID > 0, 3)
}

func addPartitionsToTxn(q *kmsg.AddPartitionsToTxnRequest) *Spec {
	id := q.TransactionalID
	if len(q.Transactions) > 0 {
		id = q.Transactions[0].TransactionalID
	}
	spec := newSpec(q, whole(q, id, func(r *kmsg.AddPartitionsToTxnResponse, see func(int16)) {
		for _, t := range r.Topics {
			for _, p := range t.Partitions {
				see(p.ErrorCode)
			}
		}
	}))
	// The batched form is for brokers.
	return spec.switchAt(4, len(q.Transactions) > 0)
}

// writeTxnMarkers has topics with partitions inside each of several markers.
func writeTxnMarkers(q *kmsg.WriteTxnMarkersRequest) *Spec {
	type asked = kmsg.WriteTxnMarkersRequestMarkerTopic
	type answeredMarker = kmsg.WriteTxnMarkersResponseMarker
	type answered = kmsg.WriteTxnMarkersResponseMarkerTopic
	type answeredPartition = kmsg.WriteTxnMarkersResponseMarkerTopicPartition
	in := tree[asked, int32]{func(t *asked) (Item, *[]int32) { return topic(t.Topic), &t.Partitions }, bareNumber}
	out := tree[answered, answeredPartition]{
		func(t *answered) (Item, *[]answeredPartition) { return topic(t.Topic), &t.Partitions },
		func(p *answeredPartition) (int32, int16) { return p.Partition, p.ErrorCode },
	}
	markers := func(r *kmsg.WriteTxnMarkersResponse) *[]answeredMarker { return &r.Markers }
	shape := Shape{Merge: concat(markers)}
	for _, marker := range q.Markers {
		shape.Items = in.appendItems(shape.Items, marker.Topics)
	}
	shape.Build = func(picked []int) kmsg.Request {
		share := ShallowCopy(q)
		share.Markers = nil
		at := &cursor{picked: picked}
		for _, marker := range q.Markers {
			marker.Topics = in.pick(marker.Topics, at)
			if len(marker.Topics) > 0 {
				share.Markers = append(share.Markers, marker)
			}
		}
		return share
	}
	shape.Sift = func(_ kmsg.Request, resp kmsg.Response, keep func(Item, int16) bool) {
		retain(markers(resp.(*kmsg.WriteTxnMarkersResponse)), func(marker *answeredMarker) bool {
			out.sift(&marker.Topics, keep)
			return len(marker.Topics) > 0
		})
	}
	return newSpec(q, shape)
}

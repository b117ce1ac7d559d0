package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/internal/steps"
)

// CheckedTransaction is a transaction that is open in one partition's log.
type CheckedTransaction struct {
	kadm.DescribedProducer
	// TxnID is the producer's transactional id, or "" if no coordinator knows it.
	TxnID string
	// Hanging says that no coordinator will ever end the transaction here, so
	// read_committed consumers are stuck at CurrentTxnStartOffset.
	Hanging bool
}

// FindHangingTransactions returns the transactions in s that hang and whose
// last write is at least minAge old. s is as for [Client.DescribeProducers].
//
// Coordinators hide the ids that the caller may not describe, so their
// transactions look abandoned. A minAge above the brokers'
// transaction.max.timeout.ms rules that out.
func (c *Client) FindHangingTransactions(ctx context.Context, s kadm.TopicsSet, minAge time.Duration) ([]CheckedTransaction, error) {
	open, err := c.checkTransactions(ctx, s, minAge)
	return slices.DeleteFunc(open, func(t CheckedTransaction) bool { return !t.Hanging }), err
}

// CheckOpenTransactions returns every transaction that is open in s, and compares
// each leader's view of it with the coordinators'. A transaction whose
// coordinator cannot be heard is a failure, and is never called hanging.
func (c *Client) CheckOpenTransactions(ctx context.Context, s kadm.TopicsSet) ([]CheckedTransaction, error) {
	return c.checkTransactions(ctx, s, 0)
}

func (c *Client) checkTransactions(ctx context.Context, s kadm.TopicsSet, minAge time.Duration) ([]CheckedTransaction, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	step, cancel := steps.Share(ctx, 0.5)
	defer cancel()
	described, producersErr := c.DescribeProducers(step, s)
	cutoff := time.Now().Add(-minAge).UnixMilli()
	candidates := slices.DeleteFunc(described.SortedProducers(), func(p kadm.DescribedProducer) bool {
		return p.CurrentTxnStartOffset < 0 || minAge > 0 && p.LastTimestamp > cutoff
	})
	if len(candidates) == 0 {
		return nil, producersErr
	}
	view := c.coordinatorView(ctx, candidates)

	// A transaction that ended between the two looks would seem to hang.
	candidates, againErr := c.stillOpen(ctx, candidates)
	failed := resolver.Failures(producersErr, againErr)
	var open []CheckedTransaction
	for _, p := range candidates {
		if t, err := view.judge(p); err != nil {
			failed = append(failed, resolver.PartitionItem(p.Topic, p.Partition).Failed(fmt.Errorf("producer %d has an open transaction that could not be checked: %w", p.ProducerID, err)))
		} else {
			open = append(open, t)
		}
	}
	return open, resolver.Partial(failed)
}

// coordinatorsView is what the coordinators know of some producers.
type coordinatorsView struct {
	ids       map[int64]string
	described kadm.DescribedTransactions
	listErr   error // why ids may be short
}

func (c *Client) coordinatorView(ctx context.Context, producers []kadm.DescribedProducer) coordinatorsView {
	var producerIDs []int64
	for _, p := range producers {
		producerIDs = append(producerIDs, p.ProducerID)
	}
	listing, cancel := steps.Share(ctx, 0.5)
	defer cancel()
	listed, err := c.ListTransactions(listing, slices.Compact(slices.Sorted(slices.Values(producerIDs))), nil)
	view := coordinatorsView{ids: make(map[int64]string, len(listed))}
	if failed := resolver.Failures(err); len(failed) > 0 {
		view.listErr = failed[0].Err
	}
	for id, t := range listed {
		view.ids[t.ProducerID] = id
	}
	describing, cancel := steps.Share(ctx, 0.5)
	defer cancel()
	view.described, _ = c.describeTransactions(describing, listed.TransactionalIDs())
	return view
}

// judge calls a transaction hanging if no coordinator counts its partition as
// part of a transaction of that producer. A coordinator lists a partition until
// its marker is written.
func (v coordinatorsView) judge(p kadm.DescribedProducer) (CheckedTransaction, error) {
	id, known := v.ids[p.ProducerID]
	open := CheckedTransaction{DescribedProducer: p, TxnID: id, Hanging: true}
	t := v.described[id]
	switch {
	case !known:
		return open, v.listErr
	case errors.Is(t.Err, kerr.TransactionalIDNotFound):
		return open, nil
	}
	open.Hanging = !t.Topics.Lookup(p.Topic, p.Partition)
	return open, t.Err
}

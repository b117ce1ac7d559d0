package admin

import (
	"context"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/internal/steps"
)

// FencedProducer is the outcome of fencing the producer of one transactional id.
type FencedProducer struct {
	TxnID string
	// ProducerID and ProducerEpoch are the id's new ones, or -1 with an error.
	ProducerID    int64
	ProducerEpoch int16
	Err           error
}

// TerminateTransaction is [Client.FenceProducers] for one transactional id.
func (c *Client) TerminateTransaction(ctx context.Context, txnID string) error {
	_, err := c.FenceProducers(ctx, txnID)
	return err
}

// FenceProducers takes each transactional id away from its producer, whose next
// request then fails, and has the coordinator abort an open transaction in all its
// partitions. It returns when that is done. The results are sorted by id.
//
// Kafka would create an id that it does not know, so such an id fails here with
// kerr.TransactionalIDNotFound. If a reply is lost the outcome stays unknown,
// because a live producer raises its epoch too.
func (c *Client) FenceProducers(ctx context.Context, txnIDs ...string) ([]FencedProducer, error) {
	if len(txnIDs) == 0 {
		return nil, nil
	}
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	look, cancel := steps.Share(ctx, 0.5)
	defer cancel()
	described, describeErr := c.describeNamedTransactions(look, txnIDs)

	results := make([]FencedProducer, len(described))
	var fences []func(context.Context) error
	for i, t := range described.Sorted() {
		results[i] = FencedProducer{TxnID: t.TxnID, ProducerID: -1, ProducerEpoch: -1, Err: t.Err}
		if t.Err == nil {
			fences = append(fences, func(ctx context.Context) error { return c.fence(ctx, t, &results[i]) })
		}
	}
	return results, resolver.Join(describeErr, steps.Parallel(ctx, fences...))
}

// FenceDescribed is [Client.TerminateTransaction] for an id that has just been described.
func (c *Client) FenceDescribed(ctx context.Context, t kadm.DescribedTransaction) error {
	if t.Err != nil {
		return resolver.Join(resolver.TransactionItem(t.TxnID).Failed(t.Err))
	}
	return c.fence(ctx, t, new(FencedProducer))
}

// fence does what the id's next producer would do on starting, and fills in result.
func (c *Client) fence(ctx context.Context, t kadm.DescribedTransaction, result *FencedProducer) error {
	item := resolver.TransactionItem(t.TxnID)
	req := &kmsg.InitProducerIDRequest{
		TransactionalID: &t.TxnID, TransactionTimeoutMillis: t.TimeoutMillis, ProducerID: -1, ProducerEpoch: -1,
	}
	out := exchange(ctx, c, req, []resolver.Item{item}, func(out *outcomes, resp *kmsg.InitProducerIDResponse) {
		if out.record(item, resp.ErrorCode, nil) {
			result.ProducerID = resp.ProducerID
			result.ProducerEpoch = resp.ProducerEpoch
		}
	})
	result.Err = out.errOf(item)
	return out.err()
}

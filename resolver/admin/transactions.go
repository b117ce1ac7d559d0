package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/internal/steps"
)

// TransactionFilter narrows a listing. Its zero value matches everything.
type TransactionFilter struct {
	ProducerIDs []int64
	// States are spelled as Kafka does: Ongoing, PrepareCommit, CompleteAbort.
	States []string
	// RunningFor keeps transactions that began longer ago. It needs Kafka 3.8.
	RunningFor time.Duration
	// Pattern is a regular expression for the whole id. It needs Kafka 4.1.
	Pattern string
}

func (f TransactionFilter) request() *kmsg.ListTransactionsRequest {
	req := kmsg.NewPtrListTransactionsRequest()
	req.ProducerIDFilters = f.ProducerIDs
	req.StateFilters = f.States
	req.TransactionalIDPattern = nilIfEmpty(f.Pattern)
	if f.RunningFor > 0 {
		req.DurationFilterMillis = f.RunningFor.Milliseconds()
	}
	return req
}

// ListTransactions is [Client.ListTransactionsMatching] with kadm's arguments.
func (c *Client) ListTransactions(
	ctx context.Context, producerIDs []int64, states []string,
) (kadm.ListedTransactions, error) {
	return c.ListTransactionsMatching(ctx, TransactionFilter{ProducerIDs: producerIDs, States: states})
}

// ListTransactionsMatching lists the transactional ids that the user may describe.
// Without an error the list is whole, even during a failover, unless
// [Client.TransactionListingDoubt] says otherwise. An empty list is an
// error for a user from whom ids may be hidden, as it does not show that there are none.
func (c *Client) ListTransactionsMatching(ctx context.Context, f TransactionFilter) (kadm.ListedTransactions, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	listed, l := c.listTransactions(ctx, f)
	if len(listed) == 0 && len(l.failed) == 0 && !l.neverUsed {
		return listed, resolver.Join(c.checkMadeUpIDs(ctx, l))
	}
	return listed, resolver.Partial(l.failed)
}

var errHiddenIDs = resolver.Refusef(kerr.TransactionalIDAuthorizationFailed,
	"this user may not describe every transactional id")

// checkMadeUpIDs fails if the user of a listing that has ended is denied some
// transactional ids, or if the broker that is asked about that stays silent.
func (c *Client) checkMadeUpIDs(ctx context.Context, l *listing) error {
	brokers := c.r.Snapshot().Brokers()
	if !l.kind.rights.probesKnown() && len(brokers) > 0 {
		// The topic is hidden, so no probe was sent. Any broker will do, since a denial
		// comes before the check of ownership.
		step, cancel := steps.Share(ctx, 0.5)
		defer cancel()
		result, err := c.r.Do(step, l.kind.describe([]string{probeStem}), resolver.ToBroker(brokers[0].ID))
		if isSilence(err) {
			return fmt.Errorf("cannot tell whether ids are hidden from this user: %w", result.Failed[0].Err)
		}
		for _, code := range l.kind.codes(result.Response) {
			l.learnRights(code)
		}
	}
	if l.kind.rights.probesDenied.Load() {
		return errHiddenIDs
	}
	return nil
}

// listTransactions also returns the listing, which has ended.
func (c *Client) listTransactions(ctx context.Context, f TransactionFilter) (kadm.ListedTransactions, *listing) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	listed := kadm.ListedTransactions{}
	l := &listing{pipeline: c.newPipeline(), kind: c.transactionCoordinators(), request: f.request()}
	l.onReply = func(broker int32, reply kmsg.Response) error {
		resp := reply.(*kmsg.ListTransactionsResponse)
		if len(resp.UnknownStateFilters) > 0 {
			message := fmt.Sprintf("there is no transaction state %q", resp.UnknownStateFilters[0])
			return &explainedError{kerr.InvalidRequest, message}
		}
		if len(resp.TransactionStates) > 0 {
			l.noteSample(resp.TransactionStates[0].TransactionalID)
		}
		for _, t := range resp.TransactionStates {
			listed[t.TransactionalID] = kadm.ListedTransaction{
				Coordinator: broker, TxnID: t.TransactionalID, ProducerID: t.ProducerID, State: t.TransactionState,
			}
		}
		return brokerError(resp.ErrorCode, nil)
	}
	l.start(ctx)
	l.run()
	return listed, l
}

// DescribeTransactions describes the named transactional ids, or all of them.
func (c *Client) DescribeTransactions(ctx context.Context, txnIDs ...string) (kadm.DescribedTransactions, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	if len(txnIDs) > 0 {
		return c.describeNamedTransactions(ctx, txnIDs)
	}
	step, cancel := steps.Share(ctx, 0.5)
	defer cancel()
	listed, listErr := c.ListTransactions(step, nil, nil)
	described, err := c.describeTransactions(ctx, listed.TransactionalIDs())

	// An id may have expired since it was listed.
	maps.DeleteFunc(described, func(_ string, t kadm.DescribedTransaction) bool {
		return errors.Is(t.Err, kerr.TransactionalIDNotFound)
	})
	return described, resolver.Join(listErr, resolver.Ignore(err, kerr.TransactionalIDNotFound))
}

// describeNamedTransactions looks for no coordinator on a cluster that has never
// had a transaction, because that would create __transaction_state.
func (c *Client) describeNamedTransactions(ctx context.Context, ids []string) (kadm.DescribedTransactions, error) {
	if !c.neverHadTransactions(ctx) {
		return c.describeTransactions(ctx, ids)
	}
	described := kadm.DescribedTransactions{}
	var failed []*resolver.ItemError
	for _, item := range nameItems(resolver.KindTransaction, ids) {
		described[item.Name] = failedTransaction(item.Name, outcome{resolver.NoBroker, kerr.TransactionalIDNotFound})
		failed = append(failed, item.Failed(kerr.TransactionalIDNotFound))
	}
	return described, resolver.Partial(failed)
}

// neverHadTransactions reports whether __transaction_state is known not to exist.
func (c *Client) neverHadTransactions(ctx context.Context) bool {
	rights := &c.shared.transactionRights
	if rights.topicDenied.Load() || c.r.Snapshot().Partitions(transactionTopic) > 0 {
		return false
	}
	m, err := c.metadata(ctx, topicItems([]string{transactionTopic}))
	if errors.Is(err, kerr.TopicAuthorizationFailed) {
		rights.topicDenied.Store(true)
	}
	if !isAbsent(m.Topics[transactionTopic]) {
		return false
	}
	// The broker that answered may be behind the others.
	step, cancel := steps.Share(ctx, 0.5)
	defer cancel()
	listed, l := c.listTransactions(step, TransactionFilter{})
	return l.neverUsed && len(listed) == 0
}

func (c *Client) describeTransactions(ctx context.Context, ids []string) (kadm.DescribedTransactions, error) {
	described := kadm.DescribedTransactions{}
	items := nameItems(resolver.KindTransaction, ids)
	if len(items) == 0 {
		return described, nil
	}
	req := &kmsg.DescribeTransactionsRequest{TransactionalIDs: namesOf(items)}
	out := exchange(ctx, c, req, items, func(out *outcomes, resp *kmsg.DescribeTransactionsResponse) {
		for _, s := range resp.TransactionStates {
			out.record(resolver.TransactionItem(s.TransactionalID), s.ErrorCode, nil)
			t := kadm.DescribedTransaction{
				Coordinator: out.part.Broker, TxnID: s.TransactionalID, State: s.State, TimeoutMillis: s.TimeoutMillis,
				StartTimestamp: s.StartTimestamp, ProducerID: s.ProducerID, ProducerEpoch: s.ProducerEpoch,
			}
			for _, topic := range s.Topics {
				t.Topics.Add(topic.Topic, topic.Partitions...)
			}
			described[t.TxnID] = t
		}
	})
	for _, item := range items {
		if out.errOf(item) != nil {
			described[item.Name] = failedTransaction(item.Name, out.byItem[item])
		}
	}
	return described, out.err()
}

func failedTransaction(id string, o outcome) kadm.DescribedTransaction {
	return kadm.DescribedTransaction{
		Coordinator: o.broker, TxnID: id, Err: o.err,
		TimeoutMillis: -1, StartTimestamp: -1, ProducerID: -1, ProducerEpoch: -1,
	}
}

package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/internal/steps"
	"github.com/kroute/kroute/routing"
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

// ListTransactions is [Client.ListTransactionsMatching] with kadm's arguments.
func (c *Client) ListTransactions(ctx context.Context, producerIDs []int64, states []string) (kadm.ListedTransactions, error) {
	return c.ListTransactionsMatching(ctx, TransactionFilter{ProducerIDs: producerIDs, States: states})
}

// ListTransactionsMatching lists transactional ids from all coordinators.
//
// A broker lists what it coordinates at that moment, so during a failover a
// share can be in nobody's answer. A partition of __transaction_state therefore
// counts only if its leader confirms that it owns it, before and after its
// listing; one that never does is a failure. A caller who may not describe that
// topic gets each live broker's answer unconfirmed.
func (c *Client) ListTransactionsMatching(ctx context.Context, f TransactionFilter) (kadm.ListedTransactions, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	log, err := c.transactionLog(ctx)
	if errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.TopicAuthorizationFailed) {
		return c.listTransactions(ctx, f)
	} else if err != nil {
		return kadm.ListedTransactions{}, err
	}
	listing := &transactionListing{c: c, filter: f, listed: kadm.ListedTransactions{}, missing: make(map[int32]outcome), probes: probeIDs(len(log.Partitions))}
	for p := range log.Partitions {
		listing.missing[p] = outcome{broker: resolver.NoBroker}
	}
	start := time.Now()
	for range attempts(ctx) {
		if listing.round(ctx, log); !listing.worthRetrying(time.Since(start)) {
			break
		}
		if fresh, err := c.transactionLog(ctx); err == nil {
			log = fresh
		}
	}
	var failed []*resolver.ItemError
	for p, o := range listing.missing {
		failed = append(failed, &resolver.ItemError{Item: resolver.PartitionItem(transactionTopic, p), Broker: o.broker, Err: o.err})
	}
	return listing.listed, resolver.Partial(failed)
}

func (c *Client) transactionLog(ctx context.Context) (kadm.TopicDetail, error) {
	topics, err := c.ListTopics(ctx, transactionTopic)
	return topics[transactionTopic], err
}

// transactionListing is a listing in the making.
type transactionListing struct {
	c      *Client
	filter TransactionFilter
	probes []string // by partition, a made-up id that hashes to it

	mu      sync.Mutex
	listed  kadm.ListedTransactions
	missing map[int32]outcome // the partitions not listed yet, and why
}

// round asks the leaders of the missing partitions, and leaves time for another
// round in case one of them is gone.
func (t *transactionListing) round(ctx context.Context, log kadm.TopicDetail) {
	step, cancel := steps.Share(ctx, 0.5)
	defer cancel()
	led := make(map[int32][]int32)
	for p := range t.missing {
		if leader := log.Partitions[p].Leader; leader >= 0 {
			led[leader] = append(led[leader], p)
		} else {
			t.missing[p] = outcome{resolver.NoBroker, log.Partitions[p].Err}
		}
	}
	var wg sync.WaitGroup
	for broker, partitions := range led {
		wg.Go(func() { t.ask(step, broker, partitions) })
	}
	wg.Wait()
}

func (t *transactionListing) ask(ctx context.Context, broker int32, partitions []int32) {
	why := t.disowned(ctx, broker, partitions)
	var listed kadm.ListedTransactions
	if len(why) < len(partitions) {
		var err error
		listed, err = t.c.listTransactions(ctx, t.filter, resolver.ToBroker(broker))
		if failed := resolver.Failures(err); len(failed) > 0 {
			for _, p := range partitions {
				why[p] = failed[0].Err
			}
		} else {
			maps.Copy(why, t.disowned(ctx, broker, partitions))
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range partitions {
		if t.missing[p] = (outcome{broker, why[p]}); why[p] == nil {
			delete(t.missing, p)
		}
	}
	for id, txn := range listed {
		if p := routing.CoordinatorPartition(id, int32(len(t.probes))); why[p] == nil && slices.Contains(partitions, p) {
			t.listed[id] = txn
		}
	}
}

// disowned returns the partitions that broker does not serve, with the reason.
// An owner answers "not found" for a made-up id. A denial comes before the
// check of ownership and says nothing, so it is let pass.
func (t *transactionListing) disowned(ctx context.Context, broker int32, partitions []int32) map[int32]error {
	ids := make([]string, len(partitions))
	for i, p := range partitions {
		ids[i] = t.probes[p]
	}
	described, _ := t.c.describeTransactions(ctx, nameItems(resolver.KindTransaction, ids), resolver.ToBroker(broker))
	why := make(map[int32]error)
	for _, p := range partitions {
		if err := described[t.probes[p]].Err; err != nil && !errors.Is(err, kerr.TransactionalIDNotFound) && !errors.Is(err, kerr.TransactionalIDAuthorizationFailed) {
			why[p] = err
		}
	}
	return why
}

// worthRetrying reports whether a failover could yet bring a missing partition.
// One that has had no leader for a second is more likely in an outage.
func (t *transactionListing) worthRetrying(waited time.Duration) bool {
	for _, o := range t.missing {
		if errors.Is(o.err, kerr.LeaderNotAvailable) && waited > time.Second {
			continue
		}
		if kerr.IsRetriable(o.err) || errors.Is(o.err, resolver.ErrUnreachable) || errors.Is(o.err, context.DeadlineExceeded) {
			return true
		}
	}
	return false
}

func probeIDs(partitions int) []string {
	ids := make([]string, partitions)
	for n, left := 0, partitions; left > 0; n++ {
		id := "kroute-probe-" + strconv.Itoa(n)
		if p := routing.CoordinatorPartition(id, int32(partitions)); ids[p] == "" {
			ids[p] = id
			left--
		}
	}
	return ids
}

func (c *Client) listTransactions(ctx context.Context, f TransactionFilter, opts ...resolver.Option) (kadm.ListedTransactions, error) {
	req := kmsg.NewPtrListTransactionsRequest()
	req.ProducerIDFilters, req.StateFilters = f.ProducerIDs, f.States
	if f.RunningFor > 0 {
		req.DurationFilterMillis = f.RunningFor.Milliseconds()
	}
	if f.Pattern != "" {
		req.TransactionalIDPattern = &f.Pattern
	}
	listed := kadm.ListedTransactions{}
	l := exchange(ctx, c, req, nil, func(l *outcomes, resp *kmsg.ListTransactionsResponse) {
		if len(resp.UnknownStateFilters) > 0 {
			l.recordAll(kerr.InvalidRequest.Code, new(fmt.Sprintf("there is no transaction state %q", resp.UnknownStateFilters[0])))
		} else if l.recordAll(resp.ErrorCode, nil) {
			for _, t := range resp.TransactionStates {
				listed[t.TransactionalID] = kadm.ListedTransaction{Coordinator: l.part.Broker, TxnID: t.TransactionalID, ProducerID: t.ProducerID, State: t.TransactionState}
			}
		}
	}, opts...)
	return listed, l.err()
}

// DescribeTransactions describes the named transactional ids, or all of them.
func (c *Client) DescribeTransactions(ctx context.Context, txnIDs ...string) (kadm.DescribedTransactions, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	if len(txnIDs) > 0 {
		return c.describeNamedTransactions(ctx, nameItems(resolver.KindTransaction, txnIDs))
	}
	step, cancel := steps.Share(ctx, 0.5)
	defer cancel()
	listed, listErr := c.ListTransactions(step, nil, nil)
	described, err := c.describeTransactions(ctx, keyItems(resolver.KindTransaction, listed))
	failed := slices.DeleteFunc(resolver.Failures(listErr, err), func(f *resolver.ItemError) bool {
		expired := errors.Is(f.Err, kerr.TransactionalIDNotFound)
		if expired {
			delete(described, f.Item.Name)
		}
		return expired
	})
	return described, resolver.Partial(failed)
}

// describeNamedTransactions looks for no coordinator on a cluster that has never
// had a transaction, because that would create __transaction_state.
func (c *Client) describeNamedTransactions(ctx context.Context, ids []resolver.Item) (kadm.DescribedTransactions, error) {
	if log, _ := c.transactionLog(ctx); !isAbsent(log) {
		return c.describeTransactions(ctx, ids)
	}
	step, cancel := steps.Share(ctx, 0.5)
	defer cancel()
	if listed, _ := c.listTransactions(step, TransactionFilter{}); len(listed) > 0 { // The first broker was behind.
		return c.describeTransactions(ctx, ids)
	}
	described := kadm.DescribedTransactions{}
	var failed []*resolver.ItemError
	for _, id := range ids {
		described[id.Name] = failedTransaction(id.Name, outcome{resolver.NoBroker, kerr.TransactionalIDNotFound})
		failed = append(failed, id.Failed(kerr.TransactionalIDNotFound))
	}
	return described, resolver.Partial(failed)
}

func (c *Client) describeTransactions(ctx context.Context, ids []resolver.Item, opts ...resolver.Option) (kadm.DescribedTransactions, error) {
	described := kadm.DescribedTransactions{}
	if len(ids) == 0 {
		return described, nil
	}
	req := kmsg.NewPtrDescribeTransactionsRequest()
	req.TransactionalIDs = namesOf(ids)
	l := exchange(ctx, c, req, ids, func(l *outcomes, resp *kmsg.DescribeTransactionsResponse) {
		for _, s := range resp.TransactionStates {
			l.record(resolver.TransactionItem(s.TransactionalID), s.ErrorCode, nil)
			t := kadm.DescribedTransaction{
				Coordinator: l.part.Broker, TxnID: s.TransactionalID, State: s.State, TimeoutMillis: s.TimeoutMillis,
				StartTimestamp: s.StartTimestamp, ProducerID: s.ProducerID, ProducerEpoch: s.ProducerEpoch,
			}
			for _, topic := range s.Topics {
				t.Topics.Add(topic.Topic, topic.Partitions...)
			}
			described[t.TxnID] = t
		}
	}, opts...)
	for _, id := range ids {
		if o := l.byItem[id]; o.err != nil {
			described[id.Name] = failedTransaction(id.Name, o)
		}
	}
	return described, l.err()
}

func failedTransaction(id string, o outcome) kadm.DescribedTransaction {
	return kadm.DescribedTransaction{Coordinator: o.broker, TxnID: id, TimeoutMillis: -1, StartTimestamp: -1, ProducerID: -1, ProducerEpoch: -1, Err: o.err}
}

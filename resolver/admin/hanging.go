package admin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/internal/steps"
)

// TransactionVerdict says whether an open transaction hangs.
type TransactionVerdict uint8

// The three verdicts.
const (
	// TransactionCannotTell says that there is no evidence either way.
	TransactionCannotTell TransactionVerdict = iota
	// TransactionRunning says that a coordinator will end the transaction.
	TransactionRunning
	// TransactionHanging says that no coordinator will ever end the transaction in
	// this partition, so read_committed consumers are stuck at its first offset.
	TransactionHanging
)

// CheckedTransaction is a transaction that is open in one partition's log.
type CheckedTransaction struct {
	kadm.DescribedProducer
	// TxnID is the producer's transactional id, or "" if no coordinator named it.
	TxnID   string
	Verdict TransactionVerdict
	// Err says why the verdict is [TransactionCannotTell].
	Err error
}

// FindHangingTransactions returns the transactions in s that hang and whose last
// write is at least minAge old. s is as for [Client.DescribeProducers]. Those of
// which it cannot tell are failures: see [Client.CheckOpenTransactions].
func (c *Client) FindHangingTransactions(
	ctx context.Context, s kadm.TopicsSet, minAge time.Duration,
) ([]CheckedTransaction, error) {
	open, err := c.checkTransactions(ctx, s, minAge)
	return filter(open, func(t CheckedTransaction) bool { return t.Verdict == TransactionHanging }), err
}

// CheckOpenTransactions returns every transaction that is open in s, with a
// verdict. Each of which it cannot tell is also a failure of its partition.
//
// A transaction hangs if its coordinator does not count the partition as part of
// it, or if no coordinator knows its producer. Coordinators hide the ids that the
// user may not describe, so the second needs proof that nothing is hidden. That
// takes Describe on every transactional id, on __transaction_state, and on the
// cluster. A transaction's age proves nothing, as producers choose their timestamps.
func (c *Client) CheckOpenTransactions(ctx context.Context, s kadm.TopicsSet) ([]CheckedTransaction, error) {
	return c.checkTransactions(ctx, s, 0)
}

func (c *Client) checkTransactions(
	ctx context.Context, s kadm.TopicsSet, minAge time.Duration,
) ([]CheckedTransaction, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	step, cancel := steps.Share(ctx, 0.5)
	defer cancel()
	described, producersErr := c.DescribeProducers(step, s)
	cutoff := time.Now().Add(-minAge).UnixMilli()
	candidates := filter(described.SortedProducers(), func(p kadm.DescribedProducer) bool {
		return p.CurrentTxnStartOffset >= 0 && (minAge <= 0 || p.LastTimestamp <= cutoff)
	})
	if len(candidates) == 0 {
		return nil, producersErr
	}
	step, cancel = steps.Share(ctx, 0.75)
	defer cancel()
	view := c.askCoordinators(step, candidates)

	// A transaction that ended between the two looks would seem to hang.
	candidates, againErr := c.stillOpen(ctx, candidates)
	failed := resolver.Failures(producersErr, againErr)
	open := make([]CheckedTransaction, len(candidates))
	for i, p := range candidates {
		open[i] = view.judge(p)
		if open[i].Err != nil {
			failed = append(failed, resolver.PartitionItem(p.Topic, p.Partition).Failed(open[i].Err))
		}
	}
	return open, resolver.Partial(failed)
}

// A coordinatorsView is what the coordinators know of some producers.
type coordinatorsView struct {
	ids       map[int64]string
	described kadm.DescribedTransactions
	// doubt says why a producer that is not among ids may yet have a coordinator.
	doubt error
}

func (c *Client) askCoordinators(ctx context.Context, producers []kadm.DescribedProducer) coordinatorsView {
	producerIDs := sortedSet(convertEach(producers, func(p *kadm.DescribedProducer) int64 { return p.ProducerID }))
	step, cancel := steps.Share(ctx, 0.5)
	defer cancel()
	listed, l := c.listTransactions(step, TransactionFilter{ProducerIDs: producerIDs})
	view := coordinatorsView{ids: make(map[int64]string, len(listed))}
	for id, t := range listed {
		view.ids[t.ProducerID] = id
	}
	step, cancel = steps.Share(ctx, 0.5)
	defer cancel()
	view.described, _ = c.describeTransactions(step, listed.TransactionalIDs()) // Each has its error.
	if len(view.ids) < len(producerIDs) {
		view.doubt = c.whatMayBeHidden(ctx, l)
	}
	return view
}

// whatMayBeHidden returns nil if a listing that has ended left out no transactional id.
func (c *Client) whatMayBeHidden(ctx context.Context, l *listing) error {
	if len(l.failed) > 0 {
		return l.failed[0].Err
	}
	if err := c.checkMadeUpIDs(ctx, l); err != nil {
		return err
	}
	switch {
	case l.neverUsed:
		return nil
	case len(l.partitions) == 0 || l.probesOnly:
		return resolver.Refusef(kerr.TopicAuthorizationFailed,
			"this user cannot see %s, and so whether every coordinator has answered", transactionTopic)
	}

	// The user may describe made-up ids, and a rule may still hide a real one. An
	// authorizer treats alike all ids that match the same rules, so one id for each
	// rule stands for every id there is.
	rules, err := c.DescribeACLs(ctx, ACLFilter{Type: kmsg.ACLResourceTypeTransactionalId})
	if errors.Is(err, kerr.SecurityDisabled) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("the rules that may hide its id could not be read: %w", resolver.Failures(err)[0].Err)
	}
	_, err = c.describeTransactions(ctx, convertEach(rules, sampleOf))
	err = resolver.Ignore(err, kerr.TransactionalIDNotFound)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kerr.TransactionalIDAuthorizationFailed):
		return errHiddenIDs
	default:
		return resolver.Failures(err)[0].Err
	}
}

// sampleOf gives a name that a rule matches.
func sampleOf(rule *ACL) string {
	if rule.Pattern == kmsg.ACLResourcePatternTypePrefixed {
		return rule.Name + "~kroute-probe"
	}
	return rule.Name
}

// judge gives the verdict on one open transaction. A coordinator counts a
// partition as part of a transaction until its marker is written.
func (v coordinatorsView) judge(p kadm.DescribedProducer) CheckedTransaction {
	id, listed := v.ids[p.ProducerID]
	checked := CheckedTransaction{DescribedProducer: p, TxnID: id}
	doubt := v.doubt
	if listed {
		doubt = v.described[id].Err
	}
	switch {
	case doubt != nil && !errors.Is(doubt, kerr.TransactionalIDNotFound):
		checked.Err = fmt.Errorf("cannot tell whether the open transaction of producer %d hangs: %w",
			p.ProducerID, doubt)
	case listed && v.described[id].Topics.Lookup(p.Topic, p.Partition):
		checked.Verdict = TransactionRunning
	default:
		checked.Verdict = TransactionHanging
	}
	return checked
}

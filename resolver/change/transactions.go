package change

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// ErrNotHanging marks a transaction that is not known to hang: a coordinator
// still runs it, or that cannot be ruled out.
var ErrNotHanging = errors.New("not known to hang")

// Abort names an open transaction in one partition.
type Abort struct {
	Topic     string
	Partition int32
	// The transaction must match each of these that is set, and one of the first
	// two must be.
	StartOffset   *int64
	ProducerID    *int64
	ProducerEpoch *int16
	// CoordinatorEpoch, if set, is written in place of the one that the leader has.
	CoordinatorEpoch *int32
	// Force aborts a transaction that is not known to hang. It can then still
	// commit in its other partitions.
	Force bool
}

// TransactionAbort is a transaction that is aborted in one partition.
type TransactionAbort struct {
	Entry
	Transaction admin.CheckedTransaction
}

// Summary implements [Change].
func (c *TransactionAbort) Summary() Summary {
	return Summary{What: fmt.Sprintf("%s: producer %d", c.Item, c.Transaction.ProducerID), Old: "open", New: "aborted"}
}

// AbortTransaction plans to abort a hanging transaction in one partition.
func AbortTransaction(ctx context.Context, client *admin.Client, want Abort) (*Plan[*TransactionAbort], error) {
	if want.StartOffset == nil && want.ProducerID == nil {
		return nil, resolver.Invalidf("name the transaction by its start offset or its producer id")
	}
	open, err := want.find(ctx, client)
	if err != nil {
		return nil, err
	}
	c := &TransactionAbort{Entry: planned(want.item()), Transaction: open}
	c.Transaction.CoordinatorEpoch = *cmp.Or(want.CoordinatorEpoch, &open.CoordinatorEpoch)
	c.riskf(Irreversible, "the records that producer %d has written from offset %d on are discarded",
		open.ProducerID, open.CurrentTxnStartOffset)
	if want.Force {
		c.riskf(Irreversible, "if a coordinator still runs it, it can yet commit in its other partitions")
	}

	// The producer may begin another transaction meanwhile, which the marker would end.
	want.StartOffset = &open.CurrentTxnStartOffset
	want.ProducerID = &open.ProducerID
	return newPlan(ctx, client, operation[*TransactionAbort]{
		validate: needsOnCluster[*TransactionAbort](client, kadm.OpAlter, kadm.OpClusterAction),
		noUndo:   "an abort marker stays in the log",
		lookAgain: func(ctx context.Context, _ []*TransactionAbort) error {
			_, err := want.find(ctx, client)
			if errors.Is(err, kerr.InvalidTxnState) {
				c.stalef("the transaction has ended")
				return nil
			}
			return err
		},
		write: func(ctx context.Context, _ []*TransactionAbort) error {
			return client.AbortTransaction(ctx, c.Transaction.DescribedProducer)
		},
	}, []*TransactionAbort{c})
}

func (a Abort) item() resolver.Item { return resolver.PartitionItem(a.Topic, a.Partition) }

func (a Abort) matches(t admin.CheckedTransaction) bool {
	return t.CurrentTxnStartOffset >= 0 &&
		(a.StartOffset == nil || *a.StartOffset == t.CurrentTxnStartOffset) &&
		(a.ProducerID == nil || *a.ProducerID == t.ProducerID) &&
		(a.ProducerEpoch == nil || *a.ProducerEpoch == t.ProducerEpoch)
}

// find returns the open transaction that matches, if it may be aborted.
func (a Abort) find(ctx context.Context, client *admin.Client) (none admin.CheckedTransaction, err error) {
	open, err := a.openTransactions(ctx, client)
	at := slices.IndexFunc(open, a.matches)
	if at < 0 {
		missing := a.item().Failed(resolver.Refusef(kerr.InvalidTxnState, "it has no such open transaction"))
		return none, cmp.Or[error](err, missing)
	}
	switch found := open[at]; {
	case a.Force || found.Verdict == admin.TransactionHanging:
		return found, nil
	case found.Verdict == admin.TransactionRunning:
		err = resolver.Refusef(kerr.ConcurrentTransactions, "the transaction is not hanging: "+
			"the coordinator of %s still runs it, and will abort it when it times out", found.TxnID)
	default:
		err = found.Err
	}
	return none, a.item().Failed(resolver.Refusef(ErrNotHanging, "%w", err))
}

// openTransactions asks no coordinator under Force, since one may be down.
func (a Abort) openTransactions(ctx context.Context, client *admin.Client) ([]admin.CheckedTransaction, error) {
	var partition kadm.TopicsSet
	partition.Add(a.Topic, a.Partition)
	if !a.Force {
		return client.CheckOpenTransactions(ctx, partition)
	}
	described, err := client.DescribeProducers(ctx, partition)
	var open []admin.CheckedTransaction
	for _, producer := range described.SortedProducers() {
		open = append(open, admin.CheckedTransaction{DescribedProducer: producer})
	}
	return open, err
}

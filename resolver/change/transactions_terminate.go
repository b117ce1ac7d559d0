package change

import (
	"context"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// Termination is a transactional id whose producer is fenced.
type Termination struct {
	Entry
	// Transaction is the id's state when it was planned.
	Transaction kadm.DescribedTransaction
}

// Summary implements [Change].
func (c *Termination) Summary() Summary {
	return Summary{What: "transactional id " + c.Transaction.TxnID, Old: c.Transaction.State, New: "fenced"}
}

// TerminateTransaction plans to fence the producer of a transactional id, and so to
// have the coordinator abort its open transaction in every partition.
func TerminateTransaction(ctx context.Context, client *admin.Client, id string) (*Plan[*Termination], error) {
	described, err := client.DescribeTransactions(ctx, id)
	if err != nil {
		return nil, err
	}
	was := described[id]
	c := &Termination{Entry: planned(resolver.TransactionItem(id)), Transaction: was}
	c.riskf(Irreversible, "producer %d is fenced, and fails until it is started again", was.ProducerID)
	if was.State == "Ongoing" {
		// Kafka lists only the partitions that the user may describe, so they are not counted.
		c.riskf(Irreversible, "its open transaction is aborted in every partition")
	}
	return newPlan(ctx, client, operation[*Termination]{
		noUndo: "a producer's epoch only rises",
		lookAgain: func(ctx context.Context, _ []*Termination) error {
			described, err := client.DescribeTransactions(ctx, id)
			if err == nil && !sameTransaction(described[id], was) {
				c.stalef("its producer has moved on, and is now in state %s", described[id].State)
			}
			return err
		},
		write: func(ctx context.Context, _ []*Termination) error { return client.FenceDescribed(ctx, was) },
	}, []*Termination{c})
}

func sameTransaction(a, b kadm.DescribedTransaction) bool {
	return a.ProducerID == b.ProducerID && a.ProducerEpoch == b.ProducerEpoch &&
		a.State == b.State && a.StartTimestamp == b.StartTimestamp
}

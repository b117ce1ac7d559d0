package cli

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver/admin"
)

func abortTransactionCommand() *command {
	return &command{
		name: "abort-transaction", category: categoryTransactions, operands: "[TOPIC]", effect: destroys,
		summary: "Abort a hanging transaction in one partition",
		details: "Name the partition, and the transaction by its --start-offset or --producer-id; the epochs are read from the leader. " +
			"A transaction that a coordinator still runs is refused: it could commit in its other partitions.",
		examples: []string{"kroute abort-transaction orders:3 --start-offset 5012"},
		flags: selectionFlags(
			intFlag("start-offset", 0, "the transaction's first `OFFSET`"),
			intFlag("producer-id", 0, "the transaction's producer `ID`"),
			intFlag("producer-epoch", 0, "abort only if the producer's epoch is `N`"),
			intFlag("coordinator-epoch", 0, "write the marker with this coordinator epoch, `N`"),
			boolFlag("force", "abort even if a coordinator still runs the transaction, or cannot be asked"),
		),
		run: runAbortTransaction,
	}
}

func runAbortTransaction(ctx context.Context, s *session) error {
	set, matches, err := s.abortTarget()
	if err != nil {
		return err
	}
	t, err := s.findTransaction(ctx, set, matches)
	if err != nil {
		return s.nothingChanged(err)
	}
	if s.flags.IsSet("coordinator-epoch") {
		t.CoordinatorEpoch = int32(s.flags.Int64("coordinator-epoch"))
	}
	show := func(status itemStatus) report {
		result := checkedTransactionOf(&t)
		result.Status = status
		return statusReport([]checkedTransaction{result}, producerHeaders("TRANSACTIONAL-ID"), func(t checkedTransaction) (itemStatus, []cell) {
			return t.Status, t.row(optionalText(t.ID))
		})
	}
	return s.apply(show(itemPlanned), nil, "Abort this transaction, and discard its records?", func(ctx context.Context) error {
		// While the user thought, the producer may have begun another transaction, which the marker would end.
		_, err := s.findTransaction(ctx, set, func(p kadm.DescribedProducer) bool {
			return p.ProducerID == t.ProducerID && p.CurrentTxnStartOffset == t.CurrentTxnStartOffset
		})
		if err == nil {
			err = s.admin.AbortTransaction(ctx, t.DescribedProducer)
		}
		return s.print(show(statusAfter(err, "aborted")), err)
	})
}

func (s *session) abortTarget() (kadm.TopicsSet, func(kadm.DescribedProducer) bool, error) {
	set, setErr := s.selection()
	offset, offsetErr := s.rangedFlag("start-offset", 0, math.MaxInt64)
	id, idErr := s.rangedFlag("producer-id", 0, math.MaxInt64)
	epoch, epochErr := s.rangedFlag("producer-epoch", 0, math.MaxInt16)
	_, err := s.rangedFlag("coordinator-epoch", -1, math.MaxInt32)
	switch err = cmp.Or(setErr, offsetErr, idErr, epochErr, err); {
	case err != nil:
		return nil, nil, err
	case len(set) != 1 || len(set.Sorted()[0].Partitions) != 1:
		return nil, nil, usageErrorf("name one partition, as TOPIC:N or with --topic and --partition")
	case offset < 0 && id < 0:
		return nil, nil, usageErrorf("name the transaction with --start-offset or --producer-id; find-hanging-transactions shows both")
	}
	return set, func(p kadm.DescribedProducer) bool {
		return (offset < 0 || p.CurrentTxnStartOffset == offset) && (id < 0 || p.ProducerID == id) && (epoch < 0 || int64(p.ProducerEpoch) == epoch)
	}, nil
}

// findTransaction returns the open transaction that matches, if it may be aborted.
func (s *session) findTransaction(ctx context.Context, set kadm.TopicsSet, matches func(kadm.DescribedProducer) bool) (t admin.CheckedTransaction, err error) {
	var open []admin.CheckedTransaction
	if s.flags.Bool("force") {
		var described kadm.DescribedProducersTopics
		described, err = s.admin.DescribeProducers(ctx, set)
		open = mapEach(described.SortedProducers(), func(p *kadm.DescribedProducer) admin.CheckedTransaction {
			return admin.CheckedTransaction{DescribedProducer: *p}
		})
	} else {
		open, err = s.admin.CheckOpenTransactions(ctx, set)
	}
	at := slices.IndexFunc(open, func(t admin.CheckedTransaction) bool {
		return t.CurrentTxnStartOffset >= 0 && matches(t.DescribedProducer)
	})
	if at < 0 {
		where := set.Sorted()[0]
		return t, cmp.Or(err, partitionError(where.Topic, where.Partitions[0], refusalf(kerr.InvalidTxnState, "it has no such open transaction; see describe-producers")))
	}
	t = open[at]
	if t.Err != nil {
		return t, partitionError(t.Topic, t.Partition, fmt.Errorf("%w; --force aborts it all the same", t.Err))
	}
	if t.Verdict == admin.TransactionRunning {
		return t, partitionError(t.Topic, t.Partition, refusalf(kerr.ConcurrentTransactions,
			"the transaction is not hanging: the coordinator of %s still runs it, and will abort it when it times out; --force overrides this", t.TxnID))
	}
	return t, nil
}

package txn

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/coordinator"
)

// version2 is the level of transaction.version at which each end raises the producer's epoch.
const version2 = 2

// outcome returns the two states through which a commit or an abort goes.
func outcome(commit bool) (prepare, complete kmsg.TransactionState) {
	if commit {
		return kmsg.TransactionStatePrepareCommit, kmsg.TransactionStateCompleteCommit
	}
	return kmsg.TransactionStatePrepareAbort, kmsg.TransactionStateCompleteAbort
}

// endV1 prepares a commit or an abort. Asking again for the same outcome is harmless.
func (s *Shard) endV1(id string, p coordinator.Producer, commit bool) (write, error) {
	t, err := s.owned(id, p)
	if err != nil {
		return write{}, err
	}
	prepare, _ := outcome(commit)
	if t.State != kmsg.TransactionStateOngoing {
		return write{}, checkRepeat(t, commit)
	}
	next := *t
	next.State, next.ClientTransactionVersion = prepare, 1
	return s.step(Record{id, &next}), nil
}

// checkRepeat answers a request to end a transaction that is not ongoing.
func checkRepeat(t *transaction, commit bool) error {
	switch prepare, complete := outcome(commit); t.State {
	case prepare:
		return kerr.ConcurrentTransactions
	case complete:
		return nil
	}
	return kerr.InvalidTxnState
}

// endV2 prepares a commit or an abort at the next epoch, and returns the producer of the next
// transaction. So a request at the epoch before is a repeat, and one at the present epoch is new.
func (s *Shard) endV2(id string, p coordinator.Producer, commit bool) (write, coordinator.Producer, error) {
	none := coordinator.NoProducer()
	t, inFlight := s.get(id)
	switch {
	case busy(t, inFlight):
		return write{}, none, kerr.ConcurrentTransactions
	case t != nil && endedAt(t, p):
		return write{}, producerOf(t), checkRepeat(t, commit)
	}
	if err := checkProducer(t, p); err != nil {
		return write{}, none, err
	}
	ongoing := t.State == kmsg.TransactionStateOngoing
	if commit && !ongoing {
		return write{}, none, kerr.InvalidTxnState
	}
	// A client cannot know whether a failed write began a transaction, so it may always abort.
	next := s.prepareV2(t, commit)
	if !ongoing {
		next.StartTimestamp = s.now()
	}
	return s.step(Record{id, next}), producerOf(completed(next)), nil
}

// endedAt reports whether p is the producer whose transaction t has ended or is ending.
func endedAt(t *transaction, p coordinator.Producer) bool {
	if t.State == kmsg.TransactionStateEmpty || t.State == kmsg.TransactionStateOngoing {
		return false
	}
	if t.ProducerEpoch == 0 {
		return p == coordinator.Producer{ID: t.PreviousProducerID, Epoch: lastEpoch}
	}
	return p == coordinator.Producer{ID: t.ProducerID, Epoch: t.ProducerEpoch - 1}
}

// prepareV2 raises the epoch, so that the markers shut out the transaction's late writes.
func (s *Shard) prepareV2(t *transaction, commit bool) *transaction {
	next := *t
	next.State, _ = outcome(commit)
	next.ProducerEpoch++
	next.ClientTransactionVersion = version2
	next.bumpedFrom = new(producerOf(t))
	if t.ProducerEpoch >= lastEpoch {
		next.NextProducerID = s.newProducerID()
	}
	return &next
}

// fenced returns the abort of an ongoing transaction, at an epoch that shuts its producer out.
func (s *Shard) fenced(t *transaction) *transaction {
	if s.level() >= version2 {
		return s.prepareV2(t, false)
	}
	next := *t
	next.State, next.ClientTransactionVersion = kmsg.TransactionStatePrepareAbort, 1
	next.ProducerEpoch++
	next.bumpedFrom = nil
	return &next
}

// completed returns what a prepared transaction becomes once its markers are written.
func completed(t *transaction) *transaction {
	next := *t
	_, next.State = outcome(t.State == kmsg.TransactionStatePrepareCommit)
	next.Topics = nil
	if t.NextProducerID >= 0 {
		next.PreviousProducerID, next.NextProducerID = t.ProducerID, -1
		next.ProducerID, next.ProducerEpoch = t.NextProducerID, 0
	}
	return &next
}

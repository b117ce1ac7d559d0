package api

import "github.com/twmb/franz-go/pkg/kmsg"

// The first request versions of transactions version 2 (KIP-890), in which a write adds its
// partition to the transaction and each end raises the producer's epoch.
const (
	ProduceV2         = 12
	TxnOffsetCommitV2 = 5
	EndTxnV2          = 5
)

// InTransactionV2 reports whether the request follows transactions version 2. Its own version
// decides that: the cluster's transaction.version only tells clients which one to send.
func (r *Request) InTransactionV2() bool {
	return r.Key == kmsg.Produce && r.Version >= ProduceV2 ||
		r.Key == kmsg.TxnOffsetCommit && r.Version >= TxnOffsetCommitV2 ||
		r.Key == kmsg.EndTxn && r.Version >= EndTxnV2
}

// A Claim says that a producer's open transaction holds some partitions.
type Claim struct {
	TransactionalID string
	ProducerID      int64
	ProducerEpoch   int16
	Partitions      []Item
}

// A ClaimChecker asks a transaction's coordinator about the partitions that request r is the
// first to write to. done gets a code for each partition, in order.
type ClaimChecker func(r *Request, claim Claim, done func(codes []int16))

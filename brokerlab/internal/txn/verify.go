package txn

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
	"github.com/kroute/kroute/brokerlab/internal/pause"
)

// The first versions that know TRANSACTION_ABORTABLE.
const produceAbortable, commitAbortable = 11, 4

// CheckClaim is an [api.ClaimChecker]. It has the coordinator add the partitions under
// transactions version 2, and otherwise only verify that the client has added them. A
// partition gets COORDINATOR_LOAD_IN_PROGRESS if the question should be asked again.
func (s *Service) CheckClaim(r *api.Request, claim api.Claim, done func(codes []int16)) {
	adds := r.InTransactionV2()
	if !adds && !s.cfg.Verifies() {
		done(make([]int16, len(claim.Partitions)))
		return
	}
	// The last transaction may still be ending, and records are costly to send again.
	giveUp := time.Now()
	if adds && r.Key == kmsg.Produce {
		giveUp = giveUp.Add(s.cfg.AddPatience)
	}
	started := s.spawn(func() {
		codes := s.askCoordinator(claim, adds)
		for slices.Contains(codes, kerr.ConcurrentTransactions.Code) && time.Now().Before(giveUp) &&
			pause.Sleep(s.cfg.AddBackoff, s.ctx.Done()) {
			codes = s.askCoordinator(claim, adds)
		}
		for i, code := range codes {
			codes[i] = writerCode(r, code)
		}
		done(codes)
	})
	if !started {
		done(slices.Repeat([]int16{kerr.CoordinatorLoadInProgress.Code}, len(claim.Partitions)))
	}
}

// writerCode turns the coordinator's code into one that the sender of r knows.
func writerCode(r *api.Request, code int16) int16 {
	switch code {
	case kerr.TransactionAbortable.Code:
		if r.Version < commitAbortable || r.Key == kmsg.Produce && r.Version < produceAbortable {
			return kerr.InvalidTxnState.Code
		}
	case kerr.ProducerFenced.Code:
		return kerr.InvalidProducerEpoch.Code
	case kerr.ConcurrentTransactions.Code:
		if !r.InTransactionV2() {
			return kerr.CoordinatorLoadInProgress.Code
		}
	case kerr.NotCoordinator.Code, kerr.CoordinatorNotAvailable.Code,
		kerr.UnknownTopicOrPartition.Code, kerr.OperationNotAttempted.Code:
		return kerr.CoordinatorLoadInProgress.Code
	}
	return code
}

// askCoordinator names all the partitions in one request, since a transaction takes one step at a time.
func (s *Service) askCoordinator(claim api.Claim, add bool) []int16 {
	codes := slices.Repeat([]int16{kerr.CoordinatorNotAvailable.Code}, len(claim.Partitions))
	p := s.Image().Partition(metadata.TransactionsTopic, s.partitionOf(claim.TransactionalID))
	if p == nil || p.Leader < 0 {
		return codes
	}
	asked := kmsg.AddPartitionsToTxnRequestTransaction{
		TransactionalID: claim.TransactionalID, ProducerID: claim.ProducerID, ProducerEpoch: claim.ProducerEpoch,
		VerifyOnly: !add,
	}
	for _, item := range claim.Partitions {
		asked.Topics = append(asked.Topics, kmsg.AddPartitionsToTxnRequestTransactionTopic{
			Topic: item.Name, Partitions: []int32{item.Number},
		})
	}
	ctx, cancel := context.WithTimeout(s.ctx, peerTimeout)
	defer cancel()
	raw, err := s.Request(ctx, p.Leader, &kmsg.AddPartitionsToTxnRequest{
		Version: 5, Transactions: []kmsg.AddPartitionsToTxnRequestTransaction{asked},
	})
	if resp, ok := raw.(*kmsg.AddPartitionsToTxnResponse); err == nil && ok {
		for _, answered := range resp.Transactions {
			for i, t := range answered.Topics { // in the order of the request
				codes[i] = t.Partitions[0].ErrorCode
			}
		}
	}
	return codes
}

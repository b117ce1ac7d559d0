package txn

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/coordinator"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// Verify asks an id's coordinator whether producer's open transaction holds a
// partition. done gets 0, INVALID_TXN_STATE if it does not, the producer's
// own error, or COORDINATOR_LOAD_IN_PROGRESS if the question should be asked again.
func (s *Service) Verify(
	id string, producer coordinator.Producer, topic string, partition int32, done func(code int16),
) {
	started := s.spawn(func() {
		switch code := s.askCoordinator(id, producer, topic, partition); code {
		case kerr.TransactionAbortable.Code:
			done(kerr.InvalidTxnState.Code)
		case kerr.ProducerFenced.Code:
			done(kerr.InvalidProducerEpoch.Code)
		case kerr.ConcurrentTransactions.Code, kerr.NotCoordinator.Code,
			kerr.CoordinatorNotAvailable.Code, kerr.UnknownTopicOrPartition.Code:
			done(kerr.CoordinatorLoadInProgress.Code)
		default:
			done(code)
		}
	})
	if !started {
		done(kerr.CoordinatorLoadInProgress.Code)
	}
}

func (s *Service) askCoordinator(id string, producer coordinator.Producer, topic string, partition int32) int16 {
	p := s.Image().Partition(metadata.TransactionsTopic, s.partitionOf(id))
	if p == nil || p.Leader < 0 {
		return kerr.CoordinatorNotAvailable.Code
	}
	ctx, cancel := context.WithTimeout(s.ctx, peerTimeout)
	defer cancel()
	raw, err := s.Request(ctx, p.Leader,
		&kmsg.AddPartitionsToTxnRequest{Version: 5, Transactions: []kmsg.AddPartitionsToTxnRequestTransaction{{
			TransactionalID: id, ProducerID: producer.ID, ProducerEpoch: producer.Epoch, VerifyOnly: true,
			Topics: []kmsg.AddPartitionsToTxnRequestTransactionTopic{{Topic: topic, Partitions: []int32{partition}}},
		}}})
	if resp, ok := raw.(*kmsg.AddPartitionsToTxnResponse); err == nil && ok {
		for _, txn := range resp.Transactions {
			for _, t := range txn.Topics {
				for _, p := range t.Partitions {
					return p.ErrorCode
				}
			}
		}
	}
	return kerr.CoordinatorNotAvailable.Code
}

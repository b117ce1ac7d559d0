package txn

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/coordinator"
	"github.com/kroute/kroute/brokerlab/internal/pause"
)

const (
	// markerBackoff is the pause before markers that failed are sent again.
	markerBackoff = 100 * time.Millisecond
	// peerTimeout bounds one request to another broker, which may be hung.
	peerTimeout = 10 * time.Second
)

// A markerCourier runs one goroutine for each prepared transaction of a shard.
type markerCourier struct {
	service   *Service
	partition int32
	ctx       context.Context
	cancel    context.CancelFunc
}

func (c *markerCourier) recall() {
	if c.cancel != nil {
		c.cancel()
	}
}

func (c *markerCourier) deliver(d delivery) {
	if c.ctx == nil {
		c.ctx, c.cancel = context.WithCancel(c.service.ctx)
	}
	c.service.spawn(func() {
		left := partitionsOf(d.value)
		for {
			if left = c.send(d, left); len(left) == 0 && c.complete(d) == nil {
				return
			}
			if !pause.Sleep(markerBackoff, c.ctx.Done()) {
				return
			}
		}
	})
}

func (c *markerCourier) complete(d delivery) error {
	_, err := scheduleWrite(c.service, "complete", c.partition, func(s *Shard) (write, struct{}, error) {
		return s.complete(d.Record), struct{}{}, nil
	}).Wait(c.ctx)
	return err
}

// send writes markers to partitions, all leaders at once, and returns the
// partitions that are still without. Those of deleted topics need none.
func (c *markerCourier) send(d delivery, partitions []topicPartition) (left []topicPartition) {
	image, byLeader := c.service.Image(), map[int32][]topicPartition{}
	for _, tp := range partitions {
		if p := image.Partition(tp.topic, tp.partition); p != nil && image.Alive(p.Leader) {
			byLeader[p.Leader] = append(byLeader[p.Leader], tp)
		} else if p != nil {
			left = append(left, tp)
		}
	}
	var (
		sending sync.WaitGroup
		mu      sync.Mutex
	)
	for leader, led := range byLeader {
		sending.Go(func() {
			failed := c.sendTo(leader, d, led)
			mu.Lock()
			defer mu.Unlock()
			left = append(left, failed...)
		})
	}
	sending.Wait()
	return left
}

func (c *markerCourier) sendTo(leader int32, d delivery, partitions []topicPartition) (failed []topicPartition) {
	marker := kmsg.WriteTxnMarkersRequestMarker{
		ProducerID: d.value.ProducerID, ProducerEpoch: d.value.ProducerEpoch, CoordinatorEpoch: d.coordinatorEpoch,
		Committed: d.value.State == kmsg.TransactionStatePrepareCommit,
	}
	for _, t := range byTopic(partitions) {
		marker.Topics = append(marker.Topics, kmsg.WriteTxnMarkersRequestMarkerTopic{Topic: t.Topic, Partitions: t.Partitions})
	}
	ctx, cancel := context.WithTimeout(c.ctx, peerTimeout)
	defer cancel()
	raw, err := c.service.Request(ctx, leader, &kmsg.WriteTxnMarkersRequest{Version: 1, Markers: []kmsg.WriteTxnMarkersRequestMarker{marker}})
	resp, ok := raw.(*kmsg.WriteTxnMarkersResponse)
	if err != nil || !ok {
		return partitions
	}
	written := map[topicPartition]bool{}
	for _, m := range resp.Markers {
		for _, t := range m.Topics {
			for _, p := range t.Partitions {
				// A partition that knows a later epoch has seen this transaction end.
				written[topicPartition{t.Topic, p.Partition}] = p.ErrorCode == 0 || p.ErrorCode == kerr.InvalidProducerEpoch.Code
			}
		}
	}
	for _, tp := range partitions {
		if !written[tp] {
			failed = append(failed, tp)
		}
	}
	return failed
}

// Verify asks an id's coordinator whether producer's open transaction holds a
// partition. done gets 0, INVALID_TXN_STATE if it does not, the producer's
// own error, or COORDINATOR_LOAD_IN_PROGRESS if the question should be asked again.
func (s *Service) Verify(id string, producer coordinator.Producer, topic string, partition int32, done func(code int16)) {
	started := s.spawn(func() {
		switch code := s.askCoordinator(id, producer, topic, partition); code {
		case kerr.TransactionAbortable.Code:
			done(kerr.InvalidTxnState.Code)
		case kerr.ProducerFenced.Code:
			done(kerr.InvalidProducerEpoch.Code)
		case kerr.ConcurrentTransactions.Code, kerr.NotCoordinator.Code, kerr.CoordinatorNotAvailable.Code, kerr.UnknownTopicOrPartition.Code:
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
	p := s.Image().Partition(Topic, coordinator.PartitionFor(id, s.Partitions()))
	if p == nil || p.Leader < 0 {
		return kerr.CoordinatorNotAvailable.Code
	}
	ctx, cancel := context.WithTimeout(s.ctx, peerTimeout)
	defer cancel()
	raw, err := s.Request(ctx, p.Leader, &kmsg.AddPartitionsToTxnRequest{Version: 5, Transactions: []kmsg.AddPartitionsToTxnRequestTransaction{{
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

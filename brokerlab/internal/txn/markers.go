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

// A courier takes one shard's markers to their partitions, with a goroutine for
// each prepared transaction. The shard calls deliver and recall, which do not block.
type courier struct {
	service   *Service
	partition int32
	ctx       context.Context
	cancel    context.CancelFunc
}

func (c *courier) recall() {
	if c.cancel != nil {
		c.cancel()
	}
}

// deliver ends with a call of the shard's complete, unless it is recalled.
func (c *courier) deliver(r Record) {
	if c.ctx == nil {
		c.ctx, c.cancel = context.WithCancel(c.service.ctx)
	}
	c.service.spawn(func() {
		left := partitionsOf(r.value)
		for {
			if epoch, err := c.epoch(); err == nil {
				if left = c.send(r.value, epoch, left); len(left) == 0 && c.complete(r) == nil {
					return
				}
			}
			if !pause.Sleep(markerBackoff, c.ctx.Done()) {
				return
			}
		}
	})
}

// epoch returns the shard's leader epoch. It can rise without a reload, and
// partitions refuse the markers of an older one.
func (c *courier) epoch() (int32, error) {
	return coordinator.ScheduleReadOperation(c.service.Runtime,
		c.partition, func(s *Shard, _ coordinator.View) (int32, error) {
			if s.courier != c {
				return 0, kerr.NotCoordinator
			}
			return s.host.Epoch(), nil
		}).Wait(c.ctx)
}

func (c *courier) complete(r Record) error {
	_, err := scheduleWrite(c.service, "complete", c.partition, func(s *Shard) (write, struct{}, error) {
		return s.complete(r), struct{}{}, nil
	}).Wait(c.ctx)
	return err
}

// send writes markers to partitions, all leaders at once, and returns the
// partitions that are still without. Those of deleted topics need none.
func (c *courier) send(txn *transaction, epoch int32, partitions []topicPartition) (left []topicPartition) {
	marker := kmsg.WriteTxnMarkersRequestMarker{
		ProducerID: txn.ProducerID, ProducerEpoch: txn.ProducerEpoch, CoordinatorEpoch: epoch,
		Committed:          txn.State == kmsg.TransactionStatePrepareCommit,
		TransactionVersion: int8(txn.ClientTransactionVersion),
	}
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
			failed := c.sendTo(leader, marker, led)
			mu.Lock()
			defer mu.Unlock()
			left = append(left, failed...)
		})
	}
	sending.Wait()
	return left
}

func (c *courier) sendTo(
	leader int32, marker kmsg.WriteTxnMarkersRequestMarker, partitions []topicPartition,
) (failed []topicPartition) {
	for _, t := range byTopic(partitions) {
		marker.Topics = append(marker.Topics, kmsg.WriteTxnMarkersRequestMarkerTopic{
			Topic: t.Topic, Partitions: t.Partitions,
		})
	}
	ctx, cancel := context.WithTimeout(c.ctx, peerTimeout)
	defer cancel()
	raw, err := c.service.Request(ctx, leader, &kmsg.WriteTxnMarkersRequest{
		Version: 2, Markers: []kmsg.WriteTxnMarkersRequestMarker{marker},
	})
	resp, ok := raw.(*kmsg.WriteTxnMarkersResponse)
	if err != nil || !ok {
		return partitions
	}
	written := map[topicPartition]bool{}
	for _, m := range resp.Markers {
		for _, t := range m.Topics {
			for _, p := range t.Partitions {
				// A partition that knows a later epoch has seen this transaction end.
				written[topicPartition{t.Topic, p.Partition}] = p.ErrorCode == 0 ||
					p.ErrorCode == kerr.InvalidProducerEpoch.Code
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

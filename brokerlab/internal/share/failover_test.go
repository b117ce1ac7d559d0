package share_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/network"
	wt "github.com/kroute/kroute/brokerlab/internal/wiretest"
)

const deliveryLimit = 5

// A history is what the workers have seen of each offset.
type history struct {
	mu sync.Mutex
	// offered holds the offsets that a worker has tried to accept, and accepted those for which that was answered.
	offered, accepted map[int64]bool
	deliveries        map[int64]int16
	failedAcks        int
}

// A worker is a share consumer that accepts most records, releases some and sits on a few.
// It sends the requests itself, because franz-go holds mutexes while it waits, which stops a bubble's clock.
type worker struct {
	member
	*history
	ctx         context.Context
	random      *rand.Rand
	memberEpoch int32
}

// poisoned records are never accepted.
func poisoned(offset int64) bool { return offset%40 == 7 }

func (w *worker) run() {
	for ; w.ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
		if !w.heartbeat() {
			continue
		}
		topic, _ := w.Topic(wt.Topic)
		w.connected(topic.Partitions[0].Leader, func(c *network.Client) {
			for w.epoch = 0; w.work(c); {
				w.heartbeat()
			}
		})
	}
}

func (w *worker) connected(broker int32, use func(*network.Client)) {
	if broker < 0 {
		return
	}
	if conn, err := w.Dial(w.ctx, "tcp", w.Addr(broker)); err == nil {
		defer conn.Close()
		defer context.AfterFunc(w.ctx, func() { conn.Close() })()
		use(network.NewClient(conn, w.id))
	}
}

// heartbeat reports whether the worker has been told that the partition is its to read.
func (w *worker) heartbeat() (assigned bool) {
	offsets, _ := w.Topic("__consumer_offsets")
	w.connected(offsets.Partitions[0].Leader, func(c *network.Client) {
		raw, err := c.Request(w.beat(w.memberEpoch))
		if err != nil {
			return
		}
		resp := raw.(*kmsg.ShareGroupHeartbeatResponse)
		if err := kerr.ErrorForCode(resp.ErrorCode); err == nil {
			w.memberEpoch, assigned = resp.MemberEpoch, len(resp.Assignment.TopicPartitions) > 0
		} else if !kerr.IsRetriable(err) {
			w.t.Errorf("member %s did not outlive a failover: %v", w.id, err)
		}
	})
	return assigned
}

// work fetches once and acknowledges, and reports whether the session can go on.
func (w *worker) work(c *network.Client) bool {
	raw, err := c.Request(w.fetchRequest(time.Second))
	if err != nil || raw.(*kmsg.ShareFetchResponse).ErrorCode != 0 {
		return false
	}
	var acks []ack
	for _, t := range raw.(*kmsg.ShareFetchResponse).Topics {
		if t.Partitions[0].ErrorCode != 0 {
			return false
		}
		acks = w.receive(t.Partitions[0].AcquiredRecords)
	}
	if len(acks) == 0 {
		return true
	}
	time.Sleep(time.Duration(w.random.Int64N(int64(2 * time.Second))))
	raw, err = c.Request(w.ackRequest(acks...))
	resp, _ := raw.(*kmsg.ShareAcknowledgeResponse)
	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil || resp.ErrorCode != 0 || resp.Topics[0].Partitions[0].ErrorCode != 0 {
		w.failedAcks++
		return false
	}
	for _, a := range acks {
		w.accepted[a.FirstOffset] = w.accepted[a.FirstOffset] || a.AcknowledgeTypes[0] == accept
	}
	return true
}

func (w *worker) receive(acquired []kmsg.ShareFetchResponseTopicPartitionAcquiredRecord) (acks []ack) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, r := range acquired {
		for offset := r.FirstOffset; offset <= r.LastOffset; offset++ {
			if w.accepted[offset] || r.DeliveryCount > deliveryLimit {
				w.t.Errorf("delivery %d of offset %d; accepted before: %t", r.DeliveryCount, offset, w.accepted[offset])
			}
			w.deliveries[offset] = max(w.deliveries[offset], r.DeliveryCount)
			switch n := w.random.IntN(20); {
			case n == 0: // its lock runs out
			case n < 4 || poisoned(offset):
				acks = append(acks, acked(offset, offset, release))
			default:
				w.offered[offset] = true
				acks = append(acks, acked(offset, offset, accept))
			}
		}
	}
	return acks
}

// disturb moves the leader and both coordinators, and stops or crashes one broker at a time.
func (q queue) disturb(random *rand.Rand) {
	pause := func(most time.Duration) { time.Sleep(time.Duration(random.Int64N(int64(most)))) }
	pause(3 * time.Second)
	switch broker := 1 + random.Int32N(3); random.IntN(6) {
	case 0:
		q.Must(q.MoveCoordinator(group, broker))
	case 1:
		q.Must(q.MoveShareCoordinator(group, wt.Topic, 0, broker))
	case 2:
		q.Must(q.MoveLeader(wt.Topic, 0, broker))
	default:
		q.Must([]func(int32) error{q.StopBroker, q.KillBroker, q.KillBroker}[random.IntN(3)](broker))
		pause(12 * time.Second)
		q.Must(q.StartBroker(broker))
		q.Sync()
	}
}

func TestFailoversNeitherRepeatNorLoseRecords(t *testing.T) {
	const rounds, perRound = 12, 20
	failedAcks := 0
	for seed := range uint64(6) {
		inQueue(t, nil, func(q queue) {
			for broker := range int32(3) { // so that a crash finds writes half done
				q.Must(q.DelayReplication(broker+1, 100*time.Millisecond))
			}
			h := &history{offered: map[int64]bool{}, accepted: map[int64]bool{}, deliveries: map[int64]int16{}}
			var running sync.WaitGroup
			ctx, stop := context.WithTimeout(q.t.Context(), 20*time.Minute)
			defer running.Wait()
			defer stop()
			for i := range uint64(3) {
				random := rand.New(rand.NewPCG(seed, i+1))
				running.Go((&worker{member{queue: q, id: fmt.Sprint(i)}, h, ctx, random, 0}).run)
			}
			random := rand.New(rand.NewPCG(seed, 0))
			for range rounds {
				q.fill(perRound/4, perRound/4, perRound/4, perRound/4)
				q.disturb(random)
			}
			for ; q.offset().Lag != 0; time.Sleep(5 * time.Second) {
				q.Must(ctx.Err())
			}
			stop()
			running.Wait()
			for offset := range int64(rounds * perRound) {
				if !h.offered[offset] && h.deliveries[offset] != deliveryLimit {
					q.t.Errorf("seed %d: offset %d was lost after %d deliveries", seed, offset, h.deliveries[offset])
				}
			}
			failedAcks += h.failedAcks
		})
	}
	if failedAcks < 10 {
		t.Errorf("only %d acknowledgements met a failover", failedAcks)
	}
}

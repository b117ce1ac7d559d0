package scenario

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A worker is a member of a group that gets through so many records of each of its partitions in a
// tick, and commits what it has finished.
type worker struct {
	perTick int64

	mu      sync.Mutex
	backlog map[int32]span // by partition: fetched, and not yet finished
}

type span struct{ next, end int64 }

// member joins a worker to a group, and returns once it has been given partitions.
func (s *stage) member(id, group, topic string, perTick int64, opts ...kgo.Opt) step {
	w := &worker{perTick: perTick, backlog: map[int32]span{}}
	assigned := make(chan struct{})
	ready := sync.OnceFunc(func() { close(assigned) })
	return s.with(id, func(client *kgo.Client) error {
		s.every(func() { w.work(s.ctx, client, topic) })
		select {
		case <-assigned:
			return nil
		case <-s.ctx.Done():
			return fmt.Errorf("joining %s: %w", group, s.ctx.Err())
		}
	}, append(memberOptions(group, topic), append([]kgo.Opt{
		kgo.OnPartitionsRevoked(w.forget), kgo.OnPartitionsLost(w.forget),
		kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
			if len(partitions[topic]) > 0 {
				ready()
			}
		}),
	}, opts...)...)...)
}

func memberOptions(group, topic string) []kgo.Opt {
	return []kgo.Opt{
		kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit(),
		kgo.Balancers(kgo.RangeBalancer()), kgo.HeartbeatInterval(100 * time.Millisecond),
	}
}

func (w *worker) work(ctx context.Context, client *kgo.Client, topic string) {
	fetches := client.PollFetches(nil) //nolint:staticcheck // kgo's way to poll without waiting
	if finished := w.advance(fetches); len(finished) > 0 {
		// A commit that fails is made good by the next one.
		client.CommitOffsetsSync(ctx, map[string]map[int32]kgo.EpochOffset{topic: finished},
			func(*kgo.Client, *kmsg.OffsetCommitRequest, *kmsg.OffsetCommitResponse, error) {})
	}
}

func (w *worker) advance(fetches kgo.Fetches) map[int32]kgo.EpochOffset {
	w.mu.Lock()
	defer w.mu.Unlock()
	fetches.EachRecord(func(r *kgo.Record) {
		b, known := w.backlog[r.Partition]
		if !known {
			b.next = r.Offset
		}
		w.backlog[r.Partition] = span{b.next, r.Offset + 1}
	})
	finished := map[int32]kgo.EpochOffset{}
	for p, b := range w.backlog {
		if next := min(b.next+w.perTick, b.end); next > b.next {
			w.backlog[p], finished[p] = span{next, b.end}, kgo.EpochOffset{Epoch: -1, Offset: next}
		}
	}
	return finished
}

func (w *worker) forget(_ context.Context, _ *kgo.Client, lost map[string][]int32) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, partitions := range lost {
		for _, p := range partitions {
			delete(w.backlog, p)
		}
	}
}

// stuckRebalance joins a member that never finishes handing its partitions back, and then a second
// member, whose join waits for it.
func (s *stage) stuckRebalance(group, topic string) step {
	patient := kgo.RebalanceTimeout(day)
	return inOrder(
		s.member(group+"-1", group, topic, 0, patient,
			kgo.OnPartitionsRevoked(func(context.Context, *kgo.Client, map[string][]int32) { <-s.ctx.Done() })),
		s.with(group+"-2", func(*kgo.Client) error { return nil }, append(memberOptions(group, topic), patient)...),
		s.awaitGroup(group, "PreparingRebalance", 2),
	)
}

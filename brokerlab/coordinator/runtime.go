package coordinator

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Config configures a [Runtime]. The first four fields are required.
type Config[S Shard[R], R any] struct {
	NewShard func(partition int32, host Host[R]) S
	Codec    Codec[R]
	Writer   PartitionWriter
	Loader   Loader[R]

	// Frozen, if set, reports whether a partition's high watermark cannot rise, as
	// below min.insync.replicas. A loaded shard then serves without waiting for it.
	// It is asked each time that the Writer reports the high watermark.
	Frozen func(partition int32) bool
	// Threads is how many goroutines run events. The default is 1.
	Threads int
	// Linger is how long a batch waits for more writes. With none, it takes
	// only the writes that are already queued.
	Linger time.Duration
	// WriteTimeout is how long a caller waits for the high watermark before it
	// gets REQUEST_TIMED_OUT. The default is 5 s.
	WriteTimeout time.Duration
	// MaxBatchBytes bounds a record batch. The default is 1048588.
	MaxBatchBytes int
	Logger        *slog.Logger
}

// A Runtime runs the shards of the partitions that one broker leads. Its
// methods are safe for concurrent use, and only AwaitLoads and Close block.
type Runtime[S Shard[R], R any] struct {
	cfg     Config[S, R]
	workers []*worker[S, R]
	running sync.WaitGroup
	stats   recorder
}

// A worker runs all events of its share of the partitions.
type worker[S Shard[R], R any] struct {
	*queue
	shards  map[int32]*shardHost[S, R]
	settled []*Future[struct{}] // waiting until no shard is loading
	closed  bool
	scratch []byte    // for encoding one record
	now     time.Time // when the current event began
}

// New starts a runtime with no shards. Call Close to stop it.
func New[S Shard[R], R any](cfg Config[S, R]) *Runtime[S, R] {
	cfg.WriteTimeout = cmp.Or(cfg.WriteTimeout, 5*time.Second)
	cfg.MaxBatchBytes = cmp.Or(cfg.MaxBatchBytes, 1048588)
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	rt := &Runtime[S, R]{cfg: cfg, stats: recorder{shards: map[int32]ShardStatus{}}}
	for range max(cfg.Threads, 1) {
		w := &worker[S, R]{queue: newQueue(), shards: map[int32]*shardHost[S, R]{}}
		rt.workers = append(rt.workers, w)
		rt.running.Go(w.run)
	}
	return rt
}

// Close unloads every shard, fails what is queued, and waits for the workers.
func (rt *Runtime[S, R]) Close() {
	for _, w := range rt.workers {
		w.pushUrgent(rt.event(w, func() {
			w.closed = true
			for _, h := range w.shards {
				h.close()
			}
		}))
		w.close()
	}
	rt.running.Wait()
}

// Load says that this broker leads partition at a leader epoch. It counts only
// if the epoch is new. A shard that is loading or active just takes the epoch.
func (rt *Runtime[S, R]) Load(partition, epoch int32) {
	w := rt.workerOf(partition)
	w.pushUrgent(rt.event(w, func() {
		if w.closed {
			return
		}
		h := w.shards[partition]
		if h == nil {
			h = &shardHost[S, R]{rt: rt, worker: w, partition: partition, epoch: -1}
			w.shards[partition] = h
		}
		if epoch <= h.epoch {
			return
		}
		h.epoch = epoch
		if h.state == Initial || h.state == Failed {
			h.reload()
		} else {
			h.enter(h.state)
		}
	}))
}

// AnyEpoch makes [Runtime.Unload] unconditional, for a partition that is deleted.
const AnyEpoch = -1

// Unload says that another broker leads partition from a leader epoch on. What
// is waiting on the shard fails with NOT_COORDINATOR.
func (rt *Runtime[S, R]) Unload(partition, epoch int32) {
	w := rt.workerOf(partition)
	w.pushUrgent(rt.event(w, func() {
		if h := w.shards[partition]; h != nil && (epoch == AnyEpoch || epoch > h.epoch) {
			h.close()
		}
	}))
}

// AwaitLoads blocks until the earlier calls of Load have taken effect and no
// shard is loading.
func (rt *Runtime[S, R]) AwaitLoads(ctx context.Context) error {
	for _, w := range rt.workers {
		settled := new(Future[struct{}])
		if !w.push(func() { w.settled = append(w.settled, settled); w.announceIfSettled() }) {
			continue
		}
		if _, err := settled.Wait(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (w *worker[S, R]) announceIfSettled() {
	for _, h := range w.shards {
		if h.state == Loading {
			return
		}
	}
	for _, settled := range w.settled {
		settled.Complete(struct{}{}, nil)
	}
	w.settled = nil
}

func (rt *Runtime[S, R]) workerOf(partition int32) *worker[S, R] {
	return rt.workers[uint32(partition)%uint32(len(rt.workers))]
}

// event wraps a job for w's queue, to time it.
func (rt *Runtime[S, R]) event(w *worker[S, R], job func()) func() {
	queued := time.Now()
	return func() {
		w.now = time.Now()
		job()
		rt.stats.event(w.now.Sub(queued), time.Since(w.now))
	}
}

// schedule queues job for partition's shard. The shard's state is checked when
// the event runs.
func (rt *Runtime[S, R]) schedule(partition int32, fail func(error), job func(*shardHost[S, R])) {
	w := rt.workerOf(partition)
	queued := w.push(rt.event(w, func() {
		switch h := w.shards[partition]; {
		case h != nil && h.state == Active:
			job(h)
		case h != nil && h.state == Loading:
			fail(kerr.CoordinatorLoadInProgress)
		default:
			fail(kerr.NotCoordinator)
		}
	}))
	if !queued {
		fail(kerr.NotCoordinator)
	}
}

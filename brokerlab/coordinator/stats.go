package coordinator

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"
)

// Stats is a runtime's state, with totals since it started.
type Stats struct {
	Shards    []ShardStatus // by partition
	QueueSize int

	EventQueue      Timing // from queueing an event to running it
	EventProcessing Timing // running it
	EventPurgatory  Timing // from running a write to its commit
	BatchFlush      Timing // appending a batch
	Load            Timing // replaying a partition

	LoadedRecords, LoadedBytes int64
}

// A ShardStatus describes one shard.
type ShardStatus struct {
	Partition, Epoch int32
	State            State
	Load             LoadSummary // of an active shard
}

// A Timing sums up durations of one kind.
type Timing struct {
	Count      int64
	Total, Max time.Duration
}

// Mean returns the average duration, or 0 if there was none.
func (t Timing) Mean() time.Duration { return t.Total / time.Duration(max(t.Count, 1)) }

func (t *Timing) add(d time.Duration) {
	t.Count, t.Total, t.Max = t.Count+1, t.Total+d, max(t.Max, d)
}

// Stats returns the runtime's present state.
func (rt *Runtime[S, R]) Stats() Stats {
	rt.stats.mu.Lock()
	stats := rt.stats.totals
	stats.Shards = slices.Collect(maps.Values(rt.stats.shards))
	rt.stats.mu.Unlock()
	slices.SortFunc(stats.Shards, func(a, b ShardStatus) int { return cmp.Compare(a.Partition, b.Partition) })
	for _, w := range rt.workers {
		stats.QueueSize += w.len()
	}
	return stats
}

type recorder struct {
	mu     sync.Mutex
	totals Stats
	shards map[int32]ShardStatus
}

func (r *recorder) shard(status ShardStatus) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if status.State == Closed {
		delete(r.shards, status.Partition)
	} else {
		r.shards[status.Partition] = status
	}
}

func (r *recorder) event(queued, processing time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.totals.EventQueue.add(queued)
	r.totals.EventProcessing.add(processing)
}

func (r *recorder) waited(d time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.totals.EventPurgatory.add(d)
}

func (r *recorder) flushed(d time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.totals.BatchFlush.add(d)
}

func (r *recorder) load(summary LoadSummary) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.totals.Load.add(summary.Elapsed)
	r.totals.LoadedRecords += summary.Records
	r.totals.LoadedBytes += summary.Bytes
}

package coordinator

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// A State is where a shard is in its life.
type State int8

// The states of a shard.
const (
	Initial State = iota // known, but not yet loading
	Loading              // answers COORDINATOR_LOAD_IN_PROGRESS
	Active               // serves
	Failed               // waits for a higher leader epoch
	Closed               // unloaded
)

// String returns the state's name in lower case.
func (s State) String() string {
	return [...]string{"initial", "loading", "active", "failed", "closed"}[s]
}

// timerRetry is the pause before a timer whose write failed runs again.
const timerRetry = 500 * time.Millisecond

// A shardHost is one partition's place in the runtime. Only its worker touches it.
type shardHost[S Shard[R], R any] struct {
	rt        *Runtime[S, R]
	worker    *worker[S, R]
	partition int32
	epoch     int32
	state     State
	*generation[S, R]
}

// A generation is what one load builds. Late loads, timers and high watermarks
// carry their generation, and are dropped if the host has moved on.
type generation[S Shard[R], R any] struct {
	history
	shard     S
	summary   LoadSummary
	stopLoad  func()
	stopWatch func()
	timers    map[TimerKey]*time.Timer
	batch     *openBatch
	waiting   []*waiter   // in offset order
	timeout   *time.Timer // set while a write may be waiting
}

// A history ties a timeline to the offsets of the log.
type history struct {
	timeline           Timeline
	written, committed int64
	marks              []mark // the ends of the uncommitted batches
}

type mark struct {
	offset     int64
	checkpoint Checkpoint
}

func (h *history) Written(offset int64) { h.writtenAt(offset, h.timeline.Checkpoint()) }

func (h *history) writtenAt(offset int64, checkpoint Checkpoint) {
	h.written = offset
	h.marks = append(h.marks, mark{offset, checkpoint})
}

func (h *history) Committed(offset int64) {
	h.committed = max(h.committed, min(offset, h.written))
	for len(h.marks) > 0 && h.marks[0].offset <= h.committed {
		h.timeline.Commit(shift(&h.marks).checkpoint)
	}
}

// An environment is the [Host] of one generation's shard.
type environment[S Shard[R], R any] struct {
	host       *shardHost[S, R]
	generation *generation[S, R]
}

func (e environment[S, R]) Timeline() *Timeline { return &e.generation.timeline }
func (e environment[S, R]) Now() time.Time      { return e.host.worker.now }
func (e environment[S, R]) Epoch() int32        { return e.host.epoch }

func (e environment[S, R]) Cancel(key TimerKey) {
	if timer := e.generation.timers[key]; timer != nil {
		timer.Stop()
		delete(e.generation.timers, key)
	}
}

func (e environment[S, R]) Schedule(key TimerKey, delay time.Duration, op func() Write[R]) {
	h, g := e.host, e.generation
	if h.generation != g {
		return
	}
	e.Cancel(key)
	var timer *time.Timer
	timer = time.AfterFunc(delay, h.later(h.worker.push, func() {
		if g.timers[key] != timer {
			return
		}
		delete(g.timers, key)
		h.write(key.Kind, NoProducer(), func() (Write[R], error) { return op(), nil }, func(err error) {
			if err != nil && g.timers[key] == nil {
				e.Schedule(key, timerRetry, op)
			}
		})
	}))
	g.timers[key] = timer
}

// later returns a function, for any goroutine, that queues job. The job is
// dropped if the present generation has ended by its turn.
func (h *shardHost[S, R]) later(push func(func()) bool, job func()) func() {
	g := h.generation
	return func() { h.post(g, push, job) }
}

func (h *shardHost[S, R]) post(g *generation[S, R], push func(func()) bool, job func()) {
	push(h.rt.event(h.worker, func() {
		if h.generation == g {
			job()
		}
	}))
}

func (h *shardHost[S, R]) enter(state State) {
	h.state = state
	status := ShardStatus{Partition: h.partition, Epoch: h.epoch, State: state}
	if state == Active {
		status.Load = h.summary
	}
	h.rt.stats.shard(status)
	h.worker.announceIfSettled()
}

// reload starts a new generation from the log.
func (h *shardHost[S, R]) reload() {
	ctx, cancel := context.WithCancel(context.Background())
	g := &generation[S, R]{stopLoad: cancel, stopWatch: func() {}, timers: map[TimerKey]*time.Timer{}}
	g.shard = h.rt.cfg.NewShard(h.partition, environment[S, R]{h, g})
	h.generation = g
	h.enter(Loading)
	playback := struct {
		Replayer[R]
		*history
	}{g.shard, &g.history}
	h.rt.cfg.Loader.Load(ctx, h.partition, playback).Then(func(summary LoadSummary, err error) {
		h.post(g, h.worker.pushUrgent, func() { h.loaded(summary, err) })
	})
}

func (h *shardHost[S, R]) loaded(summary LoadSummary, err error) {
	if err != nil {
		h.rt.cfg.Logger.Error("shard failed to load", "partition", h.partition, "epoch", h.epoch, "err", err)
		h.discard(Failed)
		return
	}
	g := h.generation
	g.summary = summary
	h.rt.stats.load(summary)
	g.stopWatch = h.rt.cfg.Writer.WatchHighWatermark(h.partition, func(offset int64) {
		h.post(g, h.worker.pushUrgent, func() { h.advance(offset) })
	})
	h.advance(g.committed)
}

// advance takes a new high watermark.
func (h *shardHost[S, R]) advance(offset int64) {
	h.Committed(offset)
	frozen := h.rt.cfg.Frozen
	if h.state == Loading && (h.committed == h.written || frozen != nil && frozen(h.partition)) {
		h.enter(Active)
		h.shard.OnLoaded()
	}
	for len(h.waiting) > 0 && h.waiting[0].offset <= h.committed {
		w := shift(&h.waiting)
		h.rt.stats.waited(h.worker.now.Sub(w.since))
		w.finish(nil)
	}
}

// discard ends the generation, and fails all that waits on it.
func (h *shardHost[S, R]) discard(next State) {
	g, wasActive := h.generation, h.state == Active
	h.generation = nil
	h.enter(next)
	if g == nil {
		return
	}
	g.stopLoad()
	g.stopWatch()
	for _, timer := range g.timers {
		timer.Stop()
	}
	if g.batch != nil {
		g.batch.stopLinger()
	}
	if g.timeout != nil {
		g.timeout.Stop()
	}
	for _, w := range g.waiters() {
		w.finish(kerr.NotCoordinator)
	}
	if wasActive {
		g.shard.OnUnloaded()
	}
}

func (h *shardHost[S, R]) close() {
	h.discard(Closed)
	delete(h.worker.shards, h.partition)
}

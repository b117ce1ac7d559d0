package coordinator

import (
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// An openBatch holds records that are replayed but not yet appended.
type openBatch struct {
	producer   Producer
	control    bool
	records    []byte
	count      int32
	start, end Checkpoint
	waiters    []*waiter
	linger     *time.Timer
}

func (b *openBatch) stopLinger() {
	if b.linger != nil {
		b.linger.Stop()
	}
}

// A waiter is a write whose response is not yet released.
type waiter struct {
	offset int64
	since  time.Time
	done   func(error)
}

// finish reports the outcome. Only the first call counts.
func (w *waiter) finish(err error) {
	if done := w.done; done != nil {
		w.done = nil
		done(err)
	}
}

// write runs op, replays and batches its records, and arranges for done to get
// the outcome.
func (h *shardHost[S, R]) write(name string, producer Producer, op func() (Write[R], error), done func(error)) {
	g, transactional := h.generation, producer != NoProducer()
	if transactional && !h.flushFirst() {
		done(kerr.NotCoordinator)
		return
	}
	start := g.timeline.Checkpoint()
	w, err := op()
	if err != nil {
		g.timeline.Revert(start)
		done(err)
		return
	}
	finish := func(err error) {
		if err != nil {
			h.rt.cfg.Logger.Debug("write failed", "operation", name, "partition", h.partition, "err", err)
		}
		if w.OnOutcome != nil {
			w.OnOutcome(err)
		}
		done(err)
	}
	together := max(len(w.Records), 1)
	if w.Splittable {
		together = 1
	}
	for records := range slices.Chunk(w.Records, together) {
		if err := h.add(producer, records, start); err != nil {
			finish(err)
			return
		}
		start = g.timeline.Checkpoint()
	}
	h.await(finish)
	if transactional {
		_ = h.flush() // the waiter gets the error
	}
}

func (h *shardHost[S, R]) writeMarker(marker Marker, future *Future[int64]) {
	if !h.flushFirst() {
		future.fail(kerr.NotCoordinator)
		return
	}
	start, end := h.timeline.Checkpoint(), h.written+1
	if err := h.shard.ReplayMarker(marker); err != nil {
		h.timeline.Revert(start)
		future.fail(err)
		return
	}
	h.batch = &openBatch{
		producer: marker.Producer, control: true, records: appendMarker(nil, marker), count: 1,
		start: start, end: h.timeline.Checkpoint(),
	}
	h.await(func(err error) { future.Complete(end, err) })
	_ = h.flush() // the waiter gets the error
}

// flushFirst clears the way for a batch that is not shared, and reports whether
// the shard still serves.
func (h *shardHost[S, R]) flushFirst() bool {
	_ = h.flush() // concerns only the writes that were in it
	return h.state == Active
}

// add puts records into one batch and replays them. If it fails, the timeline
// is back at start or earlier.
func (h *shardHost[S, R]) add(producer Producer, records []R, start Checkpoint) error {
	b := h.batch
	if b == nil {
		b = &openBatch{producer: producer, start: start}
	}
	encoded := b.records
	for i, record := range records {
		scratch := h.rt.cfg.Codec.AppendKey(h.worker.scratch[:0], record)
		keySize := len(scratch)
		scratch = h.rt.cfg.Codec.AppendValue(scratch, record)
		encoded = appendRecord(encoded, b.count+int32(i), scratch[:keySize], scratch[keySize:])
		h.worker.scratch = scratch
	}
	if headerSize+len(encoded) > h.rt.cfg.MaxBatchBytes {
		if b.count == 0 {
			h.timeline.Revert(start)
			return fmt.Errorf("%d bytes of records: %w", len(encoded), kerr.MessageTooLarge)
		}
		// These records were decided on the open batch, so they share its fate.
		if err := h.flush(); err != nil {
			return err
		}
		return h.add(producer, records, start)
	}
	if h.batch == nil {
		h.open(b)
	}
	for i, record := range records {
		if err := h.shard.Replay(Origin{h.written + int64(b.count) + int64(i), producer}, record); err != nil {
			h.abandon(err)
			return err
		}
	}
	b.records, b.count, b.end = encoded, b.count+int32(len(records)), h.timeline.Checkpoint()
	return nil
}

// open makes b the open batch and arranges its flush.
func (h *shardHost[S, R]) open(b *openBatch) {
	h.batch = b
	flush := func() {
		if h.batch == b {
			_ = h.flush() // the waiters get the error
		}
	}
	if linger := h.rt.cfg.Linger; linger > 0 {
		b.linger = time.AfterFunc(linger, h.later(h.worker.pushUrgent, flush))
	} else {
		h.post(h.generation, h.worker.push, flush)
	}
}

// await calls done once all that has been replayed so far is committed.
func (h *shardHost[S, R]) await(done func(error)) {
	if h.batch == nil && h.committed == h.written {
		done(nil)
		return
	}
	w := &waiter{offset: h.written, since: h.worker.now, done: done}
	if h.timeout == nil {
		h.timeout = time.AfterFunc(h.rt.cfg.WriteTimeout, h.later(h.worker.push, h.timeOut))
	}
	if h.batch != nil {
		h.batch.waiters = append(h.batch.waiters, w)
	} else {
		h.waiting = append(h.waiting, w)
	}
}

// timeOut fails the writes that have waited too long. One timer serves them all.
func (h *shardHost[S, R]) timeOut() {
	defer func() { h.waiting = slices.DeleteFunc(h.waiting, func(w *waiter) bool { return w.done == nil }) }()
	for _, w := range h.waiters() {
		if left := h.rt.cfg.WriteTimeout - h.worker.now.Sub(w.since); left > 0 {
			h.timeout.Reset(left)
			return
		}
		w.finish(kerr.RequestTimedOut)
	}
	h.timeout = nil
}

// waiters returns the writes that wait, oldest first.
func (g *generation[S, R]) waiters() []*waiter {
	if g.batch == nil {
		return g.waiting
	}
	return slices.Concat(g.waiting, g.batch.waiters)
}

// flush appends the open batch, if there is one.
func (h *shardHost[S, R]) flush() error {
	b := h.batch
	if b == nil {
		return nil
	}
	began := time.Now()
	end, err := h.rt.cfg.Writer.Append(h.partition, sealBatch(b.records, b.count, began, b.producer, b.control))
	h.rt.stats.flushed(time.Since(began))
	if err != nil {
		h.abandon(err)
		return err
	}
	if expected := h.written + int64(b.count); end != expected {
		h.rt.cfg.Logger.Error("shard is out of step with its log",
			"partition", h.partition, "expected", expected, "end", end)
		h.discard(Failed)
		h.reload()
		return kerr.NotCoordinator
	}
	b.stopLinger()
	h.batch = nil
	h.writtenAt(end, b.end)
	for _, w := range b.waiters {
		w.offset = end
	}
	h.waiting = append(h.waiting, b.waiters...)
	return nil
}

// abandon undoes the open batch and fails every write in it.
func (h *shardHost[S, R]) abandon(err error) {
	b := h.batch
	b.stopLinger()
	h.batch = nil
	h.timeline.Revert(b.start)
	for _, w := range b.waiters {
		w.finish(err)
	}
}

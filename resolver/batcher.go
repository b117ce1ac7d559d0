package resolver

import (
	"context"
	"maps"
	"slices"
	"sync"
)

// batcher shares look-ups. One batch is on the wire at a time. A caller whose
// keys are all in it waits for it; the others gather into the next one.
type batcher[K comparable, V any] struct {
	tasks *tasks
	fetch fetcher[K, V]

	mu             sync.Mutex
	inFlight, next *batch[K, V]
}

// fetcher looks up a batch. More keys may join until it calls seal for them.
type fetcher[K comparable, V any] func(ctx context.Context, seal func() []K) (map[K]V, error)

type batch[K comparable, V any] struct {
	keys    map[K]struct{}
	sealed  bool
	waiters int
	// ctx has the first caller's values, and ends when the last caller has left.
	ctx    context.Context
	cancel context.CancelFunc

	done   chan struct{}
	values map[K]V
	err    error
}

func newBatcher[K comparable, V any](t *tasks, fetch fetcher[K, V]) *batcher[K, V] {
	return &batcher[K, V]{tasks: t, fetch: fetch}
}

// get returns a map that covers keys, and is shared with other callers.
func (b *batcher[K, V]) get(ctx context.Context, keys []K) (map[K]V, error) {
	joined := b.join(ctx, keys)
	defer b.leave(joined)
	select {
	case <-joined.done:
		return joined.values, joined.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (b *batcher[K, V]) join(ctx context.Context, keys []K) *batch[K, V] {
	b.mu.Lock()
	defer b.mu.Unlock()
	joined := b.inFlight
	if joined == nil || joined.waiters == 0 || joined.sealed && !joined.covers(keys) {
		if b.next == nil {
			b.next = &batch[K, V]{keys: make(map[K]struct{}, len(keys)), done: make(chan struct{})}
			b.next.ctx, b.next.cancel = context.WithCancel(context.WithoutCancel(ctx))
		}
		joined = b.next
	}
	joined.waiters++
	for _, key := range keys {
		joined.keys[key] = struct{}{}
	}
	if b.inFlight == nil {
		b.launch()
	}
	return joined
}

func (f *batch[K, V]) covers(keys []K) bool {
	return !slices.ContainsFunc(keys, func(key K) bool {
		_, ok := f.keys[key]
		return !ok
	})
}

func (b *batcher[K, V]) leave(f *batch[K, V]) {
	b.mu.Lock()
	defer b.mu.Unlock()
	f.waiters--
	if f.waiters == 0 {
		f.cancel()
		if b.next == f {
			b.next = nil
		}
	}
}

// launch sends the next batch, if there is one. The lock is held.
func (b *batcher[K, V]) launch() {
	f := b.next
	b.inFlight, b.next = f, nil
	if f == nil {
		return
	}
	b.tasks.start(func() {
		f.values, f.err = b.fetch(f.ctx, func() []K {
			b.mu.Lock()
			defer b.mu.Unlock()
			f.sealed = true
			return slices.AppendSeq(make([]K, 0, len(f.keys)), maps.Keys(f.keys))
		})
		b.mu.Lock()
		defer b.mu.Unlock()
		close(f.done)
		b.launch()
	})
}

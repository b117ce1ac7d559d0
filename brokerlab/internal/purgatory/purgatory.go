// Package purgatory parks operations that cannot finish yet, such as a produce
// that waits for followers, so that they hold no handler.
//
// An operation watches some keys. Whoever changes what a key stands for calls
// Check, and the operation completes on that goroutine, or on a timer's.
package purgatory

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Purgatory holds delayed operations. The zero value is ready for use.
type Purgatory[K comparable] struct {
	parked atomic.Int64

	mu       sync.Mutex
	watchers map[K][]*operation[K]
	watches  int
	closed   bool
}

type operation[K comparable] struct {
	keys     []K
	ready    func() bool
	complete func()

	mu    sync.Mutex
	done  bool
	timer *time.Timer
}

// Park calls complete exactly once: as soon as ready reports true, or at the
// timeout. Calls of ready and complete never overlap. ready must not call back
// into the purgatory. keys must not be empty.
func (p *Purgatory[K]) Park(keys []K, timeout time.Duration, ready func() bool, complete func()) {
	if ready() {
		complete()
		return
	}
	op := &operation[K]{keys: keys, ready: ready, complete: complete}
	op.mu.Lock()
	watching := p.watch(op)
	if watching {
		op.timer = time.AfterFunc(timeout, func() { p.try(op, true) })
	}
	op.mu.Unlock()
	if watching {
		p.try(op, false) // the event may have come before the watch
	}
}

// Check completes the operations that watch key and are ready. The caller must
// hold no lock that they take.
func (p *Purgatory[K]) Check(key K) {
	if p.parked.Load() == 0 {
		return
	}
	var few [8]*operation[K]
	p.mu.Lock()
	ops := append(few[:0], p.watchers[key]...)
	p.mu.Unlock()
	for _, op := range ops {
		p.try(op, false)
	}
}

// Size returns the number of waiting operations and of their watches.
func (p *Purgatory[K]) Size() (operations, watches int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return int(p.parked.Load()), p.watches
}

// Close abandons every operation, now and later, without completing it.
func (p *Purgatory[K]) Close() {
	p.mu.Lock()
	watchers := p.watchers
	p.watchers, p.watches, p.closed = nil, 0, true
	p.parked.Store(0)
	p.mu.Unlock()
	for _, ops := range watchers {
		for _, op := range ops {
			op.mu.Lock()
			op.done = true
			op.timer.Stop()
			op.mu.Unlock()
		}
	}
}

func (p *Purgatory[K]) try(op *operation[K], expired bool) {
	op.mu.Lock()
	won := !op.done && (op.ready() || expired)
	if won {
		op.done = true
		op.timer.Stop()
	}
	op.mu.Unlock()
	if won {
		p.unwatch(op)
		op.complete()
	}
}

func (p *Purgatory[K]) watch(op *operation[K]) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return false
	}
	if p.watchers == nil {
		p.watchers = map[K][]*operation[K]{}
	}
	for _, key := range op.keys {
		p.watchers[key] = append(p.watchers[key], op)
	}
	p.watches += len(op.keys)
	p.parked.Add(1)
	return true
}

func (p *Purgatory[K]) unwatch(op *operation[K]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return
	}
	for _, key := range op.keys {
		rest := slices.DeleteFunc(p.watchers[key], func(o *operation[K]) bool { return o == op })
		if len(rest) == 0 {
			delete(p.watchers, key)
		} else {
			p.watchers[key] = rest
		}
	}
	p.watches -= len(op.keys)
	p.parked.Add(-1)
}

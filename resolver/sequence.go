package resolver

import (
	"context"
	"sync"
	"sync/atomic"
)

// Sequence orders concurrent quick reads for one broker, without making one wait
// for the reply to another. They share a connection, whose requests the broker
// serves in turn. The zero value is ready for use.
type Sequence struct {
	last    <-chan struct{}
	retried atomic.Bool
}

// turn is one call's place in a Sequence. A nil turn waits for nothing.
type turn struct {
	sequence *Sequence
	after    <-chan struct{} // nil for the first
	left     chan struct{}
	once     sync.Once
}

// Next gives the option for one call, whose request leaves after those of the
// options given before. Each option must be used. Next is not safe for
// concurrent use.
func (s *Sequence) Next() Option {
	t := &turn{sequence: s, after: s.last, left: make(chan struct{})}
	s.last = t.left
	return func(o *options) { o.turn = t }
}

// Intact reports, once the calls have ended, whether their replies came of
// requests in that order. A retry breaks it.
func (s *Sequence) Intact() bool { return !s.retried.Load() }

func (t *turn) wait(ctx context.Context) {
	if t != nil && t.after != nil {
		select {
		case <-t.after:
		case <-ctx.Done():
		}
	}
}

// pass lets the next call go.
func (t *turn) pass() {
	if t != nil {
		t.once.Do(func() { close(t.left) })
	}
}

// forfeit gives up the place, so that a retry holds up no other call.
func (t *turn) forfeit() {
	if t != nil {
		t.sequence.retried.Store(true)
		t.pass()
	}
}

package resolver

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/kroute/kroute/resolver/internal/transport"
)

// Sequence orders concurrent quick reads for one broker, without making one wait
// for the reply to another. They share a connection, whose requests the broker
// serves in order. The zero value is ready for use.
type Sequence struct {
	last   <-chan struct{}
	broken atomic.Bool
	// connection is the one that brought the first reply.
	connection atomic.Uint64
}

// Next gives the option for one call, whose request leaves after those of the
// options given before. Each option must be used. Next is not safe for
// concurrent use.
func (s *Sequence) Next() Option {
	p := &place{sequence: s, after: s.last, left: make(chan struct{})}
	s.last = p.left
	return func(o *options) { o.place = p }
}

// Intact reports, once the calls have ended, whether the broker served their
// requests in that order. A retry or a change of connection breaks it.
func (s *Sequence) Intact() bool { return !s.broken.Load() }

// place is one call's place in a Sequence. It is nil for a call outside any.
type place struct {
	sequence *Sequence
	after    <-chan struct{} // nil for the first
	left     chan struct{}
	once     sync.Once
}

// wait returns when the request before this one has left.
func (p *place) wait(ctx context.Context) {
	if p != nil && p.after != nil {
		select {
		case <-p.after:
		case <-ctx.Done():
		}
	}
}

func (p *place) letNextGo() {
	if p != nil {
		p.once.Do(func() { close(p.left) })
	}
}

// note breaks the sequence if an exchange may have overtaken another.
func (p *place) note(out transport.Outcome) {
	if p == nil || out.Err != nil {
		return
	}
	p.sequence.connection.CompareAndSwap(0, out.Connection)
	if out.Reordered || p.sequence.connection.Load() != out.Connection {
		p.giveUp()
	}
}

// giveUp breaks the sequence, so that a retry holds up no other call.
func (p *place) giveUp() {
	if p != nil {
		p.sequence.broken.Store(true)
		p.letNextGo()
	}
}

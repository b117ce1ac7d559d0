package transport

import (
	"context"
	"sync"
	"time"
)

const (
	// DeadAfter is how long a connection that used to work may stay silent.
	// A NAT or firewall that forgets a connection tells neither end.
	DeadAfter = 2 * time.Second
	// deadAfterPinged leaves time for a new connection within the 2 seconds after which a
	// read-back or a health check calls a broker silent.
	deadAfterPinged = DeadAfter / 2
	// A quick read goes without a ping if its connection was heard from within
	// recently. Its silence then proves less, and is borne for longer.
	recently          = time.Second
	deadAfterUnpinged = 2 * DeadAfter
)

// standby repeats an exchange on a new connection if a used one stays silent.
//
// A ping ahead of the request mostly tells a slow broker from a dead socket. As it
// cannot always, the first copy keeps waiting, and the first reply wins. The second
// copy leaves only if, after a whole new handshake, still no byte has come on the
// old connection. A request that cannot be repeated leaves on only one of the two.
type standby struct {
	used    *conn
	message Message
	start   time.Time
	// received is the count of the used connection's bytes at the start.
	received int64

	mu            sync.Mutex
	first, second copyState
}

type copyState uint8

const (
	waiting copyState = iota
	left
	barred
)

// exchangeWithStandby is exchange for a connection that has been used before.
func (c *conn) exchangeWithStandby(ctx context.Context, m Message) Outcome {
	s := &standby{used: c, message: m, start: time.Now(), received: c.received.Load()}
	both, cancelBoth := context.WithCancel(ctx)
	defer cancelBoth()
	seconds := make(chan Outcome, 1)
	pinged := m.lane() == soloLane || time.Since(c.lastHeard()) > recently
	patience := deadAfterUnpinged
	if pinged {
		patience = deadAfterPinged
	}
	timer := time.AfterFunc(patience, func() {
		out, decisive := s.trySecond(both)
		if decisive {
			cancelBoth()
		}
		seconds <- out
	})

	if pinged && !c.awaitsPing(&m) {
		c.pingAhead(both)
	}
	m.Admit = func() bool { return s.admit(&s.first, true) }
	first := c.exchange(both, m)
	if timer.Stop() {
		return first
	}
	secondLeft := !s.bar(&s.second)
	overruled := both.Err() != nil && ctx.Err() == nil
	if first.Err == nil || !secondLeft {
		cancelBoth()
	}
	second := <-seconds
	out := first
	if first.Err != nil && (secondLeft || overruled) {
		out = second
	}
	out.Sent = first.Sent || second.Sent
	out.Repeated = first.Sent && second.Sent
	out.Reordered = first.Reordered || second.Sent
	return out
}

// trySecond reports, beside the outcome, whether the first copy is no longer
// worth waiting for.
func (s *standby) trySecond(ctx context.Context) (out Outcome, decisive bool) {
	if !s.silent() {
		return Outcome{Err: ErrWithheld}, false
	}
	pool, addr := s.used.pool, s.used.addr
	pool.retireIf(func(c *conn) bool {
		return c == s.used || c.addr == addr && c.users == 0 && !c.lastHeard().After(s.start)
	})
	fresh, err := pool.acquire(addr, &s.message)
	if err != nil {
		return Outcome{Err: err}, false
	}
	m := s.message
	// The kernel of a hung broker still accepts connections, so the new one shows no progress yet.
	m.Progress = nil
	m.Admit = func() bool {
		admitted := s.admit(&s.second, s.silent())
		if admitted {
			s.message.Progress.follow(fresh)
		}
		return admitted
	}
	out = fresh.exchange(ctx, m)
	if out.Err != nil {
		return out, (out.Sent || s.silent()) && s.bar(&s.first)
	}
	if s.silent() {
		pool.RetireQuiet(s.start)
	}
	return out, true
}

func (s *standby) silent() bool { return s.used.received.Load() == s.received }

// admit decides whether one of the two copies leaves.
func (s *standby) admit(state *copyState, wanted bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	wouldRepeat := s.second == left || s.first == left && !s.message.Spec.Repeatable()
	if !wanted || *state == barred || wouldRepeat || s.message.Admit != nil && !s.message.Admit() {
		return false
	}
	*state = left
	return true
}

// bar keeps a copy from leaving, and reports whether that was still possible.
func (s *standby) bar(state *copyState) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if *state == waiting {
		*state = barred
	}
	return *state == barred
}

// pingAhead sends a ping, and returns as soon as it has left.
func (c *conn) pingAhead(ctx context.Context) {
	gone := make(chan struct{})
	m := ping()
	m.OnLeave = sync.OnceFunc(func() { close(gone) })
	c.mu.Lock()
	c.inBackground(func() {
		defer m.OnLeave()
		c.roundTrip(context.Background(), m) // The request behind it meets the same failure.
	})
	c.mu.Unlock()
	select {
	case <-gone:
	case <-ctx.Done():
	}
}

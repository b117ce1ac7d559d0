package transport

import (
	"context"
	"errors"
)

// handshake is the opening of a connection: the dial, TLS, the versions and the login.
//
// It is made once for all who wait for it, so a wrong password is tried once. It belongs
// to none of them, so a seed that loses a race still ends up with a connection to use.
type handshake struct {
	cancel context.CancelFunc
	// done is closed when err is set.
	done chan struct{}
	err  error
}

// startHandshake begins the handshake, unless it has begun. The dialer sees the values of ctx.
func (c *conn) startHandshake(ctx context.Context) *handshake {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.handshake != nil {
		return c.handshake
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	h := &handshake{cancel: cancel, done: make(chan struct{})}
	c.handshake = h
	c.inBackground(func() {
		defer close(h.done)
		defer cancel()
		m := ping()
		m.Admit = func() bool { return false } // kgo opens a socket only for a request.
		err := c.roundTrip(ctx, m).Err
		// A server need not list ApiVersions among its APIs.
		if _, unlisted := errors.AsType[*VersionError](err); !unlisted && !errors.Is(err, ErrWithheld) {
			h.err = err
		}
		c.pool.endHandshake(c, h.err)
	})
	return h
}

// awaitHandshake returns nil once the connection can carry requests.
func (c *conn) awaitHandshake(ctx context.Context) error {
	if c.ready() {
		return nil
	}
	h := c.startHandshake(ctx)
	select {
	case <-h.done:
		return h.err
	case <-ctx.Done():
		return c.failure(c.currentStep(), ctx.Err())
	}
}

// Open begins a connection to an address that has none. Failures show when it is used.
func (p *Pool) Open(addr string) {
	e := p.endpoint(addr)
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.closed && len(e.conns) == 0 {
		p.openAhead(e, addr, lookupLane) // Any other lane can take it from there.
	}
}

// openAhead begins a connection that nobody waits for yet. The lock is held.
func (p *Pool) openAhead(e *endpoint, addr string, l lane) {
	if c, err := p.add(e, addr, l); err == nil {
		c.startHandshake(context.Background())
		p.restartIdleTimer(c)
	}
}

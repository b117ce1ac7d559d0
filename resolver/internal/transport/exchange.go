package transport

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Exchange sends a message to an address, and reads its reply. The error is a
// [*Failure], [*VersionError] or [*WrongClusterError], or one of this package's
// sentinels.
func (p *Pool) Exchange(ctx context.Context, addr string, m Message) Outcome {
	if m.lane() == soloLane {
		tokens := p.endpoint(addr).solo
		select {
		case tokens <- struct{}{}:
			defer func() { <-tokens }()
		case <-ctx.Done():
			return Outcome{Err: &Failure{Step: StepRequest, Err: ctx.Err()}}
		}
	}
	var before Outcome
	for {
		c, err := p.acquire(addr, m.lane())
		if err != nil {
			return Outcome{Err: err, Sent: before.Sent}
		}
		var out Outcome
		if c.ready() && !m.Lookup { // The caller of a look-up asks another broker by itself.
			out = c.exchangeWithStandby(ctx, m)
		} else {
			out = c.exchange(ctx, m)
		}
		out.Reordered = out.Reordered || before.Reordered
		out.Repeated = out.Repeated || before.Repeated || out.Sent && before.Sent
		out.Sent = out.Sent || before.Sent
		before = out
		// A socket that was closed while it lay unused is no failure of the broker.
		if !errors.Is(out.Err, errSocketClosed) {
			return out
		}
	}
}

// exchange sends a message with the checks that it needs, and releases the connection.
func (c *conn) exchange(ctx context.Context, m Message) (out Outcome) {
	if m.Progress != nil {
		m.Progress.conn.Store(c)
	}
	if m.Spec.Repeatable() && !m.Spec.Route.Mutates {
		out = c.read(ctx, m)
	} else if out.Err = c.prepareWrite(ctx, &m); out.Err == nil {
		out = c.roundTrip(ctx, m)
	}
	out.Connection = c.id
	c.pool.release(c, out.Err)
	return out
}

// read follows right behind the connection's check, which so costs no round
// trip. The reply counts only if the check passes.
func (c *conn) read(ctx context.Context, m Message) Outcome {
	if m.Expect.Cluster == "" {
		return c.roundTrip(ctx, m)
	}
	if !c.ready() {
		if err := c.handshake(ctx); err != nil {
			return Outcome{Err: err}
		}
	}
	if started := c.startCheck(&m); started != nil {
		select {
		case <-started.left:
		case <-ctx.Done():
		}
	}
	out := c.roundTrip(ctx, m)
	if out.Err != nil {
		return out
	}
	if out.Err = c.awaitCheck(ctx, &m); out.Err != nil {
		out.Response = nil
		out.Reordered = true // It is sent again if the check found the socket closed.
	}
	return out
}

// prepareWrite spends a round trip to keep a write from going astray. A new
// connection must lead to the right place. A used one must still live, or a write
// that cannot be repeated would end as "outcome unknown" for nothing.
func (c *conn) prepareWrite(ctx context.Context, m *Message) error {
	var err error
	switch {
	case !c.ready():
		err = c.handshake(ctx)
	case c.cfg.CheckEachWrite:
		err = c.checkCluster(c.asker(ctx, nil), m.Expect.Cluster)
	case !m.Spec.Repeatable():
		err = c.roundTrip(ctx, ping()).Err
	}
	if err != nil {
		return err
	}
	return c.awaitCheck(ctx, m)
}

// handshake opens the socket, and sends no request on it.
func (c *conn) handshake(ctx context.Context) error {
	m := ping()
	m.Admit = func() bool { return false }
	if err := c.roundTrip(ctx, m).Err; !errors.Is(err, ErrWithheld) {
		return err
	}
	return nil
}

// Open readies an address's connection for reads. Failures show when it is used.
func (p *Pool) Open(ctx context.Context, addr string) {
	if c, err := p.acquire(addr, readLane); err == nil {
		p.release(c, c.handshake(ctx))
	}
}

// ping is the cheapest message that every server answers.
func ping() Message {
	m := NewMessage(kmsg.NewPtrApiVersionsRequest())
	m.Decode = func(kmsg.Response, []byte) error { return nil } // That a reply comes is all that counts.
	return m
}

package transport

import (
	"context"
	"errors"
	"time"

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
		c, err := p.acquire(addr, &m)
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
	m.Progress.follow(c)
	if m.Spec.Repeatable() && !m.Spec.Route.Mutates {
		out = c.read(ctx, m)
	} else if out.Err = c.prepareWrite(ctx, &m); out.Err == nil {
		out = c.roundTrip(ctx, m)
	}
	out.Connection = c.id
	// A caller who leaves a lively connection does it no harm if the request has not
	// left, or is a quick read that will be answered in a moment.
	calledOff := errors.Is(out.Err, context.Canceled) && c.lively() && (!out.Sent || m.lane() == readLane)
	c.pool.release(c, out.Err, calledOff)
	return out
}

// read follows right behind the connection's check, which so costs no round
// trip. The reply counts only if the check passes. A read that could leave a
// trace on another cluster than a pinned one waits for the check.
func (c *conn) read(ctx context.Context, m Message) Outcome {
	if err := c.awaitHandshake(ctx); err != nil {
		return Outcome{Err: err}
	}
	if m.Spec.MayCreate && c.cfg.Pinned {
		if err := c.awaitCheck(ctx, &m); err != nil {
			return Outcome{Err: err}
		}
	} else if started := c.startCheck(&m); started != nil {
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
	isNew := !c.ready()
	err := c.awaitHandshake(ctx)
	if err != nil {
		return err
	}
	c.startCheck(m) // It shares the round trip below.
	switch {
	case isNew:
	case c.cfg.Pinned:
		err = c.checkCluster(c.asker(ctx, nil), m.Expect.Cluster)
	case c.awaitsPing(m):
		err = c.roundTrip(ctx, ping()).Err
	}
	if err != nil {
		return err
	}
	c.wrote.Store(true)
	return c.awaitCheck(ctx, m)
}

// awaitsPing reports whether a message may leave on a used connection only once a ping
// is answered. The first write in a connection's present lane needs a sign of life that is
// as fresh as a handshake: a write that has not left can go elsewhere if the broker hangs.
func (c *conn) awaitsPing(m *Message) bool {
	const justNow = 100 * time.Millisecond
	return !m.Spec.Repeatable() || m.Spec.Route.Mutates && !c.wrote.Load() && time.Since(c.lastHeard()) > justNow
}

// ping is the cheapest message that every server answers.
func ping() Message {
	m := NewMessage(kmsg.NewPtrApiVersionsRequest())
	m.Decode = func(kmsg.Response, []byte) error { return nil } // That a reply comes is all that counts.
	return m
}

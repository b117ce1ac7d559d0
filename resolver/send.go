package resolver

import (
	"context"
	"time"

	"github.com/kroute/kroute/resolver/internal/apis"
	"github.com/kroute/kroute/resolver/internal/transport"
	"github.com/kroute/kroute/routing"
)

// send tries items on one broker, keeps what finished, and requeues the rest.
func (c *call) send(ctx context.Context, p pending, to target) {
	if c.explain {
		c.addLeg(to, p.items)
		return
	}
	if p.since.IsZero() {
		p.since = time.Now()
	}
	if batches := c.spec.Batches(p.items); batches != nil {
		for _, batch := range batches {
			c.running.Go(func() { c.send(ctx, p.only(batch), to) })
		}
		return
	}
	if c.versions.Max < c.spec.BatchFrom && len(p.items) > 1 {
		c.sendSingly(ctx, p, to)
		return
	}
	m := c.message(p)
	var names topicNames
	if c.spec.TopicIDsFrom > 0 && c.versions.Min >= c.spec.TopicIDsFrom {
		if m.Request, names = c.withTopicIDs(ctx, p, m.Request); m.Request == nil {
			return
		}
	}
	attempt := Attempt{Key: c.key, Reason: string(to.role), Retry: p.retries}
	if c.r.cfg.OnAttempt != nil || c.r.cfg.Logger != nil {
		attempt.Items = apis.Pick(c.items, p.items)
	}
	var out outcome
	if to.Addr == "" {
		out = c.r.race(ctx, m, attempt)
	} else {
		m.Expect.Broker = c.expectedBroker(to)
		m.OnLeave = c.opts.place.letNextGo
		m.OpenSpare = to.role == advertisedController && c.spec.Slow && c.r.preconnection.large.Load()
		wait := c.r.waits.begin(Wait{Broker: to.Broker, Key: c.key, Since: p.since, Err: p.err})
		out = c.watchedExchange(ctx, p, to, m)
		c.r.waits.end(wait)
	}
	c.opts.place.note(out.Outcome)
	if out.Repeated && c.spec.Route.Mutates {
		p.maybeApplied = true
	}

	answered := false
	switch {
	case out.Err == nil:
		names.fillIn(out.Response)
		answered = c.splitReply(ctx, p, m.Request, out, attempt)
	case brokerTooOld(out.Err) && c.spec.BatchFrom > 0 && len(p.items) > 1:
		c.sendSingly(ctx, p, to)
	default:
		if out.from.Addr != "" { // A race that nobody won has reported each of its attempts.
			c.r.report(ctx, attempt, out)
		}
		c.afterFailedExchange(ctx, p, out)
	}
	if to.role == advertisedController {
		c.r.cache.noteForwarder(to.Broker, answered)
	}
}

func (c *call) sendSingly(ctx context.Context, p pending, to target) {
	for i := range p.items {
		c.running.Go(func() { c.send(ctx, p.only(p.items[i:i+1]), to) })
	}
}

func (c *call) message(p pending) transport.Message {
	versions := c.versions
	if len(p.items) > 1 {
		versions.Min = max(versions.Min, c.spec.BatchFrom)
	}
	return transport.Message{Request: c.spec.Build(p.items), Spec: c.spec, Versions: versions, Decode: c.opts.decode}
}

// expectedBroker gives the broker that a target's address must lead to, or nil
// if another would do no harm.
func (c *call) expectedBroker(to target) *transport.ExpectedBroker {
	// With KRaft every broker forwards to the controller, and with ZooKeeper the others refuse.
	if to.role == anyBroker || to.role == advertisedController || c.opts.addr != "" {
		return nil
	}
	expected := &transport.ExpectedBroker{ID: to.ID}
	if c.spec.Local {
		for _, b := range c.r.Snapshot().brokers {
			if b.ID != to.ID {
				expected.Others = append(expected.Others, b.Addr)
			}
		}
	}
	return expected
}

func (c *call) afterFailedExchange(ctx context.Context, p pending, out outcome) {
	// A try that the end of the call cut short says less than the one before it,
	// unless it has shown that another broker is silent.
	cutShort := ctx.Err() != nil && (p.broker == out.from || out.elapsed < stallCheck)
	if !cutShort || p.err == nil {
		p.err, p.broker = out.Err, out.from
	}
	if out.Sent && c.spec.Route.Mutates {
		p.maybeApplied = true
	}
	switch {
	case ctx.Err() != nil:
		c.expire(ctx, p)
	case out.Sent && !c.spec.Route.ResendSafe, c.hopeless(p, out.Err):
		c.fail(p, out.Err)
	default:
		c.lastFailed.Store(new(out.from))
		c.retry(ctx, p, delayFor(routing.RefreshMetadata, p.retries, 0))
	}
}

package resolver

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver/internal/transport"
	"github.com/kroute/kroute/routing"
)

const (
	minBackoff = 10 * time.Millisecond
	maxBackoff = 500 * time.Millisecond
	// patience bounds the wait for what is more often an outage than an
	// election: a partition with no leader, or a broker that is not listed.
	patience = time.Second
	// hangUps is how often a broker may hang up on a client that it has never
	// served, before the settings get the blame.
	hangUps = 3
)

// pending is some items of a call that share a history.
type pending struct {
	items   []int // ascending indexes into the call's items
	locator locator

	since   time.Time // when they were first sent
	retries int
	broker  Broker // where they last went
	err     error  // how that ended
	// giveUp is when to stop waiting for an outage to end, if one has been seen.
	giveUp time.Time
	// maybeApplied is set if an earlier try at this write may have taken effect.
	maybeApplied bool
}

func (p pending) only(items []int) pending {
	p.items = items
	return p
}

// dispatch is the top of the loop. It locates the items and sends each broker
// its share. Items with a cached route do not wait for the look-up of the rest.
func (c *call) dispatch(ctx context.Context, p pending) {
	hits, misses := c.cached(p)
	if len(misses) == 0 && len(hits.targets) == 1 {
		c.send(ctx, p, hits.targets[0])
		return
	}
	c.sendEach(ctx, p, hits)
	if len(misses) == 0 {
		return
	}

	p = p.only(misses)
	hits, left, err := c.lookUp(ctx, p)
	if err != nil {
		c.redispatch(ctx, p, err)
		return
	}
	c.sendEach(ctx, p, hits)
	for _, u := range left {
		p := p.only(u.items)
		if u.broker != NoBroker {
			p.broker = Broker{ID: u.broker}
		}
		p.err = u.err
		if worthWaiting(u.err) {
			c.retry(ctx, p, backoff(p.retries))
		} else {
			c.fail(p, u.err)
		}
	}
}

func (c *call) sendEach(ctx context.Context, p pending, hits routes) {
	for i, to := range hits.targets {
		c.running.Go(func() { c.send(ctx, p.only(hits.items[i]), to) })
	}
}

// worthWaiting reports whether an item that a look-up could not place may be
// placed by a later one.
func worthWaiting(err error) bool {
	return isAny(err,
		errNotYetKnown, errNoController, errNotLive, kerr.LeaderNotAvailable, kerr.ListenerNotFound,
		kerr.CoordinatorNotAvailable, kerr.CoordinatorLoadInProgress, kerr.NotCoordinator, kerr.RequestTimedOut)
}

// outage reports whether err is one that is waited out only briefly.
func outage(err error) bool {
	return isAny(err,
		errNotLive, kerr.LeaderNotAvailable, kerr.ListenerNotFound, kerr.KafkaStorageError,
		transport.ErrWrongBroker, transport.ErrUnsureBroker,
		// These stem from what the caller put in the request.
		kerr.FencedLeaderEpoch, kerr.InconsistentTopicID, kerr.FetchSessionTopicIDError)
}

// redispatch sends items round the loop again after a look-up has failed, unless
// that is pointless.
func (c *call) redispatch(ctx context.Context, p pending, err error) {
	if p, again := c.afterFailedLookup(ctx, p, err); again {
		c.running.Go(func() { c.dispatch(ctx, p) })
	}
}

// afterFailedLookup fails the items, or waits and says to try them again.
func (c *call) afterFailedLookup(ctx context.Context, p pending, err error) (pending, bool) {
	switch {
	case ctx.Err() != nil:
		if p.err == nil {
			p.err = c.r.silence(ctx.Err())
		}
		c.expire(ctx, p)
		return p, false
	case c.hopeless(p, err):
		c.fail(p, err)
		return p, false
	}
	p.err = err
	return c.pause(ctx, p, backoff(p.retries))
}

// hopeless reports whether an exchange failed in a way that no retry would mend.
func (c *call) hopeless(p pending, err error) bool {
	outlook := outlookOf(err)
	if outlook == transport.Doubtful {
		return p.retries+1 >= hangUps && !c.r.reached.Load()
	}
	return outlook == transport.Permanent
}

// retry sends items round the loop again, after a delay.
func (c *call) retry(ctx context.Context, p pending, delay time.Duration) {
	if !outage(p.err) {
		p.giveUp = time.Time{}
	} else if p.giveUp.IsZero() {
		p.giveUp = time.Now().Add(patience)
	}
	if c.opts.addr != "" || !p.giveUp.IsZero() && time.Now().Add(delay).After(p.giveUp) {
		c.fail(p, p.err)
		return
	}
	c.running.Go(func() {
		if p, again := c.pause(ctx, p, delay); again {
			c.dispatch(ctx, p)
		}
	})
}

// pause waits before a retry, and fails the items if the call ends first.
func (c *call) pause(ctx context.Context, p pending, delay time.Duration) (pending, bool) {
	c.opts.place.giveUp()
	if p.broker.Addr != "" && !p.since.IsZero() {
		defer c.r.waits.end(c.r.waits.begin(Wait{Broker: p.broker, Key: c.key, Since: p.since, Err: p.err}))
	}
	if !sleep(ctx, delay) {
		c.expire(ctx, p)
		return p, false
	}
	p.retries++
	if p.retries > 1 {
		c.r.preferNext()
	}
	return p, true
}

// sleep waits for a delay, and reports whether ctx has outlasted it.
func sleep(ctx context.Context, delay time.Duration) bool {
	if delay > 0 {
		timer := time.NewTimer(delay)
		defer timer.Stop()
		select {
		case <-timer.C:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// expire fails items whose call has ended, with the last thing that went wrong.
func (c *call) expire(ctx context.Context, p pending) {
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, errDeparted):
	case errors.Is(cause, ErrClosed):
		c.fail(p, ErrClosed)
	case errors.Is(ctx.Err(), context.Canceled) && (p.err == nil || onlySilence(p.err)):
		// The caller has stopped waiting, which says nothing about any broker.
		c.fail(p, errInterrupted)
	default:
		c.fail(p, expired{last: cmp.Or(p.err, ctx.Err()), end: ctx.Err()})
	}
}

var errInterrupted = Refusef(context.Canceled, "interrupted before the answer came")

// expired reads as the last error, and also matches the context's.
type expired struct{ last, end error }

func (e expired) Error() string   { return e.last.Error() }
func (e expired) Unwrap() []error { return []error{e.last, e.end} }

// backoff gives the jittered delay after a number of retries.
func backoff(retries int) time.Duration {
	limit := min(minBackoff<<min(retries, 10), maxBackoff)
	return limit/2 + rand.N(limit/2)
}

// delayFor gives the delay before items act on a code. The first search for a
// new owner starts at once.
func delayFor(action routing.Action, retries int, throttle time.Duration) time.Duration {
	switch {
	case action == routing.Backoff, action == routing.Throttle:
		return max(backoff(retries), throttle)
	case retries == 0:
		return 0
	default:
		return backoff(retries - 1)
	}
}

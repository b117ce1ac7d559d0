package resolver

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/routing"
)

// stallCheck is how long a broker may be silent before the cluster is asked
// whether it still owns the items.
const stallCheck = time.Second

var errRerouted = fmt.Errorf("%w: it gave no answer, and the cluster has moved on without it", ErrUnreachable)

// send tries items on one broker, keeps what finished, and requeues the rest.
func (c *call) send(ctx context.Context, p pending, to target) {
	items := pick(c.shape.items, p.items)
	if c.explain {
		c.record(Leg{Broker: to.Broker, Items: items, Reason: c.reason(to.role)})
		return
	}
	req := c.shape.build(p.items)
	versions := versionsOf(req)
	versions.atLeast(c.opts.versions.min)
	versions.atMost(c.opts.versions.max)
	attempt := Attempt{Key: c.key, Items: items, Reason: c.reason(to.role), Retry: p.retries}

	var out outcome
	if to.Addr == "" {
		out = c.r.race(ctx, req, versions, attempt)
	} else {
		watched, stop := c.watch(ctx, p, to)
		out = c.r.exchange(watched, to.Broker, message{req: req, versions: versions, lane: laneOf(req), decode: c.opts.decode, turn: c.opts.turn})
		if out.err != nil && errors.Is(context.Cause(watched), errRerouted) {
			out.err = errRerouted
			c.r.cache.evictBroker(to.Broker)
		}
		stop()
	}

	switch {
	case out.err == nil:
		c.settle(ctx, p, req, out, attempt)
	case errors.Is(out.err, errVersionTooLow) && c.key == kmsg.OffsetFetch && len(p.items) > 1:
		// Before Kafka 3.0 a request holds one group.
		for i := range p.items {
			c.running.Go(func() { c.send(ctx, p.only(p.items[i:i+1]), to) })
		}
	default:
		if out.from.Addr != "" {
			c.r.report(ctx, out.describe(attempt))
		}
		c.afterFailedExchange(ctx, p, out)
	}
}

func (c *call) afterFailedExchange(ctx context.Context, p pending, out outcome) {
	// A try that the deadline cut short says less than the one before it.
	if ctx.Err() == nil || p.err == nil || p.broker != out.from {
		p.err = out.err
	}
	p.broker = out.from
	p.maybeApplied = p.maybeApplied || out.sent && c.route.Mutates
	switch {
	case ctx.Err() != nil:
		c.expire(ctx, p)
	case out.sent && !c.route.ResendSafe, c.hopeless(p, out.err):
		c.fail(p, out.err)
	default:
		c.retry(ctx, p, delayFor(routing.RefreshMetadata, p.retries, 0))
	}
}

// watch returns a context that ends with errRerouted if the broker stays silent
// and the cluster has replaced it. A broker that is merely slow keeps its items.
func (c *call) watch(ctx context.Context, p pending, to target) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	if c.opts.addr != "" {
		return ctx, func() { cancel(nil) }
	}
	// A controller's id changes at random on KRaft, and a write that cannot be
	// repeated is worth waiting for while its broker lives.
	if to.role == anyBroker || to.role == controller || !c.route.ResendSafe {
		p.owner, to.role = to.ID, named
	}
	timer := time.AfterFunc(stallCheck, func() {
		for ctx.Err() == nil {
			hits, lost, _ := c.lookUp(ctx, p) // a failed look-up finds no change
			if slices.ContainsFunc(hits.targets, func(now target) bool { return now != to }) ||
				slices.ContainsFunc(lost, func(u unlocated) bool { return outage(u.err) }) {
				cancel(errRerouted)
			}
			select {
			case <-time.After(stallCheck):
			case <-ctx.Done():
			}
		}
	})
	return ctx, func() {
		timer.Stop()
		cancel(nil)
	}
}

// unanswered marks an item that a reply has not mentioned.
const unanswered = int32(1) << 16

// settle divides a reply's items into finished, failed and retried.
func (c *call) settle(ctx context.Context, p pending, sent kmsg.Request, out outcome, attempt Attempt) {
	p.broker = out.from
	top := topCode(out.resp)
	codes := make(map[Item]int32, len(p.items))
	for _, item := range attempt.Items {
		codes[item] = unanswered
	}
	c.shape.sift(sent, out.resp, func(item Item, code int16) bool {
		before, asked := codes[item]
		if asked && (before == unanswered || c.action(int16(before)) == routing.Final) {
			codes[item] = int32(code)
		}
		return asked && c.action(code) == routing.Final
	})

	// A code at the top speaks for every item, unless the shape has moved it
	// into the item. It can stay in the reply only if no other will be merged in.
	alone := c.route.Spread == routing.One || c.pinned()
	excused := c.shape.sparse || alone && top != 0
	if c.action(top) == routing.Final && (alone || c.key == kmsg.OffsetFetch) {
		top = 0
	}
	unfinished, finished := map[int32][]int{}, 0
	for n, item := range attempt.Items {
		code := codes[item]
		switch {
		case top != 0:
			code = int32(top)
		case code == unanswered && excused, code != unanswered && c.action(int16(code)) == routing.Final:
			finished++
			continue
		}
		unfinished[code] = append(unfinished[code], p.items[n])
	}
	if finished > 0 && !c.pinned() && c.shape.behind != nil && c.shape.behind(out.resp) {
		out.err, p.err = errNotYetKnown, errNotYetKnown
		c.r.report(ctx, out.describe(attempt))
		c.retry(ctx, p, backoff(p.retries))
		return
	}

	troubles := slices.Sorted(maps.Keys(unfinished))
	if len(troubles) > 0 {
		out.err = errorFor(troubles[0])
	}
	c.r.report(ctx, out.describe(attempt))
	for _, code := range troubles {
		c.requeue(ctx, p.only(unfinished[code]), code, throttleOf(out.resp))
	}
	if finished > 0 {
		c.r.cache.learn(sent, out.resp, out.from)
		c.finish(Part{Broker: out.from.ID, Response: out.resp, Repeated: p.maybeApplied})
	}
}

func errorFor(code int32) error {
	if code == unanswered {
		return ErrMissing
	}
	return kerr.ErrorForCode(int16(code))
}

// action is the table's action, except that a broker which the caller chose is
// never left for another.
func (c *call) action(code int16) routing.Action {
	if code == 0 || c.opts.addr != "" {
		return routing.Final
	}
	action := routing.OnError(c.key, code)
	if c.pinned() && action != routing.Backoff && action != routing.Throttle && action != routing.Rebootstrap {
		return routing.Final
	}
	return action
}

// requeue acts on the code that kept items from finishing.
func (c *call) requeue(ctx context.Context, p pending, trouble int32, throttle time.Duration) {
	code := int16(trouble)
	action := c.action(code)
	p.err = errorFor(trouble)
	// An owner can lose its role after applying a write, and before replying.
	deposed := action == routing.RefreshCoordinator || code == kerr.NotLeaderForPartition.Code
	if c.route.Mutates && (trouble == unanswered || routing.Ambiguous(code) || deposed) {
		p.maybeApplied = true
	}
	if action == routing.Final || routing.Ambiguous(code) && !c.route.ResendSafe {
		c.fail(p, p.err)
		return
	}
	switch items := pick(c.shape.items, p.items); action {
	case routing.RefreshMetadata:
		c.r.cache.evictLeaders(p.broker, items)
	case routing.RefreshCoordinator:
		c.r.cache.evictCoordinators(c.route.Coordinator, p.broker, items)
	case routing.RefreshController:
		c.r.cache.evictController(p.broker)
	case routing.Rebootstrap:
		c.r.rebootstrap()
	}
	if c.shape.session {
		c.fail(p, p.err)
		return
	}
	c.retry(ctx, p, delayFor(action, p.retries, throttle))
}

package resolver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/routing"
)

// call is one run of the loop, for one request.
type call struct {
	r     *Resolver
	req   kmsg.Request
	key   kmsg.Key
	route routing.Route
	shape shape
	opts  options
	// explain records where items would go in place of sending them.
	explain bool

	running sync.WaitGroup

	mu     sync.Mutex
	parts  []Part
	legs   []Leg
	failed []*ItemError
}

func (r *Resolver) newCall(req kmsg.Request, opts []Option) *call {
	key := kmsg.Key(req.Key())
	c := &call{r: r, req: req, key: key, route: routing.Of(key), shape: r.shapeOf(req)}
	c.opts = options{broker: NoBroker, versions: anyVersion()}
	for _, opt := range opts {
		opt(&c.opts)
	}
	switch q := req.(type) {
	case *kmsg.InitProducerIDRequest:
		if q.TransactionalID == nil {
			c.route = routing.Route{Class: routing.Any, Mutates: true}
		}
	case *kmsg.MetadataRequest:
		c.route.Mutates = q.AllowAutoTopicCreation && len(q.Topics) > 0
	case *kmsg.DescribeLogDirsRequest:
		c.route.Spread = routing.AllBrokers
	}
	if c.pinned() && len(c.shape.items) == 0 {
		c.shape = whole[kmsg.Response](req, "", nil) // such as a fetch in a session
	}
	return c
}

// pinned reports whether the caller chose the broker.
func (c *call) pinned() bool { return c.opts.broker != NoBroker || c.opts.addr != "" }

func (c *call) run(ctx context.Context) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	defer context.AfterFunc(c.r.tasks.ctx, func() { abort(ErrClosed) })()

	defer c.opts.turn.pass()
	c.opts.turn.wait(ctx)

	all := pending{items: make([]int, len(c.shape.items)), owner: c.opts.broker, broker: Broker{ID: c.opts.broker}}
	for i := range all.items {
		all.items[i] = i
	}
	switch err := c.refusal(); {
	case err != nil:
		c.fail(all, err)
	case len(all.items) == 0:
	case c.route.Spread == routing.AllBrokers && !c.pinned():
		c.everyBroker(ctx, all)
	default:
		c.dispatch(ctx, all)
	}
	c.running.Wait()
}

// refusal says why the request may not be sent at all.
func (c *call) refusal() error {
	name := routing.Name(c.key)
	switch {
	case c.r.tasks.ctx.Err() != nil:
		return ErrClosed
	case c.r.cfg.ReadOnly && c.route.Mutates && !c.explain:
		return fmt.Errorf("%s: %w", name, ErrReadOnly)
	case (c.key == kmsg.SASLHandshake || c.key == kmsg.SASLAuthenticate) && !c.explain:
		return fmt.Errorf("%s belongs to a connection, and is %w as a request: set Config.SASL", name, ErrUnsupported)
	case c.opts.addr != "":
		return checkAddress(c.opts.addr)
	case !c.pinned() && (c.route.Internal || c.route.Selector == routing.Caller && c.route.Spread == routing.One):
		return fmt.Errorf("%s is %w without a broker: name the one to send it to", name, ErrUnsupported)
	}
	return nil
}

// everyBroker sends the request to the brokers that are cached, while it checks
// that list: a broker that has joined must be asked too, and one that has left
// is no failure.
func (c *call) everyBroker(ctx context.Context, all pending) {
	cancels := map[int32]context.CancelCauseFunc{}
	ask := func(brokers []Broker) {
		for _, b := range brokers {
			if cancels[b.ID] == nil {
				share := all
				share.owner, share.broker = b.ID, b
				ctx, cancel := context.WithCancelCause(ctx)
				cancels[b.ID] = cancel
				c.running.Go(func() { c.dispatch(ctx, share) })
			}
		}
	}
	if !c.explain {
		ask(c.r.Snapshot().brokers)
	}
	for {
		cluster, err := c.r.refreshBrokers(ctx)
		if err == nil {
			ask(cluster.brokers)
			for id, cancel := range cancels {
				if _, ok := cluster.Broker(id); !ok {
					cancel(errDeparted)
				}
			}
			return
		}
		var again bool
		if all, again = c.afterFailedLookup(ctx, all, err); !again {
			return
		}
	}
}

// errDeparted ends the wait for a broker that had left before the call began.
var errDeparted = errors.New("the broker has left the cluster")

func (c *call) finish(part Part) {
	c.mu.Lock()
	c.parts = append(c.parts, part)
	c.mu.Unlock()
	if c.opts.onPart != nil {
		c.opts.onPart(part)
	}
}

func (c *call) fail(p pending, err error) {
	if p.maybeApplied {
		err = fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)
	}
	failed := convert(p.items, func(i int) *ItemError { return &ItemError{Item: c.shape.items[i], Broker: p.broker.ID, Err: err} })
	c.mu.Lock()
	c.failed = append(c.failed, failed...)
	c.mu.Unlock()
	if c.opts.onFailed != nil {
		c.opts.onFailed(failed)
	}
}

func (c *call) record(leg Leg) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.IndexFunc(c.legs, func(l Leg) bool { return l.Broker == leg.Broker && l.Reason == leg.Reason }); i >= 0 {
		c.legs[i].Items = slices.Concat(c.legs[i].Items, leg.Items)
		return
	}
	c.legs = append(c.legs, leg)
}

func (c *call) err() error { return Partial(c.failed) }

func (c *call) result() (Result, error) {
	slices.SortStableFunc(c.parts, func(a, b Part) int { return cmp.Compare(a.Broker, b.Broker) })
	var merged kmsg.Response
	switch len(c.parts) {
	case 0:
		merged = c.req.ResponseKind()
	case 1:
		merged = c.parts[0].Response
	default:
		merged = shallowCopy(c.parts[0].Response)
		c.shape.merge(merged, convert(c.parts, func(p Part) kmsg.Response { return p.Response }))
	}
	return Result{Response: merged, Parts: c.parts, Failed: c.failed}, c.err()
}

func (c *call) plan() (Plan, error) {
	slices.SortFunc(c.legs, func(a, b Leg) int { return cmp.Compare(a.Broker.ID, b.Broker.ID) })
	return Plan{Route: c.route, Legs: c.legs, Failed: c.failed}, c.err()
}

// namedBroker gives the broker that a config resource names, or NoBroker.
func namedBroker(item Item) int32 {
	if item.Resource == kmsg.ConfigResourceTypeBroker || item.Resource == kmsg.ConfigResourceTypeBrokerLogger {
		if id, err := strconv.ParseUint(item.Name, 10, 31); err == nil {
			return int32(id)
		}
	}
	return NoBroker
}

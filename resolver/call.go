package resolver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver/internal/apis"
	"github.com/kroute/kroute/routing"
)

// call is one run of the loop, for one request.
type call struct {
	r    *Resolver
	req  kmsg.Request
	key  kmsg.Key
	spec *apis.Spec
	// items are the spec's, as callers see them.
	items []Item
	opts  options
	// versions are those that both the spec and the options allow.
	versions apis.Range
	// explain records where items would go in place of sending them.
	explain bool

	running sync.WaitGroup
	// lastFailed is the broker of the latest exchange that failed.
	lastFailed atomic.Pointer[Broker]

	mu     sync.Mutex
	parts  []Part
	legs   []Leg
	failed []*ItemError
	// legItems and failedShares have the same items as legs and failed, by index.
	legItems     [][]int
	failedShares []failedShare
}

func (r *Resolver) newCall(req kmsg.Request, opts []Option) *call {
	c := &call{r: r, req: req, key: kmsg.Key(req.Key()), spec: apis.Of(req)}
	c.opts = options{broker: NoBroker, versions: apis.AnyVersion()}
	for _, opt := range opts {
		opt(&c.opts)
	}
	c.versions = c.spec.Versions(c.opts.versions)
	if c.pinned() && len(c.spec.Items) == 0 {
		c.spec.Undivided(req)
	}
	c.items = make([]Item, len(c.spec.Items))
	for i, item := range c.spec.Items {
		c.items[i] = itemOf(item)
	}
	return c
}

func itemOf(item apis.Item) Item {
	kinds := [...]ItemKind{
		apis.Request: KindRequest, apis.Topic: KindTopic, apis.Partition: KindPartition,
		apis.Group: KindGroup, apis.Transaction: KindTransaction, apis.Config: KindConfig,
	}
	return Item{
		Kind: kinds[item.Kind], Name: item.Name, Partition: item.Partition, Resource: item.Resource, ByID: item.ByID,
	}
}

// pinned reports whether the caller chose the broker.
func (c *call) pinned() bool { return c.opts.broker != NoBroker || c.opts.addr != "" }

func (c *call) run(ctx context.Context) {
	if _, hasDeadline := ctx.Deadline(); !hasDeadline { // Each layer of context slows a small call down.
		var cancel context.CancelFunc
		ctx, cancel = c.r.WithDeadline(ctx)
		defer cancel()
	}
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	stopWatchingClose := context.AfterFunc(c.r.tasks.ctx, func() { abort(ErrClosed) })
	defer stopWatchingClose()

	c.r.cache.sweep()
	defer c.opts.place.letNextGo()
	c.opts.place.wait(ctx)

	all := pending{items: apis.Indexes(len(c.items)), locator: c.locator(), broker: Broker{ID: c.opts.broker}}
	if err := c.refusal(); err != nil {
		if len(c.items) == 0 { // The refusal needs an item to stand for it.
			c.items, all.items = []Item{WholeRequest()}, []int{0}
		}
		c.fail(all, err)
		return
	}
	all = c.withoutLongNames(all)
	switch {
	case len(all.items) == 0:
	case errors.Is(ctx.Err(), context.Canceled):
		// No broker has been asked, so none is named.
		c.expire(ctx, all)
	case c.spec.Pieces != nil && !c.explain:
		c.sendPieces(ctx, all)
	case c.spec.Route.Spread == routing.AllBrokers && !c.pinned():
		c.everyBroker(ctx, all)
	default:
		c.dispatch(ctx, all)
	}
	c.running.Wait()
}

// refusal says why the request may not be sent at all.
func (c *call) refusal() error {
	name, route := routing.Name(c.key), c.spec.Route
	needsChoice := route.Internal || route.Selector == routing.Caller && route.Spread == routing.One
	switch {
	case c.r.tasks.ctx.Err() != nil:
		return ErrClosed
	case c.r.cfg.ReadOnly && route.Mutates && !c.explain:
		return fmt.Errorf("%s: %w", name, ErrReadOnly)
	case c.spec.OfConnection && !c.explain:
		return fmt.Errorf("%s belongs to a connection, and is %w as a request: set Config.SASL", name, ErrUnsupported)
	case c.r.cfg.toControllers() && c.needsBrokers():
		return fmt.Errorf("%s is %w through the controllers: only brokers serve it", name, ErrUnsupported)
	case needsChoice && !c.pinned():
		return fmt.Errorf("%s is %w without a broker: name the one to send it to", name, ErrUnsupported)
	case c.versions.Empty():
		return Refusef(ErrUnsupported, "%s cannot be pinned to %v: the fields in use need %v",
			name, c.opts.versions, c.spec.Possible())
	case c.opts.addr != "":
		return checkAddress(c.opts.addr)
	case route.Mutates:
		// A write is refused whole, before any broker has applied its share.
		if err := apis.CheckStrings(c.req); err != nil {
			return Invalidf("not sent: %w", err)
		}
	}
	return nil
}

// withoutLongNames fails the items whose names cannot be put on the wire. They
// would spoil a look-up that is shared with other calls.
func (c *call) withoutLongNames(p pending) pending {
	p.items = slices.DeleteFunc(p.items, func(i int) bool {
		size := len(c.items[i].Name)
		if size > apis.MaxStringBytes {
			c.fail(p.only([]int{i}), Invalidf("not sent: %w", &apis.LongStringError{Field: "the name", Bytes: size}))
		}
		return size > apis.MaxStringBytes
	})
	return p
}

// errDeparted ends the wait for a broker that had left before the call began.
var errDeparted = errors.New("the broker has left the cluster")

// everyBroker sends the request to the brokers that are cached, while it checks
// that list: a broker that has joined must be asked too, and one that has left
// is no failure.
func (c *call) everyBroker(ctx context.Context, all pending) {
	asked := map[int32]context.CancelCauseFunc{}
	ask := func(brokers []Broker) {
		for _, b := range brokers {
			if asked[b.ID] != nil {
				continue
			}
			share := all
			share.locator = c.r.inCluster(fixedBroker(b.ID, oneOfAllBrokers))
			share.broker = b
			ctx, cancel := context.WithCancelCause(ctx)
			asked[b.ID] = cancel
			c.running.Go(func() { c.dispatch(ctx, share) })
		}
	}
	if !c.explain {
		ask(c.r.Snapshot().brokers)
	}
	cluster, err := c.r.refreshBrokers(ctx)
	for err != nil {
		var again bool
		if all, again = c.afterFailedLookup(ctx, all, err); !again {
			return
		}
		cluster, err = c.r.refreshBrokers(ctx)
	}
	ask(cluster.brokers)
	for id, cancel := range asked {
		if _, live := cluster.Broker(id); !live {
			cancel(errDeparted)
		}
	}
}

func (c *call) finish(part Part) {
	c.mu.Lock()
	c.parts = append(c.parts, part)
	c.mu.Unlock()
	if c.opts.onPart != nil {
		c.opts.onPart(part)
	}
}

func (c *call) fail(p pending, err error) {
	if p.maybeApplied && !c.spec.DryRun {
		err = fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)
	}
	failed := make([]*ItemError, len(p.items))
	for n, i := range p.items {
		failed[n] = &ItemError{Item: c.items[i], Broker: p.broker.ID, Err: err}
	}
	c.mu.Lock()
	c.failed = append(c.failed, failed...)
	c.failedShares = append(c.failedShares, failedShare{p.items, err})
	c.mu.Unlock()
	if c.opts.onFailed != nil {
		c.opts.onFailed(failed)
	}
}

// addLeg records, for Explain, that items would go to a broker.
func (c *call) addLeg(to target, items []int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.legs, func(l Leg) bool { return l.Broker == to.Broker && l.Reason == string(to.role) })
	if i < 0 {
		i = len(c.legs)
		c.legs = append(c.legs, Leg{Broker: to.Broker, Reason: string(to.role)})
		c.legItems = append(c.legItems, nil)
	}
	c.legItems[i] = append(c.legItems[i], items...)
}

func (c *call) result() (Result, error) {
	slices.SortStableFunc(c.parts, func(a, b Part) int { return cmp.Compare(a.Broker, b.Broker) })
	replies := make([]kmsg.Response, len(c.parts))
	for i, part := range c.parts {
		replies[i] = part.Response
	}
	merge := c.merge
	if c.opts.fillErrors {
		merge = c.withErrors
	}
	return Result{Response: merge(replies), Parts: c.parts, Failed: c.failed}, Partial(c.failed)
}

func (c *call) merge(replies []kmsg.Response) kmsg.Response {
	switch len(replies) {
	case 0:
		return c.req.ResponseKind()
	case 1:
		return replies[0]
	}
	merged := apis.ShallowCopy(replies[0])
	c.spec.Merge(merged, replies)
	return merged
}

func (c *call) plan() (Plan, error) {
	for i, items := range c.legItems {
		slices.Sort(items)
		c.legs[i].Items = apis.Pick(c.items, items)
		c.legs[i].Request = c.spec.Build(items)
	}
	slices.SortFunc(c.legs, func(a, b Leg) int { return cmp.Compare(a.Broker.ID, b.Broker.ID) })
	return Plan{Route: c.spec.Route, Legs: c.legs, Failed: c.failed}, Partial(c.failed)
}

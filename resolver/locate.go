package resolver

import (
	"context"
	"slices"

	"github.com/kroute/kroute/resolver/internal/apis"
	"github.com/kroute/kroute/routing"
)

// locator finds the brokers for one kind of owner.
type locator interface {
	// cached gives the route that the cache holds for an item. The cache is
	// locked for reading, and s is its snapshot.
	cached(s *Snapshot, item Item) (target, bool)
	// lookUp asks the cluster about items. An error is the look-up's own failure.
	lookUp(ctx context.Context, items []Item) (placer, error)
	// evict forgets the routes of the items that a broker has refused to own.
	evict(from Broker, items []Item)
}

// placer says where a look-up has placed an item. Beside an error, the target
// names the broker to blame, or NoBroker.
type placer func(Item) (target, error)

// role is why a broker gets an item, in the words that callers see.
type role string

const (
	anyBroker              role = "any broker"
	chosenBroker           role = "chosen by the caller"
	oneOfAllBrokers        role = "one of all brokers"
	resourceBroker         role = "named by the resource"
	activeController       role = "active controller"
	advertisedController   role = "advertised controller"
	groupCoordinator       role = "group coordinator"
	transactionCoordinator role = "transaction coordinator"
	partitionLeader        role = "partition leader"
)

// target is where an item goes. With no address, the first broker to answer gets it.
type target struct {
	Broker
	role role
}

func nowhere() target { return target{Broker: Broker{ID: NoBroker}} }

// locator gives the locator that the caller's options or the table call for.
func (c *call) locator() locator {
	switch route := c.spec.Route; {
	case c.opts.addr != "":
		return addressLocator(c.opts.addr)
	case c.opts.broker != NoBroker:
		return c.r.inCluster(fixedBroker(c.opts.broker, chosenBroker))
	case c.r.cfg.toControllers():
		return c.r.inCluster(c.amongControllers)
	case route.Class == routing.Controller:
		return forwarderLocator{c.r.inCluster(theController(advertisedController))}
	case route.Class == routing.Coordinator:
		return coordinatorLocator{c.r, route.Coordinator}
	case route.Class == routing.Specific:
		return leaderLocator{c.r}
	case c.spec.Quick() && !c.spec.Sticky && !c.explain:
		return c.r.inCluster(namedByResourceOr(firstToAnswer))
	default:
		return c.r.inCluster(namedByResourceOr(c.oneBrokerOfAny))
	}
}

// routes are pending items, sorted by where they go.
type routes struct {
	targets []target
	items   [][]int
}

func (r *routes) add(to target, item int) {
	i := slices.Index(r.targets, to)
	if i < 0 {
		i = len(r.targets)
		r.targets = append(r.targets, to)
		r.items = append(r.items, nil)
	}
	r.items[i] = append(r.items[i], item)
}

// cached locates what it can without asking the cluster.
func (c *call) cached(p pending) (hits routes, misses []int) {
	c.r.cache.mu.RLock()
	defer c.r.cache.mu.RUnlock()
	s := c.r.Snapshot()
	// A pinned cluster id is checked before anything is sent. Explain sends nothing
	// that could prove a cached route wrong, so it trusts none.
	unchecked := c.r.cfg.ClusterID != "" && len(s.brokers) == 0
	if (unchecked || c.explain) && c.opts.addr == "" {
		return hits, p.items
	}
	for _, i := range p.items {
		if to, ok := p.locator.cached(s, c.items[i]); ok {
			hits.add(to, i)
		} else {
			misses = append(misses, i)
		}
	}
	return hits, misses
}

// unplaced are items that a look-up could not place, for one reason.
type unplaced struct {
	items []int
	unplacedFor
}

type unplacedFor struct {
	broker int32
	err    error
}

// lookUp asks the cluster where items go. An error is the look-up's own failure.
func (c *call) lookUp(ctx context.Context, p pending) (hits routes, misses []unplaced, err error) {
	place, err := p.locator.lookUp(ctx, apis.Pick(c.items, p.items))
	if err != nil {
		return hits, nil, err
	}
	// The errors of a placer are constants, so they can be keys.
	index := map[unplacedFor]int{}
	for _, i := range p.items {
		to, err := place(c.items[i])
		if err == nil {
			hits.add(to, i)
			continue
		}
		reason := unplacedFor{broker: to.ID, err: err}
		at, seen := index[reason]
		if !seen {
			at = len(misses)
			index[reason] = at
			misses = append(misses, unplaced{unplacedFor: reason})
		}
		misses[at].items = append(misses[at].items, i)
	}
	return hits, misses, nil
}

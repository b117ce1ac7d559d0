package resolver

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/routing"
)

var (
	errNoController = reworded{kerr.NotController, "no controller was advertised"}
	errNoLeader     = reworded{kerr.LeaderNotAvailable, "the partition has no leader"}
	errNotLive      = fmt.Errorf("%w: not among the cluster's live brokers", ErrUnreachable)
)

// role is what an item needs of its broker.
type role uint8

const (
	anyBroker role = iota
	named
	controller
	coordinator
	leader
)

// target is where an item goes. The zero Addr leaves the choice to a race.
type target struct {
	Broker
	role role
}

func (c *call) reason(r role) string {
	switch {
	case r == named && c.pinned():
		return "chosen by the caller"
	case r == named && c.route.Spread == routing.AllBrokers:
		return "one of all brokers"
	case r == coordinator && c.route.Coordinator == routing.Transaction:
		return "transaction coordinator"
	default:
		return [...]string{anyBrokerReason, "named by the resource", "advertised controller", "group coordinator", "partition leader"}[r]
	}
}

// roleOf gives an item's role, and for a named broker its id.
func (c *call) roleOf(p pending, item Item) (role, int32) {
	switch {
	case p.owner != NoBroker || c.opts.addr != "":
		return named, p.owner
	case c.route.Class == routing.Controller:
		return controller, NoBroker
	case c.route.Class == routing.Coordinator:
		return coordinator, NoBroker
	case c.route.Class == routing.Specific:
		return leader, NoBroker
	case namedBroker(item) != NoBroker:
		return named, namedBroker(item)
	default:
		return anyBroker, NoBroker
	}
}

// hedged reports whether a request for any broker may be sent to several.
// Telemetry must stay on the broker where it began.
func (c *call) hedged() bool {
	return !c.route.Mutates && laneOf(c.req) == readLane && c.key != kmsg.GetTelemetrySubscriptions && !c.explain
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
		r.targets, r.items = append(r.targets, to), append(r.items, nil)
	}
	r.items[i] = append(r.items[i], item)
}

// cached locates what it can without asking the cluster.
func (c *call) cached(p pending) (hits routes, misses []int) {
	cache := c.r.cache
	cache.mu.RLock()
	defer cache.mu.RUnlock()
	s := cache.snapshot.Load()
	if c.r.cfg.ClusterID != "" && len(s.brokers) == 0 && c.opts.addr == "" {
		return hits, p.items // the cluster's id comes first
	}
	for _, i := range p.items {
		item := c.shape.items[i]
		var to target
		var ok bool
		var id int32
		switch to.role, id = c.roleOf(p, item); to.role {
		case coordinator:
			to.Broker, ok = cache.coordinators[c.route.Coordinator][item.Name]
		case leader:
			_, topic := s.topic(item)
			to.Broker, ok = s.trusted(topic.leader(item.Partition))
		default:
			to.Broker, ok = c.inCluster(s, to.role, id, p.retries)
			ok = ok && !slices.Contains(s.suspects, to.ID) || c.opts.addr != ""
		}
		if ok {
			hits.add(to, i)
		} else {
			misses = append(misses, i)
		}
	}
	return hits, misses
}

// inCluster finds the broker for a role that needs only the list of brokers.
func (c *call) inCluster(s *Snapshot, r role, id int32, retries int) (Broker, bool) {
	switch {
	case c.opts.addr != "":
		return s.at(c.opts.addr), true
	case r == named:
		return s.Broker(id)
	case r == controller:
		return s.Broker(s.controller)
	case c.hedged():
		return Broker{ID: NoBroker}, true
	case len(s.brokers) == 0:
		return Broker{ID: NoBroker}, false
	}
	// Start at the broker known to answer, and move on with each retry.
	start := 0
	if favourite := c.r.favourite.Load(); favourite != nil {
		start = max(0, slices.Index(s.brokers, s.at(*favourite)))
	}
	return s.brokers[(start+retries)%len(s.brokers)], true
}

// unlocated are items that a look-up could not place, for one reason.
type unlocated struct {
	items  []int
	broker int32
	err    error
}

// lookUp asks the cluster where items go. An error is the look-up's own failure.
func (c *call) lookUp(ctx context.Context, p pending) (hits routes, misses []unlocated, err error) {
	r, _ := c.roleOf(p, c.shape.items[p.items[0]])
	var find func(Item) (target, error)
	switch r {
	case coordinator:
		find, err = c.lookUpCoordinators(ctx, p)
	case leader:
		find, err = c.lookUpLeaders(ctx, p)
	default:
		find, err = c.lookUpBrokers(ctx, p)
	}
	if err != nil {
		return hits, nil, err
	}
	for _, i := range p.items {
		to, err := find(c.shape.items[i])
		if err == nil {
			hits.add(to, i)
			continue
		}
		at := slices.IndexFunc(misses, func(u unlocated) bool { return errors.Is(u.err, err) && u.broker == to.ID })
		if at < 0 {
			at, misses = len(misses), append(misses, unlocated{broker: to.ID, err: err})
		}
		misses[at].items = append(misses[at].items, i)
	}
	return hits, misses, nil
}

func nowhere() target { return target{Broker: Broker{ID: NoBroker}} }

func (c *call) lookUpCoordinators(ctx context.Context, p pending) (func(Item) (target, error), error) {
	ids := convert(p.items, func(i int) string { return c.shape.items[i].Name })
	found, err := c.r.coordinators[c.route.Coordinator].get(ctx, ids)
	return func(item Item) (target, error) {
		at, ok := found[item.Name]
		if !ok {
			return nowhere(), ErrMissing
		}
		return target{at.broker, coordinator}, at.err
	}, err
}

func (c *call) lookUpLeaders(ctx context.Context, p pending) (func(Item) (target, error), error) {
	topics := slices.Compact(convert(p.items, func(i int) Item { return c.shape.items[i].in(NoPartition) }))
	found, err := c.r.metadata.get(ctx, topics)
	return func(item Item) (target, error) {
		at := found[item.in(NoPartition)]
		switch {
		case errors.Is(at.err, kerr.UnknownTopicOrPartition) && c.r.cache.justCreated(item.Name):
			return nowhere(), errNotYetKnown
		case at.err != nil:
			return nowhere(), at.err
		case at.topic == nil || item.Partition < 0 || int(item.Partition) >= len(at.topic.leaders):
			return nowhere(), kerr.UnknownTopicOrPartition
		}
		b, ok := at.cluster.Broker(at.topic.leader(item.Partition))
		if !ok {
			return target{Broker: Broker{ID: at.topic.home(item.Partition)}}, errNoLeader
		}
		return target{b, leader}, nil
	}, err
}

func (c *call) lookUpBrokers(ctx context.Context, p pending) (func(Item) (target, error), error) {
	cluster, err := c.r.refreshBrokers(ctx)
	return func(item Item) (target, error) {
		r, id := c.roleOf(p, item)
		b, ok := c.inCluster(cluster, r, id, p.retries)
		switch {
		case ok:
			return target{b, r}, nil
		case r == controller:
			return nowhere(), errNoController
		default:
			return target{b, r}, errNotLive
		}
	}, err
}

package resolver

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var (
	errNoController = reworded{kerr.NotController, "no controller was advertised"}
	errNotLive      = fmt.Errorf("%w: not among the cluster's live brokers", ErrUnreachable)
)

// brokerLocator serves the owners that the list of brokers is enough to find.
type brokerLocator struct {
	r      *Resolver
	choose chooser
}

// chooser picks an item's broker from a snapshot, or says why there is none.
type chooser func(s *Snapshot, item Item) (target, error)

func (r *Resolver) inCluster(choose chooser) locator { return brokerLocator{r, choose} }

func (l brokerLocator) cached(s *Snapshot, item Item) (target, bool) {
	to, err := l.choose(s, item)
	return to, err == nil && !slices.Contains(s.suspects, to.ID)
}

func (l brokerLocator) lookUp(ctx context.Context, _ []Item) (placer, error) {
	cluster, err := l.r.refreshBrokers(ctx)
	return func(item Item) (target, error) { return l.choose(cluster, item) }, err
}

// evict has only the controller to forget, as no other of these roles can move.
func (l brokerLocator) evict(from Broker, _ []Item) { l.r.cache.evictController(from) }

// forwarderLocator stays with the broker that last answered for the controller. KRaft names a
// random broker in each Metadata reply, and to follow those would cost a connection to each.
// With ZooKeeper a former controller refuses, which evicts it like any other stale route.
type forwarderLocator struct{ locator }

func (l forwarderLocator) cached(s *Snapshot, item Item) (target, bool) {
	if b, ok := s.trusted(s.forwarder); ok {
		return target{b, advertisedController}, true
	}
	return l.locator.cached(s, item)
}

func fixedBroker(id int32, as role) chooser {
	return func(s *Snapshot, _ Item) (target, error) {
		b, live := s.Broker(id)
		if !live {
			return target{b, as}, errNotLive
		}
		return target{b, as}, nil
	}
}

func theController(as role) chooser {
	return func(s *Snapshot, _ Item) (target, error) {
		b, live := s.Broker(s.controller)
		if !live {
			return nowhere(), errNoController
		}
		return target{b, as}, nil
	}
}

// firstToAnswer leaves the choice to [Resolver.race].
func firstToAnswer(*Snapshot, Item) (target, error) {
	return target{Broker{ID: NoBroker}, anyBroker}, nil
}

// oneBrokerOfAny serves a request for any broker that must go to only one. That
// is the preferred broker, or the next one if that has just failed the call.
func (c *call) oneBrokerOfAny(s *Snapshot, _ Item) (target, error) {
	if len(s.brokers) == 0 {
		return nowhere(), errNotLive
	}
	start := c.r.preferredIndex(s)
	if last := c.lastFailed.Load(); last != nil && s.brokers[start].ID == last.ID {
		start = (start + 1) % len(s.brokers)
	}
	return target{s.brokers[start], anyBroker}, nil
}

// namedByResourceOr sends a broker's configs and loggers to that broker.
func namedByResourceOr(otherwise chooser) chooser {
	return func(s *Snapshot, item Item) (target, error) {
		if item.Resource == kmsg.ConfigResourceTypeBroker || item.Resource == kmsg.ConfigResourceTypeBrokerLogger {
			if id, err := strconv.ParseUint(item.Name, 10, 31); err == nil {
				return fixedBroker(int32(id), resourceBroker)(s, item)
			}
		}
		return otherwise(s, item)
	}
}

// addressLocator sends everything to one address, and never asks the cluster.
type addressLocator string

func (l addressLocator) cached(s *Snapshot, _ Item) (target, bool) {
	return target{s.at(string(l)), chosenBroker}, true
}

func (l addressLocator) lookUp(context.Context, []Item) (placer, error) {
	return func(Item) (target, error) { return target{Broker{NoBroker, string(l)}, chosenBroker}, nil }, nil
}

func (addressLocator) evict(Broker, []Item) {}

package resolver

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/kroute/kroute/resolver/internal/apis"
	"github.com/kroute/kroute/routing"
)

const (
	// maxPreconnect is the largest cluster whose brokers are dialled on speculation.
	maxPreconnect     = 12
	preconnectTimeout = 5 * time.Second
	// maxSingleLookups bounds the look-ups in flight on a broker that takes one id in each.
	maxSingleLookups = 64
)

// coordinatorLocator finds the coordinators of groups, or of transactional ids.
type coordinatorLocator struct {
	r    *Resolver
	kind routing.CoordinatorKind
}

// foundCoordinator is what a look-up found out about one id.
type foundCoordinator struct {
	broker Broker
	err    error
}

func (l coordinatorLocator) role() role {
	if l.kind == routing.Transaction {
		return transactionCoordinator
	}
	return groupCoordinator
}

func (l coordinatorLocator) cached(_ *Snapshot, item Item) (target, bool) {
	b, ok := l.r.cache.coordinators[l.kind][item.Name]
	return target{b, l.role()}, ok
}

func (l coordinatorLocator) lookUp(ctx context.Context, items []Item) (placer, error) {
	ids := make([]string, len(items))
	for i, item := range items {
		ids[i] = item.Name
	}
	found, err := l.r.coordinators[l.kind].get(ctx, ids)
	return func(item Item) (target, error) {
		coordinator, ok := found[item.Name]
		if !ok {
			return nowhere(), ErrMissing
		}
		return target{coordinator.broker, l.role()}, coordinator.err
	}, err
}

func (l coordinatorLocator) evict(from Broker, items []Item) {
	l.r.cache.evictCoordinators(l.kind, from, items)
}

// fetch is the shared look-up of a batch of ids.
func (l coordinatorLocator) fetch(ctx context.Context, seal func() []string) (map[string]foundCoordinator, error) {
	// The brokers are learned first, or the client would be lost with its seeds.
	if len(l.r.Snapshot().brokers) == 0 {
		cluster, err := l.r.refreshBrokers(ctx)
		if err != nil {
			return nil, err
		}
		l.r.preconnect(cluster)
	}
	ids := seal()
	slices.Sort(ids)
	answers, err := l.ask(ctx, ids)
	if brokerTooOld(err) {
		answers, err = l.askSingly(ctx, ids)
	}
	if err != nil {
		return nil, err
	}
	found := make(map[string]foundCoordinator, len(answers))
	l.r.cache.learnCoordinators(l.kind, len(answers), func(i int) (string, Broker) {
		coordinator := readCoordinator(&answers[i])
		found[answers[i].Key] = coordinator
		return answers[i].Key, coordinator.broker
	})
	return found, nil
}

type coordinatorAnswer = kmsg.FindCoordinatorResponseCoordinator

func readCoordinator(answer *coordinatorAnswer) foundCoordinator {
	switch {
	case answer.ErrorCode != 0:
		return foundCoordinator{Broker{ID: NoBroker}, kerr.ErrorForCode(answer.ErrorCode)}
	case answer.NodeID < 0:
		return foundCoordinator{Broker{ID: NoBroker}, kerr.CoordinatorNotAvailable}
	default:
		return foundCoordinator{broker: brokerAt(answer.NodeID, answer.Host, answer.Port)}
	}
}

func (l coordinatorLocator) ask(ctx context.Context, ids []string) ([]coordinatorAnswer, error) {
	req := kmsg.NewPtrFindCoordinatorRequest()
	req.CoordinatorType = l.kind.KeyType()
	req.CoordinatorKey, req.CoordinatorKeys = ids[0], ids
	items := make([]Item, len(ids))
	for i, id := range ids {
		items[i] = itemOf(apis.Coordinated(l.kind, id))
	}
	reply, err := l.r.askAnyBroker(ctx, req, items)
	if err != nil {
		return nil, err
	}
	resp := reply.(*kmsg.FindCoordinatorResponse)
	if resp.Version >= 4 {
		return resp.Coordinators, nil
	}
	return []coordinatorAnswer{
		{Key: ids[0], NodeID: resp.NodeID, Host: resp.Host, Port: resp.Port, ErrorCode: resp.ErrorCode},
	}, nil
}

// askSingly serves brokers before Kafka 3.0, which take one id a request.
func (l coordinatorLocator) askSingly(ctx context.Context, ids []string) ([]coordinatorAnswer, error) {
	answers := make([][]coordinatorAnswer, len(ids))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxSingleLookups)
	for i := range ids {
		group.Go(func() (err error) {
			answers[i], err = l.ask(ctx, ids[i:i+1])
			return err
		})
	}
	err := group.Wait()
	return slices.Concat(answers...), err
}

// preconnect dials a small cluster's brokers while the first coordinator is
// being looked up, which saves a cold call two round trips for each later step.
func (r *Resolver) preconnect(cluster *Snapshot) {
	if len(cluster.brokers) > maxPreconnect {
		return
	}
	for _, b := range cluster.brokers {
		r.tasks.start(func() {
			ctx, cancel := context.WithTimeout(r.tasks.ctx, preconnectTimeout)
			defer cancel()
			r.pool.Open(ctx, b.Addr)
		})
	}
}

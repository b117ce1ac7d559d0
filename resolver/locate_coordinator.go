package resolver

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/kroute/kroute/resolver/internal/apis"
	"github.com/kroute/kroute/routing"
)

// maxSingleLookups bounds the look-ups in flight on a broker that takes one id in each.
const maxSingleLookups = 64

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
	// The brokers are learned too, or the client would be lost with its seeds. No route
	// is used before that, as it is also how the client learns which cluster this is.
	var brokers errgroup.Group
	if len(l.r.Snapshot().brokers) == 0 {
		l.r.preconnection.small.Store(true)
		leaving, end := context.WithCancel(l.r.contacted)
		brokers.Go(func() error {
			defer end()
			_, err := l.r.refreshBrokers(ctx)
			return err
		})
		<-leaving.Done() // Other callers' ids join the batch during the handshake.
		if l.r.contacted.Err() == nil && brokers.Wait() != nil {
			return nil, brokers.Wait() // A second handshake would fail too, and could lock an account.
		}
	}
	ids := seal()
	slices.Sort(ids)
	answers, err := l.ask(ctx, ids)
	if brokerTooOld(err) {
		answers, err = l.askSingly(ctx, ids)
	}
	if err := cmp.Or(brokers.Wait(), err); err != nil {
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

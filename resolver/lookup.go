package resolver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/kroute/kroute/routing"
)

// located is what a look-up found out about one key.
type located struct {
	broker  Broker       // of a coordinator
	cluster *Snapshot    // just after a Metadata reply
	topic   *topicRoutes // of a topic
	err     error
}

// theCluster is the Metadata key that asks for the brokers alone.
func theCluster() Item { return WholeRequest() }

// refreshBrokers fetches the list of brokers.
func (r *Resolver) refreshBrokers(ctx context.Context) (*Snapshot, error) {
	found, err := r.metadata.get(ctx, []Item{theCluster()})
	return found[theCluster()].cluster, err
}

// ask sends a look-up to any broker, once.
func (r *Resolver) ask(ctx context.Context, req kmsg.Request, versions versionRange, items []Item) (kmsg.Response, error) {
	attempt := Attempt{Key: kmsg.Key(req.Key()), Items: items, Reason: anyBrokerReason, Lookup: true}
	out := r.race(ctx, req, versions, attempt)
	if out.err == nil {
		if topCode(out.resp) == kerr.RebootstrapRequired.Code {
			out.err = kerr.RebootstrapRequired
			r.rebootstrap()
		}
		r.report(ctx, out.describe(attempt))
	}
	return out.resp, out.err
}

func (r *Resolver) rebootstrap() {
	r.cache.reset()
	r.favourite.Store(nil)
	r.pool.retireAll()
}

// fetchMetadata is the batch look-up of topics, by name or id.
func (r *Resolver) fetchMetadata(ctx context.Context, seal func() []Item) (map[Item]located, error) {
	topics := slices.DeleteFunc(seal(), func(key Item) bool { return key == theCluster() })
	slices.SortFunc(topics, Item.Compare)
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = make([]kmsg.MetadataRequestTopic, len(topics))
	for i := range topics {
		req.Topics[i].Topic = &topics[i].Name
	}
	if slices.ContainsFunc(topics, func(topic Item) bool { return topic.ByID }) {
		req.Topics = nil // a request that mixes names and ids loses the names
	}
	reply, err := r.ask(ctx, req, versionsOf(req), topics)
	if err != nil {
		return nil, err
	}
	resp := reply.(*kmsg.MetadataResponse)
	if len(resp.Brokers) == 0 {
		return nil, fmt.Errorf("the metadata names no broker: %w", cmp.Or(kerr.ErrorForCode(resp.ErrorCode), error(kerr.BrokerNotAvailable)))
	}

	cluster := r.Snapshot()
	found := map[Item]located{theCluster(): {cluster: cluster}}
	for _, topic := range topics {
		found[topic] = located{err: kerr.UnknownTopicOrPartition}
		if topic.ByID {
			found[topic] = located{err: kerr.UnknownTopicID}
		}
	}
	for i := range resp.Topics {
		t := &resp.Topics[i]
		entry := located{cluster: cluster, topic: routesOf(t), err: kerr.ErrorForCode(t.ErrorCode)}
		if t.Topic != nil && *t.Topic != "" {
			found[TopicItem(*t.Topic)] = entry
		}
		if req.Topics == nil {
			found[topicByID(t.TopicID)] = entry
		}
	}
	return found, nil
}

// findCoordinators is the batch look-up of coordinators.
func (r *Resolver) findCoordinators(ctx context.Context, kind routing.CoordinatorKind, seal func() []string) (map[string]located, error) {
	// Learn the brokers first, or the client would be lost with its seeds.
	if len(r.Snapshot().brokers) == 0 {
		cluster, err := r.refreshBrokers(ctx)
		if err != nil {
			return nil, err
		}
		r.preconnect(cluster)
	}
	ids := seal()
	slices.Sort(ids)
	answers, err := r.askCoordinators(ctx, kind, ids)
	if errors.Is(err, errVersionTooLow) {
		answers, err = r.askCoordinatorsSingly(ctx, kind, ids)
	}
	if err != nil {
		return nil, err
	}
	found := make(map[string]located, len(ids))
	r.cache.learnCoordinators(kind, len(answers), func(i int) (string, Broker) {
		a := &answers[i]
		entry := located{broker: Broker{ID: NoBroker}, err: kerr.ErrorForCode(a.ErrorCode)}
		if entry.err == nil && a.NodeID < 0 {
			entry.err = kerr.CoordinatorNotAvailable
		} else if entry.err == nil {
			entry.broker = brokerAt(a.NodeID, a.Host, a.Port)
		}
		found[a.Key] = entry
		return a.Key, entry.broker
	})
	return found, nil
}

type coordinatorAnswer = kmsg.FindCoordinatorResponseCoordinator

func (r *Resolver) askCoordinators(ctx context.Context, kind routing.CoordinatorKind, ids []string) ([]coordinatorAnswer, error) {
	req := kmsg.NewPtrFindCoordinatorRequest()
	req.CoordinatorType, req.CoordinatorKey, req.CoordinatorKeys = kind.KeyType(), ids[0], ids
	items := make([]Item, len(ids))
	for i, id := range ids {
		items[i] = keyItem(kind, id)
	}
	reply, err := r.ask(ctx, req, versionsOf(req), items)
	if err != nil {
		return nil, err
	}
	resp := reply.(*kmsg.FindCoordinatorResponse)
	if resp.Version < 4 {
		return []coordinatorAnswer{{Key: ids[0], NodeID: resp.NodeID, Host: resp.Host, Port: resp.Port, ErrorCode: resp.ErrorCode}}, nil
	}
	return resp.Coordinators, nil
}

// askCoordinatorsSingly serves brokers before Kafka 3.0, which take one id a request.
func (r *Resolver) askCoordinatorsSingly(ctx context.Context, kind routing.CoordinatorKind, ids []string) ([]coordinatorAnswer, error) {
	answers := make([][]coordinatorAnswer, len(ids))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(64)
	for i := range ids {
		group.Go(func() (err error) {
			answers[i], err = r.askCoordinators(ctx, kind, ids[i:i+1])
			return err
		})
	}
	err := group.Wait()
	return slices.Concat(answers...), err
}

// maxPreconnect is the largest cluster whose brokers are dialled on speculation.
const maxPreconnect = 12

// preconnect dials a small cluster's brokers while the first coordinator is
// being looked up, which saves a cold call two round trips for each later step.
func (r *Resolver) preconnect(cluster *Snapshot) {
	if len(cluster.brokers) > maxPreconnect {
		return
	}
	for _, b := range cluster.brokers {
		r.tasks.start(func() {
			ctx, cancel := context.WithTimeout(r.tasks.ctx, 5*time.Second)
			defer cancel()
			r.pool.open(ctx, b.Addr)
		})
	}
}

// keyItem gives the item for an id that has a coordinator of the given kind.
func keyItem(kind routing.CoordinatorKind, id string) Item {
	if kind == routing.Transaction {
		return TransactionItem(id)
	}
	return GroupItem(id)
}

package resolver

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver/internal/apis"
	"github.com/kroute/kroute/resolver/internal/transport"
)

// foundTopic is what a Metadata look-up found out about one topic. Under the key
// [WholeRequest] it holds only the cluster.
type foundTopic struct {
	// cluster is the snapshot just after the reply.
	cluster *Snapshot
	routes  *topicRoutes
	err     error
}

// refreshBrokers fetches the list of brokers.
func (r *Resolver) refreshBrokers(ctx context.Context) (*Snapshot, error) {
	found, err := r.metadata.get(ctx, []Item{WholeRequest()})
	return found[WholeRequest()].cluster, err
}

// askAnyBroker sends a look-up, once.
func (r *Resolver) askAnyBroker(ctx context.Context, req kmsg.Request, items []Item) (kmsg.Response, error) {
	attempt := Attempt{Key: kmsg.Key(req.Key()), Items: items, Reason: string(anyBroker), Lookup: true}
	out := r.race(ctx, transport.NewMessage(req), attempt)
	if out.Err != nil {
		// A race that nobody won has reported each of its attempts, and an old broker is asked again in its own way.
		if out.from.Addr != "" && !brokerTooOld(out.Err) {
			r.report(ctx, attempt, out)
		}
		return nil, out.Err
	}
	if apis.TopCode(out.Response) == kerr.RebootstrapRequired.Code {
		out.Err = kerr.RebootstrapRequired
		r.rebootstrap()
	}
	r.report(ctx, attempt, out)
	return out.Response, out.Err
}

// fetchMetadata is the shared look-up of the brokers and of a batch of topics,
// by name or id.
func (r *Resolver) fetchMetadata(ctx context.Context, seal func() []Item) (map[Item]foundTopic, error) {
	topics := slices.DeleteFunc(seal(), func(key Item) bool { return key == WholeRequest() })
	slices.SortFunc(topics, Item.Compare)
	names := make([]string, len(topics))
	for i, topic := range topics {
		names[i] = topic.Name
	}
	req := apis.NewMetadata(names...)
	anyByID := slices.ContainsFunc(topics, func(topic Item) bool { return topic.ByID })
	if anyByID {
		req.Topics = nil // Kafka ignores the names in a request that also has ids.
	}
	reply, err := r.askAnyBroker(ctx, req, topics)
	if err != nil {
		return nil, err
	}
	resp := reply.(*kmsg.MetadataResponse)
	if len(resp.Brokers) == 0 {
		if err = kerr.ErrorForCode(resp.ErrorCode); err == nil {
			err = kerr.BrokerNotAvailable
		}
		return nil, fmt.Errorf("the metadata names no broker: %w", err)
	}

	cluster := r.Snapshot()
	found := make(map[Item]foundTopic, 1+len(topics))
	found[WholeRequest()] = foundTopic{cluster: cluster}
	for _, topic := range topics {
		if topic.ByID {
			found[topic] = foundTopic{err: kerr.UnknownTopicID}
		} else {
			found[topic] = foundTopic{err: kerr.UnknownTopicOrPartition}
		}
	}
	for i := range resp.Topics {
		t := &resp.Topics[i]
		entry := foundTopic{cluster: cluster, routes: routesOf(t), err: kerr.ErrorForCode(t.ErrorCode)}
		if t.Topic != nil {
			found[TopicItem(*t.Topic)] = entry
		}
		if anyByID {
			found[itemOf(apis.TopicByID(t.TopicID))] = entry
		}
	}
	return found, nil
}

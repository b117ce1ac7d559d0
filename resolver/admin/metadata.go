package admin

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/internal/apis"
)

// Metadata returns the live brokers and the named topics, or all topics if
// none is named. It never creates a topic. It always asks a broker, unless the
// client has [MetadataMaxAge].
//
// A named topic that is missing or denied is a failure. A partition with no
// leader is not: its Leader is -1. On KRaft, Controller is a random broker;
// [Client.DescribeCluster] has the real one.
func (c *Client) Metadata(ctx context.Context, topics ...string) (kadm.Metadata, error) {
	if len(topics) == 0 {
		return c.recentMetadata(ctx, nil)
	}
	return c.recentMetadata(ctx, topicItems(topics))
}

// BrokerMetadata is [Client.Metadata] with no topics.
func (c *Client) BrokerMetadata(ctx context.Context) (kadm.Metadata, error) {
	return c.recentMetadata(ctx, noTopics())
}

// noTopics is the list that asks for no topic, where nil would ask for all.
func noTopics() []resolver.Item { return []resolver.Item{} }

// ListBrokers returns the live brokers, sorted by id.
func (c *Client) ListBrokers(ctx context.Context) (kadm.BrokerDetails, error) {
	m, err := c.BrokerMetadata(ctx)
	return m.Brokers, err
}

// ListTopics returns the named topics, or all that are not internal.
func (c *Client) ListTopics(ctx context.Context, topics ...string) (kadm.TopicDetails, error) {
	details, err := c.ListTopicsWithInternal(ctx, topics...)
	if len(topics) == 0 {
		details.FilterInternal()
	}
	return details, err
}

// ListTopicsWithInternal returns the named topics, or all of them.
func (c *Client) ListTopicsWithInternal(ctx context.Context, topics ...string) (kadm.TopicDetails, error) {
	m, err := c.Metadata(ctx, topics...)
	return m.Topics, err
}

// ListTopicsByID returns the topics that have these ids, by name, or all topics if
// no id is given. An id that no topic has is a failure. It needs Kafka 3.1.
func (c *Client) ListTopicsByID(ctx context.Context, ids ...kadm.TopicID) (kadm.TopicDetails, error) {
	if len(ids) == 0 {
		return c.ListTopicsWithInternal(ctx)
	}
	req := kmsg.NewPtrMetadataRequest()
	var items []resolver.Item
	for _, id := range ids {
		if id == (kadm.TopicID{}) {
			return nil, resolver.Invalidf("the zero id names no topic")
		}
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{TopicID: id})
		items = append(items, topicIDItem(id))
	}
	m, out := c.sendMetadata(ctx, req, items, func(t kadm.TopicDetail) resolver.Item { return topicIDItem(t.ID) })
	return m.Topics, out.err()
}

// metadata asks a broker for the topics. As on the wire, nil is all topics, and an
// empty list is none. A topic that fails stands in the result with its error.
func (c *Client) metadata(ctx context.Context, topics []resolver.Item, opts ...resolver.Option) (kadm.Metadata, error) {
	byName := func(t kadm.TopicDetail) resolver.Item { return resolver.TopicItem(t.Topic) }
	req := apis.NewMetadata(namesOf(topics)...)
	if topics == nil {
		req.Topics = nil
	}
	m, out := c.sendMetadata(ctx, req, topics, byName, opts...)
	for _, f := range out.failures() {
		if f.Item.Kind == resolver.KindTopic {
			m.Topics[f.Item.Name] = kadm.TopicDetail{Topic: f.Item.Name, Err: f.Err}
		}
	}
	return m, out.err()
}

// metadataRequest asks for the named topics, or for all if none is named.
func metadataRequest(topics []string) *kmsg.MetadataRequest {
	if len(topics) == 0 {
		return kmsg.NewPtrMetadataRequest()
	}
	return apis.NewMetadata(topics...)
}

// sendMetadata returns the topics that have no error. itemOf names a topic as items do.
func (c *Client) sendMetadata(
	ctx context.Context, req *kmsg.MetadataRequest, items []resolver.Item,
	itemOf func(kadm.TopicDetail) resolver.Item, opts ...resolver.Option,
) (kadm.Metadata, *outcomes) {
	req.IncludeTopicAuthorizedOperations = c.opts.authorizedOperations
	m := kadm.Metadata{Controller: -1, Topics: kadm.TopicDetails{}}
	out := exchange(ctx, c, req, items, func(out *outcomes, resp *kmsg.MetadataResponse) {
		if !out.recordAll(resp.ErrorCode, nil) {
			return
		}
		m.Cluster = orZero(resp.ClusterID)
		m.Controller = resp.ControllerID
		for _, b := range resp.Brokers {
			m.Brokers = append(m.Brokers, kadm.BrokerDetail{NodeID: b.NodeID, Host: b.Host, Port: b.Port, Rack: b.Rack})
		}
		for i := range resp.Topics {
			detail := topicDetail(&resp.Topics[i])
			if out.record(itemOf(detail), resp.Topics[i].ErrorCode, nil) {
				m.Topics[detail.Topic] = detail
			}
		}
	}, opts...)
	slices.SortFunc(m.Brokers, func(a, b kadm.BrokerDetail) int { return cmp.Compare(a.NodeID, b.NodeID) })
	return m, out
}

func topicDetail(t *kmsg.MetadataResponseTopic) kadm.TopicDetail {
	detail := kadm.TopicDetail{
		Topic: orZero(t.Topic), ID: t.TopicID, IsInternal: t.IsInternal,
		Partitions:           make(kadm.PartitionDetails, len(t.Partitions)),
		AuthorizedOperations: kadm.DecodeACLOperations(t.AuthorizedOperations),
	}
	for _, p := range t.Partitions {
		partition := kadm.PartitionDetail{
			Topic: detail.Topic, Partition: p.Partition, Leader: p.Leader, LeaderEpoch: p.LeaderEpoch,
			Replicas: p.Replicas, ISR: p.ISR, OfflineReplicas: p.OfflineReplicas,
		}
		if p.Leader < 0 { // With a leader, a code only says that some follower is down.
			partition.Err = cmp.Or[error](brokerError(p.ErrorCode, nil), kerr.LeaderNotAvailable)
		}
		detail.Partitions[p.Partition] = partition
	}
	return detail
}

func isAbsent(t kadm.TopicDetail) bool { return errors.Is(t.Err, kerr.UnknownTopicOrPartition) }

func isStarting(t kadm.TopicDetail) bool { return errors.Is(t.Err, kerr.LeaderNotAvailable) }

// findPartition returns a partition of topics, or why it is not there.
func findPartition(topics kadm.TopicDetails, item resolver.Item) (kadm.PartitionDetail, error) {
	topic := topics[item.Name]
	partition, found := topic.Partitions[item.Partition]
	if !found {
		return partition, cmp.Or[error](topic.Err, kerr.UnknownTopicOrPartition)
	}
	return partition, nil
}

// expandSet lists the partitions that a read covers: all for an empty set, and
// all of a topic that is given without any. It also returns the topics that it
// could not expand.
func (c *Client) expandSet(ctx context.Context, s kadm.TopicsSet) ([]resolver.Item, []*resolver.ItemError) {
	whole := s.EmptyTopics()
	if len(s) > 0 && len(whole) == 0 {
		return partitionItems(s), nil
	}
	topics, err := c.fresh().ListTopicsWithInternal(ctx, whole...)
	all := topics.TopicsSet()
	s.Each(func(topic string, partition int32) { all.Add(topic, partition) })
	return partitionItems(all), resolver.Failures(err)
}

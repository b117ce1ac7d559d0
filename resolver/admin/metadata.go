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
)

// Metadata returns the live brokers and the named topics, or all topics if
// none is named. It always asks a broker, and never creates a topic.
//
// A named topic that is missing or denied is a failure. A partition with no
// leader is not: its Leader is -1. On KRaft, Controller is a random broker;
// [Client.DescribeCluster] has the real one.
func (c *Client) Metadata(ctx context.Context, topics ...string) (kadm.Metadata, error) {
	if len(topics) == 0 {
		return c.metadata(ctx, nil)
	}
	return c.metadata(ctx, nameItems(resolver.KindTopic, topics))
}

// BrokerMetadata is [Client.Metadata] with no topics.
func (c *Client) BrokerMetadata(ctx context.Context) (kadm.Metadata, error) {
	return c.metadata(ctx, []resolver.Item{})
}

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

// metadata follows the wire: nil is all topics, and an empty list is none.
func (c *Client) metadata(ctx context.Context, topics []resolver.Item, opts ...resolver.Option) (kadm.Metadata, error) {
	req := kmsg.NewPtrMetadataRequest()
	if topics != nil {
		req.Topics = make([]kmsg.MetadataRequestTopic, len(topics))
		for i := range topics {
			req.Topics[i].Topic = &topics[i].Name
		}
	}
	m := kadm.Metadata{Controller: -1, Topics: kadm.TopicDetails{}}
	l := exchange(ctx, c, req, topics, func(l *outcomes, resp *kmsg.MetadataResponse) {
		if !l.recordAll(resp.ErrorCode, nil) {
			return
		}
		m.Cluster, m.Controller = orZero(resp.ClusterID), resp.ControllerID
		for _, b := range resp.Brokers {
			m.Brokers = append(m.Brokers, kadm.BrokerDetail{NodeID: b.NodeID, Host: b.Host, Port: b.Port, Rack: b.Rack})
		}
		for i := range resp.Topics {
			detail := topicDetail(&resp.Topics[i])
			m.Topics[detail.Topic] = detail
			l.record(resolver.TopicItem(detail.Topic), resp.Topics[i].ErrorCode, nil)
		}
	}, opts...)
	for _, item := range topics {
		if err := l.errOf(item); err != nil {
			m.Topics[item.Name] = kadm.TopicDetail{Topic: item.Name, Err: err}
		}
	}
	slices.SortFunc(m.Brokers, func(a, b kadm.BrokerDetail) int { return cmp.Compare(a.NodeID, b.NodeID) })
	return m, l.err()
}

func topicDetail(t *kmsg.MetadataResponseTopic) kadm.TopicDetail {
	detail := kadm.TopicDetail{
		Topic: orZero(t.Topic), ID: t.TopicID, IsInternal: t.IsInternal,
		Partitions: make(kadm.PartitionDetails, len(t.Partitions)),
		Err:        brokerError(t.ErrorCode, nil),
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
	topics, err := c.ListTopicsWithInternal(ctx, whole...)
	all := topics.TopicsSet()
	s.Each(func(topic string, partition int32) { all.Add(topic, partition) })
	return partitionItems(all), resolver.Failures(err)
}

package admin

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

// TopicSpec says how to create a topic.
type TopicSpec struct {
	// Partitions and ReplicationFactor of -1 take the cluster's defaults.
	Partitions        int32
	ReplicationFactor int16
	// Replicas, if set, lists each partition's brokers and replaces both.
	Replicas [][]int32
	Configs  map[string]*string
	// ValidateOnly asks whether the topic could be created, and creates nothing.
	ValidateOnly bool
}

// CreateTopic is [Client.CreateTopics] for one topic.
func (c *Client) CreateTopic(ctx context.Context, partitions int32, replicationFactor int16, configs map[string]*string, topic string) (kadm.CreateTopicResponse, error) {
	results, err := c.CreateTopics(ctx, partitions, replicationFactor, configs, topic)
	return results[topic], err
}

// CreateTopics creates topics and waits until every broker shows them with
// leaders. A count of -1 takes the cluster's default.
//
// If the reply is lost, the request is not repeated. A topic that is then found
// as it was asked for is a success; any other ends as
// [resolver.ErrOutcomeUnknown].
func (c *Client) CreateTopics(ctx context.Context, partitions int32, replicationFactor int16, configs map[string]*string, topics ...string) (kadm.CreateTopicResponses, error) {
	return c.CreateTopicsWith(ctx, TopicSpec{Partitions: partitions, ReplicationFactor: replicationFactor, Configs: configs}, topics...)
}

// ValidateCreateTopics asks whether [Client.CreateTopics] would be accepted.
func (c *Client) ValidateCreateTopics(ctx context.Context, partitions int32, replicationFactor int16, configs map[string]*string, topics ...string) (kadm.CreateTopicResponses, error) {
	return c.CreateTopicsWith(ctx, TopicSpec{Partitions: partitions, ReplicationFactor: replicationFactor, Configs: configs, ValidateOnly: true}, topics...)
}

// CreateTopicsWith is [Client.CreateTopics] that can also place the replicas.
func (c *Client) CreateTopicsWith(ctx context.Context, spec TopicSpec, topics ...string) (kadm.CreateTopicResponses, error) {
	results := kadm.CreateTopicResponses{}
	if len(topics) == 0 {
		return results, nil
	}
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	items := nameItems(resolver.KindTopic, topics)
	req := kmsg.NewPtrCreateTopicsRequest()
	req.TimeoutMillis, req.ValidateOnly = brokerTimeout(ctx), spec.ValidateOnly
	for _, item := range items {
		req.Topics = append(req.Topics, spec.request(item.Name))
		results[item.Name] = kadm.CreateTopicResponse{Topic: item.Name, NumPartitions: -1, ReplicationFactor: -1}
	}
	l := exchange(ctx, c, req, items, func(l *outcomes, resp *kmsg.CreateTopicsResponse) {
		for _, t := range resp.Topics {
			if l.record(resolver.TopicItem(t.Topic), t.ErrorCode, t.ErrorMessage) {
				results[t.Topic] = createdTopic(t)
			}
		}
	})
	if !spec.ValidateOnly {
		c.settleCreate(ctx, l, spec, results)
	}
	for _, item := range items {
		result := results[item.Name]
		result.Err = l.errOf(item)
		result.ErrMessage = messageOf(result.Err)
		results[item.Name] = result
	}
	return results, l.err()
}

// settleCreate waits for the new topics, and completes the results of those
// whose reply was lost.
func (c *Client) settleCreate(ctx context.Context, l *outcomes, spec TopicSpec, results kadm.CreateTopicResponses) {
	lost := make(map[resolver.Item]error)
	for _, item := range l.where(isUnknown) {
		lost[item] = l.errOf(item)
	}
	c.settle(ctx, l, c.topicProbe(func(item resolver.Item, t kadm.TopicDetail) bool {
		if lost[item] != nil && !spec.fits(t) {
			return false
		}
		return hasLeaders(t, 0) && int32(len(t.Partitions)) >= results[item.Name].NumPartitions && !differs(t.ID, results[item.Name].ID)
	}))
	found := slices.DeleteFunc(l.where(isSuccess), func(item resolver.Item) bool { return lost[item] == nil })
	if len(found) == 0 {
		return
	}
	m, _ := c.metadata(ctx, found)
	for name, t := range m.Topics {
		if t.Err == nil {
			results[name] = kadm.CreateTopicResponse{Topic: name, ID: t.ID, NumPartitions: int32(len(t.Partitions)), ReplicationFactor: int16(t.Partitions.NumReplicas())}
		}
	}
	if len(spec.Configs) == 0 {
		return
	}
	var want []kadm.AlterConfig
	for key, value := range spec.Configs {
		want = append(want, kadm.AlterConfig{Name: key, Value: value})
	}
	resources, _ := c.describeConfigs(ctx, kadm.ConfigResourceTopic, namesOf(found), nil)
	for _, r := range resources {
		if shown, _ := showsChanges(r, kmsg.ConfigSourceDynamicTopicConfig, want); !shown {
			l.set(resolver.TopicItem(r.Name), lost[resolver.TopicItem(r.Name)])
		}
	}
}

func (s TopicSpec) request(topic string) kmsg.CreateTopicsRequestTopic {
	t := kmsg.CreateTopicsRequestTopic{Topic: topic, NumPartitions: s.Partitions, ReplicationFactor: s.ReplicationFactor}
	for p, replicas := range s.Replicas {
		t.NumPartitions, t.ReplicationFactor = -1, -1
		t.ReplicaAssignment = append(t.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(p), Replicas: replicas})
	}
	for _, key := range slices.Sorted(maps.Keys(s.Configs)) {
		t.Configs = append(t.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: s.Configs[key]})
	}
	return t
}

// fits reports whether t has the shape that s asks for.
func (s TopicSpec) fits(t kadm.TopicDetail) bool {
	if len(s.Replicas) > 0 {
		return slices.EqualFunc(s.Replicas, t.Partitions.Sorted(), func(want []int32, p kadm.PartitionDetail) bool { return slices.Equal(want, p.Replicas) })
	}
	return (s.Partitions == -1 || int(s.Partitions) == len(t.Partitions)) &&
		(s.ReplicationFactor == -1 || int(s.ReplicationFactor) == t.Partitions.NumReplicas())
}

func createdTopic(t kmsg.CreateTopicsResponseTopic) kadm.CreateTopicResponse {
	created := kadm.CreateTopicResponse{
		Topic: t.Topic, ID: t.TopicID, NumPartitions: t.NumPartitions, ReplicationFactor: t.ReplicationFactor,
		Configs: make(map[string]kadm.Config, len(t.Configs)),
	}
	for _, c := range t.Configs {
		created.Configs[c.Name] = kadm.Config{Key: c.Name, Value: c.Value, Sensitive: c.IsSensitive, Source: kmsg.ConfigSource(c.Source)}
	}
	return created
}

// hasLeaders reports whether t exists and its partitions have leaders, from
// the given one up.
func hasLeaders(t kadm.TopicDetail, from int32) bool {
	for _, p := range t.Partitions {
		if p.Partition >= from && p.Leader < 0 {
			return false
		}
	}
	return t.Err == nil && len(t.Partitions) > 0
}

// differs reports whether two topic ids are both known and not the same.
func differs(a, b kadm.TopicID) bool { return a != b && a != kadm.TopicID{} && b != kadm.TopicID{} }

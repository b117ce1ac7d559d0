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
func (c *Client) CreateTopic(
	ctx context.Context, partitions int32, replicationFactor int16, configs map[string]*string, topic string,
) (kadm.CreateTopicResponse, error) {
	results, err := c.CreateTopics(ctx, partitions, replicationFactor, configs, topic)
	return results[topic], err
}

// CreateTopics creates topics and waits until every broker shows them with
// leaders. A count of -1 takes the cluster's default.
//
// If the reply is lost, the request is not repeated. A topic that is then found
// as it was asked for is a success; any other ends as
// [resolver.ErrOutcomeUnknown].
func (c *Client) CreateTopics(
	ctx context.Context, partitions int32, replicationFactor int16, configs map[string]*string, topics ...string,
) (kadm.CreateTopicResponses, error) {
	spec := TopicSpec{Partitions: partitions, ReplicationFactor: replicationFactor, Configs: configs}
	return c.CreateTopicsWith(ctx, spec, topics...)
}

// ValidateCreateTopics asks whether [Client.CreateTopics] would be accepted.
func (c *Client) ValidateCreateTopics(
	ctx context.Context, partitions int32, replicationFactor int16, configs map[string]*string, topics ...string,
) (kadm.CreateTopicResponses, error) {
	return c.With(ValidateOnly()).CreateTopics(ctx, partitions, replicationFactor, configs, topics...)
}

// CreateTopicsWith is [Client.CreateTopics] that can also place the replicas.
func (c *Client) CreateTopicsWith(
	ctx context.Context, spec TopicSpec, topics ...string,
) (kadm.CreateTopicResponses, error) {
	specs := make(map[string]TopicSpec, len(topics))
	for _, topic := range topics {
		specs[topic] = spec
	}
	return c.CreateTopicsEach(ctx, specs)
}

// CreateTopicsEach is [Client.CreateTopicsWith] with a spec of its own for each
// topic, all in one request. If one spec is ValidateOnly, no topic is created.
func (c *Client) CreateTopicsEach(ctx context.Context, specs map[string]TopicSpec) (kadm.CreateTopicResponses, error) {
	results := kadm.CreateTopicResponses{}
	if len(specs) == 0 {
		return results, nil
	}
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	items := keyItems(resolver.KindTopic, specs)
	req := kmsg.NewPtrCreateTopicsRequest()
	req.TimeoutMillis = brokerTimeout(ctx)
	for _, item := range items {
		spec := specs[item.Name]
		if spec.ValidateOnly {
			c = c.With(ValidateOnly())
		}
		req.Topics = append(req.Topics, spec.request(item.Name))
		results[item.Name] = kadm.CreateTopicResponse{Topic: item.Name, NumPartitions: -1, ReplicationFactor: -1}
	}
	out := exchange(ctx, c, req, items, func(out *outcomes, resp *kmsg.CreateTopicsResponse) {
		for _, t := range resp.Topics {
			if out.record(resolver.TopicItem(t.Topic), t.ErrorCode, t.ErrorMessage) {
				results[t.Topic] = createdTopic(t)
			}
		}
	})
	c.confirmCreated(ctx, out, specs, results)
	for _, item := range items {
		result := results[item.Name]
		result.Err = out.errOf(item)
		result.ErrMessage = messageOf(result.Err)
		results[item.Name] = result
	}
	return results, out.err()
}

// confirmCreated waits for the new topics. A topic whose reply was lost counts
// only if it is as its spec says, and its result is then read from the cluster.
func (c *Client) confirmCreated(
	ctx context.Context, out *outcomes, specs map[string]TopicSpec, results kadm.CreateTopicResponses,
) {
	doubts := make(map[string]error)
	for _, item := range out.inDoubt() {
		doubts[item.Name] = out.errOf(item)
	}
	c.confirm(ctx, out, c.topicReadBack(func(item resolver.Item, now kadm.TopicDetail) bool {
		if doubts[item.Name] != nil && !specs[item.Name].fits(now) {
			return false
		}
		created := results[item.Name]
		return hasLeaders(now, 0) && int32(len(now.Partitions)) >= created.NumPartitions && !differs(now.ID, created.ID)
	}))
	found := filter(out.succeeded(), func(item resolver.Item) bool { return doubts[item.Name] != nil })
	if len(found) == 0 {
		return
	}
	m, _ := c.metadata(ctx, found) // A topic that cannot be read keeps its unknown counts.
	for name, t := range m.Topics {
		if t.Err == nil {
			results[name] = kadm.CreateTopicResponse{
				Topic: name, ID: t.ID,
				NumPartitions: int32(len(t.Partitions)), ReplicationFactor: int16(t.Partitions.NumReplicas()),
			}
		}
	}
	configured := filter(namesOf(found), func(name string) bool { return len(specs[name].Configs) > 0 })
	resources, _ := c.describeConfigs(ctx, configQuery{kind: kadm.ConfigResourceTopic}, configured)
	for _, r := range resources {
		if editsVisibility(r, kmsg.ConfigSourceDynamicTopicConfig, specs[r.Name].edits()) == notWritten {
			out.set(resolver.TopicItem(r.Name), doubts[r.Name])
		}
	}
}

// edits gives the configs of s as edits, sorted by key.
func (s TopicSpec) edits() []kadm.AlterConfig {
	var edits []kadm.AlterConfig
	for _, key := range slices.Sorted(maps.Keys(s.Configs)) {
		edits = append(edits, kadm.AlterConfig{Name: key, Value: s.Configs[key]})
	}
	return edits
}

func (s TopicSpec) request(topic string) kmsg.CreateTopicsRequestTopic {
	t := kmsg.CreateTopicsRequestTopic{
		Topic: topic, NumPartitions: s.Partitions, ReplicationFactor: s.ReplicationFactor,
	}
	if len(s.Replicas) > 0 { // Kafka refuses counts beside a placement.
		t.NumPartitions = -1
		t.ReplicationFactor = -1
	}
	for p, replicas := range s.Replicas {
		t.ReplicaAssignment = append(t.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{
			Partition: int32(p), Replicas: replicas,
		})
	}
	for _, edit := range s.edits() {
		t.Configs = append(t.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: edit.Name, Value: edit.Value})
	}
	return t
}

// fits reports whether t has the shape that s asks for.
func (s TopicSpec) fits(t kadm.TopicDetail) bool {
	if len(s.Replicas) > 0 {
		return slices.EqualFunc(s.Replicas, t.Partitions.Sorted(), func(want []int32, p kadm.PartitionDetail) bool {
			return slices.Equal(want, p.Replicas)
		})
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
		created.Configs[c.Name] = kadm.Config{
			Key: c.Name, Value: c.Value, Sensitive: c.IsSensitive, Source: kmsg.ConfigSource(c.Source),
		}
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

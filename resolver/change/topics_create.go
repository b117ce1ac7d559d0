package change

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/human"
)

// NewTopic is a topic to create.
type NewTopic struct {
	Name string
	// Partitions and ReplicationFactor take the cluster's defaults if they are 0.
	Partitions        int32
	ReplicationFactor int16
	// Replicas lists each partition's brokers, in place of both counts.
	Replicas [][]int32
	// Configs may give durations and sizes with a unit, as for [Configs].
	Configs map[string]string
	// IfNotExists leaves a topic that exists as it is, without an error.
	IfNotExists bool
}

// TopicCreation is one topic that is created.
type TopicCreation struct {
	Entry
	Topic string
	// ID is zero until the topic exists.
	ID kadm.TopicID
	// Partitions and ReplicationFactor are -1 while they are left to the cluster.
	Partitions        int32
	ReplicationFactor int16
	// Differences says how a topic that exists already is not as it was asked for.
	Differences []string

	spec        admin.TopicSpec
	ifNotExists bool
}

// Summary implements [Change].
func (c *TopicCreation) Summary() Summary {
	shape := "the default number of partitions"
	// A topic that was refused has no counts, and is shown as it was asked for.
	if partitions := cmp.Or(max(0, c.Partitions), c.spec.Partitions); partitions > 0 {
		shape = human.Count(partitions, "partition")
	}
	if replicas := cmp.Or(max(0, c.ReplicationFactor), c.spec.ReplicationFactor); replicas > 0 {
		shape += " of " + human.Count(int(replicas), "replica")
	}
	for _, key := range slices.Sorted(maps.Keys(c.spec.Configs)) {
		config := admin.HideSecret(kadm.Config{Key: key, Value: c.spec.Configs[key]})
		shape += ", " + key + "=" + configText(&config)
	}
	return Summary{What: "topic " + c.Topic, New: shape}
}

// CreateTopics plans to create topics.
func CreateTopics(ctx context.Context, client *admin.Client, want ...NewTopic) (*Plan[*TopicCreation], error) {
	changes := make([]*TopicCreation, len(want))
	for i, topic := range want {
		var err error
		if changes[i], err = topic.creation(); err != nil {
			return nil, err
		}
	}
	if err := sortOnce(changes); err != nil {
		return nil, err
	}
	ctx, cancel := client.Resolver().WithDeadline(ctx)
	defer cancel()
	existing := topicsOf(ctx, client, changes)
	for _, c := range changes {
		switch now := existing[c.Topic]; {
		case now.Err == nil && c.ifNotExists:
			c.Status = Unchanged
			c.compareShape(now)
		case now.Err == nil:
			c.finishCreation(kadm.CreateTopicResponse{Err: kerr.TopicAlreadyExists})
		// A user can have Create without Describe, and then the controller decides. It also says what is
		// wrong with a name.
		case !isMissingTopic(now) && !mayNotDescribe(now) && !errors.Is(now.Err, kerr.InvalidTopicException):
			c.finishCreation(kadm.CreateTopicResponse{Err: now.Err})
		case admin.IsInternalTopic(c.Topic):
			c.riskf(InternalTopic,
				"Kafka makes this topic by itself, and with other settings its coordinators lose data")
		}
	}
	compareCreatedConfigs(ctx, client, withStatus(changes, Unchanged))
	return newPlan(ctx, client, creationOperation(client), changes)
}

func (t NewTopic) creation() (*TopicCreation, error) {
	if err := checkPlacement(t.Replicas); err != nil {
		return nil, err
	}
	spec := admin.TopicSpec{
		Partitions: cmp.Or(t.Partitions, -1), ReplicationFactor: cmp.Or(t.ReplicationFactor, -1),
		Replicas: t.Replicas, Configs: map[string]*string{},
	}
	if len(t.Replicas) > 0 {
		if t.Partitions > 0 || t.ReplicationFactor > 0 {
			return nil, resolver.Invalidf("a replica assignment sets the partitions and the replication factor, " +
				"so leave those out")
		}
		spec.Partitions = int32(len(t.Replicas))
		spec.ReplicationFactor = int16(len(t.Replicas[0]))
	}
	for key, typed := range t.Configs {
		value, err := ExpandUnit(key, typed)
		if err != nil {
			return nil, err
		}
		spec.Configs[key] = &value
	}
	return &TopicCreation{
		Entry: planned(resolver.TopicItem(t.Name)), Topic: t.Name,
		Partitions: spec.Partitions, ReplicationFactor: spec.ReplicationFactor, spec: spec, ifNotExists: t.IfNotExists,
	}, nil
}

// checkPlacement refuses lists of brokers that no cluster would take.
func checkPlacement(replicas [][]int32) error {
	for partition, brokers := range replicas {
		if len(slices.Compact(slices.Sorted(slices.Values(brokers)))) < len(brokers) {
			return resolver.Invalidf("in the replica assignment, partition %d lists a broker twice", partition)
		}
		if len(brokers) != len(replicas[0]) {
			return resolver.Invalidf("in the replica assignment, partition %d has %s, but partition 0 has %d",
				partition, human.Count(len(brokers), "replica"), len(replicas[0]))
		}
	}
	return nil
}

func (c *TopicCreation) differsf(format string, args ...any) {
	c.Differences = append(c.Differences, fmt.Sprintf(format, args...))
}

// compareShape takes over the counts of a topic that exists, and notes how they differ.
func (c *TopicCreation) compareShape(now kadm.TopicDetail) {
	c.ID = now.ID
	c.Partitions = int32(len(now.Partitions))
	c.ReplicationFactor = int16(admin.ReplicationFactor(now))
	if c.spec.Partitions > 0 && c.spec.Partitions != c.Partitions {
		c.differsf("it has %s, not %d", human.Count(c.Partitions, "partition"), c.spec.Partitions)
	}
	if c.spec.ReplicationFactor > 0 && c.spec.ReplicationFactor != c.ReplicationFactor {
		c.differsf("it has %s, not %d", human.Count(int(c.ReplicationFactor), "replica"), c.spec.ReplicationFactor)
	}
	for number, want := range c.spec.Replicas {
		if p, exists := now.Partitions[int32(number)]; exists && !slices.Equal(p.Replicas, want) {
			c.differsf("partition %d is on the brokers %v, not %v", number, p.Replicas, want)
			return
		}
	}
}

// compareCreatedConfigs notes the configs in which topics that exist are not as they were asked for.
func compareCreatedConfigs(ctx context.Context, client *admin.Client, changes []*TopicCreation) {
	byTopic := map[string]*TopicCreation{}
	var keys []string
	for _, c := range changes {
		if len(c.spec.Configs) > 0 {
			byTopic[c.Topic] = c
			keys = slices.AppendSeq(keys, maps.Keys(c.spec.Configs))
		}
	}
	if len(byTopic) == 0 {
		return
	}
	names := slices.Collect(maps.Keys(byTopic))
	resources, _ := client.DescribeConfigKeys(ctx, kadm.ConfigResourceTopic, keys, names...) // Each has its own error.
	for _, resource := range resources {
		c := byTopic[resource.Name]
		if resource.Err != nil {
			c.differsf("its configs could not be compared: %v", resource.Err)
			continue
		}
		for _, key := range slices.Sorted(maps.Keys(c.spec.Configs)) {
			config, found := admin.FindConfig(resource, key)
			if want := *c.spec.Configs[key]; !found {
				c.differsf("it has no config named %s", key)
			} else if !admin.HideSecret(config).Sensitive && !admin.SameConfigValue(config.MaybeValue(), want) {
				c.differsf("%s is %s, not %s", key, config.MaybeValue(), want)
			}
		}
	}
}

// finishCreation records the controller's answer about a topic.
func (c *TopicCreation) finishCreation(result kadm.CreateTopicResponse) {
	if result.Err == nil {
		// Before Kafka 2.4 the answer has no counts.
		c.Partitions = max(c.Partitions, result.NumPartitions)
		c.ReplicationFactor = max(c.ReplicationFactor, result.ReplicationFactor)
		return
	}
	c.Partitions = -1
	c.ReplicationFactor = -1
	if c.ifNotExists && resolver.Ignore(result.Err, kerr.TopicAlreadyExists) == nil {
		c.Status = Unchanged
		return
	}
	c.finish(result.Err)
}

// creationOperation needs no second look, since the controller itself refuses a name that is taken.
func creationOperation(client *admin.Client) operation[*TopicCreation] {
	send := func(ctx context.Context, changes []*TopicCreation, validateOnly bool) error {
		specs := make(map[string]admin.TopicSpec, len(changes))
		for _, c := range changes {
			spec := c.spec
			spec.ValidateOnly = validateOnly
			specs[c.Topic] = spec
		}
		results, err := client.CreateTopicsEach(ctx, specs)
		if len(results) == 0 {
			return err
		}
		answered := map[resolver.Item]bool{}
		for _, c := range changes {
			result := results[c.Topic]
			c.finishCreation(result)
			answered[c.Item] = result.Err != nil
			if !validateOnly && result.Err == nil {
				c.ID = result.ID
			}
		}
		return resolver.Partial(slices.DeleteFunc(resolver.Failures(err), func(f *resolver.ItemError) bool {
			return answered[f.Item]
		}))
	}
	return operation[*TopicCreation]{
		validate: func(ctx context.Context, changes []*TopicCreation) error { return send(ctx, changes, true) },
		write:    func(ctx context.Context, changes []*TopicCreation) error { return send(ctx, changes, false) },
		noUndo:   "a new topic may get records at once, so only deleting it by name takes it away",
	}
}

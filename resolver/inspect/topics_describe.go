package inspect

import (
	"context"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/diagnose"
	"github.com/kroute/kroute/resolver/internal/steps"
)

// TopicQuery says what [DescribeTopics] is to find out. No filter drops what it
// cannot judge.
type TopicQuery struct {
	TopicSelection
	// ID, if set, keeps only the topic with this id, as Kafka spells it.
	ID string
	// WithOverrides keeps only the topics that have configs of their own.
	WithOverrides bool
	Only          PartitionFilter
	// Offsets reads where each log starts and ends.
	Offsets bool
}

// PartitionFilter keeps the partitions that meet any of its conditions. With
// none it keeps all.
type PartitionFilter struct {
	UnderReplicated, Unavailable, UnderMinISR, AtMinISR bool
}

// DescribedTopic is a topic with those of its partitions that passed the filter.
type DescribedTopic struct {
	Topic             string
	ID                kadm.TopicID
	Internal          bool
	PartitionCount    int
	ReplicationFactor int
	// MinISR is min.insync.replicas as it is configured, or [diagnose.Unknown].
	MinISR int
	// Configs are the topic's own. The map is nil if they could not be read.
	Configs    map[string]*string
	Partitions []DescribedPartition
}

// DescribedPartition is one partition of a [DescribedTopic].
type DescribedPartition struct {
	kadm.PartitionDetail
	// Adding and Removing are the replicas of a reassignment that is still copying.
	Adding, Removing []int32
	// Eligible is nil if it could not be read. Its lists are empty where Kafka keeps none.
	Eligible *admin.EligibleLeaders
	// Start and End are -1 if they were not asked for, or are not known.
	Start, End int64
}

// UnderReplicated reports whether a replica is out of sync, but for those being added.
func (p DescribedPartition) UnderReplicated() bool { return len(p.ISR) < len(p.Replicas)-len(p.Adding) }

// UnderMinISR says whether a partition of the topic refuses writes with acks=all.
func (t DescribedTopic) UnderMinISR(p DescribedPartition) diagnose.Verdict {
	if p.Leader < 0 {
		return diagnose.Yes
	}
	return diagnose.UnderMinISR(t.MinISR, len(p.Replicas), len(p.ISR))
}

// DescribeTopics returns the chosen topics, sorted by name. A topic with no
// partition that passes the filter is left out.
func DescribeTopics(ctx context.Context, client *admin.Client, query TopicQuery) ([]DescribedTopic, error) {
	ctx, cancel := client.Resolver().WithDeadline(ctx)
	defer cancel()
	readConfigs := func(names []string) (kadm.ResourceConfigs, error) {
		return client.DescribeTopicConfigs(ctx, names...)
	}
	if query.keepsEveryName() {
		// The configs are read beside the metadata, which saves a round trip.
		var early kadm.ResourceConfigs
		awaitEarly := steps.Start(ctx, func(ctx context.Context) (err error) {
			early, err = client.DescribeTopicConfigs(ctx, query.Names...)
			return err
		})
		readConfigs = func([]string) (kadm.ResourceConfigs, error) {
			err := awaitEarly()
			return early, err
		}
	}
	details, listErr := Topics(ctx, client, query.TopicSelection)
	if query.ID != "" {
		details = slices.DeleteFunc(details, func(t kadm.TopicDetail) bool {
			return admin.TopicIDText(t.ID) != query.ID
		})
		if len(details) == 0 && listErr == nil && !query.IfExists {
			return nil, resolver.Refusef(kerr.UnknownTopicID, "no topic has the id %s", query.ID)
		}
	}
	moves := movesBehind(ctx, client, details)
	topics := make([]DescribedTopic, len(details))
	for i, detail := range details {
		topics[i] = describedTopicOf(detail, moves)
	}

	// Whole configs are the costly part, so they are read only for what passes the filter.
	var minimumErr error
	if query.Only.UnderMinISR || query.Only.AtMinISR {
		minimumErr = addMinISR(ctx, client, topics)
	}
	topics = query.Only.apply(topics)
	if len(topics) == 0 {
		return nil, resolver.Join(listErr, minimumErr)
	}
	// These run side by side, so none may copy a whole topic or partition.
	reads := []func(context.Context) error{
		func(context.Context) error { return addOwnConfigs(topics, readConfigs) },
		func(ctx context.Context) error { return addEligibleLeaders(ctx, client, topics) },
	}
	if query.Offsets {
		reads = append(reads, func(ctx context.Context) error { return addLogRanges(ctx, client, topics) })
	}
	readErr := steps.Parallel(ctx, reads...)
	if query.WithOverrides {
		topics = slices.DeleteFunc(topics, func(t DescribedTopic) bool {
			return t.Configs != nil && len(t.Configs) == 0
		})
	}
	return topics, resolver.Join(listErr, minimumErr, readErr)
}

// keepsEveryName reports whether the query is for named topics, and no filter can leave one out.
func (q TopicQuery) keepsEveryName() bool {
	return len(q.Names) > 0 && q.Pattern == nil && q.ID == "" && q.Only == (PartitionFilter{})
}

func describedTopicOf(detail kadm.TopicDetail, moves kadm.ListPartitionReassignmentsResponses) DescribedTopic {
	topic := DescribedTopic{
		Topic: detail.Topic, ID: detail.ID, Internal: detail.IsInternal, PartitionCount: len(detail.Partitions),
		ReplicationFactor: admin.ReplicationFactor(detail), MinISR: diagnose.Unknown,
	}
	for _, p := range detail.Partitions.Sorted() {
		partition := DescribedPartition{PartitionDetail: p, Start: -1, End: -1}
		if move, moving := moves[p.Topic][p.Partition]; moving {
			partition.Adding = move.AddingReplicas
			partition.Removing = move.RemovingReplicas
			topic.ReplicationFactor = min(topic.ReplicationFactor, len(move.Replicas)-len(move.AddingReplicas))
		}
		topic.Partitions = append(topic.Partitions, partition)
	}
	return topic
}

func (f PartitionFilter) apply(topics []DescribedTopic) []DescribedTopic {
	if f == (PartitionFilter{}) {
		return topics
	}
	for i, t := range topics {
		topics[i].Partitions = slices.DeleteFunc(t.Partitions, func(p DescribedPartition) bool {
			return !f.keeps(t, p)
		})
	}
	return slices.DeleteFunc(topics, func(t DescribedTopic) bool { return len(t.Partitions) == 0 })
}

func (f PartitionFilter) keeps(t DescribedTopic, p DescribedPartition) bool {
	minimum := diagnose.EffectiveMinISR(t.MinISR, len(p.Replicas))
	return f.UnderReplicated && p.UnderReplicated() ||
		f.Unavailable && p.Leader < 0 ||
		f.UnderMinISR && t.UnderMinISR(p) != diagnose.No ||
		f.AtMinISR && (minimum == diagnose.Unknown || len(p.ISR) == minimum)
}

func describedNames(topics []DescribedTopic) []string {
	names := make([]string, len(topics))
	for i := range topics {
		names[i] = topics[i].Topic
	}
	return names
}

func addMinISR(ctx context.Context, client *admin.Client, topics []DescribedTopic) error {
	if len(topics) == 0 {
		return nil
	}
	ctx, cancel := steps.Share(ctx, 0.5)
	defer cancel()
	minimums, err := client.MinISR(ctx, describedNames(topics)...)
	for i := range topics {
		if minimum, known := minimums[topics[i].Topic]; known {
			topics[i].MinISR = minimum
		}
	}
	return err
}

// addOwnConfigs ignores what read says of other topics, such as that one is missing.
func addOwnConfigs(topics []DescribedTopic, read func(names []string) (kadm.ResourceConfigs, error)) error {
	resources, err := read(describedNames(topics))
	byName := make(map[string]*DescribedTopic, len(topics))
	for i := range topics {
		byName[topics[i].Topic] = &topics[i]
	}
	for _, resource := range resources {
		topic := byName[resource.Name]
		if resource.Err != nil || topic == nil {
			continue
		}
		topic.Configs = map[string]*string{}
		for _, config := range resource.Configs {
			if config.Source == kmsg.ConfigSourceDynamicTopicConfig {
				topic.Configs[config.Key] = admin.HideSecret(config).Value
			}
		}
		config, _ := admin.FindConfig(resource, "min.insync.replicas")
		if minimum, err := strconv.Atoi(config.MaybeValue()); err == nil {
			topic.MinISR = minimum
		}
	}
	return resolver.Partial(slices.DeleteFunc(resolver.Failures(err), func(f *resolver.ItemError) bool {
		return f.Item.Kind == resolver.KindConfig && byName[f.Item.Name] == nil
	}))
}

// addEligibleLeaders asks only about topics with a replica out of sync, since
// only such a replica can be eligible.
func addEligibleLeaders(ctx context.Context, client *admin.Client, topics []DescribedTopic) error {
	var short []*DescribedPartition
	var names []string
	none := new(admin.EligibleLeaders)
	for i := range topics {
		for j := range topics[i].Partitions {
			p := &topics[i].Partitions[j]
			p.Eligible = none
			if len(p.ISR) < len(p.Replicas) {
				short = append(short, p)
				names = append(names, p.Topic)
			}
		}
	}
	if len(short) == 0 {
		return nil
	}
	eligible, err := client.DescribeEligibleLeaders(ctx, names...)
	if err != nil && resolver.Ignore(err, resolver.ErrUnsupported) == nil {
		return nil
	}
	for _, p := range short {
		p.Eligible = nil
		if leaders, found := eligible[p.Topic][p.Partition]; found {
			p.Eligible = &leaders
		}
	}
	return err
}

func addLogRanges(ctx context.Context, client *admin.Client, topics []DescribedTopic) error {
	var partitions []*DescribedPartition
	var set kadm.TopicsSet
	for i := range topics {
		for j := range topics[i].Partitions {
			p := &topics[i].Partitions[j]
			partitions = append(partitions, p)
			set.Add(p.Topic, p.Partition)
		}
	}
	ranges, err := client.ListLogRanges(ctx, set)
	for _, p := range partitions {
		p.Start, p.End = ranges.Of(p.Topic, p.Partition)
	}
	return err
}

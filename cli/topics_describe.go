package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/resolver/admin"
)

func describeTopicsCommand() *command {
	return &command{
		name: "describe-topics", category: categoryTopics, operands: "[TOPIC…]",
		summary: "Show each partition's leader, replicas and in-sync replicas",
		details: "The four partition filters mean what they do in kafka-topics, and a partition is shown if it matches any that is given. " +
			"A replica that a reassignment is still adding does not make its partition under-replicated.",
		examples: []string{"kroute describe-topics orders --offsets", "kroute describe-topics --under-replicated-partitions"},
		flags: []cli.Flag{
			boolFlag("under-replicated-partitions", "only partitions with a replica that is out of sync"),
			boolFlag("unavailable-partitions", "only partitions with no leader"),
			boolFlag("under-min-isr-partitions", "only partitions with no leader, or fewer in-sync replicas than min.insync.replicas"),
			boolFlag("at-min-isr-partitions", "only partitions with just min.insync.replicas in sync"),
			boolFlag("topics-with-overrides", "only topics that have configs of their own"),
			stringFlag("topic-id", "only the topic with this `ID`"),
			boolFlag("exclude-internal", "leave out Kafka's own topics"),
			boolFlag("if-exists", "a missing topic is no error"),
			boolFlag("offsets", "add each partition's start and end offsets"),
		},
		run: runDescribeTopics,
	}
}

type describedTopic struct {
	Topic             string  `json:"topic"`
	ID                *string `json:"id"`
	Internal          bool    `json:"internal"`
	PartitionCount    int     `json:"partition_count"`
	ReplicationFactor int     `json:"replication_factor"`
	MinISR            *int    `json:"min_isr"`
	// Configs are the topic's own, or null if they could not be read.
	Configs    map[string]*string   `json:"configs"`
	Partitions []describedPartition `json:"partitions"`
}

type describedPartition struct {
	Partition       int32   `json:"partition"`
	Leader          *int32  `json:"leader"`
	LeaderEpoch     *int32  `json:"leader_epoch"`
	Replicas        []int32 `json:"replicas"`
	ISR             []int32 `json:"isr"`
	OfflineReplicas []int32 `json:"offline_replicas"`
	Adding          []int32 `json:"adding_replicas,omitempty"`
	Removing        []int32 `json:"removing_replicas,omitempty"`
	Offline         bool    `json:"offline"`
	Start           *int64  `json:"start"`
	End             *int64  `json:"end"`
}

func (p describedPartition) underReplicated() bool { return len(p.ISR) < len(p.Replicas)-len(p.Adding) }

func (p describedPartition) underMinISR(t describedTopic) bool {
	return p.Offline || t.MinISR != nil && len(p.ISR) < *t.MinISR
}

func runDescribeTopics(ctx context.Context, s *session) error {
	details, err := s.existingTopics(ctx)
	err = forgive(s.flags.Bool("if-exists"), err, kerr.UnknownTopicOrPartition)
	if id := s.flags.String("topic-id"); id != "" {
		details = slices.DeleteFunc(details, func(t kadm.TopicDetail) bool { return optionalText(topicIDText(t.ID)).text != id })
		if len(details) == 0 && err == nil && !s.flags.Bool("if-exists") {
			err = refusalf(kerr.UnknownTopicID, "no topic has the id %s", id)
		}
	}
	topics := make([]describedTopic, len(details))
	for i, t := range details {
		topics[i] = describeTopic(t)
	}
	s.addReassignments(ctx, topics)
	// Configs are the costly part, so they are read after the filters that can do without.
	byConfig := s.flags.Bool("under-min-isr-partitions") || s.flags.Bool("at-min-isr-partitions")
	if !byConfig {
		topics = s.filterPartitions(topics)
	}
	var configErr, offsetsErr error
	var wg sync.WaitGroup
	if s.flags.Bool("offsets") {
		wg.Go(func() { offsetsErr = s.addOffsets(ctx, topics) })
	}
	configErr = s.addTopicConfigs(ctx, topics)
	wg.Wait()
	if byConfig {
		topics = s.filterPartitions(topics)
	}
	if s.flags.Bool("topics-with-overrides") {
		topics = slices.DeleteFunc(topics, func(t describedTopic) bool { return len(t.Configs) == 0 })
	}
	return s.print(newReport(topics, func(p *page) { drawTopics(p, topics, s.flags.Bool("offsets")) }), errors.Join(err, configErr, offsetsErr))
}

func describeTopic(t kadm.TopicDetail) describedTopic {
	topic := describedTopic{Topic: t.Topic, ID: topicIDText(t.ID), Internal: t.IsInternal, PartitionCount: len(t.Partitions), ReplicationFactor: replicationFactor(t)}
	for _, p := range t.Partitions.Sorted() {
		topic.Partitions = append(topic.Partitions, describedPartition{
			Partition: p.Partition, Leader: known(p.Leader), LeaderEpoch: known(p.LeaderEpoch), Offline: p.Leader < 0,
			Replicas: orEmpty(p.Replicas), ISR: orEmpty(p.ISR), OfflineReplicas: orEmpty(p.OfflineReplicas),
		})
	}
	return topic
}

// addReassignments explains replicas that are out of sync, if there are any and
// the controller will say. Without its answer they count as under-replicated.
func (s *session) addReassignments(ctx context.Context, topics []describedTopic) {
	if !slices.ContainsFunc(topics, func(t describedTopic) bool {
		return slices.ContainsFunc(t.Partitions, describedPartition.underReplicated)
	}) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeout/8)
	defer cancel()
	moving, _ := s.admin.ListPartitionReassignments(ctx, nil)
	for i, t := range topics {
		for j, p := range t.Partitions {
			if move, ok := moving[t.Topic][p.Partition]; ok {
				t.Partitions[j].Adding, t.Partitions[j].Removing = move.AddingReplicas, move.RemovingReplicas
				topics[i].ReplicationFactor = min(topics[i].ReplicationFactor, len(move.Replicas)-len(move.AddingReplicas))
			}
		}
	}
}

func (s *session) filterPartitions(topics []describedTopic) []describedTopic {
	underReplicated, unavailable := s.flags.Bool("under-replicated-partitions"), s.flags.Bool("unavailable-partitions")
	underMin, atMin := s.flags.Bool("under-min-isr-partitions"), s.flags.Bool("at-min-isr-partitions")
	if !underReplicated && !unavailable && !underMin && !atMin {
		return topics
	}
	for i, t := range topics {
		topics[i].Partitions = slices.DeleteFunc(t.Partitions, func(p describedPartition) bool {
			matches := underReplicated && p.underReplicated() || unavailable && p.Offline ||
				underMin && p.underMinISR(t) || atMin && t.MinISR != nil && len(p.ISR) == *t.MinISR
			return !matches
		})
	}
	return slices.DeleteFunc(topics, func(t describedTopic) bool { return len(t.Partitions) == 0 })
}

func (s *session) addTopicConfigs(ctx context.Context, topics []describedTopic) error {
	if len(topics) == 0 {
		return nil
	}
	resources, err := s.admin.DescribeTopicConfigs(ctx, mapEach(topics, func(t *describedTopic) string { return t.Topic })...)
	byName := make(map[string]kadm.ResourceConfig, len(resources))
	for _, r := range resources {
		byName[r.Name] = r
	}
	for i := range topics {
		r, found := byName[topics[i].Topic]
		if !found || r.Err != nil {
			continue
		}
		topics[i].Configs = make(map[string]*string)
		for _, config := range r.Configs {
			if config.Source == kmsg.ConfigSourceDynamicTopicConfig {
				topics[i].Configs[config.Key] = config.Value
			}
		}
		config, _ := admin.FindConfig(r, "min.insync.replicas")
		if n, err := strconv.Atoi(config.MaybeValue()); err == nil {
			topics[i].MinISR = &n
		}
	}
	return err
}

func (s *session) addOffsets(ctx context.Context, topics []describedTopic) error {
	var set kadm.TopicsSet
	for i := range topics {
		for _, p := range topics[i].Partitions {
			set.Add(topics[i].Topic, p.Partition)
		}
	}
	ranges, err := s.offsetRanges(ctx, set)
	for i := range topics {
		for j := range topics[i].Partitions {
			p := &topics[i].Partitions[j]
			p.Start, p.End = ranges.of(topics[i].Topic, p.Partition)
		}
	}
	return err
}

func drawTopics(p *page, topics []describedTopic, offsets bool) {
	p.aside("TOPIC", "ID", "PARTITIONS", "REPLICAS", "MIN-ISR", "CONFIGS")
	for _, t := range topics {
		var configs []string
		for _, key := range slices.Sorted(maps.Keys(t.Configs)) {
			configs = append(configs, fmt.Sprint(key, "=", optionalText(t.Configs[key]).text))
		}
		if t.Configs == nil {
			configs = []string{"(not known)"}
		}
		p.row(text(t.Topic), optionalText(t.ID), number(t.PartitionCount), number(t.ReplicationFactor), optional(t.MinISR), text(strings.Join(configs, " ")))
	}
	headers := []string{"TOPIC", "PARTITION", "LEADER", "REPLICAS", "ISR", "STATE"}
	if offsets {
		headers = append(headers, "START", "END")
	}
	p.table(headers...)
	for _, t := range topics {
		for _, part := range t.Partitions {
			row := []cell{text(t.Topic), number(part.Partition), optional(part.Leader), numbers(part.Replicas), numbers(part.ISR), part.state(t), optional(part.Start), optional(part.End)}
			p.row(row[:len(headers)]...)
		}
	}
}

func (p describedPartition) state(t describedTopic) cell {
	switch {
	case p.Offline:
		return text("offline").in(toneBad)
	case p.underMinISR(t):
		return text("under-min-isr").in(toneBad)
	case p.underReplicated():
		return text("under-replicated").in(toneWarn)
	case len(p.Adding)+len(p.Removing) > 0:
		return text("reassigning").in(toneWarn)
	}
	return text("ok")
}

package cli

import (
	"context"
	"encoding/base64"
	"errors"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/urfave/cli/v2"
)

func topicCommands() []*command {
	return []*command{
		listTopicsCommand(), describeTopicsCommand(), createTopicsCommand(), deleteTopicsCommand(), createPartitionsCommand(),
	}
}

func listTopicsCommand() *command {
	return &command{
		name: "list-topics", category: categoryTopics, operands: "[TOPIC…]",
		summary: "List topics, with their health",
		details: "OFFLINE counts the partitions that have no leader. With --sizes, a broker that does not answer within a third of --timeout " +
			"is named, and the sizes that it would add to are shown as lower bounds.",
		examples: []string{"kroute list-topics", "kroute list-topics --sizes --exclude-internal"},
		flags: []cli.Flag{
			boolFlag("exclude-internal", "leave out Kafka's own topics"),
			boolFlag("sizes", "add the bytes on disk, over all replicas"),
		},
		run: runListTopics,
	}
}

type listedTopic struct {
	Topic             string  `json:"topic"`
	ID                *string `json:"id"`
	Internal          bool    `json:"internal"`
	Partitions        int     `json:"partitions"`
	ReplicationFactor int     `json:"replication_factor"`
	Offline           int     `json:"offline_partitions"`
	// Size is null unless every replica was measured, and SizeAtLeast sums those that were.
	Size        *int64 `json:"size"`
	SizeAtLeast *int64 `json:"size_at_least,omitempty"`
}

func runListTopics(ctx context.Context, s *session) error {
	topics, err := s.existingTopics(ctx)
	results := make([]listedTopic, len(topics))
	for i, t := range topics {
		results[i] = listedTopic{Topic: t.Topic, ID: topicIDText(t.ID), Internal: t.IsInternal, Partitions: len(t.Partitions), ReplicationFactor: replicationFactor(t)}
		for _, p := range t.Partitions {
			if p.Leader < 0 {
				results[i].Offline++
			}
		}
	}
	headers := []string{"TOPIC", "PARTITIONS", "REPLICAS", "OFFLINE"}
	sized := s.flags.Bool("sizes") && len(topics) > 0
	if sized {
		headers = append(headers, "SIZE")
		err = errors.Join(err, s.addSizes(ctx, topics, results))
	}
	return s.print(tableReport(results, headers, func(t listedTopic) []cell {
		row := []cell{text(t.Topic), number(t.Partitions), number(t.ReplicationFactor), number(t.Offline)}
		if t.Offline > 0 {
			row[3] = row[3].in(toneBad)
		}
		switch {
		case t.Size != nil:
			return append(row, byteSize(*t.Size))
		case sized && *t.SizeAtLeast > 0:
			return append(row, measuref(">=%s", byteSize(*t.SizeAtLeast)))
		case sized:
			return append(row, unknown())
		}
		return row
	}), err)
}

// existingTopics returns the topics that the operands name, or all, sorted.
func (s *session) existingTopics(ctx context.Context) ([]kadm.TopicDetail, error) {
	details, err := s.admin.ListTopicsWithInternal(ctx, s.args...)
	var topics []kadm.TopicDetail
	for _, name := range details.Names() {
		if t := details[name]; t.Err == nil && (!t.IsInternal || !s.flags.Bool("exclude-internal")) {
			topics = append(topics, t)
		}
	}
	return topics, err
}

// addSizes asks every broker that should hold a replica, so that one which is
// down is named too.
func (s *session) addSizes(ctx context.Context, topics []kadm.TopicDetail, results []listedTopic) error {
	var named kadm.TopicsSet
	var brokers []int32
	for _, t := range topics {
		for _, p := range t.Partitions {
			if brokers = append(brokers, p.Replicas...); len(s.args) > 0 {
				named.Add(t.Topic, p.Partition)
			}
		}
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeout/3)
	defer cancel()
	dirs, err := s.admin.DescribeLogDirs(ctx, named, brokers...)
	for i, t := range topics {
		size, complete := int64(0), true
		for _, p := range t.Partitions {
			for _, broker := range p.Replicas {
				replica, found := dirs[broker].LookupPartition(t.Topic, p.Partition)
				size, complete = size+replica.Size, complete && found
			}
		}
		if complete {
			results[i].Size = &size
		} else {
			results[i].SizeAtLeast = &size
		}
	}
	return err
}

// replicationFactor is the fewest replicas of any partition: one that is being
// reassigned has more for a while.
func replicationFactor(t kadm.TopicDetail) int {
	factor := len(t.Partitions[0].Replicas)
	for _, p := range t.Partitions {
		factor = min(factor, len(p.Replicas))
	}
	return factor
}

// topicIDText spells an id as Kafka does, which is not as kadm does.
func topicIDText(id kadm.TopicID) *string {
	if id == (kadm.TopicID{}) {
		return nil
	}
	return new(base64.RawURLEncoding.EncodeToString(id[:]))
}

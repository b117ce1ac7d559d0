package admin

import (
	"context"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/internal/steps"
)

// Partition is a partition with what the metadata says about its topic.
type Partition struct {
	kadm.PartitionDetail
	TopicID  kadm.TopicID
	Internal bool
}

// Item names the partition.
func (p Partition) Item() resolver.Item { return resolver.PartitionItem(p.Topic, p.Partition) }

// Partitions is a list of partitions, sorted by topic and number.
type Partitions []Partition

// Set names exactly these partitions.
func (ps Partitions) Set() (set kadm.TopicsSet) {
	for _, p := range ps {
		set.Add(p.Topic, p.Partition)
	}
	return set
}

// ListPartitions looks up the partitions in s. A topic without partitions stands
// for all of its own, and an empty set for every topic. A topic or a partition
// that is named and does not exist is a failure.
func (c *Client) ListPartitions(ctx context.Context, s kadm.TopicsSet) (Partitions, error) {
	topics, err := c.ListTopicsWithInternal(ctx, s.Topics()...)
	found, missing := partitionsIn(topics, topics.Names(), s)
	return found, resolver.Join(err, missing)
}

// partitionsIn picks the partitions in s from the named topics. A topic with an error has none.
func partitionsIn(topics kadm.TopicDetails, names []string, s kadm.TopicsSet) (found Partitions, missing error) {
	var failed []*resolver.ItemError
	for _, name := range names {
		topic := topics[name]
		for _, p := range topic.Partitions.Sorted() {
			if len(s[name]) == 0 || s.Lookup(name, p.Partition) {
				found = append(found, Partition{PartitionDetail: p, TopicID: topic.ID, Internal: topic.IsInternal})
			}
		}
		for number := range s[name] {
			if _, exists := topic.Partitions[number]; !exists && topic.Err == nil {
				failed = append(failed, resolver.PartitionItem(name, number).Failed(kerr.UnknownTopicOrPartition))
			}
		}
	}
	return found, resolver.Partial(failed)
}

// LogRanges holds the two ends of some partitions' logs.
type LogRanges struct{ Starts, Ends kadm.ListedOffsets }

// Of returns the ends of one log. An end that is not known is -1.
func (r LogRanges) Of(topic string, partition int32) (start, end int64) {
	offsetIn := func(listed kadm.ListedOffsets) int64 {
		if found, ok := listed.Lookup(topic, partition); ok {
			return found.Offset
		}
		return -1
	}
	return offsetIn(r.Starts), offsetIn(r.Ends)
}

// ListLogRanges reads the start offsets and the high watermarks of s side by
// side. s is as for [Client.ListOffsets].
func (c *Client) ListLogRanges(ctx context.Context, s kadm.TopicsSet) (LogRanges, error) {
	var ranges LogRanges
	err := steps.Parallel(ctx,
		func(ctx context.Context) (err error) {
			ranges.Starts, err = c.listOffsets(ctx, startOffsets(), s)
			return err
		},
		func(ctx context.Context) (err error) {
			ranges.Ends, err = c.listOffsets(ctx, endOffsets(), s)
			return err
		})
	// A log that cannot be read fails at both ends, and is named once.
	return ranges, resolver.Partial(oncePerItem(err))
}

package admin

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

// An offsetQuery is what ListOffsets asks of each partition.
type offsetQuery struct {
	timestamp int64
	isolation int8
}

// readCommitted is the isolation level that ends a log at its last stable offset.
const readCommitted int8 = 1

func startOffsets() offsetQuery { return offsetQuery{timestamp: EarliestOffset} }
func endOffsets() offsetQuery   { return offsetQuery{timestamp: LatestOffset} }
func stableOffsets() offsetQuery {
	return offsetQuery{timestamp: LatestOffset, isolation: readCommitted}
}

// alwaysFound reports whether every log has an answer, as it has both its ends.
func (q offsetQuery) alwaysFound() bool {
	return q.timestamp == LatestOffset || q.timestamp == EarliestOffset
}

func wholeTopics(topics []string) kadm.TopicsSet {
	set := kadm.TopicsSet{}
	set.MergeTopics(topics)
	return set
}

// listOffsets lists a set, in which a topic without partitions stands for all
// of them and no topic for all topics. The partitions that are cached are asked
// for at once, beside the Metadata request that checks them.
func (c *Client) listOffsets(ctx context.Context, query offsetQuery, set kadm.TopicsSet) (kadm.ListedOffsets, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	l := &offsetListing{pipeline: c.newPipeline(), ctx: ctx, query: query, listed: kadm.ListedOffsets{}}
	items := partitionItems(set)
	whole := sortedSet(set.EmptyTopics())
	cached := c.r.Snapshot()
	guessed := map[string]int32{}
	for _, topic := range whole {
		guessed[topic] = cached.Partitions(topic)
		items = appendPartitions(items, topic, 0, guessed[topic])
	}
	l.ask(items)
	if len(set) == 0 || len(whole) > 0 {
		l.checkPartitions(whole, guessed)
	}
	l.run()

	// A topic may have been deleted or made again since it was cached.
	isGone := func(topic string, partition int32) bool {
		count, checked := l.counts[topic]
		return checked && partition >= count
	}
	for topic := range guessed {
		maps.DeleteFunc(l.listed[topic], func(partition int32, _ kadm.ListedOffset) bool {
			return isGone(topic, partition)
		})
	}
	failed := filter(l.failed, func(f *resolver.ItemError) bool { return !isGone(f.Item.Name, f.Item.Partition) })
	return l.listed, resolver.Partial(failed)
}

func appendPartitions(items []resolver.Item, topic string, from, to int32) []resolver.Item {
	for p := from; p < to; p++ {
		items = append(items, resolver.PartitionItem(topic, p))
	}
	return items
}

// An offsetListing gathers the answers to one query.
type offsetListing struct {
	*pipeline
	ctx    context.Context
	query  offsetQuery
	counts map[string]int32 // of the topics whose partitions were checked
	listed kadm.ListedOffsets
	failed []*resolver.ItemError
}

func (l *offsetListing) ask(items []resolver.Item) {
	answer := func(item resolver.Item, p *kmsg.ListOffsetsResponseTopicPartition) {
		store(l.listed, item.Name, item.Partition, kadm.ListedOffset{
			Topic: item.Name, Partition: item.Partition, Timestamp: p.Timestamp, Offset: p.Offset,
			LeaderEpoch: p.LeaderEpoch,
		})
	}
	l.sendListOffsets(l.ctx, l.query, l.query.request(l.ctx, items), answer, l.fail, func() {})
}

func (l *offsetListing) fail(item resolver.Item, broker int32, err error) {
	l.failed = append(l.failed, &resolver.ItemError{Item: item, Broker: broker, Err: err})
	if item != resolver.WholeRequest() {
		store(l.listed, item.Name, item.Partition, kadm.ListedOffset{
			Topic: item.Name, Partition: item.Partition, Timestamp: -1, Offset: -1, LeaderEpoch: -1, Err: err,
		})
	}
}

// checkPartitions asks for the partitions beyond those that were guessed.
func (l *offsetListing) checkPartitions(topics []string, guessed map[string]int32) {
	l.counts = map[string]int32{}
	l.send(l.ctx, metadataRequest(topics), func(part resolver.Part) {
		var more []resolver.Item
		for _, t := range part.Response.(*kmsg.MetadataResponse).Topics {
			name := orZero(t.Topic)
			if t.IsInternal && len(topics) == 0 {
				continue
			}
			l.counts[name] = int32(len(t.Partitions))
			if t.ErrorCode != 0 {
				l.counts[name] = 0
				l.fail(resolver.TopicItem(name), part.Broker, kerr.ErrorForCode(t.ErrorCode))
			}
			more = appendPartitions(more, name, guessed[name], l.counts[name])
		}
		l.ask(more)
	}, func(failed []*resolver.ItemError) {
		cause := resolver.WholeRequest().Failed(resolver.ErrMissing)
		if len(failed) > 0 {
			cause = failed[0]
		}
		for _, topic := range topics {
			if _, checked := l.counts[topic]; !checked {
				l.fail(resolver.TopicItem(topic), cause.Broker, cause.Err)
			}
		}
		if len(topics) == 0 {
			l.failed = append(l.failed, failed...)
		}
	})
}

// sendListOffsets gives each partition of req to either answer or fail. It calls
// afterReply once it has read each broker's reply.
func (p *pipeline) sendListOffsets(
	ctx context.Context, query offsetQuery, req *kmsg.ListOffsetsRequest,
	answer func(resolver.Item, *kmsg.ListOffsetsResponseTopicPartition),
	fail func(item resolver.Item, broker int32, err error), afterReply func(),
) {
	if len(req.Topics) == 0 {
		return
	}
	p.send(ctx, req, func(part resolver.Part) {
		defer afterReply()
		for _, t := range part.Response.(*kmsg.ListOffsetsResponse).Topics {
			for i := range t.Partitions {
				listed := &t.Partitions[i]
				item := resolver.PartitionItem(t.Topic, listed.Partition)
				switch {
				case listed.ErrorCode != 0:
					fail(item, part.Broker, kerr.ErrorForCode(listed.ErrorCode))
				case listed.Offset < 0 && query.alwaysFound():
					fail(item, part.Broker, fmt.Errorf("the offset is %w", resolver.ErrMissing))
				default:
					answer(item, listed)
				}
			}
		}
	}, func(failed []*resolver.ItemError) {
		for _, f := range failed {
			fail(f.Item, f.Broker, f.Err)
		}
	})
}

// request asks about items, which must be grouped by topic.
func (q offsetQuery) request(ctx context.Context, items []resolver.Item) *kmsg.ListOffsetsRequest {
	req := kmsg.NewPtrListOffsetsRequest()
	req.ReplicaID = -1 // Any other id is taken for a follower, which is told the log's very end.
	req.IsolationLevel = q.isolation
	req.TimeoutMillis = brokerTimeout(ctx)
	partitions := make([]kmsg.ListOffsetsRequestTopicPartition, len(items)) // The topics share one allocation.
	first := 0
	for i, item := range items {
		partitions[i] = kmsg.ListOffsetsRequestTopicPartition{
			Partition: item.Partition, CurrentLeaderEpoch: -1, Timestamp: q.timestamp, MaxNumOffsets: 1,
		}
		lastOfTopic := i+1 == len(items) || items[i+1].Name != item.Name
		if lastOfTopic {
			req.Topics = append(req.Topics, kmsg.ListOffsetsRequestTopic{
				Topic: item.Name, Partitions: slices.Clip(partitions[first : i+1]),
			})
			first = i + 1
		}
	}
	return req
}

package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/internal/steps"
)

// The positions that [Client.ListOffsets] takes in place of a time.
const (
	LatestOffset        int64 = -1 // the high watermark
	EarliestOffset      int64 = -2
	MaxTimestampOffset  int64 = -3 // the record with the latest timestamp
	EarliestLocalOffset int64 = -4 // the first that is not only in tiered storage
	LatestTieredOffset  int64 = -5
)

// ListOffsets is the general form of [Client.ListEndOffsets] and its kin. It
// finds a position, or the first record at or after a time in Unix milliseconds,
// in each partition of s. Where there is no such record the offset is -1.
func (c *Client) ListOffsets(ctx context.Context, timestamp int64, s kadm.TopicsSet) (kadm.ListedOffsets, error) {
	return c.listOffsets(ctx, offsetQuery{timestamp: timestamp}, s)
}

// ListStartOffsets returns the first offset of each partition of the named
// topics, or of all that are not internal.
//
// Like the other listings of offsets, it always checks how many partitions the
// topics have now. A topic that cannot be read has one entry, for partition -1,
// and every entry with an error has the offset -1.
func (c *Client) ListStartOffsets(ctx context.Context, topics ...string) (kadm.ListedOffsets, error) {
	return c.listOffsets(ctx, startOffsets(), wholeTopics(topics))
}

// ListEndOffsets returns each partition's high watermark.
func (c *Client) ListEndOffsets(ctx context.Context, topics ...string) (kadm.ListedOffsets, error) {
	return c.listOffsets(ctx, endOffsets(), wholeTopics(topics))
}

// ListCommittedOffsets returns each partition's last stable offset: the end,
// or the start of the oldest open transaction. It has nothing to do with groups.
func (c *Client) ListCommittedOffsets(ctx context.Context, topics ...string) (kadm.ListedOffsets, error) {
	return c.listOffsets(ctx, stableOffsets(), wholeTopics(topics))
}

// ListMaxTimestampOffsets returns the offset and time of each partition's record
// with the latest timestamp, or -1 for an empty partition.
func (c *Client) ListMaxTimestampOffsets(ctx context.Context, topics ...string) (kadm.ListedOffsets, error) {
	return c.listOffsets(ctx, offsetQuery{timestamp: -3}, wholeTopics(topics))
}

// ListOffsetsAfterMilli returns each partition's first record at or after a
// time. Where there is none it returns the end, with the timestamp -1.
func (c *Client) ListOffsetsAfterMilli(ctx context.Context, millisecond int64, topics ...string) (kadm.ListedOffsets, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	half, cancelHalf := steps.Share(ctx, 0.5)
	defer cancelHalf()
	query := offsetQuery{timestamp: max(millisecond, 0)}
	listed, err := c.listOffsets(half, query, wholeTopics(topics))
	var unmatched kadm.TopicsSet
	listed.Each(func(o kadm.ListedOffset) {
		if o.Err == nil && o.Offset < 0 {
			unmatched.Add(o.Topic, o.Partition)
		}
	})
	if len(unmatched) == 0 {
		return listed, err
	}
	rest, cancelRest := steps.Share(ctx, 0.5)
	defer cancelRest()
	ends, endErr := c.listOffsets(rest, endOffsets(), unmatched)
	clear(unmatched)
	ends.Each(func(o kadm.ListedOffset) {
		if listed[o.Topic][o.Partition] = o; o.Err == nil {
			unmatched.Add(o.Topic, o.Partition)
		}
	})
	if len(unmatched) == 0 {
		return listed, resolver.Join(err, endErr)
	}
	// A record that matches may have been written before the end was read.
	late, lateErr := c.listOffsets(ctx, query, unmatched)
	late.Each(func(o kadm.ListedOffset) {
		if o.Err != nil || o.Offset >= 0 {
			listed[o.Topic][o.Partition] = o
		}
	})
	return listed, resolver.Join(err, endErr, lateErr)
}

// An offsetQuery is what ListOffsets asks of each partition.
type offsetQuery struct {
	timestamp int64
	isolation int8
}

func startOffsets() offsetQuery  { return offsetQuery{timestamp: -2} }
func endOffsets() offsetQuery    { return offsetQuery{timestamp: -1} }
func stableOffsets() offsetQuery { return offsetQuery{timestamp: -1, isolation: 1} }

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
	items, cached := partitionItems(set), c.r.Snapshot()
	whole := set.EmptyTopics()
	guessed := map[string]int32{}
	slices.Sort(whole)
	for _, topic := range whole {
		guessed[topic] = cached.Partitions(topic)
		items = appendPartitions(items, topic, 0, guessed[topic])
	}
	l.ask(items)
	if len(set) == 0 || len(whole) > 0 {
		l.checkPartitions(whole, guessed)
	}
	l.run()

	// A topic may have been deleted or recreated since it was cached.
	stale := func(topic string, partition int32) bool {
		n, checked := l.counts[topic]
		return checked && partition >= n
	}
	for topic := range guessed {
		for partition := range l.listed[topic] {
			if stale(topic, partition) {
				delete(l.listed[topic], partition)
			}
		}
	}
	return l.listed, resolver.Partial(slices.DeleteFunc(l.failed, func(f *resolver.ItemError) bool { return stale(f.Item.Name, f.Item.Partition) }))
}

func appendPartitions(items []resolver.Item, topic string, from, to int32) []resolver.Item {
	for p := from; p < to; p++ {
		items = append(items, resolver.PartitionItem(topic, p))
	}
	return items
}

type offsetListing struct {
	*pipeline
	ctx    context.Context
	query  offsetQuery
	counts map[string]int32 // of the topics whose partitions were checked
	listed kadm.ListedOffsets
	failed []*resolver.ItemError
}

func (l *offsetListing) ask(items []resolver.Item) {
	l.listOffsets(l.ctx, l.query, items, func(item resolver.Item, p *kmsg.ListOffsetsResponseTopicPartition) {
		store(l.listed, item.Name, item.Partition, kadm.ListedOffset{
			Topic: item.Name, Partition: item.Partition, Timestamp: p.Timestamp, Offset: p.Offset, LeaderEpoch: p.LeaderEpoch,
		})
	}, l.fail)
}

func (l *offsetListing) fail(item resolver.Item, broker int32, err error) {
	l.failed = append(l.failed, &resolver.ItemError{Item: item, Broker: broker, Err: err})
	if item.Name != "" {
		store(l.listed, item.Name, item.Partition, kadm.ListedOffset{
			Topic: item.Name, Partition: item.Partition, Timestamp: -1, Offset: -1, LeaderEpoch: -1, Err: err,
		})
	}
}

// checkPartitions asks for the partitions beyond those that were guessed.
func (l *offsetListing) checkPartitions(topics []string, guessed map[string]int32) {
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = convertEach(topics, func(name *string) kmsg.MetadataRequestTopic { return kmsg.MetadataRequestTopic{Topic: name} })
	l.counts = map[string]int32{}
	l.send(l.ctx, req, func(part resolver.Part) {
		var more []resolver.Item
		for _, t := range part.Response.(*kmsg.MetadataResponse).Topics {
			name := orZero(t.Topic)
			if t.IsInternal && len(topics) == 0 {
				continue
			}
			if l.counts[name] = int32(len(t.Partitions)); t.ErrorCode != 0 {
				l.counts[name] = 0
				l.fail(resolver.TopicItem(name), part.Broker, kerr.ErrorForCode(t.ErrorCode))
			}
			more = appendPartitions(more, name, guessed[name], l.counts[name])
		}
		l.ask(more)
	}, func(failed []*resolver.ItemError) {
		for _, topic := range topics {
			if _, checked := l.counts[topic]; !checked {
				cause := cmp.Or(append(failed, nil)[0], resolver.WholeRequest().Failed(resolver.ErrMissing))
				l.fail(resolver.TopicItem(topic), cause.Broker, cause.Err)
			}
		}
		if len(topics) == 0 {
			l.failed = append(l.failed, failed...)
		}
	})
}

// listOffsets asks about partitions, which must be grouped by topic. Each goes
// to either answer or fail.
func (p *pipeline) listOffsets(
	ctx context.Context, query offsetQuery, items []resolver.Item,
	answer func(resolver.Item, *kmsg.ListOffsetsResponseTopicPartition), fail func(item resolver.Item, broker int32, err error),
) {
	p.sendListOffsets(ctx, query, query.request(ctx, items), answer, fail, func() {})
}

// sendListOffsets is listOffsets for a request that is built already. It calls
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
				switch item := resolver.PartitionItem(t.Topic, listed.Partition); {
				case listed.ErrorCode != 0:
					fail(item, part.Broker, kerr.ErrorForCode(listed.ErrorCode))
				case listed.Offset < 0 && (query.timestamp == -1 || query.timestamp == -2): // every log has both ends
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

func (q offsetQuery) request(ctx context.Context, items []resolver.Item) *kmsg.ListOffsetsRequest {
	req := kmsg.NewPtrListOffsetsRequest()
	req.ReplicaID, req.IsolationLevel = -1, q.isolation
	req.TimeoutMillis = brokerTimeout(ctx)
	partitions := make([]kmsg.ListOffsetsRequestTopicPartition, len(items))
	first := 0
	for i, item := range items {
		partitions[i] = kmsg.ListOffsetsRequestTopicPartition{Partition: item.Partition, CurrentLeaderEpoch: -1, Timestamp: q.timestamp, MaxNumOffsets: 1}
		if i+1 == len(items) || items[i+1].Name != item.Name {
			req.Topics = append(req.Topics, kmsg.ListOffsetsRequestTopic{Topic: item.Name, Partitions: partitions[first : i+1 : i+1]})
			first = i + 1
		}
	}
	return req
}

package admin

import (
	"context"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

// CommitOffsets commits offsets for a group that has no members, and creates the
// group if it is missing. It refuses the whole call if an offset is negative,
// and checks nothing else: [Client.PlanReset] is the careful way.
func (c *Client) CommitOffsets(ctx context.Context, group string, offsets kadm.Offsets) (kadm.OffsetResponses, error) {
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Group = group
	for _, t := range byTopic(partitionItems(offsets)) {
		topic := kmsg.OffsetCommitRequestTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			o := offsets[t.Topic][p]
			topic.Partitions = append(topic.Partitions, kmsg.OffsetCommitRequestTopicPartition{
				Partition: p, Offset: o.At, Timestamp: -1, LeaderEpoch: o.LeaderEpoch, Metadata: &o.Metadata,
			})
		}
		req.Topics = append(req.Topics, topic)
	}
	return writeOffsets(ctx, c, req, group, offsets, func(out *outcomes, resp *kmsg.OffsetCommitResponse) {
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				out.record(resolver.PartitionItem(t.Topic, p.Partition), p.ErrorCode, nil)
			}
		}
	})
}

// AlterShareGroupOffsets is [Client.CommitOffsets] for a share group's start offsets.
func (c *Client) AlterShareGroupOffsets(
	ctx context.Context, group string, offsets kadm.Offsets,
) (kadm.OffsetResponses, error) {
	req := &kmsg.AlterShareGroupOffsetsRequest{GroupID: group}
	for _, t := range byTopic(partitionItems(offsets)) {
		topic := kmsg.AlterShareGroupOffsetsRequestTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.AlterShareGroupOffsetsRequestTopicPartition{
				Partition: p, StartOffset: offsets[t.Topic][p].At,
			})
		}
		req.Topics = append(req.Topics, topic)
	}
	return writeOffsets(ctx, c, req, group, offsets, func(out *outcomes, resp *kmsg.AlterShareGroupOffsetsResponse) {
		if !out.recordAll(resp.ErrorCode, resp.ErrorMessage) {
			return
		}
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				out.record(resolver.PartitionItem(t.Topic, p.Partition), p.ErrorCode, p.ErrorMessage)
			}
		}
	})
}

// writeOffsets sends req, which writes offsets, unless one of them is negative.
func writeOffsets[R kmsg.Response](
	ctx context.Context, c *Client, req kmsg.Request, group string, offsets kadm.Offsets, read func(*outcomes, R),
) (kadm.OffsetResponses, error) {
	items := partitionItems(offsets)
	for _, item := range items {
		if offsets[item.Name][item.Partition].At < 0 {
			return nil, resolver.Invalidf("nothing was written: the offset of %s is negative", item)
		}
	}
	out := groupExchange(ctx, c, req, group, items, read)
	results := kadm.OffsetResponses{}
	for _, item := range items {
		result := kadm.OffsetResponse{Offset: offsets[item.Name][item.Partition], Err: out.errOf(item)}
		store(results, item.Name, item.Partition, result)
	}
	return results, out.err()
}

// groupExchange is exchange for a request that the resolver routes as one item,
// its group, and that is answered item by item. With no items it sends nothing.
func groupExchange[R kmsg.Response](
	ctx context.Context, c *Client, req kmsg.Request, group string, items []resolver.Item, read func(*outcomes, R),
) *outcomes {
	if len(items) == 0 {
		return &outcomes{}
	}
	out := exchange(ctx, c, req, items, read)
	if whole, failed := out.byItem[resolver.GroupItem(group)]; failed {
		clear(out.byItem)
		out.fill(whole)
	}
	return out
}

// DeleteOffsets deletes a group's commits in the given partitions. A topic given
// without partitions is left alone. The group may be active, as long as no
// member subscribes to the topic.
func (c *Client) DeleteOffsets(
	ctx context.Context, group string, s kadm.TopicsSet,
) (kadm.DeleteOffsetsResponses, error) {
	items := partitionItems(s)
	req := &kmsg.OffsetDeleteRequest{Group: group}
	for _, t := range byTopic(items) {
		topic := kmsg.OffsetDeleteRequestTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetDeleteRequestTopicPartition{Partition: p})
		}
		req.Topics = append(req.Topics, topic)
	}
	out := groupExchange(ctx, c, req, group, items, func(out *outcomes, resp *kmsg.OffsetDeleteResponse) {
		if !out.recordAll(resp.ErrorCode, nil) {
			return
		}
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				out.record(resolver.PartitionItem(t.Topic, p.Partition), p.ErrorCode, nil)
			}
		}
	})
	deleted := kadm.DeleteOffsetsResponses{}
	for _, item := range items {
		store(deleted, item.Name, item.Partition, out.errOf(item))
	}
	return deleted, out.err()
}

// DeleteShareGroupOffsets deletes the offsets that a share group with no members
// has in the given topics, and returns each topic's error or nil.
func (c *Client) DeleteShareGroupOffsets(
	ctx context.Context, group string, topics ...string,
) (map[string]error, error) {
	items := topicItems(topics)
	req := &kmsg.DeleteShareGroupOffsetsRequest{GroupID: group}
	for _, item := range items {
		req.Topics = append(req.Topics, kmsg.DeleteShareGroupOffsetsRequestTopic{Topic: item.Name})
	}
	out := groupExchange(ctx, c, req, group, items, func(out *outcomes, resp *kmsg.DeleteShareGroupOffsetsResponse) {
		if !out.recordAll(resp.ErrorCode, resp.ErrorMessage) {
			return
		}
		for _, t := range resp.Topics {
			out.record(resolver.TopicItem(t.Topic), t.ErrorCode, t.ErrorMessage)
		}
	})
	deleted := make(map[string]error, len(items))
	for _, item := range items {
		deleted[item.Name] = out.errOf(item)
	}
	return deleted, out.err()
}

package admin

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

// GroupOffsets is a group with its offsets, and no look at the logs.
type GroupOffsets struct {
	DescribedGroup

	// Offsets holds the commits, or a share group's start offsets. It is whole
	// unless Err is set.
	Offsets kadm.Offsets
}

// DescribeGroupOffsets is [Client.DescribeGroups] with each group's offsets.
// Unlike [Client.FetchOffsets] it serves every type of group, tells a missing
// group from one with no commits, and waits for commits that are part of an
// open transaction.
func (c *Client) DescribeGroupOffsets(ctx context.Context, groups ...string) ([]GroupOffsets, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	s := c.newGroupReader(ctx)
	s.withOffsets, s.exact = true, true
	found, failed := s.readGroups(groups)
	described := make([]GroupOffsets, len(found))
	for i, g := range found {
		described[i] = GroupOffsets{g.DescribedGroup, kadm.Offsets{}}
		for _, o := range fetchedOffsets(g.commits).Sorted() {
			if o.Err != nil && described[i].Err == nil {
				described[i].Err = fmt.Errorf("%s: %w", resolver.PartitionItem(o.Topic, o.Partition), o.Err)
				failed = append(failed, &resolver.ItemError{Item: resolver.GroupItem(g.Group), Broker: g.Coordinator, Err: described[i].Err})
			} else if o.Err == nil && o.At >= 0 {
				described[i].Offsets.Add(o.Offset)
			}
		}
	}
	return described, resolver.Partial(failed)
}

// FetchOffsets returns a group's commits. A group that does not exist has none.
func (c *Client) FetchOffsets(ctx context.Context, group string) (kadm.OffsetResponses, error) {
	fetched, err := c.FetchManyOffsets(ctx, group)
	return fetched[group].Fetched, err
}

// FetchManyOffsets is [Client.FetchOffsets] for several groups, with one request
// to each coordinator.
func (c *Client) FetchManyOffsets(ctx context.Context, groups ...string) (kadm.FetchOffsetsResponses, error) {
	items := nameItems(resolver.KindGroup, groups)
	fetched := make(kadm.FetchOffsetsResponses, len(items))
	if len(items) == 0 {
		return fetched, nil
	}
	req := &kmsg.OffsetFetchRequest{Groups: convertEach(items, func(item *resolver.Item) kmsg.OffsetFetchRequestGroup {
		return kmsg.OffsetFetchRequestGroup{Group: item.Name, MemberEpoch: -1}
	})}
	l := exchange(ctx, c, req, items, func(l *outcomes, resp *kmsg.OffsetFetchResponse) {
		for _, g := range resp.Groups {
			if !l.record(resolver.GroupItem(g.Group), g.ErrorCode, nil) {
				continue
			}
			offsets := fetchedOffsets(g.Topics)
			fetched[g.Group] = kadm.FetchOffsetsResponse{Group: g.Group, Fetched: offsets}
			for _, t := range g.Topics {
				for _, p := range t.Partitions {
					if p.ErrorCode != 0 {
						l.record(resolver.PartitionItem(t.Topic, p.Partition), p.ErrorCode, nil)
					}
				}
			}
		}
	})
	for _, item := range items {
		if err := l.errOf(item); err != nil {
			fetched[item.Name] = kadm.FetchOffsetsResponse{Group: item.Name, Err: err}
		}
	}
	return fetched, l.err()
}

func fetchedOffsets(topics []kmsg.OffsetFetchResponseGroupTopic) kadm.OffsetResponses {
	offsets := make(kadm.OffsetResponses, len(topics))
	for _, t := range topics {
		partitions := make(map[int32]kadm.OffsetResponse, len(t.Partitions))
		for _, p := range t.Partitions {
			partitions[p.Partition] = kadm.OffsetResponse{
				Offset: kadm.Offset{Topic: t.Topic, Partition: p.Partition, At: p.Offset, LeaderEpoch: p.LeaderEpoch, Metadata: orZero(p.Metadata)},
				Err:    kerr.ErrorForCode(p.ErrorCode),
			}
		}
		offsets[t.Topic] = partitions
	}
	return offsets
}

// CommitOffsets commits offsets for a group that has no members, and creates the
// group if it is missing. It refuses the whole call if an offset is negative,
// and checks nothing else: [Client.PlanReset] is the careful way.
func (c *Client) CommitOffsets(ctx context.Context, group string, os kadm.Offsets) (kadm.OffsetResponses, error) {
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Group = group
	for _, t := range byTopic(partitionItems(os)) {
		req.Topics = append(req.Topics, kmsg.OffsetCommitRequestTopic{Topic: t.Topic, Partitions: convertEach(t.Partitions, func(p *int32) kmsg.OffsetCommitRequestTopicPartition {
			o := os[t.Topic][*p]
			return kmsg.OffsetCommitRequestTopicPartition{Partition: *p, Offset: o.At, Timestamp: -1, LeaderEpoch: o.LeaderEpoch, Metadata: &o.Metadata}
		})})
	}
	return writeOffsets(ctx, c, req, group, os, func(l *outcomes, resp *kmsg.OffsetCommitResponse) {
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				l.record(resolver.PartitionItem(t.Topic, p.Partition), p.ErrorCode, nil)
			}
		}
	})
}

// AlterShareGroupOffsets is [Client.CommitOffsets] for a share group's start offsets.
func (c *Client) AlterShareGroupOffsets(ctx context.Context, group string, os kadm.Offsets) (kadm.OffsetResponses, error) {
	req := &kmsg.AlterShareGroupOffsetsRequest{GroupID: group}
	for _, t := range byTopic(partitionItems(os)) {
		req.Topics = append(req.Topics, kmsg.AlterShareGroupOffsetsRequestTopic{Topic: t.Topic, Partitions: convertEach(t.Partitions, func(p *int32) kmsg.AlterShareGroupOffsetsRequestTopicPartition {
			return kmsg.AlterShareGroupOffsetsRequestTopicPartition{Partition: *p, StartOffset: os[t.Topic][*p].At}
		})})
	}
	return writeOffsets(ctx, c, req, group, os, func(l *outcomes, resp *kmsg.AlterShareGroupOffsetsResponse) {
		if !l.recordAll(resp.ErrorCode, resp.ErrorMessage) {
			return
		}
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				l.record(resolver.PartitionItem(t.Topic, p.Partition), p.ErrorCode, p.ErrorMessage)
			}
		}
	})
}

func writeOffsets[R kmsg.Response](ctx context.Context, c *Client, req kmsg.Request, group string, os kadm.Offsets, read func(*outcomes, R)) (kadm.OffsetResponses, error) {
	items := partitionItems(os)
	for _, item := range items {
		if os[item.Name][item.Partition].At < 0 {
			return nil, resolver.Invalidf("nothing was written: the offset of %s is negative", item)
		}
	}
	l := groupExchange(ctx, c, req, group, items, read)
	written := kadm.OffsetResponses{}
	for _, item := range items {
		store(written, item.Name, item.Partition, kadm.OffsetResponse{Offset: os[item.Name][item.Partition], Err: l.errOf(item)})
	}
	return written, l.err()
}

// groupExchange is exchange for a request that the resolver routes as one item,
// its group, and that is answered item by item. With no items it sends nothing.
func groupExchange[R kmsg.Response](ctx context.Context, c *Client, req kmsg.Request, group string, items []resolver.Item, read func(*outcomes, R)) *outcomes {
	if len(items) == 0 {
		return &outcomes{}
	}
	answered := false
	l := exchange(ctx, c, req, items, func(l *outcomes, resp R) {
		answered = true
		read(l, resp)
	})
	if whole, failed := l.byItem[resolver.GroupItem(group)]; failed && !answered {
		clear(l.byItem)
		l.fill(whole)
	}
	return l
}

// DeleteOffsets deletes a group's commits in the given partitions. A topic given
// without partitions is left alone. The group may be active, as long as no
// member subscribes to the topic.
func (c *Client) DeleteOffsets(ctx context.Context, group string, s kadm.TopicsSet) (kadm.DeleteOffsetsResponses, error) {
	items := partitionItems(s)
	req := &kmsg.OffsetDeleteRequest{Group: group}
	for _, t := range byTopic(items) {
		req.Topics = append(req.Topics, kmsg.OffsetDeleteRequestTopic{Topic: t.Topic, Partitions: convertEach(t.Partitions, func(p *int32) kmsg.OffsetDeleteRequestTopicPartition {
			return kmsg.OffsetDeleteRequestTopicPartition{Partition: *p}
		})})
	}
	l := groupExchange(ctx, c, req, group, items, func(l *outcomes, resp *kmsg.OffsetDeleteResponse) {
		if !l.recordAll(resp.ErrorCode, nil) {
			return
		}
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				l.record(resolver.PartitionItem(t.Topic, p.Partition), p.ErrorCode, nil)
			}
		}
	})
	deleted := kadm.DeleteOffsetsResponses{}
	for _, item := range items {
		store(deleted, item.Name, item.Partition, l.errOf(item))
	}
	return deleted, l.err()
}

// DeleteShareGroupOffsets deletes the offsets that a share group with no members
// has in the given topics, and returns each topic's error or nil.
func (c *Client) DeleteShareGroupOffsets(ctx context.Context, group string, topics ...string) (map[string]error, error) {
	items := nameItems(resolver.KindTopic, topics)
	req := &kmsg.DeleteShareGroupOffsetsRequest{GroupID: group, Topics: convertEach(items, func(item *resolver.Item) kmsg.DeleteShareGroupOffsetsRequestTopic {
		return kmsg.DeleteShareGroupOffsetsRequestTopic{Topic: item.Name}
	})}
	l := groupExchange(ctx, c, req, group, items, func(l *outcomes, resp *kmsg.DeleteShareGroupOffsetsResponse) {
		if !l.recordAll(resp.ErrorCode, resp.ErrorMessage) {
			return
		}
		for _, t := range resp.Topics {
			l.record(resolver.TopicItem(t.Topic), t.ErrorCode, t.ErrorMessage)
		}
	})
	deleted := make(map[string]error, len(items))
	for _, item := range items {
		deleted[item.Name] = l.errOf(item)
	}
	return deleted, l.err()
}

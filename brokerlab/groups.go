package brokerlab

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/metadata"
	"github.com/kroute/kroute/brokerlab/internal/replica"
)

// askCoordinator sends req to a group's coordinator. It fails with GROUP_ID_NOT_FOUND
// while the lab has had no group at all.
func askCoordinator[R kmsg.Response](ctx context.Context, l *Lab, group string, req kmsg.Request) (resp R, err error) {
	topic := l.ctl.Image().Topics.ByName(metadata.OffsetsTopic)
	if topic == nil {
		return resp, kerr.GroupIDNotFound
	}
	coordinator, err := l.leader(topic.Name, partitionOf(topic, group))
	if err != nil {
		return resp, err
	}
	answer, err := peers{l}.Request(ctx, coordinator.id, req)
	if err != nil {
		return resp, cmp.Or(ctx.Err(), err)
	}
	return answer.(R), nil
}

// Commits returns a group's committed offsets, by topic and partition. An unknown group has none.
func (l *Lab) Commits(ctx context.Context, group string) (map[string]map[int32]int64, error) {
	commits := map[string]map[int32]int64{}
	if l.ctl.Image().Topics.ByName(metadata.OffsetsTopic) == nil {
		return commits, nil
	}
	resp, err := askCoordinator[*kmsg.OffsetFetchResponse](ctx, l, group, &kmsg.OffsetFetchRequest{
		Version: 7, Group: group,
	})
	if err == nil {
		err = kerr.ErrorForCode(resp.ErrorCode)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the commits of %q: %w", group, err)
	}
	for _, t := range resp.Topics {
		commits[t.Topic] = map[int32]int64{}
		for _, p := range t.Partitions {
			commits[t.Topic][p.Partition] = p.Offset
		}
	}
	return commits, nil
}

// AwaitMembers waits until a group of any kind has count members, and has
// finished rebalancing. With zero it waits until all have left a group that exists.
func (l *Lab) AwaitMembers(ctx context.Context, group string, count int) error {
	return await(ctx, func() error {
		state, members, err := l.groupState(ctx, group)
		switch {
		case err != nil:
			return fmt.Errorf("describing group %q: %w", group, err)
		case members != count || state != "Stable" && state != "Empty":
			return fmt.Errorf("group %q is %s with %d members, and %d are awaited", group, state, members, count)
		}
		return nil
	})
}

func (l *Lab) groupState(ctx context.Context, group string) (state string, members int, err error) {
	groups := []string{group}
	consumer, err := askCoordinator[*kmsg.ConsumerGroupDescribeResponse](ctx, l, group,
		&kmsg.ConsumerGroupDescribeRequest{Groups: groups})
	if err != nil {
		return "", 0, err
	}
	if g := consumer.Groups[0]; g.ErrorCode != kerr.GroupIDNotFound.Code {
		return g.State, len(g.Members), kerr.ErrorForCode(g.ErrorCode)
	}
	share, err := describeShareGroup(ctx, l, group)
	if err != nil {
		return "", 0, err
	}
	if share != nil {
		return share.GroupState, len(share.Members), nil
	}
	classic, err := askCoordinator[*kmsg.DescribeGroupsResponse](ctx, l, group,
		&kmsg.DescribeGroupsRequest{Version: 6, Groups: groups})
	if err != nil {
		return "", 0, err
	}
	g := classic.Groups[0]
	return g.State, len(g.Members), kerr.ErrorForCode(g.ErrorCode)
}

// describeShareGroup returns nil if the id is not that of a share group.
func describeShareGroup(ctx context.Context, l *Lab, group string) (*kmsg.ShareGroupDescribeResponseGroup, error) {
	resp, err := askCoordinator[*kmsg.ShareGroupDescribeResponse](ctx, l, group,
		&kmsg.ShareGroupDescribeRequest{Version: 1, GroupIDs: []string{group}})
	if err == nil {
		err = kerr.ErrorForCode(resp.Groups[0].ErrorCode)
	}
	switch {
	case errors.Is(err, kerr.GroupIDNotFound), errors.Is(err, kerr.UnsupportedVersion):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return &resp.Groups[0], nil
}

// shareLags returns a share group's lag in each partition of a topic in which it is known.
func (l *Lab) shareLags(ctx context.Context, group, topic string) (map[int32]int64, error) {
	resp, err := askCoordinator[*kmsg.DescribeShareGroupOffsetsResponse](ctx, l, group,
		&kmsg.DescribeShareGroupOffsetsRequest{
			Version: 1, Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{GroupID: group}},
		})
	if err != nil {
		return nil, err
	}
	lags := map[int32]int64{}
	for _, t := range resp.Groups[0].Topics {
		for _, p := range t.Partitions {
			if t.Topic == topic && p.ErrorCode == 0 && p.Lag >= 0 {
				lags[p.Partition] = p.Lag
			}
		}
	}
	return lags, kerr.ErrorForCode(resp.Groups[0].ErrorCode)
}

// AwaitConsumed waits until a group has committed past the last record that
// [Lab.Records] finds in each partition of a topic. A share group must have no lag there.
func (l *Lab) AwaitConsumed(ctx context.Context, group, topic string) error {
	return await(ctx, func() error {
		t := l.ctl.Image().Topics.ByName(topic)
		if t == nil {
			return fmt.Errorf("topic %s: %w", topic, kerr.UnknownTopicOrPartition)
		}
		commits, err := l.Commits(ctx, group)
		if err != nil {
			return err
		}
		var lags map[int32]int64
		share, err := describeShareGroup(ctx, l, group)
		if share != nil {
			lags, err = l.shareLags(ctx, group, topic)
		}
		if err != nil {
			return fmt.Errorf("describing group %q: %w", group, err)
		}
		for partition := range int32(len(t.Partitions)) {
			end, err := l.committedEnd(topic, partition)
			if err != nil {
				return fmt.Errorf("reading %s/%d: %w", topic, partition, err)
			}
			if lag, known := lags[partition]; share != nil && end > 0 && (!known || lag > 0) {
				return fmt.Errorf("share group %q is not done with every record of %s/%d", group, topic, partition)
			}
			if at := commits[topic][partition]; share == nil && at < end {
				return fmt.Errorf("group %q is at offset %d of %d in %s/%d", group, at, end, topic, partition)
			}
		}
		return nil
	})
}

// committedEnd returns the offset after the last record that a consumer can get, or 0 if there is none.
func (l *Lab) committedEnd(topic string, partition int32) (int64, error) {
	leader, err := l.leader(topic, partition)
	if err != nil {
		return 0, err
	}
	_, batches, code := leader.replicas.Partition(replica.ID{Topic: topic, Partition: partition}).Committed()
	if len(batches) == 0 {
		return 0, kerr.ErrorForCode(code)
	}
	return batches[len(batches)-1].LastOffset() + 1, nil
}

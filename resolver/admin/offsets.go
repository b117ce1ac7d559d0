package admin

import (
	"context"
	"fmt"
	"maps"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/internal/steps"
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
// group from one with no commits, and always acts as with [RequireStable].
func (c *Client) DescribeGroupOffsets(ctx context.Context, groups ...string) ([]GroupOffsets, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	reader := c.newGroupReader(ctx)
	reader.withOffsets = true
	reader.exact = true
	found, failed := reader.readGroups(groups)
	described := make([]GroupOffsets, len(found))
	for i, g := range found {
		offsets := kadm.Offsets{}
		for _, o := range fetchedOffsets(g.commits).Sorted() {
			if o.Err != nil && g.Err == nil {
				g.Err = fmt.Errorf("%s: %w", resolver.PartitionItem(o.Topic, o.Partition), o.Err)
				failed = append(failed, g.failure())
			}
			if o.Err == nil && o.At >= 0 {
				offsets.Add(o.Offset)
			}
		}
		described[i] = GroupOffsets{DescribedGroup: g.DescribedGroup, Offsets: offsets}
	}
	return described, resolver.Partial(failed)
}

// FetchOffsets returns a group's commits. A group that does not exist has none.
func (c *Client) FetchOffsets(ctx context.Context, group string) (kadm.OffsetResponses, error) {
	fetched, err := c.FetchManyOffsets(ctx, group)
	return fetched[group].Fetched, err
}

// FetchManyOffsets is [Client.FetchOffsets] for the named groups, or for all if
// none is named, with one request to each coordinator.
func (c *Client) FetchManyOffsets(ctx context.Context, groups ...string) (kadm.FetchOffsetsResponses, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	if len(groups) > 0 {
		return c.fetchOffsets(ctx, groups)
	}
	step, cancel := steps.Share(ctx, 0.5)
	defer cancel()
	listed, listErr := c.ListGroups(step)
	// A share group has no commits, and Kafka does not know it as a group that could.
	maps.DeleteFunc(listed, func(_ string, g kadm.ListedGroup) bool { return g.GroupType == string(ShareGroup) })
	fetched, err := c.fetchOffsets(ctx, listed.Groups())
	return fetched, resolver.Join(listErr, err)
}

func (c *Client) fetchOffsets(ctx context.Context, groups []string) (kadm.FetchOffsetsResponses, error) {
	items := nameItems(resolver.KindGroup, groups)
	fetched := make(kadm.FetchOffsetsResponses, len(items))
	if len(items) == 0 {
		return fetched, nil
	}
	var answered []kmsg.OffsetFetchResponseGroup
	req := offsetFetchRequest(namesOf(items), c.opts.requireStable)
	out := exchange(ctx, c, req, items, func(out *outcomes, resp *kmsg.OffsetFetchResponse) {
		for _, g := range resp.Groups {
			if out.record(resolver.GroupItem(g.Group), g.ErrorCode, nil) {
				answered = append(answered, g)
			}
		}
	}, resolver.Decode(decodeKeepingStable))
	again := c.newPipeline()
	again.awaitStable(ctx, answered)
	again.run()

	for _, item := range items {
		fetched[item.Name] = kadm.FetchOffsetsResponse{Group: item.Name, Err: out.errOf(item)}
	}
	for _, g := range answered {
		fetched[g.Group] = kadm.FetchOffsetsResponse{Group: g.Group, Fetched: fetchedOffsets(g.Topics)}
	}
	eachCommit(answered, func(key commitKey, commit *fetchedCommit) {
		if commit.ErrorCode != 0 {
			coordinator := out.byItem[resolver.GroupItem(key.group)].broker
			out.byItem[key.partition] = outcome{coordinator, kerr.ErrorForCode(commit.ErrorCode)}
		}
	})
	return fetched, out.err()
}

// offsetFetchRequest asks for all commits of the groups.
func offsetFetchRequest(groups []string, stable bool) *kmsg.OffsetFetchRequest {
	return &kmsg.OffsetFetchRequest{
		RequireStable: stable,
		Groups: convertEach(groups, func(group *string) kmsg.OffsetFetchRequestGroup {
			return kmsg.OffsetFetchRequestGroup{Group: *group, MemberEpoch: -1}
		}),
	}
}

func fetchedOffsets(topics []kmsg.OffsetFetchResponseGroupTopic) kadm.OffsetResponses {
	offsets := make(kadm.OffsetResponses, len(topics))
	for _, t := range topics {
		partitions := make(map[int32]kadm.OffsetResponse, len(t.Partitions))
		for _, p := range t.Partitions {
			partitions[p.Partition] = kadm.OffsetResponse{
				Offset: kadm.Offset{
					Topic: t.Topic, Partition: p.Partition,
					At: p.Offset, LeaderEpoch: p.LeaderEpoch, Metadata: orZero(p.Metadata),
				},
				Err: kerr.ErrorForCode(p.ErrorCode),
			}
		}
		offsets[t.Topic] = partitions
	}
	return offsets
}

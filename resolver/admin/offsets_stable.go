package admin

import (
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

// A commit is unstable while a transaction holds a newer one for its partition.
// The resolver would fetch the whole group again until no commit is, and in a busy
// exactly-once group that moment never comes. So unstable commits are passed
// through the resolver as answers, and only those are asked for again.

// unstableMark stands for the offset of an unstable commit on its way through the resolver.
const unstableMark int64 = math.MinInt64

type fetchedCommit = kmsg.OffsetFetchResponseGroupTopicPartition

// decodeKeepingStable reads an OffsetFetch reply for [resolver.Decode], and swaps
// the error code of each unstable commit for unstableMark.
func decodeKeepingStable(reply kmsg.Response, body []byte) error {
	resp := reply.(*kmsg.OffsetFetchResponse)
	err := resp.ReadFrom(body)
	mark := func(p *fetchedCommit) {
		if p.ErrorCode == kerr.UnstableOffsetCommit.Code {
			p.ErrorCode = 0
			p.Offset = unstableMark
		}
	}
	for _, t := range resp.Topics { // This is the form before version 8.
		for i := range t.Partitions {
			mark((*fetchedCommit)(&t.Partitions[i]))
		}
	}
	eachCommit(resp.Groups, func(_ commitKey, p *fetchedCommit) { mark(p) })
	return err
}

type commitKey struct {
	group     string
	partition resolver.Item
}

func eachCommit(groups []kmsg.OffsetFetchResponseGroup, fn func(commitKey, *fetchedCommit)) {
	for _, g := range groups {
		for _, t := range g.Topics {
			for i := range t.Partitions {
				fn(commitKey{g.Group, resolver.PartitionItem(t.Topic, t.Partitions[i].Partition)}, &t.Partitions[i])
			}
		}
	}
}

// awaitStable replaces the marked commits in groups as each becomes stable. One
// that is still unstable when the pipeline ends has kerr.UnstableOffsetCommit.
func (p *pipeline) awaitStable(ctx context.Context, groups []kmsg.OffsetFetchResponseGroup) {
	unstable := map[commitKey]*fetchedCommit{}
	eachCommit(groups, func(key commitKey, commit *fetchedCommit) {
		if commit.Offset == unstableMark {
			commit.Offset = -1
			commit.ErrorCode = kerr.UnstableOffsetCommit.Code
			unstable[key] = commit
		}
	})
	p.fetchUnstable(ctx, unstable, firstPause)
}

func (p *pipeline) fetchUnstable(ctx context.Context, unstable map[commitKey]*fetchedCommit, pause time.Duration) {
	if len(unstable) == 0 || ctx.Err() != nil {
		return
	}
	// Only a commit that is again called unstable is worth another try.
	still := map[commitKey]*fetchedCommit{}
	onPart := func(part resolver.Part) {
		eachCommit(part.Response.(*kmsg.OffsetFetchResponse).Groups, func(key commitKey, now *fetchedCommit) {
			commit, asked := unstable[key]
			if asked && now.Offset == unstableMark {
				still[key] = commit
			} else if asked {
				*commit = *now
			}
		})
	}
	onEnd := func([]*resolver.ItemError) { p.fetchUnstable(ctx, still, min(2*pause, longestPause)) }
	p.sleep(ctx, pause, func() {
		p.send(ctx, unstableRequest(unstable), onPart, onEnd, resolver.Decode(decodeKeepingStable))
	})
}

func unstableRequest(unstable map[commitKey]*fetchedCommit) *kmsg.OffsetFetchRequest {
	byGroup := map[string]kadm.TopicsSet{}
	for key := range unstable {
		partitions := byGroup[key.group]
		partitions.Add(key.partition.Name, key.partition.Partition)
		byGroup[key.group] = partitions
	}
	req := offsetFetchRequest(slices.Sorted(maps.Keys(byGroup)), true)
	for i := range req.Groups {
		group := &req.Groups[i]
		for _, t := range byGroup[group.Group].Sorted() {
			group.Topics = append(group.Topics, kmsg.OffsetFetchRequestGroupTopic{
				Topic: t.Topic, Partitions: t.Partitions,
			})
		}
	}
	return req
}

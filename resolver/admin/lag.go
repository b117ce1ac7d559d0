package admin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/internal/steps"
)

// coordinatorWait is how long the groups that are ready wait for the other
// coordinators. A log's end must be read again if a later commit has passed it,
// so on a busy cluster a coordinator that is not waited for costs a round trip.
const coordinatorWait = 250 * time.Millisecond

// Lag returns the named groups, or all groups if none is named, sorted by name,
// with their members and their position in each partition.
//
// A broker that is down or silent hides only the groups and partitions that it
// owns. A commit beyond the end of its log was read before that end, so a busy
// group never seems to be ahead of the log. With warm routes it takes two round
// trips for named groups, and three for all groups.
func (c *Client) Lag(ctx context.Context, groups ...string) ([]GroupLag, error) {
	return c.LagIn(ctx, nil, groups...)
}

// TopicLag is [Client.Lag] that leaves out all but the given topics, if any.
func (c *Client) TopicLag(ctx context.Context, topics []string, groups ...string) ([]GroupLag, error) {
	return c.LagIn(ctx, wholeTopics(topics), groups...)
}

// LagIn is [Client.Lag] that leaves out all but the given partitions, if any. A
// topic with no partitions stands for all of its own. A topic or partition that
// is missing or denied is a failure.
func (c *Client) LagIn(ctx context.Context, scope kadm.TopicsSet, groups ...string) ([]GroupLag, error) {
	var prefetch sync.WaitGroup
	defer prefetch.Wait()
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()

	c.r.Preconnect() // Which leaders are needed shows only once the commits are read.
	l := &lagReader{groupReader: c.newGroupReader(ctx)}
	l.logs = newLogReader(ctx, l.pipeline, scope)
	l.withOffsets = true
	l.onProgress = l.takeReady
	if len(groups)+len(scope) == 0 && len(c.r.Snapshot().Brokers()) == 0 {
		// Learn the leaders while the groups are read. If this fails, they are
		// looked up when they are needed.
		prefetch.Go(func() { _, _ = c.r.Do(ctx, kmsg.NewPtrMetadataRequest()) })
	}
	found, failed := l.readGroups(groups)

	lags := make([]GroupLag, len(found))
	for i, g := range found {
		lags[i] = l.finish(g)
	}
	return lags, resolver.Partial(slices.Concat(failed, l.commitFailures(), l.logs.failures()))
}

// A lagReader turns groups into rows as their coordinators answer,
// and has the logs of those rows read.
type lagReader struct {
	*groupReader
	logs      *logReader
	unpacker  commitUnpacker
	scheduled bool // the logs will be read once coordinatorWait is over

	// unreadCommits holds the first failure for each partition.
	unreadCommits map[resolver.Item]*resolver.ItemError
}

// takeReady makes rows at once, while other replies are on their way.
func (l *lagReader) takeReady() {
	hasNew := len(l.ready) > 0
	l.makeRows(l.ready)
	l.ready = l.ready[:0]
	switch {
	case l.complete():
		l.readLogs()
	case hasNew && !l.scheduled:
		l.scheduled = true
		l.after(min(coordinatorWait, steps.Time(l.ctx, 0.25)), l.readLogs)
	}
}

func (l *lagReader) readLogs() {
	l.scheduled = false
	l.logs.started = true
	l.logs.sendRequests()
}

// makeRows puts the commits of all the groups into one allocation.
func (l *lagReader) makeRows(groups []*groupState) {
	size := 0
	for _, g := range groups {
		size += g.commitCount()
	}
	rows := make([]PartitionLag, 0, size)
	for _, g := range groups {
		first := len(rows)
		rows = l.appendCommits(rows, g)
		g.Partitions = slices.Clip(rows[first:])
		// If the commits are not known, an assigned partition would seem to have none.
		if g.offsetsErr == nil {
			l.addMembers(g)
		}
	}
}

func (l *lagReader) appendCommits(rows []PartitionLag, g *groupState) []PartitionLag {
	topics := g.commits
	if g.packed != nil {
		topics = l.unpacker.unpack(*g.packed)
	}
	slices.SortFunc(topics, func(a, b kmsg.OffsetFetchResponseGroupTopic) int { return cmp.Compare(a.Topic, b.Topic) })
	for i := range topics {
		commits := topics[i].Partitions
		topic := l.logs.topic(topics[i].Topic)
		if topic == nil {
			continue
		}
		slices.SortFunc(commits, func(a, b kmsg.OffsetFetchResponseGroupTopicPartition) int {
			return cmp.Compare(a.Partition, b.Partition)
		})
		for j := range commits {
			switch commit := &commits[j]; {
			case !topic.covers(commit.Partition):
			case commit.ErrorCode != 0:
				rows = append(rows, l.unreadCommit(g, topic.name, commit))
			default:
				rows = append(rows, l.logs.row(topic, commit.Partition, max(commit.Offset, -1)))
			}
		}
	}
	return rows
}

// unreadCommit returns the row of a commit that the coordinator would not give.
// Its log is its own, because the error concerns no other group.
func (l *lagReader) unreadCommit(
	g *groupState, topic string, commit *kmsg.OffsetFetchResponseGroupTopicPartition,
) PartitionLag {
	err := fmt.Errorf("reading the offset of %s: %w", g.Group, kerr.ErrorForCode(commit.ErrorCode))
	if l.unreadCommits == nil {
		l.unreadCommits = map[resolver.Item]*resolver.ItemError{}
	}
	if item := resolver.PartitionItem(topic, commit.Partition); l.unreadCommits[item] == nil {
		l.unreadCommits[item] = &resolver.ItemError{Item: item, Broker: g.Coordinator, Err: err}
	}
	return NewPartitionLag(unknownLog(topic, commit.Partition, err), -1)
}

func (l *lagReader) commitFailures() []*resolver.ItemError {
	return slices.Collect(maps.Values(l.unreadCommits))
}

// addMembers names each partition's member, and adds the partitions that are
// assigned but have no commit.
func (l *lagReader) addMembers(g *groupState) {
	committed := len(g.Partitions)
	for i := range g.Members {
		member := &g.Members[i]
		for _, assigned := range member.Assigned {
			topic := l.logs.topic(assigned.Topic)
			for _, partition := range assigned.Partitions {
				if topic == nil || !topic.covers(partition) {
					continue
				}
				row := l.logs.row(topic, partition, -1)
				row.Member = member
				at, found := slices.BinarySearchFunc(g.Partitions[:committed], row, PartitionLag.Compare)
				if found {
					g.Partitions[at].Member = cmp.Or(g.Partitions[at].Member, member)
				} else {
					g.Partitions = append(g.Partitions, row)
				}
			}
		}
	}
	if len(g.Partitions) > committed {
		// Several members of a share group may hold one partition.
		slices.SortStableFunc(g.Partitions, PartitionLag.Compare)
		g.Partitions = slices.CompactFunc(g.Partitions, func(a, b PartitionLag) bool { return a.Compare(b) == 0 })
	}
}

// finish completes a group once the logs have been read.
func (l *lagReader) finish(g *groupState) GroupLag {
	if g.Err == nil {
		if missing := l.logs.missingRows(&g.GroupLag); len(missing) > 0 {
			g.Partitions = append(g.Partitions, missing...)
			slices.SortFunc(g.Partitions, PartitionLag.Compare)
		}
	}
	for i := range g.Partitions {
		p := &g.Partitions[i]
		p.Lag = p.lagAt(p.Committed)
		if g.Type == ShareGroup && p.Lag >= 0 {
			p.Lag = max(g.shareLags[resolver.PartitionItem(p.Topic, p.Partition)], -1)
		}
	}
	return g.GroupLag
}

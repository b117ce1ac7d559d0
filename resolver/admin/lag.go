package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

// straggle is how long groups that are ready wait for the other coordinators.
// Logs must be read after the commits, so each coordinator that is not waited
// for costs another reading of them.
const straggle = 250 * time.Millisecond

// Lag returns the named groups, or all groups if none is named, sorted by name,
// with their members and their position in each partition.
//
// A broker that is down or silent hides only the groups and partitions that it
// owns. Commits are read before the logs, so a busy group never seems to be
// ahead of them. With warm routes it takes two round trips for named groups,
// and three for all groups.
func (c *Client) Lag(ctx context.Context, groups ...string) ([]GroupLag, error) {
	return c.TopicLag(ctx, nil, groups...)
}

// TopicLag is [Client.Lag] that leaves out all but the given topics, if any.
func (c *Client) TopicLag(ctx context.Context, topics []string, groups ...string) ([]GroupLag, error) {
	var prefetch sync.WaitGroup
	defer prefetch.Wait()
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	if len(groups)+len(topics) == 0 && len(c.r.Snapshot().Brokers()) == 0 {
		// Learn the leaders while the groups are read. If this fails, the
		// resolver looks them up when they are needed.
		prefetch.Go(func() { _, _ = c.r.Do(ctx, kmsg.NewPtrMetadataRequest()) })
	}

	l := &lagReader{groupReader: c.newGroupReader(ctx), topics: topics, failed: map[resolver.Item]*resolver.ItemError{}}
	l.withOffsets, l.onProgress = true, l.gather
	found, failed := l.readGroups(groups)
	for _, f := range l.failed {
		failed = append(failed, f)
	}
	return convertEach(found, func(g **groupState) GroupLag { return (*g).withLags() }), resolver.Partial(failed)
}

// A lagReader reads the logs of a survey's groups, in waves, as they get ready.
type lagReader struct {
	*groupReader
	topics    []string
	gathering bool
	unpacker  commitUnpacker
	failed    map[resolver.Item]*resolver.ItemError
}

func (l *lagReader) gather() {
	switch {
	case len(l.ready) == 0:
	case l.complete():
		l.wave()
	case !l.gathering:
		l.gathering = true
		deadline, _ := l.ctx.Deadline()
		l.after(min(straggle, time.Until(deadline)/4), l.wave)
	}
}

// partitionLogs holds one PartitionLog for each partition of a wave.
type partitionLogs map[string]map[int32]*PartitionLog

func (logs partitionLogs) of(topic string) map[int32]*PartitionLog {
	if logs[topic] == nil {
		logs[topic] = map[int32]*PartitionLog{}
	}
	return logs[topic]
}

func logIn(logs map[int32]*PartitionLog, topic string, partition int32) *PartitionLog {
	log := logs[partition]
	if log == nil {
		log = &PartitionLog{Topic: topic, Partition: partition, Start: -1, End: -1}
		logs[partition] = log
	}
	return log
}

// wave reads the logs of the groups that are ready.
func (l *lagReader) wave() {
	groups := l.ready
	l.ready, l.gathering = nil, false
	size := 0
	for _, g := range groups {
		size += g.commitCount()
	}
	logs, rows := partitionLogs{}, make([]PartitionLag, 0, size)
	for _, g := range groups {
		first := len(rows)
		rows = l.appendCommits(rows, g, logs)
		g.Partitions = slices.Clip(rows[first:])
		if g.offsetsErr == nil { // or an assigned partition would seem to have no commit
			l.addMembers(g, logs)
		}
	}
	if len(logs) > 0 {
		l.readLogs(logs)
	}
}

func (l *lagReader) skips(topic string) bool {
	return len(l.topics) > 0 && !slices.Contains(l.topics, topic)
}

func (l *lagReader) appendCommits(rows []PartitionLag, g *groupState, logs partitionLogs) []PartitionLag {
	topics := g.commits
	if g.packed != nil {
		topics = l.unpacker.unpack(*g.packed)
	}
	slices.SortFunc(topics, func(a, b kmsg.OffsetFetchResponseGroupTopic) int { return cmp.Compare(a.Topic, b.Topic) })
	for i := range topics {
		t := &topics[i]
		if l.skips(t.Topic) {
			continue
		}
		slices.SortFunc(t.Partitions, func(a, b kmsg.OffsetFetchResponseGroupTopicPartition) int {
			return cmp.Compare(a.Partition, b.Partition)
		})
		inTopic := logs.of(t.Topic)
		for j := range t.Partitions {
			p := &t.Partitions[j]
			if p.ErrorCode == 0 {
				rows = append(rows, PartitionLag{PartitionLog: logIn(inTopic, t.Topic, p.Partition), Committed: max(p.Offset, -1)})
				continue
			}
			err := fmt.Errorf("reading the offset of %s: %w", g.Group, kerr.ErrorForCode(p.ErrorCode))
			rows = append(rows, PartitionLag{PartitionLog: &PartitionLog{t.Topic, p.Partition, -1, -1, err}, Committed: -1})
			l.fail(resolver.PartitionItem(t.Topic, p.Partition), g.Coordinator, err)
		}
	}
	return rows
}

func comparePartitions(p PartitionLag, to resolver.Item) int {
	return resolver.PartitionItem(p.Topic, p.Partition).Compare(to)
}

// addMembers names each partition's member, and adds the partitions that are
// assigned but have no commit.
func (l *lagReader) addMembers(g *groupState, logs partitionLogs) {
	committed := len(g.Partitions)
	for i := range g.Members {
		member := &g.Members[i]
		for _, t := range member.Assigned {
			if l.skips(t.Topic) {
				continue
			}
			for _, p := range t.Partitions {
				if at, found := slices.BinarySearchFunc(g.Partitions[:committed], resolver.PartitionItem(t.Topic, p), comparePartitions); found {
					g.Partitions[at].Member = cmp.Or(g.Partitions[at].Member, member)
				} else {
					g.Partitions = append(g.Partitions, PartitionLag{PartitionLog: logIn(logs.of(t.Topic), t.Topic, p), Committed: -1, Member: member})
				}
			}
		}
	}
	if len(g.Partitions) > committed {
		slices.SortStableFunc(g.Partitions, func(a, b PartitionLag) int { return comparePartitions(a, resolver.PartitionItem(b.Topic, b.Partition)) })
		g.Partitions = slices.CompactFunc(g.Partitions, func(a, b PartitionLag) bool { return a.PartitionLog == b.PartitionLog })
	}
}

func (l *lagReader) readLogs(logs partitionLogs) {
	fail := func(item resolver.Item, broker int32, err error) {
		log := logs[item.Name][item.Partition]
		log.Err = cmp.Or(log.Err, err)
		l.fail(item, broker, err)
	}
	items := partitionItems(logs)
	if err := l.ctx.Err(); err != nil {
		for _, item := range items {
			fail(item, resolver.NoBroker, fmt.Errorf("no time was left to read the log: %w", err))
		}
		return
	}
	for _, query := range []offsetQuery{endOffsets(), startOffsets()} {
		l.listOffsets(l.ctx, query, items, func(item resolver.Item, p *kmsg.ListOffsetsResponseTopicPartition) {
			if log := logs[item.Name][item.Partition]; query == endOffsets() {
				log.End = p.Offset
			} else {
				log.Start = p.Offset
			}
		}, fail)
	}
}

func (l *lagReader) fail(item resolver.Item, broker int32, err error) {
	if l.failed[item] == nil {
		l.failed[item] = &resolver.ItemError{Item: item, Broker: broker, Err: err}
	}
}

// withLags does the arithmetic, once the logs have been read.
func (g *groupState) withLags() GroupLag {
	for i := range g.Partitions {
		switch p := &g.Partitions[i]; {
		case p.Committed < 0 || p.Err != nil:
			p.Lag = -1
		case g.Type == ShareGroup:
			p.Lag = max(g.shareLags[resolver.PartitionItem(p.Topic, p.Partition)], -1)
		default:
			p.Lag = max(p.End-max(p.Committed, p.Start), 0)
		}
	}
	return g.GroupLag
}

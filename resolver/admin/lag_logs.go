package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/human"
)

// A logReader reads the logs that groups are compared with: every partition of
// each topic that some group reads, since records may wait where a group has
// never committed.
//
// Each log is read once, however late some groups need it. Only its end
// is read again, and only if a commit that arrived later lies beyond it.
type logReader struct {
	*pipeline
	ctx context.Context
	// cachedBefore is what was known before this call, and so may be out of date.
	cachedBefore *resolver.Snapshot

	// started is set once the first commits have waited long enough for the others.
	started bool

	// topics holds just the caller's if scoped is set.
	topics map[string]*topicLogs
	scoped bool
	// hidden are the caller's topics in which commits may exist that cannot be seen.
	hidden []*topicLogs
	// changed are the topics that may have requests to send.
	changed []*topicLogs
	failed  []*resolver.ItemError
}

// topicLogs is what a logReader knows of one topic.
type topicLogs struct {
	name string
	only map[int32]struct{} // the caller's partitions; empty for all
	logs map[int32]*logReading
	// byNumber repeats the first of logs, since a look-up in the map for each row would take a tenth of the time.
	byNumber []*logReading

	count int32 // of partitions, as far as known
	// counting is set once a Metadata request has left, and counted once it has ended.
	counting, counted bool
	// uncounted stands for partitions that may exist and could not be seen.
	uncounted *PartitionLog

	changed bool
	toRead  []*logReading
}

// A logReading is one log, and the state of the requests for it.
type logReading struct {
	PartitionLog
	broker int32 // to blame for Err
	inRow  bool  // some group has a row for it

	queued, startAsked, awaitingEnd bool
	// laterCommit is the highest commit that has arrived since End was last asked for.
	laterCommit int64
}

// newLogReader checks the caller's topics at once, beside the first requests for the groups.
func newLogReader(ctx context.Context, p *pipeline, scope kadm.TopicsSet) *logReader {
	r := &logReader{
		pipeline: p, ctx: ctx, cachedBefore: p.r.Snapshot(), topics: map[string]*topicLogs{}, scoped: len(scope) > 0,
	}
	for name, partitions := range scope {
		r.topics[name] = &topicLogs{name: name, only: partitions, logs: map[int32]*logReading{}}
	}
	r.countPartitions(slices.Collect(maps.Values(r.topics)))
	return r
}

// topic returns nil for a topic that the caller has left out.
func (r *logReader) topic(name string) *topicLogs {
	t := r.topics[name]
	if t == nil && !r.scoped {
		t = &topicLogs{name: name, logs: map[int32]*logReading{}}
		r.topics[name] = t
	}
	return t
}

func (t *topicLogs) covers(partition int32) bool {
	if len(t.only) == 0 {
		return true
	}
	_, covered := t.only[partition]
	return covered
}

// row returns a group's row, whose log will be filled in.
func (r *logReader) row(t *topicLogs, partition int32, committed int64) PartitionLag {
	log := r.log(t, partition)
	log.inRow = true
	log.laterCommit = max(log.laterCommit, committed)
	if !log.queued {
		r.rereadIfPassed(t, log)
	}
	return PartitionLag{PartitionLog: &log.PartitionLog, Committed: committed}
}

func (r *logReader) log(t *topicLogs, partition int32) *logReading {
	if partition >= 0 && int(partition) < len(t.byNumber) {
		return t.byNumber[partition]
	}
	log := t.logs[partition]
	if log == nil {
		log = &logReading{PartitionLog: unknownLog(t.name, partition, nil), laterCommit: -1}
		t.logs[partition] = log
		if int(partition) == len(t.byNumber) {
			t.byNumber = append(t.byNumber, log)
		}
		r.queue(t, log)
	}
	return log
}

func (r *logReader) rereadIfPassed(t *topicLogs, log *logReading) {
	if !log.awaitingEnd && log.Err == nil && log.laterCommit > log.End {
		r.queue(t, log)
	}
}

func (r *logReader) queue(t *topicLogs, log *logReading) {
	log.queued = true
	t.toRead = append(t.toRead, log)
	r.markChanged(t)
}

func (r *logReader) markChanged(t *topicLogs) {
	if !t.changed {
		t.changed = true
		r.changed = append(r.changed, t)
	}
}

// sendRequests asks for all that is queued. The partitions that are cached are
// read at once, beside a Metadata request that looks for new ones.
func (r *logReader) sendRequests() {
	if !r.started {
		return
	}
	cached := r.r.Snapshot()
	var toCount []*topicLogs
	var starts, ends []resolver.Item
	for _, t := range r.changed {
		if !t.counted {
			t.count = cached.Partitions(t.name)
		}
		learnedInThisCall := t.count > 0 && r.cachedBefore.Partitions(t.name) == 0
		if !t.counting && !learnedInThisCall {
			toCount = append(toCount, t)
		}
		if t.count > 0 || t.counted {
			r.queueOtherPartitions(t)
			starts, ends = t.takeQueue(starts, ends)
		}
		t.changed = false
	}
	r.changed = nil
	r.countPartitions(toCount)
	r.readOffsets(endOffsets(), ends)
	r.readOffsets(startOffsets(), starts)
}

func (r *logReader) queueOtherPartitions(t *topicLogs) {
	if len(t.logs) == 0 {
		return // No group reads the topic.
	}
	for partition := range t.count {
		if t.covers(partition) {
			r.log(t, partition)
		}
	}
}

func (t *topicLogs) takeQueue(starts, ends []resolver.Item) (moreStarts, moreEnds []resolver.Item) {
	for _, log := range t.toRead {
		item := resolver.PartitionItem(t.name, log.Partition)
		ends = append(ends, item)
		if !log.startAsked {
			starts = append(starts, item)
		}
		log.queued, log.startAsked, log.awaitingEnd = false, true, true
		log.laterCommit = -1
	}
	t.toRead = nil
	return starts, ends
}

func (r *logReader) readOffsets(query offsetQuery, items []resolver.Item) {
	fail := func(item resolver.Item, broker int32, err error) {
		if log := r.topics[item.Name].logs[item.Partition]; log.Err == nil {
			log.Err, log.broker = err, broker
		}
	}
	if err := r.ctx.Err(); err != nil {
		for _, item := range items {
			fail(item, resolver.NoBroker, fmt.Errorf("no time was left to read the log: %w", err))
		}
		return
	}
	answer := func(item resolver.Item, listed *kmsg.ListOffsetsResponseTopicPartition) {
		t := r.topics[item.Name]
		log := t.logs[item.Partition]
		if query == startOffsets() {
			log.Start = listed.Offset
			return
		}
		log.End = listed.Offset
		log.awaitingEnd = false
		r.rereadIfPassed(t, log)
	}
	r.sendListOffsets(r.ctx, query, query.request(r.ctx, items), answer, fail, r.sendRequests)
}

// countPartitions asks how many partitions the topics have now.
func (r *logReader) countPartitions(topics []*topicLogs) {
	if len(topics) == 0 {
		return
	}
	names := make([]string, len(topics))
	for i, t := range topics {
		t.counting = true
		names[i] = t.name
	}
	r.send(r.ctx, metadataRequest(names), func(part resolver.Part) {
		for _, described := range part.Response.(*kmsg.MetadataResponse).Topics {
			if t := r.topics[orZero(described.Topic)]; t != nil {
				r.setCount(t, int32(len(described.Partitions)), kerr.ErrorForCode(described.ErrorCode), part.Broker)
			}
		}
	}, func(failed []*resolver.ItemError) {
		cause := resolver.WholeRequest().Failed(resolver.ErrMissing)
		if len(failed) > 0 {
			cause = failed[0]
		}
		for _, t := range topics {
			if !t.counted {
				r.setCount(t, t.count, cause.Err, cause.Broker)
			}
			r.markChanged(t)
		}
		r.sendRequests()
	})
}

func (r *logReader) setCount(t *topicLogs, count int32, err error, broker int32) {
	t.count, t.counted = count, true
	missing := errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.InvalidTopicException)
	denied := errors.Is(err, kerr.TopicAuthorizationFailed)
	switch {
	case err == nil:
		for partition := range t.only {
			if partition < 0 || partition >= count {
				r.failed = append(r.failed, noSuchPartition(t.name, partition, count))
			}
		}
		return
	case !r.scoped && (missing || denied):
		return // Each partition that a group has in it fails with the same reason.
	case !missing:
		t.uncounted = new(unknownLog(t.name, resolver.NoPartition, err))
	}
	if r.scoped && t.uncounted != nil {
		r.hidden = append(r.hidden, t)
	}
	r.failed = append(r.failed, &resolver.ItemError{Item: resolver.TopicItem(t.name), Broker: broker, Err: err})
}

func noSuchPartition(topic string, partition, count int32) *resolver.ItemError {
	err := resolver.Refusef(kerr.UnknownTopicOrPartition, "the topic has only %s", human.Count(count, "partition"))
	return resolver.PartitionItem(topic, partition).Failed(err)
}

// missingRows returns the rows that g lacks: one for each partition of its topics
// where it has no commit and no member, and where records may wait.
func (r *logReader) missingRows(g *GroupLag) []PartitionLag {
	var missing []PartitionLag
	for name, rows := range g.Topics() {
		t := r.topics[name]
		if t.uncounted != nil && !r.scoped {
			missing = append(missing, PartitionLag{PartitionLog: t.uncounted, Committed: -1})
		}
		hasEveryPartition := len(rows) == int(t.count) && rows[len(rows)-1].Partition == t.count-1
		if hasEveryPartition {
			continue
		}
		for partition := range t.count {
			_, present := slices.BinarySearchFunc(rows, partition, func(row PartitionLag, partition int32) int {
				return cmp.Compare(row.Partition, partition)
			})
			if log := t.logs[partition]; !present && log != nil && (log.Err != nil || log.End > log.Start) {
				log.inRow = true
				missing = append(missing, PartitionLag{PartitionLog: &log.PartitionLog, Committed: -1})
			}
		}
	}
	// Any group may have commits in a hidden topic.
	for _, t := range r.hidden {
		missing = append(missing, PartitionLag{PartitionLog: t.uncounted, Committed: -1})
	}
	return missing
}

// failures leaves out the logs that turned out to concern no group.
func (r *logReader) failures() []*resolver.ItemError {
	failed := r.failed
	for _, t := range r.topics {
		for partition, log := range t.logs {
			if log.Err != nil && log.inRow {
				item := resolver.PartitionItem(t.name, partition)
				failed = append(failed, &resolver.ItemError{Item: item, Broker: log.broker, Err: log.Err})
			}
		}
	}
	return failed
}

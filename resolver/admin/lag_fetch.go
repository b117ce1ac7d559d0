package admin

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

const (
	// maxFetchedCommits bounds the commits of one partition whose records are fetched.
	maxFetchedCommits = 16
	// nextRecordsBudget bounds the bytes that are fetched for all commits together.
	nextRecordsBudget = 64 << 20
	// markerBytes holds a transaction marker and hardly any batch of records.
	markerBytes = 100
)

// A nextRecord is the first record from some offset on that a consumer would get.
type nextRecord struct {
	offset    int64 // -1 if only markers and aborted records are left
	timestamp time.Time
}

func (n nextRecord) none() bool { return n.offset < 0 }

// fetchedRecords is what fetches add to an ageSearch.
type fetchedRecords struct {
	next map[Position]nextRecord
	// endsInRecord holds the logs whose last offset is known to be no marker.
	endsInRecord map[*PartitionLog]bool
}

// NextOffsets holds, for a [PartitionLag.Position], the offset of the first record
// from there on that a consumer would get. It is -1 if only transaction markers
// and aborted records are left. A position that was not checked is absent.
type NextOffsets map[Position]int64

// NextOffsets fetches the records that wait in the given partitions. It leaves
// out what it cannot check, for want of Read say.
func (r *BacklogReader) NextOffsets(ctx context.Context, partitions []PartitionLag) NextOffsets {
	ctx, cancel := r.client.r.WithDeadline(ctx)
	defer cancel()
	r.forgetOldDenials()
	return offsetsOf(r.nextRecords(ctx, partitions))
}

func offsetsOf(next map[Position]nextRecord) NextOffsets {
	offsets := make(NextOffsets, len(next))
	for position, record := range next {
		offsets[position] = record.offset
	}
	return offsets
}

// fetchRecords looks at the records where timestamps alone would mislead, or
// everywhere if all is set. It runs beside the search, and so reads of s only the
// groups and, after awaitRetention, the topics that were there from the start.
func (r *BacklogReader) fetchRecords(
	ctx context.Context, s *ageSearch, all bool, awaitRetention func(),
) (fetched fetchedRecords) {
	var lagging []PartitionLag
	for i := range s.groups {
		for _, p := range s.groups[i].Partitions {
			if p.Lag > 0 && p.PartitionLog != nil {
				lagging = append(lagging, p)
			}
		}
	}
	if !all {
		var transactional map[string]bool
		transactional, fetched.endsInRecord = r.inspectLastOffsets(ctx, lagging)
		awaitRetention()
		lagging = slices.DeleteFunc(lagging, func(p PartitionLag) bool {
			return !transactional[p.Topic] && !s.topics[p.Topic].compacted
		})
	}
	fetched.next = r.nextRecords(ctx, lagging)
	return fetched
}

// inspectLastOffsets finds the topics that are written in transactions, at a few
// bytes for each partition: such a log ends in a marker or an open transaction.
func (r *BacklogReader) inspectLastOffsets(
	ctx context.Context, partitions []PartitionLag,
) (transactional map[string]bool, endsInRecord map[*PartitionLog]bool) {
	transactional, endsInRecord = map[string]bool{}, map[*PartitionLog]bool{}
	var logs []*PartitionLog
	var cursors []*logCursor
	for _, p := range partitions {
		if _, seen := endsInRecord[p.PartitionLog]; seen {
			continue
		}
		endsInRecord[p.PartitionLog] = false
		if r.denied(denial{p.Topic, kmsg.ACLOperationRead}) {
			continue
		}
		cursor := newLogCursor(Position{p.Topic, p.Partition, p.End - 1}, p.End, func(last *Record) bool {
			transactional[last.Topic] = transactional[last.Topic] || last.marker || last.Transaction != ""
			return false
		})
		cursor.fetchBytes, cursor.once = markerBytes, true
		logs, cursors = append(logs, p.PartitionLog), append(cursors, cursor)
	}
	r.scan(ctx, cursors)
	for _, cursor := range cursors {
		transactional[cursor.Topic] = transactional[cursor.Topic] || cursor.pastStable
	}
	for i, cursor := range cursors {
		endsInRecord[logs[i]] = cursor.failure == nil && !transactional[cursor.Topic]
	}
	return transactional, endsInRecord
}

// nextRecords serves the shortest tails first, as they are the likeliest to hold
// no record. It leaves out the positions that fail or lie beyond its limits.
func (r *BacklogReader) nextRecords(ctx context.Context, partitions []PartitionLag) map[Position]nextRecord {
	partitions = slices.SortedFunc(slices.Values(partitions), func(a, b PartitionLag) int {
		return cmp.Compare(a.Lag, b.Lag)
	})
	next := map[Position]nextRecord{}
	taken := map[resolver.Item]int{}
	var starts []Position
	var cursors []*logCursor
	for _, p := range partitions {
		from := p.Position()
		_, seen := next[from]
		if seen || p.Lag <= 0 || p.PartitionLog == nil || taken[from.item()] == maxFetchedCommits ||
			r.denied(denial{p.Topic, kmsg.ACLOperationRead}) {
			continue
		}
		taken[from.item()]++
		next[from] = nextRecord{offset: -1}
		starts = append(starts, from)
		cursors = append(cursors, newLogCursor(from, p.End, func(record *Record) bool {
			if record.marker || record.Transaction == RecordAborted {
				return true
			}
			next[from] = nextRecord{record.Offset, record.Timestamp}
			return false
		}))
	}
	r.scan(ctx, cursors)
	for i, cursor := range cursors {
		if cursor.failure != nil {
			delete(next, starts[i])
		}
	}
	return next
}

func (r *BacklogReader) scan(ctx context.Context, cursors []*logCursor) {
	if len(cursors) == 0 {
		return
	}
	r.client.scanLogs(ctx, cursors, nextRecordsBudget)
	for _, cursor := range cursors {
		if cursor.failure != nil {
			r.noteIfDenied(denial{cursor.Topic, kmsg.ACLOperationRead}, cursor.failure.Err)
		}
	}
}

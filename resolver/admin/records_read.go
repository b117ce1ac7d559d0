package admin

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/internal/steps"
)

const (
	// MaxRecordCount is the most records that one [Client.ReadRecords] returns.
	MaxRecordCount = 100_000

	// maxKeptBytes bounds the records that one call holds, each counted with recordOverhead.
	maxKeptBytes   = 256 << 20
	recordOverhead = 200
)

// ErrTooManyRecords marks a partition that was cut short to keep memory bounded.
var ErrTooManyRecords = errors.New("the records take over 256 MiB; ask for fewer records or partitions")

// RecordOutcome says what became of the transaction in which a record was written.
type RecordOutcome string

// The outcomes. A record that was written outside any transaction has none.
const (
	RecordCommitted RecordOutcome = "committed"
	RecordAborted   RecordOutcome = "aborted"
	// RecordUndecided is for records from the first open transaction on. Kafka
	// tells no outcome there, even of a transaction that has ended.
	RecordUndecided RecordOutcome = "undecided"
)

// Record is one record of a log.
type Record struct {
	Topic     string
	Partition int32
	Offset    int64
	Timestamp time.Time // zero if the record has none

	// Key and Value are nil where the record has null.
	Key, Value []byte
	Headers    []kgo.RecordHeader

	ProducerID  int64 // -1 if the producer had none
	Transaction RecordOutcome

	// marker is set for the record that ends a transaction, which no caller gets.
	marker bool
}

// ReadFrom says where [Client.ReadRecords] begins. The zero value is [FromTail].
type ReadFrom struct {
	kind   readKind
	offset int64
	time   time.Time
	group  string
}

type readKind int

const (
	readTail readKind = iota
	readOffset
	readTime
	readGroup
)

// FromTail reads the newest records.
func FromTail() ReadFrom { return ReadFrom{} }

// FromOffset begins at an offset, which must lie in each partition's log or at its end.
func FromOffset(offset int64) ReadFrom { return ReadFrom{kind: readOffset, offset: offset} }

// FromTime begins at each partition's first record with that timestamp or a later one.
func FromTime(t time.Time) ReadFrom { return ReadFrom{kind: readTime, time: t} }

// FromGroup begins at a group's commits, and so reads what the group gets next.
func FromGroup(group string) ReadFrom { return ReadFrom{kind: readGroup, group: group} }

// RecordQuery selects records of one topic.
type RecordQuery struct {
	Topic      string
	Partitions []int32 // none for all
	From       ReadFrom
	// Count is the most records to return in all, from 1 to [MaxRecordCount].
	Count int
}

// ReadRecords returns records as they lie in the log, aborted ones too, but no
// transaction markers. It joins no group, commits nothing, and returns at the end
// that the log had when it began. It needs Read on the topic.
//
// Partitions are merged by timestamp, each in the order of its offsets. The result
// is the first Count of that list, or for [FromTail] the last. A partition that
// fails, on a corrupt batch say, still gives the records before the failure.
func (c *Client) ReadRecords(ctx context.Context, query RecordQuery) ([]Record, error) {
	switch {
	case query.Topic == "":
		return nil, resolver.Invalidf("no topic is named")
	case query.Count < 1 || query.Count > MaxRecordCount:
		return nil, resolver.Invalidf("the count must be from 1 to %d, not %d", MaxRecordCount, query.Count)
	case query.From.offset < 0:
		return nil, resolver.Invalidf("the offset %d is negative", query.From.offset)
	}
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	locating, cancelLocating := steps.Share(ctx, 0.5)
	defer cancelLocating()
	spans, err := c.spansToRead(locating, query)

	reading := &recordReading{count: query.Count}
	if query.From.kind == readTail {
		reading.readBackwards(ctx, c, spans)
	} else {
		reading.readForwards(ctx, c, spans)
	}
	records := mergeByTime(spans)
	if query.From.kind == readTail {
		records = records[max(len(records)-query.Count, 0):]
	}
	return records[:min(len(records), query.Count)], resolver.Join(err, resolver.Partial(reading.failed))
}

// A logSpan is the part of a log that is left to read, and the records that were found in it.
type logSpan struct {
	Position
	end     int64
	records []Record
}

func (c *Client) spansToRead(ctx context.Context, query RecordQuery) ([]*logSpan, error) {
	var scope kadm.TopicsSet
	scope.Add(query.Topic, query.Partitions...)
	if query.From.kind == readGroup {
		return c.spansOfGroup(ctx, scope, query)
	}
	var ranges LogRanges
	var byTime kadm.ListedOffsets
	err := steps.Parallel(ctx, func(ctx context.Context) (err error) {
		ranges, err = c.ListLogRanges(ctx, scope)
		return err
	}, func(ctx context.Context) (err error) {
		if query.From.kind == readTime {
			byTime, err = c.listOffsets(ctx, offsetQuery{timestamp: max(query.From.time.UnixMilli(), 0)}, scope)
		}
		return err
	})
	failed := oncePerItem(err) // The three listings fail alike.

	var spans []*logSpan
	for _, item := range partitionItems(ranges.Ends) {
		log := PartitionLog{Topic: item.Name, Partition: item.Partition}
		log.Start, log.End = ranges.Of(item.Name, item.Partition)
		from := log.Start
		switch query.From.kind {
		case readOffset:
			from = query.From.offset
		case readTime:
			listed, ok := byTime.Lookup(item.Name, item.Partition)
			if !ok || listed.Offset < 0 || listed.Offset > log.End {
				continue
			}
			from = listed.Offset
		}
		if log.Start < 0 || log.End < 0 {
			continue
		}
		if err := log.checkHolds(from, "offset"); err != nil {
			failed = append(failed, item.Failed(err))
			continue
		}
		spans = append(spans, &logSpan{Position: Position{item.Name, item.Partition, from}, end: log.End})
	}
	return spans, resolver.Partial(failed)
}

func (c *Client) spansOfGroup(ctx context.Context, scope kadm.TopicsSet, query RecordQuery) ([]*logSpan, error) {
	group := query.From.group
	groups, err := c.LagIn(ctx, scope, group)
	failed := resolver.Failures(err)
	if len(failed) == 0 && len(groups[0].Partitions) == 0 {
		return nil, resolver.GroupItem(group).Failed(fmt.Errorf("the group has no commits in %s", scopeName(query)))
	}
	var spans []*logSpan
	for _, p := range groups[0].Partitions {
		item := resolver.PartitionItem(p.Topic, p.Partition)
		if p.NeverCommitted() {
			failed = append(failed, item.Failed(fmt.Errorf("group %s has no commit here", group)))
		}
		if p.Err != nil || p.Committed < 0 {
			continue
		}
		if err := p.checkHolds(p.Committed, "the commit at"); err != nil {
			failed = append(failed, item.Failed(err))
			continue
		}
		spans = append(spans, &logSpan{Position: p.Position(), end: p.End})
	}
	return spans, resolver.Partial(failed)
}

func scopeName(query RecordQuery) string {
	if len(query.Partitions) == 0 {
		return query.Topic
	}
	return "those partitions of " + query.Topic
}

// checkHolds accepts the end of the log too, at which there is just nothing to read yet.
func (log *PartitionLog) checkHolds(offset int64, what string) error {
	if offset >= log.Start && offset <= log.End {
		return nil
	}
	return resolver.Refusef(kerr.OffsetOutOfRange,
		"%s %d is outside the log, which starts at %d and ends at %d", what, offset, log.Start, log.End)
}

// A recordReading collects up to count records of each span.
type recordReading struct {
	count     int
	keptBytes int
	failed    []*resolver.ItemError
}

func (r *recordReading) readForwards(ctx context.Context, c *Client, spans []*logSpan) {
	cursors := make([]*logCursor, len(spans))
	for i, span := range spans {
		cursors[i] = newLogCursor(span.Position, span.end, func(record *Record) bool {
			return r.keep(&span.records, record) && len(span.records) < r.count
		})
	}
	r.scan(ctx, c, cursors)
}

// readBackwards reads ever longer stretches before the last one, as markers and
// compaction leave fewer records than offsets.
func (r *recordReading) readBackwards(ctx context.Context, c *Client, spans []*logSpan) {
	for length := int64(r.count) + 1; len(spans) > 0; length = min(length, math.MaxInt64/fetchGrowth) * fetchGrowth {
		cursors := make([]*logCursor, len(spans))
		found := make([][]Record, len(spans))
		for i, span := range spans {
			from := span.Position
			from.Offset = max(span.Offset, span.end-length)
			cursors[i] = newLogCursor(from, span.end, func(record *Record) bool {
				more := r.keep(&found[i], record)
				if len(found[i])+len(span.records) > r.count {
					r.keptBytes -= found[i][0].size()
					found[i][0] = Record{}
					found[i] = found[i][1:]
				}
				return more
			})
			span.end = from.Offset
		}
		r.scan(ctx, c, cursors)

		var unfinished []*logSpan
		for i, span := range spans {
			span.records = append(found[i], span.records...)
			if cursors[i].failure == nil && len(span.records) < r.count && span.end > span.Offset {
				unfinished = append(unfinished, span)
			}
		}
		if r.keptBytes > maxKeptBytes {
			return
		}
		spans = unfinished
	}
}

func (r *recordReading) scan(ctx context.Context, c *Client, cursors []*logCursor) {
	c.scanLogs(ctx, cursors, math.MaxInt)
	for _, cursor := range cursors {
		if cursor.failure != nil {
			r.failed = append(r.failed, cursor.failure)
		}
	}
}

// keep copies a record, so that its batch can be freed. It reports whether there is room for more.
func (r *recordReading) keep(records *[]Record, record *Record) bool {
	if record.marker {
		return true
	}
	if r.keptBytes += record.size(); r.keptBytes > maxKeptBytes {
		r.failed = append(r.failed, resolver.PartitionItem(record.Topic, record.Partition).Failed(ErrTooManyRecords))
		return false
	}
	kept := *record
	kept.Key, kept.Value = bytes.Clone(record.Key), bytes.Clone(record.Value)
	kept.Headers = convertEach(record.Headers, func(h *kgo.RecordHeader) kgo.RecordHeader {
		return kgo.RecordHeader{Key: strings.Clone(h.Key), Value: bytes.Clone(h.Value)}
	})
	*records = append(*records, kept)
	return true
}

func (r *Record) size() int {
	size := recordOverhead + len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += recordOverhead + len(h.Key) + len(h.Value)
	}
	return size
}

// mergeByTime sorts each record by the latest timestamp up to it in its
// partition, which keeps a partition in order even if its timestamps are not.
func mergeByTime(spans []*logSpan) []Record {
	type timed struct {
		*Record
		latest int64
	}
	var all []timed
	for _, span := range spans {
		latest := int64(math.MinInt64)
		for i := range span.records {
			latest = max(latest, span.records[i].Timestamp.UnixMilli())
			all = append(all, timed{&span.records[i], latest})
		}
	}
	slices.SortStableFunc(all, func(a, b timed) int { return cmp.Compare(a.latest, b.latest) })
	return convertEach(all, func(t *timed) Record { return *t.Record })
}

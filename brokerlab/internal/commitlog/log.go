// Package commitlog is the log of one replica, in memory: its batches, and the
// leader epochs, producers and transactions that follow from them.
//
// A Log has no lock, goroutine or clock; times are inputs, in milliseconds. A
// batch is never changed once it is appended, so readers may keep what they get.
package commitlog

import (
	"slices"
	"sort"

	"github.com/kroute/kroute/brokerlab/internal/record"
)

// Config is a topic's rules for keeping data. A negative retention is unlimited.
type Config struct {
	SegmentBytes, SegmentMs     int64
	Delete, Compact             bool // cleanup.policy
	RetentionBytes, RetentionMs int64
	DeleteRetentionMs           int64
	MinCompactionLagMs          int64
}

// Log is the log of one replica.
type Log struct {
	batches  []record.Batch
	segments []segment
	size     int64
	usage    Meter

	start, highWatermark, end int64

	epochs    []epochStart
	producers map[int64]*producer
	unstable  []transaction // open, or ended above the high watermark; by first offset
	aborted   []transaction // by last offset
	cleaner   cleanerState
}

// segment is a run of batches. Retention deletes whole segments, and
// compaction spares the last one.
type segment struct {
	base         int64
	bytes        int64
	created      int64
	maxTimestamp int64
}

// Meter counts the bytes of logs.
type Meter interface {
	Add(bytes int64) (total int64)
}

// New returns an empty log that adds its size to usage.
func New(usage Meter) *Log { return &Log{usage: usage} }

// MoveTo takes the log's size off its meter, and counts it on another from now on.
func (l *Log) MoveTo(usage Meter) {
	l.usage.Add(-l.Size())
	l.usage = usage
	l.usage.Add(l.Size())
}

// Start is the first offset that can be read.
func (l *Log) Start() int64 { return l.start }

// End is the offset that the next record gets.
func (l *Log) End() int64 { return l.end }

// HighWatermark is the offset below which records are committed.
func (l *Log) HighWatermark() int64 { return l.highWatermark }

// Size is the number of bytes in the log's batches.
func (l *Log) Size() int64 { return l.size }

// Commit raises the high watermark to offset, or to the end if that is lower.
// It reports whether the high watermark moved.
func (l *Log) Commit(offset int64) bool {
	if offset = min(offset, l.end); offset <= l.highWatermark {
		return false
	}
	l.highWatermark = offset
	l.settleTransactions()
	return true
}

// Append adds a batch that already has its offsets and leader epoch, and that
// ends beyond the log's end.
func (l *Log) Append(b record.Batch, cfg *Config, now int64) {
	size, last := int64(len(b)), len(l.segments)-1
	if last < 0 || l.segments[last].bytes+size > cfg.SegmentBytes || now-l.segments[last].created > cfg.SegmentMs {
		l.segments = append(l.segments, segment{base: b.BaseOffset(), created: now, maxTimestamp: -1})
		last++
	}
	active := &l.segments[last]
	active.bytes += size
	if stamp := b.MaxTimestamp(); stamp >= 0 {
		active.maxTimestamp = max(active.maxTimestamp, stamp)
	} else {
		active.maxTimestamp = max(active.maxTimestamp, now)
	}
	l.batches = append(l.batches, b)
	l.grow(size)
	l.BeginEpoch(b.LeaderEpoch(), b.BaseOffset())
	l.track(b)
	l.end = b.LastOffset() + 1
}

func (l *Log) grow(bytes int64) {
	l.size += bytes
	l.usage.Add(bytes)
}

// index returns the position of the first batch that ends at or after offset.
func (l *Log) index(offset int64) int {
	if offset >= l.end {
		return len(l.batches)
	}
	if last := len(l.batches) - 1; last >= 0 && l.batches[last].BaseOffset() <= offset {
		return last
	}
	return sort.Search(len(l.batches), func(i int) bool { return l.batches[i].LastOffset() >= offset })
}

// BatchEnd returns the offset after the first batch that ends at or after offset.
func (l *Log) BatchEnd(offset int64) int64 {
	if i := l.index(offset); i < len(l.batches) {
		return l.batches[i].LastOffset() + 1
	}
	return l.end
}

// span returns the batches from offset up to limit that fit in maxBytes, and
// their size. With atLeastOne the first batch always fits.
func (l *Log) span(offset, limit int64, maxBytes int, atLeastOne bool) ([]record.Batch, int) {
	rest := l.batches[l.index(offset):]
	size := 0
	for i, b := range rest {
		if b.LastOffset() >= limit || size+len(b) > maxBytes && (i > 0 || !atLeastOne) {
			return rest[:i], size
		}
		size += len(b)
	}
	return rest, size
}

// Read returns whole batches from the one that holds offset up to limit, and
// the offset that follows them. With atLeastOne the first batch is returned
// even if it exceeds maxBytes.
func (l *Log) Read(offset, limit int64, maxBytes int, atLeastOne bool) (data []byte, next int64) {
	batches, size := l.span(offset, limit, maxBytes, atLeastOne)
	switch len(batches) {
	case 0:
		return nil, offset
	case 1:
		data = batches[0]
	default:
		data = make([]byte, 0, size)
		for _, b := range batches {
			data = append(data, b...)
		}
	}
	return data, batches[len(batches)-1].LastOffset() + 1
}

// Available returns the bytes from offset up to limit, counting no further than enough.
func (l *Log) Available(offset, limit int64, enough int) int {
	size := 0
	for _, b := range l.batches[l.index(offset):] {
		if size >= enough || b.LastOffset() >= limit {
			break
		}
		size += len(b)
	}
	return size
}

// Truncate removes the batch that holds offset and all after it.
func (l *Log) Truncate(offset int64) {
	if offset >= l.end {
		return
	}
	keep := l.index(offset)
	if keep < len(l.batches) {
		offset = min(offset, l.batches[keep].BaseOffset())
	}
	l.batches = slices.Delete(l.batches, keep, len(l.batches))
	l.start, l.highWatermark, l.end = min(l.start, offset), min(l.highWatermark, offset), offset
	l.epochs = slices.DeleteFunc(l.epochs, func(e epochStart) bool { return e.offset >= offset })
	l.cleaner.cleanBelow = min(l.cleaner.cleanBelow, offset)
	l.recount()
	l.producers, l.unstable, l.aborted = nil, nil, nil
	for _, b := range l.batches {
		l.track(b)
	}
	l.settleTransactions()
}

// Reset empties the log and makes it start at offset.
func (l *Log) Reset(offset int64) {
	l.grow(-l.size)
	*l = Log{usage: l.usage, start: offset, highWatermark: offset, end: offset}
}

// AdvanceStart raises the start to offset, or to the high watermark if that is
// lower, and frees what lies below. It reports whether the start moved.
func (l *Log) AdvanceStart(offset int64) bool {
	if offset = min(offset, l.highWatermark); offset <= l.start {
		return false
	}
	l.start = offset
	gone := l.index(offset)
	for _, b := range l.batches[:gone] {
		l.grow(-int64(len(b)))
		if l.segments[0].bytes -= int64(len(b)); l.segments[0].bytes == 0 {
			l.segments = l.segments[1:]
		}
	}
	clear(l.batches[:gone])
	l.batches = l.batches[gone:]
	l.aborted = l.aborted[l.abortedFrom(offset):]
	return true
}

// recount derives the sizes from the batches, and drops empty segments.
func (l *Log) recount() {
	rest, total := l.batches, int64(0)
	for i := range l.segments {
		s := &l.segments[i]
		s.bytes = 0
		for len(rest) > 0 && (i+1 == len(l.segments) || rest[0].BaseOffset() < l.segments[i+1].base) {
			s.bytes += int64(len(rest[0]))
			rest = rest[1:]
		}
		total += s.bytes
	}
	l.segments = slices.DeleteFunc(l.segments, func(s segment) bool { return s.bytes == 0 })
	l.grow(total - l.size)
}

package commitlog

import "github.com/kroute/kroute/brokerlab/internal/record"

// Position is a record's place in a log and in time.
type Position struct {
	Offset      int64
	Timestamp   int64
	LeaderEpoch int32
}

// Nowhere is the position of a record that does not exist.
func Nowhere() Position { return Position{-1, -1, -1} }

// FirstAt returns the first record below limit whose timestamp is at least
// timestamp, or [Nowhere].
func (l *Log) FirstAt(timestamp, limit int64) Position {
	found := Nowhere()
	for _, b := range l.batches {
		if found.Offset >= 0 || b.BaseOffset() >= limit {
			break
		}
		if b.MaxTimestamp() < timestamp {
			continue
		}
		// The batch was checked when it was produced.
		_ = b.Each(func(r record.Record) bool {
			if r.Timestamp >= timestamp && r.Offset >= l.start {
				found = Position{r.Offset, r.Timestamp, b.LeaderEpoch()}
			}
			return found.Offset < 0
		})
	}
	return found
}

// Newest returns the first record with the log's highest timestamp, or
// [Nowhere] if that is not below limit.
func (l *Log) Newest(limit int64) Position {
	highest := int64(0)
	for _, b := range l.batches {
		highest = max(highest, b.MaxTimestamp())
	}
	return l.FirstAt(highest, limit)
}

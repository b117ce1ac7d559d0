package admin

import (
	"errors"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

// ResetTarget says where a [Reset] moves offsets to. Except with [Restore] and
// [ToNone], an offset outside the log is clamped to it, and a commit that moves
// loses its metadata.
type ResetTarget struct {
	kind    resetKind
	n       int64        // an offset, a shift, or milliseconds since 1970
	offsets kadm.Offsets // of ToOffsets, ToGroup and Restore
	group   string
}

type resetKind int

const (
	resetEarliest resetKind = iota + 1
	resetLatest
	resetCurrent
	resetOffset
	resetShift
	resetTime
	resetOffsets
	resetGroup
	resetRestore
	resetNone
)

// ToEarliest is the start of the log.
func ToEarliest() ResetTarget { return ResetTarget{kind: resetEarliest} }

// ToLatest is the end of the log.
func ToLatest() ResetTarget { return ResetTarget{kind: resetLatest} }

// ToCurrent is the committed offset, or the end of the log where there is none.
func ToCurrent() ResetTarget { return ResetTarget{kind: resetCurrent} }

// ToOffset is the same offset in every partition.
func ToOffset(offset int64) ResetTarget { return ResetTarget{kind: resetOffset, n: offset} }

// ShiftBy is the committed offset plus n. It fails where there is no commit.
func ShiftBy(n int64) ResetTarget { return ResetTarget{kind: resetShift, n: n} }

// ToTime is the first record at or after t, or the end of the log if there is none.
func ToTime(t time.Time) ResetTarget {
	return ResetTarget{kind: resetTime, n: max(t.UnixMilli(), 0)}
}

// ToOffsets is an offset for each partition. Only each one's At is used.
func ToOffsets(offsets kadm.Offsets) ResetTarget {
	return ResetTarget{kind: resetOffsets, offsets: offsets}
}

// ToGroup is the offsets of another group, which may be active.
func ToGroup(group string) ResetTarget { return ResetTarget{kind: resetGroup, group: group} }

// Restore is exactly the given offsets, with their metadata and leader epochs,
// whatever the logs now hold. An At of -1 deletes the commit. With
// [ResetPlan.Before] it undoes a reset.
func Restore(offsets kadm.Offsets) ResetTarget {
	return ResetTarget{kind: resetRestore, offsets: offsets}
}

// ToNone deletes the commits. Unless it is a share group, the group may be
// active, as long as no member subscribes to those topics.
func ToNone() ResetTarget { return ResetTarget{kind: resetNone} }

func (t ResetTarget) namesPartitions() bool {
	return t.kind == resetOffsets || t.kind == resetGroup || t.kind == resetRestore
}

func (t ResetTarget) readsLogs() bool { return t.kind != resetRestore && t.kind != resetNone }

// OffsetChange is what a reset does to one partition. An At of -1 means no commit.
type OffsetChange struct {
	Old, New kadm.Offset
	// TopicID tells the topic from a later one of the same name.
	TopicID kadm.TopicID

	// Clamped says that the target, Requested, lay outside the log.
	Clamped   bool
	Requested int64

	// NoMatch says that no record was as late as the time given to [ToTime].
	NoMatch bool
	// Truncated says that the log does not reach back to the time given to
	// [ToTime]: its earlier records are gone. LogBegins is then the time of its
	// first record, or zero if it has none.
	Truncated bool
	LogBegins time.Time
}

func noCommit(topic string, partition int32) kadm.Offset {
	return kadm.Offset{Topic: topic, Partition: partition, At: -1, LeaderEpoch: -1}
}

// change works out one partition's new offset.
func (t ResetTarget) change(old kadm.Offset, log resetLog) (OffsetChange, error) {
	c := OffsetChange{Old: old, New: noCommit(old.Topic, old.Partition)}
	named := t.offsets[old.Topic][old.Partition]
	switch t.kind {
	case resetNone:
		return c, nil
	case resetRestore:
		if named.At >= 0 {
			c.New.At, c.New.LeaderEpoch, c.New.Metadata = named.At, named.LeaderEpoch, named.Metadata
		}
		return c, nil
	case resetEarliest:
		c.Requested = log.start
	case resetLatest:
		c.Requested = log.end
	case resetCurrent:
		c.Requested = old.At
		if old.At < 0 {
			c.Requested = log.end
		}
	case resetOffset:
		c.Requested = t.n
	case resetShift:
		if old.At < 0 {
			return c, errors.New("there is no committed offset to shift from")
		}
		c.Requested = old.At + min(t.n, math.MaxInt64-old.At)
	case resetTime:
		c.findTime(t.n, log)
		log.end = max(log.end, c.Requested) // the match may have been written since the end was read
	case resetOffsets, resetGroup:
		if named.At < 0 {
			return c, errors.New("the target offset is negative")
		}
		c.Requested = named.At
	}
	c.New.At = max(min(c.Requested, log.end), log.start)
	c.Clamped = c.New.At != c.Requested
	if c.New.At == old.At {
		// Both belong to their offset. Beside another, a leader epoch makes consumers
		// report a truncation, and metadata makes those that keep progress there skip.
		c.New.Metadata = old.Metadata
		c.New.LeaderEpoch = old.LeaderEpoch
	}
	return c, nil
}

// findTime sets the requested offset of a reset to a time, in Unix milliseconds.
func (c *OffsetChange) findTime(millis int64, log resetLog) {
	c.Requested = log.match.Offset
	if log.match.Offset < 0 {
		c.NoMatch = true
		c.Requested = log.end
	}
	switch {
	case log.first.Offset < 0:
		c.Truncated = log.start > 0
	case log.first.Offset > 0 && log.first.Timestamp > millis:
		c.Truncated = true
		c.LogBegins = time.UnixMilli(log.first.Timestamp).UTC()
	}
}

package admin

import (
	"math"
	"time"
)

// Forever is the upper bound of an [Age] that has none, and the retention of a
// topic that deletes nothing by time.
const Forever time.Duration = math.MaxInt64

// An age counts as known if one figure is within ageSlack or ageError of both its bounds.
const (
	ageSlack = time.Second
	ageError = 0.05
)

// Age is the range in which a record's age is known to lie. If nothing is known
// it runs from 0 to [Forever].
type Age struct{ Min, Max time.Duration }

func exactAge(d time.Duration) Age { return Age{max(d, 0), max(d, 0)} }
func unknownAge() Age              { return Age{0, Forever} }

// Estimate returns a figure that is within 5% or one second of the age, if the
// range is narrow enough for that.
func (a Age) Estimate() (age time.Duration, ok bool) {
	low, high := float64(a.Min), float64(a.Max)
	switch {
	case a.Max-a.Min <= 2*ageSlack:
		return a.Min + (a.Max-a.Min)/2, true
	case a.Max < Forever && (high-low)/(high+low) <= ageError:
		// The harmonic mean is off by the same share from both bounds.
		return time.Duration(2 * low * high / (low + high)), true
	}
	return 0, false
}

func (a Age) narrow() bool {
	_, ok := a.Estimate()
	return ok
}

// older returns the range of the greater of two ages.
func (a Age) older(b Age) Age { return Age{max(a.Min, b.Min), max(a.Max, b.Max)} }

// Backlog is a group's lag as time.
type Backlog struct {
	// Age is that of the oldest record that the group has not read, or zero if none
	// waits. Where a part of the group's lag is unknown, it has no upper bound.
	Age Age

	// Topics has an entry for each topic of the group, sorted.
	Topics []TopicBacklog

	// Traffic is measured if the group has a [GroupLag.Outlier], and is nil otherwise.
	Traffic *OutlierTraffic
}

// TopicBacklog is the part of a [Backlog] that lies in one topic.
type TopicBacklog struct {
	// Position is where the oldest unread record lies, as far as known. Its
	// partition and offset are -1 if none waits.
	Position
	Age Age
	// Exact is set if Age comes from the timestamps of the records themselves.
	// Otherwise it comes from the latest timestamp up to each commit, and so is
	// too low for old events that were written late.
	Exact bool

	// RetentionAge is the age by which Kafka deletes that record. It is below Age
	// if an earlier record has a later timestamp, since a log is deleted in order.
	RetentionAge Age
	// Retention is retention.ms, [Forever] if the topic deletes nothing by time,
	// or -1 if it was not read.
	Retention time.Duration
	// SizeLimited is set if retention.bytes may delete records sooner.
	SizeLimited bool
}

// ExpiresIn returns the earliest time from now at which retention.ms lets Kafka
// delete a record that the group has not read. It is [Forever] if there is no
// such record or no such limit.
func (b TopicBacklog) ExpiresIn() (left time.Duration, known bool) {
	switch {
	case b.Retention == Forever || b.Offset < 0 && b.Age.Max == 0:
		return Forever, true
	case b.Retention < 0 || b.RetentionAge.Max == Forever:
		return 0, false
	}
	return max(b.Retention-b.RetentionAge.Max, 0), true
}

// ExpiresIn is the earliest of [TopicBacklog.ExpiresIn].
func (b *Backlog) ExpiresIn() (left time.Duration, known bool) {
	left = Forever
	for _, topic := range b.Topics {
		inTopic, known := topic.ExpiresIn()
		if !known {
			return 0, false
		}
		left = min(left, inTopic)
	}
	return left, left < Forever || b.Age.Max < Forever
}

// OutlierTraffic compares what was written to the partition that holds most of a
// group's lag with what was written to the other partitions of its topic.
type OutlierTraffic struct {
	// Window reaches back from now to before the partition's oldest unread record.
	Window time.Duration
	// Written and OthersMean count offsets.
	Written, OthersMean int64
}

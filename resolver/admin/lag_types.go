package admin

import (
	"cmp"
	"iter"
	"slices"
	"sort"

	"github.com/kroute/kroute/resolver"
)

// GroupLag is a group with its position in the topics that it reads.
type GroupLag struct {
	DescribedGroup

	// Partitions holds each partition that the group has committed or is
	// assigned, and the other partitions of those topics that hold records. It is
	// sorted by topic, then partition. A topic whose partitions could not be
	// counted has a row for partition -1, with the error.
	Partitions []PartitionLag
}

// Total sums the lag of the partitions where it is known. If complete is false
// the sum is a lower bound: an error hid a part of the group, records wait in a
// partition with no commit, a commit lies beyond the end of its log, or the broker
// has not counted a share group's lag.
//
// The lag of a consumer group with no partitions is not complete either, because
// Kafka silently leaves out the commits in topics that the user may not describe.
func (g *GroupLag) Total() (lag int64, complete bool) {
	complete = g.Err == nil && (len(g.Partitions) > 0 || !g.Consumes())
	for _, p := range g.Partitions {
		lag += max(p.Lag, 0)
		complete = complete && p.Measured()
	}
	return lag, complete
}

// KnownLag is [GroupLag.Total], with -1 in place of a lower bound that rests on no partition.
func (g *GroupLag) KnownLag() (lag int64, complete bool) {
	lag, complete = g.Total()
	if !complete && !slices.ContainsFunc(g.Partitions, func(p PartitionLag) bool { return p.Lag >= 0 }) {
		return -1, false
	}
	return lag, complete
}

// Topics yields each topic with its part of Partitions.
func (g *GroupLag) Topics() iter.Seq2[string, []PartitionLag] {
	return func(yield func(string, []PartitionLag) bool) {
		for rest := g.Partitions; len(rest) > 0; {
			topic := rest[0].Log().Topic
			n := sort.Search(len(rest), func(i int) bool { return rest[i].Log().Topic != topic })
			n = max(n, 1) // in case a caller's rows are not sorted
			if !yield(topic, rest[:n:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}

// A partition stands out if it has a lag of at least outlierLag, at least half of
// its group's lag, and outlierRatio times the mean of its topic's other partitions.
const (
	outlierLag   = 100
	outlierRatio = 10
)

// Outlier returns the one partition that holds most of the group's lag, if there
// is one, and the other partitions of its topic whose lag is known.
func (g *GroupLag) Outlier() (outlier PartitionLag, others []PartitionLag, found bool) {
	total, complete := g.Total()
	if !complete || total < outlierLag {
		return PartitionLag{}, nil, false
	}
	i := slices.IndexFunc(g.Partitions, func(p PartitionLag) bool { return p.Lag >= max(outlierLag, total-p.Lag) })
	if i < 0 {
		return PartitionLag{}, nil, false
	}
	outlier = g.Partitions[i]
	var othersLag int64
	for j, p := range g.Partitions {
		if j != i && p.Lag >= 0 && p.Log().Topic == outlier.Log().Topic {
			others = append(others, p)
			othersLag += p.Lag
		}
	}
	return outlier, others, len(others) > 0 && outlier.Lag/outlierRatio >= othersLag/int64(len(others))
}

// PartitionLog is the range of offsets that a partition held. Groups that read
// the same partition share one, so do not modify it.
type PartitionLog struct {
	Topic     string
	Partition int32
	Start     int64 // the log start offset; -1 if unknown
	End       int64 // the high watermark; -1 if unknown

	// Err says why the lag in this partition is unknown.
	Err error
}

// unknownLog returns a log of which nothing has been read.
func unknownLog(topic string, partition int32, err error) PartitionLog {
	return PartitionLog{Topic: topic, Partition: partition, Start: -1, End: -1, Err: err}
}

// PartitionLag is one group's position in one partition. A test can make one
// with [NewPartitionLag]. The methods also accept one that has no PartitionLog.
type PartitionLag struct {
	*PartitionLog

	// Committed is -1 where the group has no commit, which is no error. For a
	// share group it is the share-partition start offset.
	Committed int64

	// Lag is End - max(Committed, Start), or -1 if unknown, as for a commit beyond
	// the end. It counts offsets, so transaction markers and compacted records are in it.
	// For a share group it is the broker's count of unfinished records.
	Lag int64

	// Member holds the partition, or is nil. In a share group, where several
	// members may hold it, it is the first of them.
	Member *GroupMember
}

// NewPartitionLag returns the position of a group that has committed an offset
// in log, or -1 for none.
func NewPartitionLag(log PartitionLog, committed int64) PartitionLag {
	return PartitionLag{PartitionLog: &log, Committed: committed, Lag: log.lagAt(committed)}
}

func (log *PartitionLog) lagAt(committed int64) int64 {
	if committed < 0 || log.Err != nil || committed > log.End {
		return -1
	}
	return max(log.End-max(committed, log.Start), 0)
}

// Log returns PartitionLog, or one of unknown range if that is nil.
func (p PartitionLag) Log() *PartitionLog {
	if p.PartitionLog == nil {
		return new(unknownLog("", 0, nil))
	}
	return p.PartitionLog
}

// Compare orders positions by topic, then partition.
func (p PartitionLag) Compare(o PartitionLag) int {
	a, b := p.Log(), o.Log()
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
}

// Measured reports whether the group's total accounts for this partition. An
// empty partition needs no commit for that.
func (p PartitionLag) Measured() bool {
	if p.PartitionLog != nil && p.Err != nil {
		return false
	}
	return p.Lag >= 0 || p.Committed < 0 && !p.NeverCommitted()
}

// NeverCommitted reports whether the partition holds records and the group has no commit in it.
func (p PartitionLag) NeverCommitted() bool {
	return p.Committed < 0 && p.PartitionLog != nil && p.Err == nil && p.End > p.Start
}

// BeyondEnd reports whether the commit lies past the end of the log. Then the log is not
// the one that the group read, and all of it may be unread.
func (p PartitionLag) BeyondEnd() bool {
	return p.PartitionLog != nil && p.Committed > p.End && p.End >= 0 && p.Err == nil
}

// Expired counts the offsets that were deleted before the group read them.
// It is -1 if unknown.
func (p PartitionLag) Expired() int64 {
	if p.Committed < 0 || p.PartitionLog == nil || p.Start < 0 {
		return -1
	}
	return max(p.Start-p.Committed, 0)
}

// Position returns where a group that has a commit goes on reading.
func (p PartitionLag) Position() Position {
	log := p.Log()
	return Position{Topic: log.Topic, Partition: log.Partition, Offset: max(p.Committed, log.Start)}
}

// Position is an offset in a partition.
type Position struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
}

func (p Position) item() resolver.Item { return resolver.PartitionItem(p.Topic, p.Partition) }

// OpenTransaction is an unfinished transaction that holds back a partition's
// last stable offset, past which no read_committed consumer can read.
type OpenTransaction struct {
	Topic     string
	Partition int32
	Offset    int64 // the transaction's first offset in the partition

	ProducerID      int64  // -1 if the leader would not say
	TransactionalID string // empty if no coordinator names it
}

// Blocks reports whether a group has read all that the transaction lets it.
// A consumer commits the offset after its last record, which leaves it one
// short when the previous transaction's marker follows that record.
func (t OpenTransaction) Blocks(p PartitionLag) bool {
	log := p.Log()
	return log.Topic == t.Topic && log.Partition == t.Partition &&
		p.Lag > 0 && log.End > t.Offset && p.Committed <= t.Offset && p.Committed >= t.Offset-1
}

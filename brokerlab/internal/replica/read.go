package replica

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/commitlog"
)

// Isolation is how far into a log a reader may see.
type Isolation int8

// The first two are numbered as on the wire.
const (
	ReadUncommitted Isolation = iota // to the high watermark
	ReadCommitted                    // to the last stable offset
	Unreplicated                     // to the end
)

// The timestamps that have a meaning of their own in ListOffsets.
const (
	Latest        = -1
	Earliest      = -2
	MaxTimestamp  = -3
	EarliestLocal = -4
)

// Query is one partition of a fetch.
type Query struct {
	Offset           int64
	Epoch            int32 // the leader epoch that the reader expects, or -1
	LastFetchedEpoch int32 // the epoch of the record before Offset, or -1
	MaxBytes         int
	MaxOffsets       int64 // if set, the read ends with the batch that makes up this many
	AtLeastOne       bool
	LeaderOnly       bool
	Isolation        Isolation
}

// Fetched is one partition of a fetch response.
type Fetched = kmsg.FetchResponseTopicPartition

// FailedFetch returns the answer for a partition that cannot be read.
func FailedFetch(partition int32, code int16) Fetched {
	got := kmsg.NewFetchResponseTopicPartition()
	got.Partition, got.ErrorCode, got.HighWatermark = partition, code, -1
	return got
}

func (p *Partition) limit(isolation Isolation) int64 {
	switch isolation {
	case ReadCommitted:
		return p.log.LastStable()
	case Unreplicated:
		return p.log.End()
	default:
		return p.log.HighWatermark()
	}
}

// locate checks that the reader's position is in this log. If the reader's log
// has diverged, it returns the last epoch that they share and where that ends.
func (p *Partition) locate(q Query) (diverging kmsg.FetchResponseTopicPartitionDivergingEpoch, code int16) {
	diverging = kmsg.NewFetchResponseTopicPartitionDivergingEpoch()
	if q.Offset < p.log.Start() {
		return diverging, kerr.OffsetOutOfRange.Code
	}
	if q.LastFetchedEpoch >= 0 {
		epoch, end := p.log.EpochEnd(q.LastFetchedEpoch)
		if end < 0 {
			return diverging, kerr.OffsetOutOfRange.Code
		}
		if epoch < q.LastFetchedEpoch || end < q.Offset {
			diverging.Epoch, diverging.EndOffset = epoch, end
			return diverging, 0
		}
	}
	if q.Offset > p.log.End() {
		code = kerr.OffsetOutOfRange.Code
	}
	return diverging, code
}

// Fetch reads batches. The caller fills in the partition's number.
func (p *Partition) Fetch(q Query) Fetched {
	if code := p.lock(q.Epoch, q.LeaderOnly); code != 0 {
		return FailedFetch(0, code)
	}
	defer p.mu.Unlock()
	got := kmsg.NewFetchResponseTopicPartition()
	got.HighWatermark = p.log.HighWatermark()
	got.LastStableOffset = p.log.LastStable()
	got.LogStartOffset = p.log.Start()
	if got.DivergingEpoch, got.ErrorCode = p.locate(q); got.ErrorCode != 0 || got.DivergingEpoch.EndOffset >= 0 {
		return got
	}
	var next int64
	limit := p.limit(q.Isolation)
	if q.MaxOffsets > 0 {
		limit = min(limit, p.log.BatchEnd(q.Offset+q.MaxOffsets-1))
	}
	got.RecordBatches, next = p.log.Read(q.Offset, limit, q.MaxBytes, q.AtLeastOne)
	if q.Isolation == ReadCommitted {
		got.AbortedTransactions = p.log.Aborted(q.Offset, next)
	}
	if q.Isolation != Unreplicated {
		p.traffic.bytesOut.Add(int64(len(got.RecordBatches)))
	}
	return got
}

// ReadableFollower returns the follower in sync that is furthest ahead, among those
// that hold offset and are suitable. It returns -1 if there is none, or p does not lead.
func (p *Partition) ReadableFollower(offset int64, epoch int32, suitable func(broker int32) bool) (int32, Offsets) {
	if p.lockLeader(epoch) != 0 {
		return -1, Offsets{}
	}
	defer p.mu.Unlock()
	best := follower{id: -1, end: -1}
	for _, f := range p.followers {
		holds := f.start <= offset && offset <= f.end
		if holds && f.end > best.end && slices.Contains(p.state.ISR, f.id) && suitable(f.id) {
			best = f
		}
	}
	return best.id, p.offsets()
}

// Available returns how many bytes a fetch would find, counting no further than
// enough. urgent says that it would find an error or a divergence.
func (p *Partition) Available(q Query, enough int) (bytes int, urgent bool) {
	if p.lock(q.Epoch, q.LeaderOnly) != 0 {
		return 0, true
	}
	defer p.mu.Unlock()
	if diverging, code := p.locate(q); code != 0 || diverging.EndOffset >= 0 {
		return 0, true
	}
	return p.log.Available(q.Offset, p.limit(q.Isolation), enough), false
}

// OffsetAt answers ListOffsets for one timestamp.
func (p *Partition) OffsetAt(
	timestamp int64, epoch int32, isolation Isolation, leaderOnly bool,
) (commitlog.Position, int16) {
	if code := p.lock(epoch, leaderOnly); code != 0 {
		return commitlog.Nowhere(), code
	}
	defer p.mu.Unlock()
	limit, found := p.limit(isolation), commitlog.Nowhere()
	switch {
	case timestamp == Earliest || timestamp == EarliestLocal:
		return commitlog.Position{Offset: p.log.Start(), Timestamp: -1, LeaderEpoch: p.log.EpochAt(p.log.Start())}, 0
	case timestamp == MaxTimestamp:
		found = p.log.Newest(limit)
	case timestamp >= 0:
		found = p.log.FirstAt(timestamp, limit)
	case timestamp != Latest:
		return found, 0 // asks about tiered storage, of which there is none
	}
	// A new leader's high watermark may still be below what the old one showed.
	if found.Offset < 0 && isolation != Unreplicated && p.leads() && p.log.HighWatermark() < p.epochStart {
		return found, kerr.OffsetNotAvailable.Code
	}
	if timestamp == Latest {
		found.Offset, found.LeaderEpoch = limit, p.state.LeaderEpoch
	}
	return found, 0
}

// EpochEnd answers OffsetForLeaderEpoch.
func (p *Partition) EpochEnd(asked, current int32) (epoch int32, end int64, code int16) {
	if code := p.lockLeader(current); code != 0 {
		return -1, -1, code
	}
	defer p.mu.Unlock()
	epoch, end = p.log.EpochEnd(asked)
	return epoch, end, 0
}

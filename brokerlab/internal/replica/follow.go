package replica

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/record"
)

// fetchPosition returns where to fetch from, unless p no longer follows leader.
func (p *Partition) fetchPosition(leader int32) (kmsg.FetchRequestTopicPartition, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.state.Leader != leader {
		return kmsg.FetchRequestTopicPartition{}, false
	}
	return kmsg.FetchRequestTopicPartition{
		Partition:          p.id.Partition,
		CurrentLeaderEpoch: p.state.LeaderEpoch,
		FetchOffset:        p.log.End(),
		LastFetchedEpoch:   p.log.EpochAt(p.log.End() - 1),
		LogStartOffset:     p.log.Start(),
		HighWatermark:      p.log.HighWatermark(),
		PartitionMaxBytes:  p.manager.cfg.FetchMaxBytes,
	}, true
}

// absorb applies the leader's answer, if the replica is still in the epoch in
// which it asked. It reports whether the fetch position changed.
func (p *Partition) absorb(epoch int32, got *Fetched) (moved bool) {
	if p.lockReplica(epoch) != 0 {
		return false
	}
	log := p.log
	if got.ErrorCode == kerr.OffsetOutOfRange.Code {
		log.Reset(got.LogStartOffset)
		p.unlock(trimmed)
		return true
	}
	if diverging := got.DivergingEpoch; diverging.EndOffset >= 0 {
		offset := diverging.EndOffset
		if _, own := log.EpochEnd(diverging.Epoch); own >= 0 {
			offset = min(offset, own)
		}
		log.Truncate(offset)
		p.unlock(trimmed)
		return true
	}
	now := time.Now()
	for b := range record.Split(got.RecordBatches) {
		if b.LastOffset() >= log.End() {
			p.store(b, now)
		}
	}
	var c change
	if log.Commit(got.HighWatermark) {
		c |= committed
	}
	if log.AdvanceStart(got.LogStartOffset) {
		c |= trimmed
	}
	// A start that retention has moved meanwhile is news to the leader too.
	moved = len(got.RecordBatches) > 0 || got.LogStartOffset > 0
	p.unlock(c)
	return moved
}

package commitlog

import (
	"slices"

	"github.com/kroute/kroute/brokerlab/internal/record"
)

// Retain deletes the oldest committed segments while they are past the time or
// size limit. It reports whether the start moved.
func (l *Log) Retain(cfg *Config, now int64) bool {
	if !cfg.Delete {
		return false
	}
	start, size := l.start, l.size
	for i, s := range l.segments {
		end := l.end
		if i+1 < len(l.segments) {
			end = l.segments[i+1].base
		}
		tooOld := cfg.RetentionMs >= 0 && now-s.maxTimestamp > cfg.RetentionMs
		tooBig := cfg.RetentionBytes >= 0 && size-s.bytes >= cfg.RetentionBytes
		if end > l.highWatermark || !tooOld && !tooBig {
			break
		}
		start, size = end, size-s.bytes
	}
	return l.AdvanceStart(start)
}

// cleanerState is what one compaction leaves for the next.
type cleanerState struct {
	cleanBelow int64
	// tombstones holds, by offset, when each remaining tombstone was first compacted.
	tombstones map[int64]int64
}

// Compact keeps only the last record of each key in the segments that are
// closed, stable and old enough. It drops aborted records, and tombstones once
// they have outlived their first compaction by delete.retention.ms.
func (l *Log) Compact(cfg *Config, now int64) {
	if !cfg.Compact {
		return
	}
	limit := l.compactableBelow(cfg, now)
	due := limit > l.cleaner.cleanBelow
	for _, seen := range l.cleaner.tombstones {
		due = due || now-seen >= cfg.DeleteRetentionMs
	}
	if !due {
		return
	}
	old := l.batches[:l.index(limit)]
	latest := l.latestByKey(old)
	tombstones := map[int64]int64{}
	keep := func(r record.Record) bool {
		if offset, ok := latest[string(r.Key)]; !ok || offset != r.Offset {
			return false
		}
		if r.Value == nil {
			seen, ok := l.cleaner.tombstones[r.Offset]
			if !ok {
				seen = now
			} else if now-seen >= cfg.DeleteRetentionMs {
				return false
			}
			tombstones[r.Offset] = seen
		}
		return true
	}
	var kept []record.Batch
	for _, b := range old {
		if !b.Control() {
			if cleaned, err := b.Rewrite(b.Codec(), keep); err == nil {
				b = cleaned
			}
		}
		// A producer's last batch stays even when empty: new followers learn its sequence from it.
		if p := l.producers[b.ProducerID()]; b.Count() > 0 || p != nil && p.lastSequence() == b.LastSequence() {
			kept = append(kept, b)
		}
	}
	l.batches = slices.Concat(kept, l.batches[len(old):])
	l.cleaner = cleanerState{limit, tombstones}
	l.recount()
}

// compactableBelow returns the base of the first segment that compaction must spare.
func (l *Log) compactableBelow(cfg *Config, now int64) int64 {
	for i, s := range l.segments {
		young := cfg.MinCompactionLagMs > 0 && now-s.maxTimestamp < cfg.MinCompactionLagMs
		if young || i+1 == len(l.segments) || l.segments[i+1].base > l.LastStable() {
			return s.base
		}
	}
	return 0
}

// latestByKey returns the last offset of each key, leaving aborted records out.
func (l *Log) latestByKey(batches []record.Batch) map[string]int64 {
	aborted := map[int64][]transaction{}
	for _, t := range l.aborted {
		aborted[t.producerID] = append(aborted[t.producerID], t)
	}
	latest := map[string]int64{}
	for _, b := range batches {
		if b.Control() {
			continue
		}
		if b.Transactional() {
			ahead := aborted[b.ProducerID()]
			for len(ahead) > 0 && ahead[0].last < b.BaseOffset() {
				ahead = ahead[1:]
			}
			if aborted[b.ProducerID()] = ahead; len(ahead) > 0 && ahead[0].first <= b.BaseOffset() {
				continue
			}
		}
		// The batch was checked when it was produced.
		_ = b.Each(func(r record.Record) bool {
			if r.Key != nil {
				latest[string(r.Key)] = r.Offset
			}
			return true
		})
	}
	return latest
}

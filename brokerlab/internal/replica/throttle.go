package replica

import (
	"math"
	"slices"
	"time"
)

// read fetches one partition, within the replication throttle if one applies.
func (s *session) read(v visit, budget int) Fetched {
	p, q := s.manager.partitionByKey(v.key), v.pos.Query
	q.MaxBytes, q.AtLeastOne = min(q.MaxBytes, budget), true
	rate := p.throttleRate(s.follower)
	if rate == math.MaxInt64 {
		return p.Fetch(q)
	}
	s.mu.Lock()
	held := s.overRate(rate)
	s.mu.Unlock()
	if q.MaxBytes = int(min(int64(q.MaxBytes), rate)); held {
		q.MaxBytes, q.AtLeastOne = 0, false
	}
	got := p.Fetch(q)
	s.mu.Lock()
	defer s.mu.Unlock()
	if !held {
		s.throttledAt, s.throttledBytes = time.Now(), len(got.RecordBatches)
	} else if s.entries[v.key] == v.entry {
		// The follower goes on polling, and gets its turn at the end of a later wait.
		s.markDirty(v.entry)
		s.news.Ring()
	}
	return got
}

// heldBack reports whether the throttle keeps a partition from being sent now.
func (s *session) heldBack(k key) bool {
	s.mu.Lock()
	sent := s.throttledBytes
	s.mu.Unlock()
	if sent == 0 {
		return false
	}
	rate := s.manager.partitionByKey(k).throttleRate(s.follower)
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.overRate(rate)
}

// overRate judges the last throttled fetch by the rate in force now, so that
// raising a throttle takes effect at once. The caller holds s.mu.
func (s *session) overRate(rate int64) bool {
	return time.Since(s.throttledAt) < time.Duration(s.throttledBytes)*time.Second/time.Duration(rate)
}

// throttleRate returns the bytes a second at which a follower may copy p, or
// MaxInt64. A follower in the ISR is never throttled.
func (p *Partition) throttleRate(follower int32) int64 {
	rate := int64(math.MaxInt64)
	if p.lockLeader(-1) != 0 {
		return rate
	}
	state := p.state
	p.mu.Unlock()
	if slices.Contains(state.ISR, follower) {
		return rate
	}
	send, fetch := p.manager.cfg.Cluster.ThrottleRates(follower)
	if state.Config.LeaderThrottled(p.id.Partition, state.Leader) {
		rate = send
	}
	if state.Config.FollowerThrottled(p.id.Partition, follower) {
		rate = min(rate, fetch)
	}
	return max(rate, 1)
}

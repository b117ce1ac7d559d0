package replica

import "time"

func (m *Manager) wakeCleaner() {
	if !m.compactable.Load() && !m.compactable.Swap(true) {
		m.cleanerBell.Ring()
	}
}

// cleanLogs applies retention at its interval. Compaction runs then too, and
// sooner after a compacted log has grown.
func (m *Manager) cleanLogs() {
	retention := time.NewTicker(max(m.cfg.RetentionInterval, time.Millisecond))
	defer retention.Stop()
	var compaction <-chan time.Time
	for {
		retain := false
		select {
		case <-m.ctx.Done():
			return
		case <-m.cleanerBell:
			compaction = time.After(m.cfg.CleanerInterval)
			continue
		case <-compaction:
			m.compactable.Store(false)
		case <-retention.C:
			retain = true
		}
		if !m.cfg.Hang.Pass(m.ctx.Done()) {
			return
		}
		now := time.Now()
		for _, p := range m.All() {
			p.clean(now, retain)
		}
	}
}

func (p *Partition) clean(now time.Time, retain bool) {
	if p.lockReplica(-1) != 0 {
		return
	}
	cfg := &p.state.Config.Log
	p.log.Compact(cfg, now.UnixMilli())
	var c change
	if retain {
		p.log.ExpireProducers(now.Add(-p.manager.cfg.ProducerExpiry).UnixMilli())
		if p.log.Retain(cfg, now.UnixMilli()) {
			c = trimmed
		}
	}
	p.unlock(c)
}

package group

import "github.com/kroute/kroute/brokerlab/coordinator"

// scheduleExpiry starts the periodic check, which runs only while there are groups.
func (s *Shard) scheduleExpiry() {
	if !s.idle {
		return
	}
	s.idle = false
	s.host.Schedule(coordinator.TimerKey{Kind: "expire-offsets"}, s.cfg.RetentionCheckInterval, func() write {
		s.idle = true
		if s.groups.Len(latest) > 0 {
			s.scheduleExpiry()
		}
		return s.expire()
	})
}

// expire deletes the offsets that have outlived their retention, and the empty
// groups that are left with none.
func (s *Shard) expire() write {
	w := write{Splittable: true}
	for _, g := range s.groups.All(latest) {
		expired := g.offsetTombstones(s.expired(g))
		w.Records = append(w.Records, expired...)
		k := s.kindOf(latest, g)
		runs, _ := k.retention()
		if runs && k.isEmpty() && len(expired) == g.offsets.Len(latest) && g.pending.Len(latest) == 0 {
			w.Records = append(w.Records, k.tombstones()...)
		}
	}
	return w
}

// expired returns a test of whether a partition's offset is due. None is while a member reads its topic.
func (s *Shard) expired(g *group) func(topicPartition, offset) bool {
	k := s.kindOf(latest, g)
	runs, since := k.retention()
	subscribed, unstable := k.subscribed(), g.unstable()
	return func(tp topicPartition, o offset) bool {
		switch {
		case !runs || subscribed(tp.topic) || unstable[tp]:
			return false
		case o.expiresAt >= 0:
			return s.now() >= o.expiresAt
		case since != fromCommit:
			return s.now()-since >= s.cfg.Retention.Milliseconds()
		}
		return s.now()-o.committedAt >= s.cfg.Retention.Milliseconds()
	}
}

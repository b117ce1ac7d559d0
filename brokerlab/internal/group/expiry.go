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
		if s.isEmpty(g) && len(expired) == g.offsets.Len(latest) && g.pending.Len(latest) == 0 {
			w.Records = append(w.Records, g.tombstones()...)
		}
	}
	return w
}

// expired returns a test of whether a partition's offset is due. Retention runs
// from the commit, or from when a classic group lost its last member. It stops
// while a member reads the topic or a classic group rebalances.
func (s *Shard) expired(g *group) func(topicPartition, offset) bool {
	emptySince := int64(-1)
	if !g.isConsumer(latest) {
		switch c := s.classicOf(g); {
		case c.state == preparing || c.state == completing:
			return func(topicPartition, offset) bool { return false }
		case c.state == empty && c.protocolType != "":
			emptySince = c.stateSince
		}
	}
	subscribed, unstable := s.subscribed(g), g.unstable()
	return func(tp topicPartition, o offset) bool {
		switch {
		case subscribed(tp.topic) || unstable[tp]:
			return false
		case o.expiresAt >= 0:
			return s.now() >= o.expiresAt
		case emptySince >= 0:
			return s.now()-emptySince >= s.cfg.Retention.Milliseconds()
		}
		return s.now()-o.committedAt >= s.cfg.Retention.Milliseconds()
	}
}

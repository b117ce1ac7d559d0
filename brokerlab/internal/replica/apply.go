package replica

import (
	"slices"
	"time"

	"github.com/kroute/kroute/brokerlab/internal/commitlog"
	"github.com/kroute/kroute/brokerlab/internal/record"
)

// TopicConfig is the part of a topic's configuration that replicas act on.
type TopicConfig struct {
	Log     commitlog.Config
	Batches record.Policy
	MinISR  int
	// LeaderThrottled and FollowerThrottled report whether a replica is in the
	// topic's list of throttled replicas for that side.
	LeaderThrottled, FollowerThrottled func(partition, broker int32) bool
}

// State is what the controller decided for a partition. It is never changed.
type State struct {
	Leader, LeaderEpoch, PartitionEpoch int32
	Replicas, ISR                       []int32
	// Offline lists the replicas whose directories have failed.
	Offline []int32
	Config  *TopicConfig
}

// Assignment gives this broker a replica, or new state for one that it has.
type Assignment struct {
	ID      ID
	TopicID [16]byte
	State
}

// Delta is how this broker's replicas differ from one metadata image to the next.
type Delta struct {
	// Removed is applied before Assigned.
	Removed  []ID
	Assigned []Assignment
	// Complete says that Assigned lists every replica, so other logs are stale.
	Complete bool
	// BrokersChanged says that a broker was fenced or unfenced.
	BrokersChanged bool
}

// RoleChange says that a replica has a new leader epoch, or is gone.
type RoleChange struct {
	ID     ID
	Leader bool
	Epoch  int32 // set only for a replica that is still here
}

// OnRole adds a listener, which runs at the end of Apply and must not block.
// It must be called before the first Apply.
func (m *Manager) OnRole(listener func(RoleChange)) { m.listeners = append(m.listeners, listener) }

// Apply makes the broker lead, follow or drop replicas.
func (m *Manager) Apply(d Delta) {
	m.applying.Lock()
	defer m.applying.Unlock()
	var changes []RoleChange
	for _, id := range d.Removed {
		if p := m.Partition(id); p != nil {
			m.drop(p)
			changes = append(changes, RoleChange{ID: id})
		}
	}
	for _, a := range d.Assigned {
		if m.assign(a) {
			changes = append(changes, RoleChange{ID: a.ID, Leader: a.Leader == m.cfg.Broker, Epoch: a.LeaderEpoch})
		}
	}
	if d.Complete {
		for _, k := range m.cfg.Disk.keys() {
			if m.partitionByKey(k) == nil {
				m.cfg.Disk.remove(k)
			}
		}
	} else if d.BrokersChanged {
		for _, p := range m.All() {
			p.reconsiderFollowers()
		}
	}
	m.announceRoles(changes)
}

// announceRoles lets the fetchers and the listeners act on what has changed.
func (m *Manager) announceRoles(changes []RoleChange) {
	for _, f := range m.fetchers {
		f.wake()
	}
	for _, change := range changes {
		for _, listener := range m.listeners {
			listener(change)
		}
	}
}

// assign reports whether the replica has entered a new leader epoch.
func (m *Manager) assign(a Assignment) bool {
	p := m.Partition(a.ID)
	if p == nil {
		p = m.host(a)
	}
	p.mu.Lock()
	if p.offline {
		p.mu.Unlock()
		return false
	}
	old := p.become(a.State)
	ev := p.event(reassigned | p.commit())
	p.mu.Unlock()
	ev.announce()
	if a.Config.Log.Compact {
		m.wakeCleaner()
	}
	if old.LeaderEpoch != a.LeaderEpoch {
		if f := m.fetchers[old.Leader]; f != nil {
			f.set(p.key, nil)
		}
		if a.Leader >= 0 && a.Leader != m.cfg.Broker {
			m.fetcher(a.Leader).set(p.key, p)
		}
	}
	return old.LeaderEpoch != a.LeaderEpoch
}

func (m *Manager) host(a Assignment) *Partition {
	k := key{a.TopicID, a.ID.Partition}
	s := m.cfg.Disk.open(k)
	p := &Partition{manager: m, id: a.ID, key: k, dir: s.dir, offline: s.dir.Failed()}
	p.state = State{Leader: -1, LeaderEpoch: -1, Config: a.Config}
	if !p.offline {
		p.log = s.log
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.traffic[a.ID.Topic] == nil {
		m.traffic[a.ID.Topic] = new(traffic)
	}
	p.traffic = m.traffic[a.ID.Topic]
	p.traffic.replicas++
	m.partitions[a.ID], m.byKey[k] = p, p
	return p
}

// drop deletes a replica.
func (m *Manager) drop(p *Partition) {
	m.mu.Lock()
	delete(m.partitions, p.id)
	delete(m.byKey, p.key)
	if p.traffic.replicas--; p.traffic.replicas == 0 {
		delete(m.traffic, p.id.Topic)
		m.pastTraffic.add(p.traffic.load())
	}
	m.mu.Unlock()
	m.withdrawReplica(p)
	m.cfg.Disk.remove(p.key)
}

// withdrawReplica makes a replica let go of its log, and stop leading or following.
func (m *Manager) withdrawReplica(p *Partition) {
	p.mu.Lock()
	last := p.state
	p.retire()
	ev := p.event(reassigned)
	p.mu.Unlock()
	if f := m.fetchers[last.Leader]; f != nil {
		f.set(p.key, nil)
	}
	ev.announce()
}

// become takes on new state, and returns the old.
func (p *Partition) become(next State) State {
	old, led := p.state, p.leads()
	p.state = next
	if next.PartitionEpoch != old.PartitionEpoch || next.LeaderEpoch != old.LeaderEpoch {
		p.proposed = nil
	}
	if !p.leads() {
		p.followers = nil
		return old
	}
	if next.LeaderEpoch != old.LeaderEpoch {
		// Followers start over in each epoch, even under the same leader.
		p.followers, p.epochStart = nil, p.log.End()
		p.log.BeginEpoch(next.LeaderEpoch, p.epochStart)
	}
	if !led {
		p.reignEpoch = next.LeaderEpoch
	}
	followers := make([]follower, 0, len(next.Replicas)-1)
	for _, id := range next.Replicas {
		if id == p.manager.cfg.Broker || slices.Contains(next.Offline, id) {
			continue
		}
		f, inSync := follower{id: id, end: -1, start: -1}, slices.Contains(next.ISR, id)
		if known := p.follower(id); known != nil && (inSync || !slices.Contains(old.ISR, id)) {
			f = *known
		} else if inSync {
			f.caughtUp = time.Now()
		}
		followers = append(followers, f)
	}
	p.followers = followers
	p.manager.isr.watchLag()
	return old
}

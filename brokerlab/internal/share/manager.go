package share

import (
	"log/slog"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
	"github.com/kroute/kroute/brokerlab/internal/replica"
	"github.com/kroute/kroute/brokerlab/internal/sharestate"
)

// A Manager serves share consumers from the partitions that one broker leads.
// It holds nothing for a group without sessions.
type Manager struct {
	Broker       int32
	Replicas     *replica.Manager
	State        *sharestate.Client
	Image        func() *metadata.Image
	BrokerConfig func() metadata.Config
	Authorize    api.Authorizer
	// CreateTopic creates a dead-letter topic with the cluster's defaults, unless it exists.
	CreateTopic func(name string, configs metadata.Settings) error
	Log         *slog.Logger

	mu       sync.Mutex // taken before a partition's
	groups   map[string]*group
	sessions int
	closed   bool
}

// A group is what one broker holds of a share group.
type group struct {
	sessions   map[string]*session // by member
	partitions map[*replica.Partition]*partition
}

// Register adds the share consumers' APIs to mux.
func (m *Manager) Register(mux *api.Mux) {
	api.Handle(mux, 1, 2, m.shareFetch)
	api.Handle(mux, 1, 2, m.shareAcknowledge)
	m.Replicas.OnRole(m.followRole)
}

// Close ends every window, so that nothing more is acquired or stored.
func (m *Manager) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed = true
	for _, g := range m.groups {
		for _, p := range g.partitions {
			p.retire(kerr.NotLeaderForPartition)
		}
	}
}

// GroupConfig returns the configs in force for a group.
func (m *Manager) GroupConfig(id string) metadata.Config {
	return m.BrokerConfig().Group(m.Image(), id)
}

func (m *Manager) limitsOf(id string) limits {
	c := m.GroupConfig(id)
	return limits{
		deliveries: int16(c.Int("share.delivery.count.limit")),
		inFlight:   c.Int("share.partition.max.record.locks"),
		lock:       c.Duration("share.record.lock.duration.ms"),
		renewals:   c.Bool("share.renew.acknowledge.enable"),
		deadLetters: m.Image().Features[metadata.ShareVersion] >= 2 &&
			c.String("errors.deadletterqueue.topic.name") != "",
	}
}

// find returns a group's window on a log, or nil if it has none.
func (m *Manager) find(id string, log *replica.Partition) *partition {
	m.mu.Lock()
	defer m.mu.Unlock()
	if g := m.groups[id]; g != nil {
		return g.partitions[log]
	}
	return nil
}

// open is find that starts to load a window which is missing.
func (m *Manager) open(key sharestate.Key, log *replica.Partition) (*partition, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	g := m.groups[key.Group]
	epoch, code := log.LeaderEpoch()
	switch {
	case code != 0:
		return nil, kerr.ErrorForCode(code)
	case g == nil || m.closed:
		return nil, kerr.ShareSessionNotFound
	case g.partitions[log] == nil:
		p := &partition{manager: m, key: key, log: log, leaderEpoch: epoch}
		g.partitions[log] = p
		m.State.Go(p.load)
	}
	return g.partitions[log], nil
}

// drop forgets a window that can no longer be trusted. The next fetch loads the state again.
func (m *Manager) drop(p *partition, err error) {
	m.mu.Lock()
	if g := m.groups[p.key.Group]; g != nil && g.partitions[p.log] == p {
		delete(g.partitions, p.log)
	}
	m.mu.Unlock()
	p.retire(err)
	p.wake()
}

// followRole drops the windows of a log whose leader epoch has ended.
func (m *Manager) followRole(change replica.RoleChange) {
	var stale []*partition
	m.mu.Lock()
	for _, g := range m.groups {
		for log, p := range g.partitions {
			if log.ID() == change.ID && (!change.Leader || change.Epoch != p.leaderEpoch) {
				stale = append(stale, p)
			}
		}
	}
	m.mu.Unlock()
	for _, p := range stale {
		m.drop(p, kerr.NotLeaderForPartition)
	}
}

// dropIfUnused forgets a group that has no session left, so that its next member sees
// the offsets that an administrator has set meanwhile. A window stays until its writes
// are answered, or the next load could miss them.
func (m *Manager) dropIfUnused(id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	g := m.groups[id]
	if g == nil || len(g.sessions) > 0 {
		return
	}
	for log, p := range g.partitions {
		p.mu.Lock()
		idle := p.writes == 0
		p.mu.Unlock()
		if idle {
			delete(g.partitions, log)
			p.retire(kerr.NotLeaderForPartition)
		}
	}
	if len(g.partitions) == 0 {
		delete(m.groups, id)
	}
}

package share

import (
	"maps"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
	"github.com/kroute/kroute/brokerlab/internal/replica"
)

// The session epochs with a meaning of their own.
const (
	openEpoch  = 0
	closeEpoch = -1
)

type topicPartition struct {
	topic metadata.TopicID
	index int32
}

// A session is one member's dealings with this broker. Each of its requests carries the
// next epoch, and a fetch names only the partitions that come and go. The manager's lock guards it.
type session struct {
	group, member string
	epoch         int32 // of the next request
	closed        bool
	order         []topicPartition
	// owed holds each partition, and says whether the next response must name it even without records.
	owed map[topicPartition]bool
}

// openSession starts a session, in place of any that the member has. The member keeps its records.
func (m *Manager) openSession(id, member string) (*session, error) {
	most := int(m.BrokerConfig().Int("group.share.max.share.sessions"))
	m.mu.Lock()
	defer m.mu.Unlock()
	if old := m.session(id, member); old != nil {
		m.forget(old)
	}
	if m.sessions >= most {
		return nil, kerr.ShareSessionLimitReached
	}
	if m.groups == nil {
		m.groups = map[string]*group{}
	}
	if m.groups[id] == nil {
		m.groups[id] = &group{map[string]*session{}, map[*replica.Partition]*partition{}}
	}
	s := &session{group: id, member: member, epoch: 1, owed: map[topicPartition]bool{}}
	m.groups[id].sessions[member] = s
	m.sessions++
	return s, nil
}

// session returns nil if the member has none. The caller holds the lock.
func (m *Manager) session(id, member string) *session {
	if g := m.groups[id]; g != nil {
		return g.sessions[member]
	}
	return nil
}

// forget removes a session, unless another has taken its place. The caller holds the lock.
func (m *Manager) forget(s *session) {
	s.closed = true
	if m.session(s.group, s.member) == s {
		delete(m.groups[s.group].sessions, s.member)
		m.sessions--
	}
}

// resumeSession finds the session of a request that does not open one, and counts the request.
func (m *Manager) resumeSession(id, member string, epoch int32) (*session, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.session(id, member)
	switch {
	case s == nil || s.closed:
		return nil, kerr.ShareSessionNotFound
	case epoch == closeEpoch:
		return s, nil
	case epoch != s.epoch:
		return nil, kerr.InvalidShareSessionEpoch
	}
	s.epoch = nextEpoch(epoch)
	return s, nil
}

func nextEpoch(epoch int32) int32 { return epoch%math.MaxInt32 + 1 }

// checkSession says whether the request with this epoch is still the session's latest.
func (m *Manager) checkSession(s *session, epoch int32) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case s.closed:
		return kerr.ShareSessionNotFound
	case s.epoch != nextEpoch(epoch):
		return kerr.InvalidShareSessionEpoch
	}
	return nil
}

// updateSession adds and removes partitions, and returns them all. Each epoch
// starts with another one, so that none starves.
func (m *Manager) updateSession(s *session, epoch int32, added, removed []topicPartition) []topicPartition {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, tp := range added {
		if _, known := s.owed[tp]; !known {
			s.order = append(s.order, tp)
			s.owed[tp] = true
		}
	}
	if epoch != openEpoch { // the request that opens a session names all of it
		for _, tp := range removed {
			delete(s.owed, tp)
		}
	}
	s.order = slices.DeleteFunc(s.order, func(tp topicPartition) bool {
		_, known := s.owed[tp]
		return !known
	})
	if len(s.order) == 0 {
		return nil
	}
	first := int(epoch) % len(s.order)
	return slices.Concat(s.order[first:], s.order[:first])
}

// mustAnswer reports whether a response names a partition in which a fetch found
// no records. It does when the partition is new or has failed, and once more after a failure.
func (m *Manager) mustAnswer(s *session, tp topicPartition, failed bool) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	owed, known := s.owed[tp]
	if known {
		s.owed[tp] = failed
	}
	return owed || failed
}

// closeSession ends a session, releases its member's records, and then calls done.
func (m *Manager) closeSession(s *session, done func()) {
	var partitions []*partition
	m.mu.Lock()
	if !s.closed {
		s.closed = true
		partitions = slices.Collect(maps.Values(m.groups[s.group].partitions))
	}
	m.mu.Unlock()
	l, released := m.limitsOf(s.group), api.NewCountdown(done)
	for _, p := range partitions {
		released.Add()
		p.change(func(w *window) (changes, error) { return w.releaseAll(s.member, l), nil },
			func(error) { released.Finish() }) // if it fails, the locks run out
	}
	m.mu.Lock()
	m.forget(s)
	m.mu.Unlock()
	m.dropIfUnused(s.group)
	for _, p := range partitions {
		p.wake() // the member may have a fetch parked
	}
	released.Finish()
}

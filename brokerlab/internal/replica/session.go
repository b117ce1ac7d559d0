package replica

import (
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/pause"
)

// position is where a follower stands in one partition.
type position struct {
	Query
	start int64
}

// session is the leader's end of one follower's incremental fetch session. A
// request names only the partitions whose position changed, and a response only
// those that have news.
type session struct {
	manager  *Manager
	follower int32
	// news wakes the follower, which has no fetch outstanding while all is idle.
	news pause.Bell

	mu             sync.Mutex
	id             int32
	entries        map[key]*entry
	dirty          []*entry  // may have news
	unconfirmed    []*entry  // to be acknowledged again by the next request
	urgent         bool      // the fetch should not wait
	throttledAt    time.Time // when throttled data was last sent
	throttledBytes int       // and how much
}

type entry struct {
	key                key
	pos                position
	dirty, unconfirmed bool
	sentHighWatermark  int64
}

// visit is an entry with a copy of its position, for use outside the lock.
type visit struct {
	*entry
	pos position
}

func (m *Manager) session(follower int32) *session {
	m.mu.RLock()
	s := m.sessions[follower]
	m.mu.RUnlock()
	if s != nil {
		return s
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.sessions[follower] == nil {
		m.sessions[follower] = &session{manager: m, follower: follower, news: pause.NewBell()}
	}
	return m.sessions[follower]
}

// touch notes that a partition has changed. As in Kafka, a new high watermark
// alone does not end a waiting fetch.
func (s *session) touch(k key, c change) {
	s.mu.Lock()
	e := s.entries[k]
	if e != nil {
		s.markDirty(e)
		if c&reassigned != 0 {
			s.markUnconfirmed(e)
		}
	}
	s.mu.Unlock()
	if e == nil {
		return
	}
	s.news.Ring()
	if c&(appended|trimmed|reassigned) != 0 {
		s.interrupt()
	}
}

// interrupt ends the waiting fetch, or else the next one.
func (s *session) interrupt() {
	s.mu.Lock()
	s.urgent = true
	s.mu.Unlock()
	s.manager.followerFetches.Check(s.follower)
}

func (s *session) markDirty(e *entry) {
	if !e.dirty {
		e.dirty, s.dirty = true, append(s.dirty, e)
	}
}

func (s *session) markUnconfirmed(e *entry) {
	if !e.unconfirmed {
		e.unconfirmed, s.unconfirmed = true, append(s.unconfirmed, e)
	}
}

// ServeFollower answers another broker's fetch, now or later.
func (m *Manager) ServeFollower(req *kmsg.FetchRequest, reply func(kmsg.Response)) {
	s := m.session(req.ReplicaState.ID)
	id, visits := s.update(req)
	for _, v := range visits {
		if m.partitionByKey(v.key).acknowledge(s.follower, v.pos) && !s.heldBack(v.key) {
			s.interrupt()
		}
	}
	ready := func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.urgent || s.id != id
	}
	wait := time.Duration(req.MaxWaitMillis) * time.Millisecond
	m.followerFetches.Park([]int32{s.follower}, wait, ready, func() { reply(s.respond(id, int(req.MaxBytes))) })
}

// update applies a request to the session. It returns the id of the session
// that the request belongs to, and the positions to acknowledge.
func (s *session) update(req *kmsg.FetchRequest) (int32, []visit) {
	if req.SessionID == 0 {
		defer s.manager.followerFetches.Check(s.follower) // ends a fetch of the replaced session
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if req.SessionID == 0 {
		if s.id++; s.id > 1 {
			s.news.Ring()
		}
		s.entries, s.dirty, s.unconfirmed = map[key]*entry{}, nil, nil
	} else if req.SessionID != s.id {
		return req.SessionID, nil
	}
	for _, t := range req.ForgottenTopics {
		for _, partition := range t.Partitions {
			delete(s.entries, key{t.TopicID, partition})
		}
	}
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			k := key{t.TopicID, p.Partition}
			e := s.entries[k]
			if e == nil {
				e = &entry{key: k}
				s.entries[k] = e
			}
			e.pos = position{start: p.LogStartOffset, Query: Query{
				Offset: p.FetchOffset, Epoch: p.CurrentLeaderEpoch, LastFetchedEpoch: p.LastFetchedEpoch,
				MaxBytes: int(p.PartitionMaxBytes), LeaderOnly: true, Isolation: Unreplicated,
			}}
			e.sentHighWatermark = p.HighWatermark
			s.markDirty(e)
			s.markUnconfirmed(e)
		}
	}
	for _, e := range s.unconfirmed {
		e.unconfirmed = false
	}
	return s.id, s.take(&s.unconfirmed)
}

// take empties a list, and returns those of its entries that were not forgotten.
func (s *session) take(list *[]*entry) []visit {
	visits := make([]visit, 0, len(*list))
	for _, e := range *list {
		if s.entries[e.key] == e {
			visits = append(visits, visit{e, e.pos})
		}
	}
	clear(*list)
	*list = (*list)[:0]
	return visits
}

// respond reads the dirty partitions. One that this broker cannot serve is left
// out: it is looked at again when either side's metadata changes.
func (s *session) respond(id int32, budget int) *kmsg.FetchResponse {
	resp := kmsg.NewPtrFetchResponse()
	s.mu.Lock()
	if s.id != id {
		s.mu.Unlock()
		resp.ErrorCode = kerr.FetchSessionIDNotFound.Code
		return resp
	}
	for _, e := range s.dirty {
		e.dirty = false
	}
	visits := s.take(&s.dirty)
	s.urgent = false
	s.mu.Unlock()

	resp.SessionID = id
	for _, v := range visits {
		if budget <= 0 {
			s.touch(v.key, appended)
			continue
		}
		got := s.read(v, budget)
		budget -= len(got.RecordBatches)
		got.Partition = v.key.partition
		news := len(got.RecordBatches) > 0 || got.DivergingEpoch.EndOffset >= 0 ||
			got.HighWatermark != v.sentHighWatermark || got.LogStartOffset > v.pos.start
		if got.ErrorCode == 0 && news || got.ErrorCode == kerr.OffsetOutOfRange.Code {
			v.sentHighWatermark = got.HighWatermark
			if n := len(resp.Topics); n == 0 || resp.Topics[n-1].TopicID != v.key.topicID {
				resp.Topics = append(resp.Topics, kmsg.FetchResponseTopic{TopicID: v.key.topicID})
			}
			t := &resp.Topics[len(resp.Topics)-1]
			t.Partitions = append(t.Partitions, got)
		}
	}
	return resp
}

package replica

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/network"
	"github.com/kroute/kroute/brokerlab/internal/pause"
)

// fetchVersion is the version of Fetch between brokers.
const fetchVersion = 18

// fetcher copies the partitions that one other broker leads.
type fetcher struct {
	manager *Manager
	leader  int32
	changes pause.Bell
	touched bool // by this Apply

	mu       sync.Mutex
	followed map[key]*followed
	unsent   []key    // whose position the leader's session lacks, or must forget
	remote   *session // the leader's end, while connected
}

type followed struct {
	partition *Partition
	sentEpoch int32 // the leader epoch in the session; -1 before the first request
}

func (m *Manager) fetcher(leader int32) *fetcher {
	f := m.fetchers[leader]
	if f == nil {
		f = &fetcher{manager: m, leader: leader, changes: pause.NewBell(), followed: map[key]*followed{}}
		m.fetchers[leader] = f
		m.running.Go(f.run)
	}
	return f
}

// set starts to follow p in its current epoch, or with nil stops following k.
func (f *fetcher) set(k key, p *Partition) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if p == nil {
		delete(f.followed, k)
	} else {
		f.followed[k] = &followed{p, -1}
	}
	if f.touched = true; f.remote != nil {
		f.unsent = append(f.unsent, k)
	}
}

// wake makes the fetcher act on what was set.
func (f *fetcher) wake() {
	f.mu.Lock()
	touched, remote := f.touched, f.remote
	f.touched = false
	f.mu.Unlock()
	if !touched {
		return
	}
	f.changes.Ring()
	if remote != nil {
		remote.interrupt()
	}
}

func (f *fetcher) run() {
	m := f.manager
	var retry <-chan time.Time
	for {
		select {
		case <-m.ctx.Done():
			return
		case <-f.changes:
		case <-retry:
		}
		f.mu.Lock()
		needed := len(f.followed) > 0
		f.mu.Unlock()
		if retry = nil; needed {
			f.replicate()
			retry = time.After(max(m.cfg.FetchBackoff, time.Millisecond))
		}
	}
}

// replicate runs one fetch session, until its connection fails.
func (f *fetcher) replicate() {
	m, done := f.manager, f.manager.ctx.Done()
	conn, leader, err := m.cfg.Cluster.Connect(m.ctx, f.leader)
	if err != nil {
		return
	}
	defer conn.Close()
	defer context.AfterFunc(m.ctx, func() { conn.Close() })()
	client, remote := network.NewClient(conn, "replica-fetcher"), leader.session(m.cfg.Broker)
	f.attach(remote)
	defer f.attach(nil)

	for id, epoch := int32(0), int32(0); m.cfg.Hang.Pass(done); epoch = epoch%(1<<30) + 1 {
		remote.news.Clear()
		f.changes.Clear()
		answer, err := client.Request(f.request(id, epoch))
		resp, _ := answer.(*kmsg.FetchResponse)
		if err != nil || resp.ErrorCode != 0 {
			f.changes.Ring() // the leader may be back already
			pause.Sleep(time.Millisecond, done)
			return
		}
		if id = resp.SessionID; len(resp.Topics) == 0 {
			select {
			case <-done:
				return
			case <-f.changes:
			case <-remote.news:
			}
		} else if m.cfg.Brakes.Delay.Pass(done) && m.cfg.Brakes.Pause.Pass(done) && m.cfg.Hang.Pass(done) {
			f.absorb(resp)
		}
	}
}

// attach begins a session, in which every position is still to be sent.
func (f *fetcher) attach(remote *session) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.remote, f.unsent = remote, nil
	for k, e := range f.followed {
		if e.sentEpoch = -1; remote != nil {
			f.unsent = append(f.unsent, k)
		}
	}
}

func (f *fetcher) request(sessionID, sessionEpoch int32) *kmsg.FetchRequest {
	cfg := &f.manager.cfg
	req := kmsg.NewPtrFetchRequest()
	req.Version, req.ReplicaState.ID = fetchVersion, cfg.Broker
	req.SessionID, req.SessionEpoch = sessionID, sessionEpoch
	req.MaxWaitMillis = int32(cfg.FetchWait.Milliseconds())
	req.MinBytes = 1
	req.MaxBytes = max(cfg.FetchResponseMaxBytes, 1)
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, k := range f.unsent {
		e := f.followed[k]
		if e == nil {
			req.ForgottenTopics = append(req.ForgottenTopics, kmsg.FetchRequestForgottenTopic{
				TopicID: k.topicID, Partitions: []int32{k.partition},
			})
			continue
		}
		pos, ok := e.partition.fetchPosition(f.leader)
		if !ok {
			continue
		}
		e.sentEpoch = pos.CurrentLeaderEpoch
		if n := len(req.Topics); n == 0 || req.Topics[n-1].TopicID != k.topicID {
			req.Topics = append(req.Topics, kmsg.FetchRequestTopic{TopicID: k.topicID})
		}
		t := &req.Topics[len(req.Topics)-1]
		t.Partitions = append(t.Partitions, pos)
	}
	f.unsent = f.unsent[:0]
	return req
}

func (f *fetcher) absorb(resp *kmsg.FetchResponse) {
	for _, t := range resp.Topics {
		for i := range t.Partitions {
			k := key{t.TopicID, t.Partitions[i].Partition}
			f.mu.Lock()
			e := f.followed[k]
			f.mu.Unlock()
			if e != nil && e.sentEpoch >= 0 && e.partition.absorb(e.sentEpoch, &t.Partitions[i]) {
				f.mu.Lock()
				f.unsent = append(f.unsent, k)
				f.mu.Unlock()
			}
		}
	}
}

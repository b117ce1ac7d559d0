package replica

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kroute/kroute/brokerlab/internal/pause"
)

// follower is what a leader knows of one follower.
type follower struct {
	id         int32
	start, end int64 // -1 until its first fetch
	caughtUp   time.Time

	lastFetch            time.Time
	leaderEndAtLastFetch int64
}

func (p *Partition) follower(id int32) *follower {
	for i := range p.followers {
		if p.followers[i].id == id {
			return &p.followers[i]
		}
	}
	return nil
}

// keepsUp reports whether f has the whole log, or had it not too long ago.
func (p *Partition) keepsUp(f *follower) bool {
	return f.end == p.log.End() || !f.caughtUp.IsZero() && time.Since(f.caughtUp) <= p.manager.cfg.MaxLag
}

// commit raises the leader's high watermark as far as the followers allow.
func (p *Partition) commit() change {
	if !p.leads() || p.underMinISR() {
		return 0
	}
	offset := p.log.End()
	for i := range p.followers {
		f := &p.followers[i]
		// Waiting for a follower that is about to join lets it ever catch up.
		if f.end < offset && (slices.Contains(p.state.ISR, f.id) || slices.Contains(p.proposed, f.id) ||
			p.keepsUp(f) && p.manager.cfg.Cluster.Alive(f.id)) {
			offset = f.end
		}
	}
	if p.log.Commit(offset) {
		return committed
	}
	return 0
}

// acknowledge takes a follower's fetch position as proof of what it holds. It
// reports whether the leader has anything that the follower should get at once.
func (p *Partition) acknowledge(id int32, pos position) (behind bool) {
	if p.lockLeader(pos.Epoch) != 0 {
		return false
	}
	f := p.follower(id)
	if diverging, code := p.locate(pos.Query); f == nil || code != 0 || diverging.EndOffset >= 0 {
		p.mu.Unlock()
		return f != nil
	}
	now, end := time.Now(), p.log.End()
	if pos.Offset >= end {
		f.caughtUp = now
	} else if pos.Offset >= f.leaderEndAtLastFetch && f.lastFetch.After(f.caughtUp) {
		f.caughtUp = f.lastFetch
	}
	var c change
	if pos.start != f.start {
		c = followerMoved
	}
	f.start, f.end, f.lastFetch, f.leaderEndAtLastFetch = pos.start, pos.Offset, now, end
	if p.proposed == nil && !slices.Contains(p.state.ISR, id) &&
		f.end >= max(p.log.HighWatermark(), p.epochStart) && p.manager.cfg.Cluster.Alive(id) {
		p.propose(append(slices.Clone(p.state.ISR), id))
	}
	behind = pos.Offset < end || pos.start < p.log.Start()
	p.unlock(c | p.commit())
	return behind
}

// reconsiderFollowers looks again at replicas outside the ISR, whose brokers
// may have come or gone.
func (p *Partition) reconsiderFollowers() {
	if p.lockLeader(-1) != 0 {
		return
	}
	var c change
	if len(p.state.ISR) < len(p.state.Replicas) {
		c = reassigned | p.commit()
	}
	p.unlock(c)
}

// dropLaggards proposes an ISR without the followers that have fallen behind.
// It reports whether any follower may yet do so.
func (p *Partition) dropLaggards() (atRisk bool) {
	if p.lockLeader(-1) != 0 {
		return false
	}
	isr := p.state.ISR
	for i := range p.followers {
		f := &p.followers[i]
		inSync, keepsUp := slices.Contains(isr, f.id), p.keepsUp(f)
		atRisk = atRisk || f.end != p.log.End() && (inSync || keepsUp)
		if inSync && !keepsUp {
			isr = slices.DeleteFunc(slices.Clone(isr), func(id int32) bool { return id == f.id })
		}
	}
	if p.proposed == nil && len(isr) < len(p.state.ISR) {
		p.propose(isr)
	}
	p.unlock(p.commit())
	return atRisk
}

// Proposal asks the controller for a new ISR, on the basis of the given epochs.
type Proposal struct {
	TopicID                     [16]byte
	Partition                   int32
	LeaderEpoch, PartitionEpoch int32
	ISR                         []int32

	from  *Partition
	grows bool
}

// propose queues a proposal. Until the controller's answer arrives as new
// state, the high watermark waits for the members of both ISRs.
func (p *Partition) propose(isr []int32) {
	p.proposed = isr
	k := &p.manager.isr
	k.mu.Lock()
	k.queue = append(k.queue, Proposal{
		TopicID: p.key.topicID, Partition: p.id.Partition, ISR: isr,
		LeaderEpoch: p.state.LeaderEpoch, PartitionEpoch: p.state.PartitionEpoch,
		from: p, grows: len(isr) > len(p.state.ISR),
	})
	k.mu.Unlock()
	k.bell.Ring()
}

// withdraw forgets a proposal that the controller refused.
func (p *Partition) withdraw(refused Proposal) {
	if p.lockLeader(refused.LeaderEpoch) != 0 {
		return
	}
	if p.state.PartitionEpoch == refused.PartitionEpoch {
		p.proposed = nil
	}
	p.unlock(p.commit())
}

// isrKeeper is the work list of the goroutine that changes ISRs.
type isrKeeper struct {
	bell    pause.Bell
	lagging atomic.Bool // some follower may be behind

	mu    sync.Mutex
	queue []Proposal
}

func (k *isrKeeper) watchLag() {
	if !k.lagging.Load() && !k.lagging.Swap(true) {
		k.bell.Ring()
	}
}

// keepISRs sends proposals to the controller, and looks for laggards every half
// lag time while any follower is behind.
func (m *Manager) keepISRs() {
	var check <-chan time.Time
	for {
		if check == nil && m.isr.lagging.Load() {
			check = time.After(max(m.cfg.MaxLag/2, time.Millisecond))
		}
		due := false
		select {
		case <-m.ctx.Done():
			return
		case <-m.isr.bell:
		case <-check:
			check, due = nil, true
		}
		if !m.cfg.Hang.Pass(m.ctx.Done()) {
			return
		}
		if due {
			m.isr.lagging.Store(false)
			for _, p := range m.All() {
				if p.dropLaggards() {
					m.isr.lagging.Store(true)
				}
			}
		}
		m.sendProposals()
	}
}

func (m *Manager) sendProposals() {
	m.isr.mu.Lock()
	proposals := m.isr.queue
	m.isr.queue = nil
	m.isr.mu.Unlock()
	if len(proposals) == 0 {
		return
	}
	for i, accepted := range m.cfg.Cluster.AlterISR(proposals) {
		switch p := proposals[i]; {
		case !accepted:
			p.from.withdraw(p)
		case p.grows:
			m.expands.Add(1)
		default:
			m.shrinks.Add(1)
		}
	}
}

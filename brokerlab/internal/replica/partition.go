package replica

import (
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/commitlog"
)

// Partition is this broker's replica of one partition.
type Partition struct {
	manager *Manager
	id      ID
	key     key
	traffic *traffic

	mu       sync.Mutex
	log      *commitlog.Log // nil once the replica is deleted or its broker has stopped
	dir      *Dir
	offline  bool // its directory has failed, and log is nil
	state    State
	watchers []*func(int64) // copied on write

	// These matter only on the leader.
	followers  []follower
	proposed   []int32 // an ISR that the controller was asked for
	epochStart int64
	reignEpoch int32 // since when this broker has led without a break
}

// ID returns the partition's name.
func (p *Partition) ID() ID { return p.id }

func (p *Partition) leads() bool { return p.state.Leader == p.manager.cfg.Broker }

func (p *Partition) retire() { p.log, p.state.Leader, p.followers = nil, -1, nil }

func (p *Partition) underMinISR() bool {
	return len(p.state.ISR) < min(p.state.Config.MinISR, len(p.state.Replicas))
}

// lockReplica locks p if it exists and is at the given leader epoch, where -1
// matches any. Otherwise it returns the error code, and p is not locked.
func (p *Partition) lockReplica(epoch int32) (code int16) {
	if p == nil {
		return kerr.NotLeaderForPartition.Code
	}
	p.mu.Lock()
	switch {
	case p.offline:
		code = kerr.KafkaStorageError.Code
	case p.log == nil:
		code = kerr.NotLeaderForPartition.Code
	case epoch >= 0 && epoch < p.state.LeaderEpoch:
		code = kerr.FencedLeaderEpoch.Code
	case epoch > p.state.LeaderEpoch:
		code = kerr.UnknownLeaderEpoch.Code
	default:
		return 0
	}
	p.mu.Unlock()
	return code
}

// lockLeader is lockReplica for what only the leader may do.
func (p *Partition) lockLeader(epoch int32) int16 { return p.lock(epoch, true) }

func (p *Partition) lock(epoch int32, leaderOnly bool) int16 {
	code := p.lockReplica(epoch)
	if code == 0 && leaderOnly && !p.leads() {
		p.mu.Unlock()
		return kerr.NotLeaderForPartition.Code
	}
	return code
}

// LeaderEpoch returns the epoch in which this broker leads the partition.
func (p *Partition) LeaderEpoch() (int32, int16) {
	if code := p.lockLeader(-1); code != 0 {
		return -1, code
	}
	defer p.mu.Unlock()
	return p.state.LeaderEpoch, 0
}

// Offsets are the bounds of a replica's log.
type Offsets struct {
	Start, HighWatermark, LastStable, End int64
	UnderMinISR                           bool
}

func (p *Partition) offsets() Offsets {
	return Offsets{p.log.Start(), p.log.HighWatermark(), p.log.LastStable(), p.log.End(), p.underMinISR()}
}

// Description is a replica as an administrator sees it.
type Description struct {
	Offsets
	Dir  *Dir
	Size int64
}

// Describe returns the replica's offsets and size, on a follower too.
func (p *Partition) Describe() (Description, int16) {
	if code := p.lockReplica(-1); code != 0 {
		return Description{}, code
	}
	defer p.mu.Unlock()
	return Description{p.offsets(), p.dir, p.log.Size()}, 0
}

// Producers returns the producers that the replica remembers, on a follower too.
func (p *Partition) Producers() ([]kmsg.DescribeProducersResponseTopicPartitionActiveProducer, int16) {
	if code := p.lockReplica(-1); code != 0 {
		return nil, code
	}
	defer p.mu.Unlock()
	return p.log.Producers(), 0
}

// change is a set of things that happened to a partition.
type change uint8

const (
	appended      change = 1 << iota
	committed            // the high watermark rose
	trimmed              // the log's start rose
	followerMoved        // a follower's start rose
	reassigned           // the controller's state changed, or the replica is gone
)

// event is a change together with what is needed to announce it without the lock.
type event struct {
	partition     *Partition
	change        change
	highWatermark int64
	watchers      []*func(int64)
	replicas      []int32 // nil on a follower
}

func (p *Partition) event(c change) event {
	ev := event{partition: p, change: c}
	if c&(committed|reassigned) != 0 && p.leads() { // a follower's log may have lost what a watcher waits for
		ev.highWatermark, ev.watchers = p.log.HighWatermark(), p.watchers
	}
	if p.leads() {
		ev.replicas = p.state.Replicas
	}
	return ev
}

// unlock releases the lock and announces c.
func (p *Partition) unlock(c change) {
	ev := p.event(c)
	p.mu.Unlock()
	ev.announce()
}

// announce wakes whoever waits on the partition.
func (ev event) announce() {
	p, m := ev.partition, ev.partition.manager
	if ev.change&^followerMoved != 0 {
		for _, id := range ev.replicas {
			if id != m.cfg.Broker {
				m.session(id).touch(p.key, ev.change)
			}
		}
	}
	if ev.change&(committed|reassigned) != 0 {
		m.Produces.Check(p.id)
	}
	if ev.change&(committed|trimmed|reassigned) != 0 {
		m.Fetches.Check(p.id)
	}
	if ev.change&(followerMoved|reassigned) != 0 {
		m.Deletes.Check(p.id)
	}
	for _, notify := range ev.watchers {
		(*notify)(ev.highWatermark)
	}
}

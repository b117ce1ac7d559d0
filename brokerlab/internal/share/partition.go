package share

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/brokerlab/internal/metadata"
	"github.com/kroute/kroute/brokerlab/internal/record"
	"github.com/kroute/kroute/brokerlab/internal/replica"
	"github.com/kroute/kroute/brokerlab/internal/sharestate"
)

// A partition is one group's window on a log that this broker leads, for one leader epoch.
type partition struct {
	manager     *Manager
	key         sharestate.Key
	log         *replica.Partition
	leaderEpoch int32

	mu         sync.Mutex
	window     window
	stateEpoch int32
	loaded     bool
	err        error // why the manager has dropped it
	writes     int   // that the coordinator has yet to answer
	timer      *time.Timer
}

// load reads the stored state. Fetches wait for it.
func (p *partition) load(ctx context.Context) {
	stored, err := p.manager.State.Read(ctx, p.key, p.leaderEpoch)
	err = forConsumer(err)
	if err == nil && stored.Start == sharestate.Unknown {
		stored.Start, err = p.firstOffset()
	}
	log, code := p.log.Describe()
	if err == nil {
		err = kerr.ErrorForCode(code)
	}
	if err != nil {
		p.manager.drop(p, err)
		return
	}
	p.mu.Lock()
	p.window = restore(stored, log.Start, log.End)
	p.stateEpoch, p.loaded = stored.StateEpoch, true
	p.sendDeadLetters()
	p.mu.Unlock()
	p.wake()
}

// firstOffset returns where share.auto.offset.reset starts a group that has no stored offset.
func (p *partition) firstOffset() (int64, error) {
	timestamp := int64(replica.Latest)
	strategy := p.manager.GroupConfig(p.key.Group).String("share.auto.offset.reset")
	if age, ok := metadata.ResetAge(strategy); ok {
		timestamp = max(0, time.Now().Add(-age).UnixMilli())
	} else if strategy == "earliest" {
		timestamp = replica.Earliest
	}
	found, code := p.log.OffsetAt(timestamp, p.leaderEpoch, replica.ReadUncommitted, true)
	if code == 0 && found.Offset < 0 { // as on Kafka, until a record is that recent
		return 0, kerr.OffsetNotAvailable
	}
	return found.Offset, kerr.ErrorForCode(code)
}

// forConsumer turns the share coordinator's error into a partition leader's.
func forConsumer(err error) error {
	switch {
	case err == nil, errors.Is(err, kerr.CoordinatorNotAvailable), errors.Is(err, kerr.UnknownTopicOrPartition):
		return err
	case errors.Is(err, kerr.FencedLeaderEpoch), errors.Is(err, kerr.FencedStateEpoch):
		return kerr.NotLeaderForPartition
	}
	return metadata.Refuse(kerr.UnknownServerError, "The share coordinator answered %v", err)
}

// wake lets the parked fetches look again. The caller holds no lock.
func (p *partition) wake() { p.manager.Replicas.Fetches.Check(p.log.ID()) }

// retire makes every later use of the partition fail with err.
func (p *partition) retire(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.err = err
	p.watchLocks()
}

// query returns where a fetch would read, or false if it can acquire nothing now. The caller holds the lock.
func (p *partition) query(f *fetch) (q replica.Query, ok bool, err error) {
	if p.err != nil || !p.loaded {
		return q, false, p.err
	}
	log, code := p.log.Describe()
	if code != 0 {
		return q, false, kerr.ErrorForCode(code)
	}
	p.window.trim(log.Start)
	offset, ok := p.window.nextOffset(f.limits)
	return replica.Query{
		Offset: offset, Epoch: p.leaderEpoch, LastFetchedEpoch: -1, LeaderOnly: true, Isolation: f.isolation,
	}, ok && offset <= log.End, nil
}

// available returns how many bytes a fetch would find, counting no further than enough.
// urgent says that it would find an error.
func (p *partition) available(f *fetch, enough int) (bytes int, urgent bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	q, ok, err := p.query(f)
	if !ok {
		return 0, err != nil
	}
	return p.log.Available(q, enough)
}

// acquire locks records for a fetch. It returns the batches that hold them, and their ranges.
func (p *partition) acquire(f *fetch, c claim, maxBytes int, atLeastOne bool) ([]byte, []sharestate.Batch, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	q, ok, err := p.query(f)
	if !ok {
		return nil, nil, err
	}
	q.MaxBytes, q.AtLeastOne = maxBytes, atLeastOne
	q.MaxOffsets = p.window.end() - q.Offset + c.records
	got := p.log.Fetch(q)
	if got.ErrorCode == kerr.OffsetOutOfRange.Code { // the log's start has just moved
		return nil, nil, nil
	}
	if len(got.RecordBatches) == 0 {
		return nil, nil, kerr.ErrorForCode(got.ErrorCode)
	}
	var batches, aborted []span
	isAborted := replica.AbortFilter(got.AbortedTransactions)
	for b := range record.Split(got.RecordBatches) {
		batches = append(batches, span{b.BaseOffset(), b.LastOffset()})
		if isAborted(b) {
			aborted = append(aborted, batches[len(batches)-1])
		}
	}
	acquired := p.window.withoutAborted(p.window.acquire(c, batches), aborted)
	p.window.advance()
	p.watchLocks()
	return batchesOf(got.RecordBatches, acquired), acquired, nil
}

// batchesOf returns the part of data from the batch of the first acquired record to that of the last.
func batchesOf(data []byte, acquired []sharestate.Batch) []byte {
	if len(acquired) == 0 {
		return nil
	}
	from, to := 0, 0
	for b := range record.Split(data) {
		if b.LastOffset() < acquired[0].First {
			from += len(b)
		}
		if b.BaseOffset() <= acquired[len(acquired)-1].Last {
			to += len(b)
		}
	}
	return data[from:to]
}

// change stores what decide makes of the window, and then calls done. Until then the window shows none of it.
func (p *partition) change(decide func(*window) (changes, error), done func(error)) {
	p.mu.Lock()
	var proposed changes
	err := p.err
	if err == nil {
		proposed, err = decide(&p.window)
	}
	if len(proposed) == 0 {
		p.mu.Unlock()
		done(err)
		return
	}
	p.window.propose(proposed)
	p.store(proposed, func(err error) { p.window.settle(proposed, err == nil) }, done)
	p.mu.Unlock()
}

// store writes changes to the coordinator. When it has answered, apply runs with the lock
// held and then done without it. The caller holds the lock.
func (p *partition) store(changed changes, apply, done func(error)) {
	state := sharestate.State{
		StateEpoch: p.stateEpoch, LeaderEpoch: p.leaderEpoch,
		Start: p.window.start, Complete: p.window.complete(), Batches: changed,
	}
	p.writes++
	p.manager.State.Go(func(ctx context.Context) {
		err := forConsumer(p.manager.State.Write(ctx, p.key, state))
		if errors.Is(err, kerr.NotLeaderForPartition) || errors.Is(err, kerr.UnknownTopicOrPartition) {
			p.manager.drop(p, err)
		}
		p.mu.Lock()
		p.writes--
		apply(err)
		p.watchLocks()
		p.sendDeadLetters()
		p.mu.Unlock()
		p.manager.dropIfUnused(p.key.Group)
		p.wake()
		done(err)
	})
}

// watchLocks sets the timer for the first lock to end. The caller holds the lock.
func (p *partition) watchLocks() {
	if p.timer != nil {
		p.timer.Stop()
	}
	if at, ok := p.window.nextExpiry(); ok && p.err == nil {
		p.timer = time.AfterFunc(time.Until(at), p.expire)
	}
}

func (p *partition) expire() {
	l := p.manager.limitsOf(p.key.Group)
	p.mu.Lock()
	if expired := p.window.expire(time.Now(), l); len(expired) > 0 && p.err == nil {
		p.store(expired, func(error) { p.window.advance() }, func(error) {})
	}
	p.watchLocks()
	p.mu.Unlock()
	p.wake()
}

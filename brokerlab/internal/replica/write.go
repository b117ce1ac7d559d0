package replica

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/brokerlab/internal/record"
)

// AppendOptions say who appends, and how.
type AppendOptions struct {
	// AcksAll refuses the batch while too few replicas are in sync.
	AcksAll bool
	// Client refuses the batch when the logs are out of space.
	Client bool
	// Guard, if set, refuses the batch if its transaction ended after
	// [Partition.GuardTransaction] returned the guard.
	Guard *Guard
	// BumpedMarker says that the batch is a marker with the epoch after its transaction's. If a
	// transaction is open at that epoch, the marker is a late repeat, and must not end it.
	BumpedMarker bool
}

// Write is where a batch went.
type Write struct {
	Base, End int64
	Timestamp int64
	LogStart  int64

	reignEpoch int32
}

// Guard remembers a producer's last write while its coordinator is asked
// whether the partition belongs to its transaction.
type Guard struct {
	lastOffset int64
	version2   bool // of transactions
}

// Policy returns what the topic demands of produced batches.
func (p *Partition) Policy() (*record.Policy, int16) {
	if code := p.lockLeader(-1); code != 0 {
		return nil, code
	}
	defer p.mu.Unlock()
	return &p.state.Config.Batches, 0
}

// GuardTransaction returns nil if b continues a transaction that is open here,
// and otherwise the guard to append b with, once the coordinator has agreed.
func (p *Partition) GuardTransaction(b record.Batch, version2 bool) *Guard {
	if p.lockLeader(-1) != 0 {
		return nil
	}
	defer p.mu.Unlock()
	open, last := p.log.Transaction(b.ProducerID(), b.ProducerEpoch())
	if _, repeated := p.log.Duplicate(b); open || repeated {
		return nil
	}
	return &Guard{last, version2}
}

// InTransaction reports whether a producer has a transaction open here at this epoch.
func (p *Partition) InTransaction(producerID int64, epoch int16) bool {
	if p.lockLeader(-1) != 0 {
		return false
	}
	defer p.mu.Unlock()
	open, _ := p.log.Transaction(producerID, epoch)
	return open
}

// Append adds a well-formed batch to the leader's log. A batch that repeats a
// recent one is not added again, and gets the first one's place.
func (p *Partition) Append(b record.Batch, opt AppendOptions) (Write, int16) {
	if code := p.lockLeader(-1); code != 0 {
		return Write{}, code
	}
	w, c, code := p.append(b, opt)
	w.LogStart, w.reignEpoch = p.log.Start(), p.reignEpoch
	p.unlock(c)
	return w, code
}

func (p *Partition) append(b record.Batch, opt AppendOptions) (Write, change, int16) {
	m, log := p.manager, p.log
	if opt.AcksAll && p.underMinISR() {
		return Write{}, 0, kerr.NotEnoughReplicas.Code
	}
	if first, ok := log.Duplicate(b); ok {
		return Write{Base: first.BaseOffset, End: first.LastOffset + 1, Timestamp: first.Timestamp}, 0, 0
	}
	if code := p.refusal(b, opt); code != 0 {
		return Write{}, 0, code
	}
	now, base := time.Now(), log.End()
	for i := range p.followers {
		if f := &p.followers[i]; f.end == base {
			f.caughtUp = now
		}
	}
	b.Place(base, p.state.LeaderEpoch)
	p.store(b, now)
	p.traffic.bytesIn.Add(int64(len(b)))
	p.traffic.messagesIn.Add(int64(b.Count()))
	if len(p.followers) > 0 {
		m.isr.watchLag()
	}
	return Write{Base: base, End: log.End(), Timestamp: b.MaxTimestamp()}, appended | p.commit(), 0
}

func (p *Partition) refusal(b record.Batch, opt AppendOptions) int16 {
	if code := p.log.CheckProducer(b); code != 0 {
		return code
	}
	if code := p.transactionRefusal(b, opt); code != 0 {
		return code
	}
	size := int64(len(b))
	switch {
	case size > p.state.Config.Log.SegmentBytes:
		return kerr.RecordListTooLarge.Code
	case size > int64(p.state.Config.Batches.MaxBytes) && !b.Control():
		return kerr.MessageTooLarge.Code
	case opt.Client && size*int64(len(p.state.Replicas)) > p.manager.cfg.Disk.Space.Free():
		return kerr.KafkaStorageError.Code
	}
	return 0
}

func (p *Partition) transactionRefusal(b record.Batch, opt AppendOptions) int16 {
	if opt.Guard == nil && !opt.BumpedMarker {
		return 0
	}
	switch open, last := p.log.Transaction(b.ProducerID(), b.ProducerEpoch()); {
	case opt.BumpedMarker:
		if open {
			return kerr.InvalidProducerEpoch.Code
		}
	case opt.Guard.version2:
		// The last transaction's marker may have come meanwhile. This one's would have raised the epoch.
		if last < 0 && b.FirstSequence() != 0 {
			return kerr.OutOfOrderSequenceNumber.Code
		}
	case !open && last != opt.Guard.lastOffset:
		return kerr.InvalidTxnState.Code
	}
	return 0
}

// store adds a batch that has its place to the log, on a leader or a follower.
func (p *Partition) store(b record.Batch, now time.Time) {
	cfg := &p.state.Config.Log
	p.log.Append(b, cfg, now.UnixMilli())
	if cfg.Compact {
		p.manager.wakeCleaner()
	}
}

// Replicated reports whether a write with acks=all has ended, and how.
func (p *Partition) Replicated(w Write) (done bool, code int16) {
	if code := p.lockLeader(-1); code != 0 {
		return true, code
	}
	defer p.mu.Unlock()
	switch {
	case p.reignEpoch != w.reignEpoch:
		return true, kerr.NotLeaderForPartition.Code
	case p.log.HighWatermark() < w.End:
		return false, 0
	case p.underMinISR():
		return true, kerr.NotEnoughReplicasAfterAppend.Code
	}
	return true, 0
}

// DeleteBefore raises the log's start to offset, where -1 stands for the high
// watermark. It returns the offset that it understood.
func (p *Partition) DeleteBefore(offset int64) (int64, int16) {
	if code := p.lockLeader(-1); code != 0 {
		return -1, code
	}
	if offset == -1 {
		offset = p.log.HighWatermark()
	}
	var c change
	var code int16
	switch {
	case !p.state.Config.Log.Delete:
		code = kerr.PolicyViolation.Code
	case offset < 0 || offset > p.log.HighWatermark():
		code = kerr.OffsetOutOfRange.Code
	case p.log.AdvanceStart(offset):
		c = trimmed
	}
	p.unlock(c)
	return offset, code
}

// LowWatermark returns the lowest log start among the live replicas.
func (p *Partition) LowWatermark() (int64, int16) {
	if code := p.lockLeader(-1); code != 0 {
		return -1, code
	}
	defer p.mu.Unlock()
	low := p.log.Start()
	for _, f := range p.followers {
		if p.manager.cfg.Cluster.Alive(f.id) {
			low = min(low, f.start)
		}
	}
	return low, 0
}

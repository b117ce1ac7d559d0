package commitlog

import (
	"cmp"
	"maps"
	"slices"
	"sort"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/record"
)

// rememberedBatches is how many of a producer's batches a retry can repeat.
const rememberedBatches = 5

// producer is what the log remembers of one producer id.
type producer struct {
	epoch            int16
	coordinatorEpoch int32
	lastTimestamp    int64
	lastOffset       int64
	txnStart         int64 // -1 outside a transaction
	recent           []Appended
}

// Appended is where a producer's batch went.
type Appended struct {
	BaseOffset, LastOffset int64
	Timestamp              int64

	firstSequence, lastSequence int32
}

// transaction is the range of one transaction, from its first record to its marker.
type transaction struct {
	producerID  int64
	first, last int64 // last is -1 while it is open
	stable      int64 // of an aborted one: no transaction that ended later starts below this
}

func (p *producer) lastSequence() int32 {
	if len(p.recent) == 0 {
		return -1
	}
	return p.recent[len(p.recent)-1].lastSequence
}

// Duplicate returns where b went, if it repeats one of its producer's last batches.
func (l *Log) Duplicate(b record.Batch) (Appended, bool) {
	if p := l.producers[b.ProducerID()]; p != nil && p.epoch == b.ProducerEpoch() {
		for _, a := range p.recent {
			if a.firstSequence == b.FirstSequence() && a.lastSequence == b.LastSequence() {
				return a, true
			}
		}
	}
	return Appended{}, false
}

// CheckProducer returns the error code with which a leader must refuse b, or
// zero. Batches without a sequence number come from coordinators.
func (l *Log) CheckProducer(b record.Batch) int16 {
	p := l.producers[b.ProducerID()]
	if p == nil {
		return 0
	}
	if b.ProducerEpoch() < p.epoch {
		return kerr.InvalidProducerEpoch.Code
	}
	if m, ok := b.Marker(); ok && m.CoordinatorEpoch < p.coordinatorEpoch {
		return kerr.TransactionCoordinatorFenced.Code
	}
	expected := int32(0)
	if b.ProducerEpoch() == p.epoch {
		expected = (p.lastSequence() + 1) & 0x7fffffff
	}
	if b.FirstSequence() >= 0 && b.FirstSequence() != expected {
		return kerr.OutOfOrderSequenceNumber.Code
	}
	if p.txnStart >= 0 && !b.Transactional() {
		return kerr.InvalidTxnState.Code
	}
	return 0
}

// Transaction reports whether a producer has a transaction open at this epoch,
// and returns the offset of its last batch or marker, or -1.
func (l *Log) Transaction(producerID int64, epoch int16) (open bool, lastOffset int64) {
	p := l.producers[producerID]
	if p == nil {
		return false, -1
	}
	return p.txnStart >= 0 && p.epoch == epoch, p.lastOffset
}

// track updates the state of the producer of b.
func (l *Log) track(b record.Batch) {
	id := b.ProducerID()
	if id < 0 {
		return
	}
	p := l.producers[id]
	if p == nil {
		if l.producers == nil {
			l.producers = map[int64]*producer{}
		}
		p = &producer{coordinatorEpoch: -1, txnStart: -1}
		l.producers[id] = p
	}
	if p.epoch != b.ProducerEpoch() {
		p.epoch, p.recent = b.ProducerEpoch(), p.recent[:0]
	}
	p.lastTimestamp, p.lastOffset = b.MaxTimestamp(), b.LastOffset()
	if m, ok := b.Marker(); ok {
		p.coordinatorEpoch = m.CoordinatorEpoch
		l.endTransaction(p, m.Commit)
		return
	}
	if b.FirstSequence() >= 0 {
		if len(p.recent) == rememberedBatches {
			p.recent = slices.Delete(p.recent, 0, 1)
		}
		p.recent = append(p.recent, Appended{
			b.BaseOffset(), b.LastOffset(), b.MaxTimestamp(), b.FirstSequence(), b.LastSequence(),
		})
	}
	if b.Transactional() && p.txnStart < 0 {
		p.txnStart = b.BaseOffset()
		l.unstable = append(l.unstable, transaction{producerID: id, first: p.txnStart, last: -1})
	}
}

func (l *Log) endTransaction(p *producer, commit bool) {
	if p.txnStart < 0 {
		return
	}
	i := sort.Search(len(l.unstable), func(i int) bool { return l.unstable[i].first >= p.txnStart })
	p.txnStart, l.unstable[i].last = -1, p.lastOffset
	if !commit {
		t := l.unstable[i]
		t.stable = l.unstable[0].first
		l.aborted = append(l.aborted, t)
	}
}

// settleTransactions forgets the transactions whose marker is committed.
func (l *Log) settleTransactions() {
	l.unstable = slices.DeleteFunc(l.unstable, func(t transaction) bool {
		return t.last >= 0 && t.last < l.highWatermark
	})
}

// LastStable is the offset below which every transaction is decided.
func (l *Log) LastStable() int64 {
	if len(l.unstable) == 0 {
		return l.highWatermark
	}
	return min(l.highWatermark, max(l.start, l.unstable[0].first))
}

// abortedFrom returns the position of the first aborted transaction that ends at or after offset.
func (l *Log) abortedFrom(offset int64) int {
	return sort.Search(len(l.aborted), func(i int) bool { return l.aborted[i].last >= offset })
}

// Aborted returns the aborted transactions that overlap the offsets from first
// to just before next. The result is never nil.
func (l *Log) Aborted(first, next int64) []kmsg.FetchResponseTopicPartitionAbortedTransaction {
	found := []kmsg.FetchResponseTopicPartitionAbortedTransaction{}
	for _, t := range l.aborted[l.abortedFrom(first):] {
		if t.stable >= next {
			break
		}
		if t.first < next {
			found = append(found, kmsg.FetchResponseTopicPartitionAbortedTransaction{
				ProducerID: t.producerID, FirstOffset: t.first,
			})
		}
	}
	return found
}

// Producers describes the producers that the log remembers, by id.
func (l *Log) Producers() []kmsg.DescribeProducersResponseTopicPartitionActiveProducer {
	type described = kmsg.DescribeProducersResponseTopicPartitionActiveProducer
	all := make([]described, 0, len(l.producers))
	for id, p := range l.producers {
		all = append(all, described{
			ProducerID:            id,
			ProducerEpoch:         int32(p.epoch),
			LastSequence:          p.lastSequence(),
			LastTimestamp:         p.lastTimestamp,
			CoordinatorEpoch:      p.coordinatorEpoch,
			CurrentTxnStartOffset: p.txnStart,
		})
	}
	slices.SortFunc(all, func(a, b described) int { return cmp.Compare(a.ProducerID, b.ProducerID) })
	return all
}

// ExpireProducers forgets producers that have no open transaction and have
// written nothing since the given time.
func (l *Log) ExpireProducers(since int64) {
	maps.DeleteFunc(l.producers, func(_ int64, p *producer) bool { return p.txnStart < 0 && p.lastTimestamp < since })
}

package replica

import (
	"cmp"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/record"
)

// Committed returns the start of the leader's log, and its batches up to the last
// stable offset without markers and aborted transactions. The first batch may begin
// before the start.
func (p *Partition) Committed() (start int64, batches []record.Batch, code int16) {
	if code := p.lockLeader(-1); code != 0 {
		return 0, nil, code
	}
	defer p.mu.Unlock()
	start, stable := p.log.Start(), p.log.LastStable()
	isAborted := AbortFilter(p.log.Aborted(start, stable))
	for offset := start; offset < stable; {
		data, next := p.log.Read(offset, stable, math.MaxInt32, true)
		if len(data) == 0 {
			break
		}
		for b := range record.Split(data) {
			if !isAborted(b) && !b.Control() {
				batches = append(batches, b)
			}
		}
		offset = next
	}
	return start, batches, 0
}

// AbortFilter returns a test of whether a batch holds records of one of these
// transactions. It must be given every batch, in the log's order.
func AbortFilter(aborted []kmsg.FetchResponseTopicPartitionAbortedTransaction) func(record.Batch) bool {
	slices.SortFunc(aborted, func(a, b kmsg.FetchResponseTopicPartitionAbortedTransaction) int {
		return cmp.Compare(a.FirstOffset, b.FirstOffset)
	})
	aborting := map[int64]bool{} // by producer, from its transaction's first batch to its marker
	return func(b record.Batch) bool {
		for ; len(aborted) > 0 && aborted[0].FirstOffset <= b.LastOffset(); aborted = aborted[1:] {
			aborting[aborted[0].ProducerID] = true
		}
		if b.Control() {
			delete(aborting, b.ProducerID())
		}
		return b.Transactional() && aborting[b.ProducerID()]
	}
}

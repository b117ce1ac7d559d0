package share

import (
	"slices"
	"time"

	"github.com/kroute/kroute/brokerlab/internal/sharestate"
)

// A claim is what one fetch asks of one window.
type claim struct {
	limits
	member string
	now    time.Time
	// records is how many the fetch has room for. Unless exact is set, it gets the rest of the last batch too.
	records int64
	exact   bool
	// runSize is the number of records after which new ones start another run, at the next batch.
	runSize int64
}

// acquire locks records for a claim, and returns their ranges. It is given the
// batches of the log from the window's next offset on, of which there is at least one.
func (w *window) acquire(c claim, batches []span) (acquired []sharestate.Batch) {
	first, last := batches[0].first, batches[len(batches)-1].last
	w.skipTo(first, c.limits)
	// A full window takes no new records, but those in it can still be delivered again.
	if room := c.inFlight - int64(len(w.entries)); room > 0 {
		c.records = min(c.records, room)
	} else {
		last = min(last, w.end()-1)
	}
	for at := max(first, w.start); at <= last && at < w.end() && c.records > 0; {
		run := w.entries[at-w.start].run
		part := span{at, min(run.last, last)}
		troubled := w.mostDeliveries(part) >= c.troubledFrom()
		if troubled && len(acquired) > 0 {
			return acquired
		}
		again := w.reacquire(c, part, run.size())
		acquired = append(acquired, again...)
		c.records -= countOf(again)
		if troubled {
			return acquired
		}
		at = part.last + 1
	}
	if c.records > 0 && first <= w.end() && w.end() <= last {
		acquired = append(acquired, w.acquireNew(c, batches)...)
	}
	return acquired
}

// skipTo passes over the offsets before first that could be acquired. Compaction has removed their records.
func (w *window) skipTo(first int64, l limits) {
	for _, e := range w.within(w.start, first-1) {
		if e.available() {
			e.state = sharestate.Archived
		}
	}
	w.advance()
	if len(w.entries) == 0 {
		w.start = max(w.start, first)
	}
	w.extend(min(first, w.start+l.inFlight)-1, entry{state: sharestate.Archived})
}

// troubledFrom is the delivery count from which records are delivered apart from others,
// and in ever smaller numbers, so that one bad record does not use up its neighbours' deliveries.
func (l limits) troubledFrom() int16 { return max(2, (l.deliveries+1)/2) }

func (w *window) mostDeliveries(part span) (most int16) {
	for _, e := range w.within(part.first, part.last) {
		if e.available() {
			most = max(most, e.deliveries)
		}
	}
	return most
}

// reacquire locks the available records of part of a run.
func (w *window) reacquire(c claim, part span, runSize int64) (acquired changes) {
	taken, most, halved := int64(0), runSize, false
	if c.exact {
		most = c.records
	}
	for offset, e := range w.within(part.first, part.last) {
		if !e.available() {
			continue
		}
		lastChance := c.deliveries > 2 && e.deliveries == c.deliveries-1
		if lastChance && taken > 0 {
			break
		}
		if !halved && e.deliveries >= c.troubledFrom() {
			halved = true
			most = min(most, runSize>>(e.deliveries-c.troubledFrom()+1))
		}
		c.lockEntry(e)
		acquired.add(offset, e.state, e.deliveries)
		taken++
		if lastChance || taken >= most {
			break
		}
	}
	return acquired
}

func (c claim) lockEntry(e *entry) {
	e.state, e.holder, e.lockEnds = sharestate.Acquired, c.member, c.now.Add(c.lock)
	e.deliveries++
}

// acquireNew extends the window by whole batches.
func (w *window) acquireNew(c claim, batches []span) (acquired []sharestate.Batch) {
	first := w.end()
	wanted := min(first+c.records-1, batches[len(batches)-1].last)
	last := wanted
	if i := slices.IndexFunc(batches, func(b span) bool { return b.first <= wanted && wanted <= b.last }); i >= 0 {
		last = batches[i].last
	}
	if c.exact {
		w.extend(last, entry{})
		return w.reacquire(c, span{first, wanted}, last-first+1)
	}
	take := func(upTo int64) {
		var e entry
		c.lockEntry(&e)
		acquired = append(acquired, sharestate.Batch{First: w.end(), Last: upTo, State: e.state, Deliveries: 1})
		w.extend(upTo, e)
	}
	for _, b := range batches {
		if b.first <= last && b.first-w.end() >= max(c.runSize, 1) {
			take(b.first - 1)
		}
	}
	take(last)
	return acquired
}

// withoutAborted archives the acquired records of aborted batches, and returns the others.
func (w *window) withoutAborted(acquired []sharestate.Batch, aborted []span) (kept []sharestate.Batch) {
	for _, b := range acquired {
		var rest changes
		for offset, e := range w.within(b.First, b.Last) {
			for len(aborted) > 0 && aborted[0].last < offset {
				aborted = aborted[1:]
			}
			if len(aborted) > 0 && aborted[0].first <= offset {
				e.state = sharestate.Archived
			} else {
				rest.add(offset, e.state, e.deliveries)
			}
		}
		kept = append(kept, rest...)
	}
	return kept
}

func countOf(batches []sharestate.Batch) (count int64) {
	for _, b := range batches {
		count += b.Last - b.First + 1
	}
	return count
}

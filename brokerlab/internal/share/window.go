package share

import (
	"iter"
	"time"

	"github.com/kroute/kroute/brokerlab/internal/sharestate"
)

// limits are a group's configs that bear on its windows.
type limits struct {
	deliveries  int16
	inFlight    int64
	lock        time.Duration
	renewals    bool
	deadLetters bool
}

// A window holds the state of each offset from the first that is not done with
// to the last that was ever acquired.
type window struct {
	start   int64
	entries []entry
}

type entry struct {
	state      int8
	deliveries int16
	holder     string
	lockEnds   time.Time
	rejected   bool
	// settling says that the state next is being stored. Nothing else may happen to the entry meanwhile.
	settling bool
	next     int8
	// run is the range that the offset was first acquired with. Later deliveries keep to it.
	run span
}

// A span is an inclusive range of offsets.
type span struct{ first, last int64 }

func (s span) size() int64 { return s.last - s.first + 1 }

func isFinal(state int8) bool {
	return state == sharestate.Acknowledged || state == sharestate.Archived
}

func (e *entry) available() bool { return e.state == sharestate.Available }

func (e *entry) heldBy(member string) bool {
	return e.state == sharestate.Acquired && !e.settling && e.holder == member
}

// restore returns the window of a stored state. It ignores what is said of offsets that the log lacks.
func restore(stored sharestate.State, logStart, logEnd int64) window {
	w := window{start: max(stored.Start, logStart)}
	for _, b := range stored.Batches {
		b.Last = min(b.Last, logEnd-1)
		if b.First > b.Last {
			continue
		}
		if b.State == sharestate.Acquired {
			b.State = sharestate.Available
		}
		w.extend(b.First-1, entry{}) // locked or never delivered when the last leader went
		w.extend(b.Last, entry{state: b.State, deliveries: b.Deliveries})
	}
	w.advance()
	return w
}

// end returns the offset after the window.
func (w *window) end() int64 { return w.start + int64(len(w.entries)) }

// extend adds one run of copies of e, up to the offset last.
func (w *window) extend(last int64, e entry) {
	e.run = span{w.end(), last}
	for w.end() <= last {
		w.entries = append(w.entries, e)
	}
}

// within yields the window's entries from first to last, with their offsets.
func (w *window) within(first, last int64) iter.Seq2[int64, *entry] {
	return func(yield func(int64, *entry) bool) {
		for offset := max(first, w.start); offset <= last && offset < w.end(); offset++ {
			if !yield(offset, &w.entries[offset-w.start]) {
				return
			}
		}
	}
}

func (w *window) all() iter.Seq2[int64, *entry] { return w.within(w.start, w.end()) }

// advance moves the start past the records that are done with.
func (w *window) advance() {
	for len(w.entries) > 0 && isFinal(w.entries[0].state) {
		w.entries = w.entries[1:]
		w.start++
	}
}

// trim forgets the offsets that the log no longer has.
func (w *window) trim(logStart int64) {
	if logStart > w.start {
		w.entries = w.entries[min(logStart, w.end())-w.start:]
		w.start = logStart
		w.advance()
	}
}

// nextOffset returns the first offset that a fetch could acquire, or false while the window is full.
func (w *window) nextOffset(l limits) (int64, bool) {
	for offset, e := range w.all() {
		if e.available() {
			return offset, true
		}
	}
	return w.end(), int64(len(w.entries)) < l.inFlight
}

// complete counts the records in the window that are done with, or will be once their state is stored.
func (w *window) complete() (count int32) {
	for _, e := range w.all() {
		if isFinal(e.state) || e.settling && isFinal(e.next) {
			count++
		}
	}
	return count
}

// changes are offsets with their new states, in order.
type changes []sharestate.Batch

func (c *changes) add(offset int64, state int8, deliveries int16) {
	*c = sharestate.Append(*c, sharestate.Batch{First: offset, Last: offset, State: state, Deliveries: deliveries})
}

// discarded returns the state of a record that will not be delivered again, although nobody accepted it.
func (l limits) discarded() int8 {
	if l.deadLetters {
		return sharestate.Archiving
	}
	return sharestate.Archived
}

// released returns the state of a record whose holder has let go of it.
func (l limits) released(e *entry) int8 {
	if e.deliveries >= l.deliveries {
		return l.discarded()
	}
	return sharestate.Available
}

// propose marks changes as being stored.
func (w *window) propose(proposed changes) {
	for _, b := range proposed {
		for _, e := range w.within(b.First, b.Last) {
			e.settling, e.next = true, b.State
		}
	}
}

// settle ends the storing of changes. If they were not stored, their records stay with their holder.
func (w *window) settle(proposed changes, stored bool) {
	for _, b := range proposed {
		for _, e := range w.within(b.First, b.Last) {
			e.settling = false
			if stored {
				e.state = e.next
			}
		}
	}
	w.advance()
}

// releaseAll returns the changes that take a member's records from it.
func (w *window) releaseAll(member string, l limits) (released changes) {
	for offset, e := range w.all() {
		if e.heldBy(member) {
			released.add(offset, l.released(e), e.deliveries)
		}
	}
	return released
}

// expire releases the records whose locks have ended. That takes effect before it is stored.
func (w *window) expire(now time.Time, l limits) (expired changes) {
	for offset, e := range w.all() {
		if e.heldBy(e.holder) && !e.lockEnds.After(now) {
			e.state = l.released(e)
			expired.add(offset, e.state, e.deliveries)
		}
	}
	return expired
}

// nextExpiry returns when the first lock ends, or false if there is none.
func (w *window) nextExpiry() (first time.Time, ok bool) {
	for _, e := range w.all() {
		if e.heldBy(e.holder) && (!ok || e.lockEnds.Before(first)) {
			first, ok = e.lockEnds, true
		}
	}
	return first, ok
}

// Package pause holds the waits that the lab's faults are made of. All of them
// block on channels, so testing/synctest sees them as idle.
package pause

import (
	"sync/atomic"
	"time"
)

// Gate stops the goroutines that pass it while it is shut. The zero value is open.
type Gate struct {
	opened atomic.Pointer[chan struct{}]
}

// Shut makes Pass block.
func (g *Gate) Shut() {
	ch := make(chan struct{})
	g.opened.CompareAndSwap(nil, &ch)
}

// Open releases everyone who waits in Pass.
func (g *Gate) Open() {
	if ch := g.opened.Swap(nil); ch != nil {
		close(*ch)
	}
}

// IsShut reports whether Pass would block.
func (g *Gate) IsShut() bool { return g.opened.Load() != nil }

// Pass waits until the gate is open. It reports false if cancel closed first.
func (g *Gate) Pass(cancel <-chan struct{}) bool {
	ch := g.opened.Load()
	if ch == nil {
		return true
	}
	select {
	case <-*ch:
		return true
	case <-cancel:
		return false
	}
}

// Delay is a duration that can be changed while others wait for it. The zero
// value is no delay.
type Delay struct {
	current atomic.Pointer[setting]
}

type setting struct {
	length   time.Duration
	replaced chan struct{}
}

// Set changes the delay, for those who already wait too.
func (d *Delay) Set(length time.Duration) {
	var next *setting
	if length > 0 {
		next = &setting{length, make(chan struct{})}
	}
	if old := d.current.Swap(next); old != nil {
		close(old.replaced)
	}
}

// Get returns the delay.
func (d *Delay) Get() time.Duration {
	if s := d.current.Load(); s != nil {
		return s.length
	}
	return 0
}

// Pass waits for the delay. It reports false if cancel closed first.
func (d *Delay) Pass(cancel <-chan struct{}) bool {
	return d.current.Load() == nil || d.PassSince(time.Now(), cancel)
}

// PassSince is Pass for a wait that began at start.
func (d *Delay) PassSince(start time.Time, cancel <-chan struct{}) bool {
	for s := d.current.Load(); s != nil; s = d.current.Load() {
		select {
		case <-time.After(s.length - time.Since(start)):
			return true
		case <-cancel:
			return false
		case <-s.replaced:
		}
	}
	return true
}

// Sleep waits for d. It reports false if cancel closed first.
func Sleep(d time.Duration, cancel <-chan struct{}) bool {
	select {
	case <-time.After(d):
		return true
	case <-cancel:
		return false
	}
}

// Bell wakes one goroutine. Rings that nobody has heard yet count as one.
type Bell chan struct{}

// NewBell returns a bell that has not rung.
func NewBell() Bell { return make(Bell, 1) }

// Ring never blocks.
func (b Bell) Ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// Clear forgets a ring that nobody has heard.
func (b Bell) Clear() {
	select {
	case <-b:
	default:
	}
}

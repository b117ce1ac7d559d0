package api

import "sync/atomic"

// A Countdown runs a function when all its steps have finished, so that a handler can answer for
// many items without waiting. Its maker is the first step, and finishes once it has added the others.
type Countdown struct {
	open atomic.Int32
	done func()
}

// NewCountdown returns a countdown whose only step is its maker.
func NewCountdown(done func()) *Countdown {
	c := &Countdown{done: done}
	c.Add()
	return c
}

// Add begins one more step.
func (c *Countdown) Add() { c.open.Add(1) }

// Finish ends a step. Any goroutine may call it, and the last one runs the function.
func (c *Countdown) Finish() {
	if c.open.Add(-1) == 0 {
		c.done()
	}
}

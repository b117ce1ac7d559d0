package transport

import (
	"slices"
	"time"
)

// lane is a class of traffic that is kept apart from the others. A broker serves a
// connection's requests one at a time, so a slow one delays all behind it.
type lane uint8

const (
	lookupLane lane = iota // reads for any broker, pipelined on one connection
	readLane               // other quick reads, pipelined on one connection
	soloLane               // writes and slow reads, a connection each
)

func (m *Message) lane() lane {
	switch {
	case !m.Spec.Quick():
		return soloLane
	case m.Lookup:
		return lookupLane
	default:
		return readLane
	}
}

// connFor returns the connection that serves a message soonest, or nil if a new one is
// needed. The pool's lock is held.
//
// A new connection costs up to six round trips. So a lane that has none takes over
// one that is free, and reads share one with look-ups until each has its own. It is
// always the look-ups that move out, as reads may rely on their order.
func (e *endpoint) connFor(m *Message) *conn {
	l := m.lane()
	own := e.own(l)
	// A request that gets no reply must be sure that no other reply is on its way.
	if m.Spec.NoReply || own != nil && (l != lookupLane || own.ready()) {
		return own
	}
	if read := e.own(readLane); l == lookupLane && read != nil && read.canShare() && (own == nil || read.ready()) {
		return read
	}
	if own != nil {
		return own
	}
	spare := e.first(func(c *conn) bool {
		switch {
		case !c.canShare():
			return false
		case m.Spec.Route.Mutates:
			return c.users == 0
		case c.lane == readLane:
			return false // A slow read mostly runs beside quick ones, which would then have to wait.
		default:
			return c.users == 0 || c.lane == lookupLane
		}
	})
	if spare != nil {
		spare.lane = l
		spare.wrote.Store(false)
	}
	return spare
}

// own returns a lane's connection. Taking the first that is free lets the others of
// a burst go idle.
func (e *endpoint) own(l lane) *conn {
	return e.first(func(c *conn) bool { return c.lane == l && (l != soloLane || c.users == 0) })
}

func (e *endpoint) first(match func(*conn) bool) *conn {
	if i := slices.IndexFunc(e.conns, match); i >= 0 {
		return e.conns[i]
	}
	return nil
}

// canShare reports whether nothing suggests that c would hold up another lane's request.
func (c *conn) canShare() bool { return !c.mayStall.Load() && (c.users == 0 || c.lively()) }

// lively reports whether c is new, or has been heard from recently.
func (c *conn) lively() bool {
	return time.Since(c.lastHeard()) < recently || time.Since(c.created) < recently
}

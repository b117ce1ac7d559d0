package network

import (
	"sync"
	"time"
)

// meterWindow is the length of one of the two samples behind a recent rate, as
// Kafka's metrics.sample.window.ms.
const meterWindow = 30 * time.Second

// meter measures how long one goroutine is busy.
type meter struct {
	mu           sync.Mutex
	since        time.Duration // start of the current work; zero while idle
	total        time.Duration // finished work
	older, newer mark
}

// mark is the busy time that had built up by an instant.
type mark struct{ at, busy time.Duration }

type reading struct {
	busy       time.Duration
	recentIdle float64
	working    bool
}

func (m *meter) begin(now time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.advance(now)
	m.since = now
}

func (m *meter) end(now time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.advance(now)
	m.total, m.since = m.busyAt(now), 0
}

func (m *meter) read(now time.Duration) reading {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.advance(now)
	r := reading{busy: m.busyAt(now), recentIdle: 1, working: m.since != 0}
	if span := now - m.older.at; span > 0 {
		r.recentIdle = max(0, 1-float64(r.busy-m.older.busy)/float64(span))
	}
	return r
}

// busyAt returns the busy time at an instant after the last begin or end.
func (m *meter) busyAt(at time.Duration) time.Duration {
	if m.since == 0 {
		return m.total
	}
	return m.total + max(0, at-m.since)
}

// advance moves the marks to the last two window boundaries.
func (m *meter) advance(now time.Duration) {
	if now-m.newer.at < meterWindow {
		return
	}
	last := now.Truncate(meterWindow)
	m.older = m.newer
	if before := last - meterWindow; before > m.newer.at {
		m.older = mark{before, m.busyAt(before)}
	}
	m.newer = mark{last, m.busyAt(last)}
}

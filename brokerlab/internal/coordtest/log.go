// Package coordtest drives coordinators in tests, without a broker.
package coordtest

import (
	"math"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/brokerlab/internal/commitlog"
	"github.com/kroute/kroute/brokerlab/internal/record"
)

// A Log is one partition, under any number, whose replication the test
// controls. It is a coordinator.PartitionWriter and a coordinator.PartitionReader.
type Log struct {
	mu       sync.Mutex
	log      *commitlog.Log
	cfg      commitlog.Config
	paused   bool
	failure  error
	appends  int
	watchers map[*func(int64)]bool
}

// NewLog returns an empty log that commits each append at once.
func NewLog() *Log {
	return &Log{
		log:      commitlog.New(new(atomic.Int64)),
		cfg:      commitlog.Config{SegmentBytes: 1, SegmentMs: math.MaxInt64, Compact: true},
		watchers: map[*func(int64)]bool{},
	}
}

// Append adds a batch, unless FailNext was called or its producer is fenced.
func (l *Log) Append(_ int32, raw []byte) (int64, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	batch, err := record.Batch(raw), l.failure
	if l.failure = nil; err != nil {
		return 0, err
	}
	if err := kerr.ErrorForCode(l.log.CheckProducer(batch)); err != nil {
		return 0, err
	}
	batch.Place(l.log.End(), 0)
	l.log.Append(batch, &l.cfg, 0)
	l.appends++
	if !l.paused {
		l.commit(l.log.End())
	}
	return l.log.End(), nil
}

func (l *Log) commit(offset int64) {
	if l.log.Commit(offset) {
		for advanced := range l.watchers {
			(*advanced)(l.log.HighWatermark())
		}
	}
}

// WatchHighWatermark reports the high watermark now and whenever it rises.
func (l *Log) WatchHighWatermark(_ int32, advanced func(int64)) (stop func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.watchers[&advanced] = true
	advanced(l.log.HighWatermark())
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.watchers, &advanced)
	}
}

// Offsets returns the log's start, high watermark and end.
func (l *Log) Offsets(int32) (start, highWatermark, end int64, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.log.Start(), l.log.HighWatermark(), l.log.End(), nil
}

// Read returns the batches from offset on.
func (l *Log) Read(_ int32, offset int64, maxBytes int) ([]byte, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	data, _ := l.log.Read(offset, l.log.End(), maxBytes, true)
	return data, nil
}

// Appends returns how many batches have been added.
func (l *Log) Appends() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.appends
}

// FailNext makes the next append fail with err.
func (l *Log) FailNext(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.failure = err
}

// Pause freezes the high watermark.
func (l *Log) Pause() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.paused = true
}

// Step commits one more batch.
func (l *Log) Step() {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, next := l.log.Read(l.log.HighWatermark(), l.log.End(), 0, true)
	l.commit(next)
}

// Resume commits all that is appended, from now on.
func (l *Log) Resume() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.paused = false
	l.commit(l.log.End())
}

// Truncate drops what is not committed, as a change of leader may.
func (l *Log) Truncate() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.log.Truncate(l.log.HighWatermark())
}

// Compact runs the broker's cleaner. A second run drops tombstones too.
func (l *Log) Compact() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.log.Compact(&l.cfg, 0)
}

// CommittedCopy returns a new log with the committed batches of l.
func (l *Log) CommittedCopy() *Log {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := NewLog()
	data, _ := l.log.Read(0, l.log.HighWatermark(), math.MaxInt, true)
	for batch := range record.Split(data) {
		c.log.Append(batch, &c.cfg, 0)
	}
	c.log.Commit(c.log.End())
	return c
}

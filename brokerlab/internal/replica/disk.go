package replica

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kroute/kroute/brokerlab/internal/commitlog"
)

// Space is the memory that the logs of all brokers share.
type Space struct {
	Limit int64
	used  atomic.Int64
}

// Free returns the bytes left under the limit.
func (s *Space) Free() int64 { return max(0, s.Limit-s.used.Load()) }

// Disk holds a broker's logs. It outlives the broker's runs.
type Disk struct {
	Space *Space
	Dirs  []string

	mu    sync.Mutex
	logs  map[key]*commitlog.Log
	count []int // logs in each directory
}

// NewDisk returns an empty disk with at least one log directory.
func NewDisk(space *Space, dirs []string) *Disk {
	return &Disk{Space: space, Dirs: dirs, logs: map[key]*commitlog.Log{}, count: make([]int, len(dirs))}
}

// open returns the log of k, which it creates in the emptiest directory.
func (d *Disk) open(k key) *commitlog.Log {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.logs[k] == nil {
		dir := slices.Index(d.count, slices.Min(d.count))
		d.count[dir]++
		d.logs[k] = commitlog.New(d.Dirs[dir], &d.Space.used)
	}
	return d.logs[k]
}

// remove deletes the log of k, which nobody may be using.
func (d *Disk) remove(k key) {
	d.mu.Lock()
	defer d.mu.Unlock()
	log := d.logs[k]
	d.count[slices.Index(d.Dirs, log.Dir)]--
	log.Reset(0)
	delete(d.logs, k)
}

func (d *Disk) keys() []key {
	d.mu.Lock()
	defer d.mu.Unlock()
	keys := make([]key, 0, len(d.logs))
	for k := range d.logs {
		keys = append(keys, k)
	}
	return keys
}

// MoveTo puts the replica in dir, which must be one of the disk's directories.
func (p *Partition) MoveTo(dir string) int16 {
	if code := p.lockReplica(-1); code != 0 {
		return code
	}
	defer p.mu.Unlock()
	d := p.manager.cfg.Disk
	d.mu.Lock()
	defer d.mu.Unlock()
	d.count[slices.Index(d.Dirs, p.log.Dir)]--
	d.count[slices.Index(d.Dirs, dir)]++
	p.log.Dir = dir
	return 0
}

// Disk returns the broker's disk.
func (m *Manager) Disk() *Disk { return m.cfg.Disk }

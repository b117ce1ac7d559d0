package replica

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/brokerlab/internal/commitlog"
)

// Space is the memory that the logs of all brokers share.
type Space struct {
	Limit int64
	used  atomic.Int64
}

// Free returns the bytes left under the limit.
func (s *Space) Free() int64 { return max(0, s.Limit-s.used.Load()) }

// Dir is one log directory, on a volume of its own.
type Dir struct {
	Path string

	disk     *Disk
	used     atomic.Int64
	volume   atomic.Pointer[volume] // nil while only the shared Space limits it
	failed   atomic.Bool
	cordoned atomic.Bool
	overflow atomic.Bool // it has been reported as full
	logs     int         // guarded by the disk's mutex
}

// volume is the size of a directory's volume, and how much of it other files take.
type volume struct{ total, taken int64 }

// Add counts bytes that a log has gained or lost.
func (d *Dir) Add(bytes int64) int64 {
	d.disk.Space.used.Add(bytes)
	used := d.used.Add(bytes)
	if v := d.volume.Load(); v != nil && bytes > 0 && used > v.total-v.taken && !d.overflow.Swap(true) {
		d.disk.onFull(d)
	}
	return used
}

// Resize puts the directory on a volume of total bytes, of which other files take some.
func (d *Dir) Resize(total, taken int64) { d.volume.Store(&volume{total, taken}) }

// Capacity returns the size of the directory's volume, and the bytes still free on it.
func (d *Dir) Capacity() (total, usable int64) {
	v := d.volume.Load()
	if v == nil {
		return d.disk.Space.Limit, d.disk.Space.Free()
	}
	return v.total, max(0, v.total-v.taken-d.used.Load())
}

// Failed reports whether the directory can be neither read nor written.
func (d *Dir) Failed() bool { return d.failed.Load() }

// Fail marks the directory as failed. A running broker notices in [Manager.DropFailed].
func (d *Dir) Fail() { d.failed.Store(true) }

// Repair makes the directory and its logs usable at the broker's next start.
func (d *Dir) Repair() {
	d.failed.Store(false)
	d.overflow.Store(false)
}

// Cordoned reports whether the directory takes no new replicas.
func (d *Dir) Cordoned() bool { return d.cordoned.Load() }

// Disk holds a broker's logs. It outlives the broker's runs.
type Disk struct {
	Space *Space
	Dirs  []*Dir

	onFull func(*Dir)

	mu   sync.Mutex
	logs map[key]stored
}

// stored is a log and the directory that holds it.
type stored struct {
	log *commitlog.Log
	dir *Dir
}

// NewDisk returns an empty disk with at least one log directory. It calls onFull,
// which must not block, when a write has overrun a directory's volume.
func NewDisk(space *Space, paths []string, onFull func(*Dir)) *Disk {
	d := &Disk{Space: space, onFull: onFull, logs: map[key]stored{}}
	for _, path := range paths {
		d.Dirs = append(d.Dirs, &Dir{Path: path, disk: d})
	}
	return d
}

// Dir returns the directory with this path, or nil.
func (d *Disk) Dir(path string) *Dir {
	if i := slices.IndexFunc(d.Dirs, func(dir *Dir) bool { return dir.Path == path }); i >= 0 {
		return d.Dirs[i]
	}
	return nil
}

// Works reports whether any directory has not failed.
func (d *Disk) Works() bool {
	return slices.ContainsFunc(d.Dirs, func(dir *Dir) bool { return !dir.Failed() })
}

// Cordon closes these directories to new replicas, or with "*" all, and opens the others.
func (d *Disk) Cordon(paths []string) {
	for _, dir := range d.Dirs {
		dir.cordoned.Store(slices.Contains(paths, dir.Path) || slices.Contains(paths, "*"))
	}
}

// TakesReplicas reports whether any directory works and is not cordoned.
func (d *Disk) TakesReplicas() bool {
	return slices.ContainsFunc(d.Dirs, func(dir *Dir) bool { return !dir.Failed() && !dir.Cordoned() })
}

// FailedLogs returns the partitions, by topic id, whose logs are in failed directories.
func (d *Disk) FailedLogs() map[[16]byte][]int32 {
	d.mu.Lock()
	defer d.mu.Unlock()
	failed := map[[16]byte][]int32{}
	for k, s := range d.logs {
		if s.dir.Failed() {
			failed[k.topicID] = append(failed[k.topicID], k.partition)
		}
	}
	return failed
}

// open returns the log of k, which it creates if there is none.
func (d *Disk) open(k key) stored {
	d.mu.Lock()
	defer d.mu.Unlock()
	s, ok := d.logs[k]
	if !ok {
		s.dir = d.emptiest()
		s.dir.logs++
		s.log = commitlog.New(s.dir)
		d.logs[k] = s
	}
	return s
}

// emptiest returns the working directory with the fewest logs. As on Kafka, a
// cordoned one is used only if there is no other.
func (d *Disk) emptiest() *Dir {
	rank := func(dir *Dir) int {
		switch {
		case dir.Failed():
			return 2
		case dir.Cordoned():
			return 1
		}
		return 0
	}
	return slices.MinFunc(d.Dirs, func(a, b *Dir) int { return cmp.Or(rank(a)-rank(b), a.logs-b.logs) })
}

// remove deletes the log of k, which nobody may be using.
func (d *Disk) remove(k key) {
	d.mu.Lock()
	defer d.mu.Unlock()
	s := d.logs[k]
	s.dir.logs--
	s.log.Reset(0)
	delete(d.logs, k)
}

func (d *Disk) keys() []key {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Keys(d.logs))
}

// MoveTo puts the replica in dir, which must be one of the disk's directories.
func (p *Partition) MoveTo(dir *Dir) int16 {
	if code := p.lockReplica(-1); code != 0 {
		return code
	}
	defer p.mu.Unlock()
	d := p.manager.cfg.Disk
	d.mu.Lock()
	defer d.mu.Unlock()
	// The check is made under the disk's lock, so that FailedLogs cannot miss a log on its way.
	if p.dir.Failed() || dir.Failed() {
		return kerr.KafkaStorageError.Code
	}
	p.dir.logs--
	dir.logs++
	p.dir, d.logs[p.key] = dir, stored{p.log, dir}
	p.log.MoveTo(dir)
	return 0
}

// Disk returns the broker's disk.
func (m *Manager) Disk() *Disk { return m.cfg.Disk }

// DropFailed takes the replicas in failed directories offline until the broker
// restarts. They neither lead nor follow, and answer KAFKA_STORAGE_ERROR.
func (m *Manager) DropFailed() {
	m.applying.Lock()
	defer m.applying.Unlock()
	var changes []RoleChange
	for _, p := range m.All() {
		p.mu.Lock()
		failed := p.dir.Failed() && !p.offline
		p.offline = p.offline || failed
		p.mu.Unlock()
		if failed {
			m.withdrawReplica(p)
			changes = append(changes, RoleChange{ID: p.id})
		}
	}
	m.announceRoles(changes)
}

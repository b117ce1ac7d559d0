package brokerlab

import (
	"fmt"

	"github.com/kroute/kroute/brokerlab/internal/metadata"
	"github.com/kroute/kroute/brokerlab/internal/replica"
)

// FailDisk makes one of a broker's log.dirs fail. The broker runs on, and its
// replicas in that directory go offline. As on Kafka, a broker that loses its last
// directory crashes. The failure lasts until [Lab.RepairDisk].
func (l *Lab) FailDisk(id int32, dir string) error {
	return l.controlDir(id, dir, func(n *node, d *replica.Dir) error {
		d.Fail()
		if !n.disk.Works() {
			n.kill()
			return nil
		}
		if b := n.run.Load(); b != nil {
			b.replicas.DropFailed()
		}
		n.reportDisk()
		return nil
	})
}

// RepairDisk stops a broker if it runs, and starts it with a directory working
// again: Kafka looks at a failed directory only when it starts. The logs are intact.
func (l *Lab) RepairDisk(id int32, dir string) error {
	return l.controlDir(id, dir, func(n *node, d *replica.Dir) error {
		l.shutDown(n)
		d.Repair()
		n.reportDisk()
		return n.start()
	})
}

// SizeDisk puts one of a broker's log.dirs on a volume of total bytes, of which
// other files have taken some. What is left after the logs is usable. The directory
// fails once a write has overrun the volume.
func (l *Lab) SizeDisk(id int32, dir string, total, taken int64) error {
	if taken < 0 || total < max(taken, 1) {
		return fmt.Errorf("a volume cannot have %d bytes with %d of them taken", total, taken)
	}
	return l.controlDir(id, dir, func(_ *node, d *replica.Dir) error {
		d.Resize(total, taken)
		return nil
	})
}

// controlDir is control for a change to one log directory.
func (l *Lab) controlDir(id int32, path string, change func(*node, *replica.Dir) error) error {
	return l.controlNode(id, func(n *node) error {
		dir := n.disk.Dir(path)
		if dir == nil {
			return fmt.Errorf("broker %d has no log directory %q: its log.dirs are %s",
				id, path, n.settings["log.dirs"])
		}
		return change(n, dir)
	})
}

// diskFull fails a directory from another goroutine, since the writer that filled it holds locks.
func (n *node) diskFull(dir *replica.Dir) {
	n.lab.background.Go(func() {
		_ = n.lab.FailDisk(n.id, dir.Path) // it fails only once the lab is closed
	})
}

// reportDisk tells the controller about failed directories, as a heartbeat does.
func (n *node) reportDisk() {
	n.lab.ctl.SetFailedLogs(n.id, n.disk.FailedLogs())
	n.reportCordon()
}

func (n *node) reportCordon() {
	cordoned := n.disk.Works() && !n.disk.TakesReplicas()
	if known, _ := n.lab.ctl.Image().Broker(n.id); known.Cordoned != cordoned {
		n.lab.ctl.SetCordoned(n.id, cordoned)
	}
}

// followCordon applies the cordoned.log.dirs of an image.
func (n *node) followCordon(image *metadata.Image) {
	n.disk.Cordon(image.BrokerConfig(n.id, n.settings).List(metadata.CordonedDirs))
	n.reportCordon()
}

// LogDirState is one of a broker's log directories.
type LogDirState struct {
	Path                    string
	Failed, Cordoned        bool
	TotalBytes, UsableBytes int64
}

func (n *node) logDirs() []LogDirState {
	states := make([]LogDirState, len(n.disk.Dirs))
	for i, dir := range n.disk.Dirs {
		states[i] = LogDirState{Path: dir.Path, Failed: dir.Failed(), Cordoned: dir.Cordoned()}
		states[i].TotalBytes, states[i].UsableBytes = dir.Capacity()
	}
	return states
}

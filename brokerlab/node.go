package brokerlab

import (
	"fmt"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kroute/kroute/brokerlab/internal/metadata"
	"github.com/kroute/kroute/brokerlab/internal/network"
	"github.com/kroute/kroute/brokerlab/internal/pause"
	"github.com/kroute/kroute/brokerlab/internal/replica"
)

// node is the machine of one broker: what outlives the broker's stops and starts.
type node struct {
	id       int32
	lab      *Lab
	settings map[string]string
	disk     *replica.Disk
	run      atomic.Pointer[broker] // nil while stopped
	crashed  bool                   // its last run was killed; only controls use it

	brakes        network.Brakes
	replicaBrakes replica.Brakes
	metadataDelay pause.Delay

	mu         sync.Mutex
	port       uint16 // zero asks for a free one
	advertised *metadata.Broker
	fencing    *time.Timer
}

func newNode(l *Lab, id int32) *node {
	n := &node{id: id, lab: l, settings: l.cfg.settingsOf(id)}
	if l.cfg.Port != 0 {
		n.port = uint16(l.cfg.Port + int(id) - 1)
	}
	n.disk = replica.NewDisk(&l.space, metadata.StaticConfig(n.settings).List("log.dirs"), n.diskFull)
	return n
}

func (n *node) address() netip.AddrPort {
	n.mu.Lock()
	defer n.mu.Unlock()
	return loopback(n.port)
}

func (n *node) broker() (*broker, error) {
	if b := n.run.Load(); b != nil {
		return b, nil
	}
	return nil, fmt.Errorf("broker %d is stopped", n.id)
}

// start runs the broker on its port.
func (n *node) start() error {
	listener, err := n.lab.listen(n.address().Port())
	if err != nil {
		return fmt.Errorf("starting broker %d: %w", n.id, err)
	}
	return n.startOn(listener)
}

func (n *node) startOn(listener net.Listener) error {
	n.mu.Lock()
	n.port, n.advertised = listener.Addr().(*net.TCPAddr).AddrPort().Port(), nil
	n.mu.Unlock()
	n.cancelFence()
	n.lab.ctl.Fence(n.id) // ends the session of a run that was killed
	if n.crashed {
		n.lab.ctl.Crashed(n.id)
		n.crashed = false
	}
	b, err := newBroker(n)
	if err != nil {
		listener.Close()
		return fmt.Errorf("starting broker %d: %w", n.id, err)
	}
	n.run.Store(b)
	n.register()
	b.serve(listener)
	return nil
}

func (n *node) stop() {
	if b := n.run.Swap(nil); b != nil {
		b.close()
		n.brakes.Hang.Open()
	}
}

// kill stops the broker without telling the controller.
func (n *node) kill() {
	if n.run.Load() != nil {
		n.crashed = true
	}
	n.stop()
	n.fenceLater()
}

// register tells the controller that the broker is alive, and where.
func (n *node) register() {
	n.mu.Lock()
	defer n.mu.Unlock()
	b := metadata.Broker{Host: loopback(0).Addr().String(), Port: int32(n.port)}
	if n.advertised != nil {
		b = *n.advertised
	}
	b.ID, b.Rack = n.id, n.settings["broker.rack"]
	n.lab.ctl.Register(b)
}

// fenceLater stands in for heartbeats that have stopped: the controller fences
// the broker when its session ends.
func (n *node) fenceLater() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.fencing != nil {
		return
	}
	// A KRaft quorum replaces its leader long before a broker's session ends.
	n.lab.ctl.Silence(n.id, n.lab.cfg.KRaft)
	var timer *time.Timer
	timer = time.AfterFunc(metadata.StaticConfig(n.settings).Duration("broker.session.timeout.ms"), func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		if n.fencing == timer {
			n.lab.ctl.Fence(n.id)
		}
	})
	n.fencing = timer
}

func (n *node) cancelFence() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.fencing != nil {
		n.fencing.Stop()
		n.fencing = nil
	}
}

package brokerlab

import (
	"cmp"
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
	if l.cfg.Port != 0 && !n.isVoter() {
		n.port = uint16(l.cfg.Port + int(id) - 1)
	}
	n.disk = replica.NewDisk(&l.space, metadata.StaticConfig(n.settings).List("log.dirs"), n.diskFull)
	return n
}

func (n *node) address() netip.AddrPort {
	n.mu.Lock()
	defer n.mu.Unlock()
	return netip.AddrPortFrom(n.lab.cfg.dialAddr(), n.port)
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

// endpoint returns the address that the node tells clients. The caller holds the lock.
func (n *node) endpoint() metadata.Broker {
	if n.advertised != nil {
		return *n.advertised
	}
	return metadata.Broker{Host: cmp.Or(n.lab.cfg.Advertise, n.lab.cfg.dialAddr().String()), Port: int32(n.port)}
}

// register tells the controller that the node is alive, and where.
func (n *node) register() {
	n.mu.Lock()
	defer n.mu.Unlock()
	b := n.endpoint()
	b.ID, b.Rack = n.id, n.settings["broker.rack"]
	if n.isVoter() {
		n.lab.ctl.RegisterVoter(b)
	} else {
		n.lab.ctl.Register(b)
	}
}

// listenerConfigs describes the node's listener as Kafka's configs would.
func (n *node) listenerConfigs() metadata.Settings {
	n.mu.Lock()
	defer n.mu.Unlock()
	protocol := n.lab.cfg.securityProtocol()
	name := protocol
	if n.isVoter() {
		name = "CONTROLLER"
	}
	advertised := n.endpoint()
	return metadata.Settings{
		"listeners":                      name + "://" + netip.AddrPortFrom(n.lab.cfg.Listen, n.port).String(),
		"advertised.listeners":           name + "://" + net.JoinHostPort(advertised.Host, fmt.Sprint(advertised.Port)),
		"listener.security.protocol.map": name + ":" + protocol,
	}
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

package brokerlab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kroute/kroute/brokerlab/internal/codes"
	"github.com/kroute/kroute/brokerlab/internal/controller"
	"github.com/kroute/kroute/brokerlab/internal/memnet"
	"github.com/kroute/kroute/brokerlab/internal/pause"
	"github.com/kroute/kroute/brokerlab/internal/replica"
)

// ErrClosed is the error of every control of a lab that has been closed.
var ErrClosed = errors.New("the lab is closed")

// Lab is a running cluster. Its methods are safe for concurrent use.
type Lab struct {
	cfg    Config
	ctl    *controller.Controller
	nodes  atomic.Pointer[[]*node] // the brokers; copied on write
	voters []*node                 // the dedicated controllers
	space  replica.Space

	memory memnet.Network

	faults  faults
	journal journal
	codes   codes.Reader

	background sync.WaitGroup // controls that the lab has started by itself

	loadHold  pause.Gate
	loadDelay pause.Delay

	// turn is held by the control that is running. It is a channel because
	// controls wait, and testing/synctest cannot see a wait for a mutex.
	// It guards the fields below it.
	turn         chan struct{}
	closed       bool
	memoryPorts  int // how many ports in memory have been handed out
	reservations []net.Conn
}

// Start starts a cluster, which is ready when Start returns. It must be closed.
func Start(cfg Config) (*Lab, error) {
	cfg, err := cfg.checked()
	if err != nil {
		return nil, fmt.Errorf("configuring the lab: %w", err)
	}
	l := &Lab{cfg: cfg, ctl: controller.New(cfg.Settings), turn: make(chan struct{}, 1)}
	l.space.Limit = cfg.MaxLogBytes
	if err := errors.Join(l.ctl.Format(cfg.features()), l.enrollUsers()); err != nil {
		return nil, fmt.Errorf("configuring the lab: %w", err)
	}
	var brokers []*node
	for i := range int32(cfg.Brokers) {
		brokers = append(brokers, newNode(l, i+1))
	}
	l.nodes.Store(&brokers)
	for i := range int32(cfg.Controllers) {
		l.voters = append(l.voters, newNode(l, FirstController+i))
	}
	for _, n := range l.allNodes() {
		if err := n.start(); err != nil {
			l.Close()
			return nil, err
		}
	}
	for _, t := range cfg.Topics {
		err := l.CreateTopic(t.Name, cmp.Or(t.Partitions, -1), cmp.Or(t.ReplicationFactor, -1), t.Configs)
		if err != nil {
			l.Close()
			return nil, fmt.Errorf("creating topic %q: %w", t.Name, err)
		}
	}
	l.Settle()
	return l, nil
}

// Close stops every broker and waits for all the lab's goroutines. The data is gone afterwards.
func (l *Lab) Close() {
	defer l.background.Wait()
	l.turn <- struct{}{}
	defer func() { <-l.turn }()
	l.closed = true
	l.ctl.Close()
	for _, n := range l.allNodes() {
		n.cancelFence()
		n.stop()
	}
	for _, conn := range l.reservations {
		conn.Close()
	}
}

// Addrs returns the host:port of each broker, in order of id. A stopped broker
// keeps its address.
func (l *Lab) Addrs() []string { return addrsOf(l.brokerNodes()) }

func addrsOf(nodes []*node) []string {
	addrs := make([]string, len(nodes))
	for i, n := range nodes {
		addrs[i] = n.address().String()
	}
	return addrs
}

// Addr returns the host:port of one broker or controller, or "" if there is none with this id.
func (l *Lab) Addr(id int32) string {
	n, err := l.node(id)
	if err != nil {
		return ""
	}
	return n.address().String()
}

// Dial connects to a broker, in memory or over TCP as the lab is configured.
// It does not speak TLS. It fits kgo.Dialer.
func (l *Lab) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	if l.cfg.InMemory {
		return l.memory.Dial(ctx, address)
	}
	return new(net.Dialer).DialContext(ctx, network, address)
}

// Settle waits until the brokers have applied all that the controller has
// committed so far. It skips brokers that hang or whose metadata is delayed.
func (l *Lab) Settle() {
	offset := l.ctl.Image().Offset
	for _, n := range l.allNodes() {
		if b := n.run.Load(); b != nil {
			b.updates.await(offset)
		}
	}
}

func (l *Lab) brokerNodes() []*node { return *l.nodes.Load() }

// allNodes returns the controllers and then the brokers, which is the order in which they start.
func (l *Lab) allNodes() []*node { return slices.Concat(l.voters, l.brokerNodes()) }

func (l *Lab) node(id int32) (*node, error) {
	if i := int(id) - int(FirstController); i >= 0 && i < len(l.voters) {
		return l.voters[i], nil
	}
	nodes := l.brokerNodes()
	if id < 1 || int(id) > len(nodes) {
		return nil, fmt.Errorf("there is no broker %d: the lab has brokers 1 to %d", id, len(nodes))
	}
	return nodes[id-1], nil
}

// broker returns the current run of a broker.
func (l *Lab) broker(id int32) (*broker, error) {
	n, err := l.node(id)
	if err != nil {
		return nil, err
	}
	return n.broker()
}

// running returns the brokers that are not stopped, in order of id.
func (l *Lab) running() []*broker {
	nodes := l.brokerNodes()
	brokers := make([]*broker, len(nodes))
	for i, n := range nodes {
		brokers[i] = n.run.Load()
	}
	return slices.DeleteFunc(brokers, func(b *broker) bool { return b == nil })
}

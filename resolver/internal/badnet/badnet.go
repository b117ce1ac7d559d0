// Package badnet is a bad network for tests. It stands between a client and any
// dialer, and works under testing/synctest.
//
// It can forget its connections as a NAT does, pass all replies through one slow
// link, and lead two addresses to each other's servers. Its zero state does no harm.
package badnet

import (
	"cmp"
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// packetBytes is how much one connection gets through before the next has its go.
const packetBytes = 1460

// Network is a dialer that can be made to misbehave.
type Network struct {
	dial func(ctx context.Context, network, addr string) (net.Conn, error)

	mu      sync.Mutex
	open    map[*conn]struct{}
	swapped map[string]string
	// rate is in bytes a second, and freeAt is when the link will have nothing to carry.
	rate    int
	freeAt  time.Time
	traffic Traffic
}

// Traffic counts what has gone through a network.
type Traffic struct {
	Dials, Open   int
	BytesReceived int
}

// New returns a network that reaches servers through dial.
func New(dial func(ctx context.Context, network, addr string) (net.Conn, error)) *Network {
	return &Network{dial: dial, open: map[*conn]struct{}{}}
}

// Dial opens a connection.
func (n *Network) Dial(ctx context.Context, network, addr string) (net.Conn, error) {
	n.mu.Lock()
	n.traffic.Dials++
	if other, ok := n.swapped[addr]; ok {
		addr = other
	}
	n.mu.Unlock()
	inner, err := n.dial(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	c := &conn{Conn: inner, network: n, addr: addr, closed: make(chan struct{})}
	c.silence, _ = net.Pipe()
	n.mu.Lock()
	defer n.mu.Unlock()
	n.open[c] = struct{}{}
	return c, nil
}

// Traffic returns the counts so far.
func (n *Network) Traffic() Traffic {
	n.mu.Lock()
	defer n.mu.Unlock()
	traffic := n.traffic
	traffic.Open = len(n.open)
	return traffic
}

// Forget drops all that the open connections carry from now on, in both
// directions and with no error. New connections work.
func (n *Network) Forget() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for c := range n.open {
		c.forgotten.Store(true)
	}
}

// SetRate limits what all connections receive together. Zero lifts the limit.
func (n *Network) SetRate(bytesPerSecond int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.rate = bytesPerSecond
}

// Swap leads each of two addresses to the other's server, in place of any earlier
// swap, and breaks their connections. Swap(a, a) ends the swap.
func (n *Network) Swap(a, b string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	before := n.swapped
	n.swapped = map[string]string{a: b, b: a}
	for c := range n.open {
		if before[c.addr] != "" || n.swapped[c.addr] != "" {
			c.Conn.Close()
		}
	}
}

// carry books the link for some bytes, and returns how long they take to arrive.
func (n *Network) carry(bytes int) time.Duration {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.traffic.BytesReceived += bytes
	if n.rate == 0 {
		return 0
	}
	delay := max(0, time.Until(n.freeAt)) + time.Duration(bytes)*time.Second/time.Duration(n.rate)
	n.freeAt = time.Now().Add(delay)
	return delay
}

type conn struct {
	net.Conn
	network   *Network
	addr      string
	forgotten atomic.Bool
	closed    chan struct{}
	// silence is read once the connection is forgotten. Only a deadline or Close ends that read.
	silence net.Conn
}

func (c *conn) Write(p []byte) (int, error) {
	if c.forgotten.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p[:min(len(p), packetBytes)])
	if c.forgotten.Load() {
		return c.silence.Read(p)
	}
	select {
	case <-time.After(c.network.carry(n)):
		return n, err
	case <-c.closed:
		return 0, net.ErrClosed
	}
}

// SetDeadline closes the connection if the deadline has passed, which is how kgo
// ends a read. One that waits here, and not underneath, would not notice otherwise.
func (c *conn) SetDeadline(deadline time.Time) error {
	if !deadline.IsZero() && time.Until(deadline) <= 0 {
		return c.Close()
	}
	return cmp.Or(c.Conn.SetDeadline(deadline), c.silence.SetDeadline(deadline))
}

func (c *conn) SetReadDeadline(deadline time.Time) error {
	return cmp.Or(c.Conn.SetReadDeadline(deadline), c.silence.SetReadDeadline(deadline))
}

func (c *conn) Close() error {
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	if _, open := c.network.open[c]; open {
		delete(c.network.open, c)
		close(c.closed)
		c.silence.Close()
	}
	return c.Conn.Close()
}

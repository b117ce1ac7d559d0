// Package memnet is a network in memory that works under testing/synctest.
//
// Unlike net.Pipe, a connection buffers what is written, so a client can
// pipeline requests to a broker that is not reading.
package memnet

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"syscall"
)

// backlog is how many connections wait for Accept before Dial blocks.
const backlog = 128

// Network is a set of listeners. The zero value is ready for use.
type Network struct {
	mu        sync.Mutex
	listeners map[netip.AddrPort]*listener
}

// Listen opens addr.
func (n *Network) Listen(addr netip.AddrPort) (net.Listener, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.listeners[addr] != nil {
		return nil, &net.OpError{Op: "listen", Net: "tcp", Addr: net.TCPAddrFromAddrPort(addr), Err: syscall.EADDRINUSE}
	}
	if n.listeners == nil {
		n.listeners = map[netip.AddrPort]*listener{}
	}
	l := &listener{network: n, addr: addr, pending: make(chan net.Conn, backlog), closed: make(chan struct{})}
	n.listeners[addr] = l
	return l, nil
}

// Dial connects to the listener at address, and fails as TCP does if there is none.
func (n *Network) Dial(ctx context.Context, address string) (net.Conn, error) {
	addr, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, &net.OpError{
			Op: "dial", Net: "tcp", Err: &net.DNSError{Err: "no such host", Name: address, IsNotFound: true},
		}
	}
	remote := net.TCPAddrFromAddrPort(addr)
	fail := func(err error) (net.Conn, error) {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Addr: remote, Err: err}
	}
	if err := ctx.Err(); err != nil {
		return fail(err)
	}
	n.mu.Lock()
	l := n.listeners[addr]
	n.mu.Unlock()
	if l == nil {
		return fail(syscall.ECONNREFUSED)
	}
	client, server := pair(&net.TCPAddr{IP: remote.IP}, remote)
	select {
	case l.pending <- server:
	case <-l.closed:
	case <-ctx.Done():
		return fail(ctx.Err())
	}
	select {
	case <-l.closed:
		client.Close()
		return fail(syscall.ECONNREFUSED)
	default:
		return client, nil
	}
}

type listener struct {
	network *Network
	addr    netip.AddrPort
	pending chan net.Conn
	closed  chan struct{}
}

func (l *listener) Addr() net.Addr { return net.TCPAddrFromAddrPort(l.addr) }

func (l *listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.pending:
		return c, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.network.mu.Lock()
	defer l.network.mu.Unlock()
	if l.network.listeners[l.addr] != l {
		return net.ErrClosed
	}
	delete(l.network.listeners, l.addr)
	close(l.closed)
	for {
		select {
		case c := <-l.pending:
			c.Close()
		default:
			return nil
		}
	}
}

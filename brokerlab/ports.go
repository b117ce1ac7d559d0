package brokerlab

import (
	"net"
	"net/netip"
)

// Ports in memory lie above the range that Linux hands out, so a client that
// forgets Lab.Dial is unlikely to reach anything.
const firstMemoryPort, memoryPorts = 61001, 4500

func loopback(port uint16) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), port)
}

// listen opens a port, or with zero a free one, which stays the lab's until Close.
func (l *Lab) listen(port uint16) (net.Listener, error) {
	if l.cfg.InMemory {
		if port == 0 {
			port = uint16(firstMemoryPort + l.memoryPorts%memoryPorts)
			l.memoryPorts++
		}
		return l.memory.Listen(loopback(port))
	}
	listener, err := net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(netip.AddrPortFrom(l.cfg.Listen, port)))
	if err != nil {
		return nil, err
	}
	if port == 0 {
		if err := l.reserve(listener); err != nil {
			listener.Close()
			return nil, err
		}
	}
	return listener, nil
}

// reserve holds a connection to a listener's port. Once the listener has closed,
// dials are refused, but the system does not hand the port out as a free one.
// Otherwise the clients of a stopped broker could reach some other server.
func (l *Lab) reserve(listener *net.TCPListener) error {
	port := listener.Addr().(*net.TCPAddr).AddrPort().Port()
	out, err := net.DialTCP("tcp4", nil, net.TCPAddrFromAddrPort(netip.AddrPortFrom(l.cfg.dialAddr(), port)))
	if err != nil {
		return err
	}
	l.reservations = append(l.reservations, out)
	in, err := listener.AcceptTCP()
	if err != nil {
		return err
	}
	l.reservations = append(l.reservations, in)
	return out.SetLinger(0) // no TIME_WAIT, in which many short labs would use up the ports
}

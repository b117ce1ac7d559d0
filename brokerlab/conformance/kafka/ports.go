package kafka

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
)

// A Port is a loopback TCP port set aside for another process to listen on.
//
// A port from the kernel's ephemeral range could go to any outgoing connection
// while its node is down, so ports are drawn from below that range. Holding the
// UDP port of the same number keeps other clusters off it.
type Port struct {
	Addr  string
	claim net.PacketConn
}

// ReservePort sets a free port aside until Release.
func ReservePort() (Port, error) {
	for range 100 {
		addr := fmt.Sprintf("127.0.0.1:%d", 20000+rand.IntN(12000))
		claim, err := net.ListenPacket("udp", addr)
		if err != nil {
			continue
		}
		if l, err := net.Listen("tcp", addr); err == nil {
			l.Close()
			return Port{addr, claim}, nil
		}
		claim.Close()
	}
	return Port{}, errors.New("found no free loopback port from 20000 to 31999")
}

// Release lets others reserve the port.
func (p Port) Release() { p.claim.Close() }

package labtest

import (
	"bytes"
	"context"
	"net"
	"sync"
	"time"

	"github.com/kroute/kroute/brokerlab"
)

// DialFar returns a dialer for a lab that is one round trip of the given length away.
// Connecting takes one trip, and requests that are sent together share one. In a
// testing/synctest bubble, a call's time so counts its round trips exactly.
func DialFar(lab *brokerlab.Lab, trip time.Duration) func(ctx context.Context, network, addr string) (net.Conn, error) {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		select {
		case <-time.After(trip):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		conn, err := lab.Dial(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		return &farConn{Conn: conn, trip: trip}, nil
	}
}

// A farConn delivers each write one trip later, without holding up the next.
type farConn struct {
	net.Conn
	trip time.Duration

	mu     sync.Mutex
	writes [][]byte
}

func (c *farConn) Write(b []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.writes = append(c.writes, bytes.Clone(b))
	time.AfterFunc(c.trip, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		_, _ = c.Conn.Write(c.writes[0]) // The reader notices a closed connection.
		c.writes = c.writes[1:]
	})
	return len(b), nil
}

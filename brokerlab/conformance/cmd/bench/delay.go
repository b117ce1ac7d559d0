package main

import (
	"context"
	"io"
	"net"
	"slices"
	"time"
)

type dialFunc = func(ctx context.Context, network, addr string) (net.Conn, error)

// delayedDial returns a dialer whose connections take rtt longer for each round
// trip, the TCP handshake included. Bandwidth is not limited, and requests that
// are sent together share one round trip.
func delayedDial(rtt time.Duration) dialFunc {
	var direct net.Dialer
	if rtt == 0 {
		return direct.DialContext
	}
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		select {
		case <-time.After(rtt):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		remote, err := direct.DialContext(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		client, near := net.Pipe()
		go relay(remote, near, rtt/2)
		go relay(near, remote, rtt/2)
		return client, nil
	}
}

// relay writes what it reads, a fixed time later, and closes dst after the last of it.
func relay(dst io.WriteCloser, src io.Reader, delay time.Duration) {
	type packet struct {
		due  time.Time
		data []byte
	}
	inFlight := make(chan packet, 1024)
	go func() {
		defer close(inFlight)
		buf := make([]byte, 256<<10)
		for {
			n, err := src.Read(buf)
			if err != nil {
				return
			}
			inFlight <- packet{time.Now().Add(delay), slices.Clone(buf[:n])}
		}
	}()
	defer dst.Close()
	for p := range inFlight {
		time.Sleep(time.Until(p.due))
		_, _ = dst.Write(p.data) // If dst is gone, the opposite relay closes src.
	}
}

package main

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"sync"
	"time"
)

// wireDelay keeps requests that are sent side by side in one round trip.
const wireDelay = 10 * time.Millisecond

// traffic is what a client has exchanged with the brokers.
type traffic struct{ trips, requests, bytes int }

// A wire stands between another process and the brokers, and counts.
//
// It counts round trips by cause and not by the clock, so that the time that a client
// spends computing is left out: a request is one trip later than every reply before it.
type wire struct {
	// addresses maps each broker's address to the one that leads there through the wire.
	addresses map[string]string
	listeners []net.Listener

	mu      sync.Mutex
	traffic traffic
}

func newWire(ctx context.Context, brokers []string) (*wire, error) {
	w := &wire{addresses: map[string]string{}}
	for _, broker := range brokers {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			w.close()
			return nil, err
		}
		w.listeners = append(w.listeners, listener)
		w.addresses[broker] = listener.Addr().String()
		go func() {
			for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
				go w.carry(ctx, client, broker)
			}
		}()
	}
	return w, nil
}

func (w *wire) close() {
	for _, listener := range w.listeners {
		listener.Close()
	}
}

// count adds to the traffic, in which trips is the latest trip that has ended, and returns the sum.
func (w *wire) count(more traffic) traffic {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.traffic.trips = max(w.traffic.trips, more.trips)
	w.traffic.requests += more.requests
	w.traffic.bytes += more.bytes
	return w.traffic
}

func (w *wire) carry(ctx context.Context, client net.Conn, addr string) {
	defer client.Close()
	connected := w.count(traffic{}).trips + 1
	broker, err := delayedDial(wireDelay)(ctx, "tcp", addr)
	if err != nil {
		return
	}
	defer broker.Close()
	// trips has the trip of each request that awaits its reply.
	trips := make(chan int, 1<<16)
	go func() {
		defer broker.Close()
		copyFrames(broker, client, func(size int) {
			trips <- max(connected, w.count(traffic{requests: 1, bytes: size}).trips) + 1
		})
	}()
	copyFrames(client, broker, func(size int) { w.count(traffic{trips: <-trips, bytes: size}) })
}

// copyFrames copies Kafka's frames until either side ends. It calls see before it passes one on.
func copyFrames(dst io.Writer, src io.Reader, see func(size int)) {
	for {
		frame := make([]byte, 4)
		if _, err := io.ReadFull(src, frame); err != nil {
			return
		}
		frame = append(frame, make([]byte, binary.BigEndian.Uint32(frame))...)
		if _, err := io.ReadFull(src, frame[4:]); err != nil {
			return
		}
		see(len(frame))
		if _, err := dst.Write(frame); err != nil {
			return
		}
	}
}

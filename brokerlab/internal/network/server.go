package network

import (
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/pause"
)

// acceptRetry is the wait after a failed accept, such as for lack of descriptors.
const acceptRetry = 50 * time.Millisecond

// Config sizes a pipeline and connects it to its broker.
type Config struct {
	Processors      int           // num.network.threads
	Handlers        int           // num.io.threads
	QueueSize       int           // queued.max.requests
	MaxRequestBytes int           // socket.request.max.bytes
	MaxIdle         time.Duration // connections.max.idle.ms; not positive means never

	Broker Broker
	Brakes *Brakes
	Log    *slog.Logger
}

// Broker is what a pipeline serves. Only Serve may block.
type Broker interface {
	// Serves reports whether a connection may use this version of this API.
	Serves(key kmsg.Key, version int16, internal bool) bool
	// Received runs on a processor, before the call is queued.
	Received(*Call)
	// Serve runs on a handler.
	Serve(*Call)
	// Answered runs before any byte of the outcome is sent.
	Answered(*Call)
	// Completed runs once the outcome is sent or dropped.
	Completed(*Call, Stages)
}

// Brakes slow the stages of a pipeline down, or stop them all.
type Brakes struct {
	Hang      pause.Gate
	Processor pause.Delay // per request and per response
	Handler   pause.Delay // per request
	Send      pause.Delay // per response
}

// Listener is a source of connections.
type Listener struct {
	net.Listener
	// TLS, if set, is spoken on each connection.
	TLS *tls.Config
	// Internal marks the connections as coming from other brokers.
	Internal bool
}

// Server is a running pipeline.
type Server struct {
	cfg        Config
	listeners  []Listener
	processors []*processor
	pool       *pool
	started    time.Time
	done       chan struct{}
	acceptors  sync.WaitGroup
	running    sync.WaitGroup // processors and connections

	mu    sync.Mutex
	conns map[*conn]struct{}
}

// New returns a pipeline that has no listener yet. It must be closed.
func New(cfg Config) *Server {
	s := &Server{cfg: cfg, started: time.Now(), done: make(chan struct{}), conns: map[*conn]struct{}{}}
	s.pool = startPool(s)
	for range cfg.Processors {
		p := newProcessor(s)
		s.processors = append(s.processors, p)
		s.running.Go(p.run)
	}
	return s
}

// Accept serves the connections of l, and closes l when the server closes.
func (s *Server) Accept(l Listener) {
	s.listeners = append(s.listeners, l)
	s.acceptors.Go(func() {
		for next := 0; ; {
			socket, err := l.Accept()
			if err == nil {
				next = s.deal(newConn(s, l, socket), next)
			} else if errors.Is(err, net.ErrClosed) || !pause.Sleep(acceptRetry, s.done) {
				return
			}
		}
	})
}

// deal gives c to the first processor from next on that has room, or waits for
// the last one. It returns where the next deal starts.
func (s *Server) deal(c *conn, next int) int {
	s.mu.Lock()
	s.conns[c] = struct{}{}
	s.mu.Unlock()
	var p *processor
	for range s.processors {
		p, next = s.processors[next], (next+1)%len(s.processors)
		if len(p.inbox) < cap(p.inbox) {
			break
		}
	}
	select {
	case p.inbox <- c:
		p.bell.Ring()
	case <-s.done:
	}
	return next
}

// Close drops every connection and waits for the pipeline's goroutines.
func (s *Server) Close() {
	close(s.done)
	for _, l := range s.listeners {
		l.Close()
	}
	s.acceptors.Wait()
	s.mu.Lock()
	conns := s.conns
	s.conns = nil
	s.mu.Unlock()
	for c := range conns {
		c.close()
	}
	for _, p := range s.processors {
		p.bell.Ring()
	}
	s.running.Wait()
	s.pool.close()
}

// now is the pipeline's clock. It is never zero, which stands for "not yet".
func (s *Server) now() time.Duration { return time.Since(s.started) + 1 }

// pass waits out a hang, and reports false if the server has closed.
func (s *Server) pass() bool {
	select {
	case <-s.done:
		return false
	default:
		return s.cfg.Brakes.Hang.Pass(s.done)
	}
}

// Stats is a pipeline's load at one moment.
type Stats struct {
	Connections            int
	RequestQueue           int
	ResponseQueue          int // over all processors
	Handlers, BusyHandlers int
	// HandlerIdleTime is the mean time that a handler has waited since the start.
	HandlerIdleTime time.Duration
	// HandlerIdle is that time as a share of the whole, from 0 to 1.
	HandlerIdle float64
	// ProcessorIdle is the share of recent time that processors waited for events.
	ProcessorIdle float64
}

// Stats returns the current load.
func (s *Server) Stats() Stats {
	now := s.now()
	st := Stats{RequestQueue: len(s.pool.queue)}
	s.mu.Lock()
	st.Connections = len(s.conns)
	s.mu.Unlock()
	for _, p := range s.processors {
		p.mu.Lock()
		st.ResponseQueue += len(p.responses)
		p.mu.Unlock()
		st.ProcessorIdle += p.meter.read(now).recentIdle
	}
	st.ProcessorIdle /= float64(len(s.processors))
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	st.Handlers = len(s.pool.handlers)
	st.HandlerIdleTime, st.BusyHandlers = s.pool.load(now)
	st.HandlerIdle = max(0, float64(st.HandlerIdleTime)/float64(now))
	return st
}

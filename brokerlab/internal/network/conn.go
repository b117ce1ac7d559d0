package network

import (
	"bufio"
	"crypto/tls"
	"errors"
	"io"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/api"
)

// keptBuffer is the largest response buffer that a connection keeps for reuse.
const keptBuffer = 4 << 20

// conn is one connection and the goroutine that reads and writes for it.
type conn struct {
	server    *Server
	processor *processor
	socket    net.Conn
	tls       *tls.Config
	session   api.Session
	clientID  string       // of the last request; the next nearly always repeats it
	active    atomic.Int64 // when a frame last came or went

	mu       sync.Mutex
	answered chan struct{} // the call's outcome is ready; closed with the connection
	idle     *time.Timer
	closed   bool
}

func newConn(s *Server, l Listener, socket net.Conn) *conn {
	host, _, _ := net.SplitHostPort(socket.RemoteAddr().String())
	return &conn{
		server:   s,
		socket:   socket,
		tls:      l.TLS,
		session:  api.Session{Host: host, Principal: api.Anonymous, Internal: l.Internal},
		answered: make(chan struct{}, 1),
	}
}

func (c *conn) run(p *processor) {
	defer c.close()
	s := c.server
	c.processor = p
	c.active.Store(int64(s.now()))
	if s.cfg.MaxIdle > 0 && !c.session.Internal {
		c.watchIdle()
	}
	stream, err := c.handshake()
	if err != nil {
		c.refuse(err)
		return
	}
	in := bufio.NewReader(stream)
	limit := s.cfg.MaxRequestBytes
	if c.session.Internal {
		limit = math.MaxInt32
	}
	var out []byte
	for {
		frame, err := readRequest(in, limit, c.serves)
		if err != nil {
			c.refuse(err)
			return
		}
		c.active.Store(int64(s.now()))
		call := &Call{conn: c, frame: frame}
		call.Size, call.Session, call.Finisher = len(frame), &c.session, call
		p.push(&p.receives, call)
		if _, open := <-c.answered; !open {
			return
		}
		if out, err = c.send(stream, call, out[:0]); err != nil || call.Outcome.Close {
			return
		}
		if cap(out) > keptBuffer {
			out = nil
		}
	}
}

func (c *conn) serves(key kmsg.Key, version int16) bool {
	return c.server.cfg.Broker.Serves(key, version, c.session.Internal)
}

// handshake returns the stream that carries frames, after TLS if there is any.
func (c *conn) handshake() (io.ReadWriter, error) {
	if c.tls == nil {
		return c.socket, nil
	}
	stream := tls.Server(c.socket, c.tls)
	err := stream.Handshake()
	if plain := (tls.RecordHeaderError{}); errors.As(err, &plain) && plain.Conn != nil {
		// A JVM answers plaintext with a fatal alert, which is how clients tell that TLS is needed.
		_, _ = io.WriteString(c.socket, "\x15\x03\x03\x00\x02\x02\x50")
	}
	if err != nil {
		return nil, err
	}
	if chains := stream.ConnectionState().VerifiedChains; len(chains) > 0 {
		c.session.Principal = "User:" + chains[0][0].Subject.String()
	}
	return stream, nil
}

func (c *conn) send(w io.Writer, call *Call, buf []byte) (_ []byte, err error) {
	s, sent := c.server, call.dequeued
	if resp := call.Outcome.Response; resp != nil {
		s.cfg.Brakes.Send.Pass(s.done)
		if buf, err = appendResponse(buf, call.correlationID, resp); err == nil {
			_, err = w.Write(buf)
		}
		sent = s.now()
	}
	c.active.Store(int64(sent))
	call.complete(sent)
	return buf, err
}

// deliver wakes the goroutine to send the outcome, unless the connection has closed.
func (c *conn) deliver() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closed {
		c.answered <- struct{}{} // muting leaves room
	}
	return !c.closed
}

// watchIdle closes the connection if it has been idle too long, and otherwise
// runs again when that could next be true.
func (c *conn) watchIdle() {
	left := c.server.cfg.MaxIdle - (c.server.now() - time.Duration(c.active.Load()))
	if left <= 0 {
		c.close()
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closed {
		c.idle = time.AfterFunc(left, c.watchIdle)
	}
}

// refuse closes the connection because of what the client sent.
func (c *conn) refuse(err error) {
	if !errors.Is(err, io.EOF) && !errors.Is(err, net.ErrClosed) {
		c.server.cfg.Log.Info("closing a connection", "client", c.session.Host, "reason", err)
	}
	c.close()
}

func (c *conn) close() {
	c.mu.Lock()
	if c.closed {
		c.mu.Unlock()
		return
	}
	c.closed = true
	close(c.answered)
	if c.idle != nil {
		c.idle.Stop()
	}
	c.mu.Unlock()
	c.socket.Close()
	c.session.Closed()
	c.server.mu.Lock()
	delete(c.server.conns, c)
	c.server.mu.Unlock()
}

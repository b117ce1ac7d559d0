package memnet

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
)

// window is how many unread bytes one direction holds before Write blocks.
const window = 1 << 20

// stream is one direction of a connection.
type stream struct {
	mu      sync.Mutex
	changed sync.Cond
	buf     bytes.Buffer
	reader  end
	writer  end
}

// end is the reading or the writing end of a stream.
type end struct {
	closed   bool
	deadline time.Time
}

func (e *end) err() error {
	switch {
	case e.closed:
		return net.ErrClosed
	case !e.deadline.IsZero() && time.Until(e.deadline) <= 0:
		return os.ErrDeadlineExceeded
	}
	return nil
}

// update runs change under the lock and wakes both ends.
func (s *stream) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	s.changed.Broadcast()
}

// wait blocks until the stream changes or the deadline of e passes.
func (s *stream) wait(e *end) {
	if !e.deadline.IsZero() {
		defer time.AfterFunc(time.Until(e.deadline), func() { s.update(func() {}) }).Stop()
	}
	s.changed.Wait()
}

func (s *stream) read(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		if err := s.reader.err(); err != nil {
			return 0, err
		}
		if s.buf.Len() > 0 || len(p) == 0 {
			s.changed.Broadcast()
			return s.buf.Read(p)
		}
		if s.writer.closed {
			return 0, io.EOF
		}
		s.wait(&s.reader)
	}
}

func (s *stream) write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for written := 0; ; s.wait(&s.writer) {
		if err := s.writer.err(); err != nil {
			return written, err
		}
		if s.reader.closed {
			return written, syscall.EPIPE
		}
		if n := min(len(p)-written, window-s.buf.Len()); n > 0 {
			s.buf.Write(p[written : written+n])
			written += n
			s.changed.Broadcast()
		}
		if written == len(p) {
			return written, nil
		}
	}
}

type conn struct {
	in, out       *stream
	local, remote net.Addr
}

func pair(a, b net.Addr) (net.Conn, net.Conn) {
	up, down := new(stream), new(stream)
	up.changed.L, down.changed.L = &up.mu, &down.mu
	return &conn{down, up, a, b}, &conn{up, down, b, a}
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.in.read(p)
	return n, c.wrap("read", err)
}

func (c *conn) Write(p []byte) (int, error) {
	n, err := c.out.write(p)
	return n, c.wrap("write", err)
}

func (c *conn) wrap(op string, err error) error {
	if err == nil || errors.Is(err, io.EOF) {
		return err
	}
	return &net.OpError{Op: op, Net: "tcp", Addr: c.remote, Err: err}
}

func (c *conn) Close() error {
	c.in.update(func() { c.in.reader.closed = true })
	c.out.update(func() { c.out.writer.closed = true })
	return nil
}

func (c *conn) LocalAddr() net.Addr  { return c.local }
func (c *conn) RemoteAddr() net.Addr { return c.remote }

func (c *conn) SetDeadline(t time.Time) error {
	_ = c.SetReadDeadline(t)
	return c.SetWriteDeadline(t)
}

func (c *conn) SetReadDeadline(t time.Time) error {
	c.in.update(func() { c.in.reader.deadline = t })
	return nil
}

func (c *conn) SetWriteDeadline(t time.Time) error {
	c.out.update(func() { c.out.writer.deadline = t })
	return nil
}

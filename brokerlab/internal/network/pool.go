package network

import (
	"sync"
	"sync/atomic"
	"time"
)

// pool is the handler threads and the two queues that feed them.
type pool struct {
	server  *Server
	queue   chan *Call // a nil call only wakes a handler
	running sync.WaitGroup

	waiting       atomic.Bool // continuations is not empty
	mu            sync.Mutex
	continuations []continuation
	closed        bool
	handlers      []*handler
	resized       time.Duration // when the pool last changed its size
	idleBefore    time.Duration // the mean handler's idle time until then
}

type handler struct {
	meter      meter
	retired    chan struct{}
	busyBefore time.Duration // at the last resize
}

type continuation struct {
	call *Call
	run  func()
}

func startPool(s *Server) *pool {
	p := &pool{server: s, queue: make(chan *Call, s.cfg.QueueSize)}
	p.resize(s.cfg.Handlers)
	return p
}

// SetHandlers changes the size of the handler pool, as a dynamic num.io.threads does.
func (s *Server) SetHandlers(n int) { s.pool.resize(n) }

func (p *pool) resize(n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || n == len(p.handlers) {
		return
	}
	now := p.server.now()
	p.idleBefore, _ = p.load(now)
	p.resized = now
	for len(p.handlers) > n {
		close(p.handlers[0].retired)
		p.handlers = p.handlers[1:]
	}
	for _, h := range p.handlers {
		h.busyBefore = h.meter.read(now).busy
	}
	for len(p.handlers) < n {
		h := &handler{retired: make(chan struct{})}
		p.handlers = append(p.handlers, h)
		p.running.Go(func() { p.handle(h) })
	}
}

// load returns the mean handler's idle time since the start, and how many are busy.
func (p *pool) load(now time.Duration) (idle time.Duration, busy int) {
	if len(p.handlers) == 0 {
		return now, 0
	}
	var worked time.Duration
	for _, h := range p.handlers {
		r := h.meter.read(now)
		if worked += r.busy - h.busyBefore; r.working {
			busy++
		}
	}
	return p.idleBefore + now - p.resized - worked/time.Duration(len(p.handlers)), busy
}

func (p *pool) handle(h *handler) {
	s, m := p.server, &h.meter
	for {
		var c *Call
		select {
		case c = <-p.queue:
		case <-h.retired:
			return
		}
		if c != nil && s.pass() {
			c.taken = s.now()
			m.begin(c.taken)
			if s.cfg.Brakes.Handler.Pass(s.done) {
				s.cfg.Broker.Serve(c)
			}
			now := s.now()
			c.returned.CompareAndSwap(0, int64(now))
			m.end(now)
		}
		for next, ok := p.pop(); ok && s.pass(); next, ok = p.pop() {
			start := s.now()
			m.begin(start)
			next.call.resumed.Store(int64(start))
			next.run()
			now := s.now()
			next.call.creditContinuation(now)
			m.end(now)
		}
	}
}

func (p *pool) push(next continuation) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return
	}
	p.continuations = append(p.continuations, next)
	p.waiting.Store(true)
	select {
	case p.queue <- nil:
	default: // a full queue keeps the handlers awake
	}
}

func (p *pool) pop() (continuation, bool) {
	if !p.waiting.Load() {
		return continuation{}, false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.continuations) == 0 {
		return continuation{}, false
	}
	next := p.continuations[0]
	p.continuations = p.continuations[1:]
	p.waiting.Store(len(p.continuations) > 0)
	return next, true
}

func (p *pool) close() {
	p.mu.Lock()
	p.closed = true
	for _, h := range p.handlers {
		close(h.retired)
	}
	p.mu.Unlock()
	p.running.Wait()
}

// creditContinuation books the running continuation, if any, as local time.
func (c *Call) creditContinuation(now time.Duration) {
	if start := c.resumed.Swap(0); start != 0 {
		c.continued.Add(max(0, int64(now)-start))
	}
}

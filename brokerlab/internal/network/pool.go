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
	meters  []meter
	running sync.WaitGroup

	waiting       atomic.Bool // continuations is not empty
	mu            sync.Mutex
	continuations []continuation
	closed        bool
}

type continuation struct {
	call *Call
	run  func()
}

func startPool(s *Server) *pool {
	p := &pool{server: s, queue: make(chan *Call, s.cfg.QueueSize), meters: make([]meter, s.cfg.Handlers)}
	for i := range p.meters {
		p.running.Go(func() { p.handle(&p.meters[i]) })
	}
	return p
}

func (p *pool) handle(m *meter) {
	s := p.server
	for c := range p.queue {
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

// close must follow the end of the processors, which send on the queue.
func (p *pool) close() {
	p.mu.Lock()
	p.closed = true
	close(p.queue)
	p.mu.Unlock()
	p.running.Wait()
}

// creditContinuation books the running continuation, if any, as local time.
func (c *Call) creditContinuation(now time.Duration) {
	if start := c.resumed.Swap(0); start != 0 {
		c.continued.Add(max(0, int64(now)-start))
	}
}

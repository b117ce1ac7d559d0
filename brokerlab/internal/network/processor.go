package network

import (
	"sync"

	"github.com/kroute/kroute/brokerlab/internal/pause"
)

// inboxSize is how many new connections may wait for one processor.
const inboxSize = 20

// processor is one network thread.
type processor struct {
	server *Server
	inbox  chan *conn
	bell   pause.Bell
	meter  meter

	// Muting bounds both lists by the number of connections.
	mu        sync.Mutex
	receives  []*Call
	responses []*Call
}

func newProcessor(s *Server) *processor {
	return &processor{server: s, inbox: make(chan *conn, inboxSize), bell: pause.NewBell()}
}

func (p *processor) push(list *[]*Call, c *Call) {
	p.mu.Lock()
	*list = append(*list, c)
	p.mu.Unlock()
	p.bell.Ring()
}

func (p *processor) run() {
	s := p.server
	var spare []*Call
	drain := func(list *[]*Call, step func(*Call)) {
		p.mu.Lock()
		calls := *list
		*list = spare[:0]
		p.mu.Unlock()
		for _, c := range calls {
			if s.cfg.Brakes.Processor.Pass(s.done) && s.pass() {
				step(c)
			}
		}
		clear(calls)
		spare = calls
	}
	for s.pass() {
		p.meter.begin(s.now())
		for len(p.inbox) > 0 {
			c := <-p.inbox
			s.running.Go(func() { c.run(p) })
		}
		drain(&p.responses, p.respond)
		drain(&p.receives, p.receive)
		p.meter.end(s.now())
		<-p.bell
	}
}

// receive decodes a frame and queues it, waiting while the queue is full.
func (p *processor) receive(c *Call) {
	s := p.server
	c.received = s.now()
	if err := c.decode(); err != nil {
		c.conn.refuse(err)
		return
	}
	s.cfg.Broker.Received(c)
	select {
	case s.pool.queue <- c:
	default:
		select {
		case s.pool.queue <- c:
		case <-s.done:
		}
	}
}

// respond hands an outcome to its connection's goroutine.
func (p *processor) respond(c *Call) {
	c.dequeued = p.server.now()
	if !c.conn.deliver() {
		c.complete(c.dequeued)
	}
}

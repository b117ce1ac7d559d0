package resolver

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/kroute/kroute/routing"
)

// lane is a class of traffic with connections of its own. A broker serves a
// connection's requests one at a time, so a slow one delays all behind it.
type lane uint8

const (
	lookupLane lane = iota // reads for any broker, pipelined on one connection
	readLane               // other quick reads, pipelined on one connection
	soloLane               // writes and slow reads, a connection each
	noAckLane              // produces that get no reply, a connection each
)

// maxSolo bounds the unshared connections in use to one address.
const maxSolo = 64

func (l lane) shared() bool { return l <= readLane }

func laneOf(req kmsg.Request) lane {
	key := kmsg.Key(req.Key())
	switch key {
	case kmsg.Fetch, kmsg.DescribeLogDirs, kmsg.ListPartitionReassignments, kmsg.DescribeQuorum:
		return soloLane
	}
	if produce, ok := req.(*kmsg.ProduceRequest); ok && produce.Acks == 0 {
		return noAckLane
	}
	if route := routing.Of(key); route.Mutates || !route.ResendSafe {
		return soloLane
	}
	return readLane
}

// sharedMechanism hides a mechanism's Close, which kgo would call whenever one
// of the many connections ends.
type sharedMechanism struct{ sasl.Mechanism }

// pool owns the connections.
type pool struct {
	cfg      *Config
	tasks    *tasks
	versions *kversion.Versions

	mu        sync.Mutex
	endpoints map[string]*endpoint
	live      map[*conn]struct{}
}

// endpoint is what is kept for one address.
type endpoint struct {
	conns   []*conn
	solo    chan struct{} // a token for each unshared connection in use
	lastErr error
}

func newPool(cfg *Config, t *tasks) *pool {
	// Opening with a newer ApiVersions would cost most brokers a second round trip.
	versions := kversion.Tip()
	versions.SetMaxKeyVersion(kmsg.ApiVersions.Int16(), 4)
	return &pool{cfg: cfg, tasks: t, versions: versions, endpoints: map[string]*endpoint{}, live: map[*conn]struct{}{}}
}

func (p *pool) endpoint(addr string) *endpoint {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.endpoints[addr] == nil {
		p.endpoints[addr] = &endpoint{solo: make(chan struct{}, maxSolo)}
	}
	return p.endpoints[addr]
}

// acquire returns a connection for m, which the caller must release.
func (p *pool) acquire(ctx context.Context, addr string, m message) (c *conn, err error) {
	e := p.endpoint(addr)
	if !m.lane.shared() {
		select {
		case e.solo <- struct{}{}:
		case <-ctx.Done():
			return nil, p.cfg.connectError(addr, StepRequest, ctx.Err())
		}
		defer func() {
			if err != nil {
				<-e.solo
			}
		}()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.tasks.ctx.Err() != nil {
		return nil, ErrClosed
	}
	if i := slices.IndexFunc(e.conns, func(c *conn) bool { return c.lane == m.lane && (c.lane.shared() || c.users == 0) }); i >= 0 {
		c = e.conns[i]
	} else {
		if c, err = newConn(p.cfg, addr, m.lane, p.versions); err != nil {
			return nil, err
		}
		c.home, e.conns, p.live[c] = e, append(e.conns, c), struct{}{}
	}
	c.users++
	return c, nil
}

// release gives a connection back. One that failed, or that still owes a reply
// to a caller who left, takes no more requests.
func (p *pool) release(c *conn, err error) {
	if !c.lane.shared() {
		<-c.home.solo
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	c.users--
	failure, failed := errors.AsType[*ConnectError](err)
	if !failed {
		c.home.lastErr = nil
	} else if !failure.silent() || c.home.lastErr == nil {
		c.home.lastErr = failure
	}
	if failed || c.retired {
		p.retireConn(c)
	}
}

// retireConn closes a connection as soon as nobody uses it. The lock is held.
func (p *pool) retireConn(c *conn) {
	c.retired = true
	c.home.conns = slices.DeleteFunc(c.home.conns, func(other *conn) bool { return other == c })
	if _, live := p.live[c]; live && c.users == 0 {
		delete(p.live, c)
		p.tasks.start(c.client.Close)
	}
}

// open readies an address's connection for reads. Failures show when it is used.
func (p *pool) open(ctx context.Context, addr string) {
	m := message{req: kmsg.NewPtrApiVersionsRequest(), versions: anyVersion(), lane: readLane, admit: func() bool { return false }}
	if c, err := p.acquire(ctx, addr, m); err == nil {
		_, _, err = c.roundTrip(ctx, m)
		p.release(c, err)
	}
}

func (p *pool) retire(addrs ...string) {
	if len(addrs) > 0 {
		p.retireIf(func(c *conn) bool { return slices.Contains(addrs, c.addr) })
	}
}

func (p *pool) retireAll() { p.retireIf(func(*conn) bool { return true }) }

func (p *pool) retireIf(match func(*conn) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for c := range p.live {
		if match(c) {
			p.retireConn(c)
		}
	}
}

// silence says how each address stands, for a caller whose deadline passed
// while a shared look-up was still trying them.
func (p *pool) silence(addrs []string, deadline error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	var each addressErrors
	for _, addr := range addrs {
		e := p.endpoints[addr]
		if e == nil {
			continue
		}
		if e.lastErr != nil {
			each = append(each, e.lastErr)
		} else if i := slices.IndexFunc(e.conns, func(c *conn) bool { return c.lane == lookupLane && c.users > 0 }); i >= 0 {
			each = append(each, p.cfg.connectError(addr, *e.conns[i].step.Load(), deadline))
		}
	}
	if len(each) == 0 {
		return deadline
	}
	return each
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for c := range p.live {
		p.tasks.start(c.client.Close)
	}
	clear(p.live)
}

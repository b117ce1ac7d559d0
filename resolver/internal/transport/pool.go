package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"github.com/twmb/franz-go/pkg/sasl"
)

const (
	// maxSolo bounds the writes and slow reads under way at one address.
	maxSolo = 64
	// idleTimeout is shorter than the idle limits of brokers and load balancers.
	idleTimeout = 3 * time.Minute
	// handshakeTimeout ends a handshake that nobody waits for. It may hold up others, as
	// when they wait for the token that it is fetching.
	handshakeTimeout = 5 * time.Second
	// maxAge leaves a connection time to finish its work before kgo would use it.
	maxAge = kgoRefresh - kgoTimeout
)

// Config says how to open a connection.
type Config struct {
	// Dial opens a plain connection.
	Dial func(ctx context.Context, network, addr string) (net.Conn, error)
	// Reachable gives the address to dial for an advertised one.
	Reachable func(advertised string) string
	TLS       *tls.Config
	// AcceptCommonName checks the host name against the common name of a
	// certificate that lists no DNS names.
	AcceptCommonName bool
	SASL             sasl.Mechanism
	ClientID         string
	// Hooks hear of what happens on the connections, for which BrokerAt names the broker.
	Hooks    []kgo.Hook
	BrokerAt func(addr string) (id int32, known bool)
	// Controllers is set if the addresses are those of controllers, and not of brokers.
	Controllers bool
	// Pinned is set if the caller has named the cluster. Its id is then checked before
	// every write, and not only once on each connection.
	Pinned bool
}

// Pool owns the connections. It is safe for concurrent use.
type Pool struct {
	cfg Config
	// handshake caps the versions that kgo uses to open a connection.
	handshake *kversion.Versions
	closing   sync.WaitGroup
	// configsDenied is set once the user has been denied a broker's configs.
	configsDenied atomic.Bool

	mu        sync.Mutex
	closed    bool
	lastID    uint64
	endpoints map[string]*endpoint
	// open also has the retired connections that are still in use.
	open map[*conn]struct{}
}

// endpoint is what is kept for one address.
type endpoint struct {
	conns []*conn
	// solo holds a token for each exchange that has a connection to itself.
	solo        chan struct{}
	lastFailure *Failure
	// handshaken is set once any connection has got through its handshake.
	handshaken atomic.Bool
	// answered is set by the first reply that needed a login.
	answered atomic.Bool
	// peer is that of the latest dial.
	peer string
}

// NewPool returns an empty pool.
func NewPool(cfg Config) *Pool {
	// Opening with a newer ApiVersions would cost most brokers a second round trip.
	handshake := kversion.Tip()
	handshake.SetMaxKeyVersion(kmsg.ApiVersions.Int16(), 4)
	return &Pool{cfg: cfg, handshake: handshake, endpoints: map[string]*endpoint{}, open: map[*conn]struct{}{}}
}

func (p *Pool) endpoint(addr string) *endpoint {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.endpoints[addr] == nil {
		p.endpoints[addr] = &endpoint{solo: make(chan struct{}, maxSolo)}
	}
	return p.endpoints[addr]
}

// acquire returns a connection, which the caller must release. It may not have
// been dialled yet.
func (p *Pool) acquire(addr string, m *Message) (*conn, error) {
	e, l := p.endpoint(addr), m.lane()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, ErrClosed
	}
	// A handshake that has gone quiet since its callers left may never end.
	if stuck := e.first(func(c *conn) bool { return c.users == 0 && !c.ready() && !c.lively() }); stuck != nil {
		p.retire(stuck)
	}
	c := e.connFor(m)
	if c == nil {
		var err error
		if c, err = p.add(e, addr, l); err != nil {
			return nil, err
		}
	}
	if c.lane != l && c.users > 0 && e.own(l) == nil {
		p.openAhead(e, addr, l) // The two lanes have begun to get in each other's way.
	}
	if m.OpenSpare && len(e.conns) == 1 {
		p.openAhead(e, addr, lookupLane)
	}
	c.users++
	return c, nil
}

// add gives an endpoint a connection that has not been dialled. The lock is held.
func (p *Pool) add(e *endpoint, addr string, l lane) (*conn, error) {
	c, err := p.newConn(e, addr)
	if err != nil {
		return nil, err
	}
	p.lastID++
	c.id, c.lane = p.lastID, l
	e.conns = append(e.conns, c)
	p.open[c] = struct{}{}
	return c, nil
}

func (p *Pool) notePeer(c *conn) {
	peer := c.peer()
	p.mu.Lock()
	defer p.mu.Unlock()
	c.endpoint.peer = peer
}

// endHandshake takes note of how a handshake went, which no caller may be waiting for.
func (p *Pool) endHandshake(c *conn, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil || c.retired {
		p.retire(c)
	} else {
		p.restartIdleTimer(c)
	}
	if failure, failed := errors.AsType[*Failure](err); failed && !failure.silent() {
		c.endpoint.lastFailure = failure
	} else if err == nil && !c.endpoint.hasFailed() {
		c.endpoint.lastFailure = nil // The address was only slower than a caller's patience.
	}
}

// hasFailed reports whether the last trouble was more than silence.
func (e *endpoint) hasFailed() bool { return e.lastFailure != nil && !e.lastFailure.silent() }

// release gives a connection back. One that failed, that leads astray, or that may
// be long in answering a caller who left, takes no more requests. calledOff says
// that err is no such case.
func (p *Pool) release(c *conn, err error, calledOff bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c.users--
	failure, failed := errors.AsType[*Failure](err)
	if !failed {
		c.endpoint.lastFailure = nil
	} else if !failure.silent() || !c.endpoint.hasFailed() {
		c.endpoint.lastFailure = failure
	}
	useless := failed && !calledOff || errors.Is(err, errSocketClosed) || errors.Is(err, kerr.InconsistentClusterID)
	if useless || c.retired || p.closed || time.Since(c.created) > maxAge {
		p.retire(c)
	} else {
		p.restartIdleTimer(c)
	}
}

func (p *Pool) restartIdleTimer(c *conn) {
	timeout := idleTimeout
	if !c.ready() {
		timeout = handshakeTimeout
	}
	if c.idle == nil {
		c.idle = time.AfterFunc(timeout, func() { p.retireIfUnused(c) })
	} else {
		c.idle.Reset(timeout)
	}
}

func (p *Pool) retireIfUnused(c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c.users == 0 {
		p.retire(c)
	}
}

// retire closes a connection as soon as nobody uses it. The lock is held.
func (p *Pool) retire(c *conn) {
	c.retired = true
	if c.idle != nil {
		c.idle.Stop()
	}
	c.endpoint.conns = slices.DeleteFunc(c.endpoint.conns, func(other *conn) bool { return other == c })
	if _, open := p.open[c]; open && c.users == 0 {
		delete(p.open, c)
		p.closing.Go(c.close)
	}
}

func (p *Pool) retireIf(match func(*conn) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for c := range p.open {
		if match(c) {
			p.retire(c)
		}
	}
}

// Retire closes the connections to some addresses, as soon as nobody uses them.
func (p *Pool) Retire(addrs ...string) {
	if len(addrs) > 0 {
		p.retireIf(func(c *conn) bool { return slices.Contains(addrs, c.addr) })
	}
}

// RetireQuiet is [Pool.Retire] for the connections on which nothing has arrived
// since a time. A network that has dropped one connection has mostly dropped all.
func (p *Pool) RetireQuiet(since time.Time) {
	p.retireIf(func(c *conn) bool { return !c.lastHeard().After(since) })
}

// RetireAll is [Pool.Retire] for every address.
func (p *Pool) RetireAll() { p.retireIf(func(*conn) bool { return true }) }

// Trouble says why look-ups get no answer from an address: its last failure, or
// the step at which one is waiting, with the given error. It is nil if neither
// is the case.
func (p *Pool) Trouble(addr string, waiting error) *Failure {
	p.mu.Lock()
	defer p.mu.Unlock()
	e := p.endpoints[addr]
	if e == nil {
		return nil
	}
	if e.hasFailed() {
		return e.lastFailure
	}
	if c := e.first(func(c *conn) bool { return c.lane != soloLane && c.users > 0 }); c != nil {
		return &Failure{Step: c.currentStep(), Err: waiting}
	}
	if e.lastFailure != nil { // The look-up may have been called off a moment ago, for want of callers.
		return &Failure{Step: e.lastFailure.Step, Err: waiting}
	}
	return nil
}

// Close fails the exchanges in flight, and returns once every connection is closed.
func (p *Pool) Close() {
	p.mu.Lock()
	p.closed = true
	for c := range p.open {
		p.retire(c)
	}
	for c := range p.open { // These are in use.
		p.closing.Go(c.close)
	}
	clear(p.open)
	p.mu.Unlock()
	p.closing.Wait()
}

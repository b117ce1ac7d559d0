package transport

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/kroute/kroute/resolver/internal/apis"
	"github.com/kroute/kroute/resolver/internal/commonname"
)

const (
	// maxRequestBytes is the largest request that kgo writes, and that Kafka reads by default.
	maxRequestBytes = 100 << 20
	// maxReplyBytes is the largest reply that is read.
	maxReplyBytes = 256 << 20
	// kgoTimeout puts kgo's own timers out of the way of the call's deadline.
	kgoTimeout = 15 * time.Minute
	// kgoRefresh is how often kgo fetches metadata for itself. That cannot be turned
	// off, so a connection is retired before it comes due.
	kgoRefresh = time.Hour
)

// conn is one socket to one address. Its kgo.Client has that address as its only
// seed, and never routes or retries.
type conn struct {
	pool *Pool
	// id numbers the pool's connections from 1.
	id       uint64
	cfg      *Config
	addr     string
	endpoint *endpoint
	client   *kgo.Client

	socket atomic.Pointer[socket]
	step   atomic.Pointer[Step]
	// offered is set when the handshake is over, and never changes afterwards.
	offered atomic.Pointer[offeredAPIs]
	// received counts the bytes read, and heardAt is when the server last sent
	// any or the dial last got further, in Unix nanoseconds.
	received, heardAt atomic.Int64
	// cluster is the id in the latest reply that named one.
	cluster atomic.Pointer[string]
	// mayStall is set once the server has throttled the connection, or has been sent
	// a request that it gives no sign of having finished.
	mayStall atomic.Bool
	// wrote is set once the connection has been ready for a write in its present lane.
	wrote atomic.Bool

	mu        sync.Mutex
	handshake *handshake
	checks    map[question]*check
	closed    bool
	// dialed has every socket. kgo's Close leaves the one of a handshake to be closed later.
	dialed []net.Conn
	// background has the requests that the connection sends on its own account.
	background sync.WaitGroup

	// The pool's lock guards these.
	lane    lane
	users   int
	retired bool
	created time.Time
	idle    *time.Timer
}

// sharedMechanism hides a mechanism's Close, which kgo would call whenever one
// of the many connections ends.
type sharedMechanism struct{ sasl.Mechanism }

func (p *Pool) newConn(e *endpoint, addr string) (*conn, error) {
	cfg := &p.cfg
	c := &conn{created: time.Now(), pool: p, endpoint: e, cfg: cfg, addr: addr, checks: map[question]*check{}}
	c.reach(StepTCP)
	opts := []kgo.Opt{
		kgo.SeedBrokers(addr),
		kgo.Dialer(c.dial),
		kgo.ClientID(cfg.ClientID),
		kgo.MaxVersions(p.handshake),
		kgo.RequestRetries(0),
		kgo.DisableClientMetrics(),
		kgo.RequestTimeoutOverhead(kgoTimeout),
		kgo.ConnIdleTimeout(kgoTimeout),
		kgo.BrokerMaxReadBytes(maxReplyBytes),
		kgo.MetadataMaxAge(kgoRefresh),
	}
	if cfg.SASL != nil {
		opts = append(opts, kgo.SASL(sharedMechanism{cfg.SASL}))
	}
	if len(cfg.Hooks) > 0 {
		opts = append(opts, kgo.WithHooks(hookRelay{c}))
	}
	var err error
	c.client, err = kgo.NewClient(opts...)
	if err != nil {
		return nil, c.failure(StepDNS, err)
	}
	return c, nil
}

func (c *conn) close() {
	c.client.Close()
	c.mu.Lock()
	c.closed = true
	if c.handshake != nil {
		c.handshake.cancel()
	}
	c.mu.Unlock()
	for _, plain := range c.dialed { // No more are added.
		plain.Close()
	}
	c.background.Wait()
}

// inBackground runs a request of the connection's own. c.mu is held.
func (c *conn) inBackground(request func()) {
	if c.closed {
		go request() // It fails at once.
	} else {
		c.background.Go(request)
	}
}

// hear notes a sign of life from the server.
func (c *conn) hear(bytes int) {
	c.received.Add(int64(bytes))
	c.heardAt.Store(time.Now().UnixNano())
}

func (c *conn) lastHeard() time.Time { return time.Unix(0, c.heardAt.Load()) }

func (c *conn) reach(step Step)   { c.step.Store(&step) }
func (c *conn) currentStep() Step { return *c.step.Load() }

// peer is the IP address and port at which the socket ends. It is "" if that is not the
// port that was dialled, as the peer is then a proxy that may serve every broker.
func (c *conn) peer() string {
	remote, isTCP := c.socket.Load().plain.RemoteAddr().(*net.TCPAddr)
	if !isTCP || !strings.HasSuffix(c.cfg.Reachable(c.addr), ":"+strconv.Itoa(remote.Port)) {
		return ""
	}
	return remote.String()
}

// ready reports whether the handshake is over.
func (c *conn) ready() bool { return c.offered.Load() != nil }

// dial is kgo's dialer. kgo may repeat a handshake that fails, but a second
// socket in place of one that has been used could lead anywhere.
func (c *conn) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	if c.ready() {
		return nil, errSocketClosed
	}
	c.reach(StepTCP)
	plain, err := c.dialPlain(ctx)
	if isTLSFailure(err) { // A dialer of the caller's may do TLS itself.
		return nil, dialError{StepTLS, err}
	}
	if err != nil {
		return nil, dialError{StepTCP, err}
	}
	c.hear(0)
	s := &socket{Conn: plain, plain: plain, owner: c}
	if c.cfg.TLS != nil {
		c.reach(StepTLS)
		settings := c.cfg.TLS.Clone()
		settings.ServerName = c.cfg.serverName(c.addr)
		if c.cfg.AcceptCommonName {
			commonname.Accept(settings)
		}
		secure := tls.Client(plain, settings)
		if err := secure.HandshakeContext(ctx); err != nil {
			plain.Close()
			return nil, dialError{StepTLS, err}
		}
		s.Conn = secure
	}
	c.hear(0)
	c.reach(StepVersions)
	c.socket.Store(s)
	c.pool.notePeer(c)
	return s, nil
}

// dialPlain opens a socket that ends at the latest with the connection.
func (c *conn) dialPlain(ctx context.Context) (net.Conn, error) {
	dialed, err := c.cfg.Dial(ctx, "tcp", c.cfg.Reachable(c.addr))
	if err != nil {
		return nil, err
	}
	plain := &closedOnce{dialed, sync.OnceValue(dialed.Close)}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		plain.Close()
		return nil, ErrClosed
	}
	c.dialed = append(c.dialed, plain)
	return plain, nil
}

// serverName is the name that TLS asks an address for, or "" without TLS.
func (cfg *Config) serverName(addr string) string {
	if cfg.TLS == nil {
		return ""
	}
	if cfg.TLS.ServerName != "" {
		return cfg.TLS.ServerName
	}
	return hostOf(addr)
}

func hostOf(addr string) string {
	host, _, _ := net.SplitHostPort(addr) // A malformed address fails at the dial.
	return host
}

// dialError carries a dial's failure through kgo. It hides the cause, which kgo
// would otherwise rewrite.
type dialError struct {
	step  Step
	cause error
}

func (e dialError) Error() string { return e.cause.Error() }

// roundTrip sends a message and reads its reply.
func (c *conn) roundTrip(ctx context.Context, m Message) Outcome {
	g := &gate{Request: apis.ShallowCopy(m.Request), message: &m, conn: c}
	resp, err := c.client.SeedBrokers()[0].Request(ctx, g)
	out := Outcome{Sent: g.sent, BytesSent: g.bytesSent}
	if g.sent {
		out.Version = g.GetVersion()
	}
	if errors.Is(err, errSocketClosed) {
		// kgo dials again only if it has written no byte of the request.
		return Outcome{Err: errSocketClosed, Reordered: g.sent}
	} else if err != nil {
		out.Err = c.explain(ctx, g, err)
		return out
	}
	read := resp.(*reply)
	out.Response, out.BytesReceived = read.Response, read.bytes
	if throttle, _ := read.Throttle(); throttle > 0 || m.Spec.NoReply {
		c.mayStall.Store(true)
	}
	if m.Request.Key() != kmsg.ApiVersions.Int16() {
		c.endpoint.answered.Store(true)
	}
	if nodes := apis.Nodes(out.Response); nodes != nil && nodes.ClusterID != nil {
		c.cluster.Store(new(*nodes.ClusterID))
	}
	return out
}

// explain gives this package's error for one of kgo's.
func (c *conn) explain(ctx context.Context, g *gate, err error) error {
	step := c.currentStep()
	dial, inDial := errors.AsType[dialError](err)
	switch {
	case g.refusal != nil:
		return g.refusal
	case errors.Is(err, kgo.ErrClientClosed):
		return ErrClosed
	case ctx.Err() != nil:
		err = ctx.Err()
	case inDial:
		step, err = dial.step, dial.cause
	case c.ready() && kgo.IsRetryableBrokerErr(err):
		// kgo gives the cause only to the first of the requests that are lost with a socket.
		err = cmp.Or(c.socket.Load().firstError(), err)
	}
	if g.sent {
		step = StepRequest
	}
	failure := c.failure(step, err)
	c.refineHangUp(ctx, failure)
	return failure
}

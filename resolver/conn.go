package resolver

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/kroute/kroute/resolver/internal/commonname"
	"github.com/kroute/kroute/routing"
)

const (
	// maxReplyBytes is the largest reply that is read.
	maxReplyBytes = 256 << 20
	// kgoTimeout puts kgo's own timers out of the way of the call's deadline.
	kgoTimeout = 15 * time.Minute
	// idleTimeout is shorter than the idle limits of brokers and load balancers.
	idleTimeout = 3 * time.Minute
)

var (
	errWithheld      = errors.New("request withheld")
	errVersionTooLow = fmt.Errorf("%w by this broker", ErrUnsupported)
)

// conn is a connection to one address. It is a kgo.Client with that address as
// its only seed, used for sockets, SASL and version negotiation, never to route.
type conn struct {
	cfg    *Config
	addr   string
	client *kgo.Client

	step     atomic.Pointer[Step] // how far the latest dial has come
	answered atomic.Bool          // set by the first reply beyond the handshake
	checked  atomic.Bool          // set once the latest dial is known to lead to the right cluster
	noReply  atomic.Bool          // set while the request being written gets no reply

	// The pool's lock guards these.
	home    *endpoint
	lane    lane
	users   int
	retired bool
}

func newConn(cfg *Config, addr string, l lane, versions *kversion.Versions) (*conn, error) {
	c := &conn{cfg: cfg, addr: addr, lane: l}
	c.reach(StepTCP)
	opts := []kgo.Opt{
		kgo.SeedBrokers(addr), kgo.Dialer(c.dial), kgo.ClientID(cfg.ClientID), kgo.WithHooks(c),
		kgo.MaxVersions(versions), kgo.RequestRetries(0), kgo.DisableClientMetrics(),
		kgo.RequestTimeoutOverhead(kgoTimeout), kgo.ConnIdleTimeout(idleTimeout),
		kgo.BrokerMaxReadBytes(maxReplyBytes),
		kgo.MetadataMaxAge(time.Hour), // kgo's own refresh cannot be turned off, and this is its rarest
	}
	if cfg.SASL != nil {
		opts = append(opts, kgo.SASL(sharedMechanism{cfg.SASL}))
	}
	var err error
	if c.client, err = kgo.NewClient(opts...); err != nil {
		return nil, c.failure(StepDNS, err)
	}
	return c, nil
}

func (c *conn) reach(step Step) { c.step.Store(&step) }

func (c *conn) dial(ctx context.Context, network, _ string) (net.Conn, error) {
	c.reach(StepTCP)
	c.answered.Store(false)
	c.checked.Store(false)
	socket, err := c.cfg.Dial(ctx, network, c.cfg.Reachable(c.addr))
	if err != nil {
		return nil, dialError{StepTCP, err}
	}
	if c.cfg.TLS != nil {
		c.reach(StepTLS)
		settings := c.cfg.TLS.Clone()
		if settings.ServerName == "" {
			settings.ServerName, _, _ = net.SplitHostPort(c.addr) // kgo has parsed it
		}
		if c.cfg.AcceptCommonName {
			commonname.Accept(settings)
		}
		secure := tls.Client(socket, settings)
		if err := secure.HandshakeContext(ctx); err != nil {
			socket.Close()
			return nil, dialError{StepTLS, err}
		}
		socket = secure
	}
	c.reach(StepVersions)
	return &noAckSocket{Conn: socket, conn: c}, nil
}

// dialError carries a dial's failure through kgo. It hides the cause, which kgo
// would otherwise rewrite.
type dialError struct {
	step  Step
	cause error
}

func (e dialError) Error() string { return e.cause.Error() }

// OnBrokerWrite is a kgo hook, which follows the handshake's progress.
func (c *conn) OnBrokerWrite(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	if key == kmsg.SASLHandshake.Int16() {
		c.reach(StepSASL)
	}
}

// roundTrip sends a message and reads its reply. sent is set if the request may
// have left.
func (c *conn) roundTrip(ctx context.Context, m message) (resp kmsg.Response, sent bool, err error) {
	inner, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	gated := &gate{Request: shallowCopy(m.req), message: &m, conn: c, stop: stop}
	var req kmsg.Request = gated
	resp, err = c.client.SeedBrokers()[0].Request(inner, req)
	if err == nil {
		c.answered.CompareAndSwap(false, req.Key() != kmsg.ApiVersions.Int16())
		if custom, ok := resp.(decoded); ok {
			resp = custom.Response
		}
		return resp, true, nil
	}

	sent = gated.sent.Load()
	step := *c.step.Load()
	dial, inDial := errors.AsType[dialError](err)
	switch cause := context.Cause(inner); {
	case errors.Is(cause, errWithheld), errors.Is(cause, errVersionTooLow), errors.Is(cause, ErrClosed):
		return nil, sent, cause
	case errors.Is(err, kgo.ErrClientClosed):
		return nil, sent, ErrClosed
	case ctx.Err() != nil:
		err = ctx.Err()
	case inDial:
		step, err = dial.step, dial.cause
	case strings.HasPrefix(err.Error(), "broker is too old"), err.Error() == "request key is unknown":
		// kgo exports neither error.
		return nil, false, fmt.Errorf("%s is %w by this broker", routing.Name(kmsg.Key(req.Key())), ErrUnsupported)
	}
	if sent {
		step = StepRequest
	}
	return nil, sent, c.failure(step, err)
}

func (c *conn) failure(step Step, err error) *ConnectError {
	failure := c.cfg.connectError(c.addr, step, err)
	failure.explain(c.cfg, !c.answered.Load())
	return failure
}

func (c *Config) connectError(addr string, step Step, err error) *ConnectError {
	return &ConnectError{Addr: addr, Dialed: c.Reachable(addr), Advertised: !slices.Contains(c.Seeds, addr), Step: step, Err: err}
}

// gate wraps a request to see and steer what kgo does with it. kgo sets the
// version when the connection is ready, then checks the context, then encodes.
type gate struct {
	kmsg.Request
	message *message
	conn    *conn
	stop    context.CancelCauseFunc

	admitted bool
	sent     atomic.Bool
}

func (g *gate) MaxVersion() int16 { return min(g.Request.MaxVersion(), g.message.versions.max) }

func (g *gate) SetVersion(v int16) {
	g.Request.SetVersion(v)
	g.conn.reach(StepRequest)
	if least := g.message.versions.min; v < least {
		g.stop(fmt.Errorf("%s v%d is %w, which offers v%d", routing.Name(kmsg.Key(g.Key())), least, errVersionTooLow, v))
	} else if g.admitted = g.admitted || g.message.admit == nil || g.message.admit(); !g.admitted {
		g.stop(errWithheld)
	}
}

func (g *gate) AppendTo(dst []byte) []byte {
	g.sent.Store(true)
	g.conn.noReply.Store(laneOf(g.Request) == noAckLane)
	g.message.turn.pass() // kgo writes a connection's requests one after another
	return g.Request.AppendTo(dst)
}

// noAckSocket answers a produce with acks=0 itself. kgo waits for a reply to
// every request that it cannot recognise, and the gate hides the type.
type noAckSocket struct {
	net.Conn
	conn    *conn
	standIn []byte
}

func (s *noAckSocket) Write(frame []byte) (int, error) {
	if s.conn.noReply.Swap(false) {
		s.standIn = slices.Concat([]byte{0, 0, 0, 5}, frame[8:12], []byte{0})
	}
	return s.Conn.Write(frame)
}

func (s *noAckSocket) Read(p []byte) (int, error) {
	if s.conn.lane != noAckLane || len(s.standIn) == 0 {
		return s.Conn.Read(p)
	}
	n := copy(p, s.standIn)
	s.standIn = s.standIn[n:]
	return n, nil
}

func (g *gate) ResponseKind() kmsg.Response {
	if laneOf(g.Request) == noAckLane {
		return decoded{g.Request.ResponseKind(), func(kmsg.Response, []byte) error { return nil }}
	}
	if g.message.decode != nil {
		return decoded{g.Request.ResponseKind(), g.message.decode}
	}
	return g.Request.ResponseKind()
}

// decoded is a response that the caller's decoder reads.
type decoded struct {
	kmsg.Response
	decode decoder
}

func (d decoded) ReadFrom(body []byte) error { return d.decode(d.Response, body) }

// shallowCopy copies the struct behind a request or response.
func shallowCopy[M interface{ Key() int16 }](m M) M {
	original := reflect.ValueOf(m)
	if original.Kind() != reflect.Pointer {
		return m
	}
	copied := reflect.New(original.Type().Elem())
	copied.Elem().Set(original.Elem())
	return copied.Interface().(M)
}

package transport

import (
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver/internal/apis"
)

// gate wraps a request to see and steer what kgo does with it. kgo picks a socket
// by the request's key, opens it, sets the version, and then encodes. Once it has
// set the version, its Request returns only after the encoding.
type gate struct {
	kmsg.Request
	message *Message
	conn    *conn

	versioned bool
	// refusal is why the request was not let out.
	refusal   error
	sent      bool
	bytesSent int
}

// Key poses as ApiVersions until the version is set. kgo would open further
// sockets for produces, fetches and joins, which no check would have covered.
func (g *gate) Key() int16 {
	if !g.versioned {
		return kmsg.ApiVersions.Int16()
	}
	return g.Request.Key()
}

// MaxVersion lets kgo's own choice of version succeed, which is then ignored.
func (g *gate) MaxVersion() int16 { return math.MaxInt16 }

func (g *gate) SetVersion(int16) {
	g.versioned = true
	g.refusal = g.chooseVersion()
	g.conn.reach(StepRequest)
}

func (g *gate) chooseVersion() error {
	if !g.conn.ready() {
		offered, err := g.conn.socket.Load().takeOffered()
		if err != nil {
			return g.conn.failure(StepVersions, err)
		}
		g.conn.offered.Store(&offered)
		g.conn.endpoint.handshaken.Store(true)
	}
	if err := g.conn.checkListener(); err != nil {
		return err
	}
	key := kmsg.Key(g.Request.Key())
	offered, served := (*g.conn.offered.Load())[key]
	usable := g.message.Versions.Within(offered).Within(apis.Range{Max: g.Request.MaxVersion()})
	if !served || usable.Empty() {
		return &VersionError{Key: key, Needed: g.message.Versions, Served: served, Offered: offered}
	}
	g.Request.SetVersion(usable.Max)
	return nil
}

// AppendTo is the last moment at which a request can be held back. kgo takes a
// nil frame for one that cannot be encoded, writes nothing, and keeps the socket.
func (g *gate) AppendTo(header []byte) []byte {
	if g.refusal == nil && g.message.Admit != nil && !g.message.Admit() {
		g.refusal = ErrWithheld
	}
	if g.refusal != nil {
		return nil
	}
	frame := g.Request.AppendTo(header)
	if frame == nil || len(frame) > maxRequestBytes {
		g.refusal = ErrTooLarge
		return nil
	}
	g.sent, g.bytesSent = true, len(frame)
	if g.message.Spec.NoReply {
		g.conn.socket.Load().noReply = true
	}
	if g.message.OnLeave != nil {
		g.message.OnLeave() // kgo writes a connection's requests one after another.
	}
	return frame
}

func (g *gate) ResponseKind() kmsg.Response {
	return &reply{Response: g.Request.ResponseKind(), message: g.message}
}

// reply wraps a response, to read it as its message says.
type reply struct {
	kmsg.Response
	message *Message
	bytes   int
}

func (r *reply) ReadFrom(body []byte) error {
	if r.message.Spec.NoReply {
		return nil
	}
	r.bytes = replyBodyAt + len(body)
	if r.IsFlexible() && r.Key() != kmsg.ApiVersions.Int16() {
		r.bytes++ // The header ends in an empty list of tags.
	}
	if r.message.Decode != nil {
		return r.message.Decode(r.Response, body)
	}
	return r.Response.ReadFrom(body)
}

// Throttle lets kgo hold back the connection's next request, as the broker asks.
func (r *reply) Throttle() (millis int32, afterReply bool) {
	if throttled, ok := r.Response.(kmsg.ThrottleResponse); ok {
		return throttled.Throttle()
	}
	return 0, false
}

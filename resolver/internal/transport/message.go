package transport

import (
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver/internal/apis"
)

// Message is a request on its way to one address.
type Message struct {
	Request kmsg.Request
	// Spec is that of the call, of which Request may be a share.
	Spec     *apis.Spec
	Versions apis.Range
	// Lookup is set for a read that any broker can answer.
	Lookup bool
	// OpenSpare is set for a slow read that quick ones will later run beside. If the address
	// has no other connection, one is opened for them.
	OpenSpare bool
	// Expect is where the address should lead.
	Expect Identity

	// Progress, if set, shows the exchange to other goroutines.
	Progress *Progress
	// Admit, if set, is asked just before the request leaves whether it may.
	Admit func() bool
	// OnLeave, if set, is called once no later request can overtake this one on
	// its connection.
	OnLeave func()
	// Decode, if set, reads the reply in place of its ReadFrom.
	Decode func(resp kmsg.Response, body []byte) error
}

// NewMessage gives the message for a whole request.
func NewMessage(req kmsg.Request) Message {
	spec := apis.Of(req)
	return Message{Request: req, Spec: spec, Versions: spec.Versions(apis.AnyVersion())}
}

// Outcome is what came of sending a message.
type Outcome struct {
	Response kmsg.Response
	Err      error
	// Sent is set if the request may have reached the server.
	Sent bool
	// Reordered is set if the request left again after OnLeave was called.
	Reordered bool
	// Repeated is set if the server may have got the request twice.
	Repeated bool
	// Version is the one that the request left at. The byte counts are those of the
	// frames, with their headers and without TLS.
	Version                  int16
	BytesSent, BytesReceived int
	// Connection identifies the connection that brought the reply.
	Connection uint64
}

// Progress shows how an exchange is getting on. The zero value is ready for use.
type Progress struct{ conn atomic.Pointer[conn] }

// follow shows the progress of c from now on. p may be nil.
func (p *Progress) follow(c *conn) {
	if p != nil {
		p.conn.Store(c)
	}
}

// LastHeard is when bytes last arrived on the exchange's connection, or its dial
// last got further. It is long ago if neither has happened.
func (p *Progress) LastHeard() time.Time {
	if c := p.conn.Load(); c != nil {
		return c.lastHeard()
	}
	return time.Time{}
}

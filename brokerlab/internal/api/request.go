package api

import (
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Anonymous is the principal of a connection that has not authenticated.
const Anonymous = "User:ANONYMOUS"

// Session is the state of one connection. Only the holder of the connection's
// current request may touch it.
type Session struct {
	// Host is the client's IP address, without a port.
	Host string
	// Principal is [Anonymous], or the subject of the client's certificate,
	// until a SASL exchange replaces it.
	Principal string
	// ByToken says that the client logged in with a delegation token of the principal.
	ByToken bool
	// Internal marks a connection from another broker. It is authenticated
	// from the start and passes every ACL.
	Internal bool
	// Auth is the connection's SASL state, set by the security handlers.
	Auth Authentication

	mu      sync.Mutex
	closed  bool
	onClose func()
}

// OnClose sets the one function that runs when the connection closes. It runs at once if that has happened.
func (s *Session) OnClose(hook func()) {
	s.mu.Lock()
	closed := s.closed
	s.onClose = hook
	s.mu.Unlock()
	if closed {
		hook()
	}
}

// Closed is how the pipeline says, once, that the connection has closed. Any goroutine may call it.
func (s *Session) Closed() {
	s.mu.Lock()
	hook := s.onClose
	s.closed = true
	s.mu.Unlock()
	if hook != nil {
		hook()
	}
}

// Authentication is the SASL state of one connection.
type Authentication interface {
	// Admits reports whether the connection may now send this API.
	Admits(key kmsg.Key) bool
}

// Authorizer reports whether a session may perform op on a resource. The
// cluster resource is named [ClusterResource].
type Authorizer func(s *Session, op kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) bool

// ClusterResource is the name of the one resource of type cluster.
const ClusterResource = "kafka-cluster"

// Outcome is how a request ends.
type Outcome struct {
	// Response is sent to the client. It is nil when nothing is sent.
	Response kmsg.Response
	// Close closes the connection, after the response if there is one.
	Close bool
}

// Finisher takes the outcome of a request. Finish must not block.
type Finisher interface {
	Finish(Outcome)
}

// Request is one decoded request. It ends with the first call of Reply,
// ReplyAndClose, NoReply or Close. Those may come from any goroutine, never
// block, and do nothing once the request has ended.
type Request struct {
	Key      kmsg.Key
	Version  int16
	ClientID string
	Body     kmsg.Request
	Session  *Session
	// Size is the length of the frame, into which the byte fields of Body point.
	Size int
	// Finisher is set by the pipeline, or by a test that stands in for it.
	Finisher Finisher

	ended     atomic.Bool
	misrouted atomic.Pointer[Item]
}

// Reply sends resp at the request's version. The caller must not change resp
// afterwards.
func (r *Request) Reply(resp kmsg.Response) { r.end(Outcome{Response: resp}) }

// ReplyAndClose sends resp and then closes the connection.
func (r *Request) ReplyAndClose(resp kmsg.Response) { r.end(Outcome{Response: resp, Close: true}) }

// NoReply ends the request without sending anything, as acks=0 does.
func (r *Request) NoReply() { r.end(Outcome{}) }

// Close closes the connection without a reply.
func (r *Request) Close() { r.end(Outcome{Close: true}) }

// Misroute records that this broker does not own an item that the request
// names. Call it before the request ends.
func (r *Request) Misroute(item Item) { r.misrouted.CompareAndSwap(nil, &item) }

// Misrouted returns the first item given to Misroute, or nil.
func (r *Request) Misrouted() *Item { return r.misrouted.Load() }

func (r *Request) end(o Outcome) {
	if r.ended.CompareAndSwap(false, true) {
		r.Finisher.Finish(o)
	}
}

package brokerlab

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/codes"
	"github.com/kroute/kroute/brokerlab/internal/network"
)

// Fault makes brokers mistreat some requests of clients.
type Fault struct {
	// Keys are the APIs to strike. None means all but those that open a
	// connection: ApiVersions and SASL.
	Keys []kmsg.Key
	// Broker is the broker to strike. Zero means all.
	Broker int32
	// ClientID is the client to strike. Empty means all.
	ClientID string
	// Match, if set, is asked last. It runs on handler threads, several at a
	// time, and must neither block nor change the request.
	Match func(kmsg.Request) bool
	// Count is how many requests to strike. Zero means until removed.
	Count int

	// Delay holds the request back, without holding a handler. It comes before
	// Code and Drop.
	Delay time.Duration
	// Code answers the request, and each item in it, with this error code.
	Code int16
	// Drop closes the connection without an answer.
	Drop bool
	// AfterApply lets the broker carry the request out first, so that the
	// fault strikes only its reply.
	AfterApply bool
}

// Inject arms a fault until remove is called or its Count is used up. A request
// is struck by at most one fault, the oldest that matches.
func (l *Lab) Inject(f Fault) (remove func()) {
	f.Keys = slices.Clone(f.Keys)
	armed := &armedFault{Fault: f}
	l.faults.edit(func(all []*armedFault) []*armedFault { return append(all, armed) })
	return func() { l.faults.remove(armed) }
}

type armedFault struct {
	Fault
	struck atomic.Int64
}

// faults is a list that handlers read without a lock.
type faults struct {
	mu    sync.Mutex
	armed atomic.Pointer[[]*armedFault]
}

func (fs *faults) list() []*armedFault {
	if all := fs.armed.Load(); all != nil {
		return *all
	}
	return nil
}

func (fs *faults) edit(change func([]*armedFault) []*armedFault) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.armed.Store(new(change(slices.Clone(fs.list()))))
}

func (fs *faults) remove(f *armedFault) {
	fs.edit(func(all []*armedFault) []*armedFault {
		return slices.DeleteFunc(all, func(other *armedFault) bool { return other == f })
	})
}

// claim returns the fault that strikes r, or nil.
func (fs *faults) claim(broker int32, r *api.Request) *Fault {
	for _, f := range fs.list() {
		if !f.matches(broker, r) {
			continue
		}
		n := f.struck.Add(1)
		if n == int64(f.Count) {
			fs.remove(f)
		}
		if f.Count <= 0 || n <= int64(f.Count) {
			return &f.Fault
		}
	}
	return nil
}

func (f *Fault) matches(broker int32, r *api.Request) bool {
	opening := r.Key == kmsg.ApiVersions || r.Key == kmsg.SASLHandshake || r.Key == kmsg.SASLAuthenticate
	return (slices.Contains(f.Keys, r.Key) || len(f.Keys) == 0 && !opening) &&
		(f.Broker == 0 || f.Broker == broker) &&
		(f.ClientID == "" || f.ClientID == r.ClientID) &&
		(f.Match == nil || f.Match(r.Body))
}

// strike ends c as the fault says. serve runs the request's handler.
func (f *Fault) strike(c *network.Call, serve func()) {
	switch {
	case f.AfterApply:
		c.Divert = func(o api.Outcome) { f.afterDelay(func() { c.Respond(f.spoil(c, o)) }) }
		serve()
	case f.Drop || f.Code != 0:
		f.afterDelay(func() { c.Respond(f.spoil(c, api.Outcome{})) })
	default:
		f.afterDelay(func() { network.Continue(&c.Request, serve) })
	}
}

func (f *Fault) afterDelay(next func()) {
	if f.Delay > 0 {
		time.AfterFunc(f.Delay, next)
	} else {
		next()
	}
}

func (f *Fault) spoil(c *network.Call, o api.Outcome) api.Outcome {
	produce, ok := c.Body.(*kmsg.ProduceRequest)
	switch unanswered := ok && produce.Acks == 0; {
	case f.Drop, f.Code != 0 && unanswered:
		return api.Outcome{Close: true}
	case f.Code != 0:
		return api.Outcome{Response: codes.Refuse(c.Body, f.Code)}
	}
	return o
}

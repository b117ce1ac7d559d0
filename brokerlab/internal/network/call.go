package network

import (
	"sync/atomic"
	"time"

	"github.com/kroute/kroute/brokerlab/internal/api"
)

// Stages is where one request spent its time. The five parts sum to Total.
type Stages struct {
	RequestQueue  time.Duration
	Local         time.Duration
	Remote        time.Duration
	ResponseQueue time.Duration
	ResponseSend  time.Duration
	Total         time.Duration
}

// Call is one request on its way through the pipeline.
type Call struct {
	api.Request
	// Serial is free for the broker to number its calls with.
	Serial uint64
	// Divert, if set before the request ends, gets the outcome in place of the
	// client. It must call Respond in the end.
	Divert func(api.Outcome)
	// Outcome is set once the call is answered.
	Outcome api.Outcome

	conn          *conn
	frame         []byte
	correlationID int32

	received, taken, answered, dequeued time.Duration
	returned                            atomic.Int64 // the handler let go, or the answer came first
	resumed                             atomic.Int64 // start of the running continuation
	continued                           atomic.Int64 // time spent in continuations
}

// Finish implements [api.Finisher].
func (c *Call) Finish(o api.Outcome) {
	if c.Divert != nil {
		c.Divert(o)
		return
	}
	c.Respond(o)
}

// Respond puts the outcome on the response queue of the call's processor.
func (c *Call) Respond(o api.Outcome) {
	p := c.conn.processor
	if o.Response != nil {
		o.Response.SetVersion(c.Body.GetVersion())
	}
	c.Outcome = o
	p.server.cfg.Broker.Answered(c)
	now := p.server.now()
	c.returned.CompareAndSwap(0, int64(now))
	c.answered = max(now, time.Duration(c.returned.Load()))
	c.creditContinuation(c.answered)
	p.push(&p.responses, c)
}

// Continue runs step on a handler, ahead of the request queue. It never blocks.
// r must have come from a pipeline.
func Continue(r *api.Request, step func()) {
	c := r.Finisher.(*Call)
	c.conn.server.pool.push(continuation{c, step})
}

// complete reports the call's stages, given when its last byte was written.
func (c *Call) complete(sent time.Duration) {
	returned := time.Duration(c.returned.Load())
	continued := min(time.Duration(c.continued.Load()), c.answered-returned)
	c.conn.server.cfg.Broker.Completed(c, Stages{
		RequestQueue:  c.taken - c.received,
		Local:         returned - c.taken + continued,
		Remote:        c.answered - returned - continued,
		ResponseQueue: c.dequeued - c.answered,
		ResponseSend:  sent - c.dequeued,
		Total:         sent - c.received,
	})
}

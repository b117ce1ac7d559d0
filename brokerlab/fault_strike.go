package brokerlab

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/codes"
	"github.com/kroute/kroute/brokerlab/internal/network"
)

// strike is one fault's hold on one request.
type strike struct {
	*Fault
	call *network.Call
	pick codes.Pick
	// picked and others are the request's items that the fault names, and the rest. The rest may be nil.
	picked, others kmsg.Request
}

// claim returns the strike of the oldest fault that matches c, or nil.
func (b *broker) claim(c *network.Call) *strike {
	for _, armed := range b.lab.faults.list() {
		s := b.match(&armed.fault, c)
		if s == nil {
			continue
		}
		n := armed.claims.Add(1)
		if n == int64(s.Count) {
			armed.Remove()
		}
		if s.hasEffect() && (s.Count == 0 || n <= int64(s.Count)) {
			return s
		}
	}
	return nil
}

func (b *broker) match(f *Fault, c *network.Call) *strike {
	opening := c.Key == kmsg.ApiVersions || c.Key == kmsg.SASLHandshake || c.Key == kmsg.SASLAuthenticate
	switch {
	case len(f.Keys) == 0 && opening,
		len(f.Keys) > 0 && !slices.Contains(f.Keys, c.Key),
		f.Broker != 0 && f.Broker != b.id,
		f.ClientID != "" && f.ClientID != c.ClientID:
		return nil
	}
	s := &strike{Fault: f, call: c, pick: f.pick()}
	if t := b.image().Topics.ByName(f.Topic); t != nil {
		s.pick.TopicID = t.ID
	}
	s.picked, s.others = codes.Split(s.pick, c.Body)
	if s.picked == nil || f.Match != nil && !f.Match(c.Body) {
		return nil
	}
	if req, ok := c.Body.(*kmsg.MetadataRequest); ok && s.others == nil && f.Topic != "" {
		// The client still needs the brokers, which come with the answer about no topics.
		s.others = &kmsg.MetadataRequest{Version: req.Version, Topics: []kmsg.MetadataRequestTopic{}}
	}
	if c.Key == kmsg.ShareFetch {
		// Its session, not the request, says what is read. Serving a part would lock records of the picked
		// partitions for nobody, or leave them out of a session that the client believes to hold them.
		s.picked, s.others = c.Body, nil
	}
	return s
}

// run ends the call as the fault says. serve runs the request's handler.
func (s *strike) run(serve func()) {
	c := s.call
	if s.AfterApply {
		c.Divert = func(o api.Outcome) { s.afterDelay(func() { c.Respond(s.spoil(o)) }) }
		serve()
		return
	}
	s.afterDelay(func() {
		switch {
		case s.Drop, s.Code != 0 && s.others == nil:
			c.Respond(s.spoil(api.Outcome{}))
		case s.Code != 0:
			c.Body = s.others
			c.Divert = func(o api.Outcome) { c.Respond(s.spoil(o)) }
			network.Continue(&c.Request, serve)
		default:
			network.Continue(&c.Request, func() {
				if o := s.spoil(api.Outcome{}); o.Response != nil {
					c.Respond(o)
				} else {
					serve()
				}
			})
		}
	})
}

func (s *strike) afterDelay(next func()) {
	if s.Delay > 0 {
		time.AfterFunc(s.Delay, next)
	} else {
		next()
	}
}

// spoil returns what the client gets in place of the broker's outcome, which is zero if the broker was not asked.
func (s *strike) spoil(o api.Outcome) api.Outcome {
	produce, ok := s.call.Body.(*kmsg.ProduceRequest)
	switch unanswered := ok && produce.Acks == 0; {
	case s.Drop, s.Code != 0 && unanswered:
		return api.Outcome{Close: true}
	case s.Code != 0:
		return api.Outcome{Response: s.refusal(o.Response)}
	case s.Answer != nil && !unanswered:
		if resp := s.Answer(s.call.Body); resp != nil {
			return api.Outcome{Response: resp}
		}
	}
	return o
}

// refusal gives the code to the picked items, and keeps the broker's answer to the others.
func (s *strike) refusal(served kmsg.Response) kmsg.Response {
	refused := codes.Refuse(s.picked, s.Code)
	if s.others == nil || served == nil {
		return refused
	}
	if _, others := codes.Split(s.pick, served); others != nil {
		return codes.Merge(others, refused)
	}
	return refused
}

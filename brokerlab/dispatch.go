package brokerlab

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/codes"
	"github.com/kroute/kroute/brokerlab/internal/network"
)

// dispatcher connects a broker's pipeline to its handlers, and to the lab's
// faults, journal and metrics. Requests between brokers are only measured.
type dispatcher struct{ *broker }

func (d dispatcher) Serves(key kmsg.Key, version int16, internal bool) bool {
	v, ok := d.offered.byKey[key]
	if internal {
		v, ok = d.mux.Versions(key)
	}
	return ok && v.Contains(version)
}

func (d dispatcher) Received(c *network.Call) {
	if !c.Session.Internal {
		d.lab.journal.received(d.id, c)
	}
}

func (d dispatcher) Serve(c *network.Call) {
	if c.Session.Internal {
		d.mux.Serve(&c.Request)
	} else if !d.mux.Admits(&c.Request) {
		c.Close()
	} else if s := d.claim(c); s != nil {
		d.lab.journal.amend(c, func(e *Entry) { e.Injected = true })
		s.run(func() { d.mux.Serve(&c.Request) })
	} else {
		d.mux.Serve(&c.Request)
	}
}

func (d dispatcher) Answered(c *network.Call) {
	var few [4]codes.Count
	counts := few[:0]
	if c.Outcome.Response != nil {
		counts = d.lab.codes.Append(counts, c.Outcome.Response)
	}
	d.requests.Answered(c, counts)
	if c.Session.Internal {
		return
	}
	var item string
	var owner int32
	if misrouted := c.Misrouted(); misrouted != nil {
		item, owner = d.lab.ownerOf(*misrouted)
	}
	d.lab.journal.answered(c, counts, item, owner)
}

func (d dispatcher) Completed(c *network.Call, stages network.Stages) {
	d.requests.Completed(c, stages)
	if !c.Session.Internal {
		d.lab.journal.amend(c, func(e *Entry) { e.Stages = Stages(stages) })
	}
}

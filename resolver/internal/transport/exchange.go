package transport

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver/internal/apis"
)

// Exchange sends a message to an address, and reads its reply. The error is a
// [*Failure], [*VersionError] or [*WrongClusterError], or one of this package's
// sentinels.
func (p *Pool) Exchange(ctx context.Context, addr string, m Message) Outcome {
	reordered := false
	for {
		c, err := p.acquire(ctx, addr, m.lane())
		if err != nil {
			return Outcome{Err: err}
		}
		out := c.exchange(ctx, m)
		p.release(c, out.Err)
		reordered = reordered || out.Reordered
		// A socket that was closed while it lay unused is no failure of the broker.
		if !errors.Is(out.Err, errSocketClosed) {
			out.Reordered = reordered
			return out
		}
	}
}

func (c *conn) exchange(ctx context.Context, m Message) Outcome {
	if m.Spec.Route.Mutates {
		if err := c.checkBeforeWrite(ctx, m); err != nil {
			return Outcome{Err: err}
		}
	}
	return c.roundTrip(ctx, m)
}

// Open readies an address's connection for reads. Failures show when it is used.
func (p *Pool) Open(ctx context.Context, addr string) {
	m := ping()
	m.Admit = func() bool { return false }
	p.Exchange(ctx, addr, m)
}

// ping is the cheapest message that every server answers.
func ping() Message {
	m := NewMessage(kmsg.NewPtrApiVersionsRequest())
	m.Versions = apis.Range{}
	return m
}

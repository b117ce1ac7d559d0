package resolver_test

import (
	"context"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
)

type traceKey struct{}

func TestAnAttemptHasTheCallersContextTheVersionAndTheSizes(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.spread("t", 1)
		var received int
		g.connect(resolver.Config{Dial: g.tampering(kmsg.ListOffsets, func(_ int16, frame []byte) []byte {
			received = len(frame)
			return frame
		})})
		req := endOffsets("t", 0)
		_, err := g.r.Do(context.WithValue(g.Context(), traceKey{}, "span"), req, resolver.MaxVersion(7))
		g.must(err)
		req.Version = 7
		sent := len(kmsg.NewRequestFormatter(kmsg.FormatterClientID("kroute")).AppendRequest(nil, req, 0))

		attempts := g.seen()
		for _, a := range attempts {
			if a.Context.Value(traceKey{}) != "span" {
				g.Errorf("%v lacks the caller's context", a)
			}
		}
		if a := attempts[1]; a.Version != 7 || a.BytesSent != sent || a.BytesReceived != received {
			g.Errorf("got %#v, want v7 with %d and %d bytes", a, sent, received)
		}
	})
}

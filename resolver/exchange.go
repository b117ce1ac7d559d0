package resolver

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver/internal/apis"
	"github.com/kroute/kroute/resolver/internal/transport"
)

// outcome is what came of sending a message once.
type outcome struct {
	transport.Outcome
	from    Broker
	elapsed time.Duration
}

// exchange sends a message once, and learns from how it went.
func (r *Resolver) exchange(ctx context.Context, to Broker, m transport.Message) outcome {
	start := time.Now()
	m.Expect.Cluster = r.Snapshot().clusterID
	out := outcome{Outcome: r.pool.Exchange(ctx, to.Addr, m), from: to}
	out.elapsed = time.Since(start)
	if out.Err != nil {
		out.Err = r.cfg.publicError(to.Addr, out.Err)
		r.learnFromFailure(to, out.Err)
		return out
	}
	// A broker answers ApiVersions without a login, so that proves no settings.
	if m.Request.Key() != kmsg.ApiVersions.Int16() {
		r.reached.Store(true)
	}
	if resp := apis.Nodes(out.Response); resp != nil {
		req, isRequest := m.Request.(*kmsg.MetadataRequest)
		allTopics := isRequest && req.Topics == nil && m.Decode == nil // A leaner form may leave topics out.
		retired, err := r.cache.learnMetadata(resp, allTopics)
		if err != nil {
			out.Response, out.Err = nil, err
		}
		r.pool.Retire(retired...)
		r.preconnectIfAsked()
		if to.ID == NoBroker {
			out.from = r.Snapshot().at(to.Addr)
		}
	}
	return out
}

func (r *Resolver) learnFromFailure(to Broker, err error) {
	failure, ok := errors.AsType[*ConnectError](err)
	if !ok || failure.silent() {
		return
	}
	r.cache.evictBroker(to)
	if errors.Is(failure, kerr.RebootstrapRequired) {
		r.rebootstrap()
	}
}

// rebootstrap forgets every broker, so that the next request dials the seeds.
func (r *Resolver) rebootstrap() {
	r.cache.reset()
	r.preferred.Store(nil)
	r.pool.RetireAll()
}

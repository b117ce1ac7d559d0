package resolver

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/routing"
)

// message is a request on its way to one broker.
type message struct {
	req      kmsg.Request
	versions versionRange
	lane     lane
	// admit, if set, is asked once the connection is ready whether to go on.
	admit  func() bool
	decode decoder
}

// outcome is what came of sending a message once.
type outcome struct {
	from Broker
	resp kmsg.Response
	err  error
	// sent is set if the request may have reached the broker.
	sent    bool
	elapsed time.Duration
}

func (o outcome) describe(a Attempt) Attempt {
	a.Broker, a.Err, a.Elapsed, a.Throttle = o.from, o.err, o.elapsed, throttleOf(o.resp)
	return a
}

// exchange sends a message once, and learns from how it went.
func (r *Resolver) exchange(ctx context.Context, to Broker, m message) outcome {
	start := time.Now()
	out := outcome{from: to}
	c, err := r.pool.acquire(ctx, to.Addr, m)
	if out.err = err; err == nil {
		if out.err = r.checkBeforeWrite(ctx, c, m.req); out.err == nil {
			out.resp, out.sent, out.err = c.roundTrip(ctx, m)
		}
		r.pool.release(c, out.err)
	}
	out.elapsed = time.Since(start)

	if failure, ok := errors.AsType[*ConnectError](out.err); ok {
		if !failure.silent() {
			r.cache.evictBroker(to)
		}
		if errors.Is(failure, kerr.RebootstrapRequired) {
			r.rebootstrap()
		}
	}
	if out.err == nil && m.req.Key() != kmsg.ApiVersions.Int16() {
		r.reached.Store(true)
	}
	if resp, ok := out.resp.(*kmsg.MetadataResponse); ok {
		var retired []string
		if retired, out.err = r.cache.learnMetadata(resp); out.err != nil {
			out.resp = nil
		}
		r.pool.retire(retired...)
		if to.ID == NoBroker {
			out.from = r.Snapshot().at(to.Addr)
		}
	}
	return out
}

// checkBeforeWrite spends a round trip to keep a write from going astray. With
// a pinned cluster id, it checks the id on this very connection. Otherwise, for
// a write that cannot be repeated, it checks that a used connection still
// lives: a write into a dead one would end as "outcome unknown" for nothing.
func (r *Resolver) checkBeforeWrite(ctx context.Context, c *conn, req kmsg.Request) error {
	route := routing.Of(kmsg.Key(req.Key()))
	if route.Mutates && r.cfg.ClusterID != "" {
		check := kmsg.NewPtrMetadataRequest()
		check.Topics = []kmsg.MetadataRequestTopic{}
		resp, _, err := c.roundTrip(ctx, message{req: check, versions: versionRange{2, check.MaxVersion()}})
		if err != nil {
			return err
		}
		id := resp.(*kmsg.MetadataResponse).ClusterID
		if id == nil {
			return fmt.Errorf("the broker names no cluster, expected %q: %w", r.cfg.ClusterID, kerr.InconsistentClusterID)
		}
		return r.Snapshot().checkCluster(id)
	}
	if !route.ResendSafe && c.answered.Load() {
		_, _, err := c.roundTrip(ctx, message{req: kmsg.NewPtrApiVersionsRequest(), versions: versionRange{0, 0}})
		return err
	}
	return nil
}

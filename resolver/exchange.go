package resolver

import (
	"context"
	"errors"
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
	turn   *turn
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
		if routing.Of(kmsg.Key(m.req.Key())).Mutates {
			out.resp, out.sent, out.err = r.write(ctx, c, m)
		} else {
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

// write is roundTrip on a connection that has been checked. kgo dials again
// without notice when it has closed an idle socket, which calls for a new check.
func (r *Resolver) write(ctx context.Context, c *conn, m message) (resp kmsg.Response, sent bool, err error) {
	m.admit = func() bool { return c.checked.Load() || r.Snapshot().clusterID == "" }
	for {
		if err := r.checkBeforeWrite(ctx, c, m.req); err != nil {
			return nil, false, err
		}
		if resp, sent, err = c.roundTrip(ctx, m); sent || !errors.Is(err, errWithheld) {
			return resp, sent, err
		}
	}
}

// checkBeforeWrite spends a round trip to keep a write from going astray. A used
// connection must still live, or a write that cannot be repeated would end as
// "outcome unknown" for nothing. A new one must lead to the same cluster, and
// with a pinned cluster id so must every one.
func (r *Resolver) checkBeforeWrite(ctx context.Context, c *conn, req kmsg.Request) error {
	route, pinned := routing.Of(kmsg.Key(req.Key())), r.cfg.ClusterID != ""
	if !route.ResendSafe && !pinned && c.answered.Load() {
		if _, _, err := c.roundTrip(ctx, message{req: kmsg.NewPtrApiVersionsRequest(), versions: versionRange{0, 0}}); err != nil {
			return err
		}
	}
	if !pinned && (c.checked.Load() || r.Snapshot().clusterID == "") {
		return nil
	}
	check := kmsg.NewPtrMetadataRequest()
	check.Topics = []kmsg.MetadataRequestTopic{}
	resp, _, err := c.roundTrip(ctx, message{req: check, versions: versionsOf(check)})
	if err != nil {
		return err
	}
	err = r.Snapshot().checkCluster(resp.(*kmsg.MetadataResponse))
	c.checked.Store(err == nil)
	return err
}

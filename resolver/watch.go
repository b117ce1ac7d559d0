package resolver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kroute/kroute/resolver/internal/transport"
)

// stallCheck is how long a broker may be silent before the cluster is asked
// whether it still owns the items.
const stallCheck = time.Second

var errRerouted = fmt.Errorf("%w: it gave no answer, and the cluster has moved on without it", ErrUnreachable)

// watchedExchange is exchange, given up if the broker stays silent and the
// cluster has replaced it. A broker that is merely slow keeps its items.
func (c *call) watchedExchange(ctx context.Context, p pending, to target, m transport.Message) outcome {
	if c.opts.addr != "" {
		return c.r.exchange(ctx, to.Broker, m)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := time.AfterFunc(stallCheck, func() {
		for !c.replaced(ctx, p, to) {
			if !sleep(ctx, stallCheck) {
				return
			}
		}
		cancel(errRerouted)
	})
	defer timer.Stop()

	out := c.r.exchange(ctx, to.Broker, m)
	if out.Err != nil && errors.Is(context.Cause(ctx), errRerouted) {
		out.Err = errRerouted
		c.r.cache.evictBroker(to.Broker)
	}
	return out
}

// replaced asks the cluster whether the items should now go elsewhere.
func (c *call) replaced(ctx context.Context, p pending, to target) bool {
	// A controller's id changes at random on KRaft, and a write that cannot be
	// repeated is worth waiting for while its broker lives.
	if to.role == anyBroker || to.role == advertisedController || !c.spec.Route.ResendSafe {
		p.locator = c.r.inCluster(fixedBroker(to.ID, to.role))
	}
	hits, misses, _ := c.lookUp(ctx, p) // A failed look-up finds no change.
	return slices.ContainsFunc(hits.targets, func(now target) bool { return now != to }) ||
		slices.ContainsFunc(misses, func(u unplaced) bool { return outage(u.err) })
}

package resolver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver/internal/transport"
)

// stallCheck is how long a broker may be silent before the cluster is asked
// whether to go on waiting for it.
const stallCheck = time.Second

var (
	errRerouted = fmt.Errorf("%w: it gave no answer, and the cluster has moved on without it", ErrUnreachable)

	errControllerSilent = Refusef(context.DeadlineExceeded,
		"the active controller gave no answer in time; this broker, which forwards to it, is answering")
)

// watch decides when to stop waiting for a silent broker.
//
// A request that has not left goes wherever a new look-up points, as that costs
// nothing. One that has left is waited for as long as the cluster lists its broker:
// the broker may be merely slow, and on some servers the owners change with every
// look-up while any of them will answer.
type watch struct {
	c        *call
	pending  pending
	to       target
	progress transport.Progress
	state    atomic.Int32
	// forwarding is set while the broker answers others, and waits for the controller.
	forwarding atomic.Bool
}

// The states of a watched request. It goes from the first to one of the others.
const (
	notLeft int32 = iota
	hasLeft
	withdrawn
)

// watchedExchange is exchange, ended with errRerouted if the watch gives up.
func (c *call) watchedExchange(ctx context.Context, p pending, to target, m transport.Message) outcome {
	if c.opts.addr != "" {
		return c.r.exchange(ctx, to.Broker, m)
	}
	w := &watch{c: c, pending: p, to: to}
	m.Progress = &w.progress
	m.Admit = func() bool { return w.become(hasLeft) }
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := time.AfterFunc(stallCheck, func() {
		if w.run(ctx) {
			cancel(errRerouted)
		}
	})
	defer timer.Stop()

	out := c.r.exchange(ctx, to.Broker, m)
	if out.Err != nil && (w.state.Load() == withdrawn || errors.Is(context.Cause(ctx), errRerouted)) {
		out.Err = errRerouted
		c.r.cache.evictBroker(to.Broker)
	} else if w.forwarding.Load() && errors.Is(out.Err, context.DeadlineExceeded) {
		out.Err = errControllerSilent
	}
	return out
}

// become moves on from notLeft, and reports whether the request is now in the state.
func (w *watch) become(state int32) bool {
	w.state.CompareAndSwap(notLeft, state)
	return w.state.Load() == state
}

// run returns true when it is time to give up, or false when the exchange is over.
func (w *watch) run(ctx context.Context) bool {
	for {
		pause := stallCheck - time.Since(w.progress.LastHeard())
		if pause <= 0 {
			if w.givesUp(ctx) {
				return true
			}
			pause = stallCheck
		}
		if !sleep(ctx, pause) {
			return false
		}
	}
}

// givesUp asks the cluster. A look-up that fails finds no change.
func (w *watch) givesUp(ctx context.Context) bool {
	if w.state.Load() != hasLeft {
		return w.ownerMoved(ctx) && w.become(withdrawn)
	}
	// The writes and slow reads that any broker takes are those that it forwards.
	slow := w.c.spec.Slow || w.c.spec.Route.Mutates
	if slow && (w.to.role == anyBroker || w.to.role == advertisedController) {
		w.checkForwarder(ctx)
	}
	cluster, err := w.c.r.refreshBrokers(ctx)
	if err != nil {
		return false
	}
	// Controllers stay listed when they are down, so an election is the only sign.
	if w.to.role == activeController && w.c.spec.Repeatable() {
		return cluster.controller != w.to.ID
	}
	// Some servers name a coordinator that they never list.
	return !slices.Contains(cluster.brokers, w.to.Broker) && w.ownerMoved(ctx)
}

// checkForwarder pings the broker on another connection, so that it is not blamed
// for the silence of the controller.
func (w *watch) checkForwarder(ctx context.Context) {
	short, cancel := context.WithTimeout(ctx, stallCheck)
	defer cancel()
	ping := transport.NewMessage(kmsg.NewPtrApiVersionsRequest())
	ping.Lookup = true
	if out := w.c.r.exchange(short, w.to.Broker, ping); ctx.Err() == nil {
		w.forwarding.Store(out.Err == nil && onKRaft(out.Response.(*kmsg.ApiVersionsResponse)))
	}
}

// onKRaft reports whether a broker has a quorum of controllers to forward to.
func onKRaft(versions *kmsg.ApiVersionsResponse) bool {
	return slices.ContainsFunc(versions.ApiKeys, func(api kmsg.ApiVersionsResponseApiKey) bool {
		return api.ApiKey == kmsg.DescribeQuorum.Int16()
	})
}

func (w *watch) ownerMoved(ctx context.Context) bool {
	hits, misses, _ := w.c.lookUp(ctx, w.pending)
	return slices.ContainsFunc(hits.targets, func(now target) bool { return now != w.to }) ||
		slices.ContainsFunc(misses, func(u unplaced) bool { return outage(u.err) })
}

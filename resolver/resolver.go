package resolver

import (
	"context"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver/internal/transport"
	"github.com/kroute/kroute/routing"
)

// Resolver routes requests for one cluster. It is safe for concurrent use.
type Resolver struct {
	cfg   Config
	pool  *transport.Pool
	cache *cache

	metadata     *batcher[Item, foundTopic]
	coordinators [routing.Transaction + 1]*batcher[string, foundCoordinator]

	// preferred is the address to try first with a request for any broker.
	preferred atomic.Pointer[string]
	// contacted ends when the first request leaves.
	contacted   context.Context
	noteContact context.CancelFunc
	// reached is set once the cluster has answered, which proves the settings.
	reached atomic.Bool

	preconnection preconnection
	tasks         *tasks
	waits         waits
}

// New checks cfg and returns a Resolver. It does no I/O.
func New(cfg Config) (*Resolver, error) {
	cfg, err := cfg.checked()
	if err != nil {
		return nil, err
	}
	r := &Resolver{cfg: cfg, cache: newCache(cfg.ClusterID), tasks: newTasks()}
	r.contacted, r.noteContact = context.WithCancel(context.Background())
	r.pool = transport.NewPool(transport.Config{
		Dial:             cfg.Dial,
		Reachable:        cfg.Reachable,
		TLS:              cfg.TLS,
		AcceptCommonName: cfg.AcceptCommonName,
		SASL:             cfg.SASL,
		ClientID:         cfg.ClientID,
		Hooks:            cfg.Hooks,
		BrokerAt:         r.brokerAt,
		Controllers:      cfg.toControllers(),
		Pinned:           cfg.ClusterID != "",
	})
	if cfg.toControllers() {
		r.metadata = newBatcher(r.tasks, r.fetchControllers)
	} else {
		r.metadata = newBatcher(r.tasks, r.fetchMetadata)
	}
	for _, kind := range []routing.CoordinatorKind{routing.Group, routing.Transaction} {
		r.coordinators[kind] = newBatcher(r.tasks, coordinatorLocator{r, kind}.fetch)
	}
	return r, nil
}

func (r *Resolver) brokerAt(addr string) (id int32, known bool) {
	id = r.Snapshot().at(addr).ID
	return id, id != NoBroker
}

// Close fails the calls in flight, closes the connections, and waits for the
// resolver's own goroutines.
func (r *Resolver) Close() {
	r.tasks.stop()
	r.pool.Close()
	r.tasks.wait()
}

// Config returns the resolver's configuration, with its defaults filled in.
func (r *Resolver) Config() Config { return r.cfg }

// Snapshot returns what the resolver believes about the cluster now. It is
// empty before the first call, and is a guess that may be stale.
func (r *Resolver) Snapshot() *Snapshot { return r.cache.snapshot.Load() }

// WithDeadline returns ctx, bounded by Config.Timeout if it has no deadline. A
// job of several calls uses it to give them one deadline.
func (r *Resolver) WithDeadline(ctx context.Context) (context.Context, context.CancelFunc) {
	if _, ok := ctx.Deadline(); ok {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, r.cfg.Timeout)
}

// Request is [Resolver.Do] for callers that want only the merged response, and
// makes the Resolver a kmsg.Requestor. The response is nil if every item failed.
func (r *Resolver) Request(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	result, err := r.Do(ctx, req)
	if err != nil && len(result.Parts) == 0 {
		return nil, err
	}
	return result.Response, err
}

// Do sends each item of req to the broker that owns it, until it is answered or
// cannot be. It does not change req, which the caller may reuse afterwards. The
// error is nil, or a [*PartialError] that holds Result.Failed.
func (r *Resolver) Do(ctx context.Context, req kmsg.Request, opts ...Option) (Result, error) {
	c := r.newCall(req, opts)
	c.run(ctx)
	return c.result()
}

// Explain makes the look-ups for req and says where it would go now. It never
// sends req. The error is nil, or a [*PartialError] that holds Plan.Failed.
func (r *Resolver) Explain(ctx context.Context, req kmsg.Request, opts ...Option) (Plan, error) {
	c := r.newCall(req, opts)
	c.explain = true
	c.run(ctx)
	return c.plan()
}

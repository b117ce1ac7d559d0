package resolver

import "sync/atomic"

const (
	// smallCluster is the most brokers that are dialled on speculation for any
	// call that needs a coordinator.
	smallCluster = 12
	// maxPreconnect is the most that are dialled because a caller says so.
	maxPreconnect = 64
)

// preconnection is the dialling of every broker ahead of need, which happens once.
type preconnection struct {
	// small and large say for which clusters it has been asked for.
	small, large atomic.Bool
	done         atomic.Bool
}

// Preconnect has a connection opened to every broker, in the background, as soon as
// some call has learned who they are. It is for a job that will go on to brokers that
// it cannot name yet, each of which would cost up to six more round trips with TLS and
// SCRAM. It acts once in a resolver's life, and not on more than 64 brokers. From then on, a
// broker that forwards a read to the controller gets a second connection, for the reads beside it.
func (r *Resolver) Preconnect() {
	r.preconnection.large.Store(true)
	r.preconnectIfAsked()
}

func (r *Resolver) preconnectIfAsked() {
	p, brokers := &r.preconnection, r.Snapshot().brokers
	asked := p.large.Load() && len(brokers) <= maxPreconnect || p.small.Load() && len(brokers) <= smallCluster
	if asked && len(brokers) > 0 && !p.done.Swap(true) {
		for _, b := range brokers {
			r.pool.Open(b.Addr)
		}
	}
}

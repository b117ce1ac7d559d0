package resolver

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	anyBrokerReason = "any broker"
	// hedgeDelay is how long a read waits before a second broker is asked too.
	hedgeDelay = 250 * time.Millisecond
)

// candidates lists the addresses that may serve a read, best first. The seeds
// come last, which is how a client finds a cluster whose brokers all moved.
func (r *Resolver) candidates() []string {
	s := r.Snapshot()
	addrs := make([]string, 0, 1+len(s.brokers)+len(r.cfg.Seeds))
	add := func(addr string) {
		if !slices.Contains(addrs, addr) {
			addrs = append(addrs, addr)
		}
	}
	start := 0
	if favourite := r.favourite.Load(); favourite != nil {
		b := s.at(*favourite)
		if start = max(0, slices.Index(s.brokers, b)); !slices.Contains(s.suspects, b.ID) {
			add(b.Addr)
		}
	}
	for _, suspect := range []bool{false, true} {
		for i := range s.brokers {
			if b := s.brokers[(start+i)%len(s.brokers)]; slices.Contains(s.suspects, b.ID) == suspect {
				add(b.Addr)
			}
		}
	}
	for _, seed := range r.cfg.Seeds {
		add(seed)
	}
	return addrs
}

// rotate sends the next look-up to another broker, in case the last one asked
// has stale metadata.
func (r *Resolver) rotate() {
	s, favourite := r.Snapshot(), r.favourite.Load()
	if favourite != nil && len(s.brokers) > 0 {
		next := s.brokers[(slices.Index(s.brokers, s.at(*favourite))+1)%len(s.brokers)]
		r.favourite.CompareAndSwap(favourite, &next.Addr)
	}
}

// race sends a read that any broker can answer, and returns the first reply. It
// reports the attempts that fail, and leaves the winner to the caller.
//
// With no address known to work, all seeds are dialled at once and the first to
// finish its handshake gets the request. Otherwise the best address gets it.
// Either way the next address is asked too when one fails or is slow.
func (r *Resolver) race(ctx context.Context, req kmsg.Request, versions versionRange, attempt Attempt) outcome {
	var racers sync.WaitGroup
	defer racers.Wait() // a loser may be encoding req, which is the caller's again afterwards
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	all := r.candidates()
	outcomes := make(chan outcome, len(all))
	waiting, running := all, 0
	var failed []string
	launch := func(admit func() bool) {
		if len(waiting) == 0 {
			return
		}
		to := r.Snapshot().at(waiting[0])
		waiting, running = waiting[1:], running+1
		racers.Go(func() {
			outcomes <- r.exchange(ctx, to, message{req: req, versions: versions, lane: lookupLane, admit: admit})
		})
	}
	var taken atomic.Bool // by one of the seeds
	if r.favourite.Load() == nil {
		for range all {
			launch(func() bool { return taken.CompareAndSwap(false, true) })
		}
	} else {
		launch(nil)
	}

	delay := hedgeDelay
	hedge := time.NewTimer(delay)
	defer hedge.Stop()
	errs := map[string]error{}
	for running > 0 {
		select {
		case out := <-outcomes:
			running--
			switch {
			case out.err == nil:
				r.favourite.Store(&out.from.Addr)
				return out
			case errors.Is(out.err, errWithheld):
				if waiting = append(slices.Clip(waiting), out.from.Addr); running == 0 && len(errs) > 0 {
					launch(nil)
				}
				continue
			case errors.Is(out.err, errVersionTooLow), ctx.Err() == nil && sameEverywhere(out.err):
				return out
			}
			r.report(ctx, out.describe(attempt))
			if errs[out.from.Addr] == nil || ctx.Err() == nil {
				errs[out.from.Addr] = out.err
			}
			failed = append(failed, out.from.Addr)
			// A seed that fails while another has the request needs no stand-in.
			if ctx.Err() == nil && (out.sent || running == 0 || !taken.Load()) {
				launch(nil)
			}
		case <-hedge.C:
			if len(waiting) == 0 {
				waiting, failed = failed, nil
			}
			launch(nil)
			delay = min(2*delay, 4*hedgeDelay)
			hedge.Reset(delay)
		}
	}
	var each addressErrors
	for _, addr := range all {
		if err := errs[addr]; err != nil {
			each = append(each, err)
		}
	}
	return outcome{from: Broker{ID: NoBroker}, err: each}
}

// sameEverywhere reports whether asking another broker would be pointless, or
// could lock an account.
func sameEverywhere(err error) bool {
	return errors.Is(err, kerr.SaslAuthenticationFailed) || errors.Is(err, ErrUnsupported) ||
		errors.Is(err, kerr.InconsistentClusterID) || errors.Is(err, ErrClosed)
}

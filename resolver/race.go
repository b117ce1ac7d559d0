package resolver

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kroute/kroute/resolver/internal/transport"
)

const (
	// hedgeDelay is how long a read waits before a second broker is asked too.
	hedgeDelay    = 250 * time.Millisecond
	maxHedgeDelay = time.Second
)

// race is one read that any broker can answer, on its way to one or more.
type race struct {
	r       *Resolver
	message transport.Message
	attempt Attempt

	// untried and failed are addresses, in the order in which to try them.
	untried, failed []string
	errs            map[string]error
	running         int
	outcomes        chan outcome
	exchanges       sync.WaitGroup
	// taken is set once one of the seeds has the request.
	taken atomic.Bool
}

// race sends a read that any broker can answer, and returns the first reply. It
// reports the attempts that fail, and leaves the winner to the caller.
//
// With no address known to work, all seeds are dialled at once and the first to
// finish its handshake gets the request. Otherwise the best address gets it.
// Either way the next address is asked too when one fails or is slow.
func (r *Resolver) race(ctx context.Context, m transport.Message, attempt Attempt) outcome {
	m.Lookup = true
	all := r.candidates()
	race := &race{
		r: r, message: m, attempt: attempt,
		untried: all, errs: map[string]error{}, outcomes: make(chan outcome, len(all)),
	}
	// A loser may be encoding the request, which is the caller's again afterwards.
	defer race.exchanges.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if r.preferred.Load() != nil {
		race.tryNext(ctx, nil)
	} else {
		for range all {
			race.tryNext(ctx, func() bool { return race.taken.CompareAndSwap(false, true) })
		}
	}

	delay := hedgeDelay
	hedge := time.NewTimer(delay)
	defer hedge.Stop()
	for race.running > 0 {
		select {
		case out := <-race.outcomes:
			if race.decides(ctx, out) {
				return out
			}
		case <-hedge.C:
			if len(race.untried) == 0 {
				race.untried, race.failed = race.failed, nil
			}
			race.tryNext(ctx, nil)
			delay = min(2*delay, maxHedgeDelay)
			hedge.Reset(delay)
		}
	}
	return race.defeat(all)
}

func (race *race) tryNext(ctx context.Context, admit func() bool) {
	if len(race.untried) == 0 {
		return
	}
	to := race.r.Snapshot().at(race.untried[0])
	race.untried = race.untried[1:]
	race.running++
	m := race.message
	m.Admit = admit
	wait := race.r.waits.begin(Wait{Broker: to, Key: race.attempt.Key, Since: time.Now(), Err: race.errs[to.Addr]})
	race.exchanges.Go(func() {
		defer race.r.waits.end(wait)
		race.outcomes <- race.r.exchange(ctx, to, m)
	})
}

// decides reports whether an outcome ends the race, and otherwise acts on it.
func (race *race) decides(ctx context.Context, out outcome) bool {
	race.running--
	addr := out.from.Addr
	switch {
	case out.Err == nil:
		race.r.preferred.Store(&addr)
		return true
	case errors.Is(out.Err, transport.ErrWithheld):
		race.untried = append(slices.Clip(race.untried), addr)
		if race.running == 0 && len(race.errs) > 0 {
			race.tryNext(ctx, nil)
		}
		return false
	case ctx.Err() == nil && sameEverywhere(out.Err):
		return true
	}
	race.r.report(ctx, race.attempt, out)
	if race.errs[addr] == nil || ctx.Err() == nil {
		race.errs[addr] = out.Err
	}
	race.failed = append(race.failed, addr)
	// A seed that fails while another has the request needs no stand-in.
	if ctx.Err() == nil && (out.Sent || race.running == 0 || !race.taken.Load()) {
		race.tryNext(ctx, nil)
	}
	return false
}

// defeat is the outcome of a race that nobody won.
func (race *race) defeat(addrs []string) outcome {
	var each addressErrors
	for _, addr := range addrs {
		if err := race.errs[addr]; err != nil {
			each = append(each, err)
		}
	}
	return outcome{Outcome: transport.Outcome{Err: each}, from: Broker{ID: NoBroker}}
}

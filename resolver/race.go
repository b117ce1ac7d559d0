package resolver

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/kroute/kroute/resolver/internal/transport"
)

const (
	// hedgeDelay is how long a read waits before a second broker is asked too.
	hedgeDelay    = 250 * time.Millisecond
	maxHedgeDelay = time.Second
	// maxCopies is how many copies of one read may be in flight.
	maxCopies = 2
)

// race is one read that any broker can answer, on its way to one or more.
//
// Any number of addresses may be dialled, but a copy of the request leaves only
// while fewer than maxCopies are in flight and no reply is arriving. On a slow
// link each further copy would only delay the first.
type race struct {
	r       *Resolver
	message transport.Message
	attempt Attempt
	start   time.Time
	// cold is set if no address was known to work.
	cold bool

	// These are addresses, in the order in which to try them.
	all, untried, failed []string
	errs                 map[string]error
	running              int
	finished             chan *racer
	over                 chan struct{}
	exchanges            sync.WaitGroup
	// patience is how long the newest copy may be silent before it makes way.
	patience time.Duration

	mu sync.Mutex
	// inFlight are the racers whose copy has left, oldest first.
	inFlight []*racer
}

// racer is a race's exchange with one address.
type racer struct {
	addr     string
	cancel   context.CancelFunc
	progress transport.Progress
	leftAt   time.Time
	out      outcome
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
		r: r, message: m, attempt: attempt, start: time.Now(), patience: transport.DeadAfter,
		all: all, untried: all, errs: map[string]error{},
		finished: make(chan *racer), over: make(chan struct{}),
	}
	// A loser may be encoding the request, which is the caller's again afterwards.
	defer race.exchanges.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	race.cold = r.preferred.Load() == nil
	if !race.cold {
		return race.runWarm(ctx, cancel)
	}
	for len(race.untried) > 0 {
		race.tryNext(ctx, 1)
	}
	return race.judge(ctx, hedgeDelay)
}

// runWarm asks the best address on the caller's goroutine. Nearly always that
// decides the race, and the rest of it never has to start.
func (race *race) runWarm(ctx context.Context, callOff context.CancelFunc) outcome {
	first, exchange := race.enter(ctx, 1)
	judged := make(chan outcome, 1)
	slow := time.AfterFunc(hedgeDelay, func() {
		judged <- race.judge(ctx, 0)
		callOff()
	})
	exchange()
	if !slow.Stop() {
		race.finish(first)
		return <-judged
	}
	if race.decides(ctx, first) {
		return first.out
	}
	return race.judge(ctx, hedgeDelay-time.Since(race.start))
}

// judge waits for a winner. It hedges after firstHedge, and ever more rarely from then on.
func (race *race) judge(ctx context.Context, firstHedge time.Duration) outcome {
	defer close(race.over)
	delay := hedgeDelay
	timer := time.NewTimer(firstHedge)
	defer timer.Stop()
	for race.running > 0 {
		select {
		case done := <-race.finished:
			if race.decides(ctx, done) {
				return done.out
			}
		case <-timer.C:
			race.hedge(ctx)
			delay = min(2*delay, maxHedgeDelay)
			timer.Reset(delay)
		}
	}
	return race.defeat()
}

// tryNext dials the next address, whose copy may leave if fewer than limit have.
func (race *race) tryNext(ctx context.Context, limit int) {
	if len(race.untried) == 0 {
		return
	}
	next, exchange := race.enter(ctx, limit)
	race.exchanges.Go(func() {
		exchange()
		race.finish(next)
	})
}

// enter takes the next address into the race. exchange sets the racer's outcome.
func (race *race) enter(ctx context.Context, limit int) (next *racer, exchange func()) {
	to := race.r.Snapshot().at(race.untried[0])
	race.untried = race.untried[1:]
	race.running++
	next = &racer{addr: to.Addr}
	ctx, next.cancel = context.WithCancel(ctx)
	m := race.message
	m.Progress = &next.progress
	m.Admit = func() bool { return race.admit(next, limit) }
	wait := race.r.waits.begin(Wait{Broker: to, Key: race.attempt.Key, Since: time.Now(), Err: race.errs[to.Addr]})
	return next, func() {
		defer race.r.waits.end(wait)
		next.out = race.r.exchange(ctx, to, m)
		race.land(next)
	}
}

// finish hands a racer to the judge, unless the race is over.
func (race *race) finish(done *racer) {
	select {
	case race.finished <- done:
	case <-race.over:
	}
}

func (race *race) admit(next *racer, limit int) bool {
	race.mu.Lock()
	defer race.mu.Unlock()
	if slices.Contains(race.inFlight, next) {
		return true // Its first socket turned out to be closed.
	}
	if len(race.inFlight) >= limit || slices.ContainsFunc(race.inFlight, (*racer).receiving) {
		return false
	}
	if race.cold && limit == 1 && !race.r.preferIfFirst(next.addr) {
		return false
	}
	next.leftAt = time.Now()
	race.inFlight = append(race.inFlight, next)
	return true
}

// land frees the place of a copy that has failed. A winner keeps its place, so
// that no copy leaves in the moment before the race ends.
func (race *race) land(done *racer) {
	race.mu.Lock()
	defer race.mu.Unlock()
	if done.out.Err != nil {
		race.inFlight = slices.DeleteFunc(race.inFlight, func(other *racer) bool { return other == done })
	}
}

func (race *race) copies() []*racer {
	race.mu.Lock()
	defer race.mu.Unlock()
	return slices.Clone(race.inFlight)
}

// receiving reports whether bytes are arriving on the connection of a copy.
func (r *racer) receiving() bool {
	heard := r.progress.LastHeard()
	return heard.After(r.leftAt) && time.Since(heard) < maxHedgeDelay
}

// hedge acts on a race that has had no winner for a while.
func (race *race) hedge(ctx context.Context) {
	copies := race.copies()
	justLeft := func(r *racer) bool { return time.Since(r.leftAt) < hedgeDelay }
	if slices.ContainsFunc(copies, (*racer).receiving) || slices.ContainsFunc(copies, justLeft) {
		return
	}
	if len(race.untried) == 0 {
		race.untried, race.failed = race.failed, nil
	}
	if len(copies) < maxCopies && len(race.untried) > 0 {
		race.tryNext(ctx, maxCopies)
		return
	}
	if len(copies) == 0 || time.Since(copies[len(copies)-1].leftAt) < race.patience {
		return
	}
	// The sockets may be dead, so the next copy gets a new one. The oldest copy
	// keeps waiting, in case every broker is merely slow.
	race.patience *= 2
	race.r.pool.RetireQuiet(race.start)
	if len(copies) == maxCopies {
		copies[maxCopies-1].cancel()
	} else {
		race.untried = []string{copies[0].addr}
		race.tryNext(ctx, maxCopies)
	}
}

// decides reports whether a racer's outcome ends the race, and otherwise acts on it.
func (race *race) decides(ctx context.Context, done *racer) bool {
	race.running--
	done.cancel()
	addr, out := done.addr, done.out
	switch {
	case out.Err == nil:
		race.r.preferred.Store(&addr)
		return true
	case errors.Is(out.Err, transport.ErrWithheld):
		race.untried = append(slices.Clip(race.untried), addr)
		if race.running == 0 {
			race.tryNext(ctx, maxCopies)
		}
		return false
	case ctx.Err() == nil && sameEverywhere(out.Err):
		return true
	}
	if race.cold && !race.r.reached.Load() {
		race.r.stopPreferring(addr)
	}
	race.r.report(ctx, race.attempt, out)
	// That an exchange was cut short says less than an earlier failure.
	if race.errs[addr] == nil || !onlySilence(out.Err) {
		race.errs[addr] = out.Err
	}
	if !slices.Contains(race.failed, addr) {
		race.failed = append(race.failed, addr)
	}
	// A seed that fails while another has the request needs no stand-in.
	if ctx.Err() == nil && (out.Sent || len(race.copies()) == 0) {
		race.tryNext(ctx, maxCopies)
	}
	return false
}

// defeat is the outcome of a race that nobody won.
func (race *race) defeat() outcome {
	var each addressErrors
	for _, addr := range race.all {
		if err := race.errs[addr]; err != nil {
			each = append(each, err)
		}
	}
	return outcome{
		Outcome: transport.Outcome{Err: each},
		from:    Broker{ID: NoBroker}, elapsed: time.Since(race.start),
	}
}

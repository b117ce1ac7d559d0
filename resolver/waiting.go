package resolver

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Wait is a broker from which a call has no final answer yet.
type Wait struct {
	Broker Broker
	Key    kmsg.Key
	// Since is when the call first tried to send these items.
	Since time.Time
	// Err is why the last try failed, or nil during the first.
	Err error
}

// Waiting lists the brokers that calls are waiting for now, each once, with the
// longest wait first. It is cheap, and meant to be polled by a progress display.
func (r *Resolver) Waiting() []Wait {
	r.waits.mu.Lock()
	longest := map[Broker]Wait{}
	for wait := range r.waits.all {
		if known, ok := longest[wait.Broker]; !ok || wait.Since.Before(known.Since) {
			longest[wait.Broker] = *wait
		}
	}
	r.waits.mu.Unlock()
	return slices.SortedFunc(maps.Values(longest), func(a, b Wait) int {
		return cmp.Or(
			a.Since.Compare(b.Since), cmp.Compare(a.Broker.ID, b.Broker.ID), cmp.Compare(a.Broker.Addr, b.Broker.Addr),
		)
	})
}

// waits is the set of waits under way.
type waits struct {
	mu  sync.Mutex
	all map[*Wait]struct{}
}

// begin adds a wait, which the caller must pass to end.
func (w *waits) begin(wait Wait) *Wait {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.all == nil {
		w.all = map[*Wait]struct{}{}
	}
	w.all[&wait] = struct{}{}
	return &wait
}

func (w *waits) end(wait *Wait) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.all, wait)
}

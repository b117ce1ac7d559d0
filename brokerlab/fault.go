package brokerlab

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/codes"
)

// Fault makes brokers mistreat some requests of clients.
type Fault struct {
	// Keys are the APIs to strike. None means all but those that open a
	// connection: ApiVersions and SASL.
	Keys []kmsg.Key
	// Broker is the broker to strike. Zero means all.
	Broker int32
	// ClientID is the client to strike. Empty means all.
	ClientID string
	// Group, Topic and Partitions strike only requests that name them, by name or
	// by id. Code then goes to those items alone, and the others are served.
	Group      string
	Topic      string
	Partitions []int32
	// Match, if set, is asked last. It runs on handler threads, several at a
	// time, and must neither block nor change the request.
	Match func(kmsg.Request) bool
	// Count is how many requests to strike. Zero means until removed.
	Count int

	// Delay holds the request back, without holding a handler. It comes before
	// Code, Drop and Answer.
	Delay time.Duration
	// Code answers the request, and each item in it, with this error code.
	Code int16
	// Drop closes the connection without an answer.
	Drop bool
	// Answer returns the response, of the request's kind, in place of the broker's.
	// With nil the broker answers. It runs as Match does.
	Answer func(kmsg.Request) kmsg.Response
	// AfterApply lets the broker carry the request out first, so that the
	// fault strikes only its reply.
	AfterApply bool
}

// Check says what is wrong with the fault, as far as that shows without a lab.
func (f Fault) Check() error {
	switch {
	case f.Count < 0 || f.Delay < 0:
		return errors.New("a fault's count and delay cannot be negative")
	case len(f.Partitions) > 0 && f.Topic == "":
		return errors.New("a fault that names partitions must name their topic")
	case len(f.Keys) > 0 && !slices.ContainsFunc(f.Keys, f.pick().AppliesTo):
		return errors.New("the fault could never strike: its APIs do not name the kind of item that it picks")
	case f.Answer != nil && (f.Code != 0 || f.Drop):
		return errors.New("a fault with an answer can have no code, and cannot drop")
	case !f.hasEffect() && f.Match == nil:
		return errors.New("the fault has no effect: it needs a delay, a code, a drop or an answer")
	}
	return nil
}

func (f Fault) pick() codes.Pick {
	return codes.Pick{Group: f.Group, Topic: f.Topic, Partitions: f.Partitions}
}

func (f Fault) hasEffect() bool { return f.Delay > 0 || f.Code != 0 || f.Drop || f.Answer != nil }

// ArmedFault is a fault that a lab has accepted.
type ArmedFault struct {
	fault  Fault
	list   *faults
	claims atomic.Int64 // may pass the fault's Count
}

// Fault returns what was armed.
func (a *ArmedFault) Fault() Fault { return a.fault }

// Struck returns how many requests the fault has struck so far.
func (a *ArmedFault) Struck() int {
	claims := int(a.claims.Load())
	if a.fault.Count > 0 {
		return min(claims, a.fault.Count)
	}
	return claims
}

// Remove disarms the fault.
func (a *ArmedFault) Remove() {
	a.list.edit(func(all []*ArmedFault) []*ArmedFault {
		return slices.DeleteFunc(all, func(other *ArmedFault) bool { return other == a })
	})
}

// Arm makes a fault strike until it is removed or its Count is used up. A request
// is struck by at most one fault, the oldest that matches. A fault with a Match and
// no effect only watches and counts.
func (l *Lab) Arm(f Fault) (*ArmedFault, error) {
	if err := f.Check(); err != nil {
		return nil, err
	}
	if f.Broker != 0 {
		if _, err := l.node(f.Broker); err != nil {
			return nil, err
		}
	}
	f.Keys, f.Partitions = slices.Clone(f.Keys), slices.Clone(f.Partitions)
	armed := &ArmedFault{fault: f, list: &l.faults}
	l.faults.edit(func(all []*ArmedFault) []*ArmedFault { return append(all, armed) })
	return armed, nil
}

// Inject is [Lab.Arm] for a fault that is written out in a test. It arms nothing for one
// without an effect, such as a delay of zero, and panics if the lab refuses any other.
func (l *Lab) Inject(f Fault) (remove func()) {
	if !f.hasEffect() && f.Match == nil {
		return func() {}
	}
	armed, err := l.Arm(f)
	if err != nil {
		panic(fmt.Sprint("brokerlab: Inject: ", err))
	}
	return armed.Remove
}

// ArmedFaults returns the faults that can still strike, oldest first.
func (l *Lab) ArmedFaults() []*ArmedFault { return slices.Clone(l.faults.list()) }

// faults is a list that handlers read without a lock.
type faults struct {
	mu    sync.Mutex
	armed atomic.Pointer[[]*ArmedFault]
}

func (fs *faults) list() []*ArmedFault {
	if all := fs.armed.Load(); all != nil {
		return *all
	}
	return nil
}

func (fs *faults) edit(change func([]*ArmedFault) []*ArmedFault) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.armed.Store(new(change(slices.Clone(fs.list()))))
}

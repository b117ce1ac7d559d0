package admin

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/routing"
)

// outcomes holds the outcome of each item of one request.
type outcomes struct {
	write  bool
	items  []resolver.Item
	byItem map[resolver.Item]outcome
	// others are failures that belong to no item, such as a silent broker's
	// share of a listing.
	others []*resolver.ItemError
	// part is the reply that is being read.
	part resolver.Part
}

type outcome struct {
	broker int32
	err    error
}

// exchange sends req and has read enter each broker's reply into a new ledger.
// Every one of items ends with an outcome, whatever the replies hold. A listing
// has no items.
func exchange[R kmsg.Response](ctx context.Context, c *Client, req kmsg.Request, items []resolver.Item, read func(*outcomes, R), opts ...resolver.Option) *outcomes {
	l := &outcomes{write: routing.Of(kmsg.Key(req.Key())).Mutates, items: items, byItem: make(map[resolver.Item]outcome, len(items))}
	result, _ := c.r.Do(ctx, req, opts...) // The error is result.Failed.
	for _, l.part = range result.Parts {
		read(l, l.part.Response.(R))
	}
	rest := outcome{broker: resolver.NoBroker, err: resolver.ErrMissing}
	if l.write {
		rest.err = fmt.Errorf("%w: %w", resolver.ErrOutcomeUnknown, resolver.ErrMissing)
	}
	for _, f := range result.Failed {
		switch whole := f.Item == resolver.WholeRequest(); {
		case whole && len(items) > 0:
			rest = outcome{f.Broker, f.Err}
		case whole:
			l.others = append(l.others, f)
		default:
			l.byItem[f.Item] = outcome{f.Broker, f.Err}
		}
	}
	l.fill(rest)
	return l
}

// fill gives o to the items that have no outcome yet.
func (l *outcomes) fill(o outcome) {
	for _, item := range l.items {
		if _, done := l.byItem[item]; !done {
			l.byItem[item] = o
		}
	}
}

// enter records the code with which the current reply answers item, and
// reports whether that is success.
func (l *outcomes) record(item resolver.Item, code int16, message *string) bool {
	l.byItem[item] = outcome{l.part.Broker, l.errorOf(code, message)}
	return code == 0
}

// enterAll records the code of the current reply as a whole, and reports
// whether that is success.
func (l *outcomes) recordAll(code int16, message *string) bool {
	err := l.errorOf(code, message)
	if err != nil && len(l.items) == 0 {
		l.others = append(l.others, &resolver.ItemError{Item: resolver.WholeRequest(), Broker: l.part.Broker, Err: err})
	} else if err != nil {
		l.fill(outcome{l.part.Broker, err})
	}
	return err == nil
}

// errorOf knows that some refusals of a write do not prove that it failed: a
// broker that lost the controller while forwarding, or a repeat that meets its
// own work.
func (l *outcomes) errorOf(code int16, message *string) error {
	err := brokerError(code, message)
	if err != nil && l.write && (l.part.Repeated || routing.Ambiguous(code) || code == kerr.UnknownServerError.Code) {
		return fmt.Errorf("%w: %w", resolver.ErrOutcomeUnknown, err)
	}
	return err
}

// errOf returns item's error, or nil.
func (l *outcomes) errOf(item resolver.Item) error { return l.byItem[item].err }

// set replaces item's error.
func (l *outcomes) set(item resolver.Item, err error) {
	l.byItem[item] = outcome{l.byItem[item].broker, err}
}

// where lists the items whose error satisfies match.
func (l *outcomes) where(match func(error) bool) []resolver.Item {
	return slices.DeleteFunc(slices.Clone(l.items), func(item resolver.Item) bool { return !match(l.errOf(item)) })
}

func (l *outcomes) failures() []*resolver.ItemError {
	failed := slices.Clone(l.others)
	for item, o := range l.byItem {
		if o.err != nil {
			failed = append(failed, &resolver.ItemError{Item: item, Broker: o.broker, Err: o.err})
		}
	}
	return failed
}

// err returns a *resolver.PartialError with every failure, or nil.
func (l *outcomes) err() error { return resolver.Partial(l.failures()) }

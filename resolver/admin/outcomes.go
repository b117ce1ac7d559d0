package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/internal/apis"
	"github.com/kroute/kroute/routing"
)

// outcomes holds how each item of one request ended.
type outcomes struct {
	write  bool
	items  []resolver.Item
	byItem map[resolver.Item]outcome
	// others are failures that no item's result shows, such as a silent broker's
	// share of a listing.
	others []*resolver.ItemError
	// part is the reply that is being read.
	part resolver.Part
}

// An outcome is one item's error, or nil, and the broker that it came from.
type outcome struct {
	broker int32
	err    error
}

// exchange sends req and records each item's result. It calls read once for each
// broker's reply. Every one of items ends with an outcome, whatever the replies
// hold. A read that names nothing, such as a listing, has no items. A write always
// has some.
func exchange[R kmsg.Response](
	ctx context.Context, c *Client, req kmsg.Request, items []resolver.Item,
	read func(*outcomes, R), opts ...resolver.Option,
) *outcomes {
	out := &outcomes{
		write:  routing.Of(kmsg.Key(req.Key())).Mutates,
		items:  items,
		byItem: make(map[resolver.Item]outcome, len(items)),
	}
	if out.write && c.opts.validateOnly {
		dryRun := apis.ValidateOnly(req)
		if dryRun == nil {
			out.fill(outcome{resolver.NoBroker, ErrCannotValidate})
			return out
		}
		*dryRun = true
		out.write = false // A dry run changes nothing, so its outcome is never in doubt.
	}
	result, _ := c.r.Do(ctx, req, opts...) // The error is result.Failed.
	if out.write {
		c.shared.metadata.clear()
	}
	for _, part := range result.Parts {
		out.part = part
		read(out, part.Response.(R))
	}
	unanswered := outcome{broker: resolver.NoBroker, err: resolver.ErrMissing}
	if out.write {
		unanswered.err = fmt.Errorf("%w: %w", resolver.ErrOutcomeUnknown, resolver.ErrMissing)
	}
	for _, f := range result.Failed {
		switch {
		case f.Item != resolver.WholeRequest():
			out.byItem[f.Item] = outcome{f.Broker, f.Err}
		case len(items) > 0:
			unanswered = outcome{f.Broker, f.Err}
		default:
			out.others = append(out.others, f)
		}
	}
	out.fill(unanswered)
	return out
}

// fill gives rest to the items that have no outcome yet.
func (o *outcomes) fill(rest outcome) {
	for _, item := range o.items {
		if _, done := o.byItem[item]; !done {
			o.byItem[item] = rest
		}
	}
}

// record notes the code with which the current reply answers item, and reports
// whether that is success.
func (o *outcomes) record(item resolver.Item, code int16, message *string) bool {
	o.byItem[item] = outcome{o.part.Broker, o.errorFor(code, message)}
	return code == 0
}

// recordAll notes the code of the current reply as a whole, and reports whether
// that is success.
func (o *outcomes) recordAll(code int16, message *string) bool {
	err := o.errorFor(code, message)
	switch {
	case err == nil:
		return true
	case len(o.items) == 0:
		o.addFailure(resolver.WholeRequest(), o.part.Broker, err)
	default:
		o.fill(outcome{o.part.Broker, err})
	}
	return false
}

// errorFor gives the error for a code in the current reply. Some refusals of a
// write do not prove that it failed: the broker may have lost the controller
// while forwarding, or a repeat may have met its own earlier work.
func (o *outcomes) errorFor(code int16, message *string) error {
	err := brokerError(code, message)
	if err == nil || !o.write {
		return err
	}
	if o.part.Repeated || routing.Ambiguous(code) || code == kerr.UnknownServerError.Code {
		return fmt.Errorf("%w: %w", resolver.ErrOutcomeUnknown, err)
	}
	return err
}

// addFailure fails the call, and leaves the item's own outcome as it is.
func (o *outcomes) addFailure(item resolver.Item, broker int32, err error) {
	o.others = append(o.others, &resolver.ItemError{Item: item, Broker: broker, Err: err})
}

// errOf returns item's error, or nil.
func (o *outcomes) errOf(item resolver.Item) error { return o.byItem[item].err }

// set replaces item's error.
func (o *outcomes) set(item resolver.Item, err error) {
	o.byItem[item] = outcome{o.byItem[item].broker, err}
}

// succeeded lists the items that have no error.
func (o *outcomes) succeeded() []resolver.Item {
	return filter(o.items, func(item resolver.Item) bool { return o.errOf(item) == nil })
}

// inDoubt lists the items that may or may not have been written.
func (o *outcomes) inDoubt() []resolver.Item {
	return filter(o.items, func(item resolver.Item) bool {
		return errors.Is(o.errOf(item), resolver.ErrOutcomeUnknown)
	})
}

func (o *outcomes) failures() []*resolver.ItemError {
	failed := slices.Clone(o.others)
	for item, result := range o.byItem {
		if result.err != nil {
			failed = append(failed, &resolver.ItemError{Item: item, Broker: result.broker, Err: result.err})
		}
	}
	return failed
}

// err returns a *resolver.PartialError with every failure, or nil.
func (o *outcomes) err() error { return resolver.Partial(o.failures()) }

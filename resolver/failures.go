package resolver

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// NoBroker stands for a broker whose id is not known, or for none.
const NoBroker int32 = -1

// ItemError is the failure of one item.
type ItemError struct {
	Item Item
	// Broker is the last broker that the item was routed to, or NoBroker.
	Broker int32
	Err    error
}

// Failed gives the failure of an item for which no broker is to blame.
func (i Item) Failed(err error) *ItemError { return &ItemError{Item: i, Broker: NoBroker, Err: err} }

func (e *ItemError) Error() string {
	var where []string
	if e.Item.String() != "" {
		where = append(where, e.Item.String())
	}
	// The item can be the broker itself.
	if broker := fmt.Sprintf("broker %d", e.Broker); e.Broker != NoBroker && broker != e.Item.String() {
		where = append(where, broker)
	}
	return strings.Join(append(where, e.Err.Error()), ": ")
}

func (e *ItemError) Unwrap() error { return e.Err }

// PartialError lists the items of a call that failed. What the call returned
// beside it is right as far as it goes, and may be empty.
//
// errors.Is matches it if any one item matches. To put up with one kind of
// failure and still see the others, use [Ignore].
type PartialError struct {
	Errors []*ItemError
}

func (e *PartialError) Error() string {
	const shown = 3
	var lines []string
	for _, item := range e.Errors[:min(shown, len(e.Errors))] {
		lines = append(lines, item.Error())
	}
	if more := len(e.Errors) - shown; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(lines, "; ")
}

// Unwrap lets errors.Is and errors.As see each item's error.
func (e *PartialError) Unwrap() []error {
	errs := make([]error, len(e.Errors))
	for i, item := range e.Errors {
		errs[i] = item
	}
	return errs
}

// Failures returns the failed items in errs as one new list. An error that
// names no item is a failure of [WholeRequest]. What fmt.Errorf has added
// around a list belongs to no item and is left out, so add context with [Wrap].
func Failures(errs ...error) []*ItemError {
	var failed []*ItemError
	for _, err := range errs {
		failed = appendFailures(failed, err)
	}
	return failed
}

func appendFailures(failed []*ItemError, err error) []*ItemError {
	switch e := err.(type) { //nolint:errorlint // This walks the tree of errors itself.
	case nil:
		return failed
	case *PartialError:
		return append(failed, e.Errors...)
	case *ItemError:
		return append(failed, e)
	case interface{ Unwrap() error }:
		if holdsSeveral(e.Unwrap()) {
			return appendFailures(failed, e.Unwrap())
		}
	case interface{ Unwrap() []error }:
		if holdsSeveral(err) {
			return append(failed, Failures(e.Unwrap()...)...)
		}
	}
	return append(failed, WholeRequest().Failed(err))
}

// holdsSeveral reports whether err is to be taken apart. Several %w verbs make
// one sentence about one failure, while errors.Join lists separate failures.
// Only their types tell the two apart.
func holdsSeveral(err error) bool {
	if _, hasItem := errors.AsType[*ItemError](err); hasItem {
		return true
	}
	joined := reflect.TypeOf(errors.Join(errors.ErrUnsupported))
	for ; err != nil; err = errors.Unwrap(err) {
		if reflect.TypeOf(err) == joined {
			return true
		}
	}
	return false
}

// Partial sorts failed by item and returns it as a [*PartialError], or returns
// nil if it is empty.
func Partial(failed []*ItemError) error {
	if len(failed) == 0 {
		return nil
	}
	slices.SortStableFunc(failed, func(a, b *ItemError) int {
		return cmp.Or(a.Item.Compare(b.Item), cmp.Compare(a.Broker, b.Broker))
	})
	return &PartialError{Errors: failed}
}

// Join merges the errors of several calls into one [*PartialError], or nil. It
// copies every failure, so in a loop collect a list and call [Partial] once.
func Join(errs ...error) error { return Partial(Failures(errs...)) }

// Wrap puts context, such as "nothing was written", before each failure in err.
func Wrap(err error, context string) error {
	failed := Failures(err)
	for i, f := range failed {
		failed[i] = &ItemError{Item: f.Item, Broker: f.Broker, Err: fmt.Errorf("%s: %w", context, f.Err)}
	}
	return Partial(failed)
}

// Ignore returns err without the items that failed with one of targets, or nil
// if no failure is left. A write whose outcome is unknown stays, whatever code
// came with it, unless [ErrOutcomeUnknown] is among the targets.
func Ignore(err error, targets ...error) error {
	return Partial(slices.DeleteFunc(Failures(err), func(f *ItemError) bool {
		if errors.Is(f.Err, ErrOutcomeUnknown) {
			return slices.Contains(targets, ErrOutcomeUnknown)
		}
		return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(f.Err, target) })
	}))
}

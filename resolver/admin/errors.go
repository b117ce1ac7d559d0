package admin

import (
	"cmp"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
)

func partialOf(failed []*resolver.ItemError) error {
	if len(failed) == 0 {
		return nil
	}
	slices.SortStableFunc(failed, func(a, b *resolver.ItemError) int {
		return cmp.Or(a.Item.Compare(b.Item), cmp.Compare(a.Broker, b.Broker))
	})
	return &resolver.PartialError{Errors: failed}
}

// failuresIn takes the errors of typed calls apart again.
func failuresIn(errs ...error) []*resolver.ItemError {
	var failed []*resolver.ItemError
	for _, err := range errs {
		if partial, ok := errors.AsType[*resolver.PartialError](err); ok {
			failed = append(failed, partial.Errors...)
		} else if err != nil {
			failed = append(failed, &resolver.ItemError{Item: resolver.Named(""), Broker: resolver.NoBroker, Err: err})
		}
	}
	return failed
}

func itemFailure(item resolver.Item, err error) *resolver.ItemError {
	return &resolver.ItemError{Item: item, Broker: resolver.NoBroker, Err: err}
}

// explainedError is a Kafka error code with the broker's own explanation.
type explainedError struct {
	code    *kerr.Error
	message string
}

func (e *explainedError) Error() string { return e.code.Message + ": " + e.message }
func (e *explainedError) Unwrap() error { return e.code }

func brokerError(code int16, message *string) error {
	if code == 0 {
		return nil
	}
	if orZero(message) == "" {
		return kerr.TypedErrorForCode(code)
	}
	return &explainedError{kerr.TypedErrorForCode(code), *message}
}

// messageOf returns the broker's explanation, for kadm's ErrMessage fields.
func messageOf(err error) string {
	if e, ok := errors.AsType[*explainedError](err); ok {
		return e.message
	}
	return ""
}

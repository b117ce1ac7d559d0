package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/internal/transport"
)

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
	// The controller explains a denial with a dump of its request object, hundreds of characters long.
	if orZero(message) == "" || code == kerr.ClusterAuthorizationFailed.Code {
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

// refusedFor refuses a whole write for the first failure in err, which a read
// before it gave. A failure of one item would suggest that the rest were written.
func refusedFor(err error, what string) error {
	cause := resolver.Failures(err)[0]
	if cause.Item != resolver.WholeRequest() {
		what += ": " + cause.Item.String()
	}
	return &resolver.PartialError{Errors: []*resolver.ItemError{
		{Item: resolver.WholeRequest(), Broker: cause.Broker, Err: fmt.Errorf("%s: %w", what, cause.Err)},
	}}
}

// oncePerItem returns the first failure of each item in err, whose failures must be sorted.
func oncePerItem(err error) []*resolver.ItemError {
	sameItem := func(a, b *resolver.ItemError) bool { return a.Item == b.Item }
	return slices.CompactFunc(resolver.Failures(err), sameItem)
}

// leadsElsewhere reports whether a broker's address is not its own, which waiting does not mend.
func leadsElsewhere(err error) bool {
	return errors.Is(err, transport.ErrWrongBroker) || errors.Is(err, transport.ErrUnsureBroker)
}

// isSilence reports whether err says that a broker gave no answer.
func isSilence(err error) bool {
	if _, answered := errors.AsType[*kerr.Error](err); answered {
		return false
	}
	return errors.Is(err, resolver.ErrUnreachable) || errors.Is(err, context.DeadlineExceeded) ||
		errors.Is(err, context.Canceled)
}

package resolver

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
)

// The errors that are the resolver's own. Test for them with errors.Is.
var (
	// ErrOutcomeUnknown marks a write that may or may not have been applied.
	ErrOutcomeUnknown = errors.New("outcome unknown: the write may have been applied")
	// ErrReadOnly marks a write that read-only mode refused.
	ErrReadOnly = errors.New("refused in read-only mode")
	// ErrUnsupported marks an API, or a version of it, that a broker lacks.
	ErrUnsupported = errors.New("unsupported")
	// ErrUnreachable marks a broker that could not be talked to.
	ErrUnreachable = errors.New("unreachable")
	// ErrMissing marks an item that a broker left out of its reply.
	ErrMissing = errors.New("missing from the broker's reply")
	// ErrClosed marks a call on a closed Resolver.
	ErrClosed = errors.New("resolver closed")
)

// reworded is a Kafka error whose stock description would mislead.
type reworded struct {
	code *kerr.Error
	text string
}

func (e reworded) Error() string { return e.code.Message + ": " + e.text }
func (e reworded) Unwrap() error { return e.code }

// NoBroker stands for a broker whose id is not known, or for none.
const NoBroker int32 = -1

// ItemError is the failure of one item.
type ItemError struct {
	Item Item
	// Broker is the last broker that the item was routed to, or NoBroker.
	Broker int32
	Err    error
}

func (e *ItemError) Error() string {
	var where []string
	if e.Item.String() != "" {
		where = append(where, e.Item.String())
	}
	if e.Broker != NoBroker {
		where = append(where, fmt.Sprintf("broker %d", e.Broker))
	}
	return strings.Join(append(where, e.Err.Error()), ": ")
}

func (e *ItemError) Unwrap() error { return e.Err }

// PartialError lists the items of a call that failed. What the call returned
// beside it is right as far as it goes, and may be empty.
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

// Code names an error for machines: OUTCOME_UNKNOWN, READ_ONLY, UNSUPPORTED,
// Kafka's name for its error code, UNREACHABLE or TIMEOUT, whichever fits
// first. Any other error is UNKNOWN_SERVER_ERROR.
func Code(err error) string {
	kafka, fromKafka := errors.AsType[*kerr.Error](err)
	switch {
	case errors.Is(err, ErrOutcomeUnknown):
		return "OUTCOME_UNKNOWN"
	case errors.Is(err, ErrReadOnly):
		return "READ_ONLY"
	case errors.Is(err, ErrUnsupported):
		return "UNSUPPORTED"
	case fromKafka && kafka.Code == kerr.NotLeaderForPartition.Code:
		return "NOT_LEADER_OR_FOLLOWER" // kerr has the name from before Kafka 2.6
	case fromKafka:
		return kafka.Message
	case errors.Is(err, ErrUnreachable):
		return "UNREACHABLE"
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		return "TIMEOUT"
	default:
		return kerr.UnknownServerError.Message
	}
}

package resolver

import (
	"context"
	"errors"
	"fmt"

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
	// ErrInvalidArgument marks a call that was refused for what it was given.
	ErrInvalidArgument = errors.New("invalid argument")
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

// explained has a text of its own, and matches a sentinel or a Kafka error.
type explained struct{ text, matches error }

func (e *explained) Error() string   { return e.text.Error() }
func (e *explained) Unwrap() []error { return []error{e.matches, e.text} }

// Invalidf is fmt.Errorf for a bad argument. The error matches [ErrInvalidArgument].
func Invalidf(format string, args ...any) error { return Refusef(ErrInvalidArgument, format, args...) }

// Refusef is fmt.Errorf for a refusal of kroute's own. The error matches cause,
// such as the Kafka error that fits best, without repeating that one's text.
func Refusef(cause error, format string, args ...any) error {
	return &explained{text: fmt.Errorf(format, args...), matches: cause}
}

// Code names an error for machines. It is the first that fits of
// OUTCOME_UNKNOWN, READ_ONLY, UNSUPPORTED, INVALID_ARGUMENT, Kafka's name for
// its error code, UNREACHABLE, TIMEOUT and CANCELED. Any other error is FAILED,
// and nil is "".
func Code(err error) string {
	kafka, fromKafka := errors.AsType[*kerr.Error](err)
	switch {
	case err == nil:
		return ""
	case errors.Is(err, ErrOutcomeUnknown):
		return "OUTCOME_UNKNOWN"
	case errors.Is(err, ErrReadOnly):
		return "READ_ONLY"
	case errors.Is(err, ErrUnsupported):
		return "UNSUPPORTED"
	case errors.Is(err, ErrInvalidArgument):
		return "INVALID_ARGUMENT"
	case fromKafka && kafka.Code == kerr.NotLeaderForPartition.Code:
		return "NOT_LEADER_OR_FOLLOWER" // kerr has the name from before Kafka 2.6
	case fromKafka:
		return kafka.Message
	case errors.Is(err, ErrUnreachable):
		return "UNREACHABLE"
	case errors.Is(err, context.DeadlineExceeded):
		return "TIMEOUT"
	case errors.Is(err, context.Canceled), errors.Is(err, ErrClosed):
		return "CANCELED"
	default:
		return "FAILED"
	}
}

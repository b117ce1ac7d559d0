package resolver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver/internal/transport"
)

// Step is a stage of talking to a broker.
type Step string

// The steps, in order.
const (
	StepDNS      = Step(transport.StepDNS)
	StepTCP      = Step(transport.StepTCP)
	StepTLS      = Step(transport.StepTLS)
	StepVersions = Step(transport.StepVersions)
	StepSASL     = Step(transport.StepSASL)
	StepRequest  = Step(transport.StepRequest)
)

// ErrWrongListener marks a controller's port where a broker's is needed, or the
// reverse. It comes inside a [ConnectError].
var ErrWrongListener = transport.ErrWrongListener

// ConnectError says at which step the talk with an address failed, and where
// the address came from. It matches [ErrUnreachable], unless the broker was
// merely silent until the deadline.
type ConnectError struct {
	Addr string
	// Dialed differs from Addr where Config.AddressMap applied.
	Dialed string
	// Advertised is set if the address came from the cluster, and is no seed.
	Advertised bool
	Step       Step
	// Hint is the likely cause, where the failure points at one.
	Hint string
	Err  error

	outlook transport.Outlook
}

func (e *ConnectError) Error() string {
	source := "a seed"
	if e.Advertised {
		source = "from the broker's advertised.listeners"
	}
	if e.Dialed != e.Addr {
		source += ", mapped to " + e.Dialed
	}
	what := fmt.Sprint(e.Err)
	if errors.Is(e.Err, context.DeadlineExceeded) {
		what = "no answer in time"
	} else if errors.Is(e.Err, context.Canceled) {
		what = "no longer waited for"
	}
	if e.Hint != "" {
		what += ": " + e.Hint
	}
	return fmt.Sprintf("%s (%s): %s: %s", e.Addr, source, e.Step, what)
}

func (e *ConnectError) Unwrap() error { return e.Err }

// Is matches ErrUnreachable.
func (e *ConnectError) Is(target error) bool { return target == ErrUnreachable && !e.silent() }

func (e *ConnectError) silent() bool { return onlySilence(e.Err) }

// publicError gives, for an error of the transport, one that callers can test for.
func (c *Config) publicError(addr string, err error) error {
	if failure, ok := errors.AsType[*transport.Failure](err); ok {
		return &ConnectError{
			Addr: addr, Dialed: c.Reachable(addr), Advertised: !slices.Contains(c.seeds(), addr),
			Step: Step(failure.Step), Hint: failure.Hint, Err: failure.Err, outlook: failure.Outlook,
		}
	}
	if _, ok := errors.AsType[*transport.VersionError](err); ok {
		return Refusef(ErrUnsupported, "%w", err)
	}
	if errors.Is(err, transport.ErrTooLarge) {
		return Invalidf("not sent: %w", err)
	}
	if errors.Is(err, transport.ErrClosed) {
		return ErrClosed
	}
	return err
}

// brokerTooOld reports whether a broker has only earlier versions of an API than
// the request needs.
func brokerTooOld(err error) bool {
	version, ok := errors.AsType[*transport.VersionError](err)
	return ok && version.TooOld()
}

// addressErrors is the failure of each address that was tried.
type addressErrors []error

func (e addressErrors) Error() string {
	lines := make([]string, len(e))
	for i, err := range e {
		lines[i] = err.Error()
	}
	return "no broker answered: " + strings.Join(lines, "; ")
}

func (e addressErrors) Unwrap() []error { return e }

// onlySilence reports whether nothing went wrong but that the caller stopped waiting.
func onlySilence(err error) bool {
	if several, ok := errors.AsType[addressErrors](err); ok {
		return !slices.ContainsFunc(several, func(err error) bool { return !onlySilence(err) })
	}
	return isAny(err, context.DeadlineExceeded, context.Canceled)
}

// outlookOf gives the worst outlook in a failed exchange.
func outlookOf(err error) transport.Outlook {
	if several, ok := errors.AsType[addressErrors](err); ok {
		worst := transport.Transient
		for _, err := range several {
			worst = max(worst, outlookOf(err))
		}
		return worst
	}
	if failure, ok := errors.AsType[*ConnectError](err); ok {
		return failure.outlook
	}
	// A controller lists its peers only to a user who may alter the cluster.
	if sameEverywhere(err) || isAny(err, kerr.ClusterAuthorizationFailed, kerr.UnsupportedVersion) {
		return transport.Permanent
	}
	return transport.Transient
}

// sameEverywhere reports whether asking another broker would be pointless, or
// could lock an account.
func sameEverywhere(err error) bool {
	return isAny(err,
		kerr.SaslAuthenticationFailed, kerr.InconsistentClusterID, ErrUnsupported, ErrInvalidArgument, ErrClosed)
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

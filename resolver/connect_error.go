package resolver

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Step is a stage of talking to a broker.
type Step string

// The steps, in order.
const (
	StepDNS      Step = "DNS"
	StepTCP      Step = "TCP"
	StepTLS      Step = "TLS"
	StepVersions Step = "API versions"
	StepSASL     Step = "SASL"
	StepRequest  Step = "request"
)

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

	verdict verdict
}

// verdict says whether trying again can help.
type verdict uint8

const (
	transient verdict = iota
	// doubtful is a broker that hangs up on a new connection. One that restarts
	// does so too, so it takes repeats to put it down to the settings.
	doubtful
	permanent
)

func (e *ConnectError) Error() string {
	source := "a seed"
	if e.Advertised {
		source = "from the broker's advertised.listeners"
	}
	if e.Dialed != e.Addr {
		source += ", mapped to " + e.Dialed
	}
	text := fmt.Sprintf("%s (%s): %s: %v", e.Addr, source, e.Step, e.Err)
	if e.silent() {
		text = fmt.Sprintf("%s (%s): %s: no answer in time", e.Addr, source, e.Step)
	}
	if e.Hint != "" {
		text += ": " + e.Hint
	}
	return text
}

func (e *ConnectError) Unwrap() error { return e.Err }

// Is matches ErrUnreachable.
func (e *ConnectError) Is(target error) bool { return target == ErrUnreachable && !e.silent() }

func (e *ConnectError) silent() bool {
	return errors.Is(e.Err, context.DeadlineExceeded) || errors.Is(e.Err, context.Canceled)
}

// explain fills in the verdict and the hint. firstRequest is set if the
// connection has answered nothing beyond its handshake.
func (e *ConnectError) explain(cfg *Config, firstRequest bool) {
	if closed, ok := errors.AsType[*kgo.ErrFirstReadEOF](e.Err); ok {
		e.Err = closed.Unwrap() // its text guesses without knowing our settings
	}
	_, isDNS := errors.AsType[*net.DNSError](e.Err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](e.Err)
	op, isNet := errors.AsType[*net.OpError](e.Err)
	alert := isNet && op.Op == "remote error"
	hungUp := !alert && (isNet || errors.Is(e.Err, io.EOF) || errors.Is(e.Err, io.ErrUnexpectedEOF) ||
		errors.Is(e.Err, io.ErrClosedPipe) || errors.Is(e.Err, net.ErrClosed))

	switch {
	case e.silent():
	case isDNS && e.Step == StepTCP:
		e.Step = StepDNS
	case e.Step == StepTCP:
	case alert:
		e.Step, e.verdict, e.Hint = StepTLS, permanent, "the broker refused the handshake; check the client certificate"
	case e.Step == StepTLS && (notTLS || hungUp):
		e.verdict, e.Hint = doubtful, "the port does not seem to speak TLS; check security.protocol"
	case e.Step == StepVersions && cfg.TLS == nil && (hungUp || strings.Contains(e.Err.Error(), "tls alert")):
		e.verdict, e.Hint = doubtful, "the port seems to need TLS; check security.protocol"
	case e.Step == StepVersions && hungUp:
		e.verdict, e.Hint = doubtful, "the broker hung up after the TLS handshake; it may need a client certificate"
	case errors.Is(e.Err, kerr.SaslAuthenticationFailed):
		e.Step, e.verdict, e.Hint = StepSASL, permanent, "the broker refused the credentials"
	case errors.Is(e.Err, kerr.UnsupportedSaslMechanism):
		e.Step, e.verdict, e.Hint = StepSASL, permanent, "the port does not offer "+cfg.SASL.Name()
	case errors.Is(e.Err, kerr.IllegalSaslState):
		e.Step, e.verdict, e.Hint = StepSASL, permanent, "the port does not seem to use SASL; check security.protocol"
	case e.Step == StepRequest && hungUp && firstRequest && cfg.SASL == nil:
		e.verdict, e.Hint = doubtful, "if it always hangs up on the first request, the port needs SASL; check security.protocol"
	case hungUp, kgo.IsRetryableBrokerErr(e.Err), errors.Is(e.Err, kerr.RebootstrapRequired):
	default: // a bad certificate, or a reply that is malformed or too large
		e.verdict = permanent
	}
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

// verdictOf gives the gravest verdict in a failed exchange.
func verdictOf(err error) verdict {
	if several, ok := errors.AsType[addressErrors](err); ok {
		gravest := transient
		for _, err := range several {
			gravest = max(gravest, verdictOf(err))
		}
		return gravest
	}
	if failure, ok := errors.AsType[*ConnectError](err); ok {
		return failure.verdict
	}
	if errors.Is(err, ErrUnsupported) || errors.Is(err, ErrClosed) || errors.Is(err, kerr.InconsistentClusterID) {
		return permanent
	}
	return transient
}

package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Step is a stage of talking to a server.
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

// Outlook says whether trying again can help.
type Outlook uint8

// The outlooks, from best to worst.
const (
	Transient Outlook = iota
	// Doubtful is a broker that hangs up on a new connection. One that restarts
	// does so too, so it takes repeats to put it down to the settings.
	Doubtful
	Permanent
)

// Failure says at which step the talk with an address failed.
type Failure struct {
	Step Step
	// Hint is the likely cause, where the failure points at one.
	Hint    string
	Outlook Outlook
	Err     error
}

func (f *Failure) Error() string { return string(f.Step) + ": " + f.Err.Error() }
func (f *Failure) Unwrap() error { return f.Err }

// silent reports whether nothing went wrong but that the caller stopped waiting.
func (f *Failure) silent() bool {
	return errors.Is(f.Err, context.DeadlineExceeded) || errors.Is(f.Err, context.Canceled)
}

// failure works out what an error at a step most likely means.
func (c *conn) failure(step Step, err error) *Failure {
	if closed, ok := errors.AsType[*kgo.ErrFirstReadEOF](err); ok {
		err = closed.Unwrap() // Its text guesses without knowing our settings.
	}
	f := &Failure{Step: step, Err: err}
	_, isDNS := errors.AsType[*net.DNSError](err)
	switch {
	case f.silent():
	case errors.Is(err, ErrProxyRefused):
		f.conclude(step, Permanent, "check the proxy's address, user and password")
	case step == StepTCP && isDNS:
		f.Step = StepDNS
	case step == StepTCP:
	case isTLSAlert(err) && step == StepSASL:
		f.Outlook = Permanent // The broker has answered by now, so this is a server that the login asks.
	case isTLSAlert(err):
		f.conclude(StepTLS, Permanent, "the broker refused the handshake; check the client certificate")
	case isHangUp(err):
		c.explainHangUp(f)
	default:
		c.explainReply(f)
	}
	return f
}

func (f *Failure) conclude(step Step, outlook Outlook, hint string) {
	f.Step, f.Outlook, f.Hint = step, outlook, hint
}

const (
	hintNoTLS    = "the port does not seem to speak TLS; check security.protocol"
	hintNeedsTLS = "the port seems to need TLS; check security.protocol"
	hintLimit    = "the broker hangs up on new connections; check its connection limits, such as " +
		"max.connections.per.ip, and any proxy in between"
	// tlsProbeTimeout bounds the look at whether a port speaks TLS.
	tlsProbeTimeout = time.Second
)

// explainHangUp is for a server that closed the connection without a word.
func (c *conn) explainHangUp(f *Failure) {
	switch {
	case (f.Step == StepTLS || f.Step == StepVersions) && c.endpoint.handshaken.Load():
		f.conclude(StepTCP, Doubtful, hintLimit) // The same settings have worked here before.
	case f.Step == StepTLS:
		// To tell the two apart would take a connection without TLS.
		f.conclude(f.Step, Doubtful, hintNoTLS+", or else the broker's connection limits")
	case f.Step == StepVersions && c.cfg.TLS == nil:
		f.conclude(f.Step, Doubtful, hintNeedsTLS)
	case f.Step == StepVersions:
		f.conclude(f.Step, Doubtful, "the broker hung up after the TLS handshake; it may need a client certificate")
	case f.Step == StepRequest && !c.endpoint.answered.Load() && c.cfg.SASL == nil:
		f.conclude(f.Step, Doubtful,
			"if it always hangs up on the first request, the port needs SASL; check security.protocol")
	}
}

// refineHangUp tells a port that needs TLS from one that hangs up on everybody,
// as a broker does at a connection limit, by greeting it in TLS.
func (c *conn) refineHangUp(ctx context.Context, f *Failure) {
	if f.Hint != hintNeedsTLS || !isHangUp(f.Err) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, tlsProbeTimeout)
	defer cancel()
	plain, err := c.dialPlain(ctx)
	if err != nil {
		return
	}
	defer plain.Close()
	// A port that speaks TLS refuses the name or shows a certificate, which is enough.
	err = tls.Client(plain, &tls.Config{ServerName: hostOf(c.addr)}).HandshakeContext(ctx)
	if isHangUp(err) && !isTLSAlert(err) {
		f.conclude(StepTCP, Doubtful, hintLimit)
	}
}

// checkListener refuses the wrong kind of port, which a handshake shows by its APIs.
func (c *conn) checkListener() error {
	offered := *c.offered.Load()
	_, servesClients := offered[kmsg.Metadata]
	_, hasQuorum := offered[kmsg.DescribeQuorum]
	switch {
	case c.cfg.Controllers && servesClients:
		return wrongListener("this is a broker's port; give it as a bootstrap server")
	case !c.cfg.Controllers && !servesClients && hasQuorum:
		return wrongListener("this is a controller's port; give a broker's, or this one as a bootstrap controller")
	}
	return nil
}

func wrongListener(why string) *Failure {
	return &Failure{Step: StepVersions, Outlook: Permanent, Err: fmt.Errorf("%w: %s", ErrWrongListener, why)}
}

// explainReply is for a server that said something unexpected.
func (c *conn) explainReply(f *Failure) {
	_, notTLS := errors.AsType[tls.RecordHeaderError](f.Err)
	switch {
	case f.Step == StepTLS && notTLS:
		f.conclude(f.Step, Doubtful, hintNoTLS)
	case f.Step == StepVersions && c.cfg.TLS == nil && strings.Contains(f.Err.Error(), "tls alert"):
		f.conclude(f.Step, Doubtful, hintNeedsTLS) // kgo has no type for this error.
	case errors.Is(f.Err, kerr.SaslAuthenticationFailed):
		f.conclude(StepSASL, Permanent, "the broker refused the credentials")
	case errors.Is(f.Err, kerr.UnsupportedSaslMechanism):
		f.conclude(StepSASL, Permanent, "the port does not offer "+c.cfg.SASL.Name())
	case errors.Is(f.Err, kerr.IllegalSaslState):
		f.conclude(StepSASL, Permanent, "the port does not seem to use SASL; check security.protocol")
	case kgo.IsRetryableBrokerErr(f.Err), errors.Is(f.Err, kerr.RebootstrapRequired):
	default:
		f.Outlook = Permanent // It is a bad certificate, or a reply that is malformed or too large.
	}
}

func isTLSAlert(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "remote error"
}

func isTLSFailure(err error) bool {
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	return badCertificate || notTLS || isTLSAlert(err)
}

func isHangUp(err error) bool {
	_, isNet := errors.AsType[*net.OpError](err)
	return isNet || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, io.ErrClosedPipe) || errors.Is(err, net.ErrClosed)
}

package diagnose

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kroute/kroute/resolver"
)

// The causes that [Doctor] names.
const (
	CauseDNSFailed             Cause = "dns-failed"
	CauseTCPFailed             Cause = "tcp-failed"
	CauseTLSFailed             Cause = "tls-failed"
	CauseSASLFailed            Cause = "sasl-failed"
	CauseNoAnswer              Cause = "no-answer"
	CauseCertificateExpiring   Cause = "certificate-expiring"
	CauseWrongBroker           Cause = "wrong-broker"
	CauseClusterIDMismatch     Cause = "cluster-id-mismatch"
	CauseLeadersDisagree       Cause = "leaders-disagree"
	CauseCoordinatorLeaderless Cause = "coordinator-leaderless"
	CauseBrokerAbsent          Cause = "broker-absent"
)

// expiryWarning is how long before its end a certificate is reported.
const expiryWarning = 14 * 24 * time.Hour

// DoctorFacts are the outcome of connecting to every seed and every advertised address.
type DoctorFacts struct {
	Probes []Probe
	// ReplicaBrokers are the brokers to which at least one replica is assigned.
	ReplicaBrokers []int32
	// TLS and SASL say what the client is set up to use.
	TLS, SASL bool
	// ClusterID is the id that the client insists on, if any.
	ClusterID string
	// ClientCertificate is the client's own, if it has one.
	ClientCertificate *x509.Certificate
	Now               time.Time
}

// Probe is what one address answered.
type Probe struct {
	Addr string
	Seed bool
	// Brokers are those that advertise the address. More than one is a fault.
	Brokers []int32
	// Failure is nil if every step worked. Only then are APIs and RoundTrip set.
	Failure *resolver.ConnectError
	// APIs counts the APIs that the broker offers.
	APIs int
	// RoundTrip is the time of one small request on an open connection.
	RoundTrip time.Duration
	// Certificate is the one that the address presented.
	Certificate *x509.Certificate
	// Denied lists those of Brokers that whoever answered says it is not.
	Denied []int32
	// View is nil unless the address answered Metadata.
	View *View
}

// Doctor names the step at which each address fails, and what the brokers that answered disagree on.
// A finding's subject is an address or the cluster.
func Doctor(facts DoctorFacts) []Finding {
	var findings []Finding
	var answered []Probe
	for _, p := range facts.Probes {
		findings = append(findings, facts.connection(p)...)
		findings = append(findings, facts.expiry(AddressSubject(p.Addr), "broker's", p.Certificate)...)
		findings = append(findings, wrongBroker(p)...)
		if p.View != nil {
			answered = append(answered, p)
		}
	}
	findings = append(findings, facts.expiry(ClusterSubject(), "client's", facts.ClientCertificate)...)
	if len(answered) == 0 {
		return findings
	}
	if mismatch := clusterIDMismatch(answered, facts.ClusterID); mismatch != nil {
		// Two clusters disagree on everything else too.
		return append(findings, mismatch...)
	}
	return slices.Concat(
		findings,
		leadersDisagree(answered),
		leaderlessCoordinators(answered),
		absentBrokers(answered, facts.ReplicaBrokers),
	)
}

// Outcome is how one step of a connection went.
type Outcome string

// The outcomes of a step.
const (
	OutcomeOK         Outcome = "ok"
	OutcomeFailed     Outcome = "failed"
	OutcomeOff        Outcome = "off" // the client is not set up for it
	OutcomeNotReached Outcome = "not-reached"
)

// Outcomes is how each step of a connection went, in order.
type Outcomes struct {
	DNS  Outcome `json:"dns"`
	TCP  Outcome `json:"tcp"`
	TLS  Outcome `json:"tls"`
	SASL Outcome `json:"sasl"`
	API  Outcome `json:"api"`
}

// Outcomes says how far the connection of a probe came.
func (f DoctorFacts) Outcomes(p Probe) Outcomes {
	failed := f.failedStep(p)
	untried := OutcomeOK
	outcome := func(step resolver.Step, used bool) Outcome {
		switch {
		case step == failed:
			untried = OutcomeNotReached
			return OutcomeFailed
		case !used:
			return OutcomeOff
		}
		return untried
	}
	o := Outcomes{
		DNS:  outcome(resolver.StepDNS, true),
		TCP:  outcome(resolver.StepTCP, true),
		TLS:  outcome(resolver.StepTLS, f.TLS),
		SASL: outcome(resolver.StepSASL, f.SASL),
	}
	o.API = untried
	if p.Failure != nil && untried == OutcomeOK {
		o.API = OutcomeFailed
	}
	if failed == resolver.StepVersions && f.SASL {
		// A client asks for the API versions before it logs in.
		o.SASL = OutcomeNotReached
	}
	return o
}

// failedStep returns the step to blame for a probe's failure, or "". A port that needs TLS or SASL
// shows it only by hanging up a step later.
func (f DoctorFacts) failedStep(p Probe) resolver.Step {
	switch e := p.Failure; {
	case e == nil:
		return ""
	case e.Hint != "" && e.Step == resolver.StepVersions:
		return resolver.StepTLS
	case e.Hint != "" && e.Step == resolver.StepRequest && !f.SASL:
		return resolver.StepSASL
	default:
		return e.Step
	}
}

func (p Probe) origin() string {
	var sources []string
	if p.Seed {
		sources = append(sources, "the bootstrap list")
	}
	if len(p.Brokers) > 0 {
		sources = append(sources, "the advertised.listeners of "+brokerNames(p.Brokers))
	}
	return "The address comes from " + strings.Join(sources, " and ") + "."
}

func (f DoctorFacts) connection(p Probe) []Finding {
	if p.Failure == nil {
		return nil
	}
	finding := Finding{
		Severity: Critical,
		Subject:  AddressSubject(p.Addr),
		Evidence: []string{p.Failure.Error(), p.origin()},
	}
	switch f.failedStep(p) {
	case resolver.StepDNS:
		finding.Cause = CauseDNSFailed
		finding.Summary = "The host name does not resolve from here."
	case resolver.StepTCP:
		finding.Cause = CauseTCPFailed
		finding.Summary = sentence(cmp.Or(p.Failure.Hint, "no TCP connection can be made from here"))
	case resolver.StepTLS:
		finding.Cause = CauseTLSFailed
		finding.Summary = sentence(cmp.Or(p.Failure.Hint, "the TLS handshake fails"))
		if p.Certificate != nil {
			finding.Evidence = append(finding.Evidence, describeCertificate(p.Certificate))
		}
	case resolver.StepSASL:
		finding.Cause = CauseSASLFailed
		finding.Summary = sentence(cmp.Or(p.Failure.Hint, "SASL authentication fails"))
	default:
		finding.Cause = CauseNoAnswer
		finding.Summary = sentence(cmp.Or(p.Failure.Hint, "it accepts connections but gives no Kafka answer"))
		if errors.Is(p.Failure, resolver.ErrWrongListener) {
			finding.Summary = "It is a KRaft controller's port, and not a broker's."
		}
	}
	unreachable := finding.Cause == CauseDNSFailed || finding.Cause == CauseTCPFailed
	if unreachable && !p.Seed && p.Failure.Hint == "" {
		finding.Evidence = append(finding.Evidence,
			"If the broker runs, correct advertised.listeners, or say where to reach it with --map-address.")
		finding.Next = Command("doctor", []string{"--map-address", p.Addr + "=HOST:PORT"})
	}
	return []Finding{finding}
}

func describeCertificate(c *x509.Certificate) string {
	names := slices.Clone(c.DNSNames)
	for _, ip := range c.IPAddresses {
		names = append(names, ip.String())
	}
	return fmt.Sprintf("The certificate is %s (host names: %s), issued by %s, valid from %s until %s.",
		c.Subject, cmp.Or(strings.Join(names, ", "), "none"), c.Issuer,
		c.NotBefore.UTC().Format(time.DateOnly), c.NotAfter.UTC().Format(time.DateOnly))
}

func (f DoctorFacts) expiry(subject Subject, whose string, c *x509.Certificate) []Finding {
	if c == nil || c.NotAfter.Sub(f.Now) > expiryWarning {
		return nil
	}
	verb, severity := "expires", Warning
	if c.NotAfter.Before(f.Now) {
		verb, severity = "expired", Critical
	}
	return []Finding{{
		Cause:    CauseCertificateExpiring,
		Severity: severity,
		Subject:  subject,
		Summary:  fmt.Sprintf("The %s certificate %s at %s.", whose, verb, c.NotAfter.UTC().Format(time.RFC3339)),
		Evidence: []string{describeCertificate(c)},
	}}
}

func wrongBroker(p Probe) []Finding {
	if len(p.Denied) == 0 && len(p.Brokers) < 2 {
		return nil
	}
	evidence := []string{p.origin()}
	if len(p.Denied) > 0 {
		evidence = append(evidence, "The broker that answers there says that it is not "+brokerNames(p.Denied)+".")
	}
	return []Finding{{
		Cause:    CauseWrongBroker,
		Severity: Critical,
		Subject:  AddressSubject(p.Addr),
		Summary: "The address leads to another broker than one that advertises it. " +
			"Each broker needs an address of its own.",
		Evidence: evidence,
	}}
}

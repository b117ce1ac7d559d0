package diagnose

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/routing"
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
	// Failure is nil if every step worked.
	Failure *resolver.ConnectError
	// Certificate is the one that the address presented.
	Certificate *x509.Certificate
	// Denied lists those of Brokers that whoever answered says it is not.
	Denied []int32
	// View is nil unless the address answered Metadata.
	View *View
}

// View is one broker's own picture of the cluster.
type View struct {
	ClusterID string
	Brokers   []resolver.Broker
	// Leaders has each topic's leaders by partition, with -1 for none.
	Leaders map[string][]int32
	// Hosts are the brokers that hold at least one replica.
	Hosts []int32
}

// Doctor names the step at which each address fails, and what the brokers that
// answered disagree on. A finding's subject is an address or [ClusterSubject].
func Doctor(facts DoctorFacts) []Finding {
	var findings []Finding
	for _, p := range facts.Probes {
		findings = slices.Concat(findings, facts.connection(p), facts.expiry(AddressSubject(p.Addr), "broker's", p.Certificate), wrongBroker(p))
	}
	findings = append(findings, facts.expiry(ClusterSubject(), "client's", facts.ClientCertificate)...)
	answered := slices.DeleteFunc(slices.Clone(facts.Probes), func(p Probe) bool { return p.View == nil })
	if len(answered) == 0 {
		return findings
	}
	if mismatch := clusterIDMismatch(answered, facts.ClusterID); mismatch != nil {
		return append(findings, mismatch...) // two clusters disagree on everything
	}
	return slices.Concat(findings, leadersDisagree(answered), leaderlessCoordinators(answered), absentBrokers(answered))
}

// FailedStep returns the step to blame for a probe's failure, or "". A port
// that needs TLS or SASL shows it only by hanging up a step later.
func (f DoctorFacts) FailedStep(p Probe) resolver.Step {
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
	finding := Finding{Severity: Critical, Subject: AddressSubject(p.Addr), Evidence: []string{p.Failure.Error(), p.origin()}}
	switch f.FailedStep(p) {
	case resolver.StepDNS:
		finding.Cause, finding.Summary = CauseDNSFailed, "The host name does not resolve from here."
	case resolver.StepTCP:
		finding.Cause, finding.Summary = CauseTCPFailed, "No TCP connection can be made from here."
	case resolver.StepTLS:
		finding.Cause, finding.Summary = CauseTLSFailed, sentence(cmp.Or(p.Failure.Hint, "the TLS handshake fails"))
	case resolver.StepSASL:
		finding.Cause, finding.Summary = CauseSASLFailed, sentence(cmp.Or(p.Failure.Hint, "SASL authentication fails"))
	default:
		finding.Cause, finding.Summary = CauseNoAnswer, "It accepts connections but gives no Kafka answer."
	}
	if p.Certificate != nil && finding.Cause == CauseTLSFailed {
		finding.Evidence = append(finding.Evidence, describeCertificate(p.Certificate))
	}
	unreachable := finding.Cause == CauseDNSFailed || finding.Cause == CauseTCPFailed
	if unreachable && !p.Seed {
		finding.Evidence = append(finding.Evidence, "If the broker runs, correct advertised.listeners, or say where to reach it with --map-address.")
		finding.Next = Command("doctor", []string{"--map-address", p.Addr + "=HOST:PORT"})
	}
	return []Finding{finding}
}

func sentence(s string) string { return strings.ToUpper(s[:1]) + s[1:] + "." }

func describeCertificate(c *x509.Certificate) string {
	names := slices.Clone(c.DNSNames)
	for _, ip := range c.IPAddresses {
		names = append(names, ip.String())
	}
	return fmt.Sprintf("The certificate is %s (host names: %s), issued by %s, valid from %s until %s.", c.Subject,
		cmp.Or(strings.Join(names, ", "), "none"), c.Issuer, c.NotBefore.UTC().Format(time.DateOnly), c.NotAfter.UTC().Format(time.DateOnly))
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
		Cause: CauseCertificateExpiring, Severity: severity, Subject: subject, Evidence: []string{describeCertificate(c)},
		Summary: fmt.Sprintf("The %s certificate %s at %s.", whose, verb, c.NotAfter.UTC().Format(time.RFC3339)),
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
		Cause: CauseWrongBroker, Severity: Critical, Subject: AddressSubject(p.Addr), Evidence: evidence,
		Summary: "The address leads to another broker than one that advertises it. Each broker needs an address of its own.",
	}}
}

func clusterIDMismatch(answered []Probe, pinned string) []Finding {
	addresses := map[string][]string{}
	for _, p := range answered {
		addresses[p.View.ClusterID] = append(addresses[p.View.ClusterID], p.Addr)
	}
	finding := Finding{Cause: CauseClusterIDMismatch, Severity: Critical, Subject: ClusterSubject(), Summary: "The addresses belong to different clusters."}
	if len(addresses) == 1 {
		if pinned == "" || addresses[pinned] != nil {
			return nil
		}
		finding.Summary = fmt.Sprintf("This is not cluster %s, which kroute.cluster.id asks for.", pinned)
	}
	for _, id := range slices.Sorted(maps.Keys(addresses)) {
		finding.Evidence = append(finding.Evidence, fmt.Sprintf("Cluster %s answers at %s.", id, strings.Join(addresses[id], ", ")))
	}
	return []Finding{finding}
}

// leadersOf groups the addresses by the leader that they name for a partition.
// A view that lacks the partition has no say: it may just have been created.
func leadersOf(answered []Probe, topic string, partition int) map[int32][]string {
	named := map[int32][]string{}
	for _, p := range answered {
		if leaders := p.View.Leaders[topic]; partition < len(leaders) {
			named[leaders[partition]] = append(named[leaders[partition]], p.Addr)
		}
	}
	return named
}

func leadersDisagree(answered []Probe) []Finding {
	const shown = 5
	first := answered[0].View.Leaders
	var evidence []string
	count := 0
	for _, topic := range slices.Sorted(maps.Keys(first)) {
		if !slices.ContainsFunc(answered, func(p Probe) bool { return !slices.Equal(p.View.Leaders[topic], first[topic]) }) {
			continue
		}
		for partition := range first[topic] {
			named := leadersOf(answered, topic, partition)
			if len(named) < 2 {
				continue
			}
			if count++; count <= shown {
				var claims []string
				for _, leader := range slices.Sorted(maps.Keys(named)) {
					claims = append(claims, fmt.Sprintf("%d according to %s", leader, strings.Join(named[leader], ", ")))
				}
				evidence = append(evidence, fmt.Sprintf("The leader of %s/%d is %s.", topic, partition, strings.Join(claims, ", but ")))
			}
		}
	}
	if count == 0 {
		return nil
	}
	return []Finding{{
		Cause: CauseLeadersDisagree, Severity: Critical, Subject: ClusterSubject(), Evidence: evidence, Next: Command("describe-cluster", nil),
		Summary: fmt.Sprintf("The brokers disagree on the leader of %s, so one of them has stale metadata.", plural(count, "partition")),
	}}
}

func leaderlessCoordinators(answered []Probe) (findings []Finding) {
	for kind, served := range []string{routing.Group: "groups", routing.Transaction: "transactions", routing.Share: "share groups"} {
		topic := routing.CoordinatorKind(kind).Topic()
		var leaderless []int32
		all := answered[0].View.Leaders[topic]
		for partition := range all {
			if named := leadersOf(answered, topic, partition); len(named) == 1 && named[resolver.NoBroker] != nil {
				leaderless = append(leaderless, int32(partition))
			}
		}
		if len(leaderless) > 0 {
			findings = append(findings, Finding{
				Cause: CauseCoordinatorLeaderless, Severity: Critical, Subject: ClusterSubject(), Next: Command("describe-topics", nil, topic),
				Summary:  fmt.Sprintf("Some %s have no coordinator: %s has no leader for %d of %s.", served, topic, len(leaderless), plural(len(all), "partition")),
				Evidence: []string{"Without a leader: " + joinIDs(leaderless) + "."},
			})
		}
	}
	return findings
}

// absentBrokers finds the brokers that could not be probed, because a broker
// that is down is not advertised.
func absentBrokers(answered []Probe) []Finding {
	absent := slices.DeleteFunc(slices.Clone(answered[0].View.Hosts), func(id int32) bool {
		return slices.ContainsFunc(answered, func(p Probe) bool {
			return slices.ContainsFunc(p.View.Brokers, func(b resolver.Broker) bool { return b.ID == id })
		})
	})
	if len(absent) == 0 {
		return nil
	}
	return []Finding{{
		Cause: CauseBrokerAbsent, Severity: Critical, Subject: ClusterSubject(), Next: Command("describe-topics", []string{"--under-replicated-partitions"}),
		Summary:  "The cluster is without " + brokerNames(absent) + ".",
		Evidence: []string{"Replicas are assigned to " + brokerNames(absent) + ", which no broker lists as alive."},
	}}
}

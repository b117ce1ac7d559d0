package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/diagnose"
	"github.com/kroute/kroute/routing"
)

func doctorCommands() []*command {
	return []*command{{
		name: "doctor", category: categoryRouting,
		summary: "Find out why a connection fails, step by step",
		details: `It connects to each seed and each advertised broker at once, and checks DNS, TCP, TLS, SASL and the
			API versions. Then it checks that the brokers agree on the cluster id and the leaders, and that every
			coordinator partition has a leader. Each address gets a third of --timeout. Any finding means exit code 1.`,
		examples: []string{"kroute doctor", "kroute doctor --lab --scenario bad-listener"},
		run:      runDoctor,
	}}
}

// A checkup is the result for one address, or for the cluster as a whole.
type checkup struct {
	Subject string `json:"subject"`
	Broker  *int32 `json:"broker"`
	Seed    bool   `json:"seed"`
	// Steps maps dns, tcp, tls, sasl and api to ok, failed, off or not-reached.
	Steps              map[string]string  `json:"steps"`
	APIs               *int               `json:"apis"`
	RoundTripMillis    *float64           `json:"round_trip_ms"`
	CertificateExpires *time.Time         `json:"certificate_expires"`
	ClusterID          *string            `json:"cluster_id"`
	Findings           []diagnose.Finding `json:"findings"`
}

func runDoctor(ctx context.Context, s *session) error {
	facts, probes, findings := examineCluster(ctx, s)
	if slices.ContainsFunc(findings, func(f diagnose.Finding) bool { return f.Cause == diagnose.CauseLeadersDisagree }) {
		// Brokers learn of an election one by one, so look again, if there is time.
		if deadline, _ := ctx.Deadline(); time.Until(deadline) > s.timeout*2/3 {
			select {
			case <-time.After(min(time.Second, s.timeout/10)):
				facts, probes, findings = examineCluster(ctx, s)
			case <-ctx.Done():
			}
		}
	}
	if err := s.untimed.Err(); err != nil {
		return err
	}
	about := func(subject string) []diagnose.Finding {
		return slices.DeleteFunc(append([]diagnose.Finding{}, findings...), func(f diagnose.Finding) bool { return f.Subject.String() != subject })
	}
	var results []checkup
	for _, p := range probes {
		results = append(results, checkupOf(facts, p, about(p.Addr)))
	}
	results = append(results, checkup{Subject: "cluster", Findings: about("cluster")})

	var err error
	if len(findings) > 0 {
		err = verdictf("doctor found: %s", strings.Join(causesOf(findings), ", "))
	}
	return s.print(newReport(results, func(p *page) {
		drawCheckups(p, results[:len(probes)])
		s.drawFindings(p, findings)
		if len(findings) == 0 {
			drawAllClear(p, probes[0].View)
		}
	}), err)
}

func causesOf(findings []diagnose.Finding) (causes []string) {
	for _, f := range findings {
		if !slices.Contains(causes, string(f.Cause)) {
			causes = append(causes, string(f.Cause))
		}
	}
	return causes
}

func examineCluster(ctx context.Context, s *session) (diagnose.DoctorFacts, []*probe, []diagnose.Finding) {
	cfg := s.config
	probes := surveyCluster(ctx, cfg, s.timeout/3)
	facts := diagnose.DoctorFacts{TLS: cfg.TLS != nil, SASL: cfg.SASL != nil, ClusterID: cfg.ClusterID, Now: time.Now()}
	if facts.TLS && len(cfg.TLS.Certificates) > 0 {
		facts.ClientCertificate = cfg.TLS.Certificates[0].Leaf
	}
	for _, p := range probes {
		facts.Probes = append(facts.Probes, p.Probe)
	}
	return facts, probes, diagnose.Doctor(facts)
}

func stepNames() []string { return []string{"dns", "tcp", "tls", "sasl", "api"} }

func checkupOf(facts diagnose.DoctorFacts, p *probe, findings []diagnose.Finding) checkup {
	c := checkup{Subject: p.Addr, Seed: p.Seed, Steps: map[string]string{}, Findings: findings}
	if len(p.Brokers) > 0 {
		c.Broker = &p.Brokers[0]
	}
	if p.Certificate != nil {
		c.CertificateExpires = &p.Certificate.NotAfter
	}
	if p.View != nil {
		c.ClusterID = &p.View.ClusterID
	}
	if p.Failure == nil {
		c.APIs, c.RoundTripMillis = &p.apis, new(float64(p.roundTrip.Microseconds())/1000)
	}
	failed := strings.ToLower(string(facts.FailedStep(p.Probe)))
	if failed != "" && !slices.Contains(stepNames(), failed) {
		failed = "api"
	}
	state := "ok"
	for _, step := range stepNames() {
		switch {
		case step == failed:
			c.Steps[step], state = "failed", "not-reached"
		case step == "tls" && !facts.TLS, step == "sasl" && !facts.SASL:
			c.Steps[step] = "off"
		case step == "sasl" && facts.FailedStep(p.Probe) == resolver.StepVersions:
			c.Steps[step] = "not-reached" // versions are exchanged before SASL
		default:
			c.Steps[step] = state
		}
	}
	return c
}

func drawCheckups(p *page, checkups []checkup) {
	p.table("ADDRESS", "BROKER", "SEED", "DNS", "TCP", "TLS", "SASL", "API", "RTT-MS")
	for _, c := range checkups {
		row := []cell{text(c.Subject), optional(c.Broker), yesNo(c.Seed)}
		for _, step := range stepNames() {
			switch state := c.Steps[step]; {
			case state == "not-reached":
				row = append(row, unknown())
			case state == "failed":
				row = append(row, text(state).in(toneBad))
			case state == "off":
				row = append(row, text(state).in(toneFaint))
			case step == "tls" && c.CertificateExpires != nil && !p.tsv:
				row = append(row, text("ok until "+c.CertificateExpires.UTC().Format(time.DateOnly)).in(toneGood))
			default:
				row = append(row, text(state).in(toneGood))
			}
		}
		roundTrip := unknown()
		if c.RoundTripMillis != nil {
			roundTrip = measuref("%.1f", *c.RoundTripMillis)
		}
		p.row(append(row, roundTrip)...)
	}
}

func drawAllClear(p *page, view *diagnose.View) {
	p.linef(toneGood, "Every address answers, and all agree on the cluster id, %s, and on the leaders.", view.ClusterID)
	if view.Leaders[routing.Group.Topic()] == nil {
		p.linef(tonePlain, "Coordinators were not checked: %s does not exist yet, or this user may not describe it.", routing.Group.Topic())
	} else {
		p.linef(toneGood, "Every coordinator partition has a leader.")
	}
}

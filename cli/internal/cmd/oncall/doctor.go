package oncall

import (
	"context"
	"time"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/diagnose"
	"github.com/kroute/kroute/resolver/inspect"
	"github.com/kroute/kroute/routing"
)

func doctorCommand() *app.Command {
	return &app.Command{
		Name: "doctor", Category: app.OnCall,
		Summary: "Find out why a connection fails, step by step",
		Details: "It connects to each seed and each advertised broker at once, and checks DNS, TCP, TLS, SASL and " +
			"the API versions. Then it checks that the brokers agree on the cluster id and the leaders, and that " +
			"every coordinator partition has a leader. Each address gets a third of --timeout. " +
			"Any finding means exit code 1.",
		Examples: []string{"kroute doctor", "kroute doctor --lab --scenario bad-listener"},
		Run:      runDoctor,
	}
}

// A doctorRow is the result for one address, or for the cluster as a whole.
type doctorRow struct {
	Subject            diagnose.Subject   `json:"subject"`
	Broker             *int32             `json:"broker"`
	Seed               bool               `json:"seed"`
	Steps              *diagnose.Outcomes `json:"steps"`
	APIs               *int               `json:"apis"`
	RoundTripMillis    *float64           `json:"round_trip_ms"`
	CertificateExpires *time.Time         `json:"certificate_expires"`
	ClusterID          *string            `json:"cluster_id"`
	Findings           []diagnose.Finding `json:"findings"`
}

func runDoctor(ctx context.Context, s *app.Session) error {
	d, gaps := inspect.Doctor(ctx, s.Client, inspect.DoctorOptions{OnProbe: s.Watch})
	if d == nil {
		return gaps
	}
	var rows []doctorRow
	for _, probe := range d.Probes {
		rows = append(rows, addressRow(d, probe))
	}
	cluster := diagnose.ClusterSubject()
	rows = append(rows, doctorRow{Subject: cluster, Findings: findingsAbout(d.Findings, cluster)})

	err := gaps
	if len(d.Findings) > 0 {
		err = resolver.Join(gaps, app.Verdictf("doctor found: %s", causesOf(d.Findings)))
	}
	return s.Print(render.NewReport(rows, func(p *render.Page) {
		drawAddresses(p, rows[:len(d.Probes)])
		s.DrawFindings(p, d.Findings)
		if err == nil {
			drawAgreement(p, d.Probes[0].View)
		}
	}), err)
}

func addressRow(d *inspect.Diagnosis, p diagnose.Probe) doctorRow {
	subject := diagnose.AddressSubject(p.Addr)
	row := doctorRow{
		Subject:  subject,
		Seed:     p.Seed,
		Steps:    new(d.Outcomes(p)),
		Findings: findingsAbout(d.Findings, subject),
	}
	if len(p.Brokers) > 0 {
		row.Broker = &p.Brokers[0]
	}
	if p.Certificate != nil {
		row.CertificateExpires = &p.Certificate.NotAfter
	}
	if p.View != nil {
		row.ClusterID = &p.View.ClusterID
	}
	if p.Failure == nil {
		row.APIs = &p.APIs
		row.RoundTripMillis = new(float64(p.RoundTrip.Microseconds()) / 1000)
	}
	return row
}

func drawAddresses(p *render.Page, rows []doctorRow) {
	p.Table("ADDRESS", "BROKER", "SEED", "DNS", "TCP", "TLS", "SASL", "API", "RTT-MS")
	for _, r := range rows {
		tls := outcomeCell(r.Steps.TLS)
		if r.Steps.TLS == diagnose.OutcomeOK && r.CertificateExpires != nil && !p.TSV {
			tls = render.Text("ok until " + r.CertificateExpires.UTC().Format(time.DateOnly)).In(render.Good)
		}
		roundTrip := render.Unknown()
		if r.RoundTripMillis != nil {
			roundTrip = render.Measuref("%.1f", *r.RoundTripMillis)
		}
		p.Row(render.Text(r.Subject.Name), render.Optional(r.Broker), render.YesNo(r.Seed),
			outcomeCell(r.Steps.DNS), outcomeCell(r.Steps.TCP), tls, outcomeCell(r.Steps.SASL),
			outcomeCell(r.Steps.API), roundTrip)
	}
}

func outcomeCell(outcome diagnose.Outcome) render.Cell {
	switch outcome {
	case diagnose.OutcomeNotReached:
		return render.Unknown()
	case diagnose.OutcomeFailed:
		return render.Text(outcome).In(render.Bad)
	case diagnose.OutcomeOff:
		return render.Text(outcome).In(render.Faint)
	}
	return render.Text(outcome).In(render.Good)
}

func drawAgreement(p *render.Page, view *diagnose.View) {
	p.Linef(render.Good, "Every address answers, and all agree on the cluster id, %s, and on the leaders.",
		view.ClusterID)
	if offsets := routing.Group.Topic(); view.Leaders[offsets] == nil {
		p.Linef(render.Plain, "Coordinators were not checked: %s does not exist yet, or this user may not describe it.",
			offsets)
	} else {
		p.Linef(render.Good, "Every coordinator partition has a leader.")
	}
}

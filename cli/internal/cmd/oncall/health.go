package oncall

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/diagnose"
	"github.com/kroute/kroute/resolver/human"
	"github.com/kroute/kroute/resolver/inspect"
)

type healthOptions struct {
	inspect.HealthOptions
	waitOptions
}

// HealthCommand is apart from [Commands], so that help can begin with it and go on with lag.
func HealthCommand() *app.Command {
	o := new(healthOptions)
	return &app.Command{
		Name: "health", Category: app.OnCall,
		Summary: "Say whether the cluster is all right, and if not, why",
		Details: "It checks the brokers, the KRaft quorum, the disks, the partitions, reassignments and their " +
			"throttles, open transactions, and what retention is about to take from groups. Findings come worst " +
			"first, one for each root cause. It exits with 1 if a finding is critical, else with 3 if something " +
			"could not be checked, else with 0.",
		Examples: []string{
			"kroute health",
			"kroute health --lab --scenario broker-down",
			"kroute health --wait --strict --wait-timeout 10m",
		},
		Flags: append(o.flags("the cluster is healthy"),
			app.Bool(&o.Strict, "strict", "count warnings too, such as a broker that is catching up"),
			app.Duration(&o.SilentAfter, "silent-after",
				"call a broker silent after this `DURATION`; by default 2s, or longer on a slow link"),
		),
		Parse: o.parse,
		Run:   o.run,
	}
}

func (o *healthOptions) parse(in app.Input) error {
	if o.SilentAfter > in.Timeout/2 {
		return app.Usagef("--silent-after must be at most half of --timeout (%v)", in.Timeout)
	}
	return o.check(in)
}

func (o *healthOptions) run(ctx context.Context, s *app.Session) error {
	look := func(ctx context.Context) (*inspect.HealthReport, error) {
		return inspect.Health(ctx, s.Client, o.HealthOptions)
	}
	health := gate[inspect.HealthReport]{look: look, judge: judgeHealth, print: printHealth}
	return runGate(ctx, s, o.waitOptions, health)
}

func judgeHealth(report *inspect.HealthReport, gaps error) (verdict diagnose.Verdict, awaited string) {
	if report.Healthy == diagnose.No {
		return diagnose.No, causesOf(report.Findings)
	}
	return report.Healthy, fmt.Sprintf("cannot check %s: %v", checkNames(report, inspect.Incomplete), gaps)
}

func printHealth(s *app.Session, health *inspect.HealthReport, gaps error) error {
	if health == nil {
		return gaps
	}
	report := render.NewReport(health.Findings, func(p *render.Page) {
		if p.TSV {
			listFindings(s, p, health.Findings)
			return
		}
		drawHeadline(p, health)
		for _, f := range health.Findings {
			drawHealthFinding(s, p, f)
		}
		drawChecks(p, health)
	})
	report.Answered = 1 // No finding is an answer too.
	report.Summary = healthSummary{health.Healthy, health.Checks}
	if health.Healthy == diagnose.No {
		gaps = resolver.Join(gaps, app.Verdictf("not healthy: %s", causesOf(health.Findings)))
	}
	return s.Print(report, gaps)
}

type healthSummary struct {
	Healthy diagnose.Verdict `json:"healthy"`
	Checks  []inspect.Check  `json:"checks"`
}

func drawHeadline(p *render.Page, health *inspect.HealthReport) {
	critical := 0
	for _, f := range health.Findings {
		if f.Severity == diagnose.Critical {
			critical++
		}
	}
	var counts []string
	if critical > 0 {
		counts = append(counts, human.Count(critical, "critical finding"))
	}
	if warnings := len(health.Findings) - critical; warnings > 0 {
		counts = append(counts, human.Count(warnings, "warning"))
	}
	found := strings.Join(counts, " and ")
	switch {
	case health.Healthy == diagnose.No:
		p.Linef(render.Bad, "Not healthy: %s.", found)
	case health.Healthy == diagnose.CannotTell && found == "":
		p.Linef(render.Warn, "Cannot tell: nothing wrong was found, but not everything could be checked.")
	case health.Healthy == diagnose.CannotTell:
		p.Linef(render.Warn, "Cannot tell: %s, and not everything could be checked.", found)
	case found != "":
		p.Linef(render.Warn, "Serving, with %s.", found)
	default:
		p.Linef(render.Good, "Healthy: %s, %s, %s.", human.Count(health.Brokers, "broker"),
			human.Count(health.Topics, "topic"), human.Count(health.Partitions, "partition"))
	}
}

func drawHealthFinding(s *app.Session, p *render.Page, f diagnose.Finding) {
	tone := render.Warn
	if f.Severity == diagnose.Critical {
		tone = render.Bad
	}
	p.Gap()
	p.Linef(tone, "%s  %s: %s", strings.ToUpper(string(f.Severity)), f.Subject, f.Cause)
	s.DrawExplanation(p, f)
}

func drawChecks(p *render.Page, health *inspect.HealthReport) {
	const indent = "            "
	p.Gap()
	if names := checkNames(health, inspect.Checked); names != "" {
		p.Paragraph(render.Faint, "Checked:    ", indent, names)
	}
	if names := checkNames(health, inspect.Skipped); names != "" {
		p.Paragraph(render.Faint, "Skipped:    ", indent, names+" (not offered by this cluster)")
	}
	if names := checkNames(health, inspect.Incomplete); names != "" {
		p.Paragraph(render.Warn, "Incomplete: ", indent, names)
	}
}

func checkNames(health *inspect.HealthReport, status inspect.CheckStatus) string {
	matching := slices.DeleteFunc(slices.Clone(health.Checks), func(c inspect.Check) bool { return c.Status != status })
	return strings.Join(render.MapEach(matching, func(c *inspect.Check) string { return c.Name }), ", ")
}

func listFindings(s *app.Session, p *render.Page, findings []diagnose.Finding) {
	p.Table("SEVERITY", "CAUSE", "SUBJECT", "SUMMARY", "NEXT")
	for _, f := range findings {
		next := render.Unknown()
		if !f.Next.IsZero() {
			next = render.Text(s.Suggest(f.Next.Command, f.Next.Flags, f.Next.Operands...))
		}
		p.Row(render.Text(f.Severity), render.Text(f.Cause), render.Text(f.Subject.String()),
			render.Text(f.Summary), next)
	}
}

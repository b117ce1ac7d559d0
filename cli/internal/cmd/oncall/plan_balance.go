package oncall

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/formats"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver/diagnose"
	"github.com/kroute/kroute/resolver/human"
	"github.com/kroute/kroute/resolver/inspect"
)

type planBalanceOptions struct {
	diagnose.PlanOptions
	tolerancePercent int
	sample           time.Duration
}

func planBalanceCommand() *app.Command {
	o := &planBalanceOptions{tolerancePercent: 100 * diagnose.DefaultTolerance, sample: defaultTrafficSample}
	return &app.Command{
		Name: "plan-balance", Category: app.Balance,
		Summary: "Write a reassignment that evens out the brokers, or drains some",
		Details: "It changes nothing. The plan goes to stdout as Apache's reassignment JSON, and a summary to " +
			"stderr; -o json and -o tsv list the moves instead. " +
			"Run the plan with reassign-partitions, then elect-leaders.\n\n" +
			"It evens out leaders, traffic, replicas and bytes. It changes leaders before it moves replicas, " +
			"and copies as little as it can. It also evens out each topic, and parts replicas that share a rack. " +
			"It uses no cordoned broker, and fills no disk. " +
			"A drain, or a new replication factor, copies only what that needs.",
		Examples: []string{
			"kroute plan-balance --lab --scenario uneven > plan.json",
			"kroute plan-balance -b localhost:9092 --drain 4 > plan.json",
			"kroute plan-balance -b localhost:9092 --topic orders --replication-factor 3 > plan.json",
		},
		Flags: []cli.Flag{
			app.IDs(&o.Drain, "drain", "move every replica off this `BROKER`"),
			app.List(&o.Topics, "topic", "change only this `TOPIC`"),
			app.Pattern(&o.Pattern, "change only topics whose whole name matches this `REGEXP`, but for Kafka's own"),
			app.Bool(&o.ExcludeInternal, "exclude-internal", "leave Kafka's own topics as they are"),
			app.Int(&o.ReplicationFactor, "replication-factor", 1, math.MaxInt16,
				"give the chosen topics `N` replicas"),
			app.Int(&o.tolerancePercent, "tolerance", 1, 100, "leave brokers within this `PERCENT` of the mean"),
			app.Bool(&o.IgnoreRacks, "ignore-racks", "let a partition end up on fewer racks"),
			trafficSampleFlag(&o.sample),
		},
		Parse: o.parse,
		Run:   o.run,
	}
}

func (o *planBalanceOptions) parse(in app.Input) error {
	if o.ReplicationFactor > 0 && len(o.Topics) == 0 && o.Pattern == nil {
		return app.Usagef("--replication-factor needs --topic or --pattern")
	}
	o.Tolerance = float64(o.tolerancePercent) / 100
	return checkSample(in, o.sample)
}

func (o *planBalanceOptions) run(ctx context.Context, s *app.Session) error {
	plan, gaps := inspect.PlanBalance(ctx, s.Client, o.sample, o.PlanOptions)
	if plan == nil {
		return gaps
	}
	err := render.Draw(s.Err, render.PageFor(s.Err), func(p *render.Page) { summarizePlan(s, p, *plan) })
	if err != nil {
		return err
	}
	report := render.TableReport(plan.Moves, []string{"TOPIC", "PARTITION", "FROM", "TO"}, moveCells)
	report.Answered = 1 // An empty plan is an answer.
	if s.Format == render.Table {
		report.View = render.RawText(formats.FormatReassignments(reassignmentsOf(*plan)))
	}
	return s.Print(report, gaps)
}

func moveCells(m diagnose.Move) []render.Cell {
	return []render.Cell{render.Text(m.Topic), render.Number(m.Partition), render.Numbers(m.From), render.Numbers(m.To)}
}

func reassignmentsOf(plan diagnose.Plan) []formats.Reassignment {
	var entries []formats.Reassignment
	for _, m := range plan.Moves {
		if !slices.Equal(m.From, m.To) {
			entries = append(entries, formats.Reassignment{Topic: m.Topic, Partition: m.Partition, Replicas: m.To})
		}
	}
	return entries
}

func summarizePlan(s *app.Session, p *render.Page, plan diagnose.Plan) {
	copies, elections := 0, 0
	for _, m := range plan.Moves {
		copies += m.Copies
		if m.Election {
			elections++
		}
	}
	if len(plan.Moves) == 0 {
		p.Linef(render.Good, "Nothing to move.")
	} else {
		drawChanges(p, plan)
		p.Linef(render.Strong, "Leaders to change: %d. Replicas to copy: %d (%s).",
			elections, copies, bytesOrUnknown(plan.Bytes))
	}
	for _, note := range plan.Notes {
		p.Linef(render.Warn, "%s", note)
	}
	switch {
	case s.Format != render.Table || len(plan.Moves) == 0:
		return
	case len(reassignmentsOf(plan)) == 0:
		p.Linef(render.Plain, "No reassignment is needed. Run:")
	default:
		p.Linef(render.Plain, "Save the plan as plan.json, then run:")
		flags := []string{"--reassignment-json-file", "plan.json", "--wait"}
		p.Linef(render.Plain, "  %s", s.Suggest("reassign-partitions", flags))
	}
	if elections > 0 {
		p.Linef(render.Plain, "  %s", s.Suggest("elect-leaders", []string{"--all-topic-partitions"}))
	}
	if copies > 0 {
		p.Linef(render.Plain, "That copies at full speed; --throttle and --max-moves leave room for clients.")
	}
}

func drawChanges(p *render.Page, plan diagnose.Plan) {
	p.Table("BROKER", "LEADERS", "REPLICAS", "BYTES", "TRAFFIC (ESTIMATE)")
	for _, was := range plan.Before {
		now := diagnose.Load{Bytes: new(int64), Traffic: new(float64)} // for a drained broker that is down
		if i := slices.IndexFunc(plan.After, func(l diagnose.Load) bool { return l.Broker == was.Broker }); i >= 0 {
			now = plan.After[i]
		}
		p.Row(render.Number(was.Broker),
			render.Measuref("%d → %d", was.Leaders, now.Leaders),
			render.Measuref("%d → %d", was.Replicas, now.Replicas),
			render.Measuref("%s → %s", bytesOrUnknown(was.Bytes), bytesOrUnknown(now.Bytes)),
			render.Measuref("%s → %s", rateOrUnknown(was.Traffic), rateOrUnknown(now.Traffic)))
	}
}

func bytesOrUnknown(n *int64) string {
	if n == nil {
		return "unknown"
	}
	return human.Size(*n)
}

func rateOrUnknown(rate *float64) string {
	if rate == nil {
		return "unknown"
	}
	return fmt.Sprintf("%.0f/s", *rate)
}

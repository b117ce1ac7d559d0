package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/cli/internal/formats"
	"github.com/kroute/kroute/resolver/diagnose"
)

func planBalanceCommand() *command {
	return &command{
		name: "plan-balance", category: categoryBalance,
		summary: "Write a reassignment that evens out the brokers, or drains some",
		details: "It changes nothing. The plan goes to stdout as Apache's reassignment JSON, and a summary to stderr; " +
			"-o json and -o tsv list the moves instead. Run the plan with reassign-partitions, then elect-leaders.\n\n" +
			"It evens out leaders, traffic, replicas and bytes. It changes leaders before it moves replicas, copies as little as it can, " +
			"and keeps each partition on as many racks. A drain copies the replicas of the drained brokers and no others.",
		examples: []string{"kroute plan-balance --lab --scenario uneven > plan.json", "kroute plan-balance -b localhost:9092 --drain 4 > plan.json"},
		flags: []cli.Flag{
			listFlag("drain", "move every replica off this `BROKER`"),
			intFlag("tolerance", 100*diagnose.DefaultTolerance, "leave brokers within this `PERCENT` of the mean"),
			boolFlag("ignore-racks", "let a partition end up on fewer racks"),
			trafficSampleFlag(),
		},
		run: runPlanBalance,
	}
}

func runPlanBalance(ctx context.Context, s *session) error {
	drain, err := s.idList("drain")
	if err = errors.Join(err, s.checkSample()); err != nil {
		return err
	}
	tolerance := s.flags.Int64("tolerance")
	if tolerance < 1 || tolerance > 100 {
		return usageErrorf("--tolerance must be from 1 to 100")
	}
	v, err := s.censusWithReassignments(ctx)
	if err != nil {
		return err
	}
	gaps := gather(ctx, v.readSizes, v.readRates)
	if err := s.untimed.Err(); err != nil {
		return err
	}
	plan, err := diagnose.PlanBalance(v.Cluster, diagnose.PlanOptions{
		Drain: drain, Tolerance: float64(tolerance) / 100, IgnoreRacks: s.flags.Bool("ignore-racks"),
	})
	if err != nil {
		return fmt.Errorf("no plan: %w", err)
	}
	if err := draw(s.Err, pageFor(s.Err), func(p *page) { s.summarizePlan(p, plan) }); err != nil {
		return err
	}
	return s.printPlan(plan, gaps)
}

// censusWithReassignments lists them before and after it reads the metadata, since one may end or begin
// in between. Meanwhile a partition has its old and new replicas, and a plan would keep them all.
func (s *session) censusWithReassignments(ctx context.Context) (*census, error) {
	const unsure = "cannot tell whether a reassignment is running: %w"
	before, err := s.admin.ListPartitionReassignments(ctx, nil)
	if err != nil {
		return nil, fmt.Errorf(unsure, err)
	}
	v, err := s.newCensus(ctx)
	if err != nil {
		return nil, err
	}
	after, err := s.admin.ListPartitionReassignments(ctx, nil)
	if err != nil {
		return nil, fmt.Errorf(unsure, err)
	}
	for i := range v.Partitions {
		p := &v.Partitions[i]
		_, was := before[p.Topic][p.Partition]
		_, is := after[p.Topic][p.Partition]
		p.Reassigning = was || is
	}
	return v, nil
}

func (s *session) printPlan(plan diagnose.Plan, gaps error) error {
	r := tableReport(plan.Moves, []string{"TOPIC", "PARTITION", "FROM", "TO"}, func(m diagnose.Move) []cell {
		return []cell{text(m.Topic), number(m.Partition), numbers(m.From), numbers(m.To)}
	})
	r.answered = 1 // an empty plan is an answer
	if s.format == formatTable {
		if _, err := s.Out.Write(formats.FormatReassignments(reassignmentsOf(plan))); err != nil {
			return fmt.Errorf("writing the plan: %w", err)
		}
		r.view = func(*page) {}
	}
	return s.print(r, gaps)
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

func (s *session) summarizePlan(p *page, plan diagnose.Plan) {
	copies, elections := 0, 0
	for _, m := range plan.Moves {
		copies += m.Copies
		if m.Election {
			elections++
		}
	}
	if len(plan.Moves) == 0 {
		p.linef(toneGood, "Nothing to move.")
	} else {
		drawChanges(p, plan)
		p.linef(toneStrong, "Leaders to change: %d. Replicas to copy: %d (%s).", elections, copies, bytesOrUnknown(plan.Bytes))
	}
	for _, note := range plan.Notes {
		p.linef(toneWarn, "%s", note)
	}
	switch {
	case s.format != formatTable || len(plan.Moves) == 0:
		return
	case len(reassignmentsOf(plan)) == 0:
		p.linef(tonePlain, "No reassignment is needed. Run:")
	default:
		p.linef(tonePlain, "Save the plan as plan.json, then run:")
		p.linef(tonePlain, "  %s", s.suggest("reassign-partitions", []string{"--reassignment-json-file", "plan.json", "--wait"}))
	}
	if elections > 0 {
		p.linef(tonePlain, "  %s", s.suggest("elect-leaders", []string{"--all-topic-partitions"}))
	}
}

func drawChanges(p *page, plan diagnose.Plan) {
	p.table("BROKER", "LEADERS", "REPLICAS", "BYTES", "TRAFFIC (ESTIMATE)")
	for _, was := range plan.Before {
		now := diagnose.Load{Bytes: new(int64), Traffic: new(float64)} // for a drained broker that is down
		if i := slices.IndexFunc(plan.After, func(l diagnose.Load) bool { return l.Broker == was.Broker }); i >= 0 {
			now = plan.After[i]
		}
		p.row(number(was.Broker),
			measuref("%d → %d", was.Leaders, now.Leaders),
			measuref("%d → %d", was.Replicas, now.Replicas),
			measuref("%s → %s", bytesOrUnknown(was.Bytes), bytesOrUnknown(now.Bytes)),
			measuref("%s → %s", rateOrUnknown(was.Traffic), rateOrUnknown(now.Traffic)))
	}
}

func bytesOrUnknown(n *int64) string {
	if n == nil {
		return "unknown"
	}
	return byteSize(*n).String()
}

func rateOrUnknown(rate *float64) string {
	if rate == nil {
		return "unknown"
	}
	return fmt.Sprintf("%.0f/s", *rate)
}

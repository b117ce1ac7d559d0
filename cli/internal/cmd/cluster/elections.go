package cluster

import (
	"context"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/formats"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver/change"
	"github.com/kroute/kroute/resolver/human"
)

type electLeadersOptions struct {
	app.Selection
	kind, path string
	all        bool

	how kadm.ElectLeadersHow
}

func electLeadersCommand() *app.Command {
	o := &electLeadersOptions{kind: "preferred"}
	return &app.Command{
		Name: "elect-leaders", Category: app.Cluster, Operands: "[TOPIC…]", Asks: true,
		Summary: "Move leadership to the preferred replicas, or force a leader for offline partitions",
		Details: `Name topics, a file of kafka-leader-election, or --all-topic-partitions. A partition that needs no
			election is unchanged, which is no error. An unclean election asks first: it may choose a replica that
			lacks acknowledged records, which are then lost. Its plan names the brokers that would lose none.`,
		Examples: []string{
			"kroute elect-leaders --all-topic-partitions", "kroute elect-leaders orders:3 --election-type unclean",
		},
		Flags: o.Flags(
			app.WholeTopicPattern(&o.Pattern),
			app.String(&o.kind, "election-type", "the `TYPE`: preferred or unclean"),
			app.Bool(&o.all, "all-topic-partitions", "every partition that needs an election"),
			app.String(&o.path, "path-to-json-file",
				"a `FILE` such as "+`{"partitions":[{"topic":"t","partition":0}]}`),
		),
		Parse: o.parse,
		Plan:  o.plan,
	}
}

func (o *electLeadersOptions) parse(in app.Input) error {
	switch strings.ToLower(o.kind) {
	case "preferred":
		o.how = kadm.ElectPreferredReplica
	case "unclean":
		o.how = kadm.ElectLiveReplica
	default:
		return app.Usagef("--election-type is preferred or unclean, not %q", o.kind)
	}
	if err := o.Parse(in); err != nil {
		return err
	}
	if app.CountTrue(len(o.Set) > 0, o.Pattern != nil, o.path != "", o.all) != 1 {
		return app.Usagef("name the partitions in one way: topics, --pattern, --path-to-json-file or " +
			"--all-topic-partitions")
	}
	if o.path == "" {
		return nil
	}
	partitions, err := app.ParseFile(in, o.path, formats.ParseElections)
	for _, p := range partitions {
		o.Set.Add(p.Topic, p.Partition)
	}
	return err
}

func (o *electLeadersOptions) elections(
	ctx context.Context, s *app.Session,
) (*change.Plan[*change.ElectionChange], error) {
	if o.all {
		return change.AllElections(ctx, s.Client, o.how)
	}
	if err := o.Match(ctx, s); err != nil {
		return nil, err
	}
	return change.Elections(ctx, s.Client, o.how, o.Set)
}

func (o *electLeadersOptions) plan(ctx context.Context, s *app.Session) (*app.Write, error) {
	plan, err := o.elections(ctx, s)
	if plan == nil {
		return nil, err
	}
	if plan.Count(change.Unchanged) == len(plan.Changes) {
		s.Notef("No partition that this user can see needs an election.")
	}
	action := "Elect " + strings.ToLower(o.kind) + " leaders for " +
		human.Count(plan.Count(change.Planned), "partition")
	return &app.Write{
		Plan: plan, Action: action, Report: func() render.Report { return electionsReport(plan.Changes) },
	}, err
}

type electionRow struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Old       *int32 `json:"old_leader"`
	New       *int32 `json:"leader"`
	render.Outcome
}

func electionsReport(changes []*change.ElectionChange) render.Report {
	var rows []electionRow
	for _, c := range changes {
		rows = append(rows, electionRow{
			c.Topic, c.Partition, render.Known(c.Old), render.Known(c.New), render.OutcomeOf(c, "elected"),
		})
	}
	return render.StatusReport(rows, []string{"TOPIC", "PARTITION", "OLD", "NEW"}, func(r electionRow) []render.Cell {
		return []render.Cell{
			render.Text(r.Topic), render.Number(r.Partition), render.Optional(r.Old), render.Optional(r.New),
		}
	})
}

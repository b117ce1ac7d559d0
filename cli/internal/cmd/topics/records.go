package topics

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/formats"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
	"github.com/kroute/kroute/resolver/human"
)

type recordsOptions struct {
	app.Selection
	offset int64
	path   string
	cuts   []change.Cut
}

func deleteRecordsCommand() *app.Command {
	o := new(recordsOptions)
	return &app.Command{
		Name: "delete-records", Category: app.Topics, Operands: "[TOPIC…]", Asks: true, Internal: true,
		Summary: "Delete the records below an offset",
		Details: "Name partitions and an --offset, or give the JSON file of kafka-delete-records. An offset of -1 " +
			"means the end as the plan shows it: records that arrive later are kept. Nothing is deleted " +
			"unless every partition exists, has a leader, reaches its offset and has delete in its " +
			"cleanup.policy.",
		Examples: []string{
			"kroute delete-records orders:0,1 --offset 5000",
			"kroute delete-records --offset-json-file offsets.json --dry-run",
		},
		Flags: o.Flags(
			app.Int(&o.offset, "offset", -1, math.MaxInt64, "the first `OFFSET` to keep, or -1 to delete every record"),
			app.String(&o.path, "offset-json-file",
				"a `FILE` such as "+`{"partitions":[{"topic":"t","partition":0,"offset":10}]}`),
			app.WholeTopicPattern(&o.Pattern),
		),
		Parse: o.parse,
		Plan:  o.plan,
	}
}

func (o *recordsOptions) parse(in app.Input) error {
	if err := o.Parse(in); err != nil {
		return err
	}
	if app.CountTrue(len(o.Set) > 0, o.Pattern != nil, o.path != "") != 1 || in.Given("offset") == (o.path != "") {
		return app.Usagef("give either topics or a --pattern with an --offset, or else --offset-json-file")
	}
	if o.path == "" {
		return nil
	}
	deletions, err := app.ParseFile(in, o.path, formats.ParseDeletions)
	for _, d := range deletions {
		o.add(d.Topic, d.Offset, d.Partition.Partition)
	}
	return err
}

func (o *recordsOptions) add(topic string, offset int64, partitions ...int32) {
	if offset == -1 {
		offset = admin.UpToEnd
	}
	o.cuts = append(o.cuts, change.Cut{Topic: topic, Partitions: partitions, Offset: offset})
}

func (o *recordsOptions) plan(ctx context.Context, s *app.Session) (*app.Write, error) {
	if err := o.Match(ctx, s); err != nil {
		return nil, err
	}
	for topic, partitions := range o.Set {
		o.add(topic, o.offset, slices.Collect(maps.Keys(partitions))...)
	}
	plan, err := change.DeleteRecords(ctx, s.Client, o.cuts...)
	if plan == nil {
		return nil, err
	}
	var span int64
	for _, c := range plan.Changes {
		span += c.NewStart - c.OldStart
	}
	action := fmt.Sprintf("Delete up to %s from %s",
		human.Count(span, "record"), human.Count(plannedItems(plan), "partition"))
	return &app.Write{
		Plan: plan, Action: action, Report: func() render.Report { return truncationsReport(plan.Changes) },
	}, err
}

type truncationRow struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	OldStart  int64  `json:"old_start"`
	Start     *int64 `json:"start"`
	End       int64  `json:"end"`
	render.Outcome
}

func truncationsReport(changes []*change.Truncation) render.Report {
	var rows []truncationRow
	for _, c := range changes {
		row := truncationRow{c.Topic, c.Partition, c.OldStart, &c.NewStart, c.End, render.OutcomeOf(c, "deleted")}
		if c.Err != nil {
			row.Start = nil
		}
		rows = append(rows, row)
	}
	headers := []string{"TOPIC", "PARTITION", "OLD-START", "NEW-START", "END"}
	return render.StatusReport(rows, headers, func(r truncationRow) []render.Cell {
		return []render.Cell{
			render.Text(r.Topic), render.Number(r.Partition), render.Number(r.OldStart), render.Optional(r.Start),
			render.Number(r.End),
		}
	})
}

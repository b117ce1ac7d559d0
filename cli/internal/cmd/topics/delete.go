package topics

import (
	"context"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
	"github.com/kroute/kroute/resolver/human"
)

type deleteOptions struct {
	writeTopics
	ifExists bool
}

func deleteTopicsCommand() *app.Command {
	o := new(deleteOptions)
	return &app.Command{
		Name: "delete-topics", Category: app.Topics, Operands: "[TOPIC…]", Asks: true, Internal: true,
		Summary: "Delete topics and their data, and wait until no broker shows them",
		Details: "Each operand is an exact name, never a pattern. The plan shows each topic's size, last write and " +
			"readers; with --yes those are not read. A topic that is deleted and made again while the " +
			"question waits is left alone.",
		Examples: []string{
			"kroute delete-topics scratch --dry-run", "kroute delete-topics scratch --if-exists --yes",
			"kroute delete-topics --pattern 'test-.*'",
		},
		Flags: o.flags(app.Bool(&o.ifExists, "if-exists", "a missing topic is no error")),
		Parse: o.parse,
		Plan:  o.plan,
	}
}

func (o *deleteOptions) plan(ctx context.Context, s *app.Session) (*app.Write, error) {
	names, err := o.resolve(ctx, s)
	if err != nil {
		return nil, err
	}
	want := change.TopicsToDelete{Names: names, IfExists: o.ifExists, Usage: s.DryRun || !s.Given("yes")}
	plan, err := change.DeleteTopics(ctx, s.Client, want)
	if plan == nil {
		return nil, err
	}
	return &app.Write{
		Plan: plan, Action: "Delete " + human.Count(plannedItems(plan), "topic") + ", with all data,",
		Report: func() render.Report { return deletionsReport(plan.Changes) },
	}, err
}

type deletionRow struct {
	topicRow
	Size *int64 `json:"size"`
	activityRow
}

func deletionsReport(changes []*change.TopicDeletion) render.Report {
	var rows []deletionRow
	for _, c := range changes {
		topic := topicRow{
			c.Topic, render.NonEmpty(admin.TopicIDText(c.ID)), render.Known(c.Partitions),
			render.Known(c.ReplicationFactor), render.OutcomeOf(c, "deleted"),
		}
		rows = append(rows, deletionRow{topic, sizeRowOf(c.Usage).Size, activityRowOf(c.Usage)})
	}
	return render.StatusReport(rows, topicHeaders(), deletionRow.cells)
}

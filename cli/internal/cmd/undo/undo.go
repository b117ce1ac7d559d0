// Package undo holds the commands whose plans mix several kinds of change.
package undo

import (
	"context"
	"time"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/cmd/cluster"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver/change"
	"github.com/kroute/kroute/resolver/human"
)

type options struct {
	path string
	undo *change.Undo
}

// Command returns the undo command.
func Command() *app.Command {
	o := new(options)
	return &app.Command{
		Name: "undo", Category: app.Changes, Operands: "[FILE]", Asks: true, Internal: true,
		Summary: "Revert a write, by default the last one that can be undone",
		Details: "A write that can be undone first saves an undo file, and prints its name. With no FILE, this takes " +
			"the newest one for the cluster. An item that has changed again since is left alone, with an error.\n\n" +
			"An undo saves an undo file too, so a second undo with no FILE makes the first write again. " +
			"To go further back, name the file.",
		Examples: []string{"kroute undo --dry-run", "kroute undo"},
		Parse:    o.parse,
		Plan:     o.plan,
	}
}

func (o *options) parse(in app.Input) (err error) {
	if len(in.Operands) == 0 {
		return nil
	}
	o.path = in.Operands[0]
	o.undo, err = in.ReadUndo(o.path)
	return err
}

func (o *options) plan(ctx context.Context, s *app.Session) (*app.Write, error) {
	if o.undo == nil {
		var err error
		if o.undo, o.path, err = (change.Store{}).NewestUndo(ctx, s.Client); err != nil {
			return nil, err
		}
	}
	age := human.Duration(max(0, time.Since(o.undo.SavedAt)).Round(time.Second))
	s.Notef("This reverts the write of %s (%s ago), from %s", o.undo.SavedAt.UTC().Format(time.RFC3339), age, o.path)
	plan, err := o.undo.Plan(ctx, s.Client)
	if plan == nil {
		return nil, err
	}
	cluster.NoteMovesBack(s, plan.Changes)
	return &app.Write{
		Plan: plan, Ask: true, Action: "Revert " + human.Count(plan.Count(change.Planned), "change"),
		Report: func() render.Report { return report(plan.Changes, "reverted") },
		Then:   func(context.Context) error { return cluster.NoteRunningMoves(s, plan.Changes) },
	}, err
}

type row struct {
	Kind string  `json:"kind"`
	Item string  `json:"item"`
	Old  *string `json:"old"`
	New  *string `json:"new"`
	render.Outcome
}

func report(changes []change.Change, done string) render.Report {
	var rows []row
	for _, c := range changes {
		summary := c.Summary()
		rows = append(rows, row{
			Kind: c.Common().Item.Kind.String(), Item: summary.What,
			Old: render.NonEmpty(summary.Old), New: render.NonEmpty(summary.New),
			Outcome: render.OutcomeOf(c, done),
		})
	}
	return render.StatusReport(rows, []string{"KIND", "ITEM", "OLD", "NEW"}, func(r row) []render.Cell {
		return []render.Cell{
			render.Text(r.Kind), render.Text(r.Item), render.OptionalText(r.Old), render.OptionalText(r.New),
		}
	})
}

package groups

import (
	"context"
	"regexp"

	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
	"github.com/kroute/kroute/resolver/human"
)

type deleteGroupsOptions struct {
	pattern *regexp.Regexp
}

func deleteGroupsCommand() *app.Command {
	o := new(deleteGroupsOptions)
	return &app.Command{
		Name: "delete-groups", Category: app.Groups, Operands: "[GROUP…]", Asks: true,
		Summary: "Delete groups that have no members, with their offsets",
		Details: "An undo makes each group again, with the offsets that the user could see.",
		Examples: []string{
			"kroute delete-groups old-billing --dry-run",
			"kroute delete-groups old-billing old-audit --yes",
			"kroute delete-groups --pattern 'test-.*'",
		},
		Flags: []cli.Flag{app.Pattern(&o.pattern, "the groups whose whole name this `REGEXP` matches")},
		Parse: o.parse,
		Plan:  o.plan,
	}
}

func (o *deleteGroupsOptions) parse(in app.Input) error {
	if len(in.Operands) == 0 && o.pattern == nil {
		return app.Usagef("missing GROUP")
	}
	return nil
}

func (o *deleteGroupsOptions) plan(ctx context.Context, s *app.Session) (_ *app.Write, err error) {
	names := s.Operands
	if o.pattern != nil {
		if names, err = change.MatchGroups(ctx, s.Client, o.pattern); err != nil {
			return nil, err
		}
	}
	plan, err := change.DeleteGroups(ctx, s.Client, names...)
	if plan == nil {
		return nil, err
	}
	return &app.Write{
		Plan: plan, Action: "Delete " + human.Count(len(plan.Changes), "group"),
		Report: func() render.Report { return deletedGroupsReport(plan.Changes) },
	}, err
}

type deletedGroupRow struct {
	Group   string          `json:"group"`
	Type    admin.GroupType `json:"type"`
	Offsets int             `json:"offsets"`
	render.Outcome
}

func deletedGroupsReport(changes []*change.GroupDeletion) render.Report {
	var rows []deletedGroupRow
	for _, c := range changes {
		rows = append(rows, deletedGroupRow{c.Group, c.Type, len(c.Offsets.Sorted()), render.OutcomeOf(c, "deleted")})
	}
	return render.StatusReport(rows, []string{"GROUP", "TYPE", "OFFSETS"}, func(r deletedGroupRow) []render.Cell {
		return []render.Cell{render.Text(r.Group), render.Text(r.Type), render.Number(r.Offsets)}
	})
}

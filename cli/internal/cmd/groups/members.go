package groups

import (
	"context"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
	"github.com/kroute/kroute/resolver/human"
)

type removeMembersOptions struct{ want change.Members }

func removeMembersCommand() *app.Command {
	o := new(removeMembersOptions)
	return &app.Command{
		Name: "remove-members", Category: app.Groups, Operands: "GROUP", Asks: true,
		Summary: "Remove members from a group without waiting for their sessions to end",
		Details: `This frees the partitions of a static member that is gone for good. A member that is still running
			joins again. Kafka allows it for classic and KIP-848 groups.`,
		Examples: []string{
			"kroute remove-members billing --instance-id worker-3",
			"kroute remove-members billing --all --dry-run",
		},
		Flags: []cli.Flag{
			app.List(&o.want.InstanceIDs, "instance-id", "the static member with this group.instance.id, an `ID`"),
			app.List(&o.want.IDs, "member-id", "the member with this `ID`"),
			app.Bool(&o.want.All, "all", "every member"),
		},
		Parse: o.parse,
		Plan:  o.plan,
	}
}

func (o *removeMembersOptions) parse(in app.Input) error {
	o.want.Group = in.Operands[0]
	if o.want.All == (len(o.want.IDs)+len(o.want.InstanceIDs) > 0) {
		return app.Usagef("name the members with --instance-id or --member-id, or else give --all")
	}
	return nil
}

func (o *removeMembersOptions) plan(ctx context.Context, s *app.Session) (*app.Write, error) {
	plan, err := change.RemoveMembers(ctx, s.Client, o.want)
	if plan == nil {
		return nil, err
	}
	if len(plan.Changes) == 0 {
		s.Notef("The group has no members.")
	}
	return &app.Write{
		Plan: plan, Ask: true,
		Action: fmt.Sprintf("Remove %s from %s", human.Count(len(plan.Changes), "member"), o.want.Group),
		Report: func() render.Report { return removedMembersReport(plan.Changes) },
	}, err
}

type removedMemberRow struct {
	Group string `json:"group"`
	admin.MemberJSON
	render.Outcome
}

func removedMembersReport(changes []*change.MemberRemoval) render.Report {
	var rows []removedMemberRow
	for _, c := range changes {
		rows = append(rows, removedMemberRow{c.Group, c.Member.JSON(), render.OutcomeOf(c, "removed")})
	}
	headers := []string{"GROUP", "MEMBER-ID", "INSTANCE-ID", "CLIENT-ID", "HOST"}
	return render.StatusReport(rows, headers, func(r removedMemberRow) []render.Cell {
		return []render.Cell{
			render.Text(r.Group), render.Text(r.ID), render.OptionalText(r.InstanceID),
			render.Text(r.ClientID), render.Text(r.Host),
		}
	})
}

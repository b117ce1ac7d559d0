package consumers

import (
	"context"
	"regexp"

	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver/admin"
)

type listGroupsOptions struct {
	states, types []string
	pattern       *regexp.Regexp
}

func listGroupsCommand() *app.Command {
	o := &listGroupsOptions{}
	return &app.Command{
		Name: "list-groups", Category: app.Groups,
		Summary: "List the groups of every type",
		Details: "Every coordinator is asked. If a part of the list cannot be had, the rest is shown and the " +
			"exit code is 3.",
		Examples: []string{
			"kroute list-groups",
			"kroute list-groups --state Empty --type classic",
		},
		Flags: []cli.Flag{
			app.Choices(&o.states, "state", "only groups in this `STATE`, such as Stable or Empty", "Stable", "Empty",
				"PreparingRebalance", "CompletingRebalance", "Assigning", "Reconciling", "NotReady", "Dead"),
			app.Choices(&o.types, "type", "only groups of this `TYPE`: classic, consumer, share or streams",
				"classic", "consumer", "share", "streams"),
			app.GroupPattern(&o.pattern),
		},
		Run: o.run,
	}
}

func (o *listGroupsOptions) run(ctx context.Context, s *app.Session) error {
	listed, err := s.Client.ListGroupsByType(ctx, o.types, o.states...)
	var groups []admin.DescribedGroup
	for _, g := range listed.Sorted() {
		if o.pattern == nil || o.pattern.MatchString(g.Group) {
			groups = append(groups, admin.DescribedGroup{
				Group: g.Group, Type: admin.GroupType(g.GroupType), ProtocolType: g.ProtocolType, State: g.State,
				Coordinator: g.Coordinator,
			})
		}
	}
	s.NoteIfNone("group", len(groups), err)
	return s.Print(render.NewReport(render.MapEach(groups, headingOf), func(p *render.Page) {
		p.Table("GROUP", "TYPE", "PROTOCOL-TYPE", "STATE", "COORDINATOR")
		for _, g := range groups {
			p.Row(render.Text(g.Group), render.Text(g.Type), render.Text(g.ProtocolType), stateCell(&g),
				render.Number(g.Coordinator))
		}
	}), err)
}

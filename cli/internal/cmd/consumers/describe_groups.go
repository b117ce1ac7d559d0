package consumers

import (
	"context"
	"slices"
	"strings"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/inspect"
)

type describeGroupsOptions struct {
	groupSelection
	members, state bool
}

func describeGroupsCommand() *app.Command {
	o := &describeGroupsOptions{}
	return &app.Command{
		Name: "describe-groups", Category: app.Groups, Operands: "[GROUP…]",
		Summary: "Show groups with their members, offsets and lag",
		Details: "Classic, KIP-848, share and streams groups all work alike. Lag is end - max(committed, start). " +
			"It is unknown in a partition with no commit. A total that leaves out records there, or an unreadable " +
			"partition, is shown as >=N. JSON always holds both the members and the partitions.",
		Examples: []string{
			"kroute describe-groups billing",
			"kroute describe-groups --members billing",
			"kroute describe-groups -o json",
		},
		Flags: o.flags(
			app.Bool(&o.members, "members", "a row for each member instead of each partition"),
			app.Bool(&o.state, "state", "only a row for each group"),
		),
		Parse: func(in app.Input) error {
			if o.members && o.state {
				return app.Usagef("choose one of --members and --state")
			}
			return o.parse(in)
		},
		Run: o.run,
	}
}

func (o *describeGroupsOptions) run(ctx context.Context, s *app.Session) error {
	groups, err := inspect.Groups(ctx, s.Client, o.query)
	s.NoteIfNone("group", len(groups), err)
	var rows []admin.GroupLagJSON
	if s.Format == render.JSON {
		rows = render.MapEach(groups, (*admin.GroupLag).JSON)
	}
	report := render.NewReport(rows, func(p *render.Page) {
		switch {
		case o.state:
			drawGroups(p, p.Table, groups)
		case o.members:
			drawGroups(p, p.Aside, groups)
			drawMembers(p, groups)
		default:
			drawGroups(p, p.Aside, groups)
			drawPartitions(p, groups)
			o.drawOddGroups(p, groups)
		}
	})
	report.Answered = 0
	for i := range groups {
		if answered(&groups[i]) {
			report.Answered++
		}
	}
	return s.Print(report, err)
}

// drawGroups draws a row for each group, under p.Table or p.Aside.
func drawGroups(p *render.Page, begin func(headers ...string), groups []admin.GroupLag) {
	begin("GROUP", "TYPE", "STATE", "COORDINATOR", "ASSIGNOR", "MEMBERS", "LAG")
	for i := range groups {
		g := &groups[i]
		p.Row(render.Text(g.Group), render.Text(g.Type), stateCell(&g.DescribedGroup), render.Count(g.Coordinator),
			render.Text(g.Protocol), memberCountCell(&g.DescribedGroup), totalLagCell(g))
	}
}

func drawPartitions(p *render.Page, groups []admin.GroupLag) {
	p.Table("GROUP", "TOPIC", "PARTITION", "COMMITTED", "END", "LAG", "CLIENT-ID", "HOST")
	for _, g := range groups {
		for _, row := range g.Partitions {
			client, host := render.Unknown(), render.Unknown()
			if row.Member != nil {
				client, host = render.Text(row.Member.ClientID), render.Text(row.Member.Host)
			}
			p.Row(render.Text(g.Group), render.Text(row.Topic), render.Count(row.Partition),
				render.Count(row.Committed), render.Count(row.End), render.Count(row.Lag), client, host)
		}
	}
}

// drawOddGroups points out the groups whose lag is not END - COMMITTED.
func (o *describeGroupsOptions) drawOddGroups(p *render.Page, groups []admin.GroupLag) {
	if p.TSV {
		return
	}
	outsideLog := func(row admin.PartitionLag) bool { return row.Expired() > 0 || row.BeyondEnd() }
	var unmeasured []string
	for i := range groups {
		switch g := &groups[i]; {
		case slices.ContainsFunc(g.Partitions, outsideLog):
			p.Linef(render.Warn, "%s has a commit outside the log; the lag command says more.", g.Group)
		case slices.ContainsFunc(g.Partitions, admin.PartitionLag.NeverCommitted):
			p.Linef(render.Warn, "%s has no commit in a partition that holds records.", g.Group)
		case hasNoVisibleOffsets(g):
			unmeasured = append(unmeasured, g.Group)
		}
	}
	o.drawNoVisibleOffsets(p, unmeasured)
}

func drawMembers(p *render.Page, groups []admin.GroupLag) {
	p.Table("GROUP", "MEMBER-ID", "INSTANCE-ID", "CLIENT-ID", "HOST", "ASSIGNED")
	for _, g := range groups {
		for _, m := range g.Members {
			assigned := render.MapEach(m.Assigned, func(t *admin.TopicPartitions) string {
				return t.Topic + ":" + render.Numbers(t.Partitions).String()
			})
			p.Row(render.Text(g.Group), render.Text(m.ID), render.Text(m.InstanceID), render.Text(m.ClientID),
				render.Text(m.Host), render.Text(strings.Join(assigned, " ")))
		}
	}
}

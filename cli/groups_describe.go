package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/resolver/admin"
)

func describeGroupsCommand() *command {
	return &command{
		name: "describe-groups", category: categoryGroups, operands: "[GROUP…]",
		summary: "Show groups with their members, offsets and lag",
		details: "Classic, KIP-848, share and streams groups all work alike. Lag is end - max(committed, start). " +
			"It is unknown for a partition with no commit, and a total that leaves out an unreadable partition is shown as >=N. " +
			"JSON always holds both the members and the partitions.",
		examples: []string{
			"kroute describe-groups billing",
			"kroute describe-groups --members billing",
			"kroute describe-groups -o json",
		},
		flags: []cli.Flag{
			boolFlag("members", "a row for each member instead of each partition"),
			boolFlag("state", "only a row for each group"),
		},
		run: describeGroups,
	}
}

type groupResult struct {
	groupHeading
	Protocol    *string           `json:"protocol"`
	Lag         *int64            `json:"lag"`
	LagComplete bool              `json:"lag_complete"`
	Members     []memberResult    `json:"members"`
	Partitions  []partitionResult `json:"partitions"`
}

type memberResult struct {
	ID         string          `json:"id"`
	InstanceID *string         `json:"instance_id"`
	ClientID   string          `json:"client_id"`
	Host       string          `json:"host"`
	Assigned   []assignedTopic `json:"assigned"`
}

type assignedTopic struct {
	Topic      string  `json:"topic"`
	Partitions []int32 `json:"partitions"`
}

type partitionResult struct {
	Topic     string  `json:"topic"`
	Partition int32   `json:"partition"`
	Committed *int64  `json:"committed"`
	Start     *int64  `json:"start"`
	End       *int64  `json:"end"`
	Lag       *int64  `json:"lag"`
	Expired   *int64  `json:"expired"`
	Member    *string `json:"member"`
}

func describeGroups(ctx context.Context, s *session) error {
	view := drawGroupPartitions
	switch members, state := s.flags.Bool("members"), s.flags.Bool("state"); {
	case members && state:
		return usageErrorf("choose one of --members and --state")
	case members:
		view = drawGroupMembers
	case state:
		view = func(p *page, groups []admin.GroupLag) { drawGroups(p, p.table, groups) }
	}
	groups, err := s.admin.Lag(ctx, s.args...)
	groups = slices.DeleteFunc(groups, func(g admin.GroupLag) bool { return groupMissing(&g.DescribedGroup) })
	var results []groupResult
	if s.format == formatJSON {
		results = mapEach(groups, groupResultOf)
	}
	r := newReport(results, func(p *page) { view(p, groups) })
	r.answered = answeredGroups(groups)
	return s.print(r, err)
}

// answeredGroups counts the groups of which more than the name is known.
func answeredGroups(groups []admin.GroupLag) (n int) {
	for i := range groups {
		if groups[i].State != "" || len(groups[i].Partitions) > 0 {
			n++
		}
	}
	return n
}

// totalLag is admin.GroupLag.Total, with -1 where errors hid every partition.
func totalLag(g *admin.GroupLag) (lag int64, complete bool) {
	lag, complete = g.Total()
	if !complete && !slices.ContainsFunc(g.Partitions, func(p admin.PartitionLag) bool { return p.Lag >= 0 }) {
		return -1, false
	}
	return lag, complete
}

func totalLagCell(g *admin.GroupLag) cell {
	lag, complete := totalLag(g)
	if !complete && lag >= 0 {
		return number(lag).shown(fmt.Sprintf(">=%d", lag)).in(toneWarn)
	}
	return count(lag)
}

func groupResultOf(g *admin.GroupLag) groupResult {
	lag, complete := totalLag(g)
	r := groupResult{groupHeading: headingOf(&g.DescribedGroup), Protocol: nonEmpty(g.Protocol), Lag: known(lag), LagComplete: complete}
	if g.State != "" {
		r.Members = mapEach(g.Members, memberResultOf)
	}
	if g.Err == nil || len(g.Partitions) > 0 {
		r.Partitions = mapEach(g.Partitions, partitionResultOf)
	}
	return r
}

func memberResultOf(m *admin.GroupMember) memberResult {
	assigned := mapEach(m.Assigned, func(t *admin.TopicPartitions) assignedTopic { return assignedTopic(*t) })
	return memberResult{m.ID, nonEmpty(m.InstanceID), m.ClientID, m.Host, assigned}
}

func partitionResultOf(p *admin.PartitionLag) partitionResult {
	r := partitionResult{
		Topic: p.Topic, Partition: p.Partition,
		Committed: known(p.Committed), Start: known(p.Start), End: known(p.End), Lag: known(p.Lag), Expired: known(p.Expired()),
	}
	if p.Member != nil {
		r.Member = &p.Member.ID
	}
	return r
}

// drawGroups draws a row for each group, under p.table or p.aside.
func drawGroups(p *page, begin func(headers ...string), groups []admin.GroupLag) {
	begin("GROUP", "TYPE", "STATE", "COORDINATOR", "ASSIGNOR", "MEMBERS", "LAG")
	for i := range groups {
		g := &groups[i]
		p.row(text(g.Group), text(g.Type), stateCell(&g.DescribedGroup), count(g.Coordinator), text(g.Protocol), memberCount(&g.DescribedGroup), totalLagCell(g))
	}
}

func drawGroupPartitions(p *page, groups []admin.GroupLag) {
	drawGroups(p, p.aside, groups)
	p.table("GROUP", "TOPIC", "PARTITION", "COMMITTED", "END", "LAG", "CLIENT-ID", "HOST")
	for _, g := range groups {
		for _, row := range g.Partitions {
			client, host := unknown(), unknown()
			if row.Member != nil {
				client, host = text(row.Member.ClientID), text(row.Member.Host)
			}
			p.row(text(g.Group), text(row.Topic), number(row.Partition), count(row.Committed), count(row.End), count(row.Lag), client, host)
		}
	}
	// In these two cases the lag is not END - COMMITTED.
	for _, g := range groups {
		if slices.ContainsFunc(g.Partitions, func(row admin.PartitionLag) bool { return row.Expired() > 0 || row.End >= 0 && row.Committed > row.End }) {
			p.linef(toneWarn, "%s has a commit outside the log; the lag command says more.", g.Group)
		}
	}
}

func drawGroupMembers(p *page, groups []admin.GroupLag) {
	drawGroups(p, p.aside, groups)
	p.table("GROUP", "MEMBER-ID", "INSTANCE-ID", "CLIENT-ID", "HOST", "ASSIGNED")
	for _, g := range groups {
		for _, m := range g.Members {
			assigned := mapEach(m.Assigned, func(t *admin.TopicPartitions) string { return t.Topic + ":" + numbers(t.Partitions).text })
			p.row(text(g.Group), text(m.ID), text(m.InstanceID), text(m.ClientID), text(m.Host), text(strings.Join(assigned, " ")))
		}
	}
}

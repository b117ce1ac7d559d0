package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

func deleteGroupsCommand() *command {
	return &command{
		name: "delete-groups", category: categoryGroups, operands: "GROUP…", effect: destroys,
		summary:  "Delete groups that have no members, with their offsets",
		details:  "There is no undo. To keep the offsets, run export-offsets first.",
		examples: []string{"kroute delete-groups old-billing --dry-run", "kroute delete-groups old-billing old-audit --yes"},
		run:      deleteGroups,
	}
}

type deletedGroup struct {
	Group   string          `json:"group"`
	Type    admin.GroupType `json:"type"`
	Offsets int             `json:"offsets"`
	Status  itemStatus      `json:"status"`
}

func deletedGroupsReport(groups []deletedGroup) report {
	return statusReport(groups, []string{"GROUP", "TYPE", "OFFSETS"}, func(g deletedGroup) (itemStatus, []cell) {
		return g.Status, []cell{text(g.Group), text(g.Type), number(g.Offsets)}
	})
}

func deleteGroups(ctx context.Context, s *session) error {
	ctx, cancel := partOfDeadline(ctx, 0.5) // a silent coordinator must leave time to delete the other groups
	defer cancel()
	groups, planErr := s.admin.DescribeGroupOffsets(ctx, s.args...)
	var plan []deletedGroup
	for _, g := range groups {
		switch {
		case g.Err != nil:
		case g.Active():
			planErr = errors.Join(planErr, groupProblem(&g.DescribedGroup, g.CheckIdle()))
		default:
			plan = append(plan, deletedGroup{g.Group, g.Type, len(g.Offsets.Sorted()), itemPlanned})
		}
	}
	if len(plan) == 0 {
		return planErr
	}
	return s.apply(deletedGroupsReport(plan), planErr, fmt.Sprintf("Delete %s?", counted(len(plan), "group")), func(ctx context.Context) error {
		deleted, err := s.admin.DeleteGroups(ctx, mapEach(plan, func(g *deletedGroup) string { return g.Group })...)
		for i, g := range plan {
			plan[i].Status = statusAfter(deleted[g.Group].Err, "deleted")
		}
		return s.print(deletedGroupsReport(plan), errors.Join(planErr, err))
	})
}

func groupProblem(g *admin.DescribedGroup, err error) error {
	return &resolver.ItemError{Item: resolver.Named(g.Group), Broker: g.Coordinator, Err: err}
}

func removeMembersCommand() *command {
	return &command{
		name: "remove-members", category: categoryGroups, operands: "GROUP", effect: destroys,
		summary: "Remove members from a group without waiting for their sessions to end",
		details: "This frees the partitions of a static member that is gone for good. A member that is still running joins again. " +
			"Kafka allows it for classic and KIP-848 groups.",
		examples: []string{"kroute remove-members billing --instance-id worker-3", "kroute remove-members billing --all --dry-run"},
		flags: []cli.Flag{
			listFlag("instance-id", "the static member with this group.instance.id, an `ID`"),
			listFlag("member-id", "the member with this `ID`"),
			boolFlag("all", "every member"),
		},
		run: removeMembers,
	}
}

type removedMember struct {
	Group string `json:"group"`
	memberResult
	Status itemStatus `json:"status"`
}

func removedMembersReport(group string, members []admin.GroupMember, failed itemFailures, done itemStatus) report {
	results := mapEach(members, func(m *admin.GroupMember) removedMember {
		return removedMember{group, memberResultOf(m), statusAfter(failed.of(m.ID, resolver.NoPartition), done)}
	})
	return statusReport(results, []string{"GROUP", "MEMBER-ID", "INSTANCE-ID", "CLIENT-ID", "HOST"}, func(m removedMember) (itemStatus, []cell) {
		return m.Status, []cell{text(group), text(m.ID), optionalText(m.InstanceID), text(m.ClientID), text(m.Host)}
	})
}

func removeMembers(ctx context.Context, s *session) error {
	ids, instances, all := s.flags.StringSlice("member-id"), s.flags.StringSlice("instance-id"), s.flags.Bool("all")
	if all == (len(ids)+len(instances) > 0) {
		return usageErrorf("name the members with --instance-id or --member-id, or else give --all")
	}
	groups, err := s.admin.DescribeGroups(ctx, s.args[0])
	if err != nil {
		return err
	}
	g := &groups[0]
	if g.Type == admin.ShareGroup || g.Type == admin.StreamsGroup {
		return groupProblem(g, fmt.Errorf("members cannot be removed from a %s group: %w", g.Type, resolver.ErrUnsupported))
	}
	var unmatched error
	for _, name := range slices.Concat(ids, instances) {
		if !slices.ContainsFunc(g.Members, func(m admin.GroupMember) bool {
			return m.ID == name && slices.Contains(ids, name) || m.InstanceID == name && slices.Contains(instances, name)
		}) {
			unmatched = errors.Join(unmatched, groupProblem(g, fmt.Errorf("no member %q, so none was removed: %w", name, kerr.UnknownMemberID)))
		}
	}
	if unmatched != nil {
		return unmatched
	}
	plan := slices.DeleteFunc(g.Members, func(m admin.GroupMember) bool {
		return !all && !slices.Contains(ids, m.ID) && !slices.Contains(instances, m.InstanceID)
	})
	if len(plan) == 0 {
		s.notef("The group has no members.")
		return s.print(removedMembersReport(g.Group, nil, nil, itemUnchanged), nil)
	}
	question := fmt.Sprintf("Remove %s from %s?", counted(len(plan), "member"), g.Group)
	return s.apply(removedMembersReport(g.Group, plan, nil, itemPlanned), nil, question, func(ctx context.Context) error {
		_, err := s.admin.RemoveMembers(ctx, g.Group, plan...)
		return s.print(removedMembersReport(g.Group, plan, failedItems(err), "removed"), err)
	})
}

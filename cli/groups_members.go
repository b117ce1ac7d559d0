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

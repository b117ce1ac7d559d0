package cli

import (
	"context"
	"errors"
	"fmt"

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
	return &resolver.ItemError{Item: resolver.GroupItem(g.Group), Broker: g.Coordinator, Err: err}
}

package cli

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/resolver/admin"
)

// A groupHeading is what every command says about a group.
type groupHeading struct {
	Group        string           `json:"group"`
	Type         *admin.GroupType `json:"type"`
	ProtocolType *string          `json:"protocol_type"`
	State        *string          `json:"state"`
	Coordinator  *int32           `json:"coordinator"`
}

func headingOf(g *admin.DescribedGroup) groupHeading {
	h := groupHeading{Group: g.Group, Type: nonEmpty(g.Type), State: nonEmpty(g.State), Coordinator: known(g.Coordinator)}
	if g.Type != "" || g.ProtocolType != "" {
		h.ProtocolType = &g.ProtocolType
	}
	return h
}

func stateCell(g *admin.DescribedGroup) cell {
	switch {
	case g.Rebalancing():
		return text(g.State).in(toneWarn)
	case g.Active():
		return text(g.State).in(toneGood)
	}
	return text(g.State)
}

func memberCount(g *admin.DescribedGroup) cell {
	if g.State == "" {
		return unknown()
	}
	return number(len(g.Members))
}

func groupMissing(g *admin.DescribedGroup) bool { return errors.Is(g.Err, kerr.GroupIDNotFound) }

func listGroupsCommand() *command {
	return &command{
		name: "list-groups", category: categoryGroups,
		summary: "List the groups of every type",
		details: "Every coordinator is asked. If a part of the list cannot be had, the rest is shown and the exit code is 3.",
		examples: []string{
			"kroute list-groups",
			"kroute list-groups --state Empty --type classic",
		},
		flags: []cli.Flag{
			listFlag("state", "only groups in this `STATE`, such as Stable or Empty"),
			listFlag("type", "only groups of this `TYPE`: classic, consumer, share or streams"),
		},
		run: listGroups,
	}
}

func listGroups(ctx context.Context, s *session) error {
	states, err := s.choices("state", "Stable", "Empty", "PreparingRebalance", "CompletingRebalance", "Assigning", "Reconciling", "NotReady", "Dead")
	if err != nil {
		return err
	}
	types, err := s.choices("type", "classic", "consumer", "share", "streams")
	if err != nil {
		return err
	}
	listed, err := s.admin.ListGroupsByType(ctx, types, states...)
	groups := mapEach(listed.Sorted(), func(g *kadm.ListedGroup) admin.DescribedGroup {
		return admin.DescribedGroup{
			Group: g.Group, Type: admin.GroupType(g.GroupType), ProtocolType: g.ProtocolType, State: g.State, Coordinator: g.Coordinator,
		}
	})
	return s.print(newReport(mapEach(groups, headingOf), func(p *page) {
		p.table("GROUP", "TYPE", "PROTOCOL-TYPE", "STATE", "COORDINATOR")
		for _, g := range groups {
			p.row(text(g.Group), text(g.Type), text(g.ProtocolType), stateCell(&g), number(g.Coordinator))
		}
	}), err)
}

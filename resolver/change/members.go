package change

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// Members picks members of one group.
type Members struct {
	Group       string
	IDs         []string
	InstanceIDs []string
	// All, in place of the lists, is every member that the plan finds.
	All bool
}

// MemberRemoval is a member that is taken out of its group.
type MemberRemoval struct {
	Entry
	Group  string
	Member admin.GroupMember
}

// Summary implements [Change].
func (c *MemberRemoval) Summary() Summary {
	return Summary{What: "group " + c.Group, Old: "member " + c.Member.ID}
}

// RemoveMembers plans to remove members from a classic or KIP-848 group. There is
// no plan unless every name matches a member.
func RemoveMembers(ctx context.Context, client *admin.Client, want Members) (*Plan[*MemberRemoval], error) {
	if want.All == (len(want.IDs)+len(want.InstanceIDs) > 0) {
		return nil, resolver.Invalidf("name some members, or else ask for all")
	}
	groups, err := client.DescribeGroups(ctx, want.Group)
	if err != nil {
		return nil, err
	}
	g := &groups[0]
	if g.Type == admin.ShareGroup || g.Type == admin.StreamsGroup {
		return nil, g.Failure(fmt.Errorf("members cannot be removed from a %s group: %w", g.Type,
			resolver.ErrUnsupported))
	}

	var changes []*MemberRemoval
	unmatched := slices.Concat(want.IDs, want.InstanceIDs)
	for _, member := range g.Members {
		byID := slices.Contains(want.IDs, member.ID)
		byInstance := member.InstanceID != "" && slices.Contains(want.InstanceIDs, member.InstanceID)
		if want.All || byID || byInstance {
			item := resolver.NamedItem(resolver.KindMember, member.ID)
			changes = append(changes, &MemberRemoval{Entry: planned(item), Group: g.Group, Member: member})
		}
		unmatched = slices.DeleteFunc(unmatched, func(name string) bool {
			return byID && name == member.ID || byInstance && name == member.InstanceID
		})
	}
	if len(unmatched) > 0 {
		return nil, g.Failure(fmt.Errorf("no member %q, so none was removed: %w", unmatched[0], kerr.UnknownMemberID))
	}
	return newPlan(ctx, client, memberOperation(client, g.Group), changes)
}

func memberOperation(client *admin.Client, group string) operation[*MemberRemoval] {
	return operation[*MemberRemoval]{
		validate: needsOnGroups(client, func(*MemberRemoval) (string, kadm.ACLOperation) { return group, kadm.OpRead }),
		noUndo:   "a member can only join again by itself",
		lookAgain: func(ctx context.Context, changes []*MemberRemoval) error {
			groups, err := client.DescribeGroups(ctx, group)
			if err != nil {
				return err
			}
			for _, c := range changes {
				isPlanned := func(m admin.GroupMember) bool { return m.ID == c.Member.ID }
				if !slices.ContainsFunc(groups[0].Members, isPlanned) {
					c.stalef("the member has left, or joined again under another id")
				}
			}
			return nil
		},
		write: func(ctx context.Context, changes []*MemberRemoval) error {
			members := make([]admin.GroupMember, len(changes))
			for i, c := range changes {
				members[i] = c.Member
			}
			_, err := client.RemoveMembers(ctx, group, members...)
			return err
		},
	}
}

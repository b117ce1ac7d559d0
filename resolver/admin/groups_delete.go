package admin

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/internal/steps"
)

// DeleteGroups deletes groups of any type that have no members, with their
// offsets. If a reply is lost, a group that was there before and is then gone
// counts as deleted.
func (c *Client) DeleteGroups(ctx context.Context, groups ...string) (kadm.DeleteGroupResponses, error) {
	items := nameItems(resolver.KindGroup, groups)
	deleted := make(kadm.DeleteGroupResponses, len(items))
	if len(items) == 0 {
		return deleted, nil
	}
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	look, cancel := steps.Share(ctx, 0.25)
	defer cancel()
	before := c.groupErrors(look, items)

	req := &kmsg.DeleteGroupsRequest{Groups: namesOf(items)}
	out := exchange(ctx, c, req, items, func(out *outcomes, resp *kmsg.DeleteGroupsResponse) {
		for _, g := range resp.Groups {
			out.record(resolver.GroupItem(g.Group), g.ErrorCode, g.ErrorMessage)
		}
	})
	inDoubt := out.inDoubt()
	c.confirm(ctx, out, readBack{atOwner: func(ctx context.Context, items []resolver.Item) visibilities {
		seen := visibilities{}
		for item, err := range c.groupErrors(ctx, items) {
			wasRead := before[item] == nil || errors.Is(before[item], kerr.GroupIDNotFound)
			seen[item] = writtenIf(wasRead && errors.Is(err, kerr.GroupIDNotFound))
		}
		return seen
	}})
	for _, item := range inDoubt {
		if out.errOf(item) == nil {
			out.set(item, before[item]) // A group that never existed is gone, but was not deleted.
		}
	}
	for _, item := range items {
		err := out.errOf(item)
		deleted[item.Name] = kadm.DeleteGroupResponse{Group: item.Name, Err: err, ErrMessage: messageOf(err)}
	}
	return deleted, out.err()
}

// groupErrors describes groups, and returns the error of each: nil if it exists.
func (c *Client) groupErrors(ctx context.Context, groups []resolver.Item) map[resolver.Item]error {
	described, _ := c.DescribeGroups(ctx, namesOf(groups)...) // Each group has its error.
	errs := make(map[resolver.Item]error, len(described))
	for _, g := range described {
		errs[resolver.GroupItem(g.Group)] = g.Err
	}
	return errs
}

// RemoveMembers removes members, as [Client.DescribeGroups] gave them, from a
// classic or KIP-848 group, and returns those that are gone. A member that is
// still running will join again. Failures are named by member id.
func (c *Client) RemoveMembers(ctx context.Context, group string, members ...GroupMember) ([]GroupMember, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	req := &kmsg.LeaveGroupRequest{Group: group}
	var ids []string
	for _, m := range members {
		ids = append(ids, m.ID)
		req.Members = append(req.Members, kmsg.LeaveGroupRequestMember{
			MemberID: m.ID, InstanceID: nilIfEmpty(m.InstanceID), Reason: new("removed by an administrator"),
		})
	}
	items := nameItems(resolver.KindMember, ids)
	out := groupExchange(ctx, c, req, group, items, func(out *outcomes, resp *kmsg.LeaveGroupResponse) {
		if !out.recordAll(resp.ErrorCode, nil) {
			return
		}
		for _, m := range resp.Members {
			out.record(memberItem(m.MemberID), m.ErrorCode, nil)
		}
	})
	c.confirm(ctx, out, readBack{atOwner: func(ctx context.Context, items []resolver.Item) visibilities {
		now, err := c.DescribeGroups(ctx, group)
		if err != nil {
			return nil
		}
		present := make(map[string]bool)
		for _, m := range now[0].Members {
			present[m.ID] = true
		}
		seen := visibilities{}
		for _, item := range items {
			seen[item] = writtenIf(!present[item.Name])
		}
		return seen
	}})
	return filter(members, func(m GroupMember) bool { return out.errOf(memberItem(m.ID)) == nil }), out.err()
}

func memberItem(id string) resolver.Item { return resolver.NamedItem(resolver.KindMember, id) }

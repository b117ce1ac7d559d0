package admin

import (
	"context"
	"errors"
	"slices"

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
	before, _ := c.DescribeGroups(look, groups...) // each group holds its error
	l := exchange(ctx, c, &kmsg.DeleteGroupsRequest{Groups: namesOf(items)}, items, func(l *outcomes, resp *kmsg.DeleteGroupsResponse) {
		for _, g := range resp.Groups {
			l.record(resolver.GroupItem(g.Group), g.ErrorCode, g.ErrorMessage)
		}
	})
	c.settleDeletedGroups(ctx, l, before)
	for _, item := range items {
		err := l.errOf(item)
		deleted[item.Name] = kadm.DeleteGroupResponse{Group: item.Name, Err: err, ErrMessage: messageOf(err)}
	}
	return deleted, l.err()
}

// settleDeletedGroups reads back the groups whose outcome is unknown. One that
// cannot be read, then or before, stays unknown.
func (c *Client) settleDeletedGroups(ctx context.Context, l *outcomes, before []DescribedGroup) {
	unknown := l.where(isUnknown)
	if len(unknown) == 0 {
		return
	}
	now, _ := c.DescribeGroups(ctx, namesOf(unknown)...)
	gone := make(map[string]bool, len(now))
	for _, g := range now {
		gone[g.Group] = errors.Is(g.Err, kerr.GroupIDNotFound)
	}
	for _, was := range before {
		if gone[was.Group] && (was.Err == nil || errors.Is(was.Err, kerr.GroupIDNotFound)) {
			l.set(resolver.GroupItem(was.Group), was.Err)
		}
	}
}

// RemoveMembers removes members, as [Client.DescribeGroups] gave them, from a
// classic or KIP-848 group, and returns those that are gone. A member that is
// still running will join again. Failures are named by member id.
func (c *Client) RemoveMembers(ctx context.Context, group string, members ...GroupMember) ([]GroupMember, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	req := &kmsg.LeaveGroupRequest{Group: group, Members: convertEach(members, func(m *GroupMember) kmsg.LeaveGroupRequestMember {
		leaving := kmsg.LeaveGroupRequestMember{MemberID: m.ID, Reason: new("removed by an administrator")}
		if m.InstanceID != "" {
			leaving.InstanceID = &m.InstanceID
		}
		return leaving
	})}
	ids := nameItems(resolver.KindMember, convertEach(members, func(m *GroupMember) string { return m.ID }))
	l := groupExchange(ctx, c, req, group, ids, func(l *outcomes, resp *kmsg.LeaveGroupResponse) {
		if !l.recordAll(resp.ErrorCode, nil) {
			return
		}
		for _, m := range resp.Members {
			l.record(resolver.NamedItem(resolver.KindMember, m.MemberID), m.ErrorCode, nil)
		}
	})
	if unknown := l.where(isUnknown); len(unknown) > 0 {
		now, err := c.DescribeGroups(ctx, group)
		for _, item := range unknown {
			if err == nil && !slices.ContainsFunc(now[0].Members, func(m GroupMember) bool { return m.ID == item.Name }) {
				l.set(item, nil)
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(members), func(m GroupMember) bool { return l.errOf(resolver.NamedItem(resolver.KindMember, m.ID)) != nil }), l.err()
}

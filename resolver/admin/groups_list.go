package admin

import (
	"context"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

// ListGroups returns the groups of every type, or those in one of the given
// states. Without an error the list is whole, even during a failover, unless
// [Client.GroupListingDoubt] says otherwise.
func (c *Client) ListGroups(ctx context.Context, filterStates ...string) (kadm.ListedGroups, error) {
	return c.ListGroupsByType(ctx, nil, filterStates...)
}

// ListGroupsByType is [Client.ListGroups] for some types of group only. Filters
// ignore case. GroupType is always one of the [GroupType] constants.
func (c *Client) ListGroupsByType(
	ctx context.Context, types []string, filterStates ...string,
) (kadm.ListedGroups, error) {
	return c.listGroups(ctx, types, filterStates, anyName)
}

func anyName(string) bool { return true }

// listGroups keeps the groups that pass all three filters.
func (c *Client) listGroups(
	ctx context.Context, types, filterStates []string, wanted func(name string) bool,
) (kadm.ListedGroups, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	var groups kadm.ListedGroups
	l := c.newPipeline().groupListing(filterStates, wanted, func(broker int32, listed []kmsg.ListGroupsResponseGroup) {
		if groups == nil {
			groups = make(kadm.ListedGroups, len(listed)*len(c.r.Snapshot().Brokers()))
		}
		for _, g := range listed {
			kind := string(listedType(g.GroupType))
			if wanted(g.Group) && passes(kind, types) && passes(g.GroupState, filterStates) {
				groups[g.Group] = kadm.ListedGroup{
					Coordinator: broker, Group: g.Group, GroupType: kind, ProtocolType: g.ProtocolType,
					State: g.GroupState,
				}
			}
		}
	})
	l.start(ctx)
	l.run()
	return groups, resolver.Partial(l.failed)
}

// passes reports whether value is among wanted, in any case, or nothing is wanted.
func passes(value string, wanted []string) bool {
	return len(wanted) == 0 || slices.ContainsFunc(wanted, func(w string) bool { return strings.EqualFold(w, value) })
}

// groupListing gives a listing of the groups in these states, or of all. onGroups
// gets each broker's groups. Those that are wanted are the likeliest for the user to have rights on.
func (p *pipeline) groupListing(
	states []string, wanted func(name string) bool, onGroups func(broker int32, groups []kmsg.ListGroupsResponseGroup),
) *listing {
	request := &kmsg.ListGroupsRequest{StatesFilter: states}
	l := &listing{pipeline: p, kind: p.client.groupCoordinators(), request: request}
	l.onReply = func(broker int32, reply kmsg.Response) error {
		resp := reply.(*kmsg.ListGroupsResponse)
		isWanted := func(g kmsg.ListGroupsResponseGroup) bool { return wanted(g.Group) }
		if i := slices.IndexFunc(resp.Groups, isWanted); i >= 0 {
			l.noteSample(resp.Groups[i].Group)
		}
		onGroups(broker, resp.Groups)
		return brokerError(resp.ErrorCode, nil)
	}
	return l
}

// listedType gives the type that a listing names. A broker that is too old to
// name one has only classic groups.
func listedType(name string) GroupType {
	if name == "" {
		return ClassicGroup
	}
	for _, kind := range [...]GroupType{ClassicGroup, ConsumerGroup, ShareGroup, StreamsGroup} {
		if strings.EqualFold(name, string(kind)) { // The constant saves an allocation for each group.
			return kind
		}
	}
	return GroupType(strings.ToLower(name))
}

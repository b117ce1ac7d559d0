package admin

import (
	"context"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

// GroupOperations is [Client.TopicOperations] for the named groups. They may be of
// any type, and need not exist yet.
func (c *Client) GroupOperations(ctx context.Context, groups ...string) (map[string][]kadm.ACLOperation, error) {
	groups = sortedSet(groups)
	allowed := make(map[string][]kadm.ACLOperation, len(groups))
	if len(groups) == 0 {
		return allowed, nil
	}
	items := nameItems(resolver.KindGroup, groups)
	req := &kmsg.DescribeGroupsRequest{Groups: groups, IncludeAuthorizedOperations: true}
	read := func(out *outcomes, resp *kmsg.DescribeGroupsResponse) {
		for _, g := range resp.Groups {
			described := out.record(resolver.GroupItem(g.Group), g.ErrorCode, nil)
			if operations := kadm.DecodeACLOperations(g.AuthorizedOperations); described && len(operations) > 0 {
				allowed[g.Group] = operations
			}
		}
	}
	// From version 6 on, a group that is missing or not classic is an error, which comes with no rights.
	return allowed, exchange(ctx, c, req, items, read, resolver.MaxVersion(5)).err()
}

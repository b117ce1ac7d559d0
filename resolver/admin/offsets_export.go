package admin

import (
	"context"
	"errors"
	"regexp"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
)

// ErrNoVisibleOffsets marks a group whose offsets cannot be told from none.
var ErrNoVisibleOffsets = errors.New(
	"no offset can be seen: the group has none, or this user may not describe its topics")

// ExportOffsets is [Client.DescribeGroupOffsets] for a backup. Kafka silently
// leaves out the topics that the user may not describe, so a named group that
// shows no offset fails with [ErrNoVisibleOffsets], rather than pass for empty.
// An export of all groups also fails with the [Client.GroupListingDoubt].
func (c *Client) ExportOffsets(ctx context.Context, groups ...string) ([]GroupOffsets, error) {
	described, err := c.DescribeGroupOffsets(ctx, groups...)
	errs := []error{err}
	if len(groups) == 0 {
		errs = append(errs, c.GroupListingDoubt())
	}
	for i := range described {
		if g := &described[i]; len(groups) > 0 && g.Err == nil && len(g.Offsets) == 0 {
			g.Err = ErrNoVisibleOffsets
			errs = append(errs, g.Failure(g.Err))
		}
	}
	return described, resolver.Join(errs...)
}

// ExportMatchingOffsets is [Client.ExportOffsets] for the groups in whose name pattern finds a match.
// As in an export of all groups, one with no offsets is no failure.
func (c *Client) ExportMatchingOffsets(ctx context.Context, pattern *regexp.Regexp) ([]GroupOffsets, error) {
	ctx, cancel := c.Resolver().WithDeadline(ctx)
	defer cancel()
	names, listErr := c.MatchGroups(ctx, pattern)
	listErr = resolver.Join(listErr, c.GroupListingDoubt())
	if len(names) == 0 {
		return nil, listErr
	}
	described, err := c.DescribeGroupOffsets(ctx, names...)
	// A group that is not found was deleted after it was listed.
	return described, resolver.Join(listErr, resolver.Ignore(err, kerr.GroupIDNotFound))
}

package admin

import (
	"context"
	"regexp"

	"github.com/kroute/kroute/resolver/internal/steps"
)

// MatchGroups lists the groups in whose name pattern finds a match, sorted. With an error some may be
// missing. It takes at most half of the time that is left, so that a silent broker leaves time to use the names.
func (c *Client) MatchGroups(ctx context.Context, pattern *regexp.Regexp) ([]string, error) {
	ctx, cancel := c.Resolver().WithDeadline(ctx)
	defer cancel()
	listing, cancelListing := steps.Share(ctx, 0.5)
	defer cancelListing()
	listed, err := c.listGroups(listing, nil, nil, pattern.MatchString)
	return listed.Groups(), err
}

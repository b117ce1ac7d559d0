package admin

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/internal/steps"
)

// resetGroups are the groups of some resets, by name. Each has its own error.
type resetGroups map[string]GroupOffsets

// readResetGroups reads the groups together. If the call has other groups to serve, a
// silent coordinator gets only half of the time.
func (c *Client) readResetGroups(ctx context.Context, names []string, amongOthers bool) resetGroups {
	if len(names) == 0 {
		return nil
	}
	if amongOthers {
		var cancel context.CancelFunc
		ctx, cancel = steps.Share(ctx, 0.5)
		defer cancel()
	}
	described, _ := c.DescribeGroupOffsets(ctx, names...)
	groups := make(resetGroups, len(described))
	for _, g := range described {
		groups[g.Group] = g
	}
	return groups
}

// get returns one group. A missing one that may be created has Err set, and is no error.
func (groups resetGroups) get(name string, mayCreate bool) (*GroupOffsets, error) {
	g := groups[name]
	switch {
	case mayCreate && errors.Is(g.Err, kerr.GroupIDNotFound):
		g.Type = ClassicGroup
	case g.Err != nil:
		return &g, g.Failure(g.Err)
	}
	return &g, nil
}

// resetTopics are the topics of some resets.
type resetTopics struct {
	details kadm.TopicDetails
	failed  map[string]*resolver.ItemError
}

func (c *Client) readResetTopics(ctx context.Context, names []string) resetTopics {
	if len(names) == 0 {
		return resetTopics{}
	}
	details, err := c.fresh().ListTopics(ctx, names...)
	topics := resetTopics{details: details, failed: map[string]*resolver.ItemError{}}
	for _, f := range resolver.Failures(err) {
		topics.failed[f.Item.Name] = f
	}
	return topics
}

func (t resetTopics) errorFor(names []string) error {
	var failed []*resolver.ItemError
	for _, name := range names {
		if failure := t.failed[name]; failure != nil {
			failed = append(failed, failure)
		}
	}
	return resolver.Partial(failed)
}

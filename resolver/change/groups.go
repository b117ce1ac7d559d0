package change

import (
	"context"
	"fmt"
	"maps"
	"regexp"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/human"
	"github.com/kroute/kroute/resolver/internal/steps"
)

// GroupDeletion is a group that goes, with its offsets.
type GroupDeletion struct {
	Entry
	Group string
	Type  admin.GroupType
	// Offsets are those in the topics that the user may describe. Kafka hides any
	// others, deletes them too, and no undo restores them.
	Offsets kadm.Offsets

	topics kadm.TopicDetails
}

// Summary implements [Change].
func (c *GroupDeletion) Summary() Summary {
	return Summary{What: "group " + c.Group, Old: human.Count(len(c.Offsets.Sorted()), "offset")}
}

// MatchGroups lists the groups whose whole name matches, for a write. It fails if there is none, or if a
// part of the list could not be read.
func MatchGroups(ctx context.Context, client *admin.Client, pattern *regexp.Regexp) ([]string, error) {
	whole, err := wholeName(pattern)
	if err != nil {
		return nil, err
	}
	names, err := client.MatchGroups(ctx, whole)
	if err != nil {
		return nil, err
	}
	if len(names) == 0 {
		return nil, resolver.Refusef(kerr.GroupIDNotFound, "no group's whole name matches %s", pattern)
	}
	return names, nil
}

// DeleteGroups plans to delete groups that have no members. A group that is
// missing, active or cannot be read is a failure, and is left out of the plan.
func DeleteGroups(ctx context.Context, client *admin.Client, groups ...string) (*Plan[*GroupDeletion], error) {
	if len(groups) == 0 {
		return nil, resolver.Invalidf("no group is named")
	}
	ctx, cancel := client.Resolver().WithDeadline(ctx)
	defer cancel()
	// A silent coordinator must leave time to delete the other groups.
	read, cancelRead := steps.Share(ctx, 0.5)
	defer cancelRead()
	described, err := client.DescribeGroupOffsets(read, groups...)

	errs := []error{err}
	var changes []*GroupDeletion
	var named kadm.TopicsSet
	for _, g := range described {
		if g.Err != nil {
			continue
		}
		if g.Active() {
			errs = append(errs, g.Failure(g.CheckIdle()))
			continue
		}
		changes = append(changes, groupDeletionOf(g))
		for topic := range g.Offsets {
			named.Add(topic)
		}
	}
	if len(changes) == 0 {
		return nil, resolver.Join(errs...)
	}
	if len(named) > 0 {
		// The ids only let an undo spot a topic that was created again, so it can do without.
		topics, _ := fresh(client).ListTopics(ctx, named.Topics()...)
		for _, c := range changes {
			c.topics = topics
		}
	}
	plan, err := newPlan(ctx, client, groupDeletionOperation(client), changes)
	return plan, resolver.Join(append(errs, err)...)
}

func groupDeletionOf(g admin.GroupOffsets) *GroupDeletion {
	c := &GroupDeletion{Entry: planned(resolver.GroupItem(g.Group)), Group: g.Group, Type: g.Type, Offsets: g.Offsets}
	c.riskf(DeletesOffsets, "every offset goes, also any in topics that this user cannot see")
	switch {
	case len(g.Offsets) == 0:
		c.NoUndo = "a group with no offset that this user can see leaves nothing to restore"
	case g.Type == admin.ShareGroup:
		c.NoUndo = "a share group cannot be made again from its offsets"
	}
	return c
}

func groupDeletionOperation(client *admin.Client) operation[*GroupDeletion] {
	namesOf := func(changes []*GroupDeletion) []string {
		names := make([]string, len(changes))
		for i, c := range changes {
			names[i] = c.Group
		}
		return names
	}
	return operation[*GroupDeletion]{
		validate: needsOnGroups(client, func(c *GroupDeletion) (string, kadm.ACLOperation) {
			return c.Group, kadm.OpDelete
		}),
		lookAgain: func(ctx context.Context, changes []*GroupDeletion) error {
			described, err := client.DescribeGroupOffsets(ctx, namesOf(changes)...)
			now := make(map[string]admin.GroupOffsets, len(described))
			for _, g := range described {
				now[g.Group] = g
			}
			for _, c := range changes {
				c.compare(now[c.Group])
			}
			return err
		},
		write: func(ctx context.Context, changes []*GroupDeletion) error {
			_, err := client.DeleteGroups(ctx, namesOf(changes)...)
			return err
		},
		remember: func(undo *undoRecords, changes []*GroupDeletion) {
			for _, c := range changes {
				undo.Groups = append(undo.Groups, c.record())
			}
		},
	}
}

func (c *GroupDeletion) compare(now admin.GroupOffsets) {
	switch {
	case now.Err != nil: // The call's error names the group.
	case now.Active():
		c.fail(fmt.Errorf("%w: %w", admin.ErrStalePlan, now.CheckIdle()))
	case !maps.EqualFunc(now.Offsets, c.Offsets, maps.Equal):
		c.stalef("the group has committed")
	}
}

func (c *GroupDeletion) record() groupRecord {
	group := groupRecord{Group: c.Group, Type: c.Type}
	for _, offset := range c.Offsets.Sorted() {
		group.Offsets = append(group.Offsets, offsetRecord{
			Topic: offset.Topic, TopicID: storedTopicID(c.topics[offset.Topic].ID), Partition: offset.Partition,
			Before: commitRecordOf(offset),
		})
	}
	return group
}

package change

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/human"
	"github.com/kroute/kroute/resolver/internal/steps"
)

// OffsetChange is one group's offset in one partition.
type OffsetChange struct {
	Entry
	admin.OffsetChange
	Group string
	// CreatesGroup is set if the group does not exist yet.
	CreatesGroup bool

	reset *admin.ResetPlan
}

// Summary implements [Change].
func (c *OffsetChange) Summary() Summary {
	return Summary{What: fmt.Sprintf("group %s: %s", c.Group, c.Item), Old: offsetText(c.Old), New: offsetText(c.New)}
}

func offsetText(offset kadm.Offset) string {
	if offset.At < 0 {
		return ""
	}
	return fmt.Sprint(offset.At)
}

// Offsets plans a reset, which can also delete commits. A group's offsets are
// written all or not at all. If its members forbid the reset, the plan is a
// preview in which every change has failed.
func Offsets(ctx context.Context, client *admin.Client, want admin.Reset) (*Plan[*OffsetChange], error) {
	reset, forbidden := client.PlanReset(ctx, want)
	if reset == nil {
		return nil, forbidden
	}
	return newPlan(ctx, client, offsetOperation(client), offsetChangesOf(reset, forbidden))
}

func offsetChangesOf(reset *admin.ResetPlan, forbidden error) []*OffsetChange {
	changes := make([]*OffsetChange, len(reset.Changes))
	for i, offset := range reset.Changes {
		c := &OffsetChange{
			Entry:        planned(resolver.PartitionItem(offset.Old.Topic, offset.Old.Partition)),
			OffsetChange: offset, Group: reset.Group, CreatesGroup: reset.Creates, reset: reset,
		}
		c.assess()
		if forbidden != nil {
			c.fail(forbidden)
		}
		changes[i] = c
	}
	return changes
}

// assess finds the change's risks. It counts offsets, of which a few may be
// transaction markers or compacted away.
func (c *OffsetChange) assess() {
	switch distance := c.New.At - c.Old.At; {
	case distance == 0:
	case c.New.At < 0:
		c.riskf(DeletesOffsets, "the commit goes, so consumers would start where auto.offset.reset says")
	case c.Old.At < 0:
		c.riskf(SkipsOrReplays, "consumers would start at the new offset, not where auto.offset.reset says")
	case distance > 0:
		c.riskf(SkipsOrReplays, "up to %s would be skipped", human.Count(distance, "record"))
	default:
		c.riskf(SkipsOrReplays, "up to %s would be read again", human.Count(-distance, "record"))
	}
	if c.reset.Type == admin.ShareGroup {
		c.riskf(SkipsOrReplays, "delivery counts and acknowledgements are dropped, and no undo restores them")
	}
}

// offsetOperation needs no second look of its own, since ApplyReset takes one.
func offsetOperation(client *admin.Client) operation[*OffsetChange] {
	return operation[*OffsetChange]{
		validate: func(ctx context.Context, changes []*OffsetChange) error {
			allowed, _ := client.TopicOperations(ctx, itemNames(changes)...)
			for _, c := range changes {
				if lacks(allowed[c.Item.Name], kadm.OpRead) {
					c.fail(resolver.Refusef(kerr.TopicAuthorizationFailed, "this user lacks READ on the topic"))
				}
			}
			return needsOnGroups(client, (*OffsetChange).groupRight)(ctx, changes)
		},
		write: func(ctx context.Context, changes []*OffsetChange) error {
			var writes []func(context.Context) error
			groups := runsOf(changes, sameGroup)
			for _, ofGroup := range groups {
				writes = append(writes, func(ctx context.Context) error {
					return applyReset(ctx, client, ofGroup, len(groups) > 1)
				})
			}
			return steps.Parallel(ctx, writes...)
		},
		remember: rememberOffsets,
	}
}

func (c *OffsetChange) groupRight() (string, kadm.ACLOperation) {
	if c.New.At < 0 {
		return c.Group, kadm.OpDelete
	}
	return c.Group, kadm.OpRead
}

func sameGroup(a, b *OffsetChange) bool { return a.reset == b.reset }

// applyReset writes the changes of one group, and marks each of them itself,
// because other groups can have the same partitions. Among others, its failures
// also name the group.
func applyReset(ctx context.Context, client *admin.Client, changes []*OffsetChange, amongOthers bool) error {
	reset := *changes[0].reset
	reset.Changes = nil
	for _, c := range changes {
		reset.Changes = append(reset.Changes, c.OffsetChange)
	}
	applied, err := client.ApplyReset(ctx, &reset)
	if amongOthers {
		err = resolver.Wrap(err, "group "+reset.Group)
	}

	var written kadm.TopicsSet
	for _, offset := range applied {
		written.Add(offset.New.Topic, offset.New.Partition)
	}
	failureOf := attribute(changes, err)
	for _, c := range changes {
		switch failure := failureOf(c); {
		case written.Lookup(c.Item.Name, c.Item.Partition):
			c.finish(nil)
		case failure == nil:
			c.abandon()
		case errors.Is(failure, admin.ErrOverwritten):
			c.fail(failure)
			c.Status = Unknown // It was written, so its undo must stay.
		default:
			c.finish(failure)
		}
	}
	return err
}

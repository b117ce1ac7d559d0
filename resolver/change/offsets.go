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
)

// OffsetChange is one group's offset in one partition.
type OffsetChange struct {
	Entry
	admin.OffsetChange
	Group string
	// CreatesGroup is set if the group does not exist yet.
	CreatesGroup bool
	// DropsAcknowledgements is set for a share group, even if its offset stays the same.
	DropsAcknowledgements bool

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
			DropsAcknowledgements: reset.Type == admin.ShareGroup,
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
	if c.DropsAcknowledgements {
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
			groups := runsOf(changes, sameGroup)
			resets := make([]*admin.ResetPlan, len(groups))
			for i, ofGroup := range groups {
				resets[i] = resetOf(ofGroup)
			}
			var errs []error
			for i, applied := range client.ApplyResets(ctx, resets...) {
				if len(groups) > 1 { // Other groups can have the same partitions.
					applied.Err = resolver.Wrap(applied.Err, "group "+resets[i].Group)
				}
				finishGroup(groups[i], applied)
				errs = append(errs, applied.Err)
			}
			return resolver.Join(errs...)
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

// resetOf returns the plan that consists of one group's changes.
func resetOf(changes []*OffsetChange) *admin.ResetPlan {
	reset := *changes[0].reset
	reset.Changes = make([]admin.OffsetChange, len(changes))
	for i, c := range changes {
		reset.Changes[i] = c.OffsetChange
	}
	return &reset
}

// finishGroup marks each of one group's changes, which their items alone would not tell from another's.
func finishGroup(changes []*OffsetChange, applied admin.AppliedReset) {
	var written kadm.TopicsSet
	for _, offset := range applied.Changes {
		written.Add(offset.New.Topic, offset.New.Partition)
	}
	failureOf := attribute(changes, applied.Err)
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
}

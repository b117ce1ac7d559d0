package change

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/internal/steps"
)

type groupRecords []groupRecord

// A groupRecord serves a reset and a deletion alike.
type groupRecord struct {
	Group   string          `json:"group"`
	Type    admin.GroupType `json:"type"`
	Offsets []offsetRecord  `json:"offsets"`

	// AfterUnknown is set for a file of version 1, which does not say what was written.
	AfterUnknown bool `json:"after_unknown,omitempty"`
}

// An offsetRecord has nil where there is no commit.
type offsetRecord struct {
	Topic     string        `json:"topic"`
	TopicID   string        `json:"topic_id,omitempty"`
	Partition int32         `json:"partition"`
	Before    *commitRecord `json:"before"`
	After     *commitRecord `json:"after"`
}

type commitRecord struct {
	Offset      int64  `json:"offset"`
	LeaderEpoch int32  `json:"leader_epoch"`
	Metadata    string `json:"metadata"`
}

func commitRecordOf(offset kadm.Offset) *commitRecord {
	if offset.At < 0 {
		return nil
	}
	return &commitRecord{Offset: offset.At, LeaderEpoch: offset.LeaderEpoch, Metadata: offset.Metadata}
}

// storedTopicID is "" before Kafka 2.8, where topics have no ids.
func storedTopicID(id kadm.TopicID) string {
	if id == (kadm.TopicID{}) {
		return ""
	}
	return id.String()
}

func rememberOffsets(undo *undoRecords, changes []*OffsetChange) {
	for _, ofGroup := range runsOf(changes, sameGroup) {
		group := groupRecord{Group: ofGroup[0].Group, Type: ofGroup[0].reset.Type}
		for _, c := range ofGroup {
			if c.Old != c.New {
				group.Offsets = append(group.Offsets, offsetRecord{
					Topic: c.Old.Topic, TopicID: storedTopicID(c.TopicID), Partition: c.Old.Partition,
					Before: commitRecordOf(c.Old), After: commitRecordOf(c.New),
				})
			}
		}
		if len(group.Offsets) > 0 {
			undo.Groups = append(undo.Groups, group)
		}
	}
}

// before returns the offset to restore, with an At of -1 for no commit.
func (r offsetRecord) before() kadm.Offset {
	commit := cmp.Or(r.Before, &commitRecord{Offset: -1, LeaderEpoch: -1})
	return kadm.Offset{
		Topic: r.Topic, Partition: r.Partition,
		At: commit.Offset, LeaderEpoch: commit.LeaderEpoch, Metadata: commit.Metadata,
	}
}

// restore gives the reset to the group's earlier offsets, within what want narrows it to.
func (g groupRecord) restore(want admin.Reset) admin.Reset {
	var offsets kadm.Offsets
	for _, record := range g.Offsets {
		offsets.Add(record.before())
	}
	want.Group = g.Group
	want.To = admin.Restore(offsets)
	want.Create = true // The undo vouches for the name, and the group may have been deleted.
	return want
}

// changesOf turns the plan of the group's restore into changes.
func (g groupRecord) changesOf(planned admin.PlannedReset) ([]*OffsetChange, error) {
	reset := planned.Plan
	if reset == nil {
		return nil, planned.Err
	}
	// A share group's start offsets and another group's commits do not mix.
	if (g.Type == admin.ShareGroup) != (reset.Type == admin.ShareGroup) {
		mixed := resolver.Invalidf("the undo is from a %s group, and this would be a %s group", g.Type, reset.Type)
		return nil, resolver.GroupItem(g.Group).Failed(mixed)
	}
	return offsetChangesOf(reset, planned.Err), nil
}

// warnOutsideLogs tells of the offsets that the log no longer holds, since those are restored as they were.
func warnOutsideLogs(ctx context.Context, client *admin.Client, changes []*OffsetChange) {
	var set kadm.TopicsSet
	var moved []*OffsetChange
	for _, c := range changes {
		if c.Status == Planned && c.New.At >= 0 && c.New.At != c.Old.At {
			set.Add(c.Item.Name, c.Item.Partition)
			moved = append(moved, c)
		}
	}
	if len(set) == 0 {
		return
	}
	ctx, cancel := steps.Share(ctx, 0.2)
	defer cancel()
	ranges, _ := client.ListLogRanges(ctx, set) // An undo must also work while a leader is down.
	for _, c := range moved {
		start, end := ranges.Of(c.Item.Name, c.Item.Partition)
		if start >= 0 && end >= 0 && (c.New.At < start || c.New.At > end) {
			c.Risks[0].Message = fmt.Sprintf("offset %d is outside the log, which now runs from %d to %d, so "+
				"consumers would start where auto.offset.reset says", c.New.At, start, end)
		}
	}
}

// PlanGroup plans to give one group exactly the offsets that it had before the
// write, whatever it has committed since. want names the group and may narrow
// the partitions; its target is not used.
func (u *Undo) PlanGroup(ctx context.Context, client *admin.Client, want admin.Reset) (*Plan[*OffsetChange], error) {
	groups := u.records.Groups
	at := slices.IndexFunc(groups, func(g groupRecord) bool { return g.Group == want.Group })
	switch {
	case len(groups) == 0:
		return nil, resolver.Invalidf("the undo holds no group's offsets")
	case at < 0:
		return nil, resolver.Invalidf("the undo is for the group %q, not %q", groups[0].Group, want.Group)
	}
	ctx, cancel := client.Resolver().WithDeadline(ctx)
	defer cancel()
	if _, err := u.checkCluster(ctx, client); err != nil {
		return nil, err
	}
	changes, err := groups[at].changesOf(client.PlanResets(ctx, groups[at].restore(want))[0])
	if err != nil {
		return nil, err
	}
	warnOutsideLogs(ctx, client, changes)
	return newPlan(ctx, client, offsetOperation(client), changes)
}

func (groups groupRecords) plan(ctx context.Context, client *admin.Client) ([]Change, error) {
	var named kadm.TopicsSet
	for _, group := range groups {
		for _, record := range group.Offsets {
			named.Add(record.Topic)
		}
	}
	topics, _ := fresh(client).ListTopics(ctx, named.Topics()...) // Each topic holds its error.

	var errs []error
	var restorable groupRecords
	var resets []admin.Reset
	for _, group := range groups {
		group, err := group.inSameTopics(topics)
		errs = append(errs, err)
		if len(group.Offsets) > 0 {
			restorable = append(restorable, group)
			resets = append(resets, group.restore(admin.Reset{}))
		}
	}
	var changes []*OffsetChange
	for i, planned := range client.PlanResets(ctx, resets...) {
		ofGroup, err := restorable[i].changesOf(planned)
		restorable[i].compare(ofGroup)
		changes = append(changes, ofGroup...)
		errs = append(errs, err)
	}
	warnOutsideLogs(ctx, client, changes)
	all, err := changesOf(newPlan(ctx, client, offsetOperation(client), changes))
	return all, resolver.Join(append(errs, err)...)
}

// inSameTopics leaves out, as failures, the offsets whose topic is no longer the same.
func (g groupRecord) inSameTopics(topics kadm.TopicDetails) (groupRecord, error) {
	var failed []*resolver.ItemError
	var records []offsetRecord
	for _, record := range g.Offsets {
		item := resolver.PartitionItem(record.Topic, record.Partition)
		switch topic := topics[record.Topic]; {
		case topic.Err != nil:
			failed = append(failed, item.Failed(topic.Err))
		case record.TopicID != "" && record.TopicID != storedTopicID(topic.ID):
			failed = append(failed, item.Failed(resolver.Refusef(kerr.UnknownTopicID,
				"not undone, because the topic has been deleted and created again since")))
		default:
			records = append(records, record)
		}
	}
	g.Offsets = records
	return g, resolver.Partial(failed)
}

// compare marks the changes that are undone already, and fails those of offsets that have moved on.
func (g groupRecord) compare(changes []*OffsetChange) {
	written := make(map[resolver.Item]*commitRecord, len(g.Offsets))
	for _, record := range g.Offsets {
		written[resolver.PartitionItem(record.Topic, record.Partition)] = record.After
	}
	for _, c := range changes {
		switch {
		case c.Old == c.New:
			c.Status = Unchanged
			c.Err = nil
		case c.Status == Planned && g.AfterUnknown:
			c.riskf(SkipsOrReplays, "a file of version 1 cannot tell whether the group has committed since")
		case c.Status == Planned && !equalValues(commitRecordOf(c.Old), written[c.Item]):
			c.changedAgainf("%s now has %s", g.Group, cmp.Or(offsetText(c.Old), "no offset"))
		}
	}
}

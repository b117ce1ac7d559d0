package change

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/human"
	"github.com/kroute/kroute/resolver/internal/steps"
)

// Cut says where the logs of one topic are to start.
type Cut struct {
	Topic string
	// Partitions, if empty, stands for all of the topic's.
	Partitions []int32
	// Offset is the first to keep. [admin.UpToEnd] is the end as the plan finds it,
	// so records that arrive later are kept.
	Offset int64
}

// Truncation is one partition whose log gets a later start.
type Truncation struct {
	Entry
	Topic                   string
	Partition               int32
	OldStart, NewStart, End int64

	id kadm.TopicID
}

// Summary implements [Change].
func (c *Truncation) Summary() Summary {
	return Summary{What: c.Item.String() + ": start", Old: fmt.Sprint(c.OldStart), New: fmt.Sprint(c.NewStart)}
}

// DeleteRecords plans to delete the records below some offsets. Nothing is
// deleted unless every partition can be cut.
func DeleteRecords(ctx context.Context, client *admin.Client, want ...Cut) (*Plan[*Truncation], error) {
	ctx, cancel := client.Resolver().WithDeadline(ctx)
	defer cancel()
	changes, err := wantedTruncations(ctx, client, want)
	if err != nil {
		return nil, err
	}
	ranges, err := rangesOf(ctx, client, changes)
	if err != nil {
		return nil, err
	}
	for _, c := range changes {
		c.OldStart, c.End = ranges.Of(c.Topic, c.Partition)
		if c.NewStart == admin.UpToEnd {
			c.NewStart = c.End
		}
		switch {
		case c.NewStart <= c.OldStart:
			c.NewStart = c.OldStart
			c.Status = Unchanged
		case c.NewStart > c.End:
			c.fail(resolver.Refusef(kerr.OffsetOutOfRange, "offset %d is past the end, %d", c.NewStart, c.End))
		default:
			c.riskf(DeletesRecords, "up to %s would go", human.Count(c.NewStart-c.OldStart, "record"))
			if admin.IsInternalTopic(c.Topic) {
				c.riskf(InternalTopic, "it is one of Kafka's own topics, and its records are the state of every client")
			}
		}
	}
	failUncuttable(ctx, client, withStatus(changes, Planned))
	return newPlan(ctx, client, truncationOperation(client), changes)
}

// wantedTruncations returns a change for each partition, sorted, with the offset as it was asked for.
func wantedTruncations(ctx context.Context, client *admin.Client, want []Cut) ([]*Truncation, error) {
	if len(want) == 0 {
		return nil, nil
	}
	names := make([]string, len(want))
	for i, cut := range want {
		if cut.Offset < 0 && cut.Offset != admin.UpToEnd {
			return nil, resolver.Invalidf("%s: %d is no offset; the end of a log is admin.UpToEnd",
				cut.Topic, cut.Offset)
		}
		names[i] = cut.Topic
	}
	topics, err := fresh(client).ListTopicsWithInternal(ctx, names...)
	if err != nil {
		return nil, err
	}
	var changes []*Truncation
	for _, cut := range want {
		topic := topics[cut.Topic]
		if len(cut.Partitions) == 0 {
			cut.Partitions = topic.Partitions.Numbers()
		}
		for _, partition := range cut.Partitions {
			c := &Truncation{
				Entry: planned(resolver.PartitionItem(cut.Topic, partition)),
				Topic: cut.Topic, Partition: partition, NewStart: cut.Offset, id: topic.ID,
			}
			if _, exists := topic.Partitions[partition]; !exists {
				c.fail(kerr.UnknownTopicOrPartition)
			}
			changes = append(changes, c)
		}
	}
	return changes, resolver.Join(sortOnce(changes), failuresOf((&Plan[*Truncation]{Changes: changes}).having(Failed)))
}

func rangesOf(ctx context.Context, client *admin.Client, changes []*Truncation) (admin.LogRanges, error) {
	if len(changes) == 0 {
		return admin.LogRanges{}, nil
	}
	var set kadm.TopicsSet
	for _, c := range changes {
		set.Add(c.Topic, c.Partition)
	}
	return client.ListLogRanges(ctx, set)
}

// failUncuttable fails what a leader would refuse. Kafka has no dry run for it, and
// a refusal during the write would come after other partitions have been cut.
func failUncuttable(ctx context.Context, client *admin.Client, changes []*Truncation) {
	if len(changes) == 0 {
		return
	}
	ctx, cancel := steps.Share(ctx, 0.5)
	defer cancel()
	var resources kadm.ResourceConfigs
	// A user can have Delete without DescribeConfigs, and then the write finds out.
	_ = steps.Parallel(ctx,
		func(ctx context.Context) (err error) {
			keys := []string{cleanupPolicyKey}
			resources, err = client.DescribeConfigKeys(ctx, kadm.ConfigResourceTopic, keys, itemNames(changes)...)
			return err
		},
		func(ctx context.Context) error {
			failUndeletable(ctx, client, changes)
			return nil
		})
	policies := map[string]string{}
	for _, resource := range resources {
		config, _ := admin.FindConfig(resource, cleanupPolicyKey)
		policies[resource.Name] = config.MaybeValue()
	}
	for _, c := range withStatus(changes, Planned) {
		policy := splitList(policies[c.Topic])
		if len(policy) > 0 && !slices.Contains(policy, "delete") && !admin.IsInternalTopic(c.Topic) {
			c.fail(resolver.Refusef(kerr.PolicyViolation,
				"its cleanup.policy is %s, and Kafka deletes records only where that includes delete",
				policies[c.Topic]))
		}
	}
}

// failInternalCuts is for a caller who has accepted the risk, which Kafka does not.
func failInternalCuts(changes []*Truncation) {
	for _, c := range changes {
		if admin.IsInternalTopic(c.Topic) {
			c.fail(resolver.Refusef(kerr.InvalidTopicException, "Kafka deletes no records of its own topics"))
		}
	}
}

func truncationOperation(client *admin.Client) operation[*Truncation] {
	return operation[*Truncation]{
		allOrNothing: true,
		validate: func(_ context.Context, changes []*Truncation) error {
			failInternalCuts(changes)
			return nil
		},
		lookAgain: func(ctx context.Context, changes []*Truncation) error {
			failInternalCuts(changes)
			topics := topicsOf(ctx, client, changes)
			for _, c := range changes {
				if err := checkSameTopic(topics[c.Topic], c.id); err != nil {
					c.fail(err)
				}
			}
			changes = withStatus(changes, Planned)
			ranges, err := rangesOf(ctx, client, changes)
			for _, c := range changes {
				// Logs grow and expire all the time. One that has shrunk holds other records than the plan saw.
				if _, end := ranges.Of(c.Topic, c.Partition); end >= 0 && end < c.End {
					c.stalef("the log now ends at %d, not %d", end, c.End)
				}
			}
			return err
		},
		write: func(ctx context.Context, changes []*Truncation) error {
			var offsets kadm.Offsets
			for _, c := range changes {
				offsets.AddOffset(c.Topic, c.Partition, c.NewStart, -1)
			}
			_, err := client.DeleteRecords(ctx, offsets)
			return err
		},
		noUndo: "Kafka cannot bring deleted records back",
	}
}

package change

import (
	"context"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/human"
	"github.com/kroute/kroute/resolver/internal/steps"
)

// Growth is the number of partitions that a topic is to have.
type Growth struct {
	Topic string
	Total int32
	// Replicas, if set, lists the brokers of all Total partitions. Those that exist are not moved.
	Replicas [][]int32
	// IfExists takes a missing topic for no error.
	IfExists bool
}

// PartitionsChange is one topic that gets more partitions.
type PartitionsChange struct {
	Entry
	Topic string
	// Old is -1 for a topic that was not found.
	Old, New int32

	id       kadm.TopicID
	replicas [][]int32
	ifExists bool
}

// Summary implements [Change].
func (c *PartitionsChange) Summary() Summary {
	summary := Summary{What: "topic " + c.Topic, New: human.Count(c.New, "partition")}
	if c.Old >= 0 {
		summary.Old = human.Count(c.Old, "partition")
	}
	return summary
}

// Partitions plans to add partitions to topics.
func Partitions(ctx context.Context, client *admin.Client, want ...Growth) (*Plan[*PartitionsChange], error) {
	changes := make([]*PartitionsChange, len(want))
	for i, growth := range want {
		if growth.Total < 1 || growth.Replicas != nil && len(growth.Replicas) != int(growth.Total) {
			return nil, resolver.Invalidf(
				"%s needs a total above zero, and any assignment must list that many partitions", growth.Topic)
		}
		if err := checkPlacement(growth.Replicas); err != nil {
			return nil, err
		}
		changes[i] = &PartitionsChange{
			Entry: planned(resolver.TopicItem(growth.Topic)), Topic: growth.Topic, Old: -1, New: growth.Total,
			replicas: growth.Replicas, ifExists: growth.IfExists,
		}
	}
	if err := sortOnce(changes); err != nil {
		return nil, err
	}
	ctx, cancel := client.Resolver().WithDeadline(ctx)
	defer cancel()
	topics := topicsOf(ctx, client, changes)
	for _, c := range changes {
		c.compare(topics[c.Topic])
	}
	failMoving(ctx, client, withStatus(changes, Planned), topics)
	return newPlan(ctx, client, growthOperation(client), changes)
}

func (c *PartitionsChange) compare(topic kadm.TopicDetail) {
	if topic.Err == nil {
		c.id = topic.ID
		c.Old = int32(len(topic.Partitions))
	}
	switch {
	case c.Old == c.New || c.ifExists && isMissingTopic(topic):
		c.Status = Unchanged
	case topic.Err != nil:
		c.fail(topic.Err)
	case c.Old > c.New:
		c.fail(resolver.Refusef(kerr.InvalidPartitions, "it has %d partitions, and Kafka cannot take any away", c.Old))
	case topic.IsInternal || admin.IsInternalTopic(c.Topic):
		c.riskf(InternalTopic, "%d → %d partitions; after a restart, coordinators would look for each group's offsets "+
			"and each transaction in the wrong partition", c.Old, c.New)
	}
}

// failMoving fails the growth of topics that are being reassigned. A KRaft controller gives the new
// partitions as many replicas as some old one has at that moment, both those that go and those that come.
func failMoving(ctx context.Context, client *admin.Client, changes []*PartitionsChange, topics kadm.TopicDetails) {
	var lagging kadm.TopicsSet
	uneven := map[string]bool{}
	for _, c := range changes {
		factor := admin.ReplicationFactor(topics[c.Topic])
		for _, p := range topics[c.Topic].Partitions {
			if len(p.ISR) < len(p.Replicas) {
				lagging.Add(c.Topic, p.Partition)
				uneven[c.Topic] = uneven[c.Topic] || len(p.Replicas) > factor
			}
		}
	}
	if len(lagging) == 0 {
		return
	}
	ctx, cancel := steps.Share(ctx, 0.25)
	defer cancel()
	moving, err := client.ListPartitionReassignments(ctx, lagging)
	for _, c := range changes {
		// A user may grow a topic and not list moves. A partition with replicas to spare then gives one away.
		if len(moving[c.Topic]) > 0 || err != nil && uneven[c.Topic] {
			c.fail(resolver.Refusef(kerr.ReassignmentInProgress,
				"it is being reassigned, so new partitions could get too many replicas; wait until that has ended"))
		}
	}
}

func growthOperation(client *admin.Client) operation[*PartitionsChange] {
	client = client.With(admin.AllowInternalTopics()) // The plan has that as a risk.
	return operation[*PartitionsChange]{
		validate: func(ctx context.Context, changes []*PartitionsChange) error {
			return growTopics(ctx, client.With(admin.ValidateOnly()), changes)
		},
		lookAgain: func(ctx context.Context, changes []*PartitionsChange) error {
			topics := topicsOf(ctx, client, changes)
			for _, c := range changes {
				now := topics[c.Topic]
				if err := checkSameTopic(now, c.id); err != nil {
					c.fail(err)
				} else if len(now.Partitions) != int(c.Old) {
					c.stalef("it now has %s", human.Count(len(now.Partitions), "partition"))
				}
			}
			failMoving(ctx, client, withStatus(changes, Planned), topics)
			return nil
		},
		write: func(ctx context.Context, changes []*PartitionsChange) error {
			return growTopics(ctx, client, changes)
		},
		noUndo: "Kafka cannot take partitions away",
	}
}

// growTopics makes one call for each total and each placement, side by side.
func growTopics(ctx context.Context, client *admin.Client, changes []*PartitionsChange) error {
	var calls []func(context.Context) error
	call := func(total int32, replicas [][]int32, topics ...string) {
		calls = append(calls, func(ctx context.Context) error {
			_, err := client.UpdatePartitionsWith(ctx, int(total), replicas, topics...)
			return err
		})
	}
	byTotal := map[int32][]string{}
	for _, c := range changes {
		if c.replicas != nil {
			call(c.New, c.replicas[c.Old:], c.Topic)
		} else {
			byTotal[c.New] = append(byTotal[c.New], c.Topic)
		}
	}
	for total, topics := range byTotal {
		call(total, nil, topics...)
	}
	return steps.Parallel(ctx, calls...)
}

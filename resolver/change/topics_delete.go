package change

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/human"
	"github.com/kroute/kroute/resolver/inspect"
	"github.com/kroute/kroute/resolver/internal/steps"
)

// TopicsToDelete names the topics for [DeleteTopics].
type TopicsToDelete struct {
	Names []string
	// IfExists takes a missing topic for no error.
	IfExists bool
	// Usage has the plan say what each topic holds, and who reads it. That takes a
	// look at every group. What cannot be read is left unknown, and is no error.
	Usage bool
}

// TopicDeletion is one topic that is deleted.
type TopicDeletion struct {
	Entry
	Topic string
	ID    kadm.TopicID
	// Partitions and ReplicationFactor are -1 for a topic that was not found.
	Partitions        int32
	ReplicationFactor int16
	Usage             inspect.TopicUsage

	ifExists bool
}

// Summary implements [Change].
func (c *TopicDeletion) Summary() Summary {
	return Summary{What: "topic " + c.Topic, Old: human.Count(max(c.Partitions, 0), "partition")}
}

// DeleteTopics plans to delete topics with all their records. A topic that is
// made again after the plan is not deleted.
func DeleteTopics(ctx context.Context, client *admin.Client, want TopicsToDelete) (*Plan[*TopicDeletion], error) {
	var changes []*TopicDeletion
	for _, name := range slices.Compact(slices.Sorted(slices.Values(want.Names))) {
		changes = append(changes, &TopicDeletion{
			Entry: planned(resolver.TopicItem(name)), Topic: name, Partitions: -1, ReplicationFactor: -1,
			ifExists: want.IfExists,
		})
	}
	ctx, cancel := client.Resolver().WithDeadline(ctx)
	defer cancel()
	topics := topicsOf(ctx, client, changes)
	var found []kadm.TopicDetail
	for _, c := range changes {
		topic := topics[c.Topic]
		if topic.Err != nil {
			c.miss(topic.Err)
			continue
		}
		c.ID = topic.ID
		c.Partitions = int32(len(topic.Partitions))
		c.ReplicationFactor = int16(admin.ReplicationFactor(topic))
		found = append(found, topic)
	}

	measuring, cancelMeasuring := steps.Share(ctx, 0.2)
	defer cancelMeasuring()
	query := inspect.UsageQuery{Size: want.Usage, Records: want.Usage, Readers: want.Usage}
	usage, _ := inspect.TopicsUsage(measuring, client, found, query) // Each part says whether it is known.
	for i, c := range withStatus(changes, Planned) {
		c.Usage = usage[i]
		if want.Usage {
			c.riskf(DeletesRecords, "%s", usageText(c.Usage))
		} else {
			c.riskf(DeletesRecords, "every record would go")
		}
		if topics[c.Topic].IsInternal || admin.IsInternalTopic(c.Topic) {
			c.riskf(InternalTopic, "it is one of Kafka's own topics, and deleting it harms every client")
		}
	}
	return newPlan(ctx, client, deletionOperation(client), changes)
}

// miss records why a topic is not deleted. One that is gone already may be as asked.
func (c *TopicDeletion) miss(err error) {
	if c.ifExists && resolver.Ignore(err, kerr.UnknownTopicOrPartition) == nil {
		c.Status = Unchanged
		return
	}
	c.fail(err)
}

// usageText gives "about 1,000 records (1.5 MiB) would go; last written 2h ago; read by billing".
func usageText(usage inspect.TopicUsage) string {
	loss := "every record"
	if usage.RecordsKnown {
		loss = "about " + human.Count(usage.Records, "record")
	}
	if usage.SizeKnown {
		loss += " (" + human.Size(usage.Size) + ")"
	}

	written := "the last write is not known"
	if !usage.LastWrite.IsZero() {
		written = "last written " + human.Duration(max(0, time.Since(usage.LastWrite)).Round(time.Second)) + " ago"
		if !usage.LastWriteKnown {
			written += " or later"
		}
	} else if usage.LastWriteKnown {
		written = "never written"
	}

	const named = 3
	readers := "read by " + strings.Join(usage.Readers[:min(named, len(usage.Readers))], ", ")
	switch {
	case len(usage.Readers) > named:
		readers += " and " + human.Count(len(usage.Readers)-named, "more group")
	case len(usage.Readers) > 0 && !usage.ReadersKnown:
		readers += " and perhaps others"
	case !usage.ReadersKnown:
		readers = "its readers are not known"
	case len(usage.Readers) == 0:
		readers = "read by no group"
	}
	return fmt.Sprintf("%s would go; %s; %s", loss, written, readers)
}

func deletionOperation(client *admin.Client) operation[*TopicDeletion] {
	return operation[*TopicDeletion]{
		// Kafka has no dry run of a deletion, so this checks its two reasons to refuse one.
		validate: func(ctx context.Context, changes []*TopicDeletion) error {
			failUndeletable(ctx, client, changes)
			return checkDeletionEnabled(ctx, client)
		},
		lookAgain: func(ctx context.Context, changes []*TopicDeletion) error {
			now := topicsOf(ctx, client, changes)
			for _, c := range changes {
				if err := checkSameTopic(now[c.Topic], c.ID); err != nil {
					c.miss(err)
				}
			}
			return nil
		},
		write: func(ctx context.Context, changes []*TopicDeletion) error {
			return deleteTopics(ctx, client.With(admin.AllowInternalTopics()), changes)
		},
		noUndo: "Kafka cannot bring a deleted topic back",
	}
}

// checkDeletionEnabled goes by a broker's setting, as a client cannot read a KRaft controller's.
func checkDeletionEnabled(ctx context.Context, client *admin.Client) error {
	const key = "delete.topic.enable"
	ctx, cancel := steps.Share(ctx, 0.25)
	defer cancel()
	metadata, err := fresh(client).BrokerMetadata(ctx)
	if err != nil || metadata.Controller < 0 {
		return err
	}
	name := fmt.Sprint(metadata.Controller)
	// A user who may not read the setting may still delete topics.
	brokers, _ := client.DescribeConfigKeys(ctx, kadm.ConfigResourceBroker, []string{key}, name)
	for _, broker := range brokers {
		if config, _ := admin.FindConfig(broker, key); config.MaybeValue() == "false" {
			return resolver.Refusef(kerr.TopicDeletionDisabled, "broker %s has %s=false", broker.Name, key)
		}
	}
	return nil
}

// deleteTopics goes by id where topics have one, which closes the gap after the second look.
func deleteTopics(ctx context.Context, client *admin.Client, changes []*TopicDeletion) error {
	ids := map[string]kadm.TopicID{}
	byItem := map[resolver.Item]*TopicDeletion{}
	for _, c := range changes {
		byItem[c.Item] = c
		if c.ID != (kadm.TopicID{}) {
			ids[c.Topic] = c.ID
		}
	}
	var err error
	if len(ids) == len(changes) {
		_, err = client.DeleteTopicsByID(ctx, ids)
	}
	// A server can give ids in its metadata, and still not delete by them.
	if len(ids) < len(changes) || err != nil && resolver.Ignore(err, resolver.ErrUnsupported) == nil {
		_, err = client.DeleteTopics(ctx, itemNames(changes)...)
	}
	return resolver.Partial(slices.DeleteFunc(resolver.Failures(err), func(f *resolver.ItemError) bool {
		c := byItem[f.Item]
		gone := c != nil && c.ifExists && resolver.Ignore(f, kerr.UnknownTopicOrPartition) == nil
		if gone {
			c.Status = Unchanged
		}
		return gone
	}))
}

package change

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/inspect"
)

// MatchTopics returns the topics for a write whose whole name a pattern matches,
// sorted. Kafka's own topics never match. It fails if no topic does.
func MatchTopics(ctx context.Context, client *admin.Client, pattern *regexp.Regexp) ([]string, error) {
	whole, err := wholeName(pattern)
	if err != nil {
		return nil, err
	}
	topics, err := inspect.Topics(ctx, client, inspect.TopicSelection{Pattern: whole, ExcludeInternal: true})
	if err != nil {
		return nil, err
	}
	if len(topics) == 0 {
		return nil, resolver.Refusef(kerr.UnknownTopicOrPartition, "no topic's whole name matches %s", pattern)
	}
	names := make([]string, len(topics))
	for i, topic := range topics {
		names[i] = topic.Topic
	}
	return names, nil
}

// wholeName anchors a pattern at both ends.
func wholeName(pattern *regexp.Regexp) (*regexp.Regexp, error) {
	whole, err := regexp.Compile(`^(?:` + pattern.String() + `)$`)
	if err != nil {
		return nil, resolver.Invalidf("%w", err)
	}
	return whole, nil
}

// topicsOf reads the topics that changes are about. Each has its metadata, or its own error.
func topicsOf[C Change](ctx context.Context, client *admin.Client, changes []C) kadm.TopicDetails {
	if len(changes) == 0 {
		return nil
	}
	topics, _ := fresh(client).ListTopicsWithInternal(ctx, itemNames(changes)...)
	return topics
}

// itemNames returns the distinct names of the changes' items, sorted.
func itemNames[C Change](changes []C) []string {
	names := make([]string, len(changes))
	for i, c := range changes {
		names[i] = c.Common().Item.Name
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// withStatus returns the changes that have a status.
func withStatus[C Change](changes []C, status Status) []C {
	return slices.DeleteFunc(slices.Clone(changes), func(c C) bool { return c.Common().Status != status })
}

// sortOnce sorts changes by their items, and refuses an item that is given twice.
func sortOnce[C Change](changes []C) error {
	slices.SortFunc(changes, func(a, b C) int { return a.Common().Item.Compare(b.Common().Item) })
	for i := 1; i < len(changes); i++ {
		if item := changes[i].Common().Item; item == changes[i-1].Common().Item {
			return resolver.Invalidf("%s is given twice", item)
		}
	}
	return nil
}

func isMissingTopic(topic kadm.TopicDetail) bool {
	return errors.Is(topic.Err, kerr.UnknownTopicOrPartition)
}

// checkSameTopic fails unless a topic still is the one that had the id. Before
// Kafka 2.8 topics have no id, and one that was made again cannot be told apart.
func checkSameTopic(now kadm.TopicDetail, id kadm.TopicID) error {
	if now.Err != nil {
		return now.Err
	}
	if now.ID != id {
		return fmt.Errorf("%w: the topic was deleted and made again, and now has the id %s",
			admin.ErrStalePlan, admin.TopicIDText(now.ID))
	}
	return nil
}

// failUndeletable fails the changes to topics on which the user lacks Delete. Where
// the cluster does not tell, the write finds out.
func failUndeletable[C Change](ctx context.Context, client *admin.Client, changes []C) {
	allowed, _ := client.TopicOperations(ctx, itemNames(changes)...)
	for _, c := range changes {
		operations, known := allowed[c.Common().Item.Name]
		if known && !slices.Contains(operations, kadm.OpDelete) {
			c.Common().fail(resolver.Refusef(kerr.TopicAuthorizationFailed, "this user lacks Delete on the topic"))
		}
	}
}

func mayNotDescribe(topic kadm.TopicDetail) bool {
	return errors.Is(topic.Err, kerr.TopicAuthorizationFailed)
}

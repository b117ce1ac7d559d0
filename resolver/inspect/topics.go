package inspect

import (
	"context"
	"regexp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/diagnose"
	"github.com/kroute/kroute/resolver/internal/steps"
)

// TopicSelection chooses topics. Its zero value is all that the user may describe.
type TopicSelection struct {
	// Names must exist, unless IfExists is set.
	Names    []string
	IfExists bool
	// Pattern, in place of Names, chooses the topics in whose name it finds a match.
	Pattern         *regexp.Regexp
	ExcludeInternal bool
}

// Topics returns the metadata of the chosen topics, sorted by name.
func Topics(ctx context.Context, client *admin.Client, selection TopicSelection) ([]kadm.TopicDetail, error) {
	if selection.Pattern != nil && len(selection.Names) > 0 {
		return nil, resolver.Invalidf("give either topics or a pattern, not both")
	}
	details, err := fresh(client).ListTopicsWithInternal(ctx, selection.Names...)
	if selection.IfExists {
		err = resolver.Ignore(err, kerr.UnknownTopicOrPartition)
	}
	return slices.DeleteFunc(details.Sorted(), func(t kadm.TopicDetail) bool {
		unmatched := selection.Pattern != nil && !selection.Pattern.MatchString(t.Topic)
		return t.Err != nil || unmatched || t.IsInternal && selection.ExcludeInternal
	}), err
}

// TopicListQuery says what [ListTopics] is to find out.
type TopicListQuery struct {
	TopicSelection
	// Sizes measures each topic on disk.
	Sizes bool
	// IdleFor, if above zero, leaves out the topics that are known to have a newer
	// record than that. The rest come with their size and their readers.
	IdleFor time.Duration
}

// ListedTopic is a topic in a few numbers.
type ListedTopic struct {
	kadm.TopicDetail
	ReplicationFactor int
	// Offline counts the partitions that have no leader, and UnderReplicated those with a
	// replica out of sync. One that a reassignment is still adding does not count.
	Offline, UnderReplicated int
	// Usage has what the query asked for.
	Usage TopicUsage
	// Idle answers the query's IdleFor.
	Idle diagnose.Verdict
}

// ListTopics returns the chosen topics, sorted by name.
func ListTopics(ctx context.Context, client *admin.Client, query TopicListQuery) ([]ListedTopic, error) {
	ctx, cancel := client.Resolver().WithDeadline(ctx)
	defer cancel()
	details, listErr := Topics(ctx, client, query.TopicSelection)
	moves := movesBehind(ctx, client, details)

	// A silent broker is named long before the deadline.
	measuring, cancelMeasuring := steps.Share(ctx, 1.0/3)
	defer cancelMeasuring()
	idle := query.IdleFor > 0
	wanted := UsageQuery{Size: query.Sizes || idle, Records: idle, Readers: idle}
	usage, usageErr := TopicsUsage(measuring, client, details, wanted)

	cutoff := time.Now().Add(-query.IdleFor)
	topics := make([]ListedTopic, 0, len(details))
	for i, detail := range details {
		described := describedTopicOf(detail, moves)
		topic := ListedTopic{TopicDetail: detail, ReplicationFactor: described.ReplicationFactor, Usage: usage[i]}
		for _, p := range described.Partitions {
			if p.Leader < 0 {
				topic.Offline++
			}
			if p.UnderReplicated() {
				topic.UnderReplicated++
			}
		}
		if idle {
			topic.Idle = topic.Usage.idleSince(cutoff)
		}
		if topic.Idle != diagnose.No {
			topics = append(topics, topic)
		}
	}
	return topics, resolver.Join(listErr, usageErr)
}

// movesBehind returns the reassignments that may explain why replicas are out of
// sync, if any is and the controller will say. Without its answer they count as
// under-replicated.
func movesBehind(
	ctx context.Context, client *admin.Client, topics []kadm.TopicDetail,
) kadm.ListPartitionReassignmentsResponses {
	lagging := slices.ContainsFunc(topics, func(t kadm.TopicDetail) bool {
		for _, p := range t.Partitions {
			if len(p.ISR) < len(p.Replicas) {
				return true
			}
		}
		return false
	})
	if !lagging {
		return nil
	}
	ctx, cancel := steps.Share(ctx, 1.0/8)
	defer cancel()
	moves, _ := client.ListPartitionReassignments(ctx, nil)
	return moves
}

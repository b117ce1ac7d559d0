package change

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/human"
	"github.com/kroute/kroute/resolver/internal/steps"
)

// addMinISRRisk warns of a minimum that is raised above some topic's replicas, or above
// those that are in sync now. Writes then stop with the first replica that fails, or at once.
func (f *configFacts) addMinISRRisk(ctx context.Context, c *ConfigChange, guard configGuard, shifts []shift) {
	var raised shift
	minimum := 0
	for _, s := range shifts {
		if s.to == nil || !guard.harms(shift{from: s.to, to: s.from}) {
			continue
		}
		if n, _ := strconv.Atoi(strings.TrimSpace(*s.to)); n > minimum {
			raised = s
			minimum = n
		}
	}
	if minimum < 2 {
		return
	}
	var short string
	if topic := f.topics[c.Name]; c.Kind == kadm.ConfigResourceBroker {
		short = f.inheritorsBelow(ctx, minimum)
	} else if topic.Err != nil {
		short = "the topic's replicas cannot be read, and may be fewer"
	} else if replicas := admin.ReplicationFactor(topic); replicas < minimum {
		short = "the topic has only " + human.Count(replicas, "replica")
	} else if p := leastInSync(topic); len(p.ISR) < minimum {
		short = fmt.Sprintf("partition %d has only %s in sync now", p.Partition, human.Count(len(p.ISR), "replica"))
	}
	if short != "" {
		c.riskf(LosesRedundancy, "%s: %s → %d; %s, so writes with acks=all could stop", c.Key, guard.spell(raised.from),
			minimum, short)
	}
}

// leastInSync returns the first of the partitions with the fewest replicas in sync.
func leastInSync(topic kadm.TopicDetail) (least kadm.PartitionDetail) {
	for i, p := range topic.Partitions.Sorted() {
		if i == 0 || len(p.ISR) < len(least.ISR) {
			least = p
		}
	}
	return least
}

// doesHarm is [configGuard.harms] for one change. A lower min ISR does none if it still asks for
// all of its topic's replicas, as any higher one does.
func (c *ConfigChange) doesHarm(guard configGuard, s shift) bool {
	if guard.topicKey == minISRKey && c.mostReplicas > 0 && s.to != nil {
		if minimum, _ := strconv.Atoi(strings.TrimSpace(*s.to)); minimum >= c.mostReplicas {
			return false
		}
	}
	return guard.harms(s)
}

// inheritorsBelow says which topics would inherit a min ISR above their replicas in sync. It gives "" if none would.
func (f *configFacts) inheritorsBelow(ctx context.Context, minimum int) string {
	if f.topicsUnread {
		return "the topics cannot be read, and may have fewer replicas"
	}
	if short := f.visibleInheritorsBelow(ctx, minimum); short != "" {
		return short
	}
	if mayHide, err := f.client.MayHideTopics(ctx); mayHide || err != nil {
		return "topics that this user does not see may have fewer replicas"
	}
	return ""
}

func (f *configFacts) visibleInheritorsBelow(ctx context.Context, minimum int) string {
	var names []string
	for name, topic := range f.topics {
		if topic.Err == nil && len(leastInSync(topic).ISR) < minimum {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	// A topic whose config cannot be read is taken to inherit.
	resources, _ := f.client.DescribeConfigKeys(ctx, kadm.ConfigResourceTopic, []string{minISRKey}, names...)
	resources = slices.DeleteFunc(resources, func(resource kadm.ResourceConfig) bool {
		config, _ := admin.FindConfig(resource, minISRKey)
		return config.Source == admin.OwnSource(kadm.ConfigResourceTopic, resource.Name)
	})
	if len(resources) == 0 {
		return ""
	}
	return fmt.Sprintf("that is above the replicas in sync of %s, such as %s",
		human.Count(len(resources), "topic"), resources[0].Name)
}

// addEligibleLeaderRisks warns that any change of a min ISR makes Kafka forget eligible leaders:
// those of the topic or, for a broker's config, those of every topic.
func (f *configFacts) addEligibleLeaderRisks(ctx context.Context, changes []*ConfigChange) {
	if len(changes) == 0 {
		return
	}
	holding := f.topicsWithEligibleLeaders(ctx)
	unseenHolders := sync.OnceValue(func() []int32 { return f.client.UnseenHolders(ctx) })
	for _, c := range changes {
		where := ""
		switch {
		case c.Kind == kadm.ConfigResourceTopic:
			if _, found := slices.BinarySearch(holding, c.Name); found {
				where = "the topic"
			}
		case len(holding) > 0:
			where = human.Count(len(holding), "topic") + ", such as " + holding[0]
		case len(unseenHolders()) > 0:
			where = "any topics that this user does not see"
		}
		if where != "" {
			c.riskf(LosesRedundancy, "%s: Kafka would forget the eligible leaders of %s, and no undo restores them; "+
				"a partition that is offline would then need an unclean election", c.Key, where)
		}
	}
}

// topicsWithEligibleLeaders returns them sorted, with those for which that cannot be read.
func (f *configFacts) topicsWithEligibleLeaders(ctx context.Context) []string {
	var short []string
	for _, topic := range f.topics.Sorted() {
		isShort := func(p kadm.PartitionDetail) bool { return len(p.ISR) < len(p.Replicas) || p.Leader < 0 }
		if slices.ContainsFunc(topic.Partitions.Sorted(), isShort) {
			short = append(short, topic.Topic)
		}
	}
	if len(short) == 0 {
		return nil
	}
	ctx, cancel := steps.Share(ctx, 0.5)
	defer cancel()
	eligible, err := f.client.DescribeEligibleLeaders(ctx, short...)
	if resolver.Ignore(err, resolver.ErrUnsupported) != nil {
		return short
	}
	return slices.DeleteFunc(short, func(topic string) bool {
		for _, leaders := range eligible[topic] {
			if len(leaders.Replicas)+len(leaders.LastKnown) > 0 {
				return false
			}
		}
		return true
	})
}

package change

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/human"
)

const (
	cleanupPolicyKey  = "cleanup.policy"
	retentionTimeKey  = "retention.ms"
	retentionBytesKey = "retention.bytes"
	minISRKey         = "min.insync.replicas"
	uncleanKey        = "unclean.leader.election.enable"
)

// A configGuard is a config that can lose records or redundancy.
type configGuard struct {
	// brokerKey is where a topic inherits topicKey from. It is "" if it does not.
	topicKey, brokerKey string
	harm                configHarm
	risk                RiskKind
	effect              string
}

// configHarm says which changes of a value do harm.
type configHarm int

const (
	whenLower configHarm = iota // A negative value is no limit, and so the highest.
	whenTrue
	whenFalse
	whenDifferent
)

// guardOf returns the guard of a topic's or a broker's key, if it has one.
func guardOf(kind kadm.ConfigResourceType, key string) (configGuard, bool) {
	const onlyRemote = "records would leave the brokers' disks sooner, and be only in remote storage"
	guards := [...]configGuard{
		{retentionTimeKey, "log.retention.ms", whenLower, DeletesRecords, "older records would go"},
		{retentionBytesKey, "log.retention.bytes", whenLower, DeletesRecords,
			"the oldest records of a larger partition would go"},
		{"local.retention.ms", "log.local.retention.ms", whenLower, LosesRedundancy, onlyRemote},
		{"local.retention.bytes", "log.local.retention.bytes", whenLower, LosesRedundancy, onlyRemote},
		{"remote.storage.enable", "", whenFalse, DeletesRecords, "the records in remote storage would go"},
		{cleanupPolicyKey, "log.cleanup.policy", whenDifferent, DeletesRecords, "other records would be kept"},
		{"delete.retention.ms", "log.cleaner.delete.retention.ms", whenLower, DeletesRecords,
			"tombstones would go sooner, so a slow reader could miss a deletion"},
		{"min.compaction.lag.ms", "log.cleaner.min.compaction.lag.ms", whenLower, DeletesRecords,
			"a key's earlier records could go sooner"},
		{"max.compaction.lag.ms", "log.cleaner.max.compaction.lag.ms", whenLower, DeletesRecords,
			"a key's earlier records would go sooner"},
		{uncleanKey, uncleanKey, whenTrue, DeletesRecords,
			"a replica that is behind could lead, at once if a partition is offline, and what it lacks would go"},
		{minISRKey, minISRKey, whenLower, LosesRedundancy, "a write would be acknowledged with fewer copies"},
	}
	for _, guard := range guards {
		if kind == kadm.ConfigResourceTopic && key == guard.topicKey ||
			kind == kadm.ConfigResourceBroker && key == guard.brokerKey && key != "" {
			return guard, true
		}
	}
	return configGuard{}, false
}

// limitOf reads a limit, with the highest number for none.
func limitOf(value string) (int64, error) {
	n, err := strconv.ParseInt(strings.TrimSpace(value), 10, 64)
	if n < 0 {
		return math.MaxInt64, err
	}
	return n, err
}

// checkGuardedValue refuses a limit that cannot be judged. Java reads digits of any script.
func checkGuardedValue(c *ConfigChange) error {
	guard, guarded := guardOf(c.Kind, c.Key)
	if !guarded || guard.harm != whenLower || c.after == nil {
		return nil
	}
	if _, err := limitOf(*c.after); err != nil {
		return resolver.Refusef(kerr.InvalidConfig, "%s needs a whole number, not %q", c.Key, *c.after)
	}
	return nil
}

// harms reports whether a shift does harm, or might, given what is not known.
func (g configGuard) harms(s shift) bool {
	isNot := func(value *string, text string) bool { return value == nil || !admin.SameConfigValue(*value, text) }
	switch g.harm {
	case whenTrue:
		return isNot(s.from, "true") && isNot(s.to, "false")
	case whenFalse:
		return isNot(s.from, "false") && isNot(s.to, "true")
	case whenDifferent:
		// An empty policy removes nothing.
		return isNot(s.to, "") && (s.from == nil || isNot(s.to, *s.from))
	}
	limit := func(value *string, ifUnknown int64) int64 {
		if value == nil {
			return ifUnknown
		}
		n, err := limitOf(*value)
		if err != nil {
			return ifUnknown
		}
		return n
	}
	return limit(s.to, 0) < limit(s.from, math.MaxInt64)
}

// spell gives a value in human units.
func (g configGuard) spell(value *string) string {
	if value == nil {
		return "(not known)"
	}
	n, err := limitOf(*value)
	_, isTime := timeUnitOf(g.topicKey)
	switch {
	case *value == "":
		return "(none)"
	case g.harm != whenLower || err != nil:
		return *value
	case strings.TrimSpace(*value) == "-2" && strings.HasPrefix(g.topicKey, "local."):
		return "all that is retained"
	case n == math.MaxInt64 || isTime && n > int64(math.MaxInt64/time.Millisecond):
		return "no limit"
	case isTime:
		return human.Duration(time.Duration(n) * time.Millisecond)
	case countsBytes(g.topicKey):
		return human.Size(n)
	}
	return *value
}

// policyEffect says what a change of cleanup.policy does.
func policyEffect(s shift) string {
	if s.from == nil || s.to == nil {
		return "other records could be kept than before"
	}
	had := splitList(*s.from)
	has := splitList(*s.to)
	switch {
	case slices.Contains(has, "delete") && !slices.Contains(had, "delete"):
		return "records would go by retention, even the last of a key"
	case slices.Contains(has, "delete") && !slices.Contains(has, "compact"):
		return "retention alone would decide which records go"
	}
	return "all but the last record of each key would go"
}

// addRisks judges the changes that are planned.
func (f *configFacts) addRisks(ctx context.Context, changes []*ConfigChange) {
	var losses []retentionLoss
	after := configsAfter(changes)
	for _, c := range changes {
		if c.Kind == kadm.ConfigResourceBroker && c.edit.Op != kadm.DeleteConfig && throughControllers(f.client) {
			c.riskf(Unchecked, "%s: only a broker checks its configs, and a controller stores any value", c.Key)
		}
		guard, guarded := guardOf(c.Kind, c.Key)
		if !guarded {
			continue
		}
		shifts := f.shiftsOf(c, guard)
		if guard.topicKey == minISRKey {
			f.addMinISRRisk(ctx, c, guard, shifts)
		}
		harmful := slices.IndexFunc(shifts, func(s shift) bool { return c.doesHarm(guard, s) })
		if harmful >= 0 {
			c.riskf(guard.risk, "%s", guard.message(c, shifts[harmful]))
			c.expiry = f.expiryOf(c)
			losses = append(losses, f.lossOf(c, shifts[harmful], after)...)
		}
		cleansUp := guard.risk == DeletesRecords && guard.topicKey != uncleanKey
		if c.Kind == kadm.ConfigResourceTopic && admin.IsInternalTopic(c.Name) &&
			(c.Key == cleanupPolicyKey || cleansUp && harmful >= 0) {
			c.riskf(InternalTopic,
				"it is one of Kafka's own topics, and %s decides how long it keeps every client's state", c.Key)
		}
	}
	estimateLosses(ctx, f.client, losses)
}

// message gives "retention.ms: 7d → 7ms; older records would go".
func (g configGuard) message(c *ConfigChange, s shift) string {
	effect := g.effect
	if g.topicKey == cleanupPolicyKey {
		effect = policyEffect(s)
	}
	if c.Kind == kadm.ConfigResourceBroker {
		effect += ", in every topic with no " + g.topicKey + " of its own"
	}
	return fmt.Sprintf("%s: %s → %s; %s", c.Key, g.spell(s.from), g.spell(s.to), effect)
}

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

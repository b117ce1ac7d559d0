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
	var minimums []*ConfigChange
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
			minimums = append(minimums, c)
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
	f.addEligibleLeaderRisks(ctx, minimums)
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

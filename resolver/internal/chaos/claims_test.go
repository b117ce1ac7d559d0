package chaos

import (
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
)

// A claim is what a plan has told its user about one fact.
type claim struct {
	fact, old, new string
	status         change.Status
	// by is the call to blame if the claim is false, and kind the fault that it then has.
	by   *call
	kind string
}

// anyValue is the old value of a claim that does not rest on one.
const anyValue = "any"

// claimsOf reads a change as its user would.
func claimsOf(c change.Change) []claim {
	status := c.Common().Status
	one := func(fact, old, new string) []claim { return []claim{{fact: fact, old: old, new: new, status: status}} }
	number := func(n int64) string {
		if n < 0 {
			return ""
		}
		return fmt.Sprint(n)
	}
	switch c := c.(type) {
	case *change.ConfigChange:
		own := func(config *kadm.Config) string {
			if config == nil || config.Source != admin.OwnSource(c.Kind, c.Name) {
				return ""
			}
			return config.MaybeValue()
		}
		return one(configFact(c.Name, c.Key), own(c.Old), own(c.New))
	case *change.QuotaChange:
		return one(quotaFact(*c.Entity[0].Name, c.Key), c.Summary().Old, c.Summary().New)
	case *change.RuleChange:
		return one(ruleFact(c.Rule.Name, c.Rule.Principal), c.Summary().Old, c.Summary().New)
	case *change.OffsetChange:
		return one(commitFact(c.Group, c.New.Topic, c.New.Partition), number(c.Old.At), number(c.New.At))
	case *change.GroupDeletion:
		var claims []claim
		for _, o := range c.Offsets.Sorted() {
			claims = append(claims, one(commitFact(c.Group, o.Topic, o.Partition), number(o.At), "")...)
		}
		return claims
	case *change.TopicCreation:
		return one(topicFact(c.Topic), "", number(int64(c.Partitions)))
	case *change.PartitionsChange:
		return one(topicFact(c.Topic), number(int64(c.Old)), number(int64(c.New)))
	case *change.TopicDeletion:
		return one(topicFact(c.Topic), number(int64(c.Partitions)), "")
	case *change.Truncation:
		return one(startFact(c.Topic, c.Partition), number(c.OldStart), number(c.NewStart))
	case *change.MoveChange:
		if c.Stage == change.Queued {
			status = change.Failed // It has not been written.
		}
		return one(replicasFact(c.Topic, c.Partition), anyValue, brokerSet(c.New))
	}
	return nil
}

// judgeClaims holds every fact against what was said of it. It blames the cluster's call for a
// fact that no plan names. The throttles have a judge of their own.
func (o *office) judgeClaims(before, after facts, cluster *call) {
	values := map[string][]string{}
	see := func(f facts) {
		for fact, value := range f {
			if !slices.Contains(values[fact], value) {
				values[fact] = append(values[fact], value)
			}
		}
	}
	see(before)
	for _, m := range o.history.since(cluster.start)[1:] {
		see(m.facts())
	}
	see(after)
	for fact := range o.claims {
		values[fact] = append(values[fact], after[fact])
	}
	for _, fact := range slices.Sorted(maps.Keys(values)) {
		if !isThrottle(fact) {
			judgeFact(fact, before[fact], after[fact], values[fact], o.claims[fact], cluster)
		}
	}
}

// judgeFact follows the values that a fact can have if all claims are true. One caller makes them, in
// order. A write with the status Unknown can take effect at any later time, or never.
func judgeFact(fact, before, after string, seen []string, claims []claim, cluster *call) {
	possible, ever := []string{before}, []string{before}
	var inDoubt []string
	last := claim{by: cluster, kind: unnamed}
	for _, c := range claims {
		last = c
		switch c.status {
		case change.Unchanged:
			if !slices.Contains(possible, c.new) {
				c.by.fault(c.kind, "%s is said to be %q already, and is one of %q", fact, c.new, possible)
			}
			possible = append([]string{c.new}, inDoubt...)
		case change.Done, change.Unknown:
			if c.old != anyValue && !slices.Contains(possible, c.old) {
				c.by.fault(unnamed, "%s was shown as %q, and one of %q was overwritten", fact, c.old, possible)
			}
			ever = append(ever, c.new)
			if c.status == change.Unknown {
				inDoubt = append(inDoubt, c.new)
				possible = append(possible, c.new)
			} else {
				possible = append([]string{c.new}, inDoubt...)
			}
		}
	}
	if !slices.Contains(possible, after) {
		last.by.fault(last.kind, "%s ends as %q, and must be one of %q", fact, after, possible)
	}
	for _, value := range seen {
		if !slices.Contains(ever, value) {
			last.by.fault(unnamed, "%s has been %q, and may only have been %q", fact, value, ever)
		}
	}
}

package diagnose

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kroute/kroute/resolver/human"
)

// longestMove is the time from which a throttled move counts as stuck, though it does advance.
const longestMove = 7 * 24 * time.Hour

// MoveFacts are the facts about reassignments and their throttles. A throttle takes both a rate on a
// broker and a list of replicas on a topic.
type MoveFacts struct {
	// Copies are the new replicas that were being filled at two readings, Interval apart.
	Copies   []Copy
	Interval time.Duration
	// Rates has the lowest replication throttle, in bytes a second, of each broker that has one.
	Rates map[int32]int64
	// ThrottledTopics are those that list throttled replicas, sorted.
	ThrottledTopics []string
}

// Copy is a new replica that a reassignment is filling.
type Copy struct {
	Topic     string
	Partition int32
	// From is the leader, and To the broker of the new replica.
	From, To int32
	// Before and Now are its bytes at the two readings, and Goal is the leader's bytes.
	Before, Now, Goal int64
}

// rate returns the throttle that limits a copy, if one does.
func (m MoveFacts) rate(c Copy) (bytesPerSecond int64, throttled bool) {
	if _, listed := slices.BinarySearch(m.ThrottledTopics, c.Topic); !listed {
		return 0, false
	}
	var rates []int64
	for _, broker := range []int32{c.From, c.To} {
		if rate, ok := m.Rates[broker]; ok {
			rates = append(rates, rate)
		}
	}
	if len(rates) == 0 {
		return 0, false
	}
	return slices.Min(rates), true
}

// stuck judges all copies to one broker together, because they share its fetchers and its throttle.
func (m MoveFacts) stuck() []Finding {
	byBroker := map[int32][]Copy{}
	for _, c := range m.Copies {
		byBroker[c.To] = append(byBroker[c.To], c)
	}
	var findings []Finding
	for _, id := range slices.Sorted(maps.Keys(byBroker)) {
		summary, stuck := m.whyStuck(byBroker[id])
		if !stuck {
			continue
		}
		var evidence []string
		for _, c := range byBroker[id] {
			evidence = append(evidence, fmt.Sprintf("%s/%d: %s of %s copied from broker %d",
				c.Topic, c.Partition, human.Size(c.Now), human.Size(c.Goal), c.From))
		}
		findings = append(findings, Finding{
			Cause:    CauseMoveStuck,
			Severity: Warning,
			Subject:  BrokerSubject(id),
			Summary:  summary,
			Evidence: firstFew(evidence),
			Next:     Command("list-reassignments", nil),
		})
	}
	return findings
}

// whyStuck goes by the rate for throttled copies, since those pause for many seconds between two fetches.
func (m MoveFacts) whyStuck(copies []Copy) (summary string, stuck bool) {
	var left, fastest int64
	advancing, throttled := false, false
	for _, c := range copies {
		advancing = advancing || c.Now != c.Before
		left += max(c.Goal-c.Now, 0)
		if rate, ok := m.rate(c); ok {
			throttled = true
			fastest = max(fastest, rate)
		}
	}
	if throttled {
		days := float64(left) / float64(max(fastest, 1)) / (24 * time.Hour).Seconds()
		summary = fmt.Sprintf("At a throttle of %s/s, the moves to it need %.0f more days.",
			human.Size(fastest), days)
		return summary, days > longestMove.Hours()/24
	}
	summary = fmt.Sprintf("The moves to it copied nothing in %v, though no throttle holds them.", m.Interval)
	return summary, left > 0 && !advancing
}

// throttlesLeft finds topics that are throttled while none of their partitions moves. A rate or a list
// without the other slows nothing, and is no finding.
func (m MoveFacts) throttlesLeft(partitions []Partition) []Finding {
	moving := map[string]bool{}
	for _, p := range partitions {
		if p.Reassigning {
			moving[p.Topic] = true
		}
	}
	idle := slices.DeleteFunc(slices.Clone(m.ThrottledTopics), func(topic string) bool { return moving[topic] })
	if len(idle) == 0 || len(m.Rates) == 0 {
		return nil
	}
	lowest := slices.Min(slices.Collect(maps.Values(m.Rates)))
	return []Finding{{
		Cause:    CauseThrottleLeft,
		Severity: Warning,
		Subject:  ClusterSubject(),
		Summary:  "Replication is throttled for topics that are not moving, which slows their recovery from a failure.",
		Evidence: []string{
			"topics: " + strings.Join(firstFew(idle), ", "),
			fmt.Sprintf("a rate is set on %s, the lowest %s/s",
				brokerNames(slices.Sorted(maps.Keys(m.Rates))), human.Size(lowest)),
		},
		Next: Command("reassign-partitions", []string{"--clear-throttles"}),
	}}
}

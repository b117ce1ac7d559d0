package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/kroute/kroute/resolver/human"
)

// Causes that [DescribeBalance] finds.
const (
	CauseBrokerDown   Cause = "broker-down"
	CauseNotPreferred Cause = "leaders-not-preferred"
	CauseOutlier      Cause = "outlier"
	CauseRackShared   Cause = "rack-shared"
	CauseTopicUneven  Cause = "topic-uneven"
)

// outlierTolerance is twice DefaultTolerance, so that the noise between two samples does not make an
// outlier of a cluster that was just balanced.
const outlierTolerance = 2 * DefaultTolerance

// Load is what one broker carries. A value that is not known is nil.
type Load struct {
	Broker    int32  `json:"broker"`
	Rack      string `json:"rack"`
	Live      bool   `json:"live"`
	Leaders   int    `json:"leaders"`
	Preferred int    `json:"preferred_leaders"`
	Replicas  int    `json:"replicas"`
	Bytes     *int64 `json:"bytes"`
	// Traffic estimates the records appended each second to the partitions that the broker leads.
	Traffic *float64 `json:"traffic_estimate"`
	Groups  *int     `json:"groups"`
}

func (l Load) of(m measure) (v float64, known bool) {
	switch {
	case m == byLeaders:
		return float64(l.Leaders), true
	case m == byReplicas:
		return float64(l.Replicas), true
	case m == byBytes && l.Bytes != nil:
		return float64(*l.Bytes), true
	case m == byTraffic && l.Traffic != nil:
		return *l.Traffic, true
	}
	return 0, false
}

// Balance is the load on each broker, in order of id, and what is wrong with it.
type Balance struct {
	Loads    []Load
	Findings []Finding
}

// DescribeBalance adds up what each broker carries. It finds brokers that are down, leaders that have
// not returned to their preferred broker, and for each of leaders, traffic, replicas and bytes the
// live broker that is furthest from the mean, if that is by more than a fifth. It also finds replicas
// that share a rack, and topics that lie unevenly. It suggests a plan only if that would move something.
func DescribeBalance(c Cluster) Balance {
	b := Balance{Loads: loads(c)}
	var live []Load
	for _, l := range b.Loads {
		if l.Live {
			live = append(live, l)
			continue
		}
		b.Findings = append(b.Findings, Finding{
			Cause:    CauseBrokerDown,
			Severity: Critical,
			Subject:  BrokerSubject(l.Broker),
			Summary:  "It is down, so it leads nothing and its replicas are not kept up to date.",
			Evidence: []string{
				"it is missing from the cluster's metadata and holds " + human.Count(l.Replicas, "replica"),
			},
			Next: Command("describe-cluster", nil),
		})
	}
	b.Findings = append(b.Findings, displacedLeaders(c)...)
	allLive := len(live) == len(b.Loads)
	// A cordoned broker is meant to carry less, and no plan gives it more.
	open := slices.DeleteFunc(live, func(l Load) bool {
		return slices.ContainsFunc(c.Brokers, func(b Broker) bool { return b.ID == l.Broker && b.Cordoned })
	})
	b.Findings = append(b.Findings, outliers(c, open, allLive)...)
	plan := sync.OnceValues(func() (Plan, error) { return PlanBalance(c, PlanOptions{}) })
	b.Findings = append(b.Findings, placementFindings(c, plan)...)
	dropIdleAdvice(b.Findings, plan)
	return b
}

func loads(c Cluster) []Load {
	byID := make(map[int32]*Load)
	for _, b := range c.Brokers {
		l := &Load{Broker: b.ID, Rack: b.Rack, Live: true, Bytes: new(int64), Traffic: new(float64)}
		if b.Groups >= 0 {
			l.Groups = &b.Groups
		}
		byID[b.ID] = l
	}
	for _, p := range c.Partitions {
		for slot, id := range p.Replicas {
			l := byID[id]
			if l == nil {
				l = &Load{Broker: id}
				byID[id] = l
			}
			l.add(p, slot)
		}
	}
	all := make([]Load, 0, len(byID))
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		all = append(all, *byID[id])
	}
	return all
}

// add counts one replica of p. One unknown size or rate makes the broker's total unknown.
func (l *Load) add(p Partition, slot int) {
	l.Replicas++
	if slot == 0 {
		l.Preferred++
	}
	if slot >= len(p.Sizes) || p.Sizes[slot] < 0 {
		l.Bytes = nil
	} else if l.Bytes != nil {
		*l.Bytes += p.Sizes[slot]
	}
	if p.Leader != l.Broker {
		return
	}
	l.Leaders++
	if p.Rate < 0 {
		l.Traffic = nil
	} else if l.Traffic != nil {
		*l.Traffic += p.Rate
	}
}

// displacedLeaders finds brokers that could take back more than a tenth of their preferred
// partitions.
func displacedLeaders(c Cluster) []Finding {
	preferred, displaced := map[int32]int{}, map[int32]int{}
	for _, p := range c.Partitions {
		if len(p.Replicas) == 0 {
			continue
		}
		first := p.Replicas[0]
		preferred[first]++
		if p.Leader >= 0 && p.Leader != first && slices.Contains(p.ISR, first) {
			displaced[first]++
		}
	}
	var found []Finding
	for _, id := range slices.Sorted(maps.Keys(displaced)) {
		if displaced[id]*10 > preferred[id] {
			found = append(found, Finding{
				Cause:    CauseNotPreferred,
				Severity: Warning,
				Subject:  BrokerSubject(id),
				Summary: "Other brokers lead partitions that prefer this one; " +
					"an election returns them and copies nothing.",
				Evidence: []string{fmt.Sprintf("it is in sync but not the leader on %d of its %s",
					displaced[id], human.Count(preferred[id], "preferred partition"))},
				Next: Command("elect-leaders", []string{"--all-topic-partitions"}),
			})
		}
	}
	return found
}

// outliers gives one finding for each broker that is the furthest from the mean on some measure.
func outliers(c Cluster, live []Load, canPlan bool) []Finding {
	type excesses struct{ more, less, evidence []string }
	byBroker := map[int32]excesses{}
	for m := range measures {
		values, sum, known := valuesOf(live, m)
		if !known || sum == 0 {
			continue
		}
		even := m.around(sum/float64(len(live)), outlierTolerance)
		v := slices.MaxFunc(values, func(a, b float64) int {
			return cmp.Or(cmp.Compare(even.excess(a), even.excess(b)), cmp.Compare(a, b))
		})
		if even.excess(v) == 0 {
			continue
		}
		id := live[slices.Index(values, v)].Broker
		f := byBroker[id]
		if v > even.mean {
			f.more = append(f.more, m.String())
		} else {
			f.less = append(f.less, m.String())
		}
		f.evidence = append(f.evidence, fmt.Sprintf("%s: %s against a mean of %s (%+.0f%%)",
			m, m.format(v), m.format(even.mean), 100*(v/even.mean-1)))
		f.evidence = append(f.evidence, indivisible(c, id, m, even)...)
		byBroker[id] = f
	}
	var found []Finding
	for _, id := range slices.Sorted(maps.Keys(byBroker)) {
		f := Finding{
			Cause:    CauseOutlier,
			Severity: Warning,
			Subject:  BrokerSubject(id),
			Summary:  "It carries " + shares(byBroker[id].more, byBroker[id].less) + ".",
			Evidence: byBroker[id].evidence,
		}
		if canPlan {
			f.Next = Command("plan-balance", nil)
		}
		found = append(found, f)
	}
	return found
}

// valuesOf gives each broker's amount of m and their sum, unless one of them is not known.
func valuesOf(loads []Load, m measure) (values []float64, sum float64, known bool) {
	for _, l := range loads {
		v, known := l.of(m)
		if !known {
			return nil, 0, false
		}
		values = append(values, v)
		sum += v
	}
	return values, sum, true
}

func shares(more, less []string) string {
	var parts []string
	if len(more) > 0 {
		parts = append(parts, "more than its share of "+strings.Join(more, " and "))
	}
	if len(less) > 0 {
		parts = append(parts, "less than its share of "+strings.Join(less, " and "))
	}
	return strings.Join(parts, ", and ")
}

// indivisible names a partition on the broker that is by itself more than a fair share.
func indivisible(c Cluster, broker int32, m measure, even band) []string {
	for _, p := range c.Partitions {
		var v float64
		switch {
		case m == byTraffic && p.Leader == broker:
			v = p.Rate
		case m == byBytes && slices.Contains(p.Replicas, broker):
			v = float64(p.size())
		}
		if v > even.high {
			return []string{fmt.Sprintf("%s alone has %s, and no plan can split a partition", p.name(), m.format(v))}
		}
	}
	return nil
}

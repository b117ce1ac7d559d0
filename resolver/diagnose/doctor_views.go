package diagnose

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/human"
)

// View is one broker's own picture of the cluster.
type View struct {
	ClusterID string
	Brokers   []resolver.Broker
	// Leaders has the leaders of the topics that the broker was asked about, by partition, with -1 for none.
	Leaders map[string][]int32
}

func clusterIDMismatch(answered []Probe, pinned string) []Finding {
	addresses := map[string][]string{}
	for _, p := range answered {
		addresses[p.View.ClusterID] = append(addresses[p.View.ClusterID], p.Addr)
	}
	finding := Finding{Cause: CauseClusterIDMismatch, Severity: Critical, Subject: ClusterSubject()}
	switch {
	case len(addresses) > 1:
		finding.Summary = "The addresses belong to different clusters."
	case pinned != "" && addresses[pinned] == nil:
		finding.Summary = fmt.Sprintf("This is not cluster %s, which kroute.cluster.id asks for.", pinned)
	default:
		return nil
	}
	for _, id := range slices.Sorted(maps.Keys(addresses)) {
		line := fmt.Sprintf("Cluster %s answers at %s.", id, strings.Join(addresses[id], ", "))
		finding.Evidence = append(finding.Evidence, line)
	}
	return []Finding{finding}
}

// partitionCounts gives the most partitions that any view has of each topic.
func partitionCounts(answered []Probe) map[string]int {
	counts := map[string]int{}
	for _, p := range answered {
		for topic, leaders := range p.View.Leaders {
			counts[topic] = max(counts[topic], len(leaders))
		}
	}
	return counts
}

// addressesByLeader groups the addresses by the leader that they name for a partition. A view that
// lacks the partition has no say, since the partition may just have been created.
func addressesByLeader(answered []Probe, topic string, partition int) map[int32][]string {
	named := map[int32][]string{}
	for _, p := range answered {
		if leaders := p.View.Leaders[topic]; partition < len(leaders) {
			named[leaders[partition]] = append(named[leaders[partition]], p.Addr)
		}
	}
	return named
}

func leadersDisagree(answered []Probe) []Finding {
	var disputes []string
	counts := partitionCounts(answered)
	for _, topic := range slices.Sorted(maps.Keys(counts)) {
		for partition := range counts[topic] {
			named := addressesByLeader(answered, topic, partition)
			if len(named) < 2 {
				continue
			}
			var claims []string
			for _, leader := range slices.Sorted(maps.Keys(named)) {
				claims = append(claims, fmt.Sprintf("%d according to %s", leader, strings.Join(named[leader], ", ")))
			}
			dispute := fmt.Sprintf("The leader of %s/%d is %s.", topic, partition, strings.Join(claims, ", but "))
			disputes = append(disputes, dispute)
		}
	}
	if len(disputes) == 0 {
		return nil
	}
	return []Finding{{
		Cause:    CauseLeadersDisagree,
		Severity: Critical,
		Subject:  ClusterSubject(),
		Summary: fmt.Sprintf("The brokers disagree on the leader of %s, so one of them has stale metadata.",
			human.Count(len(disputes), "partition")),
		Evidence: firstFew(disputes),
		Next:     Command("describe-cluster", nil),
	}}
}

// leaderlessCoordinators counts only the partitions that no view has a leader for.
func leaderlessCoordinators(answered []Probe) []Finding {
	var findings []Finding
	counts := partitionCounts(answered)
	for _, topic := range slices.Sorted(maps.Keys(counts)) {
		if !IsCoordinatorTopic(topic) {
			continue
		}
		var leaderless []int32
		for partition := range counts[topic] {
			named := addressesByLeader(answered, topic, partition)
			if len(named) == 1 && named[resolver.NoBroker] != nil {
				leaderless = append(leaderless, int32(partition))
			}
		}
		if len(leaderless) > 0 {
			evidence := []string{"Without a leader: " + joinIDs(leaderless) + "."}
			findings = append(findings, coordinatorLeaderless(topic, len(leaderless), evidence))
		}
	}
	return findings
}

// absentBrokers finds the brokers that could not be probed, because a broker that is down is not advertised.
func absentBrokers(answered []Probe, replicaBrokers []int32) []Finding {
	listed := map[int32]bool{}
	for _, p := range answered {
		for _, b := range p.View.Brokers {
			listed[b.ID] = true
		}
	}
	absent := slices.DeleteFunc(slices.Clone(replicaBrokers), func(id int32) bool { return listed[id] })
	if len(absent) == 0 {
		return nil
	}
	return []Finding{{
		Cause:    CauseBrokerAbsent,
		Severity: Critical,
		Subject:  ClusterSubject(),
		Summary:  "The cluster is without " + brokerNames(absent) + ".",
		Evidence: []string{"Replicas are assigned to " + brokerNames(absent) + ", which no broker lists as alive."},
		Next:     Command("describe-topics", []string{"--under-replicated-partitions"}),
	}}
}

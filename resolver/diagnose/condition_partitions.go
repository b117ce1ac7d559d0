package diagnose

import (
	"fmt"
	"maps"
	"slices"

	"github.com/kroute/kroute/resolver/human"
)

// offlineFindings reports the offline partitions that no one fault explains, with the coordinators' apart.
func (d *damage) offlineFindings() []Finding {
	var ordinary []Partition
	coordinators := map[string][]Partition{}
	for _, p := range d.offline {
		if IsCoordinatorTopic(p.Topic) {
			coordinators[p.Topic] = append(coordinators[p.Topic], p)
		} else {
			ordinary = append(ordinary, p)
		}
	}
	var findings []Finding
	if len(ordinary) > 0 {
		findings = append(findings, Finding{
			Cause:    CausePartitionsOffline,
			Severity: Critical,
			Subject:  ClusterSubject(),
			Summary: fmt.Sprintf("Nothing can be read from or written to %s.",
				human.Count(len(ordinary), "partition")),
			Evidence: groupedEvidence(ordinary, awaited),
			Next:     Command("describe-topics", []string{"--unavailable-partitions"}),
		})
	}
	for _, topic := range slices.Sorted(maps.Keys(coordinators)) {
		offline := coordinators[topic]
		findings = append(findings, coordinatorLeaderless(topic, len(offline), groupedEvidence(offline, awaited)))
	}
	return findings
}

// awaited says which broker an offline partition waits for. That is never just the first replica, which
// may be alive and lack the records.
func awaited(p Partition) string {
	switch eligible := slices.Sorted(slices.Values(slices.Concat(p.ISR, p.ELR))); {
	case len(p.ELR) > 0:
		return "waiting for " + brokerNames(eligible) + " (eligible to lead)"
	case len(eligible) > 0:
		return "waiting for " + brokerNames(eligible) + " (last in sync)"
	case len(p.LastKnownELR) > 0:
		return "waiting for " + brokerNames(p.LastKnownELR) + " (last known to be eligible)"
	}
	return "no replica is known to have every record"
}

func (d *damage) minISRFindings() []Finding {
	if len(d.underMinISR) == 0 {
		return nil
	}
	outOfSync := func(p Partition) string {
		missing := slices.DeleteFunc(slices.Clone(p.Replicas), func(id int32) bool {
			return slices.Contains(p.ISR, id)
		})
		slices.Sort(missing)
		return "out of sync on " + brokerNames(missing)
	}
	return []Finding{{
		Cause:    CauseIsUnderMinISR,
		Severity: Critical,
		Subject:  ClusterSubject(),
		Summary: fmt.Sprintf("Writes with acks=all to %s are refused: too few replicas are in sync.",
			human.Count(len(d.underMinISR), "partition")),
		Evidence: groupedEvidence(d.underMinISR, outOfSync),
		Next:     Command("describe-topics", []string{"--under-min-isr-partitions"}),
	}}
}

func (d *damage) laggingFindings() []Finding {
	var findings []Finding
	for _, id := range slices.Sorted(maps.Keys(d.lagging)) {
		findings = append(findings, Finding{
			Cause:    CauseUnderReplicated,
			Severity: Warning,
			Subject:  BrokerSubject(id),
			Summary:  "It is behind its leaders: it is catching up after a restart, or cannot keep up.",
			Evidence: partitionEvidence("out of sync", d.lagging[id]),
			Next:     Command("describe-topics", []string{"--under-replicated-partitions"}),
		})
	}
	return findings
}

// groupedEvidence gives a line for each reason, with the partitions that share it.
func groupedEvidence(partitions []Partition, reason func(Partition) string) []string {
	byReason := map[string][]Partition{}
	for _, p := range partitions {
		why := reason(p)
		byReason[why] = append(byReason[why], p)
	}
	var lines []string
	for _, why := range slices.Sorted(maps.Keys(byReason)) {
		lines = append(lines, partitionEvidence(why, byReason[why])...)
	}
	return firstFew(lines)
}

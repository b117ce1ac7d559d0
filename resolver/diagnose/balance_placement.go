package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kroute/kroute/resolver/human"
)

// placementFindings finds what the brokers' totals do not show. plan gives the default plan.
func placementFindings(c Cluster, plan func() (Plan, error)) []Finding {
	if len(c.Brokers) == 0 || len(c.downBrokers()) > 0 {
		return nil // The rack of a broker that is down is not known, and it has a finding already.
	}
	p := newPlanner(c, PlanOptions{})
	var found []Finding
	if shared := p.sharingRacks(); len(shared) > 0 {
		found = append(found, Finding{
			Cause: CauseRackShared, Severity: Warning, Subject: ClusterSubject(),
			Summary: "Replicas share a rack although another rack could take one, so its failure costs more copies.",
			Evidence: []string{
				human.Count(len(shared), "partition") + ": " + strings.Join(firstFew(shared), ", "),
			},
			Next: Command("plan-balance", nil),
		})
	}

	uneven := slices.DeleteFunc(slices.Clone(p.topics), func(topic *topicSpread) bool {
		return !topic.isUneven(byReplicas, p.targets, topicSlack)
	})
	if len(uneven) == 0 {
		return found
	}
	// Racks of different sizes can force a topic to be uneven, and that is no fault.
	copied := map[string]bool{}
	planned, _ := plan() // If there can be none, nothing is known to help.
	for _, move := range planned.Moves {
		copied[move.Topic] = copied[move.Topic] || move.Copies > 0
	}
	var evidence []string
	for _, topic := range uneven {
		if copied[topic.name] {
			evidence = append(evidence, p.describeSpread(topic))
		}
	}
	if len(evidence) == 0 {
		return found
	}
	return append(found, Finding{
		Cause: CauseTopicUneven, Severity: Warning, Subject: ClusterSubject(),
		Summary: fmt.Sprintf("The replicas of %s lie unevenly, so some brokers take more of that traffic.",
			human.Count(len(evidence), "topic")),
		Evidence: firstFew(evidence),
		Next:     Command("plan-balance", nil),
	})
}

// sharingRacks names the chosen partitions that are on fewer racks than they could be.
func (p *planner) sharingRacks() (names []string) {
	if slices.ContainsFunc(p.targets, func(n int) bool { return p.nodes[n].rack == noRack }) {
		return nil
	}
	for i := range p.parts {
		t := &p.parts[i]
		if t.chosen && !t.facts.Reassigning && p.countRacks(t.on, -1, 0) < min(len(t.on), p.openRacks) {
			names = append(names, t.facts.name())
		}
	}
	return names
}

func (p *planner) describeSpread(topic *topicSpread) string {
	counts := topic.load[byReplicas]
	byCount := func(a, b int) int { return cmp.Compare(counts[a], counts[b]) }
	most, least := slices.MaxFunc(p.targets, byCount), slices.MinFunc(p.targets, byCount)
	return fmt.Sprintf("%s has %.0f replicas on broker %d, and %.0f on broker %d",
		topic.name, counts[most], p.nodes[most].id, counts[least], p.nodes[least].id)
}

// dropIdleAdvice keeps a finding from suggesting a plan that would be refused, or move nothing.
func dropIdleAdvice(findings []Finding, plan func() (Plan, error)) {
	for i, f := range findings {
		if f.Next.Command != "plan-balance" {
			continue
		}
		switch p, err := plan(); {
		case err != nil:
			findings[i].Evidence = append(f.Evidence, "there can be no plan now: "+err.Error())
		case len(p.Moves) == 0:
			findings[i].Evidence = append(f.Evidence, "no move that is possible now would help")
		default:
			continue
		}
		findings[i].Next = Step{}
	}
}

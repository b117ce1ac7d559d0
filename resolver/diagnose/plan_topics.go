package diagnose

import (
	"cmp"
	"iter"
	"slices"
)

// A topicSpread is how one topic lies on the nodes. Even totals can hide a topic that
// has all its partitions on one broker, which then takes all of its traffic.
type topicSpread struct {
	name  string
	parts []*placement // from the smallest up
	// load has a count for each node, and goal the counts that are even. Both serve
	// only byReplicas and byLeaders.
	load [measures][]float64
	goal [measures]band
}

func (s *topicSpread) isFull(n int) bool { return s.load[byReplicas][n] >= s.goal[byReplicas].high }

// crowds reports whether moving a replica between two nodes would make the topic uneven, or more so.
func (s *topicSpread) crowds(from, to int) bool {
	counts, goal := s.load[byReplicas], s.goal[byReplicas]
	return counts[to] >= counts[from] && (counts[to] >= goal.high+topicSlack || counts[from] <= goal.low-topicSlack)
}

// isUneven reports whether one of the nodes is more than slack outside the goal.
func (s *topicSpread) isUneven(m measure, nodes []int, slack float64) bool {
	return slices.ContainsFunc(nodes, func(n int) bool {
		return s.load[m][n] > s.goal[m].high+slack || s.load[m][n] < s.goal[m].low-slack
	})
}

// topicSlack is how far outside its goal a topic may be before anything is copied for
// it. Kafka's own placement is often off by one.
const topicSlack = 1

// spreadTopics evens out each topic's replicas or leaders. Unless the topics were asked
// for by name, it does so only in ways that leave the totals no worse.
func (p *planner) spreadTopics(m measure) {
	slack := float64(topicSlack)
	if p.named {
		slack = 0
	}
	isEven := func(topic *topicSpread) bool { return !topic.isUneven(m, p.targets, slack) }
	uneven := slices.DeleteFunc(slices.Clone(p.topics), isEven)
	if len(uneven) == 0 {
		return
	}
	partners := make([][]*placement, len(p.nodes))
	for _, t := range p.sorted(byBytes) {
		for slot, n := range t.on {
			if !t.pinned && (m == byReplicas || slot == t.leader) {
				partners[n] = append(partners[n], t)
			}
		}
	}
	for _, topic := range uneven {
		// A step can make way for one that an earlier partition could not take.
		for range maxRounds {
			if !p.spreadTopic(topic, m, partners) {
				break
			}
		}
	}
}

// spreadTopic makes one pass over a topic's partitions, and says whether it changed any.
func (p *planner) spreadTopic(topic *topicSpread, m measure, partners [][]*placement) (changed bool) {
	for _, t := range topic.parts {
		if !topic.isUneven(m, p.targets, 0) {
			break
		}
		for slot := range t.on {
			steps := p.spreadingSteps(t, slot, m)
			taken := slices.ContainsFunc(steps, func(s step) bool { return p.takeIfHarmless(s, m, partners) })
			if !taken && len(steps) > 0 && p.named {
				p.take(steps[0])
				taken = true
			}
			changed = changed || taken
		}
	}
	return changed
}

// spreadingSteps lists the steps for one slot that make its topic more even, the best first.
func (p *planner) spreadingSteps(t *placement, slot int, m measure) []step {
	counts, goal := t.topic.load[m], t.topic.goal[m]
	helps := func(from, to int) bool {
		return counts[from] >= counts[to]+2 && (counts[from] > goal.high || counts[to] < goal.low)
	}
	var steps []step
	if m == byLeaders {
		if t.electable(slot) && helps(t.on[t.leader], t.on[slot]) {
			steps = append(steps, t.election(slot))
		}
		return steps
	}
	for _, to := range p.targets {
		if p.movable(t, slot) && helps(t.on[slot], to) && p.fits(t, slot, to) {
			steps = append(steps, step{t, slot, to, t.leader})
		}
	}
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(counts[a.node], counts[b.node]) })
	const tried = 3
	return steps[:min(len(steps), tried)]
}

// takeIfHarmless takes a step if the totals are no worse for it, either alone or with
// a step the other way in another topic, which that topic can spare.
func (p *planner) takeIfHarmless(s step, m measure, partners [][]*placement) bool {
	if p.change(s) <= negligible {
		p.take(s)
		return true
	}
	t := s.part
	from, to := t.on[s.slot], s.node
	if m == byLeaders {
		from = t.on[t.leader]
	}
	for u := range nearestInSize(partners[to], t.bytes) {
		counts := u.topic.load[m]
		if u.topic == t.topic || counts[to] <= counts[from] {
			continue
		}
		back, possible := p.stepBetween(u, m, to, from)
		if possible && p.change(s, back) <= negligible {
			p.take(s)
			p.take(back)
			return true
		}
	}
	return false
}

// stepBetween hands a partition's replica, or its leadership, from one node to another.
func (p *planner) stepBetween(t *placement, m measure, from, to int) (s step, possible bool) {
	if m == byLeaders {
		slot := slices.Index(t.on, to)
		if slot < 0 || t.on[t.leader] != from || !t.electable(slot) {
			return step{}, false
		}
		return t.election(slot), true
	}
	slot := slices.Index(t.on, from)
	return step{t, slot, to, t.leader}, slot >= 0 && p.movable(t, slot) && p.fits(t, slot, to)
}

// nearestInSize yields a bounded number of placements from a sorted list, going outwards from a size.
func nearestInSize(list []*placement, bytes float64) iter.Seq[*placement] {
	const reach = 8 * maxPartners
	middle, _ := slices.BinarySearchFunc(list, bytes, func(t *placement, bytes float64) int {
		return cmp.Compare(t.bytes, bytes)
	})
	return func(yield func(*placement) bool) {
		for distance := range min(reach, len(list)) {
			for _, i := range [...]int{middle + distance, middle - distance - 1} {
				if i >= 0 && i < len(list) && !yield(list[i]) {
					return
				}
			}
		}
	}
}

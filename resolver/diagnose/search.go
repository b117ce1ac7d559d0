package diagnose

import (
	"math"
	"slices"
)

// The search sweeps over the partitions a bounded number of times and weighs a bounded number of steps
// for each, which keeps it linear.
const (
	maxRounds   = 6
	maxPartners = 24 // how many second steps are tried to make room for a first
	// Pairs of steps are costly to weigh, so a sweep for them ends after this many partitions in a row
	// that gain nothing.
	maxFruitless = 2000
	negligible   = 1e-12
)

// improve lowers the imbalance, by the cheapest means first.
func (p *planner) improve() {
	p.setGoals()
	p.setLimits()
	leadersUneven := p.uneven(byLeaders)
	bySize, byRate := p.sorted(byBytes), p.sorted(byTraffic)
	p.returnToPreferred()
	p.elect(byRate)
	for range maxRounds {
		moved := p.relocate(byBytes, bySize, bySize)
		moved = p.relocate(byReplicas, bySize, bySize) || moved
		p.elect(byRate)
		// Leadership that no election can place has to travel with a replica.
		moved = p.relocate(byLeaders, bySize, bySize) || moved
		p.elect(byRate)
		moved = p.relocate(byTraffic, byRate, bySize) || moved
		if !moved {
			break
		}
		p.elect(byRate)
	}
	p.spreadTopics(byReplicas)
	p.spreadTopics(byLeaders)
	if leadersUneven {
		// Elections cost nothing, so go past the tolerance, and let nothing else suffer for it.
		p.setLimits()
		p.goal[byLeaders] = byLeaders.around(p.goal[byLeaders].mean, 0)
		p.elect(byRate)
		p.spreadTopics(byLeaders)
	}
}

func (p *planner) uneven(m measure) bool {
	return slices.ContainsFunc(p.targets, func(n int) bool { return p.goal[m].excess(p.nodes[n].load[m]) > 0 })
}

// election is the step that makes the replica in slot the leader.
func (t *placement) election(slot int) step { return step{t, slot, t.on[slot], slot} }

// electable says whether the replica in slot could lead: it is in sync, or is a new one, which will be.
func (t *placement) electable(slot int) bool {
	return !t.pinned && slot != t.leader &&
		(t.isNew(slot) || slices.Contains(t.facts.ISR, t.facts.Replicas[slices.Index(t.first, t.on[slot])]))
}

// returnToPreferred gives leadership back to preferred replicas where that does no harm, since such
// partitions need no reassignment at all.
func (p *planner) returnToPreferred() {
	var steps []step
	for i := range p.parts {
		if t := &p.parts[i]; len(t.on) > 0 && t.electable(0) {
			steps = append(steps, t.election(0))
		}
	}
	together := p.change(steps...) <= 0
	for _, s := range steps {
		if together || p.change(s) <= 0 {
			p.take(s)
		}
	}
}

// elect changes leaders, busiest partition first, until that stops helping. Where no single election
// helps it tries pairs, in which the new leader hands on a quiet partition.
func (p *planner) elect(byRate []*placement) {
	var partners [][]*placement
	for range 2 * maxRounds {
		if !p.uneven(byLeaders) && !p.uneven(byTraffic) {
			return
		}
		changed, fruitless := false, 0
		for _, t := range slices.Backward(byRate) {
			fruitless++
			if p.electFor(t, partners) {
				changed, fruitless = true, 0
			}
			if partners != nil && fruitless > maxFruitless {
				break
			}
		}
		switch {
		case !changed && partners != nil:
			return
		case !changed || partners != nil:
			partners = make([][]*placement, len(p.nodes))
			for _, t := range byRate {
				if !t.pinned {
					partners[t.on[t.leader]] = append(partners[t.on[t.leader]], t)
				}
			}
		}
	}
}

// electFor takes the best election for one partition, and says whether there was one that helps.
// partners, if set, lists the partitions that each node leads, from the quietest up.
func (p *planner) electFor(t *placement, partners [][]*placement) bool {
	var best choice
	for slot, to := range t.on {
		if !t.electable(slot) {
			continue
		}
		from, first := t.on[t.leader], t.election(slot)
		if !p.wanted(byLeaders, from, to) && !p.wanted(byTraffic, from, to) {
			continue
		}
		best.consider(p, first)
		if best.steps > 0 || partners == nil {
			continue
		}
		for _, u := range front(&partners[to], func(u *placement) bool { return u.on[u.leader] == to }) {
			for next := range u.on {
				if u != t && u.on[u.leader] == to && u.electable(next) {
					best.consider(p, first, u.election(next))
				}
			}
		}
	}
	return best.take(p)
}

// wanted says whether from has too much of m or to has too little, with a gap between them to close.
func (p *planner) wanted(m measure, from, to int) bool {
	a, b, goal := p.nodes[from].load[m], p.nodes[to].load[m], p.goal[m]
	return (a > goal.high || b < goal.low) && a > b
}

// front drops the placements that have left from the head of a list, and returns its first few.
func front(list *[]*placement, stays func(*placement) bool) []*placement {
	for len(*list) > 0 && !stays((*list)[0]) {
		*list = (*list)[1:]
	}
	return (*list)[:min(len(*list), maxPartners)]
}

// choice keeps the best of the steps, or pairs of steps, that it is shown.
type choice struct {
	step   [2]step
	steps  int
	change float64
}

func (c *choice) consider(p *planner, steps ...step) {
	if change := p.change(steps...); change < c.change-negligible {
		c.steps = copy(c.step[:], steps)
		c.change = change
	}
}

func (c *choice) take(p *planner) bool {
	for _, s := range c.step[:c.steps] {
		p.take(s)
	}
	return c.steps > 0
}

// A sweep is one pass of relocate over the partitions.
type sweep struct {
	measure measure
	// exact goes from the heaviest partition down, and takes only moves that are needed in full. The
	// other kind goes from the smallest up, and may overshoot.
	exact bool
	// fill also takes from brokers that are within the goal, to fill one that is below it.
	fill bool
	// partners, if set, lists each node's replicas from the smallest up, to be sent back in exchange.
	partners [][]*placement
}

// relocate moves replicas to even out m, trying the sweeps that copy least first.
func (p *planner) relocate(m measure, order, bySize []*placement) (moved bool) {
	run := func(s sweep) {
		s.measure = m
		all := slices.All(order)
		if s.exact {
			all = slices.Backward(order)
		}
		fruitless := 0
		for _, t := range all {
			fruitless++
			if !p.uneven(m) || s.partners != nil && fruitless > maxFruitless {
				return
			}
			for slot := range t.on {
				if p.relocateReplica(s, t, slot) {
					moved, fruitless = true, 0
				}
			}
		}
	}
	weighed := m == byBytes || m == byTraffic
	if weighed {
		run(sweep{exact: true})
		run(sweep{exact: true, fill: true})
	}
	run(sweep{})
	run(sweep{fill: true})
	if p.uneven(m) {
		partners := make([][]*placement, len(p.nodes))
		for _, t := range bySize {
			for _, n := range t.on {
				partners[n] = append(partners[n], t)
			}
		}
		run(sweep{exact: weighed, fill: true, partners: partners})
		run(sweep{fill: true, partners: partners})
	}
	return moved
}

// relocateReplica takes the best move for one replica, and says whether there was one that helps.
func (p *planner) relocateReplica(s sweep, t *placement, slot int) bool {
	m, from := s.measure, t.on[slot]
	amount := t.weight(true, slot == t.leader)[m]
	load, goal := p.nodes[from].load[m], p.goal[m]
	if amount == 0 || !p.movable(t, slot) || load <= goal.mean || load <= goal.high && !s.fill {
		return false
	}
	var best choice
	lightest, least := -1, math.Inf(1)
	for _, to := range p.targets {
		there := p.nodes[to].load[m]
		need := max(load-goal.high, goal.low-there)
		// Brokers this close to each other are even, also where racks keep both far from the mean.
		near := load-there <= (goal.high-goal.low)/2
		if need <= 0 || near || s.exact && amount > need && s.partners == nil || !p.fits(t, slot, to) {
			continue
		}
		if there < least {
			lightest, least = to, there
		}
		if s.partners == nil && amount < load-there && !t.topic.crowds(from, to) {
			best.consider(p, step{t, slot, to, t.leader})
		}
	}
	if s.partners != nil && lightest >= 0 {
		p.considerExchanges(&best, s, step{t, slot, lightest, t.leader}, amount)
	}
	return best.take(p)
}

// considerExchanges pairs a move with the return of a small replica, so that counts stay as they are.
func (p *planner) considerExchanges(best *choice, s sweep, move step, amount float64) {
	m, from, to := s.measure, move.part.on[move.slot], move.node
	load, there := p.nodes[from].load[m], p.nodes[to].load[m]
	need := max(load-p.goal[m].high, p.goal[m].low-there)
	for _, u := range front(&s.partners[to], func(u *placement) bool { return slices.Contains(u.on, to) }) {
		slot := slices.Index(u.on, to)
		if slot < 0 || !p.movable(u, slot) || !p.fits(u, slot, from) {
			continue
		}
		if u.topic != move.part.topic && (u.topic.crowds(to, from) || move.part.topic.crowds(from, to)) {
			continue
		}
		net := amount - u.weight(true, slot == u.leader)[m]
		// An exchange of near equals copies a lot and gains little.
		if net < amount/4 || net >= load-there || s.exact && net > need {
			continue
		}
		best.consider(p, move, step{u, slot, from, u.leader})
		if best.steps > 0 {
			return
		}
	}
}

// movable says whether the replica may change brokers. In a sparing plan, only those that are copied anyway may.
func (p *planner) movable(t *placement, slot int) bool {
	return !t.pinned && (!p.sparing || t.isNew(slot))
}

// fits says whether the replica could live on a node, without doubling up, filling the disk or losing a rack.
func (p *planner) fits(t *placement, slot, to int) bool {
	return !slices.Contains(t.on, to) && p.hasRoom(t, to) && (t.racks < 2 || p.countRacks(t.on, slot, to) >= t.racks)
}

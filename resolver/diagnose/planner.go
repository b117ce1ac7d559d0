package diagnose

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/kroute/kroute/resolver/human"
)

// planner is the model that the search for a plan changes step by step. Its imbalance is the sum, over
// brokers and measures, of the squared excess beyond the goal. A step is kept if it lowers that sum
// and leaves every load within its limit.
type planner struct {
	nodes   []node
	targets []int // the nodes that may hold replicas
	parts   []placement

	tolerance float64
	draining  bool
	blind     [measures]bool // not known for every partition, and so left out
	goal      [measures]band
	limit     [measures]band
}

// node is a broker. Placements refer to it by its index.
type node struct {
	id      int32
	rack    int // equal for brokers in one rack
	drained bool
	load    weight
}

// placement is a partition. A slot is a position in its list of replicas.
type placement struct {
	facts       *Partition
	on, first   []int // the node in each slot, now and at the start
	leader      int   // the leader's slot, or -1
	firstLeader int
	racks       int // the number of racks to keep
	bytes, rate float64
	pinned      bool // unhealthy, so changed only by a drain
}

// step gives the replica in one slot of a partition to a node, and the leadership to a slot. An
// election leaves the replica where it is.
type step struct {
	part               *placement
	slot, node, leader int
}

func newPlanner(c Cluster, opts PlanOptions) *planner {
	p := &planner{
		tolerance: opts.Tolerance,
		draining:  len(opts.Drain) > 0,
		parts:     make([]placement, len(c.Partitions)),
	}
	index := p.addNodes(c, opts)
	p.blind[byBytes] = slices.ContainsFunc(c.Partitions, func(f Partition) bool { return f.size() < 0 })
	p.blind[byTraffic] = slices.ContainsFunc(c.Partitions, func(f Partition) bool {
		return f.Rate < 0 && !f.offline()
	})
	for i := range c.Partitions {
		f, t := &c.Partitions[i], &p.parts[i]
		*t = placement{facts: f, leader: slices.Index(f.Replicas, f.Leader), first: make([]int, len(f.Replicas))}
		for slot, id := range f.Replicas {
			t.first[slot] = index[id]
		}
		t.on, t.firstLeader = slices.Clone(t.first), t.leader
		t.racks = p.countRacks(t.on, -1, 0)
		t.pinned = t.leader < 0 || len(f.ISR) < len(f.Replicas)
		if !p.blind[byBytes] {
			t.bytes = float64(f.size())
		}
		if !p.blind[byTraffic] {
			t.rate = max(f.Rate, 0)
		}
		for slot, n := range t.on {
			p.nodes[n].load.add(t.weight(true, slot == t.leader), 1)
		}
	}
	for m := range measures {
		var sum float64
		for _, n := range p.nodes {
			sum += n.load[m]
		}
		p.goal[m] = m.around(sum/float64(len(p.targets)), p.tolerance)
		p.limit[m] = band{low: math.Inf(-1), high: math.Inf(1)}
	}
	return p
}

// addNodes returns the index of each broker id. The rack of a broker that is down is not known.
func (p *planner) addNodes(c Cluster, opts PlanOptions) map[int32]int {
	brokers := slices.Clone(c.Brokers)
	for _, id := range c.downBrokers() {
		brokers = append(brokers, Broker{ID: id})
	}
	slices.SortFunc(brokers, func(a, b Broker) int { return cmp.Compare(a.ID, b.ID) })
	index, racks := map[int32]int{}, map[string]int{"": noRack}
	for i, b := range brokers {
		if opts.IgnoreRacks {
			b.Rack = ""
		}
		if _, seen := racks[b.Rack]; !seen {
			racks[b.Rack] = i
		}
		n := node{id: b.ID, rack: racks[b.Rack], drained: slices.Contains(opts.Drain, b.ID)}
		if !n.drained {
			p.targets = append(p.targets, i)
		}
		index[b.ID] = i
		p.nodes = append(p.nodes, n)
	}
	return index
}

const noRack = -1

// countRacks counts the known racks among the nodes, as if slot held node.
func (p *planner) countRacks(on []int, slot, node int) int {
	rack := func(i int) int {
		if i == slot {
			return p.nodes[node].rack
		}
		return p.nodes[on[i]].rack
	}
	count := 0
	for i := range on {
		seen := false
		for j := range i {
			seen = seen || rack(i) == rack(j)
		}
		if !seen && rack(i) != noRack {
			count++
		}
	}
	return count
}

// weight is what a broker carries for holding a replica of t, for leading it, or for both.
func (t *placement) weight(holds, leads bool) (w weight) {
	if holds {
		w[byReplicas], w[byBytes] = 1, t.bytes
	}
	if leads {
		w[byLeaders], w[byTraffic] = 1, t.rate
	}
	return w
}

func (w *weight) add(o weight, sign float64) {
	for m := range w {
		w[m] += sign * o[m]
	}
}

// apply takes a step, and returns the step that undoes it and the change in imbalance.
func (p *planner) apply(s step) (undo step, change float64) {
	t := s.part
	undo = step{t, s.slot, t.on[s.slot], t.leader}
	oldLeader := t.on[t.leader]
	t.on[s.slot], t.leader = s.node, s.leader
	change = p.shift(t.weight(true, false), undo.node, s.node)
	change += p.shift(t.weight(false, true), oldLeader, t.on[t.leader])
	return undo, change
}

// shift moves a weight from one node to another, and returns the change in imbalance.
func (p *planner) shift(w weight, from, to int) (change float64) {
	if from == to {
		return 0
	}
	a, b := &p.nodes[from].load, &p.nodes[to].load
	for m, amount := range w {
		if amount == 0 {
			continue
		}
		change -= p.goal[m].cost(a[m]) + p.goal[m].cost(b[m])
		a[m] -= amount
		b[m] += amount
		change += p.goal[m].cost(a[m]) + p.goal[m].cost(b[m])
	}
	return change
}

func (b band) cost(v float64) float64 {
	e := b.excess(v)
	return e * e
}

// change returns what the steps, taken in order, would add to the imbalance, or +Inf if they would
// push a load past its limit. It leaves the model as it was.
func (p *planner) change(steps ...step) (total float64) {
	type saved struct {
		node int
		load weight
	}
	undos, touched := make([]step, 0, 2), make([]saved, 0, 8)
	for _, s := range steps {
		t := s.part
		for _, n := range [...]int{t.on[s.slot], t.on[t.leader], t.on[s.leader], s.node} {
			touched = append(touched, saved{n, p.nodes[n].load})
		}
		undo, change := p.apply(s)
		undos = append(undos, undo)
		total += change
	}
	for _, s := range touched {
		for m, v := range p.nodes[s.node].load {
			if v > p.limit[m].high || v < p.limit[m].low {
				total = math.Inf(1)
			}
		}
	}
	// Loads are restored and not recomputed, so that rounding errors cannot build up.
	for _, s := range slices.Backward(touched) {
		p.nodes[s.node].load = s.load
	}
	for _, u := range slices.Backward(undos) {
		u.part.on[u.slot], u.part.leader = u.node, u.leader
	}
	return total
}

// setLimits fixes how far out any load may go: no further than the goal, or today's extremes.
func (p *planner) setLimits() {
	for m := range measures {
		p.limit[m] = p.goal[m]
		for _, n := range p.targets {
			v := p.nodes[n].load[m]
			p.limit[m].low = min(p.limit[m].low, v)
			p.limit[m].high = max(p.limit[m].high, v)
		}
	}
}

// sorted returns the placements in ascending order of one measure's weight, then of size.
func (p *planner) sorted(m measure) []*placement {
	order := make([]*placement, len(p.parts))
	for i := range p.parts {
		order[i] = &p.parts[i]
	}
	slices.SortFunc(order, func(a, b *placement) int {
		if m == byTraffic && a.rate != b.rate {
			return cmp.Compare(a.rate, b.rate)
		}
		if a.bytes != b.bytes {
			return cmp.Compare(a.bytes, b.bytes)
		}
		return cmp.Or(cmp.Compare(a.facts.Partition, b.facts.Partition), cmp.Compare(a.facts.Topic, b.facts.Topic))
	})
	return order
}

// drain moves every replica off the drained brokers, largest first, each to the least loaded broker
// among those that give the partition the most racks.
func (p *planner) drain() error {
	if !p.draining {
		return nil
	}
	for _, t := range slices.Backward(p.sorted(byBytes)) {
		moved := false
		for slot, from := range t.on {
			if p.nodes[from].drained {
				p.apply(step{t, slot, p.destination(t, slot), t.leader})
				moved = true
			}
		}
		if !moved {
			continue
		}
		racks := p.countRacks(t.on, -1, 0)
		if racks < t.racks {
			return fmt.Errorf("too few racks: %s is on %s and would be left on %d; "+
				"add a broker to the drained rack, or ignore racks",
				t.facts.name(), human.Count(t.racks, "rack"), racks)
		}
		t.racks, t.pinned = racks, false
	}
	return nil
}

// destination picks the new broker of a drained replica. There is one, or refusal would have said so.
func (p *planner) destination(t *placement, slot int) int {
	staying := slices.DeleteFunc(slices.Clone(t.on), func(n int) bool { return p.nodes[n].drained })
	staying = append(staying, 0)
	w := t.weight(true, slot == t.leader)
	best, bestRacks, bestStrain := -1, -1, 0.0
	for _, n := range p.targets {
		if slices.Contains(t.on, n) {
			continue
		}
		var strain float64
		for m, load := range p.nodes[n].load {
			if mean := p.goal[m].mean; mean > 0 {
				strain += (load / mean) * (w[m] / mean)
			}
		}
		racks := p.countRacks(staying, len(staying)-1, n)
		if racks > bestRacks || racks == bestRacks && strain < bestStrain {
			best, bestRacks, bestStrain = n, racks, strain
		}
	}
	return best
}

package diagnose

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

// planner is the model that the search for a plan changes step by step. Its imbalance is the sum, over
// brokers and measures, of the squared excess beyond the goal. A step is kept if it lowers that sum
// and leaves every load within its limit.
type planner struct {
	nodes   []node
	targets []int // the nodes that may hold replicas
	parts   []placement
	topics  []*topicSpread
	// openRacks counts the racks of the targets.
	openRacks int

	tolerance float64
	draining  bool
	// sparing is set if the plan has one job, and copies nothing but what that needs.
	sparing bool
	named   bool           // the topics were asked for by name
	blind   [measures]bool // not known for every partition, and so left out
	goal    [measures]band
	limit   [measures]band
}

// node is a broker. Placements refer to it by its index.
type node struct {
	id       int32
	rack     int // equal for brokers in one rack
	drained  bool
	cordoned bool
	load     weight
	// room is how many bytes the plan may copy to it, and gained how many it does.
	room, gained float64
}

func (n *node) open() bool { return !n.drained && !n.cordoned }

// placement is a partition. A slot is a position in its list of replicas.
type placement struct {
	facts       *Partition
	topic       *topicSpread
	on, first   []int // the node in each slot, now and at the start
	leader      int   // the leader's slot, or -1
	firstLeader int
	racks       int     // the number of racks to keep
	bytes, rate float64 // as they count in the balance: 0 if any partition's is not known
	size        float64 // its bytes, or 0 if they are not known
	chosen      bool    // the options cover its topic
	// pinned is set if the search must leave it alone: it is not chosen, or unhealthy, or on a cordoned broker.
	pinned bool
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
		sparing:   len(opts.Drain) > 0 || opts.ReplicationFactor > 0,
		named:     opts.namesTopics(),
		parts:     make([]placement, len(c.Partitions)),
	}
	index := p.addNodes(c, opts)
	chosen := opts.chooser()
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
		t.size, t.chosen = float64(max(f.size(), 0)), chosen(f.Topic)
		cordoned := slices.ContainsFunc(t.on, func(n int) bool { return p.nodes[n].cordoned })
		t.pinned = !t.chosen || cordoned || t.leader < 0 || len(f.ISR) < len(f.Replicas)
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
	p.addTopics(opts.ReplicationFactor)
	p.setGoals()
	return p
}

// setGoals shares out among the targets all that does not stay on a cordoned broker.
func (p *planner) setGoals() {
	for m := range measures {
		var sum float64
		for _, n := range p.nodes {
			if n.drained || !n.cordoned {
				sum += n.load[m]
			}
		}
		p.goal[m] = m.around(sum/float64(max(1, len(p.targets))), p.tolerance)
		p.limit[m] = band{low: math.Inf(-1), high: math.Inf(1)}
	}
}

// addTopics counts each topic's replicas and leaders. Its goals are for the replication factor that it will have.
func (p *planner) addTopics(replicationFactor int) {
	byName := map[string]*topicSpread{}
	for _, t := range p.sorted(byBytes) {
		name := t.facts.Topic
		if byName[name] == nil {
			byName[name] = &topicSpread{name: name}
			byName[name].load[byReplicas] = make([]float64, len(p.nodes))
			byName[name].load[byLeaders] = make([]float64, len(p.nodes))
		}
		t.topic = byName[name]
		t.topic.parts = append(t.topic.parts, t)
		p.count(t, 1)
	}
	targets := float64(max(1, len(p.targets)))
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		topic := byName[name]
		replicas := 0
		for _, t := range topic.parts {
			replicas += cmp.Or(replicationFactor, len(t.on))
		}
		topic.goal[byReplicas] = byReplicas.around(float64(replicas)/targets, p.tolerance)
		topic.goal[byLeaders] = byLeaders.around(float64(len(topic.parts))/targets, p.tolerance)
		if topic.parts[0].chosen {
			p.topics = append(p.topics, topic)
		}
	}
}

// count adds a placement to its topic's counts and to what its nodes gain, or with a sign of -1 takes it out.
func (p *planner) count(t *placement, sign float64) {
	for slot, n := range t.on {
		t.topic.load[byReplicas][n] += sign
		if slot == t.leader {
			t.topic.load[byLeaders][n] += sign
		}
		if t.isNew(slot) {
			p.nodes[n].gained += sign * t.size
		}
	}
}

// isNew says whether the replica in slot has to be copied.
func (t *placement) isNew(slot int) bool { return !slices.Contains(t.first, t.on[slot]) }

// take makes a step part of the plan.
func (p *planner) take(s step) {
	p.count(s.part, -1)
	p.apply(s)
	p.count(s.part, 1)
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
		n.cordoned, n.room = b.Cordoned, math.Inf(1)
		if b.Free != nil {
			n.room = usableShare * float64(*b.Free)
		}
		if n.open() {
			p.targets = append(p.targets, i)
		}
		index[b.ID] = i
		p.nodes = append(p.nodes, n)
	}
	p.openRacks = p.countRacks(p.targets, -1, 0)
	return index
}

const (
	noRack = -1
	// usableShare is how much of a broker's free space a plan may fill.
	usableShare = 0.9
)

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

// apply tries a step on the loads, and returns the step that undoes it and the change in imbalance.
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

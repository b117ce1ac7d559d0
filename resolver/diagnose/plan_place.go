package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kroute/kroute/resolver/human"
)

// The steps in this file are taken whatever they do to the balance, because the
// options or the racks demand them. The search evens out what it can afterwards.

// place gives each chosen partition its replication factor and takes it off the
// drained brokers, largest first. Unless it drains, it also parts replicas that share a rack.
func (p *planner) place(replicationFactor int) error {
	for _, t := range slices.Backward(p.sorted(byBytes)) {
		if !t.chosen {
			continue
		}
		want := cmp.Or(replicationFactor, len(t.on))
		if want != len(t.on) || slices.ContainsFunc(t.on, func(n int) bool { return p.nodes[n].drained }) {
			if err := p.replace(t, want); err != nil {
				return err
			}
		}
		if !p.draining && !t.pinned {
			p.spreadRacks(t)
		}
	}
	return nil
}

// replace leaves t with want replicas, all on open brokers. Kafka refuses an
// assignment that names a cordoned broker, so t must leave those too.
func (p *planner) replace(t *placement, want int) error {
	for len(t.on) > want {
		p.dropReplica(t, p.leastUseful(t))
	}
	for slot := range want {
		if slot < len(t.on) && p.nodes[t.on[slot]].open() {
			continue
		}
		to := p.destination(t, slot)
		switch {
		case to < 0:
			return fmt.Errorf("too little disk space: no broker that could take %s has room for its %s",
				t.facts.name(), human.Size(int64(t.size)))
		case slot < len(t.on):
			p.take(step{t, slot, to, t.leader})
		default:
			p.addReplica(t, to)
		}
	}
	racks := p.countRacks(t.on, -1, 0)
	if needed := min(t.racks, want); racks < needed {
		return fmt.Errorf("too few racks: %s is on %s and would be left on %d; "+
			"add a broker with room to the rack that it loses, or ignore racks",
			t.facts.name(), human.Count(t.racks, "rack"), racks)
	}
	t.racks, t.pinned = racks, false
	return nil
}

// leastUseful picks the replica that a partition misses least. What counts first is
// that the others cover the most racks. Then it prefers one on a broker that it must
// leave anyway, one that is out of sync, the broker with most of its topic, a follower,
// and the fullest broker.
func (p *planner) leastUseful(t *placement) int {
	score := func(slot int) []float64 {
		n := t.on[slot]
		others := slices.Delete(slices.Clone(t.on), slot, slot+1)
		return []float64{
			float64(p.countRacks(others, -1, 0)), oneIf(!p.nodes[n].open()),
			oneIf(!slices.Contains(t.facts.ISR, p.nodes[n].id)), t.topic.load[byReplicas][n],
			oneIf(slot != t.leader), p.strain(t.weight(true, false), n),
		}
	}
	best := 0
	for slot := range t.on {
		if slices.Compare(score(slot), score(best)) > 0 {
			best = slot
		}
	}
	return best
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

// strain says how badly a node bears a weight, given what it carries already.
func (p *planner) strain(w weight, n int) (strain float64) {
	for m, load := range p.nodes[n].load {
		if mean := p.goal[m].mean; mean > 0 {
			strain += (load / mean) * (w[m] / mean)
		}
	}
	return strain
}

// destination picks the broker for a slot, which may be a new one at the end: among
// those that give the partition the most racks and are not full of its topic, the
// least loaded. It is -1 if none has room.
func (p *planner) destination(t *placement, slot int) int {
	var staying []int
	for i, n := range t.on {
		if i != slot && p.nodes[n].open() {
			staying = append(staying, n)
		}
	}
	staying = append(staying, 0)
	w := t.weight(true, slot == t.leader)
	best := -1
	var bestScore [3]float64
	for _, n := range p.targets {
		if slices.Contains(t.on, n) || !p.hasRoom(t, n) {
			continue
		}
		racks := p.countRacks(staying, len(staying)-1, n)
		score := [...]float64{float64(racks), oneIf(!t.topic.isFull(n)), -p.strain(w, n)}
		if best < 0 || slices.Compare(score[:], bestScore[:]) > 0 {
			best, bestScore = n, score
		}
	}
	return best
}

// hasRoom counts no space that the plan frees, since replicas are copied before the old ones go.
func (p *planner) hasRoom(t *placement, n int) bool {
	return slices.Contains(t.first, n) || p.nodes[n].gained+t.size <= p.nodes[n].room
}

// spreadRacks moves replicas that share a rack, for as long as another rack can take one.
func (p *planner) spreadRacks(t *placement) {
	for t.racks < min(len(t.on), p.openRacks) {
		slot := p.leastUseful(t)
		to := p.destination(t, slot)
		if to < 0 || p.countRacks(t.on, slot, to) <= t.racks {
			return
		}
		p.take(step{t, slot, to, t.leader})
		t.racks++
	}
}

func (p *planner) addReplica(t *placement, n int) {
	p.count(t, -1)
	t.on = append(t.on, n)
	p.count(t, 1)
	p.nodes[n].load.add(t.weight(true, false), 1)
}

func (p *planner) dropReplica(t *placement, slot int) {
	if slot == t.leader {
		heir := (slot + 1) % len(t.on)
		for other, n := range t.on {
			if other != slot && slices.Contains(t.facts.ISR, p.nodes[n].id) {
				heir = other
			}
		}
		p.take(t.election(heir))
	}
	p.nodes[t.on[slot]].load.add(t.weight(true, false), -1)
	p.count(t, -1)
	t.on = slices.Delete(t.on, slot, slot+1)
	if t.leader > slot {
		t.leader--
	}
	p.count(t, 1)
}

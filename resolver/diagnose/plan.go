package diagnose

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/human"
)

// DefaultTolerance is how far from the mean a plan leaves a broker, as a fraction of the mean.
const DefaultTolerance = 0.1

// PlanOptions adjusts [PlanBalance]. The zero value balances the whole cluster.
type PlanOptions struct {
	// Drain lists brokers to empty, live or down. A plan that drains copies their replicas and no others.
	Drain []int32
	// Tolerance replaces DefaultTolerance if it is above zero.
	Tolerance float64
	// IgnoreRacks lets a partition end up on fewer racks than it has now.
	IgnoreRacks bool
	// Topics and Pattern, if either is set, choose the only topics that may change. Pattern must match a
	// whole name, and never chooses Kafka's own topics. The other topics still count in the brokers' loads.
	Topics  []string
	Pattern *regexp.Regexp
	// ExcludeInternal leaves Kafka's own topics as they are.
	ExcludeInternal bool
	// ReplicationFactor, if above zero, is what the chosen topics get. Such a plan copies the new
	// replicas and those that share a rack, and no others.
	ReplicationFactor int
}

func (o PlanOptions) namesTopics() bool { return len(o.Topics) > 0 || o.Pattern != nil }

// chooser returns a function that says whether a topic may change.
func (o PlanOptions) chooser() func(topic string) bool {
	named := map[string]bool{}
	for _, topic := range o.Topics {
		named[topic] = true
	}
	var longest regexp.Regexp
	if o.Pattern != nil {
		longest = *o.Pattern
		longest.Longest()
	}
	return func(topic string) bool {
		if admin.IsInternalTopic(topic) {
			return !o.ExcludeInternal && (!o.namesTopics() || named[topic])
		}
		return !o.namesTopics() || named[topic] || o.Pattern != nil && longest.FindString(topic) == topic
	}
}

// checkTopics refuses a choice that is not what was meant.
func (o PlanOptions) checkTopics(c Cluster) error {
	if o.ReplicationFactor < 0 || o.ReplicationFactor > 0 && !o.namesTopics() {
		return resolver.Invalidf("a replication factor must be above zero, and needs the topics that are to get it")
	}
	exists := map[string]bool{}
	for _, p := range c.Partitions {
		exists[p.Topic] = true
	}
	all := slices.Sorted(maps.Keys(exists))
	for _, topic := range o.Topics {
		if !exists[topic] {
			return resolver.Refusef(kerr.UnknownTopicOrPartition,
				"there is no topic %s that this user may see%s", topic, human.DidYouMean(topic, all))
		}
	}
	if o.Pattern != nil && !slices.ContainsFunc(all, PlanOptions{Pattern: o.Pattern}.chooser()) {
		return resolver.Refusef(kerr.UnknownTopicOrPartition, "no topic's whole name matches %s", o.Pattern)
	}
	return nil
}

// Move is the change to one partition. If From and To hold the same brokers, nothing is copied; if
// they are also in the same order, a preferred election is all that is needed.
type Move struct {
	Topic     string  `json:"topic"`
	Partition int32   `json:"partition"`
	From      []int32 `json:"from"`
	To        []int32 `json:"to"`
	// Copies counts the new replicas.
	Copies int `json:"copies"`
	// Election says that To[0] does not lead the partition now.
	Election bool `json:"election"`
}

// Plan is a reassignment, to be followed by a preferred election.
type Plan struct {
	// Moves is sorted by topic and partition. It is empty if nothing needs to change, or nothing helps.
	Moves []Move
	// Bytes is how much the moves copy, or nil if a size is not known.
	Bytes *int64
	// Before and After are the loads now, and once the moves and the election are done.
	Before, After []Load
	// Notes says what the plan could not take into account or could not even out.
	Notes []string
}

// PlanBalance plans how to bring every broker's leaders, traffic, replicas and bytes within the
// tolerance of the mean. It changes leaders first, which copies nothing, and moves replicas only for
// what is left, stopping at the edge of the tolerance. It then evens out each topic.
//
// Replicas that share a rack are parted first, and no partition loses a known rack unless it has too few
// replicas for it; the rack of a broker that is down is not known. No assignment names a cordoned broker,
// and none fills more than nine tenths of a broker's free space. Unless the options or the racks force it,
// no broker ends further out than both the tolerance and the most extreme broker of today, on any measure.
//
// The search is greedy, so the plan is a good one and not always the best. It takes time in proportion
// to partitions times brokers. The error gives the reason why there can be no plan.
func PlanBalance(c Cluster, opts PlanOptions) (Plan, error) {
	if opts.Tolerance <= 0 || math.IsNaN(opts.Tolerance) {
		opts.Tolerance = DefaultTolerance
	}
	if err := cmp.Or(opts.checkTopics(c), refusal(c, opts)); err != nil {
		return Plan{}, err
	}
	p := newPlanner(c, opts)
	if err := p.place(opts.ReplicationFactor); err != nil {
		return Plan{}, err
	}
	p.improve()
	return p.plan(c), nil
}

// refusal finds what rules out any plan.
func refusal(c Cluster, opts PlanOptions) error {
	if err := c.checkBrokers(opts.Drain); err != nil {
		return err
	}
	drained := func(id int32) bool { return slices.Contains(opts.Drain, id) }
	if down := slices.DeleteFunc(c.downBrokers(), drained); len(down) > 0 {
		return fmt.Errorf("replicas are assigned to %s, which the cluster reports as down: "+
			"start or drain what is down first", brokerNames(down))
	}
	var racked, bare []int32
	for _, b := range c.Brokers {
		switch {
		case drained(b.ID), b.Cordoned:
		case b.Rack == "":
			bare = append(bare, b.ID)
		default:
			racked = append(racked, b.ID)
		}
	}
	left := len(racked) + len(bare)
	if left == 0 {
		return errors.New("too few brokers: none would be left that is not cordoned")
	}
	if len(racked) > 0 && len(bare) > 0 && !opts.IgnoreRacks {
		return fmt.Errorf("some brokers have a rack and some do not: set broker.rack on %s, or ignore racks",
			brokerNames(bare))
	}
	chosen := opts.chooser()
	for _, p := range c.Partitions {
		want := cmp.Or(opts.ReplicationFactor, len(p.Replicas))
		mustChange := chosen(p.Topic) && (want != len(p.Replicas) || slices.ContainsFunc(p.Replicas, drained))
		switch {
		case p.Reassigning:
			return fmt.Errorf("%s is being reassigned, so its replica list is not final: "+
				"wait for the reassignment or cancel it", p.name())
		case mustChange && want > left:
			return fmt.Errorf("too few brokers: %s needs %s and only %s would be left",
				p.name(), human.Count(want, "replica"), human.Count(left, "broker"))
		case mustChange && !slices.Contains(p.Replicas, p.Leader):
			return fmt.Errorf("%s is offline, so a new replica has no leader to copy from: start one of %s",
				p.name(), brokerNames(p.Replicas))
		}
	}
	return nil
}

// plan reads the result out of the planner.
func (p *planner) plan(c Cluster) Plan {
	plan := Plan{Before: loads(c), Bytes: new(int64), Notes: p.notes()}
	after := Cluster{Brokers: c.Brokers, Partitions: slices.Clone(c.Partitions)}
	for i := range p.parts {
		was, now := &c.Partitions[i], &after.Partitions[i]
		to := p.assignment(&p.parts[i])
		if to == nil {
			continue
		}
		move := Move{Topic: was.Topic, Partition: was.Partition, From: was.Replicas, To: to}
		move.Election = to[0] != was.Leader
		now.Replicas, now.Leader = to, to[0]
		now.Sizes = make([]int64, len(to))
		for slot, id := range to {
			now.Sizes[slot] = was.size()
			if old := slices.Index(was.Replicas, id); old < 0 {
				move.Copies++
			} else if old < len(was.Sizes) {
				now.Sizes[slot] = was.Sizes[old]
			}
		}
		if move.Copies > 0 && was.size() < 0 {
			plan.Bytes = nil
		} else if plan.Bytes != nil {
			*plan.Bytes += int64(move.Copies) * was.size()
		}
		plan.Moves = append(plan.Moves, move)
	}
	slices.SortFunc(plan.Moves, func(a, b Move) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	plan.After = loads(after)
	for i := range plan.After {
		plan.After[i].Groups = nil // coordinators follow the leaders of the offsets topic
	}
	return plan
}

// assignment returns the partition's new replicas with its leader first, or nil if it stays as it is.
func (p *planner) assignment(t *placement) []int32 {
	unchanged := t.leader == 0 && t.leader == t.firstLeader && slices.Equal(t.on, t.first)
	if t.pinned || unchanged {
		return nil
	}
	to := []int32{p.nodes[t.on[t.leader]].id}
	for slot, n := range t.on {
		if slot != t.leader {
			to = append(to, p.nodes[n].id)
		}
	}
	return to
}

func (p *planner) notes() []string {
	var notes []string
	notef := func(format string, args ...any) { notes = append(notes, fmt.Sprintf(format, args...)) }
	for m := range measures {
		if p.blind[m] {
			notef("The plan does not even out %s, which could not be measured for every partition.", m)
			continue
		}
		even := m.around(p.goal[m].mean, p.tolerance)
		var uneven []int32
		for _, n := range p.targets {
			if even.cost(p.nodes[n].load[m]) > negligible { // The search stops that close to the edge.
				uneven = append(uneven, p.nodes[n].id)
			}
		}
		if len(uneven) == 0 {
			continue
		}
		why := "No further move helps without unbalancing something else."
		switch {
		case p.draining:
			why = "A drain moves no other replicas; plan again once it is done."
		case p.named:
			why = "Only the chosen topics may move."
		}
		notef("By %s, the plan leaves %s more than %.3g%% from the mean. %s",
			m, brokerNames(uneven), 100*p.tolerance, why)
	}
	return append(notes, p.placementNotes()...)
}

// placementNotes says which partitions are not where they should be, and why.
func (p *planner) placementNotes() []string {
	var notes []string
	notef := func(format string, args ...any) { notes = append(notes, fmt.Sprintf(format, args...)) }
	pinned, doubtful, cordoned, undrained := 0, 0, 0, 0
	for i := range p.parts {
		t := &p.parts[i]
		switch {
		case slices.ContainsFunc(t.on, func(n int) bool { return p.nodes[n].drained }):
			undrained++
		case !t.chosen:
		case slices.ContainsFunc(t.on, func(n int) bool { return p.nodes[n].cordoned }):
			cordoned++
		case t.pinned:
			pinned++
		case p.mayLoseRack(t):
			doubtful++
		}
	}
	if undrained > 0 {
		notef("The drained brokers keep %s of topics that were not chosen.", human.Count(undrained, "partition"))
	}
	if cordoned > 0 {
		notef("The plan does not touch partitions on a cordoned broker (%d), as Kafka refuses any assignment "+
			"that names one; drain it, or lift the cordon.", cordoned)
	}
	if shared := p.sharingRacks(); len(shared) > 0 && doubtful == 0 {
		notef("Replicas still share a rack in %s, such as %s.", human.Count(len(shared), "partition"), shared[0])
	}
	if doubtful > 0 {
		notef("The rack of a broker that is down is not known, so %s may end up on fewer racks.",
			human.Count(doubtful, "partition"))
	}
	if pinned > 0 {
		notef("The plan does not touch partitions that are offline or have a replica out of sync (%d).", pinned)
	}
	return notes
}

// mayLoseRack says whether t ends up on fewer racks than it had, if each of its brokers whose rack is
// not known was in a rack of its own.
func (p *planner) mayLoseRack(t *placement) bool {
	most := p.countRacks(t.first, -1, 0)
	for _, n := range t.first {
		if p.nodes[n].rack == noRack {
			most++
		}
	}
	now := p.countRacks(t.on, -1, 0)
	return now > 0 && now < min(most, len(t.on))
}

package diagnose

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// placeTopic is place for a topic of its own.
func (c *Cluster) placeTopic(topic string, n int, replicas ...int32) {
	first := len(c.Partitions)
	c.place(n, mib, 0, replicas...)
	for i := first; i < len(c.Partitions); i++ {
		c.Partitions[i].Topic = topic
	}
}

// applied returns the cluster after a plan. A partition's number is its index.
func applied(c Cluster, plan Plan) Cluster {
	after := Cluster{Brokers: c.Brokers, Partitions: slices.Clone(c.Partitions)}
	for _, m := range plan.Moves {
		p := &after.Partitions[m.Partition]
		p.Sizes = slices.Repeat([]int64{p.size()}, len(m.To))
		p.Replicas, p.ISR, p.Leader = m.To, m.To, m.To[0]
	}
	return after
}

func loadsOfTopic(c Cluster, topic string, m measure) []float64 {
	c.Partitions = slices.DeleteFunc(slices.Clone(c.Partitions), func(p Partition) bool { return p.Topic != topic })
	return column(loads(c), m)
}

func causesOf(findings []Finding) (causes []Cause) {
	for _, f := range findings {
		causes = append(causes, f.Cause)
	}
	return causes
}

func TestPlanEvensOutTopicsWhoseTotalsAreEven(t *testing.T) {
	c := Cluster{Brokers: brokersIn("", "", "")}
	for i, topic := range []string{"a", "b", "c"} {
		c.placeTopic(topic, 9, int32(i+1))
	}
	if got := causesOf(DescribeBalance(c).Findings); !slices.Equal(got, []Cause{CauseTopicUneven}) {
		t.Errorf("the causes are %v", got)
	}
	plan := mustPlan(t, c, PlanOptions{})
	after := applied(c, plan)
	for _, topic := range []string{"a", "b", "c"} {
		if got := loadsOfTopic(after, topic, byReplicas); !slices.Equal(got, []float64{3, 3, 3}) {
			t.Errorf("%s lies as %v", topic, got)
		}
	}
	if found := DescribeBalance(after).Findings; len(found) > 0 || *plan.Bytes != 18*mib {
		t.Errorf("after copying %d bytes: %+v", *plan.Bytes, found)
	}
}

func TestPlanEvensOutATopicsLeadersWithNoCopy(t *testing.T) {
	c := Cluster{Brokers: brokersIn("", "")}
	c.placeTopic("a", 8, 1, 2)
	c.placeTopic("b", 8, 2, 1)
	plan := mustPlan(t, c, PlanOptions{})
	if got := loadsOfTopic(applied(c, plan), "a", byLeaders); !slices.Equal(got, []float64{4, 4}) || *plan.Bytes > 0 {
		t.Errorf("a is led as %v after copying %d bytes", got, *plan.Bytes)
	}
}

func TestPlanChangesTheReplicationFactorEvenly(t *testing.T) {
	c := Cluster{Brokers: brokersIn("a", "b", "c", "a", "b", "c")}
	for broker := range int32(6) {
		c.placeTopic("orders", 2, broker+1)
		c.placeTopic("orders-old", 1, 1)
	}
	opts := PlanOptions{Pattern: regexp.MustCompile("ord|orders"), ReplicationFactor: 3}
	plan := mustPlan(t, c, opts)
	c = applied(c, plan)
	if got := loadsOfTopic(c, "orders", byReplicas); slices.Max(got) != 6 || *plan.Bytes != 24*mib {
		t.Errorf("orders lies as %v after copying %d bytes", got, *plan.Bytes)
	}
	opts.ReplicationFactor = 2
	plan = mustPlan(t, c, opts)
	got := loadsOfTopic(applied(c, plan), "orders", byReplicas)
	if slices.Max(got) > 5 || slices.Min(got) < 3 || *plan.Bytes != 0 {
		t.Errorf("orders lies as %v after copying %d bytes", got, *plan.Bytes)
	}
}

func TestPlanDropsTheLeastUsefulReplica(t *testing.T) {
	for name, tc := range map[string]struct{ replicas, isr, want []int32 }{
		"one that shares a rack":  {[]int32{1, 2, 4}, []int32{1, 2, 4}, []int32{1, 2}},
		"one that is out of sync": {[]int32{1, 2, 3}, []int32{1, 3}, []int32{1, 3}},
	} {
		c := Cluster{Brokers: brokersIn("a", "b", "c", "a")}
		c.place(1, mib, 0, tc.replicas...)
		c.Partitions[0].ISR = tc.isr
		plan := mustPlan(t, c, PlanOptions{Topics: []string{"t"}, ReplicationFactor: 2})
		if !slices.Equal(plan.Moves[0].To, tc.want) {
			t.Errorf("%s: got %v", name, plan.Moves[0].To)
		}
	}
}

func TestPlanRefusesWhatWasNotMeant(t *testing.T) {
	c := Cluster{Brokers: brokersIn("", "", "")}
	c.placeTopic("orders", 1, 1)
	c.Brokers[1].Free, c.Brokers[2].Cordoned = new(int64(mib)), true
	orders := []string{"orders"}
	for want, opts := range map[string]PlanOptions{
		"did you mean orders":   {Topics: []string{"ordres"}},
		"whole name matches":    {Pattern: regexp.MustCompile("ord")},
		"needs the topics":      {ReplicationFactor: 2},
		"only 2 brokers":        {Topics: orders, ReplicationFactor: 3},
		"too little disk space": {Topics: orders, ReplicationFactor: 2},
	} {
		if _, err := PlanBalance(c, opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestOnlyItsNameChoosesOneOfKafkasOwnTopics(t *testing.T) {
	const offsets = "__consumer_offsets"
	c := Cluster{Brokers: brokersIn("", "", "")}
	c.placeTopic("orders", 1, 1)
	c.placeTopic(offsets, 1, 1)
	for want, opts := range map[string]PlanOptions{
		"orders": {Pattern: regexp.MustCompile(".*"), ReplicationFactor: 2},
		offsets:  {Topics: []string{offsets}, ReplicationFactor: 2},
	} {
		plan, err := PlanBalance(c, opts)
		if err != nil || len(plan.Moves) != 1 || plan.Moves[0].Topic != want {
			t.Errorf("got %+v, %v; want a move of %s alone", plan.Moves, err, want)
		}
	}
}

// randomSite is randomCluster with several topics, some cordons and some small disks.
func randomSite(t *rapid.T) Cluster {
	rng := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	c := randomCluster(rng, rapid.IntRange(1, 9).Draw(t, "brokers"), rapid.IntRange(0, 4).Draw(t, "racks"),
		rapid.IntRange(1, 60).Draw(t, "partitions"))
	for i := range c.Partitions {
		p := &c.Partitions[i]
		p.Topic = []string{"t0", "t1", "t2", "__consumer_offsets"}[rng.IntN(min(i+1, 4))]
		if rng.IntN(12) == 0 {
			p.ISR = p.ISR[:1]
		}
	}
	for i := range c.Brokers {
		c.Brokers[i].Cordoned = rng.IntN(8) == 0
		if rng.IntN(8) == 0 {
			c.Brokers[i].Free = new(rng.Int64N(500 * mib))
		}
	}
	return c
}

func TestPlacementProperties(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := randomSite(t)
		opts := PlanOptions{
			ExcludeInternal:   rapid.Bool().Draw(t, "exclude internal"),
			ReplicationFactor: rapid.IntRange(0, 4).Draw(t, "replication factor"),
			Drain:             rapid.SliceOfN(rapid.Int32Range(1, int32(len(c.Brokers))), 0, 1).Draw(t, "drain"),
		}
		if opts.ReplicationFactor > 0 || rapid.Bool().Draw(t, "named") {
			opts.Topics = []string{"t0"}
		}
		var open []int32
		roomy := true
		for _, b := range c.Brokers {
			roomy = roomy && b.Free == nil
			if !b.Cordoned && !slices.Contains(opts.Drain, b.ID) {
				open = append(open, b.ID)
			}
		}
		plan, err := PlanBalance(c, opts)
		if err != nil {
			if roomy && len(open) == len(c.Brokers) && opts.ReplicationFactor <= len(open) {
				t.Fatalf("refused a plan that exists: %v", err)
			}
			return
		}
		checkAssignments(t, c, plan, open)
		for i, now := range applied(c, plan).Partitions {
			was := c.Partitions[i]
			chosen := (opts.Topics == nil || was.Topic == "t0") && (!opts.ExcludeInternal || was.Topic[0] != '_')
			want := len(was.Replicas)
			if chosen && opts.ReplicationFactor > 0 {
				want = opts.ReplicationFactor
			}
			repairable := chosen && roomy && len(open) == len(c.Brokers) && len(was.ISR) == len(was.Replicas)
			switch racks := racksOf(c, now.Replicas); {
			case !chosen && !slices.Equal(now.Replicas, was.Replicas):
				t.Fatalf("%s was not chosen, and goes to %v", was.name(), now.Replicas)
			case len(slices.Compact(slices.Sorted(slices.Values(now.Replicas)))) != want || len(now.Replicas) != want:
				t.Fatalf("%s is on %v, want %d brokers", was.name(), now.Replicas, want)
			case racks < min(want, racksOf(c, was.Replicas)):
				t.Fatalf("%s loses a rack: %v to %v", was.name(), was.Replicas, now.Replicas)
			case repairable && racks < min(want, racksOf(c, open)):
				t.Fatalf("%s still shares a rack on %v", was.name(), now.Replicas)
			case chosen && len(opts.Drain) > 0 && slices.Contains(now.Replicas, opts.Drain[0]):
				t.Fatalf("%s stays on the drained broker", was.name())
			}
		}
	})
}

// checkAssignments checks that the moves name only open brokers, and fit on their disks.
func checkAssignments(t *rapid.T, c Cluster, plan Plan, open []int32) {
	gained := map[int32]int64{}
	for _, m := range plan.Moves {
		for _, id := range m.To {
			if !slices.Contains(open, id) {
				t.Fatalf("%+v names broker %d, which is cordoned or drained", m, id)
			}
			if !slices.Contains(m.From, id) {
				gained[id] += c.Partitions[m.Partition].size()
			}
		}
	}
	for _, b := range c.Brokers {
		if b.Free != nil && gained[b.ID] > *b.Free*9/10+1 {
			t.Fatalf("broker %d gains %d bytes, and has %d free", b.ID, gained[b.ID], *b.Free)
		}
	}
}

func TestASuggestedPlanMovesSomething(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := randomSite(t)
		for range 2 { // After a plan, what is still uneven is what no plan helps.
			plan, err := PlanBalance(c, PlanOptions{})
			for _, f := range DescribeBalance(c).Findings {
				if f.Next.Command == "plan-balance" && len(plan.Moves) == 0 {
					t.Fatalf("%s suggests a plan, which gives %v", f.Cause, fmt.Sprint(plan.Notes, err))
				}
			}
			c = applied(c, plan)
		}
	})
}

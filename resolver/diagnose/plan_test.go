package diagnose

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

const mib = 1 << 20

// brokersIn makes brokers 1, 2, … with the given racks.
func brokersIn(racks ...string) []Broker {
	var brokers []Broker
	for i, rack := range racks {
		brokers = append(brokers, Broker{ID: int32(i + 1), Rack: rack})
	}
	return brokers
}

// place adds n healthy partitions of topic t, led by their first replica.
func (c *Cluster) place(n int, bytes int64, rate float64, replicas ...int32) {
	for range n {
		c.Partitions = append(c.Partitions, Partition{
			Topic: "t", Partition: int32(len(c.Partitions)), Leader: replicas[0], Replicas: replicas, ISR: replicas,
			Sizes: slices.Repeat([]int64{bytes}, len(replicas)), Rate: rate, MinISR: 1,
		})
	}
}

func mustPlan(t testing.TB, c Cluster, opts PlanOptions) Plan {
	t.Helper()
	plan, err := PlanBalance(c, opts)
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func column(loads []Load, m measure) []float64 {
	values := make([]float64, len(loads))
	for i, l := range loads {
		values[i], _ = l.of(m)
	}
	return values
}

func TestPlanBalance(t *testing.T) {
	for _, tc := range []struct {
		name    string
		racks   []string
		build   func(*Cluster)
		opts    PlanOptions
		copied  int64
		measure measure
		want    []float64
	}{
		{name: "elections even out leaders", racks: []string{"", "", ""},
			build:   func(c *Cluster) { c.place(300, mib, 0, 1, 2, 3) },
			measure: byLeaders, want: []float64{100, 100, 100}},
		{name: "elections along a chain", racks: []string{"", "", ""},
			build: func(c *Cluster) {
				c.place(2, 0, 0, 1, 2)
				c.place(1, 0, 0, 2, 3)
				c.place(1, 0, 0, 1)
				c.place(1, 0, 0, 2)
				c.place(1, 0, 0, 3)
			},
			opts:    PlanOptions{Tolerance: 0.4},
			measure: byLeaders, want: []float64{2, 2, 2}},
		{name: "traffic with even counts", racks: []string{"", "", ""},
			build: func(c *Cluster) {
				c.place(3, mib, 1000, 1, 2, 3)
				c.place(3, mib, 0, 2, 3, 1)
				c.place(3, mib, 0, 3, 1, 2)
			},
			measure: byTraffic, want: []float64{1000, 1000, 1000}},
		{name: "bytes with even counts", racks: []string{"", ""},
			build:  func(c *Cluster) { c.place(4, 100*mib, 0, 1); c.place(4, 0, 0, 2) },
			copied: 200 * mib, measure: byBytes, want: []float64{200 * mib, 200 * mib}},
		{name: "counts are evened with the smallest partitions", racks: []string{"", ""},
			build:  func(c *Cluster) { c.place(1, 100*mib, 0, 1); c.place(4, 1, 0, 1); c.place(1, 100*mib, 0, 2) },
			copied: 2, measure: byReplicas, want: []float64{3, 3}},
		{name: "a new broker", racks: []string{"", "", "", ""},
			build: func(c *Cluster) {
				c.place(4, mib, 0, 1, 2, 3)
				c.place(4, mib, 0, 2, 3, 1)
				c.place(4, mib, 0, 3, 1, 2)
			},
			copied: 9 * mib, measure: byLeaders, want: []float64{3, 3, 3, 3}},
		{name: "a drain stays in the rack and copies nothing else", racks: []string{"a", "b", "b", "c"},
			build:  func(c *Cluster) { c.place(5, mib, 0, 1, 3); c.place(5, mib, 0, 3, 1, 4) },
			opts:   PlanOptions{Drain: []int32{3}},
			copied: 10 * mib, measure: byReplicas, want: []float64{10, 8, 0, 7}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			c := Cluster{Brokers: brokersIn(tc.racks...)}
			tc.build(&c)
			plan := mustPlan(t, c, tc.opts)
			if got := column(plan.After, tc.measure); !slices.Equal(got, tc.want) || *plan.Bytes != tc.copied {
				t.Errorf("%s = %v after copying %d bytes, want %v after %d",
					tc.measure, got, *plan.Bytes, tc.want, tc.copied)
			}
		})
	}
}

func TestPlanAfterARestartIsOnlyAnElection(t *testing.T) {
	c := Cluster{Brokers: brokersIn("", "")}
	c.place(4, mib, 5, 1, 2)
	c.place(4, mib, 5, 2, 1)
	if plan := mustPlan(t, c, PlanOptions{}); len(plan.Moves) > 0 || len(plan.Notes) > 0 {
		t.Errorf("an even cluster got %+v", plan)
	}
	for i := range c.Partitions {
		c.Partitions[i].Leader = 1
	}
	plan := mustPlan(t, c, PlanOptions{})
	notJustAnElection := func(m Move) bool { return !m.Election || !slices.Equal(m.From, m.To) }
	if len(plan.Moves) != 4 || slices.ContainsFunc(plan.Moves, notJustAnElection) {
		t.Errorf("moves = %+v, want four preferred elections", plan.Moves)
	}
}

func TestPlanSaysWhatItDoesNotKnow(t *testing.T) {
	c := Cluster{Brokers: brokersIn("", "")}
	c.place(4, Unknown, Unknown, 1)
	plan := mustPlan(t, c, PlanOptions{})
	if plan.Bytes != nil || len(plan.Moves) != 2 || len(plan.Notes) != 2 {
		t.Errorf("got %+v, want two moves of unknown size and a note each on bytes and traffic", plan)
	}
}

func TestPlanDrainsABrokerThatIsDown(t *testing.T) {
	c := Cluster{Brokers: brokersIn("a", "a", "b")}
	c.Partitions = []Partition{
		{Topic: "t", Leader: 1, Replicas: []int32{9, 1}, ISR: []int32{1}, Sizes: []int64{Unknown, mib}},
	}
	plan := mustPlan(t, c, PlanOptions{Drain: []int32{9}})
	if got := slices.Sorted(slices.Values(plan.Moves[0].To)); !slices.Equal(got, []int32{1, 3}) || *plan.Bytes != mib {
		t.Errorf("got %+v, want a copy on the other rack", plan)
	}
}

func TestPlanWarnsThatADownBrokersRackMayBeLost(t *testing.T) {
	for want, racks := range map[bool][]string{true: {"a", "b", "b"}, false: {"a", "b", "c"}} {
		c := Cluster{Brokers: brokersIn(racks...)}
		c.Partitions = []Partition{{Topic: "t", Leader: 1, Replicas: []int32{1, 2, 9}, ISR: []int32{1, 2}}}
		notes := mustPlan(t, c, PlanOptions{Drain: []int32{9}}).Notes
		if strings.Contains(fmt.Sprint(notes), "1 partition may end up on fewer racks") != want {
			t.Errorf("on %q the notes are %q", racks, notes)
		}
	}
}

func TestPlanRefusals(t *testing.T) {
	for want, change := range map[string]func(*Cluster, *PlanOptions){
		"there is no broker 7":  func(_ *Cluster, o *PlanOptions) { o.Drain = []int32{7} },
		"too few brokers: t/0":  func(_ *Cluster, o *PlanOptions) { o.Drain = []int32{1, 2} },
		"none would be left":    func(_ *Cluster, o *PlanOptions) { o.Drain = []int32{1, 2, 3, 4} },
		"too few racks: t/0":    func(_ *Cluster, o *PlanOptions) { o.Drain = []int32{1} },
		"broker.rack on broker": func(c *Cluster, _ *PlanOptions) { c.Brokers[3].Rack = "" },
		"reports as down":       func(c *Cluster, _ *PlanOptions) { c.Brokers = c.Brokers[1:] },
		"being reassigned":      func(c *Cluster, _ *PlanOptions) { c.Partitions[0].Reassigning = true },
		"has no leader to copy": func(c *Cluster, o *PlanOptions) { c.Partitions[0].Leader, o.Drain = 4, []int32{3} },
		"t/0 is offline":        func(c *Cluster, o *PlanOptions) { c.Partitions[0].Leader, o.Drain = -1, []int32{3} },
	} {
		c, opts := Cluster{Brokers: brokersIn("a", "b", "c", "c")}, PlanOptions{}
		c.place(1, mib, 0, 1, 2, 3)
		change(&c, &opts)
		if _, err := PlanBalance(c, opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// randomCluster leaves the last fifth of its brokers empty, and gives sizes and rates a long tail.
func randomCluster(rng *rand.Rand, brokers, racks, partitions int) Cluster {
	var c Cluster
	for i := range brokers {
		b := Broker{ID: int32(i + 1)}
		if racks > 0 {
			b.Rack = fmt.Sprint("rack", i%racks)
		}
		c.Brokers = append(c.Brokers, b)
	}
	used := brokers - brokers/5
	for range partitions {
		var replicas []int32
		for _, i := range rng.Perm(used)[:1+rng.IntN(min(used, 3))] {
			replicas = append(replicas, int32(i+1))
		}
		bytes := int64(rng.ExpFloat64() * rng.ExpFloat64() * 100 * mib)
		rate := int(rng.ExpFloat64() * rng.ExpFloat64() * 100)
		c.place(1, bytes, float64(rate), replicas...)
	}
	return c
}

// racksApart moves replicas on to the next broker until none share a rack, so that a plan copies only for balance.
func racksApart(c Cluster) Cluster {
	used := int32(len(c.Brokers) - len(c.Brokers)/5)
	for _, p := range c.Partitions {
		for slot := range p.Replicas {
			for racksOf(c, p.Replicas[:slot+1]) <= slot {
				p.Replicas[slot] = p.Replicas[slot]%used + 1
			}
		}
	}
	return c
}

func racksOf(c Cluster, replicas []int32) int {
	racks := map[string]bool{}
	for _, id := range replicas {
		racks[c.Brokers[id-1].Rack] = true
	}
	return len(racks)
}

func TestPlanProperties(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rng := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		brokers := rapid.IntRange(1, 12).Draw(t, "brokers")
		racks := rapid.IntRange(0, 4).Draw(t, "racks")
		c := randomCluster(rng, brokers, racks, rapid.IntRange(0, 120).Draw(t, "partitions"))
		for i := range c.Partitions {
			switch p := &c.Partitions[i]; rng.IntN(12) {
			case 0:
				p.Leader = p.Replicas[len(p.Replicas)-1]
			case 1:
				p.ISR = p.ISR[:1]
			}
		}
		var opts PlanOptions
		opts.Drain = rapid.SliceOfN(rapid.Int32Range(1, int32(brokers)), 0, 2).Draw(t, "drain")
		plan, err := PlanBalance(c, opts)
		if err != nil {
			if drainable(c, opts.Drain) {
				t.Fatalf("refused a plan that exists: %v", err)
			}
			return
		}
		after := checkMoves(t, c, plan, opts.Drain)
		if diff := cmp.Diff(column(loads(after), byBytes), column(plan.After, byBytes)); diff != "" {
			t.Fatalf("After is not what the moves give:\n%s", diff)
		}
		// Parting replicas that share a rack comes before the balance.
		if len(opts.Drain) == 0 && len(newPlanner(c, opts).sharingRacks()) == 0 {
			checkNoWorse(t, loads(c), loads(after))
		}
	})
}

func drainable(c Cluster, drain []int32) bool {
	var left []int32
	for _, b := range c.Brokers {
		if !slices.Contains(drain, b.ID) {
			left = append(left, b.ID)
		}
	}
	return len(left) > 0 && !slices.ContainsFunc(c.Partitions, func(p Partition) bool {
		return len(p.Replicas) > len(left) || racksOf(c, p.Replicas) > racksOf(c, left)
	})
}

// checkMoves checks each move and returns the cluster that they lead to.
func checkMoves(t *rapid.T, c Cluster, plan Plan, drain []int32) Cluster {
	after := Cluster{Brokers: c.Brokers, Partitions: slices.Clone(c.Partitions)}
	for _, m := range plan.Moves {
		p := &after.Partitions[m.Partition]
		if len(m.To) != len(p.Replicas) || len(slices.Compact(slices.Sorted(slices.Values(m.To)))) != len(m.To) {
			t.Fatalf("%+v changes the replication factor", m)
		}
		if racksOf(c, m.To) < racksOf(c, p.Replicas) {
			t.Fatalf("%+v loses a rack", m)
		}
		if slices.Contains(p.Replicas, m.To[0]) && !slices.Contains(p.ISR, m.To[0]) {
			t.Fatalf("%+v elects a replica that is out of sync", m)
		}
		for _, id := range p.Replicas {
			if len(drain) > 0 && slices.Contains(m.To, id) == slices.Contains(drain, id) {
				t.Fatalf("%+v does not move exactly the replicas on %v", m, drain)
			}
		}
		p.Replicas, p.Leader = m.To, m.To[0]
	}
	for _, l := range loads(after) {
		if slices.Contains(drain, l.Broker) && l.Replicas > 0 {
			t.Fatalf("drained broker %d keeps %d replicas", l.Broker, l.Replicas)
		}
	}
	return after
}

func checkNoWorse(t *rapid.T, before, after []Load) {
	var change float64
	for m := range measures {
		was, now := column(before, m), column(after, m)
		var sum float64
		for _, v := range was {
			sum += v
		}
		even := m.around(sum/float64(len(was)), DefaultTolerance)
		if slices.Max(now) > max(slices.Max(was), even.high) || slices.Min(now) < min(slices.Min(was), even.low) {
			t.Fatalf("%s went from %v to %v", m, was, now)
		}
		for i := range was {
			change += even.cost(now[i]) - even.cost(was[i])
		}
	}
	if change > 1e-9 {
		t.Fatalf("the imbalance rose by %g", change)
	}
}

// No plan can copy less than what the brokers under the tolerance lack, or those over it must shed.
func TestPlanEvensOutAndCopiesLittle(t *testing.T) {
	for seed := range uint64(5) {
		c := racksApart(randomCluster(rand.New(rand.NewPCG(seed, 0)), 15, 3, 3000))
		plan := mustPlan(t, c, PlanOptions{})
		if len(plan.Notes) > 0 {
			t.Errorf("seed %d: %q", seed, plan.Notes)
		}
		if ratio := float64(*plan.Bytes) / leastCopy(plan.Before); ratio > 1.1 {
			t.Errorf("seed %d: copies %.2f times the lower bound", seed, ratio)
		}
	}
}

func leastCopy(before []Load) float64 {
	var sum, over, under float64
	sizes := column(before, byBytes)
	for _, v := range sizes {
		sum += v
	}
	even := byBytes.around(sum/float64(len(sizes)), DefaultTolerance)
	for _, v := range sizes {
		over, under = over+max(v-even.high, 0), under+max(even.low-v, 0)
	}
	return max(over, under)
}

func BenchmarkPlanBalance(b *testing.B) {
	for _, task := range []string{"grow", "drain", "unfixable"} {
		for _, partitions := range []int{1000, 10_000, 100_000} {
			b.Run(fmt.Sprintf("%s/%d", task, partitions), func(b *testing.B) {
				c, opts := racksApart(randomCluster(rand.New(rand.NewPCG(1, 0)), 30, 3, partitions)), PlanOptions{}
				switch task {
				case "drain":
					opts.Drain = []int32{1}
				case "unfixable": // one partition outweighs several brokers, so the search runs to its limits
					c.place(1, int64(partitions)*30*mib, float64(partitions)*30, 1, 2, 3)
				}
				var plan Plan
				for b.Loop() {
					plan = mustPlan(b, c, opts)
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*partitions), "ns/partition")
				if task == "grow" {
					b.ReportMetric(float64(*plan.Bytes)/leastCopy(plan.Before), "copied/least")
				}
			})
		}
	}
}

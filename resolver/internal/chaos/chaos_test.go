package chaos

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

var (
	first    = flag.Int("first", 1, "the first seed")
	seeds    = flag.Int("seeds", 200, "how many seeds to run")
	withKadm = flag.Bool("kadm", false, "score kadm on the same seeds")
)

const (
	callers   = 3
	callsEach = 6
	deadline  = 8 * time.Second
)

// simulate runs one seed, and returns its calls, judged. The bubble fails the
// test if a goroutine is left.
func simulate(t *testing.T, seed int, connect func(*world) subject) (calls []*call) {
	synctest.Test(t, func(t *testing.T) {
		stream := func(n int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), uint64(n))) }
		setup := stream(0)
		w := newWorld(t, setup)
		for i := range callers * callsEach {
			calls = append(calls, w.newCall(setup, fmt.Sprint("own-", i)))
		}
		w.must(w.lab.AwaitReplication(t.Context()))
		s := connect(w)

		calm := make(chan struct{})
		var storm, working sync.WaitGroup
		storm.Go(func() { w.storm(stream(1), calm) })
		for caller := range callers {
			working.Go(func() {
				rng := stream(2 + caller)
				for _, c := range calls[caller*callsEach:][:callsEach] {
					time.Sleep(time.Duration(rng.Int64N(int64(3 * time.Second))))
					w.perform(c, s)
				}
			})
		}
		working.Wait()
		close(calm)
		storm.Wait()

		time.Sleep(time.Second) // for what a hung broker still held
		w.lab.Settle()
		for _, c := range calls {
			if c.applied != nil {
				w.judgeWrite(c, s)
			}
		}
	})
	return calls
}

func (w *world) perform(c *call, s subject) {
	ctx, cancel := context.WithTimeout(w.Context(), deadline)
	defer cancel()
	w.trace("call %s", c.name)
	start := time.Now()
	c.err = c.run(ctx, s)
	w.trace("end of %s: %v", c.name, c.err)
	if took := time.Since(start); took > deadline {
		c.fault(late, "took %v", took)
	}
}

// score runs the seeds side by side, shows each faulty call to onFault, and logs the totals.
func score(t *testing.T, connect func(*world) subject, onFault func(seed int, c *call)) {
	var mu sync.Mutex
	var total, whole int
	faults, badSeeds := map[string]int{}, map[int]bool{}
	lanes := runtime.GOMAXPROCS(0)
	t.Run("seeds", func(t *testing.T) {
		for lane := range lanes {
			t.Run(fmt.Sprint("lane", lane), func(t *testing.T) {
				t.Parallel()
				for seed := *first + lane; seed < *first+*seeds; seed += lanes {
					var calls []*call
					func() {
						defer func() {
							if t.Failed() {
								t.Logf("at seed %d", seed)
							}
						}()
						calls = simulate(t, seed, connect)
					}()
					mu.Lock()
					for _, c := range calls {
						total++
						if len(c.faults) > 0 {
							badSeeds[seed] = true
							onFault(seed, c)
						} else if c.err == nil {
							whole++
						}
						for kind := range c.faults {
							faults[kind]++
						}
					}
					mu.Unlock()
				}
			})
		}
	})
	t.Logf("%d of %d seeds had a fault; %d of %d calls were answered in full", len(badSeeds), *seeds, whole, total)
	for _, kind := range []string{wrong, missing, repeated, late} {
		t.Logf("%s: %d", kind, faults[kind])
	}
	if *seeds >= 50 && whole < total/2 {
		t.Error("most calls failed, so the run shows little")
	}
}

func TestChaos(t *testing.T) {
	score(t, krouteSubject, func(seed int, c *call) { t.Errorf("seed %d: %s: %v", seed, c.name, c.faults) })
	if *withKadm {
		t.Run("kadm", func(t *testing.T) { score(t, kadmSubject, func(int, *call) {}) })
	}
}

// careless commits each kind of fault.
type careless struct{ client }

func (c careless) ListGroups(context.Context, ...string) (kadm.ListedGroups, error) { return nil, nil }

func (c careless) FetchOffsets(ctx context.Context, _ string) (kadm.OffsetResponses, error) {
	time.Sleep(deadline + time.Second)
	return c.client.FetchOffsets(context.WithoutCancel(ctx), steadyGroup(0))
}

func (c careless) DeleteTopics(ctx context.Context, topics ...string) (kadm.DeleteTopicResponses, error) {
	_, _ = c.client.DeleteTopics(ctx, topics...)
	return c.client.DeleteTopics(ctx, topics...)
}

func TestTheChecksCatchEachKindOfFault(t *testing.T) {
	caught := map[string]string{}
	for seed := 0; seed < 20 && len(caught) < 4; seed++ {
		for _, c := range simulate(t, seed, func(w *world) subject {
			s := krouteSubject(w)
			s.client = careless{s.client}
			return s
		}) {
			maps.Copy(caught, c.faults)
		}
	}
	if len(caught) < 4 {
		t.Errorf("caught only %v", slices.Sorted(maps.Keys(caught)))
	}
}

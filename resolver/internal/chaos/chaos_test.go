package chaos

import (
	"cmp"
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
	seeds    = flag.Int("seeds", 0, "how many seeds of each simulation to run; by default a few")
	withKadm = flag.Bool("kadm", false, "score kadm on the same seeds of typed calls")
)

const deadline = 8 * time.Second

// The kinds of fault.
const (
	wrong    = "wrong answer"
	missing  = "missing without an error"
	repeated = "unsafe write applied twice"
	late     = "past its deadline"

	unnamed      = "written or lost without a plan"
	untrue       = "untrue status"
	unrestored   = "undo that silently did not restore"
	unthrottled  = "running move without its throttle"
	throttleLeft = "throttle left or lost without a word"
	wrongVerdict = "wrong verdict"
)

// A call is one call of the library, and what was wrong with it.
type call struct {
	name       string
	start, end time.Time
	err        error
	faults     map[string]string
}

func (c *call) fault(kind, format string, args ...any) {
	if c.faults == nil {
		c.faults = map[string]string{}
	}
	c.faults[kind] = fmt.Sprintf(format, args...)
}

func (w *world) perform(c *call, run func(context.Context) error) {
	ctx, cancel := context.WithTimeout(w.Context(), deadline)
	defer cancel()
	w.trace("call %s", c.name)
	c.start = time.Now()
	c.err = run(ctx)
	c.end = time.Now()
	w.trace("end of %s: %v", c.name, c.err)
	if took := c.end.Sub(c.start); took > deadline {
		c.fault(late, "took %v", took)
	}
}

func idle(rng *rand.Rand, limit time.Duration) { time.Sleep(time.Duration(rng.Int64N(int64(limit)))) }

// A simulation makes calls under a storm, and returns them judged. All its choices come from the
// numbered streams of one seed.
type simulation func(t *testing.T, stream func(int) *rand.Rand) []*call

// run runs one seed. The bubble fails the test if a goroutine is left.
func (s simulation) run(t *testing.T, seed int) (calls []*call) {
	defer func() {
		if calls == nil {
			t.Logf("at seed %d", seed)
		}
	}()
	var judged []*call
	synctest.Test(t, func(t *testing.T) {
		judged = s(t, func(n int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), uint64(n))) })
	})
	return judged
}

// score runs count seeds side by side, shows each faulty call to onFault, and logs the totals.
func score(t *testing.T, s simulation, count int, onFault func(seed int, c *call)) {
	var mu sync.Mutex
	var total, whole int
	faults, badSeeds := map[string]int{}, map[int]bool{}
	lanes := runtime.GOMAXPROCS(0)
	t.Run("seeds", func(t *testing.T) {
		for lane := range lanes {
			t.Run(fmt.Sprint("lane", lane), func(t *testing.T) {
				t.Parallel()
				for seed := *first + lane; seed < *first+count; seed += lanes {
					calls := s.run(t, seed)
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
	t.Logf("%d of %d seeds had a fault; %d of %d calls were answered in full", len(badSeeds), count, whole, total)
	for _, kind := range slices.Sorted(maps.Keys(faults)) {
		t.Logf("%s: %d", kind, faults[kind])
	}
	if count >= 20 && whole < total/2 {
		t.Error("most calls failed, so the run shows little")
	}
}

func fail(t *testing.T) func(int, *call) {
	return func(seed int, c *call) { t.Errorf("seed %d: %s: %v", seed, c.name, c.faults) }
}

func TestTypedCalls(t *testing.T) {
	count := cmp.Or(*seeds, 100)
	score(t, typedCalls(krouteSubject), count, fail(t))
	if *withKadm {
		t.Run("kadm", func(t *testing.T) { score(t, typedCalls(kadmSubject), count, func(int, *call) {}) })
	}
}

func TestOperations(t *testing.T) { score(t, operations, cmp.Or(*seeds, 25), fail(t)) }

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
	carelessCalls := typedCalls(func(w *world) subject {
		s := krouteSubject(w)
		s.client = careless{s.client}
		return s
	})
	caught := map[string]string{}
	for seed := 0; seed < 20 && len(caught) < 4; seed++ {
		for _, c := range carelessCalls.run(t, seed) {
			maps.Copy(caught, c.faults)
		}
	}
	if len(caught) < 4 {
		t.Errorf("caught only %v", slices.Sorted(maps.Keys(caught)))
	}
}

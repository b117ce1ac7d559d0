package coordinator_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/brokerlab/coordinator"
	"github.com/kroute/kroute/brokerlab/internal/coordtest"
	"github.com/kroute/kroute/brokerlab/internal/pause"
	"github.com/kroute/kroute/brokerlab/internal/record"
)

const linger = 10 * time.Millisecond

var (
	errPending = errors.New("not complete")
	errPoison  = errors.New("poisoned record")
)

type testShard struct {
	counters
	host coordinator.Host[count]
}

func (s *testShard) Replay(at coordinator.Origin, c count) error {
	if c.name == "poison" {
		return errPoison
	}
	return s.counters.Replay(at, c)
}

type rig struct {
	*coordinator.Runtime[*testShard, count]
	t     *testing.T
	log   *coordtest.Log
	loads pause.Gate
}

// inRig runs test with partition 0 active at epoch 1.
func inRig(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, log: coordtest.NewLog()}
		loader := coordinator.NewLoader(coordinator.LoaderConfig[count]{
			Reader: r.log, Codec: countCodec{},
			Pace: func(ctx context.Context, _ int32) error { r.loads.Pass(ctx.Done()); return ctx.Err() },
		})
		defer loader.Close()
		r.Runtime = coordinator.New(coordinator.Config[*testShard, count]{
			NewShard: func(_ int32, host coordinator.Host[count]) *testShard {
				return &testShard{counters{values: coordinator.NewMap[string, int](host.Timeline())}, host}
			},
			Codec: countCodec{}, Writer: r.log, Loader: loader, Linger: linger, MaxBatchBytes: 200, Threads: 2,
		})
		defer r.Close()
		r.Load(0, 1)
		synctest.Wait()
		test(r)
	})
}

func (r *rig) do(op func(*testShard) coordinator.Write[count]) *coordinator.Future[int] {
	defer synctest.Wait()
	return coordinator.ScheduleWriteOperation(r.Runtime, "test", 0,
		func(s *testShard) (coordinator.Result[count, int], error) {
			return coordinator.Result[count, int]{Write: op(s)}, nil
		})
}

func increment(s *testShard, names ...string) (w coordinator.Write[count]) {
	for _, name := range names {
		n, _ := s.values.Get(coordinator.Latest, name)
		w.Records = append(w.Records, count{name, n + 1})
	}
	return w
}

func (r *rig) add(names ...string) *coordinator.Future[int] {
	return r.do(func(s *testShard) coordinator.Write[count] { return increment(s, names...) })
}

func (r *rig) read(name string) *coordinator.Future[int] {
	return coordinator.ScheduleReadOperation(r.Runtime, 0, func(s *testShard, view coordinator.View) (int, error) {
		n, _ := s.values.Get(view, name)
		return n, nil
	})
}

func peek[T any](f *coordinator.Future[T]) (value T, err error) {
	synctest.Wait()
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome, 1)
	f.Then(func(value T, err error) { done <- outcome{value, err} })
	select {
	case o := <-done:
		return o.value, o.err
	default:
		return value, errPending
	}
}

func (r *rig) want(want error, futures ...*coordinator.Future[int]) {
	r.t.Helper()
	for i, f := range futures {
		if _, err := peek(f); !errors.Is(err, want) {
			r.t.Fatalf("operation %d: got %v, want %v", i, err, want)
		}
	}
}

func (r *rig) wantCount(name string, want int) {
	r.t.Helper()
	if got, err := peek(r.read(name)); got != want || err != nil {
		r.t.Fatalf("%s reads %d, %v; want %d", name, got, err, want)
	}
}

func TestWritesShareABatchAndWaitForTheHighWatermark(t *testing.T) {
	inRig(t, func(r *rig) {
		r.want(nil, r.add())
		r.log.Pause()
		first, second := r.add("a"), r.add("a")
		coordtest.Elapse(linger)
		recordless, third := r.add(), r.add("a")
		coordtest.Elapse(linger)
		if n := r.log.Appends(); n != 2 {
			t.Fatalf("%d batches, want 2", n)
		}
		r.want(errPending, first, second, recordless, third)
		r.wantCount("a", 0)
		r.log.Step()
		r.want(nil, first, second, recordless)
		r.want(errPending, third)
		r.wantCount("a", 2)
		r.log.Resume()
		r.want(nil, third)
		r.wantCount("a", 3)
	})
}

func TestFailedBatchIsUndone(t *testing.T) {
	inRig(t, func(r *rig) {
		r.log.Pause()
		kept := r.add("a")
		coordtest.Elapse(linger)

		r.log.FailNext(kerr.KafkaStorageError)
		first, second := r.add("a"), r.add("a", "b")
		coordtest.Elapse(linger)
		r.want(kerr.KafkaStorageError, first, second)

		r.want(errPoison, r.add("a"), r.add("b", "poison"))

		r.log.Resume()
		last := r.add("a")
		coordtest.Elapse(linger)
		r.want(nil, kept, last)
		r.wantCount("a", 2)
		r.wantCount("b", 0)
	})
}

func TestTimeoutFailsOnlyTheCaller(t *testing.T) {
	inRig(t, func(r *rig) {
		r.log.Pause()
		write := r.add("a")
		coordtest.Elapse(time.Second)
		later := r.add("a")
		coordtest.Elapse(4 * time.Second)
		r.want(kerr.RequestTimedOut, write)
		r.want(errPending, later)
		coordtest.Elapse(time.Second)
		r.want(kerr.RequestTimedOut, later)
		last := r.add()
		coordtest.Elapse(5 * time.Second)
		r.want(kerr.RequestTimedOut, last)
		r.log.Resume()
		r.wantCount("a", 2)
	})
}

func TestBatchSizeLimit(t *testing.T) {
	a, b, c := strings.Repeat("a", 80), strings.Repeat("b", 80), strings.Repeat("c", 80)
	inRig(t, func(r *rig) {
		first := r.add(a)
		r.want(kerr.MessageTooLarge, r.add(b, c))
		r.want(nil, first)

		split := r.do(func(s *testShard) coordinator.Write[count] {
			w := increment(s, a, b, c)
			w.Splittable = true
			return w
		})
		coordtest.Elapse(linger)
		r.want(nil, split)
		r.wantCount(c, 1)
		if n := r.log.Appends(); n != 4 {
			t.Fatalf("%d batches, want 4", n)
		}

		// The second write has seen the first, so it cannot outlive it.
		r.log.FailNext(kerr.KafkaStorageError)
		r.want(kerr.KafkaStorageError, r.add(a), r.add(a))
		r.wantCount(a, 2)
	})
}

func TestTransactionalWritesGetTheirOwnBatch(t *testing.T) {
	inRig(t, func(r *rig) {
		producer := coordinator.Producer{ID: 7, Epoch: 1}
		plain := r.add("a")
		inTransaction := coordinator.ScheduleTransactionalWriteOperation(r.Runtime, "test",
			0, producer, func(s *testShard) (coordinator.Result[count, int], error) {
				return coordinator.Result[count, int]{Write: increment(s, "b")}, nil
			})
		r.want(nil, plain, inTransaction)
		end, err := peek(r.ScheduleMarker(0, coordinator.Marker{Producer: producer, CoordinatorEpoch: 4, Commit: true}))
		if end != 3 || err != nil {
			t.Fatalf("marker ends at %d, %v", end, err)
		}
		raw, _ := r.log.Read(0, 0, 1<<20)
		var got []string
		for b := range record.Split(raw) {
			m, _ := b.Marker()
			got = append(got, fmt.Sprint(b.ProducerID(), b.Transactional(), m.Commit, m.CoordinatorEpoch))
		}
		if got, want := strings.Join(got, "; "), "-1 false false 0; 7 true false 0; 7 true true 4"; got != want {
			t.Fatalf("log holds %s, want %s", got, want)
		}
	})
}

func TestLeadership(t *testing.T) {
	inRig(t, func(r *rig) {
		r.log.Pause()
		appended := r.add("a")
		coordtest.Elapse(linger)
		lingering := r.add("b")

		r.Load(0, 3) // the same leader, at a new epoch
		r.Unload(0, 2)
		r.want(errPending, appended, lingering)
		r.Unload(0, 4)
		r.want(kerr.NotCoordinator, appended, lingering, r.read("a"), r.add("a"))

		r.loads.Shut()
		r.Load(0, 5)
		r.want(kerr.CoordinatorLoadInProgress, r.read("a"), r.add("a"))
		all := func(*testShard, coordinator.View) []int { return []int{1} }
		_, err := peek(coordinator.ScheduleReadAllOperation(r.Runtime, all))
		if !errors.Is(err, kerr.CoordinatorLoadInProgress) {
			t.Fatalf("reading all shards during a load: %v", err)
		}
		r.Unload(0, coordinator.AnyEpoch)
		r.loads.Open()
		r.want(kerr.NotCoordinator, r.read("a")) // the late load activates nothing

		r.Load(0, 6)
		r.want(kerr.CoordinatorLoadInProgress, r.read("a")) // its log is not yet all committed
		r.log.Resume()
		r.wantCount("a", 1)
		r.wantCount("b", 0)

		r.Load(1, 1)
		synctest.Wait()
		if got, err := peek(coordinator.ScheduleReadAllOperation(r.Runtime, all)); len(got) != 2 || err != nil {
			t.Fatalf("reading two shards: %v, %v", got, err)
		}
		if s := r.Stats().Shards[0]; s.State != coordinator.Active || s.Epoch != 6 || s.Load.Records != 1 {
			t.Fatalf("status %+v", s)
		}
		r.Close()
		r.want(kerr.NotCoordinator, r.read("a"))
	})
}

func foreignBatch(key, value string) []byte {
	return record.Build(record.NoProducer(), record.Record{Key: []byte(key), Value: []byte(value)})
}

func TestShardOutOfStepWithItsLogReloads(t *testing.T) {
	inRig(t, func(r *rig) {
		_, _ = r.log.Append(0, foreignBatch("b", "9"))
		write := r.add("a")
		coordtest.Elapse(linger)
		r.want(kerr.NotCoordinator, write)
		r.wantCount("a", 1)
		r.wantCount("b", 9)
	})
}

func TestFailedLoadWaitsForAHigherEpoch(t *testing.T) {
	inRig(t, func(r *rig) {
		r.Unload(0, 2)
		r.log.Pause()
		_, _ = r.log.Append(0, foreignBatch("a", "not a number"))
		r.Load(0, 3)
		synctest.Wait()
		r.log.Truncate()
		r.Load(0, 3)
		r.want(kerr.NotCoordinator, r.read("a"))
		if state := r.Stats().Shards[0].State; state != coordinator.Failed {
			t.Fatalf("shard is %v", state)
		}
		r.Load(0, 4)
		synctest.Wait()
		r.wantCount("a", 0)
	})
}

func TestTimers(t *testing.T) {
	inRig(t, func(r *rig) {
		set := func(key, name string) {
			r.do(func(s *testShard) coordinator.Write[count] {
				s.host.Schedule(coordinator.TimerKey{ID: key}, time.Second, func() coordinator.Write[count] {
					return increment(s, name)
				})
				return coordinator.Write[count]{}
			})
		}
		set("one", "replaced")
		set("one", "fired")
		set("two", "cancelled")
		r.do(func(s *testShard) coordinator.Write[count] {
			s.host.Cancel(coordinator.TimerKey{ID: "two"})
			return coordinator.Write[count]{}
		})
		r.log.FailNext(kerr.KafkaStorageError)
		coordtest.Elapse(time.Second + linger)
		r.wantCount("fired", 0)
		coordtest.Elapse(time.Second)

		set("three", "unloaded")
		r.Unload(0, 2)
		r.Load(0, 3)
		coordtest.Elapse(time.Minute)
		for name, want := range map[string]int{"fired": 1, "replaced": 0, "cancelled": 0, "unloaded": 0} {
			r.wantCount(name, want)
		}
	})
}

func TestErrorCode(t *testing.T) {
	for err, want := range map[error]*kerr.Error{
		kerr.RequestTimedOut:                            kerr.CoordinatorNotAvailable,
		kerr.NotEnoughReplicas:                          kerr.CoordinatorNotAvailable,
		fmt.Errorf("x: %w", kerr.NotLeaderForPartition): kerr.NotCoordinator,
		kerr.NetworkException:                           kerr.CoordinatorLoadInProgress,
		kerr.MessageTooLarge:                            kerr.UnknownServerError,
		errPoison:                                       kerr.UnknownServerError,
		kerr.IllegalGeneration:                          kerr.IllegalGeneration,
	} {
		if got := coordinator.ErrorCode(err); got != want.Code {
			t.Errorf("%v gives %d, want %s", err, got, want.Message)
		}
	}
}

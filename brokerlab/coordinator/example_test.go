package coordinator_test

import (
	"context"
	"fmt"
	"strconv"

	"github.com/kroute/kroute/brokerlab/coordinator"
	"github.com/kroute/kroute/brokerlab/internal/coordtest"
)

// A count is the record of a shard of named counters. Zero is a tombstone.
type count struct {
	name  string
	value int
}

type countCodec struct{}

func (countCodec) AppendKey(dst []byte, c count) []byte { return append(dst, c.name...) }

func (countCodec) AppendValue(dst []byte, c count) []byte {
	if c.value == 0 {
		return dst
	}
	return strconv.AppendInt(dst, int64(c.value), 10)
}

func (countCodec) Decode(key, value []byte) (c count, err error) {
	if c.name = string(key); value != nil {
		c.value, err = strconv.Atoi(string(value))
	}
	return c, err
}

type counters struct {
	values *coordinator.Map[string, int]
}

func (s *counters) Replay(_ coordinator.Origin, c count) error {
	s.values.Set(c.name, c.value)
	return nil
}

func (s *counters) ReplayMarker(coordinator.Marker) error { return nil }
func (s *counters) OnLoaded()                             {}
func (s *counters) OnUnloaded()                           {}

// A counter outlives its shard, because the next shard replays the log.
func Example() {
	ctx, log := context.Background(), coordtest.NewLog()
	loader := coordinator.NewLoader(coordinator.LoaderConfig[count]{Reader: log, Codec: countCodec{}})
	defer loader.Close()
	rt := coordinator.New(coordinator.Config[*counters, count]{
		NewShard: func(_ int32, host coordinator.Host[count]) *counters {
			return &counters{coordinator.NewMap[string, int](host.Timeline())}
		},
		Codec: countCodec{}, Writer: log, Loader: loader,
	})
	defer rt.Close()

	increment := func() {
		n, err := coordinator.ScheduleWriteOperation(rt, "increment", 0,
			func(s *counters) (r coordinator.Result[count, int], _ error) {
				n, _ := s.values.Get(coordinator.Latest, "visits")
				r.Records, r.Response = []count{{"visits", n + 1}}, n+1
				return r, nil
			}).Wait(ctx)
		fmt.Println(n, coordinator.ErrorCode(err))
	}

	rt.Load(0, 1)
	_ = rt.AwaitLoads(ctx)
	increment()
	rt.Unload(0, 2)
	increment() // NOT_COORDINATOR
	rt.Load(0, 3)
	_ = rt.AwaitLoads(ctx)
	increment()
	// Output:
	// 1 0
	// 0 16
	// 2 0
}

func ExamplePartitionFor() {
	for _, id := range []string{"my-group", "polygenelubricants", "消费者组", "group-😀"} {
		fmt.Println(coordinator.PartitionFor(id, 50), id)
	}
	// Output:
	// 12 my-group
	// 0 polygenelubricants
	// 38 消费者组
	// 7 group-😀
}

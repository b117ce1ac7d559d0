package change_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
)

func ExampleReassign() {
	check := func(err error) {
		if err != nil {
			log.Panic(err)
		}
	}
	ctx := context.Background()
	lab, err := brokerlab.Start(brokerlab.Config{InMemory: true})
	check(err)
	defer lab.Close()
	client, err := admin.Open(resolver.Config{Seeds: lab.Addrs(), Dial: lab.Dial})
	check(err)
	defer client.Close()
	_, err = client.CreateTopicsEach(ctx, map[string]admin.TopicSpec{"orders": {Replicas: [][]int32{{1}}}})
	check(err)
	dir, err := os.MkdirTemp("", "kroute")
	check(err)
	defer os.RemoveAll(dir)

	want := change.Reassignment{Throttle: 50 << 20, Store: change.Store{Dir: dir}}
	want.Targets.Assign("orders", 0, []int32{2, 3})
	moves, err := change.Reassign(ctx, client, want)
	check(err)
	check(moves.Apply(ctx))
	for {
		progress, err := moves.Poll(ctx)
		check(err)
		if progress.Ended {
			break
		}
		time.Sleep(100 * time.Millisecond)
	}
	throttle, err := moves.ReleaseThrottle(ctx)
	check(err)
	fmt.Println(moves.Changes[0].Item, moves.Changes[0].Stage, "and throttled:", throttle.Pending)
	// Output: orders/0 moved and throttled: false
}

package resolver_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/brokerlab"
)

func TestWaitingNamesTheSilentAndTheLoadingBroker(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.threeGroups()
		defer g.lab.HoldLoad()()
		g.must(g.lab.MoveCoordinator("g1", 2), g.lab.HangBroker(3))
		ctx := g.within(3 * time.Second)
		var calls sync.WaitGroup
		calls.Go(func() { g.fails(ctx, context.DeadlineExceeded, endOffsets("t", 0, 1, 2)) })
		time.Sleep(time.Millisecond)
		calls.Go(func() { g.fails(ctx, kerr.CoordinatorLoadInProgress, fetchOffsets("g1")) })
		time.Sleep(900 * time.Millisecond)
		synctest.Wait()

		waits := g.r.Waiting()
		if len(waits) != 2 || waits[0].Broker.ID != 3 || waits[0].Err != nil ||
			waits[1].Broker.ID != 2 || !errors.Is(waits[1].Err, kerr.CoordinatorLoadInProgress) ||
			time.Since(waits[1].Since) != 900*time.Millisecond {
			g.Errorf("got %+v", waits)
		}
		calls.Wait()
		if synctest.Wait(); len(g.r.Waiting()) != 0 {
			g.Errorf("after the calls: %+v", g.r.Waiting())
		}
	})
}

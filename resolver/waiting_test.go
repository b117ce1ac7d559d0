package resolver_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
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

func TestTheLastRealReasonIsKept(t *testing.T) {
	for _, req := range []kmsg.Request{kmsg.NewPtrListTransactionsRequest(), kmsg.NewPtrDescribeClusterRequest()} {
		onLab(t, brokerlab.Config{}, func(g *rig) {
			g.do(metadata())
			// With every reply this slow, the deadline falls in the middle of a try.
			g.lab.Inject(brokerlab.Fault{
				Keys:  []kmsg.Key{kmsg.Key(req.Key())},
				Delay: 200 * time.Millisecond, Code: kerr.CoordinatorLoadInProgress.Code,
			})
			err := g.failure(g.within(300*time.Millisecond), context.DeadlineExceeded, req)
			for _, f := range resolver.Failures(err) {
				if resolver.Code(f) != "COORDINATOR_LOAD_IN_PROGRESS" || f.Broker == resolver.NoBroker {
					g.Errorf("got %v", f)
				}
			}
		})
	}
}

func TestAnInterruptionBlamesNoBroker(t *testing.T) {
	for _, req := range []kmsg.Request{endOffsets("t", 0), fetchOffsets("g"), metadata("t"), createTopics("u")} {
		onLab(t, brokerlab.Config{}, func(g *rig) {
			g.spread("t", 1)
			g.do(metadata("t"))
			g.lab.Inject(brokerlab.Fault{Delay: 200 * time.Millisecond})
			g.lab.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.ApiVersions}, Delay: 200 * time.Millisecond})
			ctx, interrupt := context.WithCancel(g.Context())
			time.AfterFunc(100*time.Millisecond, interrupt)
			err := g.failure(ctx, context.Canceled, req)
			if _, blames := errors.AsType[*resolver.ConnectError](err); blames || resolver.Code(err) != "CANCELED" {
				g.Errorf("got %v", err)
			}
		})
	}
}

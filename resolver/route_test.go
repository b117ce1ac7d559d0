package resolver_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labtest"
	"github.com/kroute/kroute/resolver"
)

func (g *rig) threeGroups() {
	g.spread("t", 3)
	for i := range int32(3) {
		g.group(fmt.Sprint("g", i+1), i+1)
	}
}

func TestAnySeedGivesTheSameAnswer(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.threeGroups()
		g.forget()
		for _, seed := range g.lab.Addrs() {
			g.connect(resolver.Config{Seeds: []string{seed}})
			resp := g.do(endOffsets("t", 0, 1, 2)).Response
			topics := resp.(*kmsg.ListOffsetsResponse).Topics
			if !slices.Equal(answeredPartitions(resp), []int32{0, 1, 2}) || len(topics) != 1 {
				g.Errorf("got %+v", resp)
			}
			g.wantOffsets("g1", "g2", "g3")
		}
		g.wantNoMisroutes()
	})
}

func TestControllerRequestsGoToTheController(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.must(g.lab.MoveController(2))
		for i := range 20 {
			resp, err := createTopics(fmt.Sprint("t", i)).RequestWith(g.Context(), g.r)
			g.must(err)
			g.must(kerr.ErrorForCode(resp.Topics[0].ErrorCode))
		}
		g.wantAsked(kmsg.CreateTopics, slices.Repeat([]int32{2}, 20)...)

		g.must(g.lab.MoveController(3))
		g.forget()
		g.do(createTopics("late"))
		g.wantAsked(kmsg.CreateTopics, 2, 3)
	})
}

func TestOneKRaftBrokerForwardsUntilItFails(t *testing.T) {
	onLab(t, brokerlab.Config{KRaft: true}, func(g *rig) {
		list := kmsg.NewPtrListPartitionReassignmentsRequest()
		forwarder := g.do(list).Parts[0].Broker
		g.forget()
		for range 20 {
			g.do(metadata()) // Each reply names a random broker as the controller.
			g.do(list)
		}
		g.wantAsked(kmsg.ListPartitionReassignments, slices.Repeat([]int32{forwarder}, 20)...)

		g.must(g.lab.HangBroker(forwarder))
		g.fails(g.within(500*time.Millisecond), context.DeadlineExceeded, list)
		for named := forwarder; named == forwarder; {
			other := resolver.ToBroker(forwarder%3 + 1)
			named = g.do(metadata(), other).Response.(*kmsg.MetadataResponse).ControllerID
		}
		if _, err := g.r.Do(g.within(500*time.Millisecond), list); err != nil {
			g.Errorf("after the forwarder was silent once: %v", err)
		}
	})
}

func TestBrokerConfigsGoToTheBrokerThatTheyName(t *testing.T) {
	settings := map[int32]map[string]string{
		1: {"num.io.threads": "1"}, 2: {"num.io.threads": "2"}, 3: {"num.io.threads": "3"},
	}
	onLab(t, brokerlab.Config{BrokerSettings: settings}, func(g *rig) {
		g.spread("t", 1)
		req := kmsg.NewPtrDescribeConfigsRequest()
		req.Resources = []kmsg.DescribeConfigsRequestResource{
			{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: "t"},
		}
		for _, id := range []string{"1", "2", "3"} {
			req.Resources = append(req.Resources, kmsg.DescribeConfigsRequestResource{
				ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: id, ConfigNames: []string{"num.io.threads"},
			})
		}
		resources := g.do(req).Response.(*kmsg.DescribeConfigsResponse).Resources
		for _, r := range resources {
			if r.ErrorCode != 0 || r.ResourceName != "t" && *r.Configs[0].Value != r.ResourceName {
				g.Errorf("got %+v", r)
			}
		}
		if len(resources) != 4 {
			g.Errorf("got %d resources", len(resources))
		}
	})
}

func TestAListingAsksEveryBrokerAndTeachesRoutes(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.threeGroups()
		g.connect(resolver.Config{})
		g.forget()
		got := listedGroups(g.do(kmsg.NewPtrListGroupsRequest()).Response)
		if !slices.Equal(got, []string{"g1", "g2", "g3"}) {
			g.Errorf("listed %v", got)
		}
		g.wantOffsets("g1", "g2", "g3")
		g.wantAsked(kmsg.FindCoordinator)
	})
}

func TestAListingFollowsBrokersThatLeaveAndJoin(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.threeGroups()
		g.must(g.lab.StopBroker(3))
		if result := g.do(kmsg.NewPtrListGroupsRequest()); len(listedGroups(result.Response)) != 3 {
			g.Errorf("after a broker left: %+v", result)
		}
		g.must(g.lab.StartBroker(3), g.lab.AwaitReplication(g.Context()), g.lab.MoveCoordinator("g3", 3))
		if result := g.do(kmsg.NewPtrListGroupsRequest()); len(listedGroups(result.Response)) != 3 {
			g.Errorf("after a broker joined: %+v", result)
		}
	})
}

func TestAListingNamesTheBrokerThatFailed(t *testing.T) {
	for _, code := range []*kerr.Error{kerr.UnknownServerError, kerr.CoordinatorLoadInProgress} {
		onLab(t, brokerlab.Config{}, func(g *rig) {
			g.threeGroups()
			g.lab.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.ListGroups}, Broker: 2, Code: code.Code})
			result, err := g.r.Do(g.Context(), kmsg.NewPtrListGroupsRequest())
			if !errors.Is(err, code) || len(result.Failed) != 1 || result.Failed[0].Broker != 2 ||
				!slices.Equal(listedGroups(result.Response), []string{"g1", "g3"}) {
				g.Errorf("got %v, %v", listedGroups(result.Response), err)
			}
		})
	}
}

func TestAMovedOwnerCostsThreeRequestsAndNoSleep(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.threeGroups()
		g.wantOffsets("g1", "g3")
		g.do(endOffsets("t", 0, 2))
		g.must(g.lab.MoveCoordinator("g1", 2), g.lab.MoveLeader("t", 0, 2), g.lab.AwaitReplication(g.Context()))
		g.forget()
		if d := took(func() { g.wantOffsets("g1"); g.do(endOffsets("t", 0)) }); d != 0 {
			g.Errorf("slept %v", d)
		}
		g.wantAsked(kmsg.OffsetFetch, 1, 2)
		g.wantAsked(kmsg.ListOffsets, 1, 2)
		attempts := g.seen()
		if len(attempts) != 6 || !errors.Is(attempts[0].Err, kerr.NotCoordinator) ||
			!attempts[1].Lookup || attempts[2].Retry != 1 {
			g.Errorf("attempts: %v", attempts)
		}
	})
}

func TestAFinishedItemIsNeverSentAgain(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.spread("t", 3)
		g.must(g.lab.MoveLeader("t", 1, 1), g.lab.AwaitReplication(g.Context()))
		g.do(endOffsets("t", 0, 1))
		g.must(g.lab.MoveLeader("t", 1, 2), g.lab.AwaitReplication(g.Context()))
		g.forget()
		result := g.do(endOffsets("t", 0, 1))
		if got := answeredPartitions(result.Response); !slices.Equal(got, []int32{0, 1}) {
			g.Errorf("answered %v", got)
		}
		attempts := g.seen()
		if len(attempts) != 3 || !slices.Equal(attempts[2].Items, []resolver.Item{resolver.PartitionItem("t", 1)}) {
			g.Errorf("attempts: %v", attempts)
		}
	})
}

func TestALoadingCoordinatorKeepsItsRoute(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.threeGroups()
		time.AfterFunc(time.Second, g.lab.HoldLoad())
		g.must(g.lab.MoveCoordinator("g1", 2))
		g.forget()
		g.wantOffsets("g1")
		if len(g.asked(kmsg.FindCoordinator)) != 1 || len(g.asked(kmsg.OffsetFetch)) < 3 {
			g.Errorf("attempts: %v", g.seen())
		}
	})
}

func TestRoutesLeaveABrokerThatIsLost(t *testing.T) {
	for name, lose := range map[string]func(*brokerlab.Lab, int32) error{
		"stopped": (*brokerlab.Lab).StopBroker,
		"killed":  (*brokerlab.Lab).KillBroker,
		"hung":    (*brokerlab.Lab).HangBroker,
	} {
		t.Run(name, func(t *testing.T) {
			onLab(t, brokerlab.Config{}, func(g *rig) {
				g.threeGroups()
				g.must(g.lab.MoveTransactionCoordinator("x1", 1))
				describe := &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{"x1"}}
				calls := []func(){
					func() { g.wantOffsets("g1") },
					func() { g.do(endOffsets("t", 0)) },
					func() { g.do(describe) },
				}
				for _, call := range calls {
					call()
				}
				g.must(lose(g.lab, 1)) // the only seed, too
				var all sync.WaitGroup
				for _, call := range calls {
					all.Go(call)
				}
				all.Wait()
			})
		})
	}
}

func TestASickBrokerDelaysOnlyItsOwnItems(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.spread("t", 3)
		g.must(g.lab.HangBroker(3))
		start := time.Now()
		result, err := g.r.Do(g.within(2*time.Second), endOffsets("t", 0, 1, 2), resolver.OnPart(func(p resolver.Part) {
			if d := time.Since(start); d != 0 {
				g.Errorf("broker %d's part came after %v", p.Broker, d)
			}
		}))
		if !slices.Equal(answeredPartitions(result.Response), []int32{0, 1}) ||
			len(result.Failed) != 1 || result.Failed[0].Broker != 3 ||
			resolver.Code(err) != "TIMEOUT" || time.Since(start) != 2*time.Second {
			g.Errorf("after %v: %v", time.Since(start), err)
		}
	})
}

func TestASlowBrokerKeepsItsItems(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.spread("t", 3)
		g.lab.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.ListOffsets}, Delay: 12 * time.Second})
		g.do(endOffsets("t", 1))
		g.wantAsked(kmsg.ListOffsets, 2)
	})
}

func TestItemsWithNoOwnerFailWithoutWaitingOutTheDeadline(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.spread("t", 1)
		g.must(g.lab.StopBroker(3))
		d := took(func() {
			result, err := g.r.Do(g.Context(), endOffsets("t", 0, 2))
			if !errors.Is(err, kerr.LeaderNotAvailable) || result.Failed[0].Broker != 3 ||
				!slices.Equal(answeredPartitions(result.Response), []int32{0}) {
				g.Errorf("got %v", err)
			}
			g.fails(g.Context(), resolver.ErrUnreachable, kmsg.NewPtrDescribeLogDirsRequest(), resolver.ToBroker(3))
			g.fails(g.Context(), kerr.UnknownTopicOrPartition, endOffsets("absent", 0))
		})
		if _, created := g.lab.Topic("absent"); created || d > 2*time.Second {
			g.Errorf("took %v; created the topic: %v", d, created)
		}
	})
}

func TestNoControllerEndsAtTheDeadline(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.connect(resolver.Config{Dial: g.rewriting(kmsg.Metadata, func(resp kmsg.Response) {
			resp.(*kmsg.MetadataResponse).ControllerID = -1
		})})
		g.do(metadata())
		err := g.failure(g.within(2*time.Second), context.DeadlineExceeded, createTopics("t"))
		if !strings.Contains(err.Error(), "no controller was advertised") || len(g.asked(kmsg.Metadata)) > 20 {
			g.Errorf("after %d look-ups: %v", len(g.asked(kmsg.Metadata)), err)
		}
	})
}

func TestOwnCreateIsAwaitedOnLaggingBrokers(t *testing.T) {
	onLab(t, brokerlab.Config{KRaft: true}, func(g *rig) {
		for id := range int32(3) {
			g.must(g.lab.DelayMetadata(id+1, 300*time.Millisecond))
		}
		g.do(createTopics("a"))
		g.do(endOffsets("a", 0))
		g.do(createTopics("b"))
		g.must(kerr.ErrorForCode(g.do(metadata("b")).Response.(*kmsg.MetadataResponse).Topics[0].ErrorCode))
	})
}

func TestALookUpLeavesABrokerWithStaleMetadata(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.spread("t", 3)
		g.do(endOffsets("t", 1))
		g.must(g.lab.DelayMetadata(1, time.Hour), g.lab.StopBroker(2))
		if state, _ := g.lab.Topic("t"); state.Partitions[1].Leader != 3 {
			g.must(g.lab.MoveLeader("t", 1, 3))
		}
		g.do(endOffsets("t", 1))
	})
}

func TestConcurrentMissesShareLookUps(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.threeGroups()
		for i := range 200 {
			g.must(g.lab.CreateTopic(fmt.Sprint("t", i), 1, 1, nil))
		}
		g.lab.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.Metadata, kmsg.FindCoordinator}, Delay: time.Millisecond})
		for name, request := range map[string]func(int) kmsg.Request{
			"one group":  func(int) kmsg.Request { return fetchOffsets("g1") },
			"200 groups": func(i int) kmsg.Request { return fetchOffsets(fmt.Sprint("n", i)) },
			"200 topics": func(i int) kmsg.Request { return endOffsets(fmt.Sprint("t", i), 0) },
		} {
			g.connect(resolver.Config{Seeds: g.lab.Addrs(), Dial: labtest.DialFar(g.lab, time.Millisecond)})
			g.forget()
			var all sync.WaitGroup
			for i := range 200 {
				all.Go(func() { g.do(request(i)) })
			}
			all.Wait()
			if n := len(g.asked(kmsg.Metadata)) + len(g.asked(kmsg.FindCoordinator)); n > 2 {
				g.Errorf("%s: %d look-ups", name, n)
			}
		}
	})
}

func TestOneCallersCancellationFailsNoOther(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.threeGroups()
		g.connect(resolver.Config{})
		g.lab.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.FindCoordinator}, Delay: 100 * time.Millisecond})
		g.forget()
		var all sync.WaitGroup
		all.Go(func() { g.fails(g.within(50*time.Millisecond), context.DeadlineExceeded, fetchOffsets("g2")) })
		time.Sleep(time.Millisecond)
		g.wantOffsets("g2")
		all.Wait()
		g.wantAsked(kmsg.FindCoordinator, 1)
	})
}

func TestExplainSendsOnlyLookUps(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.threeGroups()
		g.connect(resolver.Config{ReadOnly: true})
		plan, err := g.r.Explain(g.Context(), &kmsg.DeleteGroupsRequest{Groups: []string{"g3", "g2"}})
		g.must(err)
		if len(plan.Legs) != 2 || plan.Legs[0].Broker != (resolver.Broker{ID: 2, Addr: g.lab.Addr(2)}) ||
			!slices.Equal(plan.Legs[1].Items, []resolver.Item{resolver.GroupItem("g3")}) {
			g.Errorf("got %+v", plan)
		}
		g.wantAsked(kmsg.DeleteGroups)
	})
}

func TestExplainSaysWhereARequestWouldGoNow(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.threeGroups()
		for _, req := range []kmsg.Request{fetchOffsets("g1"), endOffsets("t", 0), createTopics("u")} {
			g.do(req)
		}
		g.must(g.lab.MoveCoordinator("g1", 2), g.lab.MoveLeader("t", 0, 2), g.lab.MoveController(2))
		g.lab.Settle()
		for _, req := range []kmsg.Request{fetchOffsets("g1"), endOffsets("t", 0), createTopics("u")} {
			if plan, err := g.r.Explain(g.Context(), req); err != nil || plan.Legs[0].Broker.ID != 2 {
				g.Errorf("%s: %+v, %v", kmsg.NameForKey(req.Key()), plan.Legs, err)
			}
		}
	})
}

func TestTopicsMayBeNamedByID(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.spread("t", 1)
		state, _ := g.lab.Topic("t")
		fetch, p := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
		p.Partition = 2
		fetch.Topics = []kmsg.FetchRequestTopic{{TopicID: state.ID, Partitions: []kmsg.FetchRequestTopicPartition{p}}}
		g.do(fetch)
		g.wantAsked(kmsg.Fetch, 3)

		byID := []kmsg.DeleteTopicsRequestTopic{{TopicID: state.ID}}
		g.do(&kmsg.DeleteTopicsRequest{Topics: byID, TimeoutMillis: 1000})
		g.lab.Settle()
		g.fails(g.Context(), kerr.UnknownTopicID, fetch)
	})
}

func TestASequenceArrivesInOrderUnlessRetried(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.threeGroups()
		want := []kmsg.Key{kmsg.DescribeGroups, kmsg.ListGroups, kmsg.OffsetFetch}
		run := func() (arrived []kmsg.Key, intact bool) {
			g.forget()
			var order resolver.Sequence
			var all sync.WaitGroup
			for _, key := range want {
				place := order.Next()
				all.Go(func() { g.do(sample(key), resolver.ToBroker(2), place) })
			}
			all.Wait()
			for _, e := range g.lab.Journal() {
				if slices.Contains(want, e.Key) {
					arrived = append(arrived, e.Key)
				}
			}
			return arrived, order.Intact()
		}
		for range 50 {
			if arrived, intact := run(); !intact || !slices.Equal(arrived, want) {
				g.Fatalf("arrived as %v; intact: %v", arrived, intact)
			}
		}
		g.lab.Inject(brokerlab.Fault{Keys: want[1:2], Code: kerr.CoordinatorLoadInProgress.Code, Count: 1})
		if arrived, intact := run(); intact {
			g.Errorf("intact, and arrived as %v", arrived)
		}
	})
}

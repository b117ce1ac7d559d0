package resolver_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/internal/badnet"
)

// onBadNetwork replaces the resolver with one whose network can be made to misbehave.
func (g *rig) onBadNetwork() *badnet.Network {
	network := badnet.New(g.lab.Dial)
	g.connect(resolver.Config{Dial: network.Dial})
	return network
}

// burstOfCommits makes commits that overlap, so that each needs its own connection.
func (g *rig) burstOfCommits(n int) {
	defer g.lab.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Delay: time.Millisecond})()
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { g.do(commit(fmt.Sprint("g", 1+i%3), 7)) })
	}
	all.Wait()
}

func TestTheNextCallSucceedsAfterANATForgetsEveryConnection(t *testing.T) {
	created := 0
	calls := map[kmsg.Key]func(*rig){
		kmsg.OffsetFetch:     func(g *rig) { g.wantOffsets("g1") },
		kmsg.DescribeLogDirs: func(g *rig) { g.do(kmsg.NewPtrDescribeLogDirsRequest(), resolver.ToBroker(1)) },
		kmsg.OffsetCommit:    func(g *rig) { g.do(commit("g1", 7)) },
		kmsg.Produce:         func(g *rig) { g.do(produce("t")) },
		kmsg.CreateTopics: func(g *rig) {
			created++
			resp := g.do(createTopics(fmt.Sprint("new", created))).Response.(*kmsg.CreateTopicsResponse)
			g.must(kerr.ErrorForCode(resp.Topics[0].ErrorCode))
		},
	}
	for key, next := range calls {
		t.Run(key.Name(), func(t *testing.T) {
			onLab(t, brokerlab.Config{}, func(g *rig) {
				g.threeGroups()
				network := g.onBadNetwork()
				all := func() {
					for _, call := range calls {
						call(g)
					}
					g.wantOffsets("g1", "g2", "g3")
					g.burstOfCommits(200)
				}
				all()
				g.forget()
				network.Forget()
				if d := took(func() { next(g) }); d >= 5*time.Second {
					g.Errorf("the next call took %v", d)
				}
				g.wantAsked(key, 1)
				if d := took(all); d > time.Second {
					g.Errorf("the calls after it took %v", d)
				}
			})
		})
	}
}

func TestABurstOfWritesSurvivesANATThatForgets(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.threeGroups()
		network := g.onBadNetwork()
		g.burstOfCommits(300)
		network.Forget()
		g.burstOfCommits(300)
	})
}

func TestASlowBrokerIsNotTakenForADeadSocket(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.threeGroups()
		for _, test := range []struct {
			req    kmsg.Request
			idle   time.Duration
			copies int
		}{
			{commit("g1", 7), 0, 1}, {produce("t"), 0, 1}, {sample(kmsg.Fetch), 0, 1},
			{fetchOffsets("g1"), time.Minute, 1},
			{fetchOffsets("g1"), 0, 2}, // Only a quick read on a busy connection has no ping ahead of it.
		} {
			key := kmsg.Key(test.req.Key())
			g.do(test.req)
			time.Sleep(test.idle)
			g.forget()
			remove := g.lab.Inject(brokerlab.Fault{Keys: []kmsg.Key{key}, Delay: 12 * time.Second})
			d := took(func() { g.do(test.req) })
			if d.Truncate(time.Second) != 12*time.Second || len(g.asked(key)) != test.copies {
				g.Errorf("%s took %v and went to %v", key.Name(), d, g.asked(key))
			}
			remove()
		}
	})
}

func TestAnIdleClientClosesItsConnectionsAndSendsNothing(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.threeGroups()
		g.r.Close()
		network := g.onBadNetwork()
		g.burstOfCommits(200)
		g.forget()
		for range 4 * 60 { // For hours, one commit a minute needs one connection.
			time.Sleep(time.Minute)
			g.do(commit("g1", 7))
		}
		busy := network.Traffic()
		if busy.Open > 2 {
			g.Errorf("%d connections stay after the burst", busy.Open)
		}
		// The renewals of the route use the commits' connection, and kgo adds nothing.
		if checks := len(g.asked(kmsg.Metadata)); checks > 1 {
			g.Errorf("%d Metadata requests beside %d look-ups", checks, len(g.asked(kmsg.FindCoordinator)))
		}

		g.forget()
		time.Sleep(24 * time.Hour)
		if idle := network.Traffic(); idle.Open != 0 || idle.Dials != busy.Dials || len(g.lab.Journal()) != 0 {
			g.Errorf("a day took %+v to %+v, with %d requests", busy, idle, len(g.lab.Journal()))
		}
	})
}

func TestTopicsThatOthersDeletedLeaveTheCache(t *testing.T) {
	for name, later := range map[string]func(*rig){
		"by a list of all topics": func(g *rig) { g.do(kmsg.NewPtrMetadataRequest()) },
		"by age": func(g *rig) {
			for range 25 {
				time.Sleep(time.Minute)
				g.do(metadata("kept"))
			}
		},
	} {
		onLab(t, brokerlab.Config{}, func(g *rig) {
			g.do(createTopics("kept", "gone"))
			other := g.r
			g.connect(resolver.Config{})
			g.do(metadata("kept", "gone"))
			deletion := &kmsg.DeleteTopicsRequest{TopicNames: []string{"gone"}, TimeoutMillis: 1000}
			_, err := other.Do(g.Context(), deletion)
			g.must(err)
			g.lab.Settle()
			later(g)
			if s := g.r.Snapshot(); s.Partitions("gone") != 0 || s.Partitions("kept") != 1 {
				g.Errorf("%s: gone has %d partitions, and kept %d", name, s.Partitions("gone"), s.Partitions("kept"))
			}
		})
	}
}

func TestALookUpSurvivesANATThatForgets(t *testing.T) {
	for _, brokers := range []int{1, 2, 6} {
		onLab(t, brokerlab.Config{Brokers: brokers}, func(g *rig) {
			network := badnet.New(g.lab.Dial)
			g.connect(resolver.Config{Seeds: g.lab.Addrs(), Dial: network.Dial})
			// While the first reply is held back, every seed's connection gets ready.
			g.lab.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.Metadata}, Delay: time.Millisecond, Count: 1})
			g.do(metadata())
			network.Forget()
			if d := took(func() { g.do(metadata()) }); d > 4*time.Second {
				g.Errorf("with %d brokers it took %v", brokers, d)
			}
		})
	}
}

func TestNoCopyIsAddedWhileAReplyArrives(t *testing.T) {
	onLab(t, brokerlab.Config{Brokers: 10}, func(g *rig) {
		g.must(g.lab.CreateTopic("wide", 500, 1, nil))
		network := g.onBadNetwork()
		g.do(metadata("wide"))
		size := network.Traffic().BytesReceived
		network.SetRate(size / 5)
		g.forget()
		if d := took(func() { g.do(metadata("wide")) }); d.Round(time.Second) != 5*time.Second {
			g.Errorf("five seconds of bytes took %v", d)
		}
		g.wantAsked(kmsg.Metadata, 1)
	})
}

func TestAtMostTwoCopiesOfAReadAreInFlight(t *testing.T) {
	onLab(t, brokerlab.Config{Brokers: 10}, func(g *rig) {
		network := g.onBadNetwork()
		g.do(metadata())
		g.forget()
		g.lab.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.Metadata}, Delay: 12 * time.Second})
		var call sync.WaitGroup
		call.Go(func() { g.do(metadata()) })
		for range 119 {
			time.Sleep(100 * time.Millisecond)
			synctest.Wait()
			if open := network.Traffic().Open; open > 2 {
				g.Fatalf("%d connections are waiting", open)
			}
		}
		call.Wait()
		if asked := g.asked(kmsg.Metadata); len(asked) > 4 {
			g.Errorf("asked %v", asked)
		}
	})
}

func TestAReadPassesTwoBrokersThatSitOnIt(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.do(metadata())
		g.lab.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.Metadata}, Delay: time.Minute, Count: 2})
		g.do(metadata())
	})
}

func TestAWriteThatHasNotLeftGoesToAnotherBroker(t *testing.T) {
	cfg := brokerlab.Config{KRaft: true, Settings: map[string]string{"broker.session.timeout.ms": "600000"}}
	onLab(t, cfg, func(g *rig) {
		// KRaft names a random broker. Here it is the silent one, and then another.
		var replies atomic.Int32
		g.connect(resolver.Config{Dial: g.rewriting(kmsg.Metadata, func(resp kmsg.Response) {
			resp.(*kmsg.MetadataResponse).ControllerID = max(2, 3-replies.Swap(1))
		})})
		g.do(createTopics("warm"))
		g.must(g.lab.MoveController(1))
		for i := range 10 {
			replies.Store(0)
			g.do(metadata())
			if i == 0 {
				g.do(createTopics("on-a-used-connection"))
				g.must(g.lab.HangBroker(3))
				g.forget()
			}
			g.do(createTopics(fmt.Sprint("t", i)))
		}
		g.wantAsked(kmsg.CreateTopics, slices.Repeat([]int32{2}, 10)...)
	})
}

func TestAWriteForAnyBrokerLeavesASilentOne(t *testing.T) {
	cfg := brokerlab.Config{KRaft: true, Settings: map[string]string{"broker.session.timeout.ms": "600000"}}
	onLab(t, cfg, func(g *rig) {
		g.spread("t", 1)
		g.do(metadata())
		g.must(g.lab.MoveController(2), g.lab.HangBroker(1))
		time.Sleep(time.Second / 4) // What the broker said just now would count as a sign of life.
		if d := took(func() { g.do(setConfig("t", "retention.ms", "1000000")) }); d > 2*time.Second {
			g.Errorf("took %v", d)
		}
	})
}

func TestARequestInFlightOutlastsLeadersThatRotate(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.spread("t", 3)
		var replies atomic.Int32
		g.connect(resolver.Config{Dial: g.rewriting(kmsg.Metadata, func(resp kmsg.Response) {
			for _, topic := range resp.(*kmsg.MetadataResponse).Topics {
				leader := 1 + (replies.Add(1)-1)%3
				for i := range topic.Partitions {
					topic.Partitions[i].Leader = leader
				}
			}
		})})
		g.lab.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.ListOffsets}, Delay: 5 * time.Second})
		g.do(endOffsets("t", 0))
		g.wantAsked(kmsg.ListOffsets, 1)
	})
}

func TestAReadThatIsCalledOffCostsNoConnection(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.spread("t", 1)
		network := g.onBadNetwork()
		g.do(endOffsets("t", 0))
		before := network.Traffic().Dials
		g.lab.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.ListOffsets}, Delay: 20 * time.Millisecond, Count: 1})
		ctx, cancel := context.WithCancel(g.Context())
		time.AfterFunc(10*time.Millisecond, cancel)
		g.fails(ctx, context.Canceled, endOffsets("t", 0))
		g.do(endOffsets("t", 0))
		if dials := network.Traffic().Dials - before; dials != 0 {
			g.Errorf("%d more dials", dials)
		}
	})
}

func TestASlowCoordinatorThatIsNeverListedIsWaitedFor(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.threeGroups()
		g.connect(resolver.Config{Dial: g.rewriting(kmsg.Metadata, func(reply kmsg.Response) {
			resp := reply.(*kmsg.MetadataResponse)
			resp.Brokers = slices.DeleteFunc(resp.Brokers, func(b kmsg.MetadataResponseBroker) bool {
				return b.NodeID == 2
			})
		})})
		g.lab.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.OffsetFetch}, Delay: 3 * time.Second})
		g.wantOffsets("g2")
		g.wantAsked(kmsg.OffsetFetch, 2)
	})
}

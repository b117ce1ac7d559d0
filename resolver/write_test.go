package resolver_test

import (
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/routing"
)

func TestAnUnsafeWriteIsNotRepeated(t *testing.T) {
	for name, fault := range map[string]brokerlab.Fault{
		"reply lost":   {Drop: true},
		"timed out":    {Code: kerr.RequestTimedOut.Code},
		"reply silent": {Delay: time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			onLab(t, brokerlab.Config{}, func(g *rig) {
				fault.Keys, fault.AfterApply, fault.Count = []kmsg.Key{kmsg.CreateTopics}, true, 1
				g.lab.Inject(fault)
				err := g.failure(g.Context(), resolver.ErrOutcomeUnknown, createTopics("t"))
				if resolver.Code(err) != "OUTCOME_UNKNOWN" {
					g.Errorf("code %s", resolver.Code(err))
				}
				g.wantAsked(kmsg.CreateTopics, 1)
			})
		})
	}
}

func TestARepeatedWriteSaysSo(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.threeGroups()
		g.lab.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Drop: true, AfterApply: true, Count: 1})
		g.lab.Inject(brokerlab.Fault{
			Keys: []kmsg.Key{kmsg.DeleteGroups}, Code: kerr.NotCoordinator.Code, AfterApply: true, Count: 1,
		})
		for _, req := range []kmsg.Request{commit("g1", 9), &kmsg.DeleteGroupsRequest{Groups: []string{"g2"}}} {
			if parts := g.do(req).Parts; !parts[0].Repeated {
				g.Errorf("got %+v", parts)
			}
		}
		if parts := g.do(commit("g1", 9)).Parts; parts[0].Repeated {
			g.Errorf("got %+v", parts)
		}
	})
}

func TestAWriteThatNeverLeftIsNotUnknown(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.must(g.lab.MoveController(2))
		g.do(createTopics("a"))
		g.must(g.lab.HangBroker(2))
		_, err := g.r.Do(g.within(time.Second), createTopics("b"))
		if err == nil || errors.Is(err, resolver.ErrOutcomeUnknown) {
			g.Errorf("got %v", err)
		}
		g.do(createTopics("b")) // once another broker has taken over
	})
}

func TestIdleConnectionsAreReplacedUnnoticed(t *testing.T) {
	onLab(t, brokerlab.Config{Settings: map[string]string{"connections.max.idle.ms": "200"}}, func(g *rig) {
		for _, topic := range []string{"a", "b"} {
			g.do(createTopics(topic))
			g.do(endOffsets(topic, 0))
			g.do(metadata(topic))
			time.Sleep(500 * time.Millisecond)
		}
	})
}

func TestReadOnlyRefusesEveryWriteBeforeTheWire(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.connect(resolver.Config{ReadOnly: true})
		for key := range kmsg.Key(kmsg.MaxKey + 1) {
			if routing.Of(key).Mutates {
				g.fails(g.Context(), resolver.ErrReadOnly, key.Request(), resolver.ToBroker(1))
			}
		}
		creating := metadata("t")
		creating.AllowAutoTopicCreation = true
		g.fails(g.Context(), resolver.ErrReadOnly, creating)
		g.fails(g.Context(), resolver.ErrReadOnly, futureRequest{metadata()})
		if journal := g.lab.Journal(); len(journal) > 0 {
			g.Errorf("sent %+v", journal)
		}
	})
}

type futureRequest struct{ kmsg.Request }

func (futureRequest) Key() int16 { return kmsg.MaxKey + 1 }

func TestRequestsThatNeedABrokerAreRefusedWithoutOne(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		for _, key := range []kmsg.Key{
			kmsg.AlterReplicaLogDirs, kmsg.AlterPartition, kmsg.ReadShareGroupState, kmsg.SASLAuthenticate,
		} {
			g.fails(g.Context(), resolver.ErrUnsupported, key.Request())
		}
	})
}

func TestThrottledItemsWaitAndAreResent(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.lab.Inject(brokerlab.Fault{
			Keys: []kmsg.Key{kmsg.CreateTopics}, Code: kerr.ThrottlingQuotaExceeded.Code, Count: 1,
		})
		g.connect(resolver.Config{Dial: g.rewriting(kmsg.CreateTopics, func(reply kmsg.Response) {
			if resp := reply.(*kmsg.CreateTopicsResponse); resp.Topics[0].ErrorCode != 0 {
				resp.ThrottleMillis = 3000
			}
		})})
		if d := took(func() { g.do(createTopics("t")) }); d != 3*time.Second || g.seen()[1].Throttle != d {
			g.Errorf("took %v: %v", d, g.seen())
		}
	})
}

func TestAProduceKeepsItsAcks(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.spread("t", 1)
		for acks, want := range map[int16]int16{0: 0, 5: kerr.InvalidRequiredAcks.Code} {
			req := produce("t")
			req.Acks = acks
			var got int16
			for _, topic := range g.do(req).Response.(*kmsg.ProduceResponse).Topics {
				got = topic.Partitions[0].ErrorCode
			}
			if got != want {
				g.Errorf("acks=%d: code %d, want %d", acks, got, want)
			}
		}
	})
}

func TestAPinnedClusterIsCheckedBeforeEachWrite(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.connect(resolver.Config{ClusterID: "another"})
		g.fails(g.Context(), kerr.InconsistentClusterID, fetchOffsets("g"))
		g.fails(g.Context(), kerr.InconsistentClusterID, kmsg.NewPtrDescribeClusterRequest())

		id := g.lab.State().ClusterID
		g.connect(resolver.Config{ClusterID: id, Dial: g.rewriting(kmsg.Metadata, func(resp kmsg.Response) {
			resp.(*kmsg.MetadataResponse).ClusterID = &id
		})})
		g.do(createTopics("a"))
		id = "the tunnel now ends elsewhere"
		g.fails(g.Context(), kerr.InconsistentClusterID, createTopics("b"))
		g.wantAsked(kmsg.CreateTopics, 1)
	})
}

func TestARequestInASessionIsNotRepeated(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.spread("t", 1)
		g.lab.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Code: kerr.NotLeaderForPartition.Code})
		fetch := sample(kmsg.Fetch).(*kmsg.FetchRequest)
		fetch.SessionID, fetch.SessionEpoch = 1, 1
		g.fails(g.Context(), kerr.NotLeaderForPartition, fetch)
		g.wantAsked(kmsg.Fetch, 1)
	})
}

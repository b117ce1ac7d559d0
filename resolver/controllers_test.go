package resolver_test

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/routing"
)

const firstController = brokerlab.FirstController

// onControllers runs a test whose only seed is a standby controller.
func onControllers(t *testing.T, test func(*rig)) {
	cfg := withAuthorizer()
	cfg.Controllers = 3
	onLab(t, cfg, func(g *rig) {
		g.must(g.lab.MoveController(firstController))
		g.connect(resolver.Config{Controllers: g.lab.ControllerAddrs()[2:]})
		test(g)
	})
}

func describeQuorum() kmsg.Request {
	return &kmsg.DescribeQuorumRequest{Topics: []kmsg.DescribeQuorumRequestTopic{
		{Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}},
	}}
}

func (g *rig) quorumLeader() int32 {
	g.Helper()
	log := g.do(describeQuorum()).Response.(*kmsg.DescribeQuorumResponse).Topics[0].Partitions[0]
	g.must(kerr.ErrorForCode(log.ErrorCode))
	return log.LeaderID
}

func TestTheControllersAnswerWithEveryBrokerStopped(t *testing.T) {
	onControllers(t, func(g *rig) {
		g.must(g.lab.StopBroker(1), g.lab.StopBroker(2), g.lab.StopBroker(3))
		if leader := g.quorumLeader(); leader != firstController || len(g.r.Snapshot().Brokers()) != 3 {
			g.Errorf("the leader is %d, among %v", leader, g.r.Snapshot().Brokers())
		}
		g.wantNoMisroutes()
	})
}

func TestAStandbyControllersRefusalIsRetried(t *testing.T) {
	quota := &kmsg.AlterClientQuotasRequest{Entries: []kmsg.AlterClientQuotasRequestEntry{{
		Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "user", Name: new("app")}},
		Ops:    []kmsg.AlterClientQuotasRequestEntryOp{{Key: "producer_byte_rate", Value: 1000}},
	}}}
	for _, req := range []kmsg.Request{createTopics("u"), manyRules(1), quota, setConfig("t", "retention.ms", "9")} {
		onControllers(t, func(g *rig) {
			g.spread("t", 1)
			g.quorumLeader()
			g.must(g.lab.MoveController(firstController + 1))
			g.do(req)
			g.wantAsked(kmsg.Key(req.Key()), firstController, firstController+1)
			g.must(g.lab.MoveController(firstController))
			if leader := g.quorumLeader(); leader != firstController {
				g.Errorf("the leader is %d", leader)
			}
		})
	}
}

func TestTheNextControllerIsFoundWhenTheActiveOneIsLost(t *testing.T) {
	for _, lose := range []func(*brokerlab.Lab, int32) error{(*brokerlab.Lab).KillBroker, (*brokerlab.Lab).HangBroker} {
		onControllers(t, func(g *rig) {
			g.quorumLeader()
			g.must(lose(g.lab, firstController))
			var leader int32
			if d := took(func() { leader = g.quorumLeader() }); leader != g.lab.Controller() || d > 2*time.Second {
				g.Errorf("after %v the leader is %d, want %d", d, leader, g.lab.Controller())
			}
		})
	}
}

func TestAnAPIOfTheBrokersIsRefusedBeforeTheWire(t *testing.T) {
	onControllers(t, func(g *rig) {
		g.forget()
		for key := range kmsg.Key(kmsg.MaxKey + 1) {
			onlyOffered := key == kmsg.DescribeUserSCRAMCredentials || key == kmsg.DescribeDelegationToken
			if !routing.ListenersOf(key).Has(routing.ControllerListener) || key == kmsg.Fetch || onlyOffered {
				err := g.failure(g.Context(), resolver.ErrUnsupported, key.Request())
				if !strings.Contains(err.Error(), "only brokers serve it") {
					g.Errorf("got %v", err)
				}
			}
		}
		if journal := g.lab.Journal(); len(journal) > 0 {
			g.Errorf("sent %+v", journal)
		}
	})
}

func TestANodesConfigsAreReadFromThatController(t *testing.T) {
	onControllers(t, func(g *rig) {
		describe := func(id int32) kmsg.Request {
			return &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{
				{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: strconv.Itoa(int(id))},
			}}
		}
		g.do(describe(firstController + 1))
		g.fails(g.Context(), resolver.ErrUnsupported, describe(1))
		g.wantAsked(kmsg.DescribeConfigs, firstController+1)
	})
}

func TestTheControllersNeedTheirOwnPortsAndCluster(t *testing.T) {
	onControllers(t, func(g *rig) {
		g.connect(resolver.Config{Controllers: g.lab.Addrs()})
		g.fails(g.Context(), resolver.ErrWrongListener, createTopics("t"))
		g.connect(resolver.Config{Controllers: g.lab.ControllerAddrs(), ClusterID: "another"})
		g.fails(g.Context(), kerr.InconsistentClusterID, createTopics("t"))
		if _, err := resolver.New(resolver.Config{Seeds: g.lab.Addrs(), Controllers: g.lab.Addrs()}); err == nil {
			g.Error("both kinds of seed were taken")
		}
	})
}

func TestAFrozenControllerIsNotTakenForTheBrokerThatForwards(t *testing.T) {
	cfg := withAuthorizer()
	cfg.KRaft, cfg.Controllers = true, 1
	onLab(t, cfg, func(g *rig) {
		g.must(g.lab.HangBroker(firstController))
		err := g.failure(g.within(3*time.Second), context.DeadlineExceeded, describeQuorum())
		if !strings.Contains(err.Error(), "the active controller gave no answer") {
			g.Errorf("got %v", err)
		}

		err = g.failure(g.within(3*time.Second), resolver.ErrOutcomeUnknown, manyRules(1))
		if !strings.Contains(err.Error(), "the active controller gave no answer") {
			g.Errorf("a write gives %v", err)
		}

		time.AfterFunc(time.Millisecond, func() { g.must(g.lab.HangBroker(1)) })
		err = g.failure(g.within(3*time.Second), context.DeadlineExceeded, describeQuorum())
		if strings.Contains(err.Error(), "controller") {
			g.Errorf("with the broker frozen too: %v", err)
		}
	})
}

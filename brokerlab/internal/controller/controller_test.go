package controller

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// cluster is a controller with one broker for each rack, and a topic "t" with
// one partition on the given replicas.
type cluster struct {
	*Controller
	t testing.TB
}

func newCluster(t testing.TB, settings metadata.Settings, racks []string, replicas ...int32) cluster {
	c := cluster{New(settings), t}
	t.Cleanup(c.Close)
	for i, rack := range racks {
		c.Register(metadata.Broker{ID: int32(i + 1), Rack: rack})
	}
	if replicas != nil {
		c.is(c.CreateTopic(NewTopic{Name: "t", Assignment: [][]int32{replicas}}), nil)
	}
	return c
}

func fourBrokers(t testing.TB, replicas ...int32) cluster {
	return newCluster(t, nil, make([]string, 4), replicas...)
}

func (c cluster) do(change func(*Edit) error) (err error) {
	c.Commit(func(e *Edit) { err = change(e) })
	return err
}

func (c cluster) reassign(target ...int32) error {
	return c.do(func(e *Edit) error { return e.Reassign("t", 0, target, true) })
}

func (c cluster) cancel() error {
	return c.do(func(e *Edit) error { return e.CancelReassignment("t", 0) })
}

func (c cluster) proposal(isr ...int32) ISRChange {
	t := c.Image().Topics.ByName("t")
	p := t.Partitions[0]
	return ISRChange{t.ID, 0, p.Leader, p.LeaderEpoch, p.PartitionEpoch, isr}
}

func (c cluster) propose(isr ...int32) error {
	return c.AlterPartitions([]ISRChange{c.proposal(isr...)})[0]
}

func (c cluster) is(got, want error) {
	c.t.Helper()
	if !errors.Is(got, want) {
		c.t.Fatalf("got error %v, want %v", got, want)
	}
}

func (c cluster) shows(want string) {
	c.t.Helper()
	p := c.Image().Partition("t", 0)
	got := fmt.Sprintf("leader %d@%d replicas %v isr %v", p.Leader, p.LeaderEpoch, p.Replicas, p.ISR)
	if p.Reassigning() {
		got += fmt.Sprintf(" +%v -%v", p.Adding, p.Removing)
	}
	if got != want {
		c.t.Fatalf("got  %s\nwant %s", got, want)
	}
}

func TestFailover(t *testing.T) {
	c := fourBrokers(t, 1, 2, 3)
	c.Fence(3)
	c.shows("leader 1@0 replicas [1 2 3] isr [1 2]")
	c.Fence(1)
	c.shows("leader 2@1 replicas [1 2 3] isr [2]")
	c.Fence(2)
	c.shows("leader -1@2 replicas [1 2 3] isr [2]")
	c.Register(metadata.Broker{ID: 1})
	c.shows("leader -1@2 replicas [1 2 3] isr [2]")
	c.Register(metadata.Broker{ID: 2})
	c.shows("leader 2@3 replicas [1 2 3] isr [2]")
}

func TestUncleanElection(t *testing.T) {
	allow := []ConfigChange{{Name: "unclean.leader.election.enable", Value: "true"}}
	for name, elect := range map[string]func(*Edit) error{
		"on request": func(e *Edit) error { return e.ElectUnclean("t", 0) },
		"by topic config": func(e *Edit) error {
			return e.AlterConfigs(metadata.Resource{Kind: kmsg.ConfigResourceTypeTopic, Name: "t"}, allow)
		},
		"by broker default": func(e *Edit) error { return e.AlterConfigs(metadata.BrokerDefaults(), allow) },
	} {
		t.Run(name, func(t *testing.T) {
			c := fourBrokers(t, 1, 2)
			c.is(c.propose(1), nil)
			c.Fence(1)
			c.is(c.do(func(e *Edit) error { return e.ElectPreferred("t", 0) }), kerr.PreferredLeaderNotAvailable)
			c.is(c.do(elect), nil)
			c.shows("leader 2@2 replicas [1 2] isr [2]")
		})
	}
}

func TestTheControllerRolePassesOn(t *testing.T) {
	c := fourBrokers(t)
	c.is(c.MoveController(3), nil)
	for _, step := range [][2]int32{{2, 3}, {3, 4}, {4, 1}, {1, metadata.NoBroker}} {
		if c.Fence(step[0]); c.Image().Controller != step[1] {
			t.Fatalf("without broker %d the controller is %d, want %d", step[0], c.Image().Controller, step[1])
		}
	}
	if c.MoveController(2) == nil {
		t.Error("a fenced broker became the controller")
	}
	if c.Register(metadata.Broker{ID: 2}); c.Image().Controller != 2 {
		t.Errorf("the controller is %d, want the only live broker", c.Image().Controller)
	}
}

func TestStaleOrWrongISRProposals(t *testing.T) {
	c := fourBrokers(t, 1, 2, 3)
	stale := c.proposal(1, 2)
	c.Fence(3)
	c.is(c.AlterPartitions([]ISRChange{stale})[0], kerr.InvalidUpdateVersion)
	c.is(c.propose(1, 2, 3), kerr.IneligibleReplica)
	c.is(c.propose(2), kerr.InvalidRequest)
	c.is(c.propose(1, 4), kerr.InvalidRequest)
	c.is(c.MoveLeader("t", 0, 3), kerr.EligibleLeadersNotAvailable)
	stale = c.proposal(1)
	c.is(c.MoveLeader("t", 0, 2), nil)
	c.is(c.AlterPartitions([]ISRChange{stale})[0], kerr.FencedLeaderEpoch)
	c.shows("leader 2@1 replicas [1 2 3] isr [1 2]")
}

func TestReassignment(t *testing.T) {
	c := fourBrokers(t, 1, 2)
	c.is(c.reassign(4, 3), nil)
	c.shows("leader 1@0 replicas [4 3 1 2] isr [1 2] +[3 4] -[1 2]")
	c.is(c.propose(1, 2, 3), nil)
	c.shows("leader 1@0 replicas [4 3 1 2] isr [1 2 3] +[3 4] -[1 2]")
	c.is(c.propose(1, 2, 3, 4), nil)
	c.shows("leader 4@1 replicas [4 3] isr [3 4]")
	c.is(c.reassign(3, 4), nil)
	c.shows("leader 4@1 replicas [3 4] isr [3 4]")
	c.is(c.reassign(4), nil)
	c.shows("leader 4@2 replicas [4] isr [4]")
}

func TestCancelAfterASecondReassignmentRestoresTheOriginal(t *testing.T) {
	c := fourBrokers(t, 1, 2)
	c.is(c.reassign(1, 3), nil)
	c.is(c.reassign(1, 4), nil)
	c.is(c.cancel(), nil)
	c.shows("leader 1@1 replicas [1 2] isr [1 2]")
	c.is(c.cancel(), kerr.NoReassignmentInProgress)
}

func TestCancelNeverDropsTheLastReplicaInSync(t *testing.T) {
	c := fourBrokers(t, 1)
	c.is(c.reassign(2, 3), nil)
	c.is(c.propose(1, 2), nil)
	c.Fence(1)
	c.is(c.cancel(), kerr.InvalidReplicaAssignment)
}

func TestAutoLeaderRebalance(t *testing.T) {
	for enabled, want := range map[string]string{"true": "leader 1@2", "false": "leader 2@1"} {
		synctest.Test(t, func(t *testing.T) {
			c := newCluster(t, metadata.Settings{"auto.leader.rebalance.enable": enabled}, make([]string, 2), 1, 2)
			c.Fence(1)
			time.Sleep(time.Hour)
			c.Register(metadata.Broker{ID: 1})
			c.is(c.propose(2, 1), nil)
			time.Sleep(299 * time.Second)
			c.shows("leader 2@1 replicas [1 2] isr [2 1]")
			time.Sleep(2 * time.Second)
			c.shows(want + " replicas [1 2] isr [2 1]")
		})
	}
}

func TestSubscribersSeeEachRealChangeOnce(t *testing.T) {
	c := fourBrokers(t, 1, 2)
	first := c.Image().Offset
	var offsets []int64
	cancel := c.Subscribe(func(image *metadata.Image) { offsets = append(offsets, image.Offset-first) })
	c.Validate(func(e *Edit) { c.is(e.DeleteTopic("t"), nil) })
	c.is(c.MoveLeader("t", 0, 1), nil)
	c.is(c.MoveLeader("t", 0, 2), nil)
	cancel()
	c.Fence(1)
	if !slices.Equal(offsets, []int64{0, 1}) {
		t.Errorf("got images %v, want the first and one more", offsets)
	}
}

func TestEditsLeaveOlderImagesAlone(t *testing.T) {
	c := fourBrokers(t, 1)
	change := func(user string) func(*Edit) error {
		return func(e *Edit) error {
			e.DeleteACLs(metadata.ACLFilter{
				Kind: kmsg.ACLResourceTypeAny, Pattern: kmsg.ACLResourcePatternTypeAny,
				Operation: kmsg.ACLOperationAny, Permission: kmsg.ACLPermissionTypeAny,
			})
			return errors.Join(
				e.CreateACL(metadata.ACL{
					Kind: kmsg.ACLResourceTypeTopic, Name: "t", Pattern: kmsg.ACLResourcePatternTypeLiteral,
					Principal: "User:" + user, Host: "*", Operation: kmsg.ACLOperationRead,
					Permission: kmsg.ACLPermissionTypeAllow,
				}),
				e.AlterQuotas(metadata.QuotaEntity{User: metadata.QuotaName{Present: true, Name: user}},
					[]QuotaChange{{Key: "request_percentage", Value: 1}}),
				e.SetCredential(metadata.CredentialKey{User: user, Mechanism: metadata.ScramSHA256},
					metadata.Credential{Iterations: MinIterations}),
				e.AlterConfigs(metadata.BrokerDefaults(), []ConfigChange{{Name: user}}),
			)
		}
	}
	text := func(m *metadata.Image) string { return fmt.Sprint(m.ACLs, m.Quotas, m.Credentials, m.Overrides) }
	c.is(c.do(change("a")), nil)
	old := c.Image()
	want := text(old)
	c.is(c.do(change("b")), nil)
	now := c.Image()
	if text(old) != want || len(now.ACLs) != 1 || now.ACLs[0].Principal != "User:b" ||
		len(now.Quotas) != 2 || len(now.Credentials) != 2 {
		t.Errorf("the old image was %s\nand is %s\nthe new one is %s", want, text(old), text(now))
	}
}

func TestTheClusterHasAPartitionLimit(t *testing.T) {
	c := fourBrokers(t, 1)
	c.is(c.CreateTopic(NewTopic{Name: "huge", Partitions: MaxPartitions, ReplicationFactor: 1}), kerr.PolicyViolation)
	c.is(c.do(func(e *Edit) error { return e.GrowTopic("t", 1<<31-1, nil) }), kerr.PolicyViolation)
}

func TestPlacementSpreadsLeadersAndRacks(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		racks := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c"}), 1, 7).Draw(rt, "racks")
		size, rounds := rapid.IntRange(1, len(racks)).Draw(rt, "replicas"), rapid.IntRange(1, 4).Draw(rt, "rounds")
		c, leaders := newCluster(t, nil, racks), map[int32]int{}
		for i := range rounds * len(racks) {
			c.is(c.CreateTopic(NewTopic{Name: fmt.Sprint(i), Partitions: 1, ReplicationFactor: int16(size)}), nil)
			p, used := c.Image().Partition(fmt.Sprint(i), 0), map[string]bool{}
			for _, id := range p.Replicas {
				used[racks[id-1]] = true
			}
			if want := min(size, len(slices.Compact(slices.Sorted(slices.Values(racks))))); len(used) != want {
				rt.Fatalf("replicas %v span %d racks, want %d", p.Replicas, len(used), want)
			}
			if leaders[p.Leader]++; leaders[p.Leader] > rounds {
				rt.Fatalf("leaders are uneven: %v", leaders)
			}
		}
	})
}

// Whatever happens, a leader is alive and in sync, no replica gets into the ISR
// unless its leader proposed it, and no published image changes.
func TestPartitionInvariants(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		c, broker := fourBrokers(t, 1, 2, 3), rapid.Int32Range(1, 4)
		brokers := rapid.SliceOfNDistinct(broker, 1, 4, rapid.ID)
		for range 40 {
			old := c.Image().Partition("t", 0)
			oldText, allowed := fmt.Sprint(*old), old.ISR
			switch rapid.IntRange(0, 5).Draw(rt, "step") {
			case 0:
				c.Fence(broker.Draw(rt, "fence"))
			case 1:
				c.Register(metadata.Broker{ID: broker.Draw(rt, "register")})
			case 2:
				if isr := brokers.Draw(rt, "isr"); c.propose(isr...) == nil {
					allowed = isr
				}
			case 3:
				c.is(c.reassign(brokers.Draw(rt, "target")...), nil)
			case 4:
				_ = c.cancel() // a refusal is a valid step too
			case 5:
				_ = c.MoveLeader("t", 0, broker.Draw(rt, "leader"))
			}
			image := c.Image()
			p := image.Partition("t", 0)
			led := slices.Contains(p.ISR, p.Leader) && image.Alive(p.Leader)
			offline := p.Leader == metadata.NoBroker && !slices.ContainsFunc(p.ISR, image.Alive)
			if !led && !offline || len(p.ISR) == 0 || !containsAll(p.Replicas, p.ISR) || !containsAll(allowed, p.ISR) ||
				p.Leader != old.Leader && p.LeaderEpoch <= old.LeaderEpoch ||
				p != old && p.PartitionEpoch <= old.PartitionEpoch ||
				fmt.Sprint(*old) != oldText {
				rt.Fatalf("%s became %v", oldText, *p)
			}
		}
	})
}

package group

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/coordtest"
)

// A veteran is a static classic member of group g that reads orders.
type veteran struct {
	*rig
	instance, id string
	generation   int32
	owned        []int32
}

func (v *veteran) startJoin() *coordtest.Call[*kmsg.JoinGroupResponse] {
	wants := kmsg.ConsumerMemberMetadata{
		Version: 1, Topics: []string{"orders"},
		OwnedPartitions: []kmsg.ConsumerMemberMetadataOwnedPartition{{Topic: "orders", Partitions: v.owned}},
	}
	req := joinRequest("g", v.id, &v.instance, "sticky")
	req.Protocols[0].Metadata = wants.AppendTo(nil)
	return coordtest.Send[*kmsg.JoinGroupResponse](v.t, &v.mux, req)
}

// rebalance joins and syncs, and checks the member's generation and partitions. If it leads, it takes all.
func (v *veteran) rebalance(want string) {
	v.t.Helper()
	call := v.startJoin()
	if call.Parked() {
		coordtest.Elapse(initialDelay)
	}
	joined := call.Response()
	v.wantCode("join", joined.ErrorCode, nil)
	v.id, v.generation = joined.MemberID, joined.Generation
	all := kmsg.ConsumerMemberAssignment{
		Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: "orders", Partitions: []int32{0, 1, 2, 3}}},
	}
	synced := ask[*kmsg.SyncGroupResponse](v.rig, &kmsg.SyncGroupRequest{
		Group: "g", MemberID: v.id, Generation: v.generation,
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: v.id, MemberAssignment: all.AppendTo(nil)}},
	})
	v.wantCode("sync", synced.ErrorCode, nil)
	var given kmsg.ConsumerMemberAssignment
	if err := given.ReadFrom(synced.MemberAssignment); err != nil {
		v.t.Fatal(err)
	}
	v.owned = nil
	for _, t := range given.Topics {
		v.owned = t.Partitions
	}
	v.wantText(fmt.Sprint(v.generation, " ", v.owned), want)
}

func (v *veteran) beat(want error) {
	v.t.Helper()
	req := &kmsg.HeartbeatRequest{Group: "g", MemberID: v.id, Generation: v.generation}
	v.wantCode("heartbeat", ask[*kmsg.HeartbeatResponse](v.rig, req).ErrorCode, want)
}

// mixedPair gives a classic member and a KIP-848 member two partitions each.
func (r *rig) mixedPair() (*veteran, *consumer) {
	r.t.Helper()
	v, c := &veteran{rig: r, instance: "v"}, r.consumer("c", "orders")
	c.next.InstanceID = new("host")
	v.rebalance("1 [0 1 2 3]")
	c.beat("2")
	v.beat(kerr.RebalanceInProgress)
	v.rebalance("1 [0 1]")
	c.beat("2") // v has not said that it let go
	v.rebalance("2 [0 1]")
	c.beat("2 orders[2 3]")
	r.wantGroups("g consumer Stable")
	return v, c
}

func TestUpgradeAndDowngrade(t *testing.T) {
	inRig(t, func(r *rig) {
		v, c := r.mixedPair()
		r.Failover(r.log.Compact)
		v.beat(nil)
		r.commit(v.id, 1, "orders", 7, nil)
		r.commit(v.id, 3, "orders", 8, kerr.IllegalGeneration)
		r.arrive("other", "range").joined(kerr.InconsistentGroupProtocol)

		c.next.MemberEpoch = leaveEpoch
		c.send(nil)
		r.wantGroups("g classic PreparingRebalance")
		v.beat(kerr.RebalanceInProgress)
		v.rebalance("3 [0 1 2 3]")
		r.Failover(r.log.Compact)
		r.wantGroups("g classic Stable")
		r.wantOffsets(false, "orders=7")
	})
}

func TestAClassicMemberRejoinsOnlyOnceItsPartitionsAreFree(t *testing.T) {
	inRig(t, func(r *rig) {
		c, v := r.consumer("c", "orders"), &veteran{rig: r, instance: "v"}
		c.beat("1 orders[0 1 2 3]")
		v.rebalance("2 []")
		c.beat("1 orders[0 1]")
		v.beat(nil)
		c.beat("2 orders[0 1]")
		v.beat(kerr.RebalanceInProgress)
		v.rebalance("2 [2 3]")
	})
}

func TestAnInstanceChangesProtocolWithoutARebalance(t *testing.T) {
	inRig(t, func(r *rig) {
		v, c := r.mixedPair()
		c.next.MemberEpoch = staticLeaveEpoch
		c.send(nil)
		back := &veteran{rig: r, instance: "host"}
		back.rebalance("2 [2 3]")
		r.wantGroups("g classic Stable")

		forth := r.consumer("d", "orders")
		forth.next.InstanceID = new("host")
		forth.beat("2 orders[2 3]")
		back.beat(kerr.UnknownMemberID)
		v.beat(nil)
	})
}

func TestAClassicMemberThatDoesNotRejoinIsEvicted(t *testing.T) {
	inRig(t, func(r *rig) {
		v, c := &veteran{rig: r, instance: "v"}, r.consumer("c", "orders")
		v.rebalance("1 [0 1 2 3]")
		for range rebalanceTimeout / time.Second {
			c.beat("2")
			v.beat(kerr.RebalanceInProgress)
			coordtest.Elapse(time.Second)
		}
		v.beat(kerr.UnknownMemberID)
		c.beat("3 orders[0 1 2 3]")
	})
}

func TestAMigrationThatCannotBeWrittenIsUndone(t *testing.T) {
	inRig(t, func(r *rig) {
		v, c := &veteran{rig: r, instance: "v"}, r.consumer("c", "orders")
		v.rebalance("1 [0 1 2 3]")
		r.log.FailNext(kerr.NotEnoughReplicas)
		c.send(kerr.CoordinatorNotAvailable)
		r.wantGroups("g classic Stable")
		v.beat(nil)
		coordtest.Elapse(session)
		r.wantGroups("g classic Empty")
	})
	inRig(t, func(r *rig) {
		v, c := r.mixedPair()
		r.log.FailNext(kerr.NotEnoughReplicas)
		c.next.MemberEpoch = leaveEpoch
		c.send(kerr.CoordinatorNotAvailable)
		r.wantGroups("g consumer Stable")
		coordtest.Elapse(session / 2)
		v.beat(nil)
		coordtest.Elapse(session / 2)
		r.wantGroups("g classic PreparingRebalance")
	})
}

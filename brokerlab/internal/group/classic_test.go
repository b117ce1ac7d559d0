package group

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/coordtest"
)

// A peer is a classic member of group g that reads orders.
type peer struct {
	*rig
	id         string
	instance   *string
	protocols  []string
	generation int32
	joining    *coordtest.Call[*kmsg.JoinGroupResponse]
}

func joinRequest(group, member string, instance *string, protocols ...string) *kmsg.JoinGroupRequest {
	req := &kmsg.JoinGroupRequest{
		Version: 9, Group: group, MemberID: member, InstanceID: instance, ProtocolType: consumerProtocol,
		SessionTimeoutMillis:   int32(session.Milliseconds()),
		RebalanceTimeoutMillis: int32(rebalanceTimeout.Milliseconds()),
	}
	for _, name := range protocols {
		wants := kmsg.ConsumerMemberMetadata{Topics: []string{"orders"}}
		req.Protocols = append(req.Protocols, kmsg.JoinGroupRequestProtocol{Name: name, Metadata: wants.AppendTo(nil)})
	}
	return req
}

// arrive sends a new member's JoinGroup, with the id that it was given if it needs one.
func (r *rig) arrive(instance string, protocols ...string) *peer {
	r.t.Helper()
	p := &peer{rig: r, instance: nullable(instance), protocols: protocols}
	if p.join(); instance == "" {
		p.joined(kerr.MemberIDRequired)
		p.join()
	}
	return p
}

func (p *peer) join() {
	p.joining = coordtest.Send[*kmsg.JoinGroupResponse](p.t, &p.mux, joinRequest("g", p.id, p.instance, p.protocols...))
}

func (p *peer) joined(want error) *kmsg.JoinGroupResponse {
	p.t.Helper()
	resp := p.joining.Response()
	p.wantCode("join", resp.ErrorCode, want)
	p.id, p.generation = resp.MemberID, resp.Generation
	return resp
}

// sync assigns each of the given members its own id.
func (p *peer) sync(members ...*peer) *coordtest.Call[*kmsg.SyncGroupResponse] {
	req := &kmsg.SyncGroupRequest{
		Version: 4, Group: "g", MemberID: p.id, InstanceID: p.instance, Generation: p.generation,
	}
	for _, m := range members {
		req.GroupAssignment = append(req.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{
			MemberID: m.id, MemberAssignment: []byte(m.id),
		})
	}
	return coordtest.Send[*kmsg.SyncGroupResponse](p.t, &p.mux, req)
}

func (p *peer) beat(want error) {
	p.t.Helper()
	req := &kmsg.HeartbeatRequest{
		Version: 4, Group: "g", MemberID: p.id, InstanceID: p.instance, Generation: p.generation,
	}
	p.wantCode("heartbeat", ask[*kmsg.HeartbeatResponse](p.rig, req).ErrorCode, want)
}

func (r *rig) leave(member string, instance *string, want error) {
	r.t.Helper()
	req := &kmsg.LeaveGroupRequest{
		Version: 5, Group: "g", Members: []kmsg.LeaveGroupRequestMember{{MemberID: member, InstanceID: instance}},
	}
	r.wantCode("leave", ask[*kmsg.LeaveGroupResponse](r, req).Members[0].ErrorCode, want)
}

// stablePair forms a group whose leader is the first member.
func (r *rig) stablePair(instanceA, instanceB string) (a, b *peer) {
	r.t.Helper()
	a, b = r.arrive(instanceA, "range"), r.arrive(instanceB, "range")
	coordtest.Elapse(2 * initialDelay)
	a.joined(nil)
	b.joined(nil)
	a.sync(a, b)
	r.wantText(string(b.sync().Response().MemberAssignment), b.id)
	return a, b
}

func TestClassicRebalance(t *testing.T) {
	inRig(t, func(r *rig) {
		a := r.arrive("", "range", "sticky", "own")
		b := r.arrive("", "sticky", "range")
		c := r.arrive("", "sticky", "range")
		coordtest.Elapse(initialDelay)
		r.wantGroups("g classic PreparingRebalance") // the newcomers renewed the delay
		coordtest.Elapse(initialDelay)
		leader, follower := a.joined(nil), b.joined(nil)
		if len(leader.Members) != 3 || len(follower.Members) != 0 || *leader.Protocol != "sticky" {
			r.t.Fatalf("leader got %+v, follower %+v", leader, follower)
		}
		c.joined(nil)
		r.commit(a.id, 1, "orders", 1, kerr.RebalanceInProgress)

		r.log.Pause()
		waiting := b.sync()
		if a.sync(a, b, c); !waiting.Parked() {
			r.t.Fatal("an assignment was handed out before it was committed")
		}
		r.log.Resume()
		r.wantText(string(waiting.Response().MemberAssignment), b.id)
		r.wantGroups("g classic Stable")
		r.commit(a.id, 1, "orders", 1, nil)
		r.commit(a.id, 2, "orders", 2, kerr.IllegalGeneration)
		r.commit("", -1, "orders", 2, kerr.UnknownMemberID)
		r.wantCode("fourth member", ask[*kmsg.JoinGroupResponse](r, joinRequest("g", "", nil, "range")).ErrorCode,
			kerr.GroupMaxSizeReached)

		b.join() // a follower that changes nothing
		b.joined(nil)
		a.beat(nil)

		r.leave(c.id, nil, nil)
		r.leave(c.id, nil, kerr.UnknownMemberID)
		a.beat(kerr.RebalanceInProgress)
		r.commit(a.id, 1, "orders", 3, nil)
		r.wantCode("sync", a.sync().Response().ErrorCode, kerr.RebalanceInProgress)
		a.join()
		b.join()
		a.joined(nil)
		b.beat(kerr.IllegalGeneration)
	})
}

func TestClassicJoinRefusals(t *testing.T) {
	inRig(t, func(r *rig) {
		r.stablePair("", "")
		for name, c := range map[string]struct {
			edit func(*kmsg.JoinGroupRequest)
			want error
		}{
			"no group id": {func(j *kmsg.JoinGroupRequest) { j.Group = "" }, kerr.InvalidGroupID},
			"unstorable group id": {
				func(j *kmsg.JoinGroupRequest) { j.Group = strings.Repeat("g", 1<<15) }, kerr.InvalidGroupID,
			},
			"unstorable instance": {
				func(j *kmsg.JoinGroupRequest) { j.InstanceID = new(strings.Repeat("i", 1<<15)) }, kerr.InvalidRequest,
			},
			"short session": {
				func(j *kmsg.JoinGroupRequest) { j.SessionTimeoutMillis = 1 }, kerr.InvalidSessionTimeout,
			},
			"unknown member": {func(j *kmsg.JoinGroupRequest) { j.MemberID = "x" }, kerr.UnknownMemberID},
			"unknown group": {func(j *kmsg.JoinGroupRequest) {
				j.Group = "h"
				j.MemberID = "x"
			}, kerr.UnknownMemberID},
			"other type": {
				func(j *kmsg.JoinGroupRequest) { j.ProtocolType = "connect" }, kerr.InconsistentGroupProtocol,
			},
			"other protocol": {
				func(j *kmsg.JoinGroupRequest) { j.Protocols[0].Name = "sticky" }, kerr.InconsistentGroupProtocol,
			},
			"no protocol": {func(j *kmsg.JoinGroupRequest) {
				j.Group = "h"
				j.Protocols = nil
			}, kerr.InconsistentGroupProtocol},
		} {
			req := joinRequest("g", "", nil, "range")
			c.edit(req)
			r.wantCode(name, ask[*kmsg.JoinGroupResponse](r, req).ErrorCode, c.want)
		}
		r.wantGroups("g classic Stable")
	})
}

// beatFor keeps a member's session alive for d.
func (p *peer) beatFor(d time.Duration, want error) {
	p.t.Helper()
	for range d / time.Second {
		p.beat(want)
		coordtest.Elapse(time.Second)
	}
}

func TestClassicTimeouts(t *testing.T) {
	t.Run("session", func(t *testing.T) {
		inRig(t, func(r *rig) {
			a, b := r.stablePair("", "")
			a.beatFor(session, nil)
			a.beat(kerr.RebalanceInProgress)
			b.beat(kerr.UnknownMemberID)
			coordtest.Elapse(session)
			r.wantGroups("g classic Empty")
		})
	})
	t.Run("rejoin", func(t *testing.T) {
		inRig(t, func(r *rig) {
			a, b := r.stablePair("", "")
			a.join() // parked for longer than its session
			b.beatFor(rebalanceTimeout, kerr.RebalanceInProgress)
			if members := a.joined(nil).Members; len(members) != 1 {
				r.t.Fatalf("generation has %d members", len(members))
			}
		})
	})
	t.Run("sync", func(t *testing.T) {
		inRig(t, func(r *rig) {
			a, b := r.arrive("", "range"), r.arrive("", "range")
			coordtest.Elapse(2 * initialDelay)
			a.joined(nil)
			b.joined(nil)
			waiting := b.sync()
			a.beatFor(rebalanceTimeout, nil)
			r.wantCode("sync", waiting.Response().ErrorCode, kerr.RebalanceInProgress)
			a.beat(kerr.UnknownMemberID)
		})
	})
}

func TestClassicStaticMembers(t *testing.T) {
	inRig(t, func(r *rig) {
		a, b := r.stablePair("a", "b")
		r.log.FailNext(kerr.NotEnoughReplicas)
		r.arrive("a", "range").joined(kerr.CoordinatorNotAvailable)
		a.beat(nil)

		restarted := r.arrive("a", "range")
		if resp := restarted.joined(nil); !resp.SkipAssignment || resp.Generation != 1 {
			r.t.Fatalf("a restarted leader got %+v", resp)
		}
		r.wantText(string(restarted.sync().Response().MemberAssignment), a.id)
		r.Failover(func() {})
		a.beat(kerr.FencedInstanceID)
		b.beat(nil)
		restarted.beat(nil)

		r.leave("", new("b"), nil)
		restarted.beat(kerr.RebalanceInProgress)
	})
}

func TestClassicFailures(t *testing.T) {
	inRig(t, func(r *rig) {
		r.log.FailNext(kerr.KafkaStorageError)
		r.arrive("a", "range").joined(kerr.NotCoordinator)
		r.wantGroups("")

		a, b := r.stablePair("", "")
		a.join()
		b.join()
		a.joined(nil)
		b.joined(nil)
		waiting := b.sync()
		r.log.FailNext(kerr.NotEnoughReplicas)
		a.sync(a, b)
		r.wantCode("sync", waiting.Response().ErrorCode, kerr.CoordinatorNotAvailable)
		a.join()
		r.Failover(func() { a.joined(kerr.NotCoordinator) })

		// The new coordinator has the last generation that was stored, and gives it a whole session.
		coordtest.Elapse(session - time.Second)
		b.generation = 1
		b.beat(nil)
		r.wantGroups("g classic Stable")
	})
}

func TestRefusedSyncLeavesAWholeSessionToRejoin(t *testing.T) {
	for name, interrupt := range map[string]func(leader *peer){
		"the leader leaves": func(leader *peer) { leader.leave(leader.id, nil, nil) },
		"the append fails":  func(leader *peer) { leader.log.FailNext(kerr.NotEnoughReplicas); leader.sync() },
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(r *rig) {
				a, b := r.arrive("", "range"), r.arrive("", "range")
				coordtest.Elapse(2 * initialDelay)
				a.joined(nil)
				b.joined(nil)
				b.sync()
				a.beatFor(session-time.Second, nil)
				interrupt(a)
				coordtest.Elapse(session - time.Second)
				b.beat(kerr.RebalanceInProgress)
			})
		})
	}
}

func TestRetriedSessionTimerSparesARestartedMember(t *testing.T) {
	inRig(t, func(r *rig) {
		a, b := r.stablePair("a", "b")
		a.join()
		b.beatFor(session-time.Second, kerr.RebalanceInProgress)
		r.log.Pause()
		coordtest.Send[kmsg.Response](r.t, &r.mux, commitRequest("h", "", -1, "orders", 0, 1))
		coordtest.Elapse(2 * time.Second) // a's timer has fired, and waits behind the commit
		restarted := r.arrive("a", "range")
		b.join()
		restarted.joined(nil)
		coordtest.Elapse(5 * time.Second) // the wait has timed out
		r.log.Resume()
		restarted.beat(nil)
	})
}

func TestFailedFirstJoinLeavesNoTrace(t *testing.T) {
	t.Run("on a group of offsets", func(t *testing.T) {
		inRig(t, func(r *rig) {
			r.commit("", -1, "orders", 1, nil)
			coordtest.Elapse(retention / 2)
			r.log.FailNext(kerr.KafkaStorageError)
			r.arrive("a", "range").joined(kerr.NotCoordinator)
			r.wantText(ask[*kmsg.ListGroupsResponse](r, new(kmsg.ListGroupsRequest)).Groups[0].ProtocolType, "")
			coordtest.Elapse(retention / 2)
			r.wantGroups("")
		})
	})
	t.Run("on a later group of that id", func(t *testing.T) {
		inRig(t, func(r *rig) {
			r.log.Pause()
			coordtest.Send[kmsg.Response](r.t, &r.mux, joinRequest("g", "", nil, "range"))
			coordtest.Send[kmsg.Response](r.t, &r.mux, &kmsg.DeleteGroupsRequest{Groups: []string{"g"}})
			coordtest.Elapse(4 * time.Second)
			a := r.arrive("a", "range")
			coordtest.Elapse(2 * time.Second) // the first join has timed out
			r.log.Resume()
			coordtest.Elapse(initialDelay)
			a.joined(nil)
		})
	})
}

func TestInvitationDoesNotOutliveAChangeOfProtocol(t *testing.T) {
	inRig(t, func(r *rig) {
		r.wantCode("join", ask[*kmsg.JoinGroupResponse](r, joinRequest("g", "", nil, "range")).ErrorCode,
			kerr.MemberIDRequired)
		r.consumer("c", "orders").send(nil)
		coordtest.Elapse(session)
		a, b := r.stablePair("", "")
		a.join()
		b.join()
		a.joined(nil)
	})
}

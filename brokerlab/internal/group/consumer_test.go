package group

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/coordtest"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// A consumer is a KIP-848 member of group g.
type consumer struct {
	*rig
	next kmsg.ConsumerGroupHeartbeatRequest
}

func joinBeat(group, member string, topics ...string) kmsg.ConsumerGroupHeartbeatRequest {
	return kmsg.ConsumerGroupHeartbeatRequest{
		Version: 1, Group: group, MemberID: member, RebalanceTimeoutMillis: int32(rebalanceTimeout.Milliseconds()),
		SubscribedTopicNames: topics, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}
}

// absorb makes the next heartbeat acknowledge resp.
func absorb(next *kmsg.ConsumerGroupHeartbeatRequest, resp *kmsg.ConsumerGroupHeartbeatResponse) {
	next.MemberEpoch = resp.MemberEpoch
	if resp.Assignment != nil {
		next.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{}
		for _, t := range resp.Assignment.Topics {
			next.Topics = append(next.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic(t))
		}
	}
}

func (r *rig) consumer(id string, topics ...string) *consumer {
	return &consumer{r, joinBeat("g", id, topics...)}
}

func (c *consumer) send(want error) *kmsg.ConsumerGroupHeartbeatResponse {
	c.t.Helper()
	resp := ask[*kmsg.ConsumerGroupHeartbeatResponse](c.rig, new(c.next))
	c.wantCode("heartbeat of "+c.next.MemberID, resp.ErrorCode, want)
	return resp
}

// beat checks the member's epoch and partitions after one heartbeat.
func (c *consumer) beat(want string) {
	c.t.Helper()
	absorb(&c.next, c.send(nil))
	got := fmt.Sprint(c.next.MemberEpoch)
	for _, t := range c.next.Topics {
		got += fmt.Sprintf(" %s%v", bytes.TrimRight(t.TopicID[:], "\x00"), t.Partitions)
	}
	c.wantText(got, want)
}

func TestConsumerReconciliation(t *testing.T) {
	inRig(t, func(r *rig) {
		a, b := r.consumer("a", "orders"), r.consumer("b", "orders")
		a.beat("1 orders[0 1 2 3]")
		b.beat("2") // a has not let go
		r.wantGroups("g consumer Reconciling")
		a.beat("1 orders[0 1]")
		b.beat("2")
		r.Failover(func() {})
		a.beat("2 orders[0 1]")
		b.beat("2 orders[2 3]")
		r.wantGroups("g consumer Stable")

		r.commit("a", 2, "orders", 1, nil)
		r.commit("a", 1, "orders", 2, nil) // it has had partition 0 since then
		r.commit("a", 0, "orders", 2, kerr.StaleMemberEpoch)
		r.commit("b", 1, "orders", 2, kerr.StaleMemberEpoch)
		r.commit("", -1, "orders", 2, kerr.UnknownMemberID)

		a.next.MemberEpoch = 1 // it missed the last answer
		a.beat("2 orders[0 1]")
		a.next.MemberEpoch = 3
		a.send(kerr.FencedMemberEpoch)
		a.next.MemberEpoch = leaveEpoch
		a.send(nil)
		r.wantGroups("g consumer Assigning")
		r.setTopic("orders", 5)
		b.beat("4 orders[0 1 2 3 4]")
		coordtest.Elapse(session)
		b.send(kerr.UnknownMemberID)
		r.wantGroups("g consumer Empty")
	})
}

func TestConsumerThatDoesNotRevokeIsEvicted(t *testing.T) {
	inRig(t, func(r *rig) {
		a, b := r.consumer("a", "orders"), r.consumer("b", "orders")
		a.beat("1 orders[0 1 2 3]")
		for range rebalanceTimeout / time.Second {
			b.beat("2")
			a.send(nil)
			coordtest.Elapse(time.Second)
		}
		a.send(kerr.UnknownMemberID)
		b.beat("3 orders[0 1 2 3]")
	})
}

func TestConsumerRegexAndRange(t *testing.T) {
	inRig(t, func(r *rig) {
		r.Authorize = func(_ *api.Session, _ kmsg.ACLOperation, _ kmsg.ACLResourceType, name string) bool {
			return name != "reserved"
		}
		a, b := r.consumer("a"), r.consumer("b", "orders", "refunds")
		a.next.SubscribedTopicRegex, a.next.ServerAssignor = new("re.*|order"), new(rangeAssignor)
		r.setTopic("reserved", 1)
		a.beat("1 refunds[0 1 2 3]")
		r.setTopic("returns", 1)
		a.beat("2 refunds[0 1 2 3] returns[0]")
		r.setTopic("unrelated", 1)
		a.beat("2 refunds[0 1 2 3] returns[0]")
		b.beat("3 orders[0 1 2 3]")
		a.beat("2 refunds[0 1] returns[0]")
		r.consumer("c", "reserved").send(kerr.TopicAuthorizationFailed)
	})
}

func TestConsumerStaticMembers(t *testing.T) {
	inRig(t, func(r *rig) {
		old, restarted := r.consumer("old", "orders"), r.consumer("new", "orders")
		old.next.InstanceID, restarted.next.InstanceID = new("i"), new("i")
		old.beat("1 orders[0 1 2 3]")
		restarted.send(kerr.UnreleasedInstanceID)
		old.next.MemberEpoch = staticLeaveEpoch
		old.send(nil)
		restarted.beat("1 orders[0 1 2 3]")
		r.wantGroups("g consumer Stable")
		old.next.MemberEpoch = 1
		old.send(kerr.FencedInstanceID)
		r.leave("", new("i"), nil)
		r.wantGroups("g consumer Empty")
	})
}

func TestConsumerRefusals(t *testing.T) {
	type request = kmsg.ConsumerGroupHeartbeatRequest
	inRig(t, func(r *rig) {
		for want, edit := range map[error]func(*request){
			kerr.InvalidRequest:           func(b *request) { b.SubscribedTopicNames = nil },
			kerr.UnsupportedAssignor:      func(b *request) { b.ServerAssignor = new("sticky") },
			kerr.InvalidRegularExpression: func(b *request) { b.SubscribedTopicRegex = new("a)(b") },
			kerr.GroupIDNotFound:          func(b *request) { b.MemberEpoch = 1 },
		} {
			c := r.consumer("a", "orders")
			edit(&c.next)
			c.send(want)
		}
		r.wantGroups("")
		for _, id := range []string{"a", "b", "c"} {
			r.consumer(id, "orders").send(nil)
		}
		r.consumer("d", "orders").send(kerr.GroupMaxSizeReached)
	})
}

func TestAnEmptyGroupChangesProtocol(t *testing.T) {
	inRig(t, func(r *rig) {
		a, _ := r.stablePair("", "")
		r.commit(a.id, 1, "orders", 7, nil)
		c := r.consumer("c", "orders")
		c.send(kerr.GroupIDNotFound) // the pair's assignments are not in the consumer protocol
		coordtest.Elapse(session)
		c.beat("1 orders[0 1 2 3]")
		coordtest.Elapse(session)
		r.stablePair("", "")
		r.Failover(r.log.Compact)
		r.wantGroups("g classic Stable")
		r.wantOffsets(false, "orders=7")
	})
}

func TestAssignors(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var topics []*metadata.Topic
		for i, size := range rapid.SliceOfN(rapid.IntRange(1, 12), 1, 4).Draw(t, "sizes") {
			name := fmt.Sprint("t", i)
			topics = append(topics, &metadata.Topic{
				Name: name, ID: idOf(name), Partitions: make([]*metadata.Partition, size),
			})
		}
		alike, members := rapid.Bool().Draw(t, "alike"), make([]*candidate, rapid.IntRange(2, 7).Draw(t, "members"))
		for i := range members {
			members[i] = &candidate{id: strings.Repeat("m",
				i+1), topics: slices.DeleteFunc(slices.Clone(topics), func(*metadata.Topic) bool {
				return !alike && rapid.Bool().Draw(t, "skips")
			})}
		}
		assignor := rapid.SampledFrom([]string{uniformAssignor, rangeAssignor}).Draw(t, "assignor")
		run := func(members []*candidate, previous map[string]assignment) map[string]assignment {
			var fresh []*candidate
			for _, m := range members {
				fresh = append(fresh, &candidate{id: m.id, topics: m.topics, previous: previous[m.id]})
			}
			return assign(assignor, fresh)
		}
		before := run(members[1:], nil)
		after := run(members, before)

		for _, topic := range topics {
			for index := range int32(len(topic.Partitions)) {
				readers := slices.DeleteFunc(slices.Clone(members), func(m *candidate) bool {
					return !slices.Contains(m.topics, topic)
				})
				owners := slices.DeleteFunc(slices.Clone(members), func(m *candidate) bool {
					return !after[m.id].has(partition{topic.ID, index})
				})
				if len(owners) != min(len(readers), 1) || len(owners) == 1 && !slices.Contains(readers, owners[0]) {
					t.Fatalf("%s/%d has %d owners among %d readers", topic.Name, index, len(owners), len(readers))
				}
				for _, other := range readers {
					if assignor == uniformAssignor && len(after[owners[0].id]) > len(after[other.id])+1 {
						t.Fatalf("%s/%d should move from %s to %s", topic.Name, index, owners[0].id, other.id)
					}
				}
			}
		}
		for _, m := range members[1:] {
			if _, gained := after[m.id].split(before[m.id]); assignor == uniformAssignor && alike && len(gained) > 0 {
				t.Fatalf("%s gained %v although a member joined", m.id, gained)
			}
		}
	})
}

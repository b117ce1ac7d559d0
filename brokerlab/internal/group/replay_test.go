package group

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/coordinator"
	"github.com/kroute/kroute/brokerlab/internal/coordtest"
)

// durable prints a shard's committed state without the codec, so that a field
// which the codec loses shows. A group that is only a name is left out, as
// Kafka does not store one either.
func (s *Shard) durable(v view) (map[string]string, error) {
	state := map[string]string{}
	for id, g := range s.groups.All(v) {
		for tp, o := range g.offsets.All(v) {
			state[fmt.Sprint(id, " offset ", tp)] = fmt.Sprint(o)
		}
		for key, o := range g.pending.All(v) {
			state[fmt.Sprint(id, " pending ", key)] = fmt.Sprint(o)
		}
		if c := g.stored.Get(v); c != nil {
			state[id+" classic"] = fmt.Sprint(c.Generation, c.ProtocolType,
				text(c.Protocol), text(c.Leader), c.CurrentStateTimestamp)
			for _, m := range c.Members {
				state[id+" classic "+m.MemberID] = fmt.Sprintf("%s %s %d %x %x",
					text(m.InstanceID), m.ClientID, m.SessionTimeoutMillis, m.Subscription, m.Assignment)
			}
		}
		if c := g.consumer; c != nil &&
			(c.epoch.Get(v) != nil || c.members.Len(v)+c.targets.Len(v)+c.progress.Len(v) > 0) {
			state[id+" consumer"] = fmt.Sprint(c.epoch.Get(v), c.targetEpoch.Get(v),
				maps.Collect(c.members.All(v)), maps.Collect(c.targets.All(v)), maps.Collect(c.progress.All(v)))
		}
	}
	return state, nil
}

// durable returns nil while the shard loads.
func (r *rig) durable() map[string]string {
	state, _ := coordinator.ScheduleReadOperation(r.Runtime, 0, (*Shard).durable).Wait(r.t.Context())
	return state
}

// A crowd sends random requests. It takes in the answers that come at once, so
// that many of its requests are valid.
type crowd struct {
	*rig
	*rand.Rand
	consumers map[memberKey]*kmsg.ConsumerGroupHeartbeatRequest
	joins     map[memberKey]*coordtest.Call[*kmsg.JoinGroupResponse]
}

func pick[T any](c *crowd, choices ...T) T { return choices[c.IntN(len(choices))] }

func (c *crowd) send(req kmsg.Request) { coordtest.Send[kmsg.Response](c.t, &c.mux, req) }

func (c *crowd) act() {
	key, topic := memberKey{pick(c, "g", "h"), pick(c, "a", "b", "c")}, pick(c, "orders", "refunds")
	switch n := c.IntN(100); {
	case n < 25:
		c.beat(key, topic)
	case n < 45:
		c.joinOrSync(key)
	case n < 57:
		c.send(commitRequest(key.group, "", -1, topic, c.Int32N(2), c.Int64N(1000)))
	case n < 65:
		c.send(txnCommitRequest(key.group, c.Int64N(2), topic, c.Int32N(2), c.Int64N(1000)))
	case n < 71:
		c.endTransaction(c.Int64N(2), c.IntN(3) > 0)
	case n < 73:
		c.send(&kmsg.DeleteGroupsRequest{Groups: []string{key.group}})
	case n < 74:
		c.TopicsDeleted(map[string][16]byte{topic: idOf(topic)})
	case n < 75:
		c.setTopic(topic, 2+c.IntN(4))
	case n < 83:
		time.Sleep(pick(c, initialDelay, initialDelay, initialDelay, session, retention))
	case n < 87:
		c.log.FailNext(kerr.KafkaStorageError)
	case n < 94:
		pick(c, c.log.Pause, c.log.Step, c.log.Resume, c.log.Resume)()
	case n < 97:
		c.log.Compact()
	default:
		c.Failover(pick(c, c.log.Truncate, func() {}))
	}
	synctest.Wait()
}

func (c *crowd) beat(key memberKey, topic string) {
	next := c.consumers[key]
	if next == nil {
		next = new(joinBeat(key.group, fmt.Sprint(key.member, c.IntN(2)), topic))
		next.InstanceID, next.RackID = pick(c, nil, &key.member), pick(c, nil, new("rack"))
		next.SubscribedTopicRegex, next.ServerAssignor = pick(c, nil, new("re.*")), pick(c, nil, new(rangeAssignor))
	} else if c.IntN(5) == 0 {
		next.MemberEpoch = pick[int32](c, leaveEpoch, staticLeaveEpoch)
	}
	delete(c.consumers, key)
	call := coordtest.Send[*kmsg.ConsumerGroupHeartbeatResponse](c.t, &c.mux, new(*next))
	if !call.Parked() && call.Response().MemberEpoch > 0 {
		absorb(next, call.Response())
		c.consumers[key] = next
	}
}

func (c *crowd) joinOrSync(key memberKey) {
	if call := c.joins[key]; call != nil && !call.Parked() && call.Response().ErrorCode == 0 {
		joined := call.Response()
		given := kmsg.ConsumerMemberAssignment{
			Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: "orders", Partitions: []int32{c.Int32N(2)}}},
		}
		c.send(&kmsg.SyncGroupRequest{
			Group: key.group, MemberID: joined.MemberID, Generation: joined.Generation,
			GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{
				MemberID: joined.MemberID, MemberAssignment: given.AppendTo(nil),
			}},
		})
		delete(c.joins, key)
		return
	}
	c.joins[key] = coordtest.Send[*kmsg.JoinGroupResponse](c.t,
		&c.mux, joinRequest(key.group, "", &key.member, "range"))
}

func TestReplayingTheLogGivesTheCommittedState(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(30) {
		inRig(t, func(r *rig) {
			c := &crowd{
				r, rand.New(rand.NewPCG(seed, 0)), map[memberKey]*kmsg.ConsumerGroupHeartbeatRequest{},
				map[memberKey]*coordtest.Call[*kmsg.JoinGroupResponse]{},
			}
			for step := range 200 {
				c.act()
				live := r.durable()
				if live == nil || step%4 != 0 {
					continue
				}
				replayed := newRig(r.t, r.log.CommittedCopy())
				if diff := cmp.Diff(live, replayed.durable()); diff != "" {
					r.t.Fatalf("seed %d, step %d (-live +replayed):\n%s", seed, step, diff)
				}
				replayed.Runtime.Close()
				for key := range live {
					words := strings.Fields(key)
					seen[fmt.Sprint(words[1], " ", min(len(words), 3))]++
				}
			}
		})
	}
	for _, kind := range []string{"offset 3", "pending 3", "classic 2", "classic 3", "consumer 2"} {
		if seen[kind] < 20 {
			t.Errorf("the runs met too little of %q: %v", kind, seen)
		}
	}
}

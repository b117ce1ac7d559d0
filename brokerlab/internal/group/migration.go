package group

import (
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/coordinator"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// A classic group becomes a consumer group when the first KIP-848 member joins, and a classic
// group again when the last one has gone. Generations and epochs are one sequence.
//
// Either change is one write, which may be rolled back. So an upgrade leaves the live classic
// group where it is, and whatever makes the id classic again brings a new one.

// upgrade returns a classic group as a consumer group, and the write that makes it so. The
// result is on a timeline of its own, since the shard's changes only when the write is replayed.
func (c *classicGroup) upgrade(b beat) (*consumerGroup, write, error) {
	refuse := func(reason string) (*consumerGroup, write, error) {
		return nil, write{}, metadata.Refuse(kerr.GroupIDNotFound,
			"Classic group %s cannot become a consumer group: %s.", c.id, reason)
	}
	switch cfg := c.shard.cfg; {
	case !cfg.Upgrades:
		return refuse("group.consumer.migration.policy forbids it")
	case c.protocolType != consumerProtocol:
		return refuse("its members are not consumers")
	case len(c.members) > cfg.MaxConsumerMembers:
		return refuse("it has too many members")
	}
	var records []Record
	next := newConsumerGroup(c.shard, c.id, new(coordinator.Timeline))
	for _, m := range c.members {
		member, held, ok := c.asConsumer(m, &b.image.Topics)
		if !ok {
			return refuse("a member's subscription or assignment is malformed, or holds an assignor's own data")
		}
		p := progress{epoch: c.generation, previousEpoch: c.generation, assigned: held}.datedAfter(progress{})
		next.members.Set(m.id, member)
		next.targets.Set(m.id, held)
		next.progress.Set(m.id, p)
		key := memberKey{c.id, m.id}
		records = append(records, subscriptionRecord{key, &member}, targetRecord{key, &held}, progressRecord{key, &p})
	}
	_, hash := resolve(maps.Collect(next.members.All(latest)), &b.image.Topics, b.visible)
	epoch := &groupEpoch{c.generation, hash}
	next.epoch.Set(epoch)
	next.targetEpoch.Set(c.generation)
	records = append(records, groupEpochRecord{c.id, epoch}, targetEpochRecord{c.id, c.generation})
	return next, write{Records: records, OnOutcome: c.resumeIfRestored}, nil
}

// asConsumer reads what a member and its leader have said in the embedded consumer protocol.
func (c *classicGroup) asConsumer(m *classicMember, topics *metadata.Topics) (subscription, assignment, bool) {
	var wants kmsg.ConsumerMemberMetadata
	if wants.ReadFrom(m.protocols[max(m.rank(c.protocol), 0)].Metadata) != nil {
		return subscription{}, nil, false
	}
	var given kmsg.ConsumerMemberAssignment
	if len(m.assignment) > 0 && (given.ReadFrom(m.assignment) != nil || len(given.UserData) > 0) {
		return subscription{}, nil, false
	}
	var held assignment
	for _, t := range given.Topics {
		held = held.withNamed(topics, t.Topic, t.Partitions)
	}
	return subscription{
		instanceID: text(m.instance), rack: text(wants.Rack), clientID: m.clientID, clientHost: m.clientHost,
		topics:                 slices.Compact(slices.Sorted(slices.Values(wants.Topics))),
		rebalanceTimeoutMillis: int32(m.rebalance.Milliseconds()),
		classic:                classicTerms{int32(m.session.Milliseconds()), m.protocols},
	}, held.sorted(), true
}

// handOver sends the parked members to join the consumer group, and starts their sessions there.
func (c *classicGroup) handOver(to *consumerGroup) {
	for _, m := range c.members {
		m.refuse(kerr.RebalanceInProgress)
		key := memberKey{c.id, m.id}
		member, _ := to.members.Get(latest, m.id)
		c.shard.watchMember(key, member)
		c.shard.stopAwaiting(key)
	}
}

// resumeIfRestored restarts the group's timers if its upgrade was rolled back. They did nothing meanwhile.
func (c *classicGroup) resumeIfRestored(err error) {
	if current, _ := groupAs[*classicGroup](c.shard, latest, c.id); err == nil || current != c {
		return
	}
	for _, m := range c.members {
		c.keepAlive(m)
	}
	clear(c.invited)
	if c.state == preparing || c.state == completing {
		c.state, c.gathering = completing, false
		c.membersChanged() // nobody has rejoined, so it has nothing to store
	}
}

// mayDowngrade reports whether the group should become a classic group of these members.
func (c *consumerGroup) mayDowngrade(members map[string]subscription) bool {
	for _, m := range members {
		if !m.isClassic() {
			return false
		}
	}
	return c.shard.cfg.Downgrades && len(members) > 0 && len(members) <= c.shard.cfg.MaxClassicMembers
}

// downgrade makes the id a stable classic group of these members, with the partitions that held
// gives each. It returns the group, which is live at once, and the write that stores it.
func (c *consumerGroup) downgrade(
	members map[string]subscription, held func(member string) assignment,
) (*classicGroup, write) {
	s := c.shard
	next := &classicGroup{shard: s, id: c.id, generation: c.epoch.Get(latest).epoch, protocolType: consumerProtocol}
	next.enter(stable)
	for _, id := range slices.Sorted(maps.Keys(members)) {
		m := members[id]
		next.add(&classicMember{
			id: id, instance: nullable(m.instanceID), clientID: m.clientID, clientHost: m.clientHost,
			session: millis(m.classic.sessionTimeoutMillis), rebalance: millis(m.rebalanceTimeoutMillis),
			protocols: m.classic.protocols, assignment: held(id).embedded(m.classic, &s.cfg.Image().Topics),
		})
	}
	next.protocol = next.electProtocol()
	for _, m := range next.members {
		next.keepAlive(m)
	}
	s.group(latest, c.id).classic = next

	records := []Record{next.record(currentAssignment)} // first, so that the id is never unused
	for id := range c.members.All(latest) {
		records = append(records, memberTombstones(memberKey{c.id, id})...)
		s.stopAwaiting(memberKey{c.id, id})
	}
	return next, write{Records: append(records, c.tombstones()...), OnOutcome: func(err error) {
		if current, _ := groupAs[*consumerGroup](s, latest, c.id); err != nil && current == c {
			for _, m := range next.members {
				m.refuse(err)
			}
			c.resume()
		}
	}}
}

// heldBy returns the partitions that a member owns or has yet to give up.
func (c *consumerGroup) heldBy(id string) assignment {
	p, _ := c.progress.Get(latest, id)
	return p.held()
}

// withNamed appends partitions of a topic that is known by name, unless there is no such topic.
func (a assignment) withNamed(topics *metadata.Topics, name string, indexes []int32) assignment {
	if t := topics.ByName(name); t != nil {
		for _, index := range indexes {
			a = append(a, partition{t.ID, index})
		}
	}
	return a
}

// embedded writes an assignment in the consumer protocol, at the version of the member's subscription.
func (a assignment) embedded(terms classicTerms, topics *metadata.Topics) []byte {
	const newest = 3
	var wants kmsg.ConsumerMemberMetadata
	_ = wants.ReadFrom(terms.protocols[0].Metadata) // version 0 will do for one that cannot be read
	given := kmsg.ConsumerMemberAssignment{Version: min(wants.Version, newest)}
	for _, t := range a.named(topics).TopicPartitions {
		given.Topics = append(given.Topics,
			kmsg.ConsumerMemberAssignmentTopic{Topic: t.Topic, Partitions: t.Partitions})
	}
	slices.SortFunc(given.Topics, func(a, b kmsg.ConsumerMemberAssignmentTopic) int {
		return strings.Compare(a.Topic, b.Topic)
	})
	return given.AppendTo(nil)
}

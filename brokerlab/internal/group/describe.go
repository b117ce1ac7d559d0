package group

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

func (s *Shard) list(v view) []kmsg.ListGroupsResponseGroup {
	listed := make([]kmsg.ListGroupsResponseGroup, 0, s.groups.Len(v))
	for _, g := range s.groups.All(v) {
		listed = append(listed, s.kindOf(v, g).listing(v))
	}
	return listed
}

// describeClassic fills in d, which names the group. While the group
// rebalances, its members show the assignments of the last generation.
func (s *Shard) describeClassic(v view, d *kmsg.DescribeGroupsResponseGroup) error {
	c, ok := groupAs[*classicGroup](s, v, d.Group)
	if !ok {
		return s.notFound(v, d.Group, classicKind)
	}
	d.State, d.ProtocolType = string(c.state), c.protocolType
	for _, m := range c.members {
		member := kmsg.DescribeGroupsResponseGroupMember{
			MemberID: m.id, InstanceID: m.instance, ClientID: m.clientID,
			ClientHost: m.clientHost, MemberAssignment: m.assignment,
		}
		if c.state == stable {
			d.Protocol, member.ProtocolMetadata = c.protocol, m.metadata(c.protocol)
		}
		d.Members = append(d.Members, member)
	}
	return nil
}

// describeConsumer fills in d, which names the group.
func (s *Shard) describeConsumer(v view, topics *metadata.Topics, d *kmsg.ConsumerGroupDescribeResponseGroup) error {
	c, ok := groupAs[*consumerGroup](s, v, d.Group)
	if !ok {
		return s.notFound(v, d.Group, consumerKind)
	}
	members := maps.Collect(c.members.All(v))
	d.State, d.AssignorName = string(c.state(v)), electAssignor(s.cfg.Assignors, members)
	d.Epoch, d.AssignmentEpoch = c.epoch.Get(v).epoch, c.targetEpoch.Get(v)
	for _, id := range slices.Sorted(maps.Keys(members)) {
		m := members[id]
		p, _ := c.progress.Get(v, id)
		target, _ := c.targets.Get(v, id)
		d.Members = append(d.Members, kmsg.ConsumerGroupDescribeResponseGroupMember{
			MemberID: id, InstanceID: nullable(m.instanceID), RackID: nullable(m.rack), MemberEpoch: p.epoch,
			ClientID: m.clientID, ClientHost: m.clientHost, SubscribedTopics: m.topics, SubscribedTopicRegex: &m.regex,
			Assignment: p.assigned.named(topics), TargetAssignment: target.named(topics),
			MemberType: m.memberType(),
		})
	}
	return nil
}

func (a subscription) memberType() int8 {
	const classic, consumer = 0, 1
	if a.isClassic() {
		return classic
	}
	return consumer
}

// named leaves out the topics that no longer exist.
func (a assignment) named(topics *metadata.Topics) (named kmsg.Assignment) {
	for _, t := range a.byTopic() {
		if info := topics.ByID(t.TopicID); info != nil {
			named.TopicPartitions = append(named.TopicPartitions, kmsg.AssignmentTopicPartition{
				TopicID: t.TopicID, Topic: info.Name, Partitions: t.Partitions,
			})
		}
	}
	return named
}

// deleteGroup returns the records that delete an empty group and its offsets.
func (s *Shard) deleteGroup(id string) ([]Record, error) {
	g := s.group(latest, id)
	if g == nil {
		return nil, kerr.GroupIDNotFound
	}
	k := s.kindOf(latest, g)
	if !k.isEmpty() {
		return nil, kerr.NonEmptyGroup
	}
	return append(g.offsetTombstones(func(topicPartition, offset) bool { return true }), k.tombstones()...), nil
}

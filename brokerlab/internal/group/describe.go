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
	for id, g := range s.groups.All(v) {
		entry := kmsg.ListGroupsResponseGroup{Group: id, GroupType: "classic"}
		if g.isConsumer(v) {
			entry.GroupType = "consumer"
			entry.ProtocolType = consumerProtocol
			entry.GroupState = string(g.consumer.state(v))
		} else {
			c := s.classicOf(g)
			entry.ProtocolType, entry.GroupState = c.protocolType, string(c.state)
		}
		listed = append(listed, entry)
	}
	return listed
}

func notFound(id string) error {
	return metadata.Refuse(kerr.GroupIDNotFound, "Group %s not found.", id)
}

// describeClassic fills in d, which names the group. While the group
// rebalances, its members show the assignments of the last generation.
func (s *Shard) describeClassic(v view, d *kmsg.DescribeGroupsResponseGroup) error {
	g := s.group(v, d.Group)
	if g == nil {
		return notFound(d.Group)
	}
	if g.isConsumer(v) {
		return metadata.Refuse(kerr.GroupIDNotFound, "Group %s is not a classic group.", d.Group)
	}
	c := s.classicOf(g)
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
	g := s.group(v, d.Group)
	if g == nil {
		return notFound(d.Group)
	}
	if !g.isConsumer(v) {
		return metadata.Refuse(kerr.GroupIDNotFound, "Group %s is not a consumer group.", d.Group)
	}
	c := g.consumer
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
			MemberType: 1, // speaks the consumer protocol
		})
	}
	return nil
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
	if !s.isEmpty(g) {
		return nil, kerr.NonEmptyGroup
	}
	return append(g.offsetTombstones(func(topicPartition, offset) bool { return true }), g.tombstones()...), nil
}

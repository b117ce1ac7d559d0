package admin

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// consumerProtocol is the protocol type of groups whose member payloads have
// the consumer's layout. Kafka Connect and others use layouts of their own.
const consumerProtocol = "consumer"

// subscribedTopics reads a classic consumer's subscription. Every version of
// the payload begins with the topics, so nothing after them is read: clients
// differ in what they put there.
func subscribedTopics(payload []byte) []string {
	b := kbin.Reader{Src: payload}
	b.Int16()
	var topics []string
	for n := b.ArrayLen(); n > 0 && b.Ok(); n-- {
		topics = append(topics, b.String())
	}
	if !b.Ok() {
		return nil
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

// assignedPartitions reads a classic consumer's assignment, in the same way.
func assignedPartitions(payload []byte) []TopicPartitions {
	b := kbin.Reader{Src: payload}
	b.Int16()
	var assigned []TopicPartitions
	for n := b.ArrayLen(); n > 0 && b.Ok(); n-- {
		t := TopicPartitions{Topic: b.String()}
		for n := b.ArrayLen(); n > 0 && b.Ok(); n-- {
			t.Partitions = append(t.Partitions, b.Int32())
		}
		assigned = append(assigned, t)
	}
	if !b.Ok() {
		return nil
	}
	return tidyAssignment(assigned)
}

// tidyAssignment sorts an assignment in place and drops what is repeated,
// empty or impossible. A classic group's leader may write anything there.
func tidyAssignment(assigned []TopicPartitions) []TopicPartitions {
	slices.SortFunc(assigned, func(a, b TopicPartitions) int { return cmp.Compare(a.Topic, b.Topic) })
	var merged []TopicPartitions
	for _, t := range assigned {
		partitions := slices.DeleteFunc(t.Partitions, func(p int32) bool { return p < 0 })
		switch last := len(merged) - 1; {
		case t.Topic == "" || len(partitions) == 0:
		case last >= 0 && merged[last].Topic == t.Topic:
			merged[last].Partitions = append(merged[last].Partitions, partitions...)
		default:
			merged = append(merged, TopicPartitions{t.Topic, slices.Clip(partitions)})
		}
	}
	for i := range merged {
		slices.Sort(merged[i].Partitions)
		merged[i].Partitions = slices.Compact(merged[i].Partitions)
	}
	return merged
}

// describedAs is one group of a describe reply, in a form common to all types.
type describedAs struct {
	DescribedGroup
	code    int16
	message *string
}

// describedGroups converts the reply of any of the four describe APIs.
func describedGroups(resp kmsg.Response) []describedAs {
	switch resp := resp.(type) {
	case *kmsg.DescribeGroupsResponse:
		return convertEach(resp.Groups, classicGroup)
	case *kmsg.ConsumerGroupDescribeResponse:
		return convertEach(resp.Groups, consumerGroup)
	case *kmsg.ShareGroupDescribeResponse:
		return convertEach(resp.Groups, shareGroup)
	case *kmsg.StreamsGroupDescribeResponse:
		return convertEach(resp.Groups, streamsGroup)
	}
	return nil
}

func classicGroup(g *kmsg.DescribeGroupsResponseGroup) describedAs {
	members := convertEach(g.Members, func(m *kmsg.DescribeGroupsResponseGroupMember) GroupMember {
		member := GroupMember{ID: m.MemberID, InstanceID: orZero(m.InstanceID), ClientID: m.ClientID, Host: m.ClientHost}
		if g.ProtocolType == consumerProtocol {
			member.Subscribed = subscribedTopics(m.ProtocolMetadata)
			member.Assigned = assignedPartitions(m.MemberAssignment)
		}
		return member
	})
	return describedAs{code: g.ErrorCode, message: g.ErrorMessage, DescribedGroup: DescribedGroup{
		Group: g.Group, Type: ClassicGroup, ProtocolType: g.ProtocolType, Protocol: g.Protocol, State: g.State, Members: members,
	}}
}

func consumerGroup(g *kmsg.ConsumerGroupDescribeResponseGroup) describedAs {
	members := convertEach(g.Members, func(m *kmsg.ConsumerGroupDescribeResponseGroupMember) GroupMember {
		slices.Sort(m.SubscribedTopics)
		return GroupMember{
			ID: m.MemberID, InstanceID: orZero(m.InstanceID), ClientID: m.ClientID, Host: m.ClientHost,
			Subscribed: m.SubscribedTopics,
			Assigned: tidyAssignment(convertEach(m.Assignment.TopicPartitions, func(t *kmsg.AssignmentTopicPartition) TopicPartitions {
				return TopicPartitions{t.Topic, t.Partitions}
			})),
		}
	})
	return describedAs{code: g.ErrorCode, message: g.ErrorMessage, DescribedGroup: DescribedGroup{
		Group: g.Group, Type: ConsumerGroup, ProtocolType: consumerProtocol, Protocol: g.AssignorName, State: g.State, Members: members,
	}}
}

func shareGroup(g *kmsg.ShareGroupDescribeResponseGroup) describedAs {
	type assignedTopic = kmsg.ShareGroupDescribeResponseGroupMemberAssignmentTopicPartition
	members := convertEach(g.Members, func(m *kmsg.ShareGroupDescribeResponseGroupMember) GroupMember {
		slices.Sort(m.SubscribedTopicNames)
		return GroupMember{
			ID: m.MemberID, ClientID: m.ClientID, Host: m.ClientHost,
			Subscribed: m.SubscribedTopicNames,
			Assigned: tidyAssignment(convertEach(m.Assignment.TopicPartitions, func(t *assignedTopic) TopicPartitions {
				return TopicPartitions{t.Topic, t.Partitions}
			})),
		}
	})
	return describedAs{code: g.ErrorCode, message: g.ErrorMessage, DescribedGroup: DescribedGroup{
		Group: g.GroupID, Type: ShareGroup, ProtocolType: string(ShareGroup), Protocol: g.Assignor, State: g.GroupState, Members: members,
	}}
}

// streamsGroup gives each member the input partitions of its active tasks: a
// task is one partition number across the topics that a subtopology reads.
func streamsGroup(g *kmsg.StreamsGroupDescribeResponseGroup) describedAs {
	inputs := map[string][]string{}
	var subscribed []string
	if g.Topology != nil {
		for _, sub := range g.Topology.Subtopologies {
			topics := slices.Clone(sub.SourceTopics)
			for _, t := range sub.RepartitionSourceTopics {
				topics = append(topics, t.Topic)
			}
			inputs[sub.SubtopologyID] = topics
			subscribed = append(subscribed, topics...)
		}
	}
	slices.Sort(subscribed)
	subscribed = slices.Compact(subscribed)

	members := convertEach(g.Members, func(m *kmsg.StreamsGroupDescribeResponseGroupMember) GroupMember {
		var assigned []TopicPartitions
		for _, tasks := range m.Assignment.ActiveTasks {
			for _, topic := range inputs[tasks.SubtopologyID] {
				assigned = append(assigned, TopicPartitions{topic, slices.Clone(tasks.Partitions)})
			}
		}
		return GroupMember{
			ID: m.MemberID, InstanceID: orZero(m.InstanceID), ClientID: m.ClientID, Host: m.ClientHost,
			Subscribed: subscribed, Assigned: tidyAssignment(assigned),
		}
	})
	return describedAs{code: g.ErrorCode, message: g.ErrorMessage, DescribedGroup: DescribedGroup{
		Group: g.Group, Type: StreamsGroup, ProtocolType: string(StreamsGroup), Protocol: orZero(g.AssignorName), State: g.State, Members: members,
	}}
}

package admin

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// describedGroups converts the reply of any of the four describe APIs.
func describedGroups(resp kmsg.Response) []DescribedGroup {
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

func classicGroup(g *kmsg.DescribeGroupsResponseGroup) DescribedGroup {
	members := convertEach(g.Members, func(m *kmsg.DescribeGroupsResponseGroupMember) GroupMember {
		member := GroupMember{
			ID: m.MemberID, InstanceID: orZero(m.InstanceID), ClientID: m.ClientID, Host: m.ClientHost, Epoch: -1,
		}
		if g.ProtocolType == consumerProtocol {
			member.Subscribed = subscribedTopics(m.ProtocolMetadata)
			member.Assigned = assignedPartitions(m.MemberAssignment)
		}
		return member
	})
	return DescribedGroup{
		Group: g.Group, Type: ClassicGroup, ProtocolType: g.ProtocolType, Protocol: g.Protocol,
		State: g.State, Epoch: -1, AssignmentEpoch: -1, Members: members,
		AuthorizedOperations: kadm.DecodeACLOperations(g.AuthorizedOperations),
		Err:                  brokerError(g.ErrorCode, g.ErrorMessage),
	}
}

func consumerGroup(g *kmsg.ConsumerGroupDescribeResponseGroup) DescribedGroup {
	partitionsOf := func(a kmsg.Assignment) []TopicPartitions {
		return tidyAssignment(convertEach(a.TopicPartitions, func(t *kmsg.AssignmentTopicPartition) TopicPartitions {
			return TopicPartitions{t.Topic, t.Partitions}
		}))
	}
	members := convertEach(g.Members, func(m *kmsg.ConsumerGroupDescribeResponseGroupMember) GroupMember {
		slices.Sort(m.SubscribedTopics)
		return GroupMember{
			ID: m.MemberID, InstanceID: orZero(m.InstanceID), ClientID: m.ClientID, Host: m.ClientHost,
			Epoch: m.MemberEpoch, Subscribed: m.SubscribedTopics,
			Assigned: partitionsOf(m.Assignment), Target: partitionsOf(m.TargetAssignment),
		}
	})
	return DescribedGroup{
		Group: g.Group, Type: ConsumerGroup, ProtocolType: consumerProtocol, Protocol: g.AssignorName,
		State: g.State, Epoch: g.Epoch, AssignmentEpoch: g.AssignmentEpoch, Members: members,
		AuthorizedOperations: kadm.DecodeACLOperations(g.AuthorizedOperations),
		Err:                  brokerError(g.ErrorCode, g.ErrorMessage),
	}
}

func shareGroup(g *kmsg.ShareGroupDescribeResponseGroup) DescribedGroup {
	type assignedTopic = kmsg.ShareGroupDescribeResponseGroupMemberAssignmentTopicPartition
	members := convertEach(g.Members, func(m *kmsg.ShareGroupDescribeResponseGroupMember) GroupMember {
		slices.Sort(m.SubscribedTopicNames)
		assigned := convertEach(m.Assignment.TopicPartitions, func(t *assignedTopic) TopicPartitions {
			return TopicPartitions{t.Topic, t.Partitions}
		})
		return GroupMember{
			ID: m.MemberID, ClientID: m.ClientID, Host: m.ClientHost,
			Epoch: m.MemberEpoch, Subscribed: m.SubscribedTopicNames, Assigned: tidyAssignment(assigned),
		}
	})
	return DescribedGroup{
		Group: g.GroupID, Type: ShareGroup, ProtocolType: string(ShareGroup), Protocol: g.Assignor,
		State: g.GroupState, Epoch: g.GroupEpoch, AssignmentEpoch: g.AssignmentEpoch, Members: members,
		AuthorizedOperations: kadm.DecodeACLOperations(g.AuthorizedOperations),
		Err:                  brokerError(g.ErrorCode, g.ErrorMessage),
	}
}

// streamsGroup gives each member the input partitions of its active tasks: a
// task is one partition number across the topics that a subtopology reads.
func streamsGroup(g *kmsg.StreamsGroupDescribeResponseGroup) DescribedGroup {
	inputs := map[string][]string{}
	var subscribed []string
	for _, sub := range orZero(g.Topology).Subtopologies {
		topics := slices.Clone(sub.SourceTopics)
		for _, t := range sub.RepartitionSourceTopics {
			topics = append(topics, t.Topic)
		}
		inputs[sub.SubtopologyID] = topics
		subscribed = append(subscribed, topics...)
	}
	subscribed = sortedSet(subscribed)

	partitionsOf := func(a kmsg.StreamsAssignment) []TopicPartitions {
		var assigned []TopicPartitions
		for _, tasks := range a.ActiveTasks {
			for _, topic := range inputs[tasks.SubtopologyID] {
				assigned = append(assigned, TopicPartitions{topic, slices.Clone(tasks.Partitions)})
			}
		}
		return tidyAssignment(assigned)
	}
	members := convertEach(g.Members, func(m *kmsg.StreamsGroupDescribeResponseGroupMember) GroupMember {
		return GroupMember{
			ID: m.MemberID, InstanceID: orZero(m.InstanceID), ClientID: m.ClientID, Host: m.ClientHost,
			Epoch: m.MemberEpoch, Subscribed: subscribed,
			Assigned: partitionsOf(m.Assignment), Target: partitionsOf(m.TargetAssignment),
		}
	})
	return DescribedGroup{
		Group: g.Group, Type: StreamsGroup, ProtocolType: string(StreamsGroup), Protocol: orZero(g.AssignorName),
		State: g.State, Epoch: g.Epoch, AssignmentEpoch: g.AssignmentEpoch, Members: members,
		AuthorizedOperations: kadm.DecodeACLOperations(g.AuthorizedOperations),
		Err:                  brokerError(g.ErrorCode, g.ErrorMessage),
	}
}

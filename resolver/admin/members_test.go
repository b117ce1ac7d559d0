package admin

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func assignmentPayload(version int16, topics ...kmsg.ConsumerMemberAssignmentTopic) []byte {
	return (&kmsg.ConsumerMemberAssignment{Version: version, Topics: topics}).AppendTo(nil)
}

func TestMemberPayloads(t *testing.T) {
	type topic = kmsg.ConsumerMemberAssignmentTopic
	orders := topic{Topic: "orders", Partitions: []int32{2, 0}}
	want := []TopicPartitions{{"orders", []int32{0, 2}}}
	whole := assignmentPayload(0, orders)
	for name, tc := range map[string]struct {
		protocol string
		payload  []byte
		want     []TopicPartitions
	}{
		"plain":             {"consumer", whole, want},
		"newer":             {"consumer", append(assignmentPayload(99, orders), "new fields"...), want},
		"without user data": {"consumer", whole[:len(whole)-4], want},
		"untidy": {
			"consumer",
			assignmentPayload(1, orders, topic{Topic: "idle"}, topic{Topic: "orders", Partitions: []int32{-1, 2}}),
			want,
		},
		"empty":          {"consumer", nil, nil},
		"cut short":      {"consumer", whole[:len(whole)-6], nil},
		"huge count":     {"consumer", []byte{0, 0, 0x7f, 0xff, 0xff, 0xff}, nil},
		"not a consumer": {"connect", whole, nil},
	} {
		t.Run(name, func(t *testing.T) {
			g := classicGroup(&kmsg.DescribeGroupsResponseGroup{
				ProtocolType: tc.protocol,
				Members:      []kmsg.DescribeGroupsResponseGroupMember{{MemberID: "m", MemberAssignment: tc.payload}},
			})
			if diff := cmp.Diff([]GroupMember{{ID: "m", Epoch: -1, Assigned: tc.want}}, g.Members); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestStreamsTasksBecomeInputPartitions(t *testing.T) {
	g := streamsGroup(&kmsg.StreamsGroupDescribeResponseGroup{
		Topology: &kmsg.StreamsGroupDescribeResponseGroupTopology{
			Subtopologies: []kmsg.StreamsGroupDescribeResponseGroupTopologySubtopology{
				{SubtopologyID: "0", SourceTopics: []string{"left", "right"}},
				{SubtopologyID: "1", RepartitionSourceTopics: []kmsg.TopicInfo{{Topic: "app-repartition"}}},
			},
		},
		Members: []kmsg.StreamsGroupDescribeResponseGroupMember{{Assignment: kmsg.StreamsAssignment{
			ActiveTasks: []kmsg.TaskIDs{
				{SubtopologyID: "0", Partitions: []int32{1}}, {SubtopologyID: "1", Partitions: []int32{0}},
			},
			StandbyTasks: []kmsg.TaskIDs{{SubtopologyID: "0", Partitions: []int32{0}}},
		}}},
	})
	want := []TopicPartitions{{"app-repartition", []int32{0}}, {"left", []int32{1}}, {"right", []int32{1}}}
	if diff := cmp.Diff(want, g.Members[0].Assigned); diff != "" {
		t.Error(diff)
	}
}

func FuzzMemberPayload(f *testing.F) {
	f.Add(assignmentPayload(1, kmsg.ConsumerMemberAssignmentTopic{Topic: "orders", Partitions: []int32{1, 0}}))
	f.Add((&kmsg.ConsumerMemberMetadata{Version: 3, Topics: []string{"b", "a"}}).AppendTo(nil))
	f.Fuzz(func(t *testing.T, payload []byte) {
		// Whatever kmsg can read in full, the prefix readers must read alike.
		topics, assigned := subscribedTopics(payload), assignedPartitions(payload)
		var subscription kmsg.ConsumerMemberMetadata
		if subscription.ReadFrom(payload) == nil {
			if want := slices.Compact(slices.Sorted(slices.Values(subscription.Topics))); !slices.Equal(topics, want) {
				t.Errorf("subscribed to %q, want %q", topics, want)
			}
		}
		var assignment kmsg.ConsumerMemberAssignment
		if assignment.ReadFrom(payload) == nil {
			want := tidyAssignment(convertEach(assignment.Topics,
				func(t *kmsg.ConsumerMemberAssignmentTopic) TopicPartitions {
					return TopicPartitions{t.Topic, t.Partitions}
				}))
			if diff := cmp.Diff(want, assigned); diff != "" {
				t.Error(diff)
			}
		}
	})
}

package conformance

import (
	"bytes"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/coordinator"
)

// A parityVeteran is a classic member that reads one topic, and says which partitions it owns.
type parityVeteran struct {
	group, topic string
	broker       int32
	instance     *string
	joined       kmsg.JoinGroupResponse
	owned        []int32
}

func (v *parityVeteran) join() *kmsg.JoinGroupRequest {
	wants := kmsg.ConsumerMemberMetadata{
		Version: 1, Topics: []string{v.topic},
		OwnedPartitions: []kmsg.ConsumerMemberMetadataOwnedPartition{{Topic: v.topic, Partitions: v.owned}},
	}
	req := classicJoin(v.group, v.joined.MemberID, v.instance)
	req.Protocols[0].Metadata = wants.AppendTo(nil)
	return req
}

func (v *parityVeteran) heartbeat() *kmsg.HeartbeatRequest {
	return &kmsg.HeartbeatRequest{Group: v.group, MemberID: v.joined.MemberID, Generation: v.joined.Generation}
}

// rebalance joins and syncs, and notes what the member is given. A leader takes both partitions, with userData.
func (s *side) rebalance(label string, v *parityVeteran, userData []byte) {
	s.t.Helper()
	if v.joined.MemberID == "" && v.instance == nil {
		v.joined = *s.compare(label+", first join", v.broker, v.join()).(*kmsg.JoinGroupResponse)
	}
	before := v.joined.Generation
	v.joined = *s.must(v.broker, v.join()).(*kmsg.JoinGroupResponse)
	all := kmsg.ConsumerMemberAssignment{
		Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: v.topic, Partitions: []int32{0, 1}}}, UserData: userData,
	}
	sync := classicSync(v.group, &v.joined, v.joined.MemberID)
	sync.GroupAssignment[0].MemberAssignment = all.AppendTo(nil)
	var given kmsg.ConsumerMemberAssignment
	if err := given.ReadFrom(s.must(v.broker, sync).(*kmsg.SyncGroupResponse).MemberAssignment); err != nil {
		s.t.Fatalf("%s: %s: %v", s.kind, label, err)
	}
	v.owned = nil
	for _, t := range given.Topics {
		v.owned = t.Partitions
	}
	s.note("%s: %s, leads %t, later generation %t, %d partitions at version %d", label, outline(&v.joined, "Protocol"),
		v.joined.LeaderID == v.joined.MemberID, v.joined.Generation > before, len(v.owned), given.Version)
}

// share has a KIP-848 member join a classic member that owns two partitions, and take one.
func (s *side) share(v *parityVeteran, modern *kmsg.ConsumerGroupHeartbeatRequest) {
	s.t.Helper()
	s.beatUntil(v.broker, modern, 0)
	s.compare("heartbeat after the upgrade", v.broker, v.heartbeat())
	s.compare("sync after the upgrade", v.broker, classicSync(v.group, &v.joined))
	s.rebalance("revoke", v, nil)
	s.compare("heartbeat while revoking", v.broker, v.heartbeat())
	s.beatUntil(v.broker, modern, 0)
	s.rebalance("revoked", v, nil)
	s.beatUntil(v.broker, modern, 1)
	s.compare("heartbeat when settled", v.broker, v.heartbeat())
}

// noteStoredMember notes a member's last subscription record, and the end of its last assignment record.
// What comes before that end holds the topic's id and the partition, which differ between clusters.
func (s *side) noteStoredMember(v *parityVeteran) {
	const subscriptionType, assignmentType, epochsAndEnd = 5, 8, 10
	log := s.must(1, metadataRequest("__consumer_offsets")).(*kmsg.MetadataResponse).Topics[0]
	last := map[byte][]byte{}
	partition := coordinator.PartitionFor(v.group, int32(len(log.Partitions)))
	for _, record := range s.records(v.broker, *log.Topic, log.TopicID, partition) {
		if bytes.HasSuffix(record.Key, []byte(v.joined.MemberID)) {
			last[record.Key[1]] = record.Value
		}
	}
	assigned := last[assignmentType]
	s.note("stored: %q, and %d bytes that end in %x", last[subscriptionType],
		len(assigned), assigned[len(assigned)-epochsAndEnd:])
}

func playMigration(s *side) {
	topic, _ := s.topic("t", nil, []int32{1}, []int32{2})
	group, broker := s.group("g")
	v, modern := &parityVeteran{group: group, topic: topic, broker: broker}, consumerJoin(group, "modern", topic)
	s.rebalance("own assignor", v, []byte("data"))
	s.compare("upgrade with an assignor's data", broker, modern)
	s.rebalance("classic", v, nil)
	s.share(v, modern)
	s.compare("mixed", broker, &kmsg.ConsumerGroupDescribeRequest{Groups: []string{group}},
		"State", "Epoch", "MemberEpoch", "SubscribedTopics", "Topic", "MemberType")
	s.noteListed("listed", broker, group, &kmsg.ListGroupsRequest{})

	if s.since(4, 4) {
		s.noteStoredMember(v)
	}

	id, generation := v.joined.MemberID, v.joined.Generation
	s.at(8).compare("classic commit", broker, groupCommit(group, id, generation, topic, 0))
	s.named().compare("classic commit from a later generation", broker, groupCommit(group, id, generation+1, topic, 0))
	s.compare("heartbeat of another generation", broker,
		&kmsg.HeartbeatRequest{Group: group, MemberID: id, Generation: generation + 1})
	s.compare("classic heartbeat of a KIP-848 member", broker,
		&kmsg.HeartbeatRequest{Group: group, MemberID: "modern", Generation: generation})
	otherProtocol, otherType := classicJoin(group, "", nil, topic), classicJoin(group, "", nil, topic)
	otherProtocol.Protocols[0].Name, otherType.ProtocolType = "sticky", "connect"
	s.compare("other protocol", broker, otherProtocol)
	s.compare("other protocol type", broker, otherType)
	sync := classicSync(group, &v.joined)
	sync.Protocol = new("sticky")
	s.compare("sync with another protocol", broker, sync)

	modern.MemberEpoch = -1
	s.must(broker, modern)
	s.compare("downgraded", broker, &kmsg.DescribeGroupsRequest{Groups: []string{group}}, "State", "ProtocolType")
	s.compare("heartbeat after the downgrade", broker, v.heartbeat())
	s.rebalance("classic again", v, nil)
	s.note("generation %d", v.joined.Generation)
	s.noteListed("listed again", broker, group, &kmsg.ListGroupsRequest{})
}

func playStaticMigration(s *side) {
	topic, _ := s.topic("t", nil, []int32{1}, []int32{2})
	group, broker := s.group("g")
	v := &parityVeteran{group: group, topic: topic, broker: broker, instance: new("a")}
	modern := consumerJoin(group, "modern", topic)
	modern.InstanceID, modern.ServerAssignor = new("b"), nil
	s.rebalance("classic", v, nil)
	s.share(v, modern)

	modern.MemberEpoch = -2
	s.must(broker, modern)
	back := &parityVeteran{group: group, topic: topic, broker: broker, instance: modern.InstanceID}
	if s.since(4, 4) { // 4.0 rebalances after every downgrade
		s.rebalance("the instance comes back as a classic member", back, nil)
		s.noteListed("listed", broker, group, &kmsg.ListGroupsRequest{})
	}
	forth := consumerJoin(group, "forth", topic)
	forth.InstanceID, forth.ServerAssignor = v.instance, nil
	s.beatUntil(broker, forth, 1)
	s.compare("the replaced member", broker, v.heartbeat())
	s.compare("mixed", broker, &kmsg.ConsumerGroupDescribeRequest{Groups: []string{group}}, "InstanceID", "MemberType")
}

func playEarlierEpochs(s *side) {
	topic, _ := s.topic("t", nil, []int32{1}, []int32{2})
	group, broker := s.group("g")
	a, b := consumerJoin(group, "a", topic), consumerJoin(group, "b", topic)
	s.beatUntil(broker, a, 2)
	first := a.MemberEpoch
	s.beatUntil(broker, b, 0)
	s.beatUntil(broker, a, 1)
	s.beatUntil(broker, a, 1)
	s.beatUntil(broker, b, 1)
	kept, moved := a.Topics[0].Partitions[0], b.Topics[0].Partitions[0]
	s.note("a has a later epoch: %t", a.MemberEpoch > first)
	s.named().compare("a partition that it kept", broker, groupCommit(group, "a", first, topic, kept))
	s.named().compare("one that it lost", broker, groupCommit(group, "a", first, topic, moved))
	s.named().compare("both", broker, groupCommit(group, "a", first, topic, kept, moved))
	s.named().compare("from before it had it", broker, groupCommit(group, "b", first, topic, moved))
}

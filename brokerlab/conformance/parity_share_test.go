package conformance

import (
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func shareScenarios() []parityScenario {
	since := [2]int{4, 4} // each release from 4.1 on changed some of these answers
	return []parityScenario{
		{name: "share group", since: since, play: playShareGroup},
		{name: "share group refusals", since: since, play: playShareGroupRefusals},
		{name: "share group offsets", since: since, play: playShareOffsets},
		{name: "share group configs", since: since, play: playShareConfigs},
		{name: "share state", since: since, play: playShareState},
		{name: "share sessions", since: since, play: playShareSessions},
		{name: "share acknowledgements", since: since, play: playShareAcknowledgements},
		{name: "share deliveries", since: since, play: playShareDeliveries},
		{name: "share records in flight", since: since, play: playShareWindow},
		{name: "share locks and dead letters", since: since, play: playShareDeadLetters},
		{name: "share reads of committed records", since: since, play: playShareIsolation},
		{name: "share groups without rights", since: since, play: playSharesWithoutRights},
	}
}

// shareParitySettings are part of paritySettings.
func shareParitySettings() map[string]string {
	return map[string]string{
		"group.share.heartbeat.interval.ms":            "500",
		"group.share.max.size":                         "3",
		"group.share.min.heartbeat.interval.ms":        "500",
		"group.share.min.record.lock.duration.ms":      "1000",
		"share.coordinator.state.topic.min.isr":        "1",
		"share.coordinator.state.topic.num.partitions": "6",
		"share.coordinator.write.timeout.ms":           "20000",
	}
}

func shareJoin(group, member string, topics ...string) *kmsg.ShareGroupHeartbeatRequest {
	return &kmsg.ShareGroupHeartbeatRequest{GroupID: group, MemberID: member, SubscribedTopicNames: topics}
}

// shareUntil sends a member's heartbeats until it has this many partitions. The request keeps the member's epoch.
func (s *side) shareUntil(broker int32, req *kmsg.ShareGroupHeartbeatRequest, partitions int) {
	s.t.Helper()
	s.await(broker, req, func(r kmsg.Response) bool {
		resp := r.(*kmsg.ShareGroupHeartbeatResponse)
		if resp.ErrorCode != 0 {
			return false
		}
		held := 0
		req.MemberEpoch = resp.MemberEpoch
		for _, t := range resp.Assignment.TopicPartitions {
			held += len(t.Partitions)
		}
		return held == partitions
	})
}

// shareOffsets asks for all of a group's offsets if topic is empty.
func shareOffsets(group, topic string, partitions ...int32) *kmsg.DescribeShareGroupOffsetsRequest {
	wanted := kmsg.DescribeShareGroupOffsetsRequestGroup{GroupID: group}
	if topic != "" {
		wanted.Topics = []kmsg.DescribeShareGroupOffsetsRequestGroupTopic{{Topic: topic, Partitions: partitions}}
	}
	return &kmsg.DescribeShareGroupOffsetsRequest{Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{wanted}}
}

func shareOffsetFields() []string {
	return []string{"Topic", "Partition", "StartOffset", "LeaderEpoch", "Lag"}
}

func shareAlter(group, topic string, start int64, partitions ...int32) *kmsg.AlterShareGroupOffsetsRequest {
	t := kmsg.AlterShareGroupOffsetsRequestTopic{Topic: topic}
	for _, p := range partitions {
		t.Partitions = append(t.Partitions,
			kmsg.AlterShareGroupOffsetsRequestTopicPartition{Partition: p, StartOffset: start})
	}
	return &kmsg.AlterShareGroupOffsetsRequest{GroupID: group, Topics: []kmsg.AlterShareGroupOffsetsRequestTopic{t}}
}

func shareDelete(group, topic string) *kmsg.DeleteShareGroupOffsetsRequest {
	return &kmsg.DeleteShareGroupOffsetsRequest{
		GroupID: group, Topics: []kmsg.DeleteShareGroupOffsetsRequestTopic{{Topic: topic}},
	}
}

const shareKeyType = 2

func shareKey(group string, topic [16]byte, partition int32) string {
	return fmt.Sprintf("%s:%s:%d", group, base64.RawURLEncoding.EncodeToString(topic[:]), partition)
}

// shareCoordinator returns the coordinator of a group's state in partition 0, once that has
// loaded. Waiting for it here spares Kafka's brokers their own retries, which take seconds.
func (s *side) shareCoordinator(group string, topic [16]byte) (broker int32) {
	find := findCoordinatorRequest(shareKeyType, shareKey(group, topic, 0))
	for _, asked := range parityBrokers() {
		broker = s.await(asked, find, errorFree).(*kmsg.FindCoordinatorResponse).Coordinators[0].NodeID
	}
	s.await(broker, stateKey{group, topic, 0}.summary(), errorFree)
	return broker
}

func playShareGroup(s *side) {
	topic, id := s.topic("t", nil, []int32{1}, []int32{2})
	group, broker := s.group("g")
	s.shareCoordinator(group, id)
	describe := &kmsg.ShareGroupDescribeRequest{GroupIDs: []string{group}, IncludeAuthorizedOperations: true}
	described := []string{"GroupState", "Assignor", "MemberID", "RackID", "ClientHost", "SubscribedTopicNames", "Topic"}
	answered := []string{"MemberID", "MemberEpoch", "HeartbeatIntervalMillis", "Partitions"}
	s.compare("describe no group", broker, describe, "GroupState")

	a, b, c := shareJoin(group, "a", topic), shareJoin(group, "b", topic), shareJoin(group, "c", topic)
	a.RackID = new("r")
	a.MemberEpoch = s.compare("join", broker, a, answered...).(*kmsg.ShareGroupHeartbeatResponse).MemberEpoch
	s.shareUntil(broker, a, 2)
	s.compare("one member", broker, describe,
		append(described, "Partitions", "GroupEpoch", "AssignmentEpoch", "AuthorizedOperations")...)
	quiet := &kmsg.ShareGroupHeartbeatRequest{GroupID: group, MemberID: "a", MemberEpoch: a.MemberEpoch}
	s.compare("heartbeat", broker, quiet, answered...)
	quiet.MemberEpoch--
	s.compare("heartbeat from the last epoch", broker, quiet, answered...)
	quiet.MemberEpoch += 2
	s.compare("heartbeat from a later epoch", broker, quiet)
	s.compare("offsets before a fetch", broker, shareOffsets(group, ""), shareOffsetFields()...)
	s.noteListed("listed", broker, group, &kmsg.ListGroupsRequest{TypesFilter: []string{"share"}})
	s.compare("delete", broker, &kmsg.DeleteGroupsRequest{Groups: []string{group}})
	s.compare("alter offsets", broker, shareAlter(group, topic, 0, 0))
	s.compare("delete offsets", broker, shareDelete(group, topic))

	s.shareUntil(broker, b, 1)
	s.shareUntil(broker, a, 1)
	s.must(broker, c)
	s.compare("a fourth member", broker, shareJoin(group, "d", topic))
	for _, member := range []*kmsg.ShareGroupHeartbeatRequest{a, b, c} {
		member.MemberEpoch = -1
		s.compare("leave", broker, member, answered...)
	}
	s.compare("leave again", broker, a)
	s.compare("empty", broker, describe, described...)

	for _, req := range []kmsg.Request{
		&kmsg.DescribeGroupsRequest{Groups: []string{group}},
		&kmsg.ConsumerGroupDescribeRequest{Groups: []string{group}},
		classicJoin(group, "", nil, topic), consumerJoin(group, "m", topic), groupOffsetDelete(group, topic, 0),
		&kmsg.HeartbeatRequest{Group: group, MemberID: "a"},
	} {
		s.compare("as another kind, "+kmsg.NameForKey(req.Key()), broker, req)
	}
	s.named().compare("commit", broker, groupCommit(group, "", -1, topic, 0))
	s.named().compare("fetch offsets", broker, groupFetch(group, topic, 0), "Offset")
	s.compare("delete when empty", broker, &kmsg.DeleteGroupsRequest{Groups: []string{group}})
	s.compare("deleted", broker, describe)
	s.compare("its offsets", broker, shareOffsets(group, topic, 0), shareOffsetFields()...)
}

func playShareGroupRefusals(s *side) {
	type request = kmsg.ShareGroupHeartbeatRequest
	topic, _ := s.topic("t", nil, []int32{1})
	group, broker := s.group("g")
	for _, c := range []struct {
		label string
		edit  func(*request)
	}{
		{"no member id", func(r *request) { r.MemberID = "" }},
		{"long member id", func(r *request) { r.MemberID = strings.Repeat("m", 37) }},
		{"no group id", func(r *request) { r.GroupID = "" }},
		{"empty rack", func(r *request) { r.RackID = new("") }},
		{"no subscription", func(r *request) { r.SubscribedTopicNames = []string{} }},
		{"static leave", func(r *request) { r.MemberEpoch = -2 }},
		{"no such group", func(r *request) { r.MemberEpoch = 1 }},
		{"leave no group", func(r *request) { r.MemberEpoch = -1 }},
	} {
		req := shareJoin(group, "m", topic)
		c.edit(req)
		s.compare(c.label, broker, req)
	}
	s.compare("describe no id", broker, &kmsg.ShareGroupDescribeRequest{GroupIDs: []string{""}})
	s.named().must(broker, groupCommit(group, "", -1, topic, 0))
	for _, req := range []kmsg.Request{
		shareJoin(group, "m", topic), &kmsg.ShareGroupDescribeRequest{GroupIDs: []string{group}},
		shareOffsets(group, ""), shareAlter(group, topic, 0, 0), shareDelete(group, topic),
	} {
		s.compare("a classic group, "+kmsg.NameForKey(req.Key()), broker, req)
		s.compare("another broker, "+kmsg.NameForKey(req.Key()), anotherBroker(broker), req)
	}
}

func playShareOffsets(s *side) {
	topic, id := s.topic("t", nil, []int32{1}, []int32{2})
	unread, _ := s.topic("unread", nil, []int32{1})
	group, broker := s.group("g")
	s.shareCoordinator(group, id)
	s.must(1, produceRequest(topic, id, 0, -1, recordBatch{values: 10}.encode()))
	fields := shareOffsetFields()
	s.compare("no group", broker, shareOffsets(group, ""), fields...)
	s.compare("delete from no group", broker, shareDelete(group, topic))
	s.compare("alter an unknown topic", broker, shareAlter(group, s.name("missing"), 0, 0), "Partition")
	s.compare("which makes no group", broker, &kmsg.ShareGroupDescribeRequest{GroupIDs: []string{group}})
	s.compare("alter no id", broker, shareAlter("", topic, 0, 0))

	s.compare("alter", broker, shareAlter(group, topic, 4, 0, 7), "Topic", "Partition")
	s.note("all: %s", outline(s.await(broker, shareOffsets(group, ""), showing("Lag:6", "Lag")), fields...))
	s.compare("founded", broker, &kmsg.ShareGroupDescribeRequest{GroupIDs: []string{group}}, "GroupState", "GroupEpoch")
	s.compare("named, at any broker", anotherBroker(broker), shareOffsets(group, topic, 0, 1), fields...)
	s.at(0).compare("version 0", broker, shareOffsets(group, topic, 0), fields...)
	s.compare("an unknown topic", broker, shareOffsets(group, s.name("missing"), 0), fields...)
	s.must(broker, shareAlter(group, topic, 25, 0))
	s.compare("past the end", broker, shareOffsets(group, topic, 0), fields...)

	s.compare("delete in a topic that it never read", broker, shareDelete(group, unread), "Topic")
	s.compare("delete in an unknown topic", broker, shareDelete(group, s.name("missing")), "Topic")
	s.compare("delete", broker, shareDelete(group, topic), "Topic")
	s.compare("deleted", broker, shareOffsets(group, topic, 0), fields...)
}

func playShareConfigs(s *side) {
	group := s.name("g")
	s.noteConfigs(1, groupKind, group, `share.auto.offset.reset share.delivery.count.limit share.isolation.level
		share.heartbeat.interval.ms share.partition.max.record.locks share.record.lock.duration.ms
		share.renew.acknowledge.enable share.session.timeout.ms
		errors.deadletterqueue.copy.record.enable errors.deadletterqueue.topic.name`)
	for _, setting := range strings.Fields(`share.auto.offset.reset=none share.auto.offset.reset=by_duration:1h
		share.auto.offset.reset=by_duration:PT share.auto.offset.reset=by_duration:P1DT2H3.5S
		share.delivery.count.limit=11 share.isolation.level=serializable share.partition.max.record.locks=4001
		share.record.lock.duration.ms=60001 share.session.timeout.ms=44999 errors.deadletterqueue.topic.name=__x`) {
		name, value, _ := strings.Cut(setting, "=")
		s.compare(setting, 1, setRequest(groupKind, group, name, value))
	}
}

func playSharesWithoutRights(s *side) {
	topic, id := s.topic("t", nil, []int32{1})
	group, broker := s.group("g")
	key, member := stateKey{group, id, 0}, shareConsumer{group: group, member: "m", topic: id}
	for _, req := range []kmsg.Request{
		shareJoin(group, "m", topic), &kmsg.ShareGroupDescribeRequest{GroupIDs: []string{group}},
		shareOffsets(group, ""), shareAlter(group, topic, 0, 0), shareDelete(group, topic),
		member.fetchRequest(1), member.ackRequest(), findCoordinatorRequest(shareKeyType, shareKey(group, id, 0)),
		key.initialize(0, 0), key.read(0), key.write(0, 0, 0), key.summary(), key.delete(),
	} {
		s.as(parityGuest).compare(kmsg.NameForKey(req.Key()), broker, req)
	}
}

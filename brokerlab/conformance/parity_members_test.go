package conformance

import (
	"github.com/twmb/franz-go/pkg/kmsg"
)

// memberPatience is longer than any scenario, so that no member times out.
const memberPatience = 300_000

func classicJoin(group, member string, instance *string, topics ...string) *kmsg.JoinGroupRequest {
	wants := kmsg.ConsumerMemberMetadata{Topics: topics}
	return &kmsg.JoinGroupRequest{
		Group: group, MemberID: member, InstanceID: instance,
		SessionTimeoutMillis: memberPatience, RebalanceTimeoutMillis: memberPatience,
		ProtocolType: "consumer",
		Protocols:    []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: wants.AppendTo(nil)}},
	}
}

// classicSync gives each of the members an assignment of one byte: its position.
func classicSync(group string, joined *kmsg.JoinGroupResponse, members ...string) *kmsg.SyncGroupRequest {
	req := &kmsg.SyncGroupRequest{
		Group: group, MemberID: joined.MemberID, Generation: joined.Generation,
		ProtocolType: joined.ProtocolType, Protocol: joined.Protocol,
	}
	for i, id := range members {
		req.GroupAssignment = append(req.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{
			MemberID: id, MemberAssignment: []byte{byte(i + 1)},
		})
	}
	return req
}

func (s *side) noteJoin(label string, resp kmsg.Response) *kmsg.JoinGroupResponse {
	joined := resp.(*kmsg.JoinGroupResponse)
	s.note("%s: %s, leads %t", label, outline(resp, "Generation", "Protocol", "SkipAssignment", "InstanceID"),
		joined.LeaderID == joined.MemberID)
	return joined
}

func playClassicGroup(s *side) {
	topic, _ := s.topic("t", nil, []int32{1})
	unread, _ := s.topic("unread", nil, []int32{1})
	group, broker := s.group("g")
	describe := &kmsg.DescribeGroupsRequest{Groups: []string{group}}
	described := []string{"State", "ProtocolType", "Protocol", "ClientID", "ClientHost"}
	if s.since(4, 0) { // the coordinator before it hides assignments during a rebalance
		described = append(described, "MemberAssignment")
	}
	beat := func(label, member string, generation int32) {
		s.compare(label, broker, &kmsg.HeartbeatRequest{Group: group, MemberID: member, Generation: generation})
	}
	beat("heartbeat to no group", "m", 1)
	s.compare("unknown member of no group", broker, classicJoin(group, "m", nil, topic))

	id := s.noteJoin("first join", s.ask(broker, classicJoin(group, "", nil, topic))).MemberID
	a := s.noteJoin("join", s.ask(broker, classicJoin(group, id, nil, topic)))
	s.note("completing: %s", outline(s.await(broker, describe, showing("CompletingRebalance", "State")), described...))
	s.compare("sync that names no protocol", broker, &kmsg.SyncGroupRequest{
		Group: group, MemberID: a.MemberID, Generation: 1,
	})
	s.named().compare("commit while completing", broker, groupCommit(group, a.MemberID, 1, topic, 0))
	s.compare("sync", broker, classicSync(group, a, a.MemberID), "MemberAssignment", "Protocol", "ProtocolType")
	s.compare("stable", broker, describe, described...)
	s.noteListed("listed", broker, group, &kmsg.ListGroupsRequest{TypesFilter: []string{"Classic"}})
	beat("heartbeat", a.MemberID, 1)
	beat("heartbeat of another generation", a.MemberID, 2)
	beat("heartbeat of a stranger", "m", 1)
	s.named().compare("commit", broker, groupCommit(group, a.MemberID, 1, unread, 0))
	s.named().compare("commit of another generation", broker, groupCommit(group, a.MemberID, 2, topic, 0))
	s.named().compare("commit from outside", broker, groupCommit(group, "", -1, topic, 0))
	s.compare("delete", broker, &kmsg.DeleteGroupsRequest{Groups: []string{group}})
	s.compare("delete an offset that it reads", broker, groupOffsetDelete(group, topic, 0))
	s.compare("delete another offset", broker, groupOffsetDelete(group, unread, 0))
	for _, c := range []struct {
		label string
		edit  func(*kmsg.JoinGroupRequest)
	}{
		{"other protocol", func(j *kmsg.JoinGroupRequest) { j.Protocols[0].Name = "sticky" }},
		{"other protocol type", func(j *kmsg.JoinGroupRequest) { j.ProtocolType = "connect" }},
		{"short session", func(j *kmsg.JoinGroupRequest) { j.SessionTimeoutMillis = 1 }},
		{"no group id", func(j *kmsg.JoinGroupRequest) { j.Group = "" }},
	} {
		req := classicJoin(group, "", nil, topic)
		c.edit(req)
		s.compare(c.label, broker, req, "Generation")
	}

	second := make(chan kmsg.Response, 1)
	go func() {
		resp, _ := s.at(3).send(broker, classicJoin(group, "", nil, topic)) // nil on failure
		second <- resp
	}()
	s.note("preparing: %s", outline(s.await(broker, describe, showing("PreparingRebalance", "State")), described...))
	beat("heartbeat while preparing", a.MemberID, 1)
	s.compare("sync while preparing", broker, classicSync(group, a))
	s.named().compare("commit while preparing", broker, groupCommit(group, a.MemberID, 1, topic, 0))
	a = s.noteJoin("rejoin", s.ask(broker, classicJoin(group, a.MemberID, nil, topic)))
	joined := <-second
	if joined == nil {
		s.t.Fatalf("%s: the second member got no answer", s.kind)
	}
	b := s.noteJoin("second member", joined)
	s.compare("completing again", broker, describe, described...)
	s.must(broker, classicSync(group, a, a.MemberID, b.MemberID))
	s.at(3).compare("follower's sync", broker, classicSync(group, b), "MemberAssignment")

	s.at(2).compare("stranger leaves, version 2", broker, &kmsg.LeaveGroupRequest{Group: group, MemberID: "m"})
	s.compare("all leave", broker, &kmsg.LeaveGroupRequest{
		Group:   group,
		Members: []kmsg.LeaveGroupRequestMember{{MemberID: a.MemberID}, {MemberID: b.MemberID}, {MemberID: "m"}},
	})
	s.note("empty: %s", outline(s.await(broker, describe, showing("Empty", "State")), described...))
}

func playStaticMember(s *side) {
	group, broker := s.group("g")
	instance := new("host-1")
	old := s.noteJoin("join", s.ask(broker, classicJoin(group, "", instance, "t")))
	s.must(broker, classicSync(group, old, old.MemberID))
	restarted := s.noteJoin("restart", s.ask(broker, classicJoin(group, "", instance, "t")))
	s.compare("sync", broker, classicSync(group, restarted), "MemberAssignment")
	s.noteJoin("restart, version 8", s.at(8).ask(broker, classicJoin(group, "", instance, "t")))
	s.compare("old heartbeat", broker, &kmsg.HeartbeatRequest{
		Group: group, MemberID: old.MemberID, InstanceID: instance, Generation: 1,
	})
	s.compare("old join", broker, classicJoin(group, old.MemberID, instance, "t"))
	s.compare("describe", broker, &kmsg.DescribeGroupsRequest{Groups: []string{group}}, "State", "InstanceID")
	s.compare("removed by instance", broker,
		&kmsg.LeaveGroupRequest{Group: group, Members: []kmsg.LeaveGroupRequestMember{
			{InstanceID: instance}, {InstanceID: new("host-2")},
		}}, "InstanceID")
}

func consumerJoin(group, member string, topics ...string) *kmsg.ConsumerGroupHeartbeatRequest {
	return &kmsg.ConsumerGroupHeartbeatRequest{
		Group: group, MemberID: member, RebalanceTimeoutMillis: memberPatience, ServerAssignor: new("range"),
		SubscribedTopicNames: topics, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}
}

// beatUntil sends a member's heartbeat until it is told to hold some number of
// partitions, and leaves in req the heartbeat that acknowledges them. How many
// epochs that takes differs between releases.
func (s *side) beatUntil(broker int32, req *kmsg.ConsumerGroupHeartbeatRequest, partitions int) {
	s.t.Helper()
	s.await(broker, req, func(raw kmsg.Response) bool {
		resp := raw.(*kmsg.ConsumerGroupHeartbeatResponse)
		if resp.ErrorCode != 0 || resp.Assignment == nil {
			return false
		}
		held := 0
		req.MemberEpoch, req.Topics = resp.MemberEpoch, req.Topics[:0]
		for _, t := range resp.Assignment.Topics {
			req.Topics, held = append(req.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic(t)), held+len(t.Partitions)
		}
		return held == partitions
	})
}

func playConsumerGroup(s *side) {
	topic, _ := s.topic("t", nil, []int32{1}, []int32{2})
	group, broker := s.group("g")
	describe := &kmsg.ConsumerGroupDescribeRequest{Groups: []string{group}}
	described := []string{
		"State", "AssignorName", "MemberID", "InstanceID", "ClientHost",
		"SubscribedTopics", "SubscribedTopicRegex", "Topic", "Partitions", "MemberType",
	}
	s.compare("describe no group", broker, describe, "State")

	a, b := consumerJoin(group, "a", topic), consumerJoin(group, "b", topic)
	s.beatUntil(broker, a, 2)
	s.compare("one member", broker, describe, described...)
	s.compare("heartbeat", broker, a, "MemberID", "HeartbeatIntervalMillis")
	s.compare("as a classic group", broker, &kmsg.DescribeGroupsRequest{Groups: []string{group}}, "State")
	s.at(5).compare("as a classic group, version 5", broker,
		&kmsg.DescribeGroupsRequest{Groups: []string{group}}, "State")
	s.noteListed("listed", broker, group, &kmsg.ListGroupsRequest{})
	s.named().compare("commit", broker, groupCommit(group, "a", a.MemberEpoch, topic, 0))
	s.named().compare("commit from a later epoch", broker, groupCommit(group, "a", a.MemberEpoch+1, topic, 0))
	s.at(8).compare("commit, version 8", broker, groupCommit(group, "a", a.MemberEpoch, topic, 0))
	s.named().compare("commit from outside", broker, groupCommit(group, "", -1, topic, 0))
	stale := groupFetch(group, "")
	stale.Groups[0].MemberID, stale.Groups[0].MemberEpoch = new("a"), a.MemberEpoch+1
	s.named().compare("fetch from a later epoch", broker, stale)
	s.compare("delete", broker, &kmsg.DeleteGroupsRequest{Groups: []string{group}})
	s.compare("delete an offset", broker, groupOffsetDelete(group, topic, 0))

	s.beatUntil(broker, b, 0)
	s.beatUntil(broker, a, 1)
	s.beatUntil(broker, b, 0) // a has not yet said that it let go
	s.compare("handing over", broker, describe, "State")
	s.beatUntil(broker, a, 1)
	s.beatUntil(broker, b, 1)
	s.compare("two members", broker, describe, "State", "MemberID", "Topic")

	a.MemberEpoch += 5
	s.compare("heartbeat from a later epoch", broker, a)
	a.MemberEpoch, b.MemberEpoch = -1, -1
	s.compare("leave", broker, a, "MemberID", "MemberEpoch")
	s.compare("leave again", broker, a)
	s.must(broker, b)
	s.compare("empty", broker, describe, "State", "MemberID")
	s.compare("delete when empty", broker, &kmsg.DeleteGroupsRequest{Groups: []string{group}})
}

func playConsumerRefusals(s *side) {
	type request = kmsg.ConsumerGroupHeartbeatRequest
	topic, _ := s.topic("t", nil, []int32{1})
	group, broker := s.group("g")
	for _, c := range []struct {
		label string
		edit  func(*request)
	}{
		{"no member id", func(r *request) { r.MemberID = "" }},
		{"no rebalance timeout", func(r *request) { r.RebalanceTimeoutMillis = -1 }},
		{"no subscription", func(r *request) { r.SubscribedTopicNames = nil }},
		{"null partitions", func(r *request) { r.Topics = nil }},
		{"unknown assignor", func(r *request) { r.ServerAssignor = new("sticky") }},
		{"static leave of a dynamic member", func(r *request) { r.MemberEpoch = -2 }},
		{"no such group", func(r *request) { r.MemberEpoch = 1 }},
		{"bad regular expression", func(r *request) { r.SubscribedTopicRegex = new("(") }},
	} {
		req := consumerJoin(group, "m", topic)
		c.edit(req)
		s.compare(c.label, broker, req)
	}

	old, restarted := consumerJoin(group, "old"), consumerJoin(group, "new")
	for _, req := range []*request{old, restarted} {
		req.InstanceID, req.SubscribedTopicRegex = new("host-1"), new("t-"+s.suffix+".*")
	}
	s.beatUntil(broker, old, 1)
	s.compare("instance in use", broker, restarted)
	epoch := old.MemberEpoch
	old.MemberEpoch = -2
	s.compare("static leave", broker, old, "MemberEpoch")
	s.beatUntil(broker, restarted, 1)
	old.MemberEpoch = epoch
	s.compare("replaced member", broker, old)

	classic, broker := s.group("classic")
	s.named().must(broker, groupCommit(classic, "", -1, topic, 0))
	s.compare("describe a classic group", broker, &kmsg.ConsumerGroupDescribeRequest{Groups: []string{classic}})
	s.beatUntil(broker, consumerJoin(classic, "m", topic), 1)
	s.named().compare("offsets outlive a change of protocol", broker, groupFetch(classic, ""), "Offset")
}

package conformance

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/kroute/kroute/brokerlab/coordinator"
)

func coordinatorScenarios() []parityScenario {
	return []parityScenario{
		{name: "FindCoordinator", play: playFindCoordinator},
		{name: "offsets", play: playOffsets},
		{name: "offsets by topic id", since: [2]int{4, 2}, play: playOffsetsByID},
		{name: "offsets of a deleted topic", play: playOffsetsOfDeletedTopic},
		{name: "a thousand ids in the offsets log", play: playOffsetsLog},
		{name: "wrong group coordinator", play: playWrongGroupCoordinator},
		{name: "classic group", play: playClassicGroup},
		{name: "classic static member", play: playStaticMember},
		{name: "consumer group", since: [2]int{4, 0}, play: playConsumerGroup},
		{name: "consumer group refusals", since: [2]int{4, 0}, play: playConsumerRefusals},
		{name: "migration", since: [2]int{4, 0}, play: playMigration},
		{name: "migration of a static member", since: [2]int{4, 0}, play: playStaticMigration},
		{name: "commits from earlier epochs", since: [2]int{4, 4}, play: playEarlierEpochs},
		{name: "transaction, version 2", since: [2]int{4, 0}, play: playTransactionV2},
		{name: "hasty ends, version 2", since: [2]int{4, 4}, play: playHastyEndsV2},
		{name: "late and fenced writes, version 2", since: [2]int{4, 4}, play: playFencingV2},
		{name: "transactional offsets, version 2", since: [2]int{4, 0}, play: playTransactionalOffsetsV2},
		{name: "transactional offsets by topic id", since: [2]int{4, 4}, play: playTransactionalOffsetsByID},
		{name: "transaction", play: playTransaction},
		{name: "fenced producer", play: playFencedProducer},
		{name: "transactional offsets", play: playTransactionalOffsets},
		{name: "wrong transaction coordinator", play: playWrongTransactionCoordinator},
		{name: "coordinators without rights", play: playCoordinatorsWithoutRights},
	}
}

func findCoordinatorRequest(keyType int8, key string) *kmsg.FindCoordinatorRequest {
	return &kmsg.FindCoordinatorRequest{CoordinatorType: keyType, CoordinatorKey: key, CoordinatorKeys: []string{key}}
}

// located returns the coordinator of a key once every broker knows of one.
func (s *side) located(keyType int8, key string) (id int32) {
	for _, broker := range parityBrokers() {
		id = s.at(3).await(broker, findCoordinatorRequest(keyType, key),
			errorFree).(*kmsg.FindCoordinatorResponse).NodeID
	}
	return id
}

// group returns a new group id, and its coordinator once that has loaded.
func (s *side) group(prefix string) (string, int32) {
	id := s.name(prefix)
	broker := s.located(0, id)
	s.at(5).await(broker, &kmsg.DescribeGroupsRequest{Groups: []string{id}}, errorFree)
	return id, broker
}

func anotherBroker(id int32) int32 { return id%3 + 1 }

func groupCommit(group, member string, generation int32, topic string, partitions ...int32) *kmsg.OffsetCommitRequest {
	req := &kmsg.OffsetCommitRequest{Group: group, MemberID: member, Generation: generation, RetentionTimeMillis: -1}
	req.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: topic}}
	for _, p := range partitions {
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, kmsg.OffsetCommitRequestTopicPartition{
			Partition: p, Offset: 10 + int64(p), LeaderEpoch: -1,
		})
	}
	return req
}

// groupFetch asks for all of a group's offsets if topic is empty.
func groupFetch(group, topic string, partitions ...int32) *kmsg.OffsetFetchRequest {
	req := &kmsg.OffsetFetchRequest{
		Group: group, Groups: []kmsg.OffsetFetchRequestGroup{{Group: group, MemberEpoch: -1}},
	}
	if topic != "" {
		req.Topics = []kmsg.OffsetFetchRequestTopic{{Topic: topic, Partitions: partitions}}
		req.Groups[0].Topics = []kmsg.OffsetFetchRequestGroupTopic{{Topic: topic, Partitions: partitions}}
	}
	return req
}

func groupOffsetDelete(group, topic string, partition int32) *kmsg.OffsetDeleteRequest {
	return &kmsg.OffsetDeleteRequest{Group: group, Topics: []kmsg.OffsetDeleteRequestTopic{
		{Topic: topic, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{Partition: partition}}},
	}}
}

// named returns the side at the newest version of OffsetCommit and OffsetFetch that has topic names.
func (s *side) named() *side { return s.at(9) }

func offsetFields() []string {
	return []string{"Topic", "Partition", "Offset", "LeaderEpoch", "Metadata"}
}

// noteListed notes how a broker lists one group, among those of other scenarios.
func (s *side) noteListed(label string, broker int32, group string, req *kmsg.ListGroupsRequest) {
	groups := s.await(broker, req, errorFree).(*kmsg.ListGroupsResponse).Groups
	groups = slices.DeleteFunc(groups, func(g kmsg.ListGroupsResponseGroup) bool { return g.Group != group })
	s.note("%s: %s",
		label, outline(&kmsg.ListGroupsResponse{Groups: groups}, "ProtocolType", "GroupState", "GroupType"))
}

func playFindCoordinator(s *side) {
	group, _ := s.group("g")
	s.located(1, group)
	s.compare("group", 1, findCoordinatorRequest(0, group), "Key")
	s.compare("transaction", 2, findCoordinatorRequest(1, group), "Key")
	s.compare("empty id", 3, findCoordinatorRequest(0, ""), "Key")
	s.compare("no keys", 1, &kmsg.FindCoordinatorRequest{}, "Key")
	s.at(0).compare("version 0", 1, findCoordinatorRequest(0, group))
	s.compare("unknown key type", 1, findCoordinatorRequest(9, group), "NodeID")
}

func playOffsets(s *side) {
	topic, _ := s.topic("t", nil, []int32{1}, []int32{2}, []int32{3})
	group, broker := s.group("g")
	describe := &kmsg.DescribeGroupsRequest{Groups: []string{group}}
	remove := &kmsg.DeleteGroupsRequest{Groups: []string{group}}
	s.named().compare("fetch from no group", broker, groupFetch(group, topic, 0), offsetFields()...)
	if s.since(4, 0) { // the coordinator before it says ILLEGAL_GENERATION at every version
		s.named().compare("member of no group", broker, groupCommit(group, "m", 1, topic, 0))
	}
	s.at(8).compare("member of no group, version 8", broker, groupCommit(group, "m", 1, topic, 0))
	s.at(5).compare("describe no group, version 5", broker, describe, "State", "ProtocolType")
	s.compare("describe no group", broker, describe, "State")
	s.compare("delete no group", broker, remove)
	s.compare("delete an offset of no group", broker, groupOffsetDelete(group, topic, 0))

	mixed := groupCommit(group, "", -1, topic, 0, 1, 2, 3)
	mixed.Topics[0].Partitions[1].Metadata, mixed.Topics[0].Partitions[1].LeaderEpoch = new("note"), 0
	mixed.Topics[0].Partitions[2].Metadata = new(strings.Repeat("x", 4097))
	s.named().compare("commit", broker, mixed, "Partition")
	s.named().compare("unknown topic", broker, groupCommit(group, "", -1, s.name("absent"), 0))
	s.at(2).compare("commit, version 2", broker, groupCommit(group, "", -1, topic, 0))
	s.named().compare("fetch all", broker, groupFetch(group, ""), offsetFields()...)
	for _, version := range []int16{1, 7, 9} {
		s.at(version).compare(fmt.Sprint("fetch, version ", version),
			broker, groupFetch(group, topic, 1, 2, 9), offsetFields()...)
	}
	s.compare("describe", broker, describe, "State", "ProtocolType", "Protocol")
	s.noteListed("listed", broker, group, &kmsg.ListGroupsRequest{})
	s.noteListed("listed as empty", broker, group, &kmsg.ListGroupsRequest{StatesFilter: []string{"EMPTY"}})
	s.noteListed("listed as stable", broker, group, &kmsg.ListGroupsRequest{StatesFilter: []string{"Stable"}})
	s.noteListed("listed elsewhere", anotherBroker(broker), group, &kmsg.ListGroupsRequest{})

	s.compare("delete an offset", broker, groupOffsetDelete(group, topic, 0), "Partition")
	s.compare("delete an offset that is not there", broker, groupOffsetDelete(group, topic, 2), "Partition")
	s.compare("delete an offset of no partition", broker, groupOffsetDelete(group, topic, 9), "Partition")
	s.named().compare("what is left", broker, groupFetch(group, ""), offsetFields()...)
	s.compare("delete", broker, remove, "Group")
	s.named().compare("after the delete", broker, groupFetch(group, ""), offsetFields()...)
}

func playOffsetsByID(s *side) {
	_, id := s.topic("t", nil, []int32{1})
	group, broker := s.group("g")
	for _, id := range [][16]byte{id, {1, 2, 3}} {
		commit, fetch := groupCommit(group, "", -1, "", 0), groupFetch(group, "unused", 0)
		commit.Topics[0].TopicID, fetch.Groups[0].Topics[0].TopicID = id, id
		s.at(10).compare("commit", broker, commit, "Partition")
		s.at(10).compare("fetch", broker, fetch, offsetFields()...)
	}
	all := s.at(10).ask(broker, groupFetch(group, "")).(*kmsg.OffsetFetchResponse).Groups[0].Topics
	s.note("fetch all gives the id: %t", len(all) == 1 && all[0].TopicID == id)
}

func playOffsetsOfDeletedTopic(s *side) {
	doomed, _ := s.topic("doomed", nil, []int32{1})
	kept, _ := s.topic("kept", nil, []int32{1})
	group, broker := s.group("g")
	s.named().must(broker, groupCommit(group, "", -1, doomed, 0))
	s.named().must(broker, groupCommit(group, "", -1, kept, 0))
	s.must(s.controller(), deleteRequest(kmsg.DeleteTopicsRequestTopic{Topic: &doomed}))
	s.note("%s",
		outline(s.named().await(broker, groupFetch(group, ""), not(showing(doomed, "Topic"))), offsetFields()...))
}

// playOffsetsLog commits for many groups and reads the records back, to compare
// the partition of each id and the format of what is stored.
func playOffsetsLog(s *side) {
	topic, _ := s.topic("t", nil, []int32{1})
	s.group("g")
	alphabet, random := []rune("abcXYZ019 ._-üéßж消费者组😀𝄞"), rand.New(rand.NewPCG(1, 2))
	ids := []string{"polygenelubricants"} // its hash is the lowest int32
	for i := range 999 {
		id := fmt.Sprint(i, ":")
		for range random.IntN(20) {
			id += string(alphabet[random.IntN(len(alphabet))])
		}
		ids = append(ids, id)
	}
	for _, broker := range parityBrokers() {
		s.await(broker, &kmsg.ListGroupsRequest{}, errorFree)
	}
	byBroker := map[int32][]string{}
	found := s.must(1, &kmsg.FindCoordinatorRequest{CoordinatorKeys: ids}).(*kmsg.FindCoordinatorResponse).Coordinators
	for _, c := range found {
		byBroker[c.NodeID] = append(byBroker[c.NodeID], c.Key)
	}
	var commits errgroup.Group
	for broker, groups := range byBroker {
		for groups := range slices.Chunk(groups, 25) {
			commits.Go(func() error { return s.commitEach(broker, topic, groups) })
		}
	}
	if err := commits.Wait(); err != nil {
		s.t.Fatalf("%s: %v", s.kind, err)
	}

	var stored []string
	log := s.must(1, metadataRequest("__consumer_offsets")).(*kmsg.MetadataResponse).Topics[0]
	for _, p := range log.Partitions {
		for _, record := range s.records(p.Leader, *log.Topic, log.TopicID, p.Partition) {
			key, value := kmsg.NewOffsetCommitKey(), kmsg.NewOffsetCommitValue()
			if key.ReadFrom(record.Key) != nil || key.Version != 1 ||
				key.Topic != topic || value.ReadFrom(record.Value) != nil {
				continue
			}
			stored = append(stored,
				fmt.Sprintf("%q in partition %d at offset %d", key.Group, p.Partition, value.Offset))
			if want := coordinator.PartitionFor(key.Group, int32(len(log.Partitions))); want != p.Partition {
				s.t.Errorf("%s stores %q in partition %d, and PartitionFor says %d",
					s.kind, key.Group, p.Partition, want)
			}
		}
	}
	slices.Sort(stored)
	s.note("%d records, hashing to %x", len(stored), sha256.Sum256([]byte(strings.Join(stored, "\n"))))
	if len(stored) != len(ids) {
		s.t.Errorf("%s stores %d of %d commits", s.kind, len(stored), len(ids))
	}
}

// commitEach commits for groups over one connection.
func (s *side) commitEach(broker int32, topic string, groups []string) error {
	conn, err := dialWire(s.cluster.addrs[broker-1])
	if err != nil {
		return err
	}
	defer conn.Close()
	err = conn.logIn(s.user)
	for i := 0; i < len(groups) && err == nil; i++ {
		var resp kmsg.Response
		req := groupCommit(groups[i], "", -1, topic, 0)
		s.named().stamp(req)
		if resp, err = conn.roundTrip(req); err == nil {
			err = firstKafkaError(resp)
		}
	}
	return err
}

// records reads an uncompressed partition that fits in one fetch.
func (s *side) records(leader int32, topic string, id [16]byte, partition int32) (records []kmsg.Record) {
	raw := s.must(leader,
		fetchRequest(topic, id, partition, 0)).(*kmsg.FetchResponse).Topics[0].Partitions[0].RecordBatches
	for batch := kmsg.NewRecordBatch(); batch.ReadFrom(raw) == nil; raw = raw[12+batch.Length:] {
		for rest, record := batch.Records, kmsg.NewRecord(); record.ReadFrom(rest) == nil; {
			length, n := binary.Varint(rest)
			records, rest = append(records, record), rest[n+int(length):]
		}
	}
	return records
}

func playWrongGroupCoordinator(s *side) {
	topic, _ := s.topic("t", nil, []int32{1})
	group, broker := s.group("g")
	wrong := anotherBroker(broker)
	s.named().compare("commit", wrong, groupCommit(group, "", -1, topic, 0))
	for _, version := range []int16{1, 7, 9} {
		s.at(version).compare(fmt.Sprint("fetch, version ", version), wrong, groupFetch(group, topic, 0), "Offset")
	}
	requests := []kmsg.Request{
		classicJoin(group, "", nil),
		classicSync(group, &kmsg.JoinGroupResponse{ProtocolType: new("consumer"), Protocol: new("range")}),
		&kmsg.HeartbeatRequest{Group: group},
		&kmsg.LeaveGroupRequest{Group: group, Members: []kmsg.LeaveGroupRequestMember{{MemberID: "m"}}},
		&kmsg.DescribeGroupsRequest{Groups: []string{group}}, &kmsg.DeleteGroupsRequest{Groups: []string{group}},
		groupOffsetDelete(group, topic, 0),
	}
	if s.since(4, 0) {
		requests = append(requests, consumerJoin(group, "m", topic), &kmsg.ConsumerGroupDescribeRequest{
			Groups: []string{group},
		})
	}
	for _, req := range requests {
		s.compare(kmsg.NameForKey(req.Key()), wrong, req)
	}
}

func playCoordinatorsWithoutRights(s *side) {
	topic, _ := s.topic("t", nil, []int32{1})
	group, broker := s.group("g")
	s.named().must(broker, groupCommit(group, "", -1, topic, 0))
	p := s.producer("p")
	guest := s.as(parityGuest)
	guest.named().compare("commit", broker, groupCommit(group, "", -1, topic, 0))
	guest.named().compare("fetch", broker, groupFetch(group, ""))
	guest.at(3).compare("add partitions", p.broker, p.add(topic, 0))
	guest.noteListed("listed", broker, group, &kmsg.ListGroupsRequest{})
	guest.compare("transactions", p.broker, &kmsg.ListTransactionsRequest{DurationFilterMillis: -1}, "TransactionalID")
	requests := []kmsg.Request{
		findCoordinatorRequest(0, group), findCoordinatorRequest(1, p.id),
		classicJoin(group, "", nil),
		classicSync(group, &kmsg.JoinGroupResponse{ProtocolType: new("consumer"), Protocol: new("range")}),
		&kmsg.HeartbeatRequest{Group: group}, &kmsg.LeaveGroupRequest{Group: group},
		&kmsg.DescribeGroupsRequest{Groups: []string{group}},
		&kmsg.DeleteGroupsRequest{Groups: []string{group}}, groupOffsetDelete(group, topic, 0),
		initProducerRequest(p.id), p.addOffsets(group), p.commitOffsets(group, topic), p.end(true), p.describe(),
	}
	if s.since(4, 0) {
		requests = append(requests, consumerJoin(group, "m", topic), &kmsg.ConsumerGroupDescribeRequest{
			Groups: []string{group},
		})
	}
	for _, req := range requests {
		guest.compare(kmsg.NameForKey(req.Key()), broker, req)
	}
}

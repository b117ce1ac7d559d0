package conformance

import (
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func topicScenarios() []parityScenario {
	return []parityScenario{
		{name: "create topics", play: playCreateTopics},
		{name: "create topics refused", play: playCreateTopicsRefused},
		{name: "placement", play: playPlacement},
		{name: "delete topics", play: playDeleteTopics},
		{name: "create partitions", play: playCreatePartitions},
		{name: "preferred election", play: playPreferredElection},
		{name: "reassignment", play: playReassignment},
	}
}

// requestTimeout is long enough for no request to meet it on a busy machine.
const requestTimeout = 60_000

func sizedTopic(name string, partitions int32, replicas int16) kmsg.CreateTopicsRequestTopic {
	return kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: replicas}
}

func assignedTopic(name string, configs map[string]string, replicas ...[]int32) kmsg.CreateTopicsRequestTopic {
	t := sizedTopic(name, -1, -1)
	for p, brokers := range replicas {
		t.ReplicaAssignment = append(t.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{
			Partition: int32(p), Replicas: brokers,
		})
	}
	for name, value := range configs {
		t.Configs = append(t.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	return t
}

func createRequest(topics ...kmsg.CreateTopicsRequestTopic) *kmsg.CreateTopicsRequest {
	return &kmsg.CreateTopicsRequest{Topics: topics, TimeoutMillis: requestTimeout}
}

func playCreateTopics(s *side) {
	controller, fields := s.controller(), []string{"Topic", "NumPartitions", "ReplicationFactor"}
	req := createRequest(
		sizedTopic(s.name("sized"), 3, 2),
		sizedTopic(s.name("defaults"), -1, -1),
		assignedTopic(s.name("assigned"), map[string]string{"retention.ms": "60000"}, []int32{2, 1}, []int32{3, 2}),
	)
	req.ValidateOnly = true
	s.compare("validate", controller, req, fields...)
	req.ValidateOnly = false
	created := s.compare("create", controller, req, fields...).(*kmsg.CreateTopicsResponse)
	for i := range created.Topics {
		t := &created.Topics[i]
		t.Configs = slices.DeleteFunc(t.Configs, func(c kmsg.CreateTopicsResponseTopicConfig) bool {
			return c.Name != "retention.ms"
		})
	}
	s.note("configs: %s", outline(created, "Topic", "Name", "Value", "Source"))
	s.await(1, metadataRequest(s.name("sized"), s.name("defaults"), s.name("assigned")), errorFree)
	s.compare("assignment", 1, metadataRequest(s.name("assigned")), "Partition", "Leader", "Replicas")
	s.compare("again", controller, req, fields...)
	s.at(2).compare("oldest version", controller, createRequest(sizedTopic(s.name("old"), 1, 1)), "Topic")
}

func playCreateTopicsRefused(s *side) {
	name, controller := s.name("t"), s.controller()
	s.topic("dot.ted", nil, []int32{1})
	try := func(label string, topics ...kmsg.CreateTopicsRequestTopic) {
		s.compare(label, controller, createRequest(topics...), "NumPartitions", "ReplicationFactor")
	}
	configured := func(config, value string) kmsg.CreateTopicsRequestTopic {
		return assignedTopic(name, map[string]string{config: value}, []int32{1})
	}
	for _, bad := range []string{"", ".", "..", "no spaces", "tópico", strings.Repeat("x", 250), s.name("dot_ted")} {
		try(fmt.Sprintf("name %.7q", bad), sizedTopic(bad, 1, 1))
	}
	try("no partitions", sizedTopic(name, 0, 1))
	try("negative partitions", sizedTopic(name, -2, 1))
	try("no replicas", sizedTopic(name, 1, 0))
	try("more replicas than brokers", sizedTopic(name, 1, 4))
	try("repeated replica", assignedTopic(name, nil, []int32{1, 1}))
	try("uneven replicas", assignedTopic(name, nil, []int32{1, 2}, []int32{1}))
	both := assignedTopic(name, nil, []int32{1})
	gap := assignedTopic(name, nil, []int32{1})
	null := configured("retention.ms", "")
	both.NumPartitions, gap.ReplicaAssignment[0].Partition, null.Configs[0].Value = 1, 1, nil
	try("count and assignment", both)
	try("gap in the assignment", gap)
	try("null config", null)
	try("unknown config", configured("no.such.config", "1"))
	try("not a number", configured("retention.ms", "soon"))
	try("out of range", configured("min.insync.replicas", "0"))
	try("not a choice", configured("cleanup.policy", "shred"))
	if s.since(4, 0) { // a ZooKeeper cluster would try these, or answer twice
		try("named twice", sizedTopic(name, 1, 1), sizedTopic(name, 2, 1))
		try("unknown broker", assignedTopic(name, nil, []int32{9}))
		try("empty replica list", assignedTopic(name, nil, []int32{}))
		try("absurd count", sizedTopic(name, 2_000_000_000, 1))
		try("too many in all", sizedTopic(name, 6000, 1), sizedTopic(s.name("u"), 6000, 1))
		try("reserved name", sizedTopic("__cluster_metadata", 1, 1))
	}
	s.compare("nothing was created", controller, metadataRequest(name))
}

func playPlacement(s *side) {
	s.must(s.controller(), createRequest(sizedTopic(s.name("t"), 6, 2)))
	leaders, distinct := map[int32]int{}, true
	placed := s.await(1, metadataRequest(s.name("t")), errorFree).(*kmsg.MetadataResponse).Topics[0].Partitions
	for _, p := range placed {
		leaders[p.Replicas[0]]++
		distinct = distinct && p.Replicas[0] != p.Replicas[1]
	}
	s.note("preferred leaders %v, replicas distinct: %t", leaders, distinct)
}

func deleteRequest(topics ...kmsg.DeleteTopicsRequestTopic) *kmsg.DeleteTopicsRequest {
	return &kmsg.DeleteTopicsRequest{Topics: topics, TimeoutMillis: requestTimeout}
}

func playDeleteTopics(s *side) {
	type ref = kmsg.DeleteTopicsRequestTopic
	a, idA := s.topic("a", nil, []int32{1})
	b, idB := s.topic("b", nil, []int32{2})
	c, _ := s.topic("c", nil, []int32{3})
	controller := s.controller()
	s.compare("missing", controller, deleteRequest(ref{Topic: new(s.name("missing"))}), "Topic")
	s.compare("missing id", controller, deleteRequest(ref{TopicID: [16]byte{1, 2, 3}}), "Topic")
	if s.since(4, 0) {
		s.compare("name and id", controller, deleteRequest(ref{Topic: &a, TopicID: idA}), "Topic")
		s.compare("neither", controller, deleteRequest(ref{}), "Topic")
		s.compare("named twice", controller, deleteRequest(ref{Topic: &a}, ref{Topic: &a}), "Topic")
		s.compare("by name and by id", controller, deleteRequest(ref{Topic: &a}, ref{TopicID: idA}), "Topic")
	}
	s.compare("by name", controller, deleteRequest(ref{Topic: &a}), "Topic")
	s.compare("by id", controller, deleteRequest(ref{TopicID: idB}), "Topic")
	s.at(1).compare("oldest version", controller,
		&kmsg.DeleteTopicsRequest{TopicNames: []string{c}, TimeoutMillis: requestTimeout}, "Topic")
	for _, topic := range []string{a, b, c} {
		s.note("%s", outline(s.await(1, metadataRequest(topic), showing("UNKNOWN_TOPIC")), "Topic"))
	}
}

func growRequest(topic string, count int32, replicas ...[]int32) *kmsg.CreatePartitionsRequest {
	t := kmsg.CreatePartitionsRequestTopic{Topic: topic, Count: count}
	for _, brokers := range replicas {
		t.Assignment = append(t.Assignment, kmsg.CreatePartitionsRequestTopicAssignment{Replicas: brokers})
	}
	return &kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{t}, TimeoutMillis: requestTimeout}
}

func playCreatePartitions(s *side) {
	topic, _ := s.topic("t", nil, []int32{1, 2}, []int32{2, 3})
	controller := s.controller()
	s.compare("missing", controller, growRequest(s.name("missing"), 3))
	s.compare("same count", controller, growRequest(topic, 2))
	s.compare("fewer", controller, growRequest(topic, 1))
	s.compare("too few lists", controller, growRequest(topic, 4, []int32{1, 2}))
	s.compare("too few replicas", controller, growRequest(topic, 3, []int32{1}))
	s.compare("unknown broker", controller, growRequest(topic, 3, []int32{1, 9}))
	twice, dry := growRequest(topic, 3), growRequest(topic, 9)
	twice.Topics, dry.ValidateOnly = slices.Repeat(twice.Topics, 2), true
	s.compare("named twice", controller, twice)
	s.compare("validate", controller, dry)
	s.compare("assigned", controller, growRequest(topic, 3, []int32{3, 1}))
	s.await(controller, metadataRequest(topic), showing("Partition:2", "Partition"))
	s.note("%s", outline(s.await(controller, metadataRequest(topic), errorFree), "Partition", "Replicas"))
	s.compare("placed", controller, growRequest(topic, 5))
	grown := s.await(controller, metadataRequest(topic), showing("Partition:4", "Partition"))
	s.note("%d replicas", len(grown.(*kmsg.MetadataResponse).Topics[0].Partitions[4].Replicas))
}

func electRequest(electionType int8, topic string, partitions ...int32) *kmsg.ElectLeadersRequest {
	return &kmsg.ElectLeadersRequest{
		ElectionType: electionType, TimeoutMillis: requestTimeout,
		Topics: []kmsg.ElectLeadersRequestTopic{{Topic: topic, Partitions: partitions}},
	}
}

func reassignRequest(topic string, partition int32, replicas []int32) *kmsg.AlterPartitionAssignmentsRequest {
	return &kmsg.AlterPartitionAssignmentsRequest{
		TimeoutMillis: requestTimeout, AllowReplicationFactorChange: true,
		Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{{
			Topic: topic,
			Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{
				Partition: partition, Replicas: replicas,
			}},
		}},
	}
}

func listReassignmentsRequest(topic string, partitions ...int32) *kmsg.ListPartitionReassignmentsRequest {
	return &kmsg.ListPartitionReassignmentsRequest{
		TimeoutMillis: requestTimeout,
		Topics:        []kmsg.ListPartitionReassignmentsRequestTopic{{Topic: topic, Partitions: partitions}},
	}
}

// awaitPartitions waits until the brokers show text for a topic, and notes the state.
func (s *side) awaitPartitions(topic, text string, brokers ...int32) {
	s.t.Helper()
	fields := []string{"Leader", "Replicas"}
	var resp kmsg.Response
	for _, broker := range brokers {
		resp = s.await(broker, metadataRequest(topic), showing(text, fields...))
	}
	if s.since(4, 0) { // ZooKeeper's controller raises the epoch more often
		fields = append(fields, "LeaderEpoch", "OfflineReplicas")
	}
	s.note("%s", outline(resp, fields...))
}

func playPreferredElection(s *side) {
	topic, _ := s.topic("t", nil, []int32{1, 2})
	controller := s.controller()
	s.compare("not needed, and no such partition", controller, electRequest(0, topic, 0, 7), "Partition")
	s.compare("unclean not needed", controller, electRequest(1, topic, 0), "Partition")
	s.compare("no such topic", controller, electRequest(0, s.name("missing"), 0), "Partition")
	s.must(controller, reassignRequest(topic, 0, []int32{2, 1}))
	s.awaitPartitions(topic, "Replicas:[2 1]", parityBrokers()...)
	s.compare("elect", controller, electRequest(0, topic, 0), "Partition")
	s.awaitPartitions(topic, "Leader:2", parityBrokers()...)
}

func playReassignment(s *side) {
	topic, id := s.topic("t", nil, []int32{1})
	s.must(1, produceRequest(topic, id, 0, -1, recordBatch{values: 3}.encode()))
	controller := s.controller()
	try := func(label string, req kmsg.Request) { s.compare(label, controller, req, "Partition") }
	try("no such topic", reassignRequest(s.name("missing"), 0, []int32{1}))
	try("no such partition", reassignRequest(topic, 7, []int32{1}))
	try("no replicas", reassignRequest(topic, 0, []int32{}))
	try("repeated replica", reassignRequest(topic, 0, []int32{2, 2}))
	try("unknown broker", reassignRequest(topic, 0, []int32{9}))
	try("nothing to cancel", reassignRequest(topic, 0, nil))
	try("nothing to list", listReassignmentsRequest(topic, 0, 7))
	if s.since(4, 1) {
		fixed := reassignRequest(topic, 0, []int32{2, 3})
		fixed.AllowReplicationFactorChange = false
		try("replication factor fixed", fixed)
	}
	try("move", reassignRequest(topic, 0, []int32{3, 2}))
	s.awaitPartitions(topic, "Leader:3 Replicas:[3 2]}", parityBrokers()...)
	s.note("copied: %s", outline(s.await(3, listOffsetsRequest(topic, 0, -1), showing("Offset:3", "Offset")), "Offset"))
	s.note("the old leader: %s", outline(s.await(1, listOffsetsRequest(topic, 0, -1), showing("NOT_LEADER"))))
}

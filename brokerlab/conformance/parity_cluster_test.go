package conformance

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func clusterScenarios() []parityScenario {
	return []parityScenario{
		{name: "api versions", play: playAPIVersions},
		{name: "metadata", play: playMetadata},
		{name: "metadata creates topics", play: playAutoCreation},
		{name: "describe cluster", play: playDescribeCluster},
		{name: "describe topic partitions", since: [2]int{4, 0}, play: playDescribeTopicPartitions},
		{name: "quorum", since: [2]int{4, 0}, play: playQuorum},
		{name: "features", since: [2]int{4, 0}, play: playFeatures},
		{name: "controller requests on another broker", play: playWrongController},
	}
}

func metadataRequest(topics ...string) *kmsg.MetadataRequest {
	req := &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}
	for _, topic := range topics {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	return req
}

func playAPIVersions(s *side) {
	request := func(software string) *kmsg.ApiVersionsRequest {
		req := kmsg.NewPtrApiVersionsRequest()
		req.ClientSoftwareName, req.ClientSoftwareVersion = software, "1.0"
		return req
	}
	s.compare("newest", 1, request("parity"))
	s.at(0).compare("version 0", 1, request(""))
	s.compare("malformed software name", 1, request("no spaces"))
	s.at(99).compare("unsupported version of another API", 1, metadataRequest())
}

func playMetadata(s *side) {
	topic, id := s.topic("t", nil, []int32{1, 2, 3}, []int32{3, 1, 2})
	fields := []string{
		"Topic", "IsInternal", "Partition", "Leader", "LeaderEpoch",
		"Replicas", "ISR", "OfflineReplicas", "AuthorizedOperations",
	}
	s.compare("brokers only", 2, metadataRequest(), "NodeID", "Rack", "Topic")
	for _, version := range []int16{1, 4, 8, 12} {
		s.at(version).compare("by name", 2, metadataRequest(topic, topic), fields...)
	}
	s.compare("missing and invalid", 2, metadataRequest(s.name("missing"), "no spaces", ""), fields...)

	req := metadataRequest(topic)
	req.IncludeClusterAuthorizedOperations, req.IncludeTopicAuthorizedOperations = true, true
	s.at(10).compare("authorized operations", 2, req, "AuthorizedOperations")

	byID := &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{TopicID: id}, {TopicID: [16]byte{1, 2, 3}}}}
	s.compare("by id", 2, byID, "Topic", "Partition")
	s.at(11).compare("by id before version 12", 2, byID)

	all := s.must(2, metadataRequest()).(*kmsg.MetadataResponse)
	s.note("controller is a broker: %t", slices.Contains(parityBrokers(), all.ControllerID))
	all = s.ask(2, &kmsg.MetadataRequest{}).(*kmsg.MetadataResponse)
	s.note("listed among all: %t",
		slices.ContainsFunc(all.Topics, func(t kmsg.MetadataResponseTopic) bool { return t.TopicID == id }))
}

func playAutoCreation(s *side) {
	req := metadataRequest(s.name("auto"), "no spaces")
	req.AllowAutoTopicCreation = true
	if s.since(4, 0) { // with ZooKeeper, the first answer is LEADER_NOT_AVAILABLE
		s.compare("first answer", 2, req, "Topic", "Partition")
	} else {
		s.ask(2, req)
	}
	created := s.await(2, metadataRequest(s.name("auto")), errorFree).(*kmsg.MetadataResponse).Topics[0]
	s.note("%d partitions of %d replicas", len(created.Partitions), len(created.Partitions[0].Replicas))
}

func playDescribeCluster(s *side) {
	fields := []string{"NodeID", "Rack", "IsFenced", "ClusterAuthorizedOperations"}
	resp := s.compare("brokers", 3, &kmsg.DescribeClusterRequest{EndpointType: 1},
		fields...).(*kmsg.DescribeClusterResponse)
	s.note("same id as in Metadata: %t",
		resp.ClusterID == *s.must(1, metadataRequest()).(*kmsg.MetadataResponse).ClusterID)
	s.compare("with operations", 3,
		&kmsg.DescribeClusterRequest{EndpointType: 1, IncludeClusterAuthorizedOperations: true}, fields...)
	s.compare("controllers", 3, &kmsg.DescribeClusterRequest{EndpointType: 2}, fields...)
	s.compare("unknown endpoint type", 3, &kmsg.DescribeClusterRequest{EndpointType: 9}, fields...)
}

func playDescribeTopicPartitions(s *side) {
	a, _ := s.topic("a", nil, []int32{1, 2}, []int32{2, 3}, []int32{3, 1})
	b, _ := s.topic("b", nil, []int32{2})
	page := func(label string, limit int32, cursor *kmsg.DescribeTopicPartitionsRequestCursor, topics ...string) {
		req := &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: limit, Cursor: cursor}
		for _, topic := range topics {
			req.Topics = append(req.Topics, kmsg.DescribeTopicPartitionsRequestTopic{Topic: topic})
		}
		s.compare(label, 1, req, "Topic", "Partition", "LeaderID", "LeaderEpoch",
			"Replicas", "ISR", "EligibleLeaderReplicas", "AuthorizedOperations")
	}
	page("whole", 100, nil, b, a, s.name("missing"), "no spaces")
	page("ends inside a topic", 2, nil, a, b)
	page("ends between topics", 3, nil, a, b)
	page("from a cursor", 2, &kmsg.DescribeTopicPartitionsRequestCursor{Topic: a, Partition: 2}, a, b)
	page("cursor outside the request", 2, &kmsg.DescribeTopicPartitionsRequestCursor{Topic: b}, a)
	page("negative cursor", 2, &kmsg.DescribeTopicPartitionsRequestCursor{Topic: a, Partition: -1}, a)
}

func quorumRequest(topic string) *kmsg.DescribeQuorumRequest {
	return &kmsg.DescribeQuorumRequest{
		Topics: []kmsg.DescribeQuorumRequestTopic{{
			Topic: topic, Partitions: make([]kmsg.DescribeQuorumRequestTopicPartition, 1),
		}},
	}
}

func playQuorum(s *side) {
	resp := s.await(2, quorumRequest("__cluster_metadata"), errorFree).(*kmsg.DescribeQuorumResponse)
	quorum := resp.Topics[0].Partitions[0]
	s.note("%s", outline(resp, "Topic", "Partition", "NodeID", "Name", "ReplicaID"))
	s.note("led by a voter: %t, has committed: %t",
		slices.Contains(parityBrokers(), quorum.LeaderID), quorum.HighWatermark > 0)
	s.compare("another topic", 2, quorumRequest("other"), "Topic", "Partition")
}

func playFeatures(s *side) {
	const upgrade, downgrade = 1, 2
	check := func(s *side, label, feature string, level int16, upgradeType int8) {
		req := &kmsg.UpdateFeaturesRequest{TimeoutMillis: requestTimeout, ValidateOnly: true}
		req.FeatureUpdates = []kmsg.UpdateFeaturesRequestFeatureUpdate{
			{Feature: feature, MaxVersionLevel: level, UpgradeType: upgradeType},
		}
		s.compare(label, 2, req, "Feature")
	}
	for _, s := range []*side{s.at(1), s.at(2)} {
		check(s, "same level", "group.version", 1, upgrade)
		check(s, "allowed downgrade", "group.version", 0, downgrade)
		check(s, "downgrade not allowed", "group.version", 0, upgrade)
		check(s, "too high", "group.version", 99, upgrade)
		check(s, "negative", "group.version", -1, downgrade)
		check(s, "unknown feature", "no.such.version", 1, upgrade)
		check(s, "unknown upgrade type", "group.version", 1, 0)
		check(s, "metadata.version back", "metadata.version", 7, downgrade)
		check(s, "transactions version 1", "transaction.version", 1, downgrade)
		check(s, "transactions version 3", "transaction.version", 3, upgrade)
	}
	if !s.since(4, 4) {
		return
	}
	check(s, "metadata.version one back", "metadata.version", 32, downgrade)
	req := kmsg.NewPtrApiVersionsRequest()
	req.ClientSoftwareName, req.ClientSoftwareVersion = "parity", "1"
	resp := s.must(1, req).(*kmsg.ApiVersionsResponse)
	// The lab has no streams groups and a fixed quorum. Share groups have scenarios of their own.
	others := []string{"kraft.version", "share.version", "streams.version"}
	resp.SupportedFeatures = slices.DeleteFunc(resp.SupportedFeatures,
		func(f kmsg.ApiVersionsResponseSupportedFeature) bool { return slices.Contains(others, f.Name) })
	resp.FinalizedFeatures = slices.DeleteFunc(resp.FinalizedFeatures,
		func(f kmsg.ApiVersionsResponseFinalizedFeature) bool { return slices.Contains(others, f.Name) })
	resp.ApiKeys = nil
	s.note("levels: %s", outline(resp, "Name", "MinVersion", "MaxVersion", "MaxVersionLevel"))
}

// playWrongController sees NOT_CONTROLLER with ZooKeeper, and forwarding with KRaft.
func playWrongController(s *side) {
	topic, _ := s.topic("t", nil, []int32{1, 2})
	other := s.controller()%3 + 1
	s.compare("create", other, createRequest(sizedTopic(s.name("new"), 1, 1)), "Topic")
	s.compare("elect", other, electRequest(0, topic, 0), "Partition")
	s.compare("reassign", other, reassignRequest(topic, 0, []int32{1, 2}), "Partition")
	s.compare("list reassignments", other, listReassignmentsRequest(topic, 0))
	s.compare("users", other, &kmsg.AlterUserSCRAMCredentialsRequest{
		Deletions: []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: s.name("u"), Mechanism: 1}},
	})
	s.compare("topic config", other, setRequest(kmsg.ConfigResourceTypeTopic, topic, "retention.ms", "1000000"))
	s.compare("grow", other, growRequest(topic, 2), "Topic")
	s.compare("delete", other, deleteRequest(kmsg.DeleteTopicsRequestTopic{Topic: &topic}), "Topic")
}

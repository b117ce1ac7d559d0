package conformance

import "github.com/twmb/franz-go/pkg/kmsg"

func outageScenarios() []parityScenario {
	return []parityScenario{{name: "a broker is down", since: [2]int{4, 0}, alone: true, play: playOutage}}
}

func playOutage(s *side) {
	lone, _ := s.topic("lone", nil, []int32{3})
	strict, strictID := s.topic("strict", map[string]string{"min.insync.replicas": "2"}, []int32{3, 1})
	capped, _ := s.topic("capped", map[string]string{"min.insync.replicas": "3"}, []int32{3, 1})
	moving, _ := s.topic("moving", nil, []int32{1, 2})
	if err := s.cluster.stop(3); err != nil {
		s.t.Fatal(err)
	}
	for _, broker := range []int32{1, 2} {
		s.note("%s", outline(s.await(broker, metadataRequest(), not(showing("NodeID:3", "NodeID"))), "NodeID"))
	}
	// The stopped node may have led the quorum.
	s.await(1, listReassignmentsRequest(moving, 0), errorFree)
	s.compare("fenced brokers", 1,
		&kmsg.DescribeClusterRequest{EndpointType: 1, IncludeFencedBrokers: true}, "NodeID", "IsFenced")
	s.awaitPartitions(lone, "Leader:-1", 1)
	s.awaitPartitions(strict, "Leader:1", 1)
	s.noteEligible(lone, -1)
	s.noteEligible(strict, 1)
	s.noteEligible(capped, 1)

	s.await(1, epochRequest(strict, 0, -1, 0), errorFree)
	batch := recordBatch{values: 1}.encode()
	s.compare("acks=all below the minimum", 1, produceRequest(strict, strictID, 0, -1, batch), "BaseOffset")
	s.compare("acks=1 below the minimum", 1, produceRequest(strict, strictID, 0, 1, batch), "BaseOffset")
	s.compare("the high watermark stands still", 1, listOffsetsRequest(strict, 0, -1), "Offset")
	s.compare("offline partition", 1, listOffsetsRequest(lone, 0, -1))

	s.compare("preferred leader is down", 1, electRequest(0, strict, 0), "Partition")
	s.compare("no replica to elect", 1, electRequest(1, lone, 0), "Partition")
	s.compare("create on the stopped broker", 1, createRequest(assignedTopic(s.name("new"), nil, []int32{3})))
	s.compare("create with three replicas", 1, createRequest(sizedTopic(s.name("three"), 1, 3)), "ReplicationFactor")

	fields := []string{"Partition", "Replicas", "AddingReplicas", "RemovingReplicas"}
	s.compare("move to the stopped broker", 1, reassignRequest(moving, 0, []int32{3, 2}), "Partition")
	s.compare("under way", 2, listReassignmentsRequest(moving, 0), fields...)
	s.awaitPartitions(moving, "Replicas:[3 2 1]", 1)
	s.compare("cancel", 1, reassignRequest(moving, 0, nil), "Partition")
	s.compare("cancelled", 2, listReassignmentsRequest(moving, 0), fields...)
	s.awaitPartitions(moving, "Replicas:[2 1]", 1)

	playUnregister(s)
	s.noteEligible(lone, -1)
}

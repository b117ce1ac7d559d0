package conformance

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func diskScenarios() []parityScenario {
	return []parityScenario{
		{name: "the minimum ISR with ELR", since: [2]int{4, 1}, play: playSharedMinISR},
		{name: "cordons", since: [2]int{4, 4}, alone: true, play: playCordons},
	}
}

func playSharedMinISR(s *side) {
	const name = "min.insync.replicas"
	s.compare("the default", 1, describeConfigsRequest(brokerKind, "", name), "Value", "Source")
	s.compare("set for one broker", 1, setRequest(brokerKind, "1", name, "2"))
	s.compare("remove the default", 1, unsetRequest(brokerKind, "", name))
}

// logDirsOf returns a broker's log directories, sorted by path.
func (s *side) logDirsOf(broker int32) (paths []string) {
	for _, dir := range s.must(broker, &kmsg.DescribeLogDirsRequest{}).(*kmsg.DescribeLogDirsResponse).Dirs {
		paths = append(paths, dir.Dir)
	}
	slices.Sort(paths)
	return paths
}

func playCordons(s *side) {
	const name = "cordoned.log.dirs"
	topic, _ := s.topic("t", nil, []int32{3, 1})
	dirs := s.logDirsOf(3)
	noDirs := &kmsg.DescribeLogDirsRequest{Topics: []kmsg.DescribeLogDirsRequestTopic{}}
	probe := createRequest(assignedTopic(s.name("probe"), nil, []int32{3}))
	probe.ValidateOnly = true

	s.noteConfigs(3, brokerKind, "3", name)
	s.compare("an unknown directory", 3, setRequest(brokerKind, "3", name, "/no/such/dir"))
	s.compare("a star among others", 3, setRequest(brokerKind, "3", name, "*,"+dirs[0]))
	s.compare("for all brokers", 3, setRequest(brokerKind, "", name, "*"))
	s.compare("one directory", 3, setRequest(brokerKind, "3", name, dirs[0]))
	s.note("%s", outline(s.await(3, noDirs, showing("true", "IsCordoned")), "IsCordoned"))
	s.compare("move into it", 3, moveDirRequest(dirs[0], topic, 0), "Partition")
	s.compare("the other one is open", 1, probe)

	s.compare("all directories", 3, setRequest(brokerKind, "3", name, "*"))
	s.note("%s", outline(s.await(1, probe, not(errorFree))))
	s.compare("reassign with a replica that is there", 1, reassignRequest(topic, 0, []int32{3, 2}), "Partition")
	s.compare("grow onto it", 1, growRequest(topic, 2, []int32{1, 3}))
	s.compare("too few are left", 1, createRequest(sizedTopic(s.name("three"), 1, 3)))

	s.compare("lift the cordon", 3, unsetRequest(brokerKind, "3", name))
	s.await(1, probe, errorFree)
}

// noteEligible notes who is in sync and who may lead, once broker 1 shows the given leader.
func (s *side) noteEligible(topic string, leader int32) {
	req := &kmsg.DescribeTopicPartitionsRequest{
		Topics: []kmsg.DescribeTopicPartitionsRequestTopic{{Topic: topic}}, ResponsePartitionLimit: 1,
	}
	resp := s.await(1, req, showing(fmt.Sprint("LeaderID:", leader), "LeaderID"))
	s.note("%s", outline(resp, "ISR", "EligibleLeaderReplicas", "LastKnownELR", "OfflineReplicas"))
}

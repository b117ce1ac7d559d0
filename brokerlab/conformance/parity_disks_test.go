package conformance

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func diskScenarios() []parityScenario {
	return []parityScenario{
		{name: "the minimum ISR with ELR", since: [2]int{4, 1}, play: playSharedMinISR},
		{name: "cordons", since: [2]int{4, 4}, alone: true, play: playCordons},
		{name: "a failed directory", since: [2]int{4, 0}, alone: true, play: playFailedDirectory},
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

// breakDirectory puts a file in the place of a log directory. Kafka notices when it next writes there.
func breakDirectory(dir string) error {
	return errors.Join(os.Rename(dir, dir+"-lost"), os.WriteFile(dir, nil, 0o600))
}

// placeIn moves broker 2's replica of a topic into a directory, and waits until it is only there.
func (s *side) placeIn(dir, topic string) {
	s.await(2, moveDirRequest(dir, topic, 0), errorFree)
	req := &kmsg.DescribeLogDirsRequest{
		Topics: []kmsg.DescribeLogDirsRequestTopic{{Topic: topic, Partitions: []int32{0}}},
	}
	s.await(2, req, func(resp kmsg.Response) bool {
		for _, d := range resp.(*kmsg.DescribeLogDirsResponse).Dirs {
			if held := len(d.Topics) > 0; held != (d.Dir == dir) || held && d.Topics[0].Partitions[0].IsFuture {
				return false
			}
		}
		return true
	})
}

// playFailedDirectory leaves broker 2 with its first directory, in which Kafka keeps the metadata log.
func playFailedDirectory(s *side) {
	dirs := s.logDirsOf(2)
	shared, sharedID := s.topic("shared", nil, []int32{2, 1})
	lone, _ := s.topic("lone", nil, []int32{2})
	spared, sparedID := s.topic("spared", nil, []int32{2})
	s.placeIn(dirs[1], shared)
	s.placeIn(dirs[1], lone)
	s.placeIn(dirs[0], spared)
	if err := s.cluster.failDisk(2, dirs[1]); err != nil {
		s.t.Fatal(err)
	}
	s.noteEligible(shared, 1)
	s.noteEligible(lone, -1)
	s.noteEligible(spared, 2)

	batch := recordBatch{values: 1}.encode()
	s.compare("produce to the failed replica", 2, produceRequest(shared, sharedID, 0, 1, batch))
	s.compare("fetch from it", 2, fetchRequest(shared, sharedID, 0, 0))
	s.compare("its offsets", 2, listOffsetsRequest(lone, 0, -1))
	s.compare("produce to the other directory", 2, produceRequest(spared, sparedID, 0, -1, batch))
	s.compare("move into the failed directory", 2, moveDirRequest(dirs[1], spared, 0))
	s.compare("move out of it", 2, moveDirRequest(dirs[0], lone, 0))
	s.compare("elect the failed replica", 1, electRequest(1, lone, 0))
	for _, d := range s.ask(2, &kmsg.DescribeLogDirsRequest{}).(*kmsg.DescribeLogDirsResponse).Dirs {
		if d.Dir == dirs[1] {
			s.note("code %d, %d topics, %d of %d bytes", d.ErrorCode, len(d.Topics), d.UsableBytes, d.TotalBytes)
		}
	}
}

package conformance

import "github.com/twmb/franz-go/pkg/kmsg"

// A stateKey builds the requests that brokers send to a share coordinator.
type stateKey struct {
	group     string
	topic     [16]byte
	partition int32
}

func (k stateKey) initialize(stateEpoch int32, start int64) *kmsg.InitializeShareGroupStateRequest {
	partitions := []kmsg.InitializeShareGroupStateRequestTopicPartition{
		{Partition: k.partition, StateEpoch: stateEpoch, StartOffset: start},
	}
	return &kmsg.InitializeShareGroupStateRequest{
		GroupID: k.group,
		Topics:  []kmsg.InitializeShareGroupStateRequestTopic{{TopicID: k.topic, Partitions: partitions}},
	}
}

func (k stateKey) read(leaderEpoch int32) *kmsg.ReadShareGroupStateRequest {
	partitions := []kmsg.ReadShareGroupStateRequestTopicPartition{{Partition: k.partition, LeaderEpoch: leaderEpoch}}
	return &kmsg.ReadShareGroupStateRequest{
		GroupID: k.group, Topics: []kmsg.ReadShareGroupStateRequestTopic{{TopicID: k.topic, Partitions: partitions}},
	}
}

// write takes each batch as its first offset, last offset, state and delivery count.
// It says that as many records are complete as there are batches.
func (k stateKey) write(
	stateEpoch, leaderEpoch int32, start int64, batches ...[4]int64,
) *kmsg.WriteShareGroupStateRequest {
	p := kmsg.WriteShareGroupStateRequestTopicPartition{
		Partition: k.partition, StateEpoch: stateEpoch, LeaderEpoch: leaderEpoch,
		StartOffset: start, DeliveryCompleteCount: int32(len(batches)),
	}
	for _, b := range batches {
		p.StateBatches = append(p.StateBatches, kmsg.WriteShareGroupStateRequestTopicPartitionStateBatch{
			FirstOffset: b[0], LastOffset: b[1], DeliveryState: int8(b[2]), DeliveryCount: int16(b[3]),
		})
	}
	return &kmsg.WriteShareGroupStateRequest{GroupID: k.group, Topics: []kmsg.WriteShareGroupStateRequestTopic{{
		TopicID: k.topic, Partitions: []kmsg.WriteShareGroupStateRequestTopicPartition{p},
	}}}
}

func (k stateKey) summary() *kmsg.ReadShareGroupStateSummaryRequest {
	partitions := []kmsg.ReadShareGroupStateSummaryRequestTopicPartition{{Partition: k.partition}}
	return &kmsg.ReadShareGroupStateSummaryRequest{
		GroupID: k.group,
		Topics:  []kmsg.ReadShareGroupStateSummaryRequestTopic{{TopicID: k.topic, Partitions: partitions}},
	}
}

func (k stateKey) delete() *kmsg.DeleteShareGroupStateRequest {
	partitions := []kmsg.DeleteShareGroupStateRequestTopicPartition{{Partition: k.partition}}
	return &kmsg.DeleteShareGroupStateRequest{
		GroupID: k.group, Topics: []kmsg.DeleteShareGroupStateRequestTopic{{TopicID: k.topic, Partitions: partitions}},
	}
}

func stateFields() []string {
	return []string{"StateEpoch", "StartOffset", "FirstOffset", "LastOffset", "DeliveryState", "DeliveryCount"}
}

func playShareState(s *side) {
	_, id := s.topic("t", nil, []int32{1})
	group := s.name("with:colon")
	key, broker := stateKey{group, id, 0}, s.shareCoordinator(group, id)
	summed := []string{"StateEpoch", "LeaderEpoch", "StartOffset", "DeliveryCompleteCount"}
	s.compare("a group id as a key", 1, findCoordinatorRequest(shareKeyType, "g"))
	s.compare("a bad topic id in a key", 1, findCoordinatorRequest(shareKeyType, "g:t:0"))
	s.at(5).compare("a share key before version 6", 1, findCoordinatorRequest(shareKeyType, shareKey(group, id, 0)))
	s.compare("read nothing", broker, key.read(0))
	s.compare("write to nothing", broker, key.write(0, 0, 0))
	s.compare("summary of nothing", broker, key.summary(), summed...)
	s.compare("delete nothing", broker, key.delete())
	for _, req := range []kmsg.Request{key.initialize(0, 0), key.read(0), key.write(0, 0, 0), key.summary()} {
		s.compare("another broker, "+kmsg.NameForKey(req.Key()), anotherBroker(broker), req)
	}
	s.compare("no group id", broker, stateKey{"", id, 0}.read(0), "Partition")
	unknown := stateKey{group, id, 7}
	for _, asked := range parityBrokers() { // one of them is its coordinator
		resp := s.await(asked, unknown.initialize(0, 0), not(showing("LOAD")))
		if !showing("NOT_COORDINATOR")(resp) {
			s.note("an unknown partition: %s", outline(resp))
		}
	}

	s.compare("initialize with a negative epoch", broker, key.initialize(-1, 0))
	s.compare("initialize", broker, key.initialize(3, -1))
	s.compare("summary without a start", broker, key.summary(), summed...)
	s.compare("initialize with an old epoch", broker, key.initialize(2, 0))
	s.compare("read", broker, key.read(5), stateFields()...)
	s.compare("read by an old leader", broker, key.read(4))
	s.compare("write by an old leader", broker, key.write(3, 4, 0))
	s.compare("write with an old state epoch", broker, key.write(2, 5, 0))
	s.compare("write", broker, key.write(3, 5, 10, [4]int64{5, 19, 0, 2}, [4]int64{30, 39, 2, 1}))
	s.compare("overlapping write", broker,
		key.write(3, 5, 8, [4]int64{12, 14, 2, 2}, [4]int64{18, 32, 0, 1}, [4]int64{40, 41, 2, 1}))
	s.compare("combined", broker, key.read(5), stateFields()...)
	s.compare("summary", broker, key.summary(), summed...)
	s.at(0).compare("write, version 0", broker, key.write(3, 5, 31))
	s.compare("trimmed", broker, key.read(6), stateFields()...)
	s.compare("summary after version 0", broker, key.summary(), summed...)
	s.at(0).compare("summary, version 0", broker, key.summary(), summed...)
	s.compare("reset", broker, key.initialize(4, 2))
	s.compare("after the reset", broker, key.read(6), stateFields()...)
	s.compare("delete", broker, key.delete())
	s.compare("deleted", broker, key.read(6))
}

package conformance

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func dataScenarios() []parityScenario {
	return []parityScenario{
		{name: "produce", play: playProduce},
		{name: "produce refused", play: playProduceRefused},
		{name: "idempotent produce", play: playIdempotence},
		{name: "fetch", play: playFetch},
		{name: "list offsets", play: playListOffsets},
		{name: "requests at the wrong broker", play: playWrongLeader},
		{name: "leader epochs", since: [2]int{4, 0}, play: playLeaderEpochs},
		{name: "delete records", play: playDeleteRecords},
		{name: "markers", play: playMarkers},
		{name: "reads from a follower", play: playFollowerReads},
		{name: "log dirs", play: playLogDirs},
	}
}

// A recordBatch describes a batch whose records are 10 ms apart.
type recordBatch struct {
	values int
	size   int
	// at is the first timestamp, and the present if zero.
	at int64
	// producer is zero for a batch without a producer id.
	producer   int64
	epoch      int16
	sequence   int32
	attributes int16
}

func (b recordBatch) encode() []byte {
	if b.at == 0 {
		b.at = time.Now().UnixMilli()
	}
	if b.producer == 0 {
		b.producer, b.epoch, b.sequence = -1, -1, -1
	}
	batch := kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, Attributes: b.attributes,
		LastOffsetDelta: int32(b.values - 1), NumRecords: int32(b.values),
		FirstTimestamp: b.at, MaxTimestamp: b.at + int64(10*(b.values-1)),
		ProducerID: b.producer, ProducerEpoch: b.epoch, FirstSequence: b.sequence,
	}
	for i := range b.values {
		record := kmsg.Record{TimestampDelta64: int64(10 * i), OffsetDelta: int32(i), Value: make([]byte, b.size)}
		record.Length = int32(len(record.AppendTo(nil)) - 1)
		batch.Records = record.AppendTo(batch.Records)
	}
	raw := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(raw[8:], uint32(len(raw)-12))
	binary.BigEndian.PutUint32(raw[17:], crc32.Checksum(raw[21:], crc32.MakeTable(crc32.Castagnoli)))
	return raw
}

func produceRequest(topic string, id [16]byte, partition int32, acks int16, records []byte) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Acks: acks, TimeoutMillis: requestTimeout, Topics: []kmsg.ProduceRequestTopic{{
		Topic: topic, TopicID: id,
		Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: records}},
	}}}
}

func fetchRequest(topic string, id [16]byte, partition int32, offset int64) *kmsg.FetchRequest {
	req, p := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	p.Partition, p.FetchOffset, p.PartitionMaxBytes = partition, offset, 1<<20
	req.ReplicaID = -1
	req.Topics = []kmsg.FetchRequestTopic{{Topic: topic, TopicID: id, Partitions: []kmsg.FetchRequestTopicPartition{p}}}
	return req
}

func listOffsetsRequest(topic string, partition int32, timestamp int64) *kmsg.ListOffsetsRequest {
	p := kmsg.ListOffsetsRequestTopicPartition{Partition: partition, CurrentLeaderEpoch: -1, Timestamp: timestamp}
	return &kmsg.ListOffsetsRequest{
		ReplicaID: -1, TimeoutMillis: requestTimeout,
		Topics: []kmsg.ListOffsetsRequestTopic{{Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{p}}},
	}
}

func epochRequest(topic string, partition, current, wanted int32) *kmsg.OffsetForLeaderEpochRequest {
	return &kmsg.OffsetForLeaderEpochRequest{ReplicaID: -1, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{{
		Topic: topic,
		Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{
			Partition: partition, CurrentLeaderEpoch: current, LeaderEpoch: wanted,
		}},
	}}}
}

func deleteRecordsRequest(topic string, partition int32, offset int64) *kmsg.DeleteRecordsRequest {
	return &kmsg.DeleteRecordsRequest{TimeoutMillis: requestTimeout, Topics: []kmsg.DeleteRecordsRequestTopic{{
		Topic: topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: partition, Offset: offset}},
	}}}
}

func describeProducersRequest(topic string, partition int32) *kmsg.DescribeProducersRequest {
	return &kmsg.DescribeProducersRequest{
		Topics: []kmsg.DescribeProducersRequestTopic{{Topic: topic, Partitions: []int32{partition}}},
	}
}

// markerRequest writes an abort marker.
func markerRequest(topic string, partition int32, producer int64, epoch int16) *kmsg.WriteTxnMarkersRequest {
	return &kmsg.WriteTxnMarkersRequest{Markers: []kmsg.WriteTxnMarkersRequestMarker{{
		ProducerID: producer, ProducerEpoch: epoch,
		Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: topic, Partitions: []int32{partition}}},
	}}}
}

func moveDirRequest(dir, topic string, partition int32) *kmsg.AlterReplicaLogDirsRequest {
	return &kmsg.AlterReplicaLogDirsRequest{Dirs: []kmsg.AlterReplicaLogDirsRequestDir{{
		Dir: dir, Topics: []kmsg.AlterReplicaLogDirsRequestDirTopic{{Topic: topic, Partitions: []int32{partition}}},
	}}}
}

// noteFetch notes a Fetch response, with the header of each whole batch in it.
func (s *side) noteFetch(label string, broker int32, req *kmsg.FetchRequest) {
	s.t.Helper()
	resp := s.ask(broker, req).(*kmsg.FetchResponse)
	label += ": " + outline(resp, "HighWatermark", "LastStableOffset", "LogStartOffset", "EndOffset", "FirstOffset")
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			var batch kmsg.RecordBatch
			for raw := p.RecordBatches; batch.ReadFrom(raw) == nil; raw = raw[12+batch.Length:] {
				label += fmt.Sprintf(" (%d+%d epoch %d attributes %#x)",
					batch.FirstOffset, batch.NumRecords, batch.PartitionLeaderEpoch, batch.Attributes)
			}
		}
	}
	s.note("%s", label)
}

func playProduce(s *side) {
	topic, id := s.topic("t", nil, []int32{1, 2, 3})
	stamped, stampedID := s.topic("stamped",
		map[string]string{"message.timestamp.type": "LogAppendTime", "compression.type": "gzip"}, []int32{1})
	fields := []string{"Partition", "BaseOffset", "LogAppendTime", "LogStartOffset"}
	s.compare("acks=1", 1, produceRequest(topic, id, 0, 1, recordBatch{values: 2}.encode()), fields...)
	s.at(3).compare("version 3", 1, produceRequest(topic, id, 0, -1, recordBatch{values: 1}.encode()), fields...)
	s.compare("acks=all", 1, produceRequest(topic, id, 0, -1, recordBatch{values: 3}.encode()), fields...)
	s.noteFetch("read back", 1, fetchRequest(topic, id, 0, 0))
	resp := s.must(1,
		produceRequest(stamped, stampedID, 0, -1, recordBatch{values: 2}.encode())).(*kmsg.ProduceResponse)
	s.note("has an append time: %t", resp.Topics[0].Partitions[0].LogAppendTime > 0)
	s.noteFetch("stamped and compressed by the broker", 1, fetchRequest(stamped, stampedID, 0, 0))
}

func playProduceRefused(s *side) {
	topic, id := s.topic("t",
		map[string]string{"max.message.bytes": "1000", "message.timestamp.after.max.ms": "3600000"}, []int32{1})
	compacted, compactedID := s.topic("compacted", map[string]string{"cleanup.policy": "compact"}, []int32{1})
	good := recordBatch{values: 2, size: 4}.encode()
	try := func(label string, records []byte) {
		s.compare(label, 1, produceRequest(topic, id, 0, -1, records), "BaseOffset")
	}
	flipped := slices.Clone(good)
	flipped[len(flipped)-2]++
	try("wrong CRC", flipped)
	try("cut short", good[:len(good)-3])
	try("no batch", []byte{})
	try("two batches", slices.Repeat(good, 2))
	try("too large", recordBatch{values: 1, size: 2000}.encode())
	try("from tomorrow", recordBatch{values: 1, at: time.Now().Add(24 * time.Hour).UnixMilli()}.encode())
	try("control batch", recordBatch{values: 1, attributes: 0x20}.encode())
	s.compare("acks=2", 1, produceRequest(topic, id, 0, 2, good), "BaseOffset")
	s.compare("no such partition", 1, produceRequest(topic, id, 7, -1, good), "BaseOffset")
	s.compare("no such topic", 1, produceRequest(s.name("missing"), [16]byte{1, 2, 3}, 0, -1, good), "BaseOffset")
	s.compare("acks=0 with an error", 1, produceRequest(topic, id, 7, 0, good))
	s.compare("no key for a compacted topic", 1,
		produceRequest(compacted, compactedID, 0, -1, recordBatch{values: 1}.encode()), "BaseOffset", "RelativeOffset")
	s.compare("nothing was appended", 1, listOffsetsRequest(topic, 0, -1), "Offset")
}

func playIdempotence(s *side) {
	topic, id := s.topic("t", nil, []int32{1})
	try := func(label string, epoch int16, sequence int32) {
		s.compare(label, 1, produceRequest(topic, id, 0, -1,
			recordBatch{values: 2, producer: 900_001, epoch: epoch, sequence: sequence}.encode()), "BaseOffset")
	}
	try("first", 1, 0)
	try("next", 1, 2)
	try("repeat", 1, 0)
	try("gap", 1, 6)
	try("old epoch", 0, 4)
	try("new epoch, not from zero", 2, 4)
	try("new epoch", 2, 0)
	for sequence := int32(2); sequence <= 10; sequence += 2 {
		try("more", 2, sequence)
	}
	try("repeat of the sixth last", 2, 0)
	s.compare("producers", 1, describeProducersRequest(topic, 0), "ProducerID",
		"ProducerEpoch", "LastSequence", "CoordinatorEpoch", "CurrentTxnStartOffset")
}

func playFetch(s *side) {
	topic, id := s.topic("t", nil, []int32{1})
	for range 3 {
		s.must(1, produceRequest(topic, id, 0, -1, recordBatch{values: 2, size: 100}.encode()))
	}
	s.noteFetch("inside a batch", 1, fetchRequest(topic, id, 0, 3))
	s.at(4).noteFetch("version 4", 1, fetchRequest(topic, id, 0, 0))
	s.noteFetch("at the end", 1, fetchRequest(topic, id, 0, 6))
	s.noteFetch("past the end", 1, fetchRequest(topic, id, 0, 7))
	s.noteFetch("no such partition", 1, fetchRequest(topic, id, 7, 0))
	s.noteFetch("no such id", 1, fetchRequest("", [16]byte{1, 2, 3}, 0, 0))
	s.at(12).noteFetch("no such name", 1, fetchRequest(s.name("missing"), id, 0, 0))
	tight, waiting := fetchRequest(topic, id, 0, 0), fetchRequest(topic, id, 0, 4)
	tight.Topics[0].Partitions[0].PartitionMaxBytes = 1
	s.noteFetch("one batch above the limit", 1, tight)
	waiting.MinBytes, waiting.MaxWaitMillis, waiting.IsolationLevel = 1<<20, 50, 1
	s.noteFetch("waits in vain for more", 1, waiting)
	inSession := fetchRequest(topic, id, 0, 0)
	inSession.SessionID, inSession.SessionEpoch = 12345, 1
	s.noteFetch("unknown session", 1, inSession)
}

func playFollowerReads(s *side) {
	topic, id := s.topic("t", nil, []int32{1, 2})
	s.must(1, produceRequest(topic, id, 0, -1, recordBatch{values: 2}.encode()))
	from := func(rack string, offset int64) *kmsg.FetchRequest {
		req := fetchRequest(topic, id, 0, offset)
		req.Rack = rack
		return req
	}
	for _, rack := range []string{"a", "b", "c", ""} {
		s.compare("rack "+rack, 1, from(rack, 0), "PreferredReadReplica", "HighWatermark", "LogStartOffset")
		s.noteFetch("its records", 1, from(rack, 0))
	}
	s.compare("beyond the follower's log", 1, from("b", 9), "PreferredReadReplica")
	s.await(2, from("b", 0), showing("HighWatermark:2", "HighWatermark"))
	s.compare("at the follower", 2, from("a", 0), "PreferredReadReplica")
	s.noteFetch("the follower's records", 2, from("b", 0))
}

func playListOffsets(s *side) {
	const start = 1_700_000_000_000
	topic, id := s.topic("t", map[string]string{"retention.ms": "-1"}, []int32{1})
	list := func(timestamps ...int64) {
		for _, timestamp := range timestamps {
			s.compare(fmt.Sprint("at ", timestamp), 1,
				listOffsetsRequest(topic, 0, timestamp), "Offset", "Timestamp", "LeaderEpoch")
		}
	}
	list(-1, -2, start)
	s.must(1, produceRequest(topic, id, 0, -1, recordBatch{values: 3, at: start}.encode()))
	s.must(1, produceRequest(topic, id, 0, -1, recordBatch{values: 2, at: start - 100}.encode()))
	list(-1, -2, -3, -4, 0, start-95, start+10, start+11, start+21)
	twice := listOffsetsRequest(topic, 0, -1)
	twice.Topics[0].Partitions = slices.Repeat(twice.Topics[0].Partitions, 2)
	s.note("partition named twice: %v", firstKafkaError(s.ask(1, twice))) // releases differ in how often they say so
	s.compare("no such partition", 1, listOffsetsRequest(topic, 7, -1), "Offset")
	s.at(1).compare("version 1", 1, listOffsetsRequest(topic, 0, -1), "Offset")
}

// playWrongLeader asks a follower, and a broker without a replica.
func playWrongLeader(s *side) {
	topic, id := s.topic("t", nil, []int32{1, 2})
	s.must(1, produceRequest(topic, id, 0, -1, recordBatch{values: 1}.encode()))
	for _, broker := range []int32{2, 3} {
		for _, req := range []kmsg.Request{
			produceRequest(topic, id, 0, -1, recordBatch{values: 1}.encode()),
			fetchRequest(topic, id, 0, 0), listOffsetsRequest(topic, 0, -1),
			epochRequest(topic, 0, -1, 0), deleteRecordsRequest(topic, 0, 0),
			describeProducersRequest(topic, 0), markerRequest(topic, 0, 900_002, 0),
		} {
			s.compare(fmt.Sprint(kmsg.NameForKey(req.Key()), " at ", broker), broker, req)
		}
		s.at(10).compare("Fetch before follower reads", broker, fetchRequest(topic, id, 0, 0))
	}
}

func playLeaderEpochs(s *side) {
	topic, id := s.topic("t", nil, []int32{1, 2})
	s.must(1, produceRequest(topic, id, 0, -1, recordBatch{values: 3}.encode()))
	s.must(1, reassignRequest(topic, 0, []int32{2, 1}))
	s.must(1, electRequest(0, topic, 0))
	s.await(2, listOffsetsRequest(topic, 0, -1), errorFree)
	s.must(2, produceRequest(topic, id, 0, -1, recordBatch{values: 2}.encode()))
	s.noteFetch("both epochs", 2, fetchRequest(topic, id, 0, 0))
	for epoch := range int32(3) {
		s.compare(fmt.Sprint("end of epoch ", epoch), 2, epochRequest(topic, 0, -1, epoch), "LeaderEpoch", "EndOffset")
		fetch, list := fetchRequest(topic, id, 0, 5), listOffsetsRequest(topic, 0, -1)
		fetch.Topics[0].Partitions[0].CurrentLeaderEpoch, list.Topics[0].Partitions[0].CurrentLeaderEpoch = epoch, epoch
		for _, req := range []kmsg.Request{fetch, list, epochRequest(topic, 0, epoch, 0)} {
			s.compare(fmt.Sprint(kmsg.NameForKey(req.Key()), " in epoch ", epoch), 2, req)
		}
	}
	diverged := fetchRequest(topic, id, 0, 4)
	diverged.Topics[0].Partitions[0].LastFetchedEpoch = 0
	s.noteFetch("diverged", 2, diverged)
}

func playDeleteRecords(s *side) {
	// One replica: with a follower, Kafka 4.0 can sit out the timeout of a delete
	// that comes straight after a write.
	topic, id := s.topic("t", nil, []int32{1})
	compacted, _ := s.topic("compacted", map[string]string{"cleanup.policy": "compact"}, []int32{1})
	s.must(1, produceRequest(topic, id, 0, -1, recordBatch{values: 5}.encode()))
	for _, offset := range []int64{6, -2, 2, 1} {
		s.compare(fmt.Sprint("before ", offset), 1, deleteRecordsRequest(topic, 0, offset), "LowWatermark")
	}
	s.compare("start", 1, listOffsetsRequest(topic, 0, -2), "Offset")
	s.noteFetch("below the start", 1, fetchRequest(topic, id, 0, 1))
	s.noteFetch("at the start", 1, fetchRequest(topic, id, 0, 2))
	s.compare("all", 1, deleteRecordsRequest(topic, 0, -1), "LowWatermark")
	s.compare("compacted", 1, deleteRecordsRequest(compacted, 0, 0), "LowWatermark")
	s.compare("no such partition", 1, deleteRecordsRequest(topic, 7, 0), "LowWatermark")
}

func playMarkers(s *side) {
	const producer = 900_003
	topic, id := s.topic("t", nil, []int32{1})
	s.must(1, produceRequest(topic, id, 0, -1, recordBatch{values: 1, producer: producer, epoch: 1}.encode()))
	s.compare("old epoch", 1, markerRequest(topic, 0, producer, 0), "ProducerID", "Partition")
	s.compare("abort", 1, markerRequest(topic, 0, producer, 2), "ProducerID", "Partition")
	s.compare("no such partition", 1, markerRequest(topic, 7, producer, 2), "ProducerID", "Partition")
	s.noteFetch("the marker", 1, fetchRequest(topic, id, 0, 0))
	s.compare("producers", 1, describeProducersRequest(topic, 0),
		"ProducerEpoch", "CoordinatorEpoch", "CurrentTxnStartOffset")
	s.compare("producers of no such partition", 1, describeProducersRequest(topic, 7))
}

func playLogDirs(s *side) {
	topic, id := s.topic("t", nil, []int32{1})
	s.must(1, produceRequest(topic, id, 0, -1, recordBatch{values: 2, size: 100}.encode()))
	describe := &kmsg.DescribeLogDirsRequest{
		Topics: []kmsg.DescribeLogDirsRequestTopic{{Topic: topic, Partitions: []int32{0, 7}}},
	}
	var home string
	for _, broker := range []int32{1, 2} {
		for _, dir := range s.must(broker, describe).(*kmsg.DescribeLogDirsResponse).Dirs {
			for _, t := range dir.Topics {
				for _, p := range t.Partitions {
					home = dir.Dir
					s.note("broker %d: partition %d, %d bytes, lag %d, future %t",
						broker, p.Partition, p.Size, p.OffsetLag, p.IsFuture)
				}
			}
		}
	}
	s.compare("move to where it is", 1, moveDirRequest(home, topic, 0), "Partition")
	s.compare("no such directory", 1, moveDirRequest("/no/such/dir", topic, 0), "Partition")
	s.compare("no such partition", 1, moveDirRequest(home, topic, 7), "Partition")
}

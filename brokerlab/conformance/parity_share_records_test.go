package conformance

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/record"
)

// The types of acknowledgement.
const (
	ackGap int8 = iota
	ackAccept
	ackRelease
	ackReject
	ackRenew
)

type shareAck = kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch

func acked(first, last int64, types ...int8) shareAck {
	return shareAck{FirstOffset: first, LastOffset: last, AcknowledgeTypes: types}
}

// A shareConsumer reads partition 0 of a topic. It keeps one connection, since its session ends with that.
type shareConsumer struct {
	*side
	conn          wireConn
	group, member string
	topic         [16]byte
	epoch         int32
}

// A shareQueue is a topic on broker 1, and a share group that starts at its offset 0.
type shareQueue struct {
	*side
	topic, group string
	id           [16]byte
	coordinator  int32
}

// queue takes the group's configs as names and values in turn.
func (s *side) queue(configs ...string) shareQueue {
	q := shareQueue{side: s}
	q.topic, q.id = s.topic("t", nil, []int32{1})
	q.group, q.coordinator = s.group("g")
	s.shareCoordinator(q.group, q.id)
	for i := 0; i < len(configs); i += 2 {
		s.must(1, setRequest(groupKind, q.group, configs[i], configs[i+1]))
		s.await(1, describeConfigsRequest(groupKind, q.group, configs[i]), showing("Value:"+configs[i+1], "Value"))
	}
	s.must(q.coordinator, shareAlter(q.group, q.topic, 0, 0))
	return q
}

// fill appends one batch of each size.
func (q shareQueue) fill(sizes ...int) {
	for _, size := range sizes {
		q.must(1, produceRequest(q.topic, q.id, 0, -1, recordBatch{values: size, size: 1}.encode()))
	}
}

func (q shareQueue) consumer(member string, broker int32) *shareConsumer {
	conn, err := dialWire(q.cluster.addrs[broker-1])
	if err == nil {
		q.t.Cleanup(func() { conn.Close() })
		err = conn.logIn(q.user)
	}
	if err != nil {
		q.t.Fatal(err)
	}
	return &shareConsumer{side: q.side, conn: conn, group: q.group, member: member, topic: q.id}
}

func (q shareQueue) noteOffsets(label string) {
	q.compare(label, q.coordinator, shareOffsets(q.group, q.topic, 0), "StartOffset", "Lag")
}

// fetchRequest waits as long as it takes, so it is for a fetch that must find records.
func (c *shareConsumer) fetchRequest(records int32, acks ...shareAck) *kmsg.ShareFetchRequest {
	var p kmsg.ShareFetchRequestTopicPartition
	for _, a := range acks {
		p.AcknowledgementBatches = append(p.AcknowledgementBatches,
			kmsg.ShareFetchRequestTopicPartitionAcknowledgementBatch(a))
	}
	return &kmsg.ShareFetchRequest{
		GroupID: &c.group, MemberID: &c.member, ShareSessionEpoch: c.epoch,
		MaxWaitMillis: requestTimeout, MinBytes: 1, MaxBytes: 1 << 20, MaxRecords: records, BatchSize: records,
		Topics: []kmsg.ShareFetchRequestTopic{{TopicID: c.topic,
			Partitions: []kmsg.ShareFetchRequestTopicPartition{p}}},
	}
}

func (c *shareConsumer) ackRequest(acks ...shareAck) *kmsg.ShareAcknowledgeRequest {
	return &kmsg.ShareAcknowledgeRequest{
		GroupID: &c.group, MemberID: &c.member, ShareSessionEpoch: c.epoch,
		Topics: []kmsg.ShareAcknowledgeRequestTopic{{
			TopicID: c.topic, Partitions: []kmsg.ShareAcknowledgeRequestTopicPartition{{AcknowledgementBatches: acks}},
		}},
	}
}

// exchange notes the answer to a request, and moves to the next epoch unless the request was refused as a whole.
func (c *shareConsumer) exchange(label string, req kmsg.Request) {
	c.t.Helper()
	c.stamp(req)
	resp, err := c.conn.roundTrip(req)
	if err != nil {
		c.t.Fatalf("%s: %s: %v", c.kind, label, err)
	}
	fields := []string{"Partition", "AcquisitionLockTimeoutMillis", "LeaderID", "NodeID"}
	var code int16
	var batches []int64
	switch resp := resp.(type) {
	case *kmsg.ShareAcknowledgeResponse:
		code = resp.ErrorCode
	case *kmsg.ShareFetchResponse:
		code, fields = resp.ErrorCode, append(fields, "FirstOffset", "LastOffset", "DeliveryCount")
		for _, t := range resp.Topics {
			for b := range record.Split(t.Partitions[0].Records) {
				batches = append(batches, b.BaseOffset())
			}
		}
	}
	c.note("%s: %s, batches %v", label, outline(resp, fields...), batches)
	if code == 0 {
		c.epoch++
	}
}

func (c *shareConsumer) fetch(label string, records int32, edits ...func(*kmsg.ShareFetchRequest)) {
	c.t.Helper()
	req := c.fetchRequest(records)
	for _, edit := range edits {
		edit(req)
	}
	c.exchange(label, req)
}

// poll notes the first records that it finds. Kafka does not wake a waiting fetch for records
// that are released, and answers with nothing when it finds that the log's start has moved.
func (c *shareConsumer) poll(label string, records int32) {
	c.t.Helper()
	eventually(c.t, label+" on "+c.kind, func() error {
		req := c.fetchRequest(records)
		briefly(req)
		c.stamp(req)
		c.epoch++
		resp, err := c.conn.roundTrip(req)
		if err != nil {
			return err
		}
		found := outline(resp, "FirstOffset", "LastOffset", "DeliveryCount")
		if !strings.Contains(found, "FirstOffset") {
			return fmt.Errorf("no records yet: %s", found)
		}
		c.note("%s: %s", label, found)
		return nil
	})
}

// briefly is for a fetch that must find nothing.
func briefly(req *kmsg.ShareFetchRequest) { req.MaxWaitMillis = 20 }

func exactly(req *kmsg.ShareFetchRequest) { req.ShareAcquireMode = 1 }

func (c *shareConsumer) ack(label string, acks ...shareAck) {
	c.t.Helper()
	c.exchange(label, c.ackRequest(acks...))
}

func playShareSessions(s *side) {
	type request = kmsg.ShareFetchRequest
	q := s.queue()
	q.fill(2, 2, 2)
	a, b := q.consumer("a", 1), q.consumer("b", 1)
	forget := func(r *request) {
		r.ForgottenTopicsData = []kmsg.ShareFetchRequestForgottenTopicsData{{TopicID: q.id, Partitions: []int32{0}}}
	}
	a.ack("acknowledge at epoch 0", acked(0, 0, ackAccept))
	a.exchange("open with acknowledgements", a.fetchRequest(1, acked(0, 0, ackAccept)))
	a.fetch("no session", 1, func(r *request) { r.ShareSessionEpoch = 1 })
	a.fetch("close no session", 1, func(r *request) { r.ShareSessionEpoch = -1 })
	a.fetch("no group id", 1, func(r *request) { r.GroupID = nil })
	a.fetch("long member id", 1, func(r *request) { r.MemberID = new(strings.Repeat("m", 37)) })
	a.fetch("renew and fetch", 1, func(r *request) { r.IsRenewAck = true })

	a.fetch("open, which forgets nothing", 1, forget)
	a.fetch("a later epoch", 1, func(r *request) { r.ShareSessionEpoch++ })
	a.fetch("a negative epoch", 1, func(r *request) { r.ShareSessionEpoch = -2 })
	a.fetch("the session's partitions", 1, func(r *request) { r.Topics = nil })
	a.epoch--
	a.ack("the last epoch again", acked(0, 0, ackAccept))
	a.epoch++
	a.fetch("room for nothing", 0)
	a.fetch("forget the partition", 1, forget, func(r *request) { r.Topics = nil })
	a.epoch = 0
	a.fetch("open again", 1)
	b.side = s.at(1)
	b.fetch("all are taken, version 1", 1, briefly)
	b.fetch("and the partition is not named again", 1, briefly)
	a.epoch = -1
	a.ack("close", acked(0, 1, ackAccept))
	b.poll("closing released the rest", 10)
	b.ack("acknowledge, version 1", acked(2, 2, ackAccept))
	b.ack("renew, version 1", acked(3, 3, ackRenew))
	a.epoch = 0
	a.fetch("open a third time", 1, briefly)
	b.conn.Close()
	a.poll("a lost connection released the rest", 10)
	a.epoch = -1
	a.exchange("close by a fetch", a.fetchRequest(1, acked(3, 3, ackAccept)))

	elsewhere := q.consumer("c", 2)
	elsewhere.fetch("at another broker", 1)
	elsewhere.ack("acknowledge there", acked(0, 0, ackAccept))
	unknown := q.consumer("d", 1)
	unknown.fetch("unknown partition", 1, func(r *request) { r.Topics[0].Partitions[0].Partition = 7 })
	// An unknown topic id is not compared: it makes Kafka's authorizer throw a NullPointerException.
	nameless := q.consumer("f", 1)
	nameless.group = ""
	nameless.fetch("an empty group id", 1, func(r *request) { r.MaxWaitMillis = 1500 })
	stranger := q.consumer("e", 1)
	stranger.group = s.name("never-joined")
	stranger.fetch("a group without state", 1, func(r *request) { r.MaxWaitMillis = 1500 })
}

func playShareAcknowledgements(s *side) {
	q := s.queue()
	q.fill(5, 5)
	a, b := q.consumer("a", 1), q.consumer("b", 1)
	a.fetch("a", 3)
	b.fetch("b", 3)
	a.ack("nothing")
	a.ack("backwards", acked(3, 1, ackAccept))
	a.ack("out of order", acked(3, 3, ackAccept), acked(1, 1, ackAccept))
	a.ack("twice", acked(0, 1, ackAccept), acked(1, 2, ackAccept))
	a.ack("no type", acked(0, 0))
	a.ack("too few types", acked(0, 2, ackAccept, ackAccept))
	a.ack("an unknown type", acked(0, 0, 5))
	a.ack("renew without saying so", acked(0, 0, ackRenew))
	a.ack("another member's", acked(4, 5, ackAccept))
	b.ack("past the end", acked(9, 10, ackAccept))
	b.ack("far past the end", acked(50, 1<<62, ackAccept))
	q.noteOffsets("nothing has changed")

	renewal := a.ackRequest(acked(0, 4, ackRenew))
	renewal.IsRenewAck = true
	a.exchange("renew", renewal)
	a.ack("one of each", acked(0, 3, ackAccept, ackRelease, ackReject, ackGap))
	q.noteOffsets("three are done with")
	a.ack("before the start", acked(0, 0, ackRelease))
	a.ack("released already", acked(1, 1, ackAccept))
	a.ack("rejected already", acked(2, 2, ackAccept))
	b.exchange("accept and fetch", b.fetchRequest(5, acked(5, 9, ackAccept)))
	b.ack("the second delivery", acked(1, 1, ackAccept))
	a.ack("the last", acked(4, 4, ackAccept))
	q.noteOffsets("all are done with")
	a.ack("none is in flight", acked(10, 10, ackAccept))
	s.compare("stored", s.shareCoordinator(q.group, q.id), stateKey{q.group, q.id, 0}.read(0), stateFields()...)
}

// playShareDeliveries releases all that it gets, until every record has used up its deliveries.
func playShareDeliveries(s *side) {
	q := s.queue()
	q.fill(8)
	a := q.consumer("a", 1)
	for round := 0; ; round++ {
		req := a.fetchRequest(20)
		if round > 0 {
			briefly(req)
		}
		a.stamp(req)
		resp, err := a.conn.roundTrip(req)
		if err != nil || round > 100 {
			s.t.Fatalf("%s: round %d: %v", s.kind, round, err)
		}
		a.epoch++
		topics := resp.(*kmsg.ShareFetchResponse).Topics
		if len(topics) == 0 {
			break
		}
		var releases []shareAck
		for _, r := range topics[0].Partitions[0].AcquiredRecords {
			releases = append(releases, acked(r.FirstOffset, r.LastOffset, ackRelease))
		}
		a.ack(outline(resp, "FirstOffset", "LastOffset", "DeliveryCount"), releases...)
	}
	q.noteOffsets("archived")
}

func playShareWindow(s *side) {
	q := s.queue("share.partition.max.record.locks", "100", "share.renew.acknowledge.enable", "false")
	q.fill(10, 10, 10, 10, 50, 30, 10, 10, 10)
	a := q.consumer("a", 1)
	a.fetch("exactly three", 3, exactly)
	a.fetch("exactly nine more", 9, exactly)
	a.fetch("whole batches", 9)
	a.fetch("runs of ten", 20, func(r *kmsg.ShareFetchRequest) { r.BatchSize = 10 })
	a.fetch("up to the limit", 500)
	a.fetch("the window is full", 500, briefly)
	renewal := a.ackRequest(acked(0, 4, ackRenew))
	renewal.IsRenewAck = true
	a.exchange("renewals are off", renewal)
	a.ack("accept the last", acked(40, 119, ackAccept))
	a.fetch("it is still full", 500, briefly)
	a.ack("release some", acked(5, 14, ackRelease))
	a.fetch("they come again", 500)
	a.ack("accept the first", acked(0, 39, ackAccept))
	a.fetch("one batch fits in a byte", 500, func(r *kmsg.ShareFetchRequest) { r.MaxBytes = 1 })
	a.ack("release it", acked(120, 129, ackRelease))
	s.must(1, deleteRecordsRequest(q.topic, 0, 140))
	a.poll("after a deletion", 500)
}

func playShareDeadLetters(s *side) {
	letters, id := s.topic("dlq.t", map[string]string{"errors.deadletterqueue.group.enable": "true"}, []int32{2})
	q := s.queue("share.record.lock.duration.ms", "1000", "share.delivery.count.limit", "2",
		"errors.deadletterqueue.topic.name", letters, "errors.deadletterqueue.copy.record.enable", "true")
	q.fill(1)
	a := q.consumer("a", 1)
	awaitLetters := func(count int) {
		s.await(2, listOffsetsRequest(letters, 0, -1), showing(fmt.Sprintf("Offset:%d}", count), "Offset"))
	}
	a.fetch("first", 10)
	a.fetch("again once the lock has ended", 10)
	awaitLetters(1)
	// The last record is rejected under a lock that no busy machine outlasts.
	s.must(1, setRequest(groupKind, q.group, "share.record.lock.duration.ms", "60000"))
	s.await(1, describeConfigsRequest(groupKind, q.group, "share.record.lock.duration.ms"), showing("60000", "Value"))
	q.fill(1)
	a.fetch("another", 10)
	a.ack("reject", acked(1, 1, ackReject))
	awaitLetters(2)
	for _, r := range s.records(2, letters, id, 0) {
		s.note("dead letter: %q %q %s", r.Key, r.Value, r.Headers)
	}
	s.await(q.coordinator, shareOffsets(q.group, q.topic, 0), showing("Lag:0", "Lag"))
}

func playShareIsolation(s *side) {
	q := s.queue("share.isolation.level", "read_committed")
	q.fill(2)
	p := s.producer("p")
	s.at(3).must(p.broker, p.add(q.topic, 0))
	write := p.produce(q.topic, 0, 0)
	s.at(11).await(1, write, errorFree)
	q.fill(2)
	a := q.consumer("a", 1)
	a.fetch("up to the open transaction", 100)
	a.fetch("and no further", 100, briefly)
	s.at(4).must(p.broker, p.end(false))
	a.fetch("past the aborted one", 100)
}

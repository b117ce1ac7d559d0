package conformance

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A parityProducer builds the requests of one transactional producer.
type parityProducer struct {
	id       string
	broker   int32
	producer int64
	epoch    int16
}

func initProducerRequest(id string) *kmsg.InitProducerIDRequest {
	return &kmsg.InitProducerIDRequest{
		TransactionalID: &id, TransactionTimeoutMillis: memberPatience, ProducerID: -1, ProducerEpoch: -1,
	}
}

// producer initialises a transactional id. The first producer id of a cluster
// is spent on nobody, as a recordBatch cannot have it.
func (s *side) producer(prefix string) parityProducer {
	p := parityProducer{id: s.name(prefix)}
	p.broker = s.located(1, p.id)
	s.await(p.broker, kmsg.NewPtrInitProducerIDRequest(), errorFree)
	resp := s.await(p.broker, initProducerRequest(p.id), errorFree).(*kmsg.InitProducerIDResponse)
	p.producer, p.epoch = resp.ProducerID, resp.ProducerEpoch
	return p
}

func (p parityProducer) add(topic string, partitions ...int32) *kmsg.AddPartitionsToTxnRequest {
	return &kmsg.AddPartitionsToTxnRequest{
		TransactionalID: p.id, ProducerID: p.producer, ProducerEpoch: p.epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: topic, Partitions: partitions}},
		Transactions: []kmsg.AddPartitionsToTxnRequestTransaction{{
			TransactionalID: p.id, ProducerID: p.producer, ProducerEpoch: p.epoch, VerifyOnly: true,
			Topics: []kmsg.AddPartitionsToTxnRequestTransactionTopic{{Topic: topic, Partitions: partitions}},
		}},
	}
}

func (p parityProducer) produce(topic string, partition, sequence int32) *kmsg.ProduceRequest {
	const transactional = 0x10
	batch := recordBatch{values: 1, producer: p.producer, epoch: p.epoch, sequence: sequence, attributes: transactional}
	req := produceRequest(topic, [16]byte{}, partition, -1, batch.encode())
	req.TransactionID = &p.id
	return req
}

func (p parityProducer) addOffsets(group string) *kmsg.AddOffsetsToTxnRequest {
	return &kmsg.AddOffsetsToTxnRequest{
		TransactionalID: p.id, ProducerID: p.producer, ProducerEpoch: p.epoch, Group: group,
	}
}

func (p parityProducer) commitOffsets(group, topic string) *kmsg.TxnOffsetCommitRequest {
	return &kmsg.TxnOffsetCommitRequest{
		TransactionalID: p.id, ProducerID: p.producer, ProducerEpoch: p.epoch, Group: group, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{
			Topic: topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: 42, LeaderEpoch: -1}},
		}},
	}
}

func (p parityProducer) end(commit bool) *kmsg.EndTxnRequest {
	return &kmsg.EndTxnRequest{TransactionalID: p.id, ProducerID: p.producer, ProducerEpoch: p.epoch, Commit: commit}
}

func (p parityProducer) describe() *kmsg.DescribeTransactionsRequest {
	return &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{p.id}}
}

// noteTransaction waits for a state, and notes the description.
func (s *side) noteTransaction(p parityProducer, state string) {
	s.t.Helper()
	resp := s.await(p.broker, p.describe(), showing(state, "State")).(*kmsg.DescribeTransactionsResponse)
	for _, t := range resp.TransactionStates[0].Topics {
		slices.Sort(t.Partitions)
	}
	s.note("%s", outline(resp, "State", "TimeoutMillis", "ProducerEpoch", "Topic", "Partitions"))
}

// verified sends a write until the leader has had a verdict from the coordinator.
func (s *side) verified(label string, broker int32, req kmsg.Request) {
	s.t.Helper()
	s.note("%s: %s", label, outline(s.await(broker, req, func(resp kmsg.Response) bool {
		err := firstKafkaError(resp)
		return !kerr.IsRetriable(err) && !errors.Is(err, kerr.ConcurrentTransactions)
	})))
}

// v1 returns the side at the last version of EndTxn and TxnOffsetCommit under transactions version 1.
func (s *side) v1() *side { return s.at(4) }

func playTransaction(s *side) {
	topic, id := s.topic("t", nil, []int32{1}, []int32{2})
	p := s.producer("p")
	committed := fetchRequest(topic, id, 0, 0)
	committed.IsolationLevel = 1
	list := func(label string, req *kmsg.ListTransactionsRequest) {
		resp := s.await(p.broker, req, errorFree).(*kmsg.ListTransactionsResponse)
		resp.TransactionStates = slices.DeleteFunc(resp.TransactionStates,
			func(t kmsg.ListTransactionsResponseTransactionState) bool { return t.TransactionalID != p.id })
		s.note("%s: %s", label, outline(resp, "UnknownStateFilters", "TransactionState"))
	}
	s.noteTransaction(p, "Empty")
	s.v1().compare("end before a start", p.broker, p.end(true))
	s.at(3).compare("add an unknown partition", p.broker, p.add(topic, 0, 7), "Partition")
	s.at(3).compare("add", p.broker, p.add(topic, 0), "Partition")
	s.compare("verify", p.broker, p.add(topic, 0, 1), "Partition")
	s.noteTransaction(p, "Ongoing")
	list("list", &kmsg.ListTransactionsRequest{DurationFilterMillis: -1})
	list("list by state", &kmsg.ListTransactionsRequest{
		DurationFilterMillis: -1, StateFilters: []string{"Ongoing", "ongoing"},
	})
	list("list by another state", &kmsg.ListTransactionsRequest{
		DurationFilterMillis: -1, StateFilters: []string{"Empty"},
	})
	list("list by another producer", &kmsg.ListTransactionsRequest{
		DurationFilterMillis: -1, ProducerIDFilters: []int64{p.producer + 1},
	})
	list("list those an hour old", &kmsg.ListTransactionsRequest{DurationFilterMillis: 3_600_000})
	list("list by pattern", &kmsg.ListTransactionsRequest{
		DurationFilterMillis: -1, TransactionalIDPattern: new("p-.*"),
	})
	list("list by a pattern for a part", &kmsg.ListTransactionsRequest{
		DurationFilterMillis: -1, TransactionalIDPattern: new("p"),
	})

	s.at(9).verified("produce", 1, p.produce(topic, 0, 0))
	s.at(9).verified("produce outside the transaction", 2, p.produce(topic, 1, 0))
	s.noteFetch("open", 1, committed)
	s.v1().compare("commit", p.broker, p.end(true))
	s.noteTransaction(p, "CompleteCommit")
	s.v1().compare("commit again", p.broker, p.end(true))
	s.v1().compare("abort after the commit", p.broker, p.end(false))
	s.noteFetch("committed", 1, committed)

	s.at(3).must(p.broker, p.add(topic, 0))
	s.at(9).verified("produce again", 1, p.produce(topic, 0, 1))
	s.v1().compare("abort", p.broker, p.end(false))
	s.noteTransaction(p, "CompleteAbort")
	s.noteFetch("aborted", 1, committed)
}

func playFencedProducer(s *side) {
	topic, _ := s.topic("t", nil, []int32{1})
	old := s.producer("p")
	s.at(3).must(old.broker, old.add(topic, 0))
	s.compare("a second instance", old.broker, initProducerRequest(old.id), "ProducerEpoch")
	s.await(old.broker, old.describe(), showing("CompleteAbort", "State"))
	p := s.producer("p")
	s.note("same producer id: %t, later epoch: %t", p.producer == old.producer, p.epoch > old.epoch)
	s.at(3).compare("old add", old.broker, old.add(topic, 0))
	s.at(1).compare("old add, version 1", old.broker, old.add(topic, 0))
	s.v1().compare("old end", old.broker, old.end(true))
	s.at(9).verified("old produce", 1, old.produce(topic, 0, 0))

	bump := initProducerRequest(p.id)
	bump.ProducerID, bump.ProducerEpoch = p.producer, p.epoch
	for range 2 {
		resp := s.ask(p.broker, bump).(*kmsg.InitProducerIDResponse)
		s.note("bump: %s by %d", outline(resp), resp.ProducerEpoch-p.epoch)
	}
	bump.ProducerEpoch = old.epoch
	s.compare("bump an old epoch", p.broker, bump)
	bump.ProducerEpoch = -1
	s.compare("an id with no epoch", p.broker, bump)
	p.producer++
	s.v1().compare("another producer id", p.broker, p.end(true))
	patient := initProducerRequest(p.id)
	patient.TransactionTimeoutMillis = 900_001
	s.compare("long timeout", p.broker, patient)
	s.compare("empty id", p.broker, initProducerRequest(""))
	s.compare("no id", p.broker, kmsg.NewPtrInitProducerIDRequest(), "ProducerEpoch")

	unknown := parityProducer{id: s.name("unknown")}
	s.note("unknown id: %s",
		outline(s.await(s.located(1, unknown.id), unknown.describe(), not(showing("COORDINATOR"))), "State"))
}

func playTransactionalOffsets(s *side) {
	topic, _ := s.topic("t", nil, []int32{1})
	group, broker := s.group("g")
	p := s.producer("p")
	stable := groupFetch(group, topic, 0)
	stable.RequireStable = true
	s.named().must(broker, groupCommit(group, "", -1, topic, 0))
	s.at(3).verified("commit outside a transaction", broker, p.commitOffsets(group, topic))
	for _, end := range []struct {
		commit bool
		state  string
	}{{false, "CompleteAbort"}, {true, "CompleteCommit"}} {
		s.compare("add offsets", p.broker, p.addOffsets(group))
		s.v1().verified("commit", broker, p.commitOffsets(group, topic))
		s.named().compare("pending", broker, groupFetch(group, topic, 0), "Offset")
		s.named().compare("pending, asked for as stable", broker, stable, "Offset")
		s.v1().must(p.broker, p.end(end.commit))
		s.noteTransaction(p, end.state)
		s.note("ended: %s", outline(s.named().await(broker, stable, errorFree), "Offset"))
	}
}

func playWrongTransactionCoordinator(s *side) {
	topic, _ := s.topic("t", nil, []int32{1})
	group, broker := s.group("g")
	p := s.producer("p")
	s.at(3).compare("add", anotherBroker(p.broker), p.add(topic, 0))
	for _, req := range []kmsg.Request{initProducerRequest(p.id), p.addOffsets(group), p.end(true), p.describe()} {
		s.compare(kmsg.NameForKey(req.Key()), anotherBroker(p.broker), req)
	}
	s.must(p.broker, p.addOffsets(group))
	s.v1().compare("commit offsets", anotherBroker(broker), p.commitOffsets(group, topic))
	s.v1().must(p.broker, p.end(false))
}

package conformance

import (
	"github.com/twmb/franz-go/pkg/kmsg"
)

// produceV2 and commitV2 return the side at the first version of Produce and of TxnOffsetCommit that
// adds its partition to the transaction.
func (s *side) produceV2() *side { return s.at(12) }
func (s *side) commitV2() *side  { return s.at(5) }

// endV2 notes the answer to an EndTxn, and returns the producer that it names.
func (s *side) endV2(label string, p parityProducer, commit bool) parityProducer {
	s.t.Helper()
	resp := s.await(p.broker, p.end(commit), not(showing("CONCURRENT_TRANSACTIONS"))).(*kmsg.EndTxnResponse)
	s.note("%s: %s, same id %t", label, outline(resp, "ProducerEpoch"), resp.ProducerID == p.producer)
	p.epoch = resp.ProducerEpoch
	return p
}

func playTransactionV2(s *side) {
	topic, id := s.topic("t", nil, []int32{1}, []int32{1}, []int32{2})
	first := s.producer("p")
	committed := fetchRequest(topic, id, 0, 0)
	committed.IsolationLevel = 1
	s.endV2("commit nothing", first, true)
	s.at(11).verified("produce that only verifies", 1, first.produce(topic, 0, 0))

	both := first.produce(topic, 0, 0)
	both.Topics[0].Partitions = append(both.Topics[0].Partitions, first.produce(topic, 1, 0).Topics[0].Partitions...)
	s.produceV2().verified("produce to two partitions", 1, both)
	s.produceV2().verified("produce on another broker", 2, first.produce(topic, 2, 0))
	s.noteTransaction(first, "Ongoing")
	second := s.endV2("commit", first, true)
	s.noteTransaction(first, "CompleteCommit")
	s.noteFetch("committed", 1, committed)
	s.compare("producers", 1, describeProducersRequest(topic, 0), "ProducerEpoch", "LastSequence")
	s.endV2("commit again", first, true)
	s.endV2("abort what is committed", first, false)
	s.endV2("commit nothing after a commit", second, true)
	s.produceV2().verified("late write", 1, first.produce(topic, 0, 1))

	s.produceV2().verified("sequence that goes on", 1, second.produce(topic, 0, 1))
	s.produceV2().verified("sequence from 0", 1, second.produce(topic, 0, 0))
	s.endV2("commit the one before", first, true)
	third := s.endV2("abort", second, false)
	s.noteTransaction(first, "CompleteAbort")
	s.noteFetch("aborted", 1, committed)
	s.endV2("abort again", second, false)
	s.endV2("abort nothing", third, false)
	s.noteTransaction(first, "CompleteAbort")
	s.endV2("two epochs behind", second, false)
}

// playHastyEndsV2 aborts the next transaction while the markers of the last may be on their way.
func playHastyEndsV2(s *side) {
	topic, _ := s.topic("t", nil, []int32{1, 2, 3})
	p := s.producer("p")
	for range 5 {
		s.produceV2().verified("produce", 1, p.produce(topic, 0, 0))
		p = s.endV2("abort at once", s.endV2("commit", p, true), false)
	}
}

func playFencingV2(s *side) {
	topic, _ := s.topic("t", nil, []int32{1}, []int32{1})
	old := s.producer("p")
	s.produceV2().verified("first write with a later sequence", 1, old.produce(topic, 1, 5))
	s.produceV2().verified("produce", 1, old.produce(topic, 0, 0))
	late := markerRequest(topic, 0, old.producer, old.epoch)
	late.Markers[0].TransactionVersion = 2
	s.compare("marker of the transaction before", 1, late)

	s.compare("a second instance", old.broker, initProducerRequest(old.id))
	s.noteTransaction(old, "CompleteAbort")
	s.produceV2().verified("old produce", 1, old.produce(topic, 0, 1))
	s.endV2("old commit", old, true)
	s.endV2("old abort", old, false)
	resume := initProducerRequest(old.id)
	resume.ProducerID, resume.ProducerEpoch = old.producer, old.epoch
	s.compare("old instance starts again", old.broker, resume, "ProducerEpoch")
	s.producer("p")
	s.endV2("old abort after the second instance has started", old, false)
}

func playTransactionalOffsetsV2(s *side) {
	topic, _ := s.topic("t", nil, []int32{1})
	group, broker := s.group("g")
	first := s.producer("p")
	stable := groupFetch(group, topic, 0)
	stable.RequireStable = true
	s.v1().verified("commit that only verifies", broker, first.commitOffsets(group, topic))
	s.commitV2().verified("commit", broker, first.commitOffsets(group, topic))
	s.noteTransaction(first, "Ongoing")
	s.named().compare("pending", broker, stable, "Offset")
	second := s.endV2("abort", first, false)
	s.note("aborted: %s", outline(s.named().await(broker, stable, errorFree), "Offset"))
	s.commitV2().verified("late commit", broker, first.commitOffsets(group, topic))
	s.commitV2().verified("next commit", broker, second.commitOffsets(group, topic))
	s.endV2("end", second, true)
	s.note("committed: %s", outline(s.named().await(broker, stable, errorFree), "Offset"))
}

func playTransactionalOffsetsByID(s *side) {
	topic, id := s.topic("t", nil, []int32{1})
	group, broker := s.group("g")
	p := s.producer("p")
	commit := func(id [16]byte, member string, epoch int32) *kmsg.TxnOffsetCommitRequest {
		req := p.commitOffsets(group, topic)
		req.Topics[0].TopicID, req.MemberID, req.Generation = id, member, epoch
		return req
	}
	s.compare("unknown id", broker, commit([16]byte{1, 2, 3}, "", -1), "TopicID")
	s.verified("member of no group", broker, commit(id, "m", 1))
	s.commitV2().verified("member of no group, by name", broker, commit(id, "m", 1))
	member := consumerJoin(group, "m", topic)
	s.beatUntil(broker, member, 1)
	s.verified("later epoch", broker, commit(id, "m", member.MemberEpoch+1))
	s.commitV2().verified("later epoch, by name", broker, commit(id, "m", member.MemberEpoch+1))
	s.verified("commit", broker, commit(id, "m", member.MemberEpoch))
	s.endV2("end", p, true)
	fetch := groupFetch(group, topic, 0)
	fetch.RequireStable, fetch.Groups[0].Topics[0].TopicID = true, id
	s.note("committed: %s", outline(s.await(broker, fetch, errorFree), "Offset"))
}

package txn

import (
	"cmp"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/coordinator"
)

// lastEpoch is the highest epoch that a producer gets. One more is kept for fencing it.
const lastEpoch = math.MaxInt16 - 1

type topicPartition struct {
	topic     string
	partition int32
}

func producerOf(t *transaction) coordinator.Producer {
	return coordinator.Producer{ID: t.ProducerID, Epoch: t.ProducerEpoch}
}

// initProducer gives an id's next epoch to the caller, who may say which one it
// has now. If a transaction is ongoing, it aborts that instead and grants
// NoProducer: the caller must ask again.
func (s *Shard) initProducer(
	id string, timeoutMillis int32, has coordinator.Producer,
) (write, coordinator.Producer, error) {
	none := coordinator.NoProducer()
	t, inFlight := s.get(id)
	next := newTransaction()
	next.TimeoutMillis, next.StartTimestamp = timeoutMillis, -1
	repeated := t != nil && t.bumpedFrom != nil && *t.bumpedFrom == has
	switch {
	case busy(t, inFlight):
		return write{}, none, kerr.ConcurrentTransactions
	case t == nil:
		next.ProducerID = s.newProducerID()
	case has != none && has.ID != t.ProducerID && !repeated:
		return write{}, none, kerr.ProducerFenced
	case t.State == kmsg.TransactionStateOngoing:
		return s.step(Record{id, s.fenced(t)}), none, nil
	case has != none && has != producerOf(t):
		if !repeated {
			return write{}, none, kerr.ProducerFenced
		}
		next.ProducerID, next.ProducerEpoch = t.ProducerID, t.ProducerEpoch
	case t.ProducerEpoch >= lastEpoch:
		next.ProducerID = s.newProducerID()
	default:
		next.ProducerID, next.ProducerEpoch = t.ProducerID, t.ProducerEpoch+1
	}
	next.bumpedFrom = &has
	return s.step(Record{id, &next}), producerOf(&next), nil
}

// checkProducer refuses all but an id's present producer. t may be nil.
func checkProducer(t *transaction, p coordinator.Producer) error {
	switch {
	case t == nil || t.ProducerID != p.ID:
		return kerr.InvalidProducerIDMapping
	case t.ProducerEpoch != p.Epoch || p.Epoch > lastEpoch:
		return kerr.ProducerFenced
	}
	return nil
}

func holds(t *transaction, tp topicPartition) bool {
	return slices.ContainsFunc(t.Topics, func(topic kmsg.TxnMetadataValueTopic) bool {
		return topic.Topic == tp.topic && slices.Contains(topic.Partitions, tp.partition)
	})
}

// owned returns the state from which producer p may take a step. A step that is
// not committed refuses nobody for good, as it may yet be undone.
func (s *Shard) owned(id string, p coordinator.Producer) (*transaction, error) {
	t, inFlight := s.get(id)
	if inFlight {
		return nil, kerr.ConcurrentTransactions
	}
	return t, checkProducer(t, p)
}

// addPartitions begins a transaction or widens it.
func (s *Shard) addPartitions(id string, p coordinator.Producer, partitions []topicPartition) (write, error) {
	t, inFlight := s.get(id)
	if busy(t, inFlight) {
		return write{}, kerr.ConcurrentTransactions
	}
	if err := checkProducer(t, p); err != nil {
		return write{}, err
	}
	next := *t
	if t.State != kmsg.TransactionStateOngoing {
		next.State, next.StartTimestamp = kmsg.TransactionStateOngoing, s.now()
	} else if !slices.ContainsFunc(partitions, func(tp topicPartition) bool { return !holds(t, tp) }) {
		return write{}, nil
	}
	next.Topics = byTopic(slices.Concat(partitionsOf(t), partitions))
	return s.step(Record{id, &next}), nil
}

func partitionsOf(t *transaction) (all []topicPartition) {
	for _, topic := range t.Topics {
		for _, p := range topic.Partitions {
			all = append(all, topicPartition{topic.Topic, p})
		}
	}
	return all
}

// byTopic sorts partitions in place, and groups them without repeats.
func byTopic(partitions []topicPartition) (topics []kmsg.TxnMetadataValueTopic) {
	slices.SortFunc(partitions, func(a, b topicPartition) int {
		return cmp.Or(cmp.Compare(a.topic, b.topic), cmp.Compare(a.partition, b.partition))
	})
	for _, tp := range slices.Compact(partitions) {
		if len(topics) == 0 || topics[len(topics)-1].Topic != tp.topic {
			topics = append(topics, kmsg.TxnMetadataValueTopic{Topic: tp.topic})
		}
		last := &topics[len(topics)-1]
		last.Partitions = append(last.Partitions, tp.partition)
	}
	return topics
}

// verify returns the transaction that a producer may write to now.
func (s *Shard) verify(view coordinator.View, id string, p coordinator.Producer) (*transaction, error) {
	t, _ := s.ids.Get(view, id)
	if err := checkProducer(t, p); err != nil {
		return nil, err
	}
	if prepared(t) {
		return nil, kerr.ConcurrentTransactions
	}
	return t, nil
}

// list returns every id's state. The states are shared and must not be changed.
func (s *Shard) list(view coordinator.View) []Record {
	records := make([]Record, 0, s.ids.Len(view))
	for id, t := range s.ids.All(view) {
		records = append(records, Record{id, t})
	}
	return records
}

package share

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/metadata"
	"github.com/kroute/kroute/brokerlab/internal/record"
	"github.com/kroute/kroute/brokerlab/internal/sharestate"
)

const (
	// deadLetterTimeout is how long the write of a dead letter waits for the replicas.
	deadLetterTimeout = 5 * time.Second
	// takesDeadLetters is the topic config without which a topic gets none.
	takesDeadLetters = "errors.deadletterqueue.group.enable"
)

// A deadLetter is a record that was rejected or has used up its deliveries.
type deadLetter struct {
	offset     int64
	deliveries int16
	rejected   bool
}

// sendDeadLetters writes the records that are being archived to the group's dead-letter topic, and
// then archives them. As on Kafka, it archives them even if the write fails. The caller holds the lock.
func (p *partition) sendDeadLetters() {
	var letters []deadLetter
	var archived changes
	for offset, e := range p.window.all() {
		if e.state == sharestate.Archiving && !e.settling && p.err == nil {
			e.settling, e.next = true, e.state
			letters = append(letters, deadLetter{offset, e.deliveries, e.rejected})
			archived.add(offset, sharestate.Archived, e.deliveries)
		}
	}
	if len(letters) == 0 {
		return
	}
	p.writes++
	p.manager.State.Go(func(ctx context.Context) {
		if err := p.produceDeadLetters(ctx, letters); err != nil {
			p.manager.Log.Warn("cannot write dead letters", "group", p.key.Group, "err", err)
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		p.writes--
		p.window.propose(archived)
		p.store(archived, func(error) { p.window.settle(archived, true) }, func(error) {})
	})
}

func (p *partition) produceDeadLetters(ctx context.Context, letters []deadLetter) error {
	m, config := p.manager, p.manager.GroupConfig(p.key.Group)
	topic := config.String("errors.deadletterqueue.topic.name")
	if err := m.prepareDeadLetterTopic(topic); err != nil {
		return err
	}
	limit := m.limitsOf(p.key.Group).deliveries
	for _, letter := range letters {
		// A leader that finds the record in stored state can tell the cause only by the count.
		letter.rejected = letter.rejected || letter.deliveries < limit
		r := record.Record{Timestamp: time.Now().UnixMilli(), Headers: p.headersOf(letter)}
		if config.Bool("errors.deadletterqueue.copy.record.enable") {
			r.Key, r.Value = p.contentAt(letter.offset)
		}
		if err := m.produce(ctx, topic, p.key.Partition, record.Build(record.NoProducer(), r)); err != nil {
			return err
		}
	}
	return nil
}

// prepareDeadLetterTopic checks that a topic may take dead letters, and creates it if the broker may.
func (m *Manager) prepareDeadLetterTopic(name string) error {
	prefix := m.BrokerConfig().String("errors.deadletterqueue.topic.name.prefix")
	switch t := m.Image().Topics.ByName(name); {
	case !strings.HasPrefix(name, prefix):
		return fmt.Errorf("topic %q does not start with %q", name, prefix)
	case t != nil && !m.BrokerConfig().Topic(t).Bool(takesDeadLetters):
		return fmt.Errorf("topic %q does not set %s", name, takesDeadLetters)
	case t != nil:
		return nil
	case !m.BrokerConfig().Bool("errors.deadletterqueue.auto.create.topics.enable"):
		return fmt.Errorf("topic %q does not exist", name)
	}
	return m.CreateTopic(name, metadata.Settings{takesDeadLetters: "true", "message.timestamp.type": "CreateTime"})
}

func (p *partition) headersOf(letter deadLetter) []kmsg.Header {
	cause := "Offset delivery count exceeded the threshold."
	if letter.rejected {
		cause = "Offset rejected by client."
	}
	return []kmsg.Header{
		{Key: "__dlq.errors.topic", Value: []byte(p.log.ID().Topic)},
		{Key: "__dlq.errors.partition", Value: fmt.Append(nil, p.key.Partition)},
		{Key: "__dlq.errors.offset", Value: fmt.Append(nil, letter.offset)},
		{Key: "__dlq.errors.group", Value: []byte(p.key.Group)},
		{Key: "__dlq.errors.delivery.count", Value: fmt.Append(nil, letter.deliveries)},
		{Key: "__dlq.errors.message", Value: []byte(cause)},
	}
}

// contentAt returns the key and value at an offset, or nothing if the record is gone.
func (p *partition) contentAt(offset int64) (key, value []byte) {
	data, _ := p.manager.Replicas.Read(p.log.ID(), offset, 1)
	for b := range record.Split(data) {
		_ = b.Each(func(r record.Record) bool { // the batch was checked when it was produced
			if r.Offset == offset {
				key, value = r.Key, r.Value
			}
			return r.Offset < offset
		})
	}
	return key, value
}

// produce appends a batch to the partition of a dead-letter topic that a source partition maps to.
func (m *Manager) produce(ctx context.Context, topic string, source int32, batch record.Batch) error {
	return sharestate.Retry(ctx, func(ctx context.Context) (again bool, err error) {
		t := m.Image().Topics.ByName(topic)
		if t == nil {
			return true, kerr.UnknownTopicOrPartition
		}
		to := kmsg.ProduceRequestTopicPartition{Partition: source % int32(len(t.Partitions)), Records: batch}
		resp, err := m.State.AskLeader(ctx, topic, to.Partition, &kmsg.ProduceRequest{
			Version: 12, Acks: -1, TimeoutMillis: int32(deadLetterTimeout.Milliseconds()),
			Topics: []kmsg.ProduceRequestTopic{{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{to}}},
		})
		if err == nil {
			err = kerr.ErrorForCode(resp.(*kmsg.ProduceResponse).Topics[0].Partitions[0].ErrorCode)
		}
		return kerr.IsRetriable(err), err
	})
}

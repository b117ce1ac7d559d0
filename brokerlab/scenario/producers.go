package scenario

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// records makes counts[p] JSON records for each partition p, padded by that many bytes.
func records(topic string, padding int, counts []int) []*kgo.Record {
	note := strings.Repeat(".", padding)
	var all []*kgo.Record
	for p, count := range counts {
		for i := range count {
			all = append(all, &kgo.Record{
				Topic: topic, Partition: int32(p),
				Key: fmt.Appendf(nil, "key-%d", i%100), Value: fmt.Appendf(nil, `{"n":%d,"note":"%s"}`, i, note),
			})
		}
	}
	return all
}

// fill writes counts[p] small records to each partition p.
func (s *stage) fill(topic string, counts ...int) step { return s.fillPadded(topic, 0, counts...) }

func (s *stage) fillPadded(topic string, padding int, counts ...int) step {
	return s.setUp("writing to "+topic, func(client *kgo.Client) error {
		return client.ProduceSync(s.ctx, records(topic, padding, counts)...).FirstErr()
	})
}

// backfill writes count records to each partition, one for each minute up to now, so that a lag has an age.
func (s *stage) backfill(topic string, partitions, count int) step {
	return s.setUp("writing to "+topic, func(client *kgo.Client) error {
		all := records(topic, 0, slices.Repeat([]int{count}, partitions))
		now := time.Now()
		for i, r := range all {
			r.Timestamp = now.Add(-time.Duration(count-1-i%count) * time.Minute)
		}
		return client.ProduceSync(s.ctx, all...).FirstErr()
	})
}

// feed keeps writing perTick[p] records to each partition p.
func (s *stage) feed(topic string, perTick ...int) step {
	return s.with(topic+"-producer", func(client *kgo.Client) error {
		s.every(func() {
			// Failures are for the user to cause and to see in the lab; the producer just goes on.
			for _, r := range records(topic, 0, perTick) {
				client.TryProduce(s.ctx, r, nil)
			}
		})
		return nil
	}, plainWrites())
}

// openTransaction writes counts[p] records to each partition p, and neither commits nor aborts.
func (s *stage) openTransaction(id, topic string, counts ...int) step {
	return s.with(id, func(client *kgo.Client) error {
		if err := client.BeginTransaction(); err != nil {
			return err
		}
		return client.ProduceSync(s.ctx, records(topic, 0, counts)...).FirstErr()
	}, kgo.TransactionalID(id), kgo.TransactionTimeout(day))
}

// crowd starts producers that each send one record at a time to a partition, on a connection of their
// own. It returns when they have sent enough for the brokers' percentiles to mean something.
func (s *stage) crowd(topic string, partition int32, producers int, acks kgo.Acks) step {
	const enough = 100
	var sent atomic.Int64
	steps := make([]step, producers)
	for i := range steps {
		steps[i] = s.with(fmt.Sprint("chatty-", i+1), func(client *kgo.Client) error {
			s.running.Go(func() {
				for s.ctx.Err() == nil {
					next := time.Now().Add(20 * time.Millisecond) // bounds the load once the fault is lifted
					record := &kgo.Record{Topic: topic, Partition: partition, Value: []byte("{}")}
					if client.ProduceSync(s.ctx, record).FirstErr() == nil {
						sent.Add(1)
					}
					s.sleep(time.Until(next))
				}
			})
			return nil
		}, kgo.RequiredAcks(acks), plainWrites())
	}
	return inOrder(together(steps...), func() error {
		return s.await(func() error {
			if n := sent.Load(); n < enough {
				return fmt.Errorf("only %d records reached %s/%d", n, topic, partition)
			}
			return nil
		})
	})
}

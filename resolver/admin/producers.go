package admin

import (
	"context"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

// DescribeProducers asks the leader of each partition in s for its idempotent
// and transactional producers. An empty set is all partitions, and a topic with
// no partitions is all of that topic.
func (c *Client) DescribeProducers(ctx context.Context, s kadm.TopicsSet) (kadm.DescribedProducersTopics, error) {
	return c.describeProducers(ctx, s)
}

// DescribeBrokerProducers is [Client.DescribeProducers] as one replica sees it.
// The results' Leader is that broker, whether or not it leads.
func (c *Client) DescribeBrokerProducers(
	ctx context.Context, broker int32, s kadm.TopicsSet,
) (kadm.DescribedProducersTopics, error) {
	if err := refuseUnknownBroker(broker); err != nil {
		return nil, err
	}
	return c.describeProducers(ctx, s, resolver.ToBroker(broker))
}

func (c *Client) describeProducers(
	ctx context.Context, s kadm.TopicsSet, opts ...resolver.Option,
) (kadm.DescribedProducersTopics, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	topics := kadm.DescribedProducersTopics{}
	items, failed := c.expandSet(ctx, s)
	if len(items) == 0 {
		return topics, resolver.Partial(failed)
	}
	req := kmsg.NewPtrDescribeProducersRequest()
	for _, t := range byTopic(items) {
		req.Topics = append(req.Topics, kmsg.DescribeProducersRequestTopic{Topic: t.Topic, Partitions: t.Partitions})
		topics[t.Topic] = kadm.DescribedProducersTopic{Topic: t.Topic, Partitions: kadm.DescribedProducersPartitions{}}
	}
	found := make(map[resolver.Item]kadm.DescribedProducers, len(items))
	out := exchange(ctx, c, req, items, func(out *outcomes, resp *kmsg.DescribeProducersResponse) {
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				item := resolver.PartitionItem(t.Topic, p.Partition)
				if out.record(item, p.ErrorCode, p.ErrorMessage) {
					found[item] = producersOf(out.part.Broker, item, p.ActiveProducers)
				}
			}
		}
	}, opts...)
	for _, item := range items {
		o := out.byItem[item]
		topics[item.Name].Partitions[item.Partition] = kadm.DescribedProducersPartition{
			Leader: o.broker, Topic: item.Name, Partition: item.Partition,
			ActiveProducers: found[item], Err: o.err, ErrMessage: messageOf(o.err),
		}
	}
	return topics, resolver.Partial(append(failed, out.failures()...))
}

func producersOf(
	broker int32, item resolver.Item, active []kmsg.DescribeProducersResponseTopicPartitionActiveProducer,
) kadm.DescribedProducers {
	producers := make(kadm.DescribedProducers, len(active))
	for _, p := range active {
		producers[p.ProducerID] = kadm.DescribedProducer{
			Leader: broker, Topic: item.Name, Partition: item.Partition,
			ProducerID: p.ProducerID, ProducerEpoch: int16(p.ProducerEpoch),
			LastSequence: p.LastSequence, LastTimestamp: p.LastTimestamp,
			CoordinatorEpoch: p.CoordinatorEpoch, CurrentTxnStartOffset: p.CurrentTxnStartOffset,
		}
	}
	return producers
}

// AbortTransaction writes an abort marker for p's open transaction into p's
// partition. It uses p's topic, partition, producer id and both epochs; a
// negative coordinator epoch, which says that no marker was ever written, is
// sent as 0. It refuses a producer whose CurrentTxnStartOffset is negative.
//
// It is for a transaction that [Client.FindHangingTransactions] has found.
// Aborting one that a coordinator still runs breaks its atomicity: the other
// partitions can yet commit.
func (c *Client) AbortTransaction(ctx context.Context, p kadm.DescribedProducer) error {
	if p.ProducerID < 0 || p.ProducerEpoch < 0 || p.CurrentTxnStartOffset < 0 {
		// The marker would end whichever transaction the producer has begun since.
		return resolver.Invalidf("nothing was aborted: producer %d is not known to have an open transaction",
			p.ProducerID)
	}
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	item := resolver.PartitionItem(p.Topic, p.Partition)
	req := kmsg.NewPtrWriteTxnMarkersRequest()
	req.Markers = []kmsg.WriteTxnMarkersRequestMarker{{
		ProducerID: p.ProducerID, ProducerEpoch: p.ProducerEpoch, CoordinatorEpoch: max(p.CoordinatorEpoch, 0),
		Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: p.Topic, Partitions: []int32{p.Partition}}},
	}}
	out := exchange(ctx, c, req, []resolver.Item{item}, func(out *outcomes, resp *kmsg.WriteTxnMarkersResponse) {
		for _, m := range resp.Markers {
			for _, t := range m.Topics {
				for _, answer := range t.Partitions {
					out.record(resolver.PartitionItem(t.Topic, answer.Partition), answer.ErrorCode, nil)
				}
			}
		}
	})
	c.confirm(ctx, out, readBack{atOwner: func(ctx context.Context, _ []resolver.Item) visibilities {
		open, err := c.stillOpen(ctx, []kadm.DescribedProducer{p})
		return visibilities{item: writtenIf(err == nil && len(open) == 0)}
	}})
	return out.err()
}

// stillOpen returns those of producers whose transaction is still the one that
// was seen. Those that cannot be read again are failures.
func (c *Client) stillOpen(
	ctx context.Context, producers []kadm.DescribedProducer,
) ([]kadm.DescribedProducer, error) {
	if len(producers) == 0 {
		return nil, nil
	}
	var partitions kadm.TopicsSet
	for _, p := range producers {
		partitions.Add(p.Topic, p.Partition)
	}
	now, err := c.DescribeProducers(ctx, partitions)
	var open []kadm.DescribedProducer
	for _, p := range producers {
		again, found := now[p.Topic].Partitions[p.Partition].ActiveProducers[p.ProducerID]
		if found && again.CurrentTxnStartOffset == p.CurrentTxnStartOffset {
			open = append(open, again)
		}
	}
	return open, err
}

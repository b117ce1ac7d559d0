package admin

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

// BlockingTransactions returns the open transactions that the groups, as
// [Client.Lag] returned them, have read up to. It takes one round trip if there
// is none, and none if no group lags.
//
// The error is about partitions that could not be checked. A transaction whose
// producer or id cannot be had, for want of a permission say, is returned without.
func (c *Client) BlockingTransactions(ctx context.Context, groups []GroupLag) ([]OpenTransaction, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	stable := map[*PartitionLog]int64{}
	var lagging kadm.TopicsSet
	for i := range groups {
		for _, p := range groups[i].Partitions {
			if _, seen := stable[p.PartitionLog]; !seen && p.Lag > 0 && p.PartitionLog != nil {
				stable[p.PartitionLog] = -1
				lagging.Add(p.Topic, p.Partition)
			}
		}
	}
	if len(lagging) == 0 {
		return nil, nil
	}
	listed, err := c.listOffsets(ctx, stableOffsets(), lagging)
	for log := range stable {
		if at := listed[log.Topic][log.Partition]; at.Err == nil && at.Offset < log.End {
			stable[log] = at.Offset
		} else {
			delete(stable, log)
		}
	}

	open := map[string]map[int32]OpenTransaction{}
	for i := 0; i < len(groups) && len(stable) > 0; i++ {
		for _, p := range groups[i].Partitions {
			offset, held := stable[p.PartitionLog]
			if !held {
				continue
			}
			t := OpenTransaction{Topic: p.Topic, Partition: p.Partition, Offset: offset, ProducerID: -1}
			if t.Blocks(p) {
				store(open, p.Topic, p.Partition, t)
			}
		}
	}
	if len(open) == 0 {
		return nil, err
	}
	return c.nameTransactions(ctx, open), err
}

// nameTransactions asks the leaders for each transaction's producer, and the
// coordinators for its id. It drops those that have ended meanwhile.
func (c *Client) nameTransactions(ctx context.Context, open map[string]map[int32]OpenTransaction) []OpenTransaction {
	req := kmsg.NewPtrDescribeProducersRequest()
	for _, t := range byTopic(partitionItems(open)) {
		req.Topics = append(req.Topics, kmsg.DescribeProducersRequestTopic{Topic: t.Topic, Partitions: t.Partitions})
	}
	type activeProducer = kmsg.DescribeProducersResponseTopicPartitionActiveProducer
	list := kmsg.NewPtrListTransactionsRequest()
	result, _ := c.r.Do(ctx, req) // what fails stays unnamed
	for _, topic := range result.Response.(*kmsg.DescribeProducersResponse).Topics {
		for _, p := range topic.Partitions {
			t := open[topic.Topic][p.Partition]
			i := slices.IndexFunc(p.ActiveProducers, func(a activeProducer) bool {
				return a.CurrentTxnStartOffset == t.Offset
			})
			if i >= 0 {
				t.ProducerID = p.ActiveProducers[i].ProducerID
				open[topic.Topic][p.Partition] = t
				list.ProducerIDFilters = append(list.ProducerIDFilters, t.ProducerID)
			} else if p.ErrorCode == 0 {
				delete(open[topic.Topic], p.Partition)
			}
		}
	}

	ids := map[int64]string{}
	if len(list.ProducerIDFilters) > 0 {
		result, _ = c.r.Do(ctx, list)
		for _, t := range result.Response.(*kmsg.ListTransactionsResponse).TransactionStates {
			ids[t.ProducerID] = t.TransactionalID
		}
	}
	return convertEach(partitionItems(open), func(item *resolver.Item) OpenTransaction {
		t := open[item.Name][item.Partition]
		t.TransactionalID = ids[t.ProducerID]
		return t
	})
}

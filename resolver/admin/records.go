package admin

import (
	"context"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

// The positions that [Client.ListOffsets] takes in place of a time.
const (
	LatestOffset        int64 = -1 // the high watermark
	EarliestOffset      int64 = -2
	MaxTimestampOffset  int64 = -3 // the record with the latest timestamp
	EarliestLocalOffset int64 = -4 // the first that is not only in tiered storage
	LatestTieredOffset  int64 = -5
)

// ListOffsets is the general form of [Client.ListEndOffsets] and its kin. It
// finds a position, or the first record at or after a time in Unix milliseconds,
// in each partition of s. Where there is no such record the offset is -1.
func (c *Client) ListOffsets(ctx context.Context, timestamp int64, s kadm.TopicsSet) (kadm.ListedOffsets, error) {
	return c.listOffsets(ctx, offsetQuery{timestamp: timestamp}, s)
}

// DeleteRecords deletes the records below each given offset. An offset of -1
// stands for the partition's high watermark.
//
// If a reply is lost, the request is not repeated. A log that then starts at or
// after its offset is a success; any other ends as [resolver.ErrOutcomeUnknown].
func (c *Client) DeleteRecords(ctx context.Context, offsets kadm.Offsets) (kadm.DeleteRecordsResponses, error) {
	results := kadm.DeleteRecordsResponses{}
	items := partitionItems(offsets)
	if len(items) == 0 {
		return results, nil
	}
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	req := kmsg.NewPtrDeleteRecordsRequest()
	req.TimeoutMillis = brokerTimeout(ctx)
	for _, t := range byTopic(items) {
		topic := kmsg.DeleteRecordsRequestTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.DeleteRecordsRequestTopicPartition{Partition: p, Offset: offsets[t.Topic][p].At})
		}
		req.Topics = append(req.Topics, topic)
	}
	starts := make(map[string]map[int32]int64)
	l := exchange(ctx, c, req, items, func(l *outcomes, resp *kmsg.DeleteRecordsResponse) {
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				l.record(resolver.PartitionItem(t.Topic, p.Partition), p.ErrorCode, nil)
				store(starts, t.Topic, p.Partition, p.LowWatermark)
			}
		}
	})
	if lost := l.where(isUnknown); len(lost) > 0 {
		short, cancel := context.WithTimeout(ctx, readBackBudget)
		defer cancel()
		listed, _ := c.ListOffsets(short, EarliestOffset, byTopic(lost).IntoSet())
		for _, item := range lost {
			want := offsets[item.Name][item.Partition].At
			if start, ok := listed.Lookup(item.Name, item.Partition); ok && start.Err == nil && want >= 0 && start.Offset >= want {
				l.set(item, nil)
				store(starts, item.Name, item.Partition, start.Offset)
			}
		}
	}
	for _, item := range items {
		result := kadm.DeleteRecordsResponse{Topic: item.Name, Partition: item.Partition, LowWatermark: -1, Err: l.errOf(item)}
		if result.Err == nil {
			result.LowWatermark = starts[item.Name][item.Partition]
		}
		store(results, item.Name, item.Partition, result)
	}
	return results, l.err()
}

package admin

import (
	"context"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

// UpToEnd, as an offset for [Client.DeleteRecords], deletes every record below
// the partition's high watermark. Kafka spells that -1, which is also how a read
// says "unknown". No read returns this value, and no loop starts a minimum at it.
const UpToEnd int64 = -1 << 62

// DeleteRecords deletes the records below each given offset. It refuses the whole
// call if an offset is negative and not [UpToEnd].
//
// If a reply is lost, the request is not repeated. A log that then starts at or
// after its offset is a success; any other ends as [resolver.ErrOutcomeUnknown].
func (c *Client) DeleteRecords(ctx context.Context, offsets kadm.Offsets) (kadm.DeleteRecordsResponses, error) {
	results := kadm.DeleteRecordsResponses{}
	items := partitionItems(offsets)
	if len(items) == 0 {
		return results, nil
	}
	if err := c.refuseInternal("truncate", namesOf(items)...); err != nil {
		return nil, err
	}
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	req, err := deleteRecordsRequest(items, offsets)
	if err != nil {
		return nil, err
	}
	req.TimeoutMillis = brokerTimeout(ctx)
	starts := make(map[resolver.Item]int64, len(items))
	out := exchange(ctx, c, req, items, func(out *outcomes, resp *kmsg.DeleteRecordsResponse) {
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				item := resolver.PartitionItem(t.Topic, p.Partition)
				out.record(item, p.ErrorCode, nil)
				starts[item] = p.LowWatermark
			}
		}
	})
	c.confirm(ctx, out, readBack{atOwner: func(ctx context.Context, items []resolver.Item) visibilities {
		listed, _ := c.ListOffsets(ctx, EarliestOffset, byTopic(items).IntoSet()) // Each has its error.
		seen := visibilities{}
		listed.Each(func(start kadm.ListedOffset) {
			item := resolver.PartitionItem(start.Topic, start.Partition)
			want := offsets[start.Topic][start.Partition].At
			starts[item] = start.Offset
			// Nobody knows where the end was when the broker got the request.
			seen[item] = writtenIf(start.Err == nil && want != UpToEnd && start.Offset >= want)
		})
		return seen
	}})
	for _, item := range items {
		result := kadm.DeleteRecordsResponse{Topic: item.Name, Partition: item.Partition, Err: out.errOf(item)}
		result.LowWatermark = starts[item]
		if result.Err != nil {
			result.LowWatermark = -1
		}
		store(results, item.Name, item.Partition, result)
	}
	return results, out.err()
}

func deleteRecordsRequest(items []resolver.Item, offsets kadm.Offsets) (*kmsg.DeleteRecordsRequest, error) {
	req := kmsg.NewPtrDeleteRecordsRequest()
	for _, t := range byTopic(items) {
		topic := kmsg.DeleteRecordsRequestTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			offset := offsets[t.Topic][p].At
			switch {
			case offset == UpToEnd:
				offset = LatestOffset
			case offset < 0:
				return nil, resolver.Invalidf(
					"nothing was deleted: the offset of %s is %d, which means unknown; UpToEnd deletes every record",
					resolver.PartitionItem(t.Topic, p), offset)
			}
			topic.Partitions = append(topic.Partitions, kmsg.DeleteRecordsRequestTopicPartition{
				Partition: p, Offset: offset,
			})
		}
		req.Topics = append(req.Topics, topic)
	}
	return req, nil
}

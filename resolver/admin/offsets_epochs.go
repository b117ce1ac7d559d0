package admin

import (
	"context"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

// OffsetForLeaderEpoch asks each partition's leader where the given leader epoch
// ended. Where the leader does not know the epoch, or with an error, the result's
// epoch and offset are -1.
func (c *Client) OffsetForLeaderEpoch(
	ctx context.Context, epochs kadm.OffsetForLeaderEpochRequest,
) (kadm.OffsetsForLeaderEpochs, error) {
	results := kadm.OffsetsForLeaderEpochs{}
	items := partitionItems(epochs)
	if len(items) == 0 {
		return results, nil
	}
	req := &kmsg.OffsetForLeaderEpochRequest{ReplicaID: -1}
	for _, t := range byTopic(items) {
		topic := kmsg.OffsetForLeaderEpochRequestTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetForLeaderEpochRequestTopicPartition{
				Partition: p, CurrentLeaderEpoch: -1, LeaderEpoch: epochs[t.Topic][p],
			})
		}
		req.Topics = append(req.Topics, topic)
	}
	ends := make(map[resolver.Item]kmsg.OffsetForLeaderEpochResponseTopicPartition, len(items))
	out := exchange(ctx, c, req, items, func(out *outcomes, resp *kmsg.OffsetForLeaderEpochResponse) {
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				item := resolver.PartitionItem(t.Topic, p.Partition)
				out.record(item, p.ErrorCode, nil)
				ends[item] = p
			}
		}
	})
	for _, item := range items {
		result := kadm.OffsetForLeaderEpoch{
			NodeID: out.byItem[item].broker, Topic: item.Name, Partition: item.Partition,
			LeaderEpoch: -1, EndOffset: -1, Err: out.errOf(item),
		}
		if result.Err == nil {
			result.LeaderEpoch = ends[item].LeaderEpoch
			result.EndOffset = ends[item].EndOffset
		}
		store(results, item.Name, item.Partition, result)
	}
	return results, out.err()
}

package admin

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/internal/steps"
)

// replicaHolders returns the live brokers, and those that hold a replica of the
// topics, live or not. No topic stands for all, with those that may be hidden.
func (c *Client) replicaHolders(ctx context.Context, topics []string) (live, holders []int32, err error) {
	if len(topics) > 0 {
		return c.readHolders(ctx, topicItems(topics))
	}
	var unseen []int32
	awaitUnseen := steps.Start(ctx, func(ctx context.Context) error {
		unseen = c.UnseenHolders(ctx)
		return nil
	})
	live, holders, err = c.readHolders(ctx, nil, resolver.Decode(decodeHolders))
	_ = awaitUnseen() // It never fails.
	return live, sortedSet(append(holders, unseen...)), err
}

// UnseenHolders returns the brokers that are registered and down, if topics may be hidden from the
// user, since their replicas would then show in no listing. Only Kafka 4.0 and later name such
// brokers, and if the cluster does not tell, there are none.
func (c *Client) UnseenHolders(ctx context.Context) []int32 {
	ctx, cancel := steps.Share(ctx, 0.25)
	defer cancel()
	registered, _ := c.registeredBrokers(ctx)
	fenced := filter(registered, func(b Broker) bool { return b.Fenced })
	if len(fenced) == 0 {
		return nil
	}
	if mayHide, _ := c.MayHideTopics(ctx); !mayHide {
		return nil
	}
	return convertEach(fenced, func(b *Broker) int32 { return b.ID })
}

func (c *Client) readHolders(
	ctx context.Context, items []resolver.Item, opts ...resolver.Option,
) (live, holders []int32, err error) {
	holding := map[int32]bool{}
	req := metadataRequest(namesOf(items))
	out := exchange(ctx, c, req, items, func(out *outcomes, resp *kmsg.MetadataResponse) {
		if !out.recordAll(resp.ErrorCode, nil) {
			return
		}
		live = convertEach(resp.Brokers, func(b *kmsg.MetadataResponseBroker) int32 { return b.NodeID })
		for _, t := range resp.Topics {
			out.record(resolver.TopicItem(orZero(t.Topic)), t.ErrorCode, nil)
			for _, p := range t.Partitions {
				addBrokers(holding, p.Replicas)
			}
		}
	}, opts...)
	return live, slices.Sorted(maps.Keys(holding)), out.err()
}

// decodeHolders reads a Metadata reply as if it had one topic with no name, whose one partition
// has a replica on every broker that holds any. Unpacking each partition would cost as much as
// reading all log directories. Other versions, and a topic with an error, are left to kmsg.
func decodeHolders(reply kmsg.Response, body []byte) error {
	resp := reply.(*kmsg.MetadataResponse)
	if resp.Version != 12 && resp.Version != 13 {
		return resp.ReadFrom(body)
	}
	b := kbin.Reader{Src: body}
	skipToTopics(&b)
	beforeTopics := body[:len(body)-len(b.Src)]
	holders, allFine := scanTopics(&b)
	if !allFine {
		return resp.ReadFrom(body)
	}
	noTopics := kbin.AppendCompactArrayLen(nil, 0)
	if err := resp.ReadFrom(slices.Concat(beforeTopics, noTopics, b.Src)); err != nil {
		return err
	}
	resp.Topics = []kmsg.MetadataResponseTopic{{Partitions: []kmsg.MetadataResponseTopicPartition{{Replicas: holders}}}}
	return nil
}

func skipToTopics(b *kbin.Reader) {
	b.Int32() // the throttle time
	for brokers := b.CompactArrayLen(); brokers > 0 && b.Ok(); brokers-- {
		b.Int32()         // the id
		b.CompactString() // the host
		b.Int32()         // the port
		b.CompactNullableString()
		skipTags(b)
	}
	b.CompactNullableString() // the cluster
	b.Int32()                 // the controller
}

// scanTopics stops at the first topic that has an error or is cut short.
func scanTopics(b *kbin.Reader) (holders []int32, allFine bool) {
	const idAndInternal, codeToLeaderEpoch, brokerIDSize = 16 + 1, 2 + 4 + 4 + 4, 4
	holding := map[int32]bool{}
	for topics := b.CompactArrayLen(); topics > 0 && b.Ok(); topics-- {
		if code := b.Int16(); code != 0 {
			return nil, false
		}
		b.CompactNullableBytes() // the name
		b.Span(idAndInternal)
		for partitions := b.CompactArrayLen(); partitions > 0 && b.Ok(); partitions-- {
			b.Span(codeToLeaderEpoch)
			for replicas := b.CompactArrayLen(); replicas > 0 && b.Ok(); replicas-- {
				holding[b.Int32()] = true
			}
			b.Span(brokerIDSize * int(b.CompactArrayLen())) // the replicas in sync
			b.Span(brokerIDSize * int(b.CompactArrayLen())) // those that are offline
			skipTags(b)
		}
		b.Int32() // the authorized operations
		skipTags(b)
	}
	return slices.Collect(maps.Keys(holding)), b.Ok()
}

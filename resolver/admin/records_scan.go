package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/internal/steps"
)

const (
	// firstFetchBytes holds one batch of a Java producer with default settings.
	firstFetchBytes = 17 << 10
	// usualFetchBytes is as far as a cursor's fetches grow while they bring records.
	usualFetchBytes = 1 << 20
	fetchGrowth     = 8

	// roundBytes bounds what the fetches of one round ask for together.
	roundBytes = 32 << 20
	// maxParallelFetches bounds the requests of one round, each of which needs a connection.
	maxParallelFetches = 4
)

var errScanBudget = errors.New("too many bytes have been read already")

// A logCursor walks through one partition, from its Offset up to end.
type logCursor struct {
	Position
	end int64
	// visit gets each record and each transaction marker, and says whether to go
	// on. The record shares its bytes with the whole batch.
	visit func(*Record) bool

	// fetchBytes is the size of the next fetch. If once is set there is no second.
	fetchBytes int32
	once       bool
	// pastStable is set once the cursor has met an open transaction. Kafka names
	// aborted transactions only in read_committed fetches, which stop there.
	pastStable bool

	done    bool
	failure *resolver.ItemError
}

func newLogCursor(from Position, end int64, visit func(*Record) bool) *logCursor {
	return &logCursor{Position: from, end: end, visit: visit, fetchBytes: firstFetchBytes, done: from.Offset >= end}
}

func (c *logCursor) fail(broker int32, err error) {
	c.done = true
	c.failure = &resolver.ItemError{Item: c.item(), Broker: broker, Err: err}
}

// scanLogs runs the cursors to their ends, the first in the list first. Once it
// has read budget bytes, the cursors that are left fail with errScanBudget.
// It joins no group, commits nothing and opens no fetch session.
func (c *Client) scanLogs(ctx context.Context, cursors []*logCursor, budget int) {
	decoder, decoderErr := newBatchDecoder()
	for left := slices.Clone(cursors); ; {
		left = slices.DeleteFunc(left, func(cursor *logCursor) bool { return cursor.done })
		if len(left) == 0 {
			return
		}
		err := cmp.Or(decoderErr, ctx.Err())
		if budget <= 0 {
			err = errScanBudget
		}
		if err != nil {
			for _, cursor := range left {
				cursor.fail(resolver.NoBroker, err)
			}
			return
		}
		budget -= c.fetchRound(ctx, decoder, planFetches(left))
	}
}

// A fetchPlan is the cursors of one request, which may name a partition only once.
type fetchPlan struct {
	pastStable bool
	cursors    map[string]map[int32]*logCursor
}

// planFetches puts as many cursors into a round as its limits allow, and at least one.
func planFetches(cursors []*logCursor) []fetchPlan {
	var plans []fetchPlan
	bytes := 0
	for _, cursor := range cursors {
		if bytes >= roundBytes {
			break
		}
		i := slices.IndexFunc(plans, func(plan fetchPlan) bool {
			return plan.pastStable == cursor.pastStable && plan.cursors[cursor.Topic][cursor.Partition] == nil
		})
		if i < 0 && len(plans) == maxParallelFetches {
			continue
		}
		if i < 0 {
			i = len(plans)
			plans = append(plans, fetchPlan{cursor.pastStable, map[string]map[int32]*logCursor{}})
		}
		store(plans[i].cursors, cursor.Topic, cursor.Partition, cursor)
		bytes += int(cursor.fetchBytes)
	}
	return plans
}

func (plan fetchPlan) request() *kmsg.FetchRequest {
	req := kmsg.NewPtrFetchRequest()
	req.ReplicaID = -1
	req.SessionEpoch = -1
	req.MaxBytes = math.MaxInt32
	if !plan.pastStable {
		req.IsolationLevel = readCommitted
	}
	for _, name := range slices.Sorted(maps.Keys(plan.cursors)) {
		topic := kmsg.FetchRequestTopic{Topic: name}
		for _, number := range slices.Sorted(maps.Keys(plan.cursors[name])) {
			cursor := plan.cursors[name][number]
			partition := kmsg.NewFetchRequestTopicPartition()
			partition.Partition = number
			partition.FetchOffset = cursor.Offset
			partition.PartitionMaxBytes = cursor.fetchBytes
			topic.Partitions = append(topic.Partitions, partition)
		}
		req.Topics = append(req.Topics, topic)
	}
	return req
}

// fetchRound sends the fetches side by side, and returns how many bytes came back.
func (c *Client) fetchRound(ctx context.Context, decoder batchDecoder, plans []fetchPlan) (bytes int) {
	// A silent leader must leave time for the further rounds of the others.
	ctx, cancel := steps.Share(ctx, 0.75)
	defer cancel()
	p := c.newPipeline()
	for _, plan := range plans {
		take := func(topic string, partition int32) *logCursor {
			cursor := plan.cursors[topic][partition]
			delete(plan.cursors[topic], partition)
			return cursor
		}
		unanswered := resolver.WholeRequest().Failed(resolver.ErrMissing)
		p.send(ctx, plan.request(), func(part resolver.Part) {
			resp := part.Response.(*kmsg.FetchResponse)
			if resp.ErrorCode != 0 {
				unanswered.Broker, unanswered.Err = part.Broker, kerr.ErrorForCode(resp.ErrorCode)
			}
			for _, topic := range resp.Topics {
				for i := range topic.Partitions {
					fetched := &topic.Partitions[i]
					bytes += len(fetched.RecordBatches)
					if cursor := take(topic.Topic, fetched.Partition); cursor != nil {
						cursor.advance(decoder, fetched, part.Broker)
					}
				}
			}
		}, func(failed []*resolver.ItemError) {
			for _, f := range failed {
				if cursor := take(f.Item.Name, f.Item.Partition); cursor != nil {
					cursor.fail(f.Broker, f.Err)
				}
			}
			for _, item := range partitionItems(plan.cursors) {
				take(item.Name, item.Partition).fail(unanswered.Broker, unanswered.Err)
			}
		})
	}
	p.run()
	return bytes
}

// advance takes the cursor through one reply, and works out its next fetch.
func (c *logCursor) advance(decoder batchDecoder, fetched *kmsg.FetchResponseTopicPartition, broker int32) {
	before := c.Offset
	err := kerr.ErrorForCode(fetched.ErrorCode)
	if errors.Is(err, kerr.TopicAuthorizationFailed) {
		c.fail(resolver.NoBroker, &explainedError{kerr.TopicAuthorizationFailed, "this user lacks Read on the topic"})
		return
	}
	if err == nil {
		err = decoder.walk(c, fetched)
	}
	if err != nil {
		c.fail(broker, fmt.Errorf("reading at offset %d: %w", c.Offset, err))
		return
	}
	switch {
	case c.Offset >= c.end:
		c.done = true
	case c.Offset >= fetched.HighWatermark:
		c.fail(broker, fmt.Errorf("the end of the log has fallen from %d to %d", c.end, fetched.HighWatermark))
	case !c.pastStable && c.Offset >= fetched.LastStableOffset:
		c.pastStable = true
	case c.Offset > before:
		c.fetchBytes = min(c.fetchBytes*fetchGrowth, max(c.fetchBytes, usualFetchBytes))
	case c.fetchBytes < maxBatchBytes:
		// Kafka sends nothing of a batch that does not fit, unless it is the first in the reply.
		c.fetchBytes = min(c.fetchBytes*fetchGrowth, maxBatchBytes)
	default:
		c.fail(broker, fmt.Errorf("reading at offset %d: %w", c.Offset, ErrBatchTooLarge))
	}
	c.done = c.done || c.once
}

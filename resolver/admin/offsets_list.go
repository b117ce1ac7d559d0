package admin

import (
	"context"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/internal/steps"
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

// ListStartOffsets returns the first offset of each partition of the named
// topics, or of all that are not internal.
//
// Like the other listings of offsets, it always checks how many partitions the
// topics have now. A topic that cannot be read has one entry, for partition -1,
// and every entry with an error has the offset -1.
func (c *Client) ListStartOffsets(ctx context.Context, topics ...string) (kadm.ListedOffsets, error) {
	return c.listOffsets(ctx, startOffsets(), wholeTopics(topics))
}

// ListEndOffsets returns each partition's high watermark.
func (c *Client) ListEndOffsets(ctx context.Context, topics ...string) (kadm.ListedOffsets, error) {
	return c.listOffsets(ctx, endOffsets(), wholeTopics(topics))
}

// ListCommittedOffsets returns each partition's last stable offset: the end,
// or the start of the oldest open transaction. It has nothing to do with groups.
func (c *Client) ListCommittedOffsets(ctx context.Context, topics ...string) (kadm.ListedOffsets, error) {
	return c.listOffsets(ctx, stableOffsets(), wholeTopics(topics))
}

// ListMaxTimestampOffsets returns the offset and time of each partition's record
// with the latest timestamp, or -1 for an empty partition.
func (c *Client) ListMaxTimestampOffsets(ctx context.Context, topics ...string) (kadm.ListedOffsets, error) {
	return c.listOffsets(ctx, offsetQuery{timestamp: MaxTimestampOffset}, wholeTopics(topics))
}

// ListOffsetsAfterMilli returns each partition's first record at or after a
// time. Where there is none it returns the end, with the timestamp -1.
func (c *Client) ListOffsetsAfterMilli(
	ctx context.Context, millisecond int64, topics ...string,
) (kadm.ListedOffsets, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	step, cancel := steps.Share(ctx, 0.5)
	defer cancel()
	query := offsetQuery{timestamp: max(millisecond, 0)} // A negative time would name a position.
	listed, err := c.listOffsets(step, query, wholeTopics(topics))
	var unmatched kadm.TopicsSet
	listed.Each(func(o kadm.ListedOffset) {
		if o.Err == nil && o.Offset < 0 {
			unmatched.Add(o.Topic, o.Partition)
		}
	})
	if len(unmatched) == 0 {
		return listed, err
	}

	step, cancel = steps.Share(ctx, 0.5)
	defer cancel()
	ends, endErr := c.listOffsets(step, endOffsets(), unmatched)
	var atEnd kadm.TopicsSet
	ends.Each(func(o kadm.ListedOffset) {
		listed[o.Topic][o.Partition] = o
		if o.Err == nil {
			atEnd.Add(o.Topic, o.Partition)
		}
	})
	if len(atEnd) == 0 {
		return listed, resolver.Join(err, endErr)
	}

	// A record that matches may have been written before the end was read.
	late, lateErr := c.listOffsets(ctx, query, atEnd)
	late.Each(func(o kadm.ListedOffset) {
		if o.Err != nil || o.Offset >= 0 {
			listed[o.Topic][o.Partition] = o
		}
	})
	return listed, resolver.Join(err, endErr, lateErr)
}

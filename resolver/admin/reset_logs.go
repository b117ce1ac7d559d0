package admin

import (
	"context"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/resolver/internal/steps"
)

// resetLog is what a reset knows about a partition's log.
type resetLog struct {
	start, end int64
	// For a reset by time, match is the first record at or after that time, and
	// first is the log's first record. An Offset of -1 means that there is none.
	match, first kadm.ListedOffset
}

// readResetLogs reads what a target needs to know about each partition's log.
func (c *Client) readResetLogs(ctx context.Context, to ResetTarget, partitions Partitions) ([]resetLog, error) {
	logs := make([]resetLog, len(partitions))
	if !to.readsLogs() || len(partitions) == 0 {
		return logs, nil
	}
	set := partitions.Set()
	ranges, err := c.ListLogRanges(ctx, set)
	var matches, firsts kadm.ListedOffsets
	if err == nil && to.kind == resetTime {
		// These follow the ends, so that falling back to an end skips no record that matches.
		err = steps.Parallel(ctx,
			func(ctx context.Context) (err error) {
				matches, err = c.ListOffsets(ctx, to.n, set)
				return err
			},
			func(ctx context.Context) (err error) {
				firsts, err = c.ListOffsets(ctx, 0, set)
				return err
			})
	}
	for i, p := range partitions {
		logs[i].start, logs[i].end = ranges.Of(p.Topic, p.Partition)
		logs[i].match = matches[p.Topic][p.Partition]
		logs[i].first = firsts[p.Topic][p.Partition]
	}
	return logs, err
}

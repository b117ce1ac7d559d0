package inspect

import (
	"context"
	"regexp"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// PartitionSelection chooses partitions. Its zero value is all of them.
type PartitionSelection struct {
	// Set is as for [admin.Client.ListPartitions].
	Set kadm.TopicsSet
	// Pattern, in place of Set, chooses the topics in whose name it finds a match.
	Pattern         *regexp.Regexp
	ExcludeInternal bool
}

func (s PartitionSelection) read(ctx context.Context, client *admin.Client) (admin.Partitions, error) {
	if s.Pattern != nil && len(s.Set) > 0 {
		return nil, resolver.Invalidf("give either topics or a pattern, not both")
	}
	partitions, err := fresh(client).ListPartitions(ctx, s.Set)
	return slices.DeleteFunc(partitions, func(p admin.Partition) bool {
		return p.Internal && s.ExcludeInternal || s.Pattern != nil && !s.Pattern.MatchString(p.Topic)
	}), err
}

// LogRange is where one partition's log starts and ends. An end that is not known is -1.
type LogRange struct {
	Topic      string
	Partition  int32
	Start, End int64
}

// LogRanges returns a range for each chosen partition, sorted.
func LogRanges(ctx context.Context, client *admin.Client, selection PartitionSelection) ([]LogRange, error) {
	ctx, cancel := client.Resolver().WithDeadline(ctx)
	defer cancel()
	partitions, lookupErr := selection.read(ctx, client)
	if len(partitions) == 0 {
		return nil, lookupErr
	}
	listed, err := client.ListLogRanges(ctx, partitions.Set())
	ranges := make([]LogRange, len(partitions))
	for i, p := range partitions {
		start, end := listed.Of(p.Topic, p.Partition)
		ranges[i] = LogRange{Topic: p.Topic, Partition: p.Partition, Start: start, End: end}
	}
	return ranges, resolver.Join(lookupErr, err)
}

// OffsetsAt returns the offset at a time or position, as [admin.Client.ListOffsets]
// takes it, in each chosen partition that answered, sorted.
func OffsetsAt(
	ctx context.Context, client *admin.Client, selection PartitionSelection, timestamp int64,
) ([]kadm.ListedOffset, error) {
	ctx, cancel := client.Resolver().WithDeadline(ctx)
	defer cancel()
	partitions, lookupErr := selection.read(ctx, client)
	if len(partitions) == 0 {
		return nil, lookupErr
	}
	listed, err := client.ListOffsets(ctx, timestamp, partitions.Set())
	var offsets []kadm.ListedOffset
	for _, p := range partitions {
		if offset, found := listed.Lookup(p.Topic, p.Partition); found && offset.Err == nil {
			offsets = append(offsets, offset)
		}
	}
	return offsets, resolver.Join(lookupErr, err)
}

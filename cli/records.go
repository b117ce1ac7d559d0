package cli

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/resolver/admin"
)

func recordCommands() []*command {
	return []*command{{
		name: "list-offsets", category: categoryTopics, operands: "[TOPIC…]",
		summary: "Show where each partition starts and ends, or its offset at a time",
		details: "--time takes a date and time, which is UTC unless it names a zone; Unix milliseconds; or one of latest, earliest, max-timestamp, " +
			"earliest-local and latest-tiered, which kafka-get-offsets calls -1 to -5. A partition with no record at or after the time has no offset.",
		examples: []string{"kroute list-offsets orders", "kroute list-offsets orders:0,1 --time 2026-03-01T09:00:00"},
		flags: selectionFlags(
			stringFlag("time", "show the first offset at or after this `TIME`"),
			boolFlag("exclude-internal-topics", "leave out Kafka's own topics"),
		),
		run: runListOffsets,
	}, deleteRecordsCommand()}
}

// logRanges are the two ends of some partitions' logs.
type logRanges struct{ starts, ends kadm.ListedOffsets }

// offsetRanges reads starts and ends side by side. An empty set is no partitions.
func (s *session) offsetRanges(ctx context.Context, set kadm.TopicsSet) (r logRanges, err error) {
	if len(set) == 0 {
		return r, nil
	}
	var startErr error
	var wg sync.WaitGroup
	wg.Go(func() { r.starts, startErr = s.admin.ListOffsets(ctx, admin.EarliestOffset, set) })
	r.ends, err = s.admin.ListOffsets(ctx, admin.LatestOffset, set)
	wg.Wait()
	return r, errors.Join(startErr, err)
}

// of returns nil for an end that is not known.
func (r logRanges) of(topic string, partition int32) (start, end *int64) {
	if o, found := r.starts.Lookup(topic, partition); found {
		start = known(o.Offset)
	}
	if o, found := r.ends.Lookup(topic, partition); found {
		end = known(o.Offset)
	}
	return start, end
}

func setOfPartitions(partitions []kadm.PartitionDetail) (set kadm.TopicsSet) {
	for _, p := range partitions {
		set.Add(p.Topic, p.Partition)
	}
	return set
}

type logRange struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Start     *int64 `json:"start"`
	End       *int64 `json:"end"`
}

func runListOffsets(ctx context.Context, s *session) error {
	set, setErr := s.selection()
	timestamp, err := s.offsetTime()
	if err = cmp.Or(setErr, err); err != nil {
		return err
	}
	partitions, lookupErr := s.selectedPartitions(ctx, set)
	if s.flags.IsSet("time") {
		return s.listOffsetsAt(ctx, timestamp, partitions, lookupErr)
	}
	ranges, err := s.offsetRanges(ctx, setOfPartitions(partitions))
	results := make([]logRange, len(partitions))
	answered := 0
	for i, p := range partitions {
		start, end := ranges.of(p.Topic, p.Partition)
		results[i] = logRange{p.Topic, p.Partition, start, end}
		answered += countTrue(start != nil || end != nil)
	}
	r := tableReport(results, []string{"TOPIC", "PARTITION", "START", "END"}, func(r logRange) []cell {
		return []cell{text(r.Topic), number(r.Partition), optional(r.Start), optional(r.End)}
	})
	r.answered = answered
	return s.print(r, errors.Join(lookupErr, err))
}

type timedOffset struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    *int64 `json:"offset"`
	Timestamp *int64 `json:"timestamp"`
}

func (s *session) listOffsetsAt(ctx context.Context, timestamp int64, partitions []kadm.PartitionDetail, lookupErr error) error {
	var listed kadm.ListedOffsets
	var err error
	if len(partitions) > 0 {
		listed, err = s.admin.ListOffsets(ctx, timestamp, setOfPartitions(partitions))
	}
	var results []timedOffset
	for _, p := range partitions {
		if o, found := listed.Lookup(p.Topic, p.Partition); found && o.Err == nil {
			results = append(results, timedOffset{p.Topic, p.Partition, known(o.Offset), known(o.Timestamp)})
		}
	}
	if timestamp >= 0 {
		s.notef("The first offsets at or after %s:", instant(&timestamp))
	}
	return s.print(tableReport(results, []string{"TOPIC", "PARTITION", "OFFSET", "TIMESTAMP"}, func(o timedOffset) []cell {
		return []cell{text(o.Topic), number(o.Partition), optional(o.Offset), instant(o.Timestamp)}
	}), errors.Join(lookupErr, err))
}

func (s *session) offsetTime() (int64, error) {
	value := cmp.Or(s.flags.String("time"), "latest")
	positions := map[string]int64{
		"latest": admin.LatestOffset, "earliest": admin.EarliestOffset, "max-timestamp": admin.MaxTimestampOffset,
		"earliest-local": admin.EarliestLocalOffset, "latest-tiered": admin.LatestTieredOffset,
	}
	if position, found := positions[strings.ToLower(value)]; found {
		return position, nil
	}
	if n, err := strconv.ParseInt(value, 10, 64); err == nil && n >= admin.LatestTieredOffset {
		return n, nil
	}
	t, err := parseDatetime(value)
	if err != nil {
		return 0, usageErrorf("--time %q is not a position, Unix milliseconds or a time: %w", value, err)
	}
	return max(t.UnixMilli(), 0), nil
}

package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/cli/internal/planfile"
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
	}, {
		name: "delete-records", category: categoryTopics, operands: "[TOPIC…]", effect: destroys,
		summary: "Delete the records below an offset",
		details: "Name partitions and an --offset, or give the JSON file of kafka-delete-records. An offset of -1 means the end as the plan shows it: " +
			"records that arrive later are kept. Nothing is deleted unless every partition exists, has a leader and reaches its offset.",
		examples: []string{"kroute delete-records orders:0,1 --offset 5000", "kroute delete-records --offset-json-file offsets.json --dry-run"},
		flags: selectionFlags(
			intFlag("offset", 0, "the first `OFFSET` to keep, or -1 to delete every record"),
			stringFlag("offset-json-file", `a `+"`FILE`"+` such as {"partitions":[{"topic":"t","partition":0,"offset":10}]}`),
		),
		run: runDeleteRecords,
	}}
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

// instant shows Unix milliseconds as a UTC time in a table, and as they are in TSV.
func instant(millis *int64) cell {
	if millis == nil {
		return unknown()
	}
	return number(*millis).shown(time.UnixMilli(*millis).UTC().Format("2006-01-02T15:04:05.000Z"))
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

type truncation struct {
	Topic     string     `json:"topic"`
	Partition int32      `json:"partition"`
	OldStart  int64      `json:"old_start"`
	Start     *int64     `json:"start"`
	End       int64      `json:"end"`
	Status    itemStatus `json:"status"`
}

func truncationReport(cuts []truncation) report {
	return statusReport(cuts, []string{"TOPIC", "PARTITION", "OLD-START", "NEW-START", "END"}, func(t truncation) (itemStatus, []cell) {
		return t.Status, []cell{text(t.Topic), number(t.Partition), number(t.OldStart), optional(t.Start), number(t.End)}
	})
}

func runDeleteRecords(_ context.Context, s *session) error {
	set, offsetOf, err := s.deletionScope()
	if err != nil {
		return err
	}
	cuts, err := s.planTruncations(s.work(), set, offsetOf)
	if err != nil {
		return s.nothingChanged(err)
	}
	var offsets kadm.Offsets
	var span int64
	for _, t := range cuts {
		if t.Status == itemPlanned {
			offsets.AddOffset(t.Topic, t.Partition, *t.Start, -1)
			span += *t.Start - t.OldStart
		}
	}
	question := questionAbout(len(offsets.Sorted()), fmt.Sprintf("Delete up to %d records from %%s?", span), "partition")
	return s.apply(truncationReport(cuts), nil, question, func(ctx context.Context) error {
		deleted, err := s.admin.DeleteRecords(ctx, offsets)
		for i, t := range cuts {
			if r, sent := deleted.Lookup(t.Topic, t.Partition); sent {
				if cuts[i].Status = statusAfter(r.Err, "deleted"); r.Err != nil {
					cuts[i].Start = nil
				}
			}
		}
		return s.print(truncationReport(cuts), err)
	})
}

// deletionScope returns the partitions to cut, and the offset asked for each.
func (s *session) deletionScope() (kadm.TopicsSet, func(topic string, partition int32) int64, error) {
	set, setErr := s.selection()
	offset, err := s.rangedFlag("offset", -1, math.MaxInt64)
	path, hasOffset := s.flags.String("offset-json-file"), s.flags.IsSet("offset")
	switch err = cmp.Or(setErr, err); {
	case err != nil:
		return nil, nil, err
	case path == "" && len(set) > 0 && hasOffset:
		return set, func(string, int32) int64 { return offset }, nil
	case path == "" || len(set) > 0 || hasOffset:
		return nil, nil, usageErrorf("give either topics and an --offset, or --offset-json-file")
	}
	deletions, err := readPlanFile(s, path, planfile.ParseDeletions)
	var offsets kadm.Offsets
	for _, d := range deletions {
		offsets.AddOffset(d.Topic, d.Partition.Partition, d.Offset, -1)
	}
	return offsets.TopicsSet(), func(topic string, partition int32) int64 { return offsets[topic][partition].At }, err
}

func (s *session) planTruncations(ctx context.Context, set kadm.TopicsSet, offsetOf func(string, int32) int64) ([]truncation, error) {
	partitions, err := s.selectedPartitions(ctx, set)
	if err != nil {
		return nil, err
	}
	ranges, err := s.offsetRanges(ctx, setOfPartitions(partitions))
	if err != nil {
		return nil, err
	}
	var cuts []truncation
	var errs []error
	for _, p := range partitions {
		start, end, offset := ranges.starts[p.Topic][p.Partition].Offset, ranges.ends[p.Topic][p.Partition].Offset, offsetOf(p.Topic, p.Partition)
		if offset == admin.LatestOffset {
			offset = end
		}
		cut := truncation{Topic: p.Topic, Partition: p.Partition, OldStart: start, Start: new(max(start, offset)), End: end, Status: itemPlanned}
		if offset <= start {
			cut.Status = itemUnchanged
		} else if offset > end {
			errs = append(errs, partitionError(p.Topic, p.Partition, refusalf(kerr.OffsetOutOfRange, "offset %d is past the end, %d", offset, end)))
		}
		cuts = append(cuts, cut)
	}
	return cuts, errors.Join(errs...)
}

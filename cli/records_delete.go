package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/cli/internal/formats"
	"github.com/kroute/kroute/resolver/admin"
)

func deleteRecordsCommand() *command {
	return &command{
		name: "delete-records", category: categoryTopics, operands: "[TOPIC…]", effect: destroys,
		summary: "Delete the records below an offset",
		details: "Name partitions and an --offset, or give the JSON file of kafka-delete-records. An offset of -1 means the end as the plan shows it: " +
			"records that arrive later are kept. Nothing is deleted unless every partition exists, has a leader and reaches its offset.",
		examples: []string{"kroute delete-records orders:0,1 --offset 5000", "kroute delete-records --offset-json-file offsets.json --dry-run"},
		flags: selectionFlags(
			intFlag("offset", 0, "the first `OFFSET` to keep, or -1 to delete every record"),
			stringFlag("offset-json-file", `a `+"`FILE`"+` such as {"partitions":[{"topic":"t","partition":0,"offset":10}]}`),
			allowInternalFlag(),
		),
		run: runDeleteRecords,
	}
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
		deleted, err := s.internalClient().DeleteRecords(ctx, offsets)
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
	deletions, err := readPlanFile(s, path, formats.ParseDeletions)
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

package topics

import (
	"context"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/inspect"
)

type offsetsOptions struct {
	app.Selection
	query     inspect.PartitionSelection
	timestamp *int64
}

func listOffsetsCommand() *app.Command {
	o := new(offsetsOptions)
	return &app.Command{
		Name: "list-offsets", Category: app.Topics, Operands: "[TOPIC…]",
		Summary: "Show where each partition starts and ends, or its offset at a time",
		Details: "--time takes a date and time, which is UTC unless it names a zone; Unix milliseconds; or one of " +
			"latest, earliest, max-timestamp, earliest-local and latest-tiered, which kafka-get-offsets calls " +
			"-1 to -5. A partition with no record at or after the time has no offset.",
		Examples: []string{"kroute list-offsets orders", "kroute list-offsets orders:0,1 --time 2026-03-01T09:00:00"},
		Flags: o.Flags(
			app.Parsed("time", "show the first offset at or after this `TIME`", o.setTime),
			app.Bool(&o.query.ExcludeInternal, "exclude-internal-topics", "leave out Kafka's own topics"),
			app.TopicPattern(&o.query.Pattern),
		),
		Parse: o.Parse,
		Run:   o.run,
	}
}

func (o *offsetsOptions) setTime(value string) error {
	positions := map[string]int64{
		"latest": admin.LatestOffset, "earliest": admin.EarliestOffset, "max-timestamp": admin.MaxTimestampOffset,
		"earliest-local": admin.EarliestLocalOffset, "latest-tiered": admin.LatestTieredOffset,
	}
	if position, found := positions[strings.ToLower(value)]; found {
		o.timestamp = &position
		return nil
	}
	if n, err := strconv.ParseInt(value, 10, 64); err == nil && n >= admin.LatestTieredOffset {
		o.timestamp = &n
		return nil
	}
	t, err := app.ParseTime(value)
	if err != nil {
		return app.Usagef("--time %q is not a position, Unix milliseconds or a time: %w", value, err)
	}
	o.timestamp = new(max(t.UnixMilli(), 0))
	return nil
}

type rangeRow struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Start     *int64 `json:"start"`
	End       *int64 `json:"end"`
}

func (o *offsetsOptions) run(ctx context.Context, s *app.Session) error {
	o.query.Set = o.Set
	if o.timestamp != nil {
		return o.runAtTime(ctx, s)
	}
	ranges, err := inspect.LogRanges(ctx, s.Client, o.query)
	s.NoteIfNone("partition", len(ranges), err)
	rows := render.MapEach(ranges, func(r *inspect.LogRange) rangeRow {
		return rangeRow{r.Topic, r.Partition, render.Known(r.Start), render.Known(r.End)}
	})
	report := render.TableReport(rows, []string{"TOPIC", "PARTITION", "START", "END"}, func(r rangeRow) []render.Cell {
		return []render.Cell{
			render.Text(r.Topic), render.Number(r.Partition), render.Optional(r.Start), render.Optional(r.End),
		}
	})
	for _, row := range rows {
		if row.Start == nil && row.End == nil {
			report.Answered--
		}
	}
	return s.Print(report, err)
}

type timedOffsetRow struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    *int64 `json:"offset"`
	Timestamp *int64 `json:"timestamp"`
}

func (o *offsetsOptions) runAtTime(ctx context.Context, s *app.Session) error {
	offsets, err := inspect.OffsetsAt(ctx, s.Client, o.query, *o.timestamp)
	s.NoteIfNone("partition", len(offsets), err)
	rows := render.MapEach(offsets, func(o *kadm.ListedOffset) timedOffsetRow {
		return timedOffsetRow{o.Topic, o.Partition, render.Known(o.Offset), render.Known(o.Timestamp)}
	})
	if *o.timestamp >= 0 {
		s.Notef("The first offsets at or after %s:", render.Instant(o.timestamp))
	}
	headers := []string{"TOPIC", "PARTITION", "OFFSET", "TIMESTAMP"}
	return s.Print(render.TableReport(rows, headers, func(r timedOffsetRow) []render.Cell {
		return []render.Cell{
			render.Text(r.Topic), render.Number(r.Partition), render.Optional(r.Offset), render.Instant(r.Timestamp),
		}
	}), err)
}

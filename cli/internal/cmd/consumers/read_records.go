package consumers

import (
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/human"
)

type readRecordsOptions struct {
	app.Selection
	group       *string
	offset      int64
	time        time.Time
	last, count int

	// query is filled in by parse.
	query admin.RecordQuery
}

func readRecordsCommand() *app.Command {
	o := &readRecordsOptions{offset: -1, count: 10}
	return &app.Command{
		Name: "read-records", Category: app.Topics, Operands: "[TOPIC[:PARTITION]]",
		Summary: "Show the records at a group's commit, an offset, a time or the tail",
		Details: "It joins no group, commits nothing, and returns at the end of the log. With no starting point it " +
			"shows the newest records. Several partitions are merged by time, and --count and --last count them " +
			"together. Aborted records are shown, and marked.\n\n" +
			"Bytes that are not UTF-8 are shown as base64, and marked so. The table cuts long values; JSON and TSV " +
			"do not. It needs Read on the topic.",
		Examples: []string{
			"kroute read-records orders:3 --group billing",
			"kroute read-records orders:3 --offset 1200 --count 1 -o json",
			"kroute read-records orders --time 2026-03-01T09:00:00Z",
			"kroute read-records orders --last 20",
		},
		Flags: o.Flags(
			app.Name(&o.group, "group", "begin at the commits of this `GROUP`"),
			app.Int(&o.offset, "offset", 0, math.MaxInt64, "begin at offset `N`"),
			app.Parsed("time", "begin at this `TIME`, UTC unless it has a zone, or this long ago, as in 15m",
				o.parseTime),
			app.Int(&o.last, "last", 1, admin.MaxRecordCount, "begin `N` records before the end"),
			app.Int(&o.count, "count", 1, admin.MaxRecordCount, "show at most `N` records; --last shows all its own"),
		),
		Parse: o.parse,
		Run:   o.run,
	}
}

func (o *readRecordsOptions) parseTime(value string) (err error) {
	o.time, err = app.ParseTime(value)
	if err == nil {
		return nil
	}
	if ago, agoErr := human.ParseDuration(value); agoErr == nil {
		o.time = time.Now().Add(-ago)
		return nil
	}
	return app.Usagef("--time %q: %w, or how long ago as 15m", value, err)
}

func (o *readRecordsOptions) parse(in app.Input) error {
	if err := o.Parse(in); err != nil {
		return err
	}
	if len(o.Set) != 1 {
		return app.Usagef("name one topic, as TOPIC or TOPIC:PARTITION")
	}
	if app.CountTrue(in.Given("group"), in.Given("offset"), in.Given("time"), in.Given("last")) > 1 {
		return app.Usagef("choose one of --group, --offset, --time and --last")
	}
	topic := o.Set.Topics()[0]
	o.query = admin.RecordQuery{Topic: topic, Partitions: slices.Sorted(maps.Keys(o.Set[topic])), Count: o.count}
	switch {
	case o.group != nil:
		o.query.From = admin.FromGroup(*o.group)
	case in.Given("offset"):
		o.query.From = admin.FromOffset(o.offset)
	case in.Given("time"):
		o.query.From = admin.FromTime(o.time)
	case in.Given("last"):
		o.query.Count = o.last
		if !in.Given("count") {
			o.count = o.last
		}
	}
	return nil
}

func (o *readRecordsOptions) run(ctx context.Context, s *app.Session) error {
	records, err := s.Client.ReadRecords(ctx, o.query)
	records = records[:min(len(records), o.count)]
	if len(records) == 0 && err == nil {
		s.Notef("There are no records between that point and the end of the log.")
	}
	rows := render.MapEach(records, recordRowOf)
	return s.Print(render.NewReport(rows, func(p *render.Page) {
		if p.TSV {
			drawRecordFields(p, rows)
		} else {
			drawRecordBlocks(p, rows)
		}
	}), err)
}

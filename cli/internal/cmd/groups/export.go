package groups

import (
	"context"
	"encoding/csv"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

type exportOptions struct {
	pattern *regexp.Regexp
}

func exportOffsetsCommand() *app.Command {
	o := new(exportOptions)
	return &app.Command{
		Name: "export-offsets", Category: app.Groups, Operands: "[GROUP…]",
		Summary: "Write groups' offsets as the CSV that reset-offsets and Apache's tool read",
		Details: `The rows are topic,partition,offset for one named group and group,topic,partition,offset otherwise,
			with no header. JSON also holds each commit's metadata and leader epoch. Kafka hides the offsets in topics
			that the user may not describe, so a named group with none in sight is an error.`,
		Examples: []string{"kroute export-offsets billing", "kroute export-offsets -o json"},
		Flags:    []cli.Flag{app.GroupPattern(&o.pattern)},
		Run:      o.run,
	}
}

type exportedRow struct {
	Group       string `json:"group"`
	Topic       string `json:"topic"`
	Partition   int32  `json:"partition"`
	Offset      int64  `json:"offset"`
	LeaderEpoch *int32 `json:"leader_epoch"`
	Metadata    string `json:"metadata"`
}

func (o *exportOptions) read(ctx context.Context, s *app.Session) ([]admin.GroupOffsets, error) {
	if o.pattern == nil {
		return s.Client.ExportOffsets(ctx, s.Operands...)
	}
	groups, err := s.Client.ExportMatchingOffsets(ctx, o.pattern)
	s.NoteIfNone("group", len(groups), err)
	return groups, err
}

func (o *exportOptions) run(ctx context.Context, s *app.Session) error {
	groups, err := o.read(ctx, s)
	asCSV := s.Format == render.Table
	withGroup := len(s.Operands) == 0 || len(groups) > 1

	errs := []error{err}
	var rows []exportedRow
	for _, g := range groups {
		if g.Err != nil {
			continue
		}
		if asCSV && withGroup && !isInert(g.Group) {
			errs = append(errs, g.Failure(errors.New(
				"a terminal or spreadsheet could act on this name; export the group alone, or use -o json")))
			continue
		}
		rows = appendExported(rows, g)
	}

	headers := []string{"GROUP", "TOPIC", "PARTITION", "OFFSET"}
	report := render.TableReport(rows, headers, func(r exportedRow) []render.Cell {
		return []render.Cell{
			render.Text(r.Group), render.Text(r.Topic), render.Number(r.Partition), render.Number(r.Offset),
		}
	})
	if asCSV {
		report.View = render.Raw(func(w io.Writer) error { return writeCSV(w, rows, withGroup) })
	}
	return s.Print(report, resolver.Join(errs...))
}

func appendExported(rows []exportedRow, g admin.GroupOffsets) []exportedRow {
	for _, o := range g.Offsets.Sorted() {
		rows = append(rows, exportedRow{g.Group, o.Topic, o.Partition, o.At, render.Known(o.LeaderEpoch), o.Metadata})
	}
	return rows
}

// isInert reports whether a name can stand in a CSV file as it is. Apache's format
// has no way to mark a name as text, and a changed name would be another group's.
func isInert(name string) bool {
	return render.Escape(name) == name && strings.IndexAny(strings.TrimSpace(name), "=+-@") != 0
}

func writeCSV(w io.Writer, rows []exportedRow, withGroup bool) error {
	return csv.NewWriter(w).WriteAll(render.MapEach(rows, func(r *exportedRow) []string {
		fields := []string{render.Escape(r.Topic), strconv.Itoa(int(r.Partition)), strconv.FormatInt(r.Offset, 10)}
		if withGroup {
			return append([]string{r.Group}, fields...)
		}
		return fields
	}))
}

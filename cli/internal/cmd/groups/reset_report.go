package groups

import (
	"fmt"
	"time"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver/change"
	"github.com/kroute/kroute/resolver/human"
)

const millisecondLayout = "2006-01-02T15:04:05.000Z07:00"

// offsetsWrite is nil if there is nothing to write. Only a dry run shows the
// preview of a plan that the group's members forbid.
func offsetsWrite(s *app.Session, plan *change.Plan[*change.OffsetChange], verb string, instant time.Time) *app.Write {
	if plan == nil || plan.Count(change.Planned) == 0 && !s.DryRun {
		return nil
	}
	return &app.Write{
		Plan: plan, Ask: true,
		Action: fmt.Sprintf("%s %s of %s", verb, human.Count(len(plan.Changes), "offset"), plan.Changes[0].Group),
		Report: func() render.Report { return offsetsReport(plan, instant, s.DryRun) },
	}
}

type offsetChangeRow struct {
	Group     string     `json:"group"`
	Topic     string     `json:"topic"`
	Partition int32      `json:"partition"`
	Old       *int64     `json:"old"`
	New       *int64     `json:"new"`
	Requested *int64     `json:"requested"`
	Clamped   bool       `json:"clamped"`
	Time      *time.Time `json:"time,omitempty"`
	Note      *string    `json:"note"`
	Applied   bool       `json:"applied"`
	render.Outcome
}

// offsetsReport has no column for the status, so a result leaves out the offsets
// that were not written. The errors name those.
func offsetsReport(plan *change.Plan[*change.OffsetChange], instant time.Time, dryRun bool) render.Report {
	var rows []offsetChangeRow
	for _, c := range plan.Changes {
		if !dryRun && c.Status != change.Planned && c.Status != change.Done {
			continue
		}
		row := offsetChangeRow{
			Group: c.Group, Topic: c.New.Topic, Partition: c.New.Partition,
			Old: render.Known(c.Old.At), New: render.Known(c.New.At), Requested: render.Known(c.New.At),
			Clamped: c.Clamped, Note: render.NonEmpty(noteOn(c)), Applied: c.Status == change.Done,
			Outcome: render.OutcomeOf(c, "changed"),
		}
		if c.Clamped {
			row.Requested = &c.Requested
		}
		if !instant.IsZero() {
			row.Time = &instant
		}
		rows = append(rows, row)
	}

	report := render.NewReport(rows, func(p *render.Page) {
		if len(rows) == 0 {
			return
		}
		if first := plan.Changes[0]; first.CreatesGroup && first.Status == change.Planned {
			p.Linef(render.Warn, "The group %s does not exist, and will be created.", first.Group)
		}
		if !instant.IsZero() {
			p.Linef(render.Plain, "To the first record at or after %s.", instant.Format(millisecondLayout))
		}
		p.Table("GROUP", "TOPIC", "PARTITION", "OLD", "NEW", "NOTE")
		for _, r := range rows {
			p.Row(render.Text(r.Group), render.Text(r.Topic), render.Number(r.Partition),
				render.Optional(r.Old), render.Optional(r.New), render.OptionalText(r.Note).In(render.Warn))
		}
	})
	report.Answered = plan.Count(change.Done) // A plan that would be refused is no partial success.
	return report
}

func noteOn(c *change.OffsetChange) string {
	switch {
	case c.Clamped:
		return fmt.Sprintf("clamped from %d", c.Requested)
	case c.Truncated && c.LogBegins.IsZero():
		return "the log is empty; earlier records are gone"
	case c.Truncated:
		return fmt.Sprintf("the log begins at %s; earlier records are gone", c.LogBegins.Format(time.RFC3339))
	case c.NoMatch:
		return "no later record, so the end"
	case c.Old.At == c.New.At && c.DropsAcknowledgements:
		return "the same start, without its acknowledgements"
	case c.Old.At == c.New.At:
		return "unchanged"
	}
	return ""
}

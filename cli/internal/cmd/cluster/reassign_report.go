package cluster

import (
	"fmt"
	"strings"
	"time"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver/change"
	"github.com/kroute/kroute/resolver/human"
)

type moveRow struct {
	Topic     string  `json:"topic"`
	Partition int32   `json:"partition"`
	Old       []int32 `json:"old_replicas"`
	New       []int32 `json:"replicas"`
	// OldDirs and NewDirs are by broker, for the replicas whose directory the plan names.
	OldDirs map[int32]string `json:"old_log_dirs,omitempty"`
	NewDirs map[int32]string `json:"log_dirs,omitempty"`
	Bytes   *int64           `json:"bytes_to_copy"`
	render.Outcome
}

// moveOutcome gives a change's stage as its status, where it has one.
func moveOutcome(c *change.MoveChange, done string) render.Outcome {
	outcome := render.OutcomeOf(c, done)
	if c.Stage != "" && (c.Status == change.Done || c.Status == change.Unchanged) {
		outcome.Status = string(c.Stage)
	}
	return outcome
}

func movesReport(changes []*change.MoveChange, done string) render.Report {
	var rows []moveRow
	for _, c := range changes {
		row := moveRow{
			Topic: c.Topic, Partition: c.Partition, Old: c.Old, New: c.New, Bytes: render.Known(c.Bytes),
			OldDirs: map[int32]string{}, NewDirs: map[int32]string{}, Outcome: moveOutcome(c, done),
		}
		for _, d := range c.Dirs {
			row.NewDirs[d.Broker] = d.To
			if d.From != "" {
				row.OldDirs[d.Broker] = d.From
			}
		}
		rows = append(rows, row)
	}
	report := render.StatusReport(rows, []string{"TOPIC", "PARTITION", "OLD", "NEW"}, func(r moveRow) []render.Cell {
		return []render.Cell{
			render.Text(r.Topic), render.Number(r.Partition), render.Numbers(r.Old), render.Numbers(r.New),
		}
	})
	table := report.View
	report.View = func(p *render.Page) {
		table(p)
		p.Aside("TOPIC", "PARTITION", "BROKER", "OLD-DIR", "NEW-DIR")
		for _, c := range changes {
			for _, d := range c.Dirs {
				p.Row(render.Text(d.Topic), render.Number(d.Partition), render.Number(d.Broker),
					render.Text(d.From), render.Text(d.To))
			}
		}
	}
	return report
}

// noteReplaced names the moves in progress that the plan cancels.
func noteReplaced(s *app.Session, moves []*change.MoveChange) {
	notePlanned(s, moves, func(move *change.MoveChange) string {
		if move.Replaces() == nil {
			return ""
		}
		return fmt.Sprintf("its move to %v is cancelled first. An undo starts that move again, "+
			"under this run's throttle if any. The rollback plan does not", move.Replaces())
	})
}

// noteHoldups names the planned moves that would not end by themselves.
func noteHoldups(s *app.Session, moves []*change.MoveChange) {
	notePlanned(s, moves, (*change.MoveChange).Holdup)
}

// notePlanned prints the note of each planned move, unless that is "".
func notePlanned(s *app.Session, moves []*change.MoveChange, noteOf func(*change.MoveChange) string) {
	var notes render.Digest
	for _, move := range moves {
		if note := noteOf(move); move.Status == change.Planned && note != "" {
			notes.Add(move.Item.String(), note)
		}
	}
	for _, line := range notes.Lines("notes") {
		s.Notef("Note: %s.", line)
	}
}

// A cost is what a plan takes, as it was worked out before anything moved.
type cost struct {
	Bytes   *int64   `json:"bytes_to_copy"`
	Seconds *float64 `json:"least_seconds"`
}

func costOf(moves *change.Moves) cost {
	bytes, least := moves.Estimate()
	c := cost{Bytes: render.Known(bytes)}
	if least >= 0 {
		c.Seconds = new(least.Seconds())
	}
	return c
}

func (c cost) String() string {
	switch {
	case c.Bytes == nil:
		return "How much there is to copy is not known, as a broker did not tell its sizes."
	case c.Seconds == nil:
		return "To copy: " + human.Size(*c.Bytes) + "."
	}
	least := max(time.Second, time.Duration(*c.Seconds)*time.Second)
	return "To copy: " + human.Size(*c.Bytes) + ", which takes about " + human.Duration(least) +
		" at the throttle, and longer while the partitions are written to."
}

// addTo puts below a report the rollback plan, unless no move was made, and the cost, unless all have ended.
func (c cost) addTo(report render.Report, moves *change.Moves) render.Report {
	report.Summary = c
	planned := moves.Count(change.Planned)
	if planned+moves.Count(change.Done)+moves.Count(change.Unknown) == 0 {
		return report
	}
	table := report.View
	report.View = func(p *render.Page) {
		table(p)
		p.Linef(render.Strong, "The plan that rolls this back:")
		for line := range strings.Lines(string(rollbackOf(moves.Changes))) {
			p.Linef(render.Plain, "%s", strings.TrimSuffix(line, "\n"))
		}
		if planned+moves.CountStage(change.Moving)+moves.CountStage(change.Queued) > 0 {
			p.Gap()
			p.Paragraph(render.Plain, "", "", c.String())
		}
	}
	return report
}

package render

import (
	"maps"
	"slices"

	"github.com/kroute/kroute/resolver/change"
)

// Outcome is what every row of a write has. A command embeds it in its JSON row.
type Outcome struct {
	// Status is the change's, or once it is done a verb of the command's own, such as "created".
	Status string        `json:"status"`
	Risks  []change.Risk `json:"risks"`
	// NoUndo says why the change cannot be undone, and is null if it can.
	NoUndo *string `json:"no_undo"`
}

// OutcomeOf gives a change's outcome, with the verb done in place of "done".
func OutcomeOf(c change.Change, done string) Outcome {
	entry := c.Common()
	outcome := Outcome{Status: string(entry.Status), Risks: OrEmpty(entry.Risks), NoUndo: NonEmpty(entry.NoUndo)}
	if entry.Status == change.Done {
		outcome.Status = done
	}
	return outcome
}

func (o Outcome) status() change.Status { return change.Status(o.Status) }

// StatusReport is TableReport with a last column for each row's status, which
// also decides whether the row counts as answered.
func StatusReport[T interface{ status() change.Status }](results []T, headers []string, row func(T) []Cell) Report {
	tones := map[change.Status]Tone{
		change.Failed: Bad, change.Unknown: Warn, change.Planned: Plain, change.Unchanged: Plain,
	}
	report := TableReport(results, append(headers, "STATUS"), func(result T) []Cell {
		tone, listed := tones[result.status()]
		if !listed {
			tone = Good
		}
		return append(row(result), Text(result.status()).In(tone))
	})
	for _, result := range results {
		if result.status() == change.Failed || result.status() == change.Unknown {
			report.Answered--
		}
	}
	return report
}

// Warnings spells out the risks of the changes that are planned, and why any of
// them cannot be undone.
func (p *Page) Warnings(entries []*change.Entry) {
	risks := map[change.RiskKind]*Digest{}
	var noUndo Digest
	for _, entry := range entries {
		if entry.Status != change.Planned {
			continue
		}
		for _, risk := range entry.Risks {
			if risks[risk.Kind] == nil {
				risks[risk.Kind] = &Digest{Each: true}
			}
			risks[risk.Kind].Add(entry.Item.String(), risk.Message)
		}
		if entry.NoUndo != "" {
			noUndo.Add("", entry.NoUndo)
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(risks)) {
		p.Linef(Bad, "Risk: %s", kind)
		for _, line := range risks[kind].Lines("risks") {
			p.Paragraph(Plain, "  - ", "    ", line)
		}
	}
	for _, line := range noUndo.Lines("reasons") {
		p.Paragraph(Warn, "No undo: ", "         ", line+".")
	}
}

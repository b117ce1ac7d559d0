package render

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
)

// Format is a value of --output.
type Format string

// The formats.
const (
	Table Format = "table"
	JSON  Format = "json"
	TSV   Format = "tsv"
)

// Formats lists the names of the formats.
func Formats() []string { return []string{string(Table), string(JSON), string(TSV)} }

// A Report is a command's answer in a form that suits every format.
type Report struct {
	results any // a slice, for JSON
	View    func(*Page)
	// Answered counts what succeeded. With an error, zero means exit code 1 and
	// more means 3. It is the number of results unless the command sets it.
	Answered int
	// Summary, if set, stands beside the results in JSON. It holds what concerns no one result.
	Summary any
	// UndoFile, if set, is the file that reverts the write.
	UndoFile string
}

// NewReport takes sorted results, and a view that is run only for a table or TSV.
func NewReport[T any](results []T, view func(p *Page)) Report {
	return Report{results: OrEmpty(results), View: view, Answered: len(results)}
}

// TableReport is NewReport for one table with a row for each result.
func TableReport[T any](results []T, headers []string, row func(T) []Cell) Report {
	return NewReport(results, func(p *Page) {
		p.Table(headers...)
		for _, result := range results {
			p.Row(row(result)...)
		}
	})
}

// An envelope is the JSON output of every command.
type envelope struct {
	Complete bool      `json:"complete"`
	DryRun   bool      `json:"dry_run,omitempty"`
	UndoFile string    `json:"undo_file,omitempty"`
	Summary  any       `json:"summary,omitempty"`
	Results  any       `json:"results"`
	Errors   []Problem `json:"errors"`
}

// Write writes the report. Only JSON shows problems and dryRun.
func (r Report) Write(w io.Writer, format Format, problems []Problem, dryRun bool) error {
	if format != JSON {
		page := PageFor(w)
		page.TSV = format == TSV
		return Draw(w, page, r.View)
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	if _, ok := Terminal(w); ok {
		encoder = json.NewEncoder(terminalJSON{w})
		encoder.SetIndent("", "  ")
	}
	return encoder.Encode(envelope{
		Complete: len(problems) == 0, DryRun: dryRun, UndoFile: r.UndoFile, Summary: r.Summary,
		Results: r.results, Errors: OrEmpty(problems),
	})
}

// Redraw replaces what a terminal shows with the report and its problems, cut
// to the terminal's height.
func (r Report) Redraw(w io.Writer, problems []Problem) error {
	var frame bytes.Buffer
	err := Draw(&frame, PageFor(w), func(p *Page) {
		r.View(p)
		for _, line := range Summarize(problems) {
			p.Linef(Bad, "%s", line)
		}
	})
	if err != nil {
		return err
	}
	_, height := TerminalSize(w)
	lines := strings.Split(strings.TrimSuffix(frame.String(), "\n"), "\n")
	if room := max(1, height-2); len(lines) > room+1 {
		lines = append(lines[:room], fmt.Sprintf("… and %d more lines", len(lines)-room))
	}
	text := strings.Join(lines, "\n"+EraseLine)
	_, err = fmt.Fprint(w, cursorHome, wrapOff, EraseLine, text, "\n", wrapOn, eraseBelow)
	return err
}

// terminalJSON escapes the control characters above ASCII, which JSON allows
// and some terminals act on.
type terminalJSON struct{ io.Writer }

func (t terminalJSON) Write(document []byte) (int, error) {
	var out []byte
	for _, r := range string(document) {
		if c := string(r); r > '~' && r <= 0xffff && Escape(c) != c {
			out = fmt.Appendf(out, `\u%04x`, r)
		} else {
			out = append(out, c...)
		}
	}
	_, err := t.Writer.Write(out)
	return len(document), err
}

package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
)

type format string

const (
	formatTable format = "table"
	formatJSON  format = "json"
	formatTSV   format = "tsv"
)

// A report is a command's answer in a form that suits every format.
type report struct {
	results any // a slice, for JSON
	view    func(*page)
	// answered counts what succeeded. With an error, zero means exit code 1 and
	// more means 3. It is the number of results unless the command sets it.
	answered int
}

// newReport takes sorted results, and a view that is run only for a table or TSV.
func newReport[T any](results []T, view func(p *page)) report {
	if results == nil {
		results = []T{}
	}
	return report{results: results, view: view, answered: len(results)}
}

// tableReport is newReport for one table with a row for each result.
func tableReport[T any](results []T, headers []string, row func(T) []cell) report {
	return newReport(results, func(p *page) {
		p.table(headers...)
		for _, result := range results {
			p.row(row(result)...)
		}
	})
}

// An envelope is the JSON output of every command.
type envelope struct {
	Complete bool      `json:"complete"`
	DryRun   bool      `json:"dry_run,omitempty"`
	Results  any       `json:"results"`
	Errors   []problem `json:"errors"`
}

// print writes a report with the error, if any, of the calls behind it. The
// command returns print's result, which carries the exit code.
func (s *session) print(r report, err error) error {
	s.endProgress()
	if writeErr := s.render(s.Out, r, err); writeErr != nil {
		return fmt.Errorf("writing the output: %w", writeErr)
	}
	if err != nil && r.answered > 0 {
		return &partialError{err}
	}
	return err
}

// refresh shows one sample of a watch: in place on a terminal, and otherwise
// after the last one, JSON as a single line. It returns only an error in writing.
func (s *session) refresh(r report, err error) error {
	width, height := terminalSize(s.Out)
	if width == 0 || s.format != formatTable {
		if s.printed && s.format == formatTable {
			fmt.Fprintln(s.Out)
		}
		defer s.noteProblems(problemsOf(err))
		return s.render(s.Out, r, err)
	}
	var frame bytes.Buffer
	withErrors := func(p *page) {
		r.view(p)
		for _, line := range summarize(problemsOf(err)) {
			p.linef(toneBad, "%s", line)
		}
	}
	if err := draw(&frame, pageFor(s.Out), withErrors); err != nil {
		return err
	}
	lines := strings.Split(strings.TrimSuffix(frame.String(), "\n"), "\n")
	if room := max(1, height-2); len(lines) > room+1 {
		lines = append(lines[:room], fmt.Sprintf("… and %d more lines", len(lines)-room))
	}
	const noWrap, wrap = "\x1b[?7l", "\x1b[?7h"
	_, err = fmt.Fprint(s.Out, cursorHome, noWrap, eraseLine, strings.Join(lines, "\n"+eraseLine), "\n", wrap, eraseBelow)
	return err
}

func (s *session) render(w io.Writer, r report, err error) error {
	s.printed = true
	if s.format != formatJSON {
		p := pageFor(w)
		p.tsv = s.format == formatTSV
		return draw(w, p, r.view)
	}
	problems := problemsOf(err)
	return writeJSON(w, envelope{Complete: len(problems) == 0, DryRun: s.dryRun(), Results: r.results, Errors: problems})
}

// writeJSON writes value on one line, or indented for a terminal.
func writeJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	if _, ok := terminal(w); ok {
		encoder = json.NewEncoder(terminalJSON{w})
		encoder.SetIndent("", "  ")
	}
	return encoder.Encode(value)
}

// terminalJSON escapes the control characters above ASCII, which JSON allows
// and some terminals act on.
type terminalJSON struct{ io.Writer }

func (t terminalJSON) Write(document []byte) (int, error) {
	var out []byte
	for _, r := range string(document) {
		if c := string(r); r > '~' && r <= 0xffff && escape(c) != c {
			out = fmt.Appendf(out, `\u%04x`, r)
		} else {
			out = append(out, c...)
		}
	}
	_, err := t.Writer.Write(out)
	return len(document), err
}

func pageFor(w io.Writer) page {
	width := terminalWidth(w)
	return page{width: width, colour: width > 0 && os.Getenv("NO_COLOR") == ""}
}

package render

import (
	"bufio"
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/pkg/twwidth"
	"github.com/olekukonko/tablewriter/renderer"
	"github.com/olekukonko/tablewriter/tw"
)

const (
	columnGap = "  "
	// Beyond this many rows tablewriter is too slow: it takes seconds for 100,000.
	smallTableRows = 2000
)

// repeatedReset matches where tablewriter ends a colour again after a cell's padding.
var repeatedReset = regexp.MustCompile(`(\x1b\[0m *)\x1b\[0m`)

// A table collects rows until the widths of its columns are known.
type table struct {
	headers []string
	right   []bool   // per column: it holds numbers
	cells   []string // row by row, escaped and coloured
}

func newTable(headers []string) *table {
	return &table{headers: slices.Clone(headers), right: make([]bool, len(headers))}
}

func (t *table) add(cells []Cell, colour bool) {
	if len(cells) != len(t.headers) {
		panic(fmt.Sprintf("a row of %d cells under the headers %q", len(cells), t.headers))
	}
	if cap(t.cells)-len(t.cells) < len(cells) {
		t.cells = slices.Grow(t.cells, len(t.cells)) // append's own growth would copy five times as much
	}
	for i, c := range cells {
		shown := c.String()
		if colour {
			shown = c.tone.paint(shown)
		}
		t.right[i] = t.right[i] || c.kind == cellNumber || c.kind == cellMeasure
		t.cells = append(t.cells, shown)
	}
}

func (t *table) write(w *bufio.Writer, colour bool) error {
	if colour {
		for i, header := range t.headers {
			t.headers[i] = Strong.paint(header)
		}
	}
	if len(t.cells) > smallTableRows*len(t.headers) {
		return t.writeLarge(w)
	}
	return t.writeSmall(w)
}

func (t *table) writeSmall(w *bufio.Writer) error {
	align := make(tw.Alignment, len(t.headers))
	for i, right := range t.right {
		if align[i] = tw.AlignLeft; right {
			align[i] = tw.AlignRight
		}
	}
	var buf bytes.Buffer
	writer := tablewriter.NewTable(&buf,
		tablewriter.WithRenderer(renderer.NewBlueprint(tw.Rendition{
			Borders:  tw.BorderNone,
			Settings: tw.Settings{Separators: tw.SeparatorsNone, Lines: tw.LinesNone},
		})),
		tablewriter.WithPadding(tw.Padding{Right: columnGap, Overwrite: true}),
		tablewriter.WithAlignment(align),
		tablewriter.WithRowAutoWrap(tw.WrapNone),
		tablewriter.WithTrimSpace(tw.Off),
	)
	for row := range slices.Chunk(slices.Concat(t.headers, t.cells), len(t.headers)) {
		if err := writer.Append(row); err != nil {
			return err
		}
	}
	if err := writer.Render(); err != nil {
		return err
	}
	for line := range strings.Lines(buf.String()) {
		fmt.Fprintln(w, strings.TrimRight(repeatedReset.ReplaceAllString(line, "$1"), " \n"))
	}
	return nil
}

// writeLarge gives the same look as writeSmall, in two passes over the cells.
func (t *table) writeLarge(w *bufio.Writer) error {
	widths := make([]int, len(t.headers))
	for _, cells := range [][]string{t.headers, t.cells} {
		for i, c := range cells {
			widths[i%len(widths)] = max(widths[i%len(widths)], DisplayWidth(c))
		}
	}
	spaces := strings.Repeat(" ", slices.Max(widths))
	for _, cells := range [][]string{t.headers, t.cells} {
		for row := range slices.Chunk(cells, len(widths)) {
			line := w.AvailableBuffer()
			for i, c := range row {
				left, right := c, spaces[:widths[i]-DisplayWidth(c)]
				if t.right[i] {
					left, right = right, left
				}
				line = append(append(append(line, left...), right...), columnGap...)
			}
			if _, err := w.Write(append(bytes.TrimRight(line, " "), '\n')); err != nil {
				return err
			}
		}
	}
	return nil
}

// DisplayWidth counts the columns that escaped text takes in a terminal.
func DisplayWidth(s string) int {
	if printableASCII(s) {
		return len(s)
	}
	return twwidth.Width(s)
}

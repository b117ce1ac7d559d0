package render

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strings"
)

// A Page is what a report's view draws on. As TSV it streams the rows of its
// tables and nothing else. For people it also holds headers, asides and lines
// of prose, with a blank line around each table.
type Page struct {
	TSV   bool
	Width int // of the terminal; 0 if there is none

	out    *bufio.Writer
	colour bool
	open   *table
	muted  bool // in TSV, the rows of an aside are dropped
	last   block
	err    error
}

type block int

const (
	blockNone block = iota
	blockProse
	blockTable
)

// Draw runs view on a new page that writes to w.
func Draw(w io.Writer, p Page, view func(*Page)) error {
	p.out = bufio.NewWriterSize(w, 64<<10)
	view(&p)
	p.closeTable()
	return cmp.Or(p.err, p.out.Flush())
}

// Table begins a table. One that gets no rows is not shown. A command should
// have one table, so that its TSV has one shape; see Aside.
func (p *Page) Table(headers ...string) {
	p.closeTable()
	p.muted = false
	if !p.TSV {
		p.open = newTable(headers)
	}
}

// Aside begins a table that TSV leaves out.
func (p *Page) Aside(headers ...string) {
	p.Table(headers...)
	p.muted = p.TSV
}

// Row adds a cell for each header of the current table.
func (p *Page) Row(cells ...Cell) {
	if !p.TSV {
		p.open.add(cells, p.colour)
		return
	}
	if p.muted {
		return
	}
	line := p.out.AvailableBuffer()
	for _, c := range cells {
		if c.kind != cellDrawing {
			line = append(c.appendField(line), '\t')
		}
	}
	line[len(line)-1] = '\n'
	_, _ = p.out.Write(line) // Flush returns the error
}

// Linef ends the current table and adds a line of prose, which TSV leaves out.
func (p *Page) Linef(t Tone, format string, args ...any) {
	if p.TSV {
		return
	}
	p.closeTable()
	p.begin(blockProse)
	line := Escape(fmt.Sprintf(format, args...))
	if p.colour {
		line = t.paint(line)
	}
	fmt.Fprintln(p.out, line)
}

func (p *Page) begin(next block) {
	if p.last == blockTable || p.last == blockProse && next == blockTable {
		fmt.Fprintln(p.out)
	}
	p.last = next
}

func (p *Page) closeTable() {
	if t := p.open; t != nil && len(t.cells) > 0 {
		p.begin(blockTable)
		p.err = cmp.Or(p.err, t.write(p.out, p.colour))
	}
	p.open = nil
}

// Raw returns a view that writes a format of its own, such as CSV. write must escape its text.
func Raw(write func(io.Writer) error) func(*Page) {
	return func(p *Page) { p.err = cmp.Or(p.err, write(p.out)) }
}

// RawText is [Raw] for text that is ready.
func RawText(text []byte) func(*Page) {
	return Raw(func(w io.Writer) error {
		_, err := w.Write(text)
		return err
	})
}

// Gap leaves a blank line before the next line of prose, unless that comes first.
func (p *Page) Gap() {
	p.closeTable()
	if p.last == blockProse {
		p.Linef(Plain, "")
	}
}

// Paragraph adds prose that is wrapped to the page. Its first line begins with
// first, and the others with rest.
func (p *Page) Paragraph(t Tone, first, rest, words string) {
	const widest = 100
	width := min(cmp.Or(p.Width, widest), widest)
	indent := first
	for line := range strings.Lines(Wrap(Escape(words), width-len(rest))) {
		p.Linef(t, "%s%s", indent, strings.TrimSuffix(line, "\n"))
		indent = rest
	}
}

// Wrap fills each paragraph of s to width columns. Indented ones stay as they are.
func Wrap(s string, width int) string {
	paragraphs := strings.Split(strings.Trim(s, "\n"), "\n\n")
	for i, paragraph := range paragraphs {
		if strings.HasPrefix(paragraph, " ") {
			continue
		}
		var lines []string
		for word := range strings.FieldsSeq(paragraph) {
			if last := len(lines) - 1; last >= 0 && len(lines[last])+1+len(word) <= width {
				lines[last] += " " + word
			} else {
				lines = append(lines, word)
			}
		}
		paragraphs[i] = strings.Join(lines, "\n")
	}
	return strings.Join(paragraphs, "\n\n")
}

package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
)

// A page is what a report's view draws on. As TSV it streams the rows of its
// tables and nothing else. For people it also holds headers, asides and lines
// of prose, with a blank line around each table.
type page struct {
	tsv   bool
	width int // of the terminal; 0 if there is none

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

// draw runs view on a new page that writes to w.
func draw(w io.Writer, p page, view func(*page)) error {
	p.out = bufio.NewWriterSize(w, 64<<10)
	view(&p)
	p.closeTable()
	return cmp.Or(p.err, p.out.Flush())
}

// table begins a table. One that gets no rows is not shown. A command should
// have one table, so that its TSV has one shape; see aside.
func (p *page) table(headers ...string) {
	p.closeTable()
	p.muted = false
	if !p.tsv {
		p.open = newTable(headers)
	}
}

// aside begins a table that TSV leaves out.
func (p *page) aside(headers ...string) {
	p.table(headers...)
	p.muted = p.tsv
}

// row adds a cell for each header of the current table.
func (p *page) row(cells ...cell) {
	if !p.tsv {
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

// linef ends the current table and adds a line of prose, which TSV leaves out.
func (p *page) linef(t tone, format string, args ...any) {
	if p.tsv {
		return
	}
	p.closeTable()
	p.begin(blockProse)
	line := escape(fmt.Sprintf(format, args...))
	if p.colour {
		line = t.paint(line)
	}
	fmt.Fprintln(p.out, line)
}

func (p *page) begin(next block) {
	if p.last == blockTable || p.last == blockProse && next == blockTable {
		fmt.Fprintln(p.out)
	}
	p.last = next
}

func (p *page) closeTable() {
	if t := p.open; t != nil && len(t.cells) > 0 {
		p.begin(blockTable)
		p.err = cmp.Or(p.err, t.write(p.out, p.colour))
	}
	p.open = nil
}

package cli

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"testing"
)

func drawn(t *testing.T, p page, view func(*page)) string {
	t.Helper()
	var b strings.Builder
	if err := draw(&b, p, view); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func sampleView(p *page) {
	p.linef(tonePlain, "Group %s", "a\x1b[2J")
	p.table("NAME", "LAG", "SHARE", "SIZE")
	p.row(text("a\x1b[31m\nb").in(toneBad), number(40).shown(">=40"), bar(1, 4, 6), byteSize(1536))
	p.row(text("日本 <b>"), unknown(), bar(0, 4, 6), byteSize(7))
	p.row(text(`=cmd\x`), number(-1), bar(9, 4, 6), unknown())
	p.table("EMPTY")
	p.aside("MEMBER")
	p.row(text(" m\u202e\xff"))
}

func TestPage(t *testing.T) {
	const table = `Group a\x1b[2J

NAME           LAG  SHARE      SIZE
a\x1b[31m\nb  >=40  █▌      1.5 KiB
日本 <b>         -              7 B
=cmd\x          -1  ██████        -

MEMBER
 m\u202e\xff
`
	if got := drawn(t, page{}, sampleView); got != table {
		t.Errorf("the table is\n%s", got)
	}
	const tsv = "a\\x1b[31m\\nb\t40\t1536\n日本 <b>\t-\t7\n\\x3dcmd\\\\x\t-1\t-\n"
	if got := drawn(t, page{tsv: true}, sampleView); got != tsv {
		t.Errorf("the TSV is %q", got)
	}
	coloured := drawn(t, page{colour: true}, sampleView)
	if plain := strings.NewReplacer("\x1b[1m", "", "\x1b[31m", "", "\x1b[0m", "").Replace(coloured); plain != table || plain == coloured {
		t.Errorf("in colour it is %q", coloured)
	}
}

func TestLargeTablesLookTheSame(t *testing.T) {
	for _, colour := range []bool{false, true} {
		rows := newTable([]string{"NAME", "N", "NOTE"})
		rows.add([]cell{text("日本語").in(toneGood), number(12345), text(strings.Repeat("long words ", 30) + ".")}, colour)
		rows.add([]cell{text(" e\u0301 "), unknown(), drawing("")}, colour)
		var outputs [2]strings.Builder
		for i, write := range []func(*bufio.Writer) error{rows.writeSmall, rows.writeLarge} {
			w := bufio.NewWriter(&outputs[i])
			if err := write(w); err != nil || w.Flush() != nil {
				t.Fatal(err)
			}
		}
		if outputs[0].String() != outputs[1].String() {
			t.Errorf("small:\n%q\nlarge:\n%q", &outputs[0], &outputs[1])
		}
	}
}

func TestJSONOnATerminalHidesNoControlCharacter(t *testing.T) {
	var b strings.Builder
	if _, err := io.WriteString(terminalJSON{&b}, "\"é\u009b\u202e\"\n"); err != nil || b.String() != `"é\u009b\u202e"`+"\n" {
		t.Errorf("got %q, %v", &b, err)
	}
}

func BenchmarkDraw240000Rows(b *testing.B) {
	for _, tsv := range []bool{false, true} {
		b.Run(fmt.Sprint("tsv=", tsv), func(b *testing.B) {
			for b.Loop() {
				_ = draw(io.Discard, page{tsv: tsv}, func(p *page) {
					p.table("GROUP", "TOPIC", "PARTITION", "COMMITTED", "END", "LAG")
					for i := range 240_000 {
						p.row(text("billing-0042"), text("orders"), number(i%12), number(i), number(2*i), number(i))
					}
				})
			}
		})
	}
}

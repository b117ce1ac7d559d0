package render

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"testing"
)

func drawn(t *testing.T, p Page, view func(*Page)) string {
	t.Helper()
	var b strings.Builder
	if err := Draw(&b, p, view); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func sampleView(p *Page) {
	p.Linef(Plain, "Group %s", "a\x1b[2J")
	p.Table("NAME", "LAG", "SHARE", "SIZE")
	p.Row(Text("a\x1b[31m\nb").In(Bad), Number(40).Shown(">=40"), Bar(1, 4, 6), ByteSize(1536))
	p.Row(Text("日本 <b>"), Unknown(), Bar(0, 4, 6), ByteSize(7))
	p.Row(Text(`=cmd\x`), Number(-1), Bar(9, 4, 6), Unknown())
	p.Table("EMPTY")
	p.Aside("MEMBER")
	p.Row(Text(" m\u202e\xff"))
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
	if got := drawn(t, Page{}, sampleView); got != table {
		t.Errorf("the table is\n%s", got)
	}
	const tsv = "a\\x1b[31m\\nb\t40\t1536\n日本 <b>\t-\t7\n\\x3dcmd\\\\x\t-1\t-\n"
	if got := drawn(t, Page{TSV: true}, sampleView); got != tsv {
		t.Errorf("the TSV is %q", got)
	}
	coloured := drawn(t, Page{colour: true}, sampleView)
	plain := strings.NewReplacer("\x1b[1m", "", "\x1b[31m", "", "\x1b[0m", "").Replace(coloured)
	if plain != table || plain == coloured {
		t.Errorf("in colour it is %q", coloured)
	}
}

func TestLargeTablesLookTheSame(t *testing.T) {
	for _, colour := range []bool{false, true} {
		rows := newTable([]string{"NAME", "N", "NOTE"})
		rows.add([]Cell{Text("日本語").In(Good), Number(12345), Text(strings.Repeat("long words ", 30) + ".")}, colour)
		rows.add([]Cell{Text(" e\u0301 "), Unknown(), Drawing("")}, colour)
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
	_, err := io.WriteString(terminalJSON{&b}, "\"é\u009b\u202e\"\n")
	if err != nil || b.String() != `"é\u009b\u202e"`+"\n" {
		t.Errorf("got %q, %v", &b, err)
	}
}

func BenchmarkDraw240000Rows(b *testing.B) {
	for _, tsv := range []bool{false, true} {
		b.Run(fmt.Sprint("tsv=", tsv), func(b *testing.B) {
			for b.Loop() {
				_ = Draw(io.Discard, Page{TSV: tsv}, func(p *Page) {
					p.Table("GROUP", "TOPIC", "PARTITION", "COMMITTED", "END", "LAG")
					for i := range 240_000 {
						p.Row(Text("billing-0042"), Text("orders"), Number(i%12), Number(i), Number(2*i), Number(i))
					}
				})
			}
		})
	}
}

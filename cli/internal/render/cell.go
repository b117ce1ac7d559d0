package render

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/kroute/kroute/resolver/human"
)

// A Cell is one value in a row. It is escaped when it is drawn.
type Cell struct {
	text   string // what a table shows; for a number, "" means its digits
	number int64
	kind   cellKind
	tone   Tone
}

type cellKind uint8

const (
	cellText    cellKind = iota
	cellNumber           // set to the right; TSV always holds the digits
	cellMeasure          // text that is set to the right
	cellUnknown          // "-"
	cellDrawing          // left out of TSV
)

// A Tone is a cell's colour on a terminal.
type Tone uint8

// The tones.
const (
	Plain Tone = iota
	Good
	Warn
	Bad
	Faint
	Strong
)

func (t Tone) paint(s string) string {
	if t == Plain || s == "" {
		return s
	}
	codes := [...]string{Good: "32", Warn: "33", Bad: "31", Faint: "2", Strong: "1"}
	return "\x1b[" + codes[t] + "m" + s + "\x1b[0m"
}

type integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64
}

// Unknown is a value that is missing or not known.
func Unknown() Cell { return Cell{kind: cellUnknown} }

// Text shows s, or "-" if it is empty.
func Text[S ~string](s S) Cell {
	if s == "" {
		return Unknown()
	}
	return Cell{text: string(s)}
}

// Number shows n, set to the right.
func Number[N integer](n N) Cell { return Cell{kind: cellNumber, number: int64(n)} }

// Optional shows *n, or "-" if n is nil.
func Optional[N integer](n *N) Cell {
	if n == nil {
		return Unknown()
	}
	return Number(*n)
}

// Measuref is a quantity that is not a whole number, such as "12.5%".
func Measuref(format string, args ...any) Cell {
	return Cell{kind: cellMeasure, text: fmt.Sprintf(format, args...)}
}

// Numbers shows a list such as a partition's replicas: "1,2,3".
func Numbers[N integer](list []N) Cell {
	var b []byte
	for i, n := range list {
		if i > 0 {
			b = append(b, ',')
		}
		b = strconv.AppendInt(b, int64(n), 10)
	}
	return Text(string(b))
}

// ByteSize shows "1.5 MiB" in a table and the number of bytes in TSV.
func ByteSize(n int64) Cell { return Number(n).Shown(human.Size(n)) }

// YesNo shows "yes" or "no".
func YesNo(b bool) Cell {
	if b {
		return Text("yes")
	}
	return Text("no")
}

// Drawing is decoration, such as a sparkline, that TSV leaves out.
func Drawing(s string) Cell { return Cell{kind: cellDrawing, text: s} }

// Bar draws value as a share of full, at most width columns wide.
func Bar(value, full float64, width int) Cell {
	if !(value > 0 && full > 0) {
		return Drawing("")
	}
	eighths := max(1, int(math.Round(min(1, value/full)*float64(8*width))))
	tips := [...]string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}
	return Drawing(strings.Repeat("█", eighths/8) + tips[eighths%8])
}

// Shown gives a number another spelling in tables, such as ">=40".
func (c Cell) Shown(s string) Cell {
	c.text = s
	return c
}

// In gives the cell a colour.
func (c Cell) In(t Tone) Cell {
	c.tone = t
	return c
}

// String returns what a table shows, escaped and without colour.
func (c Cell) String() string {
	switch {
	case c.kind == cellUnknown:
		return "-"
	case c.kind == cellNumber && c.text == "":
		return strconv.FormatInt(c.number, 10)
	}
	return Escape(c.text)
}

func (c Cell) appendField(line []byte) []byte {
	switch c.kind {
	case cellUnknown:
		return append(line, '-')
	case cellNumber:
		return strconv.AppendInt(line, c.number, 10)
	}
	return append(line, escapeField(c.text)...)
}

// Count shows n, or "-" for the -1 that means "not known".
func Count[N integer](n N) Cell {
	if n < 0 {
		return Unknown()
	}
	return Number(n)
}

// OptionalText shows *s, or "-" if s is nil.
func OptionalText(s *string) Cell {
	if s == nil {
		return Unknown()
	}
	return Cell{text: *s}
}

// OptionalDecimal shows *f with all its digits and no exponent, or "-" if f is nil.
func OptionalDecimal(f *float64) Cell {
	if f == nil {
		return Unknown()
	}
	return Cell{kind: cellMeasure, text: strconv.FormatFloat(*f, 'f', -1, 64)}
}

// OptionalBytes is ByteSize, or "-" if n is nil.
func OptionalBytes(n *int64) Cell {
	if n == nil {
		return Unknown()
	}
	return ByteSize(*n)
}

// Instant shows Unix milliseconds as a UTC time in a table, and as they are in TSV.
func Instant(millis *int64) Cell {
	if millis == nil {
		return Unknown()
	}
	return Number(*millis).Shown(time.UnixMilli(*millis).UTC().Format("2006-01-02T15:04:05.000Z"))
}

// WithBar draws a number's share of most after it. TSV keeps the bare number.
func (c Cell) WithBar(most int64, width int) Cell {
	if c.kind != cellNumber {
		return c
	}
	return c.Shown(fmt.Sprintf("%s %-*s", c, width, Bar(float64(c.number), float64(most), width)))
}

// Value returns the number that the cell holds, or 0.
func (c Cell) Value() int64 { return c.number }

package cli

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// A cell is one value in a row. It is escaped when it is drawn.
type cell struct {
	text   string // what a table shows; for a number, "" means its digits
	number int64
	kind   cellKind
	tone   tone
}

type cellKind uint8

const (
	cellText    cellKind = iota
	cellNumber           // set to the right; TSV always holds the digits
	cellMeasure          // text that is set to the right
	cellUnknown          // "-"
	cellDrawing          // left out of TSV
)

// A tone is a cell's colour on a terminal.
type tone uint8

const (
	tonePlain tone = iota
	toneGood
	toneWarn
	toneBad
	toneFaint
	toneStrong
)

func (t tone) paint(s string) string {
	if t == tonePlain || s == "" {
		return s
	}
	codes := [...]string{toneGood: "32", toneWarn: "33", toneBad: "31", toneFaint: "2", toneStrong: "1"}
	return "\x1b[" + codes[t] + "m" + s + "\x1b[0m"
}

type integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64
}

// unknown is a value that is missing or not known.
func unknown() cell { return cell{kind: cellUnknown} }

// text shows s, or "-" if it is empty.
func text[S ~string](s S) cell {
	if s == "" {
		return unknown()
	}
	return cell{text: string(s)}
}

func number[N integer](n N) cell { return cell{kind: cellNumber, number: int64(n)} }

// optional shows *n, or "-" if n is nil.
func optional[N integer](n *N) cell {
	if n == nil {
		return unknown()
	}
	return number(*n)
}

// measuref is a quantity that is not a whole number, such as "12.5%".
func measuref(format string, args ...any) cell {
	return cell{kind: cellMeasure, text: fmt.Sprintf(format, args...)}
}

// numbers shows a list such as a partition's replicas: "1,2,3".
func numbers[N integer](list []N) cell {
	var b []byte
	for i, n := range list {
		if i > 0 {
			b = append(b, ',')
		}
		b = strconv.AppendInt(b, int64(n), 10)
	}
	return text(string(b))
}

// byteSize shows "1.5 MiB" in a table and the number of bytes in TSV.
func byteSize(n int64) cell {
	size, unit := float64(n), -1
	for ; size >= 1024; unit++ {
		size /= 1024
	}
	if unit < 0 {
		return number(n).shown(strconv.FormatInt(n, 10) + " B")
	}
	return number(n).shown(fmt.Sprintf("%.1f %ciB", size, "KMGTPE"[unit]))
}

func yesNo(b bool) cell {
	if b {
		return text("yes")
	}
	return text("no")
}

// drawing is decoration, such as a sparkline, that TSV leaves out.
func drawing(s string) cell { return cell{kind: cellDrawing, text: s} }

// bar draws value as a share of full, at most width columns wide.
func bar(value, full float64, width int) cell {
	if !(value > 0 && full > 0) {
		return drawing("")
	}
	eighths := max(1, int(math.Round(min(1, value/full)*float64(8*width))))
	tips := [...]string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}
	return drawing(strings.Repeat("█", eighths/8) + tips[eighths%8])
}

// shown gives a number another spelling in tables, such as ">=40".
func (c cell) shown(s string) cell {
	c.text = s
	return c
}

func (c cell) in(t tone) cell {
	c.tone = t
	return c
}

// String returns what a table shows, escaped and without colour.
func (c cell) String() string {
	switch {
	case c.kind == cellUnknown:
		return "-"
	case c.kind == cellNumber && c.text == "":
		return strconv.FormatInt(c.number, 10)
	}
	return escape(c.text)
}

func (c cell) appendField(line []byte) []byte {
	switch c.kind {
	case cellUnknown:
		return append(line, '-')
	case cellNumber:
		return strconv.AppendInt(line, c.number, 10)
	}
	return append(line, escapeField(c.text)...)
}

// count shows n, or "-" for the -1 that means "not known".
func count[N integer](n N) cell {
	if n < 0 {
		return unknown()
	}
	return number(n)
}

// optionalText shows *s, or "-" if s is nil.
func optionalText(s *string) cell {
	if s == nil {
		return unknown()
	}
	return cell{text: *s}
}

func optionalBytes(n *int64) cell {
	if n == nil {
		return unknown()
	}
	return byteSize(*n)
}

// instant shows Unix milliseconds as a UTC time in a table, and as they are in TSV.
func instant(millis *int64) cell {
	if millis == nil {
		return unknown()
	}
	return number(*millis).shown(time.UnixMilli(*millis).UTC().Format("2006-01-02T15:04:05.000Z"))
}

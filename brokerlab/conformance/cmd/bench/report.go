package main

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"time"
)

// A table is a heading in the report. Tables print in this order.
type table int

const (
	lagTable table = iota
	processTable
	tripTable
	readTable
	scaleTable
	widthTable
	labTable
)

func (t table) String() string {
	titles := [...]string{
		"Lag of all groups", "Whole commands", "Round trips and recovery", "Other reads", "Scale",
		"Every command, at ten times the usual size", "The lab",
	}
	return titles[t]
}

// A row compares one figure of ours with a peer's.
type row struct {
	table              table
	work, server       string
	ours, peer, theirs string
	ratio              string
	target             target
}

// A target is a bound and whether a figure kept it. The zero value sets none.
type target struct {
	text   string
	missed bool
}

// The comparisons are written so that NaN misses.
func atLeast(got, bound float64, unit string) target {
	return target{fmt.Sprintf("≥ %.3g%s", bound, unit), !(got >= bound)}
}

func atMost(got, bound float64, unit string) target {
	return target{fmt.Sprintf("≤ %.3g%s", bound, unit), !(got <= bound)}
}

func (r row) String() string {
	verdict := r.target.text
	if r.target.missed {
		verdict += " **missed**"
	} else if verdict != "" {
		verdict += " met"
	}
	return "| " + strings.Join([]string{r.work, r.server, r.ours, r.peer, r.theirs, r.ratio, verdict}, " | ") + " |"
}

type report struct {
	began    time.Time
	measured []row
}

func (r *report) add(row row) {
	r.measured = append(r.measured, row)
	fmt.Fprintf(os.Stderr, "%4.0fs %v\n", time.Since(r.began).Seconds(), row)
}

// faster adds a row for how many times faster ours is. A bound of 0 sets no target.
func (r *report) faster(t table, work, server string, ours, theirs score, bound float64) {
	ratio := float64(theirs.elapsed) / float64(ours.elapsed)
	row := row{t, work, server, duration(ours.elapsed), theirs.name, duration(theirs.elapsed), times(ratio), target{}}
	if bound > 0 {
		row.target = atLeast(ratio, bound, "×")
	}
	r.add(row)
}

// leaner adds a row for how many times less memory ours takes.
func (r *report) leaner(t table, work, server string, ours, theirs score, bound float64) {
	ratio := float64(theirs.memory) / float64(ours.memory)
	r.add(row{
		t, work, server, megabytes(ours.memory), theirs.name,
		megabytes(theirs.memory), times(ratio), atLeast(ratio, bound, "×"),
	})
}

func (r *report) missed() (n int) {
	for _, row := range r.measured {
		if row.target.missed {
			n++
		}
	}
	return n
}

func (r *report) print(w io.Writer) {
	fmt.Fprintf(w, "Measured with %s on %s/%s, %d cores, in %s.\n",
		runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), time.Since(r.began).Round(time.Second))
	for t := range labTable + 1 {
		heading := fmt.Sprintf("\n### %v\n\n", t) +
			"| Work | Server | kroute | Compared with | Its figure | Ratio | Target |\n" +
			"|---|---|--:|---|--:|--:|---|\n"
		for _, row := range r.measured {
			if row.table == t {
				fmt.Fprintf(w, "%s%v\n", heading, row)
				heading = ""
			}
		}
	}
}

func duration(d time.Duration) string {
	switch {
	case d >= time.Second:
		return fmt.Sprintf("%.2f s", d.Seconds())
	case d >= time.Millisecond:
		return figure(d.Seconds()*1e3) + " ms"
	}
	return figure(d.Seconds()*1e6) + " µs"
}

func megabytes(n int64) string   { return figure(float64(n)/1e6) + " MB" }
func times(ratio float64) string { return figure(ratio) + "×" }

// figure gives three significant digits, with no exponent for large numbers.
func figure(f float64) string {
	if f >= 100 {
		return fmt.Sprintf("%.0f", f)
	}
	return fmt.Sprintf("%.3g", f)
}

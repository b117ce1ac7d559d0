package metrics

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver/inspect"
)

// WriteText writes m in Prometheus's text format. It holds one line at a time, however many series there are.
func WriteText(w io.Writer, m *inspect.Metrics) error {
	const bufferBytes = 64 << 10
	out := bufio.NewWriterSize(w, bufferBytes)
	for _, f := range families(m) {
		text := familyText{out: out, family: f, escaped: make([]escapedValue, len(f.labels))}
		f.series(text.write)
	}
	// A bufio.Writer keeps its first error, and writes nothing after it.
	return out.Flush()
}

// familyText writes the lines of one family. A family with no series gets no header either.
type familyText struct {
	out     *bufio.Writer
	family  family
	started bool
	line    []byte // It is used again for each series.
	// escaped has the last value of each label, since long runs of series share a group and a topic.
	escaped []escapedValue
}

type escapedValue struct{ raw, text string }

func (t *familyText) write(value float64, labels labelValues) {
	if !t.started {
		t.started = true
		fmt.Fprintf(t.out, "# HELP %[1]s %[2]s\n# TYPE %[1]s gauge\n", t.family.name, t.family.help)
	}
	line := append(t.line[:0], t.family.name...)
	separator := byte('{')
	for i, name := range t.family.labels {
		if t.escaped[i].raw != labels[i] {
			t.escaped[i] = escapedValue{raw: labels[i], text: escapeLabel(labels[i])}
		}
		line = append(line, separator)
		line = append(line, name...)
		line = append(line, `="`...)
		line = append(line, t.escaped[i].text...)
		line = append(line, '"')
		separator = ','
	}
	if len(t.family.labels) > 0 {
		line = append(line, '}')
	}
	line = append(line, ' ')
	line = appendValue(line, value)
	t.line = append(line, '\n')
	_, _ = t.out.Write(t.line) // Flush reports it.
}

// escapeLabel keeps a name as it is wherever the format has an escape for that. It spells out the rest of what a
// terminal would act on, and bytes that are not UTF-8, one of which would make Prometheus refuse the whole scrape.
func escapeLabel(value string) string {
	lines := strings.Split(value, "\n")
	for i, line := range lines {
		line = strings.ReplaceAll(render.Escape(line), `\`, `\\`)
		lines[i] = strings.ReplaceAll(line, `"`, `\"`)
	}
	return strings.Join(lines, `\n`)
}

func appendValue(line []byte, value float64) []byte {
	const exactBelow = 1 << 53
	if value == math.Trunc(value) && math.Abs(value) < exactBelow {
		return strconv.AppendInt(line, int64(value), 10)
	}
	return strconv.AppendFloat(line, value, 'g', -1, 64)
}

// Series is one line of the text, for the formats that programs other than Prometheus read.
type Series struct {
	Metric string            `json:"metric"`
	Labels map[string]string `json:"labels"`
	// Value is nil where the text has +Inf, which JSON cannot say.
	Value *float64 `json:"value"`
}

// AllSeries lists what [WriteText] writes, with names as the cluster gave them.
func AllSeries(m *inspect.Metrics) []Series {
	var all []Series
	for _, f := range families(m) {
		f.series(func(value float64, labels labelValues) {
			series := Series{Metric: f.name, Labels: map[string]string{}}
			for i, name := range f.labels {
				series.Labels[name] = labels[i]
			}
			if !math.IsInf(value, 0) {
				series.Value = &value
			}
			all = append(all, series)
		})
	}
	return all
}

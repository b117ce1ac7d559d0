package cli

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/kroute/kroute/resolver/diagnose"
)

const (
	// explainedGroups is how many groups have their findings spelled out under the table.
	explainedGroups = 5
	sparklineWidth  = 10
)

type lagResult struct {
	groupHeading
	SampledAt   time.Time          `json:"sampled_at"`
	MemberCount *int               `json:"member_count"`
	Lag         *int64             `json:"lag"`
	LagComplete bool               `json:"lag_complete"`
	Cause       *diagnose.Cause    `json:"cause"`
	Findings    []diagnose.Finding `json:"findings"`
	RateIn      *float64           `json:"rate_in"`
	RateOut     *float64           `json:"rate_out"`
	CatchUp     *float64           `json:"catch_up_seconds"`
}

func (l *lagSampler) report() report {
	shown := l.reports
	if least := l.flags.Int64("min-lag"); least > 0 {
		shown = slices.DeleteFunc(slices.Clone(shown), func(r diagnose.LagReport) bool { return r.Complete && r.Lag < least })
	}
	var results []lagResult
	if l.format == formatJSON {
		results = mapEach(shown, l.resultOf)
	}
	r := newReport(results, func(p *page) {
		if l.flags.Bool("watch") {
			l.drawTrends(p, shown)
		} else {
			l.drawCauses(p, shown)
		}
	})
	r.answered = l.answered
	return r
}

func (l *lagSampler) resultOf(r *diagnose.LagReport) lagResult {
	lag, complete := totalLag(r.Group)
	result := lagResult{
		groupHeading: headingOf(&r.Group.DescribedGroup), SampledAt: l.at.UTC().Truncate(time.Millisecond),
		Lag: known(lag), LagComplete: complete, Findings: append([]diagnose.Finding{}, r.Findings...),
	}
	if r.Group.State != "" {
		result.MemberCount = new(len(r.Group.Members))
	}
	if len(r.Findings) > 0 {
		result.Cause = &r.Findings[0].Cause
	}
	if t := r.Trend; t != nil {
		result.RateIn, result.RateOut = &t.In, &t.Out
		if t.CatchUp >= 0 {
			result.CatchUp = new(t.CatchUp.Seconds())
		}
	}
	return result
}

func (l *lagSampler) drawCauses(p *page, reports []diagnose.LagReport) {
	p.table("GROUP", "STATE", "MEMBERS", "LAG", "CAUSE")
	for _, r := range reports {
		g := r.Group
		p.row(text(g.Group), stateCell(&g.DescribedGroup), memberCount(&g.DescribedGroup), totalLagCell(g), causesCell(r.Findings))
	}
	if p.tsv {
		return
	}
	diagnosed := 0
	for _, r := range reports {
		if len(r.Findings) == 0 {
			continue
		}
		if diagnosed++; diagnosed <= explainedGroups {
			l.drawFindings(p, r.Findings)
		}
	}
	if more := diagnosed - explainedGroups; more > 0 {
		p.linef(tonePlain, "")
		p.linef(toneFaint, "To see the evidence for the other %s, name them or use -o json.", counted(more, "group"))
	}
}

func causesCell(findings []diagnose.Finding) cell {
	switch len(findings) {
	case 0:
		return unknown()
	case 1:
		return text(findings[0].Cause).in(toneBad)
	}
	return text(strings.Join(mapEach(findings, func(f *diagnose.Finding) string { return string(f.Cause) }), ",")).in(toneBad)
}

func (l *lagSampler) drawTrends(p *page, reports []diagnose.LagReport) {
	p.linef(toneFaint, "%s  %s, every %v", l.at.Format(time.TimeOnly), counted(len(reports), "group"), l.flags.Duration("interval"))
	p.table("GROUP", "LAG", "IN/S", "OUT/S", "TREND", "CATCH-UP", "CAUSE")
	for _, r := range reports {
		name, cause := r.Group.Group, causesCell(r.Findings)
		if p.width > 0 {
			// A terminal cuts long lines, and the cause must stay in view.
			name, cause = shorten(name, max(p.width-64, 16)), causesCell(r.Findings[:min(len(r.Findings), 1)])
		}
		in, out, spark, catchUp := unknown(), unknown(), drawing(""), unknown()
		if t := r.Trend; t != nil {
			in, out, spark, catchUp = rateCell(t.In), rateCell(t.Out), drawing(sparkline(t.Lags)), catchUpCell(r)
		}
		p.row(text(name), totalLagCell(r.Group), in, out, spark, catchUp, cause)
	}
}

// shorten keeps both ends of a long name, since related names share one.
func shorten(name string, width int) string {
	runes := []rune(name)
	if len(runes) <= width {
		return name
	}
	return string(runes[:width/2]) + "…" + string(runes[len(runes)-(width-1)/2:])
}

func rateCell(perSecond float64) cell {
	c := number(int64(math.Round(perSecond)))
	switch {
	case perSecond >= 999_500:
		return c.shown(fmt.Sprintf("%.1fM", perSecond/1e6))
	case perSecond >= 10_000:
		return c.shown(fmt.Sprintf("%.0fk", perSecond/1e3))
	case perSecond > 0 && perSecond < 10:
		return c.shown(fmt.Sprintf("%.1f", perSecond))
	}
	return c
}

// catchUpCell holds seconds in TSV.
func catchUpCell(r diagnose.LagReport) cell {
	d := r.Trend.CatchUp
	seconds := number(int64(math.Ceil(d.Seconds())))
	switch {
	case d < 0:
		return unknown()
	case d == 0:
		return seconds.shown("done").in(toneGood)
	case d >= 48*time.Hour:
		return seconds.shown(fmt.Sprintf("%.0fd", d.Hours()/24))
	case d >= time.Hour:
		return seconds.shown(strings.TrimSuffix(d.Round(time.Minute).String(), "0s"))
	}
	return seconds.shown((time.Duration(seconds.number) * time.Second).String())
}

// sparkline draws the last few lags from zero to their peak, with a gap for
// one that is unknown.
func sparkline(lags []int64) string {
	lags = lags[max(len(lags)-sparklineWidth, 0):]
	levels := []rune("▁▂▃▄▅▆▇█")
	peak := float64(max(slices.Max(lags), 1))
	line := []rune(strings.Repeat(" ", sparklineWidth))
	for i, lag := range lags {
		if lag >= 0 {
			line[i] = levels[int(math.Round(float64(lag)/peak*float64(len(levels)-1)))]
		}
	}
	return string(line)
}

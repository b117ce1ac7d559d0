package consumers

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/diagnose"
	"github.com/kroute/kroute/resolver/human"
)

const (
	// explainedGroups is how many groups have their findings spelled out under the table.
	explainedGroups = 5
	// shortestName is as far as a group's name is cut to fit a terminal.
	shortestName = 12
	// longWait is the age of an unread record from which a group with no cause is pointed out.
	longWait = time.Minute
)

// A lagColumn is one column after the group's name.
type lagColumn struct {
	header string
	cell   func(*diagnose.LagReport) render.Cell
}

func (o *lagOptions) drawCauses(p *render.Page, reports []diagnose.LagReport) {
	state := func(r *diagnose.LagReport) render.Cell {
		if p.Width > 0 && r.Group.Rebalancing() {
			return render.Text("Rebalancing").In(render.Warn) // Kafka's names take up to 19 columns.
		}
		return stateCell(&r.Group.DescribedGroup)
	}
	drawLagTable(p, reports, o.withTimes(p, reports, []lagColumn{
		{"STATE", state},
		{"MEMBERS", func(r *diagnose.LagReport) render.Cell { return memberCountCell(&r.Group.DescribedGroup) }},
		{"LAG", lagCell},
	}, nil))
}

func (o *lagOptions) drawTrends(p *render.Page, reports []diagnose.LagReport, at time.Time) {
	p.Linef(render.Faint, "%s  %s, every %v", at.Format(time.TimeOnly), human.Count(len(reports), "group"), o.interval)
	sparklineWidth := 10
	if o.query.Behind && p.Width > 0 && p.Width < 100 {
		sparklineWidth = 6
	}
	sparkline := func(t *diagnose.LagTrend) render.Cell { return sparklineCell(t.Lags, sparklineWidth) }
	fromTrend := func(header string, none render.Cell, cell func(*diagnose.LagTrend) render.Cell) lagColumn {
		return lagColumn{header, func(r *diagnose.LagReport) render.Cell {
			if r.Trend == nil {
				return none
			}
			return cell(r.Trend)
		}}
	}
	drawLagTable(p, reports, o.withTimes(p, reports, []lagColumn{{"LAG", lagCell}}, []lagColumn{
		fromTrend("IN/S", render.Unknown(), func(t *diagnose.LagTrend) render.Cell { return rateCell(t.In) }),
		fromTrend("OUT/S", render.Unknown(), func(t *diagnose.LagTrend) render.Cell { return rateCell(t.Out) }),
		fromTrend("TREND", sparklineCell(nil, sparklineWidth), sparkline),
		fromTrend("CATCH-UP", render.Unknown(), catchUpCell),
	}))
}

// withTimes adds the causes and the lag as time. People get the times beside the
// lag, and only if there are any. In TSV they always come last.
func (o *lagOptions) withTimes(p *render.Page, reports []diagnose.LagReport, upToLag, rest []lagColumn) []lagColumn {
	cause := []lagColumn{{"CAUSE", func(r *diagnose.LagReport) render.Cell { return causesCell(p, r.Findings) }}}
	times := []lagColumn{
		{"BEHIND", func(r *diagnose.LagReport) render.Cell { return behindCell(p, r.Backlog) }},
		{"EXPIRES", expiresCell},
	}
	expires := func(r diagnose.LagReport) bool { return expiry(&r) < admin.Forever }
	switch {
	case p.TSV:
		return slices.Concat(upToLag, rest, cause, times)
	case !o.query.Behind:
		times = nil
	case o.watch || !slices.ContainsFunc(reports, expires):
		times = times[:1]
	}
	return slices.Concat(upToLag, times, rest, cause)
}

// drawLagTable cuts names where a terminal is too narrow, so that the cause stays in view.
func drawLagTable(p *render.Page, reports []diagnose.LagReport, columns []lagColumn) {
	headers := []string{"GROUP"}
	nameWidth := p.Width
	for _, column := range columns {
		headers = append(headers, column.header)
		if p.Width > 0 {
			nameWidth = max(nameWidth-len("  ")-column.width(reports), shortestName)
		}
	}
	p.Table(headers...)
	cells := make([]render.Cell, len(headers))
	for i := range reports {
		name := reports[i].Group.Group
		if p.Width > 0 {
			name = shorten(name, nameWidth)
		}
		cells[0] = render.Text(name)
		for j, column := range columns {
			cells[j+1] = column.cell(&reports[i])
		}
		p.Row(cells...)
	}
}

func (c lagColumn) width(reports []diagnose.LagReport) int {
	width := len(c.header)
	for i := range reports {
		width = max(width, utf8.RuneCountInString(c.cell(&reports[i]).String()))
	}
	return width
}

// shorten keeps both ends of a long name, since related names share one.
func shorten(name string, width int) string {
	runes := []rune(render.Escape(name))
	short := string(runes)
	// A character may take two columns, so fewer than width of them may fit.
	for kept := min(width, len(runes)); render.DisplayWidth(short) > width; kept-- {
		short = string(runes[:kept/2]) + "…" + string(runes[len(runes)-(kept-1)/2:])
	}
	return short
}

func (o *lagOptions) drawExplanations(p *render.Page, s *app.Session, reports []diagnose.LagReport) {
	if p.TSV {
		return
	}
	unexplained := explainFindings(p, s, reports)
	var unmeasured []string
	lagging := false
	for _, r := range reports {
		lagging = lagging || r.Lag > 0
		if hasNoVisibleOffsets(r.Group) {
			unmeasured = append(unmeasured, r.Group.Group)
		}
	}
	o.drawNoVisibleOffsets(p, unmeasured)

	hints := hintsAtBlanks(reports)
	if unexplained > 0 {
		others := human.Count(unexplained, "more group")
		hints = append(hints, "To see the evidence for "+others+", name one or use -o json.")
	}
	if lagging && !o.query.Behind && p.Width > 0 {
		hints = append(hints, "To see lag as time, name a group or add --behind.")
	}
	if len(hints) > 0 {
		p.Gap()
	}
	for _, hint := range hints {
		p.Paragraph(render.Faint, "", "", hint)
	}
}

// hintsAtBlanks says what a sample could not tell, since a blank in the table reads as "nothing wrong".
func hintsAtBlanks(reports []diagnose.LagReport) (hints []string) {
	var maybeStuck, unreadRetention []string
	for _, r := range reports {
		if r.Backlog == nil {
			continue
		}
		if r.Trend == nil && len(r.Findings) == 0 && r.Backlog.Age.Min >= longWait {
			maybeStuck = append(maybeStuck, r.Group.Group)
		}
		for _, topic := range r.Backlog.Topics {
			if topic.Offset >= 0 && topic.Retention < 0 {
				unreadRetention = append(unreadRetention, topic.Topic)
			}
		}
	}
	if len(maybeStuck) > 0 {
		hints = append(hints, "To see whether "+firstOf(maybeStuck, "group")+" is stuck or catching up, add --watch.")
	}
	if topics := slices.Compact(slices.Sorted(slices.Values(unreadRetention))); len(topics) > 0 {
		hints = append(hints, "Unread records may be about to expire: the retention of "+firstOf(topics, "topic")+
			" was not read, which takes DescribeConfigs.")
	}
	return hints
}

// firstOf gives "billing", or "billing (and 2 more groups)".
func firstOf(names []string, noun string) string {
	if len(names) == 1 {
		return names[0]
	}
	return fmt.Sprintf("%s (and %s)", names[0], human.Count(len(names)-1, "more "+noun))
}

// explainFindings returns how many groups it left out. It explains no-members only once, since that
// says no more than the table, and idle groups would crowd out the ones in trouble.
func explainFindings(p *render.Page, s *app.Session, reports []diagnose.LagReport) (unexplained int) {
	noMembers := func(f diagnose.Finding) bool { return f.Cause == diagnose.CauseNoMembers }
	explained, toldOfNoMembers := 0, false
	for _, r := range reports {
		findings := r.Findings
		if toldOfNoMembers {
			findings = slices.DeleteFunc(slices.Clone(findings), noMembers)
		}
		switch {
		case len(findings) == 0:
		case explained == explainedGroups:
			unexplained++
		default:
			explained++
			toldOfNoMembers = toldOfNoMembers || slices.ContainsFunc(findings, noMembers)
			s.DrawFindings(p, findings)
		}
	}
	return unexplained
}

func lagCell(r *diagnose.LagReport) render.Cell { return totalLagCell(r.Group) }

// causesCell names only the most serious cause on a terminal, and counts the others.
func causesCell(p *render.Page, findings []diagnose.Finding) render.Cell {
	if len(findings) == 0 {
		return render.Unknown()
	}
	text := string(findings[0].Cause)
	if p.Width > 0 && len(findings) > 1 {
		text += fmt.Sprintf(" +%d", len(findings)-1)
	} else {
		for _, f := range findings[1:] {
			text += "," + string(f.Cause)
		}
	}
	return render.Text(text).In(render.Bad)
}

// secondsCell holds whole seconds in TSV.
func secondsCell(d time.Duration) render.Cell {
	return render.Number(int64(d.Round(time.Second).Seconds())).Shown(diagnose.RoughDuration(d))
}

// behindCell shows people the bounds of an age that is not known closely.
func behindCell(p *render.Page, backlog *admin.Backlog) render.Cell {
	if backlog == nil {
		return render.Unknown()
	}
	age := backlog.Age
	estimate, ok := age.Estimate()
	low, high := diagnose.RoughDuration(age.Min), diagnose.RoughDuration(age.Max)
	switch {
	case ok:
		return secondsCell(estimate)
	case p.TSV || age.Min == 0 && age.Max == admin.Forever:
		return render.Unknown()
	case age.Max == admin.Forever:
		return render.Measuref(">=%s", low).In(render.Warn)
	case age.Min == 0:
		return render.Measuref("<=%s", high)
	}
	return render.Measuref("%s-%s", low, high)
}

// expiry is admin.Forever where there is no time to show.
func expiry(r *diagnose.LagReport) time.Duration {
	if r.Backlog != nil {
		if left, known := r.Backlog.ExpiresIn(); known {
			return left
		}
	}
	return admin.Forever
}

func expiresCell(r *diagnose.LagReport) render.Cell {
	left := expiry(r)
	if left == admin.Forever {
		return render.Unknown()
	}
	cell := secondsCell(left)
	switch {
	case left == 0:
		cell = cell.Shown("now")
	case slices.ContainsFunc(r.Backlog.Topics, func(t admin.TopicBacklog) bool { return t.SizeLimited }):
		cell = cell.Shown("<=" + cell.String())
	}
	if slices.ContainsFunc(r.Findings, func(f diagnose.Finding) bool { return f.Cause == diagnose.CauseExpiring }) {
		return cell.In(render.Bad)
	}
	return cell
}

func rateCell(perSecond float64) render.Cell {
	cell := render.Number(int64(math.Round(perSecond)))
	switch {
	case perSecond >= 999_500:
		return cell.Shown(fmt.Sprintf("%.1fM", perSecond/1e6))
	case perSecond >= 10_000:
		return cell.Shown(fmt.Sprintf("%.0fk", perSecond/1e3))
	case perSecond > 0 && perSecond < 10:
		return cell.Shown(fmt.Sprintf("%.1f", perSecond))
	}
	return cell
}

func catchUpCell(trend *diagnose.LagTrend) render.Cell {
	switch {
	case trend.CatchUp < 0:
		return render.Unknown()
	case trend.CatchUp == 0:
		return secondsCell(0).Shown("done").In(render.Good)
	}
	return secondsCell(time.Duration(math.Ceil(trend.CatchUp.Seconds())) * time.Second)
}

// sparklineCell draws the last few lags from zero to their peak, with a gap for
// one that is unknown.
func sparklineCell(lags []int64, width int) render.Cell {
	lags = lags[max(len(lags)-width, 0):]
	levels := []rune("▁▂▃▄▅▆▇█")
	peak := int64(1)
	for _, lag := range lags {
		peak = max(peak, lag)
	}
	line := []rune(strings.Repeat(" ", width))
	for i, lag := range lags {
		if lag >= 0 {
			line[i] = levels[int(math.Round(float64(lag)/float64(peak)*float64(len(levels)-1)))]
		}
	}
	return render.Drawing(string(line))
}

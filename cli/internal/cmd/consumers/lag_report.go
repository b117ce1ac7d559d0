package consumers

import (
	"slices"
	"time"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/diagnose"
	"github.com/kroute/kroute/resolver/inspect"
)

type lagRow struct {
	groupHeading
	SampledAt   time.Time `json:"sampled_at"`
	MemberCount *int      `json:"member_count"`
	Lag         *int64    `json:"lag"`
	LagComplete bool      `json:"lag_complete"`
	admin.BacklogJSON
	Topics   []admin.TopicBacklog `json:"topics"`
	Cause    *diagnose.Cause      `json:"cause"`
	Findings []diagnose.Finding   `json:"findings"`
	RateIn   *float64             `json:"rate_in"`
	RateOut  *float64             `json:"rate_out"`
	CatchUp  *float64             `json:"catch_up_seconds"`
	// CaughtUp is there only with --check or --wait.
	CaughtUp *diagnose.Verdict `json:"caught_up,omitempty"`
}

func (o *lagOptions) report(s *app.Session, sample inspect.LagSample) render.Report {
	shown := sample.Reports
	if o.minLag > 0 {
		shown = slices.DeleteFunc(slices.Clone(shown), func(r diagnose.LagReport) bool {
			return r.CaughtUp(diagnose.LagLimit{MaxLag: o.minLag - 1}).Verdict == diagnose.Yes
		})
	}
	var rows []lagRow
	if s.Format == render.JSON {
		rows = render.MapEach(shown, func(r *diagnose.LagReport) lagRow { return o.rowOf(r, sample.At) })
	}
	report := render.NewReport(rows, func(p *render.Page) {
		if o.watch {
			o.drawTrends(p, shown, sample.At)
		} else {
			o.drawCauses(p, shown)
			o.drawExplanations(p, s, shown)
		}
	})
	report.Answered = answeredGroups(sample)
	return report
}

func (o *lagOptions) rowOf(r *diagnose.LagReport, at time.Time) lagRow {
	lag, complete := r.Group.KnownLag()
	row := lagRow{
		groupHeading: headingOf(&r.Group.DescribedGroup), SampledAt: at.UTC().Truncate(time.Millisecond),
		Lag: render.Known(lag), LagComplete: complete, Findings: render.OrEmpty(r.Findings),
	}
	if r.Group.State != "" {
		row.MemberCount = new(len(r.Group.Members))
	}
	if r.Backlog != nil {
		row.BacklogJSON, row.Topics = r.Backlog.JSON(), render.OrEmpty(r.Backlog.Topics)
	}
	if len(r.Findings) > 0 {
		row.Cause = &r.Findings[0].Cause
	}
	if trend := r.Trend; trend != nil {
		row.RateIn, row.RateOut = &trend.In, &trend.Out
		if trend.CatchUp >= 0 {
			row.CatchUp = new(trend.CatchUp.Seconds())
		}
	}
	if o.check || o.wait {
		row.CaughtUp = new(r.CaughtUp(o.limit).Verdict)
	}
	return row
}

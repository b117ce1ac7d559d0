package consumers

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/diagnose"
)

func drawn(t *testing.T, page render.Page, view func(*render.Page)) string {
	var out strings.Builder
	if err := render.Draw(&out, page, view); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func reportOf(name, state string, lag int64, age admin.Age, causes ...diagnose.Cause) diagnose.LagReport {
	group := &admin.GroupLag{Partitions: []admin.PartitionLag{admin.NewPartitionLag(admin.PartitionLog{End: lag}, 0)}}
	group.Group, group.State = name, state
	report := diagnose.LagReport{
		Group: group, Lag: lag, Trend: &diagnose.LagTrend{In: 12_000, Out: 1500, Lags: []int64{1, 2}, CatchUp: -1},
		Backlog: &admin.Backlog{Age: age, Topics: []admin.TopicBacklog{
			{Age: age, RetentionAge: age, Retention: 7 * 24 * time.Hour},
		}},
	}
	for _, cause := range causes {
		report.Findings = append(report.Findings, diagnose.Finding{Cause: cause})
	}
	return report
}

func TestLagFitsEightyColumns(t *testing.T) {
	const long = "connect-warehouse-sink-orders-eu-west-1-production"
	reports := []diagnose.LagReport{
		reportOf(long, "PreparingRebalance", 1234567, admin.Age{Min: 150 * time.Hour, Max: 150 * time.Hour},
			diagnose.CauseExpiring, diagnose.CauseRebalancing),
		reportOf("billing", "Stable", 305, admin.Age{Min: time.Hour, Max: admin.Forever},
			diagnose.CauseOpenTransaction),
		reportOf("audit", "Stable", 1, admin.Age{Max: 5 * time.Minute}),
	}
	o := &lagOptions{}
	o.query.Behind = true
	causes := func(p *render.Page) { o.drawCauses(p, reports) }
	const want = `GROUP           STATE        MEMBERS      LAG  BEHIND  EXPIRES  CAUSE
connect…uction  Rebalancing        0  1234567    6d6h      18h  expiring +1
billing         Stable             0      305    >=1h        -  open-transaction
audit           Stable             0        1    <=5m    6d23h  -
`
	if got := drawn(t, render.Page{Width: 80}, causes); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	const wantTSV = long + "\tPreparingRebalance\t0\t1234567\texpiring,rebalancing\t540000\t64800\n"
	if got := drawn(t, render.Page{TSV: true}, causes); !strings.HasPrefix(got, wantTSV) {
		t.Errorf("got %q, want it to begin with %q", got, wantTSV)
	}

	o.watch = true
	reports[1].Group.Group = "\x1b\x1b\x1b\x1bab"
	reports[2].Group.Group = strings.Repeat("注文", 6)
	trends := drawn(t, render.Page{Width: 80}, func(p *render.Page) { o.drawTrends(p, reports, time.Time{}) })
	for line := range strings.SplitSeq(trends, "\n") {
		if render.DisplayWidth(line) > 80 {
			t.Errorf("too wide: %s", line)
		}
	}
}

func TestIdleGroupsDoNotCrowdOutAStalledOne(t *testing.T) {
	idle := reportOf("idle", "Empty", 900, admin.Age{}, diagnose.CauseNoMembers)
	reports := append(slices.Repeat([]diagnose.LagReport{idle}, explainedGroups),
		reportOf("billing", "Stable", 5, admin.Age{}, diagnose.CauseStalled))
	got := drawn(t, render.Page{}, func(p *render.Page) { explainFindings(p, new(app.Session), reports) })
	if strings.Count(got, "no-members") != 1 || !strings.Contains(got, "stalled") {
		t.Errorf("got\n%s", got)
	}
}

func TestABlankIsExplained(t *testing.T) {
	behind := reportOf("billing", "Stable", 840, admin.Age{Min: time.Hour, Max: time.Hour})
	current := reportOf("audit", "Stable", 3, admin.Age{Max: time.Second})
	behind.Trend, current.Trend = nil, nil
	behind.Backlog.Topics[0].Topic, behind.Backlog.Topics[0].Retention = "orders", -1
	hints := hintsAtBlanks([]diagnose.LagReport{current, behind})
	if len(hints) != 2 || !strings.Contains(hints[0], "billing is stuck") ||
		!strings.Contains(hints[1], "of orders was") {
		t.Errorf("got %q", hints)
	}
}

func TestRecordsStayText(t *testing.T) {
	rows := []recordRow{recordRowOf(&admin.Record{
		Topic: "t", ProducerID: 7, Transaction: admin.RecordAborted,
		Key: []byte("=1+1"), Value: []byte("a\x1b[2J\n\tb"),
		Headers: []kgo.RecordHeader{{Key: "\xff", Value: []byte{}}, {Key: "h"}},
	})}
	const want = `t/0 offset 0  producer 7  aborted
  key     =1+1
  header  (base64) /w==: (empty)
  header  h: (null)
  value   a\x1b[2J\n\tb
`
	if got := drawn(t, render.Page{}, func(p *render.Page) { drawRecordBlocks(p, rows) }); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	fields := strings.Split(drawn(t, render.Page{TSV: true}, func(p *render.Page) { drawRecordFields(p, rows) }), "\t")
	if len(fields) != 11 || fields[3] != "-" || fields[4] != `\x3d1+1` || fields[5] != `a\x1b[2J\n\tb` {
		t.Errorf("got %q", fields)
	}
}

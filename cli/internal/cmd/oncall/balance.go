package oncall

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver/diagnose"
	"github.com/kroute/kroute/resolver/inspect"
)

const defaultTrafficSample = 2 * time.Second

func trafficSampleFlag(to *time.Duration) cli.Flag {
	return app.Duration(to, "sample", "estimate traffic from end offsets this `DURATION` apart; 0 leaves traffic out")
}

// checkSample rejects a time between two readings that leaves none for the readings themselves.
func checkSample(in app.Input, sample time.Duration) error {
	if sample > in.Timeout/2 {
		return app.Usagef("--sample must be from 0 to half of --timeout (%v)", in.Timeout)
	}
	return nil
}

type describeBalanceOptions struct {
	sample time.Duration
}

func describeBalanceCommand() *app.Command {
	o := &describeBalanceOptions{sample: defaultTrafficSample}
	return &app.Command{
		Name: "describe-balance", Category: app.Balance,
		Summary: "Show what each broker carries, and name the outlier",
		Details: "Traffic is an estimate of the records written each second to the partitions that a broker leads. " +
			"A broker is an outlier if it is more than 20% from the mean on leaders, traffic, replicas or bytes, " +
			"and the furthest from it. Replicas that share a rack and topics that lie unevenly are named too.",
		Examples: []string{"kroute describe-balance --lab --scenario uneven"},
		Flags:    []cli.Flag{trafficSampleFlag(&o.sample)},
		Parse:    func(in app.Input) error { return checkSample(in, o.sample) },
		Run:      o.run,
	}
}

type balanceRow struct {
	diagnose.Load
	Findings []diagnose.Finding `json:"findings"`
}

func (o *describeBalanceOptions) run(ctx context.Context, s *app.Session) error {
	balance, err := inspect.Balance(ctx, s.Client, o.sample)
	if balance == nil {
		return err
	}
	rows := make([]balanceRow, len(balance.Loads))
	for i, load := range balance.Loads {
		rows[i] = balanceRow{load, findingsAbout(balance.Findings, diagnose.BrokerSubject(load.Broker))}
	}
	report := render.NewReport(rows, func(p *render.Page) {
		drawLoads(p, balance.Loads)
		if o.sample > 0 {
			p.Linef(render.Faint, "Traffic is an estimate, in records a second, from end offsets %v apart.", o.sample)
		}
		s.DrawFindings(p, balance.Findings)
		switch {
		case len(balance.Findings) > 0:
		case err != nil || slices.ContainsFunc(balance.Loads, func(l diagnose.Load) bool { return l.Bytes == nil }):
			p.Linef(render.Warn, "No outlier among the values that are known.")
		default:
			p.Linef(render.Good, "No broker is an outlier.")
		}
	})
	report.Summary = balanceSummary{findingsAbout(balance.Findings, diagnose.ClusterSubject())}
	return s.Print(report, err)
}

// balanceSummary has the findings that are about no single broker.
type balanceSummary struct {
	Findings []diagnose.Finding `json:"findings"`
}

// loadColumns is how many columns of the table have a bar.
const loadColumns = 6

func loadCells(l diagnose.Load) [loadColumns]render.Cell {
	traffic := render.Unknown()
	if l.Traffic != nil {
		rate := int64(math.Round(*l.Traffic))
		traffic = render.Number(rate).Shown(fmt.Sprint("~", rate))
	}
	return [...]render.Cell{
		render.Number(l.Leaders), render.Number(l.Preferred), render.Number(l.Replicas),
		render.OptionalBytes(l.Bytes), traffic, render.Optional(l.Groups),
	}
}

// drawLoads gives its bars the room that the numbers leave on a line.
func drawLoads(p *render.Page, loads []diagnose.Load) {
	var most [loadColumns]int64
	var digits [loadColumns]int
	for _, l := range loads {
		for i, c := range loadCells(l) {
			most[i] = max(most[i], c.Value())
			digits[i] = max(digits[i], len(c.String()))
		}
	}
	const padding = 3 // two spaces between columns, and one before a bar
	room := cmp.Or(p.Width, 80) - len("BROKER")
	for _, n := range digits {
		room -= n + padding
	}
	width := min(12, max(2, room/loadColumns))
	p.Table("BROKER", "LEADERS", "PREFERRED", "REPLICAS", "BYTES", "TRAFFIC", "GROUPS")
	for _, l := range loads {
		name := render.Number(l.Broker)
		if !l.Live {
			name = name.Shown(fmt.Sprint(l.Broker, " down")).In(render.Bad)
		}
		row := []render.Cell{name}
		for i, c := range loadCells(l) {
			row = append(row, c.WithBar(most[i], width))
		}
		p.Row(row...)
	}
}

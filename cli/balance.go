package cli

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/resolver/diagnose"
)

func balanceCommands() []*command {
	return []*command{describeBalanceCommand(), planBalanceCommand(), checkStopCommand(), diagnoseLatencyCommand()}
}

func trafficSampleFlag() cli.Flag {
	return durationFlag("sample", 2*time.Second, "estimate traffic from end offsets this `DURATION` apart; 0 leaves traffic out")
}

func describeBalanceCommand() *command {
	return &command{
		name: "describe-balance", category: categoryBalance,
		summary: "Show what each broker carries, and name the outlier",
		details: "Traffic is an estimate of the records written each second to the partitions that a broker leads. " +
			"A broker is an outlier if it is more than 20% from the mean on leaders, traffic, replicas or bytes, and the furthest from it.",
		examples: []string{"kroute describe-balance --lab --scenario uneven"},
		flags:    []cli.Flag{trafficSampleFlag()},
		run:      runDescribeBalance,
	}
}

type brokerBalance struct {
	diagnose.Load
	Findings []diagnose.Finding `json:"findings"`
}

func runDescribeBalance(ctx context.Context, s *session) error {
	if err := s.checkSample(); err != nil {
		return err
	}
	v, err := s.newCensus(ctx)
	if err != nil {
		return err
	}
	err = gather(ctx, v.readSizes, v.readRates, v.countGroups)
	balance := diagnose.DescribeBalance(v.Cluster)
	found := append([]diagnose.Finding{}, balance.Findings...)
	results := make([]brokerBalance, len(balance.Loads))
	for i, l := range balance.Loads {
		others := func(f diagnose.Finding) bool { return f.Subject.String() != fmt.Sprint("broker ", l.Broker) }
		results[i] = brokerBalance{l, slices.DeleteFunc(slices.Clone(found), others)}
	}
	return s.print(newReport(results, func(p *page) {
		drawLoads(p, balance.Loads)
		if sample := s.flags.Duration("sample"); sample > 0 {
			p.linef(toneFaint, "Traffic is an estimate, in records a second, from end offsets %v apart.", sample)
		}
		s.drawFindings(p, found)
		switch {
		case len(found) > 0:
		case err != nil || slices.ContainsFunc(balance.Loads, func(l diagnose.Load) bool { return l.Bytes == nil }):
			p.linef(toneWarn, "No outlier among the values that are known.")
		default:
			p.linef(toneGood, "No broker is an outlier.")
		}
	}), err)
}

// drawLoads gives its bars the room that the numbers leave on a line.
func drawLoads(p *page, loads []diagnose.Load) {
	var rows [][]cell
	var most [6]int64
	var digits [6]int
	for _, l := range loads {
		row := []cell{number(l.Leaders), number(l.Preferred), number(l.Replicas), unknown(), unknown(), optional(l.Groups)}
		if l.Bytes != nil {
			row[3] = byteSize(*l.Bytes)
		}
		if l.Traffic != nil {
			rate := int64(math.Round(*l.Traffic))
			row[4] = number(rate).shown(fmt.Sprint("~", rate))
		}
		for i, c := range row {
			most[i], digits[i] = max(most[i], c.number), max(digits[i], len(c.String()))
		}
		rows = append(rows, row)
	}
	room := cmp.Or(p.width, 80) - len("BROKER")
	for _, n := range digits {
		room -= len(columnGap) + n + 1
	}
	width := min(12, max(2, room/len(digits)))
	p.table("BROKER", "LEADERS", "PREFERRED", "REPLICAS", "BYTES", "TRAFFIC", "GROUPS")
	for i, l := range loads {
		name := number(l.Broker)
		if !l.Live {
			name = name.shown(fmt.Sprint(l.Broker, " down")).in(toneBad)
		}
		row := []cell{name}
		for column, c := range rows[i] {
			row = append(row, withBar(c, most[column], width))
		}
		p.row(row...)
	}
}

// withBar draws a number's share of most after it. TSV keeps the bare number.
func withBar(c cell, most int64, width int) cell {
	if c.kind != cellNumber {
		return c
	}
	return c.shown(fmt.Sprintf("%s %-*s", c, width, bar(float64(c.number), float64(most), width).text))
}

package oncall

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/metrics"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/diagnose"

	"github.com/kroute/kroute/resolver/human"
)

type latencyOptions struct {
	LatencyView
	sample    time.Duration
	endpoints []metrics.Endpoint
}

func diagnoseLatencyCommand() *app.Command {
	o := &latencyOptions{LatencyView: LatencyView{Slow: diagnose.DefaultSlow}, sample: time.Second}
	return &app.Command{
		Name: "diagnose-latency", Category: app.Balance, Operands: "[URL…]", Offline: true,
		Summary: "Name the stage that makes requests slow, from brokers' Prometheus endpoints",
		Details: "Give the URL of each broker's JMX exporter, or of a running lab, or use --lab. " +
			"It shows the 99th percentile of TotalTimeMs and of its five parts, and both idle percentages. " +
			"Percentiles do not add up. Remote time is normal for a long-polling Fetch. " +
			"A kind of request that a broker has served fewer than 50 times is not judged, " +
			"and the table leaves it out.",
		Examples: []string{
			"kroute diagnose-latency --lab --scenario slow-handlers",
			"kroute diagnose-latency http://broker1:9404/metrics http://broker2:9404/metrics",
		},
		Flags: []cli.Flag{
			app.List(&o.Requests, "request",
				"show only this kind of request, by Kafka's `NAME` for it, such as Produce"),
			app.Duration(&o.Slow, "slow", "judge requests whose 99th percentile reaches this `DURATION`"),
			app.Duration(&o.sample, "sample", "measure request rates over this `DURATION`; 0 reads once"),
		},
		Parse: o.parse,
		Run:   o.run,
	}
}

func (o *latencyOptions) parse(in app.Input) error {
	if err := checkSample(in, o.sample); err != nil {
		return err
	}
	urls := in.Operands
	switch {
	case o.Slow == 0:
		return app.Usagef("--slow must be above zero, such as 25ms")
	case in.Lab == (len(urls) > 0):
		return app.Usagef("give either the URL of each broker's Prometheus endpoint, or --lab")
	case !in.Lab && in.Given("scenario"):
		return app.Usagef("--scenario needs --lab")
	case in.Lab:
		_, server, err := in.ServeLab(brokerlab.Config{}, 0)
		if err != nil {
			return err
		}
		urls = []string{server.URL()}
	}
	for i, url := range urls {
		endpoint, err := metrics.ParseEndpoint(url)
		if err != nil {
			return app.Usagef("operand %d: %w", i+1, err)
		}
		o.endpoints = append(o.endpoints, endpoint)
	}
	return nil
}

func (o *latencyOptions) run(ctx context.Context, s *app.Session) error {
	brokers, err := metrics.SampleAll(ctx, http.DefaultClient, o.endpoints, o.sample)
	if len(brokers) == 0 {
		return err
	}
	rows, unknown := o.Rows(brokers)
	if unknown != nil {
		return resolver.Join(err, unknown)
	}
	return s.Print(render.NewReport(rows, func(p *render.Page) { o.Draw(s, p, rows) }), err)
}

// LatencyView judges and draws the times of requests, for diagnose-latency and lab-load.
type LatencyView struct {
	// Slow is the 99th percentile from which a kind of request is slow.
	Slow time.Duration
	// Requests are the kinds to show. None means all that are judged, and Produce.
	Requests []string
}

// LatencyRow is one broker's result.
type LatencyRow struct {
	metrics.Sampled
	Findings []diagnose.Finding `json:"findings"`
}

// Rows judges the kinds of request that are shown. It fails for a kind that no broker has served.
func (v LatencyView) Rows(brokers []metrics.Sampled) ([]LatencyRow, error) {
	served := map[string]bool{}
	rows := make([]LatencyRow, len(brokers))
	for i, b := range brokers {
		for _, r := range b.Requests {
			served[r.Request] = true
		}
		b.Requests = slices.DeleteFunc(slices.Clone(b.Requests), func(r diagnose.RequestTimes) bool {
			return len(v.Requests) > 0 && !slices.Contains(v.Requests, r.Request)
		})
		rows[i] = LatencyRow{b, render.OrEmpty(diagnose.Latency(b.BrokerLatency, v.Slow))}
	}
	for _, name := range v.Requests {
		if !served[name] {
			return nil, fmt.Errorf("no broker reports a request named %q%s",
				name, human.DidYouMean(name, slices.Sorted(maps.Keys(served))))
		}
	}
	return rows, nil
}

// Draw shows the stages of each kind of request, the idle threads, and the findings.
func (v LatencyView) Draw(s *app.Session, p *render.Page, rows []LatencyRow) {
	p.Linef(render.Faint, "The 99th percentile of each stage, in ms. Percentiles do not add up.")
	// A broker has served dozens of kinds of request. People get Produce, and those that are judged.
	showAll := p.TSV || len(v.Requests) > 0
	p.Table("BROKER", "REQUEST", "REQ/S", "TOTAL", "REQ QUEUE", "LOCAL", "REMOTE", "RESP QUEUE", "SEND")
	var findings []diagnose.Finding
	judged := false
	for _, row := range rows {
		findings = append(findings, row.Findings...)
		for _, r := range row.Requests {
			judged = judged || r.Judged()
			if showAll || r.Judged() || r.Count == nil || r.Request == "Produce" {
				p.Row(stageCells(row.Broker, r)...)
			}
		}
	}
	p.Aside("BROKER", "HANDLERS IDLE", "NETWORK THREADS IDLE")
	for _, row := range rows {
		p.Row(render.Text(row.Broker), idleShare(row.HandlerIdle), idleShare(row.NetworkIdle))
	}
	s.DrawFindings(p, findings)
	switch {
	case len(findings) > 0:
	case !judged:
		p.Linef(render.Warn, "Too few requests to judge: no broker is known to have served %d of one kind.",
			diagnose.MinRequests)
	default:
		p.Linef(render.Good,
			"No request is slow among those judged (%v or more, leaving out waits that clients ask for).", v.Slow)
	}
}

func stageCells(broker string, r diagnose.RequestTimes) []render.Cell {
	rate := render.Unknown()
	if r.Rate != nil {
		rate = render.Measuref("%.0f", *r.Rate)
	}
	return []render.Cell{
		render.Text(broker), render.Text(r.Request), rate, Millis(r.Total).In(render.Strong),
		Millis(r.RequestQueue), Millis(r.Local), Millis(r.Remote), Millis(r.ResponseQueue), Millis(r.Send),
	}
}

// Millis shows a time in milliseconds, with a decimal if it is short.
func Millis(ms float64) render.Cell {
	if ms < 10 {
		return render.Measuref("%.1f", ms)
	}
	return render.Measuref("%.0f", ms)
}

func idleShare(ratio *float64) render.Cell {
	if ratio == nil {
		return render.Unknown()
	}
	return render.Measuref("%3.0f%% %-10s", 100**ratio, render.Bar(*ratio, 1, 10))
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/cli/internal/scrape"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/diagnose"

	"github.com/kroute/kroute/resolver/human"
)

func diagnoseLatencyCommand() *command {
	return &command{
		name: "diagnose-latency", category: categoryBalance, operands: "[URL…]", offline: true,
		summary: "Name the stage that makes requests slow, from brokers' Prometheus endpoints",
		details: "Give the URL of each broker's JMX exporter, or of a running lab, or use --lab. " +
			"It shows the 99th percentile of TotalTimeMs and of its five parts, and both idle percentages. " +
			"Percentiles do not add up. Remote time is normal for a long-polling Fetch. " +
			"A kind of request that a broker has served fewer than 50 times is not judged, and the table leaves it out.",
		examples: []string{
			"kroute diagnose-latency --lab --scenario slow-handlers",
			"kroute diagnose-latency http://broker1:9404/metrics http://broker2:9404/metrics",
		},
		flags: []cli.Flag{
			listFlag("request", "show only this kind of request, by Kafka's `NAME` for it, such as Produce"),
			durationFlag("slow", diagnose.DefaultSlow, "judge requests whose 99th percentile reaches this `DURATION`"),
			durationFlag("sample", time.Second, "measure request rates over this `DURATION`; 0 reads once"),
		},
		run: runDiagnoseLatency,
	}
}

type brokerLatency struct {
	diagnose.BrokerLatency
	Endpoint string             `json:"endpoint"`
	Findings []diagnose.Finding `json:"findings"`
}

func runDiagnoseLatency(_ context.Context, s *session) error {
	if err := s.checkSample(); err != nil {
		return err
	}
	if s.flags.Duration("slow") <= 0 {
		return usageErrorf("--slow must be above zero, such as 25ms")
	}
	urls := s.args
	switch lab := s.flags.Bool("lab"); {
	case lab == (len(urls) > 0):
		return usageErrorf("give either the URL of each broker's Prometheus endpoint, or --lab")
	case !lab && s.flags.IsSet("scenario"):
		return usageErrorf("--scenario needs --lab")
	case lab:
		url, err := s.serveEmbedded()
		if err != nil {
			return err
		}
		urls = []string{url}
	}
	var endpoints []scrape.Endpoint
	for i, url := range urls {
		e, err := scrape.ParseEndpoint(url)
		if err != nil {
			return usageErrorf("operand %d: %w", i+1, err)
		}
		endpoints = append(endpoints, e)
	}
	brokers, err := sampleLatency(s.startClock(), endpoints, s.flags.Duration("sample"))
	if len(brokers) == 0 {
		return err
	}
	if unknown := keepRequests(brokers, s.flags.StringSlice("request")); unknown != nil {
		return errors.Join(err, unknown)
	}
	judgeLatency(brokers, s.flags.Duration("slow"))
	return s.print(newReport(brokers, func(p *page) { s.drawLatency(p, brokers, s.flags.Duration("slow")) }), err)
}

// sampleLatency reads the endpoints in parallel, and returns their brokers in order.
func sampleLatency(ctx context.Context, endpoints []scrape.Endpoint, interval time.Duration) ([]brokerLatency, error) {
	samples := make([][]brokerLatency, len(endpoints))
	reads := make([]func(context.Context) error, len(endpoints))
	for i, e := range endpoints {
		reads[i] = func(ctx context.Context) error {
			brokers, err := scrape.Sample(ctx, http.DefaultClient, e, interval)
			if err != nil {
				return &resolver.ItemError{Item: resolver.NamedItem(resolver.KindAddress, e.String()), Broker: resolver.NoBroker, Err: err}
			}
			for _, b := range brokers {
				samples[i] = append(samples[i], brokerLatency{BrokerLatency: b, Endpoint: e.String()})
			}
			return nil
		}
	}
	err := gather(ctx, reads...)
	all := slices.Concat(samples...)
	slices.SortStableFunc(all, func(a, b brokerLatency) int { return scrape.CompareNames(a.Broker, b.Broker) })
	return all, err
}

// keepRequests drops the other kinds of request, if any are named. It fails for a kind that no broker has served.
func keepRequests(brokers []brokerLatency, names []string) error {
	var served []string
	for i := range brokers {
		brokers[i].Requests = slices.DeleteFunc(brokers[i].Requests, func(r diagnose.RequestTimes) bool {
			served = append(served, r.Request)
			return len(names) > 0 && !slices.Contains(names, r.Request)
		})
	}
	slices.Sort(served)
	for _, name := range names {
		if !slices.Contains(served, name) {
			return fmt.Errorf("no broker reports a request named %q%s", name, human.DidYouMean(name, slices.Compact(served)))
		}
	}
	return nil
}

func judgeLatency(brokers []brokerLatency, slow time.Duration) {
	for i := range brokers {
		brokers[i].Findings = append([]diagnose.Finding{}, diagnose.Latency(brokers[i].BrokerLatency, slow)...)
	}
}

func (s *session) drawLatency(p *page, brokers []brokerLatency, slow time.Duration) {
	p.linef(toneFaint, "The 99th percentile of each stage, in ms. Percentiles do not add up.")
	// A broker has served dozens of kinds of request. People get Produce, and those that are judged.
	showAll := p.tsv || s.flags.IsSet("request")
	p.table("BROKER", "REQUEST", "REQ/S", "TOTAL", "REQ QUEUE", "LOCAL", "REMOTE", "RESP QUEUE", "SEND")
	var found []diagnose.Finding
	judged := 0
	for _, b := range brokers {
		found = append(found, b.Findings...)
		for _, r := range b.Requests {
			if r.Count == nil || *r.Count >= diagnose.MinRequests {
				judged++
			} else if !showAll && r.Request != "Produce" {
				continue
			}
			rate := unknown()
			if r.Rate != nil {
				rate = measuref("%.0f", *r.Rate)
			}
			p.row(text(b.Broker), text(r.Request), rate, millis(r.Total).in(toneStrong),
				millis(r.RequestQueue), millis(r.Local), millis(r.Remote), millis(r.ResponseQueue), millis(r.Send))
		}
	}
	p.aside("BROKER", "HANDLERS IDLE", "NETWORK THREADS IDLE")
	for _, b := range brokers {
		p.row(text(b.Broker), idleShare(b.HandlerIdle), idleShare(b.NetworkIdle))
	}
	s.drawFindings(p, found)
	switch {
	case len(found) > 0:
	case judged == 0:
		p.linef(toneWarn, "Too few requests to judge: no broker has served %d of one kind.", diagnose.MinRequests)
	default:
		p.linef(toneGood, "No request is slow among those judged (%v or more, leaving out waits that clients ask for).", slow)
	}
}

func millis(ms float64) cell {
	if ms < 10 {
		return measuref("%.1f", ms)
	}
	return measuref("%.0f", ms)
}

func idleShare(ratio *float64) cell {
	if ratio == nil {
		return unknown()
	}
	return measuref("%3.0f%% %-10s", 100**ratio, bar(*ratio, 1, 10).text)
}

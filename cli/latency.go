package cli

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/kroute/kroute/cli/internal/metrics"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/diagnose"

	"github.com/kroute/kroute/resolver/human"
)

// This file goes when lab-load has moved: package oncall has all of it.

func gather(ctx context.Context, reads ...func(context.Context) error) error {
	return reads[0](ctx)
}

type brokerLatency struct {
	diagnose.BrokerLatency
	Endpoint string             `json:"endpoint"`
	Findings []diagnose.Finding `json:"findings"`
}

// sampleLatency reads the endpoints in parallel, and returns their brokers in order.
func sampleLatency(ctx context.Context, endpoints []metrics.Endpoint, interval time.Duration) ([]brokerLatency, error) {
	samples := make([][]brokerLatency, len(endpoints))
	reads := make([]func(context.Context) error, len(endpoints))
	for i, e := range endpoints {
		reads[i] = func(ctx context.Context) error {
			brokers, err := metrics.Sample(ctx, http.DefaultClient, e, interval)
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
	slices.SortStableFunc(all, func(a, b brokerLatency) int { return metrics.CompareNames(a.Broker, b.Broker) })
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

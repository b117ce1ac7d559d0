package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/brokerlab/labhttp"
	"github.com/kroute/kroute/brokerlab/scenario"
	"github.com/kroute/kroute/cli/internal/metrics"
	"github.com/kroute/kroute/resolver/diagnose"
)

func labLoadCommand() *command {
	return &command{
		name: "lab-load", category: categoryLab, offline: true, effect: writes,
		summary: "Run a bounded produce test on a lab, and split its latency",
		details: "Each producer sends one batch at a time to the topic " + scenario.LoadTopic + ". " +
			"The test ends after --records or --duration, whichever comes first, and prints what diagnose-latency shows for Produce. " +
			"It reaches only the brokers that the lab's HTTP port lists, and never another cluster.",
		examples: []string{"kroute lab-load --lab", "kroute lab-load --producers 64 --batch 1 --duration 10s"},
		flags: []cli.Flag{
			labAddressFlag(),
			intFlag("records", 100_000, "the `NUMBER` of records to send"),
			durationFlag("duration", 30*time.Second, "send for this `DURATION` at most"),
			intFlag("record-size", 100, "the `BYTES` in a record"),
			intFlag("batch", 10, "the `NUMBER` of records in a request"),
			intFlag("producers", 8, "the `NUMBER` of producers, each with connections of its own"),
			&cli.StringFlag{Name: "acks", Value: "all", Usage: "wait for `all` replicas in sync, or for 1"},
		},
		run: runLabLoad,
	}
}

type loadAnswer struct {
	Topic   string  `json:"topic"`
	Records int64   `json:"records"`
	Seconds float64 `json:"seconds"`
	// P50 and P99 are the times from send to acknowledgement, as the producers saw them.
	P50     float64         `json:"p50_ms"`
	P99     float64         `json:"p99_ms"`
	Brokers []brokerLatency `json:"brokers"`
}

func runLabLoad(_ context.Context, s *session) error {
	load, err := s.loadOptions()
	if err != nil {
		return err
	}
	url := s.flags.String("http")
	if s.flags.Bool("lab") {
		if url, err = s.serveEmbedded(); err != nil {
			return err
		}
	}
	lab, state, err := s.findLab(s.startClock(), url)
	if err != nil {
		return err
	}
	plan := newReport([]loadAnswer{{Topic: scenario.LoadTopic, Records: load.Records, Brokers: []brokerLatency{}}}, func(p *page) {
		p.linef(tonePlain, "Would send up to %d records of %d bytes to %s on %s.", load.Records, load.RecordSize, scenario.LoadTopic, lab.URL())
	})
	return s.apply(plan, nil, "", func(context.Context) error { return s.sendLoad(load, lab, state) })
}

func (s *session) loadOptions() (scenario.Load, error) {
	load := scenario.Load{
		Records: s.flags.Int64("records"), Duration: s.flags.Duration("duration"), RecordSize: s.flags.Int64("record-size"),
		Batch: s.flags.Int64("batch"), Producers: s.flags.Int64("producers"), LeaderAck: s.flags.String("acks") == "1",
		Patience: s.timeout,
		Progress: func(sent int64, share float64) {
			s.progress(int64(1000*share), 1000, fmt.Sprintf("%d records", sent))
		},
	}
	switch acks, lab := s.flags.String("acks"), s.flags.Bool("lab"); {
	case acks != "all" && acks != "-1" && acks != "1":
		return load, usageErrorf("--acks must be all or 1")
	case lab && s.flags.IsSet("http"):
		return load, usageErrorf("--lab and --http name two labs; give one")
	case !lab && s.flags.IsSet("scenario"):
		return load, usageErrorf("--scenario needs --lab")
	}
	if err := load.Check(); err != nil {
		return load, usageErrorf("%w", err)
	}
	return load, s.refuseCluster()
}

func (s *session) sendLoad(load scenario.Load, lab *labhttp.Client, state labhttp.State) error {
	var addrs []string
	for _, b := range state.Brokers {
		if b.Status != "stopped" { // its port may be another program's by now
			addrs = append(addrs, b.Address)
		}
	}
	result, loadErr := load.Run(s.untimed, addrs)
	if result.Records == 0 || s.untimed.Err() != nil {
		return loadErr
	}
	endpoint, err := metrics.ParseEndpoint(lab.URL())
	if err != nil {
		return err
	}
	brokers, err := sampleLatency(s.startClock(), []metrics.Endpoint{endpoint}, 0)
	if err == nil {
		err = keepRequests(brokers, []string{"Produce"})
	}
	judgeLatency(brokers, diagnose.DefaultSlow)
	answer := loadAnswer{
		Topic: scenario.LoadTopic, Records: result.Records, Seconds: result.Elapsed.Seconds(),
		P50: 1000 * result.P50.Seconds(), P99: 1000 * result.P99.Seconds(), Brokers: append([]brokerLatency{}, brokers...),
	}
	return s.print(newReport([]loadAnswer{answer}, func(p *page) {
		perSecond := float64(answer.Records) / answer.Seconds
		p.aside("RECORDS", "SECONDS", "RECORDS/S", "BYTES/S", "CLIENT P50 MS", "CLIENT P99 MS")
		p.row(number(answer.Records), measuref("%.1f", answer.Seconds), number(int64(perSecond)),
			byteSize(int64(perSecond)*load.RecordSize), millis(answer.P50), millis(answer.P99))
		s.drawLatency(p, brokers, diagnose.DefaultSlow)
	}), errors.Join(loadErr, err))
}

package lab

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labhttp"
	"github.com/kroute/kroute/brokerlab/scenario"
	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/cmd/oncall"
	"github.com/kroute/kroute/cli/internal/metrics"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/diagnose"
	"github.com/kroute/kroute/resolver/human"
)

type loadOptions struct {
	url, acks string
	load      scenario.Load
	view      oncall.LatencyView
}

func loadCommand() *app.Command {
	o := &loadOptions{
		acks: "all",
		load: scenario.Load{Records: 100_000, Duration: 30 * time.Second, RecordSize: 100, Batch: 10, Producers: 8},
		view: oncall.LatencyView{Slow: diagnose.DefaultSlow},
	}
	// Load.Check knows the limits.
	number := func(to *int64, name, usage string) cli.Flag { return app.Int(to, name, 0, math.MaxInt64, usage) }
	return &app.Command{
		Name: "lab-load", Category: app.Lab, Offline: true,
		Summary: "Run a bounded produce test on a lab, and split its latency",
		Details: "Each producer sends one batch at a time to the topic " + scenario.LoadTopic + `. The test ends after
			--records or --duration, whichever comes first, and judges its own requests as diagnose-latency does. It
			reaches only the brokers that the lab's HTTP port lists, and never another cluster.`,
		Examples: []string{"kroute lab-load --lab", "kroute lab-load --producers 64 --batch 1 --duration 10s"},
		Flags: []cli.Flag{
			urlFlag(&o.url),
			number(&o.load.Records, "records", "the `NUMBER` of records to send"),
			app.Duration(&o.load.Duration, "duration", "send for this `DURATION` at most"),
			number(&o.load.RecordSize, "record-size", "the `BYTES` in a record"),
			number(&o.load.Batch, "batch", "the `NUMBER` of records in a request"),
			number(&o.load.Producers, "producers", "the `NUMBER` of producers, each with connections of its own"),
			app.String(&o.acks, "acks", "wait for `all` replicas in sync, or for 1"),
		},
		Parse: o.parse,
		Plan:  o.plan,
	}
}

func (o *loadOptions) parse(in app.Input) error {
	o.load.LeaderAck = o.acks == "1"
	o.load.Patience = in.Timeout
	o.load.Progress = func(sent int64, share float64) {
		in.Progress(int64(1000*share), 1000, human.Count(sent, "record"))
	}
	switch err := o.load.Check(); {
	case o.acks != "all" && o.acks != "-1" && o.acks != "1":
		return app.Usagef("--acks must be all or 1")
	case in.Lab && in.Given("http"):
		return app.Usagef("--lab and --http name two labs; give one")
	case !in.Lab && in.Given("scenario"):
		return app.Usagef("--scenario needs --lab")
	case err != nil:
		return app.Usagef("%w", err)
	}
	if err := refuseCluster(in); err != nil || !in.Lab {
		return err
	}
	_, server, err := in.ServeLab(brokerlab.Config{}, 0)
	if err == nil {
		o.url = server.URL()
	}
	return err
}

type loadRow struct {
	Topic   string  `json:"topic"`
	Records int64   `json:"records"`
	Seconds float64 `json:"seconds"`
	// P50 and P99 are the times from send to acknowledgement, as the producers saw them.
	P50     float64             `json:"p50_ms"`
	P99     float64             `json:"p99_ms"`
	Brokers []oncall.LatencyRow `json:"brokers"`
}

func (o *loadOptions) plan(ctx context.Context, s *app.Session) (*app.Write, error) {
	lab, err := findLab(ctx, o.url)
	if err != nil {
		return nil, err
	}
	state, err := lab.State(ctx)
	if err != nil {
		return nil, err
	}
	planned := loadRow{Topic: scenario.LoadTopic, Records: o.load.Records, Brokers: []oncall.LatencyRow{}}
	report := render.NewReport([]loadRow{planned}, func(p *render.Page) {
		p.Linef(render.Plain, "Would send up to %d records of %d bytes to %s on %s.",
			o.load.Records, o.load.RecordSize, scenario.LoadTopic, lab.URL())
	})
	return &app.Write{
		// The load has a bound of its own, which --timeout does not cut short.
		Then: func(context.Context) error {
			rows, err := o.send(s, lab, state)
			report = render.NewReport(rows, func(p *render.Page) { o.draw(s, p, rows) })
			return err
		},
		Report: func() render.Report { return report },
	}, nil
}

// send returns one row, or none if no record was sent.
func (o *loadOptions) send(s *app.Session, lab *labhttp.Client, state labhttp.State) ([]loadRow, error) {
	var addrs []string
	for _, b := range state.Brokers {
		if b.Status != "stopped" { // Its port may be another program's by now.
			addrs = append(addrs, b.Address)
		}
	}
	start := time.Now()
	result, loadErr := o.load.Run(s.Interrupt, addrs)
	if result.Records == 0 || s.Interrupt.Err() != nil {
		return nil, loadErr
	}

	ctx, cancel := context.WithTimeout(s.Interrupt, s.Timeout)
	defer cancel()
	brokers, err := o.judge(ctx, lab, start)
	return []loadRow{{
		Topic: scenario.LoadTopic, Records: result.Records, Seconds: result.Elapsed.Seconds(),
		P50: 1000 * result.P50.Seconds(), P99: 1000 * result.P99.Seconds(), Brokers: render.OrEmpty(brokers),
	}}, resolver.Join(loadErr, err)
}

// judge takes the threads' idleness from the lab's metrics, and the times from this test's own requests.
func (o *loadOptions) judge(ctx context.Context, lab *labhttp.Client, start time.Time) ([]oncall.LatencyRow, error) {
	own, err := lab.ProduceTimes(ctx, scenario.LoadTopic, start)
	if err != nil {
		return nil, err
	}
	endpoint, err := metrics.ParseEndpoint(lab.URL())
	if err != nil {
		return nil, err
	}
	brokers, err := metrics.SampleAll(ctx, http.DefaultClient, []metrics.Endpoint{endpoint}, 0)
	if err != nil {
		return nil, err
	}
	for i := range brokers {
		brokers[i].Requests = []diagnose.RequestTimes{}
	}
	for id, times := range own {
		i := slices.IndexFunc(brokers, func(b metrics.Sampled) bool { return b.Broker == fmt.Sprint(id) })
		if i < 0 {
			continue // It has been stopped since.
		}
		brokers[i].Requests = []diagnose.RequestTimes{{
			Request: "Produce", Count: &times.Count, Total: times.Total, RequestQueue: times.RequestQueue,
			Local: times.Local, Remote: times.Remote, ResponseQueue: times.ResponseQueue, Send: times.Send,
		}}
	}
	return o.view.Rows(brokers)
}

func (o *loadOptions) draw(s *app.Session, p *render.Page, rows []loadRow) {
	for _, r := range rows {
		perSecond := int64(float64(r.Records) / r.Seconds)
		p.Aside("RECORDS", "SECONDS", "RECORDS/S", "BYTES/S", "CLIENT P50 MS", "CLIENT P99 MS")
		p.Row(render.Number(r.Records), render.Measuref("%.1f", r.Seconds), render.Number(perSecond),
			render.ByteSize(perSecond*o.load.RecordSize), oncall.Millis(r.P50), oncall.Millis(r.P99))
		o.view.Draw(s, p, r.Brokers)
	}
}

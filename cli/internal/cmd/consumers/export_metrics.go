package consumers

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/metrics"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver/inspect"
)

type exportMetricsOptions struct {
	listen string
	query  inspect.MetricsQuery
}

func exportMetricsCommand() *app.Command {
	o := new(exportMetricsOptions)
	return &app.Command{
		Name: "export-metrics", Category: app.OnCall,
		Summary: "Print or serve Prometheus metrics of brokers, topics, groups and health",
		Details: `It keeps kafka_exporter's metric and label names, and adds lag in time, health findings, and whether
the scrape was complete. A value that is not known is left out. With --listen, each scrape reads the cluster
within --timeout or the scraper's own timeout, whichever is shorter.`,
		Examples: []string{
			"kroute export-metrics",
			"kroute export-metrics --listen :9308",
			"kroute export-metrics --listen 0.0.0.0:9308 --no-partitions --exclude-groups '^console-'",
		},
		Flags: []cli.Flag{
			app.Parsed("listen", "serve /metrics at `HOST:PORT`; no host means loopback", o.parseListen),
			app.Regexp(&o.query.Topics.Include, "topic-pattern", "only topics that match `REGEXP`"),
			app.Regexp(&o.query.Topics.Exclude, "exclude-topics", "leave out topics that match `REGEXP`"),
			app.Regexp(&o.query.Groups.Include, "group-pattern", "only groups that match `REGEXP`"),
			app.Regexp(&o.query.Groups.Exclude, "exclude-groups", "leave out groups that match `REGEXP`"),
			app.Bool(&o.query.SkipPartitions, "no-partitions", "leave out the series of single partitions"),
			app.Bool(&o.query.SkipBehind, "no-behind", "leave out lag in time, which makes brokers read old segments"),
			app.Bool(&o.query.SkipHealth, "no-health", "leave out health findings, which need rights on the cluster"),
		},
		Run: o.run,
	}
}

func (o *exportMetricsOptions) parseListen(address string) error {
	host, port, err := net.SplitHostPort(address)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		return app.Usagef("--listen takes HOST:PORT or :PORT, such as :9308, not %q", address)
	}
	o.listen = net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port)
	return nil
}

func (o *exportMetricsOptions) run(ctx context.Context, s *app.Session) error {
	collector := inspect.NewMetricsCollector(s.Client, o.query)
	if o.listen != "" {
		return o.serve(s, collector)
	}
	m, err := collector.Collect(ctx)
	var report render.Report
	if s.Format == render.Table {
		report.View = render.Raw(func(w io.Writer) error { return metrics.WriteText(w, m) })
	} else {
		report = render.TableReport(metrics.AllSeries(m), []string{"METRIC", "LABELS", "VALUE"}, seriesCells)
	}
	// The series about the scrape itself are always there, so they do not count as an answer.
	report.Answered = len(m.Brokers) + len(m.Groups)
	return s.Print(report, err)
}

func seriesCells(series metrics.Series) []render.Cell {
	var labels []string
	for _, name := range slices.Sorted(maps.Keys(series.Labels)) {
		labels = append(labels, fmt.Sprintf("%s=%q", name, series.Labels[name]))
	}
	value := render.OptionalDecimal(series.Value)
	return []render.Cell{render.Text(series.Metric), render.Text(strings.Join(labels, ",")), value}
}

// serve runs until Ctrl-C. A cluster that cannot be reached does not end it, since that is what it should report.
func (o *exportMetricsOptions) serve(s *app.Session, collector *inspect.MetricsCollector) error {
	if s.Format != render.Table {
		return app.Usagef("--listen serves Prometheus text; leave out --output")
	}
	listener, err := net.Listen("tcp", o.listen)
	if err != nil {
		return err
	}
	s.Notef("Serving metrics at http://%s/metrics", listener.Addr())
	exporter := &metrics.Exporter{Timeout: s.Timeout, Collect: func(ctx context.Context) *inspect.Metrics {
		m, err := collector.Collect(ctx)
		if s.Interrupt.Err() == nil {
			s.Warn(err)
		}
		return m
	}}
	return exporter.Serve(s.Interrupt, listener)
}

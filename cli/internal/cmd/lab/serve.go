package lab

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/scenario"
	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/render"
)

type serveOptions struct {
	config   brokerlab.Config
	setup    setupOptions
	httpPort int

	bootstrap, controllers, url string // of the running lab
}

func serveCommand() *app.Command {
	const maxBrokers, maxControllers = 100, 9
	o := &serveOptions{config: brokerlab.Config{Brokers: 3, Port: defaultPort}, httpPort: defaultHTTPPort}
	var details strings.Builder
	details.WriteString("It keeps its data in memory, and runs until a signal. " +
		"The brokers listen on loopback unless --listen says otherwise. " +
		"The HTTP port always does, and serves a live page, /metrics and the controls behind lab-fault.\n\n" +
		"A user's password is in " + envPassword + "_NAME, or else in " + envPassword + ". " +
		"With --topic, --user, TLS, --as-version or --advertise, the scenario is empty by default.\n\n" +
		"Scenarios, here and with --lab:\n\n")
	for _, s := range scenario.All() {
		fmt.Fprintf(&details, "  %-18s  %s\n", s.Name, s.Summary)
	}
	return &app.Command{
		Name: "lab", Category: app.Lab, Offline: true,
		Summary: "Run a cluster in this process, for any Kafka client",
		Details: details.String(),
		Examples: []string{
			"kroute lab",
			"kroute lab --topic orders:3 --listen 0.0.0.0 --advertise host.docker.internal",
			"kroute lab --scenario empty --brokers 5 --config num.io.threads=2 --port 0 --http-port 0 -o json",
		},
		Flags: append([]cli.Flag{
			app.Int(&o.config.Brokers, "brokers", 1, maxBrokers, "the `NUMBER` of brokers"),
			app.Int(&o.config.Port, "port", 0, math.MaxUint16,
				"the `PORT` of broker 1, which the others follow; 0 picks free ones"),
			app.Int(&o.httpPort, "http-port", 0, math.MaxUint16, "the `PORT` of the page; 0 picks a free one"),
			app.KeyValues(&o.config.Settings, "config", "a broker setting, as `KEY=VALUE`"),
			app.List(&o.config.Racks, "rack", "a rack's `NAME`; brokers are dealt to the racks in turn"),
			app.Bool(&o.config.KRaft, "kraft", "forward to the controller and advertise a random one, as KRaft does"),
			app.Int(&o.config.Controllers, "controllers", 0, maxControllers,
				"the `NUMBER` of dedicated controllers, which implies --kraft"),
		}, o.setup.flags(&o.config)...),
		Parse: o.start,
		Run:   o.run,
	}
}

func (o *serveOptions) start(in app.Input) error {
	if o.config.Port+o.config.Brokers-1 > math.MaxUint16 {
		return app.Usagef("the brokers' ports must be from 0 to %d", math.MaxUint16)
	}
	if err := refuseCluster(in); err != nil {
		return err
	}
	if err := o.setup.complete(in, &o.config); err != nil {
		return err
	}
	o.config.KRaft = o.config.KRaft || o.config.Controllers > 0
	if !in.Given("scenario") && (len(o.config.Topics) > 0 || scenario.CheckConfig(o.config) != nil) {
		in.Scenario = "empty"
	}
	lab, server, err := in.ServeLab(o.config, o.httpPort)
	if err != nil {
		return err
	}
	o.bootstrap = strings.Join(lab.Addrs(), ",")
	o.controllers = strings.Join(lab.ControllerAddrs(), ",")
	o.url = server.URL()
	return nil
}

func (o *serveOptions) run(_ context.Context, s *app.Session) error {
	if err := o.announce(s); err != nil {
		return err
	}
	<-s.Interrupt.Done()
	return nil
}

func (o *serveOptions) announce(s *app.Session) error {
	if s.Format == render.JSON {
		// It is one line even on a terminal. No value needs escaping.
		line := fmt.Sprintf(`"bootstrap": %q, "http": %q`, o.bootstrap, o.url)
		if o.controllers != "" {
			line += fmt.Sprintf(`, "controllers": %q`, o.controllers)
		}
		_, err := fmt.Fprintf(s.Out, "{%s}\n", line)
		return err
	}
	chosen, err := scenario.Lookup(s.Scenario)
	if err != nil {
		return err
	}
	try := "kroute " + chosen.Try + " -b " + o.bootstrap
	if chosen.Try == "diagnose-latency" {
		try = "kroute diagnose-latency " + o.url
	}
	return s.Print(render.NewReport([]struct{}{}, func(p *render.Page) {
		p.Table("BOOTSTRAP", "PAGE")
		p.Row(render.Text(o.bootstrap), render.Text(o.url))
		if o.controllers != "" {
			p.Linef(render.Plain, "Controllers: %s", o.controllers)
		}
		if listen := o.config.Listen; listen.IsValid() && !listen.IsLoopback() {
			p.Linef(render.Plain, "The brokers listen on %s, so other machines may reach them.", listen)
		}
		if len(o.config.Topics) == 0 {
			p.Linef(render.Plain, "Scenario %s: %s.", chosen.Name, chosen.Summary)
		}
		p.Linef(render.Plain, "Try: %s", try)
		p.Linef(render.Faint, "Ctrl-C stops the lab and discards its data.")
	}), nil)
}

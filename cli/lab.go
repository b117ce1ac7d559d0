package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/scenario"
)

// The lab's default ports are not Kafka's, so that nothing meant for a local Kafka reaches it by accident.
const (
	labPort     = 19092
	labHTTPPort = 19080
)

func labCommands() []*command { return []*command{labCommand(), labFaultCommand(), labLoadCommand()} }

func labCommand() *command {
	var details strings.Builder
	details.WriteString("It listens on loopback only, keeps its data in memory, and runs until a signal. " +
		"Its HTTP port serves a live page, /metrics and the controls behind lab-fault.\n\nScenarios, here and with --lab:\n\n")
	for _, s := range scenario.All() {
		fmt.Fprintf(&details, "  %-18s  %s\n", s.Name, s.Summary)
	}
	return &command{
		name: "lab", category: categoryLab, offline: true,
		summary: "Run a cluster in this process, for any Kafka client",
		details: details.String(),
		examples: []string{
			"kroute lab",
			"kroute lab --scenario empty --brokers 5 --config num.io.threads=2 --port 0 --http-port 0 -o json",
		},
		flags: []cli.Flag{
			intFlag("brokers", 3, "the `NUMBER` of brokers"),
			intFlag("port", labPort, "the `PORT` of broker 1, which the others follow; 0 picks free ones"),
			intFlag("http-port", labHTTPPort, "the `PORT` of the page; 0 picks a free one"),
			listFlag("config", "a broker setting, as `KEY=VALUE`"),
			listFlag("rack", "a rack's `NAME`; brokers are dealt to the racks in turn"),
			boolFlag("kraft", "forward to the controller and advertise a random one, as KRaft does"),
		},
		run: runLab,
	}
}

func runLab(_ context.Context, s *session) error {
	cfg, err := s.labConfig()
	if err != nil {
		return err
	}
	lab, server, err := s.serveLab(cfg, int(s.flags.Int64("http-port")))
	if err != nil {
		return err
	}
	if err := s.announceLab(strings.Join(lab.Addrs(), ","), server.URL()); err != nil {
		return err
	}
	<-s.untimed.Done()
	return nil
}

func (s *session) labConfig() (brokerlab.Config, error) {
	const maxBrokers, lastPort = 100, 1<<16 - 1
	brokers, port, httpPort := s.flags.Int64("brokers"), s.flags.Int64("port"), s.flags.Int64("http-port")
	cfg := brokerlab.Config{
		Brokers: int(brokers), Port: int(port), KRaft: s.flags.Bool("kraft"),
		Racks: s.flags.StringSlice("rack"), Settings: map[string]string{},
	}
	switch {
	case brokers < 1 || brokers > maxBrokers:
		return cfg, usageErrorf("--brokers must be from 1 to %d", maxBrokers)
	case port < 0 || port > lastPort-brokers+1 || httpPort < 0 || httpPort > lastPort:
		return cfg, usageErrorf("ports must be from 0 to %d", lastPort)
	}
	for _, pair := range s.flags.StringSlice("config") {
		key, value, ok := strings.Cut(pair, "=")
		if !ok || key == "" {
			return cfg, usageErrorf("--config takes KEY=VALUE, such as num.io.threads=2")
		}
		cfg.Settings[key] = value
	}
	return cfg, s.refuseCluster()
}

// refuseCluster stops a lab command that was pointed at a cluster, which it would otherwise ignore.
func (s *session) refuseCluster() error {
	for _, name := range []string{"bootstrap-server", "command-config", "profile"} {
		if s.flags.IsSet(name) {
			return usageErrorf("%s works on the lab only, and takes no --%s", s.command.name, name)
		}
	}
	return nil
}

func (s *session) announceLab(bootstrap, url string) error {
	if s.format == formatJSON {
		s.printed = true
		// One line even on a terminal. Neither value needs escaping.
		_, err := fmt.Fprintf(s.Out, "{\"bootstrap\": %q, \"http\": %q}\n", bootstrap, url)
		return err
	}
	chosen, err := scenario.Lookup(s.flags.String("scenario"))
	if err != nil {
		return err
	}
	try := "kroute " + chosen.Try + " -b " + bootstrap
	if chosen.Try == "diagnose-latency" {
		try = "kroute diagnose-latency " + url
	}
	return s.print(newReport([]struct{}{}, func(p *page) {
		p.table("BOOTSTRAP", "PAGE")
		p.row(text(bootstrap), text(url))
		p.linef(tonePlain, "Scenario %s: %s.", chosen.Name, chosen.Summary)
		p.linef(tonePlain, "Try: %s", try)
		p.linef(toneFaint, "Ctrl-C stops the lab and discards its data.")
	}), nil)
}

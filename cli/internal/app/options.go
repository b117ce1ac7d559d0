package app

import (
	"time"

	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/cli/internal/render"
)

const allowEmptyFlag = "allow-empty-name"

// frameFlags are the flags that the frame gives to commands.
type frameFlags struct {
	Timeout  time.Duration
	DryRun   bool
	Lab      bool
	Scenario string

	bootstrap, commandConfig, profile string
	bootstrapController               string
	proxy                             string
	mapAddress                        []string
	explain, readOnly                 bool
	yes, allowInternal                bool
}

func defaultFrameFlags() *frameFlags { return &frameFlags{Timeout: 15 * time.Second, Scenario: "demo"} }

// GlobalFlags are the flags of every command.
func GlobalFlags() []cli.Flag { return defaultFrameFlags().flags() }

// flags binds the global flags to o. Those that are bound to nothing take effect
// while the arguments are sorted.
func (o *frameFlags) flags() []cli.Flag {
	return []cli.Flag{
		Alias("b", String(&o.bootstrap, "bootstrap-server", "the cluster, as `HOST:PORT[,…]`; also "+EnvBootstrap)),
		String(&o.bootstrapController, "bootstrap-controller", "the KRaft controllers, as `HOST:PORT[,…]`"),
		String(&o.commandConfig, "command-config", "Java client properties `FILE`"),
		String(&o.profile, "profile", "use kroute/`NAME`.properties in the user's config directory"),
		List(&o.mapAddress, "map-address", "dial another address than a broker advertises, as `ADVERTISED=REACHABLE`"),
		String(&o.proxy, "proxy", "connect through a SOCKS server, as `socks5://HOST:PORT`"),
		Bool(&o.Lab, "lab", "run against a throw-away embedded cluster"),
		String(&o.Scenario, "scenario", "the `NAME` of the lab's scenario"),
		Alias("o", String(new(string(render.Table)), "output", "the `FORMAT`: table, json or tsv")),
		Duration(&o.Timeout, "timeout", "one deadline, a `DURATION`, for the work or for each poll"),
		Bool(&o.explain, "explain", "show each look-up, route and retry on stderr"),
		Bool(&o.readOnly, "read-only", "refuse every write"),
		Bool(new(bool), allowEmptyFlag, "take an empty word as a name, such as that of the group \"\""),
		&cli.BoolFlag{Name: "help", Aliases: []string{"h"}, Usage: "show help"},
	}
}

package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"
)

// A command is one verb of the command line.
type command struct {
	name     string
	category category
	// operands is shown in help, and also sets how many are accepted and how
	// they are completed: "GROUP", "TOPIC…", "API [KEY…]".
	operands string
	summary  string   // one line, with no full stop
	details  string   // optional paragraphs for help and the reference
	examples []string // whole command lines, beginning with "kroute"
	flags    []cli.Flag
	effect   effect
	offline  bool // needs no cluster, so the session has no client
	hidden   bool
	// run does the work. Its context ends at --timeout or on Ctrl-C.
	run func(ctx context.Context, s *session) error
}

type category string

const (
	categoryRouting      category = "Routing"
	categoryGroups       category = "Groups"
	categoryTopics       category = "Topics"
	categoryConfigs      category = "Configs"
	categoryCluster      category = "Cluster"
	categoryBalance      category = "Balance"
	categoryTransactions category = "Transactions"
	categoryAccess       category = "Access"
	categoryLab          category = "Lab"
	categoryShell        category = "Shell"
)

func categories() []category {
	return []category{
		categoryRouting, categoryGroups, categoryTopics, categoryConfigs, categoryCluster,
		categoryBalance, categoryTransactions, categoryAccess, categoryLab, categoryShell,
	}
}

// An effect is the most that a command can do to a cluster.
type effect int

const (
	reads    effect = iota // its client is read-only
	writes                 // takes --dry-run, and is refused by --read-only
	destroys               // also asks first, unless given --yes
)

// ownFlags are the command's flags and those that its effect brings.
func (c *command) ownFlags() []cli.Flag {
	if c.effect == reads {
		return c.flags
	}
	yes := &cli.BoolFlag{Name: "yes", Aliases: []string{"y"}, Usage: "do not ask first", Hidden: c.effect != destroys}
	return slices.Concat(c.flags, []cli.Flag{boolFlag("dry-run", "print the plan and change nothing"), yes})
}

func (c *command) allFlags() []cli.Flag { return slices.Concat(c.ownFlags(), globalFlags()) }

func (c *command) usage() string { return strings.TrimSpace("kroute " + c.name + " " + c.operands) }

func (c *command) checkOperands(args []string) error {
	words := strings.Fields(c.operands)
	if len(args) < len(words) && !strings.HasPrefix(words[len(args)], "[") {
		return usageErrorf("missing %s; the usage is: %s", strings.TrimSuffix(words[len(args)], "…"), c.usage())
	}
	if len(args) > len(words) && !strings.Contains(c.operands, "…") {
		return usageErrorf("unexpected operand %q; the usage is: %s", args[len(words)], c.usage())
	}
	if c.effect != reads && slices.Contains(args, "") {
		return usageErrorf("an operand is empty; is a shell variable unset?")
	}
	return nil
}

func globalFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "bootstrap-server", Aliases: []string{"b"}, Usage: "the cluster, as `HOST:PORT[,…]`; also " + envBootstrap},
		stringFlag("command-config", "Java client properties `FILE`"),
		stringFlag("profile", "use kroute/`NAME`.properties in the user's config directory"),
		listFlag("map-address", "dial another address than a broker advertises, as `ADVERTISED=REACHABLE`"),
		boolFlag("lab", "run against a throw-away embedded cluster"),
		&cli.StringFlag{Name: "scenario", Value: "demo", Usage: "the `NAME` of the lab's scenario"},
		&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Value: string(formatTable), Usage: "the `FORMAT`: table, json or tsv"},
		durationFlag("timeout", 15*time.Second, "one deadline, a `DURATION`, for the work or for each poll"),
		boolFlag("explain", "show each look-up, route and retry on stderr"),
		boolFlag("read-only", "refuse every write"),
		&cli.BoolFlag{Name: "help", Aliases: []string{"h"}, Usage: "show help"},
	}
}

// In a flag's usage, the words in backquotes name its value. Help shows a
// default unless it is zero.

func boolFlag(name, usage string) cli.Flag { return &cli.BoolFlag{Name: name, Usage: usage} }

func stringFlag(name, usage string) cli.Flag { return &cli.StringFlag{Name: name, Usage: usage} }

// listFlag may be repeated. Its values are not split at commas.
func listFlag(name, usage string) cli.Flag {
	return &cli.StringSliceFlag{Name: name, Usage: usage, KeepSpace: true}
}

func intFlag(name string, value int64, usage string) cli.Flag {
	return &cli.Int64Flag{Name: name, Value: value, Usage: usage}
}

func durationFlag(name string, value time.Duration, usage string) cli.Flag {
	return &cli.DurationFlag{Name: name, Value: value, Usage: usage}
}

// waitTimeoutFlag belongs to every command that calls session.wait.
func waitTimeoutFlag() cli.Flag {
	return durationFlag("wait-timeout", 0, "give up waiting after this `DURATION`; by default never")
}

package app

import (
	"context"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// A Command is one verb of the command line.
type Command struct {
	Name     string
	Category Category
	// Operands is shown in help, and also sets how many are accepted and how
	// they are completed: "GROUP", "TOPIC…", "API [KEY…]". Topics and groups
	// can also be given with --topic and --group.
	Operands string
	Summary  string   // one line, with no full stop
	Details  string   // optional paragraphs for help and the reference
	Examples []string // whole command lines, beginning with "kroute"
	Flags    []cli.Flag

	Offline bool // it needs no cluster, so the session has no client
	Hidden  bool
	// Asks is set for a write that may ask first. Its help then shows --yes.
	Asks bool
	// Internal is set for a write that can harm Kafka's own topics. It brings --allow-internal.
	Internal bool

	// Parse, if set, runs first. Only it can read files and stdin.
	Parse func(in Input) error
	// Run is the work of a read, whose client refuses every write. Its context
	// ends at --timeout or on Ctrl-C.
	Run func(ctx context.Context, s *Session) error
	// Plan, in place of Run, works out a write. It returns nil and an error if
	// nothing may be written. Beside a write, the error lists what is left out of it.
	Plan func(ctx context.Context, s *Session) (*Write, error)
}

// A Category groups commands in help.
type Category string

// The categories.
const (
	OnCall       Category = "On call"
	Groups       Category = "Groups"
	Topics       Category = "Topics"
	Configs      Category = "Configs"
	Cluster      Category = "Cluster"
	Balance      Category = "Balance"
	Transactions Category = "Transactions"
	Access       Category = "Access"
	Changes      Category = "Changes"
	Routing      Category = "Routing"
	Lab          Category = "Lab"
	Shell        Category = "Shell"
)

// Categories lists the categories in the order of help.
func Categories() []Category {
	return []Category{
		OnCall, Groups, Topics, Configs, Cluster, Balance, Transactions, Access, Changes, Routing, Lab, Shell,
	}
}

// Writes reports whether the command can change a cluster.
func (c *Command) Writes() bool { return c.Plan != nil }

// OwnFlags are the command's flags and those that every write has.
func (c *Command) OwnFlags() []cli.Flag { return c.ownFlags(new(frameFlags)) }

// AllFlags adds the flags of every command to OwnFlags.
func (c *Command) AllFlags() []cli.Flag { return c.bindFlags(defaultFrameFlags()) }

func (c *Command) bindFlags(o *frameFlags) []cli.Flag { return slices.Concat(c.ownFlags(o), o.flags()) }

func (c *Command) ownFlags(o *frameFlags) []cli.Flag {
	flags := slices.Clone(c.Flags)
	if flag := c.operandFlag(); flag != nil {
		flags = append(flags, flag)
	}
	if c.Internal {
		flags = append(flags, Bool(&o.allowInternal, "allow-internal",
			"allow Kafka's own topics, which hold every group's offsets and every transaction's state"))
	}
	if c.Writes() {
		flags = append(flags, Bool(&o.DryRun, "dry-run", "print the plan and change nothing"), &cli.BoolFlag{
			Name: "yes", Aliases: []string{"y"}, Usage: "do not ask first", Hidden: !c.Asks, Destination: &o.yes,
		})
	}
	return flags
}

// Usage gives the command with its operands.
func (c *Command) Usage() string { return strings.TrimSpace("kroute " + c.Name + " " + c.Operands) }

func (c *Command) checkOperands(line commandLine) error {
	given, wanted := line.operands, strings.Fields(c.Operands)
	_, hasPattern := line.value("pattern")
	switch {
	case len(given) < len(wanted) && !strings.HasPrefix(wanted[len(given)], "["):
		return Usagef("missing %s; the usage is: %s", strings.TrimSuffix(wanted[len(given)], "…"), c.Usage())
	case len(given) > len(wanted) && !strings.Contains(c.Operands, "…"):
		return Usagef("unexpected operand %q; the usage is: %s", given[len(wanted)], c.Usage())
	case len(given) > 0 && hasPattern:
		return Usagef("give either names or --pattern, not both")
	case c.Writes() && slices.Contains(given, "") && !line.emptyNames:
		return Usagef("an operand is empty; is a shell variable unset? If the name is empty, add --%s", allowEmptyFlag)
	}
	return nil
}

package app

import (
	"bytes"
	"fmt"
	"io"
	"runtime/debug"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/cli/internal/render"
)

// version is set by the linker in release builds.
var version string

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); version == "" && ok {
		return info.Main.Version
	}
	return version
}

func (s *Session) printVersion() error {
	_, err := fmt.Fprintln(s.Out, "kroute", buildVersion())
	return err
}

func writeOverview(w io.Writer, all []*Command) error {
	var b bytes.Buffer
	b.WriteString("kroute administers Apache Kafka, and sends each request to the broker that can answer it.\n\n")
	b.WriteString("Usage: kroute COMMAND [OPERAND…] [FLAG…]\n")
	for _, category := range Categories() {
		fmt.Fprintf(&b, "\n%s\n", category)
		for _, c := range all {
			if c.Category == category && !c.Hidden {
				fmt.Fprintf(&b, "  %-26s %s\n", c.Name, c.Summary)
			}
		}
	}
	writeFlags(&b, "Flags on every command", append(GlobalFlags(), Bool(new(bool), "version", "show kroute's version")))
	b.WriteString("\nTry it with no cluster:  kroute describe-groups --lab\n")
	b.WriteString("More on one command:     kroute COMMAND --help\n")
	_, err := b.WriteTo(w)
	return err
}

func writeHelp(w io.Writer, c *Command) error {
	var b bytes.Buffer
	fmt.Fprintf(&b, "%s.\n\nUsage: %s [FLAG…]\n", c.Summary, c.Usage())
	if c.Details != "" {
		fmt.Fprintf(&b, "\n%s\n", render.Wrap(c.Details, 80))
	}
	fmt.Fprintf(&b, "\nExamples\n  %s\n", strings.Join(c.Examples, "\n  "))
	writeFlags(&b, "Flags", c.OwnFlags())
	writeFlags(&b, "Flags on every command", GlobalFlags())
	_, err := b.WriteTo(w)
	return err
}

func writeFlags(b *bytes.Buffer, title string, flags []cli.Flag) {
	if flags = VisibleFlags(flags); len(flags) == 0 {
		return
	}
	fmt.Fprintf(b, "\n%s\n", title)
	columns := tabwriter.NewWriter(b, 0, 0, 2, ' ', 0)
	for _, f := range flags {
		spelling, usage := DescribeFlag(f)
		fmt.Fprintf(columns, "  %s\t%s\n", spelling, usage)
	}
	_ = columns.Flush() // a buffer cannot fail
}

// VisibleFlags leaves out the flags that help does not show.
func VisibleFlags(flags []cli.Flag) []cli.Flag { return (&cli.Command{Flags: flags}).VisibleFlags() }

// placeholder returns the word that stands for a flag's value in help.
func placeholder(f cli.Flag) string {
	if parts := strings.Split(f.(cli.DocGenerationFlag).GetUsage(), "`"); len(parts) >= 3 {
		return parts[1]
	}
	return "VALUE"
}

// DescribeFlag returns how a flag is written and what it means.
func DescribeFlag(f cli.Flag) (spelling, usage string) {
	documented := f.(cli.DocGenerationFlag)
	spelling, usage = "--"+f.Names()[0], strings.ReplaceAll(documented.GetUsage(), "`", "")
	for _, alias := range f.Names()[1:] {
		if len(alias) == 1 {
			spelling = "-" + alias + ", " + spelling
		} else {
			spelling += ", --" + alias
		}
	}
	if !documented.TakesValue() {
		return spelling, usage
	}
	if value := documented.GetValue(); value != "" && value != "0" && value != "0s" && value != "-1" {
		usage += " (default " + value + ")"
	}
	if repeatable(f) {
		usage += " (repeatable)"
	}
	return spelling + " " + placeholder(f), usage
}

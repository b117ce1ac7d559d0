package cli

import (
	"bytes"
	"fmt"
	"io"
	"runtime/debug"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v2"
)

// version is set by the linker in release builds.
var version string

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); version == "" && ok {
		return info.Main.Version
	}
	return version
}

func (s *session) printVersion() error {
	_, err := fmt.Fprintln(s.Out, "kroute", buildVersion())
	return err
}

func writeOverview(w io.Writer, all []*command) error {
	var b bytes.Buffer
	b.WriteString("kroute administers Apache Kafka, and sends each request to the broker that can answer it.\n\n")
	b.WriteString("Usage: kroute COMMAND [OPERAND…] [FLAG…]\n")
	for _, category := range categories() {
		fmt.Fprintf(&b, "\n%s\n", category)
		for _, c := range all {
			if c.category == category && !c.hidden {
				fmt.Fprintf(&b, "  %-26s %s\n", c.name, c.summary)
			}
		}
	}
	writeFlags(&b, "Flags on every command", append(globalFlags(), boolFlag("version", "show kroute's version")))
	b.WriteString("\nTry it with no cluster:  kroute describe-groups --lab\nMore on one command:     kroute COMMAND --help\n")
	_, err := b.WriteTo(w)
	return err
}

func writeHelp(w io.Writer, c *command) error {
	var b bytes.Buffer
	fmt.Fprintf(&b, "%s.\n\nUsage: %s [FLAG…]\n", c.summary, c.usage())
	if c.details != "" {
		fmt.Fprintf(&b, "\n%s\n", wrap(c.details, 80))
	}
	fmt.Fprintf(&b, "\nExamples\n  %s\n", strings.Join(c.examples, "\n  "))
	writeFlags(&b, "Flags", c.ownFlags())
	writeFlags(&b, "Flags on every command", globalFlags())
	_, err := b.WriteTo(w)
	return err
}

func writeFlags(b *bytes.Buffer, title string, flags []cli.Flag) {
	if flags = visibleFlags(flags); len(flags) == 0 {
		return
	}
	fmt.Fprintf(b, "\n%s\n", title)
	columns := tabwriter.NewWriter(b, 0, 0, 2, ' ', 0)
	for _, f := range flags {
		spelling, usage := describeFlag(f)
		fmt.Fprintf(columns, "  %s\t%s\n", spelling, usage)
	}
	_ = columns.Flush() // a buffer cannot fail
}

func visibleFlags(flags []cli.Flag) []cli.Flag { return (&cli.Command{Flags: flags}).VisibleFlags() }

// placeholder returns the word that stands for a flag's value in help.
func placeholder(f cli.Flag) string {
	if parts := strings.Split(f.(cli.DocGenerationFlag).GetUsage(), "`"); len(parts) >= 3 {
		return parts[1]
	}
	return "VALUE"
}

// describeFlag returns how a flag is written and what it means.
func describeFlag(f cli.Flag) (spelling, usage string) {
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

// wrap fills each paragraph of s to width columns. Indented ones stay as they are.
func wrap(s string, width int) string {
	paragraphs := strings.Split(strings.Trim(s, "\n"), "\n\n")
	for i, paragraph := range paragraphs {
		if strings.HasPrefix(paragraph, " ") {
			continue
		}
		var lines []string
		for word := range strings.FieldsSeq(paragraph) {
			if last := len(lines) - 1; last >= 0 && len(lines[last])+1+len(word) <= width {
				lines[last] += " " + word
			} else {
				lines = append(lines, word)
			}
		}
		paragraphs[i] = strings.Join(lines, "\n")
	}
	return strings.Join(paragraphs, "\n\n")
}

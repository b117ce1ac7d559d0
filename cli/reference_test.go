package cli

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/render"
)

var updateReference = flag.Bool("update", false, "rewrite the generated part of docs/cli.md")

const (
	referencePage   = "../docs/cli.md"
	referenceMarker = "<!-- The rest is generated: go test ./cli -run TestReference -update -->\n"
)

func TestReference(t *testing.T) {
	page, err := os.ReadFile(referencePage)
	if err != nil {
		t.Fatal(err)
	}
	prose, generated, ok := strings.Cut(string(page), referenceMarker)
	switch {
	case !ok:
		t.Fatalf("%s lacks the line %s", referencePage, referenceMarker)
	case *updateReference:
		if err := os.WriteFile(referencePage, []byte(prose+referenceMarker+reference()), 0o644); err != nil {
			t.Fatal(err)
		}
	case generated != reference():
		t.Errorf("%s is stale; run: go test ./cli -run TestReference -update", referencePage)
	}
}

func reference() string {
	var index, body strings.Builder
	index.WriteString(habitTable())
	index.WriteString("\n## Flags on every command\n" + flagTable(app.GlobalFlags()))
	index.WriteString("\n## Commands\n\n| Category | Commands |\n|---|---|\n")
	for _, category := range app.Categories() {
		var links []string
		for _, c := range commands() {
			if c.Category != category || c.Hidden {
				continue
			}
			links = append(links, fmt.Sprintf("[`%[1]s`](#%[1]s)", c.Name))
			fmt.Fprintf(&body, "\n### %s\n\n`%s`\n\n%s.\n", c.Name, c.Usage(), markdownText(c.Summary))
			for paragraph := range strings.SplitSeq(render.Wrap(c.Details, 100), "\n\n") {
				if strings.HasPrefix(paragraph, " ") {
					fmt.Fprintf(&body, "\n```text\n%s\n```\n", paragraph)
				} else if paragraph != "" {
					fmt.Fprintf(&body, "\n%s\n", markdownText(paragraph))
				}
			}
			fmt.Fprintf(&body, "\n```sh\n%s\n```\n%s", strings.Join(c.Examples, "\n"), flagTable(c.OwnFlags()))
		}
		fmt.Fprintf(&index, "| %s | %s |\n", category, strings.Join(links, ", "))
	}
	return index.String() + body.String()
}

func flagTable(flags []cli.Flag) string {
	if len(flags) == 0 {
		return ""
	}
	table := "\n| Flag | Meaning |\n|---|---|\n"
	for _, f := range app.VisibleFlags(flags) {
		spelling, usage := app.DescribeFlag(f)
		table += fmt.Sprintf("| `%s` | %s |\n", strings.ReplaceAll(spelling, "|", `\|`), markdownText(usage))
	}
	return table
}

func markdownText(s string) string {
	return strings.NewReplacer("|", `\|`, "*", `\*`, "<", `\<`, "__", `\_\_`).Replace(s)
}

package routing_test

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/routing"
)

var update = flag.Bool("update", false, "rewrite the table in docs/routing.md")

func TestDocsHoldTheTable(t *testing.T) {
	const path, marker = "../docs/routing.md", "<!-- make docs writes the rest -->\n"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	prose, _, _ := strings.Cut(string(page), marker)

	var want strings.Builder
	want.WriteString(prose + marker + "\n")
	want.WriteString("| Key | API | Class | Spread | Mutates | Resend-safe | Internal | Listener |\n")
	want.WriteString("|---|---|---|---|---|---|---|---|\n")
	mark := map[bool]string{true: "yes"}
	for key := range kmsg.Key(kmsg.MaxKey + 1) {
		r := routing.Of(key)
		fmt.Fprintf(&want, "| %d | %s | %v | %v | %s | %s | %s | %v |\n",
			key, routing.Name(key), r, r.Spread, mark[r.Mutates], mark[r.ResendSafe], mark[r.Internal],
			routing.ListenersOf(key))
	}
	if *update {
		if err := os.WriteFile(path, []byte(want.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if string(page) != want.String() {
		t.Error("docs/routing.md is stale: run make docs")
	}
}

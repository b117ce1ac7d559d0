package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kroute/kroute/cli/internal/app"
)

func TestEveryCommandIsWellFormed(t *testing.T) {
	declared := map[string]bool{}
	for _, c := range commands() {
		names := []string{c.Name}
		for _, f := range c.AllFlags() {
			for _, name := range f.Names() {
				names = append(names, c.Name+" --"+name)
			}
		}
		for _, name := range names {
			if declared[name] {
				t.Errorf("%s is declared twice", name)
			}
			declared[name] = true
		}
		if !c.Hidden && (!slices.Contains(app.Categories(), c.Category) || c.Summary == "" || len(c.Examples) == 0) {
			t.Errorf("%s lacks a category, a summary or an example", c.Name)
		}
		for _, example := range c.Examples {
			// Only the first command of a pipeline or a redirection is checked.
			first := regexp.MustCompile(` +[|>#&].*`).ReplaceAllString(example, "")
			if err := (app.Program{Commands: commands}).Check(first); err != nil {
				t.Errorf("the example %q does not parse: %v", example, err)
			}
		}
	}
}

// TestEveryCommandHasAScript demands a guard for each write, and for each read
// the proof that it sends no write.
func TestEveryCommandHasAScript(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txtar")
	if err != nil {
		t.Fatal(err)
	}
	var scripts strings.Builder
	for _, file := range files {
		script, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		scripts.Write(script)
	}
	for _, c := range commands() {
		word := "guard( -no-question)? "
		switch {
		case c.Offline || c.Category == app.Lab || needsDynamicQuorum(c):
			word = "[^#\n]*"
		case !c.Writes():
			word = "harmless "
		}
		line := `(?m)^(\[\S+\] )*` + word + "kroute " + c.Name + `\s`
		if !regexp.MustCompile(line).MatchString(scripts.String()) {
			t.Errorf("no script has a line like %q", line)
		}
	}
}

package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestEveryCommandIsWellFormed(t *testing.T) {
	all := commands()
	for _, c := range all {
		if findCommand(all, c.name) != c {
			t.Errorf("%s is declared twice", c.name)
		}
		flags := c.allFlags()
		for _, f := range flags {
			for _, name := range f.Names() {
				if findFlag(flags, name) != f {
					t.Errorf("%s has two flags called %s", c.name, name)
				}
			}
		}
		if !c.hidden && (!slices.Contains(categories(), c.category) || c.summary == "" || len(c.examples) == 0) {
			t.Errorf("%s lacks a category, a summary or an example", c.name)
		}
		for _, example := range c.examples {
			// Only the first command of a pipeline or a redirection is checked.
			words := splitWords(regexp.MustCompile(` +[|>#&].*`).ReplaceAllString(example, ""))
			line, err := reorder(all, words[1:])
			if err == nil && line.command != nil {
				err = line.command.checkOperands(line.operands)
			}
			if err != nil || words[0] != "kroute" {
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
		case c.offline || c.category == categoryLab:
			word = "[^#\n]*"
		case c.effect == reads:
			word = "harmless "
		}
		if line := `(?m)^(\[\S+\] )*` + word + "kroute " + c.name + `\s`; !regexp.MustCompile(line).MatchString(scripts.String()) {
			t.Errorf("no script has a line like %q", line)
		}
	}
}

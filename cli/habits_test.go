package cli

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/cli/internal/app"
)

// habitTable is the part of the reference that lists the habits.
func habitTable() string {
	quoted := func(words []string) string { return "`" + strings.Join(words, "`, `") + "`" }
	table := "\n## Coming from Apache's scripts\n\n" +
		"Most flags are the same, and `--topic` and `--group` work wherever topics or groups are operands.\n" +
		"For the rest, the error gives this advice. A script is known with or without its `kafka-` and `.sh`.\n\n" +
		"| Apache's script or flag | With | In kroute |\n|---|---|---|\n"
	for _, h := range app.Habits() {
		with := "-"
		if len(h.Commands) > 0 {
			with = quoted(h.Commands)
		}
		table += "| " + quoted(h.Typed) + " | " + with + " | " + h.Advice + " |\n"
	}
	return table
}

func TestEachHabitGetsAdviceThatWorks(t *testing.T) {
	check := app.Program{Commands: commands}.Check
	for _, h := range app.Habits() {
		where := h.Commands
		if len(where) == 0 {
			where = []string{"remove-members"}
		}
		for _, command := range where {
			for _, typed := range h.Typed {
				line := "kroute " + command + " " + typed
				if !strings.HasPrefix(typed, "-") {
					line = "kroute kafka-" + typed + ".sh --list"
				}
				err := check(line)
				if err == nil || !strings.HasSuffix(err.Error(), strings.ReplaceAll(h.Advice, "`", "")) {
					t.Errorf("%s: %v", line, err)
				}
			}
			for _, quote := range regexp.MustCompile("`(.+?)`").FindAllStringSubmatch(h.Advice, -1) {
				if words := strings.Fields(quote[1]); !exists(command, words) {
					t.Errorf("the advice for %v names %q, which %s lacks", h.Typed, quote[1], command)
				}
			}
		}
	}
}

// TestAPatternNeverWidensACommand gives every command that takes several topics or groups a pattern that
// matches none. An empty selection often stands for everything.
func TestAPatternNeverWidensACommand(t *testing.T) {
	needs := map[string]string{
		"create-partitions": " --partitions 9", "delete-records": " --offset 1",
		"alter-log-dirs": " --broker 3 --dir /b",
	}
	onSampleCluster(t, brokerlab.Config{KRaft: true}, func(c *sampleCluster) {
		for _, command := range commands() {
			several := command.Operands == "[TOPIC…]" || command.Operands == "[GROUP…]"
			if !several || command.Name == "create-topics" {
				continue
			}
			line := command.Name + needs[command.Name] + " --pattern nothing -o json"
			code, stdout, stderr := c.run(strings.Fields(line)...)
			refused := code == 1 && strings.Contains(stderr, "match")
			if !strings.Contains(stdout, `"results":[]`) || !refused && (code != 0 || command.Writes()) {
				c.t.Errorf("%s: exit %d\n%s%s", line, code, stdout, stderr)
			}
			if code, _, _ := c.run(strings.Fields(line + " audit")...); code != 2 {
				c.t.Errorf("%s, with a name too: exit %d", line, code)
			}
		}
	})
}

// exists reports whether words begin with a flag of the command, or with another command and its flag.
func exists(command string, words []string) bool {
	if !strings.HasPrefix(words[0], "-") {
		command, words = words[0], words[1:]
	}
	return slices.ContainsFunc(commands(), func(c *app.Command) bool {
		found := len(words) == 0
		for _, f := range c.AllFlags() {
			found = found || slices.Contains(f.Names(), strings.TrimLeft(words[0], "-"))
		}
		return c.Name == command && found
	})
}

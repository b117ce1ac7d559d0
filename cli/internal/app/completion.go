package app

import (
	"bytes"
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver/clientconfig"
	"github.com/kroute/kroute/routing"
)

//go:embed completions
var completionScripts embed.FS

// ShellCommands returns the commands behind a shell's tab completion.
func ShellCommands() []*Command {
	return []*Command{{
		Name: "completion", Category: Shell, Operands: "SHELL", Offline: true,
		Summary: "Print the completion script for bash, zsh or fish",
		Details: `Group, topic and broker names come from the cluster named on the line being typed, or in the
			environment.`,
		Examples: []string{"kroute completion bash"},
		Run: func(_ context.Context, s *Session) error {
			script, err := completionScripts.ReadFile("completions/" + s.Operands[0])
			if err != nil {
				return Usagef("the shell is bash, zsh or fish, not %q", s.Operands[0])
			}
			_, err = s.Out.Write(script)
			return err
		},
	}, {
		// The scripts pass the line up to the cursor. bash and zsh also pass the
		// part that they will replace, which may begin after a "=" or ":".
		Name: "__complete", Operands: "LINE [WORD]", Offline: true, Hidden: true,
		Summary: "Print the candidates for the last word of a command line",
		Run:     runComplete,
	}}
}

// A candidate is a word that the shell may offer.
type candidate struct{ word, description string }

func runComplete(ctx context.Context, s *Session) error {
	words := splitWords(s.Operands[0])
	if len(words) < 2 {
		return nil
	}
	current, kept := words[len(words)-1], 0
	if len(s.Operands) > 1 {
		kept = max(0, len(current)-len(splitWords(s.Operands[1])[0]))
	}
	var out bytes.Buffer
	for _, c := range s.program.complete(ctx, words[1:len(words)-1], current) {
		if strings.HasPrefix(c.word, current) {
			fmt.Fprintln(&out, strings.TrimSuffix(render.Escape(c.word[kept:])+"\t"+c.description, "\t"))
		}
	}
	_, err := out.WriteTo(s.Out)
	return err
}

func (p Program) complete(ctx context.Context, before []string, current string) []candidate {
	all := p.Commands()
	line, _ := reorder(all, before) // an unfinished line has errors
	flags := GlobalFlags()
	if line.command != nil {
		flags = line.command.AllFlags()
	}
	if !slices.Contains(before, "--") {
		if len(before) > 0 && strings.HasPrefix(before[len(before)-1], "-") {
			if f := findFlag(flags, strings.TrimLeft(before[len(before)-1], "-")); f != nil && takesValue(f) {
				return p.valuesOf(ctx, line, kindOfFlag(f), "")
			}
		}
		if written, _, inline := strings.Cut(current, "="); inline && strings.HasPrefix(current, "-") {
			if f := findFlag(flags, strings.TrimLeft(written, "-")); f != nil {
				return p.valuesOf(ctx, line, kindOfFlag(f), written+"=")
			}
		}
		if strings.HasPrefix(current, "-") {
			return flagCandidates(flags)
		}
	}
	if line.command == nil {
		return commandCandidates(all)
	}
	operands := strings.Fields(line.command.Operands)
	repeats := strings.Contains(line.command.Operands, "…")
	if len(operands) == 0 || len(line.operands) >= len(operands) && !repeats {
		return nil
	}
	return p.valuesOf(ctx, line, strings.Trim(operands[min(len(line.operands), len(operands)-1)], "[]…"), "")
}

func commandCandidates(all []*Command) (candidates []candidate) {
	for _, c := range all {
		if !c.Hidden {
			candidates = append(candidates, candidate{c.Name, c.Summary})
		}
	}
	return candidates
}

func flagCandidates(flags []cli.Flag) (candidates []candidate) {
	for _, f := range VisibleFlags(flags) {
		_, usage := DescribeFlag(f)
		candidates = append(candidates, candidate{"--" + f.Names()[0], usage})
	}
	return candidates
}

// kindOfFlag says what a flag's value is, in the words that operands use.
func kindOfFlag(f cli.Flag) string {
	switch name := f.Names()[0]; name {
	case "group", "topic", "broker", "profile", "scenario", "output", "transactional-id":
		return strings.ToUpper(name)
	}
	return placeholder(f)
}

func (p Program) valuesOf(ctx context.Context, line commandLine, kind, prefix string) (candidates []candidate) {
	var values []string
	kind, _, _ = strings.Cut(strings.ReplaceAll(kind, "_", "-"), "[")
	switch kind {
	case "GROUP":
		values = p.liveNames(ctx, line, "list-groups", "group")
	case "TOPIC":
		values = p.liveNames(ctx, line, "list-topics", "topic")
	case "BROKER":
		values = p.liveNames(ctx, line, "describe-cluster", "broker")
	case "TRANSACTIONAL-ID":
		values = p.liveNames(ctx, line, "list-transactions", "transactional_id")
	case "USER":
		values = p.liveNames(ctx, line, "list-users", "user")
	case "API":
		values = APINames()
	case "PROFILE":
		values, _ = clientconfig.Profiles()
	case "SCENARIO":
		values = scenarioNames()
	case "OUTPUT":
		values = render.Formats()
	case "SHELL":
		values = []string{"bash", "fish", "zsh"}
	}
	for _, value := range values {
		candidates = append(candidates, candidate{word: prefix + value})
	}
	return candidates
}

// liveNames runs a listing on the line's cluster and returns one field of its
// results. If the cluster is slow or down, it returns what it got in two seconds.
func (p Program) liveNames(ctx context.Context, line commandLine, listing, field string) []string {
	args := []string{listing, "--output=json", "--timeout=2s"}
	for _, o := range line.options {
		if slices.Contains(clusterFlagNames(), o.name) {
			if path, ok := strings.CutPrefix(o.value, "~/"); ok { // the shell has not expanded it yet
				home, _ := os.UserHomeDir()
				o.value = home + "/" + path
			}
			args = append(args, "--"+o.name+"="+o.value)
		}
	}
	var out bytes.Buffer
	p.Run(ctx, args, Streams{In: strings.NewReader(""), Out: &out, Err: io.Discard})
	var listed struct{ Results []map[string]json.RawMessage }
	_ = json.Unmarshal(out.Bytes(), &listed) // no output means no names
	var names []string
	for _, result := range listed.Results {
		name := string(result[field])
		_ = json.Unmarshal(result[field], &name) // a number stays as it is
		if name != "" {
			names = append(names, name)
		}
	}
	return slices.Compact(names)
}

// splitWords splits an unfinished command line as a shell would, but expands
// nothing. The last word is the one at the cursor, and may be empty.
func splitWords(line string) []string {
	var (
		words            []string
		word             []byte
		quote            byte
		escaped, started bool
	)
	for _, c := range []byte(line) {
		switch {
		case escaped:
			word, escaped = append(word, c), false
		case c == '\\' && quote != '\'':
			escaped = true
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '\'' || c == '"'):
			quote = c
		case quote == 0 && (c == ' ' || c == '\t' || c == '\n'):
			if started {
				words = append(words, string(word))
			}
			word, started = nil, false
			continue
		default:
			word = append(word, c)
		}
		started = true
	}
	return append(words, string(word))
}

// APIKeys lists the keys in the routing table.
func APIKeys() (keys []kmsg.Key) {
	for key := range kmsg.Key(kmsg.MaxKey + 1) {
		if _, ok := routing.Lookup(key); ok {
			keys = append(keys, key)
		}
	}
	return keys
}

// APINames lists the names of [APIKeys].
func APINames() []string {
	return render.MapEach(APIKeys(), func(key *kmsg.Key) string { return routing.Name(*key) })
}

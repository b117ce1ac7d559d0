package app

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"
)

func sampleCommands() []*Command {
	return []*Command{
		{Name: "delete", Operands: "TOPIC…", Asks: true, Plan: planNothing, Flags: []cli.Flag{
			Int(new(int), "shift-by", -9, 99, ""), List(new([]string), "config", ""), String(new(string), "group", ""),
		}},
		{Name: "lag", Operands: "[GROUP…]"},
	}
}

func TestReorder(t *testing.T) {
	for line, want := range map[string]string{
		"delete t --dry-run":                        "delete --dry-run=true -- t",
		"-o json delete a -y b":                     "delete --output=json --yes=true -- a b",
		"--group lag delete t":                      "delete --group=lag -- t",
		"delete t --help":                           "delete --help=true -- t",
		"help delete":                               "delete --help=true --",
		"lag help h delete":                         "lag -- help h delete",
		"delete --shift-by -5 t":                    "delete --shift-by=-5 -- t",
		"delete --shift-by 010 t":                   "delete --shift-by=10 -- t",
		"delete --group=--yes - -- --dry-run":       "delete --group=--yes -- - --dry-run",
		"delete --config a=b,c --config d=e t":      "delete --config=a=b,c --config=d=e -- t",
		"-o tsv lag -o json":                        "lag --output=tsv --output=json --",
		"delete t --dryrun":                         "unknown flag --dryrun; did you mean --dry-run?",
		"--dryrun delete t":                         "unknown flag --dryrun; did you mean --dry-run?",
		"delete t -o --dry-run":                     "-o needs a value",
		"delete t --group":                          "--group needs a value",
		"delete t --group=":                         "--group has an empty value",
		"delete t —dry-run":                         "typographic dash",
		"delete t --group –dry-run":                 "--group needs a value",
		"delete t --dry-run --dry-run=false":        "given twice",
		"delete t --group a --group b":              "given twice",
		"delete t --dry-run=maybe":                  "takes no value",
		"delete t --shift-by 1e3":                   "needs a whole number",
		"lag --timeout 5":                           "needs a duration with a unit",
		"lag -o yaml":                               "table, json or tsv",
		"delete t --config= --allow-empty-name":     "delete --config= --allow-empty-name=true -- t",
		"delete t --group= --allow-empty-name":      "--group has an empty value",
		"lag --dry-run":                             "unknown flag --dry-run",
		"lga g":                                     `unknown command "lga"; did you mean lag?`,
		"remove delete t":                           `unknown command "remove"`,
		"lag --password=hunter2 --password hunter2": "unknown flag --password",
	} {
		parsed, err := reorder(sampleCommands(), strings.Fields(line))
		if err != nil &&
			(!strings.Contains(err.Error(), want) || !IsUsage(err) || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("%s: got the error %q, want %q", line, err, want)
		}
		if err == nil && strings.Join(parsed.args(), " ") != want {
			t.Errorf("%s: got %q, want %q", line, parsed.args(), want)
		}
	}
}

// FuzzReorder checks that no spelling loses a guard, and that the result is a fixed point.
func FuzzReorder(f *testing.F) {
	for _, seed := range []string{
		"delete t --dry-run", "--group --dry-run delete", "-o json delete -- --yes", "delete --shift-by -5 --read-only",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		args := strings.Split(text, " ")
		line, err := reorder(sampleCommands(), args)
		if err != nil || line.command == nil {
			return
		}
		flags := args
		if end := slices.Index(args, "--"); end >= 0 {
			flags = args[:end]
		}
		for _, guard := range []string{"dry-run", "read-only", "help"} {
			if slices.Contains(flags, "--"+guard) && !line.has(guard) {
				t.Errorf("%q lost --%s", args, guard)
			}
		}
		again, err := reorder(sampleCommands(), line.args())
		if err != nil || !slices.Equal(again.args(), line.args()) {
			t.Errorf("%q became %q, and then %v, %v", args, line.args(), again, err)
		}
	})
}

func TestOperands(t *testing.T) {
	for _, c := range []struct {
		operands string
		args     []string
		want     string
	}{
		{"", []string{"a"}, "unexpected operand"}, {"GROUP", nil, "missing GROUP"},
		{"GROUP", []string{"a", "b"}, `unexpected operand "b"`},
		{"TOPIC…", nil, "missing TOPIC"}, {"TOPIC…", []string{"a", ""}, "is empty"}, {"[GROUP…]", nil, ""},
		{"API [KEY…]", []string{"a", "b", "c"}, ""},
	} {
		err := (&Command{Operands: c.operands, Plan: planNothing}).checkOperands(commandLine{operands: c.args})
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q for %s: got %v, want %q", c.args, c.operands, err, c.want)
		}
	}
}

func planNothing(context.Context, *Session) (*Write, error) { return &Write{}, nil }

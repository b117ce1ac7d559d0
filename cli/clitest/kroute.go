package clitest

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

var writeVerb = regexp.MustCompile(`^(abort|alter|create|delete|elect|reassign|remove|reset|update)-`)

// run runs kroute and returns its exit code.
func run(ts *testscript.TestScript, args ...string) int {
	// The default deadline is too short for a busy test machine.
	if !slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--timeout") }) &&
		len(args) > 0 && args[0] != "help" {
		args = append([]string{"--timeout=" + patience.String()}, args...)
	}
	err := ts.Exec("kroute", args...)
	ts.Check(CheckSpelling(ts.ReadFile("stdout")))
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	ts.Check(err)
	return 0
}

func runAndSettle(ts *testscript.TestScript, args []string) int {
	code := run(ts, args...)
	if code != 2 && slices.ContainsFunc(args, writeVerb.MatchString) && !slices.Contains(args, "--dry-run") {
		settle(ts, false, nil)
	}
	return code
}

// krouteArgs returns what follows the word "kroute", which must be args[at].
func krouteArgs(ts *testscript.TestScript, args []string, at int) []string {
	if len(args) <= at || args[at] != "kroute" {
		ts.Fatalf("argument %d must be kroute", at+1)
	}
	return args[at+1:]
}

func runKroute(ts *testscript.TestScript, neg bool, args []string) {
	if code := runAndSettle(ts, args); (code != 0) != neg {
		ts.Fatalf("kroute exited with %d", code)
	}
}

func exits(ts *testscript.TestScript, neg bool, args []string) {
	if code := runAndSettle(ts, krouteArgs(ts, args, 1)); (strconv.Itoa(code) == args[0]) == neg {
		ts.Fatalf("kroute exited with %d", code)
	}
}

func until(ts *testscript.TestScript, neg bool, args []string) {
	line := krouteArgs(ts, args, 1)
	pattern, err := regexp.Compile("(?m)" + args[0])
	ts.Check(err)
	eventually(ts, func(context.Context) error {
		if code := run(ts, line...); code != 0 {
			return fmt.Errorf("kroute exits with %d", code)
		}
		if pattern.MatchString(ts.ReadFile("stdout")) == neg {
			return fmt.Errorf("whether stdout matches %q is %v", args[0], neg)
		}
		return nil
	})
}

func untilJSON(ts *testscript.TestScript, neg bool, args []string) {
	line := append([]string{"--output=json"}, krouteArgs(ts, args, 2)...)
	eventually(ts, func(context.Context) error {
		run(ts, line...)
		return compareJSON(ts.ReadFile("stdout"), args[0], args[1], !neg)
	})
}

func capture(ts *testscript.TestScript, _ bool, args []string) {
	if len(args) != 2 {
		ts.Fatalf("usage: capture NAME REGEXP")
	}
	pattern, err := regexp.Compile("(?m)" + args[1])
	ts.Check(err)
	match := pattern.FindStringSubmatch(ts.ReadFile("stdout"))
	if len(match) < 2 {
		ts.Fatalf("stdout has no match, with a group, for %q", args[1])
	}
	ts.Setenv(args[0], match[1])
}

func harmless(ts *testscript.TestScript, neg bool, args []string) {
	seen := runTapped(ts, 0, krouteArgs(ts, args, 0))
	if seen.requests == 0 {
		ts.Fatalf("kroute sent no request through the tap")
	}
	if (len(seen.writes) > 0) != neg {
		ts.Fatalf("the writes sent were %v", seen.writes)
	}
}

func guard(ts *testscript.TestScript, _ bool, args []string) {
	asks := len(args) == 0 || args[0] != "-no-question"
	if !asks {
		args = args[1:]
	}
	args = krouteArgs(ts, args, 0)
	if len(args) == 0 || slices.Contains(args, "--yes") || slices.Contains(args, "--dry-run") {
		ts.Fatalf("usage: guard [-no-question] kroute COMMAND ARGS…, without --yes or --dry-run")
	}
	check := func(code int, stderr string, args ...string) {
		seen := runTapped(ts, code, args)
		if len(seen.writes) > 0 {
			ts.Fatalf("%q sent %v", args, seen.writes)
		}
		if !strings.Contains(ts.ReadFile("stderr"), stderr) {
			ts.Fatalf("%q did not say %q", args, stderr)
		}
	}
	run(ts, "help", args[0])
	if asks && strings.Contains(ts.ReadFile("stdout"), "-y, --yes") {
		check(2, "add --yes", args...)
	}
	args = append(slices.Clone(args), "--yes")
	check(1, "read-only", append(slices.Clone(args), "--read-only")...)
	for _, at := range []int{0, 1, len(args)} {
		check(0, "nothing was changed", slices.Insert(slices.Clone(args), at, "--dry-run")...)
	}
}

// runTapped runs kroute with a tap before each broker.
func runTapped(ts *testscript.TestScript, want int, args []string) *traffic {
	seen := new(traffic)
	var flags, seeds []string
	for _, addr := range scriptOf(ts).Addrs() {
		tap, err := startTap(addr, seen)
		ts.Check(err)
		defer tap.close()
		seeds = append(seeds, tap.addr())
		flags = append(flags, "--map-address="+addr+"="+tap.addr())
	}
	flags = append(flags, "--bootstrap-server="+strings.Join(seeds, ","))
	if code := run(ts, append(flags, args...)...); code != want {
		ts.Fatalf("%q exited with %d, not %d", args, code, want)
	}
	return seen
}

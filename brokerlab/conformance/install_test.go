package conformance

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/scenario"
)

// readmeBlocks returns the README's code blocks in one language.
func readmeBlocks(t *testing.T, language string) (blocks []string) {
	t.Helper()
	readme, err := os.ReadFile("../../README.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllSubmatch(readme, -1) {
		blocks = append(blocks, string(match[1]))
	}
	if len(blocks) == 0 {
		t.Fatalf("the README has no %s block", language)
	}
	return blocks
}

func shellIn(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOWORK=off")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func TestReadmeCommands(t *testing.T) {
	for _, block := range readmeBlocks(t, "console") {
		command, want, _ := strings.Cut(block, "\n")
		// A scenario's producers go on writing, so a run that is slow to start sees a larger lag.
		eventually(t, command, func() error {
			if run := runKroute(t, strings.Fields(command)[2:]...); run.Stdout+run.Stderr != want {
				return fmt.Errorf("it printed\n%s%s", run.Stdout, run.Stderr)
			}
			return nil
		})
	}

	demo, err := scenario.Start(t.Context(), "demo", brokerlab.Config{})
	if err != nil {
		t.Fatal(err)
	}
	defer demo.Close()
	seed, properties := demo.Addrs()[0], filepath.Join(t.TempDir(), "client.properties")
	if err := os.WriteFile(properties, []byte("bootstrap.servers="+seed+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	ours := strings.NewReplacer("localhost:9092", seed, "client.properties", properties)
	for line := range strings.Lines(readmeBlocks(t, "sh")[1]) {
		if run := runKroute(t, strings.Fields(ours.Replace(line))[1:]...); run.Exit != 0 || run.Stdout == "" {
			t.Errorf("%s: %+v", line, run)
		}
	}
}

const readmeProgram = `package main

import (
	"context"
	"fmt"
	"log"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/scenario"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

func main() {
	ctx := context.Background()
	demo, err := scenario.Start(ctx, "demo", brokerlab.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer demo.Close()
	seeds := demo.Addrs()
%s}
`

// The clone holds what is committed, so that is what this test judges.
func TestInstalls(t *testing.T) {
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	outside := t.TempDir()
	clone := filepath.Join(outside, "clone")
	shellIn(t, outside, fmt.Sprintf("git clone -q 'file://%s' clone", root))
	wantGroups := func(how, out string) {
		if !regexp.MustCompile(`billing +classic +Stable`).MatchString(out) {
			t.Errorf("%s printed\n%s", how, out)
		}
	}

	first, _, _ := strings.Cut(readmeBlocks(t, "sh")[0], "\n")
	if out := shellIn(t, clone, first); !strings.Contains(out, "Checked:") {
		t.Errorf("%s printed\n%s", first, out)
	}
	shellIn(t, clone, `GOBIN="$PWD/../bin" go install ./cli/kroute`)
	wantGroups("the installed binary", shellIn(t, outside, "bin/kroute describe-groups --lab"))

	shellIn(t, clone, fmt.Sprintf("make dist VERSION=v0.0.0-test PLATFORMS=%s/%s && cd dist && shasum -c SHA256SUMS",
		runtime.GOOS, runtime.GOARCH))
	out := shellIn(t, outside,
		"tar -xzf clone/dist/*.tar.gz && kroute_*/kroute --version && kroute_*/kroute describe-groups --lab")
	if wantGroups("the archive's binary", out); !strings.Contains(out, "v0.0.0-test") {
		t.Errorf("the archive's binary has no version:\n%s", out)
	}

	user := t.TempDir()
	err = os.WriteFile(filepath.Join(user, "main.go"),
		fmt.Appendf(nil, readmeProgram, readmeBlocks(t, "go")[0]), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	out = shellIn(t, user, fmt.Sprintf("unset GOWORK; go mod init user; go work init . '%s'; go run .", clone))
	if !strings.Contains(out, "nightly-report 1850 true <nil>") {
		t.Errorf("the README's example printed\n%s", out)
	}
}

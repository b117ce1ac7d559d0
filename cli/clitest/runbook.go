package clitest

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// Runbooks runs the shell blocks of docs/runbooks.md as they stand.
type Runbooks struct {
	// Page is the path of docs/runbooks.md, and Binary that of kroute.
	Page, Binary string
	Bootstrap    string
	// Home holds the files that the blocks write, and the undo files.
	Home string
}

// Steps does the work of the commands that the page leaves to its reader, such as restart-node.
type Steps map[string]func(argument string) error

// stepScript hands its name and argument to the test through one pipe, and waits for the answer on another.
const stepScript = `#!/bin/sh
echo "${0##*/} $1" >&3
read -r answer <&4
test "$answer" = done
`

// krouteScript stands in for the person who answers a write's question.
const krouteScript = `#!/bin/sh
case $("$BINARY" help "$1") in *"-y, --yes"*) set -- "$@" --yes ;; esac
exec "$BINARY" "$@"
`

// Blocks returns the shell blocks under each heading.
func (r Runbooks) Blocks(t *testing.T) map[string][]string {
	t.Helper()
	page, err := os.ReadFile(r.Page)
	if err != nil {
		t.Fatal(err)
	}
	blocks := map[string][]string{}
	for section := range strings.SplitSeq(string(page), "\n## ") {
		heading, _, _ := strings.Cut(section, "\n")
		for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(section, -1) {
			blocks[heading] = append(blocks[heading], block[1])
		}
	}
	return blocks
}

// Run runs a block up to the first command that fails, and returns its output.
func (r Runbooks) Run(t *testing.T, block string, steps Steps, args ...string) (string, error) {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	path := t.TempDir()
	must(os.WriteFile(filepath.Join(path, "kroute"), []byte(krouteScript), 0o700))
	for name := range steps {
		must(os.WriteFile(filepath.Join(path, name), []byte(stepScript), 0o700))
	}
	requests, requestsEnd, err := os.Pipe()
	must(err)
	defer requests.Close()
	answersEnd, answers, err := os.Pipe()
	must(err)
	defer answers.Close()

	var output bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "sh", append([]string{"-exc", block, "runbook"}, args...)...)
	cmd.Dir = r.Home
	cmd.Env = []string{
		"PATH=" + path, "HOME=" + r.Home, "BINARY=" + r.Binary, "KROUTE_BOOTSTRAP_SERVER=" + r.Bootstrap,
		"GORACE=atexit_sleep_ms=0",
	}
	cmd.Stdout, cmd.Stderr = &output, &output
	cmd.ExtraFiles = []*os.File{requestsEnd, answersEnd}
	must(cmd.Start())
	must(requestsEnd.Close())
	must(answersEnd.Close())
	for lines := bufio.NewScanner(requests); lines.Scan(); {
		name, argument, _ := strings.Cut(lines.Text(), " ")
		answer := "done"
		if err := steps[name](argument); err != nil {
			t.Logf("%s: %v", lines.Text(), err)
			answer = "failed"
		}
		_, err = fmt.Fprintln(answers, answer)
		must(err)
	}
	err = cmd.Wait()
	return output.String(), err
}

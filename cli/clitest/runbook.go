package clitest

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// A RollingRestart runs the script of that name as it stands in the docs.
type RollingRestart struct {
	// Page is the path of docs/runbooks.md, and Binary that of kroute.
	Page, Binary string
	Bootstrap    string
	// Restart does the work of the script's restart-node.
	Restart func(node int32) error
}

// restartNode hands its node to the test through one pipe, and waits for the answer on another.
const restartNode = "#!/bin/sh\necho \"$1\" >&3\nread -r answer <&4\ntest \"$answer\" = restarted\n"

// Run returns the script's output, and an error unless it exits with 0.
func (r RollingRestart) Run(t *testing.T, nodes ...string) (string, error) {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	page, err := os.ReadFile(r.Page)
	must(err)
	_, section, _ := strings.Cut(string(page), "\n## A rolling restart\n")
	_, block, _ := strings.Cut(section, "```sh\n")
	script, _, found := strings.Cut(block, "```")
	if !found {
		t.Fatalf("%s has no script for a rolling restart", r.Page)
	}
	dir := t.TempDir()
	must(os.WriteFile(filepath.Join(dir, "restart-node"), []byte(restartNode), 0o700))
	must(os.Symlink(r.Binary, filepath.Join(dir, "kroute")))
	requests, requestsEnd, err := os.Pipe()
	must(err)
	defer requests.Close()
	answersEnd, answers, err := os.Pipe()
	must(err)
	defer answers.Close()

	var output bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "sh", append([]string{"-c", script, "rolling-restart"}, nodes...)...)
	cmd.Env = []string{"PATH=" + dir, "HOME=" + dir, "KROUTE_BOOTSTRAP_SERVER=" + r.Bootstrap}
	cmd.Stdout, cmd.Stderr = &output, &output
	cmd.ExtraFiles = []*os.File{requestsEnd, answersEnd}
	must(cmd.Start())
	must(requestsEnd.Close())
	must(answersEnd.Close())
	for lines := bufio.NewScanner(requests); lines.Scan(); {
		node, err := strconv.ParseInt(lines.Text(), 10, 32)
		must(err)
		answer := "restarted"
		if err := r.Restart(int32(node)); err != nil {
			t.Logf("restarting node %d: %v", node, err)
			answer = "failed"
		}
		_, err = fmt.Fprintln(answers, answer)
		must(err)
	}
	err = cmd.Wait()
	return output.String(), err
}

package diagnose

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode"
)

func TestCommand(t *testing.T) {
	for _, c := range []struct {
		got  Step
		want string
	}{
		{Command("lag", nil, "billing"), "kroute lag billing"},
		{Command("lag", []string{"--topic", "a.b_c-1"}, "two words"), "kroute lag --topic a.b_c-1 'two words'"},
		{Command("delete-groups", nil, "a", "--yes"), "kroute delete-groups -- a --yes"},
		{Command("lag", nil, ""), "kroute lag ''"},
		{Command("lag", nil, "a\x00b"), "# no shell can pass a name that holds a NUL byte"},
	} {
		if c.got.String() != c.want {
			t.Errorf("got %s, want %s", c.got, c.want)
		}
	}
}

func TestCommandIsRightInEveryShell(t *testing.T) {
	names := []string{
		`x\';touch ran;#`, `ends\`, `\\`, "it's", `"`, "$(touch ran)", "(touch ran)", "`touch ran`", "a;b|c&d", "*",
		"~", "=ls", "%self", "!!", "#x", "{a,b}", "", " ", "grp-😀", "é\u202e", "no\u00a0break", "\uf600", "\xff",
		"\x1b[31m1\n'\\!%s", "-\t1", "\r", "\nfirst",
	}
	dir := t.TempDir()
	fake := "#!/bin/sh\nprintf '%s\\0' \"$@\"\n"
	if err := os.WriteFile(filepath.Join(dir, "kroute"), []byte(fake), 0o700); err != nil {
		t.Fatal(err)
	}
	for _, shell := range []string{"sh", "dash", "bash", "zsh", "fish"} {
		t.Run(shell, func(t *testing.T) {
			if _, err := exec.LookPath(shell); err != nil {
				t.Skip("it is not installed")
			}
			for _, operands := range [][]string{names, append(slices.Clone(names), "last\n\n")} {
				line := Command("lag", nil, operands...).String()
				if strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsPrint(r) }) {
					t.Errorf("unprintable text in %q", line)
				}
				run := exec.Command(shell, "-c", line)
				run.Dir = dir
				run.Env = []string{"PATH=" + dir + ":" + os.Getenv("PATH"), "HOME=" + dir, "LANG=C.UTF-8"}
				out, err := run.Output()
				if err != nil {
					t.Fatalf("%s: %v", line, err)
				}
				got := strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00")
				if want := append([]string{"lag", "--"}, operands...); !slices.Equal(got, want) {
					t.Errorf("the shell read\n%q, want\n%q", got, want)
				}
			}
		})
	}
}

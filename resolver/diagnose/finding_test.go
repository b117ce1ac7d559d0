package diagnose

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
	"unicode"
)

func TestCommand(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{Command("lag", nil, "billing"), "kroute lag billing"},
		{Command("lag", []string{"--topic", "a.b_c-1"}, "two words"), "kroute lag --topic a.b_c-1 'two words'"},
		{Command("delete-groups", nil, "a", "--yes"), "kroute delete-groups -- a --yes"},
		{Command("lag", nil, ""), "kroute lag ''"},
	} {
		if c.got != c.want {
			t.Errorf("got %s, want %s", c.got, c.want)
		}
	}
}

func TestCommandSurvivesAShell(t *testing.T) {
	bash, err := exec.LookPath("bash")
	if err != nil {
		t.Skip("needs bash")
	}
	names := []string{"it's", "$(echo x)", "`echo x`", "a;b|c&d", "*", "~", "é\u202e", "\x1b[31m1\n'\\!", "\xff", "grp-😀", "#x", "{a,b}"}
	line := Command("lag", nil, names...)
	if strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsPrint(r) }) {
		t.Errorf("unprintable text in %q", line)
	}
	out, err := exec.Command(bash, "-c", `kroute() { shift; printf '%s\0' "$@"; }; `+line).Output()
	if err != nil {
		t.Fatal(err)
	}
	if got := strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00"); !slices.Equal(got, names) {
		t.Errorf("the shell read %q, want %q", got, names)
	}
}

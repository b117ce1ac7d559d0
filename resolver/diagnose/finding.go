package diagnose

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Cause names the kind of a finding. Its values are stable, lower-case and hyphenated, so that scripts
// can match on them.
type Cause string

// Finding is one conclusion and the facts that led to it. Its text holds names as the cluster gave
// them, so escape control characters before writing it to a terminal.
type Finding struct {
	Cause Cause `json:"cause"`
	// Subject is what the finding is about: a group's id, "broker 2", "orders/3".
	Subject string `json:"subject"`
	// Summary is the conclusion, in one sentence.
	Summary string `json:"summary"`
	// Evidence lists the observations behind the conclusion.
	Evidence []string `json:"evidence"`
	// Next is a shell command that looks closer or repairs, built by [Command]. It leaves out the flags
	// that name the cluster, and is empty where no command helps.
	Next string `json:"next,omitempty"`
}

// Command returns a kroute command line that is safe to paste into a shell, whatever the names in it
// hold. flags are flags and their values, in order. Operands follow, after "--" if one of them could
// be read as a flag.
func Command(name string, flags []string, operands ...string) string {
	words := []string{"kroute", name}
	for _, f := range flags {
		words = append(words, shellWord(f))
	}
	for _, o := range operands {
		if strings.HasPrefix(o, "-") {
			words = append(words, "--")
			break
		}
	}
	for _, o := range operands {
		words = append(words, shellWord(o))
	}
	return strings.Join(words, " ")
}

// shellWord quotes s as one word. Text that cannot be printed is spelled out with $'…' escapes, so
// that the command stays on one line and cannot drive the terminal.
func shellWord(s string) string {
	special := func(r rune) bool {
		return r >= utf8.RuneSelf || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_./:,=@+", r)
	}
	unprintable := func(r rune) bool { return r == utf8.RuneError || !unicode.IsPrint(r) }
	switch {
	case s != "" && s[0] != '=' && !strings.ContainsFunc(s, special): // zsh expands a leading "="
		return s
	case !strings.ContainsFunc(s, unprintable):
		return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
	}
	var b strings.Builder
	b.WriteString("$'")
	for _, c := range []byte(s) {
		if c < ' ' || c > '~' || c == '\'' || c == '\\' || c == '!' {
			fmt.Fprintf(&b, `\%03o`, c)
		} else {
			b.WriteByte(c)
		}
	}
	return b.String() + "'"
}

package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Step is a kroute command to run next. In JSON it is the text that [Step.String] gives.
type Step struct {
	// Command is the command's name, or "" if there is no step.
	Command string
	// Flags are flags and their values, in order.
	Flags    []string
	Operands []string
}

// Command returns the step that runs the named command.
func Command(name string, flags []string, operands ...string) Step {
	return Step{Command: name, Flags: flags, Operands: operands}
}

// IsZero says that there is no step.
func (s Step) IsZero() bool { return s.Command == "" }

// With returns the step with more flags, such as those that name the cluster.
func (s Step) With(flags ...string) Step {
	s.Flags = slices.Concat(s.Flags, flags)
	return s
}

// String gives a command line that is safe to paste into a shell, whatever the names in it hold, or ""
// if there is no step. The operands follow "--" if one of them could be read as a flag.
func (s Step) String() string {
	if s.IsZero() {
		return ""
	}
	words := append([]string{"kroute", s.Command}, s.Flags...)
	if slices.ContainsFunc(s.Operands, func(operand string) bool { return strings.HasPrefix(operand, "-") }) {
		words = append(words, "--")
	}
	return shellLine(append(words, s.Operands...))
}

// MarshalText gives [Step.String].
func (s Step) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// shellLine spells words as one line of printable text, which sh, bash, zsh and fish 3.4 all read as
// those words. A line that is printable cannot drive a terminal, and no later escaping changes it.
func shellLine(words []string) string {
	if slices.ContainsFunc(words, func(word string) bool { return strings.Contains(word, "\x00") }) {
		// A shell would drop the byte, and the command would then act on another name.
		return "# no shell can pass a name that holds a NUL byte"
	}
	if slices.ContainsFunc(words, func(word string) bool { return strings.HasSuffix(word, "\n") }) {
		// A substitution loses the newlines at its end. In a script for sh, a quote comes after them.
		return "sh -c " + substitution(joinWords(words, quote))
	}
	return joinWords(words, func(word string) string {
		if strings.ContainsFunc(word, unprintable) {
			return substitution(word)
		}
		return quote(word)
	})
}

func joinWords(words []string, spell func(string) string) string {
	spelled := make([]string, len(words))
	for i, word := range words {
		spelled[i] = spell(word)
	}
	return strings.Join(spelled, " ")
}

// quote puts word in single quotes, if it needs them. Backslashes stand outside the quotes, because
// fish takes them for escapes inside and the other shells do not.
func quote(word string) string {
	// zsh expands a word that begins with "=".
	if word != "" && word[0] != '=' && !strings.ContainsFunc(word, special) {
		return word
	}
	return "'" + strings.NewReplacer(`'`, `'\''`, `\`, `'\\'`).Replace(word) + "'"
}

// substitution has printf make text from octal escapes. The shorter $'…' is unknown to dash and fish.
func substitution(text string) string {
	var format strings.Builder
	for i, c := range []byte(text) {
		looksLikeOption := i == 0 && c == '-'
		if looksLikeOption || c != ' ' && special(rune(c)) {
			fmt.Fprintf(&format, `\%03o`, c)
		} else {
			format.WriteByte(c)
		}
	}
	return `"$(printf '` + format.String() + `')"`
}

// special says whether some shell may give r a meaning.
func special(r rune) bool {
	if r >= utf8.RuneSelf {
		return true
	}
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_./:,=@+", r)
}

func unprintable(r rune) bool { return r == utf8.RuneError || !unicode.IsPrint(r) }

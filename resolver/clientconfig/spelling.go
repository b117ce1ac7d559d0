package clientconfig

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/kroute/kroute/resolver/human"
)

// Keys that nobody reads are skipped, because one file serves many programs. A key that only looks like
// security.protocol would thus turn security off without a word. The checks in this file refuse such keys.

// protectiveKeys are the keys whose absence is no error, and leaves the user with less protection.
func protectiveKeys() []string {
	return []string{"security.protocol", "kroute.read.only", "kroute.cluster.id"}
}

// guardedPrefixes begin the keys that must be understood, never skipped.
func guardedPrefixes() []string {
	return []string{
		"security.", "ssl.", "sasl.", "enable.ssl.", "enable.sasl.", "https.ca.",
		"config.providers", "kroute.", "bootstrap.",
	}
}

// swallowedKey finds a protective key inside the value of another.
var swallowedKey = regexp.MustCompile(`(?i)(security\.protocol|kroute\.read\.only|kroute\.cluster\.id)\s*[=:]`)

// isBlank reports whether r leaves no mark on a screen.
func isBlank(r rune) bool {
	return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r)
}

// refuseHiddenKeys fails on an entry that a reader of the file would take for another one.
func (p *settings) refuseHiddenKeys() {
	for _, e := range p.entries {
		for i, r := range e.key {
			if r < ' ' || r > '~' {
				// What follows the character may be the value, which may be secret.
				start := setting{key: e.key[:i] + "…", line: e.line}
				p.failf(start, "the key holds %U, which is invisible or is not ASCII; type the key again", r)
				return
			}
		}
		if match := swallowedKey.FindStringSubmatch(e.value); match != nil {
			p.failf(*e, `has %s in its value; begin a line with that key, and end the line before with no \`, match[1])
		}
	}
}

// refuseNearMisses fails on an unread key that resembles a protective key which the file lacks.
func (p *settings) refuseNearMisses() {
	for _, meant := range protectiveKeys() {
		if slices.ContainsFunc(p.entries, func(e *setting) bool { return e.key == meant }) {
			continue
		}
		for _, e := range p.entries {
			if !e.read && resembles(e.key, meant) {
				p.failf(*e, "has no effect; did you mean %s?", meant)
			}
		}
	}
}

// resembles reports whether key is meant with more around it, with other punctuation, or with a typing slip.
func resembles(key, meant string) bool {
	// The first word alone is what remains of a key that was typed with spaces for dots.
	if firstWord, _, _ := strings.Cut(meant, "."); strings.EqualFold(key, firstWord) {
		return true
	}
	key, meant = lettersAndDigits(key), lettersAndDigits(meant)
	if strings.HasPrefix(key, meant) || strings.HasSuffix(key, meant) {
		return true
	}
	const mostSlips = 2
	return max(len(key)-len(meant), len(meant)-len(key)) <= mostSlips && human.DidYouMean(key, []string{meant}) != ""
}

func lettersAndDigits(key string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, key)
}

// refuseUnread fails on a key with one of these prefixes that nothing has read. It also catches other
// spellings, such as SSL_CA_LOCATION.
func (p *settings) refuseUnread(why string, prefixes ...string) {
	respell := strings.NewReplacer("_", ".", "-", ".", `"`, "", "'", "")
	for _, e := range p.entries {
		plain := respell.Replace(strings.ToLower(e.key))
		if e.read || !hasAnyPrefix(plain, prefixes) {
			continue
		}
		separator := strings.IndexAny(e.key, ",;|")
		switch {
		case separator >= 0:
			// The "key" holds the value too, or the start of it.
			p.failf(setting{key: e.key[:separator], line: e.line}, "must be followed by =")
		case !e.isSet() && !strings.HasPrefix(plain, "kroute."):
			// In Kafka's files an empty value means none.
		case !hasAnyPrefix(e.key, prefixes):
			p.failf(*e, "is misspelt: keys are in lower case, with dots and no quotes")
		default:
			p.failf(*e, "%s", why)
		}
	}
}

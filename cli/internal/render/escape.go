package render

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Escape spells out whatever in s a terminal would act on or hide: control and
// formatting characters, and bytes that are not UTF-8.
func Escape(s string) string {
	if printableASCII(s) {
		return s
	}
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if unicode.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			b.WriteString(s[:size])
		} else {
			quoted := strconv.Quote(s[:size])
			b.WriteString(quoted[1 : len(quoted)-1])
		}
		s = s[size:]
	}
	return b.String()
}

func printableASCII(s string) bool {
	for i := range len(s) {
		if s[i] < ' ' || s[i] > '~' {
			return false
		}
	}
	return true
}

// escapeField is escape for TSV. It doubles backslashes, so that printf %b
// restores the text, and spells out a first character that would make a
// spreadsheet run the field as a formula.
func escapeField(s string) string {
	s = Escape(strings.ReplaceAll(s, `\`, `\\`))
	if len(s) > 1 && strings.IndexByte(`=+-@"`, s[0]) >= 0 {
		if _, err := strconv.ParseFloat(s, 64); err != nil {
			return fmt.Sprintf(`\x%02x%s`, s[0], s[1:])
		}
	}
	return s
}

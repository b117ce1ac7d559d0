package formats

import (
	"errors"
	"slices"
	"strings"
	"unicode/utf8"
)

// ParsePassword returns the one line of a password file. Its errors show none of the text.
func ParsePassword(data []byte) (string, error) {
	lines := strings.FieldsFunc(string(data), func(r rune) bool { return r == '\r' || r == '\n' || r == 0 })
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.TrimSpace(line) == "" })
	if len(lines) != 1 || !utf8.Valid(data) {
		return "", errors.New("it must hold the password on one line of UTF-8, and nothing else")
	}
	return lines[0], nil
}

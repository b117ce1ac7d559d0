package clientconfig

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// A jaasEntry is the value of sasl.jaas.config:
//
//	some.LoginModule required name="value" …;
type jaasEntry struct {
	module  string
	options map[string]string
}

// A jaasToken is a word, a quoted string, "=" or ";".
type jaasToken struct {
	text   string
	symbol bool
}

// parseJAAS never quotes its input in an error: any token may be a password.
func parseJAAS(text string) (jaasEntry, error) {
	tokens, err := scanJAAS(text)
	if err != nil {
		return jaasEntry{}, err
	}
	end := slices.Index(tokens, jaasToken{";", true})
	switch {
	case end < 0:
		return jaasEntry{}, errors.New(`does not end with ";" (a line that goes on must end with \)`)
	case end < len(tokens)-1:
		return jaasEntry{}, errors.New(`has text after the ";"; it takes one login module, and no comment`)
	case end < 2 || tokens[0].symbol || !slices.Contains([]string{"required", "requisite", "sufficient", "optional"}, strings.ToLower(tokens[1].text)):
		return jaasEntry{}, errors.New(`must begin with a login module and "required"`)
	}
	entry := jaasEntry{module: tokens[0].text, options: map[string]string{}}
	for option := range slices.Chunk(tokens[2:end], 3) {
		position := len(entry.options) + 1
		if len(option) < 3 || option[0].symbol || option[1] != (jaasToken{"=", true}) || option[2].symbol {
			return jaasEntry{}, fmt.Errorf(`option %d is not NAME="VALUE"`, position)
		}
		if _, repeated := entry.options[option[0].text]; repeated {
			return jaasEntry{}, fmt.Errorf("option %d repeats an earlier one", position)
		}
		entry.options[option[0].text] = option[2].text
	}
	return entry, nil
}

func scanJAAS(text string) ([]jaasToken, error) {
	var tokens []jaasToken
	for {
		switch text = strings.TrimLeftFunc(text, unicode.IsSpace); {
		case text == "":
			return tokens, nil
		case strings.HasPrefix(text, "//"):
			_, text, _ = strings.Cut(text, "\n")
		case strings.HasPrefix(text, "/*"):
			_, text, _ = strings.Cut(text[2:], "*/")
		case text[0] == '=' || text[0] == ';':
			tokens, text = append(tokens, jaasToken{text[:1], true}), text[1:]
		case text[0] == '"' || text[0] == '\'':
			value, rest, ok := scanQuoted(text)
			if !ok {
				return nil, errors.New("has a quote that is not closed")
			}
			tokens, text = append(tokens, jaasToken{text: value}), rest
		default:
			end := strings.IndexFunc(text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`=;"'`, r) })
			if end < 0 {
				end = len(text)
			}
			if strings.ContainsAny(text[:end], "“”‘’") {
				return nil, errors.New(`has a typographic quote; type " in its place`)
			}
			tokens, text = append(tokens, jaasToken{text: text[:end]}), text[end:]
		}
	}
}

// scanQuoted reads a string with the escapes of Java's StreamTokenizer.
func scanQuoted(text string) (value, rest string, ok bool) {
	var b strings.Builder
	for i := 1; i < len(text); i++ {
		switch c := text[i]; {
		case c == text[0]:
			return b.String(), text[i+1:], true
		case c != '\\' || i+1 == len(text):
			b.WriteByte(c)
		default:
			i++
			if code, digits := scanOctal(text[i:]); digits > 0 {
				b.WriteRune(code)
				i += digits - 1
			} else if control := strings.IndexByte("abfnrtv", text[i]); control >= 0 {
				b.WriteByte("\a\b\f\n\r\t\v"[control])
			} else {
				b.WriteByte(text[i])
			}
		}
	}
	return "", "", false
}

// scanOctal reads the longest octal number, up to 0377, at the start of text.
func scanOctal(text string) (code rune, digits int) {
	for digits = min(3, len(text)); digits > 0; digits-- {
		if n, err := strconv.ParseUint(text[:digits], 8, 8); err == nil {
			return rune(n), digits
		}
	}
	return 0, 0
}

package clientconfig

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// No error in this file quotes its input, because any token may be a password.

// jaasClientSection is the section of a JAAS file that Kafka's clients read.
const jaasClientSection = "KafkaClient"

// A jaasEntry is one login module with its options:
//
//	some.LoginModule required name="value" …;
type jaasEntry struct {
	module  string
	options map[string]string
}

// A jaasToken is a word, a quoted string or a symbol.
type jaasToken struct {
	text   string
	symbol bool
}

func jaasSymbol(text string) jaasToken { return jaasToken{text: text, symbol: true} }

// parseJAAS reads the value of sasl.jaas.config, which is one entry.
func parseJAAS(text string) (jaasEntry, error) {
	tokens, err := scanJAAS(text, "=;")
	if err != nil {
		return jaasEntry{}, err
	}
	entry, rest, err := cutJAASEntry(tokens)
	if err == nil && len(rest) > 0 {
		return jaasEntry{}, errors.New(`has text after the ";"; it takes one login module, and no comment`)
	}
	return entry, err
}

// parseJAASFile returns the entries in the client's section of a JAAS file:
//
//	KafkaClient { ENTRY… };
func parseJAASFile(text string) ([]jaasEntry, error) {
	tokens, err := scanJAAS(text, "=;{}")
	if err != nil {
		return nil, err
	}
	start := 0
	for start+1 < len(tokens) && (tokens[start].text != jaasClientSection || tokens[start+1] != jaasSymbol("{")) {
		start++
	}
	if start+1 >= len(tokens) {
		return nil, errors.New("is missing")
	}
	tokens = tokens[start+2:]
	end := slices.Index(tokens, jaasSymbol("}"))
	if end < 0 {
		return nil, errors.New(`does not end with "}"`)
	}
	var entries []jaasEntry
	for section := tokens[:end]; len(section) > 0; {
		var entry jaasEntry
		entry, section, err = cutJAASEntry(section)
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// cutJAASEntry reads the first entry, and returns the tokens that follow it.
func cutJAASEntry(tokens []jaasToken) (entry jaasEntry, rest []jaasToken, err error) {
	end := slices.Index(tokens, jaasSymbol(";"))
	if end < 0 {
		return entry, nil, errors.New(`does not end with ";" (in a properties file, end a line that goes on with \)`)
	}
	controlFlags := []string{"required", "requisite", "sufficient", "optional"}
	if end < 2 || tokens[0].symbol || !slices.Contains(controlFlags, strings.ToLower(tokens[1].text)) {
		return entry, nil, errors.New(`must begin with a login module and "required"`)
	}
	options := map[string]string{}
	for option := range slices.Chunk(tokens[2:end], 3) {
		position := len(options) + 1
		if len(option) < 3 || option[0].symbol || option[1] != jaasSymbol("=") || option[2].symbol {
			return entry, nil, fmt.Errorf(`option %d is not NAME="VALUE"`, position)
		}
		if _, repeated := options[option[0].text]; repeated {
			return entry, nil, fmt.Errorf("option %d repeats an earlier one", position)
		}
		options[option[0].text] = option[2].text
	}
	return jaasEntry{module: tokens[0].text, options: options}, tokens[end+1:], nil
}

func scanJAAS(text, symbols string) ([]jaasToken, error) {
	endsWord := func(r rune) bool {
		return unicode.IsSpace(r) || r == '"' || r == '\'' || strings.ContainsRune(symbols, r)
	}
	var tokens []jaasToken
	for {
		text = strings.TrimLeftFunc(text, isBlank)
		switch {
		case text == "":
			return tokens, nil
		case strings.HasPrefix(text, "//"):
			text = strings.TrimLeftFunc(text, func(r rune) bool { return r != '\n' && r != '\r' })
		case strings.HasPrefix(text, "/*"):
			_, text, _ = strings.Cut(text[2:], "*/")
		case strings.Contains(symbols, text[:1]):
			tokens = append(tokens, jaasSymbol(text[:1]))
			text = text[1:]
		case text[0] == '"' || text[0] == '\'':
			value, rest, ok := scanQuoted(text)
			if !ok {
				return nil, errors.New("has a quote that is not closed")
			}
			tokens = append(tokens, jaasToken{text: value})
			text = rest
		default:
			end := strings.IndexFunc(text, endsWord)
			if end < 0 {
				end = len(text)
			}
			if strings.ContainsAny(text[:end], "“”‘’") {
				return nil, errors.New(`has a typographic quote; type " in its place`)
			}
			tokens = append(tokens, jaasToken{text: text[:end]})
			text = text[end:]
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

package clientconfig

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

// settings are keys and values that remember which of them were read, so that
// a security key that nobody understood can be refused. The first error sticks.
type settings struct {
	file    string
	entries []*setting
	// providers fill in variables when a key is read, so that other programs' keys may name what is not there.
	// It is nil where values have no variables.
	providers providers
	err       error
}

type setting struct {
	key, value string
	line       int // 0 if it is not from a file
	present    bool
	read       bool
}

// isSet is false for an empty value too, which in Kafka's files means none.
func (s setting) isSet() bool { return s.value != "" }

func newSettings(file string, line int, values map[string]string) *settings {
	p := &settings{file: file}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		p.entries = append(p.entries, &setting{key: key, value: values[key], line: line})
	}
	return p
}

// get returns the setting that has one of these spellings.
func (p *settings) get(keys ...string) setting {
	found := setting{key: keys[0]}
	for _, e := range p.entries {
		if !slices.Contains(keys, e.key) {
			continue
		}
		e.present = true
		e.read = true
		current := *e
		if p.providers != nil {
			var err error
			current.value, err = p.providers.expand(current)
			p.check(current, err)
		}
		if found.present && found.value != current.value {
			p.failf(current, "conflicts with %s%s", found.key, onLine(found.line))
		}
		if strings.ContainsRune(current.value, utf8.RuneError) {
			p.failf(current, "is not valid UTF-8; save the file as UTF-8")
		}
		found = current
	}
	return found
}

func onLine(line int) string {
	if line == 0 {
		return ""
	}
	return fmt.Sprintf(" on line %d", line)
}

func (p *settings) flag(key string, otherwise bool) bool {
	s := p.get(key)
	switch strings.ToLower(s.value) {
	case "true":
		return true
	case "false":
		return false
	}
	if s.present {
		p.failf(s, "must be true or false")
	}
	return otherwise
}

// oneOf accepts a key that changes nothing as long as it has one of these values.
func (p *settings) oneOf(key string, values ...string) {
	s := p.get(key)
	if s.isSet() && !slices.ContainsFunc(values, func(v string) bool { return strings.EqualFold(v, s.value) }) {
		p.failf(s, "is supported only as %s", strings.Join(values, " or "))
	}
}

// ignore marks the keys with these prefixes as understood.
func (p *settings) ignore(prefixes ...string) {
	for _, e := range p.entries {
		e.read = e.read || hasAnyPrefix(e.key, prefixes)
	}
}

func hasAnyPrefix(key string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// failf records an error about s. The message must not hold the value of a
// key that could be secret.
func (p *settings) failf(s setting, format string, args ...any) {
	if p.err != nil {
		return
	}
	where := ""
	switch {
	case s.line > 0:
		where = fmt.Sprintf("%s:%d: ", p.file, s.line)
	case p.file != "":
		where = p.file + ": "
	}
	p.err = fmt.Errorf("%s%s: %w", where, s.key, fmt.Errorf(format, args...))
}

func (p *settings) check(s setting, err error) {
	if err != nil {
		p.failf(s, "%w", err)
	}
}

// either returns whichever of two rival settings is set.
func (p *settings) either(a, b setting) setting {
	if a.isSet() && b.isSet() {
		p.failf(b, "cannot be combined with %s%s", a.key, onLine(a.line))
	}
	if b.isSet() {
		return b
	}
	return a
}

// agree is either, for a file that serves both Java and librdkafka and so may say the same thing twice.
func (p *settings) agree(a, b setting) setting {
	if a.value == b.value {
		return a
	}
	return p.either(a, b)
}

// withPrefix returns the values of the keys that have this prefix, by the rest of their names.
func (p *settings) withPrefix(prefix string) map[string]string {
	values := map[string]string{}
	for _, e := range p.entries {
		if name, ok := strings.CutPrefix(e.key, prefix); ok {
			values[name] = p.get(e.key).value
		}
	}
	return values
}

// content returns the value of an inline setting, or the file that a *.location names.
func (p *settings) content(s setting) []byte {
	if !strings.HasSuffix(s.key, ".location") {
		return []byte(s.value)
	}
	if strings.Contains(s.value, "-----BEGIN") {
		p.failf(s, "must name a file, not hold PEM")
		return nil
	}
	data, err := readFile(s.value)
	p.check(s, err)
	return data
}

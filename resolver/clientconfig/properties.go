package clientconfig

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFileBytes = 4 << 20

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s is over the limit of %d MiB", path, maxFileBytes>>20)
	}
	return data, err
}

// decodeText returns a text file as UTF-8 with no byte order mark.
func decodeText(data []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // bad input becomes U+FFFD
	return string(text)
}

// parseProperties hands the library one entry at a time, to learn each entry's
// line and because the library's own errors quote the text, which may be secret.
func parseProperties(path string, data []byte) (*settings, error) {
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(decodeText(data))
	if strings.ContainsRune(text, 0) {
		return nil, fmt.Errorf("%s is not a properties file: it is binary, or UTF-16 with no byte order mark", path)
	}
	var (
		p      = &settings{file: path}
		loader = properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
		entry  bytes.Buffer
		first  int
	)
	for i, line := range strings.Split(text+"\n", "\n") {
		line = strings.TrimLeft(line, " \t\f")
		if entry.Len() == 0 {
			line = strings.TrimLeftFunc(line, isBlank)
		}
		if strings.ContainsAny(strings.TrimRightFunc(line, isBlank), "\v\f\u0085\u2028\u2029") {
			return nil, fmt.Errorf("%s:%d: holds a character that only looks like a line break; type the line again",
				path, i+1)
		}
		if entry.Len() == 0 {
			if first = i + 1; line == "" || line[0] == '#' || line[0] == '!' {
				continue
			}
		}
		entry.WriteString(line)
		if backslashes := len(line) - len(strings.TrimRight(line, `\`)); backslashes%2 == 1 {
			entry.Truncate(entry.Len() - 1)
			continue
		}
		parsed, err := loader.LoadBytes(entry.Bytes())
		if err != nil {
			return nil, fmt.Errorf(`%s:%d: not KEY=VALUE: the key is missing, or \u lacks its four hex digits (write a backslash as \\)`, path, first)
		}
		for key, value := range parsed.Map() {
			if key == "KafkaClient" {
				return nil, fmt.Errorf("%s:%d: this is a JAAS file; put its login module in sasl.jaas.config in a properties file", path, first)
			}
			p.entries = append(p.entries, &setting{key: key, value: strings.TrimSpace(value), line: first})
		}
		entry.Reset()
	}
	return p, nil
}

// Property is one entry of a properties file.
type Property struct {
	Key, Value string
	Line       int
}

// ParseProperties reads any Java properties file as [Load] does, and gives the
// keys no meaning. Its errors name path and a line, and never show a value.
func ParseProperties(path string, data []byte) ([]Property, error) {
	p, err := parseProperties(path, data)
	if err != nil {
		return nil, err
	}
	entries := make([]Property, len(p.entries))
	for i, e := range p.entries {
		entries[i] = Property{Key: e.key, Value: e.value, Line: e.line}
	}
	return entries, nil
}

package clientconfig

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileBytes = 4 << 20
	// falseLineBreaks end a line in some editors, but not for Java.
	falseLineBreaks = "\v\f\u0085\u2028\u2029"
)

// Property is one entry of a properties file.
type Property struct {
	Key, Value string
	Line       int
}

// ParseProperties reads any Java properties file, and gives the keys no meaning. Its errors name path and a
// line, and never show a value.
func ParseProperties(path string, data []byte) ([]Property, error) {
	lines, err := splitLines(path, data)
	if err != nil {
		return nil, err
	}
	return parseLines(path, lines, func(string) bool { return false })
}

// parseClientProperties reads a file that was written for Java, for librdkafka or for both.
func parseClientProperties(path string, data []byte) (*settings, error) {
	lines, err := splitLines(path, data)
	if err != nil {
		return nil, err
	}
	entries, err := parseLines(path, lines, verbatimKeys(lines))
	if err != nil {
		return nil, err
	}
	p := &settings{file: path}
	for _, e := range entries {
		if e.Key == jaasClientSection {
			return nil, fmt.Errorf("%s:%d: this is a JAAS file; name it in KAFKA_OPTS, "+
				"or put its login module in sasl.jaas.config in a properties file", path, e.Line)
		}
		p.entries = append(p.entries, &setting{key: e.Key, value: e.Value, line: e.Line})
	}
	return p, nil
}

// splitLines returns the lines of a file without their indentation. The last one is always empty.
func splitLines(path string, data []byte) ([]string, error) {
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(decodeText(data))
	if strings.ContainsRune(text, 0) {
		return nil, fmt.Errorf("%s is not a properties file: it is binary, or UTF-16 with no byte order mark", path)
	}
	lines := strings.Split(text+"\n", "\n")
	for i, line := range lines {
		if strings.ContainsAny(strings.TrimFunc(line, isBlank), falseLineBreaks) {
			return nil, fmt.Errorf("%s:%d: holds a character that only looks like a line break; type the line again",
				path, i+1)
		}
		lines[i] = strings.TrimLeftFunc(line, isBlank)
	}
	return lines, nil
}

// parseLines hands the library one entry at a time, to learn each entry's line and because the library's own
// errors quote the text, which may be secret. In the value of a verbatim key, a backslash is no escape.
func parseLines(path string, lines []string, verbatim func(key string) bool) ([]Property, error) {
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	var entries []Property
	for next := 0; next < len(lines); {
		line := lines[next]
		number := next + 1
		if line == "" || line[0] == '#' || line[0] == '!' {
			next++
			continue
		}
		if verbatim(keyOf(line)) {
			lines[next] = strings.ReplaceAll(line, `\`, `\\`)
		}
		entry, used := joinContinued(lines[next:])
		next += used

		parsed, err := loader.LoadBytes([]byte(entry))
		if err != nil {
			return nil, fmt.Errorf(`%s:%d: not KEY=VALUE: the key is missing, or \u lacks its four hex digits `+
				`(write a backslash as \\)`, path, number)
		}
		for key, value := range parsed.Map() {
			entries = append(entries, Property{Key: key, Value: strings.TrimSpace(value), Line: number})
		}
	}
	return entries, nil
}

// joinContinued returns the entry that begins at the first line, and how many lines it takes. A line goes on
// if it ends with an odd number of backslashes.
func joinContinued(lines []string) (entry string, used int) {
	var joined strings.Builder
	for _, line := range lines {
		used++
		backslashes := len(line) - len(strings.TrimRight(line, `\`))
		if backslashes%2 == 0 {
			joined.WriteString(line)
			break
		}
		joined.WriteString(line[:len(line)-1])
	}
	return joined.String(), used
}

func keyOf(line string) string {
	if end := strings.IndexAny(line, "=: \t"); end >= 0 {
		return line[:end]
	}
	return line
}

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

// readSecret returns the text of a file that holds one value, without the line end that editors add.
func readSecret(path string) (string, error) {
	data, err := readFile(path)
	return strings.TrimSpace(decodeText(data)), err
}

// decodeText returns a text file as UTF-8 with no byte order mark. Bad UTF-16 becomes U+FFFD.
func decodeText(data []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return string(text)
}

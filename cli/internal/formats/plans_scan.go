package formats

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Error is a fault in a file.
type Error struct {
	Line  int
	Cause string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Cause) }

// Partition names one partition.
type Partition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
}

func (p Partition) String() string { return fmt.Sprintf("%s/%d", p.Topic, p.Partition) }

// scanner walks a file token by token, which is how it knows lines and sees
// repeated keys; json.Unmarshal would keep the last of them silently.
type scanner struct {
	text []byte
	dec  *json.Decoder
}

// field is a value that is not decoded yet, and the offset where it starts.
type field struct {
	raw json.RawMessage
	at  int64
}

// entry is one element of "partitions".
type entry struct {
	Partition
	s      *scanner
	at     int64
	fields map[string]field
}

// errEmptyList is for a file that is whole, and lists no partition.
var errEmptyList = &Error{Line: 1, Cause: `"partitions" is empty`}

// scan checks the frame that all formats share and converts each entry.
func scan[T any](text []byte, convert func(entry) (T, error)) ([]T, error) {
	s := &scanner{text: text, dec: json.NewDecoder(bytes.NewReader(text))}
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, s.errorf(0, "the file is empty")
	}
	var syntax *json.SyntaxError
	if err := json.Unmarshal(text, new(json.RawMessage)); errors.As(err, &syntax) {
		return nil, s.errorf(syntax.Offset-1, "not valid JSON: %v", syntax)
	}
	var out []T
	hasList := false
	seen := make(map[Partition]int64)
	err := s.object(`the file must hold an object such as {"partitions":[…]}`, func(key string) error {
		if key != "partitions" {
			return s.other(key)
		}
		hasList = true
		if err := s.open('[', `"partitions" must be a list`); err != nil {
			return err
		}
		for s.dec.More() {
			e, err := s.entry()
			if err != nil {
				return err
			}
			if first, twice := seen[e.Partition]; twice {
				return s.errorf(e.at, "%s is listed twice, first on line %d", e.Partition, s.line(first))
			}
			seen[e.Partition] = e.at
			v, err := convert(e)
			if err != nil {
				return err
			}
			out = append(out, v)
		}
		_, err := s.dec.Token()
		return err
	})
	switch {
	case err != nil:
		return nil, err
	case !hasList:
		return nil, s.errorf(0, `"partitions" is missing; the file must be in Apache's format, which -o json is not`)
	case len(out) == 0:
		return nil, errEmptyList
	}
	return out, nil
}

// other consumes a top-level value that is not the list of partitions.
func (s *scanner) other(key string) error {
	f, err := s.value()
	if err == nil && key == "version" && string(f.raw) != "1" {
		return s.errorf(f.at, "version %s is not supported: only version 1 is", excerpt(f.raw))
	}
	return err
}

func (s *scanner) entry() (entry, error) {
	e := entry{s: s, at: s.next(), fields: make(map[string]field, 4)}
	err := s.object(`each of "partitions" must be an object`, func(key string) (err error) {
		e.fields[key], err = s.value()
		return err
	})
	if err != nil {
		return e, err
	}
	topic, err := e.require("topic")
	if err != nil {
		return e, err
	}
	if json.Unmarshal(topic.raw, &e.Topic) != nil || strings.TrimSpace(e.Topic) == "" {
		return e, s.errorf(topic.at, `"topic" must be a name in quotes, not %s`, excerpt(topic.raw))
	}
	e.Topic = strings.TrimSpace(e.Topic) // Kafka allows no space in a topic's name.
	partition, err := e.integer("partition", 0, 32)
	e.Partition.Partition = int32(partition)
	return e, err
}

// object calls each with every key of the next value, in lower case. each
// must consume the key's value.
func (s *scanner) object(otherwise string, each func(key string) error) error {
	if err := s.open('{', otherwise); err != nil {
		return err
	}
	seen := make(map[string]bool, 4)
	for s.dec.More() {
		at := s.next()
		token, err := s.dec.Token()
		if err != nil {
			return err
		}
		name, _ := token.(string)
		key := strings.ToLower(strings.TrimSpace(name))
		if seen[key] {
			return s.errorf(at, "%q is given twice", key)
		}
		seen[key] = true
		if err := each(key); err != nil {
			return err
		}
	}
	_, err := s.dec.Token()
	return err
}

func (s *scanner) open(want json.Delim, otherwise string) error {
	at := s.next()
	if token, err := s.dec.Token(); err != nil || token != want {
		return s.errorf(at, "%s", otherwise)
	}
	return nil
}

func (s *scanner) value() (field, error) {
	f := field{at: s.next()}
	err := s.dec.Decode(&f.raw)
	return f, err
}

// next is the offset of the next token.
func (s *scanner) next() int64 {
	rest := bytes.TrimLeft(s.text[s.dec.InputOffset():], " \t\r\n,:")
	return int64(len(s.text) - len(rest))
}

func (s *scanner) line(at int64) int { return 1 + bytes.Count(s.text[:max(at, 0)], []byte("\n")) }

func (s *scanner) errorf(at int64, format string, args ...any) error {
	return &Error{Line: s.line(at), Cause: fmt.Sprintf(format, args...)}
}

func (e entry) require(key string) (field, error) {
	f, ok := e.fields[key]
	if !ok || string(f.raw) == "null" {
		return f, e.s.errorf(e.at, "an entry has no %q", key)
	}
	return f, nil
}

func (e entry) integer(key string, least int64, bits int) (int64, error) {
	f, err := e.require(key)
	if err != nil {
		return 0, err
	}
	return e.number(f, strconv.Quote(key), least, bits)
}

func (e entry) number(f field, what string, least int64, bits int) (int64, error) {
	n, err := strconv.ParseInt(string(f.raw), 10, bits)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return 0, e.s.errorf(f.at, "%s is out of range: %s", what, excerpt(f.raw))
	case err != nil:
		return 0, e.s.errorf(f.at, "%s must be a whole number without quotes, not %s", what, excerpt(f.raw))
	case n < least:
		return 0, e.s.errorf(f.at, "%s must be %d or more, not %d", what, least, n)
	}
	return n, nil
}

// excerpt shortens a value for an error message.
func excerpt(raw json.RawMessage) string { return fmt.Sprintf("%.40s", []byte(raw)) }

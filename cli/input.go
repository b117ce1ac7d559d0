package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kroute/kroute/cli/internal/formats"
)

const maxInputBytes = 64 << 20

// readInput returns a file that the user named, or stdin for "-", as UTF-8
// without a byte order mark. Its errors are usage errors.
func (s *session) readInput(path string) ([]byte, error) {
	data, err := s.waitForUser(func() ([]byte, error) {
		in := s.In
		if path != "-" {
			file, err := os.Open(path)
			if err != nil {
				return nil, err
			}
			defer file.Close()
			in = file
		}
		return io.ReadAll(io.LimitReader(in, maxInputBytes+1))
	})
	if err != nil {
		return nil, usageErrorf("%w", err)
	}
	if len(data) > maxInputBytes {
		return nil, usageErrorf("%s is over the limit of %d MiB for an input file", path, maxInputBytes>>20)
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, usageErrorf("%s: %w", path, err)
	}
	return data, nil
}

// inputErrorf is a usage error about one line of an input file.
func inputErrorf(path string, line int, format string, args ...any) error {
	return usageErrorf("%s:%d: %w", path, line, fmt.Errorf(format, args...))
}

// lineAt returns the line, from 1, that holds the byte at offset.
func lineAt(data []byte, offset int64) int {
	return 1 + bytes.Count(data[:max(0, min(offset, int64(len(data))))], []byte("\n"))
}

// jsonInputError explains an error from decoding data, the content of path.
func jsonInputError(path string, data []byte, err error) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return inputErrorf(path, lineAt(data, syntax.Offset-1), "not valid JSON: %w", err)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return inputErrorf(path, lineAt(data, wrong.Offset-1), "%q cannot be a JSON %s", wrong.Field, wrong.Value)
	}
	return usageErrorf("%s: %w", path, err)
}

// readPlanFile reads one of Apache's JSON files. The caller needs a new context
// from s.work afterwards.
func readPlanFile[T any](s *session, path string, parse func([]byte) ([]T, error)) ([]T, error) {
	data, err := s.readInput(path)
	if err != nil {
		return nil, err
	}
	entries, err := parse(data)
	if fault, ok := errors.AsType[*formats.Error](err); ok {
		return nil, inputErrorf(path, fault.Line, "%s", fault.Cause)
	}
	return entries, err
}

package app

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kroute/kroute/cli/internal/formats"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver/change"
)

const (
	maxInputBytes = 64 << 20
	// An undo file takes some 400 bytes for each offset, so that of a bulk write outgrows any other input.
	maxUndoBytes = 1 << 30
)

// ErrNoTerminal marks a question that nobody can be asked.
var ErrNoTerminal = errors.New("there is no terminal")

// Input is a session before its clock starts, when it may still wait for a person.
type Input struct{ *Session }

// ReadFile returns a file that the user named, or stdin for "-", as UTF-8
// without a byte order mark. Its errors are usage errors.
func (in Input) ReadFile(path string) ([]byte, error) { return in.readFile(path, maxInputBytes) }

// ReadUndo reads an undo file that the user named. Its errors are usage errors.
func (in Input) ReadUndo(path string) (*change.Undo, error) {
	data, err := in.readFile(path, maxUndoBytes)
	if err != nil {
		return nil, err
	}
	undo, err := change.ParseUndo(data)
	if err != nil {
		return nil, Usagef("%s: %w", path, err)
	}
	return undo, nil
}

func (in Input) readFile(path string, limit int) ([]byte, error) {
	data, err := in.waitForUser(func() ([]byte, error) {
		source := in.In
		if path != "-" {
			file, err := os.Open(path)
			if err != nil {
				return nil, err
			}
			defer file.Close()
			source = file
		}
		text := transform.NewReader(source, unicode.BOMOverride(transform.Nop))
		return io.ReadAll(io.LimitReader(text, int64(limit)+1))
	})
	if err != nil {
		return nil, Usagef("%w", err)
	}
	if len(data) > limit {
		return nil, Usagef("%s is over the limit of %d MiB for an input file", path, limit>>20)
	}
	return data, nil
}

// AskSecret reads a line from the terminal without showing it.
func (in Input) AskSecret(prompt string) ([]byte, error) {
	fd, ok := render.Terminal(in.In)
	if !ok {
		return nil, Usagef("%w to ask for the password", ErrNoTerminal)
	}
	// On Ctrl-C the read is abandoned with the echo off.
	state, err := term.GetState(fd)
	if err != nil {
		return nil, err
	}
	defer func() { _ = term.Restore(fd, state) }()
	fmt.Fprintf(in.Err, "%s: ", render.Escape(prompt))
	defer fmt.Fprintln(in.Err)
	return in.waitForUser(func() ([]byte, error) { return term.ReadPassword(fd) })
}

// waitForUser runs a read that cannot be cancelled, and abandons it on Ctrl-C.
func (s *Session) waitForUser(read func() ([]byte, error)) ([]byte, error) {
	var data []byte
	done := make(chan error, 1)
	go func() {
		var err error
		data, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return data, err
	case <-s.Interrupt.Done():
		return nil, s.Interrupt.Err()
	}
}

// ParseFile reads a file with one of the parsers of package formats.
func ParseFile[T any](in Input, path string, parse func([]byte) (T, error)) (parsed T, err error) {
	data, err := in.ReadFile(path)
	if err != nil {
		return parsed, err
	}
	parsed, err = parse(data)
	if fault, ok := errors.AsType[*formats.Error](err); ok {
		return parsed, Usagef("%s:%d: %s", path, fault.Line, fault.Cause)
	}
	if err != nil {
		return parsed, Usagef("%s: %w", path, err)
	}
	return parsed, nil
}

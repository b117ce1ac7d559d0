package app

import (
	"fmt"
	"io"
)

// Stream is [Session.Print] for output in a format of its own. answered says whether it holds any results,
// which with an error makes the exit code that of a partial answer.
func (s *Session) Stream(write func(io.Writer) error, answered bool, err error) error {
	s.endProgress()
	s.printed = true
	if writeErr := write(s.Out); writeErr != nil {
		return fmt.Errorf("writing the output: %w", writeErr)
	}
	s.answered = answered
	return err
}

// Warn writes the failures in err to stderr, for a command that goes on in spite of them.
func (s *Session) Warn(err error) { s.noteProblems(err) }

package app

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver"
)

// The exit codes.
const (
	ExitOK          = 0
	ExitFailed      = 1
	ExitUsage       = 2
	ExitPartial     = 3
	ExitInterrupted = 130
)

// Usagef is an error in the command line or in an input file.
func Usagef(format string, args ...any) error { return resolver.Invalidf(format, args...) }

// IsUsage reports whether the command line, or the library, refused an argument.
func IsUsage(err error) bool { return errors.Is(err, resolver.ErrInvalidArgument) }

var errVerdict = errors.New("the check said no")

// Verdictf is a check that ran and said no. Its report is still complete.
func Verdictf(format string, args ...any) error { return resolver.Refusef(errVerdict, format, args...) }

// Hint adds advice, such as a flag's name, to each failure in err that matches target.
func Hint(err, target error, advice string) error {
	failed := resolver.Failures(err)
	for i, f := range failed {
		if errors.Is(f.Err, target) {
			failed[i] = &resolver.ItemError{Item: f.Item, Broker: f.Broker, Err: fmt.Errorf("%w; %s", f.Err, advice)}
		}
	}
	return resolver.Partial(failed)
}

func problemsOf(err error) []render.Problem {
	return render.ProblemsOf(resolver.Ignore(err, errVerdict))
}

// Warn writes the failures in err to stderr.
func (s *Session) Warn(err error) {
	width, _ := render.TerminalSize(s.Err)
	for _, problem := range render.Summarize(problemsOf(err)) {
		for _, line := range problemLines(problem, width) {
			s.Notef("%s", line)
		}
	}
}

// problemLines breaks a problem between words to fit a terminal. With a width of 0 it stays one line.
func problemLines(problem string, width int) []string {
	const prefix, indent = "kroute: ", "        "
	if width == 0 {
		return []string{prefix + problem}
	}
	wrapped := render.Wrap(render.Escape(problem), width-len(prefix))
	return strings.Split(prefix+strings.ReplaceAll(wrapped, "\n", "\n"+indent), "\n")
}

// finish reports how the command ended and returns its exit code.
func (s *Session) finish(err error) int {
	s.endProgress()
	if err == nil {
		return ExitOK
	}
	if s.Format == render.JSON && !s.printed {
		_ = s.writeReport(render.NewReport([]struct{}{}, nil), err) // stderr has the error too.
	}
	command := s.line.command
	if s.Interrupt.Err() != nil {
		// What was left unread or unknown still matters, but not the bare news of the interruption.
		s.Warn(resolver.Partial(slices.DeleteFunc(resolver.Failures(err), func(f *resolver.ItemError) bool {
			return f.Broker == resolver.NoBroker && resolver.Code(f.Err) == "CANCELED"
		})))
		s.Notef("kroute: interrupted")
		return ExitInterrupted
	}

	s.Warn(err)
	failed := resolver.Failures(err)
	if i := slices.IndexFunc(failed, func(f *resolver.ItemError) bool { return errors.Is(f, errVerdict) }); i >= 0 {
		s.Notef("kroute: %v", failed[i])
		return ExitFailed
	}
	switch {
	case s.answered:
		return ExitPartial
	case !IsUsage(err):
		return ExitFailed
	case command != nil:
		s.Notef("See 'kroute %s --help'.", command.Name)
	}
	return ExitUsage
}

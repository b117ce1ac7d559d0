package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
)

const (
	exitOK          = 0
	exitFailed      = 1
	exitUsage       = 2
	exitPartial     = 3
	exitInterrupted = 130
)

// A usageError is bad usage or a bad input file.
type usageError struct{ error }

func (e *usageError) Unwrap() error { return e.error }

func usageErrorf(format string, args ...any) error { return &usageError{fmt.Errorf(format, args...)} }

// A verdict is a check that ran and said no. Its report is still complete.
type verdict struct{ error }

func verdictf(format string, args ...any) error { return &verdict{fmt.Errorf(format, args...)} }

// A partialError is the error of a report in which something succeeded.
type partialError struct{ error }

func (e *partialError) Unwrap() error { return e.error }

func isError[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// finish reports how the command ended and returns its exit code.
func (s *session) finish(err error) int {
	s.endProgress()
	if err == nil {
		return exitOK
	}
	if s.format == formatJSON && !s.printed {
		_ = s.render(s.Out, newReport([]struct{}{}, nil), err) // stderr has the error too
	}
	if s.untimed.Err() != nil {
		// What a write did or left unknown still matters.
		if s.command != nil && s.command.effect != reads {
			s.noteProblems(slices.DeleteFunc(problemsOf(err), func(p problem) bool { return p.Message == context.Canceled.Error() }))
		}
		s.notef("kroute: interrupted")
		return exitInterrupted
	}
	s.noteProblems(problemsOf(err))
	if no, ok := errors.AsType[*verdict](err); ok {
		s.notef("kroute: %v", no)
		return exitFailed
	}
	switch {
	case isError[*usageError](err):
		if s.command != nil {
			s.notef("See 'kroute %s --help'.", s.command.name)
		}
		return exitUsage
	case isError[*partialError](err):
		return exitPartial
	}
	return exitFailed
}

// A problem is one entry of the JSON output's errors.
type problem struct {
	Item    *string `json:"item"`
	Broker  *int32  `json:"broker"`
	Code    string  `json:"code"`
	Message string  `json:"message"`

	order resolver.Item
}

// problemsOf lists the failed items in err, sorted, without repeats.
func problemsOf(err error) []problem {
	problems := appendProblems([]problem{}, err)
	slices.SortStableFunc(problems, func(a, b problem) int {
		return cmp.Or(a.order.Compare(b.order), cmp.Compare(a.cause(), b.cause()))
	})
	return slices.CompactFunc(problems, func(a, b problem) bool { return a.order == b.order && a.cause() == b.cause() })
}

func appendProblems(problems []problem, err error) []problem {
	switch e := err.(type) { //nolint:errorlint // this walks the tree of errors itself
	case nil, *verdict:
		return problems
	case *partialError:
		return appendProblems(problems, e.error)
	case *usageError:
		return append(problems, problem{Code: "USAGE", Message: e.Error()})
	case *resolver.PartialError:
		for _, item := range e.Errors {
			problems = appendProblems(problems, item)
		}
		return problems
	case *resolver.ItemError:
		p := problem{Broker: known(e.Broker), Code: codeOf(e.Err), Message: e.Err.Error(), order: e.Item}
		if e.Item.String() != "" {
			p.Item = new(e.Item.String())
		}
		return append(problems, p)
	case interface{ Unwrap() []error }:
		// errors.Join puts each error on a line; fmt.Errorf makes one sentence.
		if len(e.Unwrap()) == 1 || strings.Contains(err.Error(), "\n") {
			for _, joined := range e.Unwrap() {
				problems = appendProblems(problems, joined)
			}
			return problems
		}
	}
	if partial, ok := errors.AsType[*resolver.PartialError](err); ok {
		// Keep what the wrapping says, such as "nothing was written", on each item.
		before, after, _ := strings.Cut(err.Error(), partial.Error())
		for _, p := range appendProblems(nil, partial) {
			p.Message = before + p.Message + after
			problems = append(problems, p)
		}
		return problems
	}
	return append(problems, problem{Code: codeOf(err), Message: err.Error()})
}

// codeOf is resolver.Code, but does not blame the server for an error of our own.
func codeOf(err error) string {
	if code := resolver.Code(err); code != kerr.UnknownServerError.Message || isError[*kerr.Error](err) {
		return code
	}
	return "FAILED"
}

func (p problem) cause() string {
	if p.Broker == nil {
		return p.Message
	}
	return fmt.Sprintf("broker %d: %s", *p.Broker, p.Message)
}

func (s *session) noteProblems(problems []problem) {
	for _, line := range summarize(problems) {
		s.notef("kroute: %s", line)
	}
}

// summarize gives a line for each cause, since one dead broker can fail
// thousands of items. JSON lists them all.
func summarize(problems []problem) []string {
	const mostItems, mostCauses = 8, 20
	var causes []string
	items := map[string][]string{}
	for _, p := range problems {
		cause := p.cause()
		if _, seen := items[cause]; !seen {
			causes, items[cause] = append(causes, cause), nil
		}
		if p.Item != nil {
			items[cause] = append(items[cause], *p.Item)
		}
	}
	var lines []string
	for _, cause := range causes[:min(len(causes), mostCauses)] {
		switch names := items[cause]; {
		case len(names) > mostItems:
			cause = fmt.Sprintf("%s and %d more: %s", strings.Join(names[:mostItems], ", "), len(names)-mostItems, cause)
		case len(names) > 0:
			cause = strings.Join(names, ", ") + ": " + cause
		}
		lines = append(lines, cause)
	}
	if len(causes) > mostCauses {
		lines = append(lines, fmt.Sprintf("and %d more errors; -o json lists them all", len(causes)-mostCauses))
	}
	return lines
}

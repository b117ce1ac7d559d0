package inspect

import (
	"errors"
	"strings"

	"github.com/kroute/kroute/resolver"
)

// CheckStatus says how far a [Check] came.
type CheckStatus string

const (
	// Checked means that all its facts were read. It says nothing of whether they were good.
	Checked CheckStatus = "checked"
	// Skipped means that the cluster does not offer what the check reads, which is no failure.
	Skipped CheckStatus = "skipped"
	// Incomplete means that some of its facts could not be read, so there may be more findings.
	Incomplete CheckStatus = "incomplete"
)

// Check is one part of what [Health] looks at.
type Check struct {
	Name   string      `json:"check"`
	Status CheckStatus `json:"status"`
	// Err is why it is skipped or incomplete.
	Err error `json:"-"`
}

func checkResult(name string, err error) Check {
	switch left := resolver.Ignore(err, resolver.ErrUnsupported); {
	case err == nil:
		return Check{Name: name, Status: Checked}
	case left == nil:
		return Check{Name: name, Status: Skipped, Err: err}
	default:
		return Check{Name: name, Status: Incomplete, Err: left}
	}
}

// gapsIn lists the failures of the checks that are incomplete. Those that were cut off share one.
func gapsIn(checks []Check) error {
	var gaps []error
	var cutOff []string
	var reason error
	for _, c := range checks {
		if cause, ok := errors.AsType[*gaveUp](c.Err); ok {
			cutOff = append(cutOff, c.Name)
			reason = cause
		} else if c.Status == Incomplete {
			gaps = append(gaps, resolver.Wrap(c.Err, "checking "+c.Name))
		}
	}
	return resolver.Join(append(gaps, resolver.Wrap(reason, "checking "+strings.Join(cutOff, ", ")))...)
}

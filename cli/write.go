package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/diagnose"
)

func (s *session) dryRun() bool { return s.flags != nil && s.flags.Bool("dry-run") }

// refuseWrite stops a write in read-only mode before it reads or asks anything.
func (s *session) refuseWrite() error {
	if s.command.effect == reads || !s.config.ReadOnly || s.dryRun() {
		return nil
	}
	return fmt.Errorf("%s changes the cluster, and only --dry-run is allowed: %w", s.command.name, resolver.ErrReadOnly)
}

// apply is the gate of every write. Under --dry-run it prints plan and planErr,
// the items that could not be planned, and that is all. Otherwise, given a
// question such as "Delete 2 topics?", it shows the plan on stderr and needs
// the user's consent. Then it calls write, which prints what it did.
//
// write must use the context that it is given: the command's first one ran on
// while the user was thinking.
func (s *session) apply(plan report, planErr error, question string, write func(ctx context.Context) error) error {
	if s.dryRun() {
		defer s.notef("Dry run: nothing was changed.")
		return s.print(plan, planErr)
	}
	if question != "" && !s.flags.Bool("yes") {
		if err := draw(s.Err, pageFor(s.Err), plan.view); err != nil {
			return err
		}
		s.noteProblems(problemsOf(planErr))
		if err := s.confirm(question); err != nil {
			return err
		}
	}
	return write(s.work())
}

func (s *session) confirm(question string) error {
	if _, ok := terminal(s.In); !ok {
		return usageErrorf("nothing was changed: there is no terminal to ask %q; add --yes to go ahead", question)
	}
	fmt.Fprintf(s.Err, "\n%s [y/N] ", escape(question))
	answer, err := s.waitForUser(func() ([]byte, error) { return bufio.NewReader(s.In).ReadBytes('\n') })
	if err != nil {
		fmt.Fprintln(s.Err)
	} else if slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(string(answer)))) {
		return nil
	}
	return errors.New("not confirmed: nothing was changed")
}

// suggest returns a command line to paste into a shell. It names the cluster
// that this command ran against, wherever that was set.
func (s *session) suggest(name string, flags []string, operands ...string) string {
	return diagnose.Command(name, slices.Concat(flags, s.clusterFlags()), operands...).String()
}

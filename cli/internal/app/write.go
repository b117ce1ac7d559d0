package app

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/change"
)

// A Write is what a command wants to change. The frame makes it so.
type Write struct {
	// Plan is nil only for a write that does not go to a Kafka cluster's admin API.
	Plan Plan
	// Action says what the plan does, such as "Delete 2 topics". The question is made of it.
	Action string
	// Ask has the question asked even if the plan has no risk.
	Ask bool
	// Report shows the changes as they stand. It is called for the plan, and
	// again for the result.
	Report func() render.Report
	// Then, if set, runs after the plan is applied, whether or not all of it
	// succeeded, and before the result is printed. It has a --timeout of its own.
	Then func(ctx context.Context) error
}

// Plan is a [change.Plan] of any kind of change.
type Plan interface {
	Entries() []*change.Entry
	Count(change.Status) int
	Risks() []change.RiskKind
	Validate(context.Context) error
	Apply(context.Context, ...change.Option) error
	UndoFile() string
}

// refuseWrite stops a write in read-only mode before it reads or asks anything.
func (s *Session) refuseWrite() error {
	command := s.line.command
	if !command.Writes() || !s.config.ReadOnly || s.DryRun {
		return nil
	}
	return fmt.Errorf("%s changes the cluster, and only --dry-run is allowed: %w", command.Name, resolver.ErrReadOnly)
}

// write is the gate of every write.
func (s *Session) write(command *Command) error {
	if s.Client != nil && !s.DryRun {
		s.Client.Resolver().Preconnect() // The write goes to some broker, and is then read back from all.
	}
	var w *Write
	planErr := s.timed(func(ctx context.Context) (err error) {
		w, err = command.Plan(ctx, s)
		return err
	})
	if w == nil {
		if !IsUsage(planErr) {
			s.Notef("Nothing was changed.")
		}
		return planErr
	}
	if err := s.refuseInternal(w.Plan); err != nil {
		return err
	}
	if s.DryRun {
		return s.rehearse(w, planErr)
	}

	var applyErr, thenErr error
	if w.Plan != nil {
		if err := s.getConsent(w, planErr); err != nil {
			return err
		}
		applyErr = s.apply(w.Plan)
	}
	if w.Then != nil {
		s.remaining = s.Timeout
		thenErr = s.timed(w.Then)
	}
	report := w.Report()
	if w.Plan != nil {
		report.UndoFile = w.Plan.UndoFile()
	}
	return s.Print(report, resolver.Join(planErr, applyErr, thenErr))
}

func (s *Session) refuseInternal(plan Plan) error {
	if plan == nil || s.allowInternal {
		return nil
	}
	for _, entry := range plan.Entries() {
		for _, risk := range entry.Risks {
			if risk.Kind == change.InternalTopic && entry.Status == change.Planned {
				return entry.Item.Failed(Usagef("%s; --allow-internal overrides this", risk.Message))
			}
		}
	}
	return nil
}

// rehearse is a dry run. Read-only mode refuses the requests that validate.
func (s *Session) rehearse(w *Write, planErr error) error {
	var invalid error
	if w.Plan != nil && !s.config.ReadOnly {
		invalid = s.timed(w.Plan.Validate)
	}
	defer s.Notef("Dry run: nothing was changed.")
	return s.Print(w.preview(), resolver.Join(planErr, invalid))
}

// preview is the report of the plan, followed by its risks.
func (w *Write) preview() render.Report {
	report := w.Report()
	if rows := report.View; w.Plan != nil {
		report.View = func(p *render.Page) {
			rows(p)
			p.Warnings(w.Plan.Entries())
		}
	}
	return report
}

// getConsent shows the plan on stderr and asks, if there is something to lose.
func (s *Session) getConsent(w *Write, planErr error) error {
	// What a pattern matches is always shown, since nobody has typed those names.
	risky := w.Ask || s.Given("pattern") || len(w.Plan.Risks()) > 0
	if s.yes || !risky || w.Plan.Count(change.Planned) == 0 {
		return nil
	}
	if err := render.Draw(s.Err, render.PageFor(s.Err), w.preview().View); err != nil {
		return err
	}
	s.Warn(planErr)

	question := fmt.Sprintf("%s on %s?", w.Action, s.clusterName())
	if _, ok := render.Terminal(s.In); !ok && !s.program.Interactive {
		return Usagef("nothing was changed: there is no terminal to ask %q; add --yes to go ahead", question)
	}
	fmt.Fprintf(s.Err, "\n%s [y/N] ", render.Escape(question))
	answer, err := s.waitForUser(func() ([]byte, error) { return bufio.NewReader(s.In).ReadBytes('\n') })
	if err != nil {
		fmt.Fprintln(s.Err)
	} else if slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(string(answer)))) {
		return nil
	}
	return errors.New("not confirmed: nothing was changed")
}

func (s *Session) apply(plan Plan) error {
	opts := []change.Option{change.Accept(plan.Risks()...)}
	if !s.Lab { // A throw-away cluster ends with the command, so nothing could be undone.
		opts = append(opts, change.SaveUndo(change.Store{}))
	}
	err := s.timed(func(ctx context.Context) error { return plan.Apply(ctx, opts...) })
	if path := plan.UndoFile(); path != "" {
		s.Notef("To undo: %s", s.Suggest("undo", nil, path))
	}
	return err
}

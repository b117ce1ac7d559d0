package app

import (
	"fmt"

	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver/diagnose"
)

// Print writes a report with the error, if any, of the call behind it. The
// command returns Print's result, which decides the exit code.
func (s *Session) Print(report render.Report, err error) error {
	if writeErr := s.writeReport(report, err); writeErr != nil {
		s.answered = false
		return fmt.Errorf("writing the output: %w", writeErr)
	}
	return err
}

func (s *Session) writeReport(report render.Report, err error) error {
	s.endProgress()
	s.printed = true
	s.answered = report.Answered > 0
	var problems []render.Problem
	if s.Format == render.JSON {
		problems = problemsOf(err)
	}
	return report.Write(s.Out, s.Format, problems, s.DryRun)
}

// Refresh shows one sample of a watch: in place on a terminal, and otherwise
// after the last one, JSON as a single line. It returns only an error in writing.
func (s *Session) Refresh(report render.Report, err error) error {
	if width, _ := render.TerminalSize(s.Out); width > 0 && s.Format == render.Table {
		s.endProgress()
		s.answered = report.Answered > 0
		return report.Redraw(s.Out, problemsOf(err))
	}
	if s.printed && s.Format == render.Table {
		fmt.Fprintln(s.Out)
	}
	defer s.Warn(err)
	return s.writeReport(report, err)
}

// NoteIfNone says on stderr that a listing is empty, since silence would be read as "there is none".
// Kafka leaves out what the user may not describe.
func (s *Session) NoteIfNone(noun string, count int, err error) {
	if count == 0 && err == nil {
		s.Notef("No %s that this user may describe matches.", noun)
	}
}

// Suggest returns a command line to paste into a shell. It names the cluster
// that this command ran against, wherever that was set.
func (s *Session) Suggest(name string, flags []string, operands ...string) string {
	return diagnose.Command(name, flags, operands...).With(s.clusterFlags()...).String()
}

// DrawFindings spells findings out for people: the conclusion, the evidence,
// and a next command that names this command's cluster.
func (s *Session) DrawFindings(p *render.Page, findings []diagnose.Finding) {
	for _, f := range findings {
		p.Gap()
		p.Linef(render.Strong, "%s: %s", f.Subject, f.Cause)
		s.DrawExplanation(p, f)
	}
}

// DrawExplanation draws all of a finding but its heading.
func (s *Session) DrawExplanation(p *render.Page, f diagnose.Finding) {
	p.Paragraph(render.Plain, "  ", "  ", f.Summary)
	for _, line := range f.Evidence {
		p.Paragraph(render.Faint, "  - ", "    ", line)
	}
	if !f.Next.IsZero() {
		p.Linef(render.Plain, "  Next: %s", s.Suggest(f.Next.Command, f.Next.Flags, f.Next.Operands...))
	}
}

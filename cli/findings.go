package cli

import (
	"cmp"
	"strings"

	"github.com/kroute/kroute/resolver/diagnose"
)

// drawFindings spells findings out for people: the conclusion, the evidence,
// and a next command that names this command's cluster.
func (s *session) drawFindings(p *page, findings []diagnose.Finding) {
	width := min(cmp.Or(p.width, 100), 100)
	paragraph := func(t tone, first, rest, words string) {
		indent := first
		for line := range strings.Lines(wrap(escape(words), width-len(rest))) {
			p.linef(t, "%s%s", indent, strings.TrimSuffix(line, "\n"))
			indent = rest
		}
	}
	for _, f := range findings {
		if p.closeTable(); p.last == blockProse {
			p.linef(tonePlain, "")
		}
		p.linef(toneStrong, "%s: %s", f.Subject, f.Cause)
		paragraph(tonePlain, "  ", "  ", f.Summary)
		for _, line := range f.Evidence {
			paragraph(toneFaint, "  - ", "    ", line)
		}
		if !f.Next.IsZero() {
			p.linef(tonePlain, "  Next: %s", f.Next.With(s.clusterFlags()...))
		}
	}
}

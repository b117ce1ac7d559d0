// Package oncall holds the commands that say what is wrong and what is safe: health, doctor, check-stop,
// the balance, latency and routes. Package inspect gathers their facts, and package diagnose judges them.
package oncall

import (
	"slices"
	"strings"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/resolver/diagnose"
)

// Commands returns the family's commands.
func Commands() []*app.Command {
	return []*app.Command{
		doctorCommand(),
		describeBalanceCommand(),
		planBalanceCommand(),
		checkStopCommand(),
		diagnoseLatencyCommand(),
		routesCommand(),
		routeCommand(),
	}
}

// findingsAbout returns those of one subject, and never nil.
func findingsAbout(findings []diagnose.Finding, subject diagnose.Subject) []diagnose.Finding {
	about := []diagnose.Finding{}
	for _, f := range findings {
		if f.Subject.String() == subject.String() {
			about = append(about, f)
		}
	}
	return about
}

// causesOf names each cause once, in order.
func causesOf(findings []diagnose.Finding) string {
	var causes []string
	for _, f := range findings {
		if !slices.Contains(causes, string(f.Cause)) {
			causes = append(causes, string(f.Cause))
		}
	}
	return strings.Join(causes, ", ")
}

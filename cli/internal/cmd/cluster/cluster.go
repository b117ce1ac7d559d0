// Package cluster holds the commands for brokers and where replicas are: log
// directories, features, elections and reassignments.
package cluster

import "github.com/kroute/kroute/cli/internal/app"

// Commands returns the family's commands.
func Commands() []*app.Command {
	return []*app.Command{
		describeCommand(), describeLogDirsCommand(), alterLogDirsCommand(), updateFeaturesCommand(),
		electLeadersCommand(), listReassignmentsCommand(), reassignCommand(),
	}
}

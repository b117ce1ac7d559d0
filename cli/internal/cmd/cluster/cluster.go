// Package cluster holds the commands for brokers and where replicas are: log
// directories, features, elections, reassignments and decommissioning.
package cluster

import "github.com/kroute/kroute/cli/internal/app"

// Commands returns the family's commands.
func Commands() []*app.Command {
	return []*app.Command{
		describeCommand(), describeLogDirsCommand(), alterLogDirsCommand(), updateFeaturesCommand(),
		electLeadersCommand(), listReassignmentsCommand(), reassignCommand(),
		unregisterBrokerCommand(), addVoterCommand(), removeVoterCommand(),
	}
}

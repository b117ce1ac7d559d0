// Package groups holds the commands that back up and change groups' offsets and members.
package groups

import "github.com/kroute/kroute/cli/internal/app"

// Commands returns the family's commands.
func Commands() []*app.Command {
	return []*app.Command{
		resetOffsetsCommand(), exportOffsetsCommand(), deleteOffsetsCommand(),
		deleteGroupsCommand(), removeMembersCommand(),
	}
}

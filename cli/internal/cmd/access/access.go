// Package access holds the commands for access rules, quotas and users.
package access

import "github.com/kroute/kroute/cli/internal/app"

// Commands returns the family's commands.
func Commands() []*app.Command {
	return []*app.Command{
		listRulesCommand(), createRulesCommand(), deleteRulesCommand(), checkAccessCommand(),
		describeQuotasCommand(), alterQuotasCommand(),
		listUsersCommand(), alterUsersCommand(),
		listTokensCommand(), createTokenCommand(), renewTokenCommand(), expireTokenCommand(),
	}
}

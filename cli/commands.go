package cli

import "slices"

// commands lists every command, in the order that help shows within a category.
func commands() []*command {
	return slices.Concat(
		routingCommands(), doctorCommands(),

		// Groups
		groupCommands(),

		// Topics, configs and the cluster
		topicCommands(), recordCommands(), configCommands(), clusterCommands(),

		// Balance
		balanceCommands(),

		// Transactions
		transactionCommands(),

		// Access
		aclCommands(), quotaCommands(), userCommands(),

		// Lab
		labCommands(),

		// Shell
		shellCommands(),
	)
}

package cli

import (
	"slices"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/cmd/access"
	"github.com/kroute/kroute/cli/internal/cmd/cluster"
	"github.com/kroute/kroute/cli/internal/cmd/consumers"
	"github.com/kroute/kroute/cli/internal/cmd/groups"
	"github.com/kroute/kroute/cli/internal/cmd/lab"
	"github.com/kroute/kroute/cli/internal/cmd/oncall"
	"github.com/kroute/kroute/cli/internal/cmd/topics"
	"github.com/kroute/kroute/cli/internal/cmd/transactions"
	"github.com/kroute/kroute/cli/internal/cmd/undo"
)

// commands lists every command, in the order that help shows within a category.
func commands() []*app.Command {
	return slices.Concat(
		[]*app.Command{oncall.HealthCommand(), consumers.LagCommand()},

		oncall.Commands(),

		consumers.Commands(),

		groups.Commands(),

		topics.Commands(),

		cluster.Commands(),

		transactions.Commands(),

		access.Commands(),
		[]*app.Command{undo.Command()},
		undo.SpecCommands(),

		lab.Commands(),

		app.ShellCommands(),
	)
}

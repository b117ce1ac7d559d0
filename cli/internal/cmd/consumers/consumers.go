// Package consumers holds the commands that look at groups and at what they read:
// lag, describe-groups, list-groups, read-records and export-metrics. None of them writes.
package consumers

import (
	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/resolver/inspect"
)

// Commands returns the family's commands, but for [LagCommand].
func Commands() []*app.Command {
	return []*app.Command{readRecordsCommand(), exportMetricsCommand(), listGroupsCommand(), describeGroupsCommand()}
}

// A groupSelection names groups and the partitions in which to look at them.
type groupSelection struct {
	// query is filled in by parse.
	query inspect.LagQuery

	topics []string
}

func (g *groupSelection) flags(more ...cli.Flag) []cli.Flag {
	return append([]cli.Flag{
		app.GroupPattern(&g.query.Pattern),
		app.List(&g.topics, "topic", "count only this `TOPIC`, or TOPIC:0,1 for some of its partitions"),
	}, more...)
}

func (g *groupSelection) parse(in app.Input) (err error) {
	g.query.Groups = in.Operands
	g.query.Topics, err = app.ParseTopics(g.topics)
	return err
}

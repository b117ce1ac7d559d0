// Package topics holds the commands for topics, partitions, records and configs.
package topics

import (
	"context"
	"regexp"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/resolver/change"
	"github.com/kroute/kroute/resolver/inspect"
)

// Commands returns the family's commands.
func Commands() []*app.Command {
	return []*app.Command{
		listTopicsCommand(), describeTopicsCommand(), createTopicsCommand(), deleteTopicsCommand(),
		createPartitionsCommand(), listOffsetsCommand(), deleteRecordsCommand(),
		describeConfigsCommand(), alterConfigsCommand(),
	}
}

// readTopics are the topics of a read, by default all.
type readTopics struct{ *inspect.TopicSelection }

func (t readTopics) flags(more ...cli.Flag) []cli.Flag {
	return append(more,
		app.Bool(&t.ExcludeInternal, "exclude-internal", "leave out Kafka's own topics"),
		app.TopicPattern(&t.Pattern))
}

func (t readTopics) parse(in app.Input) error {
	t.Names = in.Operands
	return nil
}

// writeTopics are the topics of a write, which never covers all unasked.
type writeTopics struct {
	names   []string
	pattern *regexp.Regexp
}

func (t *writeTopics) flags(more ...cli.Flag) []cli.Flag {
	return append(more, app.WholeTopicPattern(&t.pattern))
}

func (t *writeTopics) parse(in app.Input) error {
	t.names = slices.Compact(slices.Sorted(slices.Values(in.Operands)))
	if len(t.names) == 0 && t.pattern == nil {
		return app.Usagef("missing TOPIC")
	}
	return nil
}

func (t *writeTopics) resolve(ctx context.Context, s *app.Session) ([]string, error) {
	if t.pattern == nil {
		return t.names, nil
	}
	return change.MatchTopics(ctx, s.Client, t.pattern)
}

// plannedItems counts the items that a plan would change. Changes to one item stand together.
func plannedItems(plan app.Plan) int {
	entries := slices.DeleteFunc(plan.Entries(), func(e *change.Entry) bool { return e.Status != change.Planned })
	return len(slices.CompactFunc(entries, func(a, b *change.Entry) bool { return a.Item == b.Item }))
}

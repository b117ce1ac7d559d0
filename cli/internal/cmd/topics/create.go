package topics

import (
	"context"
	"math"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
	"github.com/kroute/kroute/resolver/human"
)

type createOptions struct {
	writeTopics
	change.NewTopic
}

func createTopicsCommand() *app.Command {
	o := new(createOptions)
	return &app.Command{
		Name: "create-topics", Category: app.Topics, Operands: "[TOPIC…]", Internal: true,
		Summary: "Create topics, and wait until every broker shows them",
		Details: "--dry-run has the controller check the request, unless --read-only is given too. With " +
			"--if-not-exists, it says how a topic that exists differs from what was asked.",
		Examples: []string{
			"kroute create-topics orders --partitions 12 --replication-factor 3 --config retention.ms=7d",
		},
		Flags: []cli.Flag{
			app.Int(&o.Partitions, "partitions", 1, math.MaxInt32,
				"`N` partitions; by default the cluster's num.partitions"),
			app.Int(&o.ReplicationFactor, "replication-factor", 1, math.MaxInt16,
				"`N` replicas of each; by default the cluster's default.replication.factor"),
			assignmentFlag(&o.Replicas,
				"each partition's brokers, as a `LIST` such as 1:2,2:3, in place of both counts"),
			app.KeyValues(&o.Configs, "config", "set a topic config, as `KEY=VALUE`; 7d and 50GiB serve as values"),
			app.Bool(&o.IfNotExists, "if-not-exists", "a topic that exists is no error, and is left as it is"),
		},
		Parse: o.parse,
		Plan:  o.plan,
	}
}

// assignmentFlag reads kafka-topics' form: partitions apart by commas, and each one's brokers by colons.
func assignmentFlag(to *[][]int32, usage string) cli.Flag {
	return app.Parsed("replica-assignment", usage, func(value string) error {
		for partition, list := range strings.Split(value, ",") {
			brokers, err := app.ParseIDs(list, ":")
			if err != nil {
				return app.Usagef("--replica-assignment: partition %d needs broker ids such as 1:2, not %q",
					partition, list)
			}
			*to = append(*to, brokers)
		}
		return nil
	})
}

func (o *createOptions) plan(ctx context.Context, s *app.Session) (*app.Write, error) {
	want := make([]change.NewTopic, len(o.names))
	for i, name := range o.names {
		want[i] = o.NewTopic
		want[i].Name = name
	}
	plan, err := change.CreateTopics(ctx, s.Client, want...)
	if plan == nil {
		return nil, err
	}
	var differing render.Digest
	for _, c := range plan.Changes {
		if len(c.Differences) > 0 {
			differing.Add(c.Topic, "exists, and is left as it is, but "+strings.Join(c.Differences, "; "))
		}
	}
	for _, line := range differing.Lines("differences") {
		s.Notef("%s", line)
	}
	return &app.Write{
		Plan: plan, Action: "Create " + human.Count(plannedItems(plan), "topic"),
		Report: func() render.Report { return creationsReport(plan.Changes) },
	}, err
}

// A topicRow is a topic that is created or deleted.
type topicRow struct {
	Topic             string  `json:"topic"`
	ID                *string `json:"id"`
	Partitions        *int32  `json:"partitions"`
	ReplicationFactor *int16  `json:"replication_factor"`
	render.Outcome
}

func topicHeaders() []string { return []string{"TOPIC", "PARTITIONS", "REPLICAS"} }

func (r topicRow) cells() []render.Cell {
	return []render.Cell{render.Text(r.Topic), render.Optional(r.Partitions), render.Optional(r.ReplicationFactor)}
}

type creationRow struct {
	topicRow
	Differences []string `json:"differences"`
}

func creationsReport(changes []*change.TopicCreation) render.Report {
	var rows []creationRow
	for _, c := range changes {
		topic := topicRow{
			c.Topic, render.NonEmpty(admin.TopicIDText(c.ID)), render.Known(c.Partitions),
			render.Known(c.ReplicationFactor), render.OutcomeOf(c, "created"),
		}
		rows = append(rows, creationRow{topic, render.OrEmpty(c.Differences)})
	}
	return render.StatusReport(rows, topicHeaders(), creationRow.cells)
}

type growOptions struct {
	writeTopics
	change.Growth
}

func createPartitionsCommand() *app.Command {
	o := new(growOptions)
	return &app.Command{
		Name: "create-partitions", Category: app.Topics, Operands: "[TOPIC…]", Asks: true, Internal: true,
		Summary: "Add partitions to topics",
		Details: "Partitions cannot be taken away again, and adding them changes the partition to which a key is " +
			"sent. It asks only about a --pattern, or one of Kafka's own topics.",
		Examples: []string{"kroute create-partitions orders --partitions 24"},
		Flags: o.flags(
			app.Int(&o.Total, "partitions", 1, math.MaxInt32, "the total, `N`, that each topic is to have"),
			assignmentFlag(&o.Replicas,
				"the brokers of all N partitions, as a `LIST` such as 1:2,2:3; those that exist are not moved"),
			app.Bool(&o.IfExists, "if-exists", "a missing topic is no error"),
		),
		Parse: o.parse,
		Plan:  o.plan,
	}
}

func (o *growOptions) parse(in app.Input) error {
	switch err := o.writeTopics.parse(in); {
	case err != nil:
		return err
	case o.Total == 0:
		return app.Usagef("missing --partitions, the total to reach")
	case o.Replicas != nil && (len(o.Replicas) != int(o.Total) || len(o.names) != 1):
		return app.Usagef("--replica-assignment must list all %d partitions of one topic", o.Total)
	}
	return nil
}

func (o *growOptions) plan(ctx context.Context, s *app.Session) (*app.Write, error) {
	names, err := o.resolve(ctx, s)
	if err != nil {
		return nil, err
	}
	want := make([]change.Growth, len(names))
	for i, name := range names {
		want[i] = o.Growth
		want[i].Topic = name
	}
	plan, err := change.Partitions(ctx, s.Client, want...)
	if plan == nil {
		return nil, err
	}
	return &app.Write{
		Plan: plan, Action: "Add partitions to " + human.Count(plannedItems(plan), "topic"),
		Report: func() render.Report { return growthReport(plan.Changes) },
	}, err
}

type growthRow struct {
	Topic string `json:"topic"`
	Old   *int32 `json:"old_partitions"`
	New   int32  `json:"partitions"`
	render.Outcome
}

func growthReport(changes []*change.PartitionsChange) render.Report {
	var rows []growthRow
	for _, c := range changes {
		rows = append(rows, growthRow{c.Topic, render.Known(c.Old), c.New, render.OutcomeOf(c, "created")})
	}
	return render.StatusReport(rows, []string{"TOPIC", "OLD", "NEW"}, func(r growthRow) []render.Cell {
		return []render.Cell{render.Text(r.Topic), render.Optional(r.Old), render.Number(r.New)}
	})
}

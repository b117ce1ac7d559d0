package cluster

import (
	"context"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver/change"
	"github.com/kroute/kroute/resolver/human"
)

type alterLogDirsOptions struct {
	app.Selection
	waitOptions
	brokers []int32
	dir     string
}

func alterLogDirsCommand() *app.Command {
	o := new(alterLogDirsOptions)
	return &app.Command{
		Name: "alter-log-dirs", Category: app.Cluster, Operands: "[TOPIC…]", Asks: true,
		Summary: "Move replicas to another log directory of their broker",
		Details: `A topic without partitions means those of its partitions that the broker holds. Moving a replica
			to the directory that it is in cancels a move in progress.`,
		Examples: []string{"kroute alter-log-dirs orders:0,1 --broker 2 --dir /data/disk2 --wait"},
		Flags: o.Flags(
			app.WholeTopicPattern(&o.Pattern),
			app.IDs(&o.brokers, "broker", "the `BROKER` whose replicas move"),
			app.String(&o.dir, "dir", "the `PATH` to move them to, as describe-log-dirs shows it"),
			app.Bool(&o.wait, "wait", "wait until the data is copied"),
			app.WaitTimeout(&o.waitTimeout),
		),
		Parse: o.parse,
		Plan:  o.plan,
	}
}

func (o *alterLogDirsOptions) parse(in app.Input) error {
	if err := o.Parse(in); err != nil {
		return err
	}
	if len(o.Set) == 0 && o.Pattern == nil || len(o.brokers) != 1 || o.dir == "" {
		return app.Usagef("name the topics, one --broker and a --dir")
	}
	return nil
}

func (o *alterLogDirsOptions) plan(ctx context.Context, s *app.Session) (*app.Write, error) {
	if err := o.Match(ctx, s); err != nil {
		return nil, err
	}
	moves, err := change.LogDirs(ctx, s.Client, o.brokers[0], o.dir, o.Set)
	if moves == nil {
		return nil, err
	}
	write := &app.Write{
		Plan: moves, Action: "Move " + human.Count(moves.Count(change.Planned), "replica"),
		Report: func() render.Report { return dirMovesReport(moves.Changes) },
	}
	if o.wait {
		write.Then = func(context.Context) error { return o.follow(s, moves) }
	}
	return write, err
}

type dirMoveRow struct {
	Broker    int32  `json:"broker"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Old       string `json:"old_dir"`
	New       string `json:"dir"`
	render.Outcome
}

func dirMovesReport(changes []*change.MoveChange) render.Report {
	var rows []dirMoveRow
	for _, c := range changes {
		for _, d := range c.Dirs {
			rows = append(rows, dirMoveRow{d.Broker, d.Topic, d.Partition, d.From, d.To, moveOutcome(c, "moving")})
		}
	}
	headers := []string{"BROKER", "TOPIC", "PARTITION", "OLD", "NEW"}
	return render.StatusReport(rows, headers, func(r dirMoveRow) []render.Cell {
		return []render.Cell{
			render.Number(r.Broker), render.Text(r.Topic), render.Number(r.Partition),
			render.Text(r.Old), render.Text(r.New),
		}
	})
}

package cluster

import (
	"context"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/render"
)

type describeLogDirsOptions struct {
	app.Selection
	brokers   []int32
	topicList string
	replicas  bool
}

func describeLogDirsCommand() *app.Command {
	o := new(describeLogDirsOptions)
	return &app.Command{
		Name: "describe-log-dirs", Category: app.Cluster, Operands: "[TOPIC…]",
		Summary: "Show what each broker's log directories hold",
		Details: `The table has a row for each directory, or for each replica if topics are named or --replicas is
			given. JSON always has both. A broker that is down is named, and the exit code is then 3.`,
		Examples: []string{"kroute describe-log-dirs", "kroute describe-log-dirs orders --broker 2"},
		Flags: o.Flags(
			app.TopicPattern(&o.Pattern),
			app.Alias("broker-list", app.IDs(&o.brokers, "broker", "only these `BROKER` ids")),
			app.String(&o.topicList, "topic-list", "only these topics, as a `LIST` with commas"),
			app.Bool(&o.replicas, "replicas", "show a row for each replica"),
		),
		Parse: o.parse,
		Run:   o.run,
	}
}

func (o *describeLogDirsOptions) parse(in app.Input) error {
	if err := o.Parse(in); err != nil {
		return err
	}
	if o.topicList != "" && o.Pattern != nil {
		return app.Usagef("give either --topic-list or --pattern, not both")
	}
	for _, topic := range strings.Fields(strings.ReplaceAll(o.topicList, ",", " ")) {
		o.Set.Add(topic)
	}
	return nil
}

type logDir struct {
	Broker     int32           `json:"broker"`
	Dir        string          `json:"dir"`
	Offline    bool            `json:"offline"`
	Cordoned   bool            `json:"cordoned"`
	Size       *int64          `json:"size"`
	Total      *int64          `json:"total_bytes"`
	Usable     *int64          `json:"usable_bytes"`
	Partitions []logDirReplica `json:"partitions"`
}

type logDirReplica struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Size      int64  `json:"size"`
	OffsetLag *int64 `json:"offset_lag"`
	Future    bool   `json:"future"`
}

func (o *describeLogDirsOptions) run(ctx context.Context, s *app.Session) error {
	if err := o.Match(ctx, s); err != nil {
		return err
	}
	var all kadm.DescribedAllLogDirs
	var err error
	if len(o.brokers) > 0 {
		all, err = s.Client.DescribeLogDirs(ctx, o.Set, o.brokers...)
	} else {
		all, err = s.Client.DescribeAllLogDirs(ctx, o.Set)
	}
	dirs := render.MapEach(all.Sorted(), logDirOf)
	if len(o.Set) > 0 || o.replicas {
		return s.Print(replicasReport(dirs), err)
	}
	headers := []string{"BROKER", "DIR", "STATE", "REPLICAS", "SIZE", "FREE", "CAPACITY"}
	return s.Print(render.TableReport(dirs, headers, logDir.cells), err)
}

func logDirOf(d *kadm.DescribedLogDir) logDir {
	dir := logDir{
		Broker: d.Broker, Dir: d.Dir, Offline: d.Err != nil, Cordoned: d.IsCordoned,
		Total: render.Known(d.TotalBytes), Usable: render.Known(d.UsableBytes),
	}
	if d.Err == nil {
		dir.Size = new(d.Size())
		dir.Partitions = render.MapEach(d.Topics.Sorted(), func(p *kadm.DescribedLogDirPartition) logDirReplica {
			return logDirReplica{p.Topic, p.Partition, p.Size, render.Known(p.OffsetLag), p.IsFuture}
		})
	}
	return dir
}

func (d logDir) cells() []render.Cell {
	state, replicas := render.Text("online"), render.Number(len(d.Partitions))
	if d.Offline {
		state, replicas = render.Text("offline").In(render.Bad), render.Unknown()
	} else if d.Cordoned {
		state = render.Text("cordoned").In(render.Warn)
	}
	return []render.Cell{
		render.Number(d.Broker), render.Text(d.Dir), state, replicas,
		render.OptionalBytes(d.Size), render.OptionalBytes(d.Usable), render.OptionalBytes(d.Total),
	}
}

func replicasReport(dirs []logDir) render.Report {
	report := render.NewReport(dirs, func(p *render.Page) {
		p.Table("BROKER", "DIR", "TOPIC", "PARTITION", "SIZE", "OFFSET-LAG", "FUTURE")
		for _, d := range dirs {
			for _, r := range d.Partitions {
				p.Row(render.Number(d.Broker), render.Text(d.Dir), render.Text(r.Topic), render.Number(r.Partition),
					render.ByteSize(r.Size), render.Optional(r.OffsetLag), render.YesNo(r.Future))
			}
		}
	})
	if !slices.ContainsFunc(dirs, func(d logDir) bool { return len(d.Partitions) > 0 }) {
		report.Answered = 0
	}
	return report
}

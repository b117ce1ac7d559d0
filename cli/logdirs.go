package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/urfave/cli/v2"
)

func describeLogDirsCommand() *command {
	return &command{
		name: "describe-log-dirs", category: categoryCluster, operands: "[TOPIC…]",
		summary:  "Show what each broker's log directories hold",
		details:  "The table has a row for each directory, or for each replica if topics are named or --replicas is given. JSON always has both.",
		examples: []string{"kroute describe-log-dirs", "kroute describe-log-dirs orders --broker 2"},
		flags: selectionFlags(
			&cli.StringSliceFlag{Name: "broker", Aliases: []string{"broker-list"}, Usage: "only these `BROKER` ids"},
			stringFlag("topic-list", "only these topics, as a `LIST` with commas"),
			boolFlag("replicas", "show a row for each replica"),
		),
		run: runDescribeLogDirs,
	}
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

func runDescribeLogDirs(ctx context.Context, s *session) error {
	set, setErr := s.selection()
	brokers, err := s.idList("broker")
	if err = cmp.Or(setErr, err); err != nil {
		return err
	}
	for _, topic := range strings.FieldsFunc(s.flags.String("topic-list"), func(r rune) bool { return r == ',' || r == ' ' }) {
		set.Add(topic)
	}
	var all kadm.DescribedAllLogDirs
	if len(brokers) > 0 {
		all, err = s.admin.DescribeLogDirs(ctx, set, brokers...)
	} else {
		all, err = s.admin.DescribeAllLogDirs(ctx, set)
	}
	var dirs []logDir
	for _, d := range all.Sorted() {
		dir := logDir{Broker: d.Broker, Dir: d.Dir, Offline: d.Err != nil, Cordoned: d.IsCordoned, Total: known(d.TotalBytes), Usable: known(d.UsableBytes)}
		if d.Err == nil {
			dir.Size, dir.Partitions = new(d.Size()), []logDirReplica{}
		}
		for _, p := range d.Topics.Sorted() {
			dir.Partitions = append(dir.Partitions, logDirReplica{p.Topic, p.Partition, p.Size, known(p.OffsetLag), p.IsFuture})
		}
		dirs = append(dirs, dir)
	}
	if len(set) == 0 && !s.flags.Bool("replicas") {
		return s.print(tableReport(dirs, []string{"BROKER", "DIR", "STATE", "REPLICAS", "SIZE", "FREE", "CAPACITY"}, logDir.row), err)
	}
	r := newReport(dirs, func(p *page) {
		p.table("BROKER", "DIR", "TOPIC", "PARTITION", "SIZE", "OFFSET-LAG", "FUTURE")
		for _, d := range dirs {
			for _, r := range d.Partitions {
				p.row(number(d.Broker), text(d.Dir), text(r.Topic), number(r.Partition), byteSize(r.Size), optional(r.OffsetLag), yesNo(r.Future))
			}
		}
	})
	if !slices.ContainsFunc(dirs, func(d logDir) bool { return len(d.Partitions) > 0 }) {
		r.answered = 0
	}
	return s.print(r, err)
}

func (d logDir) row() []cell {
	state, replicas := text("online"), number(len(d.Partitions))
	if d.Offline {
		state, replicas = text("offline").in(toneBad), unknown()
	} else if d.Cordoned {
		state = text("cordoned").in(toneWarn)
	}
	return []cell{number(d.Broker), text(d.Dir), state, replicas, optionalBytes(d.Size), optionalBytes(d.Usable), optionalBytes(d.Total)}
}

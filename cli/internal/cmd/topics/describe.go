package topics

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/diagnose"
	"github.com/kroute/kroute/resolver/inspect"
)

type describeOptions struct{ inspect.TopicQuery }

func describeTopicsCommand() *app.Command {
	o := new(describeOptions)
	topics := readTopics{&o.TopicSelection}
	return &app.Command{
		Name: "describe-topics", Category: app.Topics, Operands: "[TOPIC…]",
		Summary: "Show each partition's leader, replicas and in-sync replicas",
		Details: "A partition is shown if it matches any of the four partition filters that is given, or if that " +
			"cannot be told. The minimum ISR is the one that Kafka applies: min.insync.replicas, or the " +
			"number of replicas if that is less. A replica that a reassignment is still adding does not make " +
			"its partition under-replicated.\n\n" +
			"Where a partition has eligible leader replicas, which are out of sync and can lead without loss, " +
			"the table has the column ELR. TSV leaves it out.",
		Examples: []string{
			"kroute describe-topics orders --offsets", "kroute describe-topics --under-replicated-partitions",
		},
		Flags: topics.flags(
			app.Bool(&o.Only.UnderReplicated, "under-replicated-partitions",
				"only partitions with a replica that is out of sync"),
			app.Bool(&o.Only.Unavailable, "unavailable-partitions", "only partitions with no leader"),
			app.Bool(&o.Only.UnderMinISR, "under-min-isr-partitions",
				"only partitions with no leader, or fewer in-sync replicas than the minimum"),
			app.Bool(&o.Only.AtMinISR, "at-min-isr-partitions", "only partitions with just the minimum in sync"),
			app.Bool(&o.WithOverrides, "topics-with-overrides", "only topics that have configs of their own"),
			app.String(&o.ID, "topic-id", "only the topic with this `ID`"),
			app.Bool(&o.IfExists, "if-exists", "a missing topic is no error"),
			app.Bool(&o.Offsets, "offsets", "add each partition's start and end offsets"),
		),
		Parse: topics.parse,
		Run:   o.run,
	}
}

type describedTopic struct {
	Topic             string  `json:"topic"`
	ID                *string `json:"id"`
	Internal          bool    `json:"internal"`
	PartitionCount    int     `json:"partition_count"`
	ReplicationFactor int     `json:"replication_factor"`
	MinISR            *int    `json:"min_isr"`
	EffectiveMinISR   *int    `json:"effective_min_isr"`
	// Configs are the topic's own, or null if they could not be read.
	Configs    map[string]*string   `json:"configs"`
	Partitions []describedPartition `json:"partitions"`
}

type describedPartition struct {
	Partition       int32            `json:"partition"`
	Leader          *int32           `json:"leader"`
	LeaderEpoch     *int32           `json:"leader_epoch"`
	Replicas        []int32          `json:"replicas"`
	ISR             []int32          `json:"isr"`
	ELR             []int32          `json:"elr"`
	LastKnownELR    []int32          `json:"last_known_elr"`
	OfflineReplicas []int32          `json:"offline_replicas"`
	Adding          []int32          `json:"adding_replicas,omitempty"`
	Removing        []int32          `json:"removing_replicas,omitempty"`
	Offline         bool             `json:"offline"`
	UnderMinISR     diagnose.Verdict `json:"under_min_isr"`
	Start           *int64           `json:"start"`
	End             *int64           `json:"end"`

	underReplicated bool
}

func (o *describeOptions) run(ctx context.Context, s *app.Session) error {
	topics, err := inspect.DescribeTopics(ctx, s.Client, o.TopicQuery)
	s.NoteIfNone("topic", len(topics), err)
	rows := render.MapEach(topics, describedTopicOf)
	return s.Print(render.NewReport(rows, func(p *render.Page) {
		drawTopics(p, rows)
		o.drawPartitions(p, rows)
	}), err)
}

func describedTopicOf(t *inspect.DescribedTopic) describedTopic {
	// Kafka counts the replicas that a move is still adding.
	mostReplicas := t.ReplicationFactor
	for _, p := range t.Partitions {
		mostReplicas = max(mostReplicas, len(p.Replicas))
	}
	return describedTopic{
		Topic: t.Topic, ID: render.NonEmpty(admin.TopicIDText(t.ID)), Internal: t.Internal,
		PartitionCount: t.PartitionCount, ReplicationFactor: t.ReplicationFactor, Configs: t.Configs,
		MinISR:          render.Known(t.MinISR),
		EffectiveMinISR: render.Known(diagnose.EffectiveMinISR(t.MinISR, mostReplicas)),
		Partitions: render.MapEach(t.Partitions, func(p *inspect.DescribedPartition) describedPartition {
			row := describedPartition{
				Partition: p.Partition, Leader: render.Known(p.Leader), LeaderEpoch: render.Known(p.LeaderEpoch),
				Replicas: render.OrEmpty(p.Replicas), ISR: render.OrEmpty(p.ISR),
				OfflineReplicas: render.OrEmpty(p.OfflineReplicas), Adding: p.Adding, Removing: p.Removing,
				Offline: p.Leader < 0, UnderMinISR: t.UnderMinISR(*p), underReplicated: p.UnderReplicated(),
				Start: render.Known(p.Start), End: render.Known(p.End),
			}
			if p.Eligible != nil {
				row.ELR = render.OrEmpty(p.Eligible.Replicas)
				row.LastKnownELR = render.OrEmpty(p.Eligible.LastKnown)
			}
			return row
		}),
	}
}

func drawTopics(p *render.Page, topics []describedTopic) {
	p.Aside("TOPIC", "ID", "PARTITIONS", "REPLICAS", "MIN-ISR", "CONFIGS")
	for _, t := range topics {
		var configs []string
		for _, key := range slices.Sorted(maps.Keys(t.Configs)) {
			value := "(hidden)"
			if t.Configs[key] != nil {
				value = *t.Configs[key]
			}
			configs = append(configs, key+"="+value)
		}
		if t.Configs == nil {
			configs = []string{"(not known)"}
		}
		p.Row(render.Text(t.Topic), render.OptionalText(t.ID), render.Number(t.PartitionCount),
			render.Number(t.ReplicationFactor), render.Optional(t.EffectiveMinISR),
			render.Text(strings.Join(configs, " ")))
	}
}

func (o *describeOptions) drawPartitions(p *render.Page, topics []describedTopic) {
	showsELR := !p.TSV && slices.ContainsFunc(topics, func(t describedTopic) bool {
		return slices.ContainsFunc(t.Partitions, func(p describedPartition) bool { return len(p.ELR) > 0 })
	})
	headers := []string{"TOPIC", "PARTITION", "LEADER", "REPLICAS", "ISR"}
	if showsELR {
		headers = append(headers, "ELR")
	}
	headers = append(headers, "STATE")
	if o.Offsets {
		headers = append(headers, "START", "END")
	}
	p.Table(headers...)
	for _, t := range topics {
		for _, part := range t.Partitions {
			cells := []render.Cell{
				render.Text(t.Topic), render.Number(part.Partition), render.Optional(part.Leader),
				render.Numbers(part.Replicas), render.Numbers(part.ISR),
			}
			if showsELR {
				cells = append(cells, render.Numbers(part.ELR))
			}
			cells = append(cells, part.state(), render.Optional(part.Start), render.Optional(part.End))
			p.Row(cells[:len(headers)]...)
		}
	}
}

func (p describedPartition) state() render.Cell {
	switch {
	case p.Offline:
		return render.Text("offline").In(render.Bad)
	case p.UnderMinISR == diagnose.Yes:
		return render.Text("under-min-isr").In(render.Bad)
	case p.underReplicated:
		return render.Text("under-replicated").In(render.Warn)
	case len(p.Adding)+len(p.Removing) > 0:
		return render.Text("reassigning").In(render.Warn)
	}
	return render.Text("ok")
}

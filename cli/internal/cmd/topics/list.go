package topics

import (
	"context"
	"strings"
	"time"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/diagnose"
	"github.com/kroute/kroute/resolver/human"
	"github.com/kroute/kroute/resolver/inspect"
)

type listOptions struct{ inspect.TopicListQuery }

func listTopicsCommand() *app.Command {
	o := new(listOptions)
	topics := readTopics{&o.TopicSelection}
	return &app.Command{
		Name: "list-topics", Category: app.Topics, Operands: "[TOPIC…]",
		Summary: "List topics, with their health",
		Details: "OFFLINE counts the partitions that have no leader, and UNDER-REPLICATED, which TSV leaves out, " +
			"those with a replica out of sync. With --sizes, a broker that does not answer within a third of " +
			"--timeout is named, and the sizes that it would add to are shown as lower bounds.\n\n" +
			"--idle goes by the records' own timestamps, and needs Kafka 3.0. A topic whose last write is not " +
			"known, for example because all its records have expired, is listed too, with IDLE as \"cannot " +
			"tell\". READERS are the groups with a commit or an assignment.",
		Examples: []string{
			"kroute list-topics", "kroute list-topics --sizes --exclude-internal",
			"kroute list-topics --idle 30d --pattern '^test-'",
		},
		Flags: topics.flags(
			app.Bool(&o.Sizes, "sizes", "add the bytes on disk, over all replicas"),
			app.Period(&o.IdleFor, "idle",
				"only topics with no write for this `DURATION`, with their size and readers", "30d or 12h"),
		),
		Parse: topics.parse,
		Run:   o.run,
	}
}

type listedTopic struct {
	Topic             string  `json:"topic"`
	ID                *string `json:"id"`
	Internal          bool    `json:"internal"`
	Partitions        int     `json:"partitions"`
	ReplicationFactor int     `json:"replication_factor"`
	Offline           int     `json:"offline_partitions"`
	UnderReplicated   int     `json:"under_replicated_partitions"`
	sizeRow
	*idleRow
}

type sizeRow struct {
	// Size is null unless every replica was measured, and SizeAtLeast then sums those that were.
	Size        *int64 `json:"size"`
	SizeAtLeast *int64 `json:"size_at_least,omitempty"`
}

func sizeRowOf(usage inspect.TopicUsage) sizeRow {
	if usage.SizeKnown {
		return sizeRow{Size: &usage.Size}
	}
	return sizeRow{SizeAtLeast: &usage.Size}
}

func (r sizeRow) cell() render.Cell {
	if r.SizeAtLeast != nil && *r.SizeAtLeast > 0 {
		return render.Measuref(">=%s", human.Size(*r.SizeAtLeast))
	}
	return render.OptionalBytes(r.Size)
}

type idleRow struct {
	Idle diagnose.Verdict `json:"idle"`
	activityRow
}

type activityRow struct {
	// LastWrite is the newest record's time, in Unix milliseconds.
	LastWrite *int64 `json:"last_write_timestamp"`
	// Readers is null if none was found and some group could not be read.
	Readers []string `json:"readers"`
}

func activityRowOf(usage inspect.TopicUsage) activityRow {
	row := activityRow{Readers: usage.Readers}
	if usage.ReadersKnown {
		row.Readers = render.OrEmpty(usage.Readers)
	}
	if !usage.LastWrite.IsZero() {
		row.LastWrite = new(usage.LastWrite.UnixMilli())
	}
	return row
}

func (r *idleRow) cells() []render.Cell {
	written := render.Instant(r.LastWrite)
	if r.LastWrite != nil {
		written = written.Shown(human.Duration(time.Since(time.UnixMilli(*r.LastWrite)).Round(time.Second)) + " ago")
	}
	readers := render.Text(strings.Join(r.Readers, ","))
	if r.Readers != nil && len(r.Readers) == 0 {
		readers = render.Text("(none)")
	}
	return []render.Cell{written, render.Text(r.Idle.String()), readers}
}

func (o *listOptions) run(ctx context.Context, s *app.Session) error {
	o.Sizes = o.Sizes || o.IdleFor > 0
	topics, err := inspect.ListTopics(ctx, s.Client, o.TopicListQuery)
	s.NoteIfNone("topic", len(topics), err)
	rows := render.MapEach(topics, func(t *inspect.ListedTopic) listedTopic {
		row := listedTopic{
			Topic: t.Topic, ID: render.NonEmpty(admin.TopicIDText(t.ID)), Internal: t.IsInternal,
			Partitions: len(t.Partitions), ReplicationFactor: t.ReplicationFactor,
			Offline: t.Offline, UnderReplicated: t.UnderReplicated,
		}
		if o.Sizes {
			row.sizeRow = sizeRowOf(t.Usage)
		}
		if o.IdleFor > 0 {
			row.idleRow = &idleRow{t.Idle, activityRowOf(t.Usage)}
		}
		return row
	})
	return s.Print(render.NewReport(rows, func(p *render.Page) { o.draw(p, rows) }), err)
}

func (o *listOptions) draw(p *render.Page, rows []listedTopic) {
	// Scripts count the columns of TSV, and an idle topic's row has enough of its own.
	showsReplication := !p.TSV && o.IdleFor == 0
	headers := []string{"TOPIC", "PARTITIONS", "REPLICAS", "OFFLINE"}
	if showsReplication {
		headers = append(headers, "UNDER-REPLICATED")
	}
	if o.Sizes {
		headers = append(headers, "SIZE")
	}
	if o.IdleFor > 0 {
		headers = append(headers, "LAST-WRITE", "IDLE", "READERS")
	}
	p.Table(headers...)
	for _, t := range rows {
		cells := []render.Cell{
			render.Text(t.Topic), render.Number(t.Partitions), render.Number(t.ReplicationFactor),
			troubleCount(t.Offline, render.Bad),
		}
		if showsReplication {
			cells = append(cells, troubleCount(t.UnderReplicated, render.Warn))
		}
		if o.Sizes {
			cells = append(cells, t.cell())
		}
		if t.idleRow != nil {
			cells = append(cells, t.cells()...)
		}
		p.Row(cells...)
	}
}

func troubleCount(n int, tone render.Tone) render.Cell {
	if n == 0 {
		tone = render.Plain
	}
	return render.Number(n).In(tone)
}

package change

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// A moveRecord is one partition in an undo file.
type moveRecord struct {
	Topic     string `json:"topic"`
	TopicID   []byte `json:"topic_id"`
	Partition int32  `json:"partition"`
	// Before and After are empty if only directories changed.
	Before      []int32     `json:"before,omitempty"`
	After       []int32     `json:"after,omitempty"`
	Dirs        []dirRecord `json:"log_dirs,omitempty"`
	Throttle    int64       `json:"throttle,omitempty"`
	DirThrottle int64       `json:"log_dir_throttle,omitempty"`
}

type dirRecord struct {
	Broker int32  `json:"broker"`
	Before string `json:"before"`
	After  string `json:"after"`
}

func (m *mover) remember(undo *undoRecords, changes []*MoveChange) {
	undo.store = m.want.Store
	for _, c := range changes {
		record := moveRecord{
			Topic: c.Topic, TopicID: c.found.TopicID[:], Partition: c.Partition,
			Throttle: m.want.Throttle, DirThrottle: m.want.DirThrottle,
		}
		if !c.dirsOnly {
			record.Before, record.After = c.before(), c.New
		}
		for _, d := range c.Dirs {
			if before := dirBefore(d); before != "" && slices.Contains(c.before(), d.Broker) {
				record.Dirs = append(record.Dirs, dirRecord{Broker: d.Broker, Before: before, After: d.To})
			}
		}
		undo.Moves = append(undo.Moves, record)
	}
}

// moveSection is the moves of an undo, with the store for the throttle on the way back.
type moveSection struct {
	records []moveRecord
	store   Store
}

// plan moves the partitions back, under the throttle that they came under. One that
// is still on its way is cancelled.
func (s moveSection) plan(ctx context.Context, client *admin.Client) ([]Change, error) {
	want := Reassignment{Additional: true, Store: s.store}
	records := map[resolver.Item]moveRecord{}
	for _, r := range s.records {
		records[resolver.PartitionItem(r.Topic, r.Partition)] = r
		want.Throttle, want.DirThrottle = r.Throttle, r.DirThrottle
		if len(r.Before) > 0 {
			want.Targets.Assign(r.Topic, r.Partition, r.Before)
		}
		for _, d := range r.Dirs {
			back := admin.DirMove{Broker: d.Broker, Topic: r.Topic, Partition: r.Partition, To: d.Before}
			want.Dirs = append(want.Dirs, back)
		}
	}

	m := newMover(client, want)
	m.undoing = true
	changes, readErr := m.readWithBrokers(ctx)
	// A topic that is gone has no change, and must not count against the others.
	failureOf := attribute(changes, resolver.Ignore(readErr, kerr.UnknownTopicOrPartition))
	for _, c := range changes {
		record := records[c.Item]
		switch failure := failureOf(c); {
		case !slices.Equal(c.found.TopicID[:], record.TopicID):
			c.changedAgainf("the topic was deleted and made again")
		case failure != nil:
			c.fail(failure)
		case c.stage() == Moving:
			c.Status = Unchanged
		case c.stage() == Differs && !record.explains(c):
			c.changedAgainf("%s", c.whereabouts())
		}
	}
	m.judge(ctx, changes)
	planned, err := changesOf(newPlan(ctx, client, m.operation(), changes))
	return planned, failuresOf(nil, readErr, err)
}

// explains reports whether a partition is at one end of the recorded move, or between them.
func (r moveRecord) explains(c *MoveChange) bool {
	for i, d := range c.Dirs {
		if at := dirBefore(d); at != "" && at != r.Dirs[i].Before && at != r.Dirs[i].After {
			return false
		}
	}
	switch {
	case c.dirsOnly:
		return true
	case c.found.Heading != nil:
		return sameBrokers(c.found.Heading, r.After)
	}
	// A move that was cancelled leaves the old replicas in another order.
	return slices.Equal(c.found.From, r.After) || sameBrokers(c.found.From, r.Before) && !sameBrokers(r.Before, r.After)
}

package change

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// CancelReassignment plans to stop whatever moves are in progress among the
// partitions of want. In each change, Old is where the partition is heading and New
// where it came from. Call [Moves.ReleaseThrottle] after Apply.
func CancelReassignment(ctx context.Context, client *admin.Client, want Reassignment) (*Moves, error) {
	ctx, cancel := client.Resolver().WithDeadline(ctx)
	defer cancel()
	m := newMover(client, want)
	changes, readErr := m.read(ctx, want, following)
	if readErr != nil && len(changes) == 0 {
		return nil, readErr
	}
	for _, c := range changes {
		c.reverse()
	}
	plan, err := newPlan(ctx, client, operation[*MoveChange]{
		noUndo:    "what was copied is deleted; to move after all, run the plan again",
		validate:  needsOnCluster[*MoveChange](client, kadm.OpAlter),
		lookAgain: m.lookBeforeCancel,
		write:     m.cancel,
	}, changes)
	if plan == nil {
		return nil, err
	}
	return &Moves{plan, m}, resolver.Join(readErr, err)
}

// reverse makes a change lead from where the partition is heading back to where it is.
func (c *MoveChange) reverse() {
	c.Old, c.New, c.Bytes = c.found.From, c.found.From, 0
	c.found.To = c.New
	c.Dirs = slices.DeleteFunc(c.Dirs, func(d admin.DirMove) bool { return d.Heading == "" || d.From == "" })
	for i, d := range c.Dirs {
		c.Dirs[i].From, c.Dirs[i].To = d.Heading, d.From
	}
	switch {
	case c.found.Heading != nil:
		c.Old = c.found.Heading
		if err := refuseUncleanCancel(c.found); err != nil {
			c.fail(err)
		}
	case len(c.Dirs) == 0:
		c.Status = Unchanged
		return
	}
	c.Stage = ""
}

func (m *mover) lookBeforeCancel(ctx context.Context, changes []*MoveChange) error {
	read, err := m.read(ctx, wantOf(changes), following)
	current := movesByItem(read)
	for _, c := range changes {
		now := current[c.Item]
		if now == nil || now.Stage == Unread {
			continue
		}
		asFound := slices.Equal(now.found.From, c.found.From) && slices.Equal(now.found.Heading, c.found.Heading)
		for i, d := range now.Dirs {
			asFound = asFound && d.Heading == c.Dirs[i].Heading
		}
		switch {
		case now.found.TopicID != c.found.TopicID:
			c.stalef("the topic was deleted and made again")
		case !asFound:
			c.stalef("%s", now.whereabouts())
		case now.found.Heading != nil:
			if err := refuseUncleanCancel(now.found); err != nil {
				c.fail(err)
			}
		}
	}
	return err
}

func (m *mover) cancel(ctx context.Context, changes []*MoveChange) error {
	dirsErr := m.admin.MoveDirs(ctx, wantOf(changes).Dirs)
	var moving kadm.TopicsSet
	for _, c := range changes {
		if c.found.Heading != nil {
			moving.Add(c.Topic, c.Partition)
		}
	}
	_, err := m.admin.CancelPartitionReassignments(ctx, moving)
	return resolver.Join(dirsErr, err)
}

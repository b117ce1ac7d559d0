package change

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

func (m *mover) operation() operation[*MoveChange] {
	return operation[*MoveChange]{
		allOrNothing: !m.undoing,
		validate: func(ctx context.Context, changes []*MoveChange) error {
			mayMove := needsOnCluster[*MoveChange](m.admin, kadm.OpAlter)
			return resolver.Join(mayMove(ctx, changes), m.validateThrottle(ctx, changes))
		},
		lookAgain: func(ctx context.Context, changes []*MoveChange) error {
			return m.lookAgain(ctx, changes, m.want.Additional)
		},
		write:    m.write,
		remember: m.remember,
	}
}

func (m *mover) lookAgain(ctx context.Context, changes []*MoveChange, additional bool) error {
	want := wantOf(changes)
	want.Additional = additional
	read, err := m.read(ctx, want, planning)
	current := movesByItem(read)
	for _, c := range changes {
		if now := current[c.Item]; now != nil && now.Stage != Unread {
			c.compare(now)
		}
	}
	return err
}

// compare fails the change unless the partition is as it was found. Having come
// nearer to where the change wants it does not count.
func (c *MoveChange) compare(now *MoveChange) {
	if now.found.TopicID != c.found.TopicID {
		c.stalef("the topic was deleted and made again")
		return
	}
	asFound := slices.Equal(now.found.From, c.found.From) && slices.Equal(now.found.Heading, c.found.Heading)
	for i, d := range now.Dirs {
		asFound = asFound && d.From == c.Dirs[i].From && d.Heading == c.Dirs[i].Heading
	}
	if !asFound && now.stage() == Differs {
		c.stalef("%s", now.whereabouts())
		return
	}
	if err := now.obstacle(); err != nil {
		c.fail(err)
		return
	}
	c.found = now.found
}

// whereabouts says where the partition was found.
func (c *MoveChange) whereabouts() string {
	text := "it is now on " + brokersText(c.found.From)
	if c.found.Heading != nil {
		text += ", moving to " + brokersText(c.found.Heading)
	}
	for _, d := range c.Dirs {
		if d.From != "" {
			text += "; " + brokersText([]int32{d.Broker}) + " has it in " + d.From
		}
		if d.Heading != "" {
			text += ", moving to " + d.Heading
		}
	}
	return text
}

// write starts as many of the changes as MaxMoves allows, and queues the others.
func (m *mover) write(ctx context.Context, changes []*MoveChange) error {
	var begun, waiting []*MoveChange
	for _, c := range changes {
		if c.Begun() {
			begun = append(begun, c)
		} else {
			waiting = append(waiting, c)
		}
	}
	places := len(waiting)
	if m.want.MaxMoves > 0 {
		places = min(places, max(0, m.want.MaxMoves-len(begun)))
	}
	// The move that an undo cancels can have a throttle that the undone run did not set.
	releases := m.undoing && (m.isThrottled() || slices.ContainsFunc(changes, (*MoveChange).mustCancelFirst))
	err := m.start(ctx, append(begun, waiting[:places]...))
	for _, c := range waiting[places:] {
		c.Status, c.Stage = Done, Queued
	}
	stopQueueOnFailure(changes)
	if releases {
		outcome, releaseErr := m.release(ctx, changes, asFarAsPossible)
		for _, c := range changes {
			c.ThrottleLeft = outcome.Left
		}
		err = resolver.Join(err, releaseErr)
	}
	return err
}

// stopQueueOnFailure starts nothing more once a move has gone wrong, or someone has cancelled one.
func stopQueueOnFailure(changes []*MoveChange) {
	if !slices.ContainsFunc(changes, func(c *MoveChange) bool { return c.Status == Failed || c.Status == Unknown }) {
		return
	}
	for _, c := range changes {
		if c.Stage == Queued {
			c.abandon()
			c.Stage = ""
		}
	}
}

// start sets the throttle, starts the moves, and records how each of them ended.
func (m *mover) start(ctx context.Context, changes []*MoveChange) error {
	var startErr error
	started := false
	throttleErr := m.underThrottle(ctx, changes, func() {
		started = true
		startErr = m.send(ctx, changes)
	})
	if !started {
		for _, c := range changes {
			c.abandon()
		}
		return resolver.Wrap(throttleErr, "nothing was moved, as the throttle could not be set")
	}
	return resolver.Join(startErr, throttleErr)
}

func (m *mover) send(ctx context.Context, changes []*MoveChange) error {
	var reversing kadm.TopicsSet
	for _, c := range changes {
		if c.mustCancelFirst() {
			reversing.Add(c.Topic, c.Partition)
		}
	}
	_, cancelErr := m.admin.CancelPartitionReassignments(ctx, reversing)
	changes = dropFailed(changes, cancelErr)

	var targets kadm.AlterPartitionAssignmentsReq
	for _, c := range changes {
		if !c.found.Done() && !slices.Equal(c.found.Heading, c.New) {
			targets.Assign(c.Topic, c.Partition, c.New)
		}
	}
	// Fewer replicas are a risk of the plan, which the caller has accepted.
	_, assignErr := m.admin.With(admin.AllowFewerReplicas()).AlterPartitionAssignments(ctx, targets)
	changes = dropFailed(changes, assignErr)

	dirsErr := m.admin.MoveDirs(ctx, slices.DeleteFunc(wantOf(changes).Dirs, func(d admin.DirMove) bool {
		return d.Done() || d.Heading == d.To
	}))
	for _, c := range dropFailed(changes, dirsErr) {
		c.Status, c.Stage = Done, Moving
	}
	return resolver.Join(cancelErr, assignErr, dirsErr)
}

// dropFailed records the failures of one step of a write, and returns the changes that go on.
func dropFailed(changes []*MoveChange, err error) []*MoveChange {
	failureOf := attribute(changes, resolver.Ignore(err, admin.ErrNotVisible))
	var rest []*MoveChange
	for _, c := range changes {
		if failure := failureOf(c); failure != nil {
			c.finish(failure)
		} else {
			rest = append(rest, c)
		}
	}
	return rest
}

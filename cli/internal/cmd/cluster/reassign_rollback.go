package cluster

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/formats"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
	"github.com/kroute/kroute/resolver/human"
)

// withRollback is a plan that first saves the way back in Apache's format, which,
// unlike an undo file, can be edited and serves Apache's tool too.
type withRollback struct {
	*change.Moves
	session *app.Session
	want    change.Reassignment
}

func (w withRollback) Apply(ctx context.Context, opts ...change.Option) error {
	if w.Count(change.Planned) == 0 {
		return nil
	}
	path, err := w.want.Store.Create("rollback", rollbackOf(w.Changes))
	if err != nil {
		for _, c := range w.Changes {
			if c.Status == change.Planned {
				c.Status = change.Failed
			}
		}
		return resolver.Wrap(err, "nothing was moved: saving the rollback plan")
	}
	begun := slices.ContainsFunc(w.Changes, (*change.MoveChange).Begun)
	err = w.Moves.Apply(ctx, opts...)
	if w.Count(change.Done)+w.Count(change.Unknown) == 0 {
		// With nothing to roll back, the file could only overwrite what someone else has done.
		return resolver.Join(err, os.Remove(path))
	}
	w.session.Notef("To roll back: %s", w.session.Suggest(reassignName, w.rollbackFlags(), path))
	if begun {
		w.session.Notef("These moves had already begun. Only the first run's rollback plan and undo also restore " +
			"those that have ended, and the order of replicas.")
	}
	return err
}

// rollbackFlags make the way back as gentle as the way there.
func (w withRollback) rollbackFlags() []string {
	flags := []string{"--additional"}
	add := func(name string, value int64) {
		if value > 0 {
			flags = append(flags, "--"+name, strconv.FormatInt(value, 10))
		}
	}
	add("throttle", w.want.Throttle)
	add(dirThrottleFlag, w.want.DirThrottle)
	add("max-moves", int64(w.want.MaxMoves))
	return flags
}

func rollbackOf(changes []*change.MoveChange) []byte {
	plan := make([]formats.Reassignment, len(changes))
	for i, c := range changes {
		plan[i] = planEntry(c, c.Old, func(d admin.DirMove) string { return d.From })
	}
	return formats.FormatReassignments(plan)
}

// planEntry puts a change's partition on replicas, in the directories that dirOf gives.
func planEntry(c *change.MoveChange, replicas []int32, dirOf func(admin.DirMove) string) formats.Reassignment {
	entry := formats.Reassignment{Topic: c.Topic, Partition: c.Partition, Replicas: replicas}
	for _, d := range c.Dirs {
		slot := slices.Index(replicas, d.Broker)
		if slot < 0 || dirOf(d) == "" {
			continue
		}
		if entry.LogDirs == nil {
			entry.LogDirs = slices.Repeat([]string{formats.AnyDir}, len(replicas))
		}
		entry.LogDirs[slot] = dirOf(d)
	}
	return entry
}

// NoteMovesBack says what the moves that an undo plans would take.
func NoteMovesBack(s *app.Session, changes []change.Change) {
	var moves []*change.MoveChange
	var copying, bytes int64
	for _, c := range changes {
		move, isMove := c.(*change.MoveChange)
		if !isMove || move.Status != change.Planned {
			continue
		}
		moves = append(moves, move)
		if move.Bytes > 0 {
			copying++
			bytes += move.Bytes
		}
	}
	noteHoldups(s, moves)
	if copying > 1 {
		s.Notef("Note: %s would copy %s, all at once. To go back in batches, run the rollback plan with --max-moves.",
			human.Count(copying, "partition"), human.Size(bytes))
	}
}

// NoteRunningMoves says what an undo has left of a throttle, and how to follow the moves that it
// has started and to remove theirs. That takes a plan file, which it saves.
func NoteRunningMoves(s *app.Session, changes []change.Change) error {
	var plan []formats.Reassignment
	var left []admin.ThrottleLeft
	purpose := "wait for them"
	for _, c := range changes {
		move, isMove := c.(*change.MoveChange)
		if !isMove || move.Stage != change.Moving {
			continue
		}
		left = move.ThrottleLeft
		// A partition that stays on its brokers, as after a cancel, is there at once.
		staying := slices.Equal(slices.Sorted(slices.Values(move.Old)), slices.Sorted(slices.Values(move.New)))
		if staying && len(move.Dirs) == 0 && !move.Throttled {
			continue
		}
		plan = append(plan, planEntry(move, move.New, func(d admin.DirMove) string { return d.To }))
		if move.Throttled {
			purpose = "wait for them, and then remove their throttle"
		}
	}
	noteLeft(s, left)
	if len(plan) == 0 {
		return nil
	}
	path, err := change.Store{}.Create("plan", formats.FormatReassignments(plan))
	if err != nil {
		return fmt.Errorf("saving the plan of the moves: %w", err)
	}
	s.Notef("Moves go on in the background. To %s: %s", purpose,
		s.Suggest(reassignName, []string{"--verify", "--wait"}, path))
	return nil
}

package change

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// VerifyReassignment compares want with the cluster. There is nothing to apply: each
// change has a Stage, which [Moves.Poll] keeps up to date. A partition that does not
// exist is left out as a failure, and its throttle can still be released.
func VerifyReassignment(ctx context.Context, client *admin.Client, want Reassignment) (*Moves, error) {
	ctx, cancel := client.Resolver().WithDeadline(ctx)
	defer cancel()
	m := newMover(client, want)
	m.verifying = true
	changes, readErr := m.read(ctx, want, following)
	if len(changes) == 0 && resolver.Ignore(readErr, kerr.UnknownTopicOrPartition) != nil {
		return nil, readErr
	}
	for _, c := range changes {
		c.Status = Unchanged
		if c.Stage != Unread {
			c.Stage = c.stage()
		}
	}
	plan, err := newPlan(ctx, client, operation[*MoveChange]{}, changes)
	if plan == nil {
		return nil, err
	}
	return &Moves{plan, m}, readErr
}

// Progress is what one poll found.
type Progress struct {
	// Ended is set once no move is under way or queued. Each change then says how it ended.
	Ended bool
	// Moves counts the partitions that are under way or queued.
	Moves int
	// Remaining is the bytes left to copy, as far as the brokers tell, and Total the
	// most that any poll has found left.
	Remaining, Total int64
	// Trouble is set if the cluster was busy or out of reach. The next poll may succeed.
	Trouble error
}

// CountStage returns the number of changes at a stage.
func (m *Moves) CountStage(stage Stage) int { return len(m.atStage(stage)) }

func (m *Moves) atStage(stages ...Stage) []*MoveChange {
	return slices.DeleteFunc(slices.Clone(m.Changes), func(c *MoveChange) bool {
		return !slices.Contains(stages, c.Stage)
	})
}

// Poll looks at the moves once, updates their stages, and starts those that are
// queued as places come free. Call it every half second or so, until the progress
// has Ended or there is an error. A move that comes to rest anywhere but where the
// plan wants it fails, and the queue then stops. The last poll returns those failures.
func (m *Moves) Poll(ctx context.Context) (Progress, error) {
	ctx, cancel := m.admin.Resolver().WithDeadline(ctx)
	defer cancel()
	followed := m.atStage(Moving, Differs)
	read, err := m.read(ctx, wantOf(followed), following)
	if isPassing(err) {
		return m.progress(nil, err), nil
	}
	current := movesByItem(read)
	for _, c := range followed {
		m.advance(c, current[c.Item])
	}
	stopQueueOnFailure(m.Changes)
	if err != nil {
		return m.progress(current, nil), err
	}

	trouble, err := m.startQueued(ctx)
	progress := m.progress(current, trouble)
	if progress.Ended || err != nil {
		err = failuresOf(m.having(Failed, Unknown), err)
	}
	return progress, err
}

func isPassing(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, resolver.ErrUnreachable)
}

// advance takes over what a poll found of a change. now is nil if it found nothing.
func (m *Moves) advance(c, now *MoveChange) {
	if now == nil || now.Stage == Unread {
		c.Stage = Unread
		return
	}
	stage := now.stage()
	if m.verifying {
		c.Old, c.Dirs, c.found = now.Old, now.Dirs, now.found
	}
	// A broker that is swapping a copy in can show neither state, so it takes two polls to call a move lost.
	doubted := c.doubted
	c.doubted = stage == Differs
	if stage == Differs && !doubted {
		return
	}
	c.Stage = stage
	if stage == Differs && !m.verifying {
		c.Stage = ""
		c.fail(resolver.Refusef(kerr.NoReassignmentInProgress, "it is not moving as planned: %s", now.whereabouts()))
	}
}

// startQueued fills the places that are free. trouble is a failure to look that may pass.
func (m *Moves) startQueued(ctx context.Context) (trouble, err error) {
	queued := m.atStage(Queued)
	places := min(len(queued), m.want.MaxMoves-m.CountStage(Moving))
	if places <= 0 {
		return nil, nil
	}
	next := queued[:places]
	lookErr := m.lookAgain(ctx, next, true)
	for _, c := range next {
		if c.Status == Failed {
			c.Stage = ""
		}
	}
	if isPassing(lookErr) {
		return lookErr, nil
	}
	for _, c := range next {
		c.Stage = ""
	}
	if ready := dropFailed(next, lookErr); failuresOf(m.having(Failed)) != nil {
		for _, c := range ready {
			c.abandon()
		}
	} else if err = m.start(ctx, next); err == nil && m.isThrottled() {
		// This keeps the topics' lists as short as the batches are.
		_, trouble = m.release(ctx, m.Changes, wholeOrLater)
	}
	stopQueueOnFailure(m.Changes)
	// A move that does not show yet has begun all the same. A throttle that does not has kept it from starting.
	if m.Count(Failed) == 0 {
		err = resolver.Ignore(err, admin.ErrNotVisible)
	}
	return trouble, err
}

func (m *Moves) progress(current map[resolver.Item]*MoveChange, trouble error) Progress {
	progress := Progress{Trouble: trouble}
	for _, c := range m.atStage(Queued, Moving) {
		progress.Moves++
		if now := current[c.Item]; now != nil {
			progress.Remaining += max(0, now.Bytes)
		} else {
			progress.Remaining += max(0, c.Bytes)
		}
	}
	m.mostBytes = max(m.mostBytes, progress.Remaining)
	progress.Total = m.mostBytes
	progress.Ended = progress.Moves == 0
	return progress
}

package change

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/internal/steps"
)

// The cluster is the truth about throttles. It says which partitions move, which
// list entries were written for a move, and so which rates are still needed. The
// record in the Store adds only what the cluster has forgotten: the standing rates
// and entries from before the move. Its lock keeps the processes that share a Store
// apart. Nothing can do that for two machines, since Kafka has no compare-and-set.

func (m *mover) isThrottled() bool { return m.want.Throttle > 0 || m.want.DirThrottle > 0 }

// Throttle returns the throttle that the last write set, which covers the earlier
// moves of the Store too. It is empty if the moves needed none.
func (m *Moves) Throttle() admin.Throttle { return m.throttle }

// findsNoThrottle reads the lists of an unthrottled plan's topics. A throttle on copies between
// directories has no list, so a plan that has those cannot tell. An undo has no caller who would ask.
func (m *mover) findsNoThrottle(ctx context.Context) bool {
	if m.undoing || m.isThrottled() || len(m.want.Dirs) > 0 || len(m.want.Targets) == 0 {
		return false
	}
	ctx, cancel := steps.Share(ctx, 0.25)
	defer cancel()
	throttled, err := m.admin.ThrottledTopics(ctx, slices.Collect(maps.Keys(m.want.Targets))...)
	return err == nil && len(throttled) == 0
}

// FreeOfThrottles reports whether the plan sets no throttle and found none, on its topics or in
// its Store. A caller who does not wait for the moves then has no need of [Moves.ReleaseThrottle].
func (m *Moves) FreeOfThrottles(ctx context.Context) bool {
	if !m.foundNoThrottle {
		return false
	}
	path, err := m.want.Store.throttlePath(ctx, m.admin)
	return err == nil && isMissing(path)
}

// planThrottle returns an empty throttle if the changes copy nothing that it would limit.
func (m *mover) planThrottle(
	ctx context.Context, changes []*MoveChange, earlier admin.Throttle,
) (admin.Throttle, error) {
	limits := admin.ThrottleLimits{Replication: m.want.Throttle, LogDirs: m.want.DirThrottle}
	var moves []admin.Move
	for _, c := range changes {
		moves = append(moves, c.found)
		for _, d := range c.Dirs {
			if d.From != d.To {
				limits.LogDirBrokers = append(limits.LogDirBrokers, d.Broker)
			}
		}
	}
	throttle, err := m.admin.PlanThrottle(ctx, moves, limits, earlier)
	if !slices.ContainsFunc(throttle.Rates, func(r admin.ThrottledRate) bool { return !r.Carried }) {
		return admin.Throttle{}, err
	}
	return throttle, err
}

func (m *mover) validateThrottle(ctx context.Context, changes []*MoveChange) error {
	if !m.isThrottled() {
		return nil
	}
	throttle, err := m.planThrottle(ctx, changes, admin.Throttle{})
	if err == nil {
		err = m.admin.With(admin.ValidateOnly()).SetThrottle(ctx, throttle)
	}
	return resolver.Wrap(err, "the throttle cannot be set")
}

// underThrottle calls start once the throttle is in force, and not at all if it cannot be set.
func (m *mover) underThrottle(ctx context.Context, changes []*MoveChange, start func()) error {
	if !m.isThrottled() {
		start()
		return nil
	}
	record, err := m.want.Store.lockThrottleRecord(ctx, m.admin)
	if err != nil {
		return err
	}
	defer record.unlock()
	if record.listsAnEndedMove(changes) {
		// Joined to a move's entries, those of its reverse would look like standing ones to other machines.
		released, _ := m.releaseRecorded(ctx, record, changes, wholeOrLater) // What stays goes with this throttle.
		m.leftEarlier = released.Left
	}
	throttle, err := m.planThrottle(ctx, changes, record.Throttle)
	if err != nil {
		return err
	}
	if len(throttle.Rates) == 0 {
		start()
		return nil
	}

	// The record comes first, so that a crash leaves nothing that cannot be taken back.
	earlier := record.Throttle
	if err := record.save(throttle); err != nil {
		return err
	}
	m.throttle, err = m.admin.CheckStandingRates(ctx, throttle, earlier)
	if err != nil {
		return err
	}
	throttle = m.throttle
	if err := record.save(throttle); err != nil {
		return err
	}
	if err := m.admin.SetThrottle(ctx, throttle); err != nil {
		return err
	}
	start()
	for _, c := range changes {
		c.Throttled = c.Status != Failed
	}
	if ctx.Err() != nil {
		return nil
	}
	// Until the moves began, another machine could take this throttle for a leftover, and remove it.
	return resolver.Wrap(m.admin.SetThrottle(ctx, throttle), "checking the throttle")
}

// ThrottleOutcome is what a release has done.
type ThrottleOutcome struct {
	// Edits are the changes that were made, and Left is what is still set on the same topics and brokers.
	Edits []admin.ThrottleEdit
	Left  []admin.ThrottleLeft
	// Pending is set if the release must be repeated later, for a move in progress or after a failure.
	Pending bool
	// Record is the file that holds what is pending, or "" if there is none.
	Record string
	// Unchecked is set if the Store knows of no throttle and the user may not read
	// configs, so that one from another machine would not be seen.
	Unchecked bool
}

// ReleaseThrottle takes back the throttle of the plan's partitions, whichever machine
// or tool set it, and what the Store has recorded of earlier moves. It leaves all that
// a move in progress needs, so it can be called at any time and more than once.
//
// It does nothing while a change has the status Unknown, as that move may yet start.
func (m *Moves) ReleaseThrottle(ctx context.Context) (ThrottleOutcome, error) {
	ctx, cancel := m.admin.Resolver().WithDeadline(ctx)
	defer cancel()
	return m.release(ctx, m.Changes, asFarAsPossible)
}

// An extent says what a release does if some broker or topic cannot be read.
type extent int

const (
	asFarAsPossible extent = iota
	// wholeOrLater keeps the entries by which another machine traces the rate of a broker that is down.
	wholeOrLater
)

func (m *mover) release(ctx context.Context, changes []*MoveChange, how extent) (ThrottleOutcome, error) {
	record, err := m.want.Store.openThrottleRecord(ctx, m.admin)
	if err != nil {
		return ThrottleOutcome{}, err
	}
	defer record.unlock()
	return m.releaseRecorded(ctx, record, changes, how)
}

func (m *mover) releaseRecorded(
	ctx context.Context, record *throttleRecord, changes []*MoveChange, how extent,
) (ThrottleOutcome, error) {
	var moves []admin.Move
	for _, c := range changes {
		if c.Status == Unknown {
			// The record also has what an earlier run set, such as the one that is being cancelled.
			return ThrottleOutcome{Pending: c.Throttled || record.file() != "", Record: record.file()}, nil
		}
		moves = append(moves, c.found)
	}
	release, readErr := m.admin.PlanThrottleRelease(ctx, record.Throttle, moves)
	for i, left := range release.Left {
		standing := left
		standing.Reason = admin.ThrottleStanding
		if left.Reason == admin.ThrottleForeign && slices.Contains(m.leftEarlier, standing) {
			release.Left[i] = standing
		}
	}
	outcome := ThrottleOutcome{Left: release.Left}
	if isEmptyThrottle(record.Throttle) && readErr != nil {
		readErr = resolver.Ignore(readErr, kerr.TopicAuthorizationFailed, kerr.ClusterAuthorizationFailed)
		outcome.Unchecked = readErr == nil
	}

	if readErr != nil && how == wholeOrLater {
		return ThrottleOutcome{Pending: true}, resolver.Wrap(readErr, "removing the throttle")
	}

	writeErr := m.admin.EditThrottles(ctx, release.Edits)
	if writeErr == nil {
		outcome.Edits = release.Edits
		if len(release.Edits) > 0 && slices.ContainsFunc(release.Left, isStanding) {
			// Another machine may be about to overwrite the standing rate unawares. Its entries show by now.
			again, err := m.admin.PlanThrottleRelease(ctx, record.Throttle, moves)
			release.Rest.Rates = joinRates(release.Rest.Rates, again.Rest.Rates)
			readErr = cmp.Or(readErr, err)
		}
		writeErr = record.save(release.Rest)
	}
	outcome.Record = record.file()
	err := resolver.Wrap(resolver.Join(readErr, writeErr), "removing the throttle")
	// A rate that others' moves use concerns this plan only if the plan had a throttle too.
	inUse := slices.ContainsFunc(release.Left, func(left admin.ThrottleLeft) bool {
		return left.Reason == admin.ThrottleInUse &&
			(len(release.Edits) > 0 || left.Item.Resource == kadm.ConfigResourceTopic)
	})
	outcome.Pending = err != nil || outcome.Record != "" || inUse
	return outcome, err
}

// joinRates adds to the rates that are still to be taken back those that only a second look has found to be.
func joinRates(first, second []admin.ThrottledRate) []admin.ThrottledRate {
	isKnown := func(rate admin.ThrottledRate) bool {
		return slices.ContainsFunc(first, func(known admin.ThrottledRate) bool {
			return known.Broker == rate.Broker && known.Key == rate.Key
		})
	}
	return append(first, slices.DeleteFunc(second, isKnown)...)
}

func isStanding(left admin.ThrottleLeft) bool { return left.Reason == admin.ThrottleStanding }

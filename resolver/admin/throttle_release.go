package admin

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/resolver"
)

// ThrottleRelease says what can be taken back of a throttle now, and what stays.
type ThrottleRelease struct {
	// Edits are for [Client.EditThrottles].
	Edits []ThrottleEdit
	// Left are the throttle configs of the same topics and brokers that are still set after the edits.
	Left []ThrottleLeft
	// Rest is the part of the throttle that is still to be taken back after the edits.
	Rest Throttle
}

// ThrottleLeft is one config that stays.
type ThrottleLeft struct {
	Item resolver.Item
	Key  string
	// Value is "" if the broker is down.
	Value  string
	Reason ThrottleReason
}

// ThrottleReason says why a config stays.
type ThrottleReason string

// The reasons.
const (
	// ThrottleInUse is for what a move in progress needs, whoever began it. It is also for a rate
	// whose standing value can come back only once another move's throttle has been released.
	ThrottleInUse ThrottleReason = "in-use"
	// ThrottleChanged is for a rate that is no longer the one that the throttle set.
	ThrottleChanged ThrottleReason = "changed"
	// ThrottleForeign is for what cannot be traced to the throttle. It may be meant to stand.
	ThrottleForeign ThrottleReason = "foreign"
	// ThrottleStanding is for a rate that the broker had before the throttle, and has again.
	ThrottleStanding ThrottleReason = "standing"
	// ThrottleBrokerDown is for a broker that the moves' entries name, and that cannot be asked.
	ThrottleBrokerDown ThrottleReason = "broker-down"
)

// RemoveThrottle takes t's entries out of the topics' lists and gives the
// brokers their earlier rates back. Entries of others stay, as does a rate that
// someone has changed since or that their move needs. After an error it can be
// called again.
func (c *Client) RemoveThrottle(ctx context.Context, t Throttle) error {
	if len(t.topics()) == 0 && len(t.brokers()) == 0 {
		return nil
	}
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	s, err := c.readThrottleState(ctx, t.topics(), func(*throttleState) []int32 { return t.brokers() })
	if err != nil {
		return err
	}
	// The caller wants the throttle off its own moves, even if they are still running.
	for topic, partitions := range t.Partitions() {
		for partition := range partitions {
			delete(s.moving[topic], partition)
		}
	}
	release := (&releaser{state: s, throttle: t}).plan()
	return resolver.Join(s.errorFor(t.topics(), t.brokers()), c.EditThrottles(ctx, release.Edits))
}

// PlanThrottleRelease works out how to take back the throttle of moves that have
// come to rest, and changes nothing. It goes by the cluster, so t may be empty:
// the entries that a move wrote for these partitions go, with their brokers' rates.
// What t adds is the standing rates to restore, and the entries of earlier moves.
//
// The release is right as far as it goes even beside an error, which names the
// topics and brokers that could not be read.
func (c *Client) PlanThrottleRelease(ctx context.Context, t Throttle, moves []Move) (ThrottleRelease, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	r := &releaser{throttle: t}
	brokers := t.brokers()
	for _, m := range moves {
		r.partitions.Add(m.Topic, m.Partition)
		brokers = append(append(brokers, m.From...), m.To...)
	}
	topics := sortedSet(append(t.topics(), r.partitions.Topics()...))
	var err error
	r.state, err = c.readThrottleState(ctx, topics, func(s *throttleState) []int32 {
		r.partitions.Each(func(topic string, partition int32) {
			brokers = append(brokers, s.brokersOf(topic, partition)...)
		})
		return brokers
	})
	if err == nil && (slices.ContainsFunc(t.Rates, ThrottledRate.restoresReplicationRate) ||
		slices.ContainsFunc(t.Rates, ThrottledRate.sharesReplicationRate)) {
		err = c.readOtherLists(ctx, r.state)
	}
	if err != nil {
		return ThrottleRelease{Rest: t}, err
	}
	r.topics = topics
	release := r.plan()
	return release, r.state.errorFor(topics, append(t.brokers(), r.claimedLive()...))
}

// PlanThrottleClear is [Client.PlanThrottleRelease] for every throttle config that
// no move in progress needs, whoever set it and even if it was meant to stand. A
// rate that t has set goes back to the one before. The brokers' default rates stay.
func (c *Client) PlanThrottleClear(ctx context.Context, t Throttle) (ThrottleRelease, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	topics, err := c.fresh().ListTopicsWithInternal(ctx)
	if err != nil {
		return ThrottleRelease{Rest: t}, err
	}
	brokers := t.brokers()
	for _, topic := range topics {
		for _, p := range topic.Partitions {
			brokers = append(brokers, p.Replicas...)
		}
	}
	r := &releaser{throttle: t, everything: true, topics: sortedSet(append(t.topics(), topics.Names()...))}
	r.state, err = c.readThrottleState(ctx, r.topics, func(s *throttleState) []int32 {
		brokers = sortedSet(append(brokers, s.live...))
		return brokers
	})
	if err != nil {
		return ThrottleRelease{Rest: t}, err
	}
	return r.plan(), r.state.errorFor(r.topics, brokers)
}

// Partitions returns those that t has entries for. "*" stands for no partition.
func (t Throttle) Partitions() (set kadm.TopicsSet) {
	for _, r := range t.Replicas {
		set.Add(r.Topic, slices.Collect(maps.Keys(newReplicaList(r.Added).brokers))...)
	}
	return set
}

// A releaser decides config by config what goes. Nothing goes that a move in progress needs.
type releaser struct {
	state    *throttleState
	throttle Throttle
	// topics are those to look at beside the throttle's, and partitions those of the caller's moves.
	topics     []string
	partitions kadm.TopicsSet
	everything bool

	// claimed has the brokers whose rates were set for the caller's moves, but not by the throttle.
	claimed map[int32]bool
	release ThrottleRelease
}

func (r *releaser) plan() ThrottleRelease {
	r.claimed = map[int32]bool{}
	recordedPartitions, recordedLists := r.throttle.Partitions(), r.throttle.listsByID()
	for _, topic := range sortedSet(append(r.throttle.topics(), r.topics...)) {
		for _, key := range listKeys() {
			id := listID{topic, key}
			r.planList(id, recordedLists[id], recordedPartitions)
		}
	}

	needed := r.state.slowingMoves(func(string, int32) bool { return true })
	isOwn := func(topic string, partition int32) bool {
		return recordedPartitions.Lookup(topic, partition) || r.partitions.Lookup(topic, partition)
	}
	neededHere := r.state.slowingMoves(isOwn)
	listedByOthers := r.state.listedForMoves(func(topic string, partition int32) bool {
		return !r.everything && !isOwn(topic, partition)
	})
	recorded := r.throttle.ratesByID()
	brokers := slices.Concat(
		r.throttle.brokers(), slices.Collect(maps.Keys(r.state.rates)), slices.Collect(maps.Keys(r.claimed)))
	for _, broker := range sortedSet(brokers) {
		for _, key := range rateKeys() {
			id := rateID{broker, key}
			switch {
			case r.state.rates[broker] == nil:
				r.keepUnread(id, recorded[id])
			case key == logDirRateKey && r.state.copying[broker]:
				r.keepRate(id, recorded[id], false)
			case key != logDirRateKey && needed[broker]:
				r.keepRate(id, recorded[id], !neededHere[broker])
			case listedByOthers[broker] && recorded[id].restoresReplicationRate():
				// The release of that other move would take the standing rate for its own, and remove it.
				r.keepRate(id, recorded[id], true)
			case listedByOthers[broker] && recorded[id].sharesReplicationRate():
				r.giveBack(id, recorded[id])
			default:
				r.releaseRate(id, recorded[id])
			}
		}
	}
	return r.release
}

func (r *releaser) claimedLive() []int32 {
	return filter(r.state.live, func(broker int32) bool { return r.claimed[broker] })
}

func (r *releaser) planList(id listID, recorded ThrottledReplicas, recordedPartitions kadm.TopicsSet) {
	s := r.state
	if s.lists[id.topic] == nil {
		r.stillRecorded(recorded, recorded.Added)
		return
	}
	now := s.lists[id.topic][id.key].entries
	isRecorded := make(map[string]bool, len(recorded.Added))
	for _, entry := range recorded.Added {
		isRecorded[entry] = true
	}
	var inUse, foreign, gone []string
	for _, entry := range now {
		partition, broker := parseEntry(entry)
		// Of a partition that the throttle has entries for, any others were there before it.
		isClaimed := r.partitions.Lookup(id.topic, partition) && !recordedPartitions.Lookup(id.topic, partition) &&
			s.listedForAMove(id.topic, partition)
		if isClaimed {
			r.claimed[broker] = true
		}
		switch {
		case s.isMoving(id.topic, partition), entry == everyReplica && len(s.moving[id.topic]) > 0:
			inUse = append(inUse, entry)
		case isRecorded[entry], isClaimed, r.everything:
			gone = append(gone, entry)
		default:
			foreign = append(foreign, entry)
		}
	}

	r.stillRecorded(recorded, filter(inUse, func(entry string) bool { return isRecorded[entry] }))
	if len(gone) > 0 {
		kept := exceptEntries(now, gone)
		if slices.Contains(gone, everyReplica) && isRecorded[everyReplica] {
			kept, foreign = recorded.Displaced, recorded.Displaced
		}
		r.release.Edits = append(r.release.Edits, listEdit(id, now, kept))
	}
	r.leave(listEdit(id, nil, inUse), ThrottleInUse)
	r.leave(listEdit(id, nil, foreign), ThrottleForeign)
}

func (r *releaser) stillRecorded(recorded ThrottledReplicas, entries []string) {
	if len(entries) > 0 {
		recorded.Added = entries
		r.release.Rest.Replicas = append(r.release.Rest.Replicas, recorded)
	}
}

// leave notes that a config stays as e would leave it, unless that is empty.
func (r *releaser) leave(e ThrottleEdit, reason ThrottleReason) {
	if e.New != "" || reason == ThrottleBrokerDown {
		r.release.Left = append(r.release.Left, ThrottleLeft{Item: e.Item, Key: e.Key, Value: e.New, Reason: reason})
	}
}

// keepUnread is for a broker that did not answer. A rate that the throttle does not have is the zero value.
func (r *releaser) keepUnread(id rateID, recorded ThrottledRate) {
	if recorded.Key != "" {
		r.release.Rest.Rates = append(r.release.Rest.Rates, recorded)
	} else if r.claimed[id.broker] && id.key != logDirRateKey && !slices.Contains(r.state.live, id.broker) {
		r.leave(rateEdit(id, "", ""), ThrottleBrokerDown)
	}
}

// keepRate is for a rate that a move needs. If only others' moves do, they get back the rate that they had.
func (r *releaser) keepRate(id rateID, recorded ThrottledRate, onlyForOthers bool) {
	now := r.state.rates[id.broker][id.key]
	if onlyForOthers && recorded.explains(now) && recorded.Shared != "" {
		if recorded.Shared != now {
			r.release.Edits = append(r.release.Edits, rateEdit(id, now, recorded.Shared))
		}
		now = recorded.Shared
		recorded.Value, recorded.Replaces, recorded.Shared = now, "", ""
		if recorded.Before == nil {
			// The rate is left to the other move's release, which alone knows whether it is a standing one.
			recorded = ThrottledRate{}
		}
	}
	if recorded.Key != "" {
		r.release.Rest.Rates = append(r.release.Rest.Rates, recorded)
	}
	r.leave(rateEdit(id, "", now), ThrottleInUse)
}

// giveBack is for a rate that was another move's, whose entries are still there. That move may be
// about to start, with a standing rate not yet replaced, so the rate is left to its release.
func (r *releaser) giveBack(id rateID, recorded ThrottledRate) {
	now := r.state.rates[id.broker][id.key]
	if recorded.explains(now) && now != recorded.Shared {
		r.release.Edits = append(r.release.Edits, rateEdit(id, now, recorded.Shared))
		now = recorded.Shared
	}
	r.leave(rateEdit(id, "", now), ThrottleInUse)
}

// releaseRate is for a rate that no move needs.
func (r *releaser) releaseRate(id rateID, recorded ThrottledRate) {
	now, standing := r.state.rates[id.broker][id.key], orZero(recorded.Before)
	claimed := r.claimed[id.broker] && id.key != logDirRateKey
	reason := ThrottleForeign
	switch {
	// A rate is missing if another machine took it back, which knew of no standing one.
	case recorded.explains(now), claimed, now == "":
	case r.everything:
		standing = ""
	case recorded.Key != "" && now != standing:
		standing, reason = now, ThrottleChanged
	default:
		standing = now
	}
	if standing == orZero(recorded.Before) {
		reason = ThrottleStanding
	}
	if standing != now {
		r.release.Edits = append(r.release.Edits, rateEdit(id, now, standing))
	}
	r.leave(rateEdit(id, "", standing), reason)
}

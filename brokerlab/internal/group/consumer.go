package group

import (
	"hash/fnv"
	"maps"
	"regexp"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/brokerlab/coordinator"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// The member epochs with a meaning of their own.
const (
	joinEpoch        = 0
	leaveEpoch       = -1
	staticLeaveEpoch = -2 // the instance will be back, and keeps its partitions
)

// A consumerGroup is a KIP-848 group. A change of members or topics raises the
// group epoch. The next heartbeat computes a target assignment for that epoch,
// and each member then makes its own progress towards its target.
type consumerGroup struct {
	shard *Shard
	id    string

	epoch       *coordinator.Value[*groupEpoch] // nil while the id is not a consumer group
	targetEpoch *coordinator.Value[int32]
	members     *coordinator.Map[string, subscription]
	targets     *coordinator.Map[string, assignment]
	progress    *coordinator.Map[string, progress]

	// checked is when the topics last matched the epoch's hash. It only saves work.
	checked struct {
		epoch   int32
		version int64
	}
}

type groupEpoch struct {
	epoch      int32
	topicsHash int64 // of the subscribed topics' ids and sizes
}

// A subscription is what a member has said about itself. Empty means not set.
type subscription struct {
	instanceID, rack       string
	clientID, clientHost   string
	topics                 []string // sorted
	regex, assignor        string
	rebalanceTimeoutMillis int32
	classic                classicTerms
}

// sameInterest reports whether both ask for the same assignment.
func (a subscription) sameInterest(b subscription) bool {
	return slices.Equal(a.topics, b.topics) && a.regex == b.regex && a.assignor == b.assignor
}

func (a subscription) equal(b subscription) bool {
	return a.sameInterest(b) && a.instanceID == b.instanceID && a.rack == b.rack && a.clientID == b.clientID &&
		a.clientHost == b.clientHost && a.rebalanceTimeoutMillis == b.rebalanceTimeoutMillis &&
		a.classic.equal(b.classic)
}

func newConsumerGroup(s *Shard, id string, t *coordinator.Timeline) *consumerGroup {
	return &consumerGroup{
		shard:       s,
		id:          id,
		epoch:       coordinator.NewValue[*groupEpoch](t),
		targetEpoch: coordinator.NewValue[int32](t),
		members:     coordinator.NewMap[string, subscription](t),
		targets:     coordinator.NewMap[string, assignment](t),
		progress:    coordinator.NewMap[string, progress](t),
	}
}

// bare reports whether no record of the group is left.
func (c *consumerGroup) bare() bool {
	return c.epoch.Get(latest) == nil && c.targetEpoch.Get(latest) == 0 &&
		c.members.Len(latest)+c.targets.Len(latest)+c.progress.Len(latest) == 0
}

func (c *consumerGroup) state(v view) state {
	target := c.targetEpoch.Get(v)
	switch {
	case c.members.Len(v) == 0:
		return empty
	case c.epoch.Get(v).epoch > target:
		return assigning
	}
	for _, p := range c.progress.All(v) {
		if p.state != settled || p.epoch != target {
			return reconciling
		}
	}
	return stable
}

// static returns the id of an instance's member, or "".
func (c *consumerGroup) static(instance string) string {
	for id, m := range c.members.All(latest) {
		if m.instanceID != "" && m.instanceID == instance {
			return id
		}
	}
	return ""
}

// identify returns the member that a request means, by its id, its instance id or both.
func (c *consumerGroup) identify(id string, instance *string) (string, error) {
	if instance == nil {
		if _, ok := c.members.Get(latest, id); !ok {
			return "", metadata.Refuse(kerr.UnknownMemberID, "Member %s is not in the group.", id)
		}
		return id, nil
	}
	switch current := c.static(*instance); {
	case current == "":
		return "", metadata.Refuse(kerr.UnknownMemberID, "Instance %s is not in the group.", *instance)
	case id != "" && id != current:
		return "", metadata.Refuse(kerr.FencedInstanceID, "Instance %s now belongs to member %s.", *instance, current)
	default:
		return current, nil
	}
}

// heldExceptBy returns the partitions that other members own or have yet to give up.
func (c *consumerGroup) heldExceptBy(ids ...string) assignment {
	var held assignment
	for id, p := range c.progress.All(latest) {
		if !slices.Contains(ids, id) {
			held = append(append(held, p.assigned...), p.revoking...)
		}
	}
	return held.sorted()
}

func memberTombstones(key memberKey) []Record {
	return []Record{progressRecord{memberKey: key}, targetRecord{memberKey: key}, subscriptionRecord{memberKey: key}}
}

// remove takes members out and raises the group epoch. If only classic members stay, they
// rebalance as a classic group.
func (c *consumerGroup) remove(ids ...string) (w write) {
	if len(ids) == 0 {
		return w
	}
	staying := maps.Collect(c.members.All(latest))
	for _, id := range ids {
		delete(staying, id)
		c.shard.stopAwaiting(memberKey{c.id, id})
		w.Records = append(w.Records, memberTombstones(memberKey{c.id, id})...)
	}
	if c.mayDowngrade(staying) {
		classic, w := c.downgrade(staying, c.heldBy)
		classic.membersChanged() // nobody has rejoined, so it has nothing to store
		return w
	}
	next := *c.epoch.Get(latest)
	next.epoch++
	w.Records = append(w.Records, groupEpochRecord{c.id, &next})
	return w
}

// watchMember restarts a member's session.
func (s *Shard) watchMember(key memberKey, m subscription) {
	_, session := s.cfg.ConsumerTimes(key.group)
	if m.isClassic() {
		session = millis(m.classic.sessionTimeoutMillis)
	}
	s.host.Schedule(coordinator.TimerKey{Kind: "consumer-session", ID: key.group, Member: key.member}, session,
		func() write { return s.evictIf(key, func(progress) bool { return true }) })
}

// watchRevocation evicts a member that does not give partitions up in time.
func (s *Shard) watchRevocation(key memberKey, p progress, m subscription) {
	if p.state != unrevoked || m.isClassic() {
		return
	}
	s.host.Schedule(coordinator.TimerKey{Kind: "consumer-revocation", ID: key.group, Member: key.member},
		millis(m.rebalanceTimeoutMillis),
		func() write { return s.evictIf(key, p.equal) })
}

// evictIf is the body of a member's timers. They are never cancelled, because
// the write that removes a member may be rolled back.
func (s *Shard) evictIf(key memberKey, due func(progress) bool) write {
	if c, ok := groupAs[*consumerGroup](s, latest, key.group); ok {
		if p, ok := c.progress.Get(latest, key.member); ok && due(p) {
			return c.remove(key.member)
		}
	}
	return write{}
}

// compileSubscription compiles a regular expression that must match a whole topic name.
func compileSubscription(expr string) (*regexp.Regexp, error) {
	if _, err := regexp.Compile(expr); err != nil {
		return nil, err
	}
	return regexp.Compile(`^(?:` + expr + `)$`)
}

// resolve finds the topics that each member subscribes to, and hashes them all.
// A regular expression matches only topics that are visible.
func resolve(
	members map[string]subscription, topics *metadata.Topics, visible func(topic string) bool,
) ([]*candidate, int64) {
	matches, all := map[string][]string{"": nil}, map[string]*metadata.Topic{}
	var candidates []*candidate
	for id, m := range members {
		if _, known := matches[m.regex]; !known {
			matches[m.regex] = matching(m.regex, topics, visible)
		}
		names := slices.Concat(m.topics, matches[m.regex])
		slices.Sort(names)
		c := &candidate{id: id, instance: m.instanceID}
		for _, name := range slices.Compact(names) {
			if t := topics.ByName(name); t != nil {
				c.topics, all[name] = append(c.topics, t), t
			}
		}
		candidates = append(candidates, c)
	}
	hash := fnv.New64a()
	for _, name := range slices.Sorted(maps.Keys(all)) {
		hash.Write(kbin.AppendInt32(kbin.AppendUuid(nil, all[name].ID), int32(len(all[name].Partitions))))
	}
	return candidates, int64(hash.Sum64())
}

func matching(expr string, topics *metadata.Topics, visible func(string) bool) (names []string) {
	pattern, err := compileSubscription(expr)
	if err != nil {
		return nil // heartbeats refuse such an expression
	}
	for _, t := range topics.All() {
		if pattern.MatchString(t.Name) && visible(t.Name) {
			names = append(names, t.Name)
		}
	}
	return names
}

// electAssignor returns the assignor that most members ask for.
func electAssignor(offered []string, members map[string]subscription) string {
	votes := map[string]int{}
	for _, m := range members {
		votes[m.assignor]++
	}
	return slices.MaxFunc(offered, func(a, b string) int { return votes[a] - votes[b] })
}

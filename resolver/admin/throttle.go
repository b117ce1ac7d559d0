package admin

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/internal/steps"
)

// Throttle records the configs that slow a reassignment down, with what is
// needed to take back exactly those. It encodes as JSON, to outlive a process.
//
// Plan it with [Client.PlanThrottle], store it, set it with
// [Client.SetThrottle], and pass it to [Client.RemoveThrottle] after the move.
type Throttle struct {
	Rates    []ThrottledRate     `json:"rates"`
	Replicas []ThrottledReplicas `json:"replicas"`
}

// ThrottledRate is a rate that is set on one broker.
type ThrottledRate struct {
	Broker int32  `json:"broker"`
	Key    string `json:"key"`
	// Before is the standing rate that the broker had itself, or nil.
	Before *string `json:"before"`
	Value  string  `json:"value"`
	// Replaces is the value of an earlier throttle, which stays on the broker
	// if setting this one fails.
	Replaces string `json:"replaces,omitempty"`
	// Shared is the rate that the broker had for someone else's move. It comes
	// back only if that move outlasts this one.
	Shared string `json:"shared,omitempty"`
	// Carried marks a rate that only an earlier throttle needs. It is not set again.
	Carried bool `json:"carried,omitempty"`
}

// explains reports whether a broker's rate is this throttle's doing.
func (r ThrottledRate) explains(rate string) bool {
	return rate != "" && (rate == r.Value || rate == r.Replaces)
}

// replacesAnothers reports whether the rate takes the place of a standing one, or of another move's.
func (r ThrottledRate) replacesAnothers() bool {
	return !r.Carried && r.Replaces == "" && (r.Before != nil || r.Shared != "")
}

func (r ThrottledRate) restoresReplicationRate() bool {
	return r.Before != nil && r.Key != logDirRateKey
}

func (r ThrottledRate) sharesReplicationRate() bool { return r.Shared != "" && r.Key != logDirRateKey }

type rateID struct {
	broker int32
	key    string
}

// ThrottledReplicas are the "partition:broker" entries that are added to one of
// a topic's lists.
type ThrottledReplicas struct {
	Topic string `json:"topic"`
	Key   string `json:"key"`
	// Added is "*" alone where the entries would pass Kafka's limit on a value.
	Added []string `json:"added"`
	// Displaced are the standing entries that "*" took the place of.
	Displaced []string `json:"displaced,omitempty"`
}

type listID struct{ topic, key string }

func (t Throttle) topics() []string {
	return sortedSet(convertEach(t.Replicas, func(r *ThrottledReplicas) string { return r.Topic }))
}

func (t Throttle) brokers() []int32 {
	return sortedSet(convertEach(t.Rates, func(r *ThrottledRate) int32 { return r.Broker }))
}

func (t Throttle) ratesByID() map[rateID]ThrottledRate {
	rates := make(map[rateID]ThrottledRate, len(t.Rates))
	for _, r := range t.Rates {
		rates[rateID{r.Broker, r.Key}] = r
	}
	return rates
}

func (t Throttle) listsByID() map[listID]ThrottledReplicas {
	lists := make(map[listID]ThrottledReplicas, len(t.Replicas))
	for _, r := range t.Replicas {
		lists[listID{r.Topic, r.Key}] = r
	}
	return lists
}

// ThrottleLimits are in bytes per second. 0 sets no limit.
type ThrottleLimits struct {
	// Replication limits what each broker sends, and what it fetches, for moves.
	Replication int64
	// LogDirs limits copying between the directories of each of LogDirBrokers.
	LogDirs       int64
	LogDirBrokers []int32
}

// PlanThrottle works out the throttle for moves, and changes nothing. If an
// earlier throttle is still set, pass it: the result then covers both, and
// restores the values from before the first. A broker that is down gets no rate,
// and it is an error if a new move leads to it.
func (c *Client) PlanThrottle(
	ctx context.Context, moves []Move, limits ThrottleLimits, earlier Throttle,
) (Throttle, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	want := wantedThrottle(moves, limits)
	for {
		planned, seen, err := c.planThrottleOnce(ctx, want, earlier)
		if err != nil {
			return Throttle{}, err
		}
		if err := refuseTargetsDown(moves, limits, seen.live); err != nil {
			return Throttle{}, err
		}
		// Whose a rate is follows from the moves and the lists, which were read at other moments.
		// If another machine's move began or was released in between, the rate has changed too.
		brokers := Throttle{Rates: filter(planned.Rates, ThrottledRate.replacesAnothers)}.brokers()
		now := newThrottleState()
		c.readThrottleConfigs(ctx, now, nil, brokers)
		if err := now.errorFor(nil, brokers); err != nil {
			return Throttle{}, err
		}
		changed := func(broker int32) bool { return !maps.Equal(seen.rates[broker], now.rates[broker]) }
		if !slices.ContainsFunc(brokers, changed) {
			return planned, nil
		}
	}
}

// refuseTargetsDown keeps a move from starting whose new replica would copy with no limit once it is back.
func refuseTargetsDown(moves []Move, limits ThrottleLimits, live []int32) error {
	for _, m := range moves {
		if down := exceptBrokers(m.Adding(), live); limits.Replication > 0 && !m.Underway() && len(down) > 0 {
			return resolver.PartitionItem(m.Topic, m.Partition).Failed(
				resolver.Refusef(resolver.ErrUnreachable, "broker %d is down, so it cannot be given a rate", down[0]))
		}
	}
	return nil
}

// planThrottleOnce also returns the state that the plan rests on.
func (c *Client) planThrottleOnce(ctx context.Context, want, earlier Throttle) (Throttle, *throttleState, error) {
	s, err := c.readThrottleState(ctx, want.topics(), func(*throttleState) []int32 { return want.brokers() })
	if err != nil {
		return Throttle{}, nil, err
	}
	// Partitions are often moved off a broker that is down, and sends nothing.
	want = want.only(s.live)
	if err := s.errorFor(want.topics(), want.brokers()); err != nil {
		return Throttle{}, nil, err
	}

	rates := s.mergeRates(want, earlier)
	looksStanding := func(r ThrottledRate) bool { return !r.Carried && r.Before != nil && r.Replaces == "" }
	if i := slices.IndexFunc(rates, looksStanding); i >= 0 {
		// A rate looks like a standing one, but a move of any topic may have left it behind. The broker
		// that shows the rate is asked, as another may be too far behind to show that move's lists.
		if err := c.readOtherLists(ctx, s, resolver.ToBroker(rates[i].Broker)); err != nil {
			return Throttle{}, nil, err
		}
		rates = s.mergeRates(want, earlier)
	}
	return Throttle{Rates: rates, Replicas: s.mergeLists(want, earlier)}, s, nil
}

// wantedThrottle throttles the present replicas as sources, since any may come
// to lead, and the new ones as followers.
func wantedThrottle(moves []Move, limits ThrottleLimits) Throttle {
	var brokers []int32
	lists := map[listID]ThrottledReplicas{}
	add := func(m Move, key string, replicas []int32) {
		id := listID{m.Topic, key}
		entries := lists[id].Added
		for _, broker := range replicas {
			entries = append(entries, entryOf(m.Partition, broker))
		}
		lists[id] = ThrottledReplicas{Topic: m.Topic, Key: key, Added: entries}
		brokers = append(brokers, replicas...)
	}
	for _, m := range moves {
		if limits.Replication > 0 && len(m.Adding()) > 0 {
			add(m, leaderReplicasKey, m.From)
			add(m, followerReplicasKey, m.Adding())
		}
	}

	t := Throttle{Replicas: sortedLists(lists)}
	limit := func(brokers []int32, key string, rate int64) {
		for _, broker := range sortedSet(brokers) {
			t.Rates = append(t.Rates, ThrottledRate{Broker: broker, Key: key, Value: strconv.FormatInt(rate, 10)})
		}
	}
	limit(brokers, leaderRateKey, limits.Replication)
	limit(brokers, followerRateKey, limits.Replication)
	if limits.LogDirs > 0 {
		limit(limits.LogDirBrokers, logDirRateKey, limits.LogDirs)
	}
	return t
}

// only leaves the other brokers out. An entry goes with its broker's rate, or else a release
// would take whatever rate that broker has for the move's.
func (t Throttle) only(brokers []int32) Throttle {
	kept := Throttle{Rates: filter(t.Rates, func(r ThrottledRate) bool { return slices.Contains(brokers, r.Broker) })}
	for _, list := range t.Replicas {
		list.Added = filter(list.Added, func(entry string) bool {
			_, broker := parseEntry(entry)
			return slices.Contains(brokers, broker)
		})
		kept.Replicas = append(kept.Replicas, list)
	}
	return kept
}

func sortedLists(lists map[listID]ThrottledReplicas) []ThrottledReplicas {
	return slices.SortedFunc(maps.Values(lists), func(a, b ThrottledReplicas) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Key, b.Key))
	})
}

func compareRates(a, b rateID) int {
	return cmp.Or(cmp.Compare(a.broker, b.broker), cmp.Compare(a.key, b.key))
}

// mergeRates notes of each wanted rate what it replaces, and adds the earlier ones.
func (s *throttleState) mergeRates(want, earlier Throttle) []ThrottledRate {
	ratedForMoves := s.ratedForMoves()
	rates := earlier.ratesByID()
	for id, r := range rates {
		r.Carried = true
		rates[id] = r
	}
	for _, r := range want.Rates {
		id := rateID{r.Broker, r.Key}
		now := s.rates[r.Broker][r.Key]
		forAMove := ratedForMoves[r.Broker]
		if r.Key == logDirRateKey {
			forAMove = s.copying[r.Broker]
		}
		r.Before = rates[id].Before
		switch {
		case rates[id].explains(now):
			r.Replaces = now
			if forAMove {
				r.Shared = rates[id].Shared
			}
		case forAMove:
			r.Shared = now
		case now != "":
			r.Before = &now
		}
		rates[id] = r
	}
	ids := slices.SortedFunc(maps.Keys(rates), compareRates)
	return convertEach(ids, func(id *rateID) ThrottledRate { return rates[*id] })
}

// mergeLists adds the wanted entries to the earlier ones. It leaves out standing
// entries, and takes over those that another move of the same partition has left.
func (s *throttleState) mergeLists(want, earlier Throttle) []ThrottledReplicas {
	lists := earlier.listsByID()
	for _, wanted := range want.Replicas {
		id := listID{wanted.Topic, wanted.Key}
		now := s.lists[id.topic][id.key]
		if now.isWhole() {
			continue
		}
		planned := newReplicaList(wanted.Added).brokers
		ours := exceptEntries(lists[id].Added, exceptEntries(lists[id].Added, now.entries))
		missing := exceptEntries(wanted.Added, now.entries)
		var standing []string
		for _, entry := range exceptEntries(now.entries, ours) {
			partition, _ := parseEntry(entry)
			if !s.listedForAMove(id.topic, partition) {
				standing = append(standing, entry)
			} else if planned[partition] != nil {
				ours = append(ours, entry)
			}
		}
		wanted.Added = append(ours, missing...)
		if len(strings.Join(slices.Concat(now.entries, missing), ",")) > math.MaxInt16 {
			wanted.Added, wanted.Displaced = []string{everyReplica}, standing
		}
		lists[id] = wanted
	}
	return filter(sortedLists(lists), func(r ThrottledReplicas) bool { return len(r.Added) > 0 })
}

// SetThrottle writes whatever the cluster lacks of t, and waits until the brokers show it.
func (c *Client) SetThrottle(ctx context.Context, t Throttle) error {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	t.Rates = filter(t.Rates, func(r ThrottledRate) bool { return !r.Carried })
	s := newThrottleState()
	c.readThrottleConfigs(ctx, s, t.topics(), t.brokers())

	var edits []ThrottleEdit
	for _, r := range t.Rates {
		if rates, read := s.rates[r.Broker]; read && rates[r.Key] != r.Value {
			edits = append(edits, rateEdit(rateID{r.Broker, r.Key}, rates[r.Key], r.Value))
		}
	}
	for _, r := range t.Replicas {
		now := s.lists[r.Topic][r.Key]
		missing := exceptEntries(r.Added, now.entries)
		if len(missing) == 0 || now.isWhole() || s.lists[r.Topic] == nil {
			continue
		}
		if !slices.Contains(missing, everyReplica) {
			missing = slices.Concat(now.entries, missing)
		}
		edits = append(edits, listEdit(listID{r.Topic, r.Key}, now.entries, missing))
	}
	writeErr := c.EditThrottles(ctx, edits)
	if errors.Is(writeErr, kerr.UnknownServerError) {
		// Before Kafka 2.6 a broker fails in this way to append to a list that is not set.
		writeErr = c.editThrottles(ctx, edits, ThrottleEdit.Replacement)
	}
	// A topic that was deleted since an earlier throttle has nothing to slow down.
	return resolver.Join(s.errorFor(t.topics(), t.brokers()), resolver.Ignore(writeErr, kerr.UnknownTopicOrPartition))
}

// CheckStandingRates returns t with the standing rates as they are once its lists are set. A lagging
// broker may have shown a rate that a release had removed, and another machine's release may have
// restored one since. Pass the earlier throttle of t's plan.
//
// If there is a rate to check it sets t's lists. A broker that shows those has caught up, and a
// release that restores a rate after this check sees them, and keeps the rate in its record.
func (c *Client) CheckStandingRates(ctx context.Context, t, earlier Throttle) (Throttle, error) {
	known := earlier.ratesByID()
	isUnsure := func(r ThrottledRate) bool {
		return r.replacesAnothers() && known[rateID{r.Broker, r.Key}].Before == nil
	}
	brokers := Throttle{Rates: filter(t.Rates, isUnsure)}.brokers()
	if len(brokers) == 0 {
		return t, nil
	}
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	if err := c.SetThrottle(ctx, Throttle{Replicas: t.Replicas}); err != nil {
		return t, err
	}
	s := newThrottleState()
	c.readThrottleConfigs(ctx, s, nil, brokers)
	t.Rates = slices.Clone(t.Rates)
	for i, r := range t.Rates {
		rates, read := s.rates[r.Broker]
		switch now := rates[r.Key]; {
		case !read || !isUnsure(r):
		case now == "":
			t.Rates[i].Before, t.Rates[i].Shared = nil, ""
		case r.Shared != "" && now != r.Shared:
			t.Rates[i].Before, t.Rates[i].Shared = &now, ""
		}
	}
	return t, s.errorFor(nil, brokers)
}

// ThrottleEdit changes one config of a throttle. A value is "" where there is none.
type ThrottleEdit struct {
	// Item is the config resource of a broker or a topic.
	Item     resolver.Item
	Key      string
	Old, New string
}

func rateEdit(id rateID, from, to string) ThrottleEdit {
	return ThrottleEdit{resolver.ConfigItem(kadm.ConfigResourceBroker, brokerName(id.broker)), id.key, from, to}
}

func listEdit(id listID, from, to []string) ThrottleEdit {
	item := resolver.ConfigItem(kadm.ConfigResourceTopic, id.topic)
	return ThrottleEdit{item, id.key, strings.Join(from, ","), strings.Join(to, ",")}
}

// Replacement gives the edit as one that sets or deletes the whole value.
func (e ThrottleEdit) Replacement() kadm.AlterConfig {
	if e.New == "" {
		return kadm.AlterConfig{Op: kadm.DeleteConfig, Name: e.Key}
	}
	return kadm.AlterConfig{Op: kadm.SetConfig, Name: e.Key, Value: &e.New}
}

// operation has the controller add to a list or take from it, where it can, so
// that entries which someone else has written since the read are not lost.
func (e ThrottleEdit) operation() kadm.AlterConfig {
	if e.New == "" || e.Item.Resource != kadm.ConfigResourceTopic || e.Old == everyReplica || e.New == everyReplica {
		return e.Replacement()
	}
	from, to := splitEntries(e.Old), splitEntries(e.New)
	if added := exceptEntries(to, from); len(added) > 0 {
		return kadm.AlterConfig{Op: kadm.AppendConfig, Name: e.Key, Value: new(strings.Join(added, ","))}
	}
	removed := exceptEntries(from, to)
	return kadm.AlterConfig{Op: kadm.SubtractConfig, Name: e.Key, Value: new(strings.Join(removed, ","))}
}

// EditThrottles makes the edits of a [ThrottleRelease], and waits until the brokers show them.
func (c *Client) EditThrottles(ctx context.Context, edits []ThrottleEdit) error {
	return c.editThrottles(ctx, edits, ThrottleEdit.operation)
}

func (c *Client) editThrottles(
	ctx context.Context, edits []ThrottleEdit, operation func(ThrottleEdit) kadm.AlterConfig,
) error {
	byKind := map[kadm.ConfigResourceType]ConfigEdits{kadm.ConfigResourceBroker: {}, kadm.ConfigResourceTopic: {}}
	for _, e := range edits {
		byName := byKind[e.Item.Resource]
		if byName == nil {
			return resolver.Invalidf("nothing was sent: %s has no throttle", e.Item)
		}
		// A stored throttle can be damaged, and must not become a write to any other config.
		if !slices.Contains(slices.Concat(rateKeys(), listKeys()), e.Key) {
			return resolver.Invalidf("nothing was sent: the throttle names %q, which is no throttle's config", e.Key)
		}
		byName[e.Item.Name] = append(byName[e.Item.Name], operation(e))
	}
	var writes []func(context.Context) error
	for kind, byName := range byKind {
		writes = append(writes, func(ctx context.Context) error {
			_, err := c.AlterConfigsEach(ctx, kind, byName)
			return err
		})
	}
	return steps.Parallel(ctx, writes...)
}

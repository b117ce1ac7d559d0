package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/internal/steps"
)

const (
	leaderRateKey       = "leader.replication.throttled.rate"
	followerRateKey     = "follower.replication.throttled.rate"
	logDirRateKey       = "replica.alter.log.dirs.io.max.bytes.per.second"
	leaderReplicasKey   = "leader.replication.throttled.replicas"
	followerReplicasKey = "follower.replication.throttled.replicas"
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
	// Before is the value that the broker had itself, or nil.
	Before *string `json:"before"`
	Value  string  `json:"value"`
	// Replaces is the value of an earlier throttle, which stays on the broker
	// if setting this one fails.
	Replaces string `json:"replaces,omitempty"`
}

// isSetIn reports whether the broker's rate is this throttle's doing.
func (r ThrottledRate) isSetIn(now throttleConfigs) bool {
	rate := now.rate(r)
	return rate != nil && (*rate == r.Value || *rate == r.Replaces)
}

// ThrottledReplicas are the "partition:broker" entries that are added to one of
// a topic's lists.
type ThrottledReplicas struct {
	Topic string   `json:"topic"`
	Key   string   `json:"key"`
	Added []string `json:"added"`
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
// restores the values from before the first.
func (c *Client) PlanThrottle(ctx context.Context, moves []Move, limits ThrottleLimits, earlier Throttle) (Throttle, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	live, err := c.ListBrokers(ctx)
	if err != nil {
		return Throttle{}, err
	}
	// Partitions are often moved off a broker that is down, and sends nothing.
	want := wantedThrottle(moves, limits)
	want.Rates = slices.DeleteFunc(want.Rates, func(r ThrottledRate) bool { return !slices.Contains(live.NodeIDs(), r.Broker) })
	now, err := c.readThrottles(ctx, want, earlier)
	if err != nil {
		return Throttle{}, err
	}
	var t Throttle
	for _, r := range earlier.Rates {
		if r.isSetIn(now) {
			t.Rates = append(t.Rates, r)
		}
	}
	for _, r := range want.Rates {
		if i := slices.IndexFunc(t.Rates, func(o ThrottledRate) bool { return o.Broker == r.Broker && o.Key == r.Key }); i >= 0 {
			t.Rates[i].Value, t.Rates[i].Replaces = r.Value, orZero(now.rate(r))
		} else {
			r.Before = now.rate(r)
			t.Rates = append(t.Rates, r)
		}
	}
	ours := replicaLists{}
	for _, r := range earlier.Replicas {
		ours.add(r.Topic, r.Key, exceptEntries(r.Added, exceptEntries(r.Added, now.entries(r)))...)
	}
	for _, r := range want.Replicas {
		if have := now.entries(r); !slices.Contains(have, "*") { // "*" throttles every replica already.
			ours.add(r.Topic, r.Key, exceptEntries(r.Added, have)...)
		}
	}
	t.Replicas = ours.sorted()
	return t, nil
}

// wantedThrottle throttles the present replicas as sources, since any may come
// to lead, and the new ones as followers.
func wantedThrottle(moves []Move, limits ThrottleLimits) Throttle {
	var t Throttle
	var brokers []int32
	lists := replicaLists{}
	for _, m := range moves {
		if limits.Replication <= 0 || len(m.Adding()) == 0 {
			continue
		}
		for _, broker := range m.From {
			lists.add(m.Topic, leaderReplicasKey, fmt.Sprintf("%d:%d", m.Partition, broker))
		}
		for _, broker := range m.Adding() {
			lists.add(m.Topic, followerReplicasKey, fmt.Sprintf("%d:%d", m.Partition, broker))
		}
		brokers = append(append(brokers, m.From...), m.To...)
	}
	limit := func(brokers []int32, key string, rate int64) {
		for _, broker := range slices.Compact(slices.Sorted(slices.Values(brokers))) {
			t.Rates = append(t.Rates, ThrottledRate{Broker: broker, Key: key, Value: strconv.FormatInt(rate, 10)})
		}
	}
	limit(brokers, leaderRateKey, limits.Replication)
	limit(brokers, followerRateKey, limits.Replication)
	if limits.LogDirs > 0 {
		limit(limits.LogDirBrokers, logDirRateKey, limits.LogDirs)
	}
	t.Replicas = lists.sorted()
	return t
}

// SetThrottle applies t, and waits until the brokers show it.
func (c *Client) SetThrottle(ctx context.Context, t Throttle) error {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	now, err := c.readThrottles(ctx, Throttle{Replicas: t.Replicas})
	if err != nil {
		return err
	}
	brokers, topics := ConfigEdits{}, ConfigEdits{}
	for _, r := range t.Rates {
		brokers.put(strconv.Itoa(int(r.Broker)), r.Key, r.Value)
	}
	for _, r := range t.Replicas {
		have := now.entries(r)
		topics.put(r.Topic, r.Key, strings.Join(append(have, exceptEntries(r.Added, have)...), ","))
	}
	return c.writeThrottles(ctx, brokers, topics)
}

// RemoveThrottle takes t's entries out of the topics' lists and gives the
// brokers their earlier rates back. Entries of others, and a rate that someone
// has changed since, stay. After an error it can be called again.
func (c *Client) RemoveThrottle(ctx context.Context, t Throttle) error {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	now, readErr := c.readThrottles(ctx, t)
	brokers, topics := ConfigEdits{}, ConfigEdits{}
	for _, r := range t.Rates {
		if r.isSetIn(now) {
			brokers.put(strconv.Itoa(int(r.Broker)), r.Key, orZero(r.Before))
		}
	}
	for _, r := range t.Replicas {
		have := now.entries(r)
		if keep := exceptEntries(have, r.Added); len(keep) < len(have) {
			topics.put(r.Topic, r.Key, strings.Join(keep, ","))
		}
	}
	return resolver.Join(readErr, c.writeThrottles(ctx, brokers, topics))
}

// put sets a config, or deletes it if value is empty.
func (c ConfigEdits) put(name, key, value string) {
	change := kadm.AlterConfig{Op: kadm.SetConfig, Name: key, Value: &value}
	if value == "" {
		change = kadm.AlterConfig{Op: kadm.DeleteConfig, Name: key}
	}
	c[name] = append(c[name], change)
}

func (c *Client) writeThrottles(ctx context.Context, brokers, topics ConfigEdits) error {
	_, topicErr := c.AlterConfigsEach(ctx, kadm.ConfigResourceTopic, topics)
	_, brokerErr := c.AlterConfigsEach(ctx, kadm.ConfigResourceBroker, brokers)
	return resolver.Join(topicErr, brokerErr)
}

// throttleConfigs holds what brokers and topics have set themselves.
type throttleConfigs struct{ brokers, topics map[configKey]*string }

type configKey struct{ resource, key string }

func (t throttleConfigs) rate(r ThrottledRate) *string {
	return t.brokers[configKey{strconv.Itoa(int(r.Broker)), r.Key}]
}

func (t throttleConfigs) entries(r ThrottledReplicas) []string {
	return strings.FieldsFunc(orZero(t.topics[configKey{r.Topic, r.Key}]), func(c rune) bool { return c == ',' || c == ' ' })
}

// readThrottles reads the resources that throttles touch. A deleted topic has
// no configs, and is no failure.
func (c *Client) readThrottles(ctx context.Context, throttles ...Throttle) (throttleConfigs, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	var brokers []int32
	var topics []string
	for _, t := range throttles {
		for _, r := range t.Rates {
			brokers = append(brokers, r.Broker)
		}
		for _, r := range t.Replicas {
			topics = append(topics, r.Topic)
		}
	}
	var now throttleConfigs
	var topicErrs, brokerErrs []*resolver.ItemError
	now.topics, topicErrs = c.ownConfigs(ctx, kadm.ConfigResourceTopic, topics, leaderReplicasKey, followerReplicasKey)
	now.brokers, brokerErrs = c.ownConfigs(ctx, kadm.ConfigResourceBroker, brokerNames(brokers), leaderRateKey, followerRateKey, logDirRateKey)
	topicErrs = slices.DeleteFunc(topicErrs, func(f *resolver.ItemError) bool { return errors.Is(f.Err, kerr.UnknownTopicOrPartition) })
	return now, resolver.Partial(append(topicErrs, brokerErrs...))
}

func (c *Client) ownConfigs(ctx context.Context, kind kmsg.ConfigResourceType, names []string, keys ...string) (map[configKey]*string, []*resolver.ItemError) {
	ctx, cancel := steps.Share(ctx, 0.5)
	defer cancel()
	resources, err := c.describeConfigs(ctx, configQuery{kind: kind, keys: keys}, names)
	failed := resolver.Failures(err)
	values := make(map[configKey]*string)
	for _, r := range resources {
		for _, config := range r.Configs {
			if config.Source != OwnSource(kind, r.Name) {
				continue
			}
			if values[configKey{r.Name, config.Key}] = config.Value; config.Value == nil {
				failed = append(failed, resolver.ConfigItem(kind, r.Name).Failed(fmt.Errorf("%s is set, but the broker hides its value", config.Key)))
			}
		}
	}
	return values, failed
}

// replicaLists gathers entries by topic and key.
type replicaLists map[configKey][]string

func (l replicaLists) add(topic, key string, entries ...string) {
	if len(entries) > 0 {
		l[configKey{topic, key}] = append(l[configKey{topic, key}], entries...)
	}
}

func (l replicaLists) sorted() []ThrottledReplicas {
	var lists []ThrottledReplicas
	for _, k := range slices.SortedFunc(maps.Keys(l), func(a, b configKey) int { return strings.Compare(a.resource+" "+a.key, b.resource+" "+b.key) }) {
		lists = append(lists, ThrottledReplicas{Topic: k.resource, Key: k.key, Added: l[k]})
	}
	return lists
}

func exceptEntries(entries, drop []string) []string {
	dropped := make(map[string]bool, len(drop))
	for _, entry := range drop {
		dropped[entry] = true
	}
	return slices.DeleteFunc(slices.Clone(entries), func(entry string) bool { return dropped[entry] })
}

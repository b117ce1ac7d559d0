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

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/internal/steps"
)

// A replication throttle takes two kinds of config: a rate on a broker, and a list
// of replicas on a topic. Neither slows anything without the other.
const (
	leaderRateKey       = "leader.replication.throttled.rate"
	followerRateKey     = "follower.replication.throttled.rate"
	logDirRateKey       = "replica.alter.log.dirs.io.max.bytes.per.second"
	leaderReplicasKey   = "leader.replication.throttled.replicas"
	followerReplicasKey = "follower.replication.throttled.replicas"

	// everyReplica, as a list's only entry, throttles the whole topic.
	everyReplica = "*"
)

func rateKeys() []string { return []string{leaderRateKey, followerRateKey, logDirRateKey} }

func listKeys() []string { return []string{leaderReplicasKey, followerReplicasKey} }

func entryOf(partition, broker int32) string { return fmt.Sprintf("%d:%d", partition, broker) }

// parseEntry gives -1 twice for [everyReplica].
func parseEntry(entry string) (partition, broker int32) {
	left, right, _ := strings.Cut(entry, ":")
	p, partitionErr := strconv.ParseInt(left, 10, 32)
	b, brokerErr := strconv.ParseInt(right, 10, 32)
	if partitionErr != nil || brokerErr != nil {
		return -1, -1
	}
	return int32(p), int32(b)
}

func splitEntries(list string) []string { return strings.Fields(strings.ReplaceAll(list, ",", " ")) }

func exceptEntries(entries, drop []string) []string {
	dropped := make(map[string]bool, len(drop))
	for _, entry := range drop {
		dropped[entry] = true
	}
	return filter(entries, func(entry string) bool { return !dropped[entry] })
}

// A replicaList is one of a topic's two lists.
type replicaList struct {
	entries []string
	// brokers has the brokers that the entries name, by partition.
	brokers map[int32][]int32
}

func newReplicaList(entries []string) replicaList {
	list := replicaList{entries: entries, brokers: map[int32][]int32{}}
	for _, entry := range entries {
		if partition, broker := parseEntry(entry); partition >= 0 {
			list.brokers[partition] = append(list.brokers[partition], broker)
		}
	}
	return list
}

func (l replicaList) isWhole() bool { return len(l.entries) == 1 && l.entries[0] == everyReplica }

// throttleState is what the cluster says about throttles. A topic or a broker that
// could not be read is missing from lists or rates.
type throttleState struct {
	live   []int32
	moving kadm.ListPartitionReassignmentsResponses
	lists  map[string]map[string]replicaList // by topic and key
	rates  map[int32]map[string]string       // those that a broker has itself, by key
	// copying has the brokers that limit copies between directories, and may be making one.
	copying map[int32]bool
	// unread has the failure of each resource that is missing.
	unread map[resolver.Item]*resolver.ItemError
}

// brokersOf returns the brokers that a partition's entries name.
func (s *throttleState) brokersOf(topic string, partition int32) []int32 {
	lists := s.lists[topic]
	return slices.Concat(lists[leaderReplicasKey].brokers[partition], lists[followerReplicasKey].brokers[partition])
}

func (s *throttleState) isMoving(topic string, partition int32) bool {
	_, moving := s.moving[topic][partition]
	return moving
}

// listedForAMove reports whether a partition's entries were written for a move, and
// are not there for good. A move lists its sources as leaders and other brokers as
// followers. That pattern, which Apache's tool writes too, is all that another
// machine has to go by once the move has ended.
func (s *throttleState) listedForAMove(topic string, partition int32) bool {
	leaders, followers := s.lists[topic][leaderReplicasKey], s.lists[topic][followerReplicasKey]
	sources, targets := leaders.brokers[partition], followers.brokers[partition]
	switch {
	case len(sources)+len(targets) == 0:
		return false
	case s.isMoving(topic, partition), leaders.isWhole(), followers.isWhole():
		return true
	}
	return len(sources) > 0 && len(exceptBrokers(targets, sources)) > 0
}

// ratedForMoves returns the brokers whose replication rates were set for a move,
// which may have ended. A move of a topic that cannot be read may be throttled.
func (s *throttleState) ratedForMoves() map[int32]bool {
	brokers := s.slowingMoves(func(topic string, _ int32) bool { return s.lists[topic] == nil })
	maps.Copy(brokers, s.listedForMoves(func(string, int32) bool { return true }))
	return brokers
}

// listedForMoves returns the brokers that the entries of moves name, among the partitions that count.
func (s *throttleState) listedForMoves(counts func(topic string, partition int32) bool) map[int32]bool {
	brokers := map[int32]bool{}
	for topic, lists := range s.lists {
		for _, list := range lists {
			for partition, named := range list.brokers {
				if counts(topic, partition) && s.listedForAMove(topic, partition) {
					addBrokers(brokers, named)
				}
			}
		}
	}
	return brokers
}

// slowingMoves returns the brokers whose replication rates hold back a move in
// progress, among the partitions that count.
func (s *throttleState) slowingMoves(counts func(topic string, partition int32) bool) map[int32]bool {
	brokers := map[int32]bool{}
	s.moving.Each(func(move reassignment) {
		lists := s.lists[move.Topic]
		throttled := lists == nil || len(s.brokersOf(move.Topic, move.Partition)) > 0 ||
			lists[leaderReplicasKey].isWhole() || lists[followerReplicasKey].isWhole()
		if throttled && counts(move.Topic, move.Partition) {
			addBrokers(brokers, move.Replicas)
		}
	})
	return brokers
}

func addBrokers(set map[int32]bool, brokers []int32) {
	for _, broker := range brokers {
		set[broker] = true
	}
}

// errorFor returns the failures of those topics and brokers that could not be read.
func (s *throttleState) errorFor(topics []string, brokers []int32) error {
	var failed []*resolver.ItemError
	items := slices.Concat(
		resourceItems(kadm.ConfigResourceTopic, topics), resourceItems(kadm.ConfigResourceBroker, brokerNames(brokers)))
	for _, item := range items {
		if failure := s.unread[item]; failure != nil {
			failed = append(failed, failure)
		}
	}
	return resolver.Partial(failed)
}

func newThrottleState() *throttleState {
	return &throttleState{
		lists: map[string]map[string]replicaList{}, rates: map[int32]map[string]string{},
		copying: map[int32]bool{}, unread: map[resolver.Item]*resolver.ItemError{},
	}
}

// readThrottleState reads the lists of the topics and of every topic that is moving,
// and the rates of the brokers that brokersToRead picks. That is called twice, the
// second time with the first lists and the live brokers.
func (c *Client) readThrottleState(
	ctx context.Context, topics []string, brokersToRead func(*throttleState) []int32,
) (*throttleState, error) {
	s := newThrottleState()
	early := filter(sortedSet(brokersToRead(s)), func(id int32) bool {
		_, wasLive := c.r.Snapshot().Broker(id)
		return wasLive
	})
	err := steps.Parallel(ctx,
		func(ctx context.Context) error {
			live, err := c.fresh().ListBrokers(ctx)
			s.live = live.NodeIDs()
			return err
		},
		func(ctx context.Context) (err error) {
			s.moving, err = c.ListPartitionReassignments(ctx, nil)
			return err
		},
		func(ctx context.Context) error {
			c.readThrottleConfigs(ctx, s, topics, early)
			return nil
		})
	if err != nil {
		return nil, err
	}

	brokers := sortedSet(brokersToRead(s))
	down := exceptBrokers(brokers, s.live)
	for _, broker := range down {
		delete(s.rates, broker)
		item := resolver.ConfigItem(kadm.ConfigResourceBroker, brokerName(broker))
		s.unread[item] = item.Failed(resolver.Refusef(resolver.ErrUnreachable, "it is down, so it keeps its rates"))
	}
	otherTopics := exceptEntries(slices.Collect(maps.Keys(s.moving)), topics)
	c.readThrottleConfigs(ctx, s, otherTopics, exceptBrokers(brokers, slices.Concat(down, early)))
	c.readCopies(ctx, s)
	return s, nil
}

// readOtherLists adds the lists of all the topics that s lacks.
func (c *Client) readOtherLists(ctx context.Context, s *throttleState, opts ...resolver.Option) error {
	topics, err := c.fresh().ListTopicsWithInternal(ctx)
	lacking := filter(topics.Names(), func(topic string) bool { return s.lists[topic] == nil })
	c.readThrottleConfigs(ctx, s, lacking, nil, opts...)
	return err
}

// readThrottleConfigs adds lists and rates to s. A deleted topic has empty lists. opts are for the lists.
func (c *Client) readThrottleConfigs(
	ctx context.Context, s *throttleState, topics []string, brokers []int32, opts ...resolver.Option,
) {
	ctx, cancel := steps.Share(ctx, 0.3) // A silent broker must leave time to serve the others.
	defer cancel()
	var lists, rates map[string]map[string]string
	err := steps.Parallel(ctx,
		func(ctx context.Context) (err error) {
			lists, err = c.ownConfigs(ctx, kadm.ConfigResourceTopic, topics, listKeys(), opts...)
			return resolver.Ignore(err, kerr.UnknownTopicOrPartition)
		},
		func(ctx context.Context) (err error) {
			rates, err = c.ownConfigs(ctx, kadm.ConfigResourceBroker, brokerNames(brokers), rateKeys())
			return err
		})
	for _, failure := range resolver.Failures(err) {
		s.unread[failure.Item] = failure
	}
	for topic, values := range lists {
		s.lists[topic] = map[string]replicaList{}
		for key, value := range values {
			s.lists[topic][key] = newReplicaList(splitEntries(value))
		}
	}
	for _, broker := range brokers {
		if values, read := rates[brokerName(broker)]; read {
			s.rates[broker] = values
		}
	}
}

// ownConfigs returns, by name and key, the values that resources have set themselves.
func (c *Client) ownConfigs(
	ctx context.Context, kind kadm.ConfigResourceType, names, keys []string, opts ...resolver.Option,
) (map[string]map[string]string, error) {
	if len(names) == 0 {
		return nil, nil
	}
	resources, err := c.describeConfigs(ctx, configQuery{kind: kind, keys: keys}, names, opts...)
	failed := resolver.Failures(err)
	values := make(map[string]map[string]string, len(resources))
	for _, r := range resources {
		own := filter(r.Configs, func(config kadm.Config) bool { return config.Source == OwnSource(kind, r.Name) })
		if i := slices.IndexFunc(own, func(config kadm.Config) bool { return config.Value == nil }); i >= 0 {
			hidden := fmt.Errorf("%s is set, but the broker hides its value", own[i].Key)
			failed = append(failed, resolver.ConfigItem(kind, r.Name).Failed(hidden))
			continue
		}
		if r.Err != nil && !errors.Is(r.Err, kerr.UnknownTopicOrPartition) {
			continue
		}
		values[r.Name] = map[string]string{}
		for _, config := range own {
			values[r.Name][config.Key] = *config.Value
		}
	}
	return values, resolver.Partial(failed)
}

// readCopies asks only the brokers that limit copies between their directories.
func (c *Client) readCopies(ctx context.Context, s *throttleState) {
	limited := filter(slices.Collect(maps.Keys(s.rates)), func(broker int32) bool {
		return s.rates[broker][logDirRateKey] != ""
	})
	if len(limited) == 0 {
		return
	}
	ctx, cancel := steps.Share(ctx, 0.3)
	defer cancel()
	all, _ := c.DescribeLogDirs(ctx, nil, limited...) // A broker that does not tell may be copying.
	for _, broker := range limited {
		s.copying[broker] = all[broker] == nil
		all[broker].EachPartition(func(replica kadm.DescribedLogDirPartition) {
			s.copying[broker] = s.copying[broker] || replica.IsFuture
		})
	}
}

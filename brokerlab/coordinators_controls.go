package brokerlab

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/brokerlab/coordinator"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
	"github.com/kroute/kroute/brokerlab/internal/sharestate"
)

// loadPatience bounds how long a control waits for coordinators to load. A load
// outlasts it only while a fault holds replication back.
const loadPatience = 5 * time.Second

// Coordinator returns the broker that coordinates a group. It creates
// __consumer_offsets if no client has yet caused that.
func (l *Lab) Coordinator(group string) (int32, error) {
	return l.coordinatorOf(metadata.OffsetsTopic, group)
}

// TransactionCoordinator is [Lab.Coordinator] for a transactional id.
func (l *Lab) TransactionCoordinator(id string) (int32, error) {
	return l.coordinatorOf(metadata.TransactionsTopic, id)
}

// MoveCoordinator makes an in-sync replica the leader of a group's partition of
// __consumer_offsets, and so moves the other groups of that partition too. It
// waits for the load, unless loads are held or slowed.
func (l *Lab) MoveCoordinator(group string, to int32) error {
	return l.moveCoordinator(metadata.OffsetsTopic, group, to)
}

// MoveTransactionCoordinator is [Lab.MoveCoordinator] for a transactional id.
func (l *Lab) MoveTransactionCoordinator(id string, to int32) error {
	return l.moveCoordinator(metadata.TransactionsTopic, id, to)
}

// ShareCoordinator is [Lab.Coordinator] for the state of a share group in one partition.
// The group's members are with its ordinary coordinator.
func (l *Lab) ShareCoordinator(group, topic string, partition int32) (int32, error) {
	key, err := l.shareKey(group, topic, partition)
	if err != nil {
		return metadata.NoBroker, err
	}
	return l.coordinatorOf(metadata.ShareStateTopic, key)
}

// MoveShareCoordinator is [Lab.MoveCoordinator] for the state of a share group in one partition.
func (l *Lab) MoveShareCoordinator(group, topic string, partition, to int32) error {
	key, err := l.shareKey(group, topic, partition)
	if err != nil {
		return err
	}
	return l.moveCoordinator(metadata.ShareStateTopic, key, to)
}

func (l *Lab) shareKey(group, topic string, partition int32) (string, error) {
	t := l.ctl.Image().Topics.ByName(topic)
	if t.Partition(partition) == nil {
		return "", fmt.Errorf("partition %s/%d: %w", topic, partition, kerr.UnknownTopicOrPartition)
	}
	return sharestate.Key{Group: group, Topic: t.ID, Partition: partition}.String(), nil
}

// HoldLoad stops new coordinators before they read their logs, so that they
// answer COORDINATOR_LOAD_IN_PROGRESS until release is called.
func (l *Lab) HoldLoad() (release func()) {
	l.loadHold.Shut()
	return l.loadHold.Open
}

// SlowLoads adds d to the load of each coordinator partition. A broker loads
// one partition at a time. Zero ends the fault.
func (l *Lab) SlowLoads(d time.Duration) { l.loadDelay.Set(d) }

// A CoordinatorShard is one partition of an internal topic, on the broker that
// holds its groups, transactions or share state.
type CoordinatorShard struct {
	Broker int32
	Topic  string
	coordinator.ShardStatus
}

// CoordinatorShards returns the shards of all running brokers, by broker, topic
// and partition.
func (l *Lab) CoordinatorShards() []CoordinatorShard {
	var shards []CoordinatorShard
	for _, b := range l.running() {
		for _, topic := range []string{metadata.OffsetsTopic, metadata.TransactionsTopic, metadata.ShareStateTopic} {
			for _, status := range b.coordinators[topic].Stats().Shards {
				shards = append(shards, CoordinatorShard{b.id, topic, status})
			}
		}
	}
	return shards
}

// Groups returns the sorted ids of the groups that each running broker
// coordinates, without a request. Shards that are loading add nothing.
func (l *Lab) Groups() map[int32][]string {
	return l.coordinated(metadata.OffsetsTopic, func(b *broker) []string { return b.groups.IDs() })
}

// OpenTransactions is [Lab.Groups] for the transactional ids that have an unfinished transaction.
func (l *Lab) OpenTransactions() map[int32][]string {
	return l.coordinated(metadata.TransactionsTopic, func(b *broker) []string { return b.transactions.OpenIDs() })
}

// coordinated leaves out the ids that a broker still holds only because it has not heard of their move.
func (l *Lab) coordinated(topic string, held func(*broker) []string) map[int32][]string {
	t := l.ctl.Image().Topics.ByName(topic)
	ids := map[int32][]string{}
	for _, b := range l.running() {
		ids[b.id] = slices.DeleteFunc(held(b), func(id string) bool {
			return t == nil || t.Partitions[partitionOf(t, id)].Leader != b.id
		})
	}
	return ids
}

// locate returns an id's partition of an internal topic, which it creates if need be.
func (l *Lab) locate(name, id string) (int32, *metadata.Partition, error) {
	if err := l.createInternalTopic(name); err != nil {
		return 0, nil, fmt.Errorf("create %s: %w", name, err)
	}
	l.Settle()
	l.awaitLoads(name)
	topic := l.ctl.Image().Topics.ByName(name)
	if topic == nil {
		return 0, nil, fmt.Errorf("%s was deleted: %w", name, kerr.CoordinatorNotAvailable)
	}
	index := partitionOf(topic, id)
	return index, topic.Partitions[index], nil
}

func (l *Lab) coordinatorOf(topic, id string) (int32, error) {
	index, p, err := l.locate(topic, id)
	if err != nil {
		return metadata.NoBroker, err
	}
	if p.Leader == metadata.NoBroker {
		return p.Leader, fmt.Errorf("%q is in partition %d of %s, which has no leader: %w",
			id, index, topic, kerr.CoordinatorNotAvailable)
	}
	return p.Leader, nil
}

func (l *Lab) moveCoordinator(topic, id string, to int32) error {
	if _, err := l.node(to); err != nil { // Locating would create the topic for a move that is refused.
		return err
	}
	index, _, err := l.locate(topic, id)
	if err == nil {
		err = l.MoveLeader(topic, index, to)
	}
	if err != nil {
		return fmt.Errorf("move the coordinator of %q: %w", id, err)
	}
	l.awaitLoads(topic)
	return nil
}

// awaitLoads waits until no shard of a topic is loading, unless that is the fault being shown.
func (l *Lab) awaitLoads(topic string) {
	if l.loadHold.IsShut() || l.loadDelay.Get() > 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), loadPatience)
	defer cancel()
	for _, b := range l.running() {
		if b.coordinators[topic].AwaitLoads(ctx) != nil {
			return
		}
	}
}

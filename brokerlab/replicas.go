package brokerlab

import (
	"context"
	"fmt"
	"maps"
	"math"
	"net"
	"slices"

	"github.com/kroute/kroute/brokerlab/internal/commitlog"
	"github.com/kroute/kroute/brokerlab/internal/controller"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
	"github.com/kroute/kroute/brokerlab/internal/record"
	"github.com/kroute/kroute/brokerlab/internal/replica"
)

func (b *broker) replicaConfig(static metadata.Config) replica.Config {
	return replica.Config{
		Broker:                b.id,
		Cluster:               replicaCluster{b},
		Disk:                  b.node.disk,
		Brakes:                &b.node.replicaBrakes,
		Hang:                  &b.node.brakes.Hang,
		MaxLag:                static.Duration("replica.lag.time.max.ms"),
		FetchWait:             static.Duration("replica.fetch.wait.max.ms"),
		FetchBackoff:          static.Duration("replica.fetch.backoff.ms"),
		FetchMaxBytes:         int32(static.Int("replica.fetch.max.bytes")),
		FetchResponseMaxBytes: int32(static.Int("replica.fetch.response.max.bytes")),
		RetentionInterval:     static.Duration("log.retention.check.interval.ms"),
		CleanerInterval:       static.Duration("log.cleaner.backoff.ms"),
		ProducerExpiry:        static.Duration("producer.id.expiration.ms"),
	}
}

// replicaDelta returns what changed for this broker's replicas between two images.
func (b *broker) replicaDelta(before, after *metadata.Image) replica.Delta {
	d := replica.Delta{Complete: before.Offset == 0, BrokersChanged: !slices.Equal(before.Brokers, after.Brokers)}
	brokerConfig := after.BrokerConfig(b.id, b.settings)
	var inherited *replica.TopicConfig // of all topics without configs of their own
	assign := func(old, t *metadata.Topic) {
		var config *replica.TopicConfig
		reconfigured := old == nil || !maps.Equal(old.Overrides, t.Overrides)
		for i, p := range t.Partitions {
			index := int32(i)
			if p == old.Partition(index) && !reconfigured {
				continue
			}
			id := replica.ID{Topic: t.Name, Partition: index}
			if !slices.Contains(p.Replicas, b.id) {
				d.Removed = append(d.Removed, id)
				continue
			}
			if config == nil && len(t.Overrides) == 0 {
				config = inherited
			}
			if config == nil {
				if config = topicConfig(brokerConfig.Topic(t)); len(t.Overrides) == 0 {
					inherited = config
				}
			}
			d.Assigned = append(d.Assigned, replica.Assignment{ID: id, TopicID: t.ID, State: replica.State{
				Leader: p.Leader, LeaderEpoch: p.LeaderEpoch, PartitionEpoch: p.PartitionEpoch,
				Replicas: p.Replicas, ISR: p.ISR, Offline: p.Offline, Config: config,
			}})
		}
	}
	defaultsChanged := slices.ContainsFunc([]metadata.Resource{
		metadata.BrokerResource(b.id), metadata.BrokerDefaults(),
	},
		func(r metadata.Resource) bool { return !maps.Equal(before.Overrides[r], after.Overrides[r]) })
	for old, t := range after.Topics.Since(&before.Topics) {
		if t == nil {
			for i := range old.Partitions {
				d.Removed = append(d.Removed, replica.ID{Topic: old.Name, Partition: int32(i)})
			}
		} else if !defaultsChanged {
			assign(old, t)
		}
	}
	if defaultsChanged {
		for _, t := range after.Topics.All() {
			assign(nil, t)
		}
	}
	return d
}

func topicConfig(c metadata.Config) *replica.TopicConfig {
	cleanup := c.List("cleanup.policy")
	compact := slices.Contains(cleanup, "compact")
	codec, recompress := record.CodecNamed(c.String("compression.type"))
	return &replica.TopicConfig{
		Log: commitlog.Config{
			SegmentBytes:       c.Int("segment.bytes"),
			SegmentMs:          c.Int("segment.ms"),
			Delete:             slices.Contains(cleanup, "delete"),
			Compact:            compact,
			RetentionBytes:     c.Int("retention.bytes"),
			RetentionMs:        c.Int("retention.ms"),
			DeleteRetentionMs:  c.Int("delete.retention.ms"),
			MinCompactionLagMs: c.Int("min.compaction.lag.ms"),
		},
		Batches: record.Policy{
			MaxBytes:      int(c.Int("max.message.bytes")),
			NeedsKeys:     compact,
			LogAppendTime: c.String("message.timestamp.type") == "LogAppendTime",
			MaxBeforeMs:   c.Int("message.timestamp.before.max.ms"),
			MaxAfterMs:    c.Int("message.timestamp.after.max.ms"),
			Recompress:    recompress,
			Codec:         codec,
		},
		MinISR:            int(c.Int("min.insync.replicas")),
		LeaderThrottled:   throttled(c.List("leader.replication.throttled.replicas")),
		FollowerThrottled: throttled(c.List("follower.replication.throttled.replicas")),
	}
}

func throttled(replicas []string) func(partition, broker int32) bool {
	return func(partition, broker int32) bool {
		return len(replicas) > 0 &&
			(replicas[0] == "*" || slices.Contains(replicas, fmt.Sprintf("%d:%d", partition, broker)))
	}
}

// replicaCluster is the cluster as one broker's replica manager sees it.
type replicaCluster struct{ *broker }

func (c replicaCluster) Alive(id int32) bool { return c.image().Alive(id) }

func (c replicaCluster) Connect(ctx context.Context, id int32) (net.Conn, *replica.Manager, error) {
	conn, peer, err := c.peers.dial(ctx, id)
	if err != nil {
		return nil, nil, err
	}
	return conn, peer.replicas, nil
}

func (c replicaCluster) AlterISR(proposals []replica.Proposal) []bool {
	changes := make([]controller.ISRChange, len(proposals))
	for i, p := range proposals {
		changes[i] = controller.ISRChange{
			TopicID: p.TopicID, Partition: p.Partition, ISR: p.ISR,
			Leader: c.id, LeaderEpoch: p.LeaderEpoch, PartitionEpoch: p.PartitionEpoch,
		}
	}
	accepted := make([]bool, len(changes))
	for i, err := range c.lab.ctl.AlterPartitions(changes) {
		accepted[i] = err == nil
	}
	return accepted
}

func (c replicaCluster) ThrottleRates(follower int32) (send, fetch int64) {
	rate := func(id int32, name string) int64 {
		config := c.image().BrokerConfig(id, c.lab.brokerNodes()[id-1].settings)
		if _, _, set := config.Lookup(name); !set {
			return math.MaxInt64
		}
		return config.Int(name)
	}
	return rate(c.id, "leader.replication.throttled.rate"), rate(follower, "follower.replication.throttled.rate")
}

package brokerlab

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/brokerlab/coordinator"
	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/group"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
	"github.com/kroute/kroute/brokerlab/internal/record"
	"github.com/kroute/kroute/brokerlab/internal/replica"
	"github.com/kroute/kroute/brokerlab/internal/txn"
)

// A shardRuntime is a coordinator runtime of any kind.
type shardRuntime interface {
	Load(partition, epoch int32)
	Unload(partition, epoch int32)
	AwaitLoads(context.Context) error
	Stats() coordinator.Stats
}

// wireCoordinators makes the broker the coordinator for the partitions of the
// three internal topics that it leads.
func (b *broker) wireCoordinators() {
	static := metadata.StaticConfig(b.settings)
	groupPartitions := b.partitionCount(metadata.OffsetsTopic, static.Int("offsets.topic.num.partitions"))
	transactions := b.startTransactions(static, groupPartitions)
	groups := b.startGroups(static, groupPartitions)
	shares := b.startShareCoordinator(static)
	groups.ShareState = b.serveShareConsumers()

	groups.CheckClaim, b.data.CheckClaim = transactions.CheckClaim, transactions.CheckClaim
	b.data.OffsetsMarker = func(partition int32, m record.Marker, done func(int16)) {
		groups.Runtime.ScheduleMarker(partition, coordinator.Marker{
			Producer:         coordinator.Producer{ID: m.ProducerID, Epoch: m.ProducerEpoch},
			CoordinatorEpoch: m.CoordinatorEpoch, Commit: m.Commit,
		}).Then(func(_ int64, err error) { done(markerCode(coordinator.ErrorCode(err))) })
	}

	b.groups, b.transactions = groups, transactions
	b.coordinators = map[string]shardRuntime{
		metadata.OffsetsTopic: groups.Runtime, metadata.TransactionsTopic: transactions.Runtime,
		metadata.ShareStateTopic: shares.Runtime,
	}
	b.replicas.OnRole(b.followRole)
	b.onImage(func(before, after *metadata.Image) {
		deleted := map[string]metadata.TopicID{}
		for old, current := range after.Topics.Since(&before.Topics) {
			if current == nil {
				deleted[old.Name] = old.ID
			}
		}
		if len(deleted) > 0 {
			groups.TopicsDeleted(deleted)
			shares.TopicsDeleted(deleted)
		}
	})
	groups.Register(b.mux)
	transactions.Register(b.mux)
	shares.Register(b.mux)
	api.Handle(b.mux, 0, 6, b.findCoordinator)
	b.collectors = append(b.collectors, newCoordinatorCollector("group", groups.Runtime),
		newCoordinatorCollector("transaction", transactions.Runtime), newCoordinatorCollector("share", shares.Runtime))
}

func (b *broker) startGroups(static metadata.Config, partitions func() int32) *group.Service {
	migration := static.String("group.consumer.migration.policy")
	cfg := group.Config{
		InitialRebalanceDelay:  static.Duration("group.initial.rebalance.delay.ms"),
		MinSessionTimeout:      static.Duration("group.min.session.timeout.ms"),
		MaxSessionTimeout:      static.Duration("group.max.session.timeout.ms"),
		MaxClassicMembers:      int(static.Int("group.max.size")),
		MaxConsumerMembers:     int(static.Int("group.consumer.max.size")),
		Assignors:              static.List("group.consumer.assignors"),
		Upgrades:               migration == "bidirectional" || migration == "upgrade",
		Downgrades:             migration == "bidirectional" || migration == "downgrade",
		Image:                  b.image,
		MaxMetadataBytes:       int(static.Int("offset.metadata.max.bytes")),
		Retention:              static.Duration("offsets.retention.minutes"),
		RetentionCheckInterval: static.Duration("offsets.retention.check.interval.ms"),
		ConsumerTimes: func(id string) (heartbeat, session time.Duration) {
			c := static.Group(b.image(), id)
			return c.Duration("consumer.heartbeat.interval.ms"), c.Duration("consumer.session.timeout.ms")
		},
		MaxShareMembers: int(static.Int("group.share.max.size")),
		ShareTimes: func(id string) (heartbeat, session time.Duration) {
			c := static.Group(b.image(), id)
			return c.Duration("share.heartbeat.interval.ms"), c.Duration("share.session.timeout.ms")
		},
	}
	rtConfig := runtimeConfig[*group.Shard](
		b, metadata.OffsetsTopic, group.Codec{}, static.Int("offsets.load.buffer.size"))
	rtConfig.NewShard = func(_ int32, host coordinator.Host[group.Record]) *group.Shard {
		return group.NewShard(cfg, host)
	}
	rtConfig.Threads = int(static.Int("group.coordinator.threads"))
	rtConfig.Linger = static.Duration("group.coordinator.append.linger.ms")
	rtConfig.WriteTimeout = static.Duration("offsets.commit.timeout.ms")
	rt := coordinator.New(rtConfig)
	b.onStop(rt.Close)
	return &group.Service{Config: cfg, Runtime: rt, Authorize: b.authorize, Image: b.image, Partitions: partitions}
}

func (b *broker) startTransactions(static metadata.Config, groupPartitions func() int32) *txn.Service {
	rtConfig := runtimeConfig[*txn.Shard](
		b, metadata.TransactionsTopic, txn.Codec{}, static.Int("transaction.state.log.load.buffer.size"))
	partitions := b.partitionCount(metadata.TransactionsTopic, static.Int("transaction.state.log.num.partitions"))
	service := txn.NewService(txn.Config{
		MaxTimeout:           static.Duration("transaction.max.timeout.ms"),
		TimeoutCheckInterval: static.Duration("transaction.abort.timed.out.transaction.cleanup.interval.ms"),
		Expiration:           static.Duration("transactional.id.expiration.ms"),
		ExpiryCheckInterval:  static.Duration("transaction.remove.expired.transaction.cleanup.interval.ms"),
		AddBackoff:           static.Duration("add.partitions.to.txn.retry.backoff.ms"),
		AddPatience:          static.Duration("add.partitions.to.txn.retry.backoff.max.ms"),
		Verifies: func() bool {
			return b.image().BrokerConfig(b.id, b.settings).Bool("transaction.partition.verification.enable")
		},
	}, txn.Broker{
		Authorize:           b.authorize,
		Image:               b.image,
		Partitions:          partitions,
		GroupPartitions:     groupPartitions,
		Request:             b.peers.Request,
		AllocateProducerIDs: b.lab.ctl.AllocateProducerIDs,
	}, rtConfig)
	b.onStop(service.Close)
	return service
}

// runtimeConfig returns what the runtimes of all coordinators share, with a loader for the topic.
// Stop hooks run in reverse, so the loader outlives a runtime whose hook is added afterwards.
func runtimeConfig[S coordinator.Shard[R], R any](
	b *broker, topic string, codec coordinator.Codec[R], loadBufferBytes int64,
) coordinator.Config[S, R] {
	log := stateLog{b.replicas, topic}
	loader := coordinator.NewLoader(coordinator.LoaderConfig[R]{
		Reader: log, Codec: codec, BufferBytes: int(loadBufferBytes), Logger: b.log,
		Pace: func(ctx context.Context, _ int32) error {
			_ = b.lab.loadHold.Pass(ctx.Done()) && b.lab.loadDelay.Pass(ctx.Done())
			return ctx.Err()
		},
	})
	b.onStop(loader.Close)
	return coordinator.Config[S, R]{
		Codec: codec, Writer: log, Loader: loader, Frozen: log.frozen, Logger: b.log,
		MaxBatchBytes: int(metadata.StaticConfig(b.settings).Int("message.max.bytes")),
	}
}

// partitionCount returns a function for an internal topic's size, which is the
// configured one until the topic exists.
func (b *broker) partitionCount(topic string, configured int64) func() int32 {
	return func() int32 {
		if t := b.image().Topics.ByName(topic); t != nil {
			return int32(len(t.Partitions))
		}
		return int32(configured)
	}
}

func (b *broker) followRole(change replica.RoleChange) {
	switch rt := b.coordinators[change.ID.Topic]; {
	case rt == nil:
	case change.Leader:
		rt.Load(change.ID.Partition, change.Epoch)
	default:
		rt.Unload(change.ID.Partition, coordinator.AnyEpoch) // role changes come in order
	}
}

// markerCode turns a coordinator's refusal into a partition leader's.
func markerCode(code int16) int16 {
	switch code {
	case kerr.NotCoordinator.Code, kerr.CoordinatorLoadInProgress.Code, kerr.CoordinatorNotAvailable.Code:
		return kerr.NotLeaderForPartition.Code
	}
	return code
}

// A stateLog is an internal topic as a coordinator writes and reads it.
type stateLog struct {
	replicas *replica.Manager
	topic    string
}

func (l stateLog) id(partition int32) replica.ID {
	return replica.ID{Topic: l.topic, Partition: partition}
}

func (l stateLog) Append(partition int32, batch []byte) (int64, error) {
	// Kafka writes transaction state with acks=all, and groups with acks=1.
	options := replica.AppendOptions{AcksAll: l.topic == metadata.TransactionsTopic}
	w, code := l.replicas.Partition(l.id(partition)).Append(batch, options)
	return w.End, kerr.ErrorForCode(code)
}

func (l stateLog) WatchHighWatermark(partition int32, advanced func(int64)) (stop func()) {
	stop = l.replicas.WatchHighWatermark(l.id(partition), advanced)
	if _, highWatermark, _, err := l.Offsets(partition); err == nil {
		advanced(highWatermark)
	}
	return stop
}

func (l stateLog) Offsets(partition int32) (start, highWatermark, end int64, err error) {
	o, code := l.replicas.Offsets(l.id(partition))
	return o.Start, o.HighWatermark, o.End, kerr.ErrorForCode(code)
}

func (l stateLog) frozen(partition int32) bool {
	o, _ := l.replicas.Offsets(l.id(partition))
	return o.UnderMinISR
}

func (l stateLog) Read(partition int32, offset int64, maxBytes int) ([]byte, error) {
	batches, code := l.replicas.Read(l.id(partition), offset, maxBytes)
	return batches, kerr.ErrorForCode(code)
}

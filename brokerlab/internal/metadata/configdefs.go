package metadata

import (
	"errors"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The names, types, ranges and defaults are those of Kafka 4. The schemas are
// built once and only read afterwards.
var (
	topicSchema  = newSchema("topic", kmsg.ConfigSourceDynamicTopicConfig, topicDefs())
	groupSchema  = newSchema("group", kmsg.ConfigSourceGroupConfig, groupDefs(), shareGroupDefs())
	brokerSchema = newSchema("broker", kmsg.ConfigSourceDynamicBrokerConfig,
		topicDefaults(), dynamicBrokerDefs(), serverDefs(), coordinatorDefs(), shareBrokerDefs(), securityDefs())
)

const (
	day       = 24 * 60 * 60 * 1000
	mebibyte  = 1 << 20
	unlimited = math.MaxInt64
	// maxThreads keeps a mistyped pool size from exhausting the process.
	maxThreads = 1024
)

// RackAwareSelector is the replica.selector.class that sends consumers to a replica in their rack.
const RackAwareSelector = "org.apache.kafka.common.replica.RackAwareReplicaSelector"

func topicDefs() []Def {
	return []Def{
		list("cleanup.policy", "delete", "compact", "delete").from("log.cleanup.policy"),
		integer("compression.gzip.level", -1, -1).upTo(9).obeying(notZero).from("compression.gzip.level"),
		integer("compression.lz4.level", 9, 1).upTo(17).from("compression.lz4.level"),
		text("compression.type", "producer", "uncompressed", "zstd", "lz4", "snappy", "gzip", "producer").
			from("compression.type"),
		integer("compression.zstd.level", 3, -131072).upTo(22).from("compression.zstd.level"),
		long("delete.retention.ms", day, 0).from("log.cleaner.delete.retention.ms"),
		boolean("errors.deadletterqueue.group.enable", false),
		long("file.delete.delay.ms", 60000, 0).from("log.segment.delete.delay.ms"),
		long("flush.messages", unlimited, 1).from("log.flush.interval.messages"),
		long("flush.ms", unlimited, 0).from("log.flush.interval.ms"),
		list("follower.replication.throttled.replicas", "").obeying(throttledReplicas),
		integer("index.interval.bytes", 4096, 0).from("log.index.interval.bytes"),
		list("leader.replication.throttled.replicas", "").obeying(throttledReplicas),
		long("local.retention.bytes", -2, -2).from("log.local.retention.bytes"),
		long("local.retention.ms", -2, -2).from("log.local.retention.ms"),
		long("max.compaction.lag.ms", unlimited, 1).from("log.cleaner.max.compaction.lag.ms"),
		integer("max.message.bytes", 1048588, 0).from("message.max.bytes"),
		long("message.timestamp.after.max.ms", 3600000, 0).from("log.message.timestamp.after.max.ms"),
		long("message.timestamp.before.max.ms", unlimited, 0).from("log.message.timestamp.before.max.ms"),
		text("message.timestamp.type", "CreateTime", "CreateTime", "LogAppendTime").from("log.message.timestamp.type"),
		ratio("min.cleanable.dirty.ratio", "0.5").from("log.cleaner.min.cleanable.ratio"),
		long("min.compaction.lag.ms", 0, 0).from("log.cleaner.min.compaction.lag.ms"),
		integer("min.insync.replicas", 1, 1).from("min.insync.replicas"),
		boolean("preallocate", false).from("log.preallocate"),
		boolean("remote.log.copy.disable", false),
		boolean("remote.log.delete.on.disable", false),
		boolean("remote.storage.enable", false).obeying(noTieredStorage),
		long("retention.bytes", -1, math.MinInt64).from("log.retention.bytes"),
		long("retention.ms", 7*day, -1).from("log.retention.ms"),
		integer("segment.bytes", 1<<30, mebibyte).from("log.segment.bytes"),
		integer("segment.index.bytes", 10*mebibyte, 4).from("log.index.size.max.bytes"),
		long("segment.jitter.ms", 0, 0).from("log.roll.jitter.ms"),
		long("segment.ms", 7*day, 1).from("log.roll.ms"),
		boolean("unclean.leader.election.enable", false).from("unclean.leader.election.enable"),
	}
}

func groupDefs() []Def {
	return []Def{
		integer("consumer.heartbeat.interval.ms", 5000, 1).from("group.consumer.heartbeat.interval.ms"),
		integer("consumer.session.timeout.ms", 45000, 1).from("group.consumer.session.timeout.ms"),
	}
}

// topicDefaults defines the broker config behind each topic config. Four of
// them have no default, and defer to a config in a coarser unit.
func topicDefaults() []Def {
	coarser := map[string]string{
		"log.flush.interval.ms": "log.flush.scheduler.interval.ms",
		"log.retention.ms":      "log.retention.minutes",
		"log.roll.jitter.ms":    "log.roll.jitter.hours",
		"log.roll.ms":           "log.roll.hours",
	}
	defs := readOnly(
		long("log.flush.scheduler.interval.ms", unlimited, 0),
		integer("log.retention.minutes", 0, -1).unset().from("log.retention.hours"),
		integer("log.retention.hours", 168, -1),
		integer("log.roll.jitter.hours", 0, 0),
		integer("log.roll.hours", 168, 1),
	)
	for _, d := range topicDefs() {
		if d.inherits != "" {
			d.Name, d.inherits = d.inherits, coarser[d.inherits]
			d.null = d.inherits != ""
			defs = append(defs, d)
		}
	}
	return defs
}

func dynamicBrokerDefs() []Def {
	return []Def{
		integer("background.threads", 10, 1),
		list(CordonedDirs, ""),
		throttle("follower.replication.throttled.rate"),
		throttle("leader.replication.throttled.rate"),
		throttle("replica.alter.log.dirs.io.max.bytes.per.second"),
		long("log.cleaner.backoff.ms", 15000, 0),
		integer("log.cleaner.threads", 1, 0),
		list("listeners", "").unset().obeying(addressedByLab),
		integer("max.connections", math.MaxInt32, 0),
		integer("max.connections.per.ip", math.MaxInt32, 0),
		integer("num.io.threads", 8, 1).upTo(maxThreads),
		integer("num.network.threads", 3, 1).upTo(maxThreads),
		integer("num.replica.fetchers", 1, 1).upTo(maxThreads),
		integer("producer.id.expiration.ms", day, 1),
		boolean("transaction.partition.verification.enable", true),
	}
}

func serverDefs() []Def {
	return readOnly(
		boolean("auto.create.topics.enable", true),
		boolean("auto.leader.rebalance.enable", true),
		integer("broker.id", -1, -1).unset().obeying(numberedByLab),
		text("broker.rack", "").unset(),
		integer("broker.session.timeout.ms", 9000, 1),
		long("connections.max.idle.ms", 600000, -1),
		integer("default.replication.factor", 1, 1).upTo(math.MaxInt16),
		boolean("delete.topic.enable", true),
		integer("fetch.max.bytes", 55*mebibyte, 1024),
		long("leader.imbalance.check.interval.seconds", 300, 1),
		list("advertised.listeners", "").unset().obeying(addressedByLab),
		text("listener.security.protocol.map", "").unset().obeying(addressedByLab),
		list("log.dirs", "").unset(),
		long("log.retention.check.interval.ms", 300000, 1),
		integer("max.incremental.fetch.session.cache.slots", 1000, 0),
		integer("max.request.partition.size.limit", 2000, 1),
		integer("node.id", -1, -1).unset().obeying(numberedByLab),
		integer("num.partitions", 1, 1),
		integer("queued.max.requests", 500, 1).upTo(1<<20),
		integer("replica.fetch.backoff.ms", 1000, 0),
		integer("replica.fetch.max.bytes", mebibyte, 0),
		integer("replica.fetch.min.bytes", 1, 0),
		integer("replica.fetch.response.max.bytes", 10*mebibyte, 0),
		integer("replica.fetch.wait.max.ms", 500, 1),
		long("replica.lag.time.max.ms", 30000, 1),
		text("replica.selector.class", "", RackAwareSelector).unset(),
		integer("replica.socket.timeout.ms", 30000, 1),
		integer("socket.request.max.bytes", 100*mebibyte, 1),
	)
}

func coordinatorDefs() []Def {
	return readOnly(
		list("group.consumer.assignors", "uniform,range", "uniform", "range"),
		integer("group.consumer.heartbeat.interval.ms", 5000, 1),
		integer("group.consumer.max.heartbeat.interval.ms", 15000, 1),
		integer("group.consumer.max.session.timeout.ms", 60000, 1),
		integer("group.consumer.max.size", math.MaxInt32, 1),
		text("group.consumer.migration.policy", "bidirectional", "bidirectional", "upgrade", "downgrade", "disabled"),
		integer("group.consumer.min.heartbeat.interval.ms", 5000, 1),
		integer("group.consumer.min.session.timeout.ms", 45000, 1),
		integer("group.consumer.session.timeout.ms", 45000, 1),
		integer("group.coordinator.append.linger.ms", 10, -1),
		integer("group.coordinator.threads", 1, 1).upTo(maxThreads),
		integer("group.initial.rebalance.delay.ms", 3000, 0),
		integer("group.max.session.timeout.ms", 1800000, 1),
		integer("group.max.size", math.MaxInt32, 1),
		integer("group.min.session.timeout.ms", 6000, 0),
		integer("offset.metadata.max.bytes", 4096, 0),
		integer("offsets.commit.timeout.ms", 5000, 1),
		integer("offsets.load.buffer.size", 5*mebibyte, 1),
		long("offsets.retention.check.interval.ms", 600000, 1),
		integer("offsets.retention.minutes", 10080, 1),
		integer("offsets.topic.num.partitions", 50, 1),
		short("offsets.topic.replication.factor", 3, 1),
		integer("offsets.topic.segment.bytes", 100*mebibyte, mebibyte),
		integer("add.partitions.to.txn.retry.backoff.max.ms", 100, 0),
		integer("add.partitions.to.txn.retry.backoff.ms", 20, 1),
		integer("transaction.abort.timed.out.transaction.cleanup.interval.ms", 10000, 1),
		integer("transaction.max.timeout.ms", 900000, 1),
		integer("transaction.remove.expired.transaction.cleanup.interval.ms", 3600000, 1),
		integer("transaction.state.log.load.buffer.size", 5*mebibyte, 1),
		integer("transaction.state.log.min.isr", 2, 1),
		integer("transaction.state.log.num.partitions", 50, 1),
		short("transaction.state.log.replication.factor", 3, 1),
		integer("transaction.state.log.segment.bytes", 100*mebibyte, mebibyte),
		integer("transactional.id.expiration.ms", 7*day, 1),
	)
}

// securityDefs departs from Kafka in two defaults, so that a lab accepts ACLs
// without any set-up: the authorizer is on, and a resource without ACLs is open.
func securityDefs() []Def {
	return readOnly(
		boolean("allow.everyone.if.no.acl.found", true),
		text("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer"),
		long("connections.max.reauth.ms", 0, 0),
		long("delegation.token.expiry.time.ms", day, 1),
		long("delegation.token.max.lifetime.ms", 7*day, 1),
		password(TokenSecret),
		list("sasl.enabled.mechanisms", "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512", "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"),
		password("sasl.jaas.config"),
		password("ssl.key.password"),
		password("ssl.keystore.password"),
		text("super.users", ""),
	)
}

func numberedByLab(string) error { return errors.New("the lab numbers its brokers from 1") }

func addressedByLab(string) error { return errors.New("the lab sets up its own listeners") }

func notZero(value string) error {
	if n, _ := strconv.Atoi(value); n == 0 {
		return errors.New("want -1, or 1 to 9")
	}
	return nil
}

func noTieredStorage(value string) error {
	if strings.EqualFold(value, "true") {
		return errors.New("the brokers have no tiered storage")
	}
	return nil
}

var partitionAndBroker = regexp.MustCompile(`^([0-9]+:[0-9]+)?$`)

func throttledReplicas(value string) error {
	malformed := func(item string) bool { return !partitionAndBroker.MatchString(item) }
	if value != "*" && slices.ContainsFunc(split(value, ","), malformed) {
		return errors.New("want * or a list of partition:broker")
	}
	return nil
}

package conformance

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func configScenarios() []parityScenario {
	return []parityScenario{
		{name: "topic config defaults", since: [2]int{4, 0}, play: playTopicConfigDefaults},
		{name: "topic configs", play: playTopicConfigs},
		{name: "topic configs refused", play: playTopicConfigsRefused},
		{name: "broker config defaults", since: [2]int{4, 0}, play: playBrokerConfigDefaults},
		{name: "broker configs", alone: true, play: playBrokerConfigs},
		{name: "loggers", play: playLoggers},
		{name: "group configs", since: [2]int{4, 0}, play: playGroupConfigs},
		{name: "list config resources", since: [2]int{4, 1}, play: playListConfigResources},
	}
}

const (
	topicKind  = kmsg.ConfigResourceTypeTopic
	brokerKind = kmsg.ConfigResourceTypeBroker
	loggerKind = kmsg.ConfigResourceTypeBrokerLogger
	groupKind  = kmsg.ConfigResourceTypeGroupConfig
)

func describeConfigsRequest(
	kind kmsg.ConfigResourceType, resource string, names ...string,
) *kmsg.DescribeConfigsRequest {
	return &kmsg.DescribeConfigsRequest{
		IncludeSynonyms: true,
		Resources: []kmsg.DescribeConfigsRequestResource{{
			ResourceType: kind, ResourceName: resource, ConfigNames: names,
		}},
	}
}

func changeRequest(
	kind kmsg.ConfigResourceType, resource, name string, op kmsg.IncrementalAlterConfigOp, value *string,
) *kmsg.IncrementalAlterConfigsRequest {
	return &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kind, ResourceName: resource,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: name, Op: op, Value: value}},
	}}}
}

func setRequest(kind kmsg.ConfigResourceType, resource, name, value string) *kmsg.IncrementalAlterConfigsRequest {
	return changeRequest(kind, resource, name, kmsg.IncrementalAlterConfigOpSet, &value)
}

func unsetRequest(kind kmsg.ConfigResourceType, resource, name string) *kmsg.IncrementalAlterConfigsRequest {
	return changeRequest(kind, resource, name, kmsg.IncrementalAlterConfigOpDelete, nil)
}

func replaceRequest(kind kmsg.ConfigResourceType, resource, name, value string) *kmsg.AlterConfigsRequest {
	return &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{{
		ResourceType: kind, ResourceName: resource,
		Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: name, Value: &value}},
	}}}
}

// awaitConfig waits until a config has a value, and notes all that is said of it.
func (s *side) awaitConfig(broker int32, kind kmsg.ConfigResourceType, resource, name, value string) {
	s.t.Helper()
	resp := s.await(broker, describeConfigsRequest(kind, resource, name), func(resp kmsg.Response) bool {
		configs := resp.(*kmsg.DescribeConfigsResponse).Resources[0].Configs
		return len(configs) == 1 && configs[0].Value != nil && *configs[0].Value == value
	})
	s.note("%s", outline(resp, "Name", "Value", "Source", "ReadOnly", "IsSensitive", "ConfigType"))
}

// noteConfigs notes each of the named configs on a line of its own.
func (s *side) noteConfigs(broker int32, kind kmsg.ConfigResourceType, resource, names string) {
	for name := range strings.FieldsSeq(names) {
		s.compare(name, broker, describeConfigsRequest(kind, resource, name),
			"Name", "Value", "Source", "ReadOnly", "IsSensitive", "ConfigType")
	}
}

func playTopicConfigDefaults(s *side) {
	topic, _ := s.topic("t", nil, []int32{1})
	s.noteConfigs(1, topicKind, topic, `
		cleanup.policy compression.gzip.level compression.lz4.level compression.type compression.zstd.level
		delete.retention.ms file.delete.delay.ms flush.messages flush.ms follower.replication.throttled.replicas
		index.interval.bytes leader.replication.throttled.replicas local.retention.bytes local.retention.ms
		max.compaction.lag.ms max.message.bytes message.timestamp.after.max.ms message.timestamp.before.max.ms
		message.timestamp.type min.cleanable.dirty.ratio min.compaction.lag.ms preallocate remote.log.copy.disable
		remote.log.delete.on.disable remote.storage.enable retention.bytes retention.ms segment.bytes
		segment.index.bytes segment.jitter.ms segment.ms unclean.leader.election.enable no.such.config`)
}

func playTopicConfigs(s *side) {
	topic, _ := s.topic("t", map[string]string{"segment.ms": "600000"}, []int32{1})
	dry := setRequest(topicKind, topic, "retention.bytes", "7")
	dry.ValidateOnly = true
	s.compare("validate", 2, dry)
	s.compare("set", 2, setRequest(topicKind, topic, "max.message.bytes", "5000"))
	s.awaitConfig(2, topicKind, topic, "max.message.bytes", "5000")
	s.noteConfigs(2, topicKind, topic, "segment.ms retention.bytes")
	s.compare("append", 2,
		changeRequest(topicKind, topic, "cleanup.policy", kmsg.IncrementalAlterConfigOpAppend, new("compact")))
	s.awaitConfig(2, topicKind, topic, "cleanup.policy", "delete,compact")
	s.compare("subtract", 2,
		changeRequest(topicKind, topic, "cleanup.policy", kmsg.IncrementalAlterConfigOpSubtract, new("delete")))
	s.awaitConfig(2, topicKind, topic, "cleanup.policy", "compact")
	s.compare("throttle", 2, setRequest(topicKind, topic, "leader.replication.throttled.replicas", "0:1,0:2"))
	s.awaitConfig(2, topicKind, topic, "leader.replication.throttled.replicas", "0:1,0:2")
	s.compare("delete", 2, unsetRequest(topicKind, topic, "max.message.bytes"))
	s.awaitConfig(2, topicKind, topic, "max.message.bytes", "1048588")
	s.compare("replace all", 2, replaceRequest(topicKind, topic, "min.cleanable.dirty.ratio", "0.25"))
	s.awaitConfig(2, topicKind, topic, "min.cleanable.dirty.ratio", "0.25")
	s.awaitConfig(2, topicKind, topic, "cleanup.policy", "delete")
}

func playTopicConfigsRefused(s *side) {
	topic, _ := s.topic("t", nil, []int32{1})
	for _, bad := range [][2]string{
		{"no.such.config", "1"}, {"retention.ms", "soon"}, {"retention.ms", "-2"},
		{"retention.ms", ""}, {"max.message.bytes", "3000000000"},
		{"preallocate", "yes"}, {"compression.type", "GZIP"},
		{"min.cleanable.dirty.ratio", "1.5"}, {"segment.bytes", "13"},
		{"leader.replication.throttled.replicas", "0-1"},
		{"remote.storage.enable", "true"}, {"compression.gzip.level", "0"},
	} {
		s.compare(bad[0]+"="+bad[1], 2, setRequest(topicKind, topic, bad[0], bad[1]))
	}
	s.compare("append to a number", 2,
		changeRequest(topicKind, topic, "retention.ms", kmsg.IncrementalAlterConfigOpAppend, new("1")))
	s.compare("null value", 2, changeRequest(topicKind, topic, "retention.ms", kmsg.IncrementalAlterConfigOpSet, nil))
	s.compare("delete what is not set", 2, unsetRequest(topicKind, topic, "retention.ms"))
	twice := setRequest(topicKind, topic, "retention.ms", "1")
	twice.Resources[0].Configs = slices.Repeat(twice.Resources[0].Configs, 2)
	s.compare("config named twice", 2, twice)
	twice = setRequest(topicKind, topic, "retention.ms", "1")
	twice.Resources = slices.Repeat(twice.Resources, 2)
	s.compare("resource named twice", 2, twice)
	s.compare("alter a missing topic", 2, setRequest(topicKind, s.name("missing"), "retention.ms", "1"))
	s.compare("replace on a missing topic", 2, replaceRequest(topicKind, s.name("missing"), "retention.ms", "1"))
	s.compare("replace with a bad value", 2, replaceRequest(topicKind, topic, "retention.ms", "soon"))
	s.compare("describe a missing topic", 2, describeConfigsRequest(topicKind, s.name("missing")))
	s.compare("describe an invalid name", 2, describeConfigsRequest(topicKind, "no spaces"))
}

func playBrokerConfigDefaults(s *side) {
	s.noteConfigs(2, brokerKind, "2", `
		auto.create.topics.enable auto.leader.rebalance.enable broker.rack node.id default.replication.factor
		delete.topic.enable fetch.max.bytes log.cleanup.policy log.retention.hours log.retention.minutes
		log.retention.ms log.roll.ms log.segment.bytes message.max.bytes num.io.threads num.network.threads
		num.replica.fetchers offsets.retention.minutes queued.max.requests replica.lag.time.max.ms
		socket.request.max.bytes transaction.max.timeout.ms leader.replication.throttled.rate`)
}

func playBrokerConfigs(s *side) {
	const name, throttle = "log.cleaner.delete.retention.ms", "leader.replication.throttled.rate"
	topic, _ := s.topic("t", nil, []int32{1})
	s.compare("describe another broker", 1, describeConfigsRequest(brokerKind, "2"))
	s.compare("describe a bad id", 1, describeConfigsRequest(brokerKind, "two"))
	s.compare("alter another broker", 1, setRequest(brokerKind, "2", name, "1"))
	s.compare("read-only config", 2, setRequest(brokerKind, "2", "queued.max.requests", "9"))
	s.compare("bad value", 2, setRequest(brokerKind, "2", name, "soon"))

	s.compare("set the default", 1, setRequest(brokerKind, "", name, "2000000"))
	s.awaitConfig(2, brokerKind, "2", name, "2000000")
	s.awaitConfig(2, brokerKind, "", name, "2000000")
	s.compare("set one broker", 2, setRequest(brokerKind, "2", name, "3000000"))
	s.awaitConfig(2, brokerKind, "2", name, "3000000")
	s.awaitConfig(2, topicKind, topic, "delete.retention.ms", "3000000")
	s.awaitConfig(3, topicKind, topic, "delete.retention.ms", "2000000")
	s.compare("throttle", 2, setRequest(brokerKind, "2", throttle, "1000000000"))
	throttled := s.await(2, describeConfigsRequest(brokerKind, "2", throttle), showing("1000000000", "Value"))
	s.note("%s", outline(throttled, "Value", "Source", "IsSensitive", "ConfigType"))
	if s.since(4, 4) { // 4.0 and older call it read-only, and change it all the same
		s.note("%s", outline(throttled, "ReadOnly"))
	}

	s.compare("unset the throttle", 2, unsetRequest(brokerKind, "2", throttle))
	s.compare("unset one broker", 2, unsetRequest(brokerKind, "2", name))
	s.compare("unset the default", 2, unsetRequest(brokerKind, "", name))
	s.awaitConfig(2, brokerKind, "2", name, "86400000")
}

func playLoggers(s *side) {
	const logger = "kafka.server.KafkaApis"
	s.compare("describe another broker", 1, describeConfigsRequest(loggerKind, "2"))
	s.compare("describe no broker", 1, describeConfigsRequest(loggerKind, ""))
	s.compare("alter another broker", 1, setRequest(loggerKind, "2", logger, "WARN"))
	if s.since(4, 4) { // 4.0 fails on this when it runs without Log4j
		s.compare("unknown logger", 1, setRequest(loggerKind, "1", "no.such.logger", "WARN"))
	}
	s.compare("append", 1, changeRequest(loggerKind, "1", logger, kmsg.IncrementalAlterConfigOpAppend, new("WARN")))
	s.compare("replace all", 1, replaceRequest(loggerKind, "1", logger, "WARN"))
}

func playGroupConfigs(s *side) {
	const name = "consumer.session.timeout.ms"
	group := s.name("g")
	if s.since(4, 4) { // 4.0 does not name the broker's config as a synonym
		s.noteConfigs(1, groupKind, group, name)
	}
	s.compare("describe no group", 1, describeConfigsRequest(groupKind, ""))
	s.compare("unknown config", 1, setRequest(groupKind, group, "no.such.config", "1"))
	s.compare("below the brokers' range", 1, setRequest(groupKind, group, name, "1000"))
	s.compare("set", 1, setRequest(groupKind, group, name, "50000"))
	req := describeConfigsRequest(groupKind, group, name)
	req.IncludeSynonyms = false
	s.note("%s", outline(s.await(1, req, showing("50000", "Value")), "Value", "Source"))
}

func playListConfigResources(s *side) {
	topic, _ := s.topic("t", nil, []int32{1})
	list := func(kinds ...kmsg.ConfigResourceType) *kmsg.ListConfigResourcesRequest {
		req := &kmsg.ListConfigResourcesRequest{}
		for _, kind := range kinds {
			req.ResourceTypes = append(req.ResourceTypes, int8(kind))
		}
		return req
	}
	s.compare("brokers", 1, list(brokerKind, loggerKind, kmsg.ConfigResourceTypeClientMetrics), "Name", "Type")
	s.compare("unknown type", 1, list(topicKind, 3), "Name")
	s.at(0).compare("version 0", 1, list(), "Name")
	s.note("topic listed among all: %t", showing(topic+" Type:2", "Name", "Type")(s.must(1, list())))
}

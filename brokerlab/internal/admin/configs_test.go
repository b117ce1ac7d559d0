package admin_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
)

const (
	topic  = kmsg.ConfigResourceTypeTopic
	broker = kmsg.ConfigResourceTypeBroker
	logger = kmsg.ConfigResourceTypeBrokerLogger
	group  = kmsg.ConfigResourceTypeGroupConfig
)

// set sends pairs of name and value to a broker, and returns the error code.
func (f fixture) set(via int32, kind kmsg.ConfigResourceType, name string, pairs ...string) int16 {
	resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kind, ResourceName: name}
	for i := 0; i < len(pairs); i += 2 {
		resource.Configs = append(resource.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{
			Name: pairs[i], Value: &pairs[i+1],
		})
	}
	req := &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{resource}}
	return ask[*kmsg.IncrementalAlterConfigsResponse](f, via, req).Resources[0].ErrorCode
}

// get returns a config's value and then the sources of its synonyms, or its error.
func (f fixture) get(via int32, kind kmsg.ConfigResourceType, name, config string) string {
	resource := ask[*kmsg.DescribeConfigsResponse](f, via, &kmsg.DescribeConfigsRequest{
		IncludeSynonyms: true,
		Resources: []kmsg.DescribeConfigsRequestResource{{
			ResourceType: kind, ResourceName: name, ConfigNames: []string{config},
		}},
	}).Resources[0]
	if err := kerr.TypedErrorForCode(resource.ErrorCode); err != nil {
		return err.Message
	}
	entry, text := resource.Configs[0], "null"
	if entry.Value != nil {
		text = *entry.Value
	}
	for _, synonym := range entry.ConfigSynonyms {
		if text += fmt.Sprint(" ", synonym.Source); entry.IsSensitive && synonym.Value != nil {
			f.Errorf("a synonym shows the secret %s", config)
		}
	}
	return text
}

func TestConfigLayersReachTheLog(t *testing.T) {
	withLab(t, brokerlab.Config{Settings: map[string]string{"message.max.bytes": "4000"}}, func(f fixture) {
		f.must(f.lab.CreateTopic("t", 1, 1, nil))
		producer := f.connect(f.lab.Addrs(),
			kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.DisableIdempotentWrite())
		fits := func() bool {
			return producer.ProduceSync(f.Context(),
				&kgo.Record{Topic: "t", Value: make([]byte, 2500)}).FirstErr() == nil
		}
		equal(f, "under the static limit", fits(), true)
		f.hasCode("default", f.set(2, broker, "", "message.max.bytes", "2000"), nil)
		equal(f, "under the default", fits(), false)
		f.hasCode("broker", f.set(1, broker, "1", "message.max.bytes", "3000"), nil)
		equal(f, "under the broker's limit", fits(), true)
		f.hasCode("topic", f.set(3, topic, "t", "max.message.bytes", "1000"), nil)
		equal(f, "under the topic's limit", fits(), false)
		equal(f, "described", f.get(1, topic, "t", "max.message.bytes"),
			"1000 DYNAMIC_TOPIC_CONFIG DYNAMIC_BROKER_CONFIG DYNAMIC_DEFAULT_BROKER_CONFIG "+
				"STATIC_BROKER_CONFIG DEFAULT_CONFIG")
	})
}

func TestOneBadConfigChangesNothing(t *testing.T) {
	withLab(t, brokerlab.Config{}, func(f fixture) {
		f.must(f.lab.CreateTopic("t", 1, 1, nil))
		f.hasCode("topic", f.set(1, topic, "t", "retention.bytes", "1", "segment.ms", "0"), kerr.InvalidConfig)
		equal(f, "topic", f.get(1, topic, "t", "retention.bytes"), "-1 DEFAULT_CONFIG")
		f.hasCode("broker", f.set(1, broker, "1", "log.retention.bytes", "1", "log.dirs", "/x"), kerr.InvalidRequest)
		equal(f, "broker", f.get(1, broker, "1", "log.retention.bytes"), "-1 DEFAULT_CONFIG")
		f.hasCode("group", f.set(1, group, "g", "consumer.session.timeout.ms",
			"50000", "consumer.heartbeat.interval.ms", "1"), kerr.InvalidConfig)
		equal(f, "group", f.get(1, group, "g", "consumer.session.timeout.ms"), "45000 DEFAULT_CONFIG")
		f.hasCode("logger", f.set(1, logger, "1", "root", "WARN", "kafka", "LOUD"), kerr.InvalidConfig)
		equal(f, "logger", f.get(1, logger, "1", "root"), "INFO")
	})
}

func TestABrokerServesOnlyItsOwnConfigs(t *testing.T) {
	withLab(t, brokerlab.Config{BrokerSettings: map[int32]map[string]string{2: {"num.io.threads": "2"}}},
		func(f fixture) {
			equal(f, "its own", f.get(2, broker, "2", "num.io.threads"), "2 STATIC_BROKER_CONFIG DEFAULT_CONFIG")
			equal(f, "a bad id", f.get(1, broker, "two", "num.io.threads"), "INVALID_REQUEST")
			equal(f, "another's", f.get(1, broker, "2", "num.io.threads"), "INVALID_REQUEST")
			f.hasCode("another's logger", f.set(1, logger, "2", "root", "WARN"), kerr.InvalidRequest)
			f.hasCode("its own logger", f.set(2, logger, "2", "root", "WARN"), nil)
			equal(f, "misroutes", len(f.lab.Misroutes()), 2)
		})
}

func TestConfigsOutliveARestartAndLoggersDoNot(t *testing.T) {
	withLab(t, brokerlab.Config{}, func(f fixture) {
		f.hasCode("throttle", f.set(2, broker, "2", "leader.replication.throttled.rate", "1000"), nil)
		f.hasCode("logger", f.set(2, logger, "2", "root", "WARN"), nil)
		equal(f, "inherited level", f.get(2, logger, "2", "kafka.controller"), "WARN")
		f.must(f.lab.StopBroker(2), f.lab.StartBroker(2))
		equal(f, "throttle", f.get(2, broker, "2", "leader.replication.throttled.rate"), "1000 DYNAMIC_BROKER_CONFIG")
		equal(f, "level", f.get(2, logger, "2", "kafka.controller"), "INFO")
	})
}

func TestSecretsAreNotDescribed(t *testing.T) {
	withLab(t, brokerlab.Config{Settings: map[string]string{"ssl.key.password": "secret"}}, func(f fixture) {
		f.hasCode("a plug-in's config", f.set(1, broker, "1", "plugin.token", "secret"), nil)
		equal(f, "password", f.get(1, broker, "1", "ssl.key.password"), "null STATIC_BROKER_CONFIG")
		equal(f, "unknown config", f.get(1, broker, "1", "plugin.token"), "null DYNAMIC_BROKER_CONFIG")
	})
}

package admin_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// ownConfigs returns what is set on one resource itself.
func (r *rig) ownConfigs(kind kadm.ConfigResourceType, name string) map[string]string {
	r.Helper()
	resources, err := r.DescribeConfigs(r.ctx, kind, name)
	r.must(err)
	own := map[string]string{}
	for _, c := range resources[0].Configs {
		if c.Source == admin.OwnSource(kind, name) {
			own[c.Key] = c.MaybeValue()
		}
	}
	return own
}

func TestSideEffect_AConfigChangeIsIncremental(t *testing.T) {
	onRig(t, brokerlab.Config{}, func(r *rig) {
		r.must(r.lab.CreateTopic("t1", 1, 1, map[string]string{"cleanup.policy": "compact", "segment.ms": "60000"}))
		r.must(errOnly(r.AlterTopicConfigs(r.ctx, setting("retention.ms", "5000"), "t1")))
		same(r, "configs", r.ownConfigs(kadm.ConfigResourceTopic, "t1"), map[string]string{
			"cleanup.policy": "compact", "segment.ms": "60000", "retention.ms": "5000",
		})
		same(r, "incremental requests", len(r.sent(kmsg.IncrementalAlterConfigs)), 1)
	})
}

func TestWrongBroker_EachBrokerDescribesItself(t *testing.T) {
	const key = "num.io.threads"
	onRig(t, brokerlab.Config{
		BrokerSettings: map[int32]map[string]string{1: {key: "1"}, 2: {key: "2"}, 3: {key: "3"}},
	}, func(r *rig) {
		resources, err := r.DescribeBrokerConfigs(r.ctx, 3, 1, 2)
		r.must(err)
		same(r, "brokers", len(resources), 3)
		for _, resource := range resources {
			config, _ := admin.FindConfig(resource, key)
			same(r, key, config.MaybeValue(), resource.Name)
		}
		same(r, "misroutes", len(r.lab.Misroutes()), 0)
	})
}

func TestAPISupport_NoDescribeConfigs(t *testing.T) {
	onRig(t, brokerlab.Config{RemovedAPIs: []kmsg.Key{kmsg.DescribeConfigs}}, func(r *rig) {
		r.must(r.lab.CreateTopic("t1", 1, 1, nil))
		start := time.Now()
		resources, err := r.DescribeTopicConfigs(r.ctx, "t1")
		if !errors.Is(resources[0].Err, resolver.ErrUnsupported) || !strings.Contains(err.Error(), "DescribeConfigs") ||
			time.Since(start) > 0 {
			r.Fatalf("after %v: %v", time.Since(start), err)
		}
		// A change cannot be seen to arrive, but the cluster took it.
		r.unconfirmed(errOnly(r.AlterTopicConfigs(r.ctx, setting("retention.ms", "5000"), "t1")))
	})
}

func TestAConfigChangeWaitsForTheBrokersThatShowIt(t *testing.T) {
	const delay = 700 * time.Millisecond
	onRig(t, brokerlab.Config{KRaft: true}, func(r *rig) {
		r.must(r.lab.CreateTopic("t1", 1, 1, nil))
		r.must(r.lab.DelayMetadata(3, delay))
		policy := func(op kadm.IncrementalOp, value string) []kadm.AlterConfig {
			return []kadm.AlterConfig{{Op: op, Name: "cleanup.policy", Value: &value}}
		}
		for _, c := range []struct {
			kind    kadm.ConfigResourceType
			name    string
			changes []kadm.AlterConfig
			waits   bool
		}{
			{kadm.ConfigResourceTopic, "t1", setting("min.cleanable.dirty.ratio", " .250"), true},
			{kadm.ConfigResourceTopic, "t1", policy(kadm.AppendConfig, "compact"), true},
			{kadm.ConfigResourceTopic, "t1", policy(kadm.SubtractConfig, "delete"), true},
			{kadm.ConfigResourceTopic, "t1", policy(kadm.DeleteConfig, ""), true},
			{kadm.ConfigResourceBroker, "", setting("log.retention.ms", "9000"), true},
			{kadm.ConfigResourceBroker, "3", setting("log.retention.ms", "8000"), true},
			{kadm.ConfigResourceBroker, "2", setting("log.retention.ms", "7000"), false},
		} {
			start := time.Now()
			r.must(errOnly(r.AlterConfigs(r.ctx, c.kind, c.changes, c.name)))
			if waited := time.Since(start); (waited >= delay) != c.waits || waited > 2*delay {
				r.Errorf("%v %q %+v took %v", c.kind, c.name, c.changes, waited)
			}
		}
	})
}

func TestConfigsHaveAResultForEachResource(t *testing.T) {
	onRig(t, brokerlab.Config{}, func(r *rig) {
		r.must(r.lab.CreateTopic("t1", 1, 3, map[string]string{"min.insync.replicas": "2"}))
		r.failures(errOnly(r.AlterTopicConfigs(r.ctx, setting("retention.ms", "1"), "t1", "missing")),
			"topic missing UNKNOWN_TOPIC_OR_PARTITION")
		r.must(errOnly(r.ValidateAlterConfigs(r.ctx, kadm.ConfigResourceTopic, setting("retention.ms", "2"), "t1")))
		same(r, "retention.ms", r.ownConfigs(kadm.ConfigResourceTopic, "t1")["retention.ms"], "1")

		minimums, err := r.MinISR(r.ctx, "t1", "missing")
		r.failures(err, "topic missing UNKNOWN_TOPIC_OR_PARTITION")
		same(r, "minimums", minimums, map[string]int{"t1": 2})

		r.must(r.lab.StopBroker(3))
		r.failures(errOnly(r.client(resolver.Config{}).AlterBrokerConfigs(r.ctx, setting("log.retention.ms", "1"), 2,
			3)), "broker 3 UNREACHABLE")
	})
}

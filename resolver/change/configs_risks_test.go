package change_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
)

func TestConfigRisksComeFromTheValuesInForce(t *testing.T) {
	const deletes, loses = "deletes-records: ", "loses-redundancy: "
	// The topic t has two replicas, with 3 records that are two hours old and 2 that are new.
	cases := []struct{ before, edit, risk string }{
		{"", "topic:t retention.ms=7", deletes + "retention.ms: 7d → 7ms; about 5 records would go"},
		{"", "topic:t retention.ms=1h", deletes + "retention.ms: 7d → 1h; about 3 records would go"},
		{"", "topic:t retention.ms=7d", ""},
		{"", "topic:t retention.ms=-1 retention.bytes=-1", ""},
		{"topic:t retention.ms=-1", "topic:t retention.ms=100w", deletes + "retention.ms: no limit → 700d"},
		{"topic:t retention.ms=30d", "topic:t -retention.ms", deletes + "retention.ms: 30d → 7d"},
		{"topic:t retention.ms=1d", "topic:t -retention.ms", ""},
		{"topic:t retention.ms=1d;broker:2 log.retention.ms=3h", "topic:t -retention.ms",
			deletes + "retention.ms: 1d → 3h"},
		{"", "topic:t retention.bytes=50GiB", deletes + "retention.bytes: no limit → 50.0 GiB; about 0 B of records"},
		{"topic:t retention.bytes=1GiB", "topic:t -retention.bytes", ""},
		{"topic:t cleanup.policy=compact", "topic:t retention.ms=1h", "would go once cleanup.policy includes delete"},

		{"", "broker: log.retention.ms=1d", deletes + "log.retention.ms: 7d → 1d"},
		{"", "broker: log.retention.ms=8d", ""},
		{"", "broker:1 log.retention.bytes=1GiB", deletes + "log.retention.bytes: no limit → 1.0 GiB"},
		{"broker: log.retention.ms=30d", "broker: -log.retention.ms", deletes + "log.retention.ms: 30d → 7d"},
		{"broker: log.retention.ms=1d", "broker: -log.retention.ms", ""},
		{"broker: log.retention.ms=30d", "broker:1 log.retention.ms=8d", deletes + "log.retention.ms: 30d → 8d"},
		{"broker:1 log.retention.ms=30d", "broker: log.retention.ms=8d", ""},
		{"broker:1 log.retention.ms=30d", "broker:1 -log.retention.ms", deletes + "log.retention.ms: 30d → 7d"},

		{"", "topic:t cleanup.policy=compact", deletes + "cleanup.policy: delete → compact; all but the last record"},
		{"", "topic:t cleanup.policy+=compact", deletes + "cleanup.policy: delete → delete,compact"},
		{"", "topic:t cleanup.policy=delete", ""},
		{"topic:t cleanup.policy=compact,delete", "topic:t cleanup.policy-=compact", deletes + "cleanup.policy"},
		{"topic:t cleanup.policy=compact,delete", "topic:t cleanup.policy=delete,compact", ""},
		{"topic:t cleanup.policy=compact retention.ms=1h", "topic:t -cleanup.policy", "about 3 records would go now"},
		{"", "broker: log.cleanup.policy+=compact", deletes + "log.cleanup.policy: delete → delete,compact"},

		{"", "topic:t delete.retention.ms=1h", deletes + "delete.retention.ms: 1d → 1h; tombstones"},
		{"", "topic:t max.compaction.lag.ms=1d", deletes + "max.compaction.lag.ms: no limit → 1d"},
		{"", "topic:t min.compaction.lag.ms=1d", ""},
		{"topic:t min.compaction.lag.ms=1d", "topic:t -min.compaction.lag.ms",
			deletes + "min.compaction.lag.ms: 1d → 0s"},
		{"", "topic:t local.retention.ms=1h", loses + "local.retention.ms: all that is retained → 1h"},
		{"", "topic:t remote.storage.enable=false", ""},

		{"", "topic:t unclean.leader.election.enable=TRUE", deletes + "unclean.leader.election.enable: false → TRUE"},
		{"", "broker: unclean.leader.election.enable=true", deletes + "unclean.leader.election.enable"},
		{"broker: unclean.leader.election.enable=true;topic:t unclean.leader.election.enable=false",
			"topic:t -unclean.leader.election.enable", deletes + "unclean.leader.election.enable: false → true"},

		{"", "topic:t min.insync.replicas=2", ""},
		{"topic:t min.insync.replicas=3", "topic:t min.insync.replicas=2", ""},
		{"", "topic:t min.insync.replicas=3", loses + "min.insync.replicas: 1 → 3; the topic has only 2 replicas"},
		{"topic:t min.insync.replicas=2", "topic:t -min.insync.replicas", loses + "min.insync.replicas: 2 → 1"},
		{"", "broker: min.insync.replicas=3",
			loses + "min.insync.replicas: 1 → 3; that is above the replicas in sync of 1 topic"},
		{"topic:t min.insync.replicas=2", "broker: min.insync.replicas=3", ""},

		{"", "topic:t segment.ms=1h max.message.bytes=1KiB", ""},
	}
	for _, tc := range cases {
		t.Run(tc.before+" then "+tc.edit, func(t *testing.T) {
			onClusterWith(t, brokerlab.Config{}, func(c *cluster) {
				c.must(c.lab.CreateTopic("t", 1, 2, nil))
				c.fill("t", 3)
				time.Sleep(2 * time.Hour)
				c.fill("t", 2)
				time.Sleep(time.Second)
				for line := range strings.FieldsFuncSeq(tc.before, func(r rune) bool { return r == ';' }) {
					c.alter(line)
				}
				plan := c.planConfigs(tc.edit)
				got := risksText(plan)
				if !strings.Contains(got, tc.risk) || (got == "") != (tc.risk == "") {
					t.Errorf("got %q, want %q", got, tc.risk)
				}
				// Nothing has changed, so the second look must come to the same judgement.
				if err := plan.Apply(c.ctx, change.Accept(plan.Risks()...)); errors.Is(err, admin.ErrStalePlan) {
					t.Error(err)
				}
			})
		})
	}
}

func TestABrokerThatKeepsMoreMakesANewDefaultARisk(t *testing.T) {
	cfg := brokerlab.Config{BrokerSettings: map[int32]map[string]string{3: {"log.retention.hours": "720"}}}
	onClusterWith(t, cfg, func(c *cluster) {
		c.must(c.lab.CreateTopic("t", 1, 3, nil))
		if got := risksText(c.planConfigs("broker: log.retention.ms=8d")); !strings.Contains(got, "30d → 8d") {
			t.Errorf("while it runs: %q", got)
		}
		c.must(c.lab.StopBroker(3))
		if got := risksText(c.planConfigs("broker: log.retention.ms=8d")); !strings.Contains(got, "(not known) → 8d") {
			t.Errorf("while it is down: %q", got)
		}
		wantSame(c, "", risksText(c.planConfigs("broker: log.retention.ms=-1")))
	})
}

func TestAMinimumAboveTheReplicasInSyncIsARisk(t *testing.T) {
	onClusterWith(t, brokerlab.Config{}, func(c *cluster) {
		c.must(c.lab.CreateTopic("t", 1, 3, nil))
		wantSame(c, "", risksText(c.planConfigs("topic:t min.insync.replicas=3")))
		c.must(c.lab.StopBroker(3))
		wantSame(c, "", risksText(c.planConfigs("topic:t min.insync.replicas=2")))
		for edit, want := range map[string]string{
			"topic:t min.insync.replicas=3": "partition 0 has only 2 replicas in sync now",
			"broker: min.insync.replicas=3": "above the replicas in sync of 1 topic",
		} {
			if got := risksText(c.planConfigs(edit)); !strings.Contains(got, want) {
				t.Errorf("%s: got %q, want %q", edit, got, want)
			}
		}
	})
}

func TestAnyMinimumThatClearsEligibleLeadersIsARisk(t *testing.T) {
	onClusterWith(t, brokerlab.Config{KRaft: true}, func(c *cluster) {
		c.must(c.lab.CreateTopic("single", 1, 1, nil))
		c.must(c.lab.CreateTopic("wide", 1, 3, nil))
		state, _ := c.lab.Topic("single")
		wantSame(c, "", risksText(c.planConfigs("topic:single min.insync.replicas=1")))
		c.must(c.lab.StopBroker(state.Partitions[0].Leader))

		wantSame(c, "", risksText(c.planConfigs("topic:wide min.insync.replicas=2")))
		for edit, want := range map[string]string{
			"topic:single min.insync.replicas=1": "forget the eligible leaders of the topic",
			"broker: min.insync.replicas=2":      "forget the eligible leaders of 1 topic, such as single",
		} {
			if got := risksText(c.planConfigs(edit)); !strings.Contains(got, want) {
				t.Errorf("%s: got %q, want %q", edit, got, want)
			}
		}
	})
}

func TestAnInheritedValueThatCannotBeReadIsARisk(t *testing.T) {
	onTopicAsAlice(t, []kadm.ACLOperation{kmsg.ACLOperationAlterConfigs}, func(c *cluster, alice *admin.Client) {
		plan, err := change.Configs(c.ctx, alice, configRequest("topic:t -retention.ms"))
		c.must(err)
		wantSame(c, "deletes-records: retention.ms: 16m40s → (not known); older records would go", risksText(plan))
		c.refuses(plan.Apply(c.ctx), change.ErrRiskNotAccepted, "not known")
		applyAll(plan, nil)(c)
		wantSame(c, "604800000", plan.Changes[0].New.MaybeValue())
	})
}

// Java would read this as the number 7.
func TestALimitInOtherDigitsIsRefused(t *testing.T) {
	onClusterWith(t, brokerlab.Config{}, func(c *cluster) {
		c.must(c.lab.CreateTopic("t", 1, 1, nil))
		_, err := change.Configs(c.ctx, c.client, configRequest("topic:t retention.ms=７"))
		c.refuses(err, kerr.InvalidConfig, "needs a whole number")
	})
}

// Kafka itself would append to its built-in default, and so bring in "delete".
func TestAnAppendStartsFromTheValueInForce(t *testing.T) {
	onClusterWith(t, brokerlab.Config{Settings: map[string]string{"log.cleanup.policy": "compact"}}, func(c *cluster) {
		c.must(c.lab.CreateTopic("t", 1, 1, nil))
		c.alter("topic:t cleanup.policy+=compact")
		wantSame(c, "cleanup.policy=compact", c.ownConfigs("topic:t"))
	})
}

func TestOnlyKeysWithAUnitTakeOne(t *testing.T) {
	for typed, want := range map[string]string{
		"retention.ms=7d": "604800000", "retention.ms=7": "7", "retention.ms=-1": "-1", "log.roll.hours=2d": "48",
		"retention.bytes=50GiB": "53687091200", "leader.replication.throttled.rate=10MB": "10000000",
		"flush.messages=7d": "7d", "message.format.version=3.0-IV1": "3.0-IV1", "ssl.key.password=1h": "1h",
		"retention.ms=50GiB": "", "retention.bytes=7d": "", "retention.ms=1.5ms": "", "retention.ms=6M": "",
		"log.roll.hours=90m": "", "retention.ms=1e3": "",
	} {
		key, value, _ := strings.Cut(typed, "=")
		got, err := change.ExpandUnit(key, value)
		if got != want || (resolver.Code(err) == "INVALID_ARGUMENT") != (want == "") {
			t.Errorf("%s gives %q, %v; want %q", typed, got, err, want)
		}
	}
}

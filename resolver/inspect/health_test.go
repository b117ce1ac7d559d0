package inspect_test

import (
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/diagnose"
	"github.com/kroute/kroute/resolver/inspect"
	"github.com/kroute/kroute/resolver/internal/badnet"
)

// lagTime is how long a follower may be behind and stay in the ISR.
const lagTime = 4 * time.Second

// onHealthySite has four brokers with two disks each, three controllers of their own, a topic with
// records, and a group. The offsets topic is on all four brokers.
func onHealthySite(t *testing.T, settings map[string]string, test func(s *site)) {
	t.Helper()
	cfg := brokerlab.Config{Brokers: 4, KRaft: true, Controllers: 3, Settings: twoDisks()}
	maps.Copy(cfg.Settings, map[string]string{
		"offsets.topic.num.partitions":              "1",
		"offsets.topic.replication.factor":          "4",
		"replica.lag.time.max.ms":                   fmt.Sprint(lagTime.Milliseconds()),
		"transaction.partition.verification.enable": "false",
	})
	maps.Copy(cfg.Settings, settings)
	onSite(t, cfg, func(s *site) {
		s.topic("orders", 2, on(1, 2, 3))
		s.write("orders", -1)
		s.commit("billing", "orders", 0)
		test(s)
	})
}

// write appends one record of 100 kB to partition 0. With a producer id, it opens a transaction that no
// coordinator knows of.
func (s *site) write(topic string, producerID int64) {
	s.t.Helper()
	now := time.Now().UnixMilli()
	record := kmsg.Record{Value: make([]byte, 100_000)}
	record.Length = int32(len(record.AppendTo(nil)) - 1)
	batch := kmsg.RecordBatch{
		Magic: 2, FirstTimestamp: now, MaxTimestamp: now, ProducerID: producerID, ProducerEpoch: -1, FirstSequence: -1,
		NumRecords: 1, Records: record.AppendTo(nil),
	}
	req := &kmsg.ProduceRequest{Acks: 1, TimeoutMillis: 5000}
	if producerID >= 0 {
		batch.Attributes, batch.ProducerEpoch, batch.FirstSequence = 0x10, 0, 0
		req.TransactionID = new("forgotten")
	}
	raw := batch.AppendTo(nil)
	batch.Length = int32(len(raw) - 12)
	batch.CRC = int32(crc32.Checksum(raw[21:], crc32.MakeTable(crc32.Castagnoli)))
	req.Topics = []kmsg.ProduceRequestTopic{
		{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch.AppendTo(nil)}}},
	}
	result, err := s.operator.Resolver().Do(s.t.Context(), req, resolver.MaxVersion(11))
	s.must(err)
	s.must(kerr.ErrorForCode(result.Response.(*kmsg.ProduceResponse).Topics[0].Partitions[0].ErrorCode))
	time.Sleep(time.Second) // for the followers
}

func (s *site) commit(group, topic string, offset int64) {
	s.t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, offset, -1)
	_, err := s.operator.CommitOffsets(s.t.Context(), group, offsets)
	s.must(err)
}

// fallBehind has a broker drop out of the ISR of a topic.
func (s *site) fallBehind(broker int32, topic string) {
	s.must(s.PauseReplication(broker))
	s.write(topic, -1)
	time.Sleep(2 * lagTime)
}

func (s *site) set(kind kadm.ConfigResourceType, name, key, value string) {
	s.t.Helper()
	_, err := s.operator.AlterConfigsEach(s.t.Context(), kind, admin.ConfigEdits{name: {{Name: key, Value: &value}}})
	s.must(err)
}

// throttle limits what broker 4 fetches of orders.
func (s *site) throttle(rate string) {
	s.set(kadm.ConfigResourceBroker, "4", "follower.replication.throttled.rate", rate)
	s.set(kadm.ConfigResourceTopic, "orders", "follower.replication.throttled.replicas", "0:4")
}

func (s *site) moveOrdersTo4() {
	s.t.Helper()
	move := kadm.AlterPartitionAssignmentsReq{"orders": {0: on(1, 2, 4)}}
	_, err := s.operator.AlterPartitionAssignments(s.t.Context(), move)
	s.must(err)
}

func (s *site) health() (*inspect.HealthReport, error) {
	s.t.Helper()
	report, err := inspect.Health(s.t.Context(), s.inspector(), inspect.HealthOptions{})
	if report == nil {
		s.t.Fatal(err)
	}
	return report, err
}

type healthCase struct {
	name     string
	settings map[string]string
	harm     func(s *site)
	// want has "severity cause subject" for each finding, and says has words of their text.
	want, says []string
	incomplete bool
}

func (c healthCase) run(t *testing.T) {
	onHealthySite(t, c.settings, func(s *site) {
		c.harm(s)
		start := time.Now()
		report, err := s.health()
		s.wantFindings(report.Findings, c.want, c.says...)
		if took := time.Since(start); (err != nil) != c.incomplete || took > 3*time.Second {
			t.Errorf("after %v: %v", took, err)
		}
	})
}

func words(each ...string) []string { return each }

func TestHealthOfBrokersAndDisks(t *testing.T) {
	for _, c := range []healthCase{
		{name: "healthy", harm: func(*site) {}},
		{name: "one dead broker is one finding", harm: func(s *site) {
			s.topic("wide", 1, slices.Repeat([][]int32{on(3, 1)}, 300)...)
			s.topic("strict", 2, on(1, 3))
			s.must(s.StopBroker(3))
		}, want: words("critical broker-down broker 3"),
			says: words("302 partitions of orders, wide", "ISR: strict/0")},
		{name: "a dead broker with the only copy", harm: func(s *site) {
			s.topic("audit", 1, on(3))
			s.commit("auditor", "audit", 0)
			s.must(s.StopBroker(3))
		}, want: words("critical broker-down broker 3"), says: words("offline: audit/0"), incomplete: true},
		{name: "a dead broker that holds nothing", settings: map[string]string{"offsets.topic.replication.factor": "1"},
			harm: func(s *site) {
				coordinator, err := s.Coordinator("billing")
				s.must(err)
				if coordinator == 4 {
					s.t.Fatal("broker 4 holds the offsets")
				}
				s.must(s.StopBroker(4))
			}, want: words("warning broker-down broker 4"), says: words("unregister")},
		{name: "frozen", harm: func(s *site) { s.must(s.HangBroker(1)) },
			want: words("critical broker-silent broker 1"), says: words("still the leader"), incomplete: true},
		{name: "it only shakes hands", harm: func(s *site) { s.Inject(brokerlab.Fault{Broker: 3, Delay: time.Hour}) },
			want: words("critical broker-silent broker 3"), incomplete: true},
		{name: "crashed", harm: func(s *site) { s.must(s.KillBroker(2)) },
			want: words("critical broker-silent broker 2"), says: words("refused"), incomplete: true},
		{name: "a standby controller is down", harm: func(s *site) {
			standby := int32(1002)
			if s.Controller() == standby {
				s.t.Fatal("it is the active one")
			}
			s.must(s.KillBroker(standby))
			time.Sleep(10 * time.Second)
		}, want: words("critical quorum-at-risk controller 1002"), says: words("2 of 3")},
		{name: "no controller answers", harm: func(s *site) { s.must(s.HangBroker(1002), s.HangBroker(1001)) },
			want: words("critical quorum-at-risk cluster"), incomplete: true},
		{name: "failed disk", harm: func(s *site) { s.must(s.FailDisk(2, "/a")) },
			want: words("critical disk-failed broker 2"), says: words("failed: /a", "orders/0")},
		{name: "failed disk, for a user who may not see disks", harm: func(s *site) {
			s.must(s.FailDisk(2, "/a"))
			denied := kerr.ClusterAuthorizationFailed.Code
			s.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.DescribeLogDirs}, Code: denied})
		}, want: words("critical disk-failed broker 2"), incomplete: true},
		{name: "filling disks", harm: func(s *site) {
			const gib = 1 << 30
			s.must(s.SizeDisk(1, "/a", 100*gib, 88*gib), s.SizeDisk(2, "/b", 100*gib, 97*gib))
			s.must(s.SizeDisk(3, "/a", 100*gib, 80*gib))
		}, want: words("critical disk-filling broker 2", "warning disk-filling broker 1"), says: words("88% full")},
	} {
		t.Run(c.name, c.run)
	}
}

func TestHealthOfPartitions(t *testing.T) {
	for _, c := range []healthCase{
		{name: "a follower falls behind", harm: func(s *site) { s.fallBehind(3, "orders") },
			want: words("warning under-replicated broker 3"), says: words("orders/0")},
		{name: "two do", harm: func(s *site) {
			s.must(s.PauseReplication(2))
			s.fallBehind(3, "orders")
		}, want: words("critical under-min-isr cluster"), says: words("out of sync on brokers 2, 3")},
		{name: "fewer replicas than min.insync.replicas", harm: func(s *site) { s.topic("pair", 3, on(1, 2)) }},
		{name: "the first replica is alive and not eligible", harm: func(s *site) {
			s.topic("audit", 1, on(3, 4))
			s.must(s.MoveLeader("audit", 0, 4))
			s.fallBehind(3, "audit")
			s.must(s.StopBroker(4))
		}, want: words("critical partitions-offline cluster", "critical broker-down broker 4"),
			says: words("waiting for broker 4 (eligible to lead): audit/0"), incomplete: true},
		{name: "the coordinator's brokers are down",
			settings: map[string]string{"offsets.topic.replication.factor": "2"},
			harm: func(s *site) {
				move := kadm.AlterPartitionAssignmentsReq{"__consumer_offsets": {0: on(3, 4)}}
				_, err := s.operator.AlterPartitionAssignments(s.t.Context(), move)
				time.Sleep(5 * time.Second)
				s.must(err, s.StopBroker(3), s.StopBroker(4))
			}, incomplete: true, says: words("Some groups have no coordinator"), want: words(
				"critical coordinator-leaderless cluster",
				"critical broker-down broker 3", "critical broker-down broker 4",
			)},
		{name: "hanging transaction", harm: func(s *site) { s.write("orders", 7) },
			want: words("critical transaction-hanging orders"), says: words("open from offset 1; producer 7")},
		{name: "about to lose unread records", harm: func(s *site) {
			s.set(kadm.ConfigResourceTopic, "orders", "retention.ms", "100000")
			time.Sleep(95 * time.Second)
		}, want: words("warning expiring billing")},
	} {
		t.Run(c.name, c.run)
	}
}

func TestHealthOfMoves(t *testing.T) {
	for _, c := range []healthCase{
		{name: "a move that advances", harm: func(s *site) {
			for range 20 {
				s.write("orders", -1)
			}
			s.throttle("20000")
			s.moveOrdersTo4()
		}},
		{name: "a move that copies nothing", harm: func(s *site) {
			s.must(s.PauseReplication(4))
			s.moveOrdersTo4()
		}, want: words("warning move-stuck broker 4"), says: words("copied nothing")},
		{name: "a move that would take weeks", harm: func(s *site) {
			for range 30 {
				s.write("orders", -1)
			}
			s.throttle("1")
			s.moveOrdersTo4()
		}, want: words("warning move-stuck broker 4"), says: words("1 B/s")},
		{name: "a move to a broker that is down", harm: func(s *site) {
			s.must(s.StopBroker(4))
			s.moveOrdersTo4()
		}, want: words("critical broker-down broker 4"), says: words("being moved to it, and stuck")},
		{name: "a throttle left behind", harm: func(s *site) {
			s.throttle("50000000")
			s.moveOrdersTo4()
			time.Sleep(10 * time.Second)
		}, want: words("warning throttle-left cluster"), says: words("topics: orders", "broker 4")},
	} {
		t.Run(c.name, c.run)
	}
}

func TestHealthSkipsWhatTheClusterDoesNotOffer(t *testing.T) {
	cfg := brokerlab.Config{RemovedAPIs: []kmsg.Key{
		kmsg.DescribeQuorum, kmsg.DescribeLogDirs, kmsg.ListPartitionReassignments, kmsg.DescribeTopicPartitions,
	}}
	onSite(t, cfg, func(s *site) {
		s.topic("orders", 1, on(1, 2))
		report, err := s.health()
		var skipped []string
		for _, c := range report.Checks {
			if c.Status == inspect.Skipped {
				skipped = append(skipped, c.Name)
			}
		}
		if err != nil || report.Healthy != diagnose.Yes || !slices.Equal(skipped, words("quorum", "disks", "moves")) {
			t.Errorf("got %+v, %v", report, err)
		}
	})
}

// deny takes every right on a resource away.
func (s *site) deny(kind kmsg.ACLResourceType, name string) {
	s.t.Helper()
	rule := kmsg.CreateACLsRequestCreation{
		ResourceType: kind, ResourceName: name, Principal: "User:ANONYMOUS", Host: "*",
		ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
		Operation:           kmsg.ACLOperationAll, PermissionType: kmsg.ACLPermissionTypeDeny,
	}
	req := &kmsg.CreateACLsRequest{Creations: []kmsg.CreateACLsRequestCreation{rule}}
	_, err := req.RequestWith(s.t.Context(), s.operator.Resolver())
	s.must(err)
	s.Settle()
}

func TestHealthSaysThatABrokerWhichIsDownMayHoldAHiddenTopic(t *testing.T) {
	onHealthySite(t, nil, func(s *site) {
		s.topic("secret", 1, on(3))
		s.must(s.StopBroker(3))
		mayLackTopics := func() bool {
			_, err := s.health()
			return errors.Is(err, kerr.TopicAuthorizationFailed)
		}
		if mayLackTopics() {
			t.Error("no topic is hidden yet")
		}
		s.deny(kmsg.ACLResourceTypeTopic, "secret")
		if !mayLackTopics() {
			t.Error("the hidden topic has left no sign")
		}

		s.deny(kmsg.ACLResourceTypeTopic, "*")
		_, dirsErr := s.inspector().DescribeAllLogDirs(s.t.Context(), nil)
		_, configsErr := inspect.DescribeConfigs(s.t.Context(), s.inspector(), inspect.ConfigQuery{})
		if !errors.Is(dirsErr, resolver.ErrUnreachable) || !errors.Is(configsErr, resolver.ErrUnreachable) {
			t.Errorf("reads of every broker give %v and %v", dirsErr, configsErr)
		}
	})
}

func TestHealthCannotTellWithAHiddenTopic(t *testing.T) {
	onHealthySite(t, nil, func(s *site) {
		s.topic("secret", 1, on(1))
		s.deny(kmsg.ACLResourceTypeTopic, "secret")
		report, err := s.health()
		if report.Healthy != diagnose.CannotTell || !errors.Is(err, kerr.TopicAuthorizationFailed) {
			t.Errorf("got %+v, %v", report, err)
		}
		const missed = "checking partitions, transactions, retention: "
		if !strings.Contains(err.Error(), missed) {
			t.Errorf("got %v", err)
		}

		s.deny(kmsg.ACLResourceTypeTopic, "*")
		s.deny(kmsg.ACLResourceTypeCluster, "kafka-cluster")
		report, _ = s.health()
		for _, c := range report.Checks {
			if (c.Status == inspect.Checked) != (c.Name == "brokers") {
				t.Errorf("with no right at all, %s is %s", c.Name, c.Status)
			}
		}
	})
}

func TestADownBrokerIsNotCalledEmptyByAUserWhoMissesTopics(t *testing.T) {
	onHealthySite(t, nil, func(s *site) {
		s.deny(kmsg.ACLResourceTypeTopic, "*")
		s.must(s.StopBroker(2))
		report, _ := s.health()
		s.wantFindings(report.Findings, words("critical broker-down broker 2"), "does not see may be hit too")
	})
}

func TestHealthNamesEachMissingRightOnce(t *testing.T) {
	onHealthySite(t, nil, func(s *site) {
		s.deny(kmsg.ACLResourceTypeCluster, "kafka-cluster")
		_, err := s.health()
		var got []string
		for _, f := range resolver.Failures(err) {
			got = append(got, f.Err.Error())
		}
		const lacks = ": CLUSTER_AUTHORIZATION_FAILED: this user lacks "
		want := []string{
			"checking quorum, disks, moves" + lacks + "Describe on the cluster",
			"checking partitions, transactions, retention: " +
				"this user sees 2 topics, and may not ask whether the brokers store more",
			"checking throttles" + lacks + "DescribeConfigs on the cluster",
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	})
}

func TestHealthWaitsLongerOnASlowLink(t *testing.T) {
	onHealthySite(t, nil, func(s *site) {
		s.config.Timeout = time.Minute
		// With the handshake, no broker answers its first request within 2 s.
		const delay = 1100 * time.Millisecond
		s.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.ApiVersions}, ClientID: inspectorID, Delay: delay})
		s.Inject(brokerlab.Fault{ClientID: inspectorID, Delay: delay})
		if report, err := s.health(); report.Healthy != diagnose.Yes {
			t.Errorf("got %+v, %v", report, err)
		}
	})
}

func TestHealthCallsNoBrokerSilentForAShortDeadline(t *testing.T) {
	onHealthySite(t, nil, func(s *site) {
		s.config.Timeout = time.Second
		s.must(s.HangBroker(4))
		if report, err := s.health(); report.Healthy != diagnose.CannotTell || len(report.Findings) > 0 {
			t.Errorf("got %+v, %v", report, err)
		}
	})
}

func TestHealthIsNoAllClearForABrokerThatWasDroppedMeanwhile(t *testing.T) {
	const hang = 1500 * time.Millisecond
	for _, askedAfter := range []time.Duration{0, 700 * time.Millisecond} {
		onHealthySite(t, map[string]string{"broker.session.timeout.ms": "1000"}, func(s *site) {
			s.must(s.PauseReplication(3), s.HangBroker(3))
			time.AfterFunc(hang, func() { s.must(s.ResumeBroker(3)) })
			time.Sleep(askedAfter)
			report, err := inspect.Health(s.t.Context(), s.operator, inspect.HealthOptions{Strict: true})
			if report.Healthy != diagnose.CannotTell || !strings.Contains(fmt.Sprint(err), "ask again") {
				t.Errorf("after %v: got %+v, %v", askedAfter, report, err)
			}
		})
	}
}

func TestHealthAsksOnlyForWhatItNeeds(t *testing.T) {
	onHealthySite(t, nil, func(s *site) {
		s.topic("unread", 1, on(1, 2))
		_, err := s.health()
		s.must(err)
		got := map[string]int{}
		for _, e := range s.requests() {
			switch req := e.Request.(type) {
			case *kmsg.MetadataRequest:
				if req.Topics == nil {
					got["all topics"]++
				}
			case *kmsg.DescribeConfigsRequest:
				for _, r := range req.Resources {
					if r.ConfigNames == nil || r.ResourceName == "unread" {
						got["needless configs"]++
					}
				}
			case *kmsg.DescribeProducersRequest, *kmsg.DescribeTopicPartitionsRequest:
				got[e.Key.Name()]++
			}
		}
		if diff := cmp.Diff(map[string]int{"all topics": 1}, got); diff != "" {
			t.Error(diff)
		}
	})
}

func TestHealthCallsNoBrokerSilentAfterANATForgets(t *testing.T) {
	onSite(t, brokerlab.Config{}, func(s *site) {
		network := badnet.New(s.Dial)
		s.config.Dial = network.Dial
		client := s.inspector()
		for range 2 {
			report, err := inspect.Health(s.t.Context(), client, inspect.HealthOptions{})
			if err != nil || report.Healthy != diagnose.Yes {
				t.Fatalf("got %+v, %v", report, err)
			}
			time.Sleep(time.Minute)
			network.Forget()
		}
	})
}

package admin_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

func TestAllOrNothing_TopicsAreListedWithABrokerDown(t *testing.T) {
	onRig(t, brokerlab.Config{}, func(r *rig) {
		r.topic("t1", []int32{3})
		r.topic("t2", []int32{3, 1, 2})
		r.must(r.lab.StopBroker(3))
		topics, err := r.ListTopics(r.ctx)
		r.must(err)
		same(r, "topics", topics.Names(), []string{"t1", "t2"})
		if p := topics["t1"].Partitions[0]; p.Leader != -1 || p.Err == nil {
			r.Errorf("t1/0 is not marked offline: %+v", p)
		}
		if p := topics["t2"].Partitions[0]; p.Leader != 1 || p.Err != nil {
			r.Errorf("t2/0 is not healthy: %+v", p)
		}
	})
}

func TestAmbiguousRetry_CreateWhoseReplyIsLost(t *testing.T) {
	configs := map[string]*string{"retention.ms": new("1000")}
	for name, c := range map[string]struct {
		applied  bool
		existing func(*brokerlab.Lab) error
		want     []string
	}{
		"applied":     {applied: true},
		"not applied": {want: []string{"t1 OUTCOME_UNKNOWN"}},
		"another shape was there": {true, func(lab *brokerlab.Lab) error {
			return lab.CreateTopic("t1", 1, 3, map[string]string{"retention.ms": "1000"})
		}, []string{"t1 OUTCOME_UNKNOWN"}},
		"other configs were there": {
			true, func(lab *brokerlab.Lab) error { return lab.CreateTopic("t1", 6, 3, nil) },
			[]string{"t1 OUTCOME_UNKNOWN"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			onRig(t, brokerlab.Config{}, func(r *rig) {
				if c.existing != nil {
					r.must(c.existing(r.lab))
				}
				r.lose(kmsg.CreateTopics, c.applied)
				created, err := r.CreateTopic(r.ctx, 6, 3, configs, "t1")
				r.failures(err, c.want...)
				same(r, "creates sent", len(r.sent(kmsg.CreateTopics)), 1)
				same(r, "the result has an error", created.Err != nil, err != nil)
				if err == nil {
					same(r, "partitions read back", created.NumPartitions, 6)
				}
			})
		})
	}
}

func TestAmbiguousRetry_DeleteSparesARecreatedTopic(t *testing.T) {
	onRig(t, brokerlab.Config{}, func(r *rig) {
		r.must(r.lab.CreateTopic("t1", 1, 3, nil))
		r.lab.Inject(brokerlab.Fault{
			Keys: []kmsg.Key{kmsg.DeleteTopics}, Count: 1, Delay: time.Second, Drop: true, AfterApply: true,
		})
		recreated := make(chan error, 1)
		time.AfterFunc(time.Second/2, func() { recreated <- r.lab.CreateTopic("t1", 2, 3, nil) })
		_, err := r.DeleteTopic(r.ctx, "t1")
		r.must(errors.Join(err, <-recreated))
		same(r, "deletes sent", len(r.sent(kmsg.DeleteTopics)), 1)
		topic, _ := r.lab.Topic("t1")
		same(r, "partitions of the new topic", len(topic.Partitions), 2)
	})
}

func TestALostDeleteIsNoSuccessWithoutProof(t *testing.T) {
	onRig(t, brokerlab.Config{}, func(r *rig) {
		r.must(r.lab.CreateTopic("t1", 1, 3, nil))
		r.lose(kmsg.DeleteTopics, false)
		_, err := r.DeleteTopics(r.ctx, "t1", "never")
		r.failures(err, "never OUTCOME_UNKNOWN", "t1 OUTCOME_UNKNOWN")
	})
}

func TestALaggingBrokerIsNoProofOfALostWrite(t *testing.T) {
	onRig(t, brokerlab.Config{}, func(r *rig) {
		r.must(errOnly(r.ListBrokers(r.ctx)))
		lagging := int32(3)
		if r.sent(kmsg.Metadata)[0].Broker == lagging { // the client must see the topic at first
			lagging = 2
		}
		r.must(r.lab.DelayMetadata(lagging, time.Minute))
		r.must(r.lab.CreateTopic("t1", 1, 1, nil))
		r.lose(kmsg.DeleteTopics, false)
		r.failures(errOnly(r.DeleteTopic(r.ctx, "t1")), "t1 OUTCOME_UNKNOWN")
	})
}

func TestReadAfterWrite_EveryBrokerShowsAWriteOnReturn(t *testing.T) {
	onRig(t, brokerlab.Config{KRaft: true}, func(r *rig) {
		// The last is longer than a single poll may take.
		for id, delay := range []time.Duration{300 * time.Millisecond, 600 * time.Millisecond, 3 * time.Second} {
			r.must(r.lab.DelayMetadata(int32(id+1), delay))
		}
		other := r.client(resolver.Config{}).Resolver()
		everyBrokerShows := func(partitions int) {
			r.Helper()
			for id := range int32(3) {
				result, err := other.Do(r.ctx, &kmsg.MetadataRequest{
					Topics: []kmsg.MetadataRequestTopic{{Topic: new("t1")}},
				}, resolver.ToBroker(id+1))
				r.must(err)
				same(r, fmt.Sprint("partitions at broker ", id+1),
					len(result.Response.(*kmsg.MetadataResponse).Topics[0].Partitions), partitions)
			}
		}
		_, err := r.CreateTopic(r.ctx, 2, 3, nil, "t1")
		r.must(err)
		everyBrokerShows(2)
		_, err = r.CreatePartitions(r.ctx, 3, "t1")
		r.must(err)
		everyBrokerShows(5)
		_, err = r.DeleteTopic(r.ctx, "t1")
		r.must(err)
		everyBrokerShows(0)
	})
}

func TestABrokerThatLagsPastTheDeadlineIsNamed(t *testing.T) {
	onRig(t, brokerlab.Config{}, func(r *rig) {
		r.must(r.lab.DelayMetadata(3, time.Minute))
		created, err := r.CreateTopic(r.within(5*time.Second), 1, 1, nil, "t1")
		r.must(created.Err)
		if f, _ := errors.AsType[*resolver.ItemError](err); !errors.Is(err, admin.ErrNotVisible) || f.Broker != 3 {
			r.Fatalf("got %v, want broker 3 named as behind", err)
		}
	})
}

func TestAHungBrokerDoesNotFailAWrite(t *testing.T) {
	onRig(t, brokerlab.Config{}, func(r *rig) {
		r.must(r.lab.HangBroker(3))
		_, err := r.CreateTopicsWith(r.within(5*time.Second), admin.TopicSpec{Replicas: [][]int32{{1, 2}}}, "t1")
		r.must(err)
	})
}

func TestScale_PollsNameOnlyTheNewTopic(t *testing.T) {
	onRig(t, brokerlab.Config{}, func(r *rig) {
		for i := range 200 {
			r.must(r.lab.CreateTopic(fmt.Sprint("old-", i), 1, 1, nil))
		}
		r.must(r.lab.DelayMetadata(2, 300*time.Millisecond))
		_, err := r.CreateTopic(r.ctx, 1, 1, nil, "new")
		r.must(err)
		polls := r.sent(kmsg.Metadata)
		if len(polls) < 4 || len(polls) > 15 {
			r.Errorf("%d Metadata requests", len(polls))
		}
		for _, e := range polls {
			req := e.Request.(*kmsg.MetadataRequest)
			if req.Topics == nil || len(req.Topics) > 1 || len(req.Topics) == 1 && *req.Topics[0].Topic != "new" ||
				req.AllowAutoTopicCreation {
				r.Errorf("a poll asked for more than the new topic: %+v", req)
			}
		}
	})
}

func TestSideEffect_LookingForATopicDoesNotCreateIt(t *testing.T) {
	onRig(t, brokerlab.Config{Settings: map[string]string{"auto.create.topics.enable": "true"}}, func(r *rig) {
		topics, err := r.ListTopics(r.ctx, "t1")
		r.failures(err, "t1 UNKNOWN_TOPIC_OR_PARTITION")
		same(r, "has t1", topics.Has("t1"), false)
		_, err = r.ValidateCreateTopics(r.ctx, 2, 1, nil, "t1")
		r.must(err)
		created, err := r.CreateTopic(r.ctx, 6, 1, nil, "t1")
		r.must(err)
		same(r, "partitions", created.NumPartitions, 6)
	})
}

func TestWrongBroker_CreatesGoToTheController(t *testing.T) {
	onRig(t, brokerlab.Config{}, func(r *rig) {
		r.must(r.lab.MoveController(2))
		for i := range 20 {
			_, err := r.CreateTopic(r.ctx, 1, 1, nil, fmt.Sprint("t", i))
			r.must(err)
		}
		same(r, "topics", len(r.lab.State().Topics), 20)
		for _, e := range r.sent(kmsg.CreateTopics) {
			same(r, "broker", e.Broker, 2)
		}
	})
}

func TestStaleRoute_CreateFollowsTheController(t *testing.T) {
	onRig(t, brokerlab.Config{}, func(r *rig) {
		_, err := r.CreateTopic(r.ctx, 1, 1, nil, "taken")
		r.must(err)
		r.must(r.lab.MoveController(3))
		created, err := r.CreateTopics(r.ctx, 1, 1, nil, "taken", "t2")
		r.failures(err, "taken TOPIC_ALREADY_EXISTS")
		r.must(created["t2"].Err)
		if !strings.Contains(created["taken"].ErrMessage, "taken") {
			r.Errorf("the broker's message is lost: %+v", created["taken"])
		}
		var brokers []int32
		for _, e := range r.sent(kmsg.CreateTopics) {
			brokers = append(brokers, e.Broker)
		}
		same(r, "brokers asked", brokers, []int32{1, 1, 3})
	})
}

func TestStaleRoute_WatermarksComeFromTheNewLeader(t *testing.T) {
	onRig(t, brokerlab.Config{}, func(r *rig) {
		r.topic("t1", []int32{2, 3, 1})
		r.produce("t1", 0, 7)
		for _, leader := range []int32{2, 3} {
			ends, err := r.ListOffsets(r.ctx, admin.LatestOffset, partitionSet("t1", 0))
			r.must(err)
			same(r, "end", ends["t1"][0].Offset, 7)
			asked := r.sent(kmsg.ListOffsets)
			same(r, "broker", asked[len(asked)-1].Broker, leader)
			r.must(r.lab.StopBroker(2))
		}
	})
}

func TestExpiredConnection_DescribeAfterIdling(t *testing.T) {
	onRig(t, brokerlab.Config{Settings: map[string]string{"connections.max.idle.ms": "200"}}, func(r *rig) {
		r.must(r.lab.CreateTopic("t1", 1, 1, nil))
		for range 2 {
			_, err := r.ListTopics(r.ctx, "t1")
			r.must(err)
			time.Sleep(500 * time.Millisecond)
		}
	})
}

func TestGrowingReadsBackALostReply(t *testing.T) {
	onRig(t, brokerlab.Config{}, func(r *rig) {
		r.must(r.lab.CreateTopic("small", 1, 1, nil))
		r.must(r.lab.CreateTopic("large", 9, 1, nil))
		r.lose(kmsg.CreatePartitions, true)
		_, err := r.UpdatePartitions(r.ctx, 4, "small", "large", "missing")
		r.failures(err, "large OUTCOME_UNKNOWN", "missing UNKNOWN_TOPIC_OR_PARTITION")
		same(r, "requests", len(r.sent(kmsg.CreatePartitions)), 1)
	})
}

func TestWrongBroker_DeleteRecordsIsSplitByLeader(t *testing.T) {
	onRig(t, brokerlab.Config{}, func(r *rig) {
		r.topic("t1", []int32{2, 1}, []int32{3, 1})
		var offsets kadm.Offsets
		for p := range int32(2) {
			r.produce("t1", p, 100)
			offsets.AddOffset("t1", p, 50, -1)
		}
		deleted, err := r.DeleteRecords(r.ctx, offsets)
		r.must(err)
		same(r, "results", deleted.Sorted(), []kadm.DeleteRecordsResponse{
			{Topic: "t1", LowWatermark: 50}, {Topic: "t1", Partition: 1, LowWatermark: 50},
		})
		asked := map[int32][]int32{}
		for _, e := range r.sent(kmsg.DeleteRecords) {
			for _, p := range e.Request.(*kmsg.DeleteRecordsRequest).Topics[0].Partitions {
				asked[e.Broker] = append(asked[e.Broker], p.Partition)
			}
		}
		same(r, "partitions by broker", asked, map[int32][]int32{2: {0}, 3: {1}})
	})
}

func TestDeleteRecordsReadsBackALostReply(t *testing.T) {
	onRig(t, brokerlab.Config{}, func(r *rig) {
		r.topic("t1", []int32{1})
		r.produce("t1", 0, 100)
		for _, c := range []struct {
			offset, start int64
			applied       bool
			want          []string
		}{
			{40, -1, false, []string{"t1/0 OUTCOME_UNKNOWN"}},
			{40, 40, true, nil},
			{admin.UpToEnd, -1, true, []string{"t1/0 OUTCOME_UNKNOWN"}}, // Nobody knows what the end was.
		} {
			r.lab.ResetJournal()
			r.lose(kmsg.DeleteRecords, c.applied)
			deleted, err := r.DeleteRecords(r.ctx, kadm.Offsets{"t1": {0: {At: c.offset}}})
			r.failures(err, c.want...)
			same(r, "start", deleted["t1"][0].LowWatermark, c.start)
			same(r, "requests", len(r.sent(kmsg.DeleteRecords)), 1)
		}
	})
}

func TestAnEmptyWriteSendsNothing(t *testing.T) {
	onRig(t, brokerlab.Config{}, func(r *rig) {
		r.must(r.lab.CreateTopic("t1", 1, 3, nil))
		change := setting("retention.ms", "1")
		r.must(errors.Join(
			errOnly(r.CreateTopics(r.ctx, 1, 1, nil)), errOnly(r.DeleteTopics(r.ctx)),
			errOnly(r.CreatePartitions(r.ctx, 1)),
			errOnly(r.DeleteRecords(r.ctx, kadm.Offsets{"t1": nil})), errOnly(r.AlterTopicConfigs(r.ctx, change)),
			errOnly(r.ElectLeaders(r.ctx, kadm.ElectLiveReplica, nil)),
			errOnly(r.AlterPartitionAssignments(r.ctx, nil)),
			errOnly(r.UpdateFeatures(r.ctx, false)), errOnly(r.AlterBrokerReplicaLogDirs(r.ctx, 1, nil)),
			r.MoveDirs(r.ctx, nil), r.SetThrottle(r.ctx, admin.Throttle{}), r.RemoveThrottle(r.ctx, admin.Throttle{}),
		))
		// kadm would take these for all brokers and all of a topic.
		if errOnly(r.AlterBrokerConfigs(r.ctx, change)) == nil ||
			errOnly(r.ElectLeaders(r.ctx, kadm.ElectLiveReplica, partitionSet("t1"))) == nil {
			r.Error("a write with nothing named was accepted")
		}
		same(r, "requests", len(r.lab.Journal()), 0)
	})
}

func TestReadOnlyModeFailsEachItemOfAWrite(t *testing.T) {
	onRig(t, brokerlab.Config{}, func(r *rig) {
		r.must(r.lab.CreateTopic("t1", 1, 3, nil))
		c := r.client(resolver.Config{ReadOnly: true, ClientID: rigClientID})
		r.failures(errOnly(c.DeleteTopics(r.ctx, "t1", "t2")), "t1 READ_ONLY", "t2 READ_ONLY")
		r.failures(errOnly(c.ElectLeaders(r.ctx, kadm.ElectLiveReplica, partitionSet("t1", 0))), "t1/0 READ_ONLY")
		same(r, "writes", len(r.sent(kmsg.DeleteTopics))+len(r.sent(kmsg.ElectLeaders)), 0)
	})
}

func TestAForwardingFailureIsReadBack(t *testing.T) {
	for _, code := range []*kerr.Error{kerr.RequestTimedOut, kerr.UnknownServerError} {
		onRig(t, brokerlab.Config{KRaft: true}, func(r *rig) {
			r.lab.Inject(brokerlab.Fault{
				Keys: []kmsg.Key{kmsg.CreateTopics}, Count: 1, Code: code.Code, AfterApply: true,
			})
			r.must(errOnly(r.CreateTopic(r.ctx, 1, 1, nil, "applied")))
			r.lab.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.CreateTopics}, Count: 1, Code: code.Code})
			r.failures(errOnly(r.CreateTopic(r.ctx, 1, 1, nil, "dropped")), "dropped OUTCOME_UNKNOWN")
		})
	}
}

func errOnly[T any](_ T, err error) error { return err }

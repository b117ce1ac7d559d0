package share_test

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	wt "github.com/kroute/kroute/brokerlab/internal/wiretest"
)

// The tests here are of what takes time or a fault. The scenarios that the lab
// shares with Kafka hold the answers to each request.

const (
	group    = "g"
	lockTime = 30 * time.Second

	accept, release, reject, renew int8 = 1, 2, 3, 4
)

type ack = kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch

func acked(first, last int64, kind int8) ack {
	return ack{FirstOffset: first, LastOffset: last, AcknowledgeTypes: []int8{kind}}
}

// A queue is a lab with one partition, which broker 1 leads and the group reads from its start.
type queue struct {
	wt.Lab
	t       *testing.T
	topicID [16]byte
}

func inQueue(t *testing.T, settings map[string]string, test func(queue)) {
	all := map[string]string{
		"offsets.topic.num.partitions": "1", "share.coordinator.state.topic.num.partitions": "1",
	}
	maps.Copy(all, settings)
	wt.Run(t, brokerlab.Config{Settings: all}, func(t *testing.T, lab wt.Lab) {
		lab.Create(3, "min.insync.replicas", "2")
		q := queue{Lab: lab, t: t}
		q.topicID = wt.Ask[*kmsg.MetadataResponse](lab.Connect(1), wt.MetadataRequest()).Topics[0].TopicID
		q.configure("share.auto.offset.reset", "earliest")
		q.coordinator()
		test(q)
	})
}

func (q queue) configure(name, value string) {
	q.t.Helper()
	resp := wt.Ask[*kmsg.IncrementalAlterConfigsResponse](q.Connect(1), &kmsg.IncrementalAlterConfigsRequest{
		Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: group,
			Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: name, Value: &value}},
		}},
	})
	wt.WantCode(q.t, resp.Resources[0].ErrorCode, nil)
}

func (q queue) coordinator() wt.Conn {
	broker, err := q.Coordinator(group)
	q.Must(err)
	return q.Connect(broker)
}

// fill appends one batch of each size.
func (q queue) fill(sizes ...int) {
	for _, size := range sizes {
		q.Must(q.Produce(q.t.Context(), wt.Topic, brokerlab.Values(make([]string, size)...)...))
	}
}

func (q queue) offset() kmsg.DescribeShareGroupOffsetsResponseGroupTopicPartition {
	topics := []kmsg.DescribeShareGroupOffsetsRequestGroupTopic{{Topic: wt.Topic, Partitions: []int32{0}}}
	return wt.Ask[*kmsg.DescribeShareGroupOffsetsResponse](q.Connect(1), &kmsg.DescribeShareGroupOffsetsRequest{
		Version: 1, Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{GroupID: group, Topics: topics}},
	}).Groups[0].Topics[0].Partitions[0]
}

// A member builds the requests of one share consumer. Each takes the session's next epoch.
type member struct {
	queue
	id    string
	epoch int32
	conn  wt.Conn
}

// join returns a member that has been assigned the partition, and is connected to its leader.
func (q queue) join(id string) *member {
	m := &member{queue: q, id: id, conn: q.Connect(q.Partition().Leader)}
	for range 100 {
		resp := wt.Ask[*kmsg.ShareGroupHeartbeatResponse](q.coordinator(), m.beat(0))
		wt.WantCode(q.t, resp.ErrorCode, nil)
		if len(resp.Assignment.TopicPartitions) > 0 {
			return m
		}
		time.Sleep(100 * time.Millisecond)
	}
	q.t.Fatalf("member %s got no partition", id)
	return nil
}

func (m *member) beat(epoch int32) *kmsg.ShareGroupHeartbeatRequest {
	return &kmsg.ShareGroupHeartbeatRequest{
		Version: 1, GroupID: group, MemberID: m.id, MemberEpoch: epoch, SubscribedTopicNames: []string{wt.Topic},
	}
}

func (m *member) fetchRequest(wait time.Duration) *kmsg.ShareFetchRequest {
	m.epoch++
	return &kmsg.ShareFetchRequest{
		Version: 2, GroupID: new(group), MemberID: &m.id, ShareSessionEpoch: m.epoch - 1,
		MaxWaitMillis: int32(wait.Milliseconds()), MinBytes: 1, MaxBytes: 1 << 20, MaxRecords: 5, BatchSize: 5,
		Topics: []kmsg.ShareFetchRequestTopic{{
			TopicID: m.topicID, Partitions: []kmsg.ShareFetchRequestTopicPartition{{}},
		}},
	}
}

func (m *member) ackRequest(acks ...ack) *kmsg.ShareAcknowledgeRequest {
	m.epoch++
	return &kmsg.ShareAcknowledgeRequest{
		Version: 2, GroupID: new(group), MemberID: &m.id, ShareSessionEpoch: m.epoch - 1, IsRenewAck: true,
		Topics: []kmsg.ShareAcknowledgeRequestTopic{{
			TopicID:    m.topicID,
			Partitions: []kmsg.ShareAcknowledgeRequestTopicPartition{{AcknowledgementBatches: acks}},
		}},
	}
}

// wantFetch checks what a fetch finds within wait: ranges as "first-last#delivery", or an error's name.
func (m *member) wantFetch(wait time.Duration, want string) {
	m.t.Helper()
	resp := wt.Ask[*kmsg.ShareFetchResponse](m.conn, m.fetchRequest(wait))
	var got []string
	note := func(code int16) {
		if code != 0 {
			got = append(got, kerr.TypedErrorForCode(code).Message)
		}
	}
	note(resp.ErrorCode)
	for _, t := range resp.Topics {
		note(t.Partitions[0].ErrorCode)
		for _, r := range t.Partitions[0].AcquiredRecords {
			got = append(got, fmt.Sprintf("%d-%d#%d", r.FirstOffset, r.LastOffset, r.DeliveryCount))
		}
	}
	wt.Want(m.t, "the fetch of "+m.id, strings.Join(got, " "), want)
}

func (m *member) wantAck(a ack, want *kerr.Error) {
	m.t.Helper()
	resp := wt.Ask[*kmsg.ShareAcknowledgeResponse](m.conn, m.ackRequest(a))
	wt.WantCode(m.t, resp.ErrorCode, nil)
	wt.WantCode(m.t, resp.Topics[0].Partitions[0].ErrorCode, want)
}

func TestALockEndsUnlessItIsRenewed(t *testing.T) {
	inQueue(t, nil, func(q queue) {
		q.fill(4)
		a, b := q.join("a"), q.join("b")
		a.wantFetch(time.Second, "0-3#1")
		b.wantFetch(lockTime-time.Second, "")
		a.wantAck(acked(2, 3, renew), nil)
		b.wantFetch(2*time.Second, "0-1#2")
		a.wantAck(acked(0, 0, accept), kerr.InvalidRecordState)
		b.wantAck(acked(0, 1, accept), nil)
		b.wantFetch(lockTime-2*time.Second, "")
		b.wantFetch(2*time.Second, "2-3#2")
	})
}

func TestAnAcknowledgementThatIsNotStoredChangesNothing(t *testing.T) {
	inQueue(t, map[string]string{"replica.lag.time.max.ms": "600000"}, func(q queue) {
		q.fill(2)
		a := q.join("a")
		a.wantFetch(time.Second, "0-1#1")
		q.Must(q.MoveShareCoordinator(group, wt.Topic, 0, 2))
		q.Must(q.PauseReplication(3))
		a.wantAck(acked(0, 1, release), kerr.CoordinatorNotAvailable)
		a.wantFetch(0, "")
		q.Must(q.ResumeReplication(3))
		a.wantAck(acked(0, 1, accept), nil)
		wt.Want(t, "lag", q.offset().Lag, 0)
	})
}

func TestADeposedLeaderIsFenced(t *testing.T) {
	inQueue(t, nil, func(q queue) {
		q.fill(2)
		q.Must(q.MoveShareCoordinator(group, wt.Topic, 0, 3))
		a := q.join("a")
		a.wantFetch(time.Second, "0-1#1")
		a.wantAck(acked(0, 0, release), nil)
		time.Sleep(time.Second) // for the followers to learn the high watermark
		q.Must(q.DelayMetadata(1, time.Hour))
		q.Must(q.MoveLeader(wt.Topic, 0, 2))
		b := &member{queue: q, id: "b", conn: q.Connect(2)}
		b.wantFetch(time.Second, "0-0#2 1-1#1")
		a.wantAck(acked(1, 1, accept), kerr.NotLeaderForPartition)
		b.wantAck(acked(0, 1, accept), nil)
	})
}

func TestACrashStoresNothing(t *testing.T) {
	inQueue(t, nil, func(q queue) {
		q.fill(2)
		q.Must(q.MoveShareCoordinator(group, wt.Topic, 0, 3))
		q.join("a").wantFetch(time.Second, "0-1#1")
		q.Must(q.KillBroker(1))
		time.Sleep(10 * time.Second)
		q.join("b").wantFetch(time.Second, "0-1#1")
	})
}

func TestWhereANewGroupStarts(t *testing.T) {
	for strategy, want := range map[string]string{"earliest": "0-2#1", "by_duration:PT1H": "1-2#1", "latest": ""} {
		inQueue(t, nil, func(q queue) {
			q.fill(1)
			time.Sleep(2 * time.Hour)
			q.fill(2)
			q.configure("share.auto.offset.reset", strategy)
			q.join("a").wantFetch(time.Second, want)
		})
	}
}

func TestOffsetsThatCompactionRemovedAreSkipped(t *testing.T) {
	inQueue(t, nil, func(q queue) {
		q.Must(q.CreateTopic("u", 1, 3, map[string]string{"cleanup.policy": "compact", "segment.ms": "1"}))
		metadata := &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{Topic: new("u")}}}
		topic := wt.Ask[*kmsg.MetadataResponse](q.Connect(1), metadata).Topics[0]
		produce := func(key string) {
			time.Sleep(time.Second)
			q.Must(q.Produce(q.t.Context(), "u", brokerlab.Record{Key: []byte(key), Value: []byte("v")}))
		}
		produce("kept")
		produce("replaced")
		a := &member{queue: q, id: "a", conn: q.Connect(topic.Partitions[0].Leader)}
		a.topicID = topic.TopicID
		beat := a.beat(0)
		beat.SubscribedTopicNames = []string{"u"}
		wt.Ask[*kmsg.ShareGroupHeartbeatResponse](q.coordinator(), beat)
		time.Sleep(time.Second)
		a.wantFetch(time.Second, "0-1#1")
		a.wantAck(acked(1, 1, release), nil)
		for _, key := range []string{"replaced", "replaced", "last"} {
			produce(key)
		}
		time.Sleep(20 * time.Second)
		a.wantFetch(time.Second, "3-4#1")
		a.wantAck(acked(0, 0, accept), nil)
		a.wantAck(acked(3, 4, accept), nil)
		ctx, cancel := context.WithTimeout(q.t.Context(), time.Second)
		defer cancel()
		q.Must(q.AwaitConsumed(ctx, group, "u"))
	})
}

func TestSessionsAreBounded(t *testing.T) {
	inQueue(t, map[string]string{"group.share.max.share.sessions": "1"}, func(q queue) {
		a, b := q.join("a"), q.join("b")
		a.wantFetch(0, "")
		start := time.Now()
		b.wantFetch(time.Second, "SHARE_SESSION_LIMIT_REACHED")
		wt.Want(t, "the wait before the refusal", time.Since(start), time.Second)
		a.epoch, b.epoch = -1, 0
		a.wantFetch(0, "")
		b.wantFetch(0, "")
	})
}

func TestAGroupOutlivesItsMembersAndItsCoordinator(t *testing.T) {
	inQueue(t, nil, func(q queue) {
		q.fill(1)
		a := q.join("a")
		a.wantFetch(time.Second, "0-0#1")
		ctx, cancel := context.WithTimeout(q.t.Context(), time.Minute)
		defer cancel()
		q.Must(q.AwaitMembers(ctx, group, 1))
		brief, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		if err := q.AwaitConsumed(brief, group, wt.Topic); err == nil {
			t.Error("a record in flight counts as consumed")
		}
		a.wantAck(acked(0, 0, accept), nil)
		from, err := q.Coordinator(group)
		q.Must(err)
		q.Must(q.MoveCoordinator(group, from%3+1))
		time.Sleep(44 * time.Second)
		q.Must(q.AwaitMembers(ctx, group, 1))
		time.Sleep(8 * 24 * time.Hour) // longer than other groups' offsets are kept
		ctx, cancel = context.WithTimeout(q.t.Context(), time.Minute)
		defer cancel()
		q.Must(q.AwaitMembers(ctx, group, 0))
		q.Must(q.AwaitConsumed(ctx, group, wt.Topic))
	})
}

func TestADeadLetterTopicIsCreatedOnlyIfAllowed(t *testing.T) {
	for allowed, want := range map[string]int{"true": 1, "false": 0} {
		inQueue(t, map[string]string{"errors.deadletterqueue.auto.create.topics.enable": allowed}, func(q queue) {
			q.configure("errors.deadletterqueue.topic.name", "dlq.t")
			q.fill(1)
			a := q.join("a")
			a.wantFetch(time.Second, "0-0#1")
			a.wantAck(acked(0, 0, reject), nil)
			time.Sleep(time.Second)
			letters, _ := q.Records("dlq.t") // none if there is no topic
			wt.Want(t, "dead letters", len(letters), want)
			wt.Want(t, "lag", q.offset().Lag, 0)
		})
	}
}

func TestShareGroupsCanBeTurnedOff(t *testing.T) {
	wt.Run(t, brokerlab.Config{Features: map[string]int16{"share.version": 0}}, func(t *testing.T, lab wt.Lab) {
		m := &member{queue: queue{Lab: lab, t: t}, id: "a", conn: lab.Connect(1)}
		m.wantFetch(0, "UNSUPPORTED_VERSION")
		wt.WantCode(t, wt.Ask[*kmsg.ShareGroupHeartbeatResponse](m.conn, m.beat(0)).ErrorCode, kerr.UnsupportedVersion)
	})
}

func TestAFaultRefusesAShareFetchAsAWhole(t *testing.T) {
	inQueue(t, nil, func(q queue) {
		q.fill(5, 5)
		a := q.join("a")
		a.wantFetch(time.Second, "0-4#1")
		q.Inject(brokerlab.Fault{Topic: wt.Topic, Code: kerr.RequestTimedOut.Code, Count: 1})
		req := a.fetchRequest(time.Second)
		req.Topics = append(req.Topics, kmsg.ShareFetchRequestTopic{
			TopicID: [16]byte{1}, Partitions: []kmsg.ShareFetchRequestTopicPartition{{}},
		})
		resp := wt.Ask[*kmsg.ShareFetchResponse](a.conn, req)
		wt.WantCode(t, resp.ErrorCode, kerr.RequestTimedOut)
		wt.WantCode(t, resp.Topics[0].Partitions[0].AcknowledgeErrorCode, kerr.RequestTimedOut)
		a.epoch--
		a.wantFetch(time.Second, "5-9#1")
	})
}

func TestAnUnknownTopicIDIsRefused(t *testing.T) {
	inQueue(t, nil, func(q queue) {
		a := q.join("a")
		a.topicID = [16]byte{1}
		a.wantFetch(time.Second, "UNKNOWN_TOPIC_ID")
		a.wantAck(acked(0, 0, accept), kerr.UnknownTopicID)
	})
}

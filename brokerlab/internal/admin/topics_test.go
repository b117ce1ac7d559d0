package admin_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
)

func TestRefusedTopicsAreNotCreated(t *testing.T) {
	withLab(t, brokerlab.Config{}, func(f fixture) {
		f.must(f.lab.CreateTopic("a.b", 1, 1, nil))
		dry := createRequest("t", 1, 1)
		dry.ValidateOnly = true
		for req, want := range map[*kmsg.CreateTopicsRequest]*kerr.Error{
			dry:                            nil,
			createRequest("a.b", 1, 1):     kerr.TopicAlreadyExists,
			createRequest("a_b", 1, 1):     kerr.InvalidTopicException,
			createRequest("a/b", 1, 1):     kerr.InvalidTopicException,
			createRequest("t", 0, 1):       kerr.InvalidPartitions,
			createRequest("t", 1<<31-1, 1): kerr.PolicyViolation,
			createRequest("t", 10_001, 1):  kerr.PolicyViolation,
			createRequest("t", 1, 4):       kerr.InvalidReplicationFactor,
		} {
			f.hasCode(fmt.Sprint(req.Topics), ask[*kmsg.CreateTopicsResponse](f, 1, req).Topics[0].ErrorCode, want)
		}
		grow := &kmsg.CreatePartitionsRequest{
			Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: "a.b", Count: 1<<31 - 1}},
		}
		f.hasCode("absurd growth",
			ask[*kmsg.CreatePartitionsResponse](f, 1, grow).Topics[0].ErrorCode, kerr.PolicyViolation)
		topics, err := f.admin.ListTopics(f.Context())
		f.must(err)
		equal(f, "partitions", topics.TopicsSet().IntoList(), kadm.TopicsList{{Topic: "a.b", Partitions: []int32{0}}})
	})
}

func TestARecreatedTopicIsNew(t *testing.T) {
	withLab(t, brokerlab.Config{}, func(f fixture) {
		first, err := f.admin.CreateTopic(f.Context(), 1, 3, map[string]*string{"retention.ms": new("60000")}, "t")
		f.must(err, f.client.ProduceSync(f.Context(), &kgo.Record{Topic: "t"}).FirstErr())
		_, err = f.admin.DeleteTopic(f.Context(), "t")
		f.must(err)
		second, err := f.admin.CreateTopic(f.Context(), 1, 3, nil, "t")
		f.must(err)
		ends, err := kadm.NewClient(f.connect(f.lab.Addrs())).ListEndOffsets(f.Context(), "t")
		f.must(err, ends.Error())
		if second.ID == first.ID || ends["t"][0].Offset != 0 || *second.Configs["retention.ms"].Value != "604800000" {
			f.Errorf("the new topic has id %v, end %d and configs %v", second.ID, ends["t"][0].Offset, second.Configs)
		}
		stale := &kmsg.DeleteTopicsRequest{Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: first.ID}}}
		f.hasCode("delete by the old id",
			ask[*kmsg.DeleteTopicsResponse](f, 1, stale).Topics[0].ErrorCode, kerr.UnknownTopicID)
	})
}

func TestDeletionCanBeDisabled(t *testing.T) {
	withLab(t, brokerlab.Config{Settings: map[string]string{"delete.topic.enable": "false"}}, func(f fixture) {
		f.must(f.lab.CreateTopic("t", 1, 1, nil))
		req := &kmsg.DeleteTopicsRequest{Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: new("t")}}}
		f.hasCode("delete", ask[*kmsg.DeleteTopicsResponse](f, 1, req).Topics[0].ErrorCode, kerr.TopicDeletionDisabled)
		f.hasCode("afterwards", f.topic(1, "t").ErrorCode, nil)
	})
}

func TestAutoCreationTakesBothSides(t *testing.T) {
	for _, c := range []struct {
		broker, client bool
		partitions     int
	}{{true, true, 4}, {true, false, 0}, {false, true, 0}} {
		settings := map[string]string{"auto.create.topics.enable": fmt.Sprint(c.broker), "num.partitions": "4"}
		withLab(t, brokerlab.Config{Settings: settings}, func(f fixture) {
			req := &kmsg.MetadataRequest{
				AllowAutoTopicCreation: c.client, Topics: []kmsg.MetadataRequestTopic{{Topic: new("t")}},
			}
			f.hasCode("first answer", ask[*kmsg.MetadataResponse](f, 2, req).Topics[0].ErrorCode,
				kerr.UnknownTopicOrPartition)
			equal(f, fmt.Sprint(c), len(f.topic(2, "t").Partitions), c.partitions)
		})
	}
}

func TestPagesOfPartitionsCoverEachOnce(t *testing.T) {
	withLab(t, brokerlab.Config{}, func(f fixture) {
		f.must(f.lab.CreateTopic("b", 3, 1, nil), f.lab.CreateTopic("a", 2, 1, nil), f.lab.CreateTopic("c", 1, 1, nil))
		for limit := int32(0); limit <= 7; limit++ {
			var got string
			for req := (&kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: limit}); ; {
				resp := ask[*kmsg.DescribeTopicPartitionsResponse](f, 1, req)
				for _, topic := range resp.Topics {
					for _, p := range topic.Partitions {
						got += fmt.Sprint(*topic.Topic, p.Partition)
					}
				}
				if resp.NextCursor == nil {
					break
				}
				req.Cursor = &kmsg.DescribeTopicPartitionsRequestCursor{
					Topic: resp.NextCursor.Topic, Partition: resp.NextCursor.Partition,
				}
			}
			equal(f, fmt.Sprint("limit ", limit), got, "a0a1b0b1b2c0")
		}
	})
}

func (f fixture) reassign(replicas ...int32) {
	f.Helper()
	resp, err := f.admin.AlterPartitionAssignments(f.Context(), kadm.AlterPartitionAssignmentsReq{"t": {0: replicas}})
	f.must(err, resp.Error())
}

func (f fixture) moves() []kmsg.ListPartitionReassignmentsResponseTopic {
	return ask[*kmsg.ListPartitionReassignmentsResponse](f, 1, &kmsg.ListPartitionReassignmentsRequest{}).Topics
}

func TestAReassignmentWaitsForItsCopy(t *testing.T) {
	withLab(t, brokerlab.Config{}, func(f fixture) {
		f.must(f.lab.CreateTopic("t", 1, 1, nil),
			f.client.ProduceSync(f.Context(), &kgo.Record{Topic: "t"}).FirstErr(), f.lab.PauseReplication(2))
		f.reassign(2)
		time.Sleep(time.Minute)
		move := f.moves()[0].Partitions[0]
		equal(f, "under way", fmt.Sprint(move.Replicas, move.AddingReplicas, move.RemovingReplicas), "[2 1] [2] [1]")
		f.reassign()
		equal(f, "cancelled", f.topic(1, "t").Partitions[0].Replicas, []int32{1})

		f.reassign(2)
		f.must(f.lab.ResumeReplication(2))
		time.Sleep(time.Minute)
		equal(f, "moves left", len(f.moves()), 0)
		f.must(f.lab.StopBroker(1))
		ends, err := kadm.NewClient(f.connect([]string{f.lab.Addr(2)})).ListEndOffsets(f.Context(), "t")
		f.must(err, ends.Error())
		equal(f, "records on the new replica", ends["t"][0].Offset, 1)
	})
}

func TestElectingAllReportsOnlyWhatWasNeeded(t *testing.T) {
	withLab(t, brokerlab.Config{}, func(f fixture) {
		f.must(f.lab.CreateTopic("t", 3, 3, nil), f.lab.MoveLeader("t", 0, 2), f.lab.StopBroker(3))
		codes := map[int32]int16{}
		for _, p := range ask[*kmsg.ElectLeadersResponse](f, 1, &kmsg.ElectLeadersRequest{}).Topics[0].Partitions {
			codes[p.Partition] = p.ErrorCode
		}
		equal(f, "codes", codes, map[int32]int16{0: 0, 2: kerr.PreferredLeaderNotAvailable.Code})
		equal(f, "leader", f.topic(2, "t").Partitions[0].Leader, 1)
	})
}

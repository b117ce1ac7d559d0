package admin_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
)

func TestOnlyTheControllerServesItsAPIs(t *testing.T) {
	requests := []kmsg.Request{
		createRequest("new", 1, 1),
		&kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: "t", Count: 2}}},
		&kmsg.ElectLeadersRequest{},
		&kmsg.AlterPartitionAssignmentsRequest{},
		&kmsg.ListPartitionReassignmentsRequest{},
		&kmsg.AlterUserSCRAMCredentialsRequest{
			Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{{Name: "u", Mechanism: 1, Iterations: 4096}},
		},
		&kmsg.UpdateFeaturesRequest{},
		&kmsg.DeleteTopicsRequest{Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: new("t")}}},
	}
	for _, req := range requests {
		if timed, ok := req.(kmsg.SetTimeoutRequest); ok {
			timed.SetTimeout(1000)
		}
	}
	for _, kraft := range []bool{false, true} {
		withLab(t, brokerlab.Config{KRaft: kraft}, func(f fixture) {
			f.must(f.lab.CreateTopic("t", 1, 1, nil), f.lab.MoveController(3))
			for _, req := range requests {
				ask[kmsg.Response](f, 1, req)
			}
			if !kraft {
				f.hasCode("the refused topic", f.topic(3, "new").ErrorCode, kerr.UnknownTopicOrPartition)
				for _, req := range requests {
					ask[kmsg.Response](f, 3, req)
				}
			}
			f.hasCode("the created topic", f.topic(2, "new").ErrorCode, nil)
			f.hasCode("the deleted topic", f.topic(2, "t").ErrorCode, kerr.UnknownTopicOrPartition)
			refused := 0
			for _, entry := range f.lab.Journal() {
				if entry.Key == kmsg.ApiVersions || entry.Key == kmsg.Metadata {
					continue
				}
				wrong := !kraft && entry.Broker == 1
				if entry.Misrouted != wrong || wrong != (entry.Code == kerr.NotController.Code) ||
					!wrong && entry.Code != 0 {
					f.Errorf("KRaft %t: %+v", kraft, entry)
				}
				if wrong {
					refused++
				}
			}
			if !kraft {
				equal(f, "refusals", refused, len(requests))
			}
		})
	}
}

func TestAdvertisedController(t *testing.T) {
	for kraft, want := range map[bool]map[int32]bool{false: {2: true}, true: {2: true, 3: true}} {
		withLab(t, brokerlab.Config{KRaft: kraft}, func(f fixture) {
			f.must(f.lab.StopBroker(1))
			seen, broker := map[int32]bool{}, f.broker(3)
			for range 64 {
				resp, err := new(kmsg.MetadataRequest).RequestWith(f.Context(), broker)
				f.must(err)
				seen[resp.ControllerID] = true
			}
			equal(f, "controller ids", seen, want)
		})
	}
}

func TestADelayedBrokerAnswersFromItsOldImage(t *testing.T) {
	withLab(t, brokerlab.Config{KRaft: true}, func(f fixture) {
		f.must(f.lab.DelayMetadata(2, time.Second))
		f.hasCode("create", ask[*kmsg.CreateTopicsResponse](f, 2, createRequest("t", 1, 1)).Topics[0].ErrorCode, nil)
		f.hasCode("a prompt broker", f.topic(3, "t").ErrorCode, nil)
		f.hasCode("the broker that forwarded", f.topic(2, "t").ErrorCode, kerr.UnknownTopicOrPartition)
		time.Sleep(2 * time.Second)
		f.hasCode("later", f.topic(2, "t").ErrorCode, nil)
	})
}

func TestAStoppedBrokerInEachDescription(t *testing.T) {
	withLab(t, brokerlab.Config{Racks: []string{"a", "b"}}, func(f fixture) {
		f.must(f.lab.CreateTopic("t", 3, 1, nil), f.lab.StopBroker(3))
		stopped := time.Now()
		time.Sleep(time.Minute)

		offline := f.topic(1, "t").Partitions[2]
		f.hasCode("offline partition", offline.ErrorCode, kerr.LeaderNotAvailable)
		equal(f, "leader and offline replicas", append(offline.OfflineReplicas, offline.Leader), []int32{3, -1})

		cluster := &kmsg.DescribeClusterRequest{EndpointType: 1}
		equal(f, "live brokers", len(ask[*kmsg.DescribeClusterResponse](f, 1, cluster).Brokers), 2)
		cluster.IncludeFencedBrokers = true
		last := ask[*kmsg.DescribeClusterResponse](f, 1, cluster).Brokers[2]
		if !last.IsFenced || *last.Rack != "a" {
			f.Errorf("got %+v, want broker 3 fenced in rack a", last)
		}

		quorum := ask[*kmsg.DescribeQuorumResponse](f, 2,
			&kmsg.DescribeQuorumRequest{Topics: []kmsg.DescribeQuorumRequestTopic{
				{Topic: "__cluster_metadata", Partitions: make([]kmsg.DescribeQuorumRequestTopicPartition, 1)},
			}}).Topics[0].Partitions[0]
		voter := quorum.CurrentVoters[2]
		if quorum.LeaderID != 1 || voter.LogEndOffset >= quorum.HighWatermark ||
			voter.LastFetchTimestamp != stopped.UnixMilli() {
			f.Errorf("got %+v, want leader 1 and voter 3 behind since its stop", quorum)
		}
	})
}

func TestFeatureUpdatesAreAllOrNothing(t *testing.T) {
	withLab(t, brokerlab.Config{}, func(f fixture) {
		finalized := func() (names []string) {
			req := kmsg.NewPtrApiVersionsRequest()
			req.ClientSoftwareName, req.ClientSoftwareVersion = "test", "1"
			for _, feature := range ask[*kmsg.ApiVersionsResponse](f, 2, req).FinalizedFeatures {
				names = append(names, feature.Name)
			}
			return names
		}
		req := &kmsg.UpdateFeaturesRequest{FeatureUpdates: []kmsg.UpdateFeaturesRequestFeatureUpdate{
			{Feature: "transaction.version", UpgradeType: 2},
			{Feature: "group.version", MaxVersionLevel: 9, UpgradeType: 1},
		}}
		f.hasCode("one bad update", ask[*kmsg.UpdateFeaturesResponse](f, 1, req).ErrorCode, kerr.InvalidUpdateVersion)
		equal(f, "after the refusal", finalized(),
			[]string{"group.version", "metadata.version", "share.version", "transaction.version"})
		req.FeatureUpdates = req.FeatureUpdates[:1]
		f.hasCode("downgrade", ask[*kmsg.UpdateFeaturesResponse](f, 1, req).ErrorCode, nil)
		equal(f, "after the downgrade", finalized(), []string{"group.version", "metadata.version", "share.version"})
	})
}

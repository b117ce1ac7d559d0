package conformance

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A routeProbe is a request that can be sent repeatedly, with what Kafka
// answers to it. Nil stands for no error.
type routeProbe struct {
	request kmsg.Request
	// owner lists the answers of the right broker; releases differ on some.
	owner []error
	// other is the answer of a wrong broker, and follower that of one that
	// holds a replica of the partition.
	other, follower error
}

func answers(errs ...error) []error { return errs }

// probes returns a probe for each API that has one right broker. The group and
// the transactional id exist nowhere, so most right answers are a refusal that
// only their coordinator can give.
func (f routeFixture) probes() []routeProbe {
	var all []routeProbe
	for _, some := range [][]routeProbe{f.groupProbes(), f.newGroupProbes(), f.transactionProbes()} {
		for _, p := range some {
			p.other, p.follower = kerr.NotCoordinator, kerr.NotCoordinator
			all = append(all, p)
		}
	}
	for _, p := range f.controllerProbes() {
		p.other, p.follower = kerr.NotController, kerr.NotController
		all = append(all, p)
	}
	return append(append(all, f.leaderProbes()...), f.configProbes()...)
}

func (f routeFixture) groupProbes() []routeProbe {
	const member = "nobody"
	unknownMember, missing := answers(kerr.UnknownMemberID), answers(kerr.GroupIDNotFound)
	return []routeProbe{
		{owner: answers(nil), request: &kmsg.OffsetCommitRequest{Group: f.group, Generation: -1,
			Topics: []kmsg.OffsetCommitRequestTopic{{Topic: f.topic, TopicID: f.topicID,
				Partitions: []kmsg.OffsetCommitRequestTopicPartition{{LeaderEpoch: -1}}}}}},
		{owner: answers(nil), request: &kmsg.OffsetFetchRequest{
			Groups: []kmsg.OffsetFetchRequestGroup{{Group: f.group, MemberEpoch: -1}}}},
		{owner: unknownMember, request: &kmsg.JoinGroupRequest{Group: f.group, MemberID: member,
			ProtocolType: "consumer", SessionTimeoutMillis: 10000,
			Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range"}}}},
		{owner: unknownMember, request: &kmsg.HeartbeatRequest{Group: f.group, MemberID: member}},
		{owner: unknownMember, request: &kmsg.LeaveGroupRequest{Group: f.group,
			Members: []kmsg.LeaveGroupRequestMember{{MemberID: member}}}},
		{owner: unknownMember, request: &kmsg.SyncGroupRequest{Group: f.group, MemberID: member,
			ProtocolType: new("consumer"), Protocol: new("range")}},
		{owner: answers(kerr.GroupIDNotFound, nil), request: &kmsg.DescribeGroupsRequest{Groups: []string{f.group}}},
		{owner: answers(kerr.InvalidProducerIDMapping), request: &kmsg.TxnOffsetCommitRequest{
			Group: f.group, TransactionalID: f.transaction, Generation: -1,
			Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: f.topic, TopicID: f.topicID,
				Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{LeaderEpoch: -1}}}}}},
		{owner: missing, request: &kmsg.DeleteGroupsRequest{Groups: []string{f.group}}},
		{owner: missing, request: &kmsg.OffsetDeleteRequest{Group: f.group,
			Topics: []kmsg.OffsetDeleteRequestTopic{{
				Topic: f.topic, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{}},
			}}}},
	}
}

// newGroupProbes covers KIP-848, share and streams groups.
func (f routeFixture) newGroupProbes() []routeProbe {
	const member = "nobody"
	missing := answers(kerr.GroupIDNotFound)
	missingOrUnknown := answers(kerr.GroupIDNotFound, kerr.UnknownMemberID)
	return []routeProbe{
		{
			owner: missing,
			request: &kmsg.ConsumerGroupHeartbeatRequest{
				Group: f.group, MemberID: member, MemberEpoch: 1, RebalanceTimeoutMillis: -1,
			},
		},
		{owner: missing, request: &kmsg.ConsumerGroupDescribeRequest{Groups: []string{f.group}}},
		{
			owner:   missingOrUnknown,
			request: &kmsg.ShareGroupHeartbeatRequest{GroupID: f.group, MemberID: member, MemberEpoch: 1},
		},
		{owner: missing, request: &kmsg.ShareGroupDescribeRequest{GroupIDs: []string{f.group}}},
		{
			owner: missing,
			request: &kmsg.StreamsGroupHeartbeatRequest{
				Group: f.group, MemberID: member, MemberEpoch: 1, RebalanceTimeoutMillis: -1,
			},
		},
		{owner: missing, request: &kmsg.StreamsGroupDescribeRequest{Groups: []string{f.group}}},
		{owner: answers(nil), request: &kmsg.DescribeShareGroupOffsetsRequest{
			Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{GroupID: f.group}}}},
		{owner: answers(nil), request: &kmsg.AlterShareGroupOffsetsRequest{GroupID: f.group,
			Topics: []kmsg.AlterShareGroupOffsetsRequestTopic{{
				Topic: f.topic, Partitions: []kmsg.AlterShareGroupOffsetsRequestTopicPartition{{}},
			}}}},
		{owner: missing, request: &kmsg.DeleteShareGroupOffsetsRequest{GroupID: f.group,
			Topics: []kmsg.DeleteShareGroupOffsetsRequestTopic{{Topic: f.topic}}}},
		{owner: missing, request: &kmsg.StreamsGroupTopologyDescriptionUpdateRequest{Group: f.group, MemberID: member}},
	}
}

func (f routeFixture) transactionProbes() []routeProbe {
	unmapped := answers(kerr.InvalidProducerIDMapping)
	topics := []kmsg.AddPartitionsToTxnRequestTopic{{Topic: f.topic, Partitions: []int32{0}}}
	return []routeProbe{
		{owner: answers(nil), request: &kmsg.InitProducerIDRequest{TransactionalID: &f.transaction,
			TransactionTimeoutMillis: 10000, ProducerID: -1, ProducerEpoch: -1}},
		{owner: unmapped, request: &kmsg.AddPartitionsToTxnRequest{TransactionalID: f.transaction, Topics: topics,
			Transactions: []kmsg.AddPartitionsToTxnRequestTransaction{{TransactionalID: f.transaction,
				Topics: []kmsg.AddPartitionsToTxnRequestTransactionTopic{{Topic: f.topic, Partitions: []int32{0}}}}}}},
		{owner: unmapped, request: &kmsg.AddOffsetsToTxnRequest{TransactionalID: f.transaction, Group: f.group}},
		{owner: unmapped, request: &kmsg.EndTxnRequest{TransactionalID: f.transaction}},
		{
			owner:   answers(kerr.TransactionalIDNotFound),
			request: &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{f.transaction}},
		},
	}
}

func (f routeFixture) controllerProbes() []routeProbe {
	const timeout = 30000
	return []routeProbe{
		{owner: answers(nil), request: &kmsg.CreateTopicsRequest{TimeoutMillis: timeout, ValidateOnly: true,
			Topics: []kmsg.CreateTopicsRequestTopic{{Topic: f.group, NumPartitions: 1, ReplicationFactor: 1}}}},
		{owner: answers(kerr.UnknownTopicOrPartition), request: &kmsg.DeleteTopicsRequest{TimeoutMillis: timeout,
			TopicNames: []string{f.group}, Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: &f.group}}}},
		{owner: answers(nil), request: &kmsg.CreatePartitionsRequest{TimeoutMillis: timeout, ValidateOnly: true,
			Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: f.topic, Count: 2}}}},
		{owner: answers(kerr.ElectionNotNeeded), request: &kmsg.ElectLeadersRequest{TimeoutMillis: timeout,
			Topics: []kmsg.ElectLeadersRequestTopic{{Topic: f.topic, Partitions: []int32{0}}}}},
		{owner: answers(kerr.NoReassignmentInProgress), request: &kmsg.AlterPartitionAssignmentsRequest{
			TimeoutMillis: timeout, AllowReplicationFactorChange: true,
			Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{{
				Topic: f.topic, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{}},
			}}}},
		{owner: answers(nil), request: &kmsg.ListPartitionReassignmentsRequest{TimeoutMillis: timeout}},
		{owner: answers(kerr.ResourceNotFound), request: &kmsg.AlterUserSCRAMCredentialsRequest{
			Deletions: []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: f.group, Mechanism: 1}}}},
		{owner: answers(kerr.InvalidUpdateVersion,
			kerr.InvalidRequest), request: &kmsg.UpdateFeaturesRequest{TimeoutMillis: timeout, ValidateOnly: true,
			FeatureUpdates: []kmsg.UpdateFeaturesRequestFeatureUpdate{{
				Feature: "no.such.feature", MaxVersionLevel: 1, UpgradeType: 1,
			}}}},
	}
}

func (f routeFixture) leaderProbes() []routeProbe {
	ok, notLeader := answers(nil), kerr.NotLeaderForPartition
	member := "AAAAAAAAAAAAAAAAAAAAAg"
	fetch := kmsg.NewPtrFetchRequest()
	fetch.Topics = []kmsg.FetchRequestTopic{{Topic: f.topic, TopicID: f.topicID,
		Partitions: []kmsg.FetchRequestTopicPartition{kmsg.NewFetchRequestTopicPartition()}}}
	return []routeProbe{
		{&kmsg.ProduceRequest{Acks: -1, TimeoutMillis: 30000,
			Topics: []kmsg.ProduceRequestTopic{{Topic: f.topic, TopicID: f.topicID,
				Partitions: []kmsg.ProduceRequestTopicPartition{{Records: oneRecordBatch()}}}}},
			ok, notLeader, notLeader},
		// A follower serves Fetch and DescribeProducers from its own log, with no error.
		{fetch, ok, notLeader, nil},
		{&kmsg.DescribeProducersRequest{
			Topics: []kmsg.DescribeProducersRequestTopic{{Topic: f.topic, Partitions: []int32{0}}},
		},
			ok, notLeader, nil},
		{&kmsg.ListOffsetsRequest{ReplicaID: -1, TimeoutMillis: 30000,
			Topics: []kmsg.ListOffsetsRequestTopic{{Topic: f.topic,
				Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Timestamp: -1, CurrentLeaderEpoch: -1}}}}},
			ok, notLeader, notLeader},
		{&kmsg.DeleteRecordsRequest{TimeoutMillis: 30000, Topics: []kmsg.DeleteRecordsRequestTopic{{Topic: f.topic,
			Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{}}}}},
			ok, notLeader, notLeader},
		{&kmsg.OffsetForLeaderEpochRequest{ReplicaID: -1,
			Topics: []kmsg.OffsetForLeaderEpochRequestTopic{{Topic: f.topic,
				Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{CurrentLeaderEpoch: -1}}}}},
			ok, notLeader, notLeader},
		{&kmsg.WriteTxnMarkersRequest{Markers: []kmsg.WriteTxnMarkersRequestMarker{{ProducerID: 1 << 40,
			Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: f.topic, Partitions: []int32{0}}}}}},
			ok, kerr.UnknownTopicOrPartition, notLeader},
		{&kmsg.ShareFetchRequest{GroupID: &f.group, MemberID: &member, MaxWaitMillis: 200, MinBytes: 1,
			MaxBytes: 1 << 20, MaxRecords: 1, BatchSize: 1,
			Topics: []kmsg.ShareFetchRequestTopic{{
				TopicID: f.topicID, Partitions: []kmsg.ShareFetchRequestTopicPartition{{}},
			}}},
			ok, notLeader, notLeader},
	}
}

// configProbes name the partition's leader as their broker resource.
func (f routeFixture) configProbes() []routeProbe {
	ok, refused := answers(nil), kerr.InvalidRequest
	broker, name := kmsg.ConfigResourceTypeBroker, fmt.Sprint(f.leader)
	return []routeProbe{
		{&kmsg.DescribeConfigsRequest{
			Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: broker, ResourceName: name}},
		},
			ok, refused, refused},
		{&kmsg.AlterConfigsRequest{
			ValidateOnly: true,
			Resources:    []kmsg.AlterConfigsRequestResource{{ResourceType: broker, ResourceName: name}},
		},
			ok, refused, refused},
		{&kmsg.IncrementalAlterConfigsRequest{ValidateOnly: true,
			Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
				ResourceType: broker, ResourceName: name,
				Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{
					Name: "log.cleaner.backoff.ms", Value: new("20000"),
				}}}}},
			ok, refused, refused},
	}
}

func oneRecordBatch() []byte {
	record := kmsg.Record{Length: 7, Value: []byte("v")}
	now := time.Now().UnixMilli()
	batch := (&kmsg.RecordBatch{Magic: 2, FirstTimestamp: now, MaxTimestamp: now, ProducerID: -1, ProducerEpoch: -1,
		FirstSequence: -1, NumRecords: 1, Records: record.AppendTo(nil)}).AppendTo(nil)
	binary.BigEndian.PutUint32(batch[8:], uint32(len(batch)-12))
	binary.BigEndian.PutUint32(batch[17:], crc32.Checksum(batch[21:], crc32.MakeTable(crc32.Castagnoli)))
	return batch
}

package routing

import "github.com/twmb/franz-go/pkg/kmsg"

// Of gives the route of an API key. A key that this build cannot name goes to
// any broker, and counts as a write that is not safe to repeat.
func Of(key kmsg.Key) Route {
	route, _ := Lookup(key)
	return route
}

// Lookup is [Of], and also reports whether the table has a row for the key.
func Lookup(key kmsg.Key) (route Route, known bool) {
	switch key {
	case kmsg.SASLHandshake, kmsg.SASLAuthenticate, kmsg.PushTelemetry:
		return Route{Class: Any}, true
	case kmsg.Metadata, kmsg.FindCoordinator, kmsg.ApiVersions, kmsg.DescribeACLs,
		kmsg.DescribeDelegationToken, kmsg.DescribeClientQuotas, kmsg.DescribeUserSCRAMCredentials,
		kmsg.DescribeQuorum, kmsg.DescribeCluster, kmsg.GetTelemetrySubscriptions,
		kmsg.ListConfigResources, kmsg.DescribeTopicPartitions:
		return Route{Class: Any, ResendSafe: true}, true
	case kmsg.ListGroups, kmsg.ListTransactions:
		return Route{Class: Any, Spread: AllBrokers, ResendSafe: true}, true
	case kmsg.DescribeConfigs:
		return Route{Class: Any, Spread: PerResource, ResendSafe: true}, true
	case kmsg.DeleteACLs, kmsg.CreateDelegationToken, kmsg.ExpireDelegationToken,
		kmsg.UnregisterBroker, kmsg.AddRaftVoter, kmsg.RemoveRaftVoter, kmsg.UnregisterController:
		return Route{Class: Any, Mutates: true}, true
	case kmsg.CreateACLs, kmsg.RenewDelegationToken, kmsg.AlterClientQuotas:
		return Route{Class: Any, Mutates: true, ResendSafe: true}, true
	case kmsg.AlterConfigs, kmsg.IncrementalAlterConfigs:
		return Route{Class: Any, Spread: PerResource, Mutates: true, ResendSafe: true}, true

	case kmsg.ListPartitionReassignments:
		return Route{Class: Controller, ResendSafe: true}, true
	case kmsg.CreateTopics, kmsg.DeleteTopics, kmsg.CreatePartitions, kmsg.ElectLeaders,
		kmsg.AlterPartitionAssignments, kmsg.AlterUserSCRAMCredentials:
		return Route{Class: Controller, Mutates: true}, true
	case kmsg.UpdateFeatures:
		return Route{Class: Controller, Mutates: true, ResendSafe: true}, true

	case kmsg.OffsetFetch, kmsg.DescribeGroups, kmsg.ConsumerGroupDescribe, kmsg.ShareGroupDescribe,
		kmsg.StreamsGroupDescribe, kmsg.DescribeShareGroupOffsets:
		return Route{Class: Coordinator, Coordinator: Group, Spread: PerKey, ResendSafe: true}, true
	case kmsg.JoinGroup, kmsg.LeaveGroup, kmsg.ConsumerGroupHeartbeat, kmsg.ShareGroupHeartbeat,
		kmsg.StreamsGroupHeartbeat, kmsg.DeleteShareGroupOffsets,
		kmsg.StreamsGroupTopologyDescriptionUpdate:
		return Route{Class: Coordinator, Coordinator: Group, Mutates: true}, true
	case kmsg.OffsetCommit, kmsg.Heartbeat, kmsg.SyncGroup, kmsg.TxnOffsetCommit, kmsg.OffsetDelete,
		kmsg.AlterShareGroupOffsets:
		return Route{Class: Coordinator, Coordinator: Group, Mutates: true, ResendSafe: true}, true
	case kmsg.DeleteGroups:
		return Route{Class: Coordinator, Coordinator: Group, Spread: PerKey, Mutates: true}, true

	case kmsg.DescribeTransactions:
		return Route{Class: Coordinator, Coordinator: Transaction, Spread: PerKey, ResendSafe: true}, true
	case kmsg.InitProducerID:
		return Route{Class: Coordinator, Coordinator: Transaction, Mutates: true}, true
	case kmsg.AddPartitionsToTxn, kmsg.AddOffsetsToTxn, kmsg.EndTxn:
		return Route{Class: Coordinator, Coordinator: Transaction, Mutates: true, ResendSafe: true}, true

	case kmsg.DescribeLogDirs:
		return Route{Class: Specific, Selector: Caller, Spread: AllBrokers, ResendSafe: true}, true
	case kmsg.DescribeProducers:
		return Route{Class: Specific, Selector: Caller, Spread: PerPartition, ResendSafe: true}, true
	case kmsg.AlterReplicaLogDirs:
		return Route{Class: Specific, Selector: Caller, Mutates: true, ResendSafe: true}, true

	case kmsg.Fetch, kmsg.ListOffsets, kmsg.OffsetForLeaderEpoch:
		return Route{Class: Specific, Selector: PartitionLeader, Spread: PerPartition, ResendSafe: true}, true
	case kmsg.Produce, kmsg.DeleteRecords, kmsg.WriteTxnMarkers, kmsg.ShareFetch,
		kmsg.ShareAcknowledge:
		return Route{Class: Specific, Selector: PartitionLeader, Spread: PerPartition, Mutates: true}, true

	case kmsg.FetchSnapshot:
		return Route{Class: Controller, ResendSafe: true, Internal: true}, true
	case kmsg.ControlledShutdown, kmsg.AlterPartition, kmsg.Envelope, kmsg.BrokerRegistration,
		kmsg.BrokerHeartbeat, kmsg.AllocateProducerIDs, kmsg.ControllerRegistration,
		kmsg.AssignReplicasToDirs, kmsg.UpdateRaftVoter:
		return Route{Class: Controller, Mutates: true, Internal: true}, true
	case kmsg.ReadShareGroupStateSummary:
		return Route{
			Class: Coordinator, Coordinator: Share, Spread: PerPartition, ResendSafe: true, Internal: true,
		}, true
	case kmsg.InitializeShareGroupState, kmsg.WriteShareGroupState, kmsg.DeleteShareGroupState:
		return Route{Class: Coordinator, Coordinator: Share, Spread: PerPartition, Mutates: true, Internal: true}, true
	case kmsg.ReadShareGroupState:
		return Route{
			Class: Coordinator, Coordinator: Share, Spread: PerPartition,
			Mutates: true, ResendSafe: true, Internal: true,
		}, true
	case kmsg.LeaderAndISR, kmsg.StopReplica, kmsg.UpdateMetadata, kmsg.Vote, kmsg.BeginQuorumEpoch,
		kmsg.EndQuorumEpoch:
		return Route{Class: Specific, Selector: Caller, Mutates: true, Internal: true}, true
	}
	return Route{Class: Any, Mutates: true}, false
}

package routing

import "github.com/twmb/franz-go/pkg/kmsg"

// Listeners says which kinds of port serve an API.
type Listeners uint8

// The kinds of port. A KRaft controller has a port of its own, even in a process
// that is a broker too.
const (
	BrokerListener Listeners = 1 << iota
	ControllerListener
)

// Has reports whether a kind of port is among l.
func (l Listeners) Has(kind Listeners) bool { return l&kind != 0 }

func (l Listeners) String() string { return [...]string{"", "broker", "controller", "both"}[l] }

// ListenersOf gives the ports that serve an API in a KRaft cluster. The APIs that
// only clusters with ZooKeeper have, and unknown keys, count as a broker's.
func ListenersOf(key kmsg.Key) Listeners {
	switch key {
	case kmsg.SASLHandshake, kmsg.SASLAuthenticate, kmsg.ApiVersions, kmsg.Fetch,
		kmsg.CreateTopics, kmsg.DeleteTopics, kmsg.CreatePartitions, kmsg.ElectLeaders,
		kmsg.AlterPartitionAssignments, kmsg.ListPartitionReassignments,
		kmsg.DescribeACLs, kmsg.CreateACLs, kmsg.DeleteACLs, kmsg.AlterClientQuotas,
		kmsg.DescribeConfigs, kmsg.AlterConfigs, kmsg.IncrementalAlterConfigs,
		kmsg.CreateDelegationToken, kmsg.RenewDelegationToken, kmsg.ExpireDelegationToken,
		kmsg.DescribeDelegationToken, kmsg.DescribeUserSCRAMCredentials, kmsg.AlterUserSCRAMCredentials,
		kmsg.DescribeQuorum, kmsg.DescribeCluster, kmsg.UpdateFeatures,
		kmsg.UnregisterBroker, kmsg.UnregisterController, kmsg.AddRaftVoter, kmsg.RemoveRaftVoter:
		return BrokerListener | ControllerListener
	case kmsg.Vote, kmsg.BeginQuorumEpoch, kmsg.EndQuorumEpoch, kmsg.FetchSnapshot, kmsg.UpdateRaftVoter,
		kmsg.AlterPartition, kmsg.Envelope, kmsg.BrokerRegistration, kmsg.BrokerHeartbeat,
		kmsg.AllocateProducerIDs, kmsg.ControllerRegistration, kmsg.AssignReplicasToDirs:
		return ControllerListener
	default:
		return BrokerListener
	}
}

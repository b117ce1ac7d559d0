package routing

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Action is what a router does about an error code.
type Action uint8

// The actions.
const (
	Final              Action = iota // the code is the answer
	Backoff                          // wait, and ask the same broker again
	Throttle                         // wait as long as the reply says, and ask again
	RefreshMetadata                  // find the partition's leader again
	RefreshCoordinator               // find the coordinator again
	RefreshController                // find the controller again
	Rebootstrap                      // forget every broker, and dial the seeds
)

func (a Action) String() string {
	return [...]string{
		"final", "backoff-same-broker", "throttle", "refresh-metadata",
		"refresh-coordinator", "refresh-controller", "rebootstrap",
	}[a]
}

// OnError gives the action for an error code in a reply to the given API. The
// API matters: UNKNOWN_TOPIC_OR_PARTITION may be a stale route for ListOffsets,
// and is the answer for DeleteTopics.
//
// The action does not say that a repeat is safe: see [Ambiguous].
func OnError(key kmsg.Key, code int16) Action {
	// A standby controller refuses the quorum's own APIs as a follower of its log.
	ofQuorum := key == kmsg.DescribeQuorum || key == kmsg.AddRaftVoter || key == kmsg.RemoveRaftVoter
	if ofQuorum && code == kerr.NotLeaderForPartition.Code {
		return RefreshController
	}
	switch code {
	case kerr.UnknownTopicOrPartition.Code, kerr.LeaderNotAvailable.Code,
		kerr.NotLeaderForPartition.Code, kerr.BrokerNotAvailable.Code,
		kerr.ReplicaNotAvailable.Code, kerr.NetworkException.Code, kerr.KafkaStorageError.Code,
		kerr.ListenerNotFound.Code, kerr.FencedLeaderEpoch.Code, kerr.UnknownTopicID.Code,
		kerr.InconsistentTopicID.Code, kerr.FetchSessionTopicIDError.Code:
		if route := Of(key); route.Class == Specific && route.Spread == PerPartition {
			return RefreshMetadata
		}
	case kerr.CoordinatorNotAvailable.Code, kerr.NotCoordinator.Code:
		if Of(key).Class == Coordinator {
			return RefreshCoordinator
		}
		return Backoff
	case kerr.NotController.Code:
		return RefreshController
	case kerr.RequestTimedOut.Code, kerr.CoordinatorLoadInProgress.Code,
		kerr.NotEnoughReplicas.Code, kerr.NotEnoughReplicasAfterAppend.Code,
		kerr.ConcurrentTransactions.Code, kerr.UnknownLeaderEpoch.Code,
		kerr.OffsetNotAvailable.Code, kerr.UnstableOffsetCommit.Code,
		kerr.ShareSessionLimitReached.Code:
		return Backoff
	case kerr.RebalanceInProgress.Code:
		// Elsewhere it tells a member to rejoin.
		if key == kmsg.OffsetCommit {
			return Backoff
		}
	case kerr.ThrottlingQuotaExceeded.Code:
		return Throttle
	case kerr.RebootstrapRequired.Code:
		return Rebootstrap
	}
	return Final
}

// Ambiguous reports whether a code leaves it open that a write was applied,
// by the broker that still owns the item. Such a write may be repeated only if
// its route is ResendSafe.
func Ambiguous(code int16) bool {
	return code == kerr.RequestTimedOut.Code || code == kerr.NetworkException.Code ||
		code == kerr.NotEnoughReplicasAfterAppend.Code
}

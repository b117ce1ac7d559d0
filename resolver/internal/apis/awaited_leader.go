package apis

import "github.com/twmb/franz-go/pkg/kmsg"

// AwaitedLeader names the broker whose return would give a leaderless partition a leader, or gives -1 if
// Metadata does not show which. That is the last replica in sync. With eligible leader replicas the ISR
// is empty instead, and the first replica may be alive without the records. The awaited one is then
// among those that are offline.
func AwaitedLeader(p *kmsg.MetadataResponseTopicPartition) int32 {
	switch {
	case len(p.ISR) > 0:
		return p.ISR[0]
	case len(p.OfflineReplicas) == 1:
		return p.OfflineReplicas[0]
	case len(p.Replicas) == 1:
		return p.Replicas[0]
	}
	return -1
}

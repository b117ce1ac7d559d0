package admin

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

// GroupType names the protocol by which a group's members share their work.
type GroupType string

// The four kinds of group. They share one space of names.
const (
	ClassicGroup  GroupType = "classic"
	ConsumerGroup GroupType = "consumer" // KIP-848
	ShareGroup    GroupType = "share"    // KIP-932
	StreamsGroup  GroupType = "streams"  // KIP-1071
)

// The group states that decide something here. Kafka has more.
const (
	groupEmpty = "Empty"
	groupDead  = "Dead"
)

// DescribedGroup is a group of any type, as its coordinator sees it.
type DescribedGroup struct {
	Group        string
	Type         GroupType // empty if unknown
	ProtocolType string    // "consumer", "connect", "share", "streams"; empty for a group that only commits
	Protocol     string    // the assignor; empty while the group has no members
	State        string    // Kafka's spelling, such as "Stable"; empty if unknown
	Coordinator  int32     // -1 if unknown

	// Members is sorted by ID.
	Members []GroupMember

	// Err says why some or all of the group could not be read. For a group
	// that does not exist it is kerr.GroupIDNotFound.
	Err error
}

// Rebalancing reports whether the group is moving partitions between members.
func (g *DescribedGroup) Rebalancing() bool {
	switch g.State {
	case "PreparingRebalance", "CompletingRebalance", "Assigning", "Reconciling":
		return true
	}
	return false
}

// Active reports whether the group has members, or is waiting for some.
func (g *DescribedGroup) Active() bool {
	return len(g.Members) > 0 || g.State != groupEmpty && g.State != groupDead && g.State != ""
}

// CheckIdle returns an error that matches kerr.NonEmptyGroup if the group is active.
func (g *DescribedGroup) CheckIdle() error {
	if !g.Active() {
		return nil
	}
	return &explainedError{kerr.NonEmptyGroup, fmt.Sprintf("the group is active (%s, members: %d); stop its consumers first", g.State, len(g.Members))}
}

// GroupMember is one live client of a group.
type GroupMember struct {
	ID         string
	InstanceID string // empty unless the member is static
	ClientID   string
	Host       string

	// Subscribed and Assigned are sorted. They are empty for a member that is
	// no consumer, and for one whose payload cannot be read.
	Subscribed []string
	Assigned   []TopicPartitions
}

// TopicPartitions is some of the partitions of one topic.
type TopicPartitions struct {
	Topic      string
	Partitions []int32
}

// GroupLag is a group with its position in every partition that it has
// committed or is assigned.
type GroupLag struct {
	DescribedGroup

	// Partitions is sorted by topic, then partition.
	Partitions []PartitionLag
}

// Total sums the lag of the partitions where it is known. If an error hid a
// part of the group, or the broker has not counted a share group's lag, complete
// is false and the sum is a lower bound.
func (g *GroupLag) Total() (lag int64, complete bool) {
	complete = g.Err == nil
	for _, p := range g.Partitions {
		lag += max(p.Lag, 0)
		complete = complete && p.Err == nil && (p.Lag >= 0 || p.Committed < 0)
	}
	return lag, complete
}

// PartitionLog is the range of offsets that a partition held after the commits
// were read. Groups that read the same partition share one, so do not modify it.
type PartitionLog struct {
	Topic     string
	Partition int32
	Start     int64 // the log start offset; -1 if unknown
	End       int64 // the high watermark; -1 if unknown

	// Err says why the lag in this partition is unknown.
	Err error
}

// PartitionLag is one group's position in one partition.
type PartitionLag struct {
	*PartitionLog

	// Committed is -1 where the group has no commit, which is no error. For a
	// share group it is the share-partition start offset.
	Committed int64

	// Lag is End - max(Committed, Start), at least 0, or -1 if unknown. It
	// counts offsets, so transaction markers and compacted records are in it.
	// For a share group it is the broker's count of unfinished records.
	Lag int64

	// Member holds the partition, or is nil. In a share group, where several
	// members may hold it, it is the first of them.
	Member *GroupMember
}

// Expired counts the offsets that were deleted before the group read them.
// It is -1 if unknown.
func (p PartitionLag) Expired() int64 {
	if p.Committed < 0 || p.Start < 0 {
		return -1
	}
	return max(p.Start-p.Committed, 0)
}

// OpenTransaction is an unfinished transaction that holds back a partition's
// last stable offset, past which no read_committed consumer can read.
type OpenTransaction struct {
	Topic     string
	Partition int32
	Offset    int64 // the transaction's first offset in the partition

	ProducerID      int64  // -1 if the leader would not say
	TransactionalID string // empty if no coordinator names it
}

// Blocks reports whether a group has read all that the transaction lets it.
// A consumer commits the offset after its last record, which leaves it one
// short when the previous transaction's marker follows that record.
func (t OpenTransaction) Blocks(p PartitionLag) bool {
	return p.Topic == t.Topic && p.Partition == t.Partition &&
		p.Lag > 0 && p.End > t.Offset && p.Committed <= t.Offset && p.Committed >= t.Offset-1
}

package admin

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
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

	// Epoch rises with each change of members or subscriptions, and AssignmentEpoch
	// follows once the members' targets are worked out. Both are -1 for a classic
	// group, and for an empty one that was not asked for by name.
	Epoch, AssignmentEpoch int32
	// AuthorizedOperations is what the user may do to the group. It is set only with
	// the option [AuthorizedOperations].
	AuthorizedOperations []kadm.ACLOperation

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
	message := fmt.Sprintf("the group is active (%s, members: %d); stop its consumers first", g.State, len(g.Members))
	return &explainedError{kerr.NonEmptyGroup, message}
}

// Consumes reports whether the group may be one of consumers. Kafka Connect and
// schema registries also form groups, but only to share out work of their own.
func (g *DescribedGroup) Consumes() bool {
	switch g.ProtocolType {
	case "", consumerProtocol, string(ShareGroup), string(StreamsGroup):
		return true
	}
	return false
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

	// Epoch is the assignment epoch that the member has reached, or -1 in a classic group.
	Epoch int32
	// Target is the assignment that it is moving to. Only KIP-848 and streams groups show one.
	Target []TopicPartitions
}

// TopicPartitions is some of the partitions of one topic.
type TopicPartitions struct {
	Topic      string  `json:"topic"`
	Partitions []int32 `json:"partitions"`
}

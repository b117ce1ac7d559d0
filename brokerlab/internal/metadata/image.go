package metadata

import (
	"cmp"
	"encoding/base64"
	"slices"
	"time"
)

// NoBroker stands for a missing leader or controller.
const NoBroker int32 = -1

// The topics in which the coordinators keep their state.
const (
	OffsetsTopic      = "__consumer_offsets"
	TransactionsTopic = "__transaction_state"
	ShareStateTopic   = "__share_group_state"
)

// IsInternal reports whether a topic belongs to a coordinator.
func IsInternal(topic string) bool {
	return topic == OffsetsTopic || topic == TransactionsTopic || topic == ShareStateTopic
}

// Image is the whole cluster at one offset of the controller's history.
type Image struct {
	// Offset rises by one with each commit.
	Offset    int64
	ClusterID string
	// Controller is one of the Voters, or without any a live broker. It is
	// NoBroker when too few are left.
	Controller      int32
	ControllerEpoch int32
	// Brokers holds every registered broker, fenced or not, sorted by id.
	Brokers []Broker
	// Voters holds the dedicated controllers, sorted by id.
	Voters []Broker
	Topics Topics
	// Overrides holds the dynamic configs of brokers and groups. A topic
	// carries its own.
	Overrides map[Resource]Settings
	ACLs      []ACL
	Quotas    map[QuotaEntity]map[string]float64
	// Credentials holds the SCRAM secrets of users.
	Credentials map[CredentialKey]Credential
	// Tokens holds the delegation tokens, by id.
	Tokens map[string]Token
	// Features holds the finalized level of each feature that is on.
	Features      map[string]int16
	FeaturesEpoch int64
}

// Broker is a broker's registration.
type Broker struct {
	ID   int32
	Host string
	Port int32
	// Rack is empty for a broker without one.
	Rack   string
	Fenced bool
	// Cordoned says that none of its log directories takes new replicas.
	Cordoned bool
	// SilentSince is when the broker stopped or hung, and zero while it works.
	// SilentOffset is the last image that it could have fetched by then.
	SilentSince  time.Time
	SilentOffset int64
}

// Silent reports whether the node has stopped or hangs.
func (b Broker) Silent() bool { return !b.SilentSince.IsZero() }

// Broker returns a registration, fenced or not.
func (m *Image) Broker(id int32) (Broker, bool) {
	i, ok := slices.BinarySearchFunc(m.Brokers, id, func(b Broker, id int32) int { return cmp.Compare(b.ID, id) })
	if !ok {
		return Broker{}, false
	}
	return m.Brokers[i], true
}

// Alive reports whether a broker is registered and not fenced.
func (m *Image) Alive(id int32) bool {
	b, ok := m.Broker(id)
	return ok && !b.Fenced
}

// Online reports whether a broker is alive and can read its replica of p.
func (m *Image) Online(p *Partition, id int32) bool {
	return m.Alive(id) && !slices.Contains(p.Offline, id)
}

// Live returns the brokers that are not fenced, sorted by id.
func (m *Image) Live() []Broker {
	return slices.DeleteFunc(slices.Clone(m.Brokers), func(b Broker) bool { return b.Fenced })
}

// Partition returns a partition, or nil if it or its topic does not exist.
func (m *Image) Partition(topic string, index int32) *Partition {
	return m.Topics.ByName(topic).Partition(index)
}

// TopicID is the UUID of a topic.
type TopicID = [16]byte

// FormatID spells a UUID as Kafka does.
func FormatID(id TopicID) string { return base64.RawURLEncoding.EncodeToString(id[:]) }

// Topic is one topic. It keeps its pointer from image to image until one of
// its partitions or configs changes.
type Topic struct {
	Name string
	ID   TopicID
	// Partitions is indexed by partition number.
	Partitions []*Partition
	Overrides  Settings
}

// Partition returns a partition, or nil if there is none. t may be nil.
func (t *Topic) Partition(index int32) *Partition {
	if t == nil || index < 0 || int(index) >= len(t.Partitions) {
		return nil
	}
	return t.Partitions[index]
}

// Partition is the assignment and leadership of one partition. It keeps its
// pointer from image to image until it changes.
type Partition struct {
	// Leader is NoBroker while the partition is offline.
	Leader int32
	// LeaderEpoch rises when the leader changes or a replica leaves the
	// assignment. PartitionEpoch rises with every change.
	LeaderEpoch    int32
	PartitionEpoch int32
	// Replicas starts with the preferred leader. During a reassignment it is
	// the target, followed by Removing.
	Replicas []int32
	ISR      []int32
	Adding   []int32
	Removing []int32
	// ELR lists the eligible leader replicas: those that left the ISR when or
	// after it fell below its minimum, and so hold all that was committed.
	ELR []int32
	// LastKnownELR holds the last leader of a partition whose ISR is empty.
	LastKnownELR []int32
	// Offline lists the replicas whose log directories have failed.
	Offline []int32
}

// Reassigning reports whether a reassignment is under way.
func (p *Partition) Reassigning() bool { return len(p.Adding) > 0 || len(p.Removing) > 0 }

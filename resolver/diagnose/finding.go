package diagnose

import (
	"cmp"
	"fmt"
	"slices"
)

// Cause names the kind of a finding. Its values are stable, lower-case and hyphenated, so that scripts
// can match on them.
type Cause string

// Severity says how soon a finding needs someone.
type Severity string

const (
	// Critical means that clients are failing, or that data is being lost or cannot be reached.
	Critical Severity = "critical"
	// Warning means that the cluster still serves, with less to spare than it should have.
	Warning Severity = "warning"
)

// Finding is one conclusion and the facts that led to it. Its text holds names as the cluster gave
// them, so escape control characters before writing it to a terminal.
type Finding struct {
	Cause    Cause    `json:"cause"`
	Severity Severity `json:"severity"`
	Subject  Subject  `json:"subject"`
	// Summary is the conclusion, in one sentence.
	Summary string `json:"summary"`
	// Evidence lists the observations behind the conclusion.
	Evidence []string `json:"evidence"`
	// Next looks closer or repairs. It leaves out the flags that name the cluster, and is the zero
	// value where no command helps.
	Next Step `json:"next,omitzero"`
}

// SortBySeverity puts the critical findings first, and otherwise keeps their order.
func SortBySeverity(findings []Finding) {
	rank := map[Severity]int{Critical: 0, Warning: 1}
	slices.SortStableFunc(findings, func(a, b Finding) int { return cmp.Compare(rank[a.Severity], rank[b.Severity]) })
}

// SubjectKind says what sort of thing a [Subject] is.
type SubjectKind string

// The kinds of subject.
const (
	SubjectCluster   SubjectKind = "cluster"
	SubjectAddress   SubjectKind = "address"
	SubjectBrokers   SubjectKind = "brokers"
	SubjectGroup     SubjectKind = "group"
	SubjectTopic     SubjectKind = "topic"
	SubjectPartition SubjectKind = "partition"
	// SubjectControllers are KRaft controllers that are not brokers too.
	SubjectControllers SubjectKind = "controllers"
)

// Subject is what a finding is about. In JSON it is the text that [Subject.String] gives.
type Subject struct {
	Kind SubjectKind
	// Name is the address, the group or the topic. A broker has one only if its id is not known.
	Name      string
	Partition int32
	// IDs are those of the brokers or the controllers.
	IDs []int32
}

// ClusterSubject is the cluster as a whole.
func ClusterSubject() Subject { return Subject{Kind: SubjectCluster} }

// AddressSubject is whatever answers at a HOST:PORT.
func AddressSubject(addr string) Subject { return Subject{Kind: SubjectAddress, Name: addr} }

// BrokerSubject is one broker, or several together.
func BrokerSubject(ids ...int32) Subject { return Subject{Kind: SubjectBrokers, IDs: ids} }

// GroupSubject is a group of any type.
func GroupSubject(group string) Subject { return Subject{Kind: SubjectGroup, Name: group} }

// TopicSubject is a whole topic.
func TopicSubject(topic string) Subject { return Subject{Kind: SubjectTopic, Name: topic} }

// PartitionSubject is one partition.
func PartitionSubject(topic string, partition int32) Subject {
	return Subject{Kind: SubjectPartition, Name: topic, Partition: partition}
}

// String gives "cluster", "broker 2", "brokers 1, 3", "orders/3", or the bare name.
func (s Subject) String() string {
	switch s.Kind {
	case SubjectCluster:
		return "cluster"
	case SubjectBrokers:
		if s.Name != "" {
			return "broker " + s.Name
		}
		return brokerNames(s.IDs)
	case SubjectControllers:
		return nodeNames("controller", s.IDs)
	case SubjectPartition:
		return fmt.Sprintf("%s/%d", s.Name, s.Partition)
	}
	return s.Name
}

// MarshalText gives [Subject.String].
func (s Subject) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

package change

import "errors"

// RiskKind names a kind of harm. Its values are stable, so scripts can match on them.
type RiskKind string

// The kinds of risk.
const (
	// DeletesRecords is for whatever makes records go, now or by retention.
	DeletesRecords RiskKind = "deletes-records"
	// DeletesOffsets is for deleting a group or its commits.
	DeletesOffsets RiskKind = "deletes-offsets"
	// SkipsOrReplays is for moving a group's offsets.
	SkipsOrReplays RiskKind = "skips-or-replays"
	// LosesRedundancy is for fewer replicas or racks, or fewer replicas in sync than min ISR.
	LosesRedundancy RiskKind = "loses-redundancy"
	// LocksOut is for removing an access rule or a password, and for denying the cluster or everyone.
	LocksOut RiskKind = "locks-out"
	// Irreversible is for what changes the cluster for good, such as a feature upgrade.
	Irreversible RiskKind = "irreversible"
	// InternalTopic is for growing, deleting or truncating one of Kafka's own
	// topics, or changing its cleanup.
	InternalTopic RiskKind = "internal-topic"
	// Unchecked is for a value that nothing checks before it is stored.
	Unchecked RiskKind = "unchecked"
)

// Risk is one way in which a change can do harm.
type Risk struct {
	Kind RiskKind `json:"risk"`
	// Message says what would be lost, such as "7d → 7ms; about 1,000 records would go".
	Message string `json:"message"`
}

// ErrRiskNotAccepted marks a change with a risk that was not passed to [Accept].
var ErrRiskNotAccepted = errors.New("the risk was not accepted")

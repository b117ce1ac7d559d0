package routing

// Class is the kind of broker that serves a request.
type Class uint8

// The classes.
const (
	Any         Class = iota // every broker serves it
	Controller               // the broker that Metadata names as controller
	Coordinator              // the coordinator of an id: see Route.Coordinator
	Specific                 // one particular broker: see Route.Selector
)

func (c Class) String() string {
	return [...]string{"any", "controller", "coordinator", "specific"}[c]
}

// CoordinatorKind says which coordinator owns an id. It is zero outside the
// class Coordinator.
type CoordinatorKind uint8

// The kinds of coordinator.
const (
	Group CoordinatorKind = iota + 1
	Transaction
	Share
)

func (k CoordinatorKind) String() string { return [...]string{"", "group", "txn", "share"}[k] }

// KeyType is the kind's number in a FindCoordinator request.
func (k CoordinatorKind) KeyType() int8 { return int8(k) - 1 }

// Topic is the internal topic whose leaders are the coordinators of this kind.
func (k CoordinatorKind) Topic() string {
	return [...]string{"", "__consumer_offsets", "__transaction_state", "__share_group_state"}[k]
}

// Selector says what picks the broker. It is zero outside the class Specific.
type Selector uint8

// The selectors.
const (
	Caller Selector = iota + 1
	PartitionLeader
)

func (s Selector) String() string { return [...]string{"", "caller", "leader"}[s] }

// Spread says how one request divides among brokers.
type Spread uint8

// The spreads.
const (
	One          Spread = iota // the whole request goes to one broker
	AllBrokers                 // each broker holds a share of the answer
	PerKey                     // each group or transactional id has its own broker
	PerPartition               // each partition has its own broker
	PerResource                // a config resource that names a broker goes to it
)

func (s Spread) String() string {
	return [...]string{"none", "all-brokers", "per-key", "per-partition", "per-resource"}[s]
}

// Route is what is known about one API key.
type Route struct {
	Class       Class
	Coordinator CoordinatorKind
	Selector    Selector
	Spread      Spread

	// Mutates is set if the request can change the cluster.
	Mutates bool
	// ResendSafe is set if a repeat gives the same state and the same answer.
	ResendSafe bool
	// Internal is set if brokers and controllers send the request to each
	// other. A client sends it only to a broker that its caller names.
	Internal bool
}

// String gives the class with its qualifier, such as "coordinator(group)".
func (r Route) String() string {
	switch r.Class {
	case Coordinator:
		return "coordinator(" + r.Coordinator.String() + ")"
	case Specific:
		return "specific(" + r.Selector.String() + ")"
	default:
		return r.Class.String()
	}
}

package api

// ItemKind is a kind of thing that one node owns.
type ItemKind int8

// The kinds of item.
const (
	PartitionItem   ItemKind = iota + 1 // owned by its leader
	GroupItem                           // owned by its coordinator
	TransactionItem                     // likewise
	ShareStateItem                      // likewise
	BrokerItem                          // a broker's own configs and loggers
	ControllerItem                      // whatever only the active controller does
)

// Item is something that a request names.
type Item struct {
	Kind ItemKind
	// Name is the topic, the group, the transactional id or the share partition's key.
	Name string
	// Number is the partition or the broker.
	Number int32
}

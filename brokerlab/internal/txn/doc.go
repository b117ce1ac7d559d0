// Package txn is the lab's transaction coordinator.
//
// A [Shard] is the state machine of one partition of __transaction_state, with
// no goroutine, lock or clock. A transactional id goes from Empty to Ongoing,
// to PrepareCommit or PrepareAbort, to CompleteCommit or CompleteAbort, and on
// to Ongoing or Empty again. Each step is one record. While a step is not yet
// committed, reads show the state before it, and other steps for that id get
// CONCURRENT_TRANSACTIONS.
//
// The outcome is fixed when Prepare commits. A courier then takes a marker to
// the leader of each partition, and has Complete written. A shard that loads a
// Prepare state sends its courier again.
//
// A [Service] is the side that faces requests. A request's version says which
// protocol it follows. Under transactions version 1, clients add their partitions
// themselves, and leaders verify that they did. Under version 2, leaders add them,
// and each end raises the producer's epoch.
package txn

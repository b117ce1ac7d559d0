// Package share is a partition leader's side of share groups: ShareFetch and
// ShareAcknowledge.
//
// For each group and partition the leader keeps a window of the records in flight.
// A fetch acquires available records for one member, under a lock that expires. The
// member then accepts, releases or rejects each. A record that has used up its
// deliveries is archived. The window's start moves past the records that are done with.
//
//	available -> acquired -> acknowledged
//	    ^          |    \
//	    +----------+     +-> (archiving) -> archived
//
// An acknowledgement takes effect, and is answered, only once the share coordinator
// has stored it. Acquisitions are not stored, so a new leader delivers again what
// was locked, and does not count that delivery twice.
//
// The window is a pure state machine. A partition adds the log, the timer and the
// coordinator to it, and the [Manager] holds the partitions and the members' sessions.
package share

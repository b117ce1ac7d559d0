// Package replica is a broker's replica manager: the partitions that it leads
// or follows, their logs, and the replication between brokers.
//
// Followers pull with Fetch through the leader's request pipeline. The offset
// that they ask for is their acknowledgement, from which the leader derives the
// high watermark and proposes changes to the in-sync replicas (ISR).
//
// Each pair of brokers shares one incremental fetch session, so a fetch costs
// as much as the partitions that changed. One thing bypasses the wire: the two
// ends of a session can wake each other. That lets a follower stop polling an
// idle leader, and start on a new partition without waiting out its long poll.
//
// A partition's lock guards its log. Nothing else is locked or called while it
// is held: a change returns an event, which is announced after the unlock.
package replica

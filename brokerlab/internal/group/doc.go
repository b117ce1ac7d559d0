// Package group is the lab's group coordinator: committed offsets, classic
// groups, KIP-848 consumer groups and share groups.
//
// A [Shard] is the state machine of one partition of __consumer_offsets. It has
// no goroutine, lock, clock or randomness. Its durable state changes only when
// a [Record] is replayed, so it is the same on every broker that loads the log.
// The members of a classic group are the exception, as in Kafka: they change in
// place during a rebalance, and are stored when it ends.
//
// A [Service] is the side that faces requests. It checks ACLs and topics, and
// turns each request into one event for each shard that the request touches.
//
// A group has one protocol at a time, but a consumer group also serves classic
// members. So a group can change protocol one member at a time, in either direction.
package group

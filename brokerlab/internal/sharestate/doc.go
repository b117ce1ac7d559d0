// Package sharestate is the lab's share coordinator. It keeps how far each share
// group has got in each partition, so that a new partition leader can carry on.
//
// A [Shard] is the state machine of one partition of __share_group_state, and a
// [Service] answers the five share state APIs from the shards. Only brokers send
// those, through a [Client]: group coordinators create and delete state, and
// partition leaders read and write it.
//
// Two epochs keep stale writers out. A read raises the leader epoch, which fences
// the partition's earlier leaders. An initialization raises the state epoch, which
// fences a leader that read the state before it was reset.
package sharestate

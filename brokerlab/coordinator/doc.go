// Package coordinator runs replicated state machines on the partitions of a
// log, the way Kafka runs its group coordinator.
//
// An id belongs to the partition that [PartitionFor] names, and the leader of
// that partition is its coordinator. A [Runtime] keeps one [Shard] for each
// partition that its broker leads. A [Loader] builds the shard by replaying the
// log. Until that is done, operations fail with COORDINATOR_LOAD_IN_PROGRESS;
// without a shard they fail with NOT_COORDINATOR.
//
// A shard has no goroutine, lock or clock. Its events run one at a time. A
// write operation looks at the latest state and returns records and a response.
// The runtime replays the records into the shard, appends them in batches
// through a [PartitionWriter], and releases the response when the high
// watermark has passed them. Durable state lives in a [Map] or [Value] on the
// shard's [Timeline], so that a failed append is undone and a read sees only
// what is committed, and nothing is copied for either.
//
// The runtime differs from Kafka's in one visible way. A loaded shard starts to
// serve only when the high watermark has reached the end of what it loaded, so
// a new coordinator never shows less than its predecessor acknowledged.
package coordinator

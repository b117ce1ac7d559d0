package coordinator

import (
	"errors"
	"time"
)

// A Replayer is changed by the records of one partition, in log order.
type Replayer[R any] interface {
	// Replay applies one record.
	Replay(at Origin, record R) error
	// ReplayMarker ends a producer's transaction.
	ReplayMarker(Marker) error
}

// A Shard is the state machine of one partition, with records of type R.
type Shard[R any] interface {
	Replayer[R]
	// OnLoaded runs before the first operation. Timers may be set from then on.
	OnLoaded()
	// OnUnloaded runs when an active shard is discarded. It must answer the
	// requests that the shard has parked.
	OnUnloaded()
}

// A Host is all that a shard knows of the world. Only Timeline may be used
// while the shard loads.
type Host[R any] interface {
	// Timeline is where the shard keeps its durable state.
	Timeline() *Timeline
	// Now is when the current event began.
	Now() time.Time
	// Epoch is the partition's leader epoch.
	Epoch() int32
	// Schedule runs op as a write operation after delay, in place of whatever
	// was scheduled under key. If the write fails, op runs again later.
	Schedule(key TimerKey, delay time.Duration, op func() Write[R])
	// Cancel drops what is scheduled under key.
	Cancel(key TimerKey)
}

// A TimerKey names a timer within a shard.
type TimerKey struct {
	Kind   string // what the timer is for
	ID     string // the group or transaction
	Member string
}

// A Write is what an operation asks the runtime to make durable.
type Write[R any] struct {
	// Records share one batch, unless Splittable is set. A write without
	// records still waits for the writes before it.
	Records    []R
	Splittable bool
	// OnOutcome, if set, runs as part of the shard's events once the write has
	// committed, failed or timed out. A write that timed out may still commit.
	OnOutcome func(error)
}

// A Result is what a write operation returns.
type Result[R, T any] struct {
	Write[R]
	Response T
}

// A Producer is a producer id with its epoch.
type Producer struct {
	ID    int64
	Epoch int16
}

// NoProducer marks records that are outside any transaction.
func NoProducer() Producer { return Producer{-1, -1} }

// An Origin says where a record is in the log, and whose transaction holds it.
type Origin struct {
	Offset   int64
	Producer Producer
}

// A Marker commits or aborts a producer's transaction.
type Marker struct {
	Producer         Producer
	CoordinatorEpoch int32
	Commit           bool
}

// A Codec turns records into keys and values and back.
type Codec[R any] interface {
	AppendKey(dst []byte, record R) []byte
	// AppendValue appends nothing for a tombstone.
	AppendValue(dst []byte, record R) []byte
	// Decode gets a nil value for a tombstone. It may keep key and value.
	Decode(key, value []byte) (R, error)
}

// ErrUnknownRecordType is what a [Codec] wraps for a record that a load should skip.
var ErrUnknownRecordType = errors.New("unknown record type")

// A PartitionWriter is the leader's side of the log. Its errors should be or
// wrap those of package kerr.
type PartitionWriter interface {
	// Append adds one record batch to the leader's log, without waiting for
	// followers, and returns the new log end offset. It may keep the batch.
	Append(partition int32, batch []byte) (end int64, err error)
	// WatchHighWatermark calls advanced with the current high watermark, and
	// again whenever it rises while this broker leads, until stop is called.
	WatchHighWatermark(partition int32, advanced func(offset int64)) (stop func())
}

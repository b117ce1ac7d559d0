package coordinator

import "github.com/twmb/franz-go/pkg/kerr"

// ScheduleWriteOperation queues op, which decides on the shard's [Latest]
// state. The future completes when the high watermark has passed op's records
// and all earlier ones, or at once if op fails. The name is for the log.
func ScheduleWriteOperation[S Shard[R], R, T any](
	rt *Runtime[S, R], name string, partition int32, op func(S) (Result[R, T], error),
) *Future[T] {
	return ScheduleTransactionalWriteOperation(rt, name, partition, NoProducer(), op)
}

// ScheduleTransactionalWriteOperation is [ScheduleWriteOperation] for records
// that belong to a producer's transaction. They get a batch of their own.
func ScheduleTransactionalWriteOperation[S Shard[R], R, T any](
	rt *Runtime[S, R], name string, partition int32, producer Producer, op func(S) (Result[R, T], error),
) *Future[T] {
	future := new(Future[T])
	rt.schedule(partition, future.fail, func(h *shardHost[S, R]) {
		var response T
		h.write(name, producer, func() (Write[R], error) {
			result, err := op(h.shard)
			response = result.Response
			return result.Write, err
		}, func(err error) {
			if err != nil {
				future.fail(err)
				return
			}
			future.Complete(response, nil)
		})
	})
	return future
}

// ScheduleMarker ends a transaction on a partition. The future holds the offset
// after the marker, and completes when the high watermark has reached it.
func (rt *Runtime[S, R]) ScheduleMarker(partition int32, marker Marker) *Future[int64] {
	future := new(Future[int64])
	rt.schedule(partition, future.fail, func(h *shardHost[S, R]) { h.writeMarker(marker, future) })
	return future
}

// ScheduleReadOperation queues op, which is given the [Committed] view and
// never waits for replication.
func ScheduleReadOperation[S Shard[R], R, T any](
	rt *Runtime[S, R], partition int32, op func(S, View) (T, error),
) *Future[T] {
	future := new(Future[T])
	rt.schedule(partition, future.fail, func(h *shardHost[S, R]) { future.Complete(op(h.shard, Committed)) })
	return future
}

// ScheduleReadAllOperation joins what op reads from each active shard. One
// shard that is loading fails it, as the answer would be short.
func ScheduleReadAllOperation[S Shard[R], R, T any](rt *Runtime[S, R], op func(S, View) []T) *Future[[]T] {
	future := new(Future[[]T])
	var visit func(workers []*worker[S, R], all []T)
	visit = func(workers []*worker[S, R], all []T) {
		if len(workers) == 0 {
			future.Complete(all, nil)
			return
		}
		w := workers[0]
		queued := w.push(rt.event(w, func() {
			if w.closed {
				future.fail(kerr.CoordinatorNotAvailable)
				return
			}
			for _, h := range w.shards {
				switch h.state {
				case Loading:
					future.fail(kerr.CoordinatorLoadInProgress)
					return
				case Active:
					all = append(all, op(h.shard, Committed)...)
				}
			}
			visit(workers[1:], all)
		}))
		if !queued {
			future.fail(kerr.CoordinatorNotAvailable)
		}
	}
	visit(rt.workers, nil)
	return future
}

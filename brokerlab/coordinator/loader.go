package coordinator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A Loader replays a partition's log.
type Loader[R any] interface {
	// Load returns at once. Cancelling ctx abandons the load.
	Load(ctx context.Context, partition int32, playback Playback[R]) *Future[LoadSummary]
}

// A Playback receives a partition's log from a [Loader].
type Playback[R any] interface {
	Replayer[R]
	// Written says that exactly the records before offset have been replayed.
	Written(offset int64)
	// Committed says that the records before offset are safe. It never passes Written.
	Committed(offset int64)
}

// A LoadSummary describes a finished load. Markers count as records.
type LoadSummary struct {
	StartOffset, EndOffset  int64
	Records, Batches, Bytes int64
	Queued                  time.Duration // behind other loads
	Elapsed                 time.Duration // from leaving the queue
}

// A PartitionReader reads the logs that a broker leads, and fails with
// NOT_LEADER_OR_FOLLOWER for any other.
type PartitionReader interface {
	Offsets(partition int32) (start, highWatermark, end int64, err error)
	// Read returns the batches from offset on, up to the log end: at most
	// maxBytes, but at least one batch if there is any.
	Read(partition int32, offset int64, maxBytes int) ([]byte, error)
}

// LoaderConfig configures a [LogLoader]. Reader and Codec are required.
type LoaderConfig[R any] struct {
	Reader PartitionReader
	Codec  Codec[R]
	// BufferBytes bounds each read. The default is 5 MiB.
	BufferBytes int
	// CommitInterval is how many offsets below the high watermark are replayed
	// between commits, which free what undoing them would need. The default is 16384.
	CommitInterval int64
	// Pace, if set, is called as each load starts, and may block to hold or slow it.
	Pace   func(ctx context.Context, partition int32) error
	Logger *slog.Logger
}

// A LogLoader is a [Loader] with one worker, so partitions load in turn.
type LogLoader[R any] struct {
	cfg    LoaderConfig[R]
	queue  *queue
	ctx    context.Context
	cancel context.CancelFunc
	worker sync.WaitGroup
}

// NewLoader starts a loader. Call Close to stop it.
func NewLoader[R any](cfg LoaderConfig[R]) *LogLoader[R] {
	cfg.BufferBytes = cmp.Or(cfg.BufferBytes, 5<<20)
	cfg.CommitInterval = cmp.Or(cfg.CommitInterval, 16384)
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	l := &LogLoader[R]{cfg: cfg, queue: newQueue()}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	l.worker.Go(l.queue.run)
	return l
}

// Close fails the unfinished loads and waits for the worker.
func (l *LogLoader[R]) Close() {
	l.cancel()
	l.queue.close()
	l.worker.Wait()
}

// Load replays partition from its log start to its log end, which may be past
// the high watermark.
func (l *LogLoader[R]) Load(ctx context.Context, partition int32, playback Playback[R]) *Future[LoadSummary] {
	future, asked := new(Future[LoadSummary]), time.Now()
	queued := l.queue.push(func() {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(l.ctx, cancel)()
		started := time.Now()
		job := load[R]{LogLoader: l, partition: partition, playback: playback}
		err := job.run(ctx)
		if err != nil {
			err = fmt.Errorf("load partition %d at offset %d: %w", partition, job.summary.EndOffset, err)
		}
		job.summary.Queued, job.summary.Elapsed = started.Sub(asked), time.Since(started)
		future.Complete(job.summary, err)
	})
	if !queued {
		future.fail(fmt.Errorf("load partition %d: %w", partition, l.ctx.Err()))
	}
	return future
}

// A load is one partition's replay. Its summary's EndOffset is its position.
type load[R any] struct {
	*LogLoader[R]
	partition int32
	playback  Playback[R]
	summary   LoadSummary
	committed int64
}

func (l *load[R]) run(ctx context.Context) error {
	if l.cfg.Pace != nil {
		if err := l.cfg.Pace(ctx, l.partition); err != nil {
			return err
		}
	}
	start, highWatermark, end, err := l.cfg.Reader.Offsets(l.partition)
	if err != nil {
		return err
	}
	l.summary.StartOffset, l.summary.EndOffset, l.committed = start, start, start
	for l.summary.EndOffset < end {
		if err := cmp.Or(ctx.Err(), l.ctx.Err()); err != nil {
			return err
		}
		raw, err := l.cfg.Reader.Read(l.partition, l.summary.EndOffset, l.cfg.BufferBytes)
		if err != nil {
			return err
		}
		if len(raw) == 0 { // compaction took the rest
			l.summary.EndOffset = end
			break
		}
		if err := l.replayBuffer(raw, highWatermark); err != nil {
			return err
		}
	}
	l.playback.Written(l.summary.EndOffset)
	l.playback.Committed(min(highWatermark, l.summary.EndOffset))
	return nil
}

func (l *load[R]) replayBuffer(raw []byte, highWatermark int64) error {
	before := l.summary.EndOffset
	for {
		batch, size, err := cutBatch(raw)
		if err != nil {
			return err
		}
		if size == 0 {
			break
		}
		if batch.FirstOffset >= highWatermark && l.committed < highWatermark {
			l.commit(highWatermark)
		}
		if err := l.replayBatch(&batch); err != nil {
			return err
		}
		raw = raw[size:]
		l.summary.Batches++
		l.summary.Bytes += int64(size)
		l.summary.EndOffset = batch.FirstOffset + int64(batch.LastOffsetDelta) + 1
		if position := l.summary.EndOffset; position > highWatermark {
			l.playback.Written(position)
		} else if position-l.committed >= l.cfg.CommitInterval {
			l.commit(position)
		}
	}
	if l.summary.EndOffset <= before {
		return fmt.Errorf("a read held no whole batch: %w", kerr.CorruptMessage)
	}
	return nil
}

func (l *load[R]) commit(offset int64) {
	l.playback.Written(offset)
	l.playback.Committed(offset)
	l.committed = offset
}

func (l *load[R]) replayBatch(batch *kmsg.RecordBatch) error {
	producer := NoProducer()
	if batch.Attributes&transactionalBit != 0 {
		producer = Producer{batch.ProducerID, batch.ProducerEpoch}
	}
	raw := batch.Records
	for range batch.NumRecords {
		record, rest, err := cutRecord(raw)
		if err != nil {
			return err
		}
		raw = rest
		l.summary.Records++
		if batch.Attributes&controlBit != 0 {
			err = l.replayControl(producer, &record)
		} else {
			err = l.replayData(Origin{batch.FirstOffset + int64(record.OffsetDelta), producer}, &record)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *load[R]) replayData(at Origin, raw *kmsg.Record) error {
	record, err := l.cfg.Codec.Decode(raw.Key, raw.Value)
	if errors.Is(err, ErrUnknownRecordType) {
		l.cfg.Logger.Warn("skipped a record", "partition", l.partition, "offset", at.Offset, "err", err)
		return nil
	}
	if err != nil {
		return err
	}
	return l.playback.Replay(at, record)
}

func (l *load[R]) replayControl(producer Producer, raw *kmsg.Record) error {
	var key kmsg.ControlRecordKey
	if err := key.ReadFrom(raw.Key); err != nil {
		return err
	}
	if key.Type != kmsg.ControlRecordKeyTypeCommit && key.Type != kmsg.ControlRecordKeyTypeAbort {
		return nil
	}
	var value kmsg.EndTxnMarker
	if err := value.ReadFrom(raw.Value); err != nil {
		return err
	}
	return l.playback.ReplayMarker(Marker{
		producer, value.CoordinatorEpoch, key.Type == kmsg.ControlRecordKeyTypeCommit,
	})
}

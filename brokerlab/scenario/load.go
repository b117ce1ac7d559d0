package scenario

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

// LoadTopic is the topic that a [Load] creates and writes to, and the client id of its producers.
const LoadTopic = "lab-load"

// Load is a bounded produce test for a lab on TCP. It ends after Records or Duration, whichever comes first.
type Load struct {
	Records    int64
	Duration   time.Duration
	RecordSize int64
	// Each of the Producers sends Batch records, and waits for the answer before it sends more.
	Producers, Batch int64
	// LeaderAck means acks=1, and not acks=all.
	LeaderAck bool
	// Patience is how long a request may take before the test fails.
	Patience time.Duration
	// Progress, if set, is told now and then how many records are sent, and what share of the test is done.
	Progress func(sent int64, share float64)
}

// LoadResult is what the producers saw. The percentiles are of requests, from send to acknowledgement.
type LoadResult struct {
	Records  int64
	Elapsed  time.Duration
	P50, P99 time.Duration
}

// Check says what is out of bounds, if anything.
func (l Load) Check() error {
	const (
		maxRecords    = 100_000_000
		maxProducers  = 500
		maxBatch      = 10_000
		maxBatchBytes = 512 << 10
		maxDuration   = 10 * time.Minute
	)
	switch {
	case l.Records < 1 || l.Records > maxRecords:
		return fmt.Errorf("the number of records must be from 1 to %d", maxRecords)
	case l.Duration <= 0 || l.Duration > maxDuration || l.Patience <= 0:
		return fmt.Errorf("the duration must be above zero and at most %v", maxDuration)
	case l.Producers < 1 || l.Producers > maxProducers:
		return fmt.Errorf("the number of producers must be from 1 to %d", maxProducers)
	case l.Batch < 1 || l.Batch > maxBatch || l.RecordSize < 0 || l.RecordSize > maxBatchBytes/l.Batch:
		return fmt.Errorf("a batch must hold 1 to %d records, and at most %d KiB", maxBatch, maxBatchBytes>>10)
	}
	return nil
}

// Run sends the load to the brokers at addrs, and dials no other address. On an error, the result
// covers what was acknowledged until then.
func (l Load) Run(ctx context.Context, addrs []string) (LoadResult, error) {
	return l.run(ctx, addrs, new(net.Dialer).DialContext)
}

func (l Load) run(ctx context.Context, addrs []string, dial dialFunc) (LoadResult, error) {
	if err := l.Check(); err != nil {
		return LoadResult{}, err
	}
	partitions, err := l.createTopic(ctx, l.clientOptions(addrs, dial))
	if err != nil {
		return LoadResult{}, fmt.Errorf("creating %s: %w", LoadTopic, err)
	}
	run := &loadRun{Load: l, start: time.Now()}
	times := make([][]time.Duration, l.Producers)
	producers, ctx := errgroup.WithContext(ctx)
	for i := range times {
		producers.Go(func() (err error) {
			times[i], err = run.produce(ctx, l.clientOptions(addrs, dial), i, partitions)
			return err
		})
	}
	err = producers.Wait()
	result := LoadResult{Records: run.acknowledged.Load(), Elapsed: time.Since(run.start)}
	if all := slices.Concat(times...); len(all) > 0 {
		slices.Sort(all)
		result.P50, result.P99 = all[len(all)/2], all[len(all)*99/100]
	}
	return result, err
}

// clientOptions are for one client only: kgo writes to the list of codecs in them.
func (l Load) clientOptions(addrs []string, dial dialFunc) []kgo.Opt {
	acks := kgo.AllISRAcks()
	if l.LeaderAck {
		acks = kgo.LeaderAck()
	}
	onlyLab := func(ctx context.Context, network, addr string) (net.Conn, error) {
		if !slices.Contains(addrs, addr) {
			return nil, fmt.Errorf("%s is not a broker of the lab", addr)
		}
		return dial(ctx, network, addr)
	}
	// Without idempotence, a request that is in flight can be given up. Patience alone bounds the
	// wait for a broker to learn of the new topic.
	return append(clientOptions(addrs, onlyLab, LoadTopic), kgo.RequiredAcks(acks),
		kgo.DisableIdempotentWrite(), kgo.UnknownTopicRetries(-1))
}

// createTopic returns the number of partitions, of the new topic or of the one from an earlier test.
func (l Load) createTopic(ctx context.Context, opts []kgo.Opt) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, l.Patience)
	defer cancel()
	admin, err := kadm.NewOptClient(opts...)
	if err != nil {
		return 0, err
	}
	defer admin.Close()
	live, err := admin.ListBrokers(ctx)
	if err != nil {
		return 0, err
	}
	brokers := len(live)
	configs := map[string]*string{"retention.bytes": new(retentionBytes), "segment.bytes": new(segmentBytes)}
	_, err = admin.CreateTopic(ctx, int32(brokers), int16(min(brokers, 3)), configs, LoadTopic)
	if !errors.Is(err, kerr.TopicAlreadyExists) {
		return brokers, err
	}
	topics, err := admin.ListTopics(ctx, LoadTopic)
	return max(1, len(topics[LoadTopic].Partitions)), err
}

type loadRun struct {
	Load
	start                 time.Time
	claimed, acknowledged atomic.Int64
	reported              atomic.Int64 // thousandths of the test, as last given to Progress
}

// produce sends batches to the partitions in turn, and returns how long each took.
func (r *loadRun) produce(
	ctx context.Context, opts []kgo.Opt, first, partitions int,
) (times []time.Duration, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	client, err := kgo.NewClient(append(opts, kgo.ManualFlushing())...)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	value := make([]byte, r.RecordSize)
	for turn := first; time.Since(r.start) < r.Duration; turn++ {
		size := min(r.Batch, r.Records+r.Batch-r.claimed.Add(r.Batch))
		if size <= 0 {
			break
		}
		sent := time.Now()
		for range size {
			client.Produce(ctx, &kgo.Record{Topic: LoadTopic, Partition: int32(turn % partitions), Value: value},
				func(_ *kgo.Record, err error) {
					if err != nil {
						cancel(err)
					} else {
						r.acknowledged.Add(1)
					}
				})
		}
		limit, stop := context.WithTimeout(ctx, r.Patience)
		err := client.Flush(limit)
		stop()
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		if err != nil {
			return times, fmt.Errorf("producing to %s/%d: %w", LoadTopic, turn%partitions, err)
		}
		times = append(times, time.Since(sent))
		r.report()
	}
	return times, nil
}

func (r *loadRun) report() {
	sent := r.acknowledged.Load()
	share := max(float64(sent)/float64(r.Records), float64(time.Since(r.start))/float64(r.Duration))
	last, now := r.reported.Load(), int64(1000*share)
	if r.Progress != nil && now > last && r.reported.CompareAndSwap(last, now) {
		r.Progress(sent, min(share, 1))
	}
}

package inspect

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/diagnose"
	"github.com/kroute/kroute/resolver/internal/steps"
)

// Balance returns what each broker carries, and which is an outlier. Traffic is estimated from two
// readings of the end offsets, sample apart; 0 leaves it unknown.
//
// The result is nil if the cluster's metadata could not be read. Otherwise the error lists the values
// that are unknown in it.
func Balance(ctx context.Context, client *admin.Client, sample time.Duration) (*diagnose.Balance, error) {
	ctx, cancel := client.Resolver().WithDeadline(ctx)
	defer cancel()
	if err := checkSample(ctx, sample); err != nil {
		return nil, err
	}
	r, err := newClusterReader(ctx, client)
	if err != nil {
		return nil, err
	}
	err = steps.Parallel(ctx, r.readSizes, r.readGroups, func(ctx context.Context) error {
		return r.readRates(ctx, sample)
	}, func(ctx context.Context) error {
		ctx, cancel := steps.Share(ctx, 0.25)
		defer cancel()
		_ = r.readMoves(ctx) // No load depends on it. It only keeps a plan from being suggested in vain.
		return nil
	})
	return new(diagnose.DescribeBalance(r.cluster())), err
}

// PlanBalance plans a reassignment that evens out the brokers or drains some, as
// [diagnose.PlanBalance] describes. It changes nothing. sample is as for [Balance].
//
// The result is nil if there can be no plan, and the error then says why. Otherwise the error lists
// what the plan could not take into account.
func PlanBalance(
	ctx context.Context, client *admin.Client, sample time.Duration, opts diagnose.PlanOptions,
) (*diagnose.Plan, error) {
	ctx, cancel := client.Resolver().WithDeadline(ctx)
	defer cancel()
	if err := checkSample(ctx, sample); err != nil {
		return nil, err
	}
	r, err := readerWithMoves(ctx, client)
	if err != nil {
		return nil, err
	}
	gaps := steps.Parallel(ctx, r.readSizes, func(ctx context.Context) error { return r.readRates(ctx, sample) })
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil, ctx.Err()
	}
	plan, err := diagnose.PlanBalance(r.cluster(), opts)
	if err != nil {
		return nil, resolver.Wrap(err, "no plan")
	}
	return &plan, gaps
}

func checkSample(ctx context.Context, sample time.Duration) error {
	if deadline, _ := ctx.Deadline(); sample < 0 || sample > 0 && sample >= time.Until(deadline) {
		return resolver.Invalidf("the time between two readings, %v, must be from 0 to less than the deadline", sample)
	}
	return nil
}

// readerWithMoves lists the reassignments before and after it reads the metadata, since one may end or
// begin in between. Meanwhile a partition has its old and new replicas, and a plan would keep them all.
func readerWithMoves(ctx context.Context, client *admin.Client) (*clusterReader, error) {
	const unsure = "cannot tell whether a reassignment is running"
	before, err := client.ListPartitionReassignments(ctx, nil)
	if err != nil {
		return nil, resolver.Wrap(err, unsure)
	}
	r, err := newClusterReader(ctx, client)
	if err != nil {
		return nil, err
	}
	if err := r.readMoves(ctx); err != nil {
		return nil, resolver.Wrap(err, unsure)
	}
	before.Each(func(move kadm.ListPartitionReassignmentsResponse) {
		if r.moves[move.Topic] == nil {
			r.moves[move.Topic] = map[int32]kadm.ListPartitionReassignmentsResponse{}
		}
		r.moves[move.Topic][move.Partition] = move
	})
	return r, nil
}

// openSpace looks at the directories of one broker that take new replicas.
func openSpace(dirs kadm.DescribedLogDirs) (cordoned bool, free *int64) {
	var sum int64
	cordoned, known := len(dirs) > 0, len(dirs) > 0
	for _, dir := range dirs {
		if dir.Err == nil && !dir.IsCordoned {
			cordoned = false
			known = known && dir.UsableBytes >= 0
			sum += dir.UsableBytes
		}
	}
	if !known {
		return cordoned, nil
	}
	return cordoned, &sum
}

func (r *clusterReader) readSizes(ctx context.Context) error {
	err := r.readLogDirs(ctx)
	return resolver.Join(err, r.findHiddenTopics(ctx, r.live))
}

// readRates estimates each partition's traffic from two readings of its end offset.
func (r *clusterReader) readRates(ctx context.Context, sample time.Duration) error {
	if sample == 0 || len(r.topics) == 0 {
		return nil
	}
	start := time.Now()
	// A broker that does not answer must leave time for the second reading.
	half, cancel := steps.Share(ctx, 0.5)
	defer cancel()
	first, firstErr := r.client.ListEndOffsets(half, r.topics...)
	if err := pause(ctx, sample-time.Since(start)); err != nil {
		return err
	}
	elapsed := time.Since(start)
	second, err := r.client.ListEndOffsets(ctx, r.topics...)
	r.rates = map[resolver.Item]float64{}
	second.Each(func(to kadm.ListedOffset) {
		from, ok := first.Lookup(to.Topic, to.Partition)
		if ok && from.Err == nil && to.Err == nil && to.Offset >= from.Offset {
			written := float64(to.Offset - from.Offset)
			r.rates[resolver.PartitionItem(to.Topic, to.Partition)] = written / elapsed.Seconds()
		}
	})
	if err != nil {
		return err
	}
	return firstErr
}

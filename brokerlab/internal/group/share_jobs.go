package group

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/errgroup"

	"github.com/kroute/kroute/brokerlab/coordinator"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
	"github.com/kroute/kroute/brokerlab/internal/sharestate"
)

// A shareJob initializes or deletes the state of some partitions, in three steps. The
// group stores that they are unsettled, the share coordinators are asked, and the
// group stores the result. So it never assigns a partition that has no state, and never
// forgets one that has. After a failure or a failover, a heartbeat or the client starts again.
type shareJob struct {
	group      string
	epoch      int32
	partitions assignment
	// starts holds the start offset of each partition. It is nil in a job that deletes.
	starts map[partition]int64
}

// startJob returns the first step. The job may run once that has been committed.
func (g *shareGroup) startJob(
	epoch int32, partitions assignment, starts map[partition]int64, topics *metadata.Topics,
) (write, *shareJob) {
	job := &shareJob{g.id, epoch, partitions, starts}
	for _, p := range partitions {
		g.busy[p] = job
	}
	known := g.known(latest)
	_, known.ready = known.ready.split(partitions)
	known.unsettled = slices.Concat(known.unsettled, partitions).sorted()
	return write{Records: []Record{g.partitionsRecord(known, topics)}, OnOutcome: func(err error) {
		if err != nil {
			g.release(job)
		}
	}}, job
}

// release frees a job's partitions, and reports whether it had any. It has none after a reload.
func (g *shareGroup) release(job *shareJob) bool {
	before := len(g.busy)
	maps.DeleteFunc(g.busy, func(_ partition, owner *shareJob) bool { return owner == job })
	return len(g.busy) < before
}

// partitionsRecord leaves out deleted topics, whose state the share coordinators delete by themselves.
func (g *shareGroup) partitionsRecord(known sharePartitions, topics *metadata.Topics) Record {
	gone := func(p partition) bool { return topics.ByID(p.topic) == nil }
	known.ready = slices.DeleteFunc(slices.Clone(known.ready), gone)
	known.unsettled = slices.DeleteFunc(slices.Clone(known.unsettled), gone)
	return sharePartitionsRecord{g.id, &known, topics}
}

// finishJob returns the last step of a job.
func (s *Shard) finishJob(job *shareJob, succeeded bool, topics *metadata.Topics) (write, error) {
	g, ok := groupAs[*shareGroup](s, latest, job.group)
	if !ok || !g.release(job) {
		return write{}, kerr.CoordinatorLoadInProgress
	}
	if !succeeded {
		return write{}, nil
	}
	known := g.known(latest)
	_, known.unsettled = known.unsettled.split(job.partitions)
	if job.starts != nil {
		known.ready = slices.Concat(known.ready, job.partitions).sorted()
	}
	return write{Records: []Record{g.partitionsRecord(known, topics)}}, nil
}

// checkAtRest says whether an administrator may change the group's state now.
func (g *shareGroup) checkAtRest() error {
	switch {
	case !g.isEmpty():
		return kerr.NonEmptyGroup
	case len(g.busy) > 0:
		return metadata.Refuse(kerr.CoordinatorLoadInProgress, "The group's offsets are being changed.")
	}
	return nil
}

// alterShareOffsets starts a job that sets start offsets. It founds the group if there is none.
func (s *Shard) alterShareOffsets(
	id string, starts map[partition]int64, topics *metadata.Topics,
) (w write, job *shareJob, err error) {
	if len(starts) == 0 && s.group(latest, id) == nil {
		return w, nil, nil
	}
	g, current, err := s.claimShare(id)
	if err == nil {
		err = g.checkAtRest()
	}
	if err != nil || len(starts) == 0 {
		return w, nil, err
	}
	w, job = g.startJob(current.epoch, assignment(slices.Collect(maps.Keys(starts))).sorted(), starts, topics)
	w.Records = append(w.Records, shareEpochRecord{id, &current})
	return w, job, nil
}

// deleteShareOffsets starts a job that deletes the state of the chosen topics. There is none if they have no state.
func (s *Shard) deleteShareOffsets(
	id string, chosen func(metadata.TopicID) bool, topics *metadata.Topics,
) (w write, job *shareJob, err error) {
	g, ok := groupAs[*shareGroup](s, latest, id)
	if !ok {
		return w, nil, s.notFound(latest, id, shareKind)
	}
	if err := g.checkAtRest(); err != nil {
		return w, nil, err
	}
	known := g.known(latest)
	doomed := slices.DeleteFunc(slices.Concat(known.ready, known.unsettled), func(p partition) bool {
		return !chosen(p.topic) || topics.ByID(p.topic) == nil
	})
	if len(doomed) > 0 {
		w, job = g.startJob(g.epoch.Get(latest).epoch, doomed.sorted(), nil, topics)
	}
	return w, job, nil
}

// concurrentCalls bounds the requests that one job or one description has out at a time.
const concurrentCalls = 16

// runJob takes the second and third steps of a job, which may be nil, and then calls done.
func (s *Service) runJob(job *shareJob, done func(error)) {
	if job == nil {
		done(nil)
		return
	}
	s.ShareState.Go(func(ctx context.Context) {
		asked := s.askShareCoordinators(ctx, job)
		shard := coordinator.PartitionFor(job.group, s.Partitions())
		finish := func(sh *Shard) (result[struct{}], error) {
			w, err := sh.finishJob(job, asked == nil, &s.Image().Topics)
			return result[struct{}]{Write: w}, err
		}
		coordinator.ScheduleWriteOperation(s.Runtime, "finish-share-job", shard, finish).
			Then(func(_ struct{}, err error) { done(errors.Join(asked, err)) })
	})
}

func (s *Service) askShareCoordinators(ctx context.Context, job *shareJob) error {
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(concurrentCalls)
	for _, p := range job.partitions {
		key := sharestate.Key{Group: job.group, Topic: p.topic, Partition: p.index}
		calls.Go(func() error {
			if job.starts == nil {
				return s.ShareState.Delete(ctx, key)
			}
			return s.ShareState.Initialize(ctx, key, job.epoch, job.starts[p])
		})
	}
	return calls.Wait()
}

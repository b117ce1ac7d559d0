package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

const movePollInterval = 500 * time.Millisecond

// itemDiffers is a partition that is neither where the plan wants it nor on its way.
const itemDiffers itemStatus = "differs"

type replicaID struct {
	topic             string
	partition, broker int32
}

func replicaOf(d admin.DirMove) replicaID { return replicaID{d.Topic, d.Partition, d.Broker} }

// A moveMeter is how far the copying has come.
type moveMeter struct{ copied, total int64 }

// measureMoves compares r with the cluster. Its error is what it could not read.
func (s *session) measureMoves(ctx context.Context, r *reassignment) (meter moveMeter, err error) {
	progress, err := s.admin.ReassignmentProgress(ctx, r.targets)
	dirs, dirsErr := s.admin.PlanDirMoves(ctx, r.dirs)
	read := make(map[replicaID]bool, len(dirs))
	for _, d := range dirs {
		read[replicaOf(d)] = true
	}
	for _, d := range r.dirs {
		if !read[replicaOf(d)] {
			r.unread.Add(d.Topic, d.Partition)
		}
	}
	r.moves, r.dirs = nil, dirs
	for _, p := range progress {
		r.moves = append(r.moves, p.Move)
		meter.copied, meter.total = meter.copied+max(p.Copied, 0), meter.total+max(p.Total, 0)
	}
	for _, d := range dirs {
		if d.Heading != "" {
			meter.copied, meter.total = meter.copied+min(d.Copied, d.Size), meter.total+d.Size
		}
	}
	return meter, errors.Join(err, dirsErr)
}

// followMoves waits until nothing of targets and dirs is under way, and returns
// the last state that it saw. A poll that finds the cluster busy or out of reach
// does not end the wait.
func (s *session) followMoves(targets kadm.AlterPartitionAssignmentsReq, dirs []admin.DirMove) (*reassignment, error) {
	last := &reassignment{}
	var trouble, told string
	var lost bool
	var most int64 // A move that ends takes its bytes out of the meter.
	err := s.wait(movePollInterval, func(ctx context.Context) (bool, error) {
		if trouble != told { // Told late, since the end of the wait cuts a poll short through no fault of a broker's.
			s.notef("Still waiting, after a poll failed: %s", trouble)
			told = trouble
		}
		now := &reassignment{targets: targets, dirs: dirs}
		meter, err := s.measureMoves(ctx, now)
		if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, resolver.ErrUnreachable) {
			trouble = err.Error()
			return false, nil
		}
		last, most = now, max(most, meter.total)
		left := len(slices.DeleteFunc(slices.Clone(now.moves), func(m admin.Move) bool { return !m.Underway() })) +
			len(slices.DeleteFunc(slices.Clone(now.dirs), func(d admin.DirMove) bool { return d.Heading != d.To }))
		remaining := meter.total - meter.copied
		s.progress(most-remaining, most, fmt.Sprintf("%s left, %s to copy", counted(left, "move"), byteSize(remaining)))
		// A broker that is swapping a copy in can show neither state, so it takes two polls to call a move lost.
		doubted := lost
		lost = now.astray() != nil
		return left == 0 && (!lost || doubted), err
	})
	if err != nil {
		return last, err
	}
	return last, last.astray()
}

// astray names what came to rest somewhere else than the plan says.
func (r *reassignment) astray() error {
	var errs []error
	for _, m := range r.moves {
		if !m.Done() && !m.Underway() {
			errs = append(errs, partitionError(m.Topic, m.Partition,
				refusalf(kerr.NoReassignmentInProgress, "it is on brokers %s and is not moving to %s", numbers(m.From), numbers(m.To))))
		}
	}
	for _, d := range r.dirs {
		if !d.Done() && d.Heading != d.To {
			errs = append(errs, partitionError(d.Topic, d.Partition,
				refusalf(kerr.NoReassignmentInProgress, "its replica on broker %d is not in %s and is not moving there", d.Broker, d.To)))
		}
	}
	return errors.Join(errs...)
}

// awaitReassignment follows the partitions that started, and updates their status.
func (s *session) awaitReassignment(r *reassignment) error {
	var started kadm.AlterPartitionAssignmentsReq
	for _, m := range r.results {
		if m.Status == itemMoving {
			started.Assign(m.Topic, m.Partition, m.New)
		}
	}
	end, err := s.followMoves(started, slices.DeleteFunc(slices.Clone(r.dirs), func(d admin.DirMove) bool { return started[d.Topic][d.Partition] == nil }))
	end.tabulate(itemMoved, itemMoving, itemFailed)
	statuses := make(map[resolver.Item]itemStatus)
	for _, m := range end.results {
		statuses[resolver.Item{Name: m.Topic, Partition: m.Partition}] = m.Status
	}
	for i, m := range r.results {
		if status, seen := statuses[resolver.Item{Name: m.Topic, Partition: m.Partition}]; seen {
			r.results[i].Status = status
		}
	}
	return err
}

// verifyReassignment is a check. Its only write is to take the throttle back,
// for which it does not ask.
func (s *session) verifyReassignment(ctx context.Context, r *reassignment) error {
	var err error
	if s.flags.Bool("wait") {
		path := r.path
		r, err = s.followMoves(r.targets, r.dirs)
		r.path = path
	} else {
		_, err = s.measureMoves(ctx, r)
	}
	r.tabulate(itemMoved, itemMoving, itemDiffers)
	if r.count(itemMoving)+r.count(itemDiffers) > 0 {
		err = errors.Join(err, verdictf("the reassignment is not complete: %d of %s moved", r.count(itemMoved), counted(len(r.results), "partition")))
	}
	return s.apply(r.report(false), err, "", func(context.Context) error {
		return s.print(r.report(false), errors.Join(err, s.releaseThrottle(r)))
	})
}

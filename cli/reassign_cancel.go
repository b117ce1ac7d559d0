package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/resolver/admin"
)

// cancelReassignment turns each result round: a partition goes from where it
// was heading back to where it was.
func (s *session) cancelReassignment(ctx context.Context, r *reassignment) error {
	_, planErr := s.measureMoves(ctx, r)
	if len(r.moves) == 0 {
		return s.nothingChanged(planErr)
	}
	var moving kadm.TopicsSet
	var copying kadm.TopicsSet
	r.dirs = slices.DeleteFunc(r.dirs, func(d admin.DirMove) bool { return d.Heading == "" || d.From == "" })
	for i, d := range r.dirs {
		r.dirs[i].From, r.dirs[i].To = d.Heading, d.From
		copying.Add(d.Topic, d.Partition)
	}
	for _, m := range r.moves {
		result := movedPartition{Topic: m.Topic, Partition: m.Partition, Old: m.From, New: m.From, Status: itemUnchanged}
		if m.Heading != nil {
			result.Old = m.Heading
			moving.Add(m.Topic, m.Partition)
		}
		if m.Heading != nil || copying.Lookup(m.Topic, m.Partition) {
			result.Status = itemPlanned
		} else if r.unread.Lookup(m.Topic, m.Partition) {
			result.Status = itemUnknown
		}
		r.results = append(r.results, result)
	}
	return s.apply(r.report(false), planErr, questionAbout(r.count(itemPlanned), "Cancel the reassignment of %s?", "partition"), func(ctx context.Context) error {
		dirsErr := s.admin.MoveDirs(ctx, r.dirs)
		_, err := s.admin.CancelPartitionReassignments(ctx, moving)
		failed, failedDirs := failedItems(err), failedItems(dirsErr)
		for i, m := range r.results {
			if m.Status == itemPlanned {
				r.results[i].Status = statusAfter(cmp.Or(failed.of(m.Topic, m.Partition), failedDirs.of(m.Topic, m.Partition)), "cancelled")
			}
		}
		return s.print(r.report(false), errors.Join(planErr, err, dirsErr, s.releaseThrottle(r)))
	})
}

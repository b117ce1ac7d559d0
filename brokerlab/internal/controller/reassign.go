package controller

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// Reassign starts to move a partition to the target replicas, in place of any
// move under way. The move completes when the new replicas have joined the ISR.
func (e *Edit) Reassign(topic string, index int32, target []int32, allowResize bool) error {
	p, err := e.partition(topic, index)
	if err != nil {
		return err
	}
	if err := e.checkReplicas(target); err != nil {
		return err
	}
	if size := len(p.Replicas) - len(p.Removing); !allowResize && len(target) != size {
		return metadata.Refuse(kerr.InvalidReplicationFactor, "the replication factor would change from %d to %d",
			size, len(target))
	}
	original := without(p.Replicas, p.Adding...)
	next := *p
	next.Removing = without(p.Replicas, target...)
	slices.Sort(next.Removing)
	next.Replicas = slices.Concat(target, next.Removing)
	if len(next.Removing) == 0 {
		next.Removing = p.Removing // A KRaft controller never empties this list for a new target.
	}
	// A replica that only an earlier move added stays in both lists, so that a
	// cancel still restores the original set.
	next.Adding = without(next.Replicas, original...)
	slices.Sort(next.Adding)
	e.request(topic, index, next)
	return nil
}

// CancelReassignment drops the replicas that a move was adding.
func (e *Edit) CancelReassignment(topic string, index int32) error {
	p, err := e.partition(topic, index)
	if err != nil {
		return err
	}
	if !p.Reassigning() {
		return metadata.Refuse(kerr.NoReassignmentInProgress, "%s/%d is not being reassigned", topic, index)
	}
	next := *p
	next.Replicas, next.ISR = without(p.Replicas, p.Adding...), without(p.ISR, p.Adding...)
	next.Adding, next.Removing = nil, nil
	if len(next.ISR) == 0 {
		if !e.allowsUnclean(e.topic(topic)) {
			return metadata.Refuse(kerr.InvalidReplicaAssignment,
				"only new replicas of %s/%d are in sync, so a cancel would take an unclean election", topic, index)
		}
		next.ISR = []int32{next.Replicas[0]}
	}
	e.request(topic, index, next)
	return nil
}

// completeReassignment drops the old replicas once every new one is in sync.
// A move to fewer replicas waits for all that remain.
func completeReassignment(p *metadata.Partition) {
	if !p.Reassigning() {
		return
	}
	target, isr := without(p.Replicas, p.Removing...), without(p.ISR, p.Removing...)
	needed := without(p.Adding, p.Removing...)
	if len(target) < len(p.Replicas)-len(p.Adding) {
		needed = target
	}
	if len(isr) > 0 && containsAll(isr, needed) {
		p.Replicas, p.ISR, p.Adding, p.Removing = target, isr, nil, nil
	}
}

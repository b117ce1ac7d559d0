package inspect

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/diagnose"
)

// copyInterval is the time between two readings of a move. It is longer than a follower's back-off.
const copyInterval = 1500 * time.Millisecond

// readCopies lists the reassignments and, if there are any, measures how they advance.
func (r *healthReader) readCopies(ctx context.Context) error {
	if err := r.readMoves(ctx); err != nil {
		return err
	}
	copies := r.copiesInProgress()
	if len(copies) == 0 {
		return nil
	}
	var partitions kadm.TopicsSet
	var brokers []int32
	for _, c := range copies {
		partitions.Add(c.Topic, c.Partition)
		brokers = append(brokers, c.From, c.To)
	}
	measure := func() (kadm.DescribedAllLogDirs, error) {
		dirs, err := r.client.DescribeLogDirs(ctx, partitions, brokers...)
		return dirs, resolver.Ignore(err, kerr.KafkaStorageError)
	}
	before, err := measure()
	if err != nil {
		return err
	}
	if err := pause(ctx, copyInterval); err != nil {
		return err
	}
	now, err := measure()
	if err != nil {
		return err
	}
	// A replica that is not on its broker yet has no bytes.
	for i, c := range copies {
		copies[i].Before = max(0, replicaSize(before[c.To], c.Topic, c.Partition))
		copies[i].Now = max(0, replicaSize(now[c.To], c.Topic, c.Partition))
		copies[i].Goal = max(0, replicaSize(now[c.From], c.Topic, c.Partition))
	}
	r.facts.Moves.Copies, r.facts.Moves.Interval = copies, copyInterval
	return nil
}

// copiesInProgress leaves out the moves that wait for a leader or a broker, as those have their own findings.
func (r *healthReader) copiesInProgress() []diagnose.Copy {
	var copies []diagnose.Copy
	for _, move := range r.moves.Sorted() {
		p, known := r.metadata.Topics[move.Topic].Partitions[move.Partition]
		if !known || p.Leader < 0 {
			continue
		}
		for _, to := range move.AddingReplicas {
			if slices.Contains(r.live, to) && !slices.Contains(p.ISR, to) {
				copies = append(copies, diagnose.Copy{Topic: p.Topic, Partition: p.Partition, From: p.Leader, To: to})
			}
		}
	}
	return copies
}

// readThrottles reads the topics' lists of throttled replicas only if a broker has a rate to apply to them.
func (r *healthReader) readThrottles(ctx context.Context) error {
	rates, ratesErr := r.client.ThrottleRates(ctx, r.live...)
	if len(rates) == 0 || len(r.topics) == 0 {
		return ratesErr
	}
	topics, err := r.client.ThrottledTopics(ctx, r.topics...)
	r.facts.Moves.Rates, r.facts.Moves.ThrottledTopics = rates, topics
	return resolver.Join(ratesErr, err)
}

package inspect

import (
	"context"
	"slices"
	"strconv"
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
	rates, ratesErr := r.readThrottleRates(ctx)
	if len(rates) == 0 || len(r.topics) == 0 {
		return ratesErr
	}
	r.facts.Moves.Rates = rates
	keys := []string{"leader.replication.throttled.replicas", "follower.replication.throttled.replicas"}
	topics, err := r.client.DescribeConfigKeys(ctx, kadm.ConfigResourceTopic, keys, r.topics...)
	for _, topic := range topics {
		if slices.ContainsFunc(topic.Configs, func(c kadm.Config) bool { return c.MaybeValue() != "" }) {
			r.facts.Moves.ThrottledTopics = append(r.facts.Moves.ThrottledTopics, topic.Name)
		}
	}
	slices.Sort(r.facts.Moves.ThrottledTopics)
	return resolver.Join(ratesErr, ignoreDeleted(err))
}

// readThrottleRates returns the lower rate of each broker that has one.
func (r *healthReader) readThrottleRates(ctx context.Context) (map[int32]int64, error) {
	ids := map[string]int32{}
	var names []string
	for _, id := range r.live {
		name := strconv.Itoa(int(id))
		ids[name] = id
		names = append(names, name)
	}
	keys := []string{"leader.replication.throttled.rate", "follower.replication.throttled.rate"}
	brokers, err := r.client.DescribeConfigKeys(ctx, kadm.ConfigResourceBroker, keys, names...)
	rates := map[int32]int64{}
	for _, broker := range brokers {
		for _, config := range broker.Configs {
			// Kafka shows "no limit" as the largest number.
			rate, parseErr := strconv.ParseInt(config.MaybeValue(), 10, 63)
			if lowest, seen := rates[ids[broker.Name]]; parseErr == nil && (!seen || rate < lowest) {
				rates[ids[broker.Name]] = rate
			}
		}
	}
	return rates, err
}

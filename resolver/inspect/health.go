package inspect

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/diagnose"
	"github.com/kroute/kroute/resolver/human"
)

// HealthOptions adjusts [Health]. The zero value suits most clusters.
type HealthOptions struct {
	// Strict makes a warning count against the verdict, as a critical finding always does.
	Strict bool
	// SilentAfter is how long a broker or the active controller has to answer a small request. With 0
	// that is 2 s, or longer on a link that has proved slow. If the deadline comes first, none is called silent.
	SilentAfter time.Duration
	// SkipGroups leaves out the retention check, the only one that reads every group's offsets.
	SkipGroups bool
}

// HealthReport is the answer of [Health].
type HealthReport struct {
	// Healthy is Yes only if no finding counts against it and no check is incomplete.
	Healthy diagnose.Verdict
	// Findings are sorted with the critical ones first.
	Findings []diagnose.Finding
	Checks   []Check

	// These count the live brokers, and what the user may describe.
	Brokers, Topics, Partitions int
}

// Health says whether the cluster is all right. It checks the brokers, the quorum, the disks, the
// partitions, reassignments and their throttles, open transactions, and what retention is about to take
// from groups. If a broker or the controller is silent, or a partition is offline, it answers as soon as
// [HealthOptions.SilentAfter] has passed, and the checks that were still waiting are incomplete.
//
// The result is nil if the cluster's metadata could not be read. Otherwise the error lists what could not
// be checked. A finding is no error.
func Health(ctx context.Context, client *admin.Client, opts HealthOptions) (*HealthReport, error) {
	ctx, cancel := client.Resolver().WithDeadline(ctx)
	defer cancel()
	condition, err := newConditionReader(ctx, client, opts.SilentAfter)
	if err != nil {
		return nil, err
	}
	r := &healthReader{conditionReader: condition}
	reads := []check{
		{"disks", r.readAllDisks},
		{"partitions", func(ctx context.Context) error { return r.readPartitions(ctx, r.shortTopics()) }},
		{"moves", r.readCopies},
		{"throttles", r.readThrottles},
		{"transactions", r.readHanging},
	}
	if !opts.SkipGroups {
		reads = append(reads, check{"retention", r.readExpiring})
	}
	checks := r.run(ctx, reads...)
	r.findHiddenOnBrokersDown(ctx)
	for i, c := range checks {
		if r.hidden != nil && slices.Contains([]string{"partitions", "transactions", "retention"}, c.Name) {
			checks[i] = checkResult(c.Name, resolver.Join(c.Err, r.hidden))
		}
	}
	gaps := gapsIn(checks)
	r.facts.Condition = r.condition()
	findings := diagnose.Health(r.facts)
	return &HealthReport{
		Healthy:    diagnose.Healthy(findings, gaps == nil, opts.Strict),
		Findings:   findings,
		Checks:     checks,
		Brokers:    len(r.live),
		Topics:     len(r.topics),
		Partitions: len(r.facts.Partitions),
	}, gaps
}

// A healthReader adds the facts that only [Health] needs. Each read fills fields of its own in facts.
type healthReader struct {
	*conditionReader
	facts diagnose.HealthFacts
	// hidden is set if the checks that go through the topics have missed some, or may have.
	hidden error
}

// readAllDisks also learns from them whether the user sees every topic.
func (r *healthReader) readAllDisks(ctx context.Context) error {
	err := r.readDisks(ctx, r.live)
	for _, f := range resolver.Failures(err) {
		switch {
		case errors.Is(f.Err, kerr.TopicAuthorizationFailed):
			r.hidden = f
		case errors.Is(f.Err, kerr.ClusterAuthorizationFailed):
			r.hidden = resolver.Refusef(kerr.TopicAuthorizationFailed,
				"this user sees %s, and may not ask whether the brokers store more",
				human.Count(len(r.topics), "topic"))
		}
	}
	return resolver.Ignore(err, kerr.TopicAuthorizationFailed)
}

// findHiddenOnBrokersDown goes by the user's rights, since the disks of a broker that is down show nothing.
func (r *healthReader) findHiddenOnBrokersDown(ctx context.Context) {
	isDown := func(broker int32) bool { return !slices.Contains(r.live, broker) }
	anyDown := len(r.fenced) > 0 || slices.ContainsFunc(replicaHolders(r.metadata.Topics.Sorted()), isDown)
	if !anyDown || r.hidden != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, r.patience)
	defer cancel()
	mayHide, err := r.client.MayHideTopics(ctx)
	r.mayLackTopics = r.mayLackTopics || mayHide || err != nil
	if mayHide {
		r.hidden = resolver.Refusef(kerr.TopicAuthorizationFailed,
			"this user may not describe every topic, and a broker that is down may store more")
	}
}

func (r *healthReader) readExpiring(ctx context.Context) (err error) {
	r.facts.Expiring, err = Expiring(ctx, r.client)
	return ignoreDeleted(err)
}

func (r *healthReader) readHanging(ctx context.Context) error {
	open, openErr := r.partitionsInTransaction(ctx)
	if len(open) == 0 {
		return openErr
	}
	hanging, err := r.client.FindHangingTransactions(ctx, open, 0)
	for _, t := range hanging {
		r.facts.Hanging = append(r.facts.Hanging, diagnose.HangingTransaction{
			Topic:      t.Topic,
			Partition:  t.Partition,
			ProducerID: t.ProducerID,
			Offset:     t.CurrentTxnStartOffset,
			Idle:       max(0, time.Since(time.UnixMilli(t.LastTimestamp))),
		})
	}
	return resolver.Join(openErr, ignoreDeleted(err))
}

// partitionsInTransaction finds those with an open transaction. Offsets show that with less data and
// fewer rights than the list of every partition's producers.
func (r *healthReader) partitionsInTransaction(ctx context.Context) (kadm.TopicsSet, error) {
	if len(r.topics) == 0 {
		return nil, nil
	}
	// The ends are read first, so that a stable offset below one cannot be due to a write in between.
	ends, endErr := r.client.ListEndOffsets(ctx, r.topics...)
	stable, stableErr := r.client.ListCommittedOffsets(ctx, r.topics...)
	var open kadm.TopicsSet
	stable.Each(func(s kadm.ListedOffset) {
		if end, ok := ends.Lookup(s.Topic, s.Partition); ok && end.Err == nil && s.Err == nil && s.Offset < end.Offset {
			open.Add(s.Topic, s.Partition)
		}
	})
	return open, ignoreDeleted(resolver.Join(endErr, stableErr))
}

// ignoreDeleted drops the failures of topics that have been deleted since the metadata was read.
func ignoreDeleted(err error) error {
	return resolver.Ignore(err, kerr.UnknownTopicOrPartition, kerr.UnknownTopicID)
}

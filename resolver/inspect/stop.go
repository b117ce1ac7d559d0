package inspect

import (
	"context"
	"maps"
	"slices"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/diagnose"
	"github.com/kroute/kroute/resolver/human"
)

// StopOptions adjusts [CheckStop].
type StopOptions struct {
	// IgnoreTopics may go offline or under min ISR, as a topic with one replica must. Each has to exist.
	IgnoreTopics []string
}

// CheckStop predicts what stopping the nodes together does now. A node is a broker, a KRaft controller
// or both.
//
// The result is nil if the cluster's metadata could not be read, or if there is no such node. Otherwise
// the error lists the facts that are missing, and if there are any the stop is not called safe.
func CheckStop(
	ctx context.Context, client *admin.Client, opts StopOptions, nodes ...int32,
) (*diagnose.StopCheck, error) {
	if len(nodes) == 0 {
		return nil, resolver.Invalidf("name a broker to stop")
	}
	ctx, cancel := client.Resolver().WithDeadline(ctx)
	defer cancel()
	r, err := newConditionReader(ctx, client, 0)
	if err != nil {
		return nil, err
	}
	for _, topic := range opts.IgnoreTopics {
		if !slices.Contains(r.topics, topic) {
			return nil, resolver.Invalidf("this user sees no topic %q to ignore%s",
				topic, human.DidYouMean(topic, r.topics))
		}
	}
	gaps := gapsIn(r.run(ctx,
		check{"partitions", func(ctx context.Context) error { return r.readPartitions(ctx, r.topics) }},
		check{"disks", func(ctx context.Context) error { return r.readDisks(ctx, nodes) }},
		check{"moves", r.readMoves},
		check{"groups", r.readGroups},
	))
	for _, id := range slices.Sorted(maps.Keys(r.silent)) {
		gaps = resolver.Join(gaps, brokerFailure(id, r.silent[id]))
	}
	facts := diagnose.StopFacts{
		Condition: r.condition(), Groups: r.groups.Groups(), IgnoreTopics: opts.IgnoreTopics, Complete: gaps == nil,
	}
	result, err := diagnose.CheckStop(facts, nodes)
	if err != nil {
		return nil, resolver.Join(err, gaps)
	}
	return &result, gaps
}

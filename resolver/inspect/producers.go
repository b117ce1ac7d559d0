package inspect

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// ProducerScope picks the partitions whose producers are looked at.
type ProducerScope struct {
	// Topics is every partition if it is empty. A topic without partitions stands for all of its own.
	Topics kadm.TopicsSet
	// Broker, if set, narrows whole topics to the partitions with a replica there.
	Broker *int32
}

func (s ProducerScope) partitions(ctx context.Context, client *admin.Client) (admin.Partitions, error) {
	partitions, err := fresh(client).ListPartitions(ctx, s.Topics)
	if s.Broker == nil || len(partitions) == 0 {
		return partitions, err
	}
	partitions = slices.DeleteFunc(partitions, func(p admin.Partition) bool {
		return !slices.Contains(p.Replicas, *s.Broker) && !s.Topics.Lookup(p.Topic, p.Partition)
	})
	if len(partitions) == 0 {
		return nil, resolver.Refusef(kerr.ReplicaNotAvailable, "broker %d holds no replica of those partitions",
			*s.Broker)
	}
	return partitions, err
}

// Producers returns the producers in scope as the leaders see them or, given a
// broker, as its replicas do.
func Producers(ctx context.Context, client *admin.Client, scope ProducerScope) (kadm.DescribedProducersTopics, error) {
	ctx, cancel := client.Resolver().WithDeadline(ctx)
	defer cancel()
	partitions, scopeErr := scope.partitions(ctx, client)
	var described kadm.DescribedProducersTopics
	var err error
	switch {
	case len(partitions) == 0:
	case scope.Broker != nil:
		described, err = client.DescribeBrokerProducers(ctx, *scope.Broker, partitions.Set())
	default:
		described, err = client.DescribeProducers(ctx, partitions.Set())
	}
	return described, resolver.Join(scopeErr, err)
}

// HangingReport is what a search for hanging transactions found.
type HangingReport struct {
	Hanging []admin.CheckedTransaction
	// Checked counts the partitions about which there is no doubt.
	Checked int
}

// HangingTransactions finds the transactions in scope that hang, and whose last
// write is at least minAge old. One that cannot be judged is a failure.
func HangingTransactions(
	ctx context.Context, client *admin.Client, scope ProducerScope, minAge time.Duration,
) (HangingReport, error) {
	ctx, cancel := client.Resolver().WithDeadline(ctx)
	defer cancel()
	partitions, scopeErr := scope.partitions(ctx, client)
	if len(partitions) == 0 {
		return HangingReport{}, scopeErr
	}
	hanging, err := client.FindHangingTransactions(ctx, partitions.Set(), minAge)
	inDoubt := map[resolver.Item]bool{}
	for _, failure := range resolver.Failures(err) {
		inDoubt[failure.Item] = true
	}
	report := HangingReport{Hanging: hanging}
	for _, p := range partitions {
		if !inDoubt[p.Item()] && !inDoubt[resolver.WholeRequest()] {
			report.Checked++
		}
	}
	return report, resolver.Join(scopeErr, err)
}

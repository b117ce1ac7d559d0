package inspect

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/diagnose"
)

// ReplicasOn lists the partitions that have a replica on a broker, live or not. With an
// error the list may be short: that includes a sign of topics that the user may not describe.
func ReplicasOn(ctx context.Context, client *admin.Client, broker int32) ([]resolver.Item, error) {
	ctx, cancel := client.Resolver().WithDeadline(ctx)
	defer cancel()
	r, err := newClusterReader(ctx, client)
	if err != nil {
		return nil, err
	}
	var held []resolver.Item
	r.metadata.Topics.EachPartition(func(p kadm.PartitionDetail) {
		if slices.Contains(p.Replicas, broker) {
			held = append(held, resolver.PartitionItem(p.Topic, p.Partition))
		}
	})
	slices.SortFunc(held, resolver.Item.Compare)
	err = resolver.Ignore(r.readLogDirs(ctx), kerr.KafkaStorageError)
	return held, resolver.Join(err, r.findHiddenTopics(ctx, r.live))
}

// QuorumWith gives the facts about a quorum's voters, followed by those about some of its observers.
func QuorumWith(quorum *admin.Quorum, observers ...admin.QuorumReplica) (diagnose.Quorum, []diagnose.Voter) {
	all := votersOf(&admin.Quorum{Leader: quorum.Leader, Voters: slices.Concat(quorum.Voters, observers)})
	return diagnose.Quorum{Voters: all[:len(quorum.Voters)]}, all[len(quorum.Voters):]
}

package change

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/internal/steps"
)

// ElectionChange is the leader of one partition.
type ElectionChange struct {
	Entry
	Topic     string
	Partition int32
	// Old and New are -1 for no leader. The controller picks the winner of an
	// unclean election, so New is -1 until that has been held.
	Old, New int32

	found admin.Partition
}

// Summary implements [Change].
func (c *ElectionChange) Summary() Summary {
	return Summary{What: "the leader of " + c.Item.String(), Old: leaderText(c.Old), New: leaderText(c.New)}
}

func leaderText(leader int32) string {
	if leader < 0 {
		return ""
	}
	return strconv.Itoa(int(leader))
}

// brokersText gives "broker 1" or "brokers 1,2".
func brokersText(ids []int32) string {
	words := make([]string, len(ids))
	for i, id := range ids {
		words[i] = strconv.Itoa(int(id))
	}
	if len(ids) == 1 {
		return "broker " + words[0]
	}
	return "brokers " + strings.Join(words, ",")
}

// Elections plans to elect leaders for the partitions in set, where a topic without
// partitions stands for all of its own. A partition that needs no election is unchanged.
func Elections(
	ctx context.Context, client *admin.Client, how kadm.ElectLeadersHow, set kadm.TopicsSet,
) (*Plan[*ElectionChange], error) {
	if len(set) == 0 {
		return nil, resolver.Invalidf("no partition is named; AllElections covers the whole cluster")
	}
	return planElections(ctx, client, how, set)
}

// AllElections is [Elections] for every partition that needs an election.
func AllElections(ctx context.Context, client *admin.Client, how kadm.ElectLeadersHow) (*Plan[*ElectionChange], error) {
	return planElections(ctx, client, how, nil)
}

func planElections(
	ctx context.Context, client *admin.Client, how kadm.ElectLeadersHow, set kadm.TopicsSet,
) (*Plan[*ElectionChange], error) {
	ctx, cancel := client.Resolver().WithDeadline(ctx)
	defer cancel()
	partitions, err := fresh(client).ListPartitions(ctx, set)
	if err != nil {
		return nil, err
	}
	var changes, unclean []*ElectionChange
	for _, p := range partitions {
		c := &ElectionChange{
			Entry: planned(p.Item()), Topic: p.Topic, Partition: p.Partition, Old: p.Leader, New: p.Leader, found: p,
		}
		switch {
		case how == kadm.ElectLiveReplica && p.Leader < 0:
			unclean = append(unclean, c)
		case how == kadm.ElectPreferredReplica && len(p.Replicas) > 0 && p.Leader != p.Replicas[0]:
			c.planPreferred()
		case len(set) == 0:
			continue
		default:
			c.Status = Unchanged
		}
		changes = append(changes, c)
	}
	if err := planUnclean(ctx, client, unclean); err != nil {
		return nil, err
	}
	if len(set) == 0 && how == kadm.ElectPreferredReplica && len(withStatus(changes, Failed)) > 0 {
		// A replica that a move is still filling is not due to lead yet.
		moving, _ := client.ListPartitionReassignments(ctx, nil) // Without it those partitions stay failed.
		changes = slices.DeleteFunc(changes, func(c *ElectionChange) bool {
			adding := moving[c.Topic][c.Partition].AddingReplicas
			return c.Status == Failed && slices.Contains(adding, c.found.Replicas[0])
		})
	}
	return newPlan(ctx, client, electionOperation(client, how), changes)
}

func (c *ElectionChange) planPreferred() {
	preferred := c.found.Replicas[0]
	if !slices.Contains(c.found.ISR, preferred) || slices.Contains(c.found.OfflineReplicas, preferred) {
		c.fail(resolver.Refusef(kerr.PreferredLeaderNotAvailable,
			"its preferred leader, broker %d, is down or not in sync", preferred))
		return
	}
	c.New = preferred
}

// planUnclean says of each offline partition which broker would bring it back
// with no loss, and fails those that have no live replica to elect.
func planUnclean(ctx context.Context, client *admin.Client, changes []*ElectionChange) error {
	if len(changes) == 0 {
		return nil
	}
	var live kadm.BrokerDetails
	var eligible map[string]map[int32]admin.EligibleLeaders
	err := steps.Parallel(ctx,
		func(ctx context.Context) (err error) {
			live, err = fresh(client).ListBrokers(ctx)
			return err
		},
		func(ctx context.Context) (err error) {
			eligible, err = client.DescribeEligibleLeaders(ctx, electionSet(changes).Topics()...)
			return resolver.Ignore(err, resolver.ErrUnsupported)
		})
	if err != nil {
		return err
	}
	for _, c := range changes {
		candidates := slices.DeleteFunc(slices.Clone(c.found.Replicas), func(id int32) bool {
			return !slices.Contains(live.NodeIDs(), id) || slices.Contains(c.found.OfflineReplicas, id)
		})
		if len(candidates) == 0 {
			c.fail(resolver.Refusef(kerr.EligibleLeadersNotAvailable,
				"no replica is online; start %s", brokersText(c.found.Replicas)))
			continue
		}
		c.riskf(DeletesRecords, "%selecting from %s loses the records that the new leader lacks",
			losslessWayBack(c.found, eligible[c.Topic][c.Partition]), brokersText(candidates))
	}
	return nil
}

func losslessWayBack(p admin.Partition, eligible admin.EligibleLeaders) string {
	switch {
	case len(eligible.Replicas) > 0:
		return fmt.Sprintf("the ELR, %s, has every committed record, and would lead with no loss once started; ",
			brokersText(eligible.Replicas))
	case len(p.ISR) > 0:
		return fmt.Sprintf("%s was last in sync, and would lead again once started; ", brokersText(p.ISR))
	case len(eligible.LastKnown) > 0:
		return fmt.Sprintf("the ELR is empty, and %s led last; ", brokersText(eligible.LastKnown))
	}
	return ""
}

func electionSet(changes []*ElectionChange) (set kadm.TopicsSet) {
	for _, c := range changes {
		set.Add(c.Topic, c.Partition)
	}
	return set
}

// readPartitions returns the partitions in set that could be read, by item.
func readPartitions(
	ctx context.Context, client *admin.Client, set kadm.TopicsSet,
) (map[resolver.Item]admin.Partition, error) {
	partitions, err := fresh(client).ListPartitions(ctx, set)
	byItem := make(map[resolver.Item]admin.Partition, len(partitions))
	for _, p := range partitions {
		byItem[p.Item()] = p
	}
	return byItem, err
}

func electionOperation(client *admin.Client, how kadm.ElectLeadersHow) operation[*ElectionChange] {
	return operation[*ElectionChange]{
		validate: needsOnCluster[*ElectionChange](client, kadm.OpAlter),
		noUndo:   "Kafka cannot be told to give a partition back to its last leader",
		lookAgain: func(ctx context.Context, changes []*ElectionChange) error {
			now, err := readPartitions(ctx, client, electionSet(changes))
			for _, c := range changes {
				if p, read := now[c.Item]; read {
					c.compare(p)
				}
			}
			return err
		},
		write: func(ctx context.Context, changes []*ElectionChange) error {
			set := electionSet(changes)
			results, err := client.ElectLeaders(ctx, how, set)
			now, _ := readPartitions(ctx, client, set) // Without it the new leaders are not known.
			for _, c := range changes {
				c.New = -1
				if p, read := now[c.Item]; read {
					c.New = p.Leader
				}
				if errors.Is(results[c.Topic][c.Partition].Err, kerr.ElectionNotNeeded) {
					c.Status = Unchanged
				}
			}
			return err
		},
	}
}

func (c *ElectionChange) compare(now admin.Partition) {
	switch {
	case now.TopicID != c.found.TopicID:
		c.stalef("the topic was deleted and made again")
	case !slices.Equal(now.Replicas, c.found.Replicas):
		c.stalef("it is now on %s", brokersText(now.Replicas))
	case now.Leader == c.Old:
	case now.Leader < 0:
		c.stalef("it now has no leader")
	case now.Leader == c.New:
		c.Status = Unchanged
	default:
		c.stalef("broker %d now leads it", now.Leader)
	}
}

package change

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/human"
	"github.com/kroute/kroute/resolver/inspect"
)

// NodeChange is the place of one node in a KRaft cluster.
type NodeChange struct {
	Entry
	ID int32
	// Old and New are "registered", "voter", "observer", or "" for no place.
	Old, New string
	// DirectoryID names a voter's copy of the metadata log.
	DirectoryID [16]byte
}

// Summary implements [Change].
func (c *NodeChange) Summary() Summary {
	return Summary{What: fmt.Sprint("node ", c.ID), Old: c.Old, New: c.New}
}

func newNodeChange(id int32, from, to string) *NodeChange {
	item := resolver.NamedItem(resolver.KindBroker, strconv.Itoa(int(id)))
	return &NodeChange{Entry: planned(item), ID: id, Old: from, New: to}
}

// planNode makes a plan of one change. check runs now, and again before the write.
func planNode(
	ctx context.Context, client *admin.Client, c *NodeChange, noUndo string, check, write func(context.Context) error,
) (*Plan[*NodeChange], error) {
	ctx, cancel := client.Resolver().WithDeadline(ctx)
	defer cancel()
	if err := check(ctx); err != nil {
		return nil, err
	}
	return newPlan(ctx, client, operation[*NodeChange]{
		noUndo:    noUndo,
		validate:  needsOnCluster[*NodeChange](client, kadm.OpAlter),
		lookAgain: func(ctx context.Context, _ []*NodeChange) error { return check(ctx) },
		write:     func(ctx context.Context, _ []*NodeChange) error { return write(ctx) },
	}, []*NodeChange{c})
}

// UnregisterBroker plans to make the cluster forget a broker. It refuses one that is
// alive or holds replicas, and also if there are signs of topics that it cannot see.
func UnregisterBroker(ctx context.Context, client *admin.Client, id int32) (*Plan[*NodeChange], error) {
	c := newNodeChange(id, "registered", "")
	c.riskf(Irreversible, "the cluster forgets the broker, and can then be upgraded past what that supports")
	return planNode(ctx, client, c, "a broker registers itself, when it starts",
		func(ctx context.Context) error { return checkUnregister(ctx, client, id) },
		func(ctx context.Context) error { return client.UnregisterBroker(ctx, id) })
}

func checkUnregister(ctx context.Context, client *admin.Client, id int32) error {
	if throughControllers(client) {
		return resolver.Refusef(resolver.ErrUnsupported,
			"controllers do not say whether broker %d is alive or holds replicas; ask a broker", id)
	}
	var held []resolver.Item
	var heldErr error
	var reading sync.WaitGroup
	reading.Go(func() { held, heldErr = inspect.ReplicasOn(ctx, client, id) })
	cluster, err := client.DescribeBrokers(ctx)
	reading.Wait()
	if err != nil {
		return err
	}
	at := slices.IndexFunc(cluster.Brokers, func(b admin.Broker) bool { return b.ID == id })
	// Only from Kafka 4.0 is a broker listed while it is down.
	firstToList, _ := admin.ReleaseLevel(admin.MetadataVersion, "4.0-IV0")
	listsAll := slices.ContainsFunc(cluster.Features, func(f admin.Feature) bool {
		return f.Name == admin.MetadataVersion && f.Max >= firstToList
	})
	switch {
	case cluster.ZooKeeper:
		return resolver.Refusef(resolver.ErrUnsupported, "on ZooKeeper a broker is forgotten as soon as it stops")
	case at < 0 && listsAll:
		return resolver.Refusef(kerr.BrokerIDNotRegistered, "there is no broker %d to unregister", id)
	case at >= 0 && !cluster.Brokers[at].Fenced:
		return fmt.Errorf("broker %d is alive; drain it and stop it first", id)
	}

	if len(held) > 0 {
		return fmt.Errorf("broker %d still holds %s, such as %s; drain it first",
			id, human.Count(len(held), "replica"), held[0])
	}
	return resolver.Wrap(heldErr, fmt.Sprintf("cannot tell whether broker %d holds replicas", id))
}

// AddVoter plans to make an observer a voter of a dynamic quorum. It refuses one that
// has not caught up, and a change that would leave no live majority. A zero DirectoryID
// stands for the one with which the node observes.
func AddVoter(ctx context.Context, client *admin.Client, voter admin.Voter) (*Plan[*NodeChange], error) {
	if len(voter.Listeners) == 0 {
		return nil, resolver.Invalidf("a voter needs a listener")
	}
	c := newNodeChange(voter.ID, "observer", "voter")
	c.DirectoryID = voter.DirectoryID
	return planNode(ctx, client, c, "remove the voter to go back",
		func(ctx context.Context) error { return c.checkAddition(ctx, client) },
		func(ctx context.Context) error {
			voter.DirectoryID = c.DirectoryID
			return client.AddVoter(ctx, voter)
		})
}

func (c *NodeChange) checkAddition(ctx context.Context, client *admin.Client) error {
	quorum, down, err := readDynamicQuorum(ctx, client)
	if err != nil {
		return err
	}
	if voters := c.among(quorum.Voters); len(voters) > 0 {
		c.Status, c.Old, c.DirectoryID = Unchanged, "voter", voters[0].DirectoryID
		return nil
	}
	observers := c.among(quorum.Observers)
	switch {
	case slices.ContainsFunc(quorum.Voters, func(v admin.QuorumReplica) bool { return v.ID == c.ID }):
		return resolver.Refusef(kerr.DuplicateVoter,
			"node %d votes with another directory id; remove that voter first", c.ID)
	case len(observers) == 0:
		return resolver.Refusef(kerr.VoterNotFound,
			"node %d does not observe the quorum; start it as a controller first", c.ID)
	case len(observers) > 1:
		return resolver.Invalidf("node %d has observed with %d directory ids; say which", c.ID, len(observers))
	}
	c.DirectoryID = observers[0].DirectoryID
	facts, candidates := inspect.QuorumWith(quorum, observers...)
	return facts.CheckAddition(candidates[0], down...)
}

// RemoveVoter plans to take a voter out of a dynamic quorum, unless the others would have
// no live majority. A zero directoryID stands for the one with which the node votes.
func RemoveVoter(
	ctx context.Context, client *admin.Client, id int32, directoryID [16]byte,
) (*Plan[*NodeChange], error) {
	c := newNodeChange(id, "voter", "observer")
	c.DirectoryID = directoryID
	return planNode(ctx, client, c, "add the voter to go back, while it still runs",
		func(ctx context.Context) error { return c.checkRemoval(ctx, client) },
		func(ctx context.Context) error { return client.RemoveVoter(ctx, id, c.DirectoryID) })
}

func (c *NodeChange) checkRemoval(ctx context.Context, client *admin.Client) error {
	quorum, down, err := readDynamicQuorum(ctx, client)
	if err != nil {
		return err
	}
	voters := c.among(quorum.Voters)
	if len(voters) == 0 {
		return resolver.Refusef(kerr.VoterNotFound, "node %d is no voter, or votes with another directory id", c.ID)
	}
	c.DirectoryID = voters[0].DirectoryID
	c.Risks = nil
	c.riskf(LosesRedundancy, "%s → %d", human.Count(len(quorum.Voters), "voter"), len(quorum.Voters)-1)
	facts, _ := inspect.QuorumWith(quorum)
	return facts.CheckRemoval(c.ID, down...)
}

// among returns the replicas that have the change's id and, once that is known, its directory id.
func (c *NodeChange) among(replicas []admin.QuorumReplica) []admin.QuorumReplica {
	return slices.DeleteFunc(slices.Clone(replicas), func(r admin.QuorumReplica) bool {
		return r.ID != c.ID || c.DirectoryID != [16]byte{} && r.DirectoryID != c.DirectoryID
	})
}

// readDynamicQuorum also returns the brokers that are known to be down, which may be voters too.
func readDynamicQuorum(ctx context.Context, client *admin.Client) (quorum *admin.Quorum, down []int32, err error) {
	cluster, err := client.DescribeCluster(ctx)
	if cluster.Quorum == nil {
		return nil, nil, cmp.Or(err, resolver.Refusef(resolver.ErrUnsupported, "the cluster has no KRaft quorum"))
	}
	isStatic := func(v admin.QuorumReplica) bool { return v.DirectoryID == [16]byte{} }
	if slices.ContainsFunc(cluster.Quorum.Voters, isStatic) {
		return nil, nil, resolver.Refusef(resolver.ErrUnsupported,
			"the quorum is static, so controller.quorum.voters sets its voters; a dynamic one has kraft.version 1")
	}
	for _, b := range cluster.Brokers {
		if b.Fenced {
			down = append(down, b.ID)
		}
	}
	return cluster.Quorum, down, nil
}

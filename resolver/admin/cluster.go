package admin

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/internal/steps"
)

// Cluster describes the brokers and who controls them.
type Cluster struct {
	ID string
	// Controller is the active controller, or -1 if that is not known. On KRaft
	// it leads the quorum and need not be one of Brokers.
	Controller int32
	// Brokers are sorted by id. Before Kafka 4.0 only live ones can be listed.
	// They are nil for a client of the controllers, which do not list them.
	Brokers []Broker
	// KRaft and ZooKeeper say how the cluster keeps its metadata. Neither is set for
	// a server that shows no sign of either.
	KRaft, ZooKeeper bool
	// Quorum is nil unless the cluster is on KRaft and the quorum could be read.
	Quorum   *Quorum
	Features []Feature
	// AuthorizedOperations is what the user may do to the cluster. It is set only
	// with the option [AuthorizedOperations].
	AuthorizedOperations []kadm.ACLOperation
}

// Broker is a registered broker.
type Broker struct {
	ID   int32
	Host string
	Port int32
	Rack string
	// Fenced is true of a broker that is stopped or out of touch with the controller.
	Fenced bool
}

// leastForQuorum outlasts an election at Kafka's default timeouts.
const leastForQuorum = 5 * time.Second

// DescribeCluster returns the brokers, the real controller, the quorum and the
// feature levels. Brokers forward the question about the quorum, and so hang with a
// frozen controller. It gets a third of the time, or 5 seconds if that is longer.
func (c *Client) DescribeCluster(ctx context.Context) (Cluster, error) {
	return c.describeCluster(ctx, true)
}

// DescribeBrokers is [Client.DescribeCluster] without the quorum, and so on KRaft without
// the controller. It asks only what a broker answers by itself.
func (c *Client) DescribeBrokers(ctx context.Context) (Cluster, error) {
	return c.describeCluster(ctx, false)
}

func (c *Client) describeCluster(ctx context.Context, withQuorum bool) (Cluster, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	if c.throughControllers() {
		return c.describeThroughControllers(ctx)
	}
	var (
		cluster    = Cluster{Controller: -1}
		registered []Broker
		versions   *kmsg.ApiVersionsResponse
		running    sync.WaitGroup

		quorumErr, registeredErr, versionsErr, operationsErr error
	)
	if withQuorum {
		forQuorum, cancel := context.WithTimeout(ctx, max(steps.Time(ctx, 1.0/3), leastForQuorum))
		defer cancel()
		running.Go(func() { cluster.Quorum, quorumErr = c.DescribeQuorum(forQuorum) })
	}
	running.Go(func() { registered, registeredErr = c.registeredBrokers(ctx) })
	running.Go(func() { versions, versionsErr = c.apiVersions(ctx) })
	if c.opts.authorizedOperations {
		running.Go(func() { cluster.AuthorizedOperations, operationsErr = c.ClusterOperations(ctx) })
	}
	m, err := c.fresh().BrokerMetadata(ctx)
	running.Wait()
	if err != nil {
		return Cluster{Controller: -1}, err
	}
	cluster.ID = m.Cluster
	cluster.Brokers = mergeBrokers(m.Brokers, filter(registered, func(b Broker) bool { return b.Fenced }))
	cluster.Features = featuresOf(versions)

	// A hosted cluster may hide DescribeQuorum and still fill Metadata's controller
	// with a random broker. Only KRaft has a metadata.version, and only brokers on
	// ZooKeeper take orders by LeaderAndIsr.
	_, hasQuorum := apisOf(versions)[kmsg.DescribeQuorum]
	if withQuorum {
		hasQuorum = !errors.Is(quorumErr, resolver.ErrUnsupported)
	}
	cluster.KRaft = hasQuorum || levelOf(cluster.Features, MetadataVersion) > 0
	_, takesOrders := apisOf(versions)[kmsg.LeaderAndISR]
	cluster.ZooKeeper = takesOrders && !cluster.KRaft
	switch {
	case cluster.Quorum != nil:
		cluster.Controller = cluster.Quorum.Leader
	case !cluster.KRaft:
		cluster.Controller = m.Controller
		quorumErr = nil
	}
	return cluster, resolver.Join(
		resolver.Wrap(quorumErr, "the controller is not known"),
		resolver.Ignore(registeredErr, resolver.ErrUnsupported), versionsErr, operationsErr,
	)
}

func mergeBrokers(live kadm.BrokerDetails, fenced []Broker) []Broker {
	var brokers []Broker
	for _, b := range live {
		brokers = append(brokers, Broker{ID: b.NodeID, Host: b.Host, Port: b.Port, Rack: orZero(b.Rack)})
	}
	brokers = append(brokers, fenced...)
	slices.SortStableFunc(brokers, func(a, b Broker) int { return cmp.Compare(a.ID, b.ID) })
	return slices.CompactFunc(brokers, func(a, b Broker) bool { return a.ID == b.ID })
}

// registeredBrokers lists the brokers, fenced or not. It needs Kafka 4.0.
func (c *Client) registeredBrokers(ctx context.Context, opts ...resolver.Option) ([]Broker, error) {
	req := kmsg.NewPtrDescribeClusterRequest()
	req.IncludeFencedBrokers = true
	var brokers []Broker
	out := exchange(ctx, c, req, nil, func(out *outcomes, resp *kmsg.DescribeClusterResponse) {
		out.recordAll(resp.ErrorCode, resp.ErrorMessage)
		for _, b := range resp.Brokers {
			brokers = append(brokers, Broker{
				ID: b.NodeID, Host: b.Host, Port: b.Port, Rack: orZero(b.Rack), Fenced: b.IsFenced,
			})
		}
	}, opts...)
	return brokers, out.err()
}

// ClusterOperations returns what the client's user may do to the cluster. It is
// empty if the cluster does not tell, as it does not to a user without Describe.
func (c *Client) ClusterOperations(ctx context.Context) ([]kadm.ACLOperation, error) {
	req := kmsg.NewPtrDescribeClusterRequest()
	req.IncludeClusterAuthorizedOperations = true
	var operations []kadm.ACLOperation
	out := exchange(ctx, c, req, nil, func(out *outcomes, resp *kmsg.DescribeClusterResponse) {
		if out.recordAll(resp.ErrorCode, resp.ErrorMessage) {
			operations = kadm.DecodeACLOperations(resp.ClusterAuthorizedOperations)
		}
	})
	return operations, out.err()
}

package admin

import (
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

// throughControllers reports whether the client talks to the KRaft controllers,
// and so reaches no broker.
func (c *Client) throughControllers() bool { return len(c.r.Config().Controllers) > 0 }

// describeThroughControllers is DescribeCluster without the brokers, which
// controllers do not list. Those that run are among the quorum's observers.
func (c *Client) describeThroughControllers(ctx context.Context) (Cluster, error) {
	var versions *kmsg.ApiVersionsResponse
	var versionsErr error
	var running sync.WaitGroup
	running.Go(func() { versions, versionsErr = c.apiVersions(ctx) })
	quorum, err := c.DescribeQuorum(ctx)
	running.Wait()
	if quorum == nil && versionsErr != nil {
		return Cluster{Controller: -1}, err
	}
	cluster := Cluster{
		ID: c.r.Snapshot().ClusterID(), Controller: -1, KRaft: true, Quorum: quorum, Features: featuresOf(versions),
	}
	if quorum != nil {
		cluster.Controller = quorum.Leader
	}
	return cluster, resolver.Join(resolver.Wrap(err, "the controller is not known"), versionsErr)
}

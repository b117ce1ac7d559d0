package transport

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver/internal/apis"
)

// Identity is where a connection should lead.
type Identity struct {
	// Cluster is the cluster's id, or "" if any will do.
	Cluster string
	// Broker, if set, is the only broker that will do.
	Broker *ExpectedBroker
}

// ExpectedBroker is the broker that an address stands for.
type ExpectedBroker struct {
	ID int32
	// Others are the addresses of the other brokers. Only a request whose spec is
	// Local needs them.
	Others []string
}

// check is one question about where a connection leads. It is asked once, and
// every request that depends on the answer waits for it.
type check struct {
	done chan struct{}
	err  error
}

// question tells the checks of a connection apart.
type question struct {
	// how is askNothing if only the cluster matters.
	how    brokerCheck
	broker int32
}

// startCheck makes sure that the connection is checked for a message, and returns
// nil if it needs no check. The handshake must be over.
func (c *conn) startCheck(m *Message) *check {
	var q question
	if how := c.brokerCheckFor(m); how != askNothing {
		q = question{how: how, broker: m.Expect.Broker.ID}
	} else if m.Expect.Cluster == "" || c.inCluster(m.Expect.Cluster) || namesCluster(m) {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.checks[q] == nil {
		started := &check{done: make(chan struct{})}
		c.checks[q] = started
		// The check belongs to no caller, and ends at the latest with the connection.
		c.inBackground(func() {
			started.err = c.answer(context.Background(), q, m.Expect.Cluster)
			close(started.done)
		})
	}
	return c.checks[q]
}

// awaitCheck returns nil once the connection is known to lead where m expects.
func (c *conn) awaitCheck(ctx context.Context, m *Message) error {
	started := c.startCheck(m)
	if started == nil {
		return nil
	}
	select {
	case <-started.done:
		return started.err
	case <-ctx.Done():
		return c.failure(StepRequest, ctx.Err())
	}
}

func (c *conn) answer(ctx context.Context, q question, cluster string) error {
	switch q.how {
	case askByVersions:
		return c.checkByVersions(ctx, cluster, q.broker)
	case askByConfigs, mustAskByConfigs:
		return c.checkByConfigs(ctx, cluster, q)
	default:
		return c.checkCluster(ctx, cluster)
	}
}

func (c *conn) inCluster(id string) bool {
	known := c.cluster.Load()
	return known != nil && *known == id
}

// namesCluster reports whether the reply to a message is a check in itself, which
// the caller makes with [CheckCluster].
func namesCluster(m *Message) bool {
	return m.Request.Key() == kmsg.Metadata.Int16() && m.Versions.Min >= 2 && !m.Spec.Route.Mutates
}

func (c *conn) checkCluster(ctx context.Context, expected string) error {
	out := c.roundTrip(ctx, NewMessage(apis.NewMetadata()))
	if out.Err != nil {
		return out.Err
	}
	resp := out.Response.(*kmsg.MetadataResponse)
	return CheckCluster(expected, resp.ClusterID, len(resp.Brokers))
}

// CheckCluster refuses a reply that comes from another cluster than the expected
// one. A broker that is not ready names neither brokers nor a cluster.
func CheckCluster(expected string, reached *string, brokers int) error {
	id := ""
	if reached != nil {
		id = *reached
	}
	if expected == "" || id == expected || id == "" && brokers == 0 {
		return nil
	}
	return &WrongClusterError{Reached: id, Expected: expected}
}

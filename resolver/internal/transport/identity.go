package transport

import (
	"context"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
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
	// left is closed when the question is on its way, and done when err is set.
	left, done chan struct{}
	err        error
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
		started := &check{left: make(chan struct{}), done: make(chan struct{})}
		leave := sync.OnceFunc(func() { close(started.left) })
		c.checks[q] = started
		cluster := m.Expect.Cluster
		// The check belongs to no caller, and ends at the latest with the connection.
		c.inBackground(func() {
			defer leave()
			started.err = c.answer(c.asker(context.Background(), leave), q, cluster)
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

// asker sends a request of the connection's own.
type asker func(kmsg.Request) Outcome

func (c *conn) asker(ctx context.Context, onLeave func()) asker {
	return func(req kmsg.Request) Outcome {
		m := NewMessage(req)
		m.OnLeave = onLeave
		return c.roundTrip(ctx, m)
	}
}

func (c *conn) answer(ask asker, q question, cluster string) error {
	switch q.how {
	case askByVersions:
		return c.checkByVersions(ask, cluster, q.broker)
	case askByConfigs, mustAskByConfigs:
		return c.checkByConfigs(ask, cluster, q)
	default:
		return c.checkCluster(ask, cluster)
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

func (c *conn) checkCluster(ask asker, expected string) error {
	out := ask(apis.ListNodes(c.cfg.Controllers))
	if out.Err != nil {
		return out.Err
	}
	nodes := apis.Nodes(out.Response)
	if nodes == nil {
		return fmt.Errorf("asking which cluster this is: %w", kerr.ErrorForCode(apis.TopCode(out.Response)))
	}
	return CheckCluster(expected, nodes.ClusterID, len(nodes.Brokers))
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

package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Ask sends one request to one node on a new connection, with no routing and
// no retry, and returns what that node answers.
func (c *Cluster) Ask(ctx context.Context, id int32, req kmsg.Request) (kmsg.Response, error) {
	return askAt(ctx, c.Addr(id), req)
}

func askAt(ctx context.Context, addr string, req kmsg.Request) (kmsg.Response, error) {
	cl, err := kgo.NewClient(kgo.SeedBrokers(addr), kgo.RequestRetries(0), kgo.DisableClientMetrics(),
		kgo.RequestTimeoutOverhead(30*time.Second))
	if err != nil {
		return nil, err
	}
	defer cl.Close()
	return cl.SeedBrokers()[0].Request(ctx, req)
}

// Settle waits until the running nodes list just each other and agree on the
// named topics (all topics, if none is named), each partition having a running
// leader and all its running replicas in sync.
func (c *Cluster) Settle(ctx context.Context, topics ...string) error {
	req := kmsg.NewPtrMetadataRequest()
	for _, t := range topics {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &t})
	}
	return c.settle(ctx, req)
}

func (c *Cluster) awaitBrokers(ctx context.Context) error {
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{}
	return c.settle(ctx, req)
}

func (c *Cluster) settle(ctx context.Context, req *kmsg.MetadataRequest) error {
	return c.poll(ctx, func(up []int32) error {
		var first []string
		for _, id := range up {
			resp, err := c.Ask(ctx, id, req)
			if err != nil {
				return fmt.Errorf("node %d: %w", id, err)
			}
			leaders, err := healthyLeaders(resp.(*kmsg.MetadataResponse), up)
			if err != nil {
				return fmt.Errorf("node %d: %w", id, err)
			}
			if id == up[0] {
				first = leaders
			} else if !slices.Equal(first, leaders) {
				return fmt.Errorf("nodes %d and %d disagree on partitions or leaders", up[0], id)
			}
		}
		return nil
	})
}

// healthyLeaders lists each partition's leader, or says what is not yet healthy.
func healthyLeaders(m *kmsg.MetadataResponse, up []int32) ([]string, error) {
	var brokers []int32
	for _, b := range m.Brokers {
		brokers = append(brokers, b.NodeID)
	}
	if slices.Sort(brokers); !slices.Equal(brokers, up) {
		return nil, fmt.Errorf("lists brokers %v, want %v", brokers, up)
	}
	var leaders []string
	for _, t := range m.Topics {
		if err := kerr.ErrorForCode(t.ErrorCode); err != nil {
			return nil, fmt.Errorf("topic %s: %w", *t.Topic, err)
		}
		for _, p := range t.Partitions {
			lagging := func(r int32) bool { return slices.Contains(up, r) && !slices.Contains(p.ISR, r) }
			if !slices.Contains(up, p.Leader) || slices.ContainsFunc(p.Replicas, lagging) {
				return nil, fmt.Errorf("%s/%d has leader %d, replicas %v and ISR %v",
					*t.Topic, p.Partition, p.Leader, p.Replicas, p.ISR)
			}
			leaders = append(leaders, fmt.Sprint(*t.Topic, "/", p.Partition, "=", p.Leader))
		}
	}
	slices.Sort(leaders)
	return leaders, nil
}

// AwaitCoordinators makes Kafka create its group and transaction topics, which
// it does on first use, and waits until every partition's coordinator serves.
func (c *Cluster) AwaitCoordinators(ctx context.Context) error {
	// Consecutive characters hash to consecutive partitions.
	keys := make([]string, 50)
	for i := range keys {
		keys[i] = "probe-" + string(rune('A'+i))
	}
	err := c.poll(ctx, func(up []int32) error {
		return errors.Join(
			c.probe(ctx, up[0], 0, keys, c.groupsServed),
			c.probe(ctx, up[0], 1, keys, c.transactionsServed))
	})
	if err != nil {
		return err
	}
	return c.Settle(ctx, "__consumer_offsets", "__transaction_state")
}

func (c *Cluster) probe(
	ctx context.Context, via int32, keyType int8, keys []string, served func(context.Context, int32, []string) error,
) error {
	resp, err := c.Ask(ctx, via, &kmsg.FindCoordinatorRequest{CoordinatorType: keyType, CoordinatorKeys: keys})
	if err != nil {
		return err
	}
	owned := map[int32][]string{}
	for _, found := range resp.(*kmsg.FindCoordinatorResponse).Coordinators {
		if err := kerr.ErrorForCode(found.ErrorCode); err != nil {
			return err
		}
		owned[found.NodeID] = append(owned[found.NodeID], found.Key)
	}
	for id, keys := range owned {
		if err := served(ctx, id, keys); err != nil {
			return fmt.Errorf("node %d: %w", id, err)
		}
	}
	return nil
}

func (c *Cluster) groupsServed(ctx context.Context, id int32, keys []string) error {
	resp, err := c.Ask(ctx, id, &kmsg.DescribeGroupsRequest{Groups: keys})
	if err != nil {
		return err
	}
	for _, g := range resp.(*kmsg.DescribeGroupsResponse).Groups {
		if g.ErrorCode != 0 && g.ErrorCode != kerr.GroupIDNotFound.Code {
			return kerr.ErrorForCode(g.ErrorCode)
		}
	}
	return nil
}

func (c *Cluster) transactionsServed(ctx context.Context, id int32, keys []string) error {
	resp, err := c.Ask(ctx, id, &kmsg.DescribeTransactionsRequest{TransactionalIDs: keys})
	if err != nil {
		return err
	}
	for _, t := range resp.(*kmsg.DescribeTransactionsResponse).TransactionStates {
		if t.ErrorCode != 0 && t.ErrorCode != kerr.TransactionalIDNotFound.Code {
			return kerr.ErrorForCode(t.ErrorCode)
		}
	}
	return nil
}

// poll repeats check, with the nodes that are meant to be up, until it passes.
// It gives up at once if one of them has exited.
func (c *Cluster) poll(ctx context.Context, check func(up []int32) error) error {
	var last error
	for {
		var up []int32
		for _, n := range c.nodes {
			if p := n.process.Load(); p.running() {
				up = append(up, n.id)
			} else if p != nil {
				return fmt.Errorf("node %d exited:\n%s", n.id, c.Log(n.id))
			}
		}
		if len(up) == 0 {
			return nil
		}
		err := check(up)
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-time.After(100 * time.Millisecond):
		case <-ctx.Done():
			var logs strings.Builder
			for _, id := range up {
				fmt.Fprintf(&logs, "\nlog of node %d:\n%s", id, c.Log(id))
			}
			return fmt.Errorf("%w: %w%s", ctx.Err(), last, &logs)
		}
	}
}

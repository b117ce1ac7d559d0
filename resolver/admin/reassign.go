package admin

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

// ListPartitionReassignments returns the reassignments in progress among the
// partitions in s, or all of them if s is empty.
func (c *Client) ListPartitionReassignments(
	ctx context.Context, s kadm.TopicsSet,
) (kadm.ListPartitionReassignmentsResponses, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	// All are asked for and filtered here: few partitions move at a time, and a
	// topic that is named without partitions then needs no look-up.
	req := kmsg.NewPtrListPartitionReassignmentsRequest()
	req.TimeoutMillis = brokerTimeout(ctx)
	moving := kadm.ListPartitionReassignmentsResponses{}
	out := exchange(ctx, c, req, nil, func(out *outcomes, resp *kmsg.ListPartitionReassignmentsResponse) {
		out.recordAll(resp.ErrorCode, resp.ErrorMessage)
		for _, t := range resp.Topics {
			wanted, named := s[t.Topic]
			wholeTopic := len(s) == 0 || named && len(wanted) == 0
			for _, p := range t.Partitions {
				if wholeTopic || s.Lookup(t.Topic, p.Partition) {
					store(moving, t.Topic, p.Partition, kadm.ListPartitionReassignmentsResponse{
						Topic: t.Topic, Partition: p.Partition,
						Replicas: p.Replicas, AddingReplicas: p.AddingReplicas, RemovingReplicas: p.RemovingReplicas,
					})
				}
			}
		}
	})
	return moving, out.err()
}

// AlterPartitionAssignments starts to move each partition to its new replicas.
// It waits until the brokers show that, not until the data is copied: see
// [Client.ReassignmentProgress].
//
// It refuses the whole plan if a partition has no replicas in it, which is also
// what a read gives for a partition that it does not know. To cancel a move, call
// [Client.CancelPartitionReassignments]. Unless the client has
// [AllowFewerReplicas], it also refuses a plan that takes replicas away.
func (c *Client) AlterPartitionAssignments(
	ctx context.Context, plan kadm.AlterPartitionAssignmentsReq,
) (kadm.AlterPartitionAssignmentsResponses, error) {
	items := partitionItems(plan)
	if len(items) == 0 {
		return kadm.AlterPartitionAssignmentsResponses{}, nil
	}
	for _, item := range items {
		if len(plan[item.Name][item.Partition]) == 0 {
			return nil, resolver.Invalidf(
				"nothing was moved: %s has no replicas in the plan; CancelPartitionReassignments cancels a move", item)
		}
	}
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	if err := c.refuseFewerReplicas(ctx, plan); err != nil {
		return nil, err
	}
	return c.reassign(ctx, plan, func(item resolver.Item, replicas []int32, move *reassignment) bool {
		target := plan[item.Name][item.Partition]
		if move == nil {
			return slices.Equal(replicas, target)
		}
		// An earlier move can outlast the request, and still drop a replica of the target.
		return (slices.Equal(replicas, target) || slices.Equal(replicas, move.Replicas)) &&
			sameBrokers(exceptBrokers(move.Replicas, move.RemovingReplicas), target)
	})
}

// CancelPartitionReassignments stops the move of each partition in s, and waits
// until the brokers show its old replicas. A partition that is not moving fails
// with kerr.NoReassignmentInProgress.
func (c *Client) CancelPartitionReassignments(
	ctx context.Context, s kadm.TopicsSet,
) (kadm.AlterPartitionAssignmentsResponses, error) {
	items, err := namedPartitions(s)
	if len(items) == 0 {
		return kadm.AlterPartitionAssignmentsResponses{}, err
	}
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	before, err := c.ListPartitionReassignments(ctx, s)
	if err != nil {
		return nil, refusedFor(err, "nothing was cancelled")
	}
	var plan kadm.AlterPartitionAssignmentsReq
	s.Each(plan.CancelAssign)
	return c.reassign(ctx, plan, func(item resolver.Item, replicas []int32, move *reassignment) bool {
		cancelled, wasMoving := before[item.Name][item.Partition]
		original := exceptBrokers(cancelled.Replicas, cancelled.AddingReplicas)
		return wasMoving && move == nil && sameBrokers(replicas, original)
	})
}

// A reassignment is one partition's move, as the controller lists it.
type reassignment = kadm.ListPartitionReassignmentsResponse

// reassign sends a plan as it is. shows reports whether the write of item has
// taken effect, from a broker's replicas and the controller's move, if it has one.
func (c *Client) reassign(
	ctx context.Context, plan kadm.AlterPartitionAssignmentsReq,
	shows func(item resolver.Item, replicas []int32, move *reassignment) bool,
) (kadm.AlterPartitionAssignmentsResponses, error) {
	items := partitionItems(plan)
	req := kmsg.NewPtrAlterPartitionAssignmentsRequest()
	req.TimeoutMillis = brokerTimeout(ctx)
	for _, t := range byTopic(items) {
		topic := kmsg.AlterPartitionAssignmentsRequestTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.AlterPartitionAssignmentsRequestTopicPartition{
				Partition: p, Replicas: plan[t.Topic][p],
			})
		}
		req.Topics = append(req.Topics, topic)
	}
	out := exchange(ctx, c, req, items, func(out *outcomes, resp *kmsg.AlterPartitionAssignmentsResponse) {
		if !out.recordAll(resp.ErrorCode, resp.ErrorMessage) {
			return
		}
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				out.record(resolver.PartitionItem(t.Topic, p.Partition), p.ErrorCode, p.ErrorMessage)
			}
		}
	})

	var moving kadm.ListPartitionReassignmentsResponses
	listed := make(chan struct{})
	read := c.topicReadBack(func(item resolver.Item, topic kadm.TopicDetail) bool {
		<-listed
		replicas := topic.Partitions[item.Partition].Replicas
		if move, found := moving[item.Name][item.Partition]; found {
			return shows(item, replicas, &move)
		}
		return shows(item, replicas, nil)
	})
	read.alongside = func(ctx context.Context) (err error) {
		defer close(listed)
		moving, err = c.ListPartitionReassignments(ctx, nil)
		return err
	}
	c.confirm(ctx, out, read)

	results := kadm.AlterPartitionAssignmentsResponses{}
	for _, item := range items {
		err := out.errOf(item)
		store(results, item.Name, item.Partition, kadm.AlterPartitionAssignmentsResponse{
			Topic: item.Name, Partition: item.Partition, Err: err, ErrMessage: messageOf(err),
		})
	}
	return results, out.err()
}

// exceptBrokers returns the ids that are not in drop, in their order.
func exceptBrokers(ids, drop []int32) []int32 {
	return slices.DeleteFunc(slices.Clone(ids), func(id int32) bool { return slices.Contains(drop, id) })
}

func sameBrokers(a, b []int32) bool { return len(a) == len(b) && len(exceptBrokers(a, b)) == 0 }

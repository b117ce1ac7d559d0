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
func (c *Client) ListPartitionReassignments(ctx context.Context, s kadm.TopicsSet) (kadm.ListPartitionReassignmentsResponses, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	// All are asked for and filtered here: few partitions move at a time, and a
	// topic that is named without partitions then needs no look-up.
	req := kmsg.NewPtrListPartitionReassignmentsRequest()
	req.TimeoutMillis = brokerTimeout(ctx)
	moving := kadm.ListPartitionReassignmentsResponses{}
	l := exchange(ctx, c, req, nil, func(l *outcomes, resp *kmsg.ListPartitionReassignmentsResponse) {
		l.recordAll(resp.ErrorCode, resp.ErrorMessage)
		for _, t := range resp.Topics {
			wanted, named := s[t.Topic]
			for _, p := range t.Partitions {
				if len(s) == 0 || named && len(wanted) == 0 || s.Lookup(t.Topic, p.Partition) {
					store(moving, t.Topic, p.Partition, kadm.ListPartitionReassignmentsResponse{
						Topic: t.Topic, Partition: p.Partition,
						Replicas: p.Replicas, AddingReplicas: p.AddingReplicas, RemovingReplicas: p.RemovingReplicas,
					})
				}
			}
		}
	})
	return moving, l.err()
}

// AlterPartitionAssignments starts to move each partition to its new replicas,
// or cancels its move if they are nil. It waits until the brokers show that,
// not until the data is copied: see [Client.ReassignmentProgress].
func (c *Client) AlterPartitionAssignments(ctx context.Context, plan kadm.AlterPartitionAssignmentsReq) (kadm.AlterPartitionAssignmentsResponses, error) {
	results := kadm.AlterPartitionAssignmentsResponses{}
	items := partitionItems(plan)
	if len(items) == 0 {
		return results, nil
	}
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	var before kadm.ListPartitionReassignmentsResponses
	if slices.ContainsFunc(items, func(item resolver.Item) bool { return plan[item.Name][item.Partition] == nil }) {
		var err error
		if before, err = c.ListPartitionReassignments(ctx, nil); err != nil {
			return nil, resolver.Wrap(err, "nothing was cancelled")
		}
	}
	req := kmsg.NewPtrAlterPartitionAssignmentsRequest()
	req.TimeoutMillis = brokerTimeout(ctx)
	for _, t := range byTopic(items) {
		topic := kmsg.AlterPartitionAssignmentsRequestTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.AlterPartitionAssignmentsRequestTopicPartition{Partition: p, Replicas: plan[t.Topic][p]})
		}
		req.Topics = append(req.Topics, topic)
	}
	l := exchange(ctx, c, req, items, func(l *outcomes, resp *kmsg.AlterPartitionAssignmentsResponse) {
		if !l.recordAll(resp.ErrorCode, resp.ErrorMessage) {
			return
		}
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				l.record(resolver.PartitionItem(t.Topic, p.Partition), p.ErrorCode, p.ErrorMessage)
			}
		}
	})
	c.settleAssignments(ctx, l, plan, before)
	for _, item := range items {
		err := l.errOf(item)
		store(results, item.Name, item.Partition, kadm.AlterPartitionAssignmentsResponse{Topic: item.Name, Partition: item.Partition, Err: err, ErrMessage: messageOf(err)})
	}
	return results, l.err()
}

// settleAssignments waits until each partition has the replicas that the
// controller lists for its move, or those with which that move ends.
func (c *Client) settleAssignments(ctx context.Context, l *outcomes, plan kadm.AlterPartitionAssignmentsReq, before kadm.ListPartitionReassignmentsResponses) {
	after, err := c.ListPartitionReassignments(ctx, nil)
	if err != nil {
		return
	}
	c.settle(ctx, l, c.topicProbe(func(item resolver.Item, t kadm.TopicDetail) bool {
		replicas, target := t.Partitions[item.Partition].Replicas, plan[item.Name][item.Partition]
		move, moving := after[item.Name][item.Partition]
		if target == nil {
			cancelled, wasMoving := before[item.Name][item.Partition]
			return wasMoving && !moving && sameBrokers(replicas, exceptBrokers(cancelled.Replicas, cancelled.AddingReplicas))
		}
		return slices.Equal(replicas, target) ||
			moving && sameBrokers(exceptBrokers(move.Replicas, move.RemovingReplicas), target) && slices.Equal(replicas, move.Replicas)
	}))
}

// exceptBrokers returns the ids that are not in drop, in their order.
func exceptBrokers(ids, drop []int32) []int32 {
	return slices.DeleteFunc(slices.Clone(ids), func(id int32) bool { return slices.Contains(drop, id) })
}

func sameBrokers(a, b []int32) bool { return len(a) == len(b) && len(exceptBrokers(a, b)) == 0 }

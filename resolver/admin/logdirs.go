package admin

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

// DescribeAllLogDirs asks every live broker, in parallel, for the sizes of the
// partitions in s, or of all partitions if s is empty. A broker that does not
// answer is missing from the result and named in the error, as is a directory
// that is offline.
func (c *Client) DescribeAllLogDirs(ctx context.Context, s kadm.TopicsSet) (kadm.DescribedAllLogDirs, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	brokers, err := c.ListBrokers(ctx)
	if err != nil {
		return kadm.DescribedAllLogDirs{}, err
	}
	return c.DescribeLogDirs(ctx, s, brokers.NodeIDs()...)
}

// DescribeBrokerLogDirs is [Client.DescribeAllLogDirs] for one broker.
func (c *Client) DescribeBrokerLogDirs(ctx context.Context, broker int32, s kadm.TopicsSet) (kadm.DescribedLogDirs, error) {
	all, err := c.DescribeLogDirs(ctx, s, broker)
	return all[broker], err
}

// DescribeLogDirs is [Client.DescribeAllLogDirs] for the given brokers.
func (c *Client) DescribeLogDirs(ctx context.Context, s kadm.TopicsSet, brokers ...int32) (kadm.DescribedAllLogDirs, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	var failed []*resolver.ItemError
	req := kmsg.NewPtrDescribeLogDirsRequest()
	if len(s) > 0 {
		var items []resolver.Item
		items, failed = c.expandSet(ctx, s)
		req.Topics = []kmsg.DescribeLogDirsRequestTopic{}
		for _, t := range byTopic(items) {
			req.Topics = append(req.Topics, kmsg.DescribeLogDirsRequestTopic{Topic: t.Topic, Partitions: t.Partitions})
		}
	}
	var mu sync.Mutex
	var wg sync.WaitGroup
	all := kadm.DescribedAllLogDirs{}
	for _, broker := range slices.Compact(slices.Sorted(slices.Values(brokers))) {
		wg.Go(func() {
			dirs, failures := c.brokerLogDirs(ctx, broker, req)
			mu.Lock()
			defer mu.Unlock()
			if failed = append(failed, failures...); dirs != nil {
				all[broker] = dirs
			}
		})
	}
	wg.Wait()
	return all, partialOf(failed)
}

func (c *Client) brokerLogDirs(ctx context.Context, broker int32, req *kmsg.DescribeLogDirsRequest) (kadm.DescribedLogDirs, []*resolver.ItemError) {
	var dirs kadm.DescribedLogDirs
	l := exchange(ctx, c, req, nil, func(l *ledger, resp *kmsg.DescribeLogDirsResponse) {
		if !l.enterAll(resp.ErrorCode, nil) {
			return
		}
		if len(resp.Dirs) == 0 { // Before version 3 that is all a denied user gets.
			l.others = append(l.others, &resolver.ItemError{Item: resolver.Named(""), Broker: broker, Err: fmt.Errorf("no log dirs: %w", resolver.ErrMissing)})
			return
		}
		dirs = kadm.DescribedLogDirs{}
		for _, d := range resp.Dirs {
			l.enter(resolver.Named(d.Dir), d.ErrorCode, nil)
			dir := kadm.DescribedLogDir{
				Broker: broker, Dir: d.Dir, Topics: kadm.DescribedLogDirTopics{}, Err: l.errOf(resolver.Named(d.Dir)),
				TotalBytes: d.TotalBytes, UsableBytes: d.UsableBytes, IsCordoned: d.IsCordoned,
			}
			for _, t := range d.Topics {
				for _, p := range t.Partitions {
					store(dir.Topics, t.Topic, p.Partition, kadm.DescribedLogDirPartition{
						Broker: broker, Dir: d.Dir, Topic: t.Topic, Partition: p.Partition,
						Size: p.Size, OffsetLag: p.OffsetLag, IsFuture: p.IsFuture,
					})
				}
			}
			dirs[d.Dir] = dir
		}
	}, resolver.ToBroker(broker))
	return dirs, l.failures()
}

// AlterBrokerReplicaLogDirs starts to move replicas between the directories of
// one broker. Until a copy has caught up, [Client.DescribeLogDirs] shows it
// with IsFuture set.
//
// A broker that has no such replica answers REPLICA_NOT_AVAILABLE, but still
// remembers the directory in case it gets one.
func (c *Client) AlterBrokerReplicaLogDirs(ctx context.Context, broker int32, alter kadm.AlterReplicaLogDirsReq) (kadm.AlterReplicaLogDirsResponses, error) {
	results := kadm.AlterReplicaLogDirsResponses{}
	req := kmsg.NewPtrAlterReplicaLogDirsRequest()
	for _, dir := range slices.Sorted(maps.Keys(alter)) {
		move := kmsg.AlterReplicaLogDirsRequestDir{Dir: dir}
		items := partitionItems(alter[dir])
		for _, t := range byTopic(items) {
			move.Topics = append(move.Topics, kmsg.AlterReplicaLogDirsRequestDirTopic{Topic: t.Topic, Partitions: t.Partitions})
		}
		for _, item := range items {
			if other, twice := results[item.Name][item.Partition]; twice {
				return nil, fmt.Errorf("%s cannot move to both %s and %s", item, other.Dir, dir)
			}
			store(results, item.Name, item.Partition, kadm.AlterReplicaLogDirsResponse{Broker: broker, Dir: dir, Topic: item.Name, Partition: item.Partition})
		}
		req.Dirs = append(req.Dirs, move)
	}
	if len(results) == 0 {
		return results, nil
	}
	l := exchange(ctx, c, req, partitionItems(results), func(l *ledger, resp *kmsg.AlterReplicaLogDirsResponse) {
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				l.enter(partitionItem(t.Topic, p.Partition), p.ErrorCode, nil)
			}
		}
	}, resolver.ToBroker(broker))
	for _, item := range l.items {
		result := results[item.Name][item.Partition]
		result.Err = l.errOf(item)
		results[item.Name][item.Partition] = result
	}
	return results, l.err()
}

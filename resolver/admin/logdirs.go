package admin

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/internal/steps"
)

// DescribeAllLogDirs asks every broker, in parallel, for the sizes of the
// partitions in s, or of all partitions if s is empty. A broker that does not
// answer, or is down and holds one of those topics, is missing from the result
// and named in the error. So is a directory that is offline.
func (c *Client) DescribeAllLogDirs(ctx context.Context, s kadm.TopicsSet) (kadm.DescribedAllLogDirs, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	var holders []int32
	awaitHolders := steps.Start(ctx, func(ctx context.Context) (err error) {
		_, holders, err = c.replicaHolders(ctx, s.Topics())
		return err
	})
	req, failed := c.logDirsRequest(ctx, s)
	all, err := c.logDirs(ctx, req)
	metadataErr := awaitHolders()

	failed = append(failed, resolver.Failures(err)...)
	if len(failed) == 0 { // Otherwise it would say the same again.
		failed = resolver.Failures(metadataErr)
	}
	// A broker that the metadata calls live may have been down for the list of brokers that was asked.
	for _, broker := range holders {
		named := slices.ContainsFunc(failed, func(f *resolver.ItemError) bool { return f.Broker == broker })
		if all[broker] == nil && !named {
			failed = append(failed, &resolver.ItemError{
				Item: resolver.WholeRequest(), Broker: broker, Err: errBrokerDown,
			})
		}
	}
	return all, resolver.Partial(failed)
}

// DescribeBrokerLogDirs is [Client.DescribeAllLogDirs] for one broker.
func (c *Client) DescribeBrokerLogDirs(
	ctx context.Context, broker int32, s kadm.TopicsSet,
) (kadm.DescribedLogDirs, error) {
	all, err := c.DescribeLogDirs(ctx, s, broker)
	return all[broker], err
}

// DescribeLogDirs is [Client.DescribeAllLogDirs] for the given brokers, or for
// every broker if none is given.
func (c *Client) DescribeLogDirs(
	ctx context.Context, s kadm.TopicsSet, brokers ...int32,
) (kadm.DescribedAllLogDirs, error) {
	if len(brokers) == 0 {
		return c.DescribeAllLogDirs(ctx, s)
	}
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	req, failed := c.logDirsRequest(ctx, s)
	all, err := askEach(ctx, brokers, func(ctx context.Context, broker int32) (kadm.DescribedLogDirs, bool, error) {
		one, err := c.logDirs(ctx, req, resolver.ToBroker(broker))
		return one[broker], one[broker] != nil, err
	})
	return all, resolver.Join(resolver.Partial(failed), err)
}

func (c *Client) logDirsRequest(
	ctx context.Context, s kadm.TopicsSet,
) (*kmsg.DescribeLogDirsRequest, []*resolver.ItemError) {
	req := kmsg.NewPtrDescribeLogDirsRequest()
	if len(s) == 0 {
		return req, nil
	}
	items, failed := c.expandSet(ctx, s)
	req.Topics = []kmsg.DescribeLogDirsRequestTopic{} // A nil list would ask for all.
	for _, t := range byTopic(items) {
		req.Topics = append(req.Topics, kmsg.DescribeLogDirsRequestTopic{Topic: t.Topic, Partitions: t.Partitions})
	}
	return req, failed
}

func (c *Client) logDirs(
	ctx context.Context, req *kmsg.DescribeLogDirsRequest, opts ...resolver.Option,
) (kadm.DescribedAllLogDirs, error) {
	all := kadm.DescribedAllLogDirs{}
	out := exchange(ctx, c, req, nil, func(out *outcomes, resp *kmsg.DescribeLogDirsResponse) {
		broker := out.part.Broker
		code := resp.ErrorCode
		if code == 0 && len(resp.Dirs) == 0 { // Before version 3 that is all a denied user gets.
			code = kerr.ClusterAuthorizationFailed.Code
		}
		if !out.recordAll(code, nil) {
			return
		}
		all[broker] = make(kadm.DescribedLogDirs, len(resp.Dirs))
		for _, d := range resp.Dirs {
			dir := logDirOf(broker, d)
			all[broker][d.Dir] = dir
			if dir.Err != nil {
				out.addFailure(resolver.NamedItem(resolver.KindLogDir, d.Dir), broker, dir.Err)
			}
		}
	}, opts...)
	return all, out.err()
}

func logDirOf(broker int32, d kmsg.DescribeLogDirsResponseDir) kadm.DescribedLogDir {
	dir := kadm.DescribedLogDir{
		Broker: broker, Dir: d.Dir, Topics: make(kadm.DescribedLogDirTopics, len(d.Topics)),
		TotalBytes: d.TotalBytes, UsableBytes: d.UsableBytes, IsCordoned: d.IsCordoned,
		Err: brokerError(d.ErrorCode, nil),
	}
	for _, t := range d.Topics {
		if len(t.Partitions) == 0 {
			continue
		}
		partitions := make(map[int32]kadm.DescribedLogDirPartition, len(t.Partitions))
		for _, p := range t.Partitions {
			partitions[p.Partition] = kadm.DescribedLogDirPartition{
				Broker: broker, Dir: d.Dir, Topic: t.Topic, Partition: p.Partition,
				Size: p.Size, OffsetLag: p.OffsetLag, IsFuture: p.IsFuture,
			}
		}
		dir.Topics[t.Topic] = partitions
	}
	return dir
}

// AlterBrokerReplicaLogDirs starts to move replicas between the directories of
// one broker. Until a copy has caught up, [Client.DescribeLogDirs] shows it
// with IsFuture set.
//
// A broker that has no such replica answers REPLICA_NOT_AVAILABLE, but still
// remembers the directory in case it gets one.
func (c *Client) AlterBrokerReplicaLogDirs(
	ctx context.Context, broker int32, alter kadm.AlterReplicaLogDirsReq,
) (kadm.AlterReplicaLogDirsResponses, error) {
	if err := refuseUnknownBroker(broker); err != nil {
		return nil, err
	}
	results := kadm.AlterReplicaLogDirsResponses{}
	req := kmsg.NewPtrAlterReplicaLogDirsRequest()
	for _, dir := range slices.Sorted(maps.Keys(alter)) {
		move := kmsg.AlterReplicaLogDirsRequestDir{Dir: dir}
		items := partitionItems(alter[dir])
		for _, t := range byTopic(items) {
			move.Topics = append(move.Topics, kmsg.AlterReplicaLogDirsRequestDirTopic{
				Topic: t.Topic, Partitions: t.Partitions,
			})
		}
		for _, item := range items {
			if other, twice := results[item.Name][item.Partition]; twice {
				return nil, resolver.Invalidf("%s cannot move to both %s and %s", item, other.Dir, dir)
			}
			store(results, item.Name, item.Partition, kadm.AlterReplicaLogDirsResponse{
				Broker: broker, Dir: dir, Topic: item.Name, Partition: item.Partition,
			})
		}
		req.Dirs = append(req.Dirs, move)
	}
	if len(results) == 0 {
		return results, nil
	}
	items := partitionItems(results)
	out := exchange(ctx, c, req, items, func(out *outcomes, resp *kmsg.AlterReplicaLogDirsResponse) {
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				out.record(resolver.PartitionItem(t.Topic, p.Partition), p.ErrorCode, nil)
			}
		}
	}, resolver.ToBroker(broker))
	for _, item := range out.items {
		result := results[item.Name][item.Partition]
		result.Err = out.errOf(item)
		results[item.Name][item.Partition] = result
	}
	return results, out.err()
}

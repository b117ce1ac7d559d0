package scenario

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/kroute/kroute/brokerlab"
)

// tick is the beat of the clients that keep running. Their rates are in records a tick.
const tick = 250 * time.Millisecond

// Retention bounds the memory of each partition that keeps being written.
const retentionBytes, segmentBytes = "4194304", "1048576"

// A stage is a lab and the clients that act on it. Its methods return steps, which a scenario arranges
// with inOrder and together.
type stage struct {
	lab     *brokerlab.Lab
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

type step = func() error

func newStage(lab *brokerlab.Lab) *stage {
	s := &stage{lab: lab}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

func (s *stage) close() {
	s.cancel()
	s.running.Wait()
}

func inOrder(steps ...step) step {
	return func() error {
		for _, next := range steps {
			if err := next(); err != nil {
				return err
			}
		}
		return nil
	}
}

func together(steps ...step) step {
	return func() error {
		var all errgroup.Group
		for _, one := range steps {
			all.Go(one)
		}
		return all.Wait()
	}
}

// with runs use with a new client, which stays open until the stage closes.
func (s *stage) with(id string, use func(*kgo.Client) error, opts ...kgo.Opt) step {
	return func() error {
		client, err := s.client(id, opts)
		if err != nil {
			return err
		}
		s.running.Go(func() {
			<-s.ctx.Done()
			client.Close()
		})
		if err := use(client); err != nil {
			return fmt.Errorf("client %s: %w", id, err)
		}
		return nil
	}
}

// setUp runs use with a client that is closed afterwards.
func (s *stage) setUp(what string, use func(*kgo.Client) error) step {
	return func() error {
		client, err := s.client("scenario", []kgo.Opt{plainWrites()})
		if err != nil {
			return err
		}
		defer client.Close()
		if err := use(client); err != nil {
			return fmt.Errorf("%s: %w", what, err)
		}
		return nil
	}
}

func (s *stage) client(id string, opts []kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(slices.Concat(clientOptions(s.lab.Addrs(), s.lab.Dial, id),
		[]kgo.Opt{kgo.WithContext(s.ctx)}, opts)...)
}

type dialFunc = func(ctx context.Context, network, addr string) (net.Conn, error)

// clientOptions suit a cluster that is in the same process, or as near.
func clientOptions(addrs []string, dial dialFunc, id string) []kgo.Opt {
	return []kgo.Opt{
		kgo.SeedBrokers(addrs...), kgo.Dialer(dial), kgo.ClientID(id),
		kgo.DisableClientMetrics(), kgo.MetadataMinAge(50 * time.Millisecond), kgo.FetchMaxWait(500 * time.Millisecond),
		kgo.RetryBackoffFn(func(tries int) time.Duration { return time.Millisecond << min(tries, 9) }),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
	}
}

// plainWrites turns idempotence off. kgo holds a mutex while it asks for a producer id, and a second
// broker's writer that waits for it would stop the clock of a testing/synctest bubble.
func plainWrites() kgo.Opt { return kgo.DisableIdempotentWrite() }

// every calls act on each tick until the stage closes.
func (s *stage) every(act func()) {
	s.running.Go(func() {
		ticker := time.NewTicker(tick)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				act()
			case <-s.ctx.Done():
				return
			}
		}
	})
}

// await polls until check returns nil.
func (s *stage) await(check func() error) error {
	for pause := time.Millisecond; ; pause = min(2*pause, 20*time.Millisecond) {
		err := check()
		if err == nil || s.ctx.Err() != nil {
			return err
		}
		s.sleep(pause)
	}
}

// sleep ends early if the stage closes.
func (s *stage) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-s.ctx.Done():
	}
}

// topic creates a topic whose leaders go round the brokers.
func (s *stage) topic(name string, partitions, replicas int) step {
	assignment := make([][]int32, partitions)
	for p := range assignment {
		for r := range replicas {
			assignment[p] = append(assignment[p], int32((p+r)%len(s.lab.Addrs())+1))
		}
	}
	return s.topicOn(name, assignment...)
}

// topicOn creates a topic with the given replicas for each partition.
func (s *stage) topicOn(name string, assignment ...[]int32) step {
	return s.setUp("creating "+name, func(client *kgo.Client) error {
		topic := kmsg.NewCreateTopicsRequestTopic()
		topic.Topic, topic.NumPartitions, topic.ReplicationFactor = name, -1, -1
		topic.Configs = []kmsg.CreateTopicsRequestTopicConfig{
			{Name: "retention.bytes", Value: new(retentionBytes)},
			{Name: "segment.bytes", Value: new(segmentBytes)},
			{Name: "min.insync.replicas", Value: new(fmt.Sprint(max(1, len(assignment[0])-1)))},
		}
		for p, replicas := range assignment {
			topic.ReplicaAssignment = append(topic.ReplicaAssignment,
				kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(p), Replicas: replicas})
		}
		req := kmsg.NewPtrCreateTopicsRequest()
		req.Topics = append(req.Topics, topic)
		resp, err := req.RequestWith(s.ctx, client)
		if err != nil {
			return err
		}
		s.lab.Settle()
		return kerr.ErrorForCode(resp.Topics[0].ErrorCode)
	})
}

func offsetsOf(topic string, at []int64) kadm.Offsets {
	var offsets kadm.Offsets
	for p, offset := range at {
		offsets.AddOffset(topic, int32(p), offset, -1)
	}
	return offsets
}

// commit stores an offset for each partition, as a consumer that has since left would have.
func (s *stage) commit(group, topic string, at ...int64) step {
	return s.setUp("committing for "+group, func(client *kgo.Client) error {
		return kadm.NewClient(client).CommitAllOffsets(s.ctx, group, offsetsOf(topic, at))
	})
}

// truncate deletes each partition's records before an offset, as retention does.
func (s *stage) truncate(topic string, at ...int64) step {
	return s.setUp("deleting records of "+topic, func(client *kgo.Client) error {
		deleted, err := kadm.NewClient(client).DeleteRecords(s.ctx, offsetsOf(topic, at))
		return cmp.Or(err, deleted.Error())
	})
}

// awaitGroup waits until the group is in the state, with that many members.
func (s *stage) awaitGroup(group, state string, members int) step {
	return s.setUp("waiting for "+group, func(client *kgo.Client) error {
		return s.await(func() error {
			groups, err := kadm.NewClient(client).DescribeGroups(s.ctx, group)
			if g := groups[group]; err == nil && (g.State != state || len(g.Members) != members) {
				return fmt.Errorf("it is %s with %d members, not %s with %d", g.State, len(g.Members), state, members)
			}
			return err
		})
	})
}

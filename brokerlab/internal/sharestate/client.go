package sharestate

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/coordinator"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
	"github.com/kroute/kroute/brokerlab/internal/pause"
)

const (
	// patience is how long a call keeps trying. It outlasts the session of a killed coordinator.
	patience = 20 * time.Second
	// peerTimeout bounds one request to another broker, which may be hung.
	peerTimeout = 10 * time.Second

	firstBackoff, longestBackoff = 2 * time.Millisecond, time.Second
)

// A Broker is what a [Client] needs of the broker that it runs on.
type Broker struct {
	Image func() *metadata.Image
	// Request sends a request to a broker, at the version that it holds.
	Request func(ctx context.Context, broker int32, req kmsg.Request) (kmsg.Response, error)
	// CreateTopic starts the creation of __share_group_state.
	CreateTopic func()
}

// A Client is how a broker reaches the share coordinators. Its calls block, so
// handlers and shards make them through [Client.Go].
type Client struct {
	broker Broker
	ctx    context.Context
	cancel context.CancelFunc

	mu      sync.Mutex // keeps Go from starting work that Close does not wait for
	running sync.WaitGroup
}

// NewClient returns a client. It has no goroutine until it is used.
func NewClient(b Broker) *Client {
	c := &Client{broker: b}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

// Go runs work on a goroutine of its own, unless the broker is stopping.
func (c *Client) Go(work func(context.Context)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() == nil {
		c.running.Go(func() { work(c.ctx) })
	}
}

// Close ends the work in progress, and waits for it.
func (c *Client) Close() {
	c.mu.Lock()
	c.cancel()
	c.mu.Unlock()
	c.running.Wait()
}

// Initialize creates or resets a share partition. With an [Unknown] start, its first leader picks one.
func (c *Client) Initialize(ctx context.Context, key Key, stateEpoch int32, start int64) error {
	return askCoordinator(ctx, c, key, &kmsg.InitializeShareGroupStateRequest{
		GroupID: key.Group,
		Topics: []kmsg.InitializeShareGroupStateRequestTopic{{
			TopicID: key.Topic,
			Partitions: []kmsg.InitializeShareGroupStateRequestTopicPartition{{
				Partition: key.Partition, StateEpoch: stateEpoch, StartOffset: start,
			}},
		}},
	}, func(resp *kmsg.InitializeShareGroupStateResponse) int16 {
		return resp.Topics[0].Partitions[0].ErrorCode
	})
}

// Read returns the state for a new leader, and fences the leaders before it.
func (c *Client) Read(ctx context.Context, key Key, leaderEpoch int32) (state State, err error) {
	err = askCoordinator(ctx, c, key, &kmsg.ReadShareGroupStateRequest{
		GroupID: key.Group,
		Topics: []kmsg.ReadShareGroupStateRequestTopic{{
			TopicID: key.Topic,
			Partitions: []kmsg.ReadShareGroupStateRequestTopicPartition{{
				Partition: key.Partition, LeaderEpoch: leaderEpoch,
			}},
		}},
	}, func(resp *kmsg.ReadShareGroupStateResponse) int16 {
		p := resp.Topics[0].Partitions[0]
		state = State{StateEpoch: p.StateEpoch, LeaderEpoch: leaderEpoch, Start: p.StartOffset}
		for _, b := range p.StateBatches {
			state.Batches = append(state.Batches, batchOf(writtenBatch(b)))
		}
		return p.ErrorCode
	})
	return state, err
}

// Write stores what has changed. If it fails, the change may still have been stored.
func (c *Client) Write(ctx context.Context, key Key, change State) error {
	p := kmsg.WriteShareGroupStateRequestTopicPartition{
		Partition: key.Partition, StateEpoch: change.StateEpoch, LeaderEpoch: change.LeaderEpoch,
		StartOffset: change.Start, DeliveryCompleteCount: change.Complete,
	}
	for _, b := range change.Batches {
		p.StateBatches = append(p.StateBatches, b.onWire())
	}
	return askCoordinator(ctx, c, key, &kmsg.WriteShareGroupStateRequest{
		Version: 1, GroupID: key.Group,
		Topics: []kmsg.WriteShareGroupStateRequestTopic{{
			TopicID: key.Topic, Partitions: []kmsg.WriteShareGroupStateRequestTopicPartition{p},
		}},
	}, func(resp *kmsg.WriteShareGroupStateResponse) int16 { return resp.Topics[0].Partitions[0].ErrorCode })
}

// Delete removes the state, if there is any.
func (c *Client) Delete(ctx context.Context, key Key) error {
	return askCoordinator(ctx, c, key, &kmsg.DeleteShareGroupStateRequest{
		GroupID: key.Group,
		Topics: []kmsg.DeleteShareGroupStateRequestTopic{{
			TopicID:    key.Topic,
			Partitions: []kmsg.DeleteShareGroupStateRequestTopicPartition{{Partition: key.Partition}},
		}},
	}, func(resp *kmsg.DeleteShareGroupStateResponse) int16 { return resp.Topics[0].Partitions[0].ErrorCode })
}

// Summary returns the state without its batches.
func (c *Client) Summary(ctx context.Context, key Key) (state State, err error) {
	err = askCoordinator(ctx, c, key, &kmsg.ReadShareGroupStateSummaryRequest{
		Version: 1, GroupID: key.Group,
		Topics: []kmsg.ReadShareGroupStateSummaryRequestTopic{{
			TopicID:    key.Topic,
			Partitions: []kmsg.ReadShareGroupStateSummaryRequestTopicPartition{{Partition: key.Partition}},
		}},
	}, func(resp *kmsg.ReadShareGroupStateSummaryResponse) int16 {
		p := resp.Topics[0].Partitions[0]
		state = State{
			StateEpoch: p.StateEpoch, LeaderEpoch: p.LeaderEpoch,
			Start: p.StartOffset, Complete: p.DeliveryCompleteCount,
		}
		return p.ErrorCode
	})
	return state, err
}

// HighWatermark asks a partition's leader, once, for the offset up to which lag is counted.
func (c *Client) HighWatermark(ctx context.Context, topic string, partition int32) (int64, error) {
	resp, err := c.AskLeader(ctx, topic, partition, &kmsg.ListOffsetsRequest{
		Version: 5, ReplicaID: -1,
		Topics: []kmsg.ListOffsetsRequestTopic{{
			Topic: topic,
			Partitions: []kmsg.ListOffsetsRequestTopicPartition{{
				Partition: partition, CurrentLeaderEpoch: -1, Timestamp: -1,
			}},
		}},
	})
	if err != nil {
		return 0, err
	}
	p := resp.(*kmsg.ListOffsetsResponse).Topics[0].Partitions[0]
	return p.Offset, kerr.ErrorForCode(p.ErrorCode)
}

// AskLeader sends one request to the broker that leads a partition.
func (c *Client) AskLeader(
	ctx context.Context, topic string, partition int32, req kmsg.Request,
) (kmsg.Response, error) {
	p := c.broker.Image().Partition(topic, partition)
	if p == nil || p.Leader == metadata.NoBroker {
		return nil, kerr.LeaderNotAvailable
	}
	ctx, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	resp, err := c.broker.Request(ctx, p.Leader, req)
	if err != nil {
		return nil, metadata.Refuse(kerr.NetworkException, "%v", err)
	}
	return resp, nil
}

// askCoordinator sends req until the key's coordinator has answered it. read returns the answer's code.
func askCoordinator[R kmsg.Response](
	ctx context.Context, c *Client, key Key, req kmsg.Request, read func(R) int16,
) error {
	if key.Group == "" { // the coordinator would answer for no partition
		return kerr.InvalidGroupID
	}
	return Retry(ctx, func(ctx context.Context) (again bool, err error) {
		topic := c.broker.Image().Topics.ByName(metadata.ShareStateTopic)
		if topic == nil {
			c.broker.CreateTopic()
			return true, kerr.CoordinatorNotAvailable
		}
		shard := coordinator.PartitionFor(key.String(), int32(len(topic.Partitions)))
		resp, err := c.AskLeader(ctx, topic.Name, shard, req)
		if err != nil {
			return true, kerr.CoordinatorNotAvailable
		}
		code := read(resp.(R))
		if c.mayPass(key, code) {
			return true, kerr.CoordinatorNotAvailable
		}
		return false, kerr.ErrorForCode(code)
	})
}

// Retry calls try until it does not ask to be called again, or the time is up. It returns the last error.
func Retry(ctx context.Context, try func(context.Context) (again bool, err error)) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for backoff := firstBackoff; ; backoff = min(2*backoff, longestBackoff) {
		again, err := try(ctx)
		if !again || !pause.Sleep(backoff, ctx.Done()) {
			return err
		}
	}
}

// mayPass reports whether a coordinator's refusal is one that another try may not get.
func (c *Client) mayPass(key Key, code int16) bool {
	if code == kerr.UnknownTopicOrPartition.Code { // the coordinator's metadata may be behind
		return c.broker.Image().Topics.ByID(key.Topic).Partition(key.Partition) != nil
	}
	return slices.Contains([]int16{
		kerr.NotCoordinator.Code, kerr.CoordinatorLoadInProgress.Code, kerr.CoordinatorNotAvailable.Code,
	}, code)
}

package sharestate

import (
	"errors"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/coordinator"
	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// A Service answers the share state APIs on one broker.
type Service struct {
	Runtime   *coordinator.Runtime[*Shard, Record]
	Authorize api.Authorizer
	Image     func() *metadata.Image
	// Partitions returns the partition count of __share_group_state.
	Partitions func() int32
}

// Register adds the share state APIs to mux.
func (s *Service) Register(mux *api.Mux) {
	api.Handle(mux, 0, 0, s.initialize)
	api.Handle(mux, 0, 0, s.read)
	api.Handle(mux, 0, 1, s.write)
	api.Handle(mux, 0, 0, s.delete)
	api.Handle(mux, 0, 1, s.summarize)
}

// TopicsDeleted removes the state of deleted topics from every active shard.
func (s *Service) TopicsDeleted(deleted map[string]metadata.TopicID) {
	ids := map[metadata.TopicID]bool{}
	for _, id := range deleted {
		ids[id] = true
	}
	for _, shard := range s.Runtime.Stats().Shards {
		coordinator.ScheduleWriteOperation(s.Runtime, "forget-topics", shard.Partition,
			func(sh *Shard) (outcome, error) { return sh.forgetTopics(ids), nil })
	}
}

// A call is one request. Each of its partitions goes to its own shard.
type call struct {
	service *Service
	request *api.Request
	group   string
	op      operation
	// answered ends the request once each partition has its answer.
	answered *api.Countdown
}

// serve lets addAll add the request's partitions, and replies once each has its answer in resp.
func (s *Service) serve(r *api.Request, group string, op operation, resp kmsg.Response, addAll func(*call)) {
	c := &call{service: s, request: r, group: group, op: op, answered: api.NewCountdown(func() { r.Reply(resp) })}
	if group != "" { // Kafka answers for no partition otherwise
		addAll(c)
	}
	c.answered.Finish()
}

// add runs the operation for one partition, and passes what comes of it to answer.
func (c *call) add(topic metadata.TopicID, partition int32, given State, answer func(State, int16, *string)) {
	s, r, key := c.service, c.request, Key{c.group, topic, partition}
	if !s.Authorize(r.Session, kmsg.ACLOperationClusterAction, kmsg.ACLResourceTypeCluster, api.ClusterResource) {
		answer(State{}, kerr.ClusterAuthorizationFailed.Code, nil)
		return
	}
	c.answered.Add()
	shard := coordinator.PartitionFor(key.String(), s.Partitions())
	coordinator.ScheduleWriteOperation(s.Runtime, r.Key.Name(), shard, func(sh *Shard) (outcome, error) {
		switch {
		case partition < 0 || given.LeaderEpoch < 0 || given.StateEpoch < 0 || len(c.group) > math.MaxInt16:
			return outcome{}, metadata.Refuse(kerr.InvalidRequest,
				"The partition or an epoch is negative, or the group id is too long.")
		case s.Image().Topics.ByID(topic).Partition(partition) == nil:
			return outcome{}, errNoPartition
		}
		return c.op(sh, key, given)
	}).Then(func(state State, err error) {
		code := coordinator.ErrorCode(err)
		if errors.Is(err, errNoPartition) {
			code = kerr.UnknownTopicOrPartition.Code
		}
		if code == kerr.NotCoordinator.Code {
			r.Misroute(api.Item{Kind: api.ShareStateItem, Name: key.String()})
		}
		_, message := metadata.Wire(err)
		answer(state, code, message)
		c.answered.Finish()
	})
}

// errNoPartition is not Kafka's own error, which the runtime takes to be about the coordinator's log.
var errNoPartition = errors.New("the partition does not exist")

func (s *Service) initialize(r *api.Request, req *kmsg.InitializeShareGroupStateRequest) {
	type answer = kmsg.InitializeShareGroupStateResponseTopicPartition
	resp := new(kmsg.InitializeShareGroupStateResponse)
	s.serve(r, req.GroupID, (*Shard).initialize, resp, func(c *call) {
		for _, t := range req.Topics {
			answers := make([]answer, len(t.Partitions))
			resp.Topics = append(resp.Topics,
				kmsg.InitializeShareGroupStateResponseTopic{TopicID: t.TopicID, Partitions: answers})
			for i, p := range t.Partitions {
				given := State{StateEpoch: p.StateEpoch, Start: p.StartOffset}
				c.add(t.TopicID, p.Partition, given, func(_ State, code int16, message *string) {
					answers[i] = answer{Partition: p.Partition, ErrorCode: code, ErrorMessage: message}
				})
			}
		}
	})
}

func (s *Service) read(r *api.Request, req *kmsg.ReadShareGroupStateRequest) {
	type answer = kmsg.ReadShareGroupStateResponseTopicPartition
	resp := new(kmsg.ReadShareGroupStateResponse)
	s.serve(r, req.GroupID, (*Shard).read, resp, func(c *call) {
		for _, t := range req.Topics {
			answers := make([]answer, len(t.Partitions))
			resp.Topics = append(resp.Topics,
				kmsg.ReadShareGroupStateResponseTopic{TopicID: t.TopicID, Partitions: answers})
			for i, p := range t.Partitions {
				given := State{LeaderEpoch: p.LeaderEpoch}
				c.add(t.TopicID, p.Partition, given, func(state State, code int16, message *string) {
					answers[i] = answer{
						Partition: p.Partition, ErrorCode: code, ErrorMessage: message,
						StateEpoch: state.StateEpoch, StartOffset: state.Start,
					}
					for _, b := range state.Batches {
						answers[i].StateBatches = append(answers[i].StateBatches, readBatch(b.onWire()))
					}
				})
			}
		}
	})
}

func (s *Service) write(r *api.Request, req *kmsg.WriteShareGroupStateRequest) {
	type answer = kmsg.WriteShareGroupStateResponseTopicPartition
	resp := new(kmsg.WriteShareGroupStateResponse)
	s.serve(r, req.GroupID, (*Shard).write, resp, func(c *call) {
		for _, t := range req.Topics {
			answers := make([]answer, len(t.Partitions))
			resp.Topics = append(resp.Topics,
				kmsg.WriteShareGroupStateResponseTopic{TopicID: t.TopicID, Partitions: answers})
			for i, p := range t.Partitions {
				given := State{
					StateEpoch: p.StateEpoch, LeaderEpoch: p.LeaderEpoch,
					Start: p.StartOffset, Complete: p.DeliveryCompleteCount,
				}
				for _, b := range p.StateBatches {
					given.Batches = append(given.Batches, batchOf(b))
				}
				c.add(t.TopicID, p.Partition, given, func(_ State, code int16, message *string) {
					answers[i] = answer{Partition: p.Partition, ErrorCode: code, ErrorMessage: message}
				})
			}
		}
	})
}

func (s *Service) delete(r *api.Request, req *kmsg.DeleteShareGroupStateRequest) {
	type answer = kmsg.DeleteShareGroupStateResponseTopicPartition
	resp := new(kmsg.DeleteShareGroupStateResponse)
	s.serve(r, req.GroupID, (*Shard).delete, resp, func(c *call) {
		for _, t := range req.Topics {
			answers := make([]answer, len(t.Partitions))
			resp.Topics = append(resp.Topics,
				kmsg.DeleteShareGroupStateResponseTopic{TopicID: t.TopicID, Partitions: answers})
			for i, p := range t.Partitions {
				c.add(t.TopicID, p.Partition, State{}, func(_ State, code int16, message *string) {
					answers[i] = answer{Partition: p.Partition, ErrorCode: code, ErrorMessage: message}
				})
			}
		}
	})
}

func (s *Service) summarize(r *api.Request, req *kmsg.ReadShareGroupStateSummaryRequest) {
	type answer = kmsg.ReadShareGroupStateSummaryResponseTopicPartition
	resp := new(kmsg.ReadShareGroupStateSummaryResponse)
	s.serve(r, req.GroupID, (*Shard).summarize, resp, func(c *call) {
		for _, t := range req.Topics {
			answers := make([]answer, len(t.Partitions))
			resp.Topics = append(resp.Topics,
				kmsg.ReadShareGroupStateSummaryResponseTopic{TopicID: t.TopicID, Partitions: answers})
			for i, p := range t.Partitions {
				c.add(t.TopicID, p.Partition, State{}, func(state State, code int16, message *string) {
					if code != 0 {
						state.Complete = Unknown
					}
					answers[i] = answer{
						Partition: p.Partition, ErrorCode: code, ErrorMessage: message,
						StateEpoch: state.StateEpoch, LeaderEpoch: state.LeaderEpoch,
						StartOffset: state.Start, DeliveryCompleteCount: state.Complete,
					}
				})
			}
		}
	})
}

// The two forms of a batch on the wire, which convert to each other.
type (
	writtenBatch = kmsg.WriteShareGroupStateRequestTopicPartitionStateBatch
	readBatch    = kmsg.ReadShareGroupStateResponseTopicPartitionStateBatch
)

func (b Batch) onWire() writtenBatch {
	return writtenBatch{FirstOffset: b.First, LastOffset: b.Last, DeliveryState: b.State, DeliveryCount: b.Deliveries}
}

func batchOf(b writtenBatch) Batch {
	return Batch{b.FirstOffset, b.LastOffset, b.DeliveryState, b.DeliveryCount}
}

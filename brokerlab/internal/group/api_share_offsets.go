package group

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/kroute/kroute/brokerlab/coordinator"
	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
	"github.com/kroute/kroute/brokerlab/internal/sharestate"
)

type (
	wantedShareTopic = kmsg.DescribeShareGroupOffsetsRequestGroupTopic
	shareTopic       = kmsg.DescribeShareGroupOffsetsResponseGroupTopic
	shareOffset      = kmsg.DescribeShareGroupOffsetsResponseGroupTopicPartition
)

// describeShareOffsets needs the group's shard only to list its partitions. As on
// Kafka, any broker answers for partitions that the request names.
func (s *Service) describeShareOffsets(r *api.Request, req *kmsg.DescribeShareGroupOffsetsRequest) {
	s.ShareState.Go(func(ctx context.Context) {
		resp := new(kmsg.DescribeShareGroupOffsetsResponse)
		var calls errgroup.Group
		calls.SetLimit(concurrentCalls)
		for _, g := range req.Groups {
			err := s.checkShare(r, kmsg.ACLOperationDescribe, g.GroupID)
			wanted := g.Topics
			if err == nil && wanted == nil {
				wanted, err = s.readyTopics(ctx, r, g.GroupID)
			}
			answer := kmsg.DescribeShareGroupOffsetsResponseGroup{
				GroupID: g.GroupID, ErrorCode: codeFor(r, g.GroupID, err),
			}
			if err == nil {
				for _, t := range wanted {
					answer.Topics = append(answer.Topics, s.describeShareTopic(ctx, r, g.GroupID, t, &calls))
				}
			}
			resp.Groups = append(resp.Groups, answer)
		}
		_ = calls.Wait() // each failure is in its partition's answer
		r.Reply(resp)
	})
}

// readyTopics returns the partitions in which a group has state, of the topics that the client may describe.
func (s *Service) readyTopics(ctx context.Context, r *api.Request, id string) (wanted []wantedShareTopic, err error) {
	shard := coordinator.PartitionFor(id, s.Partitions())
	ready, err := coordinator.ScheduleReadOperation(s.Runtime, shard, func(sh *Shard, v view) (assignment, error) {
		if g, ok := groupAs[*shareGroup](sh, v, id); ok {
			return g.known(v).ready, nil
		}
		return nil, nil
	}).Wait(ctx)
	for _, t := range ready.named(&s.Image().Topics).TopicPartitions {
		if s.mayTopic(r, kmsg.ACLOperationDescribe, t.Topic) {
			wanted = append(wanted, wantedShareTopic{Topic: t.Topic, Partitions: t.Partitions})
		}
	}
	return wanted, err
}

// describeShareTopic returns an answer that is whole once calls have ended.
func (s *Service) describeShareTopic(
	ctx context.Context, r *api.Request, id string, wanted wantedShareTopic, calls *errgroup.Group,
) shareTopic {
	answer := shareTopic{Topic: wanted.Topic, Partitions: make([]shareOffset, len(wanted.Partitions))}
	t, allowed := s.Image().Topics.ByName(wanted.Topic), s.mayTopic(r, kmsg.ACLOperationDescribe, wanted.Topic)
	for i, index := range wanted.Partitions {
		out := &answer.Partitions[i]
		*out = shareOffset{Partition: index, StartOffset: sharestate.Unknown, Lag: sharestate.Unknown}
		switch {
		case !allowed:
			out.ErrorCode = kerr.TopicAuthorizationFailed.Code
		case t != nil:
			answer.TopicID = t.ID
			calls.Go(func() error {
				s.readShareOffset(ctx, sharestate.Key{Group: id, Topic: t.ID, Partition: index}, t.Name, out)
				return nil
			})
		}
	}
	return answer
}

// readShareOffset leaves the offset unknown, with no error, if its share coordinator does not answer. So does Kafka.
func (s *Service) readShareOffset(ctx context.Context, key sharestate.Key, topic string, out *shareOffset) {
	state, err := s.ShareState.Summary(ctx, key)
	if err != nil {
		return
	}
	out.StartOffset, out.LeaderEpoch = state.Start, state.LeaderEpoch
	if state.Start == sharestate.Unknown || state.Complete == sharestate.Unknown {
		return
	}
	end, err := s.ShareState.HighWatermark(ctx, topic, key.Partition)
	if err != nil {
		*out = shareOffset{Partition: key.Partition, Lag: sharestate.Unknown}
		out.ErrorCode, out.ErrorMessage = metadata.Wire(err)
		return
	}
	out.Lag = end - state.Start - int64(state.Complete)
}

// shareTopicNamed returns a topic whose share offsets the client may change.
func (s *Service) shareTopicNamed(r *api.Request, name string) (*metadata.Topic, error) {
	t := s.Image().Topics.ByName(name)
	switch {
	case !s.mayTopic(r, kmsg.ACLOperationRead, name):
		return nil, kerr.TopicAuthorizationFailed
	case t == nil:
		return nil, kerr.UnknownTopicOrPartition
	}
	return t, nil
}

// changeShareOffsets lets start begin a job on the group's shard, runs it, and passes it to reply.
func (s *Service) changeShareOffsets(
	r *api.Request, action kmsg.ACLOperation, id string,
	start func(*Shard) (write, *shareJob, error), reply func(*shareJob, error),
) {
	if err := s.checkShare(r, action, id); err != nil {
		reply(nil, err)
		return
	}
	writeGroup(s, r, action, id, start, func(job *shareJob, err error) {
		if err != nil {
			reply(nil, err)
			return
		}
		s.runJob(job, func(err error) { reply(job, err) })
	})
}

func (s *Service) alterShareOffsets(r *api.Request, req *kmsg.AlterShareGroupOffsetsRequest) {
	resp, starts := new(kmsg.AlterShareGroupOffsetsResponse), map[partition]int64{}
	for _, wanted := range req.Topics {
		answer := kmsg.AlterShareGroupOffsetsResponseTopic{Topic: wanted.Topic}
		t, err := s.shareTopicNamed(r, wanted.Topic)
		if err == nil {
			answer.TopicID = t.ID
		}
		for _, p := range wanted.Partitions {
			out := kmsg.AlterShareGroupOffsetsResponseTopicPartition{Partition: p.Partition}
			switch {
			case err != nil:
				out.ErrorCode = metadata.Code(err)
			case t.Partition(p.Partition) == nil:
				out.ErrorCode = kerr.UnknownTopicOrPartition.Code
			default:
				starts[partition{t.ID, p.Partition}] = p.StartOffset
			}
			answer.Partitions = append(answer.Partitions, out)
		}
		resp.Topics = append(resp.Topics, answer)
	}
	s.changeShareOffsets(r, kmsg.ACLOperationRead, req.GroupID, func(sh *Shard) (write, *shareJob, error) {
		return sh.alterShareOffsets(req.GroupID, starts, &s.Image().Topics)
	}, func(_ *shareJob, err error) {
		if err != nil {
			resp.Topics, resp.ErrorCode, resp.ErrorMessage = nil, codeFor(r, req.GroupID, err), messageOf(err)
		}
		r.Reply(resp)
	})
}

func (s *Service) deleteShareOffsets(r *api.Request, req *kmsg.DeleteShareGroupOffsetsRequest) {
	answers := make([]kmsg.DeleteShareGroupOffsetsResponseTopic, len(req.Topics))
	ids := make([]metadata.TopicID, len(req.Topics))
	for i, wanted := range req.Topics {
		t, err := s.shareTopicNamed(r, wanted.Topic)
		answers[i] = kmsg.DeleteShareGroupOffsetsResponseTopic{Topic: wanted.Topic, ErrorCode: metadata.Code(err)}
		if err == nil {
			ids[i] = t.ID
		}
	}
	s.changeShareOffsets(r, kmsg.ACLOperationDelete, req.GroupID, func(sh *Shard) (write, *shareJob, error) {
		chosen := func(topic metadata.TopicID) bool { return slices.Contains(ids, topic) }
		return sh.deleteShareOffsets(req.GroupID, chosen, &s.Image().Topics)
	}, func(job *shareJob, err error) {
		if err != nil {
			r.Reply(&kmsg.DeleteShareGroupOffsetsResponse{
				ErrorCode: codeFor(r, req.GroupID, err), ErrorMessage: messageOf(err),
			})
			return
		}
		for i, id := range ids {
			answer := &answers[i]
			if job != nil && slices.ContainsFunc(job.partitions, func(p partition) bool { return p.topic == id }) {
				answer.TopicID = id
			} else if answer.ErrorCode == 0 {
				answer.ErrorCode = kerr.UnknownTopicOrPartition.Code
				answer.ErrorMessage = new("The group has no offsets in the topic.")
			}
		}
		r.Reply(&kmsg.DeleteShareGroupOffsetsResponse{Topics: answers})
	})
}

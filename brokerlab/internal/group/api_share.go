package group

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/coordinator"
	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

func (s *Service) registerShare(mux *api.Mux) {
	api.Handle(mux, 1, 1, s.shareGroupHeartbeat)
	api.Handle(mux, 1, 1, s.shareGroupDescribe)
	api.Handle(mux, 0, 1, s.describeShareOffsets)
	api.Handle(mux, 0, 0, s.alterShareOffsets)
	api.Handle(mux, 0, 0, s.deleteShareOffsets)
}

// checkShare says whether share groups are on, and the client may do action to this one.
func (s *Service) checkShare(r *api.Request, action kmsg.ACLOperation, id string) error {
	switch {
	case s.Image().Features[metadata.ShareVersion] == 0:
		return kerr.UnsupportedVersion
	case !s.mayGroup(r, action, id):
		return kerr.GroupAuthorizationFailed
	}
	return nil
}

func (s *Service) shareGroupHeartbeat(r *api.Request, req *kmsg.ShareGroupHeartbeatRequest) {
	reply := func(answer shareAnswer, err error) {
		if err != nil {
			r.Reply(&kmsg.ShareGroupHeartbeatResponse{
				ErrorCode: codeFor(r, req.GroupID, err), ErrorMessage: messageOf(err),
			})
			return
		}
		s.runJob(answer.job, func(error) {}) // a later heartbeat gets the partitions, or tries again
		r.Reply(answer.resp)
	}
	hidden := func(topic string) bool { return !s.mayTopic(r, kmsg.ACLOperationDescribe, topic) }
	err := s.checkShare(r, kmsg.ACLOperationRead, req.GroupID)
	if err == nil && slices.ContainsFunc(req.SubscribedTopicNames, hidden) {
		err = kerr.TopicAuthorizationFailed
	}
	if err == nil {
		err = checkShareBeat(req)
	}
	if err != nil {
		reply(shareAnswer{}, err)
		return
	}
	from := clientOf(r)
	writeGroup(s, r, kmsg.ACLOperationRead, req.GroupID, func(sh *Shard) (write, shareAnswer, error) {
		return sh.shareHeartbeat(req, from, &s.Image().Topics)
	}, reply)
}

func (s *Service) shareGroupDescribe(r *api.Request, req *kmsg.ShareGroupDescribeRequest) {
	groups, image := make([]kmsg.ShareGroupDescribeResponseGroup, len(req.GroupIDs)), s.Image()
	b := batch{
		size: len(groups), id: func(i int) string { return req.GroupIDs[i] }, action: kmsg.ACLOperationDescribe,
		fail: func(i int, err error) {
			id := req.GroupIDs[i]
			if id == "" && !errors.Is(err, kerr.GroupAuthorizationFailed) {
				err = kerr.InvalidGroupID
			}
			groups[i] = kmsg.ShareGroupDescribeResponseGroup{
				GroupID: id, ErrorCode: codeFor(r, id, err),
				ErrorMessage: messageOf(err), AuthorizedOperations: operationsNotAsked,
			}
		},
		done: func() { r.Reply(&kmsg.ShareGroupDescribeResponse{Groups: groups}) },
	}
	if image.Features[metadata.ShareVersion] == 0 {
		for i := range groups {
			b.fail(i, kerr.UnsupportedVersion)
		}
		b.done()
		return
	}
	s.readBatch(r, b, func(sh *Shard, v view, i int) error {
		d := &groups[i]
		d.GroupID = req.GroupIDs[i]
		d.AuthorizedOperations = s.authorizedOperations(r, req.IncludeAuthorizedOperations, d.GroupID)
		err := sh.describeShare(v, &image.Topics, d)
		for _, m := range d.Members {
			for _, t := range m.Assignment.TopicPartitions {
				if !s.mayTopic(r, kmsg.ACLOperationDescribe, t.Topic) {
					return metadata.Refuse(kerr.TopicAuthorizationFailed,
						"The group reads a topic that the client may not describe.")
				}
			}
		}
		return err
	})
}

// deleteBatch deletes groups of any kind. Share groups come last, since they take more than one write.
func (s *Service) deleteBatch(r *api.Request, b batch) {
	isShare, others := make([]bool, b.size), b
	others.fail = func(i int, err error) {
		isShare[i] = false
		b.fail(i, err)
	}
	others.done = func() {
		var indexes []int
		for i := range b.size {
			if isShare[i] {
				indexes = append(indexes, i)
			}
		}
		s.deleteShareGroups(b, indexes)
	}
	s.writeBatch(r, others, func(sh *Shard, i int) ([]Record, error) {
		if _, isShare[i] = groupAs[*shareGroup](sh, latest, b.id(i)); isShare[i] {
			return nil, nil
		}
		return sh.deleteGroup(b.id(i))
	})
}

// deleteShareGroups deletes the groups with these indexes, one after another, and then ends the batch.
// A group goes only once the share coordinators have deleted its state.
func (s *Service) deleteShareGroups(b batch, indexes []int) {
	if len(indexes) == 0 {
		b.done()
		return
	}
	id := b.id(indexes[0])
	step := func(sh *Shard) (result[*shareJob], error) {
		w, job, err := sh.deleteShareOffsets(id, func(metadata.TopicID) bool { return true }, &s.Image().Topics)
		if err == nil && job == nil {
			w.Records, err = sh.deleteGroup(id)
		}
		return result[*shareJob]{Write: w, Response: job}, err
	}
	next := func(err error) {
		if err != nil {
			b.fail(indexes[0], err)
		}
		s.deleteShareGroups(b, indexes[1:])
	}
	shard := coordinator.PartitionFor(id, s.Partitions())
	coordinator.ScheduleWriteOperation(s.Runtime, "delete-share-group", shard, step).
		Then(func(job *shareJob, err error) {
			if job == nil {
				next(err)
				return
			}
			s.runJob(job, func(err error) {
				if err != nil {
					next(err)
				} else {
					s.deleteShareGroups(b, indexes) // this time it has no state
				}
			})
		})
}

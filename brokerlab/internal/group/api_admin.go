package group

import (
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/coordinator"
	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// operationsNotAsked stands for authorized operations that were not requested.
const operationsNotAsked = math.MinInt32

func (s *Service) listGroups(r *api.Request, req *kmsg.ListGroupsRequest) {
	seesAll := s.Authorize(r.Session, kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeCluster, api.ClusterResource)
	passes := func(filter []string, value string) bool {
		return len(filter) == 0 ||
			slices.ContainsFunc(filter, func(f string) bool { return strings.EqualFold(strings.TrimSpace(f), value) })
	}
	listing := coordinator.ScheduleReadAllOperation(s.Runtime, (*Shard).list)
	listing.Then(func(groups []kmsg.ListGroupsResponseGroup, err error) {
		groups = slices.DeleteFunc(groups, func(g kmsg.ListGroupsResponseGroup) bool {
			return !passes(req.StatesFilter, g.GroupState) || !passes(req.TypesFilter, g.GroupType) ||
				!seesAll && !s.mayGroup(r, kmsg.ACLOperationDescribe, g.Group)
		})
		r.Reply(&kmsg.ListGroupsResponse{ErrorCode: coordinator.ErrorCode(err), Groups: groups})
	})
}

// authorizedOperations returns a bit for each thing that the client may do to a group.
func (s *Service) authorizedOperations(r *api.Request, asked bool, id string) (bits int32) {
	if !asked {
		return operationsNotAsked
	}
	for _, op := range []kmsg.ACLOperation{
		kmsg.ACLOperationRead, kmsg.ACLOperationDescribe, kmsg.ACLOperationDelete,
		kmsg.ACLOperationDescribeConfigs, kmsg.ACLOperationAlterConfigs,
	} {
		if s.mayGroup(r, op, id) {
			bits |= 1 << op
		}
	}
	return bits
}

func (s *Service) describeGroups(r *api.Request, req *kmsg.DescribeGroupsRequest) {
	groups := make([]kmsg.DescribeGroupsResponseGroup, len(req.Groups))
	s.readBatch(r, batch{
		size: len(groups), id: func(i int) string { return req.Groups[i] }, action: kmsg.ACLOperationDescribe,
		fail: func(i int, err error) {
			groups[i] = kmsg.DescribeGroupsResponseGroup{
				Group: req.Groups[i], ErrorCode: codeFor(r, req.Groups[i], err),
				ErrorMessage: messageOf(err), AuthorizedOperations: operationsNotAsked,
			}
			if errors.Is(err, kerr.GroupIDNotFound) {
				groups[i].State = string(dead)
				if r.Version < 6 {
					groups[i].ErrorCode = 0
					operations := s.authorizedOperations(r, req.IncludeAuthorizedOperations, req.Groups[i])
					groups[i].AuthorizedOperations = operations
				}
			}
		},
		done: func() { r.Reply(&kmsg.DescribeGroupsResponse{Groups: groups}) },
	}, func(sh *Shard, v view, i int) error {
		groups[i].Group = req.Groups[i]
		groups[i].AuthorizedOperations = s.authorizedOperations(r, req.IncludeAuthorizedOperations, req.Groups[i])
		return sh.describeClassic(v, &groups[i])
	})
}

func (s *Service) consumerGroupDescribe(r *api.Request, req *kmsg.ConsumerGroupDescribeRequest) {
	groups, topics := make([]kmsg.ConsumerGroupDescribeResponseGroup, len(req.Groups)), &s.Image().Topics
	if !s.servesConsumerGroups() {
		for i, id := range req.Groups {
			groups[i] = kmsg.ConsumerGroupDescribeResponseGroup{
				Group: id, ErrorCode: kerr.UnsupportedVersion.Code, AuthorizedOperations: operationsNotAsked,
			}
		}
		r.Reply(&kmsg.ConsumerGroupDescribeResponse{Groups: groups})
		return
	}
	hidden := func(t kmsg.AssignmentTopicPartition) bool { return !s.mayTopic(r, kmsg.ACLOperationDescribe, t.Topic) }
	s.readBatch(r, batch{
		size: len(groups), id: func(i int) string { return req.Groups[i] }, action: kmsg.ACLOperationDescribe,
		fail: func(i int, err error) {
			if req.Groups[i] == "" && !errors.Is(err, kerr.GroupAuthorizationFailed) {
				err = kerr.InvalidGroupID
			}
			groups[i] = kmsg.ConsumerGroupDescribeResponseGroup{
				Group: req.Groups[i], ErrorCode: codeFor(r, req.Groups[i], err),
				ErrorMessage: messageOf(err), AuthorizedOperations: operationsNotAsked,
			}
		},
		done: func() { r.Reply(&kmsg.ConsumerGroupDescribeResponse{Groups: groups}) },
	}, func(sh *Shard, v view, i int) error {
		d := &groups[i]
		d.Group = req.Groups[i]
		d.AuthorizedOperations = s.authorizedOperations(r, req.IncludeAuthorizedOperations, req.Groups[i])
		err := sh.describeConsumer(v, topics, d)
		for _, m := range d.Members {
			if slices.ContainsFunc(m.Assignment.TopicPartitions, hidden) ||
				slices.ContainsFunc(m.TargetAssignment.TopicPartitions, hidden) {
				return metadata.Refuse(kerr.TopicAuthorizationFailed,
					"The group reads a topic that the client may not describe.")
			}
		}
		return err
	})
}

func (s *Service) deleteGroups(r *api.Request, req *kmsg.DeleteGroupsRequest) {
	var groups []kmsg.DeleteGroupsResponseGroup
	seen := map[string]bool{}
	for _, id := range req.Groups {
		if !seen[id] {
			seen[id], groups = true, append(groups, kmsg.DeleteGroupsResponseGroup{Group: id})
		}
	}
	s.deleteBatch(r, batch{
		size: len(groups), id: func(i int) string { return groups[i].Group }, action: kmsg.ACLOperationDelete,
		fail: func(i int, err error) {
			groups[i].ErrorCode, groups[i].ErrorMessage = codeFor(r, groups[i].Group, err), messageOf(err)
		},
		done: func() { r.Reply(&kmsg.DeleteGroupsResponse{Groups: groups}) },
	})
}

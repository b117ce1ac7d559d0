package group

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

func (s *Service) joinGroup(r *api.Request, req *kmsg.JoinGroupRequest) {
	reply := func(resp *kmsg.JoinGroupResponse) {
		if resp.Protocol == nil && r.Version < 7 {
			resp.Protocol = new("") // not yet nullable
		}
		r.Reply(resp)
	}
	fail := func(_ struct{}, err error) {
		if err != nil {
			reply(&kmsg.JoinGroupResponse{
				ErrorCode: codeFor(r, req.Group, err), Generation: -1, MemberID: req.MemberID,
			})
		}
	}
	j := joining{req, clientOf(r), reply, s.visibleTo(r)}
	writeGroup(s, r, kmsg.ACLOperationRead, req.Group, func(sh *Shard) (write, struct{}, error) {
		if err := s.Config.checkJoin(j); err != nil {
			return write{}, struct{}{}, err
		}
		w, err := sh.join(j)
		return w, struct{}{}, err
	}, fail)
}

func (cfg Config) checkJoin(j joining) error {
	if session := millis(j.SessionTimeoutMillis); session < cfg.MinSessionTimeout || session > cfg.MaxSessionTimeout {
		return kerr.InvalidSessionTimeout
	}
	longest := max(len(j.client.id), len(text(j.InstanceID)), len(j.ProtocolType))
	for _, p := range j.Protocols {
		longest = max(longest, len(p.Name))
	}
	if longest > maxIDBytes {
		return kerr.InvalidRequest
	}
	return nil
}

func (s *Service) syncGroup(r *api.Request, req *kmsg.SyncGroupRequest) {
	if r.Version >= 5 && (req.ProtocolType == nil || req.Protocol == nil) {
		r.Reply(syncError(kerr.InconsistentGroupProtocol))
		return
	}
	writeGroup(s, r, kmsg.ACLOperationRead, req.Group, func(sh *Shard) (write, struct{}, error) {
		w, err := sh.sync(req, func(resp *kmsg.SyncGroupResponse) { r.Reply(resp) })
		return w, struct{}{}, err
	}, func(_ struct{}, err error) {
		if errors.Is(err, kerr.CoordinatorLoadInProgress) {
			err = kerr.RebalanceInProgress // clients do not retry a SyncGroup
		}
		if err != nil {
			r.Reply(&kmsg.SyncGroupResponse{ErrorCode: codeFor(r, req.Group, err)})
		}
	})
}

func (s *Service) heartbeat(r *api.Request, req *kmsg.HeartbeatRequest) {
	writeGroup(s, r, kmsg.ACLOperationRead, req.Group, func(sh *Shard) (write, int16, error) {
		code, err := sh.heartbeat(req)
		return write{}, code, err
	}, func(code int16, err error) {
		// The member's session starts afresh after a load, so it need not know of one.
		if err != nil && !errors.Is(err, kerr.CoordinatorLoadInProgress) {
			code = codeFor(r, req.Group, err)
		}
		r.Reply(&kmsg.HeartbeatResponse{ErrorCode: code})
	})
}

func (s *Service) leaveGroup(r *api.Request, req *kmsg.LeaveGroupRequest) {
	leaving := req.Members
	if r.Version < 3 {
		leaving = []kmsg.LeaveGroupRequestMember{{MemberID: req.MemberID}}
	}
	writeGroup(s, r, kmsg.ACLOperationRead, req.Group, func(sh *Shard) (write, []kmsg.LeaveGroupResponseMember, error) {
		w, members := sh.leave(req.Group, leaving)
		return w, members, nil
	}, func(members []kmsg.LeaveGroupResponseMember, err error) {
		resp := &kmsg.LeaveGroupResponse{ErrorCode: codeFor(r, req.Group, err), Members: members}
		if err == nil && r.Version < 3 {
			resp.ErrorCode = members[0].ErrorCode
		}
		r.Reply(resp)
	})
}

// visibleTo returns a test of whether the sender of r may know of a topic.
func (s *Service) visibleTo(r *api.Request) func(topic string) bool {
	return func(topic string) bool { return s.mayTopic(r, kmsg.ACLOperationDescribe, topic) }
}

func (s *Service) servesConsumerGroups() bool { return s.Image().Features[metadata.GroupVersion] > 0 }

func (s *Service) consumerGroupHeartbeat(r *api.Request, req *kmsg.ConsumerGroupHeartbeatRequest) {
	reply := func(resp *kmsg.ConsumerGroupHeartbeatResponse, err error) {
		if err != nil {
			resp = &kmsg.ConsumerGroupHeartbeatResponse{
				ErrorCode: codeFor(r, req.Group, err), ErrorMessage: messageOf(err),
			}
		}
		r.Reply(resp)
	}
	visible := s.visibleTo(r)
	err := s.Config.checkBeat(req, r.Version)
	if !s.servesConsumerGroups() {
		err = kerr.UnsupportedVersion
	} else if !s.mayGroup(r, kmsg.ACLOperationRead, req.Group) {
		err = kerr.GroupAuthorizationFailed
	} else if slices.ContainsFunc(req.SubscribedTopicNames, func(topic string) bool { return !visible(topic) }) {
		err = kerr.TopicAuthorizationFailed
	}
	if err != nil {
		reply(nil, err)
		return
	}
	from := clientOf(r)
	writeGroup(s, r, kmsg.ACLOperationRead, req.Group,
		func(sh *Shard) (write, *kmsg.ConsumerGroupHeartbeatResponse, error) {
			return sh.consumerHeartbeat(beat{req, from, s.Image(), visible})
		}, reply)
}

package group

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/coordinator"
)

// classicMember finds the sender of a SyncGroup or Heartbeat.
func (s *Shard) classicMember(
	id string, generation int32, member string, instance *string,
) (*classicGroup, *classicMember, error) {
	c, ok := groupAs[*classicGroup](s, latest, id)
	if !ok {
		return nil, nil, kerr.UnknownMemberID
	}
	m, err := c.memberOf(generation, member, instance)
	return c, m, err
}

// sync handles SyncGroup. Unless it fails, it answers through reply, once the
// leader's assignment is committed.
func (s *Shard) sync(req *kmsg.SyncGroupRequest, reply func(*kmsg.SyncGroupResponse)) (write, error) {
	if c, ok := groupAs[*consumerGroup](s, latest, req.Group); ok {
		return c.sync(req, reply)
	}
	c, m, err := s.classicMember(req.Group, req.Generation, req.MemberID, req.InstanceID)
	switch {
	case err != nil:
		return write{}, err
	case req.ProtocolType != nil && *req.ProtocolType != c.protocolType,
		req.Protocol != nil && *req.Protocol != c.protocol:
		return write{}, kerr.InconsistentGroupProtocol
	case c.state == preparing:
		return write{}, kerr.RebalanceInProgress
	}
	m.answerSync(syncError(kerr.RebalanceInProgress))
	m.sync, m.owesSync = reply, false
	if c.state == stable {
		c.deliverAssignment(m)
	} else if m.id == c.leader {
		return c.storeAssignment(req.GroupAssignment), nil
	}
	return write{}, nil
}

func (c *classicGroup) storeAssignment(assignments []kmsg.SyncGroupRequestGroupAssignment) write {
	byMember := make(map[string][]byte, len(assignments))
	for _, a := range assignments {
		byMember[a.MemberID] = a.MemberAssignment
	}
	generation := c.generation
	record := c.record(func(m *classicMember) []byte { return byMember[m.id] })
	return write{Records: []Record{record}, OnOutcome: func(err error) {
		if c.state != completing || c.generation != generation {
			return
		}
		if err != nil {
			for _, m := range c.members {
				c.releaseSync(m, syncError(err))
			}
			c.membersChanged() // nobody has rejoined, so it has nothing to store
			return
		}
		c.enter(stable)
		for _, m := range c.members {
			m.assignment = byMember[m.id]
			c.deliverAssignment(m)
		}
	}}
}

func (c *classicGroup) deliverAssignment(m *classicMember) {
	c.releaseSync(m, &kmsg.SyncGroupResponse{
		ProtocolType: new(c.protocolType), Protocol: new(c.protocol), MemberAssignment: m.assignment,
	})
}

// releaseSync answers a parked SyncGroup. Its sender could not heartbeat while
// it waited, so its session starts again.
func (c *classicGroup) releaseSync(m *classicMember, resp *kmsg.SyncGroupResponse) {
	if m.sync != nil {
		m.answerSync(resp)
		c.keepAlive(m)
	}
}

// evictUnsynced removes the members that joined but never asked for their assignment.
func (c *classicGroup) evictUnsynced() write {
	late := slices.DeleteFunc(slices.Clone(c.members), func(m *classicMember) bool { return !m.owesSync })
	if len(late) == 0 || c.state == preparing {
		return write{}
	}
	for _, m := range late {
		c.remove(m, kerr.UnknownMemberID)
	}
	return c.membersChanged()
}

// heartbeat handles the classic Heartbeat, and returns its error code.
func (s *Shard) heartbeat(req *kmsg.HeartbeatRequest) (int16, error) {
	if c, ok := groupAs[*consumerGroup](s, latest, req.Group); ok {
		return c.heartbeat(req)
	}
	c, m, err := s.classicMember(req.Group, req.Generation, req.MemberID, req.InstanceID)
	if err != nil {
		return 0, err
	}
	if !m.isNew {
		c.keepAlive(m)
	}
	if c.state == preparing {
		return kerr.RebalanceInProgress.Code, nil
	}
	return 0, nil
}

// leave handles LeaveGroup for a group of any kind. A static member may
// be named by its instance id alone.
func (s *Shard) leave(id string, leaving []kmsg.LeaveGroupRequestMember) (write, []kmsg.LeaveGroupResponseMember) {
	var w write
	errs := slices.Repeat([]error{kerr.UnknownMemberID}, len(leaving))
	if g := s.group(latest, id); g != nil {
		w, errs = s.kindOf(latest, g).leave(leaving)
	}
	results := make([]kmsg.LeaveGroupResponseMember, len(leaving))
	for i, m := range leaving {
		code := coordinator.ErrorCode(errs[i])
		results[i] = kmsg.LeaveGroupResponseMember{MemberID: m.MemberID, InstanceID: m.InstanceID, ErrorCode: code}
	}
	return w, results
}

// dismiss removes a member that leaves, or withdraws its invitation.
func (c *classicGroup) dismiss(id string, instance *string) error {
	if c.invited[id] {
		delete(c.invited, id)
		c.cancel(sessionTimer, id)
		return nil
	}
	if id == "" && instance != nil {
		if m := c.static(*instance); m != nil {
			id = m.id
		}
	}
	m, err := c.member(id, instance)
	if err == nil {
		c.remove(m, kerr.UnknownMemberID)
	}
	return err
}

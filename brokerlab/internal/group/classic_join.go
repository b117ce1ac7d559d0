package group

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// newMemberTimeout bounds a first join, whose sender may have given up.
const newMemberTimeout = 5 * time.Minute

// A joining is a JoinGroup request with the way to answer it.
type joining struct {
	*kmsg.JoinGroupRequest
	client  client
	reply   func(*kmsg.JoinGroupResponse)
	visible func(topic string) bool
}

// join handles JoinGroup. Unless it fails, it answers through j, maybe much later.
func (s *Shard) join(j joining) (write, error) {
	if c, ok := groupAs[*consumerGroup](s, latest, j.Group); ok && !c.isEmpty() {
		return c.join(j)
	}
	g := s.group(latest, j.Group)
	var other kind // the group of another protocol that has the id
	if _, classic := groupAs[*classicGroup](s, latest, j.Group); g != nil && !classic {
		other = s.kindOf(latest, g)
	}
	switch {
	case other != nil && !other.givesWay():
		return write{}, kerr.InconsistentGroupProtocol
	case g == nil && j.MemberID != "":
		return write{}, kerr.UnknownMemberID
	case j.ProtocolType == "" || len(j.Protocols) == 0:
		return write{}, kerr.InconsistentGroupProtocol
	}
	g = s.ensure(j.Group)
	if other != nil {
		g.classic = nil // an upgrade may have left one
	}
	c := s.classicOf(g)
	if g.stored.Get(latest) != nil || c.state != empty {
		return c.join(j)
	}
	// The id is new to this protocol. Its record goes before the other
	// protocol's tombstones, so that the id is never unused.
	founding := write{Records: []Record{c.record(currentAssignment)}, OnOutcome: func(err error) {
		if err != nil {
			c.dissolve(err)
		}
	}}
	if other != nil {
		founding.Records = append(founding.Records, other.tombstones()...)
	}
	_, err := c.join(j) // the first member of a group causes no record
	return founding, err
}

func (c *classicGroup) join(j joining) (write, error) {
	if !c.accepts(j.ProtocolType, j.Protocols) {
		return write{}, kerr.InconsistentGroupProtocol
	}
	if j.MemberID != "" && !c.invited[j.MemberID] {
		return c.rejoin(j)
	}
	prefix := j.client.id
	if j.InstanceID != nil {
		if j.MemberID != "" {
			return write{}, kerr.UnknownMemberID // static members are never invited
		}
		prefix = *j.InstanceID
		if m := c.static(prefix); m != nil {
			return c.replaceStatic(m, prefix+"-"+j.client.nonce, j), nil
		}
	}
	if len(c.members) >= c.shard.cfg.MaxClassicMembers {
		return write{}, kerr.GroupMaxSizeReached
	}
	id := j.MemberID
	if id == "" {
		id = prefix + "-" + j.client.nonce
		if j.InstanceID == nil && j.client.version >= 4 {
			c.invite(id, millis(j.SessionTimeoutMillis))
			j.reply(joinError(id, kerr.MemberIDRequired))
			return write{}, nil
		}
	}
	delete(c.invited, id)
	m := &classicMember{id: id, instance: j.InstanceID, isNew: true}
	m.update(j)
	c.protocolType, c.newcomer = j.ProtocolType, true
	c.add(m)
	c.expireAfter(m, newMemberTimeout)
	return c.membersChanged(), nil
}

// invite holds a place in the next generation for an id that was just given out.
func (c *classicGroup) invite(id string, session time.Duration) {
	if c.invited == nil {
		c.invited = map[string]bool{}
	}
	c.invited[id] = true
	c.schedule(sessionTimer, id, session, func() write {
		delete(c.invited, id)
		return c.completeJoinIfReady()
	})
}

// update takes a member's latest JoinGroup, and parks it.
func (m *classicMember) update(j joining) {
	m.answerJoin(joinError(m.id, kerr.RebalanceInProgress))
	m.clientID, m.clientHost, m.protocols, m.join = j.client.id, j.client.host, j.Protocols, j.reply
	m.session, m.rebalance = millis(j.SessionTimeoutMillis), millis(j.RebalanceTimeoutMillis)
	if j.RebalanceTimeoutMillis < 0 {
		m.rebalance = m.session
	}
}

func (c *classicGroup) rejoin(j joining) (write, error) {
	m, err := c.member(j.MemberID, j.InstanceID)
	if err != nil {
		return write{}, err
	}
	// A member that changes nothing has lost its answer. But the leader of a
	// stable group rejoins because the topics have changed.
	if sameProtocols(m.protocols, j.Protocols) && (c.state == completing || c.state == stable && m.id != c.leader) {
		j.reply(c.joined(m))
		return write{}, nil
	}
	m.update(j)
	return c.membersChanged(), nil
}

// replaceStatic gives a restarted static member a new id and fences the old
// one. In a stable group it keeps its assignment, and nobody rebalances.
func (c *classicGroup) replaceStatic(m *classicMember, id string, j joining) write {
	m.refuse(kerr.FencedInstanceID)
	before, formerLeader := *m, c.leader
	c.rename(m, id)
	m.update(j)
	c.keepAlive(m)
	if c.state != stable || c.electProtocol() != c.protocol {
		return c.membersChanged()
	}
	return write{Records: []Record{c.record(currentAssignment)}, OnOutcome: func(err error) {
		switch {
		case c.byID[id] != m || c.state != stable: // its join now waits for a rebalance
		case err != nil:
			m.answerJoin(joinError("", err))
			c.rename(m, before.id)
			*m = before
			c.keepAlive(m)
		default:
			resp := c.joined(m)
			if j.client.version >= 9 {
				resp.SkipAssignment = id == c.leader
			} else { // an older client that is told it leads would assign again
				resp.LeaderID, resp.Members = formerLeader, nil
			}
			m.answerJoin(resp)
		}
	}}
}

func (c *classicGroup) rename(m *classicMember, id string) {
	c.cancel(sessionTimer, m.id)
	delete(c.byID, m.id)
	if c.leader == m.id {
		c.leader = id
	}
	m.id, c.byID[id] = id, m
}

// membersChanged starts a rebalance, or moves the running one on.
func (c *classicGroup) membersChanged() write {
	switch c.state {
	case empty:
		c.enter(preparing)
		c.gathering, c.newcomer = true, false
		delay := c.shard.cfg.InitialRebalanceDelay
		c.gather(delay, c.rebalanceTimeout()-delay)
		return write{}
	case completing, stable:
		for _, m := range c.members {
			c.releaseSync(m, syncError(kerr.RebalanceInProgress))
			if c.state == completing {
				m.assignment = nil // it belongs to the generation before last
			}
		}
		c.cancel(syncTimer, "")
		c.enter(preparing)
		c.schedule(joinTimer, "", c.rebalanceTimeout(), c.completeJoin)
	}
	return c.completeJoinIfReady()
}

// gather delays an empty group's first generation while members keep arriving.
func (c *classicGroup) gather(delay, remaining time.Duration) {
	c.schedule(joinTimer, "", delay, func() write {
		if !c.newcomer || remaining <= 0 {
			return c.completeJoin()
		}
		c.newcomer = false
		next := min(c.shard.cfg.InitialRebalanceDelay, remaining)
		c.gather(next, remaining-next)
		return write{}
	})
}

func hasJoined(m *classicMember) bool { return m.join != nil }

func (c *classicGroup) completeJoinIfReady() write {
	if c.gathering || len(c.invited) > 0 ||
		slices.ContainsFunc(c.members, func(m *classicMember) bool { return !hasJoined(m) }) {
		return write{}
	}
	return c.completeJoin()
}

// completeJoin starts the next generation. Static members that have not
// rejoined stay in it until their sessions end.
func (c *classicGroup) completeJoin() write {
	if c.state != preparing {
		return write{}
	}
	c.cancel(joinTimer, "")
	c.gathering = false
	for _, m := range slices.Clone(c.members) {
		if !hasJoined(m) && m.instance == nil {
			c.remove(m, kerr.UnknownMemberID)
		}
	}
	if len(c.members) == 0 {
		c.generation, c.protocol = c.generation+1, ""
		c.enter(empty)
		return write{Records: []Record{c.record(currentAssignment)}}
	}
	if !hasJoined(c.byID[c.leader]) {
		i := slices.IndexFunc(c.members, hasJoined)
		if i < 0 {
			c.schedule(joinTimer, "", max(c.rebalanceTimeout(), time.Second), c.completeJoin)
			return write{}
		}
		c.leader = c.members[i].id
	}
	c.generation, c.protocol = c.generation+1, c.electProtocol()
	c.enter(completing)
	for _, m := range c.members {
		m.isNew, m.owesSync = false, true
		m.answerJoin(c.joined(m))
		c.keepAlive(m)
	}
	c.schedule(syncTimer, "", c.rebalanceTimeout(), c.evictUnsynced)
	return write{}
}

// joined describes the present generation to m. Only the leader sees the members.
func (c *classicGroup) joined(m *classicMember) *kmsg.JoinGroupResponse {
	resp := &kmsg.JoinGroupResponse{
		Generation: c.generation, ProtocolType: new(c.protocolType),
		Protocol: new(c.protocol), LeaderID: c.leader, MemberID: m.id,
	}
	if m.id == c.leader {
		for _, other := range c.members {
			resp.Members = append(resp.Members, kmsg.JoinGroupResponseMember{
				MemberID: other.id, InstanceID: other.instance, ProtocolMetadata: other.metadata(c.protocol),
			})
		}
	}
	return resp
}

package group

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/coordinator"
)

// A state is a group's state, by the name that clients see.
type state string

const (
	empty       state = "Empty"
	preparing   state = "PreparingRebalance"
	completing  state = "CompletingRebalance"
	assigning   state = "Assigning"
	reconciling state = "Reconciling"
	stable      state = "Stable"
	dead        state = "Dead"
)

// consumerProtocol is the protocol type of groups that read topics.
const consumerProtocol = "consumer"

// A classicGroup is the live membership of a group that uses JoinGroup and
// SyncGroup. It changes in place and is never rolled back.
type classicGroup struct {
	shard *Shard
	id    string

	state        state
	stateSince   int64
	generation   int32
	protocolType string
	protocol     string
	leader       string
	members      []*classicMember // in the order they joined
	byID         map[string]*classicMember
	invited      map[string]bool // ids given out with MEMBER_ID_REQUIRED

	gathering bool // waiting out the initial rebalance delay
	newcomer  bool // somebody joined during that wait
}

type classicMember struct {
	id                   string
	instance             *string
	clientID, clientHost string
	session, rebalance   time.Duration
	protocols            []kmsg.JoinGroupRequestProtocol
	assignment           []byte

	isNew    bool // has not yet been part of a generation
	owesSync bool
	join     func(*kmsg.JoinGroupResponse) // its parked requests
	sync     func(*kmsg.SyncGroupResponse)
}

// classicOf returns g's live membership, which starts as what was last stored.
func (s *Shard) classicOf(g *group) *classicGroup {
	if g.classic != nil {
		return g.classic
	}
	c := &classicGroup{shard: s, id: g.id, state: empty, stateSince: -1}
	g.classic = c
	stored := g.stored.Get(latest)
	if stored == nil {
		return c
	}
	c.generation, c.stateSince = stored.Generation, stored.CurrentStateTimestamp
	c.protocolType, c.protocol, c.leader = stored.ProtocolType, text(stored.Protocol), text(stored.Leader)
	for _, m := range stored.Members {
		member := &classicMember{
			id: m.MemberID, instance: m.InstanceID, clientID: m.ClientID, clientHost: m.ClientHost,
			session: millis(m.SessionTimeoutMillis), rebalance: millis(m.RebalanceTimeoutMillis),
			protocols:  []kmsg.JoinGroupRequestProtocol{{Name: c.protocol, Metadata: m.Subscription}},
			assignment: m.Assignment,
		}
		c.state = stable
		c.add(member)
		c.keepAlive(member)
	}
	return c
}

// record stores the group, with each member's assignment taken from assigned.
func (c *classicGroup) record(assigned func(*classicMember) []byte) Record {
	value := &kmsg.GroupMetadataValue{
		Version: 3, ProtocolType: c.protocolType, Generation: c.generation,
		Protocol: nullable(c.protocol), Leader: nullable(c.leader), CurrentStateTimestamp: c.stateSince,
	}
	for _, m := range c.members {
		value.Members = append(value.Members, kmsg.GroupMetadataValueMember{
			MemberID: m.id, InstanceID: m.instance, ClientID: m.clientID, ClientHost: m.clientHost,
			RebalanceTimeoutMillis: int32(m.rebalance.Milliseconds()),
			SessionTimeoutMillis:   int32(m.session.Milliseconds()),
			Subscription:           m.metadata(c.protocol), Assignment: assigned(m),
		})
	}
	return classicRecord{c.id, value}
}

func currentAssignment(m *classicMember) []byte { return m.assignment }

func (c *classicGroup) enter(next state) { c.state, c.stateSince = next, c.shard.now() }

// schedule sets one of the group's timers. It does nothing when it fires if the
// group has been deleted or has changed protocol.
func (c *classicGroup) schedule(kind, member string, delay time.Duration, op func() write) {
	c.shard.host.Schedule(coordinator.TimerKey{Kind: kind, ID: c.id, Member: member}, delay, func() write {
		if current, _ := groupAs[*classicGroup](c.shard, latest, c.id); current != c {
			return write{}
		}
		return op()
	})
}

func (c *classicGroup) cancel(kind, member string) {
	c.shard.host.Cancel(coordinator.TimerKey{Kind: kind, ID: c.id, Member: member})
}

// The kinds of timer of a classic group.
const (
	sessionTimer = "classic-session"
	joinTimer    = "classic-join"
	syncTimer    = "classic-sync"
)

func (c *classicGroup) add(m *classicMember) {
	if c.byID == nil {
		c.byID = map[string]*classicMember{}
	}
	c.members, c.byID[m.id] = append(c.members, m), m
	if c.leader == "" {
		c.leader = m.id
	}
}

// remove takes a member out, and answers its parked requests with err.
func (c *classicGroup) remove(m *classicMember, err error) {
	m.refuse(err)
	c.cancel(sessionTimer, m.id)
	delete(c.byID, m.id)
	c.members = slices.DeleteFunc(c.members, func(other *classicMember) bool { return other == m })
	if c.leader == m.id {
		c.leader = ""
		if len(c.members) > 0 {
			c.leader = c.members[0].id
		}
	}
}

// dissolve empties the group without storing that. It leaves the join and sync
// timers, which an empty group ignores and a later group of this id may own.
func (c *classicGroup) dissolve(err error) {
	for _, m := range slices.Clone(c.members) {
		c.remove(m, err)
	}
	c.state, c.protocolType, c.protocol, c.gathering = empty, "", "", false
}

func (c *classicGroup) static(instance string) *classicMember {
	for _, m := range c.members {
		if m.instance != nil && *m.instance == instance {
			return m
		}
	}
	return nil
}

// member finds the sender of a request.
func (c *classicGroup) member(id string, instance *string) (*classicMember, error) {
	m := c.byID[id]
	if instance != nil {
		if m = c.static(*instance); m != nil && m.id != id {
			return nil, kerr.FencedInstanceID
		}
	}
	if m == nil {
		return nil, kerr.UnknownMemberID
	}
	return m, nil
}

// memberOf finds the sender of a request that names a generation.
func (c *classicGroup) memberOf(generation int32, id string, instance *string) (*classicMember, error) {
	m, err := c.member(id, instance)
	if err == nil && generation != c.generation {
		return nil, kerr.IllegalGeneration
	}
	return m, err
}

// keepAlive restarts a member's session. A parked request counts as a heartbeat.
func (c *classicGroup) keepAlive(m *classicMember) { c.expireAfter(m, m.session) }

func (c *classicGroup) expireAfter(m *classicMember, delay time.Duration) {
	id := m.id // a static member may have another when a failed timer runs again
	c.schedule(sessionTimer, id, delay, func() write {
		switch {
		case c.byID[id] != m:
			return write{}
		case !m.isNew && (m.join != nil || m.sync != nil):
			c.keepAlive(m)
			return write{}
		}
		c.remove(m, kerr.UnknownMemberID)
		return c.membersChanged()
	})
}

func (c *classicGroup) rebalanceTimeout() (longest time.Duration) {
	for _, m := range c.members {
		longest = max(longest, m.rebalance)
	}
	return longest
}

// accepts reports whether a member with these protocols could work with the others.
func (c *classicGroup) accepts(protocolType string, protocols []kmsg.JoinGroupRequestProtocol) bool {
	return (c.state == empty || protocolType == c.protocolType) && slices.ContainsFunc(protocols, c.allSupport)
}

func (c *classicGroup) allSupport(p kmsg.JoinGroupRequestProtocol) bool {
	return !slices.ContainsFunc(c.members, func(m *classicMember) bool { return m.rank(p.Name) < 0 })
}

// electProtocol has each member vote for its favourite among those all support.
func (c *classicGroup) electProtocol() (winner string) {
	var candidates []string
	for _, p := range c.members[0].protocols {
		if c.allSupport(p) {
			candidates = append(candidates, p.Name)
		}
	}
	if len(candidates) == 0 {
		return "" // cannot happen while accepts guards every join
	}
	votes := map[string]int{}
	for _, m := range c.members {
		votes[slices.MinFunc(candidates, func(a, b string) int { return m.rank(a) - m.rank(b) })]++
	}
	return slices.MaxFunc(candidates, func(a, b string) int { return votes[a] - votes[b] })
}

// rank returns a protocol's place in the member's preference, or -1.
func (m *classicMember) rank(protocol string) int {
	return slices.IndexFunc(m.protocols, func(p kmsg.JoinGroupRequestProtocol) bool { return p.Name == protocol })
}

func (m *classicMember) metadata(protocol string) []byte {
	if i := m.rank(protocol); i >= 0 {
		return m.protocols[i].Metadata
	}
	return nil
}

func (m *classicMember) answerJoin(resp *kmsg.JoinGroupResponse) {
	if reply := m.join; reply != nil {
		m.join = nil
		reply(resp)
	}
}

func (m *classicMember) answerSync(resp *kmsg.SyncGroupResponse) {
	if reply := m.sync; reply != nil {
		m.sync = nil
		reply(resp)
	}
}

// refuse answers the member's parked requests with err.
func (m *classicMember) refuse(err error) {
	m.answerJoin(joinError(m.id, err))
	m.answerSync(syncError(err))
}

func joinError(member string, err error) *kmsg.JoinGroupResponse {
	return &kmsg.JoinGroupResponse{ErrorCode: coordinator.ErrorCode(err), Generation: -1, MemberID: member}
}

func syncError(err error) *kmsg.SyncGroupResponse {
	return &kmsg.SyncGroupResponse{ErrorCode: coordinator.ErrorCode(err)}
}

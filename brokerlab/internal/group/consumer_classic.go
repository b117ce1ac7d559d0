package group

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/coordinator"
)

// This file serves the classic members of a consumer group. None of them leads or waits for
// the others: a JoinGroup is a heartbeat that moves the member one step towards its target,
// SyncGroup gives it the result, and Heartbeat tells it when there is another step to take.

// classicTerms are what a classic member has said beyond its subscription.
type classicTerms struct {
	sessionTimeoutMillis int32
	protocols            []kmsg.JoinGroupRequestProtocol // none for a KIP-848 member
}

func (a classicTerms) equal(b classicTerms) bool {
	return a.sessionTimeoutMillis == b.sessionTimeoutMillis && sameProtocols(a.protocols, b.protocols)
}

func sameProtocols(a, b []kmsg.JoinGroupRequestProtocol) bool {
	return slices.EqualFunc(a, b, func(a, b kmsg.JoinGroupRequestProtocol) bool {
		return a.Name == b.Name && bytes.Equal(a.Metadata, b.Metadata)
	})
}

func (a subscription) isClassic() bool { return len(a.classic.protocols) > 0 }

// allSupport reports whether the classic members could agree on p after a downgrade.
func (c *consumerGroup) allSupport(p kmsg.JoinGroupRequestProtocol) bool {
	named := func(other kmsg.JoinGroupRequestProtocol) bool { return other.Name == p.Name }
	for _, m := range c.members.All(latest) {
		if m.isClassic() && !slices.ContainsFunc(m.classic.protocols, named) {
			return false
		}
	}
	return true
}

// join handles JoinGroup. Unless it fails, it answers through j once its write is committed.
func (c *consumerGroup) join(j joining) (write, error) {
	cfg := c.shard.cfg
	if !cfg.Upgrades && !cfg.Downgrades ||
		j.ProtocolType != consumerProtocol || !slices.ContainsFunc(j.Protocols, c.allSupport) {
		return write{}, kerr.InconsistentGroupProtocol
	}
	st := step{consumerGroup: c, key: memberKey{c.id, cmp.Or(j.MemberID, j.client.nonce)}}
	if err := st.admitClassic(j); err != nil {
		return write{}, err
	}
	if j.MemberID == "" && j.InstanceID == nil && j.client.version >= 4 {
		j.reply(joinError(st.key.member, kerr.MemberIDRequired))
		return write{}, nil
	}
	if err := st.readJoin(j); err != nil {
		return write{}, err
	}
	member, regroup := st.subscribe()
	if st.formerID != "" && st.formerID != st.key.member {
		if w, ok := st.downgradeByReplacing(j, member, regroup); ok {
			return w, nil
		}
	}
	_, after := st.advance(member, regroup, st.formerID != st.key.member)
	c.shard.stopAwaiting(st.key)
	c.shard.await(st.key, member)
	return j.answerAfter(write{Records: st.records}, st.key.member, after.epoch, j.Protocols[0].Name), nil
}

// admitClassic works out who the sender of a JoinGroup is. A static member takes its instance from anyone.
func (st *step) admitClassic(j joining) (err error) {
	_, known := st.members.Get(latest, j.MemberID)
	switch {
	case j.InstanceID != nil && j.MemberID != "":
		st.formerID, err = st.identify(j.MemberID, j.InstanceID)
		return err
	case j.InstanceID != nil:
		if holder := st.static(*j.InstanceID); holder != "" {
			st.replace(holder)
		}
	case known:
		st.formerID = j.MemberID
	}
	return st.checkRoom()
}

// readJoin turns a JoinGroup into the heartbeat that says the same.
func (st *step) readJoin(j joining) error {
	var wants kmsg.ConsumerMemberMetadata
	if wants.ReadFrom(j.Protocols[0].Metadata) != nil {
		return kerr.InconsistentGroupProtocol
	}
	req := &kmsg.ConsumerGroupHeartbeatRequest{
		Group: j.Group, InstanceID: j.InstanceID, RackID: wants.Rack, RebalanceTimeoutMillis: j.RebalanceTimeoutMillis,
		SubscribedTopicNames: append([]string{}, wants.Topics...), SubscribedTopicRegex: new(""),
	}
	if req.RebalanceTimeoutMillis < 0 {
		req.RebalanceTimeoutMillis = j.SessionTimeoutMillis
	}
	st.beat = beat{req, j.client, st.shard.cfg.Image(), j.visible}
	st.terms = classicTerms{j.SessionTimeoutMillis, j.Protocols}
	var owned assignment
	for _, t := range wants.OwnedPartitions {
		owned = owned.withNamed(&st.image.Topics, t.Topic, t.Partitions)
	}
	st.owned = holding{stated: true, partitions: owned.sorted()}
	return nil
}

// downgradeByReplacing makes the group classic if a static member takes the place of the last
// KIP-848 member. Nobody rebalances if everyone had reached the target.
func (st *step) downgradeByReplacing(j joining, sender subscription, regroup bool) (write, bool) {
	members := maps.Collect(st.members.All(latest))
	replaced := members[st.formerID]
	delete(members, st.formerID)
	members[st.key.member] = sender
	if replaced.isClassic() || !st.mayDowngrade(members) {
		return write{}, false
	}
	epoch := st.epoch.Get(latest).epoch
	regroup = regroup || st.targetEpoch.Get(latest) < epoch
	for id, p := range st.progress.All(latest) {
		target, _ := st.targets.Get(latest, id)
		regroup = regroup || !slices.Equal(p.held(), target) || p.epoch != epoch && id != st.formerID
	}
	next, w := st.downgrade(members, func(id string) assignment {
		if id == st.key.member {
			id = st.formerID
		}
		return st.heldBy(id)
	})
	if regroup {
		next.membersChanged() // nobody has rejoined, so it has nothing to store
	}
	return j.answerAfter(w, st.key.member, epoch, next.protocol), true
}

// answerAfter has the JoinGroup answered once w is committed. It names no leader.
func (j joining) answerAfter(w write, member string, generation int32, protocol string) write {
	return onSuccess(w, func() {
		j.reply(&kmsg.JoinGroupResponse{
			MemberID: member, Generation: generation, ProtocolType: new(consumerProtocol), Protocol: &protocol,
		})
	})
}

// onSuccess adds to what w does once it is committed.
func onSuccess(w write, then func()) write {
	first := w.OnOutcome
	w.OnOutcome = func(err error) {
		if first != nil {
			first(err)
		}
		if err == nil {
			then()
		}
	}
	return w
}

// classicSender finds the sender of a SyncGroup or Heartbeat, and restarts its session.
func (c *consumerGroup) classicSender(generation int32, id string, instance *string) (subscription, progress, error) {
	m, _ := c.members.Get(latest, id)
	p, _ := c.progress.Get(latest, id)
	switch _, err := c.identify(id, instance); {
	case err != nil:
		return m, p, err
	case !m.isClassic():
		return m, p, kerr.UnknownMemberID
	case generation != p.epoch:
		return m, p, kerr.IllegalGeneration
	}
	c.shard.watchMember(memberKey{c.id, id}, m)
	return m, p, nil
}

func (c *consumerGroup) sync(req *kmsg.SyncGroupRequest, reply func(*kmsg.SyncGroupResponse)) (write, error) {
	key := memberKey{c.id, req.MemberID}
	m, p, err := c.classicSender(req.Generation, req.MemberID, req.InstanceID)
	switch {
	case err != nil:
		return write{}, err
	case req.ProtocolType != nil && *req.ProtocolType != consumerProtocol,
		req.Protocol != nil && *req.Protocol != m.classic.protocols[0].Name:
		return write{}, kerr.InconsistentGroupProtocol
	case p.epoch < c.targetEpoch.Get(latest) && p.state != unrevoked:
		c.shard.await(key, m)
		return write{}, kerr.RebalanceInProgress
	}
	c.shard.stopAwaiting(key)
	resp := &kmsg.SyncGroupResponse{
		ProtocolType: req.ProtocolType, Protocol: req.Protocol,
		MemberAssignment: p.assigned.embedded(m.classic, &c.shard.cfg.Image().Topics),
	}
	return onSuccess(write{}, func() { reply(resp) }), nil
}

func (c *consumerGroup) heartbeat(req *kmsg.HeartbeatRequest) (int16, error) {
	m, p, err := c.classicSender(req.Generation, req.MemberID, req.InstanceID)
	if err != nil {
		return 0, err
	}
	hasStep := p.epoch < c.epoch.Get(latest).epoch || p.state == unrevoked
	if !hasStep && p.state == unreleased {
		target, _ := c.targets.Get(latest, req.MemberID)
		blocked, _ := target.split(c.heldExceptBy(req.MemberID))
		hasStep = len(blocked) == 0
	}
	if !hasStep {
		return 0, nil
	}
	c.shard.await(memberKey{c.id, req.MemberID}, m)
	return kerr.RebalanceInProgress.Code, nil
}

func awaitTimer(key memberKey) coordinator.TimerKey {
	return coordinator.TimerKey{Kind: "consumer-classic-step", ID: key.group, Member: key.member}
}

// await gives a classic member its rebalance timeout to join or sync, unless that is running already.
func (s *Shard) await(key memberKey, m subscription) {
	if s.awaited[key] {
		return
	}
	s.awaited[key] = true
	s.host.Schedule(awaitTimer(key), millis(m.rebalanceTimeoutMillis), func() write {
		delete(s.awaited, key)
		return s.evictIf(key, func(progress) bool { return true })
	})
}

func (s *Shard) stopAwaiting(key memberKey) {
	delete(s.awaited, key)
	s.host.Cancel(awaitTimer(key))
}

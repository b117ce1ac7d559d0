package group

import (
	"cmp"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// A beat is a ConsumerGroupHeartbeat with what the broker knows at its arrival.
type beat struct {
	*kmsg.ConsumerGroupHeartbeatRequest
	client  client
	image   *metadata.Image
	visible func(topic string) bool
}

// checkBeat refuses a heartbeat that no group could accept.
func (cfg Config) checkBeat(req *kmsg.ConsumerGroupHeartbeatRequest, version int16) error {
	joins := req.MemberEpoch == joinEpoch
	for _, rule := range []struct {
		broken  bool
		message string
	}{
		{req.MemberID == "" && (version >= 1 || !joins), "The member id is empty."},
		{req.Group == "", "The group id is empty."},
		{req.InstanceID != nil && *req.InstanceID == "", "The instance id is empty."},
		{req.RackID != nil && *req.RackID == "", "The rack id is empty."},
		{len(req.MemberID) > maxIDBytes, "The member id is too long."},
		{req.MemberEpoch < staticLeaveEpoch, "The member epoch is invalid."},
		{req.MemberEpoch == staticLeaveEpoch && req.InstanceID == nil, "Only a static member may leave with epoch -2."},
		{joins && req.RebalanceTimeoutMillis < 0, "A joining member must give its rebalance timeout."},
		{
			joins && (req.Topics == nil || len(req.Topics) > 0),
			"A joining member must send an empty list of partitions.",
		},
		{
			joins && req.SubscribedTopicNames == nil && req.SubscribedTopicRegex == nil,
			"A joining member must subscribe.",
		},
	} {
		if rule.broken {
			return metadata.Refuse(kerr.InvalidRequest, "%s", rule.message)
		}
	}
	if a := req.ServerAssignor; a != nil && !slices.Contains(cfg.Assignors, *a) {
		return metadata.Refuse(kerr.UnsupportedAssignor, "There is no assignor %s. The broker has %v.",
			*a, cfg.Assignors)
	}
	if req.SubscribedTopicRegex != nil {
		if _, err := compileSubscription(*req.SubscribedTopicRegex); err != nil {
			return metadata.Refuse(kerr.InvalidRegularExpression,
				"The subscription is not a valid regular expression: %v.", err)
		}
	}
	return nil
}

// consumerHeartbeat handles a heartbeat that has passed checkBeat.
func (s *Shard) consumerHeartbeat(b beat) (write, *kmsg.ConsumerGroupHeartbeatResponse, error) {
	g := s.group(latest, b.Group)
	c, found := groupAs[*consumerGroup](s, latest, b.Group)
	classic, isClassic := groupAs[*classicGroup](s, latest, b.Group)
	upgrading := isClassic && !classic.isEmpty()
	var w write
	var err error
	switch {
	case found && b.MemberEpoch < joinEpoch:
		w, err = c.leaveByBeat(b)
		return w, &kmsg.ConsumerGroupHeartbeatResponse{MemberID: &b.MemberID, MemberEpoch: b.MemberEpoch}, err
	case found:
	case b.MemberEpoch == joinEpoch && upgrading:
		c, w, err = classic.upgrade(b)
	case b.MemberEpoch == joinEpoch && (g == nil || s.kindOf(latest, g).givesWay()):
		c = s.ensureConsumer(b.Group)
	default:
		err = s.notFound(latest, b.Group, consumerKind)
	}
	if err != nil {
		return write{}, nil, err
	}
	st := step{beat: b, consumerGroup: c, owned: holdingOf(b.Topics)}
	if err := st.admit(); err != nil {
		return write{}, nil, err
	}
	if upgrading {
		classic.handOver(c)
	}
	s.stopAwaiting(st.key) // it may have been a classic member
	member, regroup := st.subscribe()
	before, after := st.advance(member, regroup, b.MemberEpoch == joinEpoch)
	w.Records = append(w.Records, st.records...)
	if g != nil && g.stored.Get(latest) != nil {
		w.Records = append(w.Records, classicRecord{group: g.id})
	}

	interval, _ := s.cfg.ConsumerTimes(b.Group)
	resp := &kmsg.ConsumerGroupHeartbeatResponse{
		MemberID: new(st.key.member), MemberEpoch: after.epoch,
		HeartbeatIntervalMillis: int32(interval.Milliseconds()),
	}
	// A client sends every field again when it may have missed an answer.
	complete := b.RebalanceTimeoutMillis >= 0 && b.Topics != nil &&
		(b.SubscribedTopicNames != nil || b.SubscribedTopicRegex != nil)
	if complete || !slices.Equal(before.assigned, after.assigned) {
		resp.Assignment = &kmsg.ConsumerGroupHeartbeatResponseAssignment{Topics: after.assigned.byTopic()}
	}
	return w, resp, nil
}

func (c *consumerGroup) leaveByBeat(b beat) (write, error) {
	id, err := c.identify(b.MemberID, b.InstanceID)
	if err != nil {
		return write{}, err
	}
	if b.MemberEpoch == leaveEpoch {
		return c.remove(id), nil
	}
	p, _ := c.progress.Get(latest, id)
	away := progress{epoch: staticLeaveEpoch, previousEpoch: p.epoch, state: p.state, assigned: p.assigned}
	away = away.datedAfter(p)
	return write{Records: []Record{progressRecord{memberKey{c.id, id}, &away}}}, nil
}

// A step gathers the records of one heartbeat. The group shows none of them yet.
type step struct {
	beat
	*consumerGroup
	owned holding
	terms classicTerms
	key   memberKey
	// formerID is the id under which the group knows the sender: its own, that
	// of the static member it replaces, or "" if it is new.
	formerID string
	records  []Record
}

// admit works out who the sender is, and checks its epoch.
func (st *step) admit() (err error) {
	st.key = memberKey{st.Group, cmp.Or(st.MemberID, st.client.nonce)}
	if st.MemberEpoch != joinEpoch {
		if st.formerID, err = st.identify(st.MemberID, st.InstanceID); err != nil {
			return err
		}
		p, _ := st.progress.Get(latest, st.formerID)
		_, extra := st.owned.partitions.split(p.assigned)
		missedAnswer := st.MemberEpoch == p.previousEpoch && p.epoch > 0 && st.owned.stated && len(extra) == 0
		if st.MemberEpoch != p.epoch && !missedAnswer {
			return metadata.Refuse(kerr.FencedMemberEpoch,
				"The member is at epoch %d, not %d. It must give up its partitions and rejoin.",
				p.epoch, st.MemberEpoch)
		}
		return nil
	}
	holder := st.static(text(st.InstanceID))
	if _, known := st.members.Get(latest, st.key.member); known {
		st.formerID = st.key.member
	}
	if holder != "" && holder != st.key.member {
		m, _ := st.members.Get(latest, holder)
		p, _ := st.progress.Get(latest, holder)
		// A classic member has no way to say that it has left for a while.
		if p.epoch != staticLeaveEpoch && !m.isClassic() || st.formerID != "" {
			return metadata.Refuse(kerr.UnreleasedInstanceID, "Instance %s still belongs to member %s.",
				*st.InstanceID, holder)
		}
		st.replace(holder)
	}
	return st.checkRoom()
}

// replace has the sender take over from the former member of its instance.
func (st *step) replace(holder string) {
	st.formerID = holder
	st.records = memberTombstones(memberKey{st.id, holder})
}

func (st *step) checkRoom() error {
	if limit := st.shard.cfg.MaxConsumerMembers; st.formerID == "" && st.members.Len(latest) >= limit {
		return metadata.Refuse(kerr.GroupMaxSizeReached, "The group is full at %d members.", limit)
	}
	return nil
}

// advance moves the sender one step towards its target, and restarts its session. A sender that
// starts afresh has no epoch.
func (st *step) advance(sender subscription, regroup, afresh bool) (before, after progress) {
	targetEpoch, target := st.retarget(sender, regroup)
	before, _ = st.progress.Get(latest, st.formerID)
	after = before
	if afresh {
		after = progress{previousEpoch: before.previousEpoch, assigned: before.assigned}
	}
	after = after.reconcile(targetEpoch, target, st.owned, func() assignment { return st.heldExceptBy(st.formerID) })
	if st.formerID != st.key.member || !after.equal(before) {
		st.records = append(st.records, progressRecord{st.key, new(after.datedAfter(before))})
		st.shard.watchRevocation(st.key, after, sender)
	}
	st.shard.watchMember(st.key, sender)
	return before, after
}

// subscribe applies the fields that the heartbeat sets, and reports whether the
// group needs a new epoch for them.
func (st *step) subscribe() (m subscription, regroup bool) {
	before, known := st.members.Get(latest, st.formerID)
	m = before
	m.clientID, m.clientHost, m.classic = st.client.id, st.client.host, st.terms
	m.instanceID, m.rack = cmp.Or(text(st.InstanceID), m.instanceID), cmp.Or(text(st.RackID), m.rack)
	m.assignor = cmp.Or(text(st.ServerAssignor), m.assignor)
	if st.SubscribedTopicNames != nil {
		m.topics = slices.Compact(slices.Sorted(slices.Values(st.SubscribedTopicNames)))
	}
	if st.SubscribedTopicRegex != nil {
		m.regex = *st.SubscribedTopicRegex
	}
	if st.RebalanceTimeoutMillis >= 0 {
		m.rebalanceTimeoutMillis = st.RebalanceTimeoutMillis
	}
	if st.formerID != st.key.member || !m.equal(before) {
		st.records = append(st.records, subscriptionRecord{st.key, &m})
	}
	return m, !known || !m.sameInterest(before)
}

// retarget raises the group epoch if members or topics have changed, brings the
// target assignment up to that epoch, and returns the sender's part of it.
func (st *step) retarget(sender subscription, regroup bool) (int32, assignment) {
	current := *cmp.Or(st.epoch.Get(latest), new(groupEpoch))
	target, _ := st.targets.Get(latest, st.formerID)
	if st.formerID != "" && st.formerID != st.key.member {
		st.records = append(st.records, targetRecord{st.key, new(target)})
	}
	behind := st.targetEpoch.Get(latest) < current.epoch
	if !regroup && !behind && st.checked.epoch == current.epoch && st.checked.version == st.image.Offset {
		return current.epoch, target
	}

	members := maps.Collect(st.members.All(latest))
	delete(members, st.formerID)
	members[st.key.member] = sender
	candidates, hash := resolve(members, &st.image.Topics, st.visible)
	if regroup || hash != current.topicsHash {
		current, behind = groupEpoch{current.epoch + 1, hash}, true
		st.records = append(st.records, groupEpochRecord{st.Group, &current})
	}
	st.checked.epoch, st.checked.version = current.epoch, st.image.Offset
	if !behind {
		return current.epoch, target
	}

	for _, c := range candidates {
		if c.previous, _ = st.targets.Get(latest, c.id); c.id == st.key.member {
			c.previous = target
		}
	}
	targets := assign(electAssignor(st.shard.cfg.Assignors, members), candidates)
	for _, c := range candidates {
		if next := targets[c.id]; !slices.Equal(next, c.previous) {
			st.records = append(st.records, targetRecord{memberKey{st.Group, c.id}, &next})
		}
	}
	st.records = append(st.records, targetEpochRecord{st.Group, current.epoch})
	return current.epoch, targets[st.key.member]
}

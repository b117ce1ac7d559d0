package group

import (
	"cmp"
	"hash/fnv"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/metadata"
	"github.com/kroute/kroute/brokerlab/internal/sharestate"
)

// checkShareBeat refuses a heartbeat that no group could accept.
func checkShareBeat(req *kmsg.ShareGroupHeartbeatRequest) error {
	switch {
	case !metadata.IsShareMemberID(req.MemberID):
		return metadata.Refuse(kerr.InvalidRequest, "The member id is empty or too long.")
	case req.GroupID == "" || req.RackID != nil && *req.RackID == "":
		return metadata.Refuse(kerr.InvalidRequest, "The group id or the rack id is empty.")
	case req.MemberEpoch < leaveEpoch:
		return metadata.Refuse(kerr.InvalidRequest, "The member epoch is invalid.")
	case req.MemberEpoch == joinEpoch && len(req.SubscribedTopicNames) == 0:
		return metadata.Refuse(kerr.InvalidRequest, "A joining member must subscribe.")
	}
	return nil
}

// A shareAnswer is the response to a heartbeat, and the job that it has made necessary, if any.
type shareAnswer struct {
	resp *kmsg.ShareGroupHeartbeatResponse
	job  *shareJob
}

// shareHeartbeat handles a heartbeat that has passed checkShareBeat.
func (s *Shard) shareHeartbeat(
	req *kmsg.ShareGroupHeartbeatRequest, from client, topics *metadata.Topics,
) (w write, answer shareAnswer, err error) {
	if req.MemberEpoch != joinEpoch && s.group(latest, req.GroupID) == nil {
		return w, answer, s.notFound(latest, req.GroupID, shareKind)
	}
	g, current, err := s.claimShare(req.GroupID)
	if err != nil {
		return w, answer, err
	}
	answer.resp = &kmsg.ShareGroupHeartbeatResponse{MemberID: &req.MemberID, MemberEpoch: leaveEpoch}
	if req.MemberEpoch == leaveEpoch {
		w, err = g.remove(req.MemberID)
		return w, answer, err
	}
	if err := g.admit(req); err != nil {
		return w, answer, err
	}
	key, members := memberKey{g.id, req.MemberID}, maps.Collect(g.members.All(latest))
	before := members[req.MemberID]
	member := before.after(req, from)
	members[req.MemberID] = member
	resubscribed := !slices.Equal(before.topics, member.topics)

	assignable, missing := subscribedPartitions(members, topics).split(g.known(latest).ready)
	missing = slices.DeleteFunc(missing, func(p partition) bool { return g.busy[p] != nil })
	// A job gets an epoch of its own, so that no late request of an earlier job can reset the state.
	next := shareEpoch{current.epoch, assignable.hash()}
	if resubscribed || next != current || len(missing) > 0 {
		next.epoch++
	}
	if len(missing) > 0 {
		w, answer.job = g.startJob(next.epoch, missing, g.firstStarts(missing), topics)
	}
	if next != current {
		w.Records = append(w.Records, shareEpochRecord{g.id, &next})
	}
	if resubscribed || member.rack != before.rack || member.clientID != before.clientID ||
		member.clientHost != before.clientHost {
		w.Records = append(w.Records, shareMemberRecord{key, &member})
	}
	place, _ := g.places.Get(latest, req.MemberID)
	held := place.assigned
	if place.epoch != next.epoch {
		place = sharePlace{next.epoch, place.epoch, assignShares(req.MemberID, members, assignable, topics)}
		w.Records = append(w.Records, sharePlaceRecord{key, &place})
	}
	g.watch(req.MemberID)

	interval, _ := s.cfg.ShareTimes(g.id)
	answer.resp.MemberEpoch, answer.resp.HeartbeatIntervalMillis = place.epoch, int32(interval.Milliseconds())
	// A client sends its topics again when it may have missed an answer.
	if req.SubscribedTopicNames != nil || req.MemberEpoch != place.epoch && !slices.Equal(held, place.assigned) {
		answer.resp.Assignment = place.assigned.forShareMember()
	}
	return w, answer, nil
}

// admit checks that the sender is a member at its present or previous epoch, or may become one.
func (g *shareGroup) admit(req *kmsg.ShareGroupHeartbeatRequest) error {
	place, known := g.places.Get(latest, req.MemberID)
	switch most := g.shard.cfg.MaxShareMembers; {
	case !known && g.members.Len(latest) >= most:
		return metadata.Refuse(kerr.GroupMaxSizeReached, "The group is full at %d members.", most)
	case req.MemberEpoch == joinEpoch:
		return nil
	case !known:
		return metadata.Refuse(kerr.UnknownMemberID, "Member %s is not in the group.", req.MemberID)
	case req.MemberEpoch != place.epoch && req.MemberEpoch != place.previousEpoch:
		return metadata.Refuse(kerr.FencedMemberEpoch,
			"The member is at epoch %d, not %d. It must rejoin.", place.epoch, req.MemberEpoch)
	}
	return nil
}

// after returns the member with the fields that a heartbeat sets.
func (m shareMember) after(req *kmsg.ShareGroupHeartbeatRequest, from client) shareMember {
	m.rack, m.clientID, m.clientHost = cmp.Or(text(req.RackID), m.rack), from.id, from.host
	if req.SubscribedTopicNames != nil {
		m.topics = slices.Compact(slices.Sorted(slices.Values(req.SubscribedTopicNames)))
	}
	return m
}

// firstStarts leaves the start in a new topic to share.auto.offset.reset. A partition
// that was added to a topic which the group reads starts at 0, so that nothing is missed.
func (g *shareGroup) firstStarts(missing assignment) map[partition]int64 {
	read := map[metadata.TopicID]bool{}
	for _, p := range g.known(latest).ready {
		read[p.topic] = true
	}
	starts := map[partition]int64{}
	for _, p := range missing {
		starts[p] = sharestate.Unknown
		if read[p.topic] {
			starts[p] = 0
		}
	}
	return starts
}

func subscribedPartitions(members map[string]shareMember, topics *metadata.Topics) (all assignment) {
	seen := map[string]bool{}
	for _, m := range members {
		for _, name := range m.topics {
			if t := topics.ByName(name); t != nil && !seen[name] {
				seen[name] = true
				for index := range int32(len(t.Partitions)) {
					all = append(all, partition{t.ID, index})
				}
			}
		}
	}
	return all.sorted()
}

func (a assignment) hash() int64 {
	if len(a) == 0 {
		return 0
	}
	hash := fnv.New64a()
	for _, p := range a {
		hash.Write(kbin.AppendInt32(p.topic[:], p.index))
	}
	return int64(hash.Sum64())
}

// assignShares returns one member's partitions. Topics with the same subscribers are dealt out
// together. Each partition goes to as many of them as it takes to leave none without one.
func assignShares(
	member string, members map[string]shareMember, assignable assignment, topics *metadata.Topics,
) (assigned assignment) {
	type pool struct {
		readers    []string
		partitions assignment
	}
	pools, ids := map[string]pool{}, slices.Sorted(maps.Keys(members))
	for _, t := range assignable.named(topics).TopicPartitions {
		readers := slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
			return !slices.Contains(members[id].topics, t.Topic)
		})
		key := strings.Join(readers, "\x00")
		partitions := pools[key].partitions
		for _, index := range t.Partitions {
			partitions = append(partitions, partition{t.TopicID, index})
		}
		pools[key] = pool{readers, partitions}
	}
	for _, p := range pools {
		seat := slices.Index(p.readers, member)
		sharers := (len(p.readers) + len(p.partitions) - 1) / len(p.partitions)
		for ; seat >= 0 && seat < sharers*len(p.partitions); seat += len(p.readers) {
			assigned = append(assigned, p.partitions[seat/sharers])
		}
	}
	return assigned.sorted()
}

func (a assignment) forShareMember() *kmsg.ShareGroupHeartbeatResponseAssignment {
	told := new(kmsg.ShareGroupHeartbeatResponseAssignment)
	for _, t := range a.byTopic() {
		told.TopicPartitions = append(told.TopicPartitions, kmsg.ShareGroupHeartbeatResponseAssignmentTopicPartition(t))
	}
	return told
}

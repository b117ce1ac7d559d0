package group

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/coordinator"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

const (
	shareKind = "share"
	// shareAssignor is Kafka's name for the only assignor of share groups.
	shareAssignor = "simple"
)

// A shareGroup is a KIP-932 group. Its members may read a partition together, so
// none has to give one up before another gets it. A change of members or partitions
// raises the group epoch, and each member takes its new assignment at its next heartbeat.
//
// Its offsets are with the share coordinators. The group only knows which partitions have any.
type shareGroup struct {
	shard *Shard
	id    string

	epoch      *coordinator.Value[*shareEpoch] // nil while the id is not a share group
	members    *coordinator.Map[string, shareMember]
	places     *coordinator.Map[string, sharePlace]
	partitions *coordinator.Value[*sharePartitions]

	// busy holds the partitions whose state a job is changing. It is not stored, because jobs end with the shard.
	busy map[partition]*shareJob
}

type shareEpoch struct {
	epoch int32
	hash  int64 // of the partitions that could be assigned
}

// A shareMember is what a member has said about itself.
type shareMember struct {
	rack, clientID, clientHost string
	topics                     []string // sorted
}

// A sharePlace is what a member was last told.
type sharePlace struct {
	epoch, previousEpoch int32
	assigned             assignment
}

// sharePartitions are those for which a share coordinator may hold state.
type sharePartitions struct {
	ready assignment // initialized, and so fit to be assigned
	// unsettled are being initialized or deleted, or were when a job failed.
	unsettled assignment
}

func (s *Shard) ensureShare(id string) *shareGroup {
	g, t := s.ensure(id), s.host.Timeline()
	if g.share == nil {
		g.share = &shareGroup{
			shard:      s,
			id:         id,
			epoch:      coordinator.NewValue[*shareEpoch](t),
			members:    coordinator.NewMap[string, shareMember](t),
			places:     coordinator.NewMap[string, sharePlace](t),
			partitions: coordinator.NewValue[*sharePartitions](t),
			busy:       map[partition]*shareJob{},
		}
	}
	return g.share
}

// claimShare returns the share group with an id, which it makes if the id is free. It
// also returns the group's epoch, which for a new group is not yet stored.
func (s *Shard) claimShare(id string) (*shareGroup, shareEpoch, error) {
	if s.group(latest, id) == nil {
		return s.ensureShare(id), shareEpoch{epoch: 1}, nil
	}
	g, ok := groupAs[*shareGroup](s, latest, id)
	if !ok {
		return nil, shareEpoch{}, s.notFound(latest, id, shareKind)
	}
	return g, *g.epoch.Get(latest), nil
}

// bare reports whether no record of the group is left.
func (g *shareGroup) bare() bool {
	return g == nil || g.epoch.Get(latest) == nil && g.partitions.Get(latest) == nil &&
		g.members.Len(latest)+g.places.Len(latest) == 0
}

func (g *shareGroup) known(v view) sharePartitions {
	if known := g.partitions.Get(v); known != nil {
		return *known
	}
	return sharePartitions{}
}

func (g *shareGroup) state(v view) state {
	if g.members.Len(v) == 0 {
		return empty
	}
	return stable
}

// watch restarts a member's session. The timer is never cancelled, because
// the write that removes a member may be rolled back.
func (g *shareGroup) watch(member string) {
	s := g.shard
	_, session := s.cfg.ShareTimes(g.id)
	s.host.Schedule(coordinator.TimerKey{Kind: "share-session", ID: g.id, Member: member}, session, func() write {
		if current, ok := groupAs[*shareGroup](s, latest, g.id); ok {
			w, _ := current.remove(member) // it may have left already
			return w
		}
		return write{}
	})
}

// remove takes a member out and raises the group epoch.
func (g *shareGroup) remove(member string) (write, error) {
	if _, ok := g.members.Get(latest, member); !ok {
		return write{}, metadata.Refuse(kerr.UnknownMemberID, "Member %s is not in the group.", member)
	}
	key, next := memberKey{g.id, member}, *g.epoch.Get(latest)
	next.epoch++
	return write{Records: []Record{
		sharePlaceRecord{memberKey: key}, shareMemberRecord{memberKey: key}, shareEpochRecord{g.id, &next},
	}}, nil
}

// describeShare fills in d, which names the group.
func (s *Shard) describeShare(v view, topics *metadata.Topics, d *kmsg.ShareGroupDescribeResponseGroup) error {
	g, ok := groupAs[*shareGroup](s, v, d.GroupID)
	if !ok {
		return s.notFound(v, d.GroupID, shareKind)
	}
	d.GroupState, d.Assignor = string(g.state(v)), shareAssignor
	d.GroupEpoch = g.epoch.Get(v).epoch
	d.AssignmentEpoch = d.GroupEpoch
	members := maps.Collect(g.members.All(v))
	for _, id := range slices.Sorted(maps.Keys(members)) {
		m := members[id]
		place, _ := g.places.Get(v, id)
		member := kmsg.ShareGroupDescribeResponseGroupMember{
			MemberID: id, RackID: nullable(m.rack), MemberEpoch: place.epoch,
			ClientID: m.clientID, ClientHost: m.clientHost, SubscribedTopicNames: m.topics,
		}
		for _, t := range place.assigned.named(topics).TopicPartitions {
			member.Assignment.TopicPartitions = append(member.Assignment.TopicPartitions,
				kmsg.ShareGroupDescribeResponseGroupMemberAssignmentTopicPartition(t))
		}
		d.Members = append(d.Members, member)
	}
	return nil
}

// The methods below make a shareGroup a [kind].

func (g *shareGroup) listing(v view) kmsg.ListGroupsResponseGroup {
	return kmsg.ListGroupsResponseGroup{
		Group: g.id, GroupType: shareKind, ProtocolType: shareKind, GroupState: string(g.state(v)),
	}
}

func (g *shareGroup) isEmpty() bool { return g.members.Len(latest) == 0 }

// givesWay is false even for an empty group, whose state is still with the share coordinators.
func (g *shareGroup) givesWay() bool { return false }

func (g *shareGroup) resume() {
	for member := range g.members.All(latest) {
		g.watch(member)
	}
}

func (g *shareGroup) leave(members []kmsg.LeaveGroupRequestMember) (write, []error) {
	return write{}, slices.Repeat([]error{kerr.UnknownMemberID}, len(members))
}

func (g *shareGroup) tombstones() []Record {
	return []Record{sharePartitionsRecord{group: g.id}, shareEpochRecord{group: g.id}}
}

func (g *shareGroup) checkCommit(*commit) error { return kerr.GroupIDNotFound }

// checkFetch lets the fetch find that there are no offsets, as Kafka does.
func (g *shareGroup) checkFetch(view, *kmsg.OffsetFetchRequestGroup) error { return nil }

func (g *shareGroup) checkOffsetDelete() error { return kerr.GroupIDNotFound }

func (g *shareGroup) subscribed() func(string) bool { return func(string) bool { return false } }

// retention never runs: a share group stays until it is deleted.
func (g *shareGroup) retention() (runs bool, since int64) { return false, fromCommit }

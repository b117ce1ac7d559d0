package group

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// A kind is the membership of a group, under the protocol that owns its id. It
// has what the APIs that serve every kind of group need to know. An API of one
// protocol finds its own kind with [groupAs].
type kind interface {
	// listing returns the group's row in ListGroups.
	listing(v view) kmsg.ListGroupsResponseGroup
	// isEmpty reports whether the group has no members.
	isEmpty() bool
	// givesWay reports whether a classic or consumer member may found a group of its own kind on the id.
	givesWay() bool
	// resume starts the members' timers after a load.
	resume()
	// leave handles LeaveGroup, and returns the outcome for each member.
	leave(members []kmsg.LeaveGroupRequestMember) (write, []error)
	// tombstones returns the records that delete an empty group, but not its offsets.
	tombstones() []Record

	// checkCommit says whether the sender of a commit may make it.
	checkCommit(c *commit) error
	// checkFetch says whether the sender of an OffsetFetch may read the offsets.
	checkFetch(v view, req *kmsg.OffsetFetchRequestGroup) error
	// checkOffsetDelete says whether offsets may be deleted now.
	checkOffsetDelete() error
	// subscribed returns a test of whether some member reads a topic.
	subscribed() func(topic string) bool
	// retention says whether offsets can expire now, and from when their time
	// runs: Unix milliseconds, or fromCommit.
	retention() (runs bool, since int64)
}

// fromCommit says that each offset's retention runs from its own commit.
const fromCommit = -1

// kindOf returns the kind that owns g. An id that no other protocol has claimed
// is a classic group, which may be nothing but offsets.
func (s *Shard) kindOf(v view, g *group) kind {
	if g.consumer != nil && g.consumer.epoch.Get(v) != nil {
		return g.consumer
	}
	if g.share != nil && g.share.epoch.Get(v) != nil {
		return g.share
	}
	return s.classicOf(g)
}

// groupAs returns the group with an id, or false if there is none of kind K.
func groupAs[K kind](s *Shard, v view, id string) (found K, ok bool) {
	if g := s.group(v, id); g != nil {
		found, ok = s.kindOf(v, g).(K)
	}
	return found, ok
}

// notFound is the error for an id that groupAs did not find. The kind is named as in ListGroups.
func (s *Shard) notFound(v view, id, kindName string) error {
	if s.group(v, id) == nil {
		return metadata.Refuse(kerr.GroupIDNotFound, "Group %s not found.", id)
	}
	return metadata.Refuse(kerr.GroupIDNotFound, "Group %s is not a %s group.", id, kindName)
}

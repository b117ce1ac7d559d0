package group

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

type partition struct {
	topic metadata.TopicID
	index int32
}

func (a partition) compare(b partition) int {
	return cmp.Or(bytes.Compare(a.topic[:], b.topic[:]), cmp.Compare(a.index, b.index))
}

// An assignment is a set of partitions, in order.
type assignment []partition

// sorted puts a list of partitions in order, in place.
func (a assignment) sorted() assignment {
	slices.SortFunc(a, partition.compare)
	return slices.Compact(a)
}

func (a assignment) has(p partition) bool {
	_, found := slices.BinarySearchFunc(a, p, partition.compare)
	return found
}

// split returns the partitions of a that are in b, and those that are not.
func (a assignment) split(b assignment) (inside, outside assignment) {
	for _, p := range a {
		if b.has(p) {
			inside = append(inside, p)
		} else {
			outside = append(outside, p)
		}
	}
	return inside, outside
}

type assignedTopic = kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic

func (a assignment) byTopic() []assignedTopic {
	var topics []assignedTopic
	for i, p := range a {
		if i == 0 || a[i-1].topic != p.topic {
			topics = append(topics, assignedTopic{TopicID: p.topic})
		}
		last := &topics[len(topics)-1]
		last.Partitions = append(last.Partitions, p.index)
	}
	return topics
}

// A memberState says how far a member is from its target. The values are stored.
type memberState int8

const (
	settled    memberState = iota
	unrevoked              // it must give partitions up before it gets the new epoch
	unreleased             // it waits for others to give its partitions up
)

// progress is a member's position on the way to its target.
type progress struct {
	epoch, previousEpoch int32
	state                memberState
	assigned, revoking   assignment
	// since is the epoch at which the member got each of those partitions.
	since map[partition]int32
}

// held returns the partitions that the member owns or has yet to give up.
func (p progress) held() assignment { return slices.Concat(p.assigned, p.revoking).sorted() }

// datedAfter returns p with its since filled in, given the member's position before.
func (p progress) datedAfter(before progress) progress {
	p.since = map[partition]int32{}
	for _, held := range p.held() {
		epoch, had := before.since[held]
		if !had {
			epoch = p.epoch
		}
		p.since[held] = epoch
	}
	return p
}

// heldAll reports whether the member has had each partition of a commit since an epoch. Then
// nobody else has read them meanwhile, and a commit that a new epoch overtook is safe (KIP-1251).
func (p progress) heldAll(offsets []offsetRecord, epoch int32) bool {
	return !slices.ContainsFunc(offsets, func(r offsetRecord) bool {
		since, held := p.since[partition{r.value.topicID, r.partition}]
		return !held || since > epoch
	})
}

func (p progress) equal(q progress) bool {
	return p.epoch == q.epoch && p.previousEpoch == q.previousEpoch && p.state == q.state &&
		slices.Equal(p.assigned, q.assigned) && slices.Equal(p.revoking, q.revoking)
}

// A holding is what a heartbeat says that its sender owns, if it says.
type holding struct {
	stated     bool
	partitions assignment
}

func holdingOf(topics []kmsg.ConsumerGroupHeartbeatRequestTopic) holding {
	var owned assignment
	for _, t := range topics {
		for _, index := range t.Partitions {
			owned = append(owned, partition{t.TopicID, index})
		}
	}
	return holding{topics != nil, owned.sorted()}
}

func (h holding) mayHoldAny(a assignment) bool {
	return len(a) > 0 && (!h.stated || slices.ContainsFunc(a, h.partitions.has))
}

// reconcile moves a member one step towards its target. It first revokes what
// it must lose, and gains only what no other member holds.
func (p progress) reconcile(
	targetEpoch int32, target assignment, owned holding, heldByOthers func() assignment,
) progress {
	if p.state == settled && p.epoch == targetEpoch || p.state == unrevoked && owned.mayHoldAny(p.revoking) {
		return p
	}
	kept, lost := p.assigned.split(target)
	if owned.mayHoldAny(lost) {
		return progress{epoch: p.epoch, previousEpoch: p.epoch, state: unrevoked, assigned: kept, revoking: lost}
	}
	next := progress{epoch: targetEpoch, previousEpoch: p.epoch, assigned: kept}
	if _, gained := target.split(kept); len(gained) > 0 {
		blocked, free := gained.split(heldByOthers())
		next.assigned = append(kept, free...).sorted()
		if len(blocked) > 0 {
			next.state = unreleased
		}
	}
	if next.epoch == p.epoch {
		next.previousEpoch = p.previousEpoch
	}
	return next
}

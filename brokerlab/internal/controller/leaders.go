package controller

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

func (e *Edit) canLead(p *metadata.Partition, id int32) bool {
	return slices.Contains(p.ISR, id) && e.next.Alive(id)
}

func (e *Edit) allowsUnclean(t *metadata.Topic) bool {
	return e.Config().Topic(t).Bool("unclean.leader.election.enable")
}

// elect picks the first live replica that is in sync. Failing that, an unclean
// election picks the first live one, whose log then becomes the truth.
func (e *Edit) elect(p *metadata.Partition, unclean bool) {
	p.Leader = metadata.NoBroker
	if i := slices.IndexFunc(p.Replicas, func(id int32) bool { return e.canLead(p, id) }); i >= 0 {
		p.Leader = p.Replicas[i]
	} else if i := slices.IndexFunc(p.Replicas, e.next.Alive); i >= 0 && unclean {
		p.Leader, p.ISR = p.Replicas[i], []int32{p.Replicas[i]}
	}
}

// retryElection looks for a leader for a partition that has none.
func (e *Edit) retryElection(topic string, index int32, p *metadata.Partition) {
	if p.Leader == metadata.NoBroker {
		e.update(topic, index, *p)
	}
}

func (e *Edit) setLeader(topic string, index int32, p metadata.Partition, to int32) {
	p.Leader = to
	e.update(topic, index, p)
}

// ElectPreferred makes a partition's first replica its leader.
func (e *Edit) ElectPreferred(topic string, index int32) error {
	p, err := e.partition(topic, index)
	switch {
	case err != nil:
		return err
	case p.Leader == p.Replicas[0]:
		return metadata.Refuse(kerr.ElectionNotNeeded, "the preferred replica leads already")
	case !e.canLead(p, p.Replicas[0]):
		return metadata.Refuse(kerr.PreferredLeaderNotAvailable, "broker %d is down or out of sync", p.Replicas[0])
	}
	e.setLeader(topic, index, *p, p.Replicas[0])
	return nil
}

func (e *Edit) electAllPreferred() {
	e.eachPartition(func(topic string, index int32, p *metadata.Partition) {
		if p.Leader != p.Replicas[0] && e.canLead(p, p.Replicas[0]) {
			e.setLeader(topic, index, *p, p.Replicas[0])
		}
	})
}

// ElectUnclean gives an offline partition any live replica as its leader.
func (e *Edit) ElectUnclean(topic string, index int32) error {
	p, err := e.partition(topic, index)
	if err != nil {
		return err
	}
	if p.Leader != metadata.NoBroker {
		return metadata.Refuse(kerr.ElectionNotNeeded, "the partition has a leader")
	}
	next := *p
	if e.elect(&next, true); next.Leader == metadata.NoBroker {
		return metadata.Refuse(kerr.EligibleLeadersNotAvailable, "none of the replicas %v is alive", p.Replicas)
	}
	e.update(topic, index, next)
	return nil
}

// MoveLeader makes a live member of a partition's ISR its leader.
func (c *Controller) MoveLeader(topic string, index, to int32) (err error) {
	c.Commit(func(e *Edit) {
		var p *metadata.Partition
		if p, err = e.partition(topic, index); err != nil {
			return
		}
		if !e.canLead(p, to) {
			err = metadata.Refuse(kerr.EligibleLeadersNotAvailable,
				"broker %d cannot lead %s/%d: it is not a live member of the ISR %v", to, topic, index, p.ISR)
			return
		}
		e.setLeader(topic, index, *p, to)
	})
	return err
}

// ISRChange is a leader's proposal for a partition's ISR, with the epochs of
// the state that it was derived from.
type ISRChange struct {
	TopicID        metadata.TopicID
	Partition      int32
	Leader         int32
	LeaderEpoch    int32
	PartitionEpoch int32
	ISR            []int32
}

// AlterPartitions commits the proposals that are still current, in one image,
// and returns an error or nil for each.
func (c *Controller) AlterPartitions(changes []ISRChange) []error {
	errs := make([]error, len(changes))
	c.Commit(func(e *Edit) {
		for i, change := range changes {
			errs[i] = e.alterPartition(change)
		}
	})
	return errs
}

func (e *Edit) alterPartition(change ISRChange) error {
	t := e.base.Topics.ByID(change.TopicID)
	if t == nil {
		return kerr.UnknownTopicID
	}
	p, err := e.partition(t.Name, change.Partition)
	switch {
	case err != nil:
		return err
	case change.LeaderEpoch != p.LeaderEpoch:
		return kerr.FencedLeaderEpoch
	case change.PartitionEpoch != p.PartitionEpoch:
		return kerr.InvalidUpdateVersion
	case change.Leader != p.Leader || !slices.Contains(change.ISR, p.Leader) || !containsAll(p.Replicas, change.ISR):
		return kerr.InvalidRequest
	case slices.ContainsFunc(change.ISR, func(id int32) bool { return !e.next.Alive(id) }):
		return kerr.IneligibleReplica
	}
	next := *p
	next.ISR = slices.Clone(change.ISR)
	e.update(t.Name, change.Partition, next)
	return nil
}

package controller

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

func (e *Edit) canLead(p *metadata.Partition, id int32) bool {
	return slices.Contains(p.ISR, id) && e.next.Online(p, id)
}

func (e *Edit) allowsUnclean(t *metadata.Topic) bool {
	return e.Config().Topic(t).Bool("unclean.leader.election.enable")
}

// elect picks the first online replica that is in sync, or with an empty ISR the
// first that is eligible. With nobody eligible either, the last leader is the best
// guess. An unclean election settles for any online replica, whose log then becomes the truth.
func (e *Edit) elect(p *metadata.Partition, unclean bool) {
	firstOnline := func(candidates []int32) int32 {
		for _, id := range p.Replicas {
			if slices.Contains(candidates, id) && e.next.Online(p, id) {
				return id
			}
		}
		return metadata.NoBroker
	}
	if p.Leader = firstOnline(p.ISR); p.Leader != metadata.NoBroker {
		return
	}
	switch {
	case len(p.ISR) > 0:
	case len(p.ELR) > 0:
		p.Leader = firstOnline(p.ELR)
	default:
		p.Leader = firstOnline(p.LastKnownELR)
	}
	if p.Leader == metadata.NoBroker && unclean {
		p.Leader = firstOnline(p.Replicas)
	}
	if p.Leader == metadata.NoBroker {
		return
	}
	if !slices.Contains(p.ELR, p.Leader) {
		p.ELR = nil
	}
	p.ISR = []int32{p.Leader}
}

// retryElection looks for a leader for a partition that has none.
func (e *Edit) retryElection(topic string, index int32, p *metadata.Partition) {
	if p.Leader == metadata.NoBroker {
		e.update(topic, index, *p)
	}
}

func (e *Edit) setLeader(topic string, index int32, p metadata.Partition, to int32) {
	p.Leader = to
	e.request(topic, index, p)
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
	e.request(topic, index, next)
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
	case slices.ContainsFunc(change.ISR, func(id int32) bool { return !e.next.Online(p, id) }):
		return kerr.IneligibleReplica
	}
	next := *p
	e.setISR(&next, slices.Clone(change.ISR))
	e.update(t.Name, change.Partition, next)
	return nil
}

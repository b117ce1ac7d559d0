package group

import (
	"cmp"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/coordinator"
	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// A topicCheck is the verdict on one topic of a request that changes offsets.
type topicCheck struct {
	*metadata.Topic // nil if there is none
	code            int16
}

func (s *Service) checkTopic(r *api.Request, topics *metadata.Topics, name string) topicCheck {
	if !s.mayTopic(r, kmsg.ACLOperationRead, name) {
		return topicCheck{code: kerr.TopicAuthorizationFailed.Code}
	}
	return topicCheck{Topic: topics.ByName(name)}
}

func (s *Service) checkTopicID(r *api.Request, topics *metadata.Topics, id metadata.TopicID) topicCheck {
	if t := topics.ByID(id); t != nil {
		return s.checkTopic(r, topics, t.Name)
	}
	return topicCheck{code: kerr.UnknownTopicID.Code}
}

func (t topicCheck) codeOf(index int32) int16 {
	if t.code == 0 && t.Partition(index) == nil {
		return kerr.UnknownTopicOrPartition.Code
	}
	return t.code
}

// A draft is a commit that is being read from a request.
type draft struct {
	commit
	maxMetadataBytes int
	// open points at the response's codes that the coordinator has yet to decide.
	open []*int16
}

func (d *draft) reserve(partitions int) {
	d.open, d.offsets = slices.Grow(d.open, partitions), slices.Grow(d.offsets, partitions)
}

// add checks one partition. Its error code is written through code, now or later.
func (d *draft) add(t topicCheck, index int32, value offset, code *int16) {
	if *code = t.codeOf(index); *code != 0 {
		return
	}
	d.open = append(d.open, code)
	if len(value.metadata) > min(d.maxMetadataBytes, math.MaxInt16) {
		*code = kerr.OffsetMetadataTooLarge.Code
		return
	}
	value.topicID = t.ID
	d.offsets = append(d.offsets, offsetRecord{topicPartition: topicPartition{t.Name, index}, value: value})
}

// decide gives the open partitions the commit's error code, if it has one.
func (d *draft) decide(code int16) {
	for _, open := range d.open {
		*open = cmp.Or(code, *open)
	}
}

func (s *Service) offsetCommit(r *api.Request, req *kmsg.OffsetCommitRequest) {
	d := &draft{maxMetadataBytes: s.Config.MaxMetadataBytes, commit: commit{
		group: req.Group, member: req.MemberID, instance: req.InstanceID, generation: req.Generation,
		version: r.Version, retention: req.RetentionTimeMillis,
	}}
	resp := &kmsg.OffsetCommitResponse{Topics: make([]kmsg.OffsetCommitResponseTopic, len(req.Topics))}
	topics, allowed := &s.Image().Topics, s.mayGroup(r, kmsg.ACLOperationRead, req.Group)
	for i, t := range req.Topics {
		var check topicCheck
		switch {
		case !allowed:
			check.code = kerr.GroupAuthorizationFailed.Code
		case r.Version < 10:
			check = s.checkTopic(r, topics, t.Topic)
		default:
			check = s.checkTopicID(r, topics, t.TopicID)
		}
		out := make([]kmsg.OffsetCommitResponseTopicPartition, len(t.Partitions))
		resp.Topics[i] = kmsg.OffsetCommitResponseTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: out}
		d.reserve(len(out))
		for j, p := range t.Partitions {
			out[j].Partition = p.Partition
			value := offset{offset: p.Offset, leaderEpoch: p.LeaderEpoch, metadata: text(p.Metadata)}
			d.add(check, p.Partition, value, &out[j].ErrorCode)
		}
	}
	if len(d.open) == 0 {
		r.Reply(resp)
		return
	}
	writeGroup(s, r, kmsg.ACLOperationRead, req.Group, func(sh *Shard) (write, struct{}, error) {
		w, err := sh.commitOffsets(&d.commit)
		return w, struct{}{}, err
	}, func(_ struct{}, err error) {
		d.decide(codeFor(r, req.Group, err))
		r.Reply(resp)
	})
}

func (s *Service) txnOffsetCommit(r *api.Request, req *kmsg.TxnOffsetCommitRequest) {
	d := &draft{maxMetadataBytes: s.Config.MaxMetadataBytes, commit: commit{
		group: req.Group, member: req.MemberID, instance: req.InstanceID, generation: req.Generation,
		version: r.Version, retention: -1, transactional: true,
	}}
	resp := &kmsg.TxnOffsetCommitResponse{Topics: make([]kmsg.TxnOffsetCommitResponseTopic, len(req.Topics))}
	topics, refused := &s.Image().Topics, s.checkTxnCommit(r, req)
	for i, t := range req.Topics {
		var check topicCheck
		switch {
		case refused != nil:
			check.code = coordinator.ErrorCode(refused)
		case r.Version < 6:
			check = s.checkTopic(r, topics, t.Topic)
		default:
			check = s.checkTopicID(r, topics, t.TopicID)
		}
		out := make([]kmsg.TxnOffsetCommitResponseTopicPartition, len(t.Partitions))
		resp.Topics[i] = kmsg.TxnOffsetCommitResponseTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: out}
		for j, p := range t.Partitions {
			out[j].Partition = p.Partition
			value := offset{offset: p.Offset, leaderEpoch: p.LeaderEpoch, metadata: text(p.Metadata)}
			d.add(check, p.Partition, value, &out[j].ErrorCode)
		}
	}
	finish := func(code int16) {
		if code == kerr.CoordinatorLoadInProgress.Code && r.Version < 2 {
			code = kerr.CoordinatorNotAvailable.Code // the oldest clients do not retry it
		}
		d.decide(code)
		r.Reply(resp)
	}
	if len(d.open) == 0 {
		finish(0)
		return
	}
	s.commitInTransaction(r, req, &d.commit, finish)
}

func (s *Service) checkTxnCommit(r *api.Request, req *kmsg.TxnOffsetCommitRequest) error {
	switch {
	case !s.Authorize(r.Session, kmsg.ACLOperationWrite, kmsg.ACLResourceTypeTransactionalId, req.TransactionalID):
		return kerr.TransactionalIDAuthorizationFailed
	case !s.mayGroup(r, kmsg.ACLOperationRead, req.Group):
		return kerr.GroupAuthorizationFailed
	case req.Group == "" || len(req.Group) > math.MaxInt16:
		return kerr.InvalidGroupID
	}
	return nil
}

// commitInTransaction writes pending offsets, but only for a transaction that is
// open and will send this partition a marker. Others would hang for good.
func (s *Service) commitInTransaction(
	r *api.Request, req *kmsg.TxnOffsetCommitRequest, c *commit, finish func(code int16),
) {
	partition := coordinator.PartitionFor(req.Group, s.Partitions())
	producer := coordinator.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}
	// The marker may overtake the verdict, so the shard keeps watch meanwhile.
	coordinator.ScheduleReadOperation(s.Runtime, partition, func(sh *Shard, _ view) (*guard, error) {
		return sh.guardFor(producer, r.InTransactionV2()), nil
	}).Then(func(g *guard, err error) {
		if err != nil {
			finish(codeFor(r, req.Group, err))
			return
		}
		claim := api.Claim{
			TransactionalID: req.TransactionalID, ProducerID: producer.ID, ProducerEpoch: producer.Epoch,
			Partitions: []api.Item{{Kind: api.PartitionItem, Name: metadata.OffsetsTopic, Number: partition}},
		}
		s.CheckClaim(r, claim, func(codes []int16) {
			verdict := codes[0]
			write := func(sh *Shard) (result[int16], error) {
				err := sh.release(g)
				if verdict != 0 {
					return result[int16]{Response: verdict}, nil
				}
				if err != nil {
					return result[int16]{}, err
				}
				w, err := sh.commitOffsets(c)
				return result[int16]{Write: w}, err
			}
			written := coordinator.ScheduleTransactionalWriteOperation(s.Runtime,
				r.Key.Name(), partition, producer, write)
			written.Then(func(code int16, err error) { finish(cmp.Or(code, codeFor(r, req.Group, err))) })
		})
	})
}

func (s *Service) offsetDelete(r *api.Request, req *kmsg.OffsetDeleteRequest) {
	resp := &kmsg.OffsetDeleteResponse{Topics: make([]kmsg.OffsetDeleteResponseTopic, len(req.Topics))}
	topics, wanted := &s.Image().Topics, map[topicPartition]bool{}
	for i, t := range req.Topics {
		check := s.checkTopic(r, topics, t.Topic)
		resp.Topics[i].Topic = t.Topic
		for _, p := range t.Partitions {
			code := check.codeOf(p.Partition)
			wanted[topicPartition{t.Topic, p.Partition}] = code == 0
			resp.Topics[i].Partitions = append(resp.Topics[i].Partitions,
				kmsg.OffsetDeleteResponseTopicPartition{Partition: p.Partition, ErrorCode: code})
		}
	}
	writeGroup(s, r, kmsg.ACLOperationDelete, req.Group, func(sh *Shard) (write, func(string) bool, error) {
		return sh.deleteOffsets(req.Group, wanted)
	}, func(subscribed func(string) bool, err error) {
		if err != nil {
			r.Reply(&kmsg.OffsetDeleteResponse{ErrorCode: codeFor(r, req.Group, err)})
			return
		}
		for _, t := range resp.Topics {
			for i, p := range t.Partitions {
				if p.ErrorCode == 0 && subscribed(t.Topic) {
					t.Partitions[i].ErrorCode = kerr.GroupSubscribedToTopic.Code
				}
			}
		}
		r.Reply(resp)
	})
}

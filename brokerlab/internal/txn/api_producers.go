package txn

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/coordinator"
	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

func (s *Service) initProducerID(r *api.Request, req *kmsg.InitProducerIDRequest) {
	reply := func(p coordinator.Producer, err error) {
		if err == nil && p == coordinator.NoProducer() {
			err = kerr.ConcurrentTransactions
		}
		if err != nil {
			p = coordinator.NoProducer()
		}
		var id string
		if req.TransactionalID != nil {
			id = *req.TransactionalID
		}
		r.Reply(&kmsg.InitProducerIDResponse{ErrorCode: codeFor(r, id, err), ProducerID: p.ID, ProducerEpoch: p.Epoch})
	}
	has := coordinator.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}
	switch id, timeout := req.TransactionalID, int64(req.TransactionTimeoutMillis); {
	case id != nil && !s.mayTransaction(r, kmsg.ACLOperationWrite, *id):
		reply(has, kerr.TransactionalIDAuthorizationFailed)
	case id == nil && !s.mayWriteIdempotently(r):
		reply(has, kerr.ClusterAuthorizationFailed)
	case (has.ID == -1) != (has.Epoch == -1), id != nil && !storable(*id):
		reply(has, kerr.InvalidRequest)
	case id == nil:
		reply(coordinator.Producer{ID: s.newProducerID()}, nil)
	case timeout <= 0 || timeout > s.cfg.MaxTimeout.Milliseconds():
		reply(has, kerr.InvalidTransactionTimeout)
	default:
		scheduleWrite(s, r.Key.Name(), s.partitionOf(*id), func(sh *Shard) (write, coordinator.Producer, error) {
			return sh.initProducer(*id, req.TransactionTimeoutMillis, has)
		}).Then(reply)
	}
}

// mayWriteIdempotently also admits a client that may write to some topic,
// whether it exists or is only named by an ACL.
func (s *Service) mayWriteIdempotently(r *api.Request) bool {
	return s.mayCluster(r, kmsg.ACLOperationIdempotentWrite) ||
		slices.ContainsFunc(s.Image().Topics.All(), func(t *metadata.Topic) bool {
			return !metadata.IsInternal(t.Name) && s.mayTopic(r, kmsg.ACLOperationWrite, t.Name)
		}) ||
		slices.ContainsFunc(s.Image().ACLs, func(acl metadata.ACL) bool {
			return s.mayTopic(r, kmsg.ACLOperationWrite, acl.Name)
		})
}

// addPartitionsToTxn serves clients up to v3, and from v4 on brokers, which
// may name many transactions.
func (s *Service) addPartitionsToTxn(r *api.Request, req *kmsg.AddPartitionsToTxnRequest) {
	if r.Version < 4 {
		asked := kmsg.AddPartitionsToTxnRequestTransaction{
			TransactionalID: req.TransactionalID, ProducerID: req.ProducerID, ProducerEpoch: req.ProducerEpoch,
		}
		for _, t := range req.Topics {
			asked.Topics = append(asked.Topics, kmsg.AddPartitionsToTxnRequestTransactionTopic(t))
		}
		s.addPartitions(r, asked, func(codeOf func(topicPartition) int16) {
			resp := new(kmsg.AddPartitionsToTxnResponse)
			for _, t := range req.Topics {
				topic := kmsg.AddPartitionsToTxnResponseTopic{Topic: t.Topic}
				for _, p := range t.Partitions {
					topic.Partitions = append(topic.Partitions, kmsg.AddPartitionsToTxnResponseTopicPartition{
						Partition: p, ErrorCode: codeOf(topicPartition{t.Topic, p}),
					})
				}
				resp.Topics = append(resp.Topics, topic)
			}
			r.Reply(resp)
		})
		return
	}
	if !s.mayCluster(r, kmsg.ACLOperationClusterAction) {
		r.Reply(&kmsg.AddPartitionsToTxnResponse{ErrorCode: kerr.ClusterAuthorizationFailed.Code})
		return
	}
	results := make([]kmsg.AddPartitionsToTxnResponseTransaction, len(req.Transactions))
	answered := api.NewCountdown(func() { r.Reply(&kmsg.AddPartitionsToTxnResponse{Transactions: results}) })
	defer answered.Finish()
	for i, asked := range req.Transactions {
		answered.Add()
		s.addPartitions(r, asked, func(codeOf func(topicPartition) int16) {
			results[i].TransactionalID = asked.TransactionalID
			for _, t := range asked.Topics {
				topic := kmsg.AddPartitionsToTxnResponseTransactionTopic{Topic: t.Topic}
				for _, p := range t.Partitions {
					topic.Partitions = append(topic.Partitions,
						kmsg.AddPartitionsToTxnResponseTransactionTopicPartition{
							Partition: p, ErrorCode: codeOf(topicPartition{t.Topic, p}),
						})
				}
				results[i].Topics = append(results[i].Topics, topic)
			}
			answered.Finish()
		})
	}
}

// addPartitions adds or verifies one transaction's partitions. It adds all or none.
func (s *Service) addPartitions(
	r *api.Request, asked kmsg.AddPartitionsToTxnRequestTransaction, reply func(codeOf func(topicPartition) int16),
) {
	all := func(code int16) { reply(func(topicPartition) int16 { return code }) }
	id, producer := asked.TransactionalID, coordinator.Producer{ID: asked.ProducerID, Epoch: asked.ProducerEpoch}
	if r.Version < 4 && !s.mayTransaction(r, kmsg.ACLOperationWrite, id) {
		all(kerr.TransactionalIDAuthorizationFailed.Code)
		return
	}
	partitions, refused := s.checkPartitions(r, asked.Topics)
	switch {
	case len(refused) > 0:
		reply(func(tp topicPartition) int16 { return cmp.Or(refused[tp], kerr.OperationNotAttempted.Code) })
	case !asked.VerifyOnly:
		s.change(r, id, func(sh *Shard) (write, error) { return sh.addPartitions(id, producer, partitions) }, all)
	default:
		coordinator.ScheduleReadOperation(s.Runtime, s.partitionOf(id),
			func(sh *Shard, view coordinator.View) (*transaction, error) {
				return sh.verify(view, id, producer)
			}).Then(func(t *transaction, err error) {
			reply(func(tp topicPartition) int16 {
				if err == nil && !holds(t, tp) {
					return kerr.TransactionAbortable.Code
				}
				return codeFor(r, id, err)
			})
		})
	}
}

func (s *Service) checkPartitions(
	r *api.Request, topics []kmsg.AddPartitionsToTxnRequestTransactionTopic,
) (all []topicPartition, refused map[topicPartition]int16) {
	image := s.Image()
	refused = map[topicPartition]int16{}
	for _, t := range topics {
		allowed := r.Version >= 4 || !metadata.IsInternal(t.Topic) && s.mayTopic(r, kmsg.ACLOperationWrite, t.Topic)
		for _, p := range t.Partitions {
			tp := topicPartition{t.Topic, p}
			all = append(all, tp)
			if !allowed {
				refused[tp] = kerr.TopicAuthorizationFailed.Code
			} else if image.Partition(t.Topic, p) == nil {
				refused[tp] = kerr.UnknownTopicOrPartition.Code
			}
		}
	}
	return all, refused
}

func (s *Service) addOffsetsToTxn(r *api.Request, req *kmsg.AddOffsetsToTxnRequest) {
	reply := func(code int16) { r.Reply(&kmsg.AddOffsetsToTxnResponse{ErrorCode: code}) }
	switch {
	case !s.mayTransaction(r, kmsg.ACLOperationWrite, req.TransactionalID):
		reply(kerr.TransactionalIDAuthorizationFailed.Code)
	case !s.Authorize(r.Session, kmsg.ACLOperationRead, kmsg.ACLResourceTypeGroup, req.Group):
		reply(kerr.GroupAuthorizationFailed.Code)
	default:
		offsets := topicPartition{metadata.OffsetsTopic, coordinator.PartitionFor(req.Group, s.GroupPartitions())}
		s.change(r, req.TransactionalID, func(sh *Shard) (write, error) {
			return sh.addPartitions(req.TransactionalID,
				coordinator.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}, []topicPartition{offsets})
		}, reply)
	}
}

func (s *Service) endTxn(r *api.Request, req *kmsg.EndTxnRequest) {
	id, producer := req.TransactionalID, coordinator.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}
	reply := func(next coordinator.Producer, err error) {
		if err != nil {
			next = coordinator.NoProducer()
		}
		r.Reply(&kmsg.EndTxnResponse{ErrorCode: codeFor(r, id, err), ProducerID: next.ID, ProducerEpoch: next.Epoch})
	}
	switch {
	case !s.mayTransaction(r, kmsg.ACLOperationWrite, id):
		reply(producer, kerr.TransactionalIDAuthorizationFailed)
	case !storable(id):
		reply(producer, kerr.InvalidRequest)
	default:
		scheduleWrite(s, r.Key.Name(), s.partitionOf(id), func(sh *Shard) (write, coordinator.Producer, error) {
			if r.InTransactionV2() {
				return sh.endV2(id, producer, req.Commit)
			}
			w, err := sh.endV1(id, producer, req.Commit)
			return w, producer, err
		}).Then(reply)
	}
}

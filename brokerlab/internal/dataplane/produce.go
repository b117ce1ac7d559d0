package dataplane

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
	"github.com/kroute/kroute/brokerlab/internal/network"
	"github.com/kroute/kroute/brokerlab/internal/record"
	"github.com/kroute/kroute/brokerlab/internal/replica"
)

const (
	acksAll = -1
	// The first versions of Produce with record batches, and with zstd.
	produceBatches, produceZstd = 3, 7
)

// production is one produce request on its way.
type production struct {
	h       *Handlers
	request *api.Request
	body    *kmsg.ProduceRequest
	resp    *kmsg.ProduceResponse
	writes  []write
}

// write is one partition of a production.
type write struct {
	topic     topic
	out       *kmsg.ProduceResponseTopicPartition
	partition *replica.Partition
	batch     record.Batch
	stamped   bool // with the log's append time
	guard     *replica.Guard
	replicaWait
}

// replicaWait is an append that may still be waiting for the followers.
type replicaWait struct {
	at      replica.Write
	waiting bool
}

func (h *Handlers) produce(r *api.Request, body *kmsg.ProduceRequest) {
	if r.Version < produceBatches {
		r.Close()
		return
	}
	p := &production{h: h, request: r, body: body, resp: kmsg.NewPtrProduceResponse()}
	var refusal int16
	if body.Acks < acksAll || body.Acks > 1 {
		refusal = kerr.InvalidRequiredAcks.Code
	}
	now := time.Now().UnixMilli()
	p.resp.Topics = make([]kmsg.ProduceResponseTopic, len(body.Topics))
	for i, in := range body.Topics {
		t := h.topicByNameOrID(r, in.Topic, in.TopicID, kmsg.ACLOperationWrite)
		if t.code == 0 {
			t.code = refusal
		}
		outs := make([]kmsg.ProduceResponseTopicPartition, len(in.Partitions))
		p.resp.Topics[i] = kmsg.ProduceResponseTopic{Topic: in.Topic, TopicID: in.TopicID, Partitions: outs}
		p.writes = slices.Grow(p.writes, len(outs))
		for j, part := range in.Partitions {
			outs[j].Default()
			outs[j].Partition, outs[j].BaseOffset = part.Partition, -1
			w := write{topic: t, out: &outs[j]}
			w.out.ErrorCode = p.admit(&w, part.Records, now)
			p.writes = append(p.writes, w)
		}
	}
	p.verify()
}

// admit checks one partition's batch, and readies w to append it.
func (p *production) admit(w *write, data []byte, now int64) (code int16) {
	if w.partition, code = w.topic.replica(w.out.Partition); code != 0 {
		return code
	}
	if metadata.IsInternal(w.topic.meta.Name) {
		return kerr.InvalidTopicException.Code
	}
	policy, code := w.partition.Policy()
	if code != 0 {
		return code
	}
	for b := range record.Split(data) {
		if b.Codec() == record.Zstd && p.request.Version < produceZstd {
			return kerr.UnsupportedCompressionType.Code
		}
	}
	batch, refusal := policy.Admit(data, now)
	if refusal != nil {
		w.out.ErrorMessage = &refusal.Reason
		if refusal.Record >= 0 {
			w.out.ErrorRecords = []kmsg.ProduceResponseTopicPartitionErrorRecord{{
				RelativeOffset: refusal.Record, ErrorMessage: &refusal.Reason,
			}}
		}
		return refusal.Code
	}
	if 2*len(batch) < p.request.Size {
		batch = slices.Clone(batch) // or the log would hold on to the whole frame
	}
	w.batch, w.stamped = batch, policy.LogAppendTime
	if !batch.Transactional() {
		return 0
	}
	id := p.body.TransactionID
	if id == nil ||
		!p.h.Authorize(p.request.Session, kmsg.ACLOperationWrite, kmsg.ACLResourceTypeTransactionalId, *id) {
		return kerr.TransactionalIDAuthorizationFailed.Code
	}
	w.guard = w.partition.GuardTransaction(batch, p.request.InTransactionV2())
	return 0
}

// verify asks the coordinator about the batches that open a transaction, and then appends.
func (p *production) verify() {
	var claim api.Claim
	var opening []*write
	for i := range p.writes {
		w := &p.writes[i]
		if w.guard == nil {
			continue
		}
		if opening == nil {
			claim.TransactionalID = *p.body.TransactionID
			claim.ProducerID, claim.ProducerEpoch = w.batch.ProducerID(), w.batch.ProducerEpoch()
		}
		if w.batch.ProducerID() != claim.ProducerID || w.batch.ProducerEpoch() != claim.ProducerEpoch {
			w.out.ErrorCode = kerr.InvalidProducerIDMapping.Code
			continue
		}
		opening = append(opening, w)
		claim.Partitions = append(claim.Partitions,
			api.Item{Kind: api.PartitionItem, Name: w.topic.meta.Name, Number: w.out.Partition})
	}
	if opening == nil {
		p.append()
		return
	}
	p.h.CheckClaim(p.request, claim, func(codes []int16) {
		for i, w := range opening {
			w.out.ErrorCode = codes[i]
			if codes[i] == kerr.CoordinatorLoadInProgress.Code {
				w.out.ErrorCode = kerr.NotEnoughReplicas.Code // every producer retries this one
			}
		}
		network.Continue(p.request, p.append)
	})
}

func (p *production) append() {
	all := p.body.Acks == acksAll
	for i := range p.writes {
		w := &p.writes[i]
		if w.out.ErrorCode != 0 {
			continue
		}
		w.at, w.out.ErrorCode = w.partition.Append(w.batch, replica.AppendOptions{
			AcksAll: all, Client: true, Guard: w.guard,
		})
		if w.out.ErrorCode == kerr.KafkaStorageError.Code {
			w.out.ErrorMessage = new("the lab's logs are full: raise MaxLogBytes, or delete records")
		}
		if w.out.ErrorCode != 0 {
			continue
		}
		w.out.BaseOffset, w.out.LogStartOffset, w.waiting = w.at.Base, w.at.LogStart, all
		if w.stamped {
			w.out.LogAppendTime = w.at.Timestamp
		}
	}
	if p.replicated() {
		p.reply()
		return
	}
	var keys []replica.ID
	for _, w := range p.writes {
		if w.waiting {
			keys = append(keys, w.partition.ID())
		}
	}
	p.h.Replicas.Produces.Park(keys, time.Duration(p.body.TimeoutMillis)*time.Millisecond, p.replicated, p.reply)
}

func (p *production) replicated() bool {
	for i := range p.writes {
		if w := &p.writes[i]; w.waiting && !w.poll(w.partition, &w.out.ErrorCode) {
			return false
		}
	}
	return true
}

// poll reports whether the wait is over. It sets code to how the wait ended,
// or would end if it timed out now.
func (w *replicaWait) poll(p *replica.Partition, code *int16) bool {
	var done bool
	if done, *code = p.Replicated(w.at); !done {
		*code = kerr.RequestTimedOut.Code
	}
	w.waiting = !done
	return done
}

func (p *production) reply() {
	var hints leaderHints
	failed := false
	for i := range p.writes {
		w := &p.writes[i]
		if w.waiting {
			w.poll(w.partition, &w.out.ErrorCode)
		}
		if w.out.ErrorCode == 0 {
			continue
		}
		failed = true
		if w.at.End == 0 { // a leader that is deposed after the append was the right one to ask
			if owner := w.topic.redirect(w.out.Partition, w.out.ErrorCode); owner != nil && owner.Leader >= 0 {
				w.out.CurrentLeader.LeaderID, w.out.CurrentLeader.LeaderEpoch = owner.Leader, owner.LeaderEpoch
				hints.add(owner.Leader)
			}
		}
	}
	switch {
	case p.body.Acks != 0:
		p.resp.Brokers = p.h.endpoints(hints)
		p.request.Reply(p.resp)
	case failed:
		p.request.Close()
	default:
		p.request.NoReply()
	}
}

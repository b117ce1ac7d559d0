package dataplane

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/record"
	"github.com/kroute/kroute/brokerlab/internal/replica"
)

const (
	// The first versions of Fetch with zstd, with reads from followers, and
	// with the replica id in a tag.
	fetchZstd, fetchFromFollower, fetchReplicaState = 10, 11, 15
	// debugReplica is the replica id with which a tool may read any replica.
	debugReplica = -2
)

// consumption is one consumer's fetch request.
type consumption struct {
	h       *Handlers
	request *api.Request
	body    *kmsg.FetchRequest
	resp    *kmsg.FetchResponse
	reads   []read
	// redirected says that a partition is to be read elsewhere, which the consumer must hear at once.
	redirected bool
}

// read is one partition of a consumption.
type read struct {
	topic     topic
	out       *replica.Fetched
	partition *replica.Partition
	query     replica.Query
}

// fetch declines consumers' requests for a session, as a Kafka broker whose
// session cache is full does, so they name all their partitions each time.
func (h *Handlers) fetch(r *api.Request, body *kmsg.FetchRequest) {
	if r.Session.Internal {
		h.Replicas.ServeFollower(body, r.Reply)
		return
	}
	c := &consumption{h: h, request: r, body: body, resp: kmsg.NewPtrFetchResponse()}
	if body.SessionEpoch > 0 {
		c.resp.ErrorCode = kerr.FetchSessionIDNotFound.Code
		r.Reply(c.resp)
		return
	}
	c.plan()
	if body.MaxWaitMillis <= 0 || len(c.reads) == 0 || c.redirected || c.ready() {
		c.reply()
		return
	}
	keys := make([]replica.ID, len(c.reads))
	for i, rd := range c.reads {
		keys[i] = rd.partition.ID()
	}
	h.Replicas.Fetches.Park(keys, time.Duration(body.MaxWaitMillis)*time.Millisecond, c.ready, c.reply)
}

func (c *consumption) plan() {
	r, body := c.request, c.body
	replicaID := body.ReplicaID
	if r.Version >= fetchReplicaState {
		replicaID = body.ReplicaState.ID
	}
	isolation := replica.ReadUncommitted
	if body.IsolationLevel == int8(replica.ReadCommitted) {
		isolation = replica.ReadCommitted
	}
	c.resp.Topics = make([]kmsg.FetchResponseTopic, len(body.Topics))
	for i, in := range body.Topics {
		t := c.h.topicByNameOrID(r, in.Topic, in.TopicID, kmsg.ACLOperationRead)
		outs := make([]replica.Fetched, len(in.Partitions))
		c.resp.Topics[i] = kmsg.FetchResponseTopic{Topic: in.Topic, TopicID: in.TopicID, Partitions: outs}
		for j, part := range in.Partitions {
			p, code := t.replica(part.Partition)
			if code == 0 && replicaID >= 0 {
				code = kerr.NotLeaderForPartition.Code // a client is no follower
			}
			outs[j] = replica.FailedFetch(part.Partition, code)
			if code == 0 && c.sendToRack(p, part, &outs[j]) {
				continue
			}
			c.reads = append(c.reads, read{t, &outs[j], p, replica.Query{
				Offset:           part.FetchOffset,
				Epoch:            part.CurrentLeaderEpoch,
				LastFetchedEpoch: part.LastFetchedEpoch,
				MaxBytes:         int(part.PartitionMaxBytes),
				LeaderOnly:       r.Version < fetchFromFollower && replicaID != debugReplica,
				Isolation:        isolation,
			}})
		}
	}
}

// sendToRack answers a partition with the follower to read it from, if the leader
// is in another rack than the consumer and a follower in sync is not.
func (c *consumption) sendToRack(
	p *replica.Partition, part kmsg.FetchRequestTopicPartition, out *replica.Fetched,
) bool {
	inRack := func(id int32) bool {
		b, _ := c.h.Image().Broker(id)
		return !b.Fenced && b.Rack == c.body.Rack
	}
	if !c.h.RackAware || c.body.Rack == "" || inRack(c.h.Broker) {
		return false
	}
	follower, offsets := p.ReadableFollower(part.FetchOffset, part.CurrentLeaderEpoch, inRack)
	if follower < 0 {
		return false
	}
	out.PreferredReadReplica, out.RecordBatches = follower, []byte{}
	out.HighWatermark = offsets.HighWatermark
	out.LastStableOffset = offsets.LastStable
	out.LogStartOffset = offsets.Start
	c.redirected = true
	return true
}

func (c *consumption) ready() bool {
	missing := int(min(c.body.MinBytes, c.h.FetchMaxBytes))
	for _, rd := range c.reads {
		if rd.out.ErrorCode != 0 || missing <= 0 {
			return true
		}
		bytes, urgent := rd.partition.Available(rd.query, missing)
		if urgent {
			return true
		}
		missing -= bytes
	}
	return missing <= 0
}

func (c *consumption) reply() {
	var hints leaderHints
	budget, empty := int(min(c.body.MaxBytes, c.h.FetchMaxBytes)), true
	for _, rd := range c.reads {
		index := rd.out.Partition
		if rd.out.ErrorCode == 0 {
			rd.query.MaxBytes, rd.query.AtLeastOne = min(rd.query.MaxBytes, budget), empty
			got := rd.partition.Fetch(rd.query)
			if c.request.Version < fetchZstd && hasZstd(got.RecordBatches) {
				got.ErrorCode = kerr.UnsupportedCompressionType.Code
			}
			if got.Partition = index; got.ErrorCode != 0 {
				got = replica.FailedFetch(index, got.ErrorCode)
			}
			*rd.out = got
			budget, empty = budget-len(got.RecordBatches), empty && len(got.RecordBatches) == 0
		}
		if rd.out.RecordBatches == nil {
			rd.out.RecordBatches = []byte{} // librdkafka cannot read null here
		}
		if owner := rd.topic.redirect(index, rd.out.ErrorCode); owner != nil && owner.Leader >= 0 {
			rd.out.CurrentLeader.LeaderID, rd.out.CurrentLeader.LeaderEpoch = owner.Leader, owner.LeaderEpoch
			hints.add(owner.Leader)
		}
	}
	if c.request.Version > fetchReplicaState {
		for _, endpoint := range c.h.endpoints(hints) {
			c.resp.Brokers = append(c.resp.Brokers, kmsg.FetchResponseBroker(endpoint))
		}
	}
	c.request.Reply(c.resp)
}

func hasZstd(data []byte) bool {
	for b := range record.Split(data) {
		if b.Codec() == record.Zstd {
			return true
		}
	}
	return false
}

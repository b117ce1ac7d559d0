// Package dataplane holds the handlers of the APIs that a broker answers from
// its own replicas: producing, fetching, offsets, markers and log directories.
package dataplane

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
	"github.com/kroute/kroute/brokerlab/internal/record"
	"github.com/kroute/kroute/brokerlab/internal/replica"
)

// Handlers serves the data plane of one broker.
type Handlers struct {
	Broker        int32
	Replicas      *replica.Manager
	Image         func() *metadata.Image
	Authorize     api.Authorizer
	FetchMaxBytes int32 // fetch.max.bytes
	RackAware     bool  // consumers are sent to a replica in their rack

	// OffsetsMarker writes the markers of the offsets topic, whose
	// logs belong to the group coordinator.
	OffsetsMarker func(partition int32, m record.Marker, done func(code int16))
	// CheckClaim asks a transaction's coordinator about partitions, before
	// the transaction's first batch is appended there.
	CheckClaim api.ClaimChecker
}

// Register adds the handlers to mux.
func (h *Handlers) Register(mux *api.Mux) {
	// Like Kafka 4, advertise Produce from version 0 and refuse it below 3:
	// librdkafka compresses only if it sees version 0.
	api.Handle(mux, 0, 13, h.produce)
	api.Handle(mux, 4, 18, h.fetch)
	api.Handle(mux, 1, 11, h.listOffsets)
	api.Handle(mux, 2, 4, h.offsetForLeaderEpoch)
	api.Handle(mux, 0, 2, h.deleteRecords)
	api.Handle(mux, 0, 0, h.describeProducers)
	api.Handle(mux, 1, 2, h.writeTxnMarkers)
	api.Handle(mux, 1, 5, h.describeLogDirs)
	api.Handle(mux, 1, 2, h.alterReplicaLogDirs)
}

// topic is a topic that a request names, as this broker's metadata knows it.
type topic struct {
	h       *Handlers
	request *api.Request
	meta    *metadata.Topic
	code    int16 // fails every partition
}

// topicByName looks a topic up and checks that the client may perform op on it.
func (h *Handlers) topicByName(r *api.Request, name string, op kmsg.ACLOperation) topic {
	t := topic{h: h, request: r, meta: h.Image().Topics.ByName(name)}
	if !h.Authorize(r.Session, op, kmsg.ACLResourceTypeTopic, name) {
		t.code = kerr.TopicAuthorizationFailed.Code
	}
	return t
}

// topicByNameOrID is topicByName for APIs that name topics by id from version 13 on.
func (h *Handlers) topicByNameOrID(r *api.Request, name string, id metadata.TopicID, op kmsg.ACLOperation) topic {
	if r.Version < 13 {
		return h.topicByName(r, name, op)
	}
	meta := h.Image().Topics.ByID(id)
	if meta == nil {
		return topic{code: kerr.UnknownTopicID.Code}
	}
	t := h.topicByName(r, meta.Name, op)
	t.meta = meta
	return t
}

// replica returns this broker's replica of a partition. It is nil, with no
// error code, when the partition exists only elsewhere.
func (t topic) replica(partition int32) (*replica.Partition, int16) {
	if t.code != 0 {
		return nil, t.code
	}
	if t.meta.Partition(partition) == nil {
		return nil, kerr.UnknownTopicOrPartition.Code
	}
	return t.h.Replicas.PartitionOf(t.meta.ID, partition), 0
}

// redirect marks the request as misrouted if it failed with code because
// another broker leads the partition, and then returns that partition.
func (t topic) redirect(partition int32, code int16) *metadata.Partition {
	if code != kerr.NotLeaderForPartition.Code && code != kerr.FencedLeaderEpoch.Code {
		return nil
	}
	p := t.meta.Partition(partition)
	if p.Leader == t.h.Broker {
		return nil
	}
	t.request.Misroute(api.Item{Kind: api.PartitionItem, Name: t.meta.Name, Number: partition})
	return p
}

// leaderHints collects the brokers that a response names as current leaders.
type leaderHints map[int32]struct{}

func (hints *leaderHints) add(leader int32) {
	if *hints == nil {
		*hints = leaderHints{}
	}
	(*hints)[leader] = struct{}{}
}

// endpoints returns the live brokers among the hints. The fetch response's
// type converts from the produce response's.
func (h *Handlers) endpoints(hints leaderHints) (found []kmsg.ProduceResponseBroker) {
	if len(hints) == 0 {
		return nil
	}
	for _, b := range h.Image().Live() {
		if _, ok := hints[b.ID]; !ok {
			continue
		}
		endpoint := kmsg.ProduceResponseBroker{NodeID: b.ID, Host: b.Host, Port: b.Port}
		if b.Rack != "" {
			endpoint.Rack = &b.Rack
		}
		found = append(found, endpoint)
	}
	return found
}

func (h *Handlers) mayOnCluster(r *api.Request, op kmsg.ACLOperation) bool {
	return h.Authorize(r.Session, op, kmsg.ACLResourceTypeCluster, api.ClusterResource)
}

package dataplane

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
	"github.com/kroute/kroute/brokerlab/internal/record"
	"github.com/kroute/kroute/brokerlab/internal/replica"
)

// markerTimeout is Kafka's default request.timeout.ms, which bounds a marker's replication.
const markerTimeout = 30 * time.Second

func (h *Handlers) writeTxnMarkers(r *api.Request, body *kmsg.WriteTxnMarkersRequest) {
	allowed := h.mayOnCluster(r, kmsg.ACLOperationAlter) || h.mayOnCluster(r, kmsg.ACLOperationClusterAction)
	resp := kmsg.NewPtrWriteTxnMarkersResponse()
	written := api.NewCountdown(func() { r.Reply(resp) })
	for _, in := range body.Markers {
		marker := record.Marker{
			ProducerID: in.ProducerID, ProducerEpoch: in.ProducerEpoch,
			CoordinatorEpoch: in.CoordinatorEpoch, Commit: in.Committed,
		}
		out := kmsg.WriteTxnMarkersResponseMarker{ProducerID: in.ProducerID}
		for _, named := range in.Topics {
			t := topic{h: h, request: r, meta: h.Image().Topics.ByName(named.Topic)}
			if !allowed {
				t.code = kerr.ClusterAuthorizationFailed.Code
			}
			outs := make([]kmsg.WriteTxnMarkersResponseMarkerTopicPartition, len(named.Partitions))
			out.Topics = append(out.Topics, kmsg.WriteTxnMarkersResponseMarkerTopic{
				Topic: named.Topic, Partitions: outs,
			})
			for i, partition := range named.Partitions {
				written.Add()
				h.writeMarker(t, partition, marker, in.TransactionVersion >= 2, func(code int16) {
					outs[i].Partition, outs[i].ErrorCode = partition, code
					written.Finish()
				})
			}
		}
		resp.Markers = append(resp.Markers, out)
	}
	written.Finish()
}

// writeMarker appends a marker with acks=all, and calls done when that has ended.
// A bumped marker has the epoch after its transaction's.
func (h *Handlers) writeMarker(t topic, partition int32, marker record.Marker, bumped bool, done func(code int16)) {
	p, code := t.replica(partition)
	if code != 0 {
		done(code)
		return
	}
	if p == nil {
		t.redirect(partition, kerr.NotLeaderForPartition.Code)
		done(kerr.UnknownTopicOrPartition.Code)
		return
	}
	if t.meta.Name == metadata.OffsetsTopic {
		if bumped && p.InTransaction(marker.ProducerID, marker.ProducerEpoch) {
			done(kerr.InvalidProducerEpoch.Code)
		} else {
			h.OffsetsMarker(partition, marker, done)
		}
		return
	}
	var wait replicaWait
	options := replica.AppendOptions{AcksAll: true, BumpedMarker: bumped}
	if wait.at, code = p.Append(marker.Batch(time.Now().UnixMilli()), options); code != 0 {
		t.redirect(partition, code)
		done(code)
		return
	}
	ended := func() bool { return wait.poll(p, &code) }
	h.Replicas.Produces.Park([]replica.ID{p.ID()}, markerTimeout, ended, func() { done(code) })
}

func (h *Handlers) describeProducers(r *api.Request, body *kmsg.DescribeProducersRequest) {
	resp := kmsg.NewPtrDescribeProducersResponse()
	for _, in := range body.Topics {
		t := h.topicByName(r, in.Topic, kmsg.ACLOperationRead)
		if metadata.CheckTopicName(in.Topic) != nil {
			t.code = kerr.InvalidTopicException.Code
		}
		out := kmsg.DescribeProducersResponseTopic{Topic: in.Topic}
		for _, partition := range in.Partitions {
			described := kmsg.DescribeProducersResponseTopicPartition{Partition: partition}
			var p *replica.Partition
			if p, described.ErrorCode = t.replica(partition); described.ErrorCode == 0 {
				described.ActiveProducers, described.ErrorCode = p.Producers()
				t.redirect(partition, described.ErrorCode)
			}
			out.Partitions = append(out.Partitions, described)
		}
		resp.Topics = append(resp.Topics, out)
	}
	r.Reply(resp)
}

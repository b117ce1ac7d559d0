package dataplane

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/commitlog"
	"github.com/kroute/kroute/brokerlab/internal/replica"
)

// listOffsetsKnows reports whether a version of ListOffsets has a timestamp.
func listOffsetsKnows(version int16, timestamp int64) bool {
	since := [...]int16{1: 0, 2: 0, 3: 7, 4: 8, 5: 9, 6: 11} // by negated timestamp
	return timestamp >= 0 || timestamp > -int64(len(since)) && version >= since[-timestamp]
}

func (h *Handlers) listOffsets(r *api.Request, body *kmsg.ListOffsetsRequest) {
	isolation := replica.ReadUncommitted
	if body.ReplicaID != -1 {
		isolation = replica.Unreplicated
	} else if body.IsolationLevel == int8(replica.ReadCommitted) {
		isolation = replica.ReadCommitted
	}
	repeated := repeatedPartitions(body)
	resp := kmsg.NewPtrListOffsetsResponse()
	resp.Topics = make([]kmsg.ListOffsetsResponseTopic, len(body.Topics))
	for i, in := range body.Topics {
		t := h.topicByName(r, in.Topic, kmsg.ACLOperationDescribe)
		outs := make([]kmsg.ListOffsetsResponseTopicPartition, len(in.Partitions))
		resp.Topics[i] = kmsg.ListOffsetsResponseTopic{Topic: in.Topic, Partitions: outs}
		for j, part := range in.Partitions {
			found := commitlog.Nowhere()
			p, code := t.replica(part.Partition)
			switch {
			case t.code != 0:
			case repeated[replica.ID{Topic: in.Topic, Partition: part.Partition}]:
				code = kerr.InvalidRequest.Code
			case !listOffsetsKnows(r.Version, part.Timestamp):
				code = kerr.UnsupportedVersion.Code
			case code == 0:
				found, code = p.OffsetAt(part.Timestamp, part.CurrentLeaderEpoch,
					isolation, body.ReplicaID != debugReplica)
				t.redirect(part.Partition, code)
			}
			if code == kerr.OffsetNotAvailable.Code && r.Version < 5 {
				code = kerr.LeaderNotAvailable.Code
			}
			outs[j] = kmsg.ListOffsetsResponseTopicPartition{
				Partition: part.Partition, ErrorCode: code,
				Offset: found.Offset, Timestamp: found.Timestamp, LeaderEpoch: found.LeaderEpoch,
			}
		}
	}
	r.Reply(resp)
}

// repeatedPartitions says of each partition in a request whether it appears twice.
func repeatedPartitions(body *kmsg.ListOffsetsRequest) map[replica.ID]bool {
	count := 0
	for _, t := range body.Topics {
		count += len(t.Partitions)
	}
	repeated := make(map[replica.ID]bool, count)
	for _, t := range body.Topics {
		for _, p := range t.Partitions {
			id := replica.ID{Topic: t.Topic, Partition: p.Partition}
			_, repeated[id] = repeated[id]
		}
	}
	return repeated
}

func (h *Handlers) offsetForLeaderEpoch(r *api.Request, body *kmsg.OffsetForLeaderEpochRequest) {
	resp := kmsg.NewPtrOffsetForLeaderEpochResponse()
	for _, in := range body.Topics {
		t := h.topicByName(r, in.Topic, kmsg.ACLOperationDescribe)
		out := kmsg.OffsetForLeaderEpochResponseTopic{Topic: in.Topic}
		for _, part := range in.Partitions {
			end := kmsg.OffsetForLeaderEpochResponseTopicPartition{
				Partition: part.Partition, LeaderEpoch: -1, EndOffset: -1,
			}
			var p *replica.Partition
			if p, end.ErrorCode = t.replica(part.Partition); end.ErrorCode == 0 {
				end.LeaderEpoch, end.EndOffset, end.ErrorCode = p.EpochEnd(part.LeaderEpoch, part.CurrentLeaderEpoch)
				t.redirect(part.Partition, end.ErrorCode)
			}
			out.Partitions = append(out.Partitions, end)
		}
		resp.Topics = append(resp.Topics, out)
	}
	r.Reply(resp)
}

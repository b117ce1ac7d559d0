package dataplane

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
	"github.com/kroute/kroute/brokerlab/internal/replica"
)

// deletion is one partition that waits for its replicas to move their start.
type deletion struct {
	partition *replica.Partition
	offset    int64
	out       *kmsg.DeleteRecordsResponseTopicPartition
}

// poll reports whether the wait is over, and fills in the answer as of now.
func (d deletion) poll() bool {
	if d.out.ErrorCode != kerr.RequestTimedOut.Code {
		return true
	}
	low, code := d.partition.LowWatermark()
	if d.out.LowWatermark = low; code == 0 && low < d.offset {
		return false
	}
	d.out.ErrorCode = code
	return true
}

func (h *Handlers) deleteRecords(r *api.Request, body *kmsg.DeleteRecordsRequest) {
	resp := kmsg.NewPtrDeleteRecordsResponse()
	var waiting []deletion
	var keys []replica.ID
	for _, in := range body.Topics {
		t := h.topicByName(r, in.Topic, kmsg.ACLOperationDelete)
		outs := make([]kmsg.DeleteRecordsResponseTopicPartition, len(in.Partitions))
		resp.Topics = append(resp.Topics, kmsg.DeleteRecordsResponseTopic{Topic: in.Topic, Partitions: outs})
		for i, part := range in.Partitions {
			p, code := t.replica(part.Partition)
			if code == 0 && metadata.IsInternal(in.Topic) {
				code = kerr.InvalidTopicException.Code
			}
			if code == 0 {
				part.Offset, code = p.DeleteBefore(part.Offset)
				t.redirect(part.Partition, code)
			}
			if code == 0 {
				code = kerr.RequestTimedOut.Code
				waiting, keys = append(waiting, deletion{p, part.Offset, &outs[i]}), append(keys, p.ID())
			}
			outs[i] = kmsg.DeleteRecordsResponseTopicPartition{
				Partition: part.Partition, LowWatermark: -1, ErrorCode: code,
			}
		}
	}
	ready := func() bool {
		all := true
		for _, d := range waiting {
			all = d.poll() && all
		}
		return all
	}
	h.Replicas.Deletes.Park(keys, time.Duration(body.TimeoutMillis)*time.Millisecond, ready, func() { r.Reply(resp) })
}

package dataplane

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/replica"
)

func (h *Handlers) describeLogDirs(r *api.Request, body *kmsg.DescribeLogDirsRequest) {
	resp := kmsg.NewPtrDescribeLogDirsResponse()
	if !h.mayOnCluster(r, kmsg.ACLOperationDescribe) {
		resp.ErrorCode = kerr.ClusterAuthorizationFailed.Code
		r.Reply(resp)
		return
	}
	disk := h.Replicas.Disk()
	for _, dir := range disk.Dirs {
		resp.Dirs = append(resp.Dirs, describeDir(dir))
	}
	for _, p := range h.hosted(body.Topics) {
		d, code := p.Describe()
		if code != 0 || d.Dir.Failed() {
			continue
		}
		id, topics := p.ID(), &resp.Dirs[slices.Index(disk.Dirs, d.Dir)].Topics
		if n := len(*topics); n == 0 || (*topics)[n-1].Topic != id.Topic {
			*topics = append(*topics, kmsg.DescribeLogDirsResponseDirTopic{Topic: id.Topic})
		}
		t := &(*topics)[len(*topics)-1]
		t.Partitions = append(t.Partitions, kmsg.DescribeLogDirsResponseDirTopicPartition{
			Partition: id.Partition, Size: d.Size,
		})
	}
	r.Reply(resp)
}

func describeDir(dir *replica.Dir) kmsg.DescribeLogDirsResponseDir {
	described := kmsg.NewDescribeLogDirsResponseDir()
	described.Dir = dir.Path
	if dir.Failed() {
		described.ErrorCode = kerr.KafkaStorageError.Code
		return described
	}
	described.TotalBytes, described.UsableBytes = dir.Capacity()
	described.IsCordoned = dir.Cordoned()
	return described
}

// hosted returns this broker's replicas of the given partitions, or of all if
// topics is nil, in order.
func (h *Handlers) hosted(topics []kmsg.DescribeLogDirsRequestTopic) []*replica.Partition {
	var found []*replica.Partition
	if topics == nil {
		found = h.Replicas.All()
	}
	for _, t := range topics {
		for _, partition := range t.Partitions {
			if p := h.Replicas.Partition(replica.ID{Topic: t.Topic, Partition: partition}); p != nil {
				found = append(found, p)
			}
		}
	}
	slices.SortFunc(found, func(a, b *replica.Partition) int {
		return cmp.Or(cmp.Compare(a.ID().Topic, b.ID().Topic), cmp.Compare(a.ID().Partition, b.ID().Partition))
	})
	return slices.Compact(found)
}

// alterReplicaLogDirs moves replicas at once, as there is nothing to copy.
func (h *Handlers) alterReplicaLogDirs(r *api.Request, body *kmsg.AlterReplicaLogDirsRequest) {
	allowed := h.mayOnCluster(r, kmsg.ACLOperationAlter)
	resp := kmsg.NewPtrAlterReplicaLogDirsResponse()
	at := map[string]int{}
	for _, dir := range body.Dirs {
		for _, in := range dir.Topics {
			if _, seen := at[in.Topic]; !seen {
				at[in.Topic] = len(resp.Topics)
				resp.Topics = append(resp.Topics, kmsg.AlterReplicaLogDirsResponseTopic{Topic: in.Topic})
			}
			out := &resp.Topics[at[in.Topic]]
			for _, partition := range in.Partitions {
				code := kerr.ClusterAuthorizationFailed.Code
				if allowed {
					code = h.moveReplica(r, replica.ID{Topic: in.Topic, Partition: partition}, dir.Dir)
				}
				out.Partitions = append(out.Partitions, kmsg.AlterReplicaLogDirsResponseTopicPartition{
					Partition: partition, ErrorCode: code,
				})
			}
		}
	}
	r.Reply(resp)
}

func (h *Handlers) moveReplica(r *api.Request, id replica.ID, path string) int16 {
	dir := h.Replicas.Disk().Dir(path)
	switch {
	case dir == nil:
		return kerr.LogDirNotFound.Code
	case dir.Failed():
		return kerr.KafkaStorageError.Code
	case dir.Cordoned():
		return kerr.InvalidReplicaAssignment.Code
	case h.Image().Partition(id.Topic, id.Partition) == nil:
		return kerr.UnknownTopicOrPartition.Code
	}
	code := h.Replicas.Partition(id).MoveTo(dir)
	if code == kerr.NotLeaderForPartition.Code {
		r.Misroute(api.Item{Kind: api.PartitionItem, Name: id.Topic, Number: id.Partition})
		return kerr.ReplicaNotAvailable.Code
	}
	return code
}

package admin

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// describeTopicPartitions answers one page of partitions, in order of topic name.
func (h *Handlers) describeTopicPartitions(r *api.Request, req *kmsg.DescribeTopicPartitionsRequest) {
	resp, image := kmsg.NewPtrDescribeTopicPartitionsResponse(), h.broker.Image()
	defer r.Reply(resp)
	refuse := func(name string, code *kerr.Error) {
		topic := kmsg.DescribeTopicPartitionsResponseTopic{
			ErrorCode: code.Code, Topic: &name, IsInternal: metadata.IsInternal(name),
			AuthorizedOperations: operationsNotAsked,
		}
		if code == kerr.UnknownTopicOrPartition || code == kerr.InvalidTopicException {
			topic.AuthorizedOperations = h.topicOperations(r, name)
		}
		resp.Topics = append(resp.Topics, topic)
	}
	names, named := requestedNames(req, image), len(req.Topics) > 0
	var cursor kmsg.DescribeTopicPartitionsRequestCursor
	if req.Cursor != nil {
		cursor = *req.Cursor
	}
	start, found := slices.BinarySearch(names, cursor.Topic)
	if req.Cursor != nil && (cursor.Partition < 0 || named && !found) {
		for _, t := range req.Topics {
			refuse(t.Topic, kerr.InvalidRequest)
		}
		return
	}
	room := int(max(1, min(int64(req.ResponsePartitionLimit), h.config(image).Int("max.request.partition.size.limit"))))
	for _, name := range names[start:] {
		switch t := image.Topics.ByName(name); {
		case !h.onTopic(r, kmsg.ACLOperationDescribe, name):
			if named {
				refuse(name, kerr.TopicAuthorizationFailed)
			}
		case resp.NextCursor != nil:
		case room == 0:
			resp.NextCursor = &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: name}
		case t == nil && metadata.CheckTopicName(name) != nil:
			refuse(name, kerr.InvalidTopicException)
		case t == nil:
			refuse(name, kerr.UnknownTopicOrPartition)
		default:
			from := 0
			if name == cursor.Topic {
				from = min(int(cursor.Partition), len(t.Partitions))
			}
			to := min(from+room, len(t.Partitions))
			room -= to - from
			resp.Topics = append(resp.Topics, h.describePartitions(r, image, t, from, to))
			if to < len(t.Partitions) {
				resp.NextCursor = &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: name, Partition: int32(to)}
			}
		}
	}
}

// requestedNames returns the sorted names that the request covers.
func requestedNames(req *kmsg.DescribeTopicPartitionsRequest, image *metadata.Image) (names []string) {
	for _, t := range req.Topics {
		names = append(names, t.Topic)
	}
	if names == nil {
		for _, t := range image.Topics.All() {
			names = append(names, t.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (h *Handlers) describePartitions(
	r *api.Request, image *metadata.Image, t *metadata.Topic, from, to int,
) kmsg.DescribeTopicPartitionsResponseTopic {
	topic := kmsg.DescribeTopicPartitionsResponseTopic{
		Topic: new(t.Name), TopicID: t.ID, IsInternal: metadata.IsInternal(t.Name),
		AuthorizedOperations: h.topicOperations(r, t.Name),
	}
	for i, p := range t.Partitions[from:to] {
		topic.Partitions = append(topic.Partitions, kmsg.DescribeTopicPartitionsResponseTopicPartition{
			Partition: int32(from + i), LeaderID: p.Leader,
			LeaderEpoch: p.LeaderEpoch, Replicas: p.Replicas, ISR: p.ISR,
			EligibleLeaderReplicas: append([]int32{}, p.ELR...), LastKnownELR: append([]int32{}, p.LastKnownELR...),
			OfflineReplicas: offlineReplicas(image, p),
		})
	}
	return topic
}

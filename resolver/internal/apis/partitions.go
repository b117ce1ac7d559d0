package apis

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func partitionSpec(req kmsg.Request) *Spec {
	switch q := req.(type) {
	case *kmsg.ProduceRequest:
		return produce(q)
	case *kmsg.FetchRequest:
		return fetch(q)
	case *kmsg.ListOffsetsRequest:
		return listOffsets(q)
	case *kmsg.DeleteRecordsRequest:
		return deleteRecords(q)
	case *kmsg.OffsetForLeaderEpochRequest:
		return offsetForLeaderEpoch(q)
	case *kmsg.DescribeProducersRequest:
		return describeProducers(q)
	case *kmsg.ShareFetchRequest:
		return shareFetch(q)
	case *kmsg.ShareAcknowledgeRequest:
		return shareAcknowledge(q)
	}
	return nil
}

func produce(q *kmsg.ProduceRequest) *Spec {
	type asked = kmsg.ProduceRequestTopic
	type askedPartition = kmsg.ProduceRequestTopicPartition
	type answered = kmsg.ProduceResponseTopic
	type answeredPartition = kmsg.ProduceResponseTopicPartition
	byID := slices.ContainsFunc(q.Topics, func(t asked) bool { return onlyID(t.Topic, t.TopicID) })
	spec := newSpec(q, nested(q,
		func(q *kmsg.ProduceRequest) *[]asked { return &q.Topics },
		tree[asked, askedPartition]{
			func(t *asked) (Item, *[]askedPartition) {
				return topicByNameOrID(byID, t.Topic, t.TopicID), &t.Partitions
			},
			func(p *askedPartition) (int32, int16) { return p.Partition, 0 },
		},
		func(r *kmsg.ProduceResponse) *[]answered { return &r.Topics },
		tree[answered, answeredPartition]{
			func(t *answered) (Item, *[]answeredPartition) {
				return topicByNameOrID(byID, t.Topic, t.TopicID), &t.Partitions
			},
			func(p *answeredPartition) (int32, int16) { return p.Partition, p.ErrorCode },
		},
	))
	spec.NoReply = q.Acks == 0
	spec.Sparse = spec.NoReply
	return spec.topicIDsFrom(13, byID)
}

func fetch(q *kmsg.FetchRequest) *Spec {
	type asked = kmsg.FetchRequestTopic
	type askedPartition = kmsg.FetchRequestTopicPartition
	type answered = kmsg.FetchResponseTopic
	type answeredPartition = kmsg.FetchResponseTopicPartition
	byID := slices.ContainsFunc(q.Topics, func(t asked) bool { return onlyID(t.Topic, t.TopicID) })
	spec := newSpec(q, nested(q,
		func(q *kmsg.FetchRequest) *[]asked { return &q.Topics },
		tree[asked, askedPartition]{
			func(t *asked) (Item, *[]askedPartition) {
				return topicByNameOrID(byID, t.Topic, t.TopicID), &t.Partitions
			},
			func(p *askedPartition) (int32, int16) { return p.Partition, 0 },
		},
		func(r *kmsg.FetchResponse) *[]answered { return &r.Topics },
		tree[answered, answeredPartition]{
			func(t *answered) (Item, *[]answeredPartition) {
				return topicByNameOrID(byID, t.Topic, t.TopicID), &t.Partitions
			},
			func(p *answeredPartition) (int32, int16) { return p.Partition, p.ErrorCode },
		},
	))
	spec.Slow = true
	spec.Session = q.SessionEpoch > 0
	spec.Sparse = spec.Session // A session leaves out the partitions that have nothing new.
	return spec.need(q.IsolationLevel != 0, 4).topicIDsFrom(13, byID)
}

func listOffsets(q *kmsg.ListOffsetsRequest) *Spec {
	type asked = kmsg.ListOffsetsRequestTopic
	type askedPartition = kmsg.ListOffsetsRequestTopicPartition
	type answered = kmsg.ListOffsetsResponseTopic
	type answeredPartition = kmsg.ListOffsetsResponseTopicPartition
	spec := newSpec(q, nested(q,
		func(q *kmsg.ListOffsetsRequest) *[]asked { return &q.Topics },
		tree[asked, askedPartition]{
			func(t *asked) (Item, *[]askedPartition) { return topic(t.Topic), &t.Partitions },
			func(p *askedPartition) (int32, int16) { return p.Partition, 0 },
		},
		func(r *kmsg.ListOffsetsResponse) *[]answered { return &r.Topics },
		tree[answered, answeredPartition]{
			func(t *answered) (Item, *[]answeredPartition) { return topic(t.Topic), &t.Partitions },
			func(p *answeredPartition) (int32, int16) { return p.Partition, p.ErrorCode },
		},
	))
	for _, t := range q.Topics {
		for _, p := range t.Partitions {
			// -3 is the newest timestamp, and the others came with tiered storage.
			spec.need(p.Timestamp == -3, 7)
			spec.need(p.Timestamp == -4, 8)
			spec.need(p.Timestamp == -5, 9)
			spec.need(p.Timestamp == -6, 11)
		}
	}
	spec.usuallyFrom(1) // Version 0 answers in another field, and by segment.
	return spec.need(q.IsolationLevel != 0, 2)
}

func deleteRecords(q *kmsg.DeleteRecordsRequest) *Spec {
	type asked = kmsg.DeleteRecordsRequestTopic
	type askedPartition = kmsg.DeleteRecordsRequestTopicPartition
	type answered = kmsg.DeleteRecordsResponseTopic
	type answeredPartition = kmsg.DeleteRecordsResponseTopicPartition
	return newSpec(q, nested(q,
		func(q *kmsg.DeleteRecordsRequest) *[]asked { return &q.Topics },
		tree[asked, askedPartition]{
			func(t *asked) (Item, *[]askedPartition) { return topic(t.Topic), &t.Partitions },
			func(p *askedPartition) (int32, int16) { return p.Partition, 0 },
		},
		func(r *kmsg.DeleteRecordsResponse) *[]answered { return &r.Topics },
		tree[answered, answeredPartition]{
			func(t *answered) (Item, *[]answeredPartition) { return topic(t.Topic), &t.Partitions },
			func(p *answeredPartition) (int32, int16) { return p.Partition, p.ErrorCode },
		},
	))
}

func offsetForLeaderEpoch(q *kmsg.OffsetForLeaderEpochRequest) *Spec {
	type asked = kmsg.OffsetForLeaderEpochRequestTopic
	type askedPartition = kmsg.OffsetForLeaderEpochRequestTopicPartition
	type answered = kmsg.OffsetForLeaderEpochResponseTopic
	type answeredPartition = kmsg.OffsetForLeaderEpochResponseTopicPartition
	return newSpec(q, nested(q,
		func(q *kmsg.OffsetForLeaderEpochRequest) *[]asked { return &q.Topics },
		tree[asked, askedPartition]{
			func(t *asked) (Item, *[]askedPartition) { return topic(t.Topic), &t.Partitions },
			func(p *askedPartition) (int32, int16) { return p.Partition, 0 },
		},
		func(r *kmsg.OffsetForLeaderEpochResponse) *[]answered { return &r.Topics },
		tree[answered, answeredPartition]{
			func(t *answered) (Item, *[]answeredPartition) { return topic(t.Topic), &t.Partitions },
			func(p *answeredPartition) (int32, int16) { return p.Partition, p.ErrorCode },
		},
	))
}

func describeProducers(q *kmsg.DescribeProducersRequest) *Spec {
	type asked = kmsg.DescribeProducersRequestTopic
	type askedPartition = int32
	type answered = kmsg.DescribeProducersResponseTopic
	type answeredPartition = kmsg.DescribeProducersResponseTopicPartition
	return newSpec(q, nested(q,
		func(q *kmsg.DescribeProducersRequest) *[]asked { return &q.Topics },
		tree[asked, askedPartition]{
			func(t *asked) (Item, *[]askedPartition) { return topic(t.Topic), &t.Partitions },
			bareNumber,
		},
		func(r *kmsg.DescribeProducersResponse) *[]answered { return &r.Topics },
		tree[answered, answeredPartition]{
			func(t *answered) (Item, *[]answeredPartition) { return topic(t.Topic), &t.Partitions },
			func(p *answeredPartition) (int32, int16) { return p.Partition, p.ErrorCode },
		},
	))
}

func shareFetch(q *kmsg.ShareFetchRequest) *Spec {
	type asked = kmsg.ShareFetchRequestTopic
	type askedPartition = kmsg.ShareFetchRequestTopicPartition
	type answered = kmsg.ShareFetchResponseTopic
	type answeredPartition = kmsg.ShareFetchResponseTopicPartition
	spec := newSpec(q, nested(q,
		func(q *kmsg.ShareFetchRequest) *[]asked { return &q.Topics },
		tree[asked, askedPartition]{
			func(t *asked) (Item, *[]askedPartition) { return TopicByID(t.TopicID), &t.Partitions },
			func(p *askedPartition) (int32, int16) { return p.Partition, 0 },
		},
		func(r *kmsg.ShareFetchResponse) *[]answered { return &r.Topics },
		tree[answered, answeredPartition]{
			func(t *answered) (Item, *[]answeredPartition) { return TopicByID(t.TopicID), &t.Partitions },
			func(p *answeredPartition) (int32, int16) { return p.Partition, p.ErrorCode },
		},
	))
	spec.Session = q.ShareSessionEpoch != 0
	spec.Sparse = true
	return spec
}

func shareAcknowledge(q *kmsg.ShareAcknowledgeRequest) *Spec {
	type asked = kmsg.ShareAcknowledgeRequestTopic
	type askedPartition = kmsg.ShareAcknowledgeRequestTopicPartition
	type answered = kmsg.ShareAcknowledgeResponseTopic
	type answeredPartition = kmsg.ShareAcknowledgeResponseTopicPartition
	spec := newSpec(q, nested(q,
		func(q *kmsg.ShareAcknowledgeRequest) *[]asked { return &q.Topics },
		tree[asked, askedPartition]{
			func(t *asked) (Item, *[]askedPartition) { return TopicByID(t.TopicID), &t.Partitions },
			func(p *askedPartition) (int32, int16) { return p.Partition, 0 },
		},
		func(r *kmsg.ShareAcknowledgeResponse) *[]answered { return &r.Topics },
		tree[answered, answeredPartition]{
			func(t *answered) (Item, *[]answeredPartition) { return TopicByID(t.TopicID), &t.Partitions },
			func(p *answeredPartition) (int32, int16) { return p.Partition, p.ErrorCode },
		},
	))
	spec.Session = true
	return spec
}

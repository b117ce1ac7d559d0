package apis

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func offsetSpec(req kmsg.Request) *Spec {
	switch q := req.(type) {
	case *kmsg.OffsetFetchRequest:
		return offsetFetch(q)
	case *kmsg.OffsetCommitRequest:
		return offsetCommit(q)
	case *kmsg.TxnOffsetCommitRequest:
		return txnOffsetCommit(q)
	case *kmsg.OffsetDeleteRequest:
		return offsetDelete(q)
	case *kmsg.DescribeShareGroupOffsetsRequest:
		return describeShareGroupOffsets(q)
	case *kmsg.AlterShareGroupOffsetsRequest:
		return alterShareGroupOffsets(q)
	case *kmsg.DeleteShareGroupOffsetsRequest:
		return deleteShareGroupOffsets(q)
	}
	return nil
}

func offsetCommit(q *kmsg.OffsetCommitRequest) *Spec {
	spec := newSpec(q, whole(q, q.Group, func(r *kmsg.OffsetCommitResponse, see func(int16)) {
		for _, t := range r.Topics {
			for _, p := range t.Partitions {
				// A member that meets a rebalance must rejoin, not wait.
				if p.ErrorCode != kerr.RebalanceInProgress.Code || q.MemberID == "" {
					see(p.ErrorCode)
				}
			}
		}
	}))
	byID := slices.ContainsFunc(q.Topics, func(t kmsg.OffsetCommitRequestTopic) bool {
		return onlyID(t.Topic, t.TopicID)
	})
	var metadata []*string
	for _, t := range q.Topics {
		for _, p := range t.Partitions {
			metadata = append(metadata, p.Metadata)
		}
	}
	entries := offsetCommitEntries(q)
	spec.cutAt(maxCommitBytes, entries, commitBytes(q.Group, entries.Items, metadata))
	return spec.topicIDsFrom(10, byID)
}

func txnOffsetCommit(q *kmsg.TxnOffsetCommitRequest) *Spec {
	spec := newSpec(q, whole(q, q.Group, func(r *kmsg.TxnOffsetCommitResponse, see func(int16)) {
		for _, t := range r.Topics {
			for _, p := range t.Partitions {
				see(p.ErrorCode)
			}
		}
	}))
	byID := slices.ContainsFunc(q.Topics, func(t kmsg.TxnOffsetCommitRequestTopic) bool {
		return onlyID(t.Topic, t.TopicID)
	})
	var metadata []*string
	for _, t := range q.Topics {
		for _, p := range t.Partitions {
			metadata = append(metadata, p.Metadata)
		}
	}
	entries := txnOffsetCommitEntries(q)
	spec.cutAt(maxCommitBytes, entries, commitBytes(q.Group, entries.Items, metadata))
	return spec.topicIDsFrom(6, byID)
}

func offsetDelete(q *kmsg.OffsetDeleteRequest) *Spec {
	spec := newSpec(q, whole(q, q.Group, func(r *kmsg.OffsetDeleteResponse, see func(int16)) {
		for _, t := range r.Topics {
			for _, p := range t.Partitions {
				see(p.ErrorCode)
			}
		}
	}))
	entries := offsetDeleteEntries(q)
	return spec.cutAt(maxCommitBytes, entries, commitBytes(q.Group, entries.Items, nil))
}

func describeShareGroupOffsets(q *kmsg.DescribeShareGroupOffsetsRequest) *Spec {
	type asked = kmsg.DescribeShareGroupOffsetsRequestGroup
	type answered = kmsg.DescribeShareGroupOffsetsResponseGroup
	return newSpec(q, flat(q,
		func(q *kmsg.DescribeShareGroupOffsetsRequest) *[]asked { return &q.Groups },
		func(a *asked) Item { return group(a.GroupID) },
		func(r *kmsg.DescribeShareGroupOffsetsResponse) *[]answered { return &r.Groups },
		func(a *answered) (Item, int16) {
			worst := worstCode{key: kmsg.DescribeShareGroupOffsets}
			for _, t := range a.Topics {
				for _, p := range t.Partitions {
					worst.see(p.ErrorCode)
				}
			}
			return group(a.GroupID), cmp.Or(a.ErrorCode, worst.code)
		},
	))
}

func alterShareGroupOffsets(q *kmsg.AlterShareGroupOffsetsRequest) *Spec {
	return newSpec(q, whole(q, q.GroupID, func(r *kmsg.AlterShareGroupOffsetsResponse, see func(int16)) {
		for _, t := range r.Topics {
			for _, p := range t.Partitions {
				see(p.ErrorCode)
			}
		}
	}))
}

func deleteShareGroupOffsets(q *kmsg.DeleteShareGroupOffsetsRequest) *Spec {
	return newSpec(q, whole(q, q.GroupID, func(r *kmsg.DeleteShareGroupOffsetsResponse, see func(int16)) {
		for _, entry := range r.Topics {
			see(entry.ErrorCode)
		}
	}))
}

func offsetCommitEntries(q *kmsg.OffsetCommitRequest) Shape {
	type asked = kmsg.OffsetCommitRequestTopic
	type askedPartition = kmsg.OffsetCommitRequestTopicPartition
	type answered = kmsg.OffsetCommitResponseTopic
	type answeredPartition = kmsg.OffsetCommitResponseTopicPartition
	return nested(q,
		func(q *kmsg.OffsetCommitRequest) *[]asked { return &q.Topics },
		tree[asked, askedPartition]{
			func(t *asked) (Item, *[]askedPartition) {
				return topicByNameOrID(t.Topic == "", t.Topic, t.TopicID), &t.Partitions
			},
			func(p *askedPartition) (int32, int16) { return p.Partition, 0 },
		},
		func(r *kmsg.OffsetCommitResponse) *[]answered { return &r.Topics },
		tree[answered, answeredPartition]{
			func(t *answered) (Item, *[]answeredPartition) {
				return topicByNameOrID(t.Topic == "", t.Topic, t.TopicID), &t.Partitions
			},
			func(p *answeredPartition) (int32, int16) { return p.Partition, p.ErrorCode },
		},
	)
}

func txnOffsetCommitEntries(q *kmsg.TxnOffsetCommitRequest) Shape {
	type asked = kmsg.TxnOffsetCommitRequestTopic
	type askedPartition = kmsg.TxnOffsetCommitRequestTopicPartition
	type answered = kmsg.TxnOffsetCommitResponseTopic
	type answeredPartition = kmsg.TxnOffsetCommitResponseTopicPartition
	return nested(q,
		func(q *kmsg.TxnOffsetCommitRequest) *[]asked { return &q.Topics },
		tree[asked, askedPartition]{
			func(t *asked) (Item, *[]askedPartition) {
				return topicByNameOrID(t.Topic == "", t.Topic, t.TopicID), &t.Partitions
			},
			func(p *askedPartition) (int32, int16) { return p.Partition, 0 },
		},
		func(r *kmsg.TxnOffsetCommitResponse) *[]answered { return &r.Topics },
		tree[answered, answeredPartition]{
			func(t *answered) (Item, *[]answeredPartition) {
				return topicByNameOrID(t.Topic == "", t.Topic, t.TopicID), &t.Partitions
			},
			func(p *answeredPartition) (int32, int16) { return p.Partition, p.ErrorCode },
		},
	)
}

func offsetDeleteEntries(q *kmsg.OffsetDeleteRequest) Shape {
	type asked = kmsg.OffsetDeleteRequestTopic
	type askedPartition = kmsg.OffsetDeleteRequestTopicPartition
	type answered = kmsg.OffsetDeleteResponseTopic
	type answeredPartition = kmsg.OffsetDeleteResponseTopicPartition
	return nested(q,
		func(q *kmsg.OffsetDeleteRequest) *[]asked { return &q.Topics },
		tree[asked, askedPartition]{
			func(t *asked) (Item, *[]askedPartition) { return topic(t.Topic), &t.Partitions },
			func(p *askedPartition) (int32, int16) { return p.Partition, 0 },
		},
		func(r *kmsg.OffsetDeleteResponse) *[]answered { return &r.Topics },
		tree[answered, answeredPartition]{
			func(t *answered) (Item, *[]answeredPartition) { return topic(t.Topic), &t.Partitions },
			func(p *answeredPartition) (int32, int16) { return p.Partition, p.ErrorCode },
		},
	)
}

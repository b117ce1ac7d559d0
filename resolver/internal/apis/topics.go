package apis

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func topicSpec(req kmsg.Request) *Spec {
	switch q := req.(type) {
	case *kmsg.MetadataRequest:
		return metadata(q)
	case *kmsg.CreateTopicsRequest:
		return createTopics(q)
	case *kmsg.CreatePartitionsRequest:
		return createPartitions(q)
	case *kmsg.DeleteTopicsRequest:
		return deleteTopics(q)
	case *kmsg.ElectLeadersRequest:
		return electLeaders(q)
	case *kmsg.AlterPartitionAssignmentsRequest:
		return alterPartitionAssignments(q)
	case *kmsg.ListPartitionReassignmentsRequest:
		return listPartitionReassignments(q)
	}
	return nil
}

func metadata(q *kmsg.MetadataRequest) *Spec {
	spec := plain(q)
	spec.Route.Mutates = q.AllowAutoTopicCreation && len(q.Topics) > 0
	spec.Teaches = func(resp kmsg.Response) (lesson Lesson) {
		topics := resp.(*kmsg.MetadataResponse).Topics
		for i := range topics {
			if t := &topics[i]; t.ErrorCode == kerr.UnknownTopicOrPartition.Code && t.Topic != nil {
				lesson.Unknown = append(lesson.Unknown, *t.Topic)
			}
		}
		return lesson
	}
	byID := slices.ContainsFunc(q.Topics, func(t kmsg.MetadataRequestTopic) bool { return t.Topic == nil })
	spec.usuallyFrom(2)                                 // Earlier versions do not name the cluster.
	spec.need(q.Topics != nil && len(q.Topics) == 0, 1) // Version 0 takes no topics for all.
	return spec.need(len(q.Topics) > 0 && !q.AllowAutoTopicCreation, 4).need(byID, 12)
}

func createTopics(q *kmsg.CreateTopicsRequest) *Spec {
	type asked = kmsg.CreateTopicsRequestTopic
	type answered = kmsg.CreateTopicsResponseTopic
	spec := newSpec(q, flat(q,
		func(q *kmsg.CreateTopicsRequest) *[]asked { return &q.Topics },
		func(a *asked) Item { return topic(a.Topic) },
		func(r *kmsg.CreateTopicsResponse) *[]answered { return &r.Topics },
		func(a *answered) (Item, int16) { return topic(a.Topic), a.ErrorCode },
	))
	spec.Teaches = func(resp kmsg.Response) (lesson Lesson) {
		for _, t := range resp.(*kmsg.CreateTopicsResponse).Topics {
			if t.ErrorCode == 0 && !q.ValidateOnly {
				lesson.Created = append(lesson.Created, t.Topic)
			}
		}
		return lesson
	}
	spec.records = func(i int) int {
		t := &q.Topics[i]
		partitions := max(int(t.NumPartitions), len(t.ReplicaAssignment))
		return 1 + cmp.Or(partitions, assumedPartitions) + len(t.Configs)
	}
	return spec.need(q.ValidateOnly, 1)
}

func createPartitions(q *kmsg.CreatePartitionsRequest) *Spec {
	type asked = kmsg.CreatePartitionsRequestTopic
	type answered = kmsg.CreatePartitionsResponseTopic
	spec := newSpec(q, flat(q,
		func(q *kmsg.CreatePartitionsRequest) *[]asked { return &q.Topics },
		func(a *asked) Item { return topic(a.Topic) },
		func(r *kmsg.CreatePartitionsResponse) *[]answered { return &r.Topics },
		func(a *answered) (Item, int16) { return topic(a.Topic), a.ErrorCode },
	))
	// The count is the new total, and so more than the number that is added.
	spec.records = func(i int) int { return max(1, int(q.Topics[i].Count)) }
	return spec
}

// deleteTopics bridges the API's two forms: names up to v5, and names or ids
// from v6. Both are filled in.
func deleteTopics(q *kmsg.DeleteTopicsRequest) *Spec {
	type asked = kmsg.DeleteTopicsRequestTopic
	type answered = kmsg.DeleteTopicsResponseTopic
	if len(q.Topics) == 0 {
		q = ShallowCopy(q)
		q.Topics = each(q.TopicNames, func(name *string) asked { return asked{Topic: name} })
	}
	ids := map[[16]byte]bool{}
	for _, t := range q.Topics {
		if t.Topic == nil {
			ids[t.TopicID] = true
		}
	}
	itemOf := func(name *string, id [16]byte) Item {
		if name == nil || ids[id] {
			return TopicByID(id)
		}
		return topic(*name)
	}
	list := flat(q,
		func(q *kmsg.DeleteTopicsRequest) *[]asked { return &q.Topics },
		func(a *asked) Item { return itemOf(a.Topic, a.TopicID) },
		func(r *kmsg.DeleteTopicsResponse) *[]answered { return &r.Topics },
		func(a *answered) (Item, int16) { return itemOf(a.Topic, a.TopicID), a.ErrorCode },
	)
	spec := newSpec(q, list)
	spec.Build = func(picked []int) kmsg.Request {
		share := list.Build(picked).(*kmsg.DeleteTopicsRequest)
		share.TopicNames = nil
		for _, t := range share.Topics {
			if t.Topic != nil {
				share.TopicNames = append(share.TopicNames, *t.Topic)
			}
		}
		return share
	}
	spec.Teaches = func(resp kmsg.Response) (lesson Lesson) {
		for _, t := range resp.(*kmsg.DeleteTopicsResponse).Topics {
			if t.Topic != nil {
				lesson.Deleted = append(lesson.Deleted, *t.Topic)
			}
		}
		return lesson
	}
	spec.records = one
	return spec.need(len(ids) > 0, 6)
}

func electLeaders(q *kmsg.ElectLeadersRequest) *Spec {
	spec := newSpec(q, whole(q, "", func(r *kmsg.ElectLeadersResponse, see func(int16)) {
		for _, t := range r.Topics {
			for _, p := range t.Partitions {
				see(p.ErrorCode)
			}
		}
	}))
	spec.cutAt(maxRecords, electLeadersEntries(q), one)
	return spec.need(q.ElectionType != 0, 1)
}

func alterPartitionAssignments(q *kmsg.AlterPartitionAssignmentsRequest) *Spec {
	spec := newSpec(q, whole(q, "", func(r *kmsg.AlterPartitionAssignmentsResponse, see func(int16)) {
		for _, t := range r.Topics {
			for _, p := range t.Partitions {
				see(p.ErrorCode)
			}
		}
	}))
	spec.cutAt(maxRecords, alterPartitionAssignmentsEntries(q), one)
	return spec.need(!q.AllowReplicationFactorChange, 1)
}

func listPartitionReassignments(q *kmsg.ListPartitionReassignmentsRequest) *Spec {
	spec := plain(q)
	spec.Slow = true // A broker forwards it.
	return spec
}

func electLeadersEntries(q *kmsg.ElectLeadersRequest) Shape {
	type asked = kmsg.ElectLeadersRequestTopic
	type askedPartition = int32
	type answered = kmsg.ElectLeadersResponseTopic
	type answeredPartition = kmsg.ElectLeadersResponseTopicPartition
	return nested(q,
		func(q *kmsg.ElectLeadersRequest) *[]asked { return &q.Topics },
		tree[asked, askedPartition]{
			func(t *asked) (Item, *[]askedPartition) { return topic(t.Topic), &t.Partitions },
			bareNumber,
		},
		func(r *kmsg.ElectLeadersResponse) *[]answered { return &r.Topics },
		tree[answered, answeredPartition]{
			func(t *answered) (Item, *[]answeredPartition) { return topic(t.Topic), &t.Partitions },
			func(p *answeredPartition) (int32, int16) { return p.Partition, p.ErrorCode },
		},
	)
}

func alterPartitionAssignmentsEntries(q *kmsg.AlterPartitionAssignmentsRequest) Shape {
	type asked = kmsg.AlterPartitionAssignmentsRequestTopic
	type askedPartition = kmsg.AlterPartitionAssignmentsRequestTopicPartition
	type answered = kmsg.AlterPartitionAssignmentsResponseTopic
	type answeredPartition = kmsg.AlterPartitionAssignmentsResponseTopicPartition
	return nested(q,
		func(q *kmsg.AlterPartitionAssignmentsRequest) *[]asked { return &q.Topics },
		tree[asked, askedPartition]{
			func(t *asked) (Item, *[]askedPartition) { return topic(t.Topic), &t.Partitions },
			func(p *askedPartition) (int32, int16) { return p.Partition, 0 },
		},
		func(r *kmsg.AlterPartitionAssignmentsResponse) *[]answered { return &r.Topics },
		tree[answered, answeredPartition]{
			func(t *answered) (Item, *[]answeredPartition) { return topic(t.Topic), &t.Partitions },
			func(p *answeredPartition) (int32, int16) { return p.Partition, p.ErrorCode },
		},
	)
}

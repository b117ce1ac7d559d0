package resolver

import "github.com/twmb/franz-go/pkg/kmsg"

func partitionShape(req kmsg.Request) (shape, bool) {
	switch q := req.(type) {
	case *kmsg.ProduceRequest:
		return mayOmit(q.Acks == 0, produceShape(q)), true
	case *kmsg.FetchRequest:
		return inSession(q.SessionEpoch > 0, mayOmit(q.SessionEpoch > 0, fetchShape(q))), true
	case *kmsg.ListOffsetsRequest:
		return listOffsetsShape(q), true
	case *kmsg.DeleteRecordsRequest:
		return deleteRecordsShape(q), true
	case *kmsg.OffsetForLeaderEpochRequest:
		return offsetForLeaderEpochShape(q), true
	case *kmsg.DescribeProducersRequest:
		return describeProducersShape(q), true
	case *kmsg.ShareFetchRequest:
		return inSession(q.ShareSessionEpoch != 0, mayOmit(true, shareFetchShape(q))), true
	case *kmsg.ShareAcknowledgeRequest:
		return inSession(true, shareAcknowledgeShape(q)), true
	case *kmsg.WriteTxnMarkersRequest:
		return markersShape(q), true
	}
	return shape{}, false
}

// mayOmit marks a request whose reply rightly leaves partitions out: a produce
// with acks=0, or a fetch in a session that has nothing new for them.
func mayOmit(sparse bool, s shape) shape {
	s.sparse = sparse
	return s
}

func inSession(session bool, s shape) shape {
	s.session = session
	return s
}

func topicItem(byID bool, name string, id [16]byte) Item {
	if byID {
		return topicByID(id)
	}
	return TopicItem(name)
}

func number(p *int32) (int32, int16) { return *p, 0 }

func produceShape(q *kmsg.ProduceRequest) shape {
	type asked = kmsg.ProduceRequestTopic
	type askedPartition = kmsg.ProduceRequestTopicPartition
	type answered = kmsg.ProduceResponseTopic
	type answeredPartition = kmsg.ProduceResponseTopicPartition
	byID := producesByID(q)
	return nested(q, func(q *kmsg.ProduceRequest) *[]asked { return &q.Topics },
		tree[asked, askedPartition]{
			func(t *asked) (Item, *[]askedPartition) { return topicItem(byID, t.Topic, t.TopicID), &t.Partitions },
			func(p *askedPartition) (int32, int16) { return p.Partition, 0 },
		},
		func(r *kmsg.ProduceResponse) *[]answered { return &r.Topics },
		tree[answered, answeredPartition]{
			func(t *answered) (Item, *[]answeredPartition) {
				return topicItem(byID, t.Topic, t.TopicID), &t.Partitions
			},
			func(p *answeredPartition) (int32, int16) { return p.Partition, p.ErrorCode },
		})
}

func fetchShape(q *kmsg.FetchRequest) shape {
	type asked = kmsg.FetchRequestTopic
	type askedPartition = kmsg.FetchRequestTopicPartition
	type answered = kmsg.FetchResponseTopic
	type answeredPartition = kmsg.FetchResponseTopicPartition
	byID := fetchesByID(q)
	return nested(q, func(q *kmsg.FetchRequest) *[]asked { return &q.Topics },
		tree[asked, askedPartition]{
			func(t *asked) (Item, *[]askedPartition) { return topicItem(byID, t.Topic, t.TopicID), &t.Partitions },
			func(p *askedPartition) (int32, int16) { return p.Partition, 0 },
		},
		func(r *kmsg.FetchResponse) *[]answered { return &r.Topics },
		tree[answered, answeredPartition]{
			func(t *answered) (Item, *[]answeredPartition) {
				return topicItem(byID, t.Topic, t.TopicID), &t.Partitions
			},
			func(p *answeredPartition) (int32, int16) { return p.Partition, p.ErrorCode },
		})
}

func listOffsetsShape(q *kmsg.ListOffsetsRequest) shape {
	type asked = kmsg.ListOffsetsRequestTopic
	type askedPartition = kmsg.ListOffsetsRequestTopicPartition
	type answered = kmsg.ListOffsetsResponseTopic
	type answeredPartition = kmsg.ListOffsetsResponseTopicPartition
	return nested(q, func(q *kmsg.ListOffsetsRequest) *[]asked { return &q.Topics },
		tree[asked, askedPartition]{
			func(t *asked) (Item, *[]askedPartition) { return TopicItem(t.Topic), &t.Partitions },
			func(p *askedPartition) (int32, int16) { return p.Partition, 0 },
		},
		func(r *kmsg.ListOffsetsResponse) *[]answered { return &r.Topics },
		tree[answered, answeredPartition]{
			func(t *answered) (Item, *[]answeredPartition) { return TopicItem(t.Topic), &t.Partitions },
			func(p *answeredPartition) (int32, int16) { return p.Partition, p.ErrorCode },
		})
}

func deleteRecordsShape(q *kmsg.DeleteRecordsRequest) shape {
	type asked = kmsg.DeleteRecordsRequestTopic
	type askedPartition = kmsg.DeleteRecordsRequestTopicPartition
	type answered = kmsg.DeleteRecordsResponseTopic
	type answeredPartition = kmsg.DeleteRecordsResponseTopicPartition
	return nested(q, func(q *kmsg.DeleteRecordsRequest) *[]asked { return &q.Topics },
		tree[asked, askedPartition]{
			func(t *asked) (Item, *[]askedPartition) { return TopicItem(t.Topic), &t.Partitions },
			func(p *askedPartition) (int32, int16) { return p.Partition, 0 },
		},
		func(r *kmsg.DeleteRecordsResponse) *[]answered { return &r.Topics },
		tree[answered, answeredPartition]{
			func(t *answered) (Item, *[]answeredPartition) { return TopicItem(t.Topic), &t.Partitions },
			func(p *answeredPartition) (int32, int16) { return p.Partition, p.ErrorCode },
		})
}

func offsetForLeaderEpochShape(q *kmsg.OffsetForLeaderEpochRequest) shape {
	type asked = kmsg.OffsetForLeaderEpochRequestTopic
	type askedPartition = kmsg.OffsetForLeaderEpochRequestTopicPartition
	type answered = kmsg.OffsetForLeaderEpochResponseTopic
	type answeredPartition = kmsg.OffsetForLeaderEpochResponseTopicPartition
	return nested(q, func(q *kmsg.OffsetForLeaderEpochRequest) *[]asked { return &q.Topics },
		tree[asked, askedPartition]{
			func(t *asked) (Item, *[]askedPartition) { return TopicItem(t.Topic), &t.Partitions },
			func(p *askedPartition) (int32, int16) { return p.Partition, 0 },
		},
		func(r *kmsg.OffsetForLeaderEpochResponse) *[]answered { return &r.Topics },
		tree[answered, answeredPartition]{
			func(t *answered) (Item, *[]answeredPartition) { return TopicItem(t.Topic), &t.Partitions },
			func(p *answeredPartition) (int32, int16) { return p.Partition, p.ErrorCode },
		})
}

func describeProducersShape(q *kmsg.DescribeProducersRequest) shape {
	type asked = kmsg.DescribeProducersRequestTopic
	type askedPartition = int32
	type answered = kmsg.DescribeProducersResponseTopic
	type answeredPartition = kmsg.DescribeProducersResponseTopicPartition
	return nested(q, func(q *kmsg.DescribeProducersRequest) *[]asked { return &q.Topics },
		tree[asked, askedPartition]{
			func(t *asked) (Item, *[]askedPartition) { return TopicItem(t.Topic), &t.Partitions },
			number,
		},
		func(r *kmsg.DescribeProducersResponse) *[]answered { return &r.Topics },
		tree[answered, answeredPartition]{
			func(t *answered) (Item, *[]answeredPartition) { return TopicItem(t.Topic), &t.Partitions },
			func(p *answeredPartition) (int32, int16) { return p.Partition, p.ErrorCode },
		})
}

func shareFetchShape(q *kmsg.ShareFetchRequest) shape {
	type asked = kmsg.ShareFetchRequestTopic
	type askedPartition = kmsg.ShareFetchRequestTopicPartition
	type answered = kmsg.ShareFetchResponseTopic
	type answeredPartition = kmsg.ShareFetchResponseTopicPartition
	return nested(q, func(q *kmsg.ShareFetchRequest) *[]asked { return &q.Topics },
		tree[asked, askedPartition]{
			func(t *asked) (Item, *[]askedPartition) { return topicByID(t.TopicID), &t.Partitions },
			func(p *askedPartition) (int32, int16) { return p.Partition, 0 },
		},
		func(r *kmsg.ShareFetchResponse) *[]answered { return &r.Topics },
		tree[answered, answeredPartition]{
			func(t *answered) (Item, *[]answeredPartition) { return topicByID(t.TopicID), &t.Partitions },
			func(p *answeredPartition) (int32, int16) { return p.Partition, p.ErrorCode },
		})
}

func shareAcknowledgeShape(q *kmsg.ShareAcknowledgeRequest) shape {
	type asked = kmsg.ShareAcknowledgeRequestTopic
	type askedPartition = kmsg.ShareAcknowledgeRequestTopicPartition
	type answered = kmsg.ShareAcknowledgeResponseTopic
	type answeredPartition = kmsg.ShareAcknowledgeResponseTopicPartition
	return nested(q, func(q *kmsg.ShareAcknowledgeRequest) *[]asked { return &q.Topics },
		tree[asked, askedPartition]{
			func(t *asked) (Item, *[]askedPartition) { return topicByID(t.TopicID), &t.Partitions },
			func(p *askedPartition) (int32, int16) { return p.Partition, 0 },
		},
		func(r *kmsg.ShareAcknowledgeResponse) *[]answered { return &r.Topics },
		tree[answered, answeredPartition]{
			func(t *answered) (Item, *[]answeredPartition) { return topicByID(t.TopicID), &t.Partitions },
			func(p *answeredPartition) (int32, int16) { return p.Partition, p.ErrorCode },
		})
}

// markersShape is a nested shape inside each of several markers.
func markersShape(q *kmsg.WriteTxnMarkersRequest) shape {
	type asked = kmsg.WriteTxnMarkersRequestMarkerTopic
	type answered = kmsg.WriteTxnMarkersResponseMarkerTopic
	type answeredPartition = kmsg.WriteTxnMarkersResponseMarkerTopicPartition
	in := tree[asked, int32]{func(t *asked) (Item, *[]int32) { return TopicItem(t.Topic), &t.Partitions }, number}
	out := tree[answered, answeredPartition]{
		func(t *answered) (Item, *[]answeredPartition) { return TopicItem(t.Topic), &t.Partitions },
		func(p *answeredPartition) (int32, int16) { return p.Partition, p.ErrorCode },
	}
	markers := func(r *kmsg.WriteTxnMarkersResponse) *[]kmsg.WriteTxnMarkersResponseMarker { return &r.Markers }
	s := shape{merge: concat(markers)}
	for _, marker := range q.Markers {
		s.items = in.items(marker.Topics, s.items)
	}
	s.build = func(picked []int) kmsg.Request {
		part, c := shallowCopy(q), &cursor{picked: picked}
		part.Markers = nil
		for _, marker := range q.Markers {
			if marker.Topics = in.pick(marker.Topics, c); len(marker.Topics) > 0 {
				part.Markers = append(part.Markers, marker)
			}
		}
		return part
	}
	s.sift = func(_ kmsg.Request, resp kmsg.Response, keep func(Item, int16) bool) {
		retain(markers(resp.(*kmsg.WriteTxnMarkersResponse)), func(marker *kmsg.WriteTxnMarkersResponseMarker) bool {
			out.sift(&marker.Topics, keep)
			return len(marker.Topics) > 0
		})
	}
	return s
}

package resolver

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (r *Resolver) clusterShape(req kmsg.Request) (shape, bool) {
	switch q := req.(type) {
	case *kmsg.MetadataRequest:
		return r.metadataShape(q), true
	case *kmsg.CreateTopicsRequest:
		type asked = kmsg.CreateTopicsRequestTopic
		type answered = kmsg.CreateTopicsResponseTopic
		return flat(q, func(q *kmsg.CreateTopicsRequest) *[]asked { return &q.Topics },
			func(a *asked) Item { return TopicItem(a.Topic) },
			func(r *kmsg.CreateTopicsResponse) *[]answered { return &r.Topics },
			func(a *answered) (Item, int16) { return TopicItem(a.Topic), a.ErrorCode }), true
	case *kmsg.CreatePartitionsRequest:
		type asked = kmsg.CreatePartitionsRequestTopic
		type answered = kmsg.CreatePartitionsResponseTopic
		return flat(q, func(q *kmsg.CreatePartitionsRequest) *[]asked { return &q.Topics },
			func(a *asked) Item { return TopicItem(a.Topic) },
			func(r *kmsg.CreatePartitionsResponse) *[]answered { return &r.Topics },
			func(a *answered) (Item, int16) { return TopicItem(a.Topic), a.ErrorCode }), true
	case *kmsg.DeleteTopicsRequest:
		return deleteTopicsShape(q), true
	case *kmsg.ElectLeadersRequest:
		return whole(q, "", func(r *kmsg.ElectLeadersResponse, each func(int16)) {
			for _, t := range r.Topics {
				for _, p := range t.Partitions {
					each(p.ErrorCode)
				}
			}
		}), true
	case *kmsg.AlterPartitionAssignmentsRequest:
		return whole(q, "", func(r *kmsg.AlterPartitionAssignmentsResponse, each func(int16)) {
			for _, t := range r.Topics {
				for _, p := range t.Partitions {
					each(p.ErrorCode)
				}
			}
		}), true
	case *kmsg.AlterUserSCRAMCredentialsRequest:
		return whole(q, "", func(r *kmsg.AlterUserSCRAMCredentialsResponse, each func(int16)) {
			for _, result := range r.Results {
				each(result.ErrorCode)
			}
		}), true
	case *kmsg.UpdateFeaturesRequest:
		return whole(q, "", func(r *kmsg.UpdateFeaturesResponse, each func(int16)) {
			for _, result := range r.Results {
				each(result.ErrorCode)
			}
		}), true
	case *kmsg.DescribeLogDirsRequest:
		return gathered(q, func(r *kmsg.DescribeLogDirsResponse) *[]kmsg.DescribeLogDirsResponseDir { return &r.Dirs }), true
	}
	return configShape(req)
}

func configShape(req kmsg.Request) (shape, bool) {
	switch q := req.(type) {
	case *kmsg.DescribeConfigsRequest:
		type asked = kmsg.DescribeConfigsRequestResource
		type answered = kmsg.DescribeConfigsResponseResource
		return flat(q, func(q *kmsg.DescribeConfigsRequest) *[]asked { return &q.Resources },
			func(a *asked) Item { return ConfigItem(a.ResourceType, a.ResourceName) },
			func(r *kmsg.DescribeConfigsResponse) *[]answered { return &r.Resources },
			func(a *answered) (Item, int16) { return ConfigItem(a.ResourceType, a.ResourceName), a.ErrorCode }), true
	case *kmsg.AlterConfigsRequest:
		type asked = kmsg.AlterConfigsRequestResource
		type answered = kmsg.AlterConfigsResponseResource
		return flat(q, func(q *kmsg.AlterConfigsRequest) *[]asked { return &q.Resources },
			func(a *asked) Item { return ConfigItem(a.ResourceType, a.ResourceName) },
			func(r *kmsg.AlterConfigsResponse) *[]answered { return &r.Resources },
			func(a *answered) (Item, int16) { return ConfigItem(a.ResourceType, a.ResourceName), a.ErrorCode }), true
	case *kmsg.IncrementalAlterConfigsRequest:
		type asked = kmsg.IncrementalAlterConfigsRequestResource
		type answered = kmsg.IncrementalAlterConfigsResponseResource
		return flat(q, func(q *kmsg.IncrementalAlterConfigsRequest) *[]asked { return &q.Resources },
			func(a *asked) Item { return ConfigItem(a.ResourceType, a.ResourceName) },
			func(r *kmsg.IncrementalAlterConfigsResponse) *[]answered { return &r.Resources },
			func(a *answered) (Item, int16) { return ConfigItem(a.ResourceType, a.ResourceName), a.ErrorCode }), true
	}
	return shape{}, false
}

// metadataShape is whole. A reply that has not heard of a topic which this
// client has just created comes from a broker that lags, and is not taken.
func (r *Resolver) metadataShape(q *kmsg.MetadataRequest) shape {
	s := whole[kmsg.Response](q, "", nil)
	s.behind = func(resp kmsg.Response) bool {
		for _, t := range resp.(*kmsg.MetadataResponse).Topics {
			if t.ErrorCode == kerr.UnknownTopicOrPartition.Code && t.Topic != nil && r.cache.justCreated(*t.Topic) {
				return true
			}
		}
		return false
	}
	return s
}

// deleteTopicsShape bridges the API's two forms: names up to v5, and names or
// ids from v6. Both are filled in.
func deleteTopicsShape(q *kmsg.DeleteTopicsRequest) shape {
	type asked = kmsg.DeleteTopicsRequestTopic
	type answered = kmsg.DeleteTopicsResponseTopic
	if len(q.Topics) == 0 {
		q = shallowCopy(q)
		q.Topics = convert(q.TopicNames, func(name string) asked { return asked{Topic: &name} })
	}
	ids := map[[16]byte]bool{}
	list := flat(q, func(q *kmsg.DeleteTopicsRequest) *[]asked { return &q.Topics },
		func(t *asked) Item {
			if t.Topic != nil {
				return TopicItem(*t.Topic)
			}
			ids[t.TopicID] = true
			return topicByID(t.TopicID)
		},
		func(r *kmsg.DeleteTopicsResponse) *[]answered { return &r.Topics },
		func(t *answered) (Item, int16) {
			if t.Topic == nil || ids[t.TopicID] {
				return topicByID(t.TopicID), t.ErrorCode
			}
			return TopicItem(*t.Topic), t.ErrorCode
		})
	s := list
	s.build = func(picked []int) kmsg.Request {
		part := list.build(picked).(*kmsg.DeleteTopicsRequest)
		part.TopicNames = nil
		for _, t := range part.Topics {
			if t.Topic != nil {
				part.TopicNames = append(part.TopicNames, *t.Topic)
			}
		}
		return part
	}
	return s
}

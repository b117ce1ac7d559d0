package resolver

import (
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// versionRange is the versions at which a request may be sent.
type versionRange struct{ min, max int16 }

func anyVersion() versionRange { return versionRange{0, math.MaxInt16} }

func (r *versionRange) atLeast(v int16) { r.min = max(r.min, v) }
func (r *versionRange) atMost(v int16)  { r.max = min(r.max, v) }

// versionsOf gives the versions that carry what req means. kmsg silently drops
// a field that a version lacks, which would turn a dry run into a write, or a
// topic's name into a zero id.
func versionsOf(req kmsg.Request) versionRange {
	r := anyVersion()
	need := func(used bool, v int16) {
		if used {
			r.atLeast(v)
		}
	}
	// switchAt is for an API whose new form, such as topic ids for names, replaces the old at v.
	switchAt := func(v int16, newForm bool) {
		if need(newForm, v); !newForm {
			r.atMost(v - 1)
		}
	}
	switch q := req.(type) {
	case *kmsg.ProduceRequest:
		switchAt(13, producesByID(q))
	case *kmsg.FetchRequest:
		switchAt(13, fetchesByID(q))
		need(q.IsolationLevel != 0, 4)
	case *kmsg.OffsetCommitRequest:
		switchAt(10, slices.ContainsFunc(q.Topics, func(t kmsg.OffsetCommitRequestTopic) bool { return onlyID(t.Topic, t.TopicID) }))
	case *kmsg.TxnOffsetCommitRequest:
		switchAt(6, slices.ContainsFunc(q.Topics, func(t kmsg.TxnOffsetCommitRequestTopic) bool { return onlyID(t.Topic, t.TopicID) }))
	case *kmsg.OffsetFetchRequest:
		switchAt(10, slices.ContainsFunc(q.Groups, func(g kmsg.OffsetFetchRequestGroup) bool {
			return slices.ContainsFunc(g.Topics, func(t kmsg.OffsetFetchRequestGroupTopic) bool { return onlyID(t.Topic, t.TopicID) })
		}))
		need(len(q.Groups) == 1 && q.Groups[0].Topics == nil, 2)
		need(q.RequireStable, 7)
		need(len(q.Groups) > 1, 8)
	case *kmsg.AddPartitionsToTxnRequest:
		switchAt(4, len(q.Transactions) > 0) // the batched form is for brokers
	case *kmsg.MetadataRequest:
		need(true, 2) // which first names the cluster
		need(len(q.Topics) > 0 && !q.AllowAutoTopicCreation, 4)
		need(slices.ContainsFunc(q.Topics, func(t kmsg.MetadataRequestTopic) bool { return t.Topic == nil }), 12)
	case *kmsg.FindCoordinatorRequest:
		need(q.CoordinatorType != 0, 1)
		need(len(q.CoordinatorKeys) > 1 || len(q.CoordinatorKeys) == 1 && q.CoordinatorKeys[0] != q.CoordinatorKey, 4)
		if len(q.CoordinatorKeys) == 0 {
			r.atMost(3)
		}
	case *kmsg.ListOffsetsRequest:
		need(true, 1) // v0 answers in another field, and by segment
		need(q.IsolationLevel != 0, 2)
		for _, t := range q.Topics {
			for _, p := range t.Partitions {
				// -3 is the newest timestamp; tiered storage added one more in each version.
				need(p.Timestamp == -3, 7)
				need(p.Timestamp == -4, 8)
				need(p.Timestamp == -5, 9)
				need(p.Timestamp == -6, 11)
			}
		}
	case *kmsg.ListGroupsRequest:
		need(len(q.StatesFilter) > 0, 4)
		need(len(q.TypesFilter) > 0, 5)
	case *kmsg.ListTransactionsRequest:
		need(q.DurationFilterMillis > 0, 1)
		need(q.TransactionalIDPattern != nil, 2)
	case *kmsg.CreateACLsRequest, *kmsg.DeleteACLsRequest, *kmsg.DescribeACLsRequest:
		need(true, 1) // v0 takes every pattern for a literal
	case *kmsg.LeaveGroupRequest:
		switchAt(3, len(q.Members) > 0)
	case *kmsg.CreateTopicsRequest:
		need(q.ValidateOnly, 1)
	case *kmsg.DeleteTopicsRequest:
		need(len(q.TopicNames) < len(q.Topics), 6)
	case *kmsg.ElectLeadersRequest:
		need(q.ElectionType != 0, 1)
	case *kmsg.UpdateFeaturesRequest:
		need(q.ValidateOnly, 1)
	case *kmsg.DescribeClusterRequest:
		need(q.EndpointType > 1, 1)
		need(q.IncludeFencedBrokers, 2)
	case *kmsg.AlterPartitionAssignmentsRequest:
		need(!q.AllowReplicationFactorChange, 1)
	case *kmsg.ListConfigResourcesRequest:
		// v0 lists client metrics, whatever was asked for.
		need(!slices.Equal(q.ResourceTypes, []int8{int8(kmsg.ConfigResourceTypeClientMetrics)}), 1)
	case *kmsg.InitProducerIDRequest:
		need(q.ProducerID > 0, 3) // without it, a fenced producer would fence its successor
	case *kmsg.CreateDelegationTokenRequest:
		need(q.OwnerPrincipalName != nil, 3)
	case *kmsg.ApiVersionsRequest:
		if q.ClientSoftwareName == "" {
			r.atMost(2) // later versions are refused without one
		}
	}
	return r
}

func onlyID(name string, id [16]byte) bool { return name == "" && id != [16]byte{} }

func producesByID(q *kmsg.ProduceRequest) bool {
	return slices.ContainsFunc(q.Topics, func(t kmsg.ProduceRequestTopic) bool { return onlyID(t.Topic, t.TopicID) })
}

func fetchesByID(q *kmsg.FetchRequest) bool {
	return slices.ContainsFunc(q.Topics, func(t kmsg.FetchRequestTopic) bool { return onlyID(t.Topic, t.TopicID) })
}
